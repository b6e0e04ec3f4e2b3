//! Export, import, checking and recovering.

use std::cell::RefCell;
use std::rc::Rc;

use js_sys::Promise;
use wasm_bindgen::prelude::*;
use xxhash_rust::xxh64::xxh64;

use super::convert::{Upload, promise};
use super::engine::Engine;
use super::sync::parse_address;
use crate::backup::{self, ExportPosition, Import, Place};
use crate::database::Database;
use crate::documents::Outcome;
use crate::json::{self, ObjectWriter};
use crate::sync::Unsent;

#[wasm_bindgen]
pub struct Export(Rc<(Rc<Database>, RefCell<ExportPosition>)>);

#[wasm_bindgen]
impl Export {
    /// The next text, or undefined at the end. With an address, only what that peer has yet to take.
    #[wasm_bindgen(unchecked_return_type = "Promise<Uint8Array<ArrayBuffer> | undefined>")]
    pub fn next(&self, address: Option<String>) -> Promise {
        let export = self.0.clone();
        promise(async move {
            let ((database, position), address) = (&*export, parse_address(address));
            let step = database.store.read_in_steps(|snapshot| {
                let unsent = match &address {
                    Some(address) => Some(Unsent::load(snapshot, address)?),
                    None => None,
                };
                backup::export_lines(database, snapshot, position.borrow().clone(), unsent)
            });
            let Some((lines, next)) = step.await? else { return Ok(JsValue::UNDEFINED) };
            position.replace(next);
            Ok(js_sys::Uint8Array::from(lines.as_bytes()).into())
        })
    }
}

#[wasm_bindgen]
impl Engine {
    pub fn export(&self) -> Export {
        Export(Rc::new((self.database.clone(), RefCell::default())))
    }

    /// Checks entries, and with `write` stores them. Resolves to the JSON of `{ documents, records, digest, skipped }`.
    /// `places` has 0 for an entry at the top, 1 in a list and 2 in a reply's rows. An error's message starts
    /// with the number of the line at fault. The `files` belong to the last entry.
    #[expect(clippy::too_many_arguments)]
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn import(
        &self,
        entries: Vec<String>,
        lines: Vec<u32>,
        places: Vec<u32>,
        files: Vec<Upload>,
        may_lack_files: bool,
        write: bool,
        id_prefix: String,
    ) -> Promise {
        self.run(async move |database| {
            let mut import = Import::new(id_prefix);
            let digest = entries.iter().fold(0, |digest, entry| xxh64(entry.as_bytes(), digest));
            let (files, count) = (Upload::to_files(&files)?, entries.len());
            for (index, ((entry, line), place)) in entries.into_iter().zip(lines).zip(places).enumerate() {
                let files = if index + 1 == count { &files[..] } else { &[] };
                let place = [Place::Top, Place::List, Place::Rows][place.min(2) as usize];
                import.add(database, &entry, files, place, may_lack_files).map_err(|error| {
                    let (further, message) =
                        json::syntax_fault(&entry).unwrap_or((0, error.message().to_owned()));
                    error.kind().because(format!("Line {}: {message}", u64::from(line) + further as u64))
                })?;
            }
            let skipped = match write {
                true => {
                    database
                        .store
                        .write(database.settings.durability, |transaction| {
                            import.write(database, transaction)
                        })
                        .await?
                }
                false => Vec::new(),
            };
            let mut reply = ObjectWriter::default();
            reply
                .number("documents", (import.document_count() - skipped.len()) as u64)
                .string("digest", &digest.to_string())
                .number("records", import.records.len() as u64);
            Ok(reply.raw("skipped", &json::array(skipped.iter().map(Outcome::to_json))).finish().into())
        })
    }

    /// Tells apart the files that are imported beside their entries.
    pub fn digest(&self, bytes: &[u8]) -> String {
        xxh64(bytes, 0).to_string()
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn check(&self) -> Promise {
        self.run(async |database| Ok(database.check().await?.into()))
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn rebuild(&self) -> Promise {
        self.run(async |database| database.rebuild().await.map(|()| JsValue::UNDEFINED))
    }

    /// Starts afresh after `database_deleted`. It fails with that again if the app destroyed the database.
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn recover(&self) -> Promise {
        self.run(async |database| database.store.recover().await.map(|()| JsValue::UNDEFINED))
    }
}
