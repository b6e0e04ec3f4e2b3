//! One simulated device: what its user does, and what must hold of it at every step.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};
use settee::document::{self, GetOptions};
use settee::error::{ErrorKind, Result};
use settee::merge::format::Name;
use settee::replicate::{self, Peer, Replicator, SyncOptions};
use settee::store::{Durability, MemoryBackend, Snapshot};

use super::server::{Line, Server};
use crate::support::World;
use crate::support::device::{COLLECTION, Device, item_id, options};
use crate::support::edits::{Editor, make_storable, rule_sets};
use crate::support::slow_fold::{id_of, members, parents_of};

const YEAR: i64 = 365 * 86_400_000;
pub const DOCUMENTS: [&str; 2] = ["plain-1", "plain-2"];

#[derive(Clone)]
pub struct Replica {
    pub device: Device,
    /// The ids of the changes that it has acknowledged to its user, by item.
    pub written: BTreeMap<String, BTreeSet<String>>,
    /// The member of the plain documents that only this device writes.
    pub member: String,
    /// The last value that it gave that member, by document.
    pub counts: BTreeMap<&'static str, u64>,
    /// The changes that were in the fold at the last check, with their parents, by item.
    seen: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    /// Pairs of letters, in the order that they have been seen in.
    letter_order: BTreeSet<(char, char)>,
    settings: Value,
    skew: i64,
    world: World,
}

impl Replica {
    pub async fn new(world: &World, has_same_rules: bool) -> Self {
        let settings =
            json!({ "rules": { COLLECTION: rule_sets()[if has_same_rules { 0 } else { world.below(3) }] } });
        let skew = *world.pick(&[0, 0, 0, 2000, -3 * YEAR, 3 * YEAR]);
        let device = Device::open(world, &MemoryBackend::default(), &settings, skew).await;
        let (written, counts, seen, letter_order) = Default::default();
        Self {
            device,
            written,
            member: format!("by-{}", world.below(usize::MAX)),
            counts,
            seen,
            letter_order,
            settings,
            skew,
            world: world.clone(),
        }
    }

    /// Whatever is under way fails, though its last commit may land.
    pub async fn crash(&mut self) {
        let disk = self.device.disk.clone();
        disk.last_commit_lands.set(self.world.percent(50));
        disk.crash_at.set(disk.calls.get());
        self.world.sleep(10).await;
        disk.last_commit_lands.set(false);
        self.device = Device::open(&self.world, &disk.rows, &self.settings, self.skew).await;
    }

    pub async fn cloned_profile(&self) -> Self {
        let device =
            Device::open(&self.world, &self.device.disk.rows.duplicate(), &self.settings, self.skew).await;
        Self {
            device,
            member: format!("by-{}", self.world.below(usize::MAX)),
            counts: BTreeMap::new(),
            ..self.clone()
        }
    }

    pub fn sync(&self, server: &Rc<Server>, direction: &str) -> impl Future<Output = Result<()>> + use<> {
        let settings = SyncOptions::parse(&options(&json!({ "direction": direction }))).unwrap();
        let replicator = Replicator::new(
            self.device.database.clone(),
            Peer::Remote(Rc::new(Line(server.clone()))),
            settings,
        )
        .unwrap();
        async move { replicator.run_once().await }
    }

    pub async fn compact(&self, trims: bool) {
        let database = &self.device.database;
        let retention =
            database.store.read(async |snapshot| replicate::retention(snapshot).await).await.unwrap();
        database.compact(&retention, if trims { u64::MAX } else { 0 }).await.unwrap();
    }

    pub async fn retry_refused(&self, id: &str) {
        let database = &self.device.database;
        database
            .store
            .write(Durability::Strict, async |transaction| {
                database.items.retry(transaction, &item_id(id)).await
            })
            .await
            .unwrap();
    }

