//! Work that is too long for one go, or too large for the cache, as a series of steps.
//!
//! A job is called until it is done, always on one snapshot. Between steps the driver unpins what the last one read,
//! and lets the page run when a time slice is used up. A step that misses is called again once the rows are loaded,
//! so it must move the job on only past work that is wholly done: read first, then change the job or write.

use bytes::Bytes;

use super::scan::Scan;
use super::snapshot::{Snapshot, Transaction};
use super::table::{KeyRange, Table};
use crate::error::Result;
use crate::json::RowWriter;

pub enum Step<T> {
    Continue,
    Done(T),
}

impl<T> Step<T> {
    /// Done, unless there is more to do.
    pub fn unless(has_more: bool, result: impl FnOnce() -> T) -> Self {
        if has_more { Self::Continue } else { Self::Done(result()) }
    }
}

pub type ReadJob<'a, T> = Box<dyn FnMut(&Snapshot) -> Result<Step<T>> + 'a>;
pub type WriteJob<'a, T> = Box<dyn FnMut(&mut Transaction) -> Result<Step<T>> + 'a>;
/// Writes a long list, and ends with the rest of the reply.
pub type RowJob<'a> = Box<dyn FnMut(&Snapshot, &mut RowWriter) -> Result<Step<String>> + 'a>;

const KEYS_PER_READ: usize = 1000;

/// Writes the rows that one key of a table stands for. It writes none until it cannot miss.
pub type KeyRows<'a> = Box<dyn Fn(&Snapshot, &Bytes, &mut RowWriter) -> Result<()> + 'a>;

/// Goes through the keys of a table, one a step.
pub fn for_each_key(table: Table, write: KeyRows) -> RowJob {
    let (mut scan, mut entries) = (Scan::new(table, KeyRange::ALL), Queue::default());
    Box::new(move |snapshot, rows| {
        let has_more = entries.work(|(key, _): &(Bytes, Bytes)| write(snapshot, key, rows))?
            || entries.fill(scan.next(snapshot, KEYS_PER_READ)?);
        Ok(Step::unless(has_more, String::new))
    })
}

/// What a job has read in one batch, and works through a step at a time.
pub struct Queue<T>(std::vec::IntoIter<T>);

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl<T> Queue<T> {
    pub fn new(batch: Vec<T>) -> Self {
        Self(batch.into_iter())
    }

    /// Replaces what waits. False if the batch is empty.
    pub fn fill(&mut self, batch: Vec<T>) -> bool {
        *self = Self::new(batch);
        self.0.len() > 0
    }

    /// Works on the first, and takes it off unless that fails or misses. False if there is none.
    pub fn work(&mut self, work: impl FnOnce(&T) -> Result<()>) -> Result<bool> {
        let Some(first) = self.0.as_slice().first() else { return Ok(false) };
        work(first)?;
        self.0.next();
        Ok(true)
    }
}
