//! An open store, and how its writers take turns and share commits.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bytes::Bytes;
use tokio::sync::{Mutex, MutexGuard, oneshot, watch};

use super::Tuning;
use super::backend::{Backend, Durability};
use super::connection::{Connection, Terms};
use super::flush::Merging;
use super::head::Head;
use super::report::Report;
use super::reserve::Purpose;
use super::snapshot::{Snapshot, Transaction};
use super::table::Collation;
use super::verify::read_every_row;
use super::writes::Writes;
use crate::error::{Error, ErrorKind, Result};
use crate::host::{Host, LocalFuture};
use crate::slices::Slices;

/// A handle to an open store. Clones share it.
#[derive(Clone)]
pub struct Store(Rc<Shared>);

struct Shared {
    /// Replaced only when the database has been deleted from outside.
    connection: RefCell<Rc<Connection>>,
    host: Rc<dyn Host>,
    /// Writers queue here in order. The commit queues behind them, so it takes all that came in meanwhile.
    batch: Mutex<Option<Batch>>,
    /// Counts the reasons to think the store stale, so that a refresh clears only those that came before it.
    notices: watch::Sender<u64>,
    closed: Cell<bool>,
}

/// The transactions that share one commit.
pub(super) struct Batch {
    base: Snapshot,
    writes: Rc<Writes>,
    terms: Terms,
    /// Making the writes and packing them into pages count as one piece of work.
    slices: Slices,
    /// Each is told whether its transaction holds, or must run again.
    waiting: Vec<(Purpose, oneshot::Sender<Result<bool>>)>,
}

/// A writer's turn: its transaction and the lock that keeps others out.
pub(super) struct Turn<'a> {
    batch: MutexGuard<'a, Option<Batch>>,
    pub transaction: Transaction,
    purpose: Purpose,
}

pub fn closed() -> Error {
    ErrorKind::Closed.because("The database is closed.")
}

impl Store {
    pub async fn open(
        backend: Rc<dyn Backend>,
        host: Rc<dyn Host>,
        collation: Collation,
        tuning: Tuning,
    ) -> Result<Self> {
        Ok(Self::over(Connection::open(backend, collation, tuning, host.random_u64()).await?, host))
    }

    fn over(connection: Connection, host: Rc<dyn Host>) -> Self {
        let connection = RefCell::new(Rc::new(connection));
        let (batch, notices) = (Mutex::new(None), watch::Sender::new(0));
        Self(Rc::new(Shared { connection, host, batch, notices, closed: Cell::new(false) }))
    }

    /// A store that stays at the present commit, and keeps what is written to it in memory. It shares this one's
    /// backend, so it is dropped and never closed.
    pub fn pin(&self) -> Self {
        Self::over(self.connection().pin(), self.0.host.clone())
    }

    pub fn host(&self) -> &Rc<dyn Host> {
        &self.0.host
    }

    /// Tells this database from every other, and from an earlier one of the same name. Copies share it.
    pub fn instance(&self) -> u64 {
        self.connection().head().instance
    }

    /// Changes whenever the store may have: on a commit here, on news of one elsewhere, and on closing.
    /// Subscribe first, then read, then wait, and no commit is missed.
    pub fn watch(&self) -> watch::Receiver<u64> {
        self.0.notices.subscribe()
    }

    /// Says that another connection has committed.
    pub fn invalidate(&self) {
        self.connection().stale.set(true);
        self.announce();
    }

    /// Takes the summary of another connection's flush. It only makes the report of that flush more exact.
    pub fn expect_flush(&self, summary: Bytes) {
        self.connection().flush_summary.set(summary);
    }

    /// Starts or stops keeping a report of what changes.
    pub fn set_reporting(&self, is_on: bool) {
        self.connection().set_reporting(is_on);
    }

    /// What has changed since the last call. It includes other connections' commits once a read has seen them.
    pub fn take_report(&self) -> Report {
        self.connection().take_report()
    }

    /// Waits for the commit under way. Everything later fails as closed.
    pub async fn close(&self, destroy: bool) -> Result<()> {
        self.0.closed.set(true);
        self.announce();
        let (_batch, connection) = (self.0.batch.lock().await, self.connection());
        let outcome = if destroy { connection.backend.destroy().await } else { Ok(()) };
        connection.close();
        outcome
    }

    /// Reads every row from the backend, and fails if any is damaged.
    pub async fn verify(&self) -> Result<()> {
        // Opening reads the head, the manifest and the log. The refresh keeps that from creating them.
        self.connection().refresh().await?;
        self.connection().reopen(self.instance()).await?;
        self.read_in_steps(|snapshot| Ok(read_every_row(snapshot))).await
    }

    /// Carries on with the database that has replaced a deleted one, or else with a new and empty one.
    pub async fn recover(&self) -> Result<()> {
        let _batch = self.0.batch.lock().await;
        self.connection().backend.recreate().await?;
        let connection = self.connection().reopen(self.0.host.random_u64()).await?;
        connection.set_reporting(self.connection().is_reporting());
        connection.report_spans(None);
        self.0.connection.replace(Rc::new(connection));
        self.announce();
        Ok(())
    }

