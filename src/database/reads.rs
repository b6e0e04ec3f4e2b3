//! What a transaction has read, which must still be so when it commits.

use super::Database;
use crate::collections::Gather;
use crate::crdt::format::Name;
use crate::documents::{Entry, local};
use crate::error::{ErrorKind, Result};
use crate::items::{ItemId, RecordId};
use crate::json::{self, Members, Options};
use crate::store::Snapshot;

/// With no version or revision, it was absent.
pub enum Read {
    Item(ItemId, Option<Vec<Name>>),
    Document(String, Option<String>),
}

impl Read {
    /// Reads an array of `{ collection, scope, id, version }` and `{ id, rev }`.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        json::elements(text)?.into_iter().map(Self::parse).gather()
    }

    fn parse(text: &str) -> Result<Self> {
        let read = Options::parse(text, ErrorKind::BadRequest)?;
        let id = read.string("id")?.unwrap_or_default();
        Ok(match read.string("collection")? {
            Some(collection) => Self::Item(
                ItemId::new(read.string("scope")?.unwrap_or_default(), collection, id)?,
                read.strings("version")?.map(|ids| ids.into_iter().map(Name::from).gather()),
            ),
            None => Self::Document(id.to_owned(), read.string("rev")?.map(str::to_owned)),
        })
    }
}

fn current_rev(snapshot: &Snapshot, id: &str) -> Result<Option<String>> {
    if local::is_local_id(id) {
        let Some(document) = local::get(snapshot, id)? else { return Ok(None) };
        return Ok(Members::parse(&document)?.string("_rev").map(|rev| rev.into_owned()));
    }
    Ok(Entry::load(snapshot, id)?.and_then(|entry| Some(entry.live_winner()?.rev.to_string())))
}

impl Database {
    pub(super) fn check_read(&self, snapshot: &Snapshot, read: &Read) -> Result<()> {
        match read {
            Read::Item(id, version) => self.items.check_read(snapshot, id, version.as_deref()),
            // A change record is never edited.
            Read::Document(id, rev)
                if RecordId::parse(id).is_some() || current_rev(snapshot, id)? == *rev =>
            {
                Ok(())
            }
            Read::Document(id, _) => {
                Err(ErrorKind::Overtaken
                    .because(format!("The document `{id}` was changed by another write.")))
            }
        }
    }
}
