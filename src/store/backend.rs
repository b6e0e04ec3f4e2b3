//! What the store needs from the place where its rows live.

use std::ops::RangeInclusive;

use bytes::Bytes;

use crate::error::Result;
use crate::host::LocalFuture;

/// A range of row numbers. All are below 2^53, so a JavaScript number holds them.
pub type Rows = RangeInclusive<u64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// The operating system may hold the commit in memory: for data that can be fetched or derived again.
    Relaxed,
    /// The commit is on disk before it is acknowledged.
    Strict,
}

pub struct RowChanges {
    /// What the head row must hold for the commit to count.
    pub head: Option<Bytes>,
    /// The row of the manifest that goes with that head. It is there for as long as the head is the same.
    pub manifest_row: u64,
    /// The log row with this commit's number. If it is there, another connection has taken the number.
    pub log_row: u64,
    pub deletes: Vec<Rows>,
    /// The last tells this commit from any other. With none, a full quota must not stop the commit.
    pub puts: Vec<(u64, Bytes)>,
    pub durability: Durability,
    /// How many times in a row other writers got in first. A backend may ask them to wait.
    pub races_lost: u32,
    /// Which keys a flush wrote, for [`Store::expect_flush`](super::Store::expect_flush) on other connections.
    pub summary: Option<Bytes>,
}

impl RowChanges {
    /// The log row, if that is all there is to write.
    ///
    /// A backend that knows the database to be the right one may add it while it looks for the manifest, which
    /// saves a round trip. If that is gone, a flush has passed this number: nobody reads the row, and the next flush
    /// deletes it.
    pub fn lone_log_row(&self) -> Option<&Bytes> {
        match &self.puts[..] {
            [(number, row)] if *number == self.log_row => Some(row),
            _ => None,
        }
    }
}

/// Called when another connection has committed. Before that call for a flush, it may be given the flush's summary.
pub type Listener = Box<dyn Fn(Option<Bytes>)>;

pub trait Backend {
    /// The rows that exist in the ranges, all as of one moment, range by range.
    fn read<'a>(&'a self, ranges: &'a [Rows]) -> LocalFuture<'a, Result<Vec<Bytes>>>;

    /// Makes all the changes or none. False means that another commit got in first.
    fn commit(&self, changes: RowChanges) -> LocalFuture<'_, Result<bool>>;

    /// Tells `listener` of other connections' commits, until it is closed.
    fn listen(&self, _listener: Listener) {}

    /// Whether there are other connections that it would pass a commit's summary on to.
    fn wants_summaries(&self) -> bool {
        false
    }

    /// Makes room for a new database after the old one was deleted from outside, unless the app destroyed it.
    fn recreate(&self) -> LocalFuture<'_, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// Has the place drop what it still keeps of rows that were replaced: all, or just the head. It may keep some.
    fn drop_leftovers(&self, _is_head_only: bool) -> LocalFuture<'_, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn close(&self);

    /// Closes, and deletes every row.
    fn destroy(&self) -> LocalFuture<'_, Result<()>>;
}
