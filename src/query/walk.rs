//! Goes through a span of an index, taking a summary in place of its rows wherever one will do.

use bytes::Bytes;

use super::index::Index;
use super::key::Span;
use super::node::Node;
use crate::error::Result;
use crate::store::{KeyRange, Scan, Snapshot, Step};

/// A span with no more entries than this is quicker to read than to find among the summaries.
const FEW_ENTRIES: usize = 16;
pub const USUAL_BATCH: usize = 128;
const MAX_BATCH: usize = 1024;
/// How many nodes a job takes from a walk in one step.
pub const NODES_PER_STEP: usize = 256;

/// A miss leaves it where it was.
pub struct Walk {
    span: Span,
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

impl Walk {
    /// With a `height` of 0 it gives only rows.
    pub fn new(span: Span, descending: bool, height: usize) -> Self {
        Self { span, descending, height: Some(height), batch: USUAL_BATCH, frames: Vec::new() }
    }

    /// Says about how many entries are wanted.
    pub fn expecting(self, entries: usize) -> Self {
        Self { batch: entries.clamp(1, MAX_BATCH), ..self }
    }

    fn frame(&self, index: &Index, level: usize, range: KeyRange) -> Frame {
        let scan = Scan::new(index.level(level), range).descending(self.descending);
        Frame { level, scan, read: Vec::new().into_iter() }
    }

    fn first_frame(&self, index: &Index, snapshot: &Snapshot, height: usize) -> Result<Frame> {
        let mut frame = self.frame(index, 0, self.span.range());
        if height > 0 {
            frame.read = frame.scan.next(snapshot, FEW_ENTRIES)?.into_iter();
            if !frame.scan.next(snapshot, 1)?.is_empty() {
                // A summary that starts before the span may reach into it.
                let so_far = Span { low: Bytes::new(), high: self.span.high.clone() };
                frame = self.frame(index, height, so_far.range());
            }
        }
        Ok(frame)
    }

    /// The next row, or the next summary that lies within the span and that `will_do`.
    pub fn next(
        &mut self,
        index: &Index,
        snapshot: &Snapshot,
        will_do: &dyn Fn(&Node) -> bool,
    ) -> Result<Option<Node>> {
        if let Some(height) = self.height {
            self.frames.push(self.first_frame(index, snapshot, height)?);
            self.height = None;
        }
        while let Some(frame) = self.frames.last_mut() {
            let Some((key, stored)) = frame.read.next() else {
                frame.read = frame.scan.next(snapshot, self.batch)?.into_iter();
                match frame.read.len() {
                    0 => drop(self.frames.pop()),
                    _ => self.batch = MAX_BATCH.min(self.batch * 2),
                }
                continue;
            };
            let node = Node::decode(key, &stored)?;
            let Some(below) = frame.level.checked_sub(1) else { return Ok(Some(node)) };
            let (Span { low, high }, collator) = (&self.span, &index.collator);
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
            self.frames.push(self.frame(index, below, part.range()));
        }
        Ok(None)
    }
}

/// Counts the rows of a span. Once done, it stays done.
pub struct Count {
    walk: Walk,
    rows: u64,
}

impl Count {
    pub fn new(span: Span, height: usize) -> Self {
        Self { walk: Walk::new(span, false, height), rows: 0 }
    }

    pub fn step(&mut self, index: &Index, snapshot: &Snapshot) -> Result<Step<u64>> {
        for _ in 0..NODES_PER_STEP {
            let Some(node) = self.walk.next(index, snapshot, &|_| true)? else {
                return Ok(Step::Done(self.rows));
            };
            self.rows = self.rows.saturating_add(node.rows);
        }
        Ok(Step::Continue)
    }
}
