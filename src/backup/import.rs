//! Reads documents from a file: an export, plain documents, or a saved reply.

use super::replies::{Place, documents_in};
use crate::collections::Gather;
use crate::database::{Database, File};
use crate::documents::{self, Document, Origin, Outcome, local};
use crate::error::{ErrorKind, Result};
use crate::items::{IncomingRecord, RecordId, receive};
use crate::store::{Transaction, unless_missed};

/// A batch that has been checked, and can be written.
#[derive(Default)]
pub struct Import {
    /// Starts the ids of documents that have none. It names the file and the batch, so a second import adds none again.
    id_prefix: String,
    /// Those that name their revision, and keep it.
    revisions: Vec<Document>,
    new_documents: Vec<Document>,
    pub records: Vec<IncomingRecord>,
}

impl Import {
    pub fn new(id_prefix: String) -> Self {
        Self { id_prefix, ..Self::default() }
    }

    /// With `may_lack_files`, a stub stands for a file that is still on a server, as in an export of a lazy sync.
    /// `files` are those that were too large to leave in the text, which is then of one document.
    pub fn add(
        &mut self,
        database: &Database,
        text: &str,
        files: &[File],
        place: Place,
        may_lack_files: bool,
    ) -> Result<()> {
        for mut document in documents_in(text, place)? {
            files.iter().try_for_each(|file| file.fill(&mut document))?;
            self.add_document(database, document, may_lack_files)?;
        }
        Ok(())
    }

    fn add_document(
        &mut self,
        database: &Database,
        mut document: Document,
        may_lack_files: bool,
    ) -> Result<()> {
        let stub = document.body.attachments.iter().find(|file| file.content.is_none());
        if let Some(stub) = stub.filter(|_| !may_lack_files || document.rev().is_none()) {
            let message =
                format!("The attachment `{}` has no data. Make the dump with attachments=true.", stub.name);
            return Err(ErrorKind::MissingStub.because(message));
        }
        if document.id.is_empty() {
            document.id = format!("{}{:08x}", self.id_prefix, self.document_count());
        }
        match (document.rev(), RecordId::parse(&document.id)) {
            _ if local::is_local_id(&document.id) => {
                local::check(&document)?;
                document.path.clear();
                self.new_documents.push(document);
            }
            (None, _) => {
                database.check_plain_id(&document.id)?;
                self.new_documents.push(document);
            }
            (Some(_), Some(record)) => self.records.push(IncomingRecord::of_document(record, document)),
            (Some(_), None) => self.revisions.push(document),
        }
        Ok(())
    }

    pub fn document_count(&self) -> usize {
        self.revisions.len() + self.new_documents.len()
    }

    /// Returns the new documents that were not written, because their ids are taken.
    pub fn write(&self, database: &Database, transaction: &mut Transaction) -> Result<Vec<Outcome>> {
        let ids: Vec<&str> =
            self.revisions.iter().chain(&self.new_documents).map(|document| &*document.id).gather();
        let mut editor = database.editor(transaction, &ids)?;
        for revisions in self.revisions.chunk_by(|left, right| left.id == right.id) {
            unless_missed(editor.graft_all(revisions, Origin::IMPORT))?;
        }
        let mut outcomes = documents::write(&mut editor, &self.new_documents, true)?;
        editor.finish();
        receive::store(&database.items, transaction, Origin::IMPORT, &self.records)?;
        outcomes.retain(|outcome| outcome.result.is_err());
        Ok(outcomes)
    }
}
