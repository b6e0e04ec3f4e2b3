//! Plain documents.

use js_sys::{Function, Promise};
use wasm_bindgen::prelude::*;

use super::convert::{Upload, optional_rev, options};
use super::engine::Engine;
use crate::collections::Gather;
use crate::documents::{self, AllDocsQuery, ChangesQuery, Document, GetOptions, Outcome, Rev, merge};
use crate::error::{ErrorKind, Result};
use crate::json::{self, Json, Members, Options};
use crate::store::Durability;

#[wasm_bindgen]
impl Engine {
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn get(&self, id: String, query: Option<String>) -> Promise {
        self.read(move |database, snapshot| {
            let query = query.as_ref().map_or(Ok(GetOptions::default()), |query| {
                GetOptions::parse(&options(query)?, database.settings.revs_limit)
            })?;
            Ok(documents::get(snapshot, &id, &query)?.into())
        })
    }

    /// For the package's own local documents, which are mostly absent. Making an error for that would be slow.
    #[wasm_bindgen(js_name = getLocal, unchecked_return_type = "Promise<string | undefined>")]
    pub fn get_local(&self, id: String) -> Promise {
        self.read(move |_, snapshot| Ok(documents::local::get(snapshot, &id)?.into()))
    }

    #[wasm_bindgen(js_name = bulkGet, unchecked_return_type = "Promise<string[]>")]
    pub fn bulk_get(&self, request: String) -> Promise {
        self.list(move |database, _| documents::bulk_get(&options(&request)?, database.settings.revs_limit))
    }

    /// Answers a `_bulk_docs` request, for the development server, which holds change records as plain documents.
    /// The bodies stay text throughout. With `is_single` it lists a success too, and rejects on a failure.
    #[wasm_bindgen(js_name = bulkDocs, unchecked_return_type = "Promise<string>")]
    pub fn bulk_docs(&self, request: String, is_single: bool) -> Promise {
        self.run(async move |database| {
            let request = Members::parse(&request)?;
            let new_edits = request.get("new_edits") != Some("false");
            let documents =
                database.parse_plain(request.get("docs").unwrap_or_default(), Vec::new(), new_edits)?;
            let write = database.store.write(Durability::Relaxed, |transaction| {
                database.write_plain(transaction, &documents, new_edits)
            });
            let mut outcomes = write.await?;
            if let ([Outcome { result: Err(error), .. }], true) = (&outcomes[..], is_single) {
                return Err(error.clone());
            }
            outcomes.retain(|outcome| is_single || new_edits || outcome.result.is_err());
            Ok(json::array(outcomes.iter().map(Outcome::to_json)).into())
        })
    }

    #[wasm_bindgen(js_name = allDocs, unchecked_return_type = "Promise<string[]>")]
    pub fn all_docs(&self, query: String, bare_documents: bool) -> Promise {
        self.list(move |_, _| {
            let mut query = AllDocsQuery::parse(&Options::parse(&query, ErrorKind::QueryParse)?)?;
            query.bare_documents = bare_documents;
            Ok(documents::all_docs(query))
        })
    }

    /// `filter` judges a revision by its JSON, after the selector.
    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn changes(&self, query: String, filter: Option<Function>) -> Promise {
        let tools = self.tools.clone();
        self.list(move |_, snapshot| {
            let options = options(&query)?;
            let mut query = ChangesQuery::parse(&options)?;
            if let Some(selector) = options.get("selector") {
                let selector = tools.selector(selector)?;
                query.filters.push(Box::new(move |leaf| selector.matches(leaf)));
            }
            if let Some(filter) = filter.clone() {
                query.filters.push(Box::new(move |leaf| {
                    filter.call1(&JsValue::UNDEFINED, &leaf.into()) == Ok(JsValue::TRUE)
                }));
            }
            documents::changes(snapshot, query)
        })
    }

    #[wasm_bindgen(js_name = revsDiff, unchecked_return_type = "Promise<string[]>")]
    pub fn revs_diff(&self, offer: String) -> Promise {
        self.list(move |_, _| documents::revs_diff(Json::parse(&offer)?))
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn conflicts(&self) -> Promise {
        self.list(|_, _| Ok(documents::conflicts()))
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn dispute(&self, id: String) -> Promise {
        self.read_rows(move |_, snapshot, _| merge::dispute(snapshot, &id))
    }

    /// Resolves to the new revision.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn resolve(&self, seen: Vec<String>, result: String) -> Promise {
        self.run(async move |database| {
            let seen: Vec<Rev> = seen.iter().map(|rev| Rev::parse(rev)).gather::<Result<_>>()?;
            Ok(database.resolve(&seen, &Document::parse(&result)?).await?.to_string().into())
        })
    }

    /// With no file, removes the attachment. Resolves to the new revision.
    #[wasm_bindgen(js_name = changeAttachment, unchecked_return_type = "Promise<string>")]
    pub fn change_attachment(
        &self,
        id: String,
        rev: Option<String>,
        name: String,
        file: Option<Upload>,
    ) -> Promise {
        self.run(async move |database| {
            let file = file.as_ref().map(Upload::to_file).transpose()?;
            Ok(database
                .change_attachment(&id, optional_rev(rev)?, &name, file.as_ref())
                .await?
                .to_string()
                .into())
        })
    }

    /// Resolves to a JSON array of the revisions removed.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn purge(&self, id: String, rev: Option<String>) -> Promise {
        self.run(async move |database| {
            let removed = database.purge(&id, optional_rev(rev)?.as_ref()).await?;
            Ok(documents::rev_list(removed.iter().rev()).into())
        })
    }
}
