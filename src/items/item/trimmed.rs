//! Keeps a trimmed record out of the fold, and its sources on a peer, while what removed its content is missing.

use std::rc::Rc;

use super::merged::self_contained;
use super::record::Record;
use super::records::Item;
use crate::collections::{Gather, Map};
use crate::crdt::fold::Removals;
use crate::crdt::format::{Change, Name, random_id};
use crate::documents::{Body, Origin};
use crate::host::Host;
use crate::items::id::RecordKey;
use crate::items::payload::record_text;

/// Whether its trims may rest on changes in other records.
fn needs_removals(change: &&Rc<Change>) -> bool {
    change.format > 1 && change.is_trimmed()
}

/// Whether two copies of a change differ by more than a trim.
fn has_clash(changes: &[Rc<Change>]) -> bool {
    let mut copies: Map<Name, Rc<Change>> = Map::default();
    changes.iter().any(|change| {
        copies
            .insert(change.id.clone(), change.clone())
            .is_some_and(|other| !other.equals_but_for_trims(change))
    })
}

impl Item {
    /// Which of these records can join the fold: the rest of it and they hold all their parents, and remove all that
    /// they leave out.
    pub(super) fn ready_among(&self, mut waiting: Vec<&[Rc<Change>]>) -> Vec<bool> {
        let history = &self.merged.history;
        loop {
            let mut ready = self_contained(&waiting, &|parent| self.merged.copies(parent) > 0);
            for (is_ready, changes) in ready.iter_mut().zip(&mut waiting) {
                *is_ready &= !changes.is_empty();
                *changes = if *is_ready { changes } else { &[] };
            }
            let arriving = || waiting.iter().copied().flatten();
            if !arriving().any(|change| needs_removals(&change)) {
                return ready;
            }
            let known = (0..history.len()).map(|change| history.change(change));
            let changes: Vec<_> = arriving().chain(known).cloned().gather();
            // The form of a change that did the removing may have lost to another. Waiting would hide the item for good.
            if self.merged.copies_clash || has_clash(&changes) {
                return ready;
            }
            let removals = Removals::of(&changes, u64::MAX);
            let mut is_settled = true;
            for changes in &mut waiting {
                if changes
                    .iter()
                    .filter(needs_removals)
                    .any(|change| !removals.lacking_for(change).is_empty())
                {
                    (*changes, is_settled) = (&[], false);
                }
            }
            if is_settled {
                return ready;
            }
        }
    }

    /// Whether the peer may be unable to fold a trimmed record. What that covers must then stay there.
    pub fn may_lack_removals(&self, peer: Origin) -> bool {
        let records = || self.records.values();
        records().any(|record| record.is_accepted() && record.is_folded && !record.is_at(peer))
            && records()
                .any(|record| record.is_sealed() || record.changes().iter().any(|own| needs_removals(&own)))
    }

    /// Call when unsent changes have been rewritten. If one of them had removed something that is trimmed, that cannot
    /// come back, so a new change removes it.
    pub(super) fn restate_removals(&mut self, host: &dyn Host) {
        let records = self.records.values().filter(|record| record.is_folded || !record.is_accepted());
        let changes: Vec<_> = records.flat_map(Record::changes).cloned().gather();
        if !changes.iter().any(|change| needs_removals(&change)) {
            return;
        }
        let (removals, mut parents, mut ops) = (Removals::of(&changes, u64::MAX), Vec::new(), Vec::new());
        for change in changes.iter().filter(needs_removals) {
            let lacking = removals.lacking_for(change);
            parents.extend((!lacking.is_empty()).then(|| change.id.clone()));
            ops.extend(lacking);
        }
        if !ops.is_empty() {
            let change = Change::new(random_id::<12>(host), parents, host.now(), None, ops);
            let key = RecordKey::new(host.random());
            let record = Record::read(&key, Body::new(record_text(&[change.text()], &[]), Vec::new()));
            self.add(key, record);
        }
    }
}
