//! Flushes the log into runs, and merges runs.

use std::ops::Range;
use std::rc::Rc;

use super::Tuning;
use super::builder::RunBuilder;
use super::cursor::{Cursor, Walk, leader, pop_overridden};
use super::manifest::TableRuns;
use super::page::{Node, PageRef, Value};
use super::staging::Staging;
use super::table::{Collation, KeyRange};
use super::writes::{TableWrites, Writes};
use crate::collections::Gather;
use crate::error::{ErrorKind, Result};

/// A run is merged with the newer ones once they outweigh it this many times. Each entry is then rewritten
/// about once for every fourfold growth of its table.
const MERGE_RATIO: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Merging {
    Nothing,
    /// Only what keeps the number of runs low.
    AsNeeded,
    /// Towards one run a table, which frees the space of all that was overwritten.
    Everything,
    /// Frees what was deleted, and writes as little in each step as it can, since the quota is full.
    Deletions,
}

impl Merging {
    /// How much of a table one step merges.
    pub fn step_bytes(self, tuning: &Tuning) -> usize {
        if self == Self::Deletions { tuning.merge_bytes / 4 } else { tuning.merge_bytes }
    }
}

/// Writes `log` into `tables`, and takes one step of each merge that is due.
pub async fn flush(
    tables: &mut Vec<TableRuns>,
    log: &Writes,
    merging: Merging,
    collation: &Collation,
    staging: &mut Staging<'_>,
) -> Result<()> {
    for writes in &log.tables {
        if !tables.iter().any(|runs| runs.table == writes.table) {
            tables.push(TableRuns { table: writes.table, runs: Vec::new(), merging: 0..0 });
        }
    }
    let mut may_merge = merging != Merging::Nothing && (merging != Merging::Deletions || log.is_empty());
    for table in tables.iter_mut() {
        staging.slices.rest().await;
        let order = table.table.order(collation);
        let walk = Walk { range: &KeyRange::ALL, order: &order, descending: false };
        let mut budget = merging.step_bytes(&staging.tuning);
        if let Some(writes) = log.table(table.table) {
            // Merging must outpace writing, or runs would pile up.
            budget = budget.max(add_run(table, writes, &walk, staging).await?.saturating_mul(8));
        }
        let due = due_merge(table, merging, staging.tuning.page_bytes as u64);
        if !due.is_empty() && may_merge {
            merge_step(table, due, budget, &walk, staging).await?;
            may_merge = merging != Merging::Deletions;
        }
    }
    tables.retain(|table| !table.runs.is_empty());
    Ok(())
}

/// Returns the size of the new run.
async fn add_run(
    table: &mut TableRuns,
    writes: &TableWrites,
    walk: &Walk<'_>,
    staging: &mut Staging<'_>,
) -> Result<usize> {
    if writes.cleared {
        table.merging = 0..0;
        for run in std::mem::take(&mut table.runs) {
            // Clearing is how a damaged table is got rid of. The rows past the damage stay behind, unused.
            match staging.free_all(Cursor::over_run(walk, &run)).await {
                Err(error) if error.kind() == ErrorKind::Corrupt => {}
                outcome => outcome?,
            }
        }
    }
    let mut builder = RunBuilder::new(table.table, staging);
    for node in writes.nodes(walk.range, false) {
        match node {
            Node::Entry(_, Value::Deleted) if table.runs.is_empty() => {}
            Node::Entry(key, value) => builder.push(Node::Entry(key, staging.place_value(value)), staging),
            Node::Child(_) => {}
        }
    }
    let run = builder.finish(staging);
    let bytes = run.as_ref().map_or(0, |run| run.total_bytes as usize);
    table.runs.extend(run);
    Ok(bytes)
}

fn due_merge(table: &TableRuns, merging: Merging, page_bytes: u64) -> Range<usize> {
    let count = table.runs.len();
    if merging == Merging::Deletions && !has_deletions(table) {
        return 0..0;
    }
    if !table.merging.is_empty() {
        return table.merging.clone();
    }
    if merging != Merging::AsNeeded {
        return if is_compact(table) { 0..0 } else { 0..count };
    }
    let mut due = 0..0;
    let mut newer: u64 = 0;
    for (index, run) in table.runs.iter().enumerate().rev() {
        let weight = run.total_bytes.max(page_bytes);
        if weight <= newer / MERGE_RATIO {
            due = index..count;
        }
        newer = newer.saturating_add(weight);
    }
    due
}

pub fn has_deletions(table: &TableRuns) -> bool {
    table.runs.iter().any(|run| run.has_deletions)
}

pub fn is_compact(table: &TableRuns) -> bool {
    matches!(&table.runs[..], [only] if !only.has_deletions)
}

/// Merges the lowest keys of some runs, up to `budget` bytes. What is left of each run stays a run, so readers
/// need not know that a merge is under way.
async fn merge_step(
    table: &mut TableRuns,
    inputs: Range<usize>,
    budget: usize,
    walk: &Walk<'_>,
    staging: &mut Staging<'_>,
) -> Result<()> {
    let resumed = !table.merging.is_empty();
    // With nothing older to hide, deletions have done their work.
    let drop_deletions = inputs.start == 0;
    let mut cursors: Vec<_> =
        table.runs[inputs.clone()].iter().map(|run| Cursor::over_run(walk, run)).gather();
    let mut output = RunBuilder::new(table.table, staging);
    let mut spent = 0;
    while let Some(index) = leader(&cursors).filter(|_| spent < budget) {
        if let Some(Node::Child(child)) = cursors[index].front().cloned() {
            let reusable = !(drop_deletions && child.has_deletions)
                && output.has_room_for(&child)
                && !overlaps_others(&child, index, &cursors, walk);
            if !reusable {
                staging.unpack(&mut cursors[index], &child).await?;
                continue;
            }
        }
        let Some(node) = cursors[index].pop() else { break };
        if let Node::Entry(key, value) = &node {
            pop_overridden(&mut cursors, key, |overridden| {
                spent += overridden.size();
                staging.free_entry(&overridden);
            });
            // Going over the last step's output is free, so that every step gets further.
            if !(resumed && index == 0) {
                spent += node.size();
            }
            if drop_deletions && matches!(value, Value::Deleted) {
                continue;
            }
        }
        output.push(node, staging);
    }

    let mut runs: Vec<Rc<PageRef>> = output.finish(staging).into_iter().gather();
    let outputs = runs.len();
    for mut cursor in cursors {
        let mut rest = RunBuilder::new(table.table, staging);
        while let Some(node) = cursor.pop() {
            rest.push(node, staging);
        }
        runs.extend(rest.finish(staging));
    }
    table.merging = if runs.len() > outputs { inputs.start..inputs.start + runs.len() } else { 0..0 };
    table.runs.splice(inputs, runs);
    Ok(())
}

fn overlaps_others(child: &PageRef, own: usize, cursors: &[Cursor], walk: &Walk) -> bool {
    let others = cursors.iter().enumerate().filter(|(index, _)| *index != own);
    others
        .filter_map(|(_, cursor)| cursor.front_key())
        .any(|key| walk.order.compare(key, &child.last).is_le())
}
