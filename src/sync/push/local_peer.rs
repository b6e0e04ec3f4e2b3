//! Another Settee database as the peer of a push. Syncing two databases is a push each way.

use crate::collections::Map;
use crate::database::Database;
use crate::documents::{Document, Entry, Origin, Rev};
use crate::error::Result;
use crate::host::LocalFuture;
use crate::items::{IncomingRecord, Items, Refusal};
use crate::store::{Durability, Snapshot, unless_missed};
use crate::sync::peer::{Answer, Missing, Peer};
use crate::sync::pull::ingest::ingest;
use crate::sync::state::peer_state::{Address, PeerState};

pub struct LocalPeer<'a> {
    pub database: &'a Database,
    /// The database that pushes.
    pub source: Address,
}

impl LocalPeer<'_> {
    fn lack(&self, snapshot: &Snapshot, id: &str, revs: Vec<Rev>) -> Result<Missing> {
        if let Some(record) = self.database.record_id(id) {
            let news = Items::sift(snapshot, Origin::IMPORT, &[IncomingRecord::new(record, revs)])?;
            return Ok(Missing {
                revs: news.into_iter().flat_map(|incoming| incoming.wanted).collect(),
                ..Missing::default()
            });
        }
        let tree = Entry::load(snapshot, id)?.unwrap_or_default().tree;
        let possible_ancestors = tree.leaves().iter().map(|leaf| leaf.rev.clone()).collect();
        Ok(Missing {
            revs: revs.into_iter().filter(|rev| tree.get(rev).is_none()).collect(),
            possible_ancestors,
        })
    }

    /// The document with its stubs pointed at files that are here, unless one is not.
    fn resolve_files(
        snapshot: &Snapshot,
        document: &Document,
    ) -> Result<std::result::Result<Document, Refusal>> {
        let mut document = document.clone();
        for file in &mut document.body.attachments {
            file.content.take_if(|key| !document.contents.iter().any(|content| content.key == *key));
        }
        if !document.body.attachments.is_empty()
            && let Some(entry) = Entry::load(snapshot, &document.id)?
        {
            entry.share_files(snapshot, &mut document)?;
        }
        let missing = document
            .body
            .attachments
            .iter()
            .find(|file| file.content.is_none())
            .map(|file| file.missing_stub(&document.id));
        Ok(missing.map_or(Ok(document), |error| {
            Err(Refusal { error: error.kind().name().to_owned(), reason: error.message().to_owned() })
        }))
    }
}

impl Peer for LocalPeer<'_> {
    fn lacking<'a>(
        &'a self,
        revisions: &'a [(String, Rev)],
    ) -> LocalFuture<'a, Result<Map<String, Missing>>> {
        Box::pin(self.database.store.read(move |snapshot| {
            let mut lacking = Map::default();
            for revisions in revisions.chunk_by(|left, right| left.0 == right.0) {
                let lack = self.lack(
                    snapshot,
                    &revisions[0].0,
                    revisions.iter().map(|(_, rev)| rev.clone()).collect(),
                );
                if let Some(lack) = unless_missed(lack)?.filter(|lack| !lack.revs.is_empty()) {
                    lacking.insert(revisions[0].0.clone(), lack);
                }
            }
            Ok(lacking)
        }))
    }

    /// It is asked before records are deleted. A database forgets covered records itself and ignores their
    /// tombstones, so there is nothing to guard.
    fn serves<'a>(&'a self, revisions: &'a [(String, Rev)]) -> LocalFuture<'a, Result<Vec<bool>>> {
        Box::pin(std::future::ready(Ok(vec![true; revisions.len()])))
    }

    fn write<'a>(&'a self, sent: &'a [Document]) -> LocalFuture<'a, Result<Vec<Answer>>> {
        // Strict, because the source will never offer these again.
        Box::pin(self.database.store.write(Durability::Strict, move |transaction| {
            let (mut verdicts, mut documents, mut records) = (Vec::new(), Vec::new(), Vec::new());
            for document in sent {
                let Some(resolved) = unless_missed(Self::resolve_files(transaction, document))? else {
                    continue;
                };
                let refused = resolved.as_ref().err().map(|refusal| Answer::Refused(refusal.clone(), None));
                verdicts.push(refused.unwrap_or(Answer::Stored));
                match (resolved, self.database.record_id(&document.id)) {
                    (Ok(document), None) => documents.push(document),
                    (Ok(document), Some(record)) if !document.deleted => {
                        records.push(IncomingRecord::of_document(record, document))
                    }
                    _ => {}
                }
            }
            transaction.require_loaded()?;
            let tag = PeerState::load_or_create(transaction, &self.source, self.database.host())?.tag;
            ingest(self.database, transaction, tag, &documents, &records)?;
            Ok(verdicts)
        }))
    }
}
