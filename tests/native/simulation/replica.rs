//! One simulated device: what its user does, and what must hold of it at every step.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};
use settee::crdt::format::Name;
use settee::documents::{self, GetOptions};
use settee::error::ErrorKind;
use settee::store::MemoryBackend;

use super::line::User;
use super::server::RefusedIds;
use super::upkeep::LiveSync;
use crate::support::World;
use crate::support::device::{COLLECTION, Device, View};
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
    pub user: Rc<Cell<User>>,
    /// By the server's name.
    pub live: BTreeMap<String, Rc<LiveSync>>,
    /// The plain documents that it has evicted. Writing one while it is away would start it anew.
    pub evicted: BTreeSet<&'static str>,
    /// The changes that were in the fold at the last check, by item.
    pub seen: BTreeMap<String, BTreeSet<String>>,
    /// Every parent that each change has been seen with.
    pub parents: BTreeMap<String, BTreeSet<String>>,
    pub refused_anywhere: RefusedIds,
    /// Pairs of letters, in the order that they have been seen in.
    letter_order: BTreeSet<(char, char)>,
    settings: Value,
    skew: i64,
    pub world: World,
}

impl Replica {
    pub async fn new(world: &World, has_same_rules: bool, refused: &RefusedIds) -> Self {
        let settings =
            json!({ "rules": { COLLECTION: rule_sets()[if has_same_rules { 0 } else { world.below(3) }] } });
        let skew = *world.pick(&[0, 0, 0, 2000, -3 * YEAR, 3 * YEAR]);
        let device = Device::open(world, &MemoryBackend::default(), &settings, skew).await;
        let (written, counts, user, live, evicted, seen, parents, letter_order) = Default::default();
        Self {
            device,
            written,
            member: format!("by-{}", world.below(usize::MAX)),
            counts,
            user,
            live,
            evicted,
            seen,
            parents,
            refused_anywhere: refused.clone(),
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
        self.live.clear();
        self.device = Device::open(&self.world, &disk.rows, &self.settings, self.skew).await;
        self.device.disk.quota.set(disk.quota.get());
    }

    pub async fn cloned_profile(&self) -> Self {
        let device =
            Device::open(&self.world, &self.device.disk.rows.duplicate(), &self.settings, self.skew).await;
        Self {
            device,
            member: format!("by-{}", self.world.below(usize::MAX)),
            counts: BTreeMap::new(),
            user: Rc::default(),
            live: BTreeMap::new(),
            ..self.clone()
        }
    }

    pub async fn edit_document(&mut self) {
        let id = *self.world.pick(&DOCUMENTS);
        let read = self.device.rows(|snapshot, _| documents::get(snapshot, id, &GetOptions::default())).await;
        if read.is_err() && self.evicted.contains(id) {
            return;
        }
        let mut document =
            read.map_or(json!({ "_id": id }), |(text, _)| serde_json::from_str(&text).unwrap());
        let count = self.counts.get(id).map_or(1, |count| count + 1);
        document[&self.member] = count.into();
        match self.device.write(&json!([document]), true).await {
            Ok(()) => _ = self.counts.insert(id, count),
            Err(error) => {
                assert!(matches!(error.kind(), ErrorKind::Conflict | ErrorKind::QuotaExceeded), "{error}")
            }
        }
    }

    pub async fn edit_item(&mut self, id: &str, editor: &Editor, may_erase: bool) {
        let (view, world) = (self.view(id).await, &self.world.clone());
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
                // It may be rewritten before it is next read, so all that it can have followed is noted now.
                let earlier = view.history.iter().map(|earlier| id_of(earlier).to_owned());
                self.parents.entry(change.clone()).or_default().extend(earlier.filter(|_| read == view.item));
                let history = self.view(id).await.history;
                let is_known = |other: &&Value| view.history.iter().any(|known| id_of(known) == id_of(other));
                let is_alone = history
                    .iter()
                    .filter(|other| !is_known(other))
                    .all(|new| id_of(new) == change || new["at"] == 0);
                // A save of a past version also keeps what this device, or a copy of it, has written since.
                if read == view.item && is_alone {
                    self.check_read_back(id, &change, &edit).await;
                }
                self.written.entry(id.to_owned()).or_default().insert(change);
            }
            Ok(None) => {}
            // A pull came between the read and the write, the edit needs what was trimmed, or the disk is full.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Conflict
                        | ErrorKind::Erased
                        | ErrorKind::NotFound
                        | ErrorKind::QuotaExceeded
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
        // It may have been erased already, or corrected along with a refused one.
        if self.may_have_lost(change) {
            return;
        }
        if let (Ok(read @ Value::Object(_)), Some(written)) =
            (self.device.item(id, Some(&[Name::from(change)])).await, edit.get("value"))
        {
            assert_eq!(members(&read), *written, "invariant 2: read your write");
        }
    }

    /// Reads an item, and remembers what each of its changes has followed.
    async fn view(&mut self, id: &str) -> View {
        let view = self.device.view(id).await.unwrap();
        for change in &view.history {
            self.parents
                .entry(id_of(change).to_owned())
                .or_default()
                .extend(parents_of(change).map(str::to_owned));
        }
        view
    }

    /// `may_be_erased` excuses an item that has vanished whole.
    pub async fn check(&mut self, id: &str, may_be_erased: bool, keeps_letters: bool) {
        let view = self.view(id).await;
        view.assert_is_fold_of(&view.history);
        for entry in self.refused().await {
            assert!(entry["reason"] != "passing" && entry["reason"] != "dense", "{entry} is no verdict");
        }

        let now: BTreeSet<String> = view.history.iter().map(|change| id_of(change).to_owned()).collect();
        let before = self.seen.insert(id.to_owned(), now.clone()).unwrap_or_default();
        for gone in before.difference(&now).filter(|_| !(may_be_erased && now.is_empty())) {
            assert!(self.may_have_lost(gone), "invariant 4: {gone} left the fold, and no refusal touched it");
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
            .filter(|letter| keeps_letters && is_original(letter))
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
