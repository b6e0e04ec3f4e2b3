//! The graph of an item's changes: their order, and which follows which.
//!
//! The format has no actor ids, so changes are dealt into chains, each a line of descent. A count per chain
//! then says which changes one has seen, and "follows" is a single comparison.

use std::cmp::Ordering;
use std::rc::Rc;

use super::authorship::Authorship;
use super::clock::Clock;
use super::sealed_fold::{SEALED, SealedFold};
use crate::collections::{Gather, Map, Set, sort_by};
use crate::crdt::format::{Change, Name, Op};

#[derive(Clone, Default)]
pub struct History {
    /// Parents come before their children.
    entries: Vec<Entry>,
    indexes: Map<Name, usize>,
    chains: Vec<Vec<usize>>,
    /// Stands for the earliest changes, which are then not here.
    sealed_fold: Option<Rc<SealedFold>>,
    pub has_trimmed_letters: bool,
    /// The first and the last change that someone made, in the order of the fold.
    ends: Option<[usize; 2]>,
    /// The changes that are moves, with those that the sealed fold stands for.
    pub moves: Vec<Rc<Change>>,
}

#[derive(Clone)]
struct Entry {
    change: Rc<Change>,
    parents: Vec<usize>,
    rank: u64,
    chain: usize,
    position: usize,
    /// What it has seen of the other chains.
    clock: Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpRef {
    pub change: usize,
    pub op: usize,
}

/// Some changes with all their ancestors, as a count for each chain.
#[derive(Clone, Default, PartialEq)]
pub struct Version(Vec<usize>);

impl Version {
    fn count(&self, chain: usize) -> usize {
        self.0.get(chain).copied().unwrap_or(0)
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().enumerate().all(|(chain, &count)| count <= self.count(chain))
    }

    pub fn size(&self) -> usize {
        self.0.iter().sum()
    }
}

impl History {
    /// A history of just these changes, as if their other parents did not exist.
    pub fn of_part<'a>(changes: impl Iterator<Item = &'a Rc<Change>>) -> Self {
        let mut ids: Set<Name> = Set::default();
        let changes: Vec<_> = changes.filter(|change| ids.insert(change.id.clone())).cloned().gather();
        let mut history = Self::default();
        history.extend(&changes, &|parent| ids.contains(parent));
        history
    }

    pub(super) fn after(sealed_fold: SealedFold) -> Self {
        Self { sealed_fold: Some(Rc::new(sealed_fold)), ..Self::default() }
    }

    pub fn sealed_fold(&self) -> Option<&SealedFold> {
        self.sealed_fold.as_deref()
    }

    /// How many of the first changes only stand for a sealed fold.
    pub fn stand_ins(&self) -> usize {
        self.sealed_fold().map_or(0, |sealed_fold| sealed_fold.heads + 1)
    }

    pub fn is_sealed(&self, change: usize) -> bool {
        change == SEALED && self.sealed_fold.is_some()
    }

    /// Says that a result is void, since it needed changes that a sealed fold stands for.
    pub fn require_unsealing(&self) {
        self.sealed_fold().inspect(|sealed_fold| sealed_fold.is_insufficient.set(true));
    }

    pub fn needs_unsealing(&self) -> bool {
        self.sealed_fold().is_some_and(|sealed_fold| sealed_fold.is_insufficient.get())
    }

    /// The version of the first so many changes.
    pub fn first(&self, count: usize) -> Version {
        Version(self.chains.iter().map(|chain| chain.partition_point(|&change| change < count)).gather())
    }

    /// How many of the first changes this one has seen without a gap, apart from itself.
    pub fn seen_without_gap(&self, change: usize) -> usize {
        let Entry { chain: own, clock, .. } = &self.entries[change];
        let others = self.chains.iter().enumerate().filter(|(chain, _)| chain != own);
        others.filter_map(|(chain, changes)| changes.get(clock.get(chain)).copied()).fold(change, usize::min)
    }

    /// Whether it is one line of descent with no cancel, and so has no conflict.
    pub fn is_simple(&self) -> bool {
        self.is_linear()
            && self.sealed_fold().is_none_or(|sealed_fold| sealed_fold.is_simple)
            && self.entries.iter().all(|entry| entry.change.cancels.is_none())
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.indexes.get(id).copied()
    }

    pub fn change(&self, index: usize) -> &Rc<Change> {
        &self.entries[index].change
    }

    pub fn parents(&self, index: usize) -> &[usize] {
        &self.entries[index].parents
    }

    pub fn rank(&self, index: usize) -> u64 {
        self.entries[index].rank
    }

    pub fn op(&self, op: OpRef) -> &Op {
        &self.change(op.change).ops[op.op]
    }

    /// Adds new changes, given in any order. Parents for which `counts` is false are passed over.
    /// Changes in a cycle, or with a parent that is nowhere, are left out with their descendants.
    pub fn extend(&mut self, changes: &[Rc<Change>], counts: &dyn Fn(&Name) -> bool) {
        let mut children: Map<Name, Vec<usize>> = Map::default();
        let mut unmet = vec![0_usize; changes.len()];
        for (index, change) in changes.iter().enumerate() {
            for parent in
                change.parents.iter().filter(|parent| counts(parent) && self.index_of(parent).is_none())
            {
                unmet[index] += 1;
                children.entry(parent.clone()).or_default().push(index);
            }
        }
        let mut ready: Vec<usize> = (0..changes.len()).filter(|&index| unmet[index] == 0).gather();
        while let Some(index) = ready.pop() {
            self.push(changes[index].clone());
            for child in children.remove(&changes[index].id).unwrap_or_default() {
                unmet[child] -= 1;
                if unmet[child] == 0 {
                    ready.push(child);
                }
            }
        }
    }

