//! Rows in IndexedDB: one object store, with numbers for keys and `Uint8Array`s for values.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bytes::Bytes;
use futures_lite::future::poll_once;
use indexed_db_futures::KeyRange;
use indexed_db_futures::database::Database;
use indexed_db_futures::error::{Error as IdbError, OpenDbError};
use indexed_db_futures::internals::SystemRepr;
use indexed_db_futures::prelude::*;
use indexed_db_futures::transaction::{TransactionDurability, TransactionMode, TransactionOptions};
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

use super::host::sleep;
use super::tabs::Tabs;
use crate::codec::corrupt;
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;
use crate::store::{self, Backend, Durability, RowChanges, Rows};

const ROWS: &str = "rows";
const DESTROY_NOTICE_MILLISECONDS: u32 = 200;

pub struct IndexedDb {
    name: String,
    pub tabs: Rc<Tabs>,
    connection: RefCell<Option<Rc<Connection>>>,
    closed: Cell<bool>,
}

struct Connection {
    database: Database,
    _on_version_change: Closure<dyn Fn()>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.database.as_sys().set_onversionchange(None);
        self.database.as_sys().close();
    }
}

fn unavailable() -> Error {
    ErrorKind::StorageUnavailable.because(
        "IndexedDB is missing or blocked here. `storage: 'memory'` works anywhere, but keeps nothing.",
    )
}

impl From<IdbError> for Error {
    fn from(error: IdbError) -> Self {
        let IdbError::DomException(exception) = error else {
            return ErrorKind::Storage.because("IndexedDB failed.");
        };
        match exception.as_sys().name().as_str() {
            "QuotaExceededError" => ErrorKind::QuotaExceeded
                .because("The browser's storage is full. Nothing of this write was stored."),
            name => {
                ErrorKind::Storage.because(format!("IndexedDB failed with {name}: {}", exception.message()))
            }
        }
    }
}

impl IndexedDb {
    pub async fn open(name: &str) -> Result<Self> {
        let name = format!("settee:{name}");
        let tabs = Tabs::join(&name).map_err(|_| unavailable())?;
        let backend = Self { name, tabs, connection: RefCell::default(), closed: Cell::new(false) };
        backend.connect(true).await?;
        Ok(backend)
    }

    /// Connecting again never creates the database: that would hide that it was deleted.
    async fn connect(&self, may_create: bool) -> Result<Rc<Connection>> {
        let was_missing = Rc::new(Cell::new(false));
        let missing = was_missing.clone();
        let opening = Database::open(&self.name).with_on_upgrade_needed(move |_, database| {
            missing.set(true);
            let rows = database.create_object_store(ROWS).build()?;
            if !may_create {
                // Returning an error would do the same, but the page would see it as uncaught.
                web_sys::IdbObjectStore::transaction(rows.as_sys()).abort()?;
            }
            Ok(())
        });
        let database = opening.await.map_err(|error| match error {
            _ if was_missing.get() && !may_create => store::deleted(),
            OpenDbError::Base(error) if !may_create || was_missing.get() => error.into(),
            _ => unavailable(),
        })?;

        // Closing lets another tab's `destroy` go ahead. The next read then finds out.
        let (raw, tabs) = (database.as_sys().clone(), Rc::downgrade(&self.tabs));
        let on_version_change = Closure::<dyn Fn()>::new(move || {
            raw.close();
            tabs.upgrade().inspect(|tabs| tabs.notify());
        });
        database.as_sys().set_onversionchange(Some(on_version_change.as_ref().unchecked_ref()));
        let connection = Rc::new(Connection { database, _on_version_change: on_version_change });
        if !connection.database.as_sys().object_store_names().contains(ROWS) {
            return Err(ErrorKind::UnsupportedFormat
                .because("The IndexedDB database was not made by this version of Settee."));
        }
        if !self.closed.get() {
            self.connection.replace(Some(connection.clone()));
        }
        Ok(connection)
    }

