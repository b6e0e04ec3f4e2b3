//! A model of CouchDB. It checks, after each write, that it has lost no change.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};
use settee::crdt::format::dense;
use settee::documents::{self, ChangesQuery, GetOptions};
use settee::items::RecordId;
use settee::json::{Json, Members};
use settee::store::{Durability, MemoryBackend};
use settee::sync::transport::{Method, Request};
use tokio::sync::Mutex;

use super::line::User;
use crate::support::World;
use crate::support::device::{Device, options};
use crate::support::slow_fold::{id_of, parents_of, ready_changes};

#[derive(Clone, Default)]
pub struct Contents {
    /// By item, then by `_id`. A dense one is given `changes` too.
    pub live_records: BTreeMap<String, BTreeMap<String, Value>>,
    deleted: BTreeSet<String>,
    /// Every change that it has ever taken, by item and id.
    pub accepted: BTreeMap<String, BTreeMap<String, Value>>,
    pub erased: BTreeSet<String>,
    /// The items of which it has taken two forms of one change.
    pub clashing: BTreeSet<String>,
}

/// The ids of the changes that any server has refused.
pub type RefusedIds = Rc<RefCell<BTreeSet<String>>>;

/// Several times what any run needs.
const MOST_WRITES: usize = 3000;
/// How often a waiting feed looks for news, in milliseconds.
const FEED_PAUSE: u32 = 150;

pub struct Server {
    pub name: String,
    pub contents: RefCell<Contents>,
    /// The chance, in percent, that a request or its reply is lost.
    pub loss: Cell<usize>,
    /// The chance, in percent, of an error that will pass.
    pub faults: Cell<usize>,
    pub is_cut_off: Cell<bool>,
    /// Changing it voids every token.
    pub signing_key: Cell<usize>,
    /// Whether a change with the meta "forbidden" is.
    pub forbids_by_meta: Cell<bool>,
    pub refused: RefusedIds,
    /// Refuses every record that holds changes.
    pub is_strict: Cell<bool>,
    /// Off if it has the validator of 0.1.0.
    pub takes_dense: Cell<bool>,
    pub dense_offers: Cell<usize>,
    pub most_changes_in_a_record: Cell<usize>,
    /// Off while it is being repaired from damage that the test did.
    pub must_be_whole: Cell<bool>,
    writes: Cell<usize>,
    /// One request at a time.
    device: Mutex<Device>,
    pub world: World,
}

impl Server {
    pub async fn start(world: &World, name: &str, refused: &RefusedIds) -> Rc<Self> {
        let (contents, loss, faults, is_cut_off, signing_key, is_strict) = Default::default();
        let device = Mutex::new(Device::new(world, &json!({})).await);
        let (most_changes_in_a_record, must_be_whole) = (Cell::new(usize::MAX), Cell::new(true));
        Rc::new(Self {
            name: name.to_owned(),
            contents,
            loss,
            faults,
            is_cut_off,
            signing_key,
            forbids_by_meta: Cell::new(true),
            refused: refused.clone(),
            is_strict,
            takes_dense: Cell::new(true),
            dense_offers: Cell::new(0),
            most_changes_in_a_record,
            must_be_whole,
            writes: Cell::new(0),
            device,
            world: world.clone(),
        })
    }

    pub async fn back_up(&self) -> (MemoryBackend, Contents) {
        (self.device.lock().await.disk.rows.duplicate(), self.contents.borrow().clone())
    }

    pub async fn restore(&self, (rows, contents): (MemoryBackend, Contents)) {
        *self.device.lock().await = Device::open(&self.world, &rows, &json!({}), 0).await;
        self.contents.replace(contents);
    }

    /// Every leaf of every document.
    pub async fn leaves(&self) -> Vec<Value> {
        leaves(&*self.device.lock().await).await
    }

    /// Writes past the validator, as an admin or another server does.
    pub async fn import(&self, documents: &[Value]) {
        self.store(&*self.device.lock().await, documents).await;
    }