    /// Adds a change whose parents are all here.
    pub fn push(&mut self, change: Rc<Change>) -> usize {
        let parents: Vec<usize> = change.parents.iter().filter_map(|parent| self.index_of(parent)).gather();
        if self.len() >= self.stand_ins()
            && self.sealed_fold().is_some_and(|sealed| sealed.ids.may_hold(&change.id))
        {
            self.require_unsealing();
        }
        let rank = parents.iter().map(|&parent| self.entries[parent].rank + 1).fold(change.at, u64::max);
        let (chain, clock) = self.choose_chain(&parents);
        if chain == self.chains.len() {
            self.chains.push(Vec::new());
        }
        let (index, position) = (self.entries.len(), self.chains[chain].len());
        self.has_trimmed_letters |= change.has_trimmed_letters;
        self.moves.extend(change.moved.is_some().then(|| change.clone()));
        self.chains[chain].push(index);
        self.indexes.insert(change.id.clone(), index);
        self.entries.push(Entry { change, parents, rank, chain, position, clock });
        self.ends = self.widen(self.ends, index);
        index
    }

    /// The first and the last of two ends and another change, unless that is derived or a stand-in.
    fn widen(&self, ends: Option<[usize; 2]>, change: usize) -> Option<[usize; 2]> {
        if change < self.stand_ins() || self.change(change).at == 0 {
            return ends;
        }
        let [first, last] = ends.unwrap_or([change; 2]);
        Some(match self.order_changes(change, last) {
            Ordering::Less if self.order_changes(change, first).is_lt() => [change, last],
            Ordering::Less => [first, last],
            _ => [first, change],
        })
    }

    pub fn authorship(&self) -> Authorship {
        Authorship::of(self, self.ends)
    }

    /// That of the sealed fold and these changes alone.
    pub(super) fn authorship_of(&self, changes: &[usize]) -> Authorship {
        Authorship::of(self, changes.iter().fold(None, |ends, &change| self.widen(ends, change)))
    }

    /// A chain whose last change is an ancestor, or else a new one.
    fn choose_chain(&self, parents: &[usize]) -> (usize, Clock) {
        match *parents {
            [] => (self.chains.len(), Clock::default()),
            [parent] if self.chains[self.entries[parent].chain].last() == Some(&parent) => {
                (self.entries[parent].chain, self.entries[parent].clock.clone())
            }
            _ => {
                let clock = self.clock_of(parents);
                let free = (0..self.chains.len()).find(|&chain| clock.get(chain) == self.chains[chain].len());
                (free.unwrap_or(self.chains.len()), clock)
            }
        }
    }

    fn clock_of(&self, changes: &[usize]) -> Clock {
        let mut clock = Clock::default();
        for entry in changes.iter().map(|&index| &self.entries[index]) {
            clock.join(&entry.clock);
            clock.raise(entry.chain, entry.position + 1);
        }
        clock
    }

    /// Whether each change follows the one before it.
    pub fn is_linear(&self) -> bool {
        self.chains.len() < 2
    }

    /// Whether one change is the other, or descends from it.
    pub fn has_seen(&self, later: usize, earlier: usize) -> bool {
        self.follows(OpRef { change: later, op: 1 }, OpRef { change: earlier, op: 0 })
    }

    pub fn ops_of(&self, change: usize) -> impl Iterator<Item = (OpRef, &Op)> {
        self.change(change).ops.iter().enumerate().map(move |(op, step)| (OpRef { change, op }, step))
    }

    pub fn follows(&self, later: OpRef, earlier: OpRef) -> bool {
        let (after, before) = (&self.entries[later.change], &self.entries[earlier.change]);
        if after.chain == before.chain {
            (after.position, later.op) > (before.position, earlier.op)
        } else {
            after.clock.get(before.chain) > before.position
        }
    }

    /// The order of the fold. It puts every op after those that it follows.
    pub fn order(&self, left: OpRef, right: OpRef) -> Ordering {
        self.order_changes(left.change, right.change).then(left.op.cmp(&right.op))
    }

    pub fn order_changes(&self, left: usize, right: usize) -> Ordering {
        let (left, right) = (&self.entries[left], &self.entries[right]);
        (left.rank, &left.change.id).cmp(&(right.rank, &right.change.id))
    }

    pub fn latest(&self) -> Version {
        Version(self.chains.iter().map(Vec::len).gather())
    }

    pub fn version_of(&self, heads: &[usize]) -> Version {
        let clock = self.clock_of(heads);
        Version((0..self.chains.len()).map(|chain| clock.get(chain)).gather())
    }

    /// The changes that `to` has and `from` lacks, in the order of the fold.
    pub fn between(&self, from: &Version, to: &Version) -> Vec<usize> {
        let mut changes = Vec::new();
        for (chain, all) in self.chains.iter().enumerate() {
            changes.extend_from_slice(all.get(from.count(chain)..to.count(chain)).unwrap_or_default());
        }
        sort_by(&mut changes, |&left, &right| self.order_changes(left, right));
        changes
    }

    pub fn in_order(&self) -> Vec<usize> {
        self.between(&Version::default(), &self.latest())
    }

    /// Every op, in the order of the fold.
    pub fn ops_in_order(&self) -> Vec<(OpRef, &Op)> {
        let mut ops = Vec::new();
        self.in_order().into_iter().for_each(|change| ops.extend(self.ops_of(change)));
        ops
    }
}
