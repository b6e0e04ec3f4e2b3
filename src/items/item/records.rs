//! The records of one item, and which of them are in the fold.

use std::rc::Rc;

use super::merged::Merged;
use super::record::{PeerStatus, Record, Refusal, Stage};
use super::seal::Sealing;
use crate::collections::{Gather, Map, sort_by};
use crate::crdt::fold::{Authorship, Node, Reader, State};
use crate::crdt::format::series::Series;
use crate::crdt::format::{Change, Flaw, Kind, Name, push_names};
use crate::documents::{Body, Content, Origin};
use crate::items::id::{ItemId, RecordKey};
use crate::items::payload::{Payload, record_text};
use crate::json::{self, Json, ObjectWriter};

/// The members that Settee adds to an item. A record cannot set them.
pub const SYSTEM_MEMBERS: [&str; 5] = ["_id", "_version", "_scope", "_incomplete", "_refused"];

pub struct Item {
    pub id: ItemId,
    pub records: Map<RecordKey, Record>,
    /// Records that were forgotten here, and are yet to be deleted on a peer.
    pub covered: Vec<Covered>,
    /// The blobs whose bytes are not here, and whether the item shows each.
    pub(super) stubs: Map<RecordKey, bool>,
    /// Whether a peer has taken a pack from this device since the last [`Item::update`].
    pub(super) has_packed: bool,
    pub merged: Merged,
    pub summary: Summary,
    pub unsaved: Unsaved,
    /// The weight of the records whose changes are in memory, and of the sealed fold.
    pub bytes: usize,
    pub sealing: Sealing,
    /// The ids of the changes that are made here, and of their keystrokes.
    pub change_series: Series,
    pub run_series: Series,
}

#[derive(Clone)]
pub struct Covered {
    pub key: RecordKey,
    pub cover: RecordKey,
    pub peer: Origin,
    /// It may be from a device that cannot read the cover, and would send it again. Only `compact` has it deleted.
    pub is_echo: bool,
}

/// What the indexes say about an item, so that nobody need read its records to find out.
#[derive(Clone, Default)]
pub struct Summary {
    pub erased: bool,
    /// A record waits for another, or is from a later version of Settee.
    pub incomplete: bool,
    pub troubled: bool,
    pub refused_by: Vec<Origin>,
    /// Those of them that might take something from another login.
    pub refused_to_login: Vec<Origin>,
    pub suspect: bool,
    /// The peers that are owed nothing, or `None` if there is nothing to owe.
    pub settled_at: Option<Vec<Origin>>,
    /// When the oldest change that no peer has was made.
    pub oldest_unsent: Option<u64>,
    /// A push has work to do that is not the user's: a pack to send, or records to delete.
    pub needs_maintenance: bool,
    /// It shows a file whose bytes are not here.
    pub needs_downloads: bool,
    pub has_doomed_blobs: bool,
    /// How many moves its history has, and whether the last leads to another scope.
    pub moves: usize,
    pub is_away: bool,
    pub has_deferred: bool,
    pub has_locked: bool,
}

impl Summary {
    /// What shows in the merged item: whether it is erased, incomplete, refused and away.
    pub(super) fn marks(&self) -> [bool; 4] {
        [self.erased, self.incomplete, !self.refused_by.is_empty(), self.is_away]
    }
}

#[derive(Default)]
pub struct Unsaved {
    pub added: Vec<(RecordKey, Body)>,
    pub removed: Vec<(RecordKey, Body)>,
    pub contents: Vec<Content>,
    pub ledger: bool,
    /// Peers must be offered the item again.
    pub news: bool,
    pub value: bool,
    /// The merged item, where it is known without folding.
    pub json: Option<String>,
}

impl Item {
    pub fn new(id: ItemId, records: Map<RecordKey, Record>) -> Self {
        let bytes = records.values().map(|record| record.weight).sum();
        let mut stubs = Map::default();
        records
            .iter()
            .filter(|(_, record)| record.is_stub())
            .for_each(|(key, _)| _ = stubs.insert(key.clone(), false));
        Self {
            id,
            records,
            stubs,
            covered: Vec::new(),
            has_packed: false,
            merged: Merged::default(),
            summary: Summary::default(),
            unsaved: Unsaved::default(),
            bytes,
            sealing: Sealing::default(),
            change_series: Series::default(),
            run_series: Series::default(),
        }
    }

    /// Takes effect at the next [`Item::update`].
    pub fn add(&mut self, key: RecordKey, record: Record) {
        if !self.records.contains_key(&key) {
            self.bytes += record.weight;
            self.unsaved.ledger |= record.is_proposed();
            self.unsaved.added.push((key.clone(), record.body.clone()));
            if record.is_stub() {
                self.stubs.insert(key.clone(), false);
            }
            self.records.insert(key, record);
        }
    }

    /// Unless other ready records hold its changes, [`Item::refold`] must follow.
    pub fn remove(&mut self, key: &RecordKey) -> Option<Record> {
        let record = self.records.remove(key)?;
        if record.is_folded {
            self.merged.release(record.changes());
        }
        self.bytes = self.bytes.saturating_sub(record.weight);
        self.sealing.is_void |= record.seal.is_some();
        self.stubs.remove(key);
        self.unsaved.ledger = true;
        self.unsaved.removed.push((key.clone(), record.body.clone()));
        Some(record)
    }

