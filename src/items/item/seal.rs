//! Seals the early records of a long history: a sealed fold stands for their changes, which then stay unread.
//!
//! An edit, a push and a pull then cost the same however long the history is. Whatever needs more, such as an old
//! version, a cancel, a refusal or a change from a device that was away, unseals the item first. The sealed fold is
//! only ever a cache of the records.

use bytes::Bytes;

use super::merged::Merged;
use super::pack::PACK_BYTES;
use super::record::{Record, Seal};
use super::records::Item;
use crate::codec::{Decoder, Encoder};
use crate::collections::{Map, sort_by};
use crate::crdt::format::Name;
use crate::error::Result;
use crate::host::Host;
use crate::items::id::RecordKey;
use crate::items::payload::Payload;

/// The lengths that shape sealing. None is part of the format; tests shrink them to reach every path.
#[derive(Clone, Copy)]
pub struct SealLimits {
    /// A shorter history is not worth sealing.
    pub changes: usize,
    /// How many of the latest changes stay unsealed, for editors and peers that are a little behind.
    pub lag: usize,
}

impl Default for SealLimits {
    fn default() -> Self {
        Self { changes: 1024, lag: 64 }
    }
}

/// Writing a sealed fold must cost each change no more than about this many of its bytes.
const BYTES_PER_CHANGE: usize = 128;

#[derive(Default)]
pub struct Sealing {
    /// Whether the stored sealed fold no longer fits the records.
    pub is_void: bool,
    /// How long the history was when it was last looked at, if it has been.
    looked_at: usize,
    sealed_fold_bytes: usize,
    /// A sealed fold that is in use, and has yet to be stored.
    pub(super) unsaved: Option<Bytes>,
}

impl Sealing {
    /// Has the next save seal the item if it can, however recently it was unsealed.
    pub(super) fn look_again(&mut self) {
        self.looked_at = 0;
    }
}

/// The records that a sealed fold stands for, and the rest of it.
pub struct StoredSealedFold {
    pub seals: Map<RecordKey, Seal>,
    fold: Bytes,
}

impl StoredSealedFold {
    pub fn decode(stored: &Bytes) -> Result<Self> {
        let (mut input, mut seals) = (Decoder::new(stored), Map::default());
        for _ in 0..input.count()? {
            seals.insert(
                RecordKey::decode(&mut input)?,
                Seal { group: input.count()?, oldest: input.number()?, weight: input.count()? },
            );
        }
        Ok(Self { seals, fold: stored.slice_ref(input.rest()) })
    }
}

/// A record in the fold, and the stretch of the history that its changes lie in.
pub(super) struct Extent {
    key: RecordKey,
    start: usize,
    end: usize,
}

impl Item {
    pub fn is_sealed(&self) -> bool {
        self.merged.history.sealed_fold().is_some()
    }

    /// Folds the records that the sealed fold does not stand for, on top of it.
    pub fn resume(&mut self, sealed_fold: &StoredSealedFold) {
        let is_whole = sealed_fold.seals.keys().all(|key| self.records.contains_key(key));
        let Some(merged) = Merged::from_sealed_fold(&sealed_fold.fold).ok().filter(|_| is_whole) else {
            self.sealing.is_void = true;
            return self.refold();
        };
        self.merged.lineage = std::mem::replace(&mut self.merged, merged).lineage;
        self.sealing = Sealing { sealed_fold_bytes: sealed_fold.fold.len(), ..Sealing::default() };
        self.bytes = sealed_fold.fold.len();
        for (key, record) in self.records.iter_mut() {
            record.seal = sealed_fold.seals.get(key).copied();
            record.is_folded = record.seal.is_some();
            match record.seal {
                Some(seal) => (record.payload, record.weight) = (Payload::Sealed, seal.weight),
                None => self.bytes = self.bytes.saturating_add(record.weight),
            }
        }
        let stand_ins = self.merged.history.len();
        self.admit_ready();
        self.check_seal(stand_ins);
        self.summarize();
    }

    /// Reads the whole history.
    pub fn unseal(&mut self) {
        if self.is_sealed() {
            let (value, marks) = (self.unsaved.value, self.summary.marks());
            self.refold();
            self.unsaved.value = value || marks != self.summary.marks();
            self.sealing.looked_at = self.merged.history.len();
        }
    }

    /// Makes a version readable.
    pub fn reach(&mut self, heads: &[Name]) {
        let sealed = self.merged.history.first(self.merged.history.stand_ins());
        if self.is_sealed() && !self.merged.version_of(heads).is_ok_and(|version| version.includes(&sealed)) {
            self.unseal();
        }
    }

    pub(super) fn read_sealed(&mut self) {
        for (key, record) in self.records.iter_mut().filter(|(_, record)| record.is_sealed()) {
            let Record { payload, weight, .. } = Record::read(key, record.body.clone());
            (record.payload, record.weight) = (payload, weight);
            self.bytes = self.bytes.saturating_add(weight);
        }
    }

    /// Unseals the item if the sealed fold will not do for the changes from this index on, or for those that wait.
    pub(super) fn check_seal(&mut self, first_new: usize) {
        if !self.is_sealed() {
            return;
        }
        let history = self.merged.latest().0;
        let is_past_it = |change| history.seen_without_gap(change) >= history.stand_ins();
        let fits = (first_new..history.len()).all(is_past_it) && !history.needs_unsealing();
        let may_be_sealed =
            |id: &Name| history.sealed_fold().is_some_and(|sealed_fold| sealed_fold.may_hold(id));
        // What it waits for may be a sealed parent, or the sealed removal of what it leaves out.
        let waits = |record: &Record| {
            let mut changes = record.changes().iter().filter(|_| !record.is_folded);
            changes.any(|change| change.is_trimmed() || change.parents.iter().any(may_be_sealed))
        };
        if !fits || self.records.values().any(waits) {
            self.unseal();
            self.sealing.is_void = true;
        } else if self.records.values().any(|record| record.held_up_at().next().is_some()) {
            self.unseal();
        }
    }

