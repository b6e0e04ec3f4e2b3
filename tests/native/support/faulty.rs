//! Rows in memory, with delays, and failures at chosen calls.

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;
use settee::error::{ErrorKind, Result};
use settee::host::LocalFuture;
use settee::store::{Backend, MemoryBackend, RowChanges, Rows};

use super::World;

pub struct FaultyBackend {
    pub rows: MemoryBackend,
    pub calls: Cell<usize>,
    pub bytes_read: Cell<usize>,
    pub bytes_written: Cell<usize>,
    /// From this call on, every call fails, as after a crash.
    pub crash_at: Cell<usize>,
    /// Whether the commit at which it crashes still reaches the disk.
    pub last_commit_lands: Cell<bool>,
    /// A commit that adds anything fails if it would take the rows past this many bytes, before it deletes any.
    pub quota: Cell<usize>,
    world: World,
}

impl FaultyBackend {
    pub fn new(world: &World, rows: &MemoryBackend) -> Rc<Self> {
        let (calls, bytes_read, bytes_written, last_commit_lands) = Default::default();
        Rc::new(Self {
            rows: rows.clone(),
            calls,
            bytes_read,
            bytes_written,
            crash_at: Cell::new(usize::MAX),
            last_commit_lands,
            quota: Cell::new(usize::MAX),
            world: world.clone(),
        })
    }

    pub fn stored_bytes(&self) -> usize {
        self.rows.rows().borrow().values().map(Bytes::len).sum()
    }

    /// Lets other tasks run, and returns the number of this call.
    async fn begin(&self) -> usize {
        self.world.sleep(self.world.below(3) as u32).await;
        self.calls.replace(self.calls.get() + 1)
    }

    fn check(&self, call: usize) -> Result<()> {
        if call >= self.crash_at.get() { Err(ErrorKind::Storage.because("injected")) } else { Ok(()) }
    }
}

impl Backend for FaultyBackend {
    fn read<'a>(&'a self, ranges: &'a [Rows]) -> LocalFuture<'a, Result<Vec<Bytes>>> {
        Box::pin(async move {
            self.check(self.begin().await)?;
            let rows = self.rows.read(ranges).await?;
            self.bytes_read.set(self.bytes_read.get() + rows.iter().map(Bytes::len).sum::<usize>());
            self.world.sleep(self.world.below(2) as u32).await;
            Ok(rows)
        })
    }

    fn commit(&self, changes: RowChanges) -> LocalFuture<'_, Result<bool>> {
        Box::pin(async move {
            let call = self.begin().await;
            if call != self.crash_at.get() || !self.last_commit_lands.get() {
                self.check(call)?;
            }
            let added: usize = changes.puts.iter().map(|put| put.1.len()).sum();
            if added > 0 && self.quota.get() < usize::MAX && self.stored_bytes() + added > self.quota.get() {
                return Err(ErrorKind::QuotaExceeded.because("injected"));
            }
            self.bytes_written.set(self.bytes_written.get() + added);
            let log_row = changes.lone_log_row().map(|row| (changes.log_row, row.clone()));
            let committed = self.rows.commit(changes).await?;
            // As in IndexedDB, a log row is added even when the head has moved.
            if let Some((number, row)) = log_row {
                self.rows.rows().borrow_mut().entry(number).or_insert(row);
            }
            self.world.sleep(self.world.below(2) as u32).await;
            self.check(call).map(|()| committed)
        })
    }

    fn close(&self) {}

    fn destroy(&self) -> LocalFuture<'_, Result<()>> {
        self.rows.destroy()
    }
}
