//! Attachments, read and written as bytes.

use super::Database;
use crate::collections::Gather;
use crate::documents::{Attachment, Content, Document, Entry, Rev, check_id, local, missing};
use crate::error::Result;
use crate::store::Snapshot;

/// A file that is given beside the JSON of a write.
pub struct File {
    /// Which document or edit it belongs to.
    pub index: usize,
    pub name: String,
    pub content_type: String,
    pub content: Content,
}

impl File {
    /// Gives the bytes to an attachment that a document lists without them.
    pub fn fill(&self, document: &mut Document) -> Result<()> {
        for listed in document.body.attachments.iter_mut().filter(|listed| listed.name == self.name) {
            let filled = Attachment::new(&listed.name, &listed.content_type, &self.content)?;
            *listed = Attachment { revpos: listed.revpos, ..filled };
        }
        document.contents.push(self.content.clone());
        Ok(())
    }

    pub(super) fn attach_to(&self, document: &mut Document) -> Result<()> {
        document.body.attachments.retain(|attachment| attachment.name != self.name);
        document.body.attachments.push(Attachment::new(&self.name, &self.content_type, &self.content)?);
        document.contents.push(self.content.clone());
        Ok(())
    }
}

impl Database {
    /// Adds, replaces or with `None` removes an attachment. The rest of the body stays as it was received.
    pub async fn change_attachment(
        &self,
        id: &str,
        rev: Option<Rev>,
        name: &str,
        file: Option<&File>,
    ) -> Result<Rev> {
        check_id(id)?;
        self.check_plain_id(id)?;
        if local::is_local_id(id) {
            return Err(local::takes_no_files(id));
        }
        let change = self.store.write(self.settings.durability, |transaction| {
            let ids = [id];
            let mut editor = self.editor(transaction, &ids)?;
            let mut document =
                Document { id: id.to_owned(), path: rev.iter().cloned().gather(), ..Document::default() };
            if let Some((entry, node)) =
                editor.entry(id).and_then(|entry| Some((entry, entry.tree.get(rev.as_ref()?)?)))
            {
                document.body = entry.body(editor.transaction, node)?.unwrap_or_default();
            }
            let had_it = document.body.attachment(name).is_some();
            match file {
                Some(file) => file.attach_to(&mut document)?,
                None => document.body.attachments.retain(|attachment| attachment.name != name),
            }
            // The edit goes first, so that a stale revision is reported as such.
            let rev = editor.edit(&document)?;
            editor.finish();
            if had_it || file.is_some() { Ok(rev) } else { Err(missing()) }
        });
        change.await
    }

    /// An attachment of a revision, or with `None` of the winner, and that revision.
    pub fn attachment(
        snapshot: &Snapshot,
        id: &str,
        rev: Option<&Rev>,
        name: &str,
    ) -> Result<(Rev, Attachment)> {
        let entry = Entry::load(snapshot, id)?.ok_or_else(missing)?;
        let node = rev.map_or_else(|| entry.live_winner(), |rev| entry.tree.get(rev)).ok_or_else(missing)?;
        let body = entry.body(snapshot, node)?.ok_or_else(missing)?;
        Ok((node.rev.clone(), body.attachment(name).ok_or_else(missing)?.clone()))
    }
}
