//! Which scopes there are, and what is in them.

use js_sys::Promise;
use wasm_bindgen::prelude::*;

use super::convert::options;
use super::engine::Engine;
use crate::collections::Gather;
use crate::items::maintain;
use crate::store::Step;

#[wasm_bindgen]
impl Engine {
    /// The rows are `{ collection, scope, id }`: one item of each collection and scope that has any.
    #[wasm_bindgen(js_name = oneOfEachScope, unchecked_return_type = "Promise<string[]>")]
    pub fn one_of_each_scope(&self) -> Promise {
        self.list(|_, _| {
            let mut job = maintain::one_of_each_scope();
            Ok(Box::new(move |snapshot, rows| {
                let Step::Done(ids) = job(snapshot)? else { return Ok(Step::Continue) };
                ids.iter().for_each(|id| rows.push(&id.describe().finish()));
                Ok(Step::Done(String::new()))
            }))
        })
    }

    /// Lists the items of `{ scopes }`.
    #[wasm_bindgen(js_name = listScopes, unchecked_return_type = "Promise<string[]>")]
    pub fn list_scopes(&self, request: String) -> Promise {
        self.list(move |_, _| {
            let request = options(&request)?;
            let scopes = request.strings("scopes")?.unwrap_or_default();
            Ok(maintain::list_scopes(scopes.into_iter().map(str::to_owned).gather()))
        })
    }
}
