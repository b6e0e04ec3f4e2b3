//! Reads the files of documents and items, and takes in large ones, a piece at a time.

use js_sys::{Function, Promise, Uint8Array};
use wasm_bindgen::prelude::*;

use super::convert::{optional_rev, options};
use super::engine::Engine;
use super::items::{item_id, version};
use crate::browser::{Fetch, SessionHandle};
use crate::database::Database;
use crate::documents::{Content, Spool};
use crate::error::{ErrorKind, Result};
use crate::items::files::{self, FileSource};
use crate::json::Options;
use crate::store::{Durability, Purpose, Snapshot};
use crate::sync;

/// The file's type, and the attachments that make it up.
fn find(database: &Database, snapshot: &Snapshot, request: &Options) -> Result<(String, Vec<FileSource>)> {
    let (id, name) = (request.string("id")?.unwrap_or_default(), request.string("name")?.unwrap_or_default());
    if request.get("collection").is_some() {
        return files::find(
            &database.items,
            snapshot,
            &item_id(request)?,
            name,
            version(request)?.as_deref(),
        );
    }
    let rev = optional_rev(request.string("rev")?.map(str::to_owned))?;
    let (rev, attachment) = Database::attachment(snapshot, id, rev.as_ref(), name)?;
    Ok((attachment.content_type.clone(), vec![FileSource { id: id.to_owned(), rev, attachment, blob: None }]))
}

#[wasm_bindgen]
impl Engine {
    /// Gives `take` the pieces of `{ id, rev, name }`, or of `{ collection, scope, id, version, name }`, and resolves to
    /// the file's type. What is not here is fetched through `session`, or with none fails as `missing_stub`.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn file(
        &self,
        request: String,
        session: Option<SessionHandle>,
        #[wasm_bindgen(unchecked_param_type = "(piece: Uint8Array<ArrayBuffer>) => void")] take: Function,
    ) -> Promise {
        self.run(async move |database| {
            let (request, store) = (options(&request)?, &database.store);
            let transport = session.map(Fetch::transport);
            let (content_type, sources) = store.read(|snapshot| find(database, snapshot, &request)).await?;
            for source in sources {
                let key = match (&source.attachment.content, &transport) {
                    (Some(key), _) => key.clone(),
                    (None, Some(transport)) => sync::fetch_file(database, transport.clone(), &source).await?,
                    (None, None) => {
                        return Err(ErrorKind::MissingStub.because(format!(
                            "The file `{}` is still on the server. Start a sync, so that it can be fetched.",
                            request.string("name")?.unwrap_or_default()
                        )));
                    }
                };
                for piece in store.read(|snapshot| key.pieces(snapshot)).await? {
                    let bytes = store.read(|snapshot| piece.read_unless_freed(snapshot)).await?;
                    let _ = take.call1(&JsValue::UNDEFINED, &Uint8Array::from(&bytes[..]));
                }
            }
            Ok(content_type.into())
        })
    }

    /// Stores one piece of a large file that is being written.
    #[wasm_bindgen(js_name = addToSpool, unchecked_return_type = "Promise<void>")]
    pub fn add_to_spool(&self, name: String, number: usize, bytes: Vec<u8>) -> Promise {
        self.run(async move |database| {
            let (spool, piece, now) =
                (Spool::for_write(&name), Content::new(bytes.into())?, database.host().now());
            let add = database
                .store
                .write(Durability::Relaxed, |transaction| spool.add(transaction, number, &piece, now));
            add.await.map(|()| JsValue::UNDEFINED)
        })
    }

    /// Resolves to the receipt that an `Upload` gives for the file.
    #[wasm_bindgen(js_name = finishSpool, unchecked_return_type = "Promise<Uint8Array>")]
    pub fn finish_spool(&self, name: String, length: usize) -> Promise {
        self.run(async move |database| {
            let spool = Spool::for_write(&name);
            let content =
                database.store.read_in_steps(|snapshot| spool.finish(snapshot, length as u64)).await?;
            Ok(Uint8Array::from(&content.to_receipt()[..]).into())
        })
    }

    /// With no name, it releases all that are abandoned. `is_writing` says whether any tab is writing a file.
    #[wasm_bindgen(js_name = releaseSpools, unchecked_return_type = "Promise<void>")]
    pub fn release_spools(&self, name: Option<String>, is_writing: Option<bool>) -> Promise {
        self.run(async move |database| {
            let release =
                database.store.write_for(Purpose::Freeing, Durability::Relaxed, |transaction| match &name {
                    Some(name) => Spool::for_write(name).release(transaction),
                    None => Spool::sweep(transaction, database.host().now(), is_writing),
                });
            release.await.map(|()| JsValue::UNDEFINED)
        })
    }
}
