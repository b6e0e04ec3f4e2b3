//! What a push needs from the place that it writes to.

use crate::collections::Map;
use crate::documents::{ContentKey, Document, Rev};
use crate::error::Result;
use crate::host::LocalFuture;
use crate::items::transfers::Deletion;
use crate::items::{ItemId, Verdict};
use crate::store::Store;

/// A document's id, and one of its revisions.
pub type Revision = (String, Rev);

/// An error from any of these is an unknown outcome. Revisions of one document must be given together.
pub trait Peer {
    /// Those of the revisions that it has never heard of.
    fn unknown<'a>(&'a self, revisions: &'a [Revision]) -> LocalFuture<'a, Result<Missing>>;

    /// Those of the revisions that are not the live winners of their documents.
    fn unserved<'a>(&'a self, revisions: &'a [Revision]) -> LocalFuture<'a, Result<Missing>>;

    fn write<'a>(&'a self, documents: &'a [Document]) -> LocalFuture<'a, Result<Receipt>>;

    /// As `write`, for one document whose `files` are too large for memory, and are read from `source` piece by piece.
    fn write_large<'a>(
        &'a self,
        source: &'a Store,
        document: &'a Document,
        files: &'a [ContentKey],
    ) -> LocalFuture<'a, Result<Receipt>>;

    /// Whether it has a change of the item that the deletion does not take into account.
    fn has_news<'a>(&'a self, id: &'a ItemId, deletion: &'a Deletion) -> LocalFuture<'a, Result<bool>>;
}

/// Revisions that a peer lacks, by document.
#[derive(Default)]
pub struct Missing(Map<String, Diff>);

#[derive(Default)]
pub struct Diff {
    pub revs: Vec<Rev>,
    /// The peer's leaves that may be ancestors of those.
    pub possible_ancestors: Vec<Rev>,
}

impl Missing {
    pub fn of_document(&mut self, id: &str) -> &mut Diff {
        self.0.entry(id.to_owned()).or_default()
    }

    pub fn includes(&self, id: &str, rev: &Rev) -> bool {
        self.0.get(id).is_some_and(|diff| diff.revs.contains(rev))
    }

    pub fn is_empty(&self) -> bool {
        self.0.values().all(|diff| diff.revs.is_empty())
    }

    /// The generation of the newest ancestor of the document that the peer has named, or 0.
    pub fn known_generation(&self, document: &Document) -> u64 {
        let named = self.0.get(&document.id).map_or(&[][..], |diff| &diff.possible_ancestors);
        document.path.iter().find(|rev| named.contains(rev)).map_or(0, |rev| rev.generation)
    }
}

/// What came of a write.
pub struct Receipt {
    /// One for each document.
    pub verdicts: Vec<Verdict>,
    /// Who something was refused to, if another login might fare better.
    pub identity: Option<String>,
}

impl Receipt {
    pub fn of(verdicts: Vec<Verdict>) -> Self {
        Self { verdicts, identity: None }
    }
}