    /// A new sealed fold to store, if one is due. An empty one takes the stored one away.
    pub fn next_sealed_fold(
        &mut self,
        limits: SealLimits,
        is_stored: bool,
        host: &dyn Host,
    ) -> Result<Option<Bytes>> {
        if let Some(stored) = self.sealing.unsaved.take().filter(|_| !self.sealing.is_void) {
            return Ok(Some(stored));
        }
        let length = self.merged.history.len();
        let interval = if self.is_sealed() { limits.changes / 4 } else { limits.changes };
        let least = limits.changes.max(self.sealing.sealed_fold_bytes / BYTES_PER_CHANGE);
        if length >= least.max(self.sealing.looked_at + interval) && self.may_seal() {
            self.sealing.looked_at = length;
            self.pack_backlog(limits.lag, host)?;
            let is_full = |record: &Record| !record.is_sealed() && record.weight > PACK_BYTES / 2;
            let may_cut = length > 4 * limits.changes || self.records.values().any(is_full);
            let extents = if may_cut { self.extents() } else { Vec::new() };
            if let Some(cut) = self.choose_cut(&extents, limits) {
                let stored = self.encode_sealed_fold(&extents, cut);
                self.resume(&StoredSealedFold::decode(&stored)?);
                return Ok(Some(stored));
            }
        }
        if !self.sealing.is_void {
            return Ok(None);
        }
        // The item stays unsealed for now, since one late change is often followed by more.
        self.unseal();
        self.records.values_mut().for_each(|record| record.seal = None);
        let length = self.merged.history.len();
        if length >= limits.changes && self.may_seal() && !self.has_proposed_pack() {
            self.sealing.is_void = false;
            return Ok(Some(self.encode_sealed_fold(&self.extents(), length)));
        }
        Ok(is_stored.then(Bytes::new))
    }

    fn may_seal(&self) -> bool {
        let summary = &self.summary;
        !(summary.erased || summary.troubled || summary.incomplete || self.merged.copies_vary)
            && summary.refused_by.is_empty()
            // A view over events would unseal it again at once.
            && self.merged.events.chunks.is_empty()
    }

    /// By their starts.
    pub(super) fn extents(&self) -> Vec<Extent> {
        let mut extents = Vec::new();
        for (key, record) in &self.records {
            let indexes =
                record.changes().iter().filter_map(|change| self.merged.history.index_of(&change.id));
            let (start, end) =
                indexes.fold((usize::MAX, 0), |(start, end), at| (start.min(at), end.max(at + 1)));
            extents.extend((start < end).then(|| Extent { key: key.clone(), start, end }));
        }
        sort_by(&mut extents, |left, right| left.start.cmp(&right.start));
        extents
    }

    /// How many changes to seal. Every later change must have seen them all, and no record may lie across the cut.
    /// It comes after a full pack if it can, since no device will pack that again.
    fn choose_cut(&self, extents: &[Extent], limits: SealLimits) -> Option<usize> {
        let history = &self.merged.history;
        let mut seen_by_all = vec![usize::MAX; history.len() + 1];
        for change in (0..history.len()).rev() {
            seen_by_all[change] = seen_by_all[change + 1].min(history.seen_without_gap(change));
        }
        let (mut cut, mut after_pack, mut anywhere) = (0, None, None);
        for (place, extent) in extents.iter().enumerate() {
            let record = &self.records[&extent.key];
            cut = extent.end.max(cut);
            if record.is_proposed() || cut + limits.lag > history.len() {
                break;
            }
            if seen_by_all[cut] >= cut && extents.get(place + 1).is_none_or(|next| next.start >= cut) {
                anywhere = Some(cut);
                after_pack = if record.weight > PACK_BYTES / 2 { anywhere } else { after_pack };
            }
        }
        if history.len() - after_pack.unwrap_or(0) > 4 * limits.changes { anywhere } else { after_pack }
    }

    fn encode_sealed_fold(&mut self, extents: &[Extent], cut: usize) -> Bytes {
        let mut out = Encoder::with_capacity(self.sealing.sealed_fold_bytes + 1024);
        self.assign_seals(extents, cut);
        self.encode_seals(&mut out);
        self.merged.encode_sealed_fold(cut, &mut out);
        out.finish()
    }

    /// Gives a seal to the records before the cut. Returns the last group.
    pub(super) fn assign_seals(&mut self, extents: &[Extent], cut: usize) -> usize {
        let sealed = self.records.values().filter(|record| record.is_sealed());
        let (mut group, mut end) =
            (sealed.filter_map(|record| record.seal).map(|seal| seal.group).max().unwrap_or(0), 0);
        self.records.values_mut().filter(|record| !record.is_sealed()).for_each(|record| record.seal = None);
        for extent in extents.iter().take_while(|extent| extent.start < cut) {
            (group, end) = (group + usize::from(extent.start >= end), extent.end.max(end));
            if let Some(record) = self.records.get_mut(&extent.key) {
                let oldest = record.changes().iter().map(|change| change.at).filter(|&at| at > 0).min();
                record.seal = Some(Seal { group, oldest: oldest.unwrap_or(0), weight: record.weight });
            }
        }
        group
    }

    pub(super) fn encode_seals(&self, out: &mut Encoder) {
        let seals = || self.records.iter().filter_map(|(key, record)| Some((key, record.seal?)));
        out.count(seals().count());
        for (key, Seal { group, oldest, weight }) in seals() {
            key.encode(out);
            out.count(group).number(oldest).count(weight);
        }
    }
}
