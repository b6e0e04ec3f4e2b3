//! Takes in a long line of dense packs, as a new device does, by sealing them at once.
//!
//! A stretch of keystrokes then costs about what one does. Whatever does not fit is left to be read in full.

use super::record::{Record, Seal};
use super::records::Item;
use super::seal::{SealLimits, StoredSealedFold};
use crate::codec::Encoder;
use crate::collections::{Gather, Map, sort_by};
use crate::crdt::fold::SealedFold;
use crate::crdt::format::Name;
use crate::crdt::format::dense::Digest;
use crate::documents::Body;
use crate::error::Result;
use crate::items::id::RecordKey;
use crate::items::payload::{PLAIN_FRAME_BYTES, Payload, digest, is_dense};

struct Pack {
    key: RecordKey,
    body: Body,
    digest: Digest,
}

impl Item {
    /// Adds those of the new records that it can seal unread.
    pub fn skim(&mut self, new: &Map<RecordKey, Body>, limits: SealLimits) -> Result<()> {
        if new.values().filter(|body| is_dense(body)).count() < 3 || !self.may_skim() {
            return Ok(());
        }
        let mut line = self.line_of_packs(new);
        // The latest changes stay unsealed.
        line.pop();
        let length = self.merged.history.len();
        if line.iter().map(|pack| pack.digest.changes).sum::<u64>() < limits.changes.max(length) as u64 {
            return Ok(());
        }
        let (mut present, mut fold) = (Encoder::default(), Encoder::default());
        self.merged.encode_sealed_fold(length, &mut present);
        let (mut digests, mut packs) = (Vec::new(), Vec::new());
        for Pack { key, body, digest } in line {
            packs.push((key, digest.oldest, body.size().max(digest.size + PLAIN_FRAME_BYTES), body));
            digests.push(digest);
        }
        if SealedFold::extend(&present.finish(), digests, &mut fold).is_none() {
            return Ok(());
        }
        let groups = self.assign_seals(&self.extents(), length) + 1..;
        for (group, (key, oldest, weight, body)) in groups.zip(packs) {
            self.add(key.clone(), Record::new(body, Payload::Sealed));
            self.records.entry(key).and_modify(|record| record.seal = Some(Seal { group, oldest, weight }));
        }
        let mut stored = Encoder::default();
        self.encode_seals(&mut stored);
        let stored = stored.raw(fold.written()).finish();
        self.resume(&StoredSealedFold::decode(&stored)?);
        (self.sealing.unsaved, self.unsaved.value) = (Some(stored), true);
        Ok(())
    }

    /// As for any sealing, except that records may be waiting: packs arrive in no order.
    fn may_skim(&self) -> bool {
        let is_sound = |record: &Record| {
            !record.is_proposed() && !record.changes().iter().any(|change| change.is_partly_read())
        };
        !(self.summary.erased || self.merged.copies_vary || self.merged.has_cycle() || self.sealing.is_void)
            && self.summary.refused_by.is_empty()
            && self.summary.moves == 0
            && self.records.values().all(is_sound)
    }

    /// The new and the waiting packs that follow the latest version, each built on just the one before.
    fn line_of_packs(&mut self, new: &Map<RecordKey, Body>) -> Vec<Pack> {
        let waiting = self.records.iter().filter(|(_, record)| !record.is_folded);
        let mut by_parents: Map<Vec<Name>, Pack> = Map::default();
        for (key, body) in
            waiting.map(|(key, record)| (key, &record.body)).chain(new.keys().zip(new.values()))
        {
            if let Some(digest) = digest(key, body) {
                let mut parents = digest.parents.clone();
                sort_by(&mut parents, Name::cmp);
                by_parents.insert(parents, Pack { key: key.clone(), body: body.clone(), digest });
            }
        }
        let (history, state) = self.merged.latest();
        let first = by_parents.remove(&state.head_ids(history));
        std::iter::successors(first, |pack| by_parents.remove(&vec![pack.digest.last_id.clone()])).gather()
    }
}
