//! What a push needs from the place that it writes to.

use crate::collections::Map;
use crate::documents::{Document, Rev};
use crate::error::{Error, Result};
use crate::host::LocalFuture;
use crate::items::Refusal;

/// What a peer lacks of one document.
#[derive(Default)]
pub struct Missing {
    pub revs: Vec<Rev>,
    /// Its leaves that may be ancestors of those.
    pub possible_ancestors: Vec<Rev>,
}

/// What became of one document of a write.
#[derive(Clone)]
pub enum Answer {
    Stored,
    /// With who it was refused to, if another login might fare better.
    Refused(Refusal, Option<String>),
    /// Something went wrong that is no judgement of it.
    Failed(Error),
}

pub trait Peer {
    /// Revisions of one document must be given together. Documents that lack nothing are left out.
    fn lacking<'a>(&'a self, revisions: &'a [(String, Rev)])
    -> LocalFuture<'a, Result<Map<String, Missing>>>;

    /// For each revision, whether it is the live winner of its document.
    fn serves<'a>(&'a self, revisions: &'a [(String, Rev)]) -> LocalFuture<'a, Result<Vec<bool>>>;

    fn write<'a>(&'a self, documents: &'a [Document]) -> LocalFuture<'a, Result<Vec<Answer>>>;
}

impl dyn Peer + '_ {
    pub async fn knows(&self, revisions: &[(String, Rev)]) -> Result<Vec<bool>> {
        let lacking = self.lacking(revisions).await?;
        Ok(revisions
            .iter()
            .map(|(id, rev)| lacking.get(id).is_none_or(|lack| !lack.revs.contains(rev)))
            .collect())
    }
}
