//! Sync, and what depends on its state: the backlog, refusals, eviction and files left on a server.

use std::rc::Rc;

use futures_lite::future::or;
use js_sys::{Array, Function, Promise, Uint8Array};
use serde::Serialize;
use tokio::sync::{Mutex, watch};
use wasm_bindgen::prelude::*;

use super::convert::{Failure, optional_rev, options, promise, to_js};
use super::engine::Engine;
use super::items::{item_id, version};
use crate::browser::{JsRemote, RemoteHandle};
use crate::database::Database;
use crate::error::{Error, ErrorKind, Result};
use crate::merge::format::ItemId;
use crate::replicate::{
    self, Activity, Address, Backlog, Peer, Phase, Replicator, Route, SyncOptions, refused,
};

const FILE_TIMEOUT: u32 = 30_000;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export interface Activity {
  phase: 'connecting' | 'pulling' | 'listening' | 'offline' | 'unauthorized';
  error?: Failure & { status?: number };
  address?: string;
  pulled: number;
  pushed: number;
  remaining: number;
}

export interface Tally { pending: number; refused: number; oldest?: number }
"#;

#[derive(Serialize)]
struct ActivityReport<'a> {
    phase: &'static str,
    error: Option<Failure<'a>>,
    address: Option<String>,
    pulled: f64,
    pushed: f64,
    remaining: f64,
}

#[derive(Serialize)]
struct TallyReport {
    pending: f64,
    refused: f64,
    oldest: Option<f64>,
}

fn report(activity: &Activity) -> JsValue {
    let phase = match activity.phase {
        Phase::Connecting => "connecting",
        Phase::Pulling => "pulling",
        Phase::Listening => "listening",
        Phase::Offline => "offline",
        Phase::Unauthorized => "unauthorized",
    };
    let (error, address) = (
        activity.error.as_ref().map(Failure::from),
        activity.address.as_ref().map(|address| hex::encode(&address.0)),
    );
    to_js(&ActivityReport {
        phase,
        error,
        address,
        pulled: activity.pulled as f64,
        pushed: activity.pushed as f64,
        remaining: activity.remaining as f64,
    })
}

#[wasm_bindgen(js_name = addressOf)]
pub fn address_of(url: &str) -> String {
    hex::encode(Address::of_url(url).0)
}

pub(super) fn parse_address(address: Option<String>) -> Option<Address> {
    Some(Address(hex::decode(address?).ok()?.into()))
}

/// One sync with one peer. It can be run and stopped any number of times.
#[wasm_bindgen]
pub struct Replication {
    replicator: Rc<Replicator>,
    stops: watch::Sender<u64>,
}

#[wasm_bindgen]
impl Replication {
    /// Resolves to the last activity: when it is stopped, or unless `live`, when it is done.
    #[wasm_bindgen(unchecked_return_type = "Promise<Activity>")]
    pub fn run(
        &self,
        live: bool,
        #[wasm_bindgen(unchecked_param_type = "(activity: Activity) => void")] listener: Function,
    ) -> Promise {
        let (replicator, mut stops) = (self.replicator.clone(), self.stops.subscribe());
        promise(async move {
            let mut activity = replicator.activity.subscribe();
            let work =
                async { if live { Err(replicator.run_live().await) } else { replicator.run_once().await } };
            let reporting = async {
                while activity.changed().await.is_ok() {
                    let latest = report(&activity.borrow());
                    let _ = listener.call1(&JsValue::UNDEFINED, &latest);
                }
                Ok(())
            };
            let stopped = async { stops.changed().await.or(Ok(())) };
            or(stopped, or(reporting, work)).await?;
            Ok(report(&replicator.activity.borrow()))
        })
    }

    pub fn stop(&self) {
        self.stops.send_modify(|stops| *stops += 1);
    }

    pub fn wake(&self) {
        self.replicator.wake();
    }

    /// Resolves to true once the pull has caught up afresh, or to false if the run stops first.
    #[wasm_bindgen(unchecked_return_type = "Promise<boolean>")]
    pub fn check(&self) -> Promise {
        let (replicator, mut stops) = (self.replicator.clone(), self.stops.subscribe());
        promise(async move {
            let stopped = async { stops.changed().await.map_or(Ok(false), |()| Ok(false)) };
            Ok(or(stopped, async { replicator.check().await.map(|()| true) }).await?.into())
        })
    }
}

