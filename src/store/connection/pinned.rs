//! A connection that stays at one commit of another. What is written to it, such as the rows of an index that had yet
//! to catch up, stays in its memory.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Connection;
use crate::error::{ErrorKind, Result};
use crate::store::writes::Writes;

impl Connection {
    pub fn pin(self: &Rc<Self>) -> Self {
        Self {
            backend: self.backend.clone(),
            stale: Cell::new(false),
            is_full: Cell::new(false),
            freed_at: Cell::new(None),
            flush_summary: Cell::default(),
            pages: self.pages.clone(),
            collation: self.collation.clone(),
            tuning: self.tuning,
            state: self.state.clone(),
            retired: RefCell::default(),
            races_lost: Cell::new(0),
            unsaved: RefCell::new(self.unsaved()),
            lost_notes: Cell::new(0),
            report: RefCell::default(),
            origin: Some(self.clone()),
        }
    }

    pub(super) fn keep_in_memory(&self, writes: Writes) {
        let mut state = self.state.borrow_mut();
        let log = Rc::make_mut(&mut state.log);
        if let Some(unsaved) = self.unsaved.take() {
            log.absorb(Rc::unwrap_or_clone(unsaved.writes));
        }
        log.absorb(writes);
    }

    /// Fails if this is pinned to a commit whose pages may have been freed, by another tab or by a compaction.
    pub async fn check_pin(&self) -> Result<()> {
        match &self.origin {
            Some(origin)
                if origin.refresh().await.is_err() || origin.head().flushed != self.head().flushed =>
            {
                Err(ErrorKind::Overtaken.because("The snapshot is too old to be read."))
            }
            _ => Ok(()),
        }
    }
}
