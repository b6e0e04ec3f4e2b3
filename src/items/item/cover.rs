//! Forgets the records that a confirmed pack, or an erase, has made needless.

use std::iter::successors;
use std::rc::Rc;

use super::record::Record;
use super::records::{Covered, Item};
use crate::collections::{Gather, Map};
use crate::crdt::format::{Change, Name};
use crate::items::id::RecordKey;
use crate::items::payload::Payload;
use crate::safety::SafetyRule;

impl Item {
    /// Returns whether anything was forgotten.
    pub(super) fn forget_covered(&mut self) -> bool {
        let erases = self.keys(&|_, record| {
            matches!(record.payload, Payload::Erase)
                && record.is_accepted()
                && !SafetyRule::EraseCoversLateRecords.is_removed()
        });
        let mut covers: Map<RecordKey, RecordKey> = match erases.last() {
            Some(erase) => self
                .keys(&|_, record| {
                    !matches!(record.payload, Payload::Erase | Payload::Locked { is_erase: true, .. })
                })
                .into_iter()
                .map(|key| (key, erase.clone()))
                .gather(),
            None => self.covers(),
        };
        if erases.is_empty() {
            self.add_delta_covers(&mut covers);
            self.add_blob_covers(&mut covers);
        }
        if covers.is_empty() {
            return false;
        }
        let may_be_echo = erases.is_empty() && !self.has_packed && self.may_cause_echoes();
        for key in self.keys(&|key, _| covers.contains_key(key)) {
            let Some(Record { statuses, is_dense, payload, .. }) = self.remove(&key) else { continue };
            // A reader of format 1 sends again only what it can fold.
            let is_format_2 = is_dense || matches!(payload, Payload::Delta(_));
            let (cover, is_echo) =
                (&covers[&key], may_be_echo && !is_format_2 && !SafetyRule::EchoesStay.is_removed());
            for (peer, _) in statuses.into_iter().filter(|(_, status)| status.is_there()) {
                self.covered.push(Covered { key: key.clone(), cover: cover.clone(), peer, is_echo });
            }
        }
        // A cover may be covered in turn. Only one that is still held can be looked for on a peer.
        for covered in &mut self.covered {
            covered.is_echo &= erases.is_empty();
            let chain = successors(covers.get(&covered.cover), |cover| covers.get(*cover));
            if let Some(outermost) = chain.take(covers.len()).last() {
                covered.cover = outermost.clone();
            }
        }
        if !erases.is_empty() {
            self.merged.lineage = Default::default();
            self.refold();
        }
        true
    }

    /// Whether a peer may hold a record of the item that a reader of format 1 cannot fold. One that is plain here may
    /// be dense at a second peer.
    pub(super) fn may_cause_echoes(&self) -> bool {
        self.records.values().any(|record| {
            record.is_dense
                || record.is_sealed()
                || record.statuses.len() > 1
                || record.changes().iter().any(|change| change.format > 1)
        })
    }

    /// Each covered record, with a ready and confirmed record that covers it.
    fn covers(&self) -> Map<RecordKey, RecordKey> {
        let is_duplicated = |record: &Record| {
            let mut changes = record.changes().iter();
            changes.len() > 0
                && changes.all(|change| self.merged.copies(&change.id) > usize::from(record.is_folded))
        };
        let candidates = self.keys(&|_, record| is_duplicated(record));
        if candidates.is_empty() {
            return Map::default();
        }
        let packs = self.keys(&|_, record| {
            record.is_folded && (record.was_taken() || SafetyRule::CoverIsConfirmed.is_removed())
        });
        let mut holders: Map<&Name, Vec<(&RecordKey, &Rc<Change>)>> = Map::default();
        for key in &packs {
            for change in self.records[key].changes() {
                holders.entry(&change.id).or_default().push((key, change));
            }
        }
        let holders_of = |change: &Rc<Change>| holders.get(&change.id).map_or(&[][..], Vec::as_slice);
        // "More changes, or else the greater id" is a strict order, so no two records cover each other.
        let rank = |key: &RecordKey| (self.records[key].changes().len(), key.clone());
        let cover_of = |key: &RecordKey| {
            let changes = self.records[key].changes();
            let holds_all = |pack: &RecordKey| {
                changes.iter().all(|change| {
                    holders_of(change)
                        .iter()
                        .any(|(holder, copy)| *holder == pack && copy.equals_but_for_trims(change))
                })
            };
            let outranks = |pack: &RecordKey| {
                rank(pack) > rank(key)
                    || self.records[key].is_forwarded() && pack != key
                    || SafetyRule::CoveringIsOneWay.is_removed() && pack != key
            };
            holders_of(&changes[0])
                .iter()
                .map(|(pack, _)| *pack)
                .find(|pack| outranks(pack) && holds_all(pack))
        };
        candidates.iter().filter_map(|key| Some((key.clone(), cover_of(key)?.clone()))).gather()
    }
}
