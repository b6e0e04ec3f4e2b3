//! Offers a peer the leaves of plain documents, and takes in its verdicts.

use crate::collections::{Map, Set};
use crate::documents::{Document, Rev};
use crate::error::Result;
use crate::items::{Refusal, Verdict};
use crate::sync::push::upload::{Outgoing, Uploader};
use crate::sync::state::refused::RefusedDocument;

/// What became of the documents of a batch.
pub struct Pushed {
    pub taken: usize,
    pub refused: Vec<RefusedDocument>,
    pub postponed: Set<String>,
}

/// The documents that a peer has not taken whole.
#[derive(Default)]
struct Leftovers {
    refused: Map<String, (Refusal, Vec<Document>)>,
    postponed: Set<String>,
}

impl Uploader<'_> {
    /// Each leaf comes with whether the peer may have it already.
    pub async fn push_documents(&self, leaves: &[(Document, bool)]) -> Result<Pushed> {
        let missing = self.missing(leaves).await?;
        // A tombstone may close a branch whose edits a live leaf has taken in. It goes only once that is there.
        let live: Set<String> = missing
            .iter()
            .filter(|leaf| !leaf.document.deleted)
            .map(|leaf| leaf.document.id.clone())
            .collect();
        let (mut second, first): (Vec<_>, Vec<_>) =
            missing.into_iter().partition(|leaf| leaf.document.deleted && live.contains(&leaf.document.id));
        let mut left = Leftovers::default();
        self.send_wave(&first, &mut left).await?;
        second.retain(|Outgoing { document, .. }| match left.refused.get_mut(&document.id) {
            Some((_, leaves)) => {
                leaves.push(document.clone());
                false
            }
            None => !left.postponed.contains(&document.id),
        });
        self.send_wave(&second, &mut left).await?;

        let Leftovers { refused, postponed } = left;
        let ids = first.iter().map(|leaf| &*leaf.document.id);
        let taken: Set<&str> =
            ids.filter(|id| !refused.contains_key(*id) && !postponed.contains(*id)).collect();
        Ok(Pushed { taken: taken.len(), refused: self.describe(refused).await?, postponed })
    }

    async fn missing(&self, leaves: &[(Document, bool)]) -> Result<Vec<Outgoing>> {
        let asked: Vec<_> = leaves
            .iter()
            .filter(|(_, must_ask)| *must_ask)
            .map(|(leaf, _)| (leaf.id.clone(), leaf.path[0].clone()))
            .collect();
        let lacking = self.peer.lacking(&asked).await?;
        let outgoing = |(leaf, must_ask): &(Document, bool)| {
            let lack = lacking.get(&leaf.id);
            let ancestors = lack
                .iter()
                .flat_map(|lack| &lack.possible_ancestors)
                .filter(|ancestor| leaf.path.contains(ancestor));
            let known_generation = ancestors.map(|ancestor| ancestor.generation).max().unwrap_or(0);
            (!must_ask || lack.is_some_and(|lack| lack.revs.contains(&leaf.path[0])))
                .then(|| Outgoing { document: leaf.clone(), known_generation })
        };
        Ok(leaves.iter().filter_map(outgoing).collect())
    }

    async fn send_wave(&self, wave: &[Outgoing], left: &mut Leftovers) -> Result<()> {
        for (Outgoing { document, .. }, verdict) in wave.iter().zip(self.upload(wave).await?) {
            match verdict {
                Verdict::Taken => {}
                Verdict::Refused(refusal) => left
                    .refused
                    .entry(document.id.clone())
                    .or_insert((refusal, Vec::new()))
                    .1
                    .push(document.clone()),
                Verdict::Postponed => _ = left.postponed.insert(document.id.clone()),
            }
        }
        Ok(())
    }

    /// Asks how much of each refused branch the peer has, so that `discard` can roll back to that offline.
    async fn describe(&self, refused: Map<String, (Refusal, Vec<Document>)>) -> Result<Vec<RefusedDocument>> {
        let leaves = refused.values().flat_map(|(_, leaves)| leaves);
        let ancestors: Vec<(String, Rev)> =
            leaves.flat_map(|leaf| leaf.path[1..].iter().map(|rev| (leaf.id.clone(), rev.clone()))).collect();
        let lacking = self.peer.lacking(&ancestors).await?;
        let branch = |leaf: &Document| {
            let is_known = |rev: &&Rev| lacking.get(&leaf.id).is_none_or(|lack| !lack.revs.contains(rev));
            (leaf.path[0].clone(), leaf.path[1..].iter().find(is_known).cloned())
        };
        let peer = self.session.tag;
        Ok(refused
            .into_iter()
            .map(|(id, (refusal, leaves))| RefusedDocument {
                id,
                peer,
                refusal,
                is_waived: false,
                branches: leaves.iter().map(branch).collect(),
            })
            .collect())
    }
}
