//! The app's writes of documents and items.

use js_sys::{JsString, Promise};
use wasm_bindgen::prelude::*;

use super::convert::{Pieces, Upload, text_of};
use super::engine::Engine;
use crate::collections::Gather;
use crate::crdt::fold::Edition;
use crate::database::{Database, Read};
use crate::documents::Outcome;
use crate::error::Result;
use crate::items::{Edit, EditKind};
use crate::json;
use crate::store::Purpose;

fn parse_edits(database: &Database, edits: &JsString, files: &[Upload]) -> Result<Vec<Edit>> {
    let (text, files) = (text_of(edits)?, Upload::to_files(files)?);
    let file = |index| files.iter().find(|file| file.index == index).map(|file| file.content.clone());
    let edits = json::elements(&text)?.into_iter().enumerate();
    edits.map(|(index, edit)| Edit::parse(edit, file(index), &|| database.new_id())).gather()
}

#[wasm_bindgen]
impl Engine {
    /// Commits documents and item edits together, if the `reads` still hold. The reply lists what became of the
    /// documents; the rows are the results of the edits.
    #[expect(clippy::too_many_arguments)]
    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn write(
        &self,
        documents: JsString,
        edits: JsString,
        files: Vec<Upload>,
        edit_files: Vec<Upload>,
        new_edits: bool,
        all_or_nothing: bool,
        reads: Option<String>,
    ) -> Promise {
        self.run(async move |database| {
            let documents = text_of(&documents)?;
            let mut batch = database.parse_documents(&documents, Upload::to_files(&files)?, new_edits)?;
            drop(documents);
            batch.all_or_nothing = all_or_nothing;
            batch.edits = parse_edits(database, &edits, &edit_files)?;
            batch.reads = reads.as_deref().map(Read::parse_all).transpose()?.unwrap_or_default();
            let erases = |edit: &Edit| matches!(edit.kind, EditKind::Erase);
            let only_frees =
                batch.documents.is_empty() && !batch.edits.is_empty() && batch.edits.iter().all(erases);
            let purpose = if only_frees { Purpose::Freeing } else { Purpose::Data };
            let write = database.store.write_for(purpose, database.settings.durability, |transaction| {
                let mut pieces = Pieces::default();
                let outcomes = database.apply(transaction, &batch, &mut pieces.rows)?;
                Ok(pieces.finish(&json::array(outcomes.iter().map(Outcome::to_json))))
            });
            write.await
        })
    }

    /// Answers as `write` would for these edits, and stores nothing.
    #[wasm_bindgen(js_name = tryEdits, unchecked_return_type = "Promise<string[]>")]
    pub fn try_edits(&self, edits: JsString, files: Vec<Upload>) -> Promise {
        self.read_rows(move |database, snapshot, rows| {
            let edits = parse_edits(database, &edits, &files)?;
            database.items.edit(&mut snapshot.scratch(), &edits, rows).map(|()| "[]".to_owned())
        })
    }

    /// Reads a text for its handle, which last read this edition of it.
    #[wasm_bindgen(js_name = readText, unchecked_return_type = "Promise<string[]>")]
    pub fn read_text(&self, edits: JsString, instance: f64, count: f64) -> Promise {
        let since = Edition { instance: (instance as u64).into(), edits: count as u64 };
        self.read_rows(move |database, snapshot, rows| {
            database.items.read_text(snapshot, &parse_edits(database, &edits, &[])?, &since, rows)
        })
    }
}