    async fn store(&self, device: &Device, documents: &[Value]) {
        let (database, text) = (&device.database, json!(documents).to_string());
        let plain = database.parse_plain(&text, Vec::new(), false).unwrap();
        let write = database
            .store
            .write(Durability::Strict, |transaction| database.write_plain(transaction, &plain, false));
        assert!(write.await.unwrap().iter().all(|outcome| outcome.result.is_ok()));
        assert!(self.writes.replace(self.writes.get() + 1) < MOST_WRITES, "a push never ends");
        let contents = &mut *self.contents.borrow_mut();
        let mut touched = BTreeSet::new();
        for document in documents.iter().map(unpacked) {
            let id = document["_id"].as_str().unwrap();
            let Some(item) = RecordId::parse(id).map(|record| record.item.id) else { continue };
            let records = contents.live_records.entry(item.clone()).or_default();
            if document["_deleted"] == true {
                contents.deleted.insert(id.to_owned());
                records.remove(id);
            } else if !contents.deleted.contains(id) {
                records.insert(id.to_owned(), document.clone());
                contents.erased.extend((document["erase"] == true).then(|| item.clone()));
                for change in document["changes"].as_array().into_iter().flatten() {
                    let changes = contents.accepted.entry(item.clone()).or_default();
                    let first = changes.entry(id_of(change).to_owned()).or_insert(change.clone());
                    contents.clashing.extend((outline(first) != outline(change)).then(|| item.clone()));
                }
            }
            touched.insert(item);
        }
        for item in touched.iter().filter(|item| self.must_be_whole.get() && !contents.erased.contains(*item))
        {
            let ready = ready_changes(&contents.live_records[item].values().collect::<Vec<_>>());
            let accepted = contents.accepted.get(item).map_or(0, BTreeMap::len);
            assert_eq!(
                ready.len(),
                accepted,
                "invariant 3: a change that {} accepted is not ready there",
                self.name
            );
        }
    }

    async fn bulk_docs(&self, device: &Device, documents: &[Value], user: User) -> (u16, Value) {
        let changes =
            |document: &Value| unpacked(document)["changes"].as_array().cloned().unwrap_or_default();
        if let Some(large) =
            documents.iter().find(|document| changes(document).len() > self.most_changes_in_a_record.get())
        {
            self.note_refused(large);
            return (413, json!({ "error": "document_too_large", "reason": large["_id"] }));
        }
        let complaint = |document: &Value| {
            let is_marked = changes(document).iter().any(|change| change["meta"] == "forbidden");
            match user {
                _ if self.world.percent(self.faults.get()) => Some(("all_dbs_active", "passing")),
                User::Anonymous => Some(("unauthorized", "passing")),
                _ if changes(document).is_empty() => None,
                _ if document["settee"] == 2 && !self.takes_dense.get() => Some(("forbidden", "dense")),
                User::Guest => Some(("forbidden", "guest")),
                _ => (self.is_strict.get() || is_marked && self.forbids_by_meta.get())
                    .then_some(("forbidden", "no")),
            }
        };
        let (mut rows, mut taken) = (Vec::new(), Vec::new());
        for document in documents {
            self.dense_offers.set(self.dense_offers.get() + usize::from(document["settee"] == 2));
            let Some((error, reason)) = complaint(document) else {
                taken.push(document.clone());
                continue;
            };
            if error == "forbidden" {
                self.note_refused(document);
            }
            rows.insert(
                0,
                json!({ "id": document["_id"], "rev": document["_rev"], "error": error, "reason": reason }),
            );
        }
        self.store(device, &taken).await;
        (if self.world.percent(5) { 202 } else { 201 }, rows.into())
    }

    /// Returns whether it took the record.
    pub async fn offer(&self, record: &Value, user: User) -> bool {
        self.bulk_docs(&*self.device.lock().await, std::slice::from_ref(record), user).await.1 == json!([])
    }

    /// The refusal of a dense pack is no verdict on its changes, so it excuses the loss of none.
    fn note_refused(&self, record: &Value) {
        let changes = record["changes"].as_array().into_iter().flatten();
        self.refused.borrow_mut().extend(changes.map(|change| id_of(change).to_owned()));
    }

    /// A waiting feed is answered once there is news, or never if its client has gone.
    pub async fn answer_when_ready(
        &self,
        request: &Request,
        user: User,
        is_gone: &dyn Fn() -> bool,
    ) -> Option<(u16, Value)> {
        loop {
            let writes = self.writes.get();
            let (status, body) = self.answer(request, user).await;
            if !request.path.contains("feed=longpoll") || body["results"] != json!([]) {
                return Some((status, body));
            }
            while self.writes.get() == writes {
                self.world.sleep(FEED_PAUSE).await;
                if is_gone() || self.is_cut_off.get() {
                    return None;
                }
            }
        }
    }

