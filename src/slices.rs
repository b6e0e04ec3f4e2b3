//! Keeps long work from blocking the page.

use std::cell::Cell;
use std::rc::Rc;

use crate::host::{Host, LocalFuture};

const SLICE_MILLISECONDS: u64 = 10;

pub struct Slices {
    host: Rc<dyn Host>,
    rested_at: Cell<u64>,
}

impl Slices {
    pub fn new(host: &Rc<dyn Host>) -> Self {
        Self { host: host.clone(), rested_at: Cell::new(host.now()) }
    }

    pub fn is_used_up(&self) -> bool {
        self.host.now().abs_diff(self.rested_at.get()) >= SLICE_MILLISECONDS
    }

    /// Lets the page run its other tasks, if it has waited for a slice.
    pub fn rest(&self) -> LocalFuture<'_, ()> {
        Box::pin(async {
            if self.is_used_up() {
                self.host.sleep(0).await;
                self.rested_at.set(self.host.now());
            }
        })
    }
}
