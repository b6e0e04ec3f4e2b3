//! Opening, closing, and the calls that concern a whole database.

use std::rc::Rc;

use js_sys::{Function, Promise};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use super::backend::{SuppliedBackend, open_built_in};
use super::convert::{Pieces, options, promise, to_js};
use super::views::QueryTools;
use crate::browser::JsHost;
use crate::database::{Database, Settings, describe_spans};
use crate::documents::Counters;
use crate::documents::merge::ConflictPolicy;
use crate::error::Result;
use crate::host::Host;
use crate::json::RowWriter;
use crate::query::Collator;
use crate::store::{Backend, Durability, ReadJob, RowJob, Snapshot, Step, Store, Tuning};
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
    supplied: Option<SuppliedBackend>,
) -> Promise {
    promise(async move {
        let options = options(&settings)?;
        let mut settings = Settings::parse(&options)?;
        if let Some(approve) = approve_merge {
            settings.conflicts = ConflictPolicy::Ask(Box::new(move |base, versions| {
                approve.call2(&JsValue::UNDEFINED, &base.into(), &versions.into()) == Ok(JsValue::TRUE)
            }));
        }
        let backend: Rc<dyn Backend> = match supplied {
            Some(backend) => Rc::new(backend),
            None => {
                open_built_in(&name, options.choice("storage", &[("indexeddb", false), ("memory", true)])?)
                    .await?
            }
        };
        let host: Rc<dyn Host> = Rc::new(JsHost::default());
        let collator = Collator::new(host.clone());
        let store = Store::open(backend.clone(), host, collator.for_store(), Tuning::default()).await?;
        let told = store.clone();
        backend.listen(Box::new(move |summary| match summary {
            Some(summary) => told.expect_flush(summary),
            None => told.invalidate(),
        }));
        let database = Database::new(store, settings);
        // Damage here must not keep the rest from being read. `check` reports it.
        let _ = database.show_refused().await;
        let tools = QueryTools::new(collator, compile_regex, Some(database.items.clone()));
        Ok(Engine { database, tools }.into())
    })
}

impl Engine {
    pub(super) fn run(&self, work: impl AsyncFnOnce(&Database) -> Result<JsValue> + 'static) -> Promise {
        let database = self.database.clone();
        promise(async move { work(&database).await })
    }

    /// A short read from one snapshot.
    pub(super) fn read(&self, read: impl Fn(&Database, &Snapshot) -> Result<JsValue> + 'static) -> Promise {
        fn run(engine: &Engine, read: Box<Read>) -> Promise {
            engine.run(async move |database| database.store.read(|snapshot| read(database, snapshot)).await)
        }
        run(self, Box::new(read))
    }

    /// A list that is read in one go. `read` writes the rows, and returns the rest of the reply.
    pub(super) fn read_rows(
        &self,
        read: impl Fn(&Database, &Snapshot, &mut RowWriter) -> Result<String> + 'static,
    ) -> Promise {
        self.read(move |database, snapshot| {
            let mut pieces = Pieces::default();
            read(database, snapshot, &mut pieces.rows).map(|reply| pieces.finish(&reply))
        })
    }

    /// A list of any length, read in steps from one snapshot.
    pub(super) fn list(
        &self,
        start: impl for<'a> Fn(&'a Database, &Snapshot) -> Result<RowJob<'a>> + 'static,
    ) -> Promise {
        fn run(engine: &Engine, start: Box<StartList>) -> Promise {
            engine.run(async move |database| {
                database.store.read_in_steps(|snapshot| Ok(into_pieces(start(database, snapshot)?))).await
            })
        }
        run(self, Box::new(start))
    }
}

type Read = dyn Fn(&Database, &Snapshot) -> Result<JsValue>;
type StartList = dyn for<'a> Fn(&'a Database, &Snapshot) -> Result<RowJob<'a>>;

fn into_pieces(mut job: RowJob) -> ReadJob<JsValue> {
    let mut pieces = Pieces::default();
    Box::new(move |snapshot| {
        let Step::Done(reply) = job(snapshot, &mut pieces.rows)? else { return Ok(Step::Continue) };
        Ok(Step::Done(pieces.finish(&reply)))
    })
}

#[wasm_bindgen]
impl Engine {
    #[wasm_bindgen(
        unchecked_return_type = "Promise<{ doc_count: number; doc_del_count: number; update_seq: number }>"
    )]
    pub fn info(&self) -> Promise {
        self.read(|_, snapshot| {
            let counters = Counters::load(snapshot)?;
            let [doc_count, doc_del_count, update_seq] =
                [counters.live_documents, counters.deleted_documents, counters.seq].map(|count| count as f64);
            Ok(to_js(&Info { doc_count, doc_del_count, update_seq }))
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn totals(&self) -> Promise {
        self.run(async |database| Ok(database.totals().await?.into()))
    }

    #[wasm_bindgen(js_name = newId)]
    pub fn new_id(&self) -> String {
        self.database.new_id()
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn compact(&self, trim_before: f64) -> Promise {
        self.run(async move |database| {
            let retention = database.store.read(sync::retention).await?;
            database.compact(&retention, trim_before as u64).await?;
            let schedule = database.store.note(Durability::Relaxed, sync::end_to_end::schedule_reencryption);
            schedule.await.map(|()| JsValue::UNDEFINED)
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

    #[wasm_bindgen(js_name = setReporting)]
    pub fn set_reporting(&self, is_on: bool) {
        self.database.store.set_reporting(is_on);
    }

    /// What has changed since the last call, other tabs' commits included. Undefined means anything. `on_pin` is
    /// given an engine that stays where the report ends. It must be freed, and not closed.
    #[wasm_bindgen(js_name = takeReport, unchecked_return_type = "Promise<string | undefined>")]
    pub fn take_report(
        &self,
        #[wasm_bindgen(unchecked_param_type = "((pinned: Engine) => void) | undefined")] on_pin: Option<
            Function,
        >,
    ) -> Promise {
        let tools = self.tools.clone();
        self.read(move |database, snapshot| {
            let counters = Counters::load(snapshot)?;
            // A report can be taken only once, so this step must not run again.
            snapshot.require_loaded()?;
            let spans = database.store.take_report().into_spans();
            if let Some(on_pin) = &on_pin {
                let pinned = Engine { database: database.pin(), tools: tools.pin() };
                let _ = on_pin.call1(&JsValue::UNDEFINED, &pinned.into());
            }
            Ok(spans.and_then(|spans| describe_spans(&spans, counters)).into())
        })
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
