//! The rows that one operation has in hand, and those that it has missed.
//!
//! A read never waits. If a row is not in memory, it notes the row here and fails with a miss. The driver then loads
//! all that was noted, and runs the step again. What a step has used stays pinned until the step ends, so it ends
//! however small the cache is.

use std::cell::RefCell;
use std::ops::{Bound, Range};
use std::rc::Rc;

use bytes::Bytes;

use super::page::{Page, PageRef, Value};
use super::pages::{PAGES_PER_READ, Pages};
use super::table::Table;
use crate::collections::{Map, sort_by};
use crate::error::{Error, ErrorKind, Result};

pub fn miss() -> Error {
    ErrorKind::Miss.because("")
}

/// `None` for a miss. A loop that goes on past its misses has them all served by one load, where stopping at each
/// would run the loop once for every one. The step still counts as missed, so nothing that it returns or writes is
/// kept; but a job must call [`Snapshot::require_loaded`](super::Snapshot::require_loaded) before it moves on.
pub fn unless_missed<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Miss => Ok(None),
        result => result.map(Some),
    }
}

/// Where a scan begins.
#[derive(PartialEq)]
pub struct ScanStart {
    pub table: Table,
    pub bound: Bound<Bytes>,
    pub descending: bool,
}

pub struct WorkingSet {
    pub pages: Rc<Pages>,
    rows: RefCell<Rows>,
}

#[derive(Default)]
struct Rows {
    /// By row. `None` until it is loaded.
    pages: Map<u64, Option<Result<Page>>>,
    /// By first row.
    values: Map<u64, Option<Result<Bytes>>>,
    missed_pages: Vec<Rc<PageRef>>,
    missed_values: Vec<Range<u64>>,
    /// Long stretches of deleted entries, each with its last key, so that a scan need not pass them again.
    gaps: Vec<(ScanStart, Bytes)>,
}

impl WorkingSet {
    pub fn new(pages: Rc<Pages>) -> Rc<Self> {
        Rc::new(Self { pages, rows: RefCell::default() })
    }

    /// `None` is a miss.
    pub fn page(&self, page: &Rc<PageRef>) -> Result<Option<Page>> {
        let Rows { pages, missed_pages, .. } = &mut *self.rows.borrow_mut();
        let pinned = pages.entry(page.row).or_insert_with(|| {
            let cached = self.pages.cached(page);
            if cached.is_none() {
                missed_pages.push(page.clone());
            }
            cached.map(Ok)
        });
        pinned.clone().transpose()
    }

    /// Asks for pages that will probably be needed.
    pub fn prefetch(&self, pages: &[Rc<PageRef>]) {
        for page in pages {
            // Damage matters only to a read that gets there.
            let _ = self.page(page);
        }
    }

    /// The bytes of each value, or `None` where it is a deletion.
    pub fn resolve(&self, stored: Vec<Value>) -> Result<Vec<Option<Bytes>>> {
        let Rows { values, missed_values, .. } = &mut *self.rows.borrow_mut();
        let (mut resolved, mut has_missed) = (Vec::with_capacity(stored.len()), false);
        for value in stored {
            resolved.push(match value {
                Value::Deleted => None,
                Value::Inline(bytes) => Some(bytes),
                Value::Outside(rows) => {
                    let pinned = values.entry(rows.start).or_insert_with(|| {
                        missed_values.push(rows);
                        None
                    });
                    has_missed |= pinned.is_none();
                    pinned.clone().transpose()?
                }
            });
        }
        if has_missed { Err(miss()) } else { Ok(resolved) }
    }

    /// The last key of the stretch of deletions that a scan from here has been found to begin with.
    pub fn end_of_gap(&self, start: &ScanStart) -> Option<Bytes> {
        self.rows.borrow().gaps.iter().rfind(|gap| gap.0 == *start).map(|gap| gap.1.clone())
    }

    /// Notes a stretch of deletions, and unpins the pages that held it.
    pub fn add_gap(&self, start: ScanStart, end: Bytes, passed_pages: &[u64]) {
        let rows = &mut *self.rows.borrow_mut();
        rows.gaps.push((start, end));
        passed_pages.iter().for_each(|row| _ = rows.pages.remove(row));
    }

    pub fn has_missed(&self) -> bool {
        let rows = self.rows.borrow();
        !(rows.missed_pages.is_empty() && rows.missed_values.is_empty())
    }

    pub fn unpin(&self) {
        let rows = &mut *self.rows.borrow_mut();
        rows.pages.clear();
        rows.values.clear();
    }

    /// Reads and pins all that was missed.
    pub async fn load(&self) -> Result<()> {
        let mut pages = std::mem::take(&mut self.rows.borrow_mut().missed_pages);
        self.pages.await_others(&pages).await;
        pages.retain(|page| {
            let cached = self.pages.cached(page);
            cached.map(|cached| self.rows.borrow_mut().pages.insert(page.row, Some(Ok(cached)))).is_none()
        });
        // Neighbouring rows make one range, and so one request.
        sort_by(&mut pages, |left, right| left.row.cmp(&right.row));
        for pages in pages.chunks(PAGES_PER_READ) {
            for (page, read) in pages.iter().zip(self.pages.read(pages).await?) {
                self.rows.borrow_mut().pages.insert(page.row, Some(read));
            }
        }
        let values = std::mem::take(&mut self.rows.borrow_mut().missed_values);
        if !values.is_empty() {
            for (rows, read) in values.iter().zip(self.pages.read_values(&values).await?) {
                self.rows.borrow_mut().values.insert(rows.start, Some(read));
            }
        }
        Ok(())
    }
}
