//! Says which blobs are to be downloaded from a peer or deleted there, and takes in what came of that.

use bytes::Bytes;

use super::files::FileSource;
use super::id::{ItemId, RecordId, RecordKey};
use super::item::PeerStatus;
use super::payload::Payload;
use super::storage::Items;
use super::{DOOMED, DOWNLOADS};
use crate::collections::{Gather, Set};
use crate::crdt::format::Name;
use crate::documents::{Content, Document, Origin, Rev};
use crate::error::Result;
use crate::store::{KeyRange, Scan, Snapshot, Transaction};

const ITEMS_PER_READ: usize = 200;

/// The blobs that the next items after the key `after` need from the peer, and the key to go on from, if any.
pub fn next_downloads(
    items: &Items,
    snapshot: &Snapshot,
    peer: Origin,
    after: Bytes,
    is_carried: &dyn Fn(&ItemId) -> bool,
) -> Result<(Vec<FileSource>, Option<Bytes>)> {
    let rows = Scan::new(DOWNLOADS, KeyRange::after(after)).next(snapshot, ITEMS_PER_READ)?;
    let (keys, mut sources): (Vec<_>, _) = (rows.into_iter().map(|row| row.0).gather(), Vec::new());
    items.preload_keys(snapshot, &keys)?;
    for key in &keys {
        let Some(id) = Some(ItemId::from_key(key)?).filter(is_carried) else { continue };
        items.inspect_sealed(snapshot, &id, |item| {
            for key in item.downloads_from(peer) {
                let attachment = item.records[&key].blob_data().cloned();
                sources.extend(attachment.map(|attachment| FileSource {
                    id: id.record_id(&key.name),
                    blob: item.records[&key].blob().cloned(),
                    rev: key.rev,
                    attachment,
                }));
            }
        })?;
    }
    Ok((sources, keys.last().cloned()))
}

/// Stores the bytes of a blob that was pulled without them. Other bytes than its name promises make it unusable.
pub fn fill_blob(
    items: &Items,
    transaction: &mut Transaction,
    id: &RecordId,
    rev: &Rev,
    content: &Content,
) -> Result<()> {
    let key = RecordKey { name: id.name.clone(), rev: rev.clone() };
    let mut item = items.take_sealed(transaction, &id.item)?;
    if item.records.get(&key).is_some_and(|record| record.is_stub() && !record.is_doomed()) {
        item.unsaved.contents.push(content.clone());
        item.set_blob_content(&key, Some(&content.key));
        item.finish_reencrypting(&key, &*items.host);
        item.update();
        // Other peers can be given it at last.
        item.unsaved.news = true;
    }
    items.save(transaction, item).map(drop)
}

/// The next item after the key `after` that has doomed blobs on any peer.
pub fn next_doomed(snapshot: &Snapshot, after: Bytes) -> Result<Option<ItemId>> {
    let rows = Scan::new(DOOMED, KeyRange::after(after)).next(snapshot, 1)?;
    rows.first().map(|row| ItemId::from_key(&row.0)).transpose()
}

/// The blobs of one item to delete on a peer. That must wait while the peer has a change that this device lacks,
/// which may name one again.
#[derive(Default)]
pub struct Deletion {
    pub blobs: Vec<RecordKey>,
    records: Set<Name>,
    changes: Set<Name>,
}

impl Deletion {
    /// It has no blobs while the peer lacks something from here, which may be what removed them.
    pub fn of(items: &Items, snapshot: &Snapshot, id: &ItemId, peer: Origin) -> Result<Self> {
        items.inspect_sealed(snapshot, id, |item| {
            let is_level =
                !(item.owes(peer) || item.summary.incomplete) && item.summary.refused_by.is_empty();
            let blobs = item.keys(&|_, record| is_level && record.status(peer) == Some(&PeerStatus::Doomed));
            let mut deletion = Self { blobs, ..Self::default() };
            if !deletion.blobs.is_empty() {
                item.unseal();
                for (key, record) in &item.records {
                    deletion.records.insert(key.name.clone());
                    record.changes().iter().for_each(|change| _ = deletion.changes.insert(change.id.clone()));
                }
            }
            deletion
        })
    }

    /// Whether the record with this id may hold a change that this device lacks.
    pub fn must_read(&self, id: &str) -> bool {
        RecordId::parse(id)
            .is_some_and(|RecordId { name, .. }| !name.starts_with("blob-") && !self.records.contains(&name))
    }

    pub fn is_news(&self, record: &Document) -> bool {
        let Some((id, rev)) = RecordId::parse(&record.id).zip(record.rev()) else { return false };
        let payload = Payload::read(&RecordKey { name: id.name, rev: rev.clone() }, &record.body);
        let is_known = matches!(&payload, Payload::Changes(changes) if changes.iter().all(|change| self.changes.contains(&change.id)));
        !is_known && !record.deleted && !matches!(payload, Payload::Delta(_))
    }
}

/// Notes which doomed blobs the peer has deleted, and which it would not.
pub fn note_deleted(
    items: &Items,
    transaction: &mut Transaction,
    id: &ItemId,
    peer: Origin,
    deleted: &[RecordKey],
    kept: &[RecordKey],
) -> Result<()> {
    let mut item = items.take_sealed(transaction, id)?;
    item.note_blobs_gone(peer, deleted, &*items.host);
    kept.iter().for_each(|key| item.set_status(key, peer, PeerStatus::Confirmed));
    item.update();
    items.save(transaction, item).map(drop)
}
