//! Rows in IndexedDB: one object store, with numbers for keys and `Uint8Array`s for values.
//!
//! A connection that the browser drops is opened again, and the call that met the loss is made once more.

mod connection;
mod reclaim;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bytes::Bytes;
use connection::{Connection, unavailable};
use tokio::sync::oneshot;
use wasm_bindgen_futures::spawn_local;

use super::tabs::Tabs;
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::store::{self, Backend, Listener, RowChanges, Rows};

/// How many times to have the browser reclaim space after a deletion, before a full quota is believed.
const RECLAIMS: u32 = 3;

pub struct IndexedDb {
    name: String,
    tabs: Rc<Tabs>,
    connection: RefCell<Option<Rc<Connection>>>,
    closed: Cell<bool>,
    /// Above 0 while the browser may still be counting rows that were deleted.
    reclaims_left: Cell<u32>,
}

impl IndexedDb {
    pub async fn open(name: &str) -> Result<Self> {
        let name = format!("settee:{name}");
        let tabs = Tabs::join(&name).map_err(|_| unavailable())?;
        let backend = Self {
            name,
            tabs,
            connection: RefCell::default(),
            closed: Cell::new(false),
            reclaims_left: Cell::new(RECLAIMS),
        };
        backend.connect(true).await?;
        Ok(backend)
    }

    fn connect(&self, may_create: bool) -> LocalFuture<'_, Result<Rc<Connection>>> {
        Box::pin(async move {
            if self.tabs.is_destroyed() {
                return Err(
                    ErrorKind::Deleted.because("The database was destroyed by another tab or connection.")
                );
            }
            // A task of its own: if the caller stopped waiting, IndexedDB would go on and create an empty database.
            let ((sender, opened), name, tabs) = (oneshot::channel(), self.name.clone(), self.tabs.clone());
            spawn_local(async move { _ = sender.send(Connection::open(&name, &tabs, may_create).await) });
            let connection = Rc::new(opened.await.map_err(|_| store::closed())??);
            if !self.closed.get() {
                self.connection.replace(Some(connection.clone()));
            }
            Ok(connection)
        })
    }

    /// Connecting again never creates the database: that would hide that it was deleted.
    async fn connection(&self) -> Result<Rc<Connection>> {
        let open = self.connection.borrow().clone();
        match open {
            _ if self.closed.get() => Err(store::closed()),
            Some(connection) => Ok(connection),
            None => self.connect(false).await,
        }
    }

    /// Safari drops connections that it had open, and any browser does when site data is cleared.
    fn is_worth_reconnecting<T>(&self, outcome: &Result<T>) -> bool {
        let failed = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Storage);
        if failed {
            self.connection.take();
        }
        failed
    }

    fn try_read<'a>(&'a self, ranges: &'a [Rows]) -> LocalFuture<'a, Result<Vec<Bytes>>> {
        Box::pin(async { self.connection().await?.read(ranges).await })
    }

    fn try_commit<'a>(
        &'a self,
        changes: &'a RowChanges,
        started: &'a Cell<bool>,
    ) -> LocalFuture<'a, Result<bool>> {
        Box::pin(async { self.connection().await?.commit(changes, started).await })
    }

    async fn commit_once(&self, changes: &RowChanges) -> Result<bool> {
        let started = Cell::new(false);
        let outcome = self.try_commit(changes, &started).await;
        if !self.is_worth_reconnecting(&outcome) {
            return outcome;
        }
        let is_in_doubt = started.get();
        if self.try_commit(changes, &started).await? {
            return Ok(true);
        }
        let Some((number, row)) = changes.puts.last().filter(|_| is_in_doubt) else { return Ok(false) };
        // Something was committed, perhaps by the first attempt. If so, its last row is there, and if that is a
        // log row, the head that it counts under.
        let found = self.try_read(&[store::HEAD_ROW..=store::HEAD_ROW, *number..=*number]).await?;
        let counts = changes.lone_log_row().is_none() || found.first() == changes.head.as_ref();
        if counts && found.last() == Some(row) { Ok(true) } else { outcome }
    }
}

impl Backend for IndexedDb {
    fn read<'a>(&'a self, ranges: &'a [Rows]) -> LocalFuture<'a, Result<Vec<Bytes>>> {
        Box::pin(async move {
            let outcome = self.try_read(ranges).await;
            if self.is_worth_reconnecting(&outcome) { self.try_read(ranges).await } else { outcome }
        })
    }

    fn commit(&self, changes: RowChanges) -> LocalFuture<'_, Result<bool>> {
        Box::pin(async move {
            self.tabs.take_turn(changes.races_lost).await;
            let mut outcome = self.commit_once(&changes).await;
            // The browser does not say when it has finished, so the commit is tried after each round.
            while outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::QuotaExceeded)
                && self.reclaims_left.get() > 0
            {
                self.reclaims_left.set(self.reclaims_left.get() - 1);
                // If this fails too, the quota is still the error to report.
                let _ = self.connection().await?.reclaim(&self.name, false).await;
                outcome = self.commit_once(&changes).await;
            }
            let committed = outcome?;
            if committed {
                if !changes.deletes.is_empty() {
                    self.reclaims_left.set(RECLAIMS);
                }
                if let Some(summary) = &changes.summary {
                    self.tabs.share_summary(summary);
                }
                self.tabs.announce(false);
            }
            Ok(committed)
        })
    }

    fn listen(&self, listener: Listener) {
        self.tabs.listen(listener);
    }

    fn wants_summaries(&self) -> bool {
        self.tabs.has_company()
    }

    fn recreate(&self) -> LocalFuture<'_, Result<()>> {
        Box::pin(async { self.connect(true).await.map(drop) })
    }

    fn drop_leftovers(&self, is_head_only: bool) -> LocalFuture<'_, Result<()>> {
        Box::pin(async move {
            for _ in 0..RECLAIMS {
                self.connection().await?.reclaim(&self.name, is_head_only).await?;
            }
            Ok(())
        })
    }

    fn close(&self) {
        self.closed.set(true);
        self.connection.take();
        self.tabs.leave();
    }

    fn destroy(&self) -> LocalFuture<'_, Result<()>> {
        // For a tab whose connection the browser has dropped. The others hear it from IndexedDB too.
        self.tabs.announce(true);
        self.close();
        Box::pin(connection::destroy(&self.name))
    }
}