    async fn answer(&self, request: &Request, user: User) -> (u16, Value) {
        let device = &*self.device.lock().await;
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let parameter = |name: &str| {
            query
                .split('&')
                .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse::<usize>().ok())
        };
        let mut body: Value =
            request.body.as_deref().map_or(Value::Null, |body| serde_json::from_str(body).unwrap());
        let reply = match (request.method, path) {
            (_, "_bulk_docs") => return self.bulk_docs(device, body["docs"].as_array().unwrap(), user).await,
            (_, "../_session") => {
                json!({ "userCtx": { "name": (user != User::Anonymous).then(|| format!("{user:?}")), "roles": [] } })
            }
            (_, "_changes") => {
                let (last_seq, mut rows) = changes(
                    device,
                    &json!({ "since": parameter("since"), "limit": parameter("limit").filter(|_| body["doc_ids"].is_null()), "style": "all_docs", "include_docs": query.contains("include_docs") }),
                )
                .await;
                rows.retain(|row| body["doc_ids"].as_array().is_none_or(|ids| ids.contains(&row["id"])));
                // Shards interleave, so the order of the feed is not the order of writing.
                self.world.random.borrow_mut().shuffle(&mut rows);
                json!({ "results": rows, "last_seq": last_seq })
            }
            (_, "_bulk_get") => json!({ "results": bulk_get(device, &body["docs"]).await }),
            (_, "_revs_diff") => {
                let offer = Json::parse(&body.to_string()).unwrap();
                serde_json::from_str(&device.list(|_| documents::revs_diff(offer.clone())).await.unwrap().0)
                    .unwrap()
            }
            (_, "_all_docs") => {
                let query = || documents::AllDocsQuery::parse(&options(&body));
                json!({ "rows": device.list(|_| Ok(documents::all_docs(query()?))).await.unwrap().1 })
            }
            (Method::Put, id) => {
                body["_id"] = id.into();
                device.write(&json!([body]), false).await.map(|()| json!({ "ok": true })).unwrap()
            }
            (_, id) => {
                match device.rows(|snapshot, _| documents::get(snapshot, id, &GetOptions::default())).await {
                    Ok((text, _)) => serde_json::from_str(&text).unwrap(),
                    Err(_) => return (404, json!({ "error": "not_found", "reason": "missing" })),
                }
            }
        };
        (200, reply)
    }
}

/// The record, with its changes listed if it is dense.
fn unpacked(record: &Value) -> Value {
    let mut record = record.clone();
    if record["settee"] == 2 {
        let changes = dense::read(&Members::parse(&record.to_string()).unwrap()).unwrap();
        record["changes"] =
            changes.iter().map(|change| serde_json::from_str::<Value>(change.text()).unwrap()).collect();
    }
    record
}

/// A change without what a pack may trim.
pub fn outline(change: &Value) -> Value {
    let mut change = change.clone();
    change["parents"] = parents_of(&change).collect();
    change.as_object_mut().unwrap().remove("trimmed");
    for op in change["ops"].as_array_mut().unwrap() {
        op["text"] = op["text"].as_str().map(|text| text.chars().count()).into();
        op.as_object_mut().unwrap().remove("value");
    }
    change
}

async fn changes(device: &Device, query: &Value) -> (Value, Vec<Value>) {
    let query = || ChangesQuery::parse(&options(query));
    let (reply, rows) = device.list(|snapshot| documents::changes(snapshot, query()?)).await.unwrap();
    (serde_json::from_str::<Value>(&reply).unwrap()["last_seq"].clone(), rows)
}

async fn bulk_get(device: &Device, wanted: &Value) -> Vec<Value> {
    let request = options(&json!({ "docs": wanted, "revs": true, "latest": true }));
    device.list(|_| documents::bulk_get(&request, 1000)).await.unwrap().1
}

/// Every leaf of every plain document, or on a server of every document.
pub async fn leaves(device: &Device) -> Vec<Value> {
    let ids: Value =
        changes(device, &json!({})).await.1.iter().map(|row| json!({ "id": row["id"] })).collect();
    let results = bulk_get(device, &ids).await;
    results
        .iter()
        .flat_map(|result| result["docs"].as_array().unwrap())
        .filter_map(|found| found.get("ok").cloned())
        .collect()
}