    pub async fn edit_document(&mut self) {
        let id = *self.world.pick(&DOCUMENTS);
        let read = self
            .device
            .rows(async |snapshot, _| document::get(snapshot, id, &GetOptions::default()).await)
            .await;
        let mut document =
            read.map_or(json!({ "_id": id }), |(text, _)| serde_json::from_str(&text).unwrap());
        let count = self.counts.get(id).map_or(1, |count| count + 1);
        document[&self.member] = count.into();
        match self.device.write(&json!([document]), true).await {
            Ok(()) => _ = self.counts.insert(id, count),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Conflict),
        }
    }

    pub async fn edit_item(&mut self, id: &str, editor: &Editor, may_erase: bool) {
        let world = &self.world;
        let view = self.device.view(id).await.unwrap();
        let past = (!view.history.is_empty()).then(|| id_of(world.pick(&view.history)).to_owned());
        let mut read = view.item.clone();
        if let Some(past) = past.as_deref().filter(|_| world.percent(20)) {
            read = self.device.item(id, Some(&[past.into()])).await.unwrap_or(read);
        }
        let (version, mut draft) = (read["_version"].clone(), members(&read));
        let mut edit = match world.below(40) {
            0 | 1 if past.is_some() => json!({ "action": "cancel", "change": past }),
            2 if past.is_some() => json!({ "action": "restore", "to": [past] }),
            3 if may_erase && world.percent(20) => json!({ "action": "erase" }),
            _ if read.is_null() => {
                json!({ "action": world.pick(&["create", "create", "seed"]), "value": editor.first_draft() })
            }
            4 => json!({ "action": "remove", "version": version }),
            5..=9 => {
                let index = read["body"]
                    .as_str()
                    .map_or(0, |body| body.chars().take(world.below(9)).map(char::len_utf16).sum());
                json!({ "action": "splice", "version": version, "path": ["body"], "index": index, "deleteCount": 0, "text": editor.fresh_text() })
            }
            _ => {
                editor.change(&mut draft);
                make_storable(&mut draft);
                json!({ "action": "save", "version": version, "value": draft })
            }
        };
        if world.percent(2) {
            edit["meta"] = "forbidden".into();
        }
        match self.device.edit(id, edit.clone()).await {
            Ok(Some(change)) => {
                // A save of a past version also keeps what this device has written since.
                if read == view.item {
                    self.check_read_back(id, &change, &edit).await;
                }
                self.written.entry(id.to_owned()).or_default().insert(change);
            }
            Ok(None) => {}
            // A pull or a refusal came between the read and the write, or the edit needs what was trimmed.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Conflict
                        | ErrorKind::Erased
                        | ErrorKind::NotFound
                        | ErrorKind::VersionUnavailable
                ) => {}
            Err(error) => assert_eq!(
                (&edit["action"], error.kind()),
                (&json!("restore"), ErrorKind::InvalidValue),
                "{error}"
            ),
        }
    }

    async fn check_read_back(&self, id: &str, change: &str, edit: &Value) {
        // It may have been refused or erased already.
        if let (Ok(read @ Value::Object(_)), Some(written)) =
            (self.device.item(id, Some(&[Name::from(change)])).await, edit.get("value"))
        {
            assert_eq!(members(&read), *written, "invariant 2: read your write");
        }
    }

    pub async fn refused_in(&self, snapshot: &Snapshot) -> Result<BTreeSet<String>> {
        let refused = self.device.database.items.refused(snapshot).await?;
        let changes =
            refused.iter().flat_map(|item| serde_json::from_str::<Vec<Value>>(&item.changes).unwrap());
        Ok(changes.map(|change| id_of(&change).to_owned()).collect())
    }

    /// `may_be_erased` excuses an item that has vanished whole.
    pub async fn check(&mut self, id: &str, may_be_erased: bool, has_same_rules: bool) {
        let read = self.device.database.store.read(async |snapshot| {
            Ok((self.device.view_in(snapshot, id).await?, self.refused_in(snapshot).await?))
        });
        let (view, refused) = read.await.unwrap();
        view.assert_is_fold_of(&view.history);

        let now: BTreeMap<String, Vec<String>> = view
            .history
            .iter()
            .map(|change| (id_of(change).to_owned(), parents_of(change).map(str::to_owned).collect()))
            .collect();
        let before = self.seen.insert(id.to_owned(), now.clone()).unwrap_or_default();
        for (gone, parents) in before
            .iter()
            .filter(|(change, _)| !(now.contains_key(*change) || may_be_erased && now.is_empty()))
        {
            let follows_one = parents.iter().any(|parent| !now.contains_key(parent));
            assert!(
                refused.contains(gone) || follows_one,
                "invariant 4: {gone} left the fold without being refused"
            );
        }

        // Restoring, cancelling and converting copy letters, so only a text that has had none of them is judged.
        let inserts: Vec<&Value> = view
            .history
            .iter()
            .flat_map(|change| change["ops"].as_array().unwrap())
            .filter(|op| op["op"] == "ins")
            .collect();
        let is_original = |letter: &char| {
            inserts.iter().filter(|op| op["text"].as_str().unwrap().contains(*letter)).count() == 1
        };
        let letters: Vec<char> = view.item["body"]
            .as_str()
            .unwrap_or_default()
            .chars()
            .filter(|letter| has_same_rules && is_original(letter))
            .collect();
        for (place, &left) in letters.iter().enumerate() {
            for &right in &letters[place + 1..] {
                assert!(
                    !self.letter_order.contains(&(right, left)),
                    "invariant 7: {left} and {right} have swapped"
                );
                self.letter_order.insert((left, right));
            }
        }
    }
}
