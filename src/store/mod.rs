//! Ordered maps of bytes with atomic commits, over a backend that stores numbered rows.
//!
//! IndexedDB charges by the row, so entries are packed into immutable pages. A small commit appends one log
//! row. When the log is long enough, or a commit is large, the log is flushed into one new sorted run per table,
//! and runs of similar size are merged a bounded step at a time. Every commit checks the head row and claims
//! its number, which is all that several tabs need to be safe. `docs/internals/storage.md` gives the format.
//!
//! Reads are synchronous. One that lacks a row misses, and the driver loads the row and runs it again.

mod backend;
mod builder;
mod compression;
mod connection;
mod cursor;
mod driver;
mod filter;
mod flush;
mod head;
mod job;
mod lookup;
mod manifest;
mod memory;
mod page;
mod pages;
mod report;
mod reserve;
mod room;
mod row;
mod scan;
mod snapshot;
mod staging;
mod state;
mod table;
mod transact;
mod verify;
mod working_set;
mod writes;

pub use backend::{Backend, Durability, Listener, RowChanges, Rows};
pub use driver::Operation;
pub use job::{Queue, ReadJob, RowJob, Step, WriteJob, for_each_key};
pub use memory::MemoryBackend;
pub use report::{Report, Span};
pub use reserve::Purpose;
pub use row::{HEAD as HEAD_ROW, LOG as LOG_ROWS, RESERVE as END_OF_PAGES};
pub use scan::Scan;
pub use snapshot::{Snapshot, Transaction};
pub use state::deleted;
pub use table::{Collation, KeyRange, Table, shared_length};
pub use transact::{Store, closed};
pub use working_set::unless_missed;

/// The sizes that shape the store. None is part of the format; tests shrink them to reach every path.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// A page is at most one entry larger than this. Chromium slows sharply above 64 kB.
    pub page_bytes: usize,
    /// Longer values lie outside pages, so that merges do not copy them.
    pub inline_bytes: usize,
    pub log_rows: u64,
    pub log_bytes: usize,
    /// How much of a table one commit merges, which bounds its time and memory.
    pub merge_bytes: usize,
    pub cache_bytes: usize,
    /// Set aside for a full quota. It must hold a full log twice over.
    pub reserve_bytes: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            page_bytes: 52 << 10,
            inline_bytes: 8 << 10,
            log_rows: 256,
            log_bytes: 384 << 10,
            merge_bytes: 1 << 20,
            cache_bytes: 32 << 20,
            reserve_bytes: 1280 << 10,
        }
    }
}
