//! Running a sync, and the names of peers.

use std::rc::Rc;

use futures_lite::future::or;
use js_sys::{Function, Promise};
use serde::Serialize;
use tokio::sync::watch;
use wasm_bindgen::prelude::*;

use super::convert::{Failure, options, promise, to_js};
use super::engine::Engine;
use crate::browser::{JsRemote, RemoteHandle, RetryHandle};
use crate::error::{Error, ErrorKind, Result};
use crate::json::Options;
use crate::sync::{Activity, Address, Endpoint, Filter, Phase, Replicator, Selection, SyncOptions};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export interface Activity {
  phase: 'connecting' | 'pulling' | 'listening' | 'offline' | 'unauthorized';
  error?: Failure;
  address?: string;
  pulled: number;
  pushed: number;
  remaining: number;
  downloaded: number;
  toDownload: number;
  uploaded: number;
  toUpload: number;
}

export interface PushFilter {
  /** Whether a document may go, or else why that cannot be said. */
  judge(json: string): boolean | string;
}
"#;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "PushFilter")]
    pub type PushFilter;
    #[wasm_bindgen(method)]
    fn judge(this: &PushFilter, json: &str) -> JsValue;
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ActivityReport<'a> {
    phase: &'static str,
    error: Option<Failure<'a>>,
    address: Option<String>,
    pulled: f64,
    pushed: f64,
    remaining: f64,
    downloaded: f64,
    to_download: f64,
    uploaded: f64,
    to_upload: f64,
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
        downloaded: activity.downloads.done as f64,
        to_download: activity.downloads.remaining as f64,
        uploaded: activity.uploads.done as f64,
        to_upload: activity.uploads.remaining as f64,
    })
}

#[wasm_bindgen(js_name = addressOf)]
pub fn address_of(url: &str) -> String {
    hex::encode(Address::of_url(url).0)
}

/// Whether two syncs, given by their settings, could push the same write.
#[wasm_bindgen(js_name = pushesOverlap)]
pub fn pushes_overlap(left: &str, right: &str) -> std::result::Result<bool, Error> {
    let route = |settings| Selection::of_push(&options(settings)?).map(|selection| selection.route);
    Ok(route(left)?.overlaps(&route(right)?))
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

    pub fn reconnect(&self) {
        self.replicator.reconnect();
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

impl Engine {
    /// The push's filter is its selector and its function together.
    pub(super) fn selection(&self, options: &Options, function: Option<PushFilter>) -> Result<Selection> {
        let selector = options.get("push").and_then(|push| push.get("selector"));
        let of_items = selector.map(|selector| self.tools.item_selector(selector)).transpose()?;
        let selector = selector.map(|selector| self.tools.selector(selector)).transpose()?;
        let is_filtered = selector.is_some() || function.is_some();
        let filter: Filter = Rc::new(move |json, is_item| {
            let selector = if is_item { &of_items } else { &selector };
            if selector.as_ref().is_some_and(|selector| !selector.matches(json)) {
                return Ok(false);
            }
            let answer = function.as_ref().map_or(JsValue::TRUE, |function| function.judge(json));
            answer
                .as_bool()
                .ok_or_else(|| ErrorKind::BadArgument.because(answer.as_string().unwrap_or_default()))
        });
        Ok(Selection { filter: is_filtered.then_some(filter), ..Selection::of_push(options)? })
    }

    fn replication(
        &self,
        peer: Endpoint,
        retries: RetryHandle,
        settings: &str,
        filter: Option<PushFilter>,
    ) -> Result<Replication> {
        let options = options(settings)?;
        let options =
            SyncOptions { selection: self.selection(&options, filter)?, ..SyncOptions::parse(&options)? };
        let replicator = Replicator::new(self.database.clone(), peer, options, retries.into_policy())?;
        Ok(Replication { replicator: Rc::new(replicator), stops: watch::Sender::new(0) })
    }
}

#[wasm_bindgen]
impl Engine {
    #[wasm_bindgen(js_name = replicateRemote)]
    pub fn replicate_remote(
        &self,
        remote: RemoteHandle,
        retries: RetryHandle,
        settings: &str,
        filter: Option<PushFilter>,
    ) -> std::result::Result<Replication, Error> {
        self.replication(Endpoint::Remote(Rc::new(JsRemote(remote))), retries, settings, filter)
    }

    #[wasm_bindgen(js_name = replicateLocal)]
    pub fn replicate_local(
        &self,
        other: &Engine,
        retries: RetryHandle,
        settings: &str,
        filter: Option<PushFilter>,
    ) -> std::result::Result<Replication, Error> {
        self.replication(Endpoint::Local(other.database.clone()), retries, settings, filter)
    }

    /// What other databases know this one by.
    pub fn address(&self) -> String {
        hex::encode(Address::of_database(self.database.store.instance()).0)
    }
}
