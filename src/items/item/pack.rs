//! Makes packs: records that hold the union of others.

use std::rc::Rc;

use super::record::{Record, Stage};
use super::records::Item;
use crate::collections::{Gather, Map, sort_by};
use crate::crdt::fold::overwritten_sets;
use crate::crdt::format::{Change, Name};
use crate::documents::{Body, Origin};
use crate::error::Result;
use crate::host::Host;
use crate::items::id::RecordKey;
use crate::items::payload::record_text;
use crate::safety::SafetyRule;

pub const PACK_BYTES: usize = 256 << 10;
/// A push compacts an item that has this many small records on the peer.
const RECORDS_BEFORE_COMPACTION: usize = 8;

impl Item {
    /// A record that covers the sources. It leaves out the overwritten values of changes before `trim_before`.
    pub(super) fn pack(
        &self,
        sources: &[RecordKey],
        trim_before: u64,
        host: &dyn Host,
    ) -> Result<(RecordKey, Body)> {
        let mut union: Map<Name, Rc<Change>> = Map::default();
        for change in sources.iter().flat_map(|key| self.records[key].changes()) {
            // A value that was trimmed once stays so.
            if change.is_trimmed() || !union.contains_key(&change.id) {
                union.insert(change.id.clone(), change.clone());
            }
        }
        let mut changes: Vec<Rc<Change>> = union.into_values().gather();
        sort_by(&mut changes, |left, right| {
            self.merged.history.index_of(&left.id).cmp(&self.merged.history.index_of(&right.id))
        });

        if SafetyRule::PacksAreWhole.is_removed() && changes.len() > 2 {
            changes.pop();
        }
        let overwritten = if trim_before > 0 { overwritten_sets(&changes) } else { Default::default() };
        let mut texts = Vec::with_capacity(changes.len());
        for change in &changes {
            let is_trimmed = |op| {
                change.at < trim_before
                    && (overwritten.contains(&(change.id.clone(), op))
                        || SafetyRule::OnlyOverwrittenIsTrimmed.is_removed())
            };
            texts.push(if (0..change.ops.len()).any(is_trimmed) {
                change.trimmed_text(&is_trimmed)?
            } else {
                change.text().to_owned()
            });
        }
        let bodies: Vec<&Body> = sources.iter().map(|key| &self.records[key].body).gather();
        let text = record_text(&texts.iter().map(String::as_str).gather::<Vec<_>>(), &bodies);

        // With no more changes than a source has, only a greater id covers it.
        let rival = sources.iter().filter(|key| self.records[*key].changes().len() == changes.len()).max();
        Ok((
            rival.map_or_else(|| RecordKey::new(host.random()), |rival| rival.after(host)),
            Body::new(text, Vec::new()),
        ))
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
            bytes += self.records[*key].body.size();
            bytes <= PACK_BYTES
        };
        keys.iter().take_while(fits).count().max(1)
    }

    fn is_packable(&self, record: &Record) -> bool {
        record.is_folded
            && !record.is_proposed()
            && self.trouble(record).is_none()
            && record.held_up_at().next().is_none()
            && !self.merged.copies_clash
            && !self.summary.erased
    }

    /// Adds a proposed pack if the peer holds many small records of the item.
    pub fn compact_if_busy(&mut self, peer: Origin, host: &dyn Host) -> Result<()> {
        if self.records.len() < RECORDS_BEFORE_COMPACTION || self.has_proposed_pack() {
            return Ok(());
        }
        let size = |key: &RecordKey| self.records[key].body.size();
        let mut keys = self.keys(&|key, record| {
            self.is_packable(record) && record.is_confirmed_at(peer) && size(key) <= PACK_BYTES / 2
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
            self.pack_all(&keys, 0, host)?;
        }
        Ok(())
    }

    /// Packs all that can be packed. What peers hold gets a proposed pack, which replaces it once one has taken it.
    pub fn compact(&mut self, trim_before: u64, host: &dyn Host) -> Result<()> {
        for proposed in self.keys(&|_, record| record.is_proposed()) {
            self.remove(&proposed);
        }
        for accepted in [true, false] {
            let mut keys =
                self.keys(&|_, record| self.is_packable(record) && record.is_accepted() == accepted);
            self.sort_causally(&mut keys);
            self.pack_all(&keys, trim_before, host)?;
        }
        if !self.covered.is_empty() || self.has_proposed_pack() {
            (self.summary.needs_maintenance, self.unsaved.news, self.unsaved.ledger) = (true, true, true);
        }
        self.update();
        Ok(())
    }

    fn pack_all(&mut self, mut keys: &[RecordKey], trim_before: u64, host: &dyn Host) -> Result<()> {
        while !keys.is_empty() {
            let sources;
            (sources, keys) = keys.split_at(self.fitting(keys));
            if sources.len() == 1 && trim_before == 0 {
                continue;
            }
            let (key, body) = self.pack(sources, trim_before, host)?;
            let first = &self.records[&sources[0]];
            if sources.len() == 1 && body.size() >= first.body.size() {
                continue;
            }
            let stage = if first.is_accepted() { Stage::Proposed } else { Stage::Unsent };
            self.add(key.clone(), Record { stage, ..Record::read(&key, body) });
            if stage == Stage::Unsent {
                self.replace_unsent(sources);
            }
        }
        self.update();
        Ok(())
    }

    /// Drops records that no peer is known to hold, whose changes have just been added in another form.
    fn replace_unsent(&mut self, keys: &[RecordKey]) {
        self.admit_ready();
        for key in keys {
            self.remove(key);
        }
    }
}
