//! Reads by range.

use std::ops::Bound;

use bytes::Bytes;

use super::cursor::{Cursor, Walk, leader, pop_overridden};
use super::page::{Node, PIECE_BYTES, Value};
use super::snapshot::Snapshot;
use super::table::{KeyRange, Table};
use super::working_set::{ScanStart, WorkingSet, miss};
use crate::collections::Gather;
use crate::error::Result;

/// A batch ends early once it holds this much, so large values do not pile up in memory.
const BATCH_BYTES: usize = 2 << 20;
/// A scan that misses after passing this many deleted entries does not pass them again.
const LONG_GAP: u64 = 1024;

/// A position in a range of a table. It holds no snapshot, so a long job can go on in a later one.
#[derive(Clone)]
pub struct Scan {
    table: Table,
    range: KeyRange,
    descending: bool,
    finished: bool,
}

#[derive(Default)]
struct Found {
    keys: Vec<Bytes>,
    values: Vec<Value>,
    is_last: bool,
}

impl Scan {
    pub fn new(table: Table, range: KeyRange) -> Self {
        Self { table, range, descending: false, finished: false }
    }

    pub fn descending(self, descending: bool) -> Self {
        Self { descending, ..self }
    }

    /// Up to `limit` more entries. Only an empty batch means that the range has ended. A miss leaves it where it was.
    pub fn next(&mut self, snapshot: &Snapshot, limit: usize) -> Result<Vec<(Bytes, Bytes)>> {
        self.take(snapshot, limit, BATCH_BYTES)
    }

    /// Every entry left. A miss names the pages of all of them.
    pub fn all(mut self, snapshot: &Snapshot) -> Result<Vec<(Bytes, Bytes)>> {
        let mut entries = Vec::new();
        while !self.finished {
            entries.append(&mut self.take(snapshot, usize::MAX, usize::MAX)?);
        }
        Ok(entries)
    }

    fn take(&mut self, snapshot: &Snapshot, limit: usize, most_bytes: usize) -> Result<Vec<(Bytes, Bytes)>> {
        if self.finished {
            return Ok(Vec::new());
        }
        let Found { keys, values, is_last } = self.walk(snapshot, limit, most_bytes)?;
        let values = snapshot.working_set.resolve(values)?;
        self.finished = is_last;
        if let Some(last) = keys.last() {
            self.range = self.range_after(last.clone());
        }
        Ok(keys.into_iter().zip(values.into_iter().flatten()).gather())
    }

    fn range_after(&self, key: Bytes) -> KeyRange {
        let end = if self.descending { &self.range.low } else { &self.range.high };
        KeyRange::walked(Bound::Excluded(key), end.clone(), self.descending)
    }

    /// `None` if the transaction has written to the table, since what was a gap may then be none.
    fn start(&self, snapshot: &Snapshot) -> Option<ScanStart> {
        let Self { table, ref range, descending, .. } = *self;
        let bound = if descending { &range.high } else { &range.low };
        (!snapshot.has_written(table)).then(|| ScanStart { table, bound: bound.clone(), descending })
    }

    fn walk(&self, snapshot: &Snapshot, limit: usize, most_bytes: usize) -> Result<Found> {
        let (working_set, start) = (&snapshot.working_set, self.start(snapshot));
        let gap = start.as_ref().and_then(|start| working_set.end_of_gap(start));
        let (rest, order) = (gap.map(|end| self.range_after(end)), self.table.order(&snapshot.collation));
        let range = rest.as_ref().unwrap_or(&self.range);
        let walk = Walk { range, order: &order, descending: self.descending };
        let (runs, layers) = snapshot.sources(self.table);
        let mut cursors: Vec<_> = runs.iter().map(|run| Cursor::over_run(&walk, run)).gather();
        cursors.extend(
            layers.iter().map(|layer| Cursor::over_layer(&walk, layer.nodes(range, self.descending))),
        );

        let (mut found, mut bytes) = (Found::default(), 0);
        let (mut deletions, mut last_deleted, mut leaves) = (0, Bytes::new(), Vec::new());
        while found.keys.len() < limit && bytes < most_bytes {
            let Some(index) = leader(&cursors) else { return Ok(Found { is_last: true, ..found }) };
            let cursor = &mut cursors[index];
            if let Some(Node::Child(child)) = cursor.front() {
                if let Some(page) = working_set.page(child)? {
                    leaves.extend((child.level == 0).then_some(child.row));
                    cursor.enter(page);
                    continue;
                }
                // As many deletions may lie ahead as behind.
                let entries = ((limit - found.keys.len()) as u64).saturating_add(deletions);
                read_ahead(working_set, cursor, entries, (most_bytes - bytes) as u64);
                if let Some(start) = start.filter(|_| deletions >= LONG_GAP && found.keys.is_empty()) {
                    working_set.add_gap(start, last_deleted, &leaves);
                }
                return Err(miss());
            }
            let Some(Node::Entry(key, value)) = cursor.pop() else { continue };
            pop_overridden(&mut cursors, &key, drop);
            bytes = bytes.saturating_add(match &value {
                Value::Inline(value) => key.len() + value.len(),
                Value::Outside(rows) => ((rows.end - rows.start) as usize).saturating_mul(PIECE_BYTES),
                // The next batch begins with the gap.
                Value::Deleted if deletions >= LONG_GAP && !found.keys.is_empty() => break,
                Value::Deleted => {
                    (deletions, last_deleted) = (deletions + 1, key);
                    continue;
                }
            });
            deletions = 0;
            found.keys.push(key);
            found.values.push(value);
        }
        Ok(found)
    }
}

/// Asks for the pages that a cursor will come to, until they hold so many entries or bytes. It uses the cursor up.
fn read_ahead(working_set: &WorkingSet, cursor: &mut Cursor, mut entries: u64, mut bytes: u64) {
    while let Some(Node::Child(child)) = cursor.front().filter(|_| entries > 0 && bytes > 0) {
        match working_set.page(child) {
            Ok(Some(page)) if child.level > 0 => cursor.enter(page),
            _ => {
                (entries, bytes) =
                    (entries.saturating_sub(child.entries), bytes.saturating_sub(child.total_bytes));
                cursor.pop();
            }
        }
    }
}
