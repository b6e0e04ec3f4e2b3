//! Makes packs: records that hold the union of others.

use std::rc::Rc;

use super::record::{PeerStatus, Record, Stage};
use super::records::Item;
use crate::collections::{Gather, Map, sort_by, sorted_indexes};
use crate::crdt::fold::Removals;
use crate::crdt::format::{Change, Name};
use crate::documents::Origin;
use crate::error::Result;
use crate::host::Host;
use crate::items::id::RecordKey;
use crate::items::payload::{dense_body, plain_body};
use crate::safety::SafetyRule;

pub const PACK_BYTES: usize = 256 << 10;
/// A push compacts an item that has this many small records on the peer.
const RECORDS_BEFORE_COMPACTION: usize = 8;

/// A single record that is smaller is not worth sending again to make it dense.
const LEAST_RECODED_BYTES: usize = 4 << 10;

/// What a compaction destroys: what changes from before a time wrote, and has been removed since.
struct Trim {
    before: u64,
    removals: Removals,
}

fn is_proposed_pack(record: &Record) -> bool {
    record.is_proposed() && record.delta().is_none()
}

impl Item {
    /// The changes of these records, once each.
    pub(super) fn union(&self, sources: &[RecordKey]) -> Vec<Rc<Change>> {
        let mut union: Map<Name, Rc<Change>> = Map::default();
        for change in sources.iter().flat_map(|key| self.records[key].changes()) {
            // What was trimmed once stays so.
            if change.is_trimmed() || !union.contains_key(&change.id) {
                union.insert(change.id.clone(), change.clone());
            }
        }
        let mut changes = self.in_order(union.into_values().gather());
        if SafetyRule::PacksAreWhole.is_removed() && changes.len() > 2 {
            changes.pop();
        }
        changes
    }

    pub(super) fn in_order(&self, changes: Vec<Rc<Change>>) -> Vec<Rc<Change>> {
        let places: Vec<_> = changes.iter().map(|change| self.merged.history.index_of(&change.id)).gather();
        let order = sorted_indexes(changes.len(), &|left, right| places[left].cmp(&places[right]));
        order.into_iter().map(|index| changes[index].clone()).gather()
    }

    /// A key under which a pack of so many changes covers its sources.
    pub(super) fn key_over(&self, sources: &[RecordKey], changes: usize, host: &dyn Host) -> RecordKey {
        // With no more changes than a source has, only a greater id covers it.
        let rival = sources.iter().filter(|key| self.records[*key].changes().len() == changes).max();
        rival.map_or_else(|| RecordKey::new(host.random()), |rival| rival.after(host))
    }

    /// Puts the records in an order in which most build only on earlier ones.
    pub(super) fn sort_causally(&self, keys: &mut [RecordKey]) {
        let last = |key: &RecordKey| {
            self.records[key]
                .changes()
                .iter()
                .map(|change| self.merged.history.index_of(&change.id).unwrap_or(usize::MAX))
                .max()
        };
        let mut ranked: Vec<_> = keys.iter().map(|key| (last(key), key.clone())).gather();
        sort_by(&mut ranked, |left, right| left.0.cmp(&right.0));
        keys.iter_mut().zip(ranked).for_each(|(key, (_, ranked))| *key = ranked);
    }

    /// How many of the first records fit in one pack; one at least.
    pub(super) fn fitting(&self, keys: &[RecordKey]) -> usize {
        let mut bytes = 0;
        let fits = |key: &&RecordKey| {
            bytes += self.records[*key].weight;
            bytes <= PACK_BYTES
        };
        keys.iter().take_while(fits).count().max(1)
    }

    /// What is gone from a peer may be covered by a locked record, and must not return there under an older key.
    fn is_packable(&self, record: &Record) -> bool {
        record.is_folded
            && !record.is_sealed()
            && !record.is_proposed()
            && (record.is_accepted() || !record.has_move())
            && self.trouble(record).is_none()
            && record.held_up_at().next().is_none()
            && !self.merged.copies_clash
            && !self.summary.erased
            && !(self.summary.has_locked
                && record.statuses.iter().any(|(_, status)| *status == PeerStatus::Suspect))
    }

    /// Adds a proposed pack if the peer holds many small records of the item.
    pub fn compact_if_busy(&mut self, peer: Origin, host: &dyn Host) -> Result<()> {
        if self.records.len() < RECORDS_BEFORE_COMPACTION || self.records.values().any(is_proposed_pack) {
            return Ok(());
        }
        let size = |key: &RecordKey| self.records[key].weight;
        // Were an echo packed and deleted, the device that cannot read its covers would send it again.
        let is_echo = |record: &Record| {
            !record.is_dense
                && record.changes().iter().all(|change| self.merged.copies(&change.id) > 1)
                && self.may_cause_echoes()
        };
        let mut keys = self.keys(&|key, record| {
            self.is_packable(record)
                && record.is_confirmed_at(peer)
                && size(key) <= PACK_BYTES / 2
                && !is_echo(record)
        });
        if keys.len() < RECORDS_BEFORE_COMPACTION {
            return Ok(());
        }
        // Leaving out what outweighs the rest keeps a long history from being sent again for every few edits.
        sort_by(&mut keys, |left, right| size(left).cmp(&size(right)));
        let mut bytes: usize = keys.iter().map(size).sum();
        while let Some(largest) = keys.last().map(size).filter(|&largest| largest > bytes - largest) {
            bytes -= largest;
            keys.pop();
        }
        if keys.len() > 1 {
            self.sort_causally(&mut keys);
            self.pack_all(&keys, None, host)?;
        }
        Ok(())
    }

