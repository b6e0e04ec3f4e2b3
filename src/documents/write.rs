//! Writes a batch of documents, each succeeding or failing alone, as `_bulk_docs` does.

use super::editor::Editor;
use super::local::{self, is_local_id};
use super::rev::Rev;
use super::tree::Origin;
use super::wire::Document;
use crate::error::{ErrorKind, Result};
use crate::json::ObjectWriter;
use crate::store::unless_missed;

pub struct Outcome {
    pub id: String,
    pub result: Result<Rev>,
}

impl Outcome {
    pub fn to_json(&self) -> String {
        let mut out = ObjectWriter::with_capacity(96);
        match &self.result {
            Ok(rev) => rev.write_json(out.flag("ok", true).string("id", &self.id).member("rev")),
            Err(error) => {
                _ = out
                    .string("id", &self.id)
                    .string("error", error.kind().name())
                    .string("reason", error.message())
                    .number("status", error.kind().status().unwrap_or(500).into())
            }
        };
        out.finish()
    }
}

/// With `new_edits`, each document becomes a new revision. Without, it is stored under the one that it names.
pub fn write(editor: &mut Editor<'_>, documents: &[Document], new_edits: bool) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::with_capacity(documents.len());
    // A stub may stand for a file of the revision before it, so those with files go one by one.
    let is_bare = |document: &Document| {
        !new_edits && document.body.attachments.is_empty() && !is_local_id(&document.id)
    };
    for run in documents.chunk_by(|left, right| left.id == right.id && is_bare(left) && is_bare(right)) {
        let [document] = run else {
            unless_missed(editor.graft_all(run, Origin::IMPORT))?;
            outcomes.extend(
                run.iter().map(|revision| Outcome {
                    id: revision.id.clone(),
                    result: Ok(revision.path[0].clone()),
                }),
            );
            continue;
        };
        let result = match (is_local_id(&document.id), new_edits) {
            (true, _) => local::put(editor.transaction, document, new_edits),
            (false, true) => editor.edit(document),
            (false, false) => import(editor, document, Origin::IMPORT).map(|(rev, _)| rev),
        };
        match result {
            Err(error) if error.kind() == ErrorKind::Miss => {}
            Err(error) if !matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound) => {
                return Err(error);
            }
            result => outcomes.push(Outcome { id: document.id.clone(), result }),
        }
    }
    editor.transaction.require_loaded()?;
    Ok(outcomes)
}

/// Stores a revision from elsewhere, whose stubs must stand for files that are here.
/// Returns the revision, and whether it changed anything.
pub fn import(editor: &mut Editor<'_>, document: &Document, origin: Origin) -> Result<(Rev, bool)> {
    let mut document = document.clone();
    if let Some(entry) = editor.entry(&document.id) {
        entry.share_files(editor.transaction, &mut document)?;
    }
    if let Some(stub) = document.body.attachments.iter().find(|attachment| attachment.content.is_none()) {
        return Err(stub.missing_stub(&document.id));
    }
    let changed = editor.graft(&document, origin)?;
    Ok((document.path.swap_remove(0), changed))
}
