//! What is unsent, what was refused, and evicting what is neither.

use std::rc::Rc;

use js_sys::{Array, Promise};
use serde::Serialize;
use tokio::sync::Mutex;
use wasm_bindgen::prelude::*;

use super::convert::{options, promise, to_js};
use super::engine::Engine;
use super::items::item_id;
use super::sync::{PushFilter, parse_address};
use crate::database::Database;
use crate::error::{Error, Result};
use crate::merge::format::ItemId;
use crate::replicate::{self, Backlog, Selection, refused};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str =
    "export interface Tally { pending: number; excluded: number; refused: number; oldest?: number }";

#[derive(Serialize)]
struct TallyReport {
    pending: f64,
    excluded: f64,
    refused: f64,
    oldest: Option<f64>,
}

/// Counts what is unsent of one selection.
#[wasm_bindgen]
pub struct Counter(Rc<(Rc<Database>, Selection, Mutex<Backlog>)>);

#[wasm_bindgen]
impl Counter {
    #[wasm_bindgen(unchecked_return_type = "Promise<Tally>")]
    pub fn count(&self, address: Option<String>) -> Promise {
        let counter = self.0.clone();
        promise(async move {
            let (database, selection, backlog) = &*counter;
            let address = parse_address(address);
            let tally = database
                .store
                .read(async |snapshot| {
                    backlog.lock().await.count(database, snapshot, address.as_ref(), selection).await
                })
                .await?;
            Ok(to_js(&TallyReport {
                pending: tally.pending as f64,
                excluded: tally.excluded as f64,
                refused: tally.refused as f64,
                oldest: tally.oldest.map(|at| at as f64),
            }))
        })
    }
}

#[wasm_bindgen]
impl Engine {
    pub fn counter(
        &self,
        settings: &str,
        filter: Option<PushFilter>,
        counts_excluded: bool,
    ) -> std::result::Result<Counter, Error> {
        let backlog = Mutex::new(Backlog::new(counts_excluded));
        Ok(Counter(Rc::new((self.database.clone(), self.selection(&options(settings)?, filter)?, backlog))))
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn refused(&self) -> Promise {
        self.read(async |database, snapshot, rows| {
            refused::list(database, snapshot, rows).await.map(|()| String::new())
        })
    }

    /// Retries or discards `{ id }` for a document, or `{ collection, scope, id }` for an item.
    #[wasm_bindgen(js_name = settleRefused, unchecked_return_type = "Promise<void>")]
    pub fn settle_refused(&self, request: String, discard: bool) -> Promise {
        self.run(async move |database| {
            let request = options(&request)?;
            let settle =
                database.store.write(database.settings.durability, async |transaction| {
                    match request.get("collection") {
                        None => {
                            refused::settle(
                                database,
                                transaction,
                                request.string("id")?.unwrap_or_default(),
                                discard,
                            )
                            .await
                        }
                        Some(_) if discard => database.items.discard(transaction, &item_id(&request)?).await,
                        Some(_) => database.items.retry(transaction, &item_id(&request)?).await,
                    }
                });
            settle.await.map(|()| JsValue::UNDEFINED)
        })
    }

    /// Evicts `{ ids }` of documents, or with `collection` of items. Resolves to whether each is gone.
    #[wasm_bindgen(unchecked_return_type = "Promise<boolean[]>")]
    pub fn evict(&self, request: String) -> Promise {
        self.run(async move |database| {
            let request = options(&request)?;
            let (ids, scope) =
                (request.strings("ids")?.unwrap_or_default(), request.string("scope")?.unwrap_or_default());
            let evicted = match request.string("collection")? {
                None => replicate::evict_documents(database, &ids).await?,
                Some(collection) => {
                    replicate::evict_items(
                        database,
                        &ids.iter()
                            .map(|id| ItemId::new(scope, collection, id))
                            .collect::<Result<Vec<_>>>()?,
                    )
                    .await?
                }
            };
            Ok(evicted.into_iter().map(JsValue::from).collect::<Array>().into())
        })
    }
}
