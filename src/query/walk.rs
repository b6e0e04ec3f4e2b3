//! Goes through a span of an index, taking a summary in place of its rows wherever one will do.

use bytes::Bytes;

use super::index::Index;
use super::key::Span;
use super::node::Node;
use crate::error::Result;
use crate::host::LocalFuture;
use crate::store::{KeyRange, Scan, Snapshot};

/// A span with no more entries than this is quicker to read than to find among the summaries.
const FEW_ENTRIES: usize = 16;
const MAX_BATCH: usize = 1024;

pub struct Walk<'a> {
    pub index: &'a Index,
    snapshot: &'a Snapshot,
    span: &'a Span,
    pub descending: bool,
    /// The level to start from, until the walk has started.
    height: Option<usize>,
    batch: usize,
    /// The levels entered, highest first.
    frames: Vec<Frame>,
}

struct Frame {
    level: usize,
    scan: Scan,
    read: std::vec::IntoIter<(Bytes, Bytes)>,
}

impl<'a> Walk<'a> {
    /// With a `height` of 0 it gives only rows.
    pub fn new(
        index: &'a Index,
        snapshot: &'a Snapshot,
        span: &'a Span,
        descending: bool,
        height: usize,
    ) -> Self {
        Self { index, snapshot, span, descending, height: Some(height), batch: 128, frames: Vec::new() }
    }

    /// Says about how many entries are wanted.
    pub fn expecting(self, entries: usize) -> Self {
        Self { batch: entries.clamp(1, MAX_BATCH), ..self }
    }

    fn frame(&self, level: usize, range: KeyRange) -> Frame {
        let scan = Scan::new(self.index.level(level), range).descending(self.descending);
        Frame { level, scan, read: Vec::new().into_iter() }
    }

    async fn start(&mut self, height: usize) -> Result<()> {
        let mut frame = self.frame(0, self.span.range());
        if height > 0 {
            frame.read = frame.scan.next(self.snapshot, FEW_ENTRIES).await?.into_iter();
            if !frame.scan.next(self.snapshot, 1).await?.is_empty() {
                // A summary that starts before the span may reach into it.
                frame = self.frame(height, Span { low: Bytes::new(), high: self.span.high.clone() }.range());
            }
        }
        self.frames.push(frame);
        Ok(())
    }

    /// The next row, or the next summary that lies within the span and that `will_do`.
    pub fn next<'b>(
        &'b mut self,
        will_do: &'b dyn Fn(&Node) -> bool,
    ) -> LocalFuture<'b, Result<Option<Node>>> {
        Box::pin(async move {
            if let Some(height) = self.height.take() {
                self.start(height).await?;
            }
            while let Some(frame) = self.frames.last_mut() {
                let Some((key, stored)) = frame.read.next() else {
                    self.index.slices.rest().await;
                    frame.read = frame.scan.next(self.snapshot, self.batch).await?.into_iter();
                    match frame.read.len() {
                        0 => drop(self.frames.pop()),
                        _ => self.batch = MAX_BATCH.min(self.batch * 2),
                    }
                    continue;
                };
                let node = Node::decode(key, &stored)?;
                let Some(below) = frame.level.checked_sub(1) else { return Ok(Some(node)) };
                let (Span { low, high }, collator) = (self.span, &self.index.collator);
                let starts_early = collator.compare(&node.first, low).is_lt();
                if starts_early && collator.compare(&node.last, low).is_lt() {
                    continue;
                }
                let ends_late = collator.compare(&node.last, high).is_gt();
                if !starts_early && !ends_late && will_do(&node) {
                    return Ok(Some(node));
                }
                let part = Span {
                    low: if starts_early && below == 0 { low.clone() } else { node.first },
                    high: if ends_late { high.clone() } else { node.last },
                };
                self.frames.push(self.frame(below, part.range()));
            }
            Ok(None)
        })
    }

    /// How many rows there are.
    pub fn count(mut self) -> LocalFuture<'a, Result<u64>> {
        Box::pin(async move {
            let mut rows: u64 = 0;
            while let Some(node) = self.next(&|_| true).await? {
                rows = rows.saturating_add(node.rows);
            }
            Ok(rows)
        })
    }
}
