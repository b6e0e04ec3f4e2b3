//! The app's writes. Each call is one commit.

use super::files::File;
use super::{Database, Read};
use crate::collections::Gather;
use crate::documents::{self, Document, Origin, Outcome, Rev, merge};
use crate::error::{ErrorKind, Result};
use crate::items::{Edit, IncomingRecord, RecordId, receive};
use crate::json::{self, RowWriter};
use crate::store::{Transaction, unless_missed};

/// Documents and item edits that commit together.
#[derive(Default)]
pub struct Batch {
    pub documents: Vec<Document>,
    /// Whether documents become new revisions, or are stored under the ones that they name.
    pub new_edits: bool,
    /// Whether one document's conflict fails them all.
    pub all_or_nothing: bool,
    pub edits: Vec<Edit>,
    pub reads: Vec<Read>,
    records: Vec<IncomingRecord>,
}

impl Database {
    /// Reads a JSON array of documents. Each of `files` is attached to the one at its index.
    pub fn parse_documents(&self, text: &str, files: Vec<File>, new_edits: bool) -> Result<Batch> {
        let mut batch =
            Batch { new_edits, documents: self.parse_plain(text, files, new_edits)?, ..Batch::default() };
        if !new_edits {
            for document in std::mem::take(&mut batch.documents) {
                match RecordId::parse(&document.id) {
                    Some(record) => batch.records.push(IncomingRecord::of_document(record, document)),
                    None => batch.documents.push(document),
                }
            }
        }
        Ok(batch)
    }

    /// As [`Database::parse_documents`], but it takes none of them for a change record.
    pub fn parse_plain(&self, text: &str, files: Vec<File>, new_edits: bool) -> Result<Vec<Document>> {
        let mut documents: Vec<Document> =
            json::objects(text)?.iter().map(Document::from_members).gather::<Result<_>>()?;
        for file in files {
            if let Some(document) = documents.get_mut(file.index) {
                file.attach_to(document)?;
            }
        }
        for document in &mut documents {
            if !new_edits
                && (document.id.is_empty() || document.rev().is_none())
                && !documents::local::is_local_id(&document.id)
            {
                return Err(ErrorKind::BadRequest
                    .because("With `new_edits: false`, every document needs an `_id` and a `_rev`."));
            }
            if document.id.is_empty() {
                document.id = self.new_id();
            }
        }
        Ok(documents)
    }

    /// Stores plain documents, whatever their ids. A server holds change records in this way.
    pub fn write_plain(
        &self,
        transaction: &mut Transaction,
        documents: &[Document],
        new_edits: bool,
    ) -> Result<Vec<Outcome>> {
        let ids: Vec<&str> = documents.iter().map(|document| &*document.id).gather();
        let mut editor = self.editor(transaction, &ids)?;
        let outcomes = documents::write(&mut editor, documents, new_edits)?;
        editor.finish();
        self.idle_pushes.offer_written(transaction).map(|()| outcomes)
    }

    /// Returns what became of each document, and writes the result of each edit to `edited`.
    pub fn apply(
        &self,
        transaction: &mut Transaction,
        batch: &Batch,
        edited: &mut RowWriter<'_>,
    ) -> Result<Vec<Outcome>> {
        for read in &batch.reads {
            unless_missed(self.check_read(transaction, read))?;
        }
        transaction.require_loaded()?;
        let mut outcomes = Vec::new();
        if !batch.documents.is_empty() {
            batch.documents.iter().try_for_each(|document| self.check_plain_id(&document.id))?;
            outcomes = self.write_plain(transaction, &batch.documents, batch.new_edits)?;
        }
        if let Some(error) =
            outcomes.iter().filter(|_| batch.all_or_nothing).find_map(|outcome| outcome.result.as_ref().err())
        {
            return Err(error.clone());
        }
        if !batch.records.is_empty() {
            receive::store(&self.items, transaction, Origin::IMPORT, &batch.records)?;
        }
        self.items.edit(transaction, &batch.edits, edited)?;
        Ok(outcomes)
    }

    pub fn check_plain_id(&self, id: &str) -> Result<()> {
        match RecordId::parse(id) {
            Some(_) => Err(ErrorKind::BadRequest
                .because(format!("Illegal id `{id}`: ids of this form belong to change records."))),
            None => Ok(()),
        }
    }

    /// Settles a document's conflict with `result`, provided that its contenders are still `seen`.
    pub async fn resolve(&self, seen: &[Rev], result: &Document) -> Result<Rev> {
        let resolve = self.store.write(self.settings.durability, |transaction| {
            let ids = [&*result.id];
            let mut editor = self.editor(transaction, &ids)?;
            let rev = merge::resolve(&mut editor, seen, result)?;
            editor.finish();
            Ok(rev)
        });
        resolve.await
    }
}
