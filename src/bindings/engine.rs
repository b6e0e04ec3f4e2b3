//! Opening, closing, and the calls that concern a whole database.

use std::rc::Rc;

use js_sys::{Function, Promise};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use super::convert::{options, pieces, promise, to_js};
use super::views::QueryTools;
use crate::browser::{IndexedDb, JsHost};
use crate::database::{Database, Settings};
use crate::documents::Counters;
use crate::documents::merge::ConflictPolicy;
use crate::error::Result;
use crate::host::Host;
use crate::json::RowWriter;
use crate::query::Collator;
use crate::store::{Backend, MemoryBackend, Snapshot, Store, Tuning};
use crate::sync;

#[wasm_bindgen]
pub struct Engine {
    pub(super) database: Rc<Database>,
    pub(super) tools: Rc<QueryTools>,
}

#[derive(Serialize)]
struct Info {
    doc_count: f64,
    doc_del_count: f64,
    update_seq: f64,
}

#[wasm_bindgen(js_name = openEngine, unchecked_return_type = "Promise<Engine>")]
pub fn open_engine(
    name: String,
    settings: String,
    #[wasm_bindgen(unchecked_param_type = "CompileRegex")] compile_regex: Function,
    #[wasm_bindgen(unchecked_param_type = "((base: string, versions: string) => boolean) | undefined")]
    approve_merge: Option<Function>,
) -> Promise {
    promise(async move {
        let options = options(&settings)?;
        let mut settings = Settings::parse(&options)?;
        if let Some(approve) = approve_merge {
            settings.conflicts = ConflictPolicy::Ask(Box::new(move |base, versions| {
                approve.call2(&JsValue::UNDEFINED, &base.into(), &versions.into()) == Ok(JsValue::TRUE)
            }));
        }
        let indexed_db = match options.choice("storage", &[("indexeddb", true), ("memory", false)])? {
            true => Some(Rc::new(IndexedDb::open(&name).await?)),
            false => None,
        };
        let backend = indexed_db
            .clone()
            .map_or_else(|| Rc::new(MemoryBackend::default()) as Rc<dyn Backend>, |backend| backend);
        let host: Rc<dyn Host> = Rc::new(JsHost::default());
        let collator = Collator::new(host.clone());
        let store = Store::open(backend, host, collator.for_store(), Tuning::default()).await?;
        if let Some(indexed_db) = indexed_db {
            let store = store.clone();
            indexed_db.tabs.listen(Box::new(move || store.invalidate()));
        }
        let database = Database::new(store, settings);
        // Damage here must not keep the rest from being read. `check` reports it.
        let _ = database.items.show_refused(&database.store).await;
        Ok(Engine { database, tools: QueryTools::new(collator, compile_regex) }.into())
    })
}

impl Engine {
    pub(super) fn run(&self, work: impl AsyncFnOnce(&Database) -> Result<JsValue> + 'static) -> Promise {
        let database = self.database.clone();
        promise(async move { work(&database).await })
    }

    /// Reads from one snapshot. `read` writes the rows, and returns the rest of the reply.
    pub(super) fn read(
        &self,
        read: impl AsyncFn(&Database, &Snapshot, &mut RowWriter) -> Result<String> + 'static,
    ) -> Promise {
        self.run(async move |database| {
            database
                .store
                .read(async |snapshot| pieces(async |rows| read(database, snapshot, rows).await).await)
                .await
        })
    }
}

#[wasm_bindgen]
impl Engine {
    #[wasm_bindgen(
        unchecked_return_type = "Promise<{ doc_count: number; doc_del_count: number; update_seq: number }>"
    )]
    pub fn info(&self) -> Promise {
        self.run(async |database| {
            let counters = database.store.read(async |snapshot| Counters::load(snapshot).await).await?;
            let [doc_count, doc_del_count, update_seq] =
                [counters.live_documents, counters.deleted_documents, counters.seq].map(|count| count as f64);
            Ok(to_js(&Info { doc_count, doc_del_count, update_seq }))
        })
    }

    #[wasm_bindgen(js_name = newId)]
    pub fn new_id(&self) -> String {
        self.database.new_id()
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn compact(&self, trim_before: f64) -> Promise {
        self.run(async move |database| {
            let retention = database.store.read(async |snapshot| sync::retention(snapshot).await).await?;
            database.compact(&retention, trim_before as u64).await.map(|()| JsValue::UNDEFINED)
        })
    }

    /// Calls `listener` whenever the database may have changed, here or in another tab, until it is freed.
    pub fn watch(&self, #[wasm_bindgen(unchecked_param_type = "() => void")] listener: Function) {
        let mut commits = self.database.store.watch();
        self.database.host().spawn(Box::pin(async move {
            while commits.changed().await.is_ok() {
                let _ = listener.call0(&JsValue::UNDEFINED);
            }
        }));
    }

    /// Makes the next read look for other tabs' commits.
    pub fn invalidate(&self) {
        self.database.store.invalidate();
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn close(&self, destroy: bool) -> Promise {
        self.run(async move |database| database.close(destroy).await.map(|()| JsValue::UNDEFINED))
    }
}
