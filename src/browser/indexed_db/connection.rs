//! One open IndexedDB connection, and the transactions on it.

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;
use futures_lite::future::{or, pending, poll_once};
use indexed_db_futures::KeyRange;
use indexed_db_futures::database::Database;
use indexed_db_futures::error::{DomException, Error as IdbError, OpenDbError};
use indexed_db_futures::future::OpenDbRequest;
use indexed_db_futures::internals::SystemRepr;
use indexed_db_futures::prelude::*;
use indexed_db_futures::transaction::{
    Transaction, TransactionDurability, TransactionMode, TransactionOptions,
};
use js_sys::{ArrayBuffer, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::IdbVersionChangeEvent;

use crate::browser::tabs::Tabs;
use crate::codec::corrupt;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{self, Durability, HEAD_ROW, RowChanges, Rows};

pub(super) const ROWS: &str = "rows";
/// Asking for this version tells every open connection, before the data goes, that it is the app's own doing.
const DESTROYING: u32 = u32::MAX;

pub struct Connection {
    pub(super) database: Database,
    /// Set once a commit has found the head as expected. Until then this may be another database of the same name.
    is_known: Cell<bool>,
    _on_version_change: Closure<dyn Fn(IdbVersionChangeEvent)>,
}

pub fn unavailable() -> Error {
    ErrorKind::StorageUnavailable.because(
        "IndexedDB is missing or blocked here. Node has `settee/sqlite`. `storage: 'memory'` works anywhere, but keeps nothing.",
    )
}

impl From<IdbError> for Error {
    fn from(error: IdbError) -> Self {
        let IdbError::DomException(exception) = error else {
            return ErrorKind::Storage.because("IndexedDB failed.");
        };
        match exception.as_sys().name().as_str() {
            "QuotaExceededError" => ErrorKind::QuotaExceeded
                .because("The browser's storage is full. Nothing of this write was stored. Syncing and then `evict` make room."),
            name => {
                ErrorKind::Storage.because(format!("IndexedDB failed with {name}: {}", exception.message()))
            }
        }
    }
}

/// Waits for a database to open. If it needs an upgrade, that creates the store of rows, or else is aborted.
/// The library's own hook for upgrades would add 10 kB to the download, to word its errors.
async fn opened(
    request: OpenDbRequest,
    may_create: bool,
    is_upgrade: Rc<Cell<bool>>,
) -> std::result::Result<Database, OpenDbError> {
    let raw = request.as_sys().clone();
    let on_upgrade = Closure::<dyn Fn()>::new(move || {
        is_upgrade.set(true);
        let Some(upgrade) = raw.transaction() else { return };
        if !may_create || upgrade.db().create_object_store(ROWS).is_err() {
            // Throwing would do the same, but the page would see it as uncaught.
            let _ = upgrade.abort();
        }
    });
    request.as_sys().set_onupgradeneeded(Some(on_upgrade.as_ref().unchecked_ref()));
    request.await
}

pub async fn destroy(name: &str) -> Result<()> {
    if let Ok(warning) = Database::open(name).with_version(DESTROYING).build() {
        let _aborted = opened(warning, false, Rc::default()).await;
    }
    Ok(Database::delete_by_name(name).map_err(|_| unavailable())?.await?)
}

impl Connection {
    pub async fn open(name: &str, tabs: &Rc<Tabs>, may_create: bool) -> Result<Self> {
        let was_missing = Rc::new(Cell::new(false));
        let opening = match Database::open(name).build() {
            Ok(request) => opened(request, may_create, was_missing.clone()).await,
            Err(error) => Err(error),
        };
        let database = opening.map_err(|error| match error {
            _ if was_missing.get() && !may_create => store::deleted(),
            OpenDbError::Base(error) if !may_create || was_missing.get() => error.into(),
            _ => unavailable(),
        })?;

        // Closing lets the deletion go ahead. The next read then finds out.
        let (raw, tabs) = (database.as_sys().clone(), Rc::downgrade(tabs));
        let on_version_change = Closure::new(move |event: IdbVersionChangeEvent| {
            raw.close();
            tabs.upgrade().inspect(|tabs| tabs.changed(event.new_version() == Some(DESTROYING.into())));
        });
        database.as_sys().set_onversionchange(Some(on_version_change.as_ref().unchecked_ref()));
        let connection = Self { database, is_known: Cell::new(false), _on_version_change: on_version_change };
        if !connection.database.as_sys().object_store_names().contains(ROWS) {
            return Err(ErrorKind::UnsupportedFormat
                .because("The IndexedDB database was not made by this version of Settee."));
        }
        Ok(connection)
    }

    pub async fn read(&self, ranges: &[Rows]) -> Result<Vec<Bytes>> {
        let transaction = self.database.transaction(ROWS).build()?;
        let rows = transaction.object_store(ROWS)?;
        let mut requests = Vec::new();
        for range in ranges {
            requests.push(rows.get_all::<JsValue>().with_query::<f64, _>(key_range(range)).primitive()?);
        }
        // A transaction can abort without a word to its requests, so no request is ever waited for alone.
        let failure = async {
            finish(transaction).await?;
            pending().await
        };
        let reading = async {
            let mut found = Vec::new();
            for request in requests {
                for row in request.await? {
                    found.push(bytes_of(row?)?);
                }
            }
            Ok(found)
        };
        or(failure, reading).await
    }

    /// `started` is set once the transaction may have taken effect.
    pub async fn commit(&self, changes: &RowChanges, started: &Cell<bool>) -> Result<bool> {
        let durability = match changes.durability {
            Durability::Strict => TransactionDurability::Strict,
            Durability::Relaxed => TransactionDurability::Relaxed,
        };
        let transaction = self
            .database
            .transaction(ROWS)
            .with_mode(TransactionMode::Readwrite)
            .with_options(TransactionOptions::new().with_durability(durability))
            .build()?;
        let rows = transaction.object_store(ROWS)?;

        if let Some(row) = changes.lone_log_row().filter(|_| self.is_known.get()) {
            let manifest = rows.get_key::<f64, _>(changes.manifest_row as f64).primitive()?;
            let added =
                rows.add(value_of(row)).with_key(changes.log_row as f64).without_key_type().primitive()?;
            started.set(true);
            let outcome = finish(transaction).await;
            if outcome.is_err()
                && matches!(
                    poll_once(added).await,
                    Some(Err(IdbError::DomException(DomException::ConstraintError(_))))
                )
            {
                return Ok(false);
            }
            outcome?;
            return Ok(manifest.await?.is_some());
        }

        let head = rows.get::<JsValue, f64, _>(HEAD_ROW as f64).primitive()?;
        let rival = rows.get_key::<f64, _>(changes.log_row as f64).primitive()?;
        let comparison =
            async { Ok(rival.await?.is_some() || head.await?.map(bytes_of).transpose()? != changes.head) };
        if or(comparison, abortion(&transaction)).await? {
            return Ok(false);
        }
        // No await from here to the commit, or the transaction would commit by itself with half of this.
        for range in &changes.deletes {
            drop(rows.delete::<f64, _>(key_range(range)).primitive()?);
        }
        for (number, row) in &changes.puts {
            drop(rows.put(value_of(row)).with_key(*number as f64).without_key_type().primitive()?);
        }
        started.set(true);
        finish(transaction).await?;
        self.is_known.set(true);
        Ok(true)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.database.as_sys().set_onversionchange(None);
        self.database.as_sys().close();
    }
}

/// Fails when the transaction aborts, and otherwise never ends.
async fn abortion<T>(transaction: &Transaction<'_>) -> Result<T> {
    let raw = transaction.as_sys();
    let aborted = Promise::new(&mut |resolve, _| _ = raw.add_event_listener_with_callback("abort", &resolve));
    let _ = JsFuture::from(aborted).await;
    Err(raw.error().map_or_else(
        || ErrorKind::Storage.because("IndexedDB aborted."),
        |cause| IdbError::from(cause).into(),
    ))
}

pub(super) async fn finish(transaction: Transaction<'_>) -> Result<()> {
    let raw = transaction.as_sys().clone();
    // A full quota arrives as a bare abort. The cause is on the transaction.
    Ok(transaction.commit().await.map_err(|error| raw.error().map_or(error, IdbError::from))?)
}

fn key_range(rows: &Rows) -> KeyRange<f64> {
    KeyRange::Bound(*rows.start() as f64, false, *rows.end() as f64, false)
}

fn value_of(row: &[u8]) -> JsValue {
    Uint8Array::from(row).into()
}

fn bytes_of(row: JsValue) -> Result<Bytes> {
    // Not by `instanceof`: under a test runner, the row comes from another realm.
    if ArrayBuffer::is_view(&row) {
        Ok(row.unchecked_into::<Uint8Array>().to_vec().into())
    } else {
        Err(corrupt("a row is not bytes"))
    }
}
