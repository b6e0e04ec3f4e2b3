//! What has changed in items, when, and by whom.

use js_sys::{Function, Promise};
use wasm_bindgen::prelude::*;

use super::convert::options;
use super::engine::Engine;
use super::items::{item_id, version};
use crate::collections::Gather;
use crate::crdt::format::Name;
use crate::error::Result;
use crate::items::{ItemId, changes, diff, info, trash};

#[wasm_bindgen]
impl Engine {
    /// Reads `{ collection, scope, ids }`. An item that has no info gives null.
    #[wasm_bindgen(js_name = itemInfo, unchecked_return_type = "Promise<string[]>")]
    pub fn item_info(&self, request: String) -> Promise {
        self.read_rows(move |database, snapshot, rows| {
            let request = options(&request)?;
            let (scope, collection) = (request.string("scope")?, request.string("collection")?);
            let id = |id| ItemId::new(scope.unwrap_or_default(), collection.unwrap_or_default(), id);
            let ids: Vec<_> =
                request.strings("ids")?.unwrap_or_default().into_iter().map(id).gather::<Result<_>>()?;
            for found in info::read(&database.items, snapshot, &ids)? {
                rows.push(&found.map_or(Ok("null".to_owned()), |found| found.to_json())?);
            }
            Ok(String::new())
        })
    }

    #[wasm_bindgen(js_name = collectionChanges, unchecked_return_type = "Promise<string[]>")]
    pub fn collection_changes(&self, collection: String, query: String) -> Promise {
        self.list(move |_, snapshot| changes::list(snapshot, collection.clone(), &options(&query)?))
    }

    #[wasm_bindgen(js_name = removedItems, unchecked_return_type = "Promise<string[]>")]
    pub fn removed_items(&self, collection: String, query: String) -> Promise {
        self.list(move |database, _| trash::list(&database.items, &collection, &options(&query)?))
    }

    /// Reads `{ collection, scope, id, from, version }`.
    #[wasm_bindgen(js_name = itemDiff, unchecked_return_type = "Promise<string[]>")]
    pub fn item_diff(
        &self,
        request: String,
        #[wasm_bindgen(unchecked_param_type = "UpgradeCode | undefined")] upgrade: Option<Function>,
    ) -> Promise {
        self.read_rows(move |database, snapshot, rows| {
            let request = options(&request)?;
            let from: Vec<Name> =
                request.strings("from")?.unwrap_or_default().into_iter().map(Name::from).gather();
            let upgrade =
                |item: &str| upgrade.as_ref()?.call1(&JsValue::UNDEFINED, &item.into()).ok()?.as_string();
            let (id, to) = (item_id(&request)?, version(&request)?);
            diff::write(&database.items, snapshot, &id, [Some(&from), to.as_deref()], &upgrade, rows)
                .map(|()| String::new())
        })
    }
}