    /// Adds a change made here. Its cost does not depend on how many records there are.
    pub fn commit(&mut self, key: RecordKey, change: Change) {
        let body = Body::new(record_text(&[change.text()], &[]), Vec::new());
        self.summary.oldest_unsent = self.summary.oldest_unsent.or(Some(change.at).filter(|&at| at > 0));
        let change = Rc::new(change);
        self.merged.admit(&mut [&change].into_iter());
        self.add(key, Record { is_folded: true, ..Record::new(body, Payload::Changes(vec![change])) });
        self.summary.settled_at = Some(Vec::new());
        (self.unsaved.news, self.unsaved.value) = (true, true);
        if self.is_sealed() && self.merged.latest().0.needs_unsealing() {
            self.unseal();
            self.sealing.is_void = true;
        }
        self.review_stubs();
        // A record may have been waiting for this very change, if its id is derived.
        if self.summary.incomplete {
            self.update();
        }
    }

    pub fn set_status(&mut self, key: &RecordKey, peer: Origin, status: PeerStatus) {
        if let Some(record) = self.records.get_mut(key) {
            self.has_packed |= record.is_proposed() && record.is_folded && status == PeerStatus::Confirmed;
            record.set_status(peer, status);
            self.unsaved.ledger = true;
        }
    }

    /// The keys of the records that pass a test, in order.
    pub fn keys(&self, test: &dyn Fn(&RecordKey, &Record) -> bool) -> Vec<RecordKey> {
        let mut keys: Vec<_> = self
            .records
            .iter()
            .filter(|(key, record)| test(key, record))
            .map(|(key, _)| key.clone())
            .gather();
        sort_by(&mut keys, RecordKey::cmp);
        keys
    }

    /// Folds the records that have become ready, and forgets those that are covered.
    pub fn update(&mut self) {
        let known = self.merged.history.len();
        let was_empty = self.records.values().all(|record| !record.is_folded);
        self.admit_ready();
        self.check_seal(known);
        let forgot = self.forget_covered();
        self.withdraw_merges();
        self.has_packed = false;
        if self.merged.copies_vary && (forgot || !was_empty) {
            self.refold();
        }
        self.unsaved.value |= self.merged.history.len() != known;
        self.review_refusals();
        self.summarize();
    }

    /// Folds from nothing, as is needed when changes have left.
    pub fn refold(&mut self) {
        let lineage = std::mem::take(&mut self.merged).lineage;
        self.merged.lineage = lineage;
        self.read_sealed();
        self.records.values_mut().for_each(|record| record.is_folded = false);
        self.admit_ready();
        self.unsaved.value = true;
        self.summarize();
    }

    pub(super) fn admit_ready(&mut self) {
        let mut keys = self.keys(&|_, record| !record.is_folded && !record.changes().is_empty());
        // Where copies of a change differ, the greatest id counts.
        keys.reverse();
        let waiting: Vec<_> = keys.iter().map(|key| self.records[key].changes()).gather();
        let ready = self.ready_among(waiting.clone());
        self.merged.admit(
            &mut waiting.iter().zip(&ready).filter(|(_, ready)| **ready).flat_map(|(changes, _)| *changes),
        );
        for (key, ready) in keys.iter().zip(ready) {
            self.records.entry(key.clone()).and_modify(|record| record.is_folded = ready);
        }
    }

    pub fn is_erased(&self) -> bool {
        self.records
            .values()
            .any(|record| matches!(record.payload, Payload::Erase) && record.stage != Stage::Suspended)
    }

    /// Whether peers should have the record.
    pub fn is_due(&self, key: &RecordKey, record: &Record) -> bool {
        match record.payload {
            _ if record.is_proposed() => false,
            Payload::Erase => true,
            _ if self.summary.erased => false,
            Payload::Changes(_) => record.is_folded,
            Payload::Sealed | Payload::Delta(_) => true,
            Payload::Blob(_) => self.stubs.get(key) != Some(&false),
            // It may be from a later version, for which this device is just a carrier.
            Payload::Unusable(_) | Payload::LaterVersion => key.rev.generation == 1,
            Payload::Locked { .. } => record.body.attachments.iter().all(|file| file.content.is_some()),
            Payload::Rejected(_) => false,
        }
    }

    /// Why a record is not in the fold, if it should be.
    pub fn trouble(&self, record: &Record) -> Option<(&'static str, Flaw)> {
        match &record.payload {
            Payload::Unusable(flaw) => Some(("unusable", flaw)),
            Payload::LaterVersion => Some(("unusable", "it was written by a later version of Settee")),
            Payload::Locked { .. } => Some(("locked", "it is encrypted with a key that this device lacks")),
            Payload::Rejected(rejection) => Some(("unusable", rejection.flaw())),
            Payload::Changes(_) if !record.is_folded => {
                Some(("waiting", "it builds on a change that has not arrived"))
            }
            Payload::Changes(changes)
                if self.merged.has_cycle()
                    && changes.iter().any(|change| self.merged.index_of(&change.id).is_err()) =>
            {
                Some(("cycle", "its parents go round in a circle"))
            }
            _ => None,
        }
    }

