//! Reads by range.

use std::ops::Bound;

use bytes::Bytes;

use super::cursor::{Cursor, Walk, leader, pop_overridden};
use super::page::{Node, PIECE_BYTES, Value};
use super::snapshot::Snapshot;
use super::table::{KeyRange, Table};
use crate::error::Result;
use crate::host::LocalFuture;

/// A batch ends early once it holds this much, so large values do not pile up in memory.
const BATCH_BYTES: usize = 2 << 20;

/// A position in a range of a table. It holds no snapshot, so a long job can go on in a later one.
#[derive(Clone)]
pub struct Scan {
    table: Table,
    range: KeyRange,
    descending: bool,
    finished: bool,
}

impl Scan {
    pub fn new(table: Table, range: KeyRange) -> Self {
        Self { table, range, descending: false, finished: false }
    }

    pub fn descending(self, descending: bool) -> Self {
        Self { descending, ..self }
    }

    /// Up to `limit` more entries. Only an empty batch means that the range has ended.
    pub fn next<'a>(
        &'a mut self,
        snapshot: &'a Snapshot,
        limit: usize,
    ) -> LocalFuture<'a, Result<Vec<(Bytes, Bytes)>>> {
        Box::pin(async move {
            if self.finished {
                return Ok(Vec::new());
            }
            let (keys, values, finished) = self.walk(snapshot, limit).await?;
            let values = snapshot.pages.resolve(values).await?;
            self.finished = finished;
            if let Some(last) = keys.last() {
                *(if self.descending { &mut self.range.high } else { &mut self.range.low }) =
                    Bound::Excluded(last.clone());
            }
            Ok(keys.into_iter().zip(values.into_iter().flatten()).collect())
        })
    }

    /// Every entry left.
    pub fn all(mut self, snapshot: &Snapshot) -> LocalFuture<'_, Result<Vec<(Bytes, Bytes)>>> {
        Box::pin(async move {
            let mut entries = Vec::new();
            while !self.finished {
                entries.append(&mut self.next(snapshot, usize::MAX).await?);
            }
            Ok(entries)
        })
    }

    async fn walk(&self, snapshot: &Snapshot, limit: usize) -> Result<(Vec<Bytes>, Vec<Value>, bool)> {
        let order = self.table.order(&snapshot.collation);
        let walk = Walk { range: &self.range, order: &order, descending: self.descending };
        let (runs, layers) = snapshot.sources(self.table);
        let mut cursors: Vec<_> = runs.iter().map(|run| Cursor::over_run(&walk, run)).collect();
        cursors.extend(
            layers.iter().map(|layer| Cursor::over_layer(&walk, layer.nodes(&self.range, self.descending))),
        );

        let (mut keys, mut values, mut bytes) = (Vec::new(), Vec::new(), 0);
        while keys.len() < limit && bytes < BATCH_BYTES {
            let Some(index) = leader(&cursors) else { return Ok((keys, values, true)) };
            let cursor = &mut cursors[index];
            if let Some(Node::Link(link)) = cursor.front() {
                let page = match snapshot.pages.cached(link) {
                    Some(page) => page,
                    None => {
                        snapshot.pages.load(&cursor.links_ahead(limit - keys.len())).await?.swap_remove(0)
                    }
                };
                cursor.enter(page);
            } else if let Some(Node::Entry(key, value)) = cursor.pop() {
                pop_overridden(&mut cursors, &key, drop);
                bytes += match &value {
                    Value::Deleted => continue,
                    Value::Inline(value) => key.len() + value.len(),
                    Value::Outside(rows) => {
                        ((rows.end - rows.start) as usize).saturating_mul(PIECE_BYTES).min(BATCH_BYTES)
                    }
                };
                keys.push(key);
                values.push(value);
            }
        }
        Ok((keys, values, false))
    }
}
