//! Builds the levels of summaries, and mends them after a write.
//!
//! A summary covers the entries below it from its own key up to the next summary's. Summaries end where large
//! groups do, at every group level, so that a grouped query can take them whole.

use std::ops::{Bound, Range};

use bytes::Bytes;

use super::index::{Index, Reduce, State};
use super::key::Span;
use super::node::Node;
use super::reduce::Reduction;
use crate::collections::sort_by;
use crate::error::Result;
use crate::host::LocalFuture;
use crate::store::{Durability, KeyRange, Scan, Snapshot, Store, Transaction};

const MAX_CHILDREN: usize = 96;
/// A group of this many entries gets summaries of its own.
const LARGE_GROUP: usize = 16;
/// Groups are followed to this level, which bounds the recursion.
const MAX_KINSHIP: usize = 9;
const ENTRIES_PER_READ: usize = 1024;
const SUMMARIES_PER_CHECK: usize = 32;

/// Adds a level on top. The reading holds up no writer; if the index moves on meanwhile, nothing is added.
pub async fn add_level(store: &Store, index: &Index) -> Result<()> {
    let read = store.read(async |snapshot| {
        let state = index.state(snapshot).await?;
        let summaries = match index.lacks_summaries(&state) {
            true => summarise(index, snapshot, state.height, KeyRange::ALL).await?,
            false => Vec::new(),
        };
        Ok((state.stamp, summaries))
    });
    let (stamp, summaries) = read.await?;
    let write = store.note(Durability::Relaxed, async |transaction| {
        let mut state = index.state(transaction).await?;
        if state.stamp == stamp && index.lacks_summaries(&state) {
            state.height += 1;
            state.top_entries = summaries.len() as u64;
            for summary in &summaries {
                transaction.put(index.level(state.height), summary.first.clone(), summary.encode());
            }
            state.save(transaction, &index.collator);
        }
        Ok(())
    });
    write.await
}

/// Drops every summary, when there is so much to mend that building them again is quicker.
pub fn discard(index: &Index, state: &mut State, transaction: &mut Transaction) {
    for level in 1..=std::mem::take(&mut state.height) {
        transaction.clear(index.level(level));
    }
}

/// Works out again every summary above the rows that have `changed`.
pub async fn mend(
    index: &Index,
    state: &mut State,
    transaction: &mut Transaction,
    mut changed: Vec<Bytes>,
) -> Result<()> {
    let order = index.collator.for_store();
    for level in 1..=state.height {
        let table = index.level(level);
        let mut keys = std::mem::take(&mut changed);
        sort_by(&mut keys, |left, right| order(left, right));
        let mut mended_to = Bound::Excluded(Bytes::new());
        for key in keys {
            if !matches!(&mended_to, Bound::Excluded(end) if order(&key, end).is_ge()) {
                continue;
            }
            let (old, range) = around(index, transaction, level, key).await?;
            mended_to = range.high.clone();
            let new = summarise(index, transaction, level - 1, range).await?;
            if level == state.height {
                state.top_entries =
                    (state.top_entries.saturating_add(new.len() as u64)).saturating_sub(old.len() as u64);
            }
            for key in old {
                transaction.delete(table, key.clone());
                changed.push(key);
            }
            for summary in new {
                transaction.put(table, summary.first.clone(), summary.encode());
                changed.push(summary.first);
            }
        }
    }
    Ok(())
}

/// Whether the next few summaries after `place`, a level and a key, come out as they are stored. It moves on past
/// them, and is `None` after the last.
pub async fn agree(
    index: &Index,
    snapshot: &Snapshot,
    state: &State,
    place: &mut Option<(usize, Bytes)>,
) -> Result<bool> {
    let Some((level, after)) = place.take().filter(|(level, _)| *level <= state.height) else {
        return Ok(true);
    };
    let stored =
        Scan::new(index.level(level), KeyRange::after(after)).next(snapshot, SUMMARIES_PER_CHECK).await?;
    *place = Some(stored.last().map_or((level + 1, Bytes::new()), |(key, _)| (level, key.clone())));
    for (key, stored) in stored {
        let summary = Node::decode(key, &stored)?;
        let covered = Span { low: summary.first, high: summary.last }.range();
        let mut children = Vec::new();
        for (key, stored) in Scan::new(index.level(level - 1), covered).all(snapshot).await? {
            children.push(Node::decode(key, &stored)?);
        }
        if children.is_empty() || summary_of(index, &children).content != summary.content {
            return Ok(false);
        }
        index.slices.rest().await;
    }
    Ok(true)
}

/// The keys of the summaries to replace when an entry below them changes, and the range that they cover.
async fn around(
    index: &Index,
    snapshot: &Snapshot,
    level: usize,
    key: Bytes,
) -> Result<(Vec<Bytes>, KeyRange)> {
    let table = index.level(level);
    let earlier = KeyRange { low: Bound::Unbounded, high: Bound::Included(key.clone()) };
    let (mut old, mut range) = (Vec::new(), KeyRange::ALL);
    if let Some((first, _)) = Scan::new(table, earlier).descending(true).next(snapshot, 1).await?.pop() {
        range.low = Bound::Included(first.clone());
        old.push(first);
    }
    let mut later = Scan::new(table, KeyRange::after(key));
    while let Some((first, stored)) = later.next(snapshot, 1).await?.pop() {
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

/// Summaries of a range of one level.
fn summarise<'a>(
    index: &'a Index,
    snapshot: &'a Snapshot,
    level: usize,
    range: KeyRange,
) -> LocalFuture<'a, Result<Vec<Node>>> {
    Box::pin(async move {
        let mut scan = Scan::new(index.level(level), range);
        let (mut summaries, mut nodes, mut kinships) = (Vec::new(), Vec::<Node>::new(), Vec::new());
        loop {
            let read = scan.next(snapshot, ENTRIES_PER_READ).await?;
            let is_last = read.is_empty();
            for (key, stored) in read {
                let kinship = nodes.last().map_or(0, |last| index.collator.kinship(&last.first, &key));
                kinships.push(kinship.min(MAX_KINSHIP));
                nodes.push(Node::decode(key, &stored)?);
            }
            let mut ends = Vec::new();
            cut(&kinships, 0..nodes.len(), &mut ends);
            if !is_last {
                // The last piece may go on in the next batch.
                ends.pop();
            }
            let mut start = 0;
            for end in ends {
                summaries.push(summary_of(index, &nodes[start..end]));
                start = end;
                index.slices.rest().await;
            }
            if is_last {
                return Ok(summaries);
            }
            nodes.drain(..start);
            kinships.drain(..start);
        }
    })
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
    let mut reduction = Reduction::new(index);
    let is_reduced = index.reduce == Reduce::Function
        && nodes.iter().all(|node| Reduction::takes(index, node) && reduction.add(node).is_ok());
    Node {
        // Copied, because a slice would keep its page in memory.
        first: Bytes::copy_from_slice(&nodes[0].first),
        last: Bytes::copy_from_slice(&nodes[nodes.len() - 1].last),
        rows: nodes.iter().fold(0, |rows, node| node.rows.saturating_add(rows)),
        children: nodes.len(),
        content: if is_reduced { reduction.finish().unwrap_or_default().into() } else { Bytes::new() },
    }
}