    async fn connection(&self) -> Result<Rc<Connection>> {
        let open = self.connection.borrow().clone();
        match open {
            _ if self.closed.get() => Err(store::closed()),
            Some(connection) => Ok(connection),
            None if self.tabs.is_destroyed.get() => Err(store::deleted()),
            None => Box::pin(self.connect(false)).await,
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
        Box::pin(async move {
            let connection = self.connection().await?;
            let transaction = connection.database.transaction(ROWS).build()?;
            let rows = transaction.object_store(ROWS)?;
            let requests = ranges
                .iter()
                .map(|range| rows.get_all::<JsValue>().with_query::<f64, _>(key_range(range)).primitive());
            let mut found = Vec::new();
            for request in requests.collect::<std::result::Result<Vec<_>, _>>()? {
                for row in request.await? {
                    found.push(bytes_of(row?)?);
                }
            }
            // Dropping it would abort it, which costs more. There is no outcome to wait for.
            poll_once(transaction.commit()).await;
            Ok(found)
        })
    }

    /// `started` is set once the transaction may have taken effect.
    fn try_commit<'a>(
        &'a self,
        changes: &'a RowChanges,
        started: &'a Cell<bool>,
    ) -> LocalFuture<'a, Result<bool>> {
        Box::pin(async move {
            let connection = self.connection().await?;
            let durability = if changes.durability == Durability::Strict {
                TransactionDurability::Strict
            } else {
                TransactionDurability::Relaxed
            };
            let options = TransactionOptions::new().with_durability(durability);
            let transaction = connection
                .database
                .transaction(ROWS)
                .with_mode(TransactionMode::Readwrite)
                .with_options(options)
                .build()?;
            let rows = transaction.object_store(ROWS)?;
            let checked: Option<JsValue> =
                rows.get::<JsValue, f64, _>(changes.expected.0 as f64).primitive()?.await?;
            if checked.map(bytes_of).transpose()? != changes.expected.1 {
                return Ok(false);
            }
            // No await from here to the commit, or the transaction would commit by itself with half of this.
            for range in &changes.deletes {
                drop(rows.delete::<f64, _>(key_range(range)).primitive()?);
            }
            for (number, row) in &changes.puts {
                drop(
                    rows.put(JsValue::from(Uint8Array::from(&row[..])))
                        .with_key(*number as f64)
                        .without_key_type()
                        .primitive()?,
                );
            }
            started.set(true);
            let raw = transaction.as_sys().clone();
            // A full quota arrives as a bare abort. The cause is on the transaction.
            transaction.commit().await.map_err(|error| raw.error().map_or(error, IdbError::from))?;
            Ok(true)
        })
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
        // The head has moved, perhaps by the first attempt. If so, its last row is there.
        match changes.puts.last().filter(|_| is_in_doubt) {
            Some((number, row)) if self.try_read(&[*number..=*number]).await?.first() == Some(row) => {
                Ok(true)
            }
            Some(_) => outcome,
            None => Ok(false),
        }
    }
}

fn key_range(rows: &Rows) -> KeyRange<f64> {
    KeyRange::Bound(*rows.start() as f64, false, *rows.end() as f64, false)
}

fn bytes_of(row: JsValue) -> Result<Bytes> {
    Ok(row.dyn_into::<Uint8Array>().map_err(|_| corrupt("a row is not bytes"))?.to_vec().into())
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
            let committed = self.commit_once(&changes).await?;
            if committed {
                self.tabs.announce(false);
            }
            Ok(committed)
        })
    }

    fn recreate(&self) -> LocalFuture<'_, Result<()>> {
        Box::pin(async {
            // Word of a `destroy` comes by another way than the deletion itself, and may be a little later.
            sleep(DESTROY_NOTICE_MILLISECONDS).await;
            if self.tabs.is_destroyed.get() {
                return Err(
                    ErrorKind::Deleted.because("The database was destroyed by another tab or connection.")
                );
            }
            self.connect(true).await.map(drop)
        })
    }

    fn close(&self) {
        self.closed.set(true);
        self.connection.take();
        self.tabs.leave();
    }

    fn destroy(&self) -> LocalFuture<'_, Result<()>> {
        self.tabs.announce(true);
        self.close();
        Box::pin(async { Ok(Database::delete_by_name(&self.name).map_err(|_| unavailable())?.await?) })
    }
}