    pub(super) fn connection(&self) -> Rc<Connection> {
        self.0.connection.borrow().clone()
    }

    pub(super) fn announce(&self) {
        self.0.notices.send_modify(|notices| *notices += 1);
    }

    pub(super) fn freshen(&self) -> LocalFuture<'_, Result<Head>> {
        Box::pin(async {
            if self.0.closed.get() {
                return Err(closed());
            }
            let connection = self.connection();
            if connection.stale.get() {
                let notices = *self.0.notices.borrow();
                connection.refresh().await?;
                connection.stale.set(notices != *self.0.notices.borrow());
            }
            Ok(connection.head())
        })
    }

    /// A page that is missing or foreign is damage only if nothing was flushed since `head`.
    pub(super) fn is_outdated<'a>(&'a self, error: &'a Error, head: Head) -> LocalFuture<'a, Result<bool>> {
        Box::pin(async move {
            if error.kind() != ErrorKind::Corrupt {
                return Ok(false);
            }
            self.connection().check_pin().await?;
            self.connection().refresh().await?;
            Ok(self.connection().head().flushed != head.flushed)
        })
    }

    /// Waits until no transaction is waiting for its commit, and keeps new ones out.
    pub(super) async fn lock_between_batches(&self) -> MutexGuard<'_, Option<Batch>> {
        loop {
            match self.0.batch.lock().await {
                guard if guard.is_none() => return guard,
                guard => drop(guard),
            }
            self.0.host.sleep(0).await;
        }
    }

    pub(super) fn take_turn(&self, purpose: Purpose) -> LocalFuture<'_, Result<Turn<'_>>> {
        Box::pin(async move {
            let mut guard = self.0.batch.lock().await;
            // What may use the reserve must not share the fate of what may not.
            if self.is_full() && guard.as_ref().is_some_and(|batch| batch.terms.purpose != purpose) {
                drop(guard);
                guard = self.lock_between_batches().await;
            }
            let batch = match &mut *guard {
                Some(batch) => batch,
                empty => {
                    let base = self.freshen().await?;
                    self.0.host.spawn(Box::pin(self.clone().commit_batch()));
                    empty.insert(Batch {
                        base: self.connection().snapshot(),
                        writes: Rc::default(),
                        terms: Terms {
                            base,
                            durability: Durability::Relaxed,
                            merging: Merging::AsNeeded,
                            purpose,
                            is_deferrable: true,
                        },
                        slices: Slices::new(&self.0.host),
                        waiting: Vec::new(),
                    })
                }
            };
            let base = batch.base.with_writes(batch.writes.clone());
            Ok(Turn { batch: guard, transaction: Transaction::new(base), purpose })
        })
    }

    pub(super) fn end_turn(
        &self,
        mut turn: Turn,
        keep: bool,
        durability: Durability,
        merging: Merging,
    ) -> LocalFuture<'_, Result<bool>> {
        let (is_deferrable, writes) = (turn.transaction.is_deferrable, turn.transaction.into_writes());
        let (sender, outcome) = oneshot::channel();
        if let Some(batch) = &mut *turn.batch {
            if keep && !writes.is_empty() {
                Rc::make_mut(&mut batch.writes).absorb(writes);
                batch.terms.durability = batch.terms.durability.max(durability);
            }
            batch.terms.is_deferrable &= is_deferrable && keep;
            if merging != Merging::AsNeeded {
                batch.terms.merging = merging;
            }
            // Only notes may stay in memory, and only what frees may use the whole reserve.
            if batch.terms.purpose != turn.purpose {
                batch.terms.purpose = Purpose::Data;
            }
            batch.waiting.push((turn.purpose, sender));
        }
        Box::pin(async { outcome.await.unwrap_or_else(|_| Err(closed())) })
    }

    async fn commit_batch(self) {
        let mut guard = self.0.batch.lock().await;
        let Some(Batch { base, writes, terms, slices, waiting }) = guard.take() else { return };
        // Dropped, so that the log is extended in place and not copied.
        drop(base);
        let outcome = self.commit(Rc::unwrap_or_clone(writes), terms, &slices).await;
        let is_full = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::QuotaExceeded);
        for (purpose, writer) in waiting {
            // A writer may have stopped waiting.
            let _ =
                writer.send(if is_full && purpose != terms.purpose { Ok(false) } else { outcome.clone() });
        }
    }

    async fn commit(&self, writes: Writes, terms: Terms, slices: &Slices) -> Result<bool> {
        let Terms { base: head, merging, .. } = terms;
        let connection = self.connection();
        if self.0.closed.get() {
            return Err(closed());
        }
        if writes.is_empty() && merging == Merging::AsNeeded {
            connection.refresh().await?;
            let current = connection.head() == head;
            if !current {
                self.announce();
            }
            return Ok(current);
        }
        let outcome = connection.commit(writes, terms, slices).await;
        self.announce();
        match outcome {
            Err(error) if self.is_outdated(&error, head).await? => Ok(false),
            outcome => outcome,
        }
    }
}
