//! Another Settee database as the peer of a push. Syncing two databases is a push each way.

use std::rc::Rc;

use crate::collections::Gather;
use crate::database::Database;
use crate::documents::{Content, ContentKey, Document, Entry, Origin, Rev, Spool, Spooled};
use crate::error::Result;
use crate::host::LocalFuture;
use crate::items::transfers::Deletion;
use crate::items::{IncomingRecord, ItemId, RecordId, Refusal, Verdict, receive};
use crate::store::{Durability, Operation, Purpose, Snapshot, Step, Store, unless_missed};
use crate::sync::end_to_end;
use crate::sync::peer::{Diff, Missing, Peer, Receipt, Revision};
use crate::sync::pull::ingest::{Cursor, Incoming};
use crate::sync::session::answers::Answers;
use crate::sync::state::peer_state::{Address, PeerState};

pub struct LocalPeer<'a> {
    pub database: &'a Database,
    /// The database that pushes.
    pub source: Address,
}

impl LocalPeer<'_> {
    fn diff(&self, snapshot: &Snapshot, id: &str, mut revs: Vec<Rev>) -> Result<Diff> {
        if let Some(record) = RecordId::parse(id) {
            let news = receive::select_new(snapshot, Origin::IMPORT, &[IncomingRecord::new(record, revs)])?;
            return Ok(Diff {
                revs: news.into_iter().flat_map(|record| record.wanted).gather(),
                ..Diff::default()
            });
        }
        let tree = Entry::load(snapshot, id)?.unwrap_or_default().tree;
        revs.retain(|rev| tree.get(rev).is_none());
        Ok(Diff { revs, possible_ancestors: tree.leaves().iter().map(|leaf| leaf.rev.clone()).gather() })
    }

    /// What can be stored of the documents, and a verdict on each.
    fn admit(&self, snapshot: &Snapshot, sent: &[Document]) -> Result<(Incoming, Vec<Verdict>)> {
        let (mut verdicts, mut documents, mut records) = (Vec::new(), Vec::new(), Vec::new());
        for document in sent {
            if RecordId::parse(&document.id).is_some() {
                end_to_end::check(self.database, snapshot)?;
            }
            let Some(resolved) = unless_missed(Self::resolve_files(snapshot, document))? else { continue };
            verdicts.push(resolved.as_ref().err().cloned().map_or(Verdict::Accepted, Verdict::Refused));
            match (resolved, RecordId::parse(&document.id)) {
                (Ok(document), None) => documents.push(document),
                (Ok(document), Some(record)) if !document.deleted => {
                    records.push(IncomingRecord::of_document(record, document))
                }
                _ => {}
            }
        }
        Ok((Incoming::new(documents, records), verdicts))
    }

    fn store<'a>(&'a self, sent: &'a [Document]) -> Operation<'a, Receipt> {
        let (database, answers) = (self.database, Rc::new(Answers::default()));
        // Strict, because the source will never offer these again.
        database.store.write_in_steps(Purpose::Data, Durability::Strict, move |snapshot| {
            let ((mut incoming, mut verdicts), mut cursor) = (self.admit(snapshot, sent)?, Cursor::default());
            incoming.answers = answers.clone();
            Ok(Box::new(move |transaction| {
                let tag = PeerState::load_or_create(transaction, &self.source, database.host())?.tag;
                let has_more =
                    matches!(incoming.step(database, transaction, tag, &mut cursor)?, Step::Continue);
                Ok(Step::unless(has_more, || Receipt::of(std::mem::take(&mut verdicts))))
            }))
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
    fn unknown<'a>(&'a self, revisions: &'a [Revision]) -> LocalFuture<'a, Result<Missing>> {
        Box::pin(self.database.store.read(move |snapshot| {
            let mut missing = Missing::default();
            for same in revisions.chunk_by(|left, right| left.0 == right.0) {
                let diff = self.diff(snapshot, &same[0].0, same.iter().map(|(_, rev)| rev.clone()).gather());
                *missing.of_document(&same[0].0) = unless_missed(diff)?.unwrap_or_default();
            }
            Ok(missing)
        }))
    }

    /// It is asked before records are deleted. A database forgets covered records itself and ignores their
    /// tombstones, so there is nothing to guard.
    fn unserved<'a>(&'a self, _: &'a [Revision]) -> LocalFuture<'a, Result<Missing>> {
        Box::pin(std::future::ready(Ok(Missing::default())))
    }

    fn write<'a>(&'a self, sent: &'a [Document]) -> LocalFuture<'a, Result<Receipt>> {
        Box::pin(async {
            let mut documents = sent.to_vec();
            end_to_end::decrypt(self.database, &mut documents).await?;
            self.store(&documents).await
        })
    }

    fn write_large<'a>(
        &'a self,
        source: &'a Store,
        document: &'a Document,
        files: &'a [ContentKey],
    ) -> LocalFuture<'a, Result<Receipt>> {
        Box::pin(async move {
            let (target, mut sent) = (&self.database.store, [document.clone()]);
            let spool = |file| Spool::for_download(&document.id, file);
            for file in &document.body.attachments {
                let Some(key) = file.content.as_ref().filter(|key| files.contains(key)) else { continue };
                let pieces = source.read(|snapshot| key.pieces(snapshot)).await?;
                let copied = target.read(|snapshot| spool(file).pieces(snapshot)).await?.len();
                for (number, piece) in pieces.iter().enumerate().skip(copied) {
                    let bytes = source.read(|snapshot| piece.read_unless_freed(snapshot)).await?;
                    let (piece, now) =
                        (Content { key: piece.clone(), bytes, spooled: None }, self.database.host().now());
                    target
                        .write(Durability::Relaxed, |transaction| {
                            spool(file).add(transaction, number, &piece, now)
                        })
                        .await?;
                }
                let spooled = Spooled { length: file.length, digest: file.digest.clone(), pieces };
                sent[0].contents.push(Content {
                    key: key.clone(),
                    bytes: Default::default(),
                    spooled: Some(Rc::new(spooled)),
                });
            }
            let receipt = self.write(&sent).await?;
            target
                .write(Durability::Relaxed, |transaction| Spool::release_downloads(transaction, document))
                .await?;
            Ok(receipt)
        })
    }

    /// It is asked before blobs are deleted, and a database ignores their tombstones.
    fn has_news<'a>(&'a self, _: &'a ItemId, _: &'a Deletion) -> LocalFuture<'a, Result<bool>> {
        Box::pin(std::future::ready(Ok(false)))
    }
}
