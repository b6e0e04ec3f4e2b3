//! Reads the files of documents and items.

use js_sys::{Array, Promise, Uint8Array};
use wasm_bindgen::prelude::*;

use super::convert::{optional_rev, options};
use super::engine::Engine;
use super::items::{item_id, version};
use crate::browser::{Fetch, SessionHandle};
use crate::database::Database;
use crate::error::ErrorKind;
use crate::items::files;
use crate::sync;

#[wasm_bindgen]
impl Engine {
    /// The type and bytes of `{ id, rev, name }`, or of `{ collection, scope, id, version, name }`. A file that is
    /// not here is fetched through `session`, or with none fails as `missing_stub`.
    #[wasm_bindgen(unchecked_return_type = "Promise<[string, Uint8Array<ArrayBuffer>]>")]
    pub fn file(&self, request: String, session: Option<SessionHandle>) -> Promise {
        self.run(async move |database| {
            let request = options(&request)?;
            let (id, name) =
                (request.string("id")?.unwrap_or_default(), request.string("name")?.unwrap_or_default());
            let rev = optional_rev(request.string("rev")?.map(str::to_owned))?;
            let found = database.store.read(|snapshot| {
                let (id, rev, stub) = match request.get("collection") {
                    Some(_) => files::find(
                        &database.items,
                        snapshot,
                        &item_id(&request)?,
                        name,
                        version(&request)?.as_deref(),
                    )?,
                    None => Database::attachment(snapshot, id, rev.as_ref(), name)
                        .map(|(rev, stub)| (id.to_owned(), rev, stub))?,
                };
                let content = match &stub.content {
                    Some(key) => Ok(key.read(snapshot)?),
                    None => Err(ErrorKind::MissingStub.because(format!(
                        "The file `{name}` is still on the server. Start a sync, so that it can be fetched."
                    ))),
                };
                Ok((id, rev, stub, content))
            });
            let (id, rev, stub, mut content) = found.await?;
            if let Some(session) = session.filter(|_| content.is_err()) {
                content = sync::fetch_file(database, Fetch::transport(session), &id, &rev, &stub).await;
            }
            Ok(Array::of2(&stub.content_type.into(), &Uint8Array::from(&content?.bytes[..])).into())
        })
    }
}