    pub(super) fn summarize(&mut self) {
        let before = self.summary.marks();
        self.summary = Summary {
            erased: self.is_erased(),
            needs_maintenance: self.summary.needs_maintenance,
            ..Summary::default()
        };
        self.review_stubs();
        let mut summary = self.summary.clone();
        summary.moves = self.moves().len();
        summary.is_away = self.home().is_some_and(|home| *home != *self.id.scope);
        for (key, record) in &self.records {
            let trouble = self.trouble(record).filter(|_| !summary.erased);
            summary.troubled |= trouble.is_some();
            summary.incomplete |= trouble.is_some()
                && !record.is_folded
                && !matches!(record.payload, Payload::Unusable(_) | Payload::Rejected(_));
            summary.incomplete |=
                !summary.erased && record.changes().iter().any(|change| change.is_partly_read());
            summary.suspect |= record.statuses.iter().any(|(_, status)| *status == PeerStatus::Suspect);
            summary.has_deferred |= record.statuses.iter().any(|(_, status)| status.is_deferred());
            summary.needs_maintenance |= record.is_proposed();
            summary.has_locked |= record.is_locked();
            for (peer, status) in record.statuses.iter().filter(|(_, status)| status.is_held_up()) {
                let add =
                    |peers: &mut Vec<Origin>| peers.extend(Some(peer).filter(|peer| !peers.contains(peer)));
                add(&mut summary.refused_by);
                if status.refusal().is_some_and(Refusal::depends_on_login) {
                    add(&mut summary.refused_to_login);
                }
            }
            if self.is_due(key, record) {
                let peers = summary
                    .settled_at
                    .get_or_insert_with(|| record.statuses.iter().map(|(peer, _)| *peer).gather());
                peers.retain(|&peer| !record.is_owed_to(peer));
                let made = record.changes().iter().map(|change| change.at).chain(
                    record.seal.map(|seal| seal.oldest).or(record.delta().map(|delta| delta.change.at)),
                );
                let unsent = made.filter(|_| !record.is_accepted());
                summary.oldest_unsent = unsent.chain(summary.oldest_unsent).filter(|&at| at > 0).min();
            }
        }
        // What is gone from a peer may be covered by what this device cannot read.
        summary.suspect &= !summary.has_locked;
        summary.needs_maintenance |= summary.erased && !self.covered.is_empty();
        self.unsaved.value |= before != summary.marks();
        self.summary = summary;
    }

    /// The JSON array of its changes, in the order in which they merge.
    pub fn changes_json(&self) -> String {
        let history = &self.merged.history;
        let order = if self.summary.erased { Vec::new() } else { history.in_order() };
        json::array(order.into_iter().map(|change| history.change(change).text()))
    }

    /// `None` if it is erased, or has no change.
    pub fn authorship(&self) -> Option<Authorship> {
        (!self.summary.erased && !self.merged.history.is_empty()).then(|| self.merged.history.authorship())
    }

    /// The merged item as users see it, unless it is absent.
    pub fn latest_json(&mut self) -> Option<String> {
        if self.summary.is_away { None } else { self.copy_json() }
    }

    /// As [`Item::latest_json`], even if the item has moved to another scope.
    pub fn copy_json(&mut self) -> Option<String> {
        let (history, state) = self.merged.latest();
        item_json(&self.id, &Reader::new(history), state, &self.summary).filter(|_| !self.summary.erased)
    }
}

fn start_json(id: &ItemId, version: &[Name]) -> ObjectWriter {
    let mut out = ObjectWriter::with_capacity(1024);
    push_names(out.string("_id", &id.id).member("_version"), version);
    if !id.scope.is_empty() {
        out.string("_scope", &id.scope);
    }
    out
}

/// What [`item_json`] gives for an item whose one change wrote `value` verbatim.
pub fn first_json(id: &ItemId, change: &Name, value: &Json) -> String {
    start_json(id, std::slice::from_ref(change)).extend(&value.to_sorted_text()).finish()
}

pub fn item_json(id: &ItemId, reader: &Reader, state: &State, summary: &Summary) -> Option<String> {
    (state.root.kind(reader.history) != Kind::Absent)
        .then(|| members_json(id, reader, &state.root, &state.head_ids(reader.history), summary))
}

/// The item with the members that the root holds, even if they are hidden.
pub(super) fn members_json(
    id: &ItemId,
    reader: &Reader,
    root: &Node,
    version: &[Name],
    summary: &Summary,
) -> String {
    let mut out = start_json(id, version);
    if summary.incomplete {
        out.flag("_incomplete", true);
    }
    if !summary.refused_by.is_empty() {
        out.flag("_refused", true);
    }
    for (name, member) in root.members(Kind::Object) {
        if !SYSTEM_MEMBERS.contains(&&**name) {
            reader.value(member).write(out.member(name));
        }
    }
    out.finish()
}