    /// Packs all that can be packed. What peers hold gets a proposed pack, which replaces it once one has taken it.
    pub fn compact(&mut self, trim_before: u64, host: &dyn Host) -> Result<()> {
        let is_final = |record: &Record| record.is_dense && record.weight > PACK_BYTES / 2;
        if trim_before > 0 || self.records.values().any(|record| record.is_sealed() && !is_final(record)) {
            self.unseal();
        }
        self.trim_files(trim_before)?;
        for proposed in self.keys(&|_, record| is_proposed_pack(record)) {
            self.remove(&proposed);
        }
        for accepted in [true, false] {
            let mut keys =
                self.keys(&|_, record| self.is_packable(record) && record.is_accepted() == accepted);
            self.sort_causally(&mut keys);
            // What a peer holds is not trimmed on the strength of a change that may yet be refused.
            let is_sure = |record: &&Record| record.is_folded && (record.is_accepted() || !accepted);
            let trim = (trim_before > 0 && !keys.is_empty()).then(|| {
                let changes = self.records.values().filter(is_sure).flat_map(Record::changes);
                Trim {
                    before: trim_before,
                    removals: Removals::of(&changes.cloned().gather::<Vec<_>>(), trim_before),
                }
            });
            self.pack_all(&keys, trim.as_ref(), host)?;
        }
        if trim_before > 0 {
            self.unsaved.ledger |= self.merged.lineage.corrections.trim(trim_before);
        }
        self.covered.iter_mut().for_each(|covered| covered.is_echo = false);
        self.sealing.look_again();
        if !self.covered.is_empty() || self.has_proposed_pack() {
            (self.summary.needs_maintenance, self.unsaved.news, self.unsaved.ledger) = (true, true, true);
        }
        self.update();
        Ok(())
    }

    /// Packs the unsent records that fill whole packs, apart from the last `lag`.
    pub(super) fn pack_backlog(&mut self, lag: usize, host: &dyn Host) -> Result<()> {
        let is_loose = |record: &Record| !record.is_accepted() && record.weight <= PACK_BYTES / 2;
        if self.records.values().filter(|record| is_loose(record)).map(|record| record.weight).sum::<usize>()
            <= PACK_BYTES
        {
            return Ok(());
        }
        let mut keys = self.keys(&|_, record| self.is_packable(record) && is_loose(record));
        self.sort_causally(&mut keys);
        let (settled, mut full) = (&keys[..keys.len().saturating_sub(lag)], 0);
        while full + self.fitting(&settled[full..]) < settled.len() {
            full += self.fitting(&settled[full..]);
        }
        if full > 0 { self.pack_all(&settled[..full], None, host) } else { Ok(()) }
    }

    /// Proposes a dense copy of each of these accepted records.
    pub fn recode(&mut self, keys: &[RecordKey], host: &dyn Host) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        self.unseal();
        for key in keys {
            if self.records.get(key).is_some_and(|record| self.is_packable(record)) {
                self.pack(std::slice::from_ref(key), None, true, host)?;
            }
        }
        self.update();
        Ok(())
    }

    fn pack_all(&mut self, mut keys: &[RecordKey], trim: Option<&Trim>, host: &dyn Host) -> Result<()> {
        while let Some(first) = keys.first().map(|key| &self.records[key]) {
            let (is_bulky, sources) =
                (!first.is_dense && first.weight >= LEAST_RECODED_BYTES, self.fitting(keys));
            if sources > 1 || is_bulky || trim.is_some() {
                self.pack(&keys[..sources], trim, is_bulky, host)?;
            }
            keys = &keys[sources..];
        }
        self.update();
        Ok(())
    }

    /// Adds a record that covers the sources, unless it would only repeat one. With `recodes`, being dense is enough.
    fn pack(
        &mut self,
        sources: &[RecordKey],
        trim: Option<&Trim>,
        recodes: bool,
        host: &dyn Host,
    ) -> Result<()> {
        let (mut changes, mut is_news) = (self.union(sources), sources.len() > 1);
        if let Some(Trim { before, removals }) = trim {
            let in_pack = Removals::in_format_1(&changes);
            for change in changes.iter_mut().filter(|change| change.at < *before) {
                if let Some(trimmed) = removals.trim(change, &in_pack) {
                    (*change, is_news) = (Rc::new(trimmed), true);
                }
            }
        }
        let bodies = self.bodies(sources);
        let body = match if is_news || recodes { dense_body(&changes, &bodies)? } else { None } {
            Some(dense) => dense,
            None if is_news => plain_body(&changes, &bodies),
            None => return Ok(()),
        };
        let key = self.key_over(sources, changes.len(), host);
        let stage = if self.records[&sources[0]].is_accepted() { Stage::Proposed } else { Stage::Unsent };
        let pack = Record { stage, ..Record::read(&key, body) };
        // One that passes a reader's limits must not take the place of anything.
        if pack.changes().len() == changes.len() {
            if stage == Stage::Unsent {
                self.replace_unsent(sources, &key, pack);
            } else {
                self.add(key, pack);
            }
        }
        Ok(())
    }

    /// Puts a pack in the place of records that no peer is known to hold. Since they were ready, it is.
    fn replace_unsent(&mut self, sources: &[RecordKey], key: &RecordKey, pack: Record) {
        self.merged.admit(&mut pack.changes().iter());
        self.add(key.clone(), Record { is_folded: true, ..pack });
        for source in sources {
            self.remove(source);
        }
    }
}
