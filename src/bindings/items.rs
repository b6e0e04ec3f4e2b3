//! Reads of items. Their writes go through [`Engine::write`].

use js_sys::{JsString, Promise};
use wasm_bindgen::prelude::*;

use super::convert::{options, text_of};
use super::engine::Engine;
use crate::collections::Gather;
use crate::crdt::format::Name;
use crate::error::Result;
use crate::items::{self, ItemId, Items, ListQuery};
use crate::json::Options;

/// Reads `{ collection, scope, id }`.
pub(super) fn item_id(request: &Options) -> Result<ItemId> {
    let part = |name| Ok(request.string(name)?.unwrap_or_default());
    let [scope, collection, id]: [Result<&str>; 3] = ["scope", "collection", "id"].map(part);
    ItemId::new(scope?, collection?, id?)
}

pub(super) fn version(request: &Options) -> Result<Option<Vec<Name>>> {
    change_ids(request, "version")
}

fn change_ids(request: &Options, name: &'static str) -> Result<Option<Vec<Name>>> {
    Ok(request.strings(name)?.map(|ids| ids.into_iter().map(Name::from).gather()))
}

/// Merges the records of the item that `{ collection, scope, id, version, withChanges, since }` names. It needs no
/// database.
#[wasm_bindgen(js_name = mergeRecords)]
pub fn merge_records(request: &str, records: &JsString) -> Result<String> {
    let request = options(request)?;
    let version = version(&request)?.unwrap_or_default();
    let (with_changes, since) = (request.flag("withChanges")?, change_ids(&request, "since")?);
    items::merge_records(item_id(&request)?, &text_of(records)?, &version, with_changes, since.as_deref())
}

#[wasm_bindgen]
impl Engine {
    #[wasm_bindgen(js_name = getItem, unchecked_return_type = "Promise<string | undefined>")]
    pub fn get_item(&self, request: String) -> Promise {
        self.read(move |database, snapshot| {
            let request = options(&request)?;
            Ok(database.items.get(snapshot, &item_id(&request)?, version(&request)?.as_deref())?.into())
        })
    }

    #[wasm_bindgen(js_name = allItems, unchecked_return_type = "Promise<string[]>")]
    pub fn all_items(&self, collection: String, query: String) -> Promise {
        self.list(move |_, _| Ok(ListQuery::parse(&collection, &options(&query)?)?.into_job()))
    }

    #[wasm_bindgen(js_name = itemChanges, unchecked_return_type = "Promise<string[]>")]
    pub fn item_changes(&self, collection: String, since: f64, limit: usize) -> Promise {
        self.read_rows(move |_, snapshot, rows| {
            Items::changes(snapshot, &collection, since as u64, limit, rows).map(|()| String::new())
        })
    }

    /// With a `version`, lists only the changes that it lacks.
    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn history(&self, request: String) -> Promise {
        self.read_rows(move |database, snapshot, rows| {
            let request = options(&request)?;
            let (id, after) = (item_id(&request)?, version(&request)?.unwrap_or_default());
            database.items.history(snapshot, &id, &after, rows).map(|()| String::new())
        })
    }

    /// Reads the deltas of the embedded document `name`, apart from those that are `known`.
    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn deltas(&self, request: String) -> Promise {
        self.read_rows(move |database, snapshot, rows| {
            let request = options(&request)?;
            let (name, known) = (request.string("name")?, request.strings("known")?);
            database.items.deltas(
                snapshot,
                &item_id(&request)?,
                name.unwrap_or_default(),
                &known.unwrap_or_default(),
                rows,
            )
        })
    }

    #[wasm_bindgen(js_name = itemConflicts, unchecked_return_type = "Promise<string[]>")]
    pub fn item_conflicts(&self, request: String) -> Promise {
        self.read_rows(move |database, snapshot, rows| {
            database.items.conflicts(snapshot, &item_id(&options(&request)?)?, rows).map(|()| String::new())
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn problems(&self) -> Promise {
        self.list(|database, _| Ok(database.items.problems()))
    }
}
