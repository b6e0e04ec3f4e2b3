//! Rows held in memory.

use std::cell::RefCell;
use std::rc::Rc;

use bytes::Bytes;

use super::backend::{Backend, RowChanges, Rows};
use super::row::HEAD;
use crate::collections::{Gather, Map};
use crate::error::Result;
use crate::host::LocalFuture;

/// Clones share their rows, as tabs share an IndexedDB database.
#[derive(Clone, Default)]
pub struct MemoryBackend(Rc<RefCell<Map<u64, Bytes>>>);

impl MemoryBackend {
    /// An independent copy, like a copied browser profile.
    pub fn duplicate(&self) -> Self {
        Self(Rc::new(RefCell::clone(&self.0)))
    }

    pub fn rows(&self) -> &RefCell<Map<u64, Bytes>> {
        &self.0
    }

    fn numbers_in(&self, range: &Rows) -> Vec<u64> {
        let rows = self.0.borrow();
        if range.end() - range.start() < rows.len() as u64 {
            range.clone().filter(|number| rows.contains_key(number)).gather()
        } else {
            rows.keys().copied().filter(|number| range.contains(number)).gather()
        }
    }
}

impl Backend for MemoryBackend {
    fn read<'a>(&'a self, ranges: &'a [Rows]) -> LocalFuture<'a, Result<Vec<Bytes>>> {
        let numbers = ranges.iter().flat_map(|range| self.numbers_in(range));
        let rows = numbers.filter_map(|number| self.0.borrow().get(&number).cloned()).gather();
        Box::pin(std::future::ready(Ok(rows)))
    }

    fn commit(&self, changes: RowChanges) -> LocalFuture<'_, Result<bool>> {
        let unchanged = self.0.borrow().get(&HEAD) == changes.head.as_ref()
            && !self.0.borrow().contains_key(&changes.log_row);
        if unchanged {
            for number in changes.deletes.iter().flat_map(|range| self.numbers_in(range)) {
                self.0.borrow_mut().remove(&number);
            }
            self.0.borrow_mut().extend(changes.puts);
        }
        Box::pin(std::future::ready(Ok(unchanged)))
    }

    fn close(&self) {}

    fn destroy(&self) -> LocalFuture<'_, Result<()>> {
        self.0.take();
        Box::pin(std::future::ready(Ok(())))
    }
}
