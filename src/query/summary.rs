//! Builds the levels of summaries, and mends them after a write.
//!
//! A summary covers the entries below it from its own key up to the next summary's. Summaries end where large
//! groups do, at every group level, so that a grouped query can take them whole.

use std::mem::take;
use std::ops::{Bound, Range};

use bytes::Bytes;

use super::index::{Index, Reduce, State};
use super::key::Span;
use super::node::Node;
use super::reduce::Reduction;
use crate::collections::{Gather, sort_by};
use crate::error::Result;
use crate::store::{KeyRange, ReadJob, Scan, Snapshot, Step, Transaction, unless_missed};

const MAX_CHILDREN: usize = 96;
/// A group of this many entries gets summaries of its own.
const LARGE_GROUP: usize = 16;
/// Groups are followed to this level, which bounds the recursion.
const MAX_KINSHIP: usize = 9;
const ENTRIES_PER_READ: usize = 1024;
const SUMMARIES_PER_CHECK: usize = 32;

/// A level of summaries to go on top. Reading it holds up no writer.
pub struct Level {
    /// That of the index which it sums up.
    stamp: u64,
    summaries: Vec<Node>,
}

impl Level {
    pub fn read<'a>(index: &'a Index, snapshot: &Snapshot) -> Result<ReadJob<'a, Self>> {
        let state = index.state(snapshot)?;
        let mut summariser = Summariser::new(index, state.height, KeyRange::ALL);
        Ok(Box::new(move |snapshot| {
            let has_more = index.lacks_summaries(&state) && summariser.step(index, snapshot)?;
            Ok(Step::unless(has_more, || Self {
                stamp: state.stamp,
                summaries: take(&mut summariser.summaries),
            }))
        }))
    }

    /// Adds nothing if the index has moved on meanwhile.
    pub fn add(&self, index: &Index, transaction: &mut Transaction) -> Result<()> {
        let mut state = index.state(transaction)?;
        if state.stamp == self.stamp && index.lacks_summaries(&state) {
            state.height += 1;
            state.top_entries = self.summaries.len() as u64;
            for summary in &self.summaries {
                transaction.put(index.level(state.height), summary.first.clone(), summary.encode());
            }
            state.save(transaction, &index.collator);
        }
        Ok(())
    }
}

/// Drops every summary, when there is so much to mend that building them again is quicker.
pub fn discard(index: &Index, state: &mut State, transaction: &mut Transaction) {
    for level in 1..=take(&mut state.height) {
        transaction.clear(index.level(level));
    }
}

/// Works out again every summary above some rows that have changed, level by level.
pub struct Mending {
    level: usize,
    /// The changed keys of the level below that are still to be looked at, last first.
    keys: Vec<Bytes>,
    /// Those of this level.
    changed: Vec<Bytes>,
    mended_to: Bound<Bytes>,
    /// The keys of the summaries that are being replaced, and what will replace them.
    stretch: Option<(Vec<Bytes>, Summariser)>,
}

impl Mending {
    pub fn new(changed: Vec<Bytes>) -> Self {
        Self { level: 0, keys: Vec::new(), changed, mended_to: Bound::Unbounded, stretch: None }
    }

