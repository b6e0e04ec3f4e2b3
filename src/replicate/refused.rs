//! The durable list of plain documents that a peer would not take. Items keep theirs with their records.

use bytes::Bytes;

use super::REFUSED;
use super::link::Link;
use crate::codec::{Decoder, Encoder, key_number};
use crate::database::Database;
use crate::document::{Origin, Rev};
use crate::error::{Error, Result};
use crate::json::{ObjectWriter, RowWriter};
use crate::merge::{Items, Refusal};
use crate::store::{KeyRange, Scan, Snapshot, Transaction};

pub struct RefusedDocument {
    pub id: String,
    pub peer: Origin,
    pub refusal: Refusal,
    /// Each leaf that the peer lacks, with the newest ancestor that it has.
    pub branches: Vec<(Rev, Option<Rev>)>,
}

fn key(id: &str, peer: Origin) -> Bytes {
    Encoder::default().text(id).raw(&peer.0.to_be_bytes()).finish()
}

impl RefusedDocument {
    pub(super) fn save(&self, transaction: &mut Transaction) {
        let mut out = Encoder::default();
        out.text(&self.refusal.error).text(&self.refusal.reason).count(self.branches.len());
        for (leaf, base) in &self.branches {
            leaf.encode(&mut out);
            out.flag(base.is_some());
            base.iter().for_each(|base| base.encode(&mut out));
        }
        transaction.put(REFUSED, key(&self.id, self.peer), out.finish());
    }

    pub(super) fn delete(&self, transaction: &mut Transaction) {
        transaction.delete(REFUSED, key(&self.id, self.peer));
    }

    fn decode((key, stored): &(Bytes, Bytes)) -> Result<Self> {
        let input = &mut Decoder::new(stored);
        Ok(Self {
            id: Decoder::new(key).text()?.to_owned(),
            peer: Origin(key_number(key)?),
            refusal: Refusal { error: input.text()?.to_owned(), reason: input.text()?.to_owned() },
            branches: input.list(|input| {
                Ok((Rev::decode(input)?, if input.flag()? { Some(Rev::decode(input)?) } else { None }))
            })?,
        })
    }
}

/// Lists a document of the server's that this device cannot store, so that the pull can go on past it.
pub(super) fn note_unreadable(transaction: &mut Transaction, id: &str, peer: Origin, error: &Error) {
    let refusal = Refusal {
        error: error.kind().name().to_owned(),
        reason: format!("This device cannot store the server's document. {}", error.message()),
    };
    RefusedDocument { id: id.to_owned(), peer, refusal, branches: Vec::new() }.save(transaction);
}

async fn in_range(snapshot: &Snapshot, range: KeyRange) -> Result<Vec<RefusedDocument>> {
    Scan::new(REFUSED, range).all(snapshot).await?.iter().map(RefusedDocument::decode).collect()
}

pub(super) async fn documents(snapshot: &Snapshot) -> Result<Vec<RefusedDocument>> {
    in_range(snapshot, KeyRange::ALL).await
}

pub(super) async fn of_document(snapshot: &Snapshot, id: &str) -> Result<Vec<RefusedDocument>> {
    in_range(snapshot, KeyRange::prefix(Encoder::default().text(id).written())).await
}

/// Writes `{ id, error, reason }` for each refused document, and the same with its changes for each item.
pub async fn list(database: &Database, snapshot: &Snapshot, rows: &mut RowWriter<'_>) -> Result<()> {
    let mut write = |row: &mut ObjectWriter, refusal: &Refusal| {
        rows.push(&row.string("error", &refusal.error).string("reason", &refusal.reason).finish())
    };
    for refused in documents(snapshot).await?.chunk_by(|left, right| left.id == right.id) {
        write(ObjectWriter::default().string("id", &refused[0].id), &refused[0].refusal);
    }
    for refused in database.items.refused(snapshot).await? {
        write(refused.id.describe().raw("changes", &refused.changes), &refused.refusal);
    }
    Ok(())
}

/// Takes a document off the list. It is offered again, or with `discard` rolled back to what the peer has.
pub async fn settle(
    database: &Database,
    transaction: &mut Transaction,
    id: &str,
    discard: bool,
) -> Result<()> {
    let (refusals, ids) = (of_document(transaction, id).await?, [id]);
    let mut editor = database.editor(transaction, &ids).await?;
    for refused in refusals {
        refused.delete(editor.transaction);
        if !discard {
            editor.touch(id).await?;
        }
        for (leaf, base) in refused.branches.iter().filter(|_| discard) {
            let tree = editor.entry(id).map(|entry| entry.tree.clone()).unwrap_or_default();
            // A later edit on top of the refused one goes with it. What came from another peer stays.
            for own in
                tree.leaves().into_iter().filter(|own| matches!(own.origin, Origin::HERE | Origin::IMPORT))
            {
                if tree.ancestry(own).any(|node| node.rev == *leaf) {
                    let mut known = tree.ancestry(own).skip_while(|node| Some(&node.rev) != base.as_ref());
                    editor
                        .prune(id, &own.rev, known.find(|node| node.has_body).map(|node| &node.rev))
                        .await?;
                }
            }
        }
    }
    editor.finish();
    Ok(())
}

fn depends_on_login(refusal: &Refusal) -> bool {
    refusal.error == "forbidden" || refusal.error == "unauthorized"
}

/// Whether the peer has refused anything that it might take from another login.
pub(super) async fn any_by_login(snapshot: &Snapshot, link: &Link) -> Result<bool> {
    let by_login =
        |refused: &RefusedDocument| link.has_had(refused.peer) && depends_on_login(&refused.refusal);
    let by_peer = |(_, peers): &(_, Vec<Origin>)| peers.iter().any(|&peer| link.has_had(peer));
    Ok(documents(snapshot).await?.iter().any(by_login)
        || Items::refused_ids(snapshot).await?.iter().any(by_peer))
}

/// Queues all that the peer might take from another login.
pub(super) async fn offer_again(
    database: &Database,
    transaction: &mut Transaction,
    link: &Link,
) -> Result<()> {
    for refused in documents(transaction).await? {
        if link.has_had(refused.peer) && depends_on_login(&refused.refusal) {
            settle(database, transaction, &refused.id, false).await?;
        }
    }
    let refusers = Items::refused_ids(transaction).await?;
    for refused in database.items.refused(transaction).await? {
        let is_by_peer = refusers
            .iter()
            .any(|(id, peers)| *id == refused.id && peers.iter().any(|&peer| link.has_had(peer)));
        if is_by_peer && depends_on_login(&refused.refusal) {
            database.items.retry(transaction, &refused.id).await?;
        }
    }
    Ok(())
}
