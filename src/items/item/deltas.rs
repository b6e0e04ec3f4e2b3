//! Which of an item's deltas replace which, and in what order they go to a peer.

use super::record::{PeerStatus, Record, Stage};
use super::records::{Covered, Item};
use crate::collections::{Gather, Map, sort_by};
use crate::documents::Origin;
use crate::host::Host;
use crate::items::delta::{Delta, Span, hold_all};
use crate::items::id::RecordKey;
use crate::items::own::Writer;
use crate::items::payload::Payload;

/// A larger delta may be refused for its size, so the later ones that need it wait for its verdict.
const SMALL_BYTES: usize = 64 << 10;

impl Record {
    pub fn delta(&self) -> Option<&Delta> {
        if let Payload::Delta(delta) = &self.payload { Some(delta) } else { None }
    }
}

impl Item {
    pub fn deltas(&self) -> Vec<(&RecordKey, &Record, &Delta)> {
        self.records.iter().filter_map(|(key, record)| Some((key, record, record.delta()?))).gather()
    }

    /// The deltas of one embedded document whose records pass a test.
    fn deltas_of(&self, name: &str, test: &dyn Fn(&Record) -> bool) -> Vec<&Delta> {
        let deltas = self.records.values().filter_map(|record| record.delta().filter(|_| test(record)));
        deltas.filter(|delta| *delta.name == *name).gather()
    }

    /// Whether the deltas whose records pass a test have all these writes.
    pub fn holds(&self, name: &str, spans: &[Span], test: &dyn Fn(&Record) -> bool) -> bool {
        hold_all(&self.deltas_of(name, test), spans)
    }

    /// Whether the record is a delta, with writes that no record here has which passes a test.
    pub fn lacks_delta(&self, record: &Record, test: &dyn Fn(&Record) -> bool) -> bool {
        record.delta().is_some_and(|delta| !self.holds(&delta.name, &delta.spans, test))
    }

    /// Adds each delta that another has made needless, with that other.
    pub(super) fn add_delta_covers(&self, covers: &mut Map<RecordKey, RecordKey>) {
        let deltas = self.deltas();
        for (key, record, delta) in &deltas {
            for (other_key, other, other_delta) in &deltas {
                let may_replace = other.was_taken()
                    || record.is_proposed()
                    || !record.is_accepted() && !other.is_proposed();
                // "More writes, or else the greater id" is a strict order, so no two cover each other.
                if may_replace
                    && other_delta.includes(delta)
                    && (other_key > key || !delta.includes(other_delta))
                {
                    covers.insert((*key).clone(), (*other_key).clone());
                }
            }
        }
    }

    /// Call after a pull. Of two merges that were made at once, neither author could delete the other. The next push does,
    /// unless this device has never edited the item, and so may have no right to.
    pub fn note_covered_deltas(&mut self, instance: u64) {
        let has_delta_cover =
            |covered: &Covered| self.records.get(&covered.cover).and_then(Record::delta).is_some();
        if self.covered.iter().any(has_delta_cover) {
            let writer = Writer::new(instance, &self.first_id().as_ref().unwrap_or(&self.id).key());
            let mut changes = self.records.values().flat_map(Record::changes);
            if changes.any(|change| writer.wrote(change)) {
                (self.summary.needs_maintenance, self.unsaved.news) = (true, true);
            }
        }
    }

    /// Drops the merges that another device has got ahead of, and those with something that a peer will not take.
    pub(super) fn withdraw_merges(&mut self) {
        let is_futile = |merge: &Delta| {
            let has_source = |test: &dyn Fn(&Record) -> bool| {
                self.deltas_of(&merge.name, test).iter().any(|source| merge.includes(source))
            };
            !has_source(&Record::is_accepted) || has_source(&|source| source.held_up_at().next().is_some())
        };
        for key in self.keys(&|_, record| record.is_proposed() && record.delta().is_some_and(is_futile)) {
            self.remove(&key);
        }
    }

    /// Whether the record is a delta that must wait, since the peer has refused an earlier one or the item itself.
    pub(super) fn is_blocked_delta(&self, record: &Record, peer: Origin) -> bool {
        let Some(delta) = record.delta().filter(|_| !self.summary.refused_by.is_empty()) else {
            return false;
        };
        let is_refused = |other: &Record| other.status(peer).and_then(PeerStatus::refusal).is_some();
        let history = || self.records.values().filter(|other| other.is_folded);
        !record.is_accepted() && !self.deltas_of(&delta.name, &is_refused).is_empty()
            || !history().any(|other| other.is_at(peer))
                && history().any(|other| other.status(peer).is_some_and(PeerStatus::is_held_up))
    }

    /// Those of the owed deltas that go in the next round.
    pub(super) fn next_deltas(&self, mut owed: Vec<RecordKey>) -> Vec<RecordKey> {
        let time = |key: &RecordKey| self.records[key].delta().map(|delta| delta.change.at);
        sort_by(&mut owed, |left, right| time(left).cmp(&time(right)));
        let small = owed.iter().take_while(|key| self.records[*key].weight <= SMALL_BYTES).count();
        owed.truncate(small.max(1));
        owed
    }

    /// A tombstone would swallow the same record, so a delta that a peer has lost goes there under a new name.
    pub fn renew_delta(&mut self, key: &RecordKey, host: &dyn Host) {
        if let Some(lost) = self.records.get(key).filter(|record| record.delta().is_some()) {
            let key = key.after(host);
            self.add(key.clone(), Record { stage: Stage::Accepted, ..Record::read(&key, lost.body.clone()) });
            self.unsaved.ledger = true;
        }
    }

    /// Drops the deltas that pass a test, unless a peer has them.
    pub fn drop_deltas(&mut self, test: &dyn Fn(&Item, &Record, &Delta) -> bool) {
        let goes = |record: &Record| record.delta().is_some_and(|delta| test(self, record, delta));
        for key in self.keys(&|_, record| !record.is_accepted() && goes(record)) {
            self.remove(&key);
            self.unsaved.news = true;
        }
    }

    /// Drops what these peers refused, with the later deltas of those documents: each may build on all before it.
    pub(super) fn discard_deltas(&mut self, is_meant: &dyn Fn(Origin) -> bool) {
        let is_refused =
            |record: &Record| !record.is_accepted() && record.refusals().any(|(peer, _)| is_meant(peer));
        self.drop_deltas(&|item, _, delta| {
            item.merged.history.is_empty() || !item.deltas_of(&delta.name, &is_refused).is_empty()
        });
    }
}
