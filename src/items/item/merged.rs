//! The fold of an item's ready records, kept up as records come and go.

use std::rc::Rc;

use bytes::Bytes;

use super::events::EventLog;
use super::lineage::Lineage;
use crate::codec::Encoder;
use crate::collections::{Gather, Map};
use crate::crdt::fold::{History, SealedFold, State, Version};
use crate::crdt::format::{Change, Name};
use crate::error::{ErrorKind, Result};

/// Past versions that stay folded. An editor that lags behind moves one of them forward, a change at a time.
const PAST_STATES: usize = 3;

#[derive(Default)]
pub struct Merged {
    pub history: History,
    pub lineage: Lineage,
    /// The copy of each change that counts, and how many ready records hold one.
    copies: Map<Name, (Rc<Change>, usize)>,
    /// Whether two copies of a change differ at all. Which records are held then decides the fold.
    pub copies_vary: bool,
    /// Whether they differ by more than a trim, which takes a forger.
    pub copies_clash: bool,
    /// Kept up only for views over events.
    pub events: EventLog,
    latest: State,
    past: Vec<State>,
}

impl Merged {
    pub fn from_sealed_fold(stored: &Bytes) -> Result<Self> {
        let (history, latest) = SealedFold::decode(stored)?;
        let stand_ins = (0..history.len()).map(|index| history.change(index));
        let copies = stand_ins.map(|change| (change.id.clone(), (change.clone(), 1))).gather();
        Ok(Self { history, latest, copies, ..Self::default() })
    }

    /// Writes the fold of the first so many changes.
    pub fn encode_sealed_fold(&mut self, changes: usize, out: &mut Encoder) {
        let version = self.history.first(changes);
        if changes == self.history.len() {
            let (history, state) = self.latest();
            return SealedFold::encode(history, state, out);
        }
        let mut state = self.take_nearest(&version);
        state.advance(&self.history, version);
        SealedFold::encode(&self.history, &state, out);
    }

    pub fn copies(&self, id: &str) -> usize {
        self.copies.get(id).map_or(0, |(_, count)| *count)
    }

    pub fn has_cycle(&self) -> bool {
        self.copies.len() > self.history.len()
    }

    /// Adds the changes of records that have become ready. Of several copies, the first counts.
    pub fn admit(&mut self, changes: &mut dyn Iterator<Item = &Rc<Change>>) {
        let mut new = Vec::new();
        for change in changes {
            let (first, count) = self.copies.entry(change.id.clone()).or_insert_with(|| (change.clone(), 0));
            if *count == 0 {
                new.push(change.clone());
            } else if !first.equals_but_for_trims(change) {
                (self.copies_vary, self.copies_clash) = (true, true);
            } else if first.ops != change.ops {
                self.copies_vary = true;
            }
            *count += 1;
        }
        self.history.extend(&new, &|_| true);
    }

    /// Notes that a record is gone, whose changes another one holds.
    pub fn release(&mut self, changes: &[Rc<Change>]) {
        for change in changes {
            self.copies.entry(change.id.clone()).and_modify(|(_, count)| *count -= 1);
        }
    }

    pub fn latest(&mut self) -> (&History, &State) {
        self.latest.advance(&self.history, self.history.latest());
        (&self.history, &self.latest)
    }

    /// The fold at a version, or with `None` the latest.
    pub fn at(&mut self, heads: Option<&[Name]>) -> Result<(&History, &State)> {
        let Some(heads) = heads else { return Ok(self.latest()) };
        let version = self.version_of(heads)?;
        if version.includes(&self.history.latest()) {
            return Ok(self.latest());
        }
        let mut state = self.take_nearest(&version);
        state.advance(&self.history, version);
        self.past.insert(0, state);
        self.past.truncate(PAST_STATES);
        Ok((&self.history, &self.past[0]))
    }

    /// The furthest state that can move on to `version`. States only move forward.
    fn take_nearest(&mut self, version: &Version) -> State {
        let behind = (0..self.past.len()).filter(|&index| version.includes(self.past[index].version()));
        let nearest = behind.max_by_key(|&index| self.past[index].version().size());
        nearest.map(|index| self.past.remove(index)).unwrap_or_default()
    }

    /// The version that these heads meant when this device gave them out.
    pub fn version_of(&self, heads: &[Name]) -> Result<Version> {
        let mut indexes = Vec::new();
        for id in heads {
            match self.lineage.indexes_of(&self.history, id) {
                Some(found) => indexes.extend(found),
                None => indexes.push(self.index_of(id)?),
            }
        }
        Ok(self.lineage.version_of(&self.history, indexes))
    }

    /// As [`Merged::at`], but for reading only: a refused change is as it was then, though it has been corrected since.
    pub fn read_at<T>(&mut self, heads: &[Name], read: impl FnOnce(&History, &State) -> T) -> Result<T> {
        self.version_of(heads)?;
        match self.lineage.as_written(&self.history, heads)? {
            Some((history, state)) => Ok(read(&history, &state)),
            None => self.at(Some(heads)).map(|(history, state)| read(history, state)),
        }
    }

    pub fn index_of(&self, id: &str) -> Result<usize> {
        self.history.index_of(id).ok_or_else(|| {
            ErrorKind::VersionUnavailable
                .because(format!("The item has no change {id}: it has not arrived, or was discarded."))
        })
    }
}

/// Which of these records hold only changes whose parents are `available`, or in another record that does.
pub fn self_contained(records: &[&[Rc<Change>]], available: &dyn Fn(&Name) -> bool) -> Vec<bool> {
    let mut holders: Map<Name, usize> = Map::default();
    for change in records.iter().copied().flatten() {
        *holders.entry(change.id.clone()).or_default() += 1;
    }
    let mut dependants: Map<Name, Vec<usize>> = Map::default();
    let mut failing = Vec::new();
    for (index, changes) in records.iter().enumerate() {
        for parent in changes.iter().flat_map(|change| &change.parents).filter(|parent| !available(parent)) {
            if holders.contains_key(parent) {
                dependants.entry(parent.clone()).or_default().push(index)
            } else {
                failing.push(index)
            }
        }
    }
    let mut kept = vec![true; records.len()];
    while let Some(index) = failing.pop() {
        if !std::mem::replace(&mut kept[index], false) {
            continue;
        }
        for change in records[index] {
            if *holders.entry(change.id.clone()).and_modify(|count| *count -= 1).or_default() == 0 {
                failing.extend(dependants.remove(&change.id).unwrap_or_default());
            }
        }
    }
    kept
}