/// Counts what is unsent along one route.
#[wasm_bindgen]
pub struct Counter(Rc<(Rc<Database>, Route, Mutex<Backlog>)>);

#[wasm_bindgen]
impl Counter {
    #[wasm_bindgen(unchecked_return_type = "Promise<Tally>")]
    pub fn count(&self, address: Option<String>) -> Promise {
        let counter = self.0.clone();
        promise(async move {
            let (database, route, backlog) = &*counter;
            let address = parse_address(address);
            let tally = database
                .store
                .read(async |snapshot| backlog.lock().await.count(snapshot, address.as_ref(), route).await)
                .await?;
            Ok(to_js(&TallyReport {
                pending: tally.pending as f64,
                refused: tally.refused as f64,
                oldest: tally.oldest.map(|at| at as f64),
            }))
        })
    }
}

impl Engine {
    fn replication(&self, peer: Peer, settings: &str) -> Result<Replication> {
        let replicator =
            Replicator::new(self.database.clone(), peer, SyncOptions::parse(&options(settings)?)?)?;
        Ok(Replication { replicator: Rc::new(replicator), stops: watch::Sender::new(0) })
    }
}

#[wasm_bindgen]
impl Engine {
    #[wasm_bindgen(js_name = replicateRemote)]
    pub fn replicate_remote(
        &self,
        remote: RemoteHandle,
        settings: &str,
    ) -> std::result::Result<Replication, Error> {
        self.replication(Peer::Remote(Rc::new(JsRemote(remote))), settings)
    }

    #[wasm_bindgen(js_name = replicateLocal)]
    pub fn replicate_local(&self, other: &Engine, settings: &str) -> std::result::Result<Replication, Error> {
        self.replication(Peer::Local(other.database.clone()), settings)
    }

    /// What other databases know this one by.
    pub fn address(&self) -> String {
        hex::encode(Address::of_database(self.database.store.instance()).0)
    }

    pub fn counter(&self, settings: &str) -> std::result::Result<Counter, Error> {
        Ok(Counter(Rc::new((self.database.clone(), Route::parse(&options(settings)?)?, Mutex::default()))))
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

    /// The type and bytes of `{ id, rev, name }`, or of `{ collection, scope, id, version, name }`. A file that is
    /// not here is fetched from the first of `remotes` that has it.
    #[wasm_bindgen(unchecked_return_type = "Promise<[string, Uint8Array<ArrayBuffer>]>")]
    pub fn file(&self, request: String, remotes: Vec<RemoteHandle>) -> Promise {
        self.run(async move |database| {
            let request = options(&request)?;
            let (id, name) =
                (request.string("id")?.unwrap_or_default(), request.string("name")?.unwrap_or_default());
            let rev = optional_rev(request.string("rev")?.map(str::to_owned))?;
            let found = database.store.read(async |snapshot| {
                let (id, rev, stub) = match request.get("collection") {
                    Some(_) => {
                        database
                            .items
                            .file(snapshot, &item_id(&request)?, name, version(&request)?.as_deref())
                            .await?
                    }
                    None => Database::attachment(snapshot, id, rev.as_ref(), name)
                        .await
                        .map(|(rev, stub)| (id.to_owned(), rev, stub))?,
                };
                let content = match &stub.content {
                    Some(key) => Ok(key.read(snapshot).await?),
                    None => Err(ErrorKind::MissingStub.because(format!(
                        "The file `{name}` is still on the server. Start a sync, so that it can be fetched."
                    ))),
                };
                Ok((id, rev, stub, content))
            });
            let (id, rev, stub, mut content) = found.await?;
            for remote in remotes {
                if content.is_err() {
                    content =
                        replicate::fetch_file(database, &JsRemote(remote), FILE_TIMEOUT, &id, &rev, &stub)
                            .await;
                }
            }
            Ok(Array::of2(&stub.content_type.into(), &Uint8Array::from(&content?.bytes[..])).into())
        })
    }
}