    /// False once all is mended.
    pub fn step(&mut self, index: &Index, state: &mut State, transaction: &mut Transaction) -> Result<bool> {
        let order = index.collator.for_store();
        if let Some((old, summariser)) = &mut self.stretch {
            if !summariser.step(index, transaction)? {
                let (old, new) = (take(old), take(&mut summariser.summaries));
                self.replace(index, state, transaction, old, new);
            }
        } else if let Some(key) = self.keys.last() {
            if matches!(&self.mended_to, Bound::Excluded(end) if order(key, end).is_ge()) {
                let (old, range) = around(index, transaction, self.level, key.clone())?;
                self.mended_to = range.high.clone();
                self.stretch = Some((old, Summariser::new(index, self.level - 1, range)));
            }
            self.keys.pop();
        } else if self.level < state.height {
            (self.level, self.keys) = (self.level + 1, take(&mut self.changed));
            self.mended_to = Bound::Excluded(Bytes::new());
            sort_by(&mut self.keys, |left, right| order(right, left));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn replace(
        &mut self,
        index: &Index,
        state: &mut State,
        transaction: &mut Transaction,
        old: Vec<Bytes>,
        new: Vec<Node>,
    ) {
        if self.level == state.height {
            state.top_entries =
                state.top_entries.saturating_add(new.len() as u64).saturating_sub(old.len() as u64);
        }
        for key in old {
            transaction.delete(index.level(self.level), key.clone());
            self.changed.push(key);
        }
        for summary in new {
            transaction.put(index.level(self.level), summary.first.clone(), summary.encode());
            self.changed.push(summary.first);
        }
        self.stretch = None;
    }
}

/// Whether the next few summaries after `place`, a level and a key, come out as they are stored. It moves on past
/// them, and is `None` after the last.
pub fn agree(
    index: &Index,
    snapshot: &Snapshot,
    state: &State,
    place: &mut Option<(usize, Bytes)>,
) -> Result<bool> {
    let Some((level, after)) = place.clone().filter(|(level, _)| *level <= state.height) else {
        *place = None;
        return Ok(true);
    };
    let stored = Scan::new(index.level(level), KeyRange::after(after)).next(snapshot, SUMMARIES_PER_CHECK)?;
    let (summaries, mut covered) = (decode_all(stored)?, Vec::new());
    for Node { first, last, .. } in &summaries {
        let range = Span { low: first.clone(), high: last.clone() }.range();
        covered.extend(unless_missed(Scan::new(index.level(level - 1), range).all(snapshot))?);
    }
    snapshot.require_loaded()?;
    *place = Some(summaries.last().map_or((level + 1, Bytes::new()), |last| (level, last.first.clone())));
    for (summary, children) in summaries.iter().zip(covered) {
        if children.is_empty() || summary_of(index, &decode_all(children)?).content != summary.content {
            return Ok(false);
        }
    }
    Ok(true)
}

fn decode_all(stored: Vec<(Bytes, Bytes)>) -> Result<Vec<Node>> {
    stored.into_iter().map(|(key, stored)| Node::decode(key, &stored)).gather()
}

/// The keys of the summaries to replace when an entry below them changes, and the range that they cover.
fn around(index: &Index, snapshot: &Snapshot, level: usize, key: Bytes) -> Result<(Vec<Bytes>, KeyRange)> {
    let table = index.level(level);
    let earlier = KeyRange { low: Bound::Unbounded, high: Bound::Included(key.clone()) };
    let (mut old, mut range) = (Vec::new(), KeyRange::ALL);
    if let Some((first, _)) = Scan::new(table, earlier).descending(true).next(snapshot, 1)?.pop() {
        range.low = Bound::Included(first.clone());
        old.push(first);
    }
    let mut later = Scan::new(table, KeyRange::after(key));
    while let Some((first, stored)) = later.next(snapshot, 1)?.pop() {
        // A small neighbour is taken in as well, or inserts and deletions would leave ever more of them.
        if old.len() > 1 || (old.len() == 1 && Node::decode(first.clone(), &stored)?.children >= LARGE_GROUP)
        {
            range.high = Bound::Excluded(first);
            break;
        }
        old.push(first);
    }
    Ok((old, range))
}

/// Makes the summaries of a range of one level.
struct Summariser {
    /// `None` once all is read.
    scan: Option<Scan>,
    nodes: Vec<Node>,
    kinships: Vec<usize>,
    /// Where each piece of the nodes ends that is still to be summed up, last first, and where the next begins.
    ends: Vec<usize>,
    start: usize,
    summaries: Vec<Node>,
}

impl Summariser {
    fn new(index: &Index, level: usize, range: KeyRange) -> Self {
        let (nodes, kinships, ends, start, summaries) = Default::default();
        Self { scan: Some(Scan::new(index.level(level), range)), nodes, kinships, ends, start, summaries }
    }

    /// False once all are made.
    fn step(&mut self, index: &Index, snapshot: &Snapshot) -> Result<bool> {
        let Self { nodes, kinships, ends, start, .. } = self;
        if let Some(end) = ends.pop() {
            self.summaries.push(summary_of(index, &nodes[*start..end]));
            *start = end;
            return Ok(true);
        }
        let Some(scan) = &mut self.scan else { return Ok(false) };
        let read = decode_all(scan.next(snapshot, ENTRIES_PER_READ)?)?;
        nodes.drain(..*start);
        kinships.drain(..take(start));
        self.scan.take_if(|_| read.is_empty());
        for node in read {
            let kinship = nodes.last().map_or(0, |last| index.collator.kinship(&last.first, &node.first));
            kinships.push(kinship.min(MAX_KINSHIP));
            nodes.push(node);
        }
        cut(kinships, 0..nodes.len(), ends);
        if self.scan.is_some() {
            // The last piece may go on in the next batch.
            ends.pop();
        }
        ends.reverse();
        Ok(true)
    }
}

/// Adds the ends of the pieces of `range`. `kinships` tells how much each entry shares with the one before.
fn cut(kinships: &[usize], range: Range<usize>, ends: &mut Vec<usize>) {
    let mut loose = range.start;
    let least = (range.start + 1..range.end).map(|place| kinships[place]).min();
    if let Some(least) = least.filter(|&least| least < MAX_KINSHIP) {
        let mut start = range.start;
        for end in range.start + 1..=range.end {
            if end < range.end && kinships[end] > least {
                continue;
            }
            if end - start >= LARGE_GROUP {
                cut_evenly(loose..start, ends);
                cut(kinships, start..end, ends);
                loose = end;
            }
            start = end;
        }
    }
    cut_evenly(loose..range.end, ends);
}

fn cut_evenly(range: Range<usize>, ends: &mut Vec<usize>) {
    let pieces = range.len().div_ceil(MAX_CHILDREN);
    for piece in 1..=pieces {
        ends.push(range.start + range.len() * piece / pieces);
    }
}

/// A reduce function that fails must not stop the index. A query that needs those rows will meet the failure.
fn summary_of(index: &Index, nodes: &[Node]) -> Node {
    let mut reduction = Reduction::default();
    let is_reduced = index.reduce == Reduce::Function
        && nodes.iter().all(|node| Reduction::takes(index, node) && reduction.add(index, node).is_ok());
    Node {
        // Copied, because a slice would keep its page in memory.
        first: Bytes::copy_from_slice(&nodes[0].first),
        last: Bytes::copy_from_slice(&nodes[nodes.len() - 1].last),
        rows: nodes.iter().fold(0, |rows, node| node.rows.saturating_add(rows)),
        children: nodes.len(),
        content: if is_reduced { reduction.finish(index).unwrap_or_default().into() } else { Bytes::new() },
    }
}
