//! What is unsent, what was refused, and evicting what is neither.

use std::rc::Rc;

use js_sys::{Array, Promise};
use serde::Serialize;
use tokio::sync::Mutex;
use wasm_bindgen::prelude::*;

use super::convert::{options, promise, to_js};
use super::engine::Engine;
use super::sync::{PushFilter, parse_address};
use crate::collections::Gather;
use crate::database::Database;
use crate::documents::Rev;
use crate::error::{Error, Result};
use crate::items::ItemId;
use crate::json;
use crate::store::{Purpose, unless_missed};
use crate::sync::{self, Backlog, Peers, Selection, Subject, refetch, refused};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str =
    "export interface BacklogCounts { pending: number; excluded: number; refused: number; oldest?: number }";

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
    #[wasm_bindgen(unchecked_return_type = "Promise<BacklogCounts>")]
    pub fn count(&self, address: Option<String>) -> Promise {
        let counter = self.0.clone();
        promise(async move {
            let (database, selection, backlog) = &*counter;
            let address = parse_address(address);
            let tally = backlog.lock().await.count(database, address.as_ref(), selection).await?;
            Ok(to_js(&TallyReport {
                pending: tally.pending as f64,
                excluded: tally.excluded as f64,
                refused: tally.refused as f64,
                oldest: tally.oldest.map(|at| at as f64),
            }))
        })
    }

    /// Resolves to the JSON of what a count finds pending.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn list(&self, address: String) -> Promise {
        let counter = self.0.clone();
        promise(async move {
            let (database, selection, backlog) = &*counter;
            let mut backlog = backlog.lock().await;
            backlog.count(database, parse_address(Some(address)).as_ref(), selection).await?;
            Ok(backlog.pending_json().into())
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

    /// Without an address, this and the next two are about every peer.
    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn refused(&self, address: Option<String>) -> Promise {
        let address = parse_address(address);
        self.list(move |database, snapshot| {
            refused::list(database, snapshot, Peers::load(snapshot, address.as_ref())?)
        })
    }

    /// Retries the subjects that `request` names, or without one all. Resolves to how many.
    #[wasm_bindgen(js_name = retryRefused, unchecked_return_type = "Promise<number>")]
    pub fn retry_refused(&self, address: Option<String>, request: Option<String>) -> Promise {
        self.run(async move |database| {
            let (address, subjects) = (parse_address(address), request.as_deref().map(subjects).transpose()?);
            let retry = database.store.note(database.settings.durability, |transaction| {
                let peers = Peers::load(transaction, address.as_ref())?;
                let Some(subjects) = &subjects else {
                    return refused::retry_all(database, transaction, &peers, &|_| true);
                };
                for subject in subjects {
                    unless_missed(refused::retry(database, transaction, subject, &peers, &|_| true))?;
                }
                Ok(subjects.len())
            });
            Ok((retry.await? as f64).into())
        })
    }

    #[wasm_bindgen(js_name = discardRefused, unchecked_return_type = "Promise<void>")]
    pub fn discard_refused(&self, address: Option<String>, request: String, all: bool) -> Promise {
        self.run(async move |database| {
            let (address, subjects) = (parse_address(address), subjects(&request)?);
            let discard =
                database.store.write_for(Purpose::Freeing, database.settings.durability, |transaction| {
                    let peers = Peers::load(transaction, address.as_ref())?;
                    for subject in &subjects {
                        unless_missed(refused::discard(database, transaction, subject, &peers, all))?;
                    }
                    Ok(JsValue::UNDEFINED)
                });
            discard.await
        })
    }

    #[wasm_bindgen(js_name = forgetPeer, unchecked_return_type = "Promise<void>")]
    pub fn forget_peer(&self, address: String) -> Promise {
        self.run(async move |database| {
            let Some(address) = parse_address(Some(address)) else { return Ok(JsValue::UNDEFINED) };
            let forget =
                database.store.write_for(Purpose::Freeing, database.settings.durability, |transaction| {
                    sync::forget_peer(database, transaction, &address)
                });
            forget.await.map(|()| JsValue::UNDEFINED)
        })
    }

    /// Says how far a revision of a plain document has got, as `{ shared, isPrivate }`: the latest revision up to it that
    /// a peer has had, and whether no peer can have any after that.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn exposure(&self, id: String, rev: String) -> Promise {
        self.read(move |_, snapshot| Ok(sync::exposure(snapshot, &id, &Rev::parse(&rev)?)?.into()))
    }

    /// Resolves to whether each subject is gone. With `wholeScope`, the request is part of forgetting its scope.
    #[wasm_bindgen(unchecked_return_type = "Promise<boolean[]>")]
    pub fn evict(&self, request: String) -> Promise {
        self.run(async move |database| {
            let is_whole_scope = options(&request)?.flag("wholeScope")?;
            Ok(flags(sync::evict_as(database, &subjects(&request)?, is_whole_scope).await?))
        })
    }

    /// The ids of the evicted documents, or of the evicted items of a collection and scope.
    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn evicted(&self, collection: Option<String>, scope: String) -> Promise {
        self.read_rows(move |_, snapshot, rows| {
            for subject in refetch::evicted(snapshot)? {
                match (&subject, &collection) {
                    (Subject::Document(id), None) => rows.push(&json::quote(id)),
                    (Subject::Item(id), Some(name)) if id.collection == *name && id.scope == scope => {
                        rows.push(&json::quote(&id.id))
                    }
                    _ => {}
                }
            }
            Ok(String::new())
        })
    }

    /// Resolves to whether each subject is off the device, and so will be fetched.
    #[wasm_bindgen(unchecked_return_type = "Promise<boolean[]>")]
    pub fn refetch(&self, request: String) -> Promise {
        self.run(async move |database| Ok(flags(refetch::want(database, &subjects(&request)?).await?)))
    }
}

/// Reads `{ ids }` of documents, or with `collection` and `scope` of items.
fn subjects(request: &str) -> Result<Vec<Subject>> {
    let request = options(request)?;
    let (collection, scope) = (request.string("collection")?, request.string("scope")?.unwrap_or_default());
    let subject = |id: &str| match collection {
        None => Ok(Subject::Document(id.to_owned())),
        Some(collection) => ItemId::new(scope, collection, id).map(Subject::Item),
    };
    request.strings("ids")?.unwrap_or_default().into_iter().map(subject).gather()
}

fn flags(flags: Vec<bool>) -> JsValue {
    flags.into_iter().map(JsValue::from).collect::<Array>().into()
}
