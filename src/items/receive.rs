//! Takes in the records that a peer has.

use super::encryption::note_locked;
use super::id::{ItemId, RecordId, RecordKey};
use super::item::{Item, PeerStatus, Record, SealLimits};
use super::listing::{ItemRow, Listing};
use super::payload::{KeyId, Payload, looks_unread};
use super::storage::Items;
use super::{FEED, RECORDS, REFUSED, SUSPECT};
use crate::codec::{Decoder, number_key};
use crate::collections::{Gather, Map};
use crate::documents::{Body, Document, Origin, Rev};
use crate::error::Result;
use crate::safety::SafetyRule;
use crate::store::{KeyRange, Scan, Snapshot, Transaction, unless_missed};

/// What a peer holds under one record id.
#[derive(Clone)]
pub struct IncomingRecord {
    pub id: RecordId,
    /// Its leaves, or none if it is deleted. A tombstone means nothing, so it is never fetched.
    pub leaves: Vec<Rev>,
    /// The leaves that this device lacks.
    pub wanted: Vec<Rev>,
    pub fetched: Vec<Document>,
    /// The item was evicted, so all its other records must be fetched too.
    pub needs_siblings: bool,
}

impl IncomingRecord {
    pub fn new(id: RecordId, leaves: Vec<Rev>) -> Self {
        Self { id, leaves, wanted: Vec::new(), fetched: Vec::new(), needs_siblings: false }
    }

    /// A record that comes whole, with no feed row.
    pub fn of_document(id: RecordId, document: Document) -> Self {
        let leaves = document.rev().cloned().into_iter().filter(|_| !document.deleted).gather();
        Self { fetched: vec![document], ..Self::new(id, leaves) }
    }

    /// It with what must be fetched, unless it tells nothing new.
    fn news(&self, snapshot: &Snapshot, peer: Origin, listing: Option<Listing>) -> Result<Option<Self>> {
        let mut wanted = self.leaves.clone();
        let is_news = match listing {
            None => !wanted.is_empty(),
            Some(listing) => {
                let keys: Vec<_> = wanted.iter().map(|rev| listing.record_key(&self.key(rev))).gather();
                let mut held = snapshot.get_many(RECORDS, &keys)?.into_iter();
                // One peer's forgery must not stand in the way of another's true copy.
                let is_unread =
                    |stored| Body::decode(&mut Decoder::new(&stored)).is_ok_and(|body| looks_unread(&body));
                wanted.retain(|_| held.next().flatten().is_none_or(is_unread));
                !wanted.is_empty() || keys.len() != 1 || !is_settled(snapshot, listing, peer)?
            }
        };
        // Its own record counts too: what was created or erased here after an eviction must meet the rest.
        let needs_siblings = !self.leaves.is_empty() && listing.is_some_and(|listing| listing.is_evicted);
        Ok((is_news || needs_siblings).then(|| Self { wanted, needs_siblings, ..self.clone() }))
    }

    fn key(&self, rev: &Rev) -> RecordKey {
        RecordKey { name: self.id.name.clone(), rev: rev.clone() }
    }
}

/// Fills in what must be fetched, and drops the records that tell nothing new.
pub fn select_new(
    snapshot: &Snapshot,
    peer: Origin,
    records: &[IncomingRecord],
) -> Result<Vec<IncomingRecord>> {
    let listings = Listing::load_many(
        snapshot,
        &records.iter().map(|incoming| incoming.id.item.key()).gather::<Vec<_>>(),
    )?;
    let mut news = Vec::new();
    for (incoming, listing) in records.iter().zip(listings) {
        news.extend(unless_missed(incoming.news(snapshot, peer, listing))?.flatten());
    }
    snapshot.require_loaded().map(|()| news)
}

/// Stores and folds the records. With [`Origin::IMPORT`] they count as unsent. Returns how many items got new ones.
pub fn store(
    items: &Items,
    transaction: &mut Transaction,
    peer: Origin,
    records: &[IncomingRecord],
) -> Result<usize> {
    let mut groups: Vec<Vec<&IncomingRecord>> = Vec::new();
    let mut group_of: Map<&ItemId, usize> = Map::default();
    for incoming in records {
        let group = *group_of.entry(&incoming.id.item).or_insert(groups.len());
        groups.resize(groups.len().max(group + 1), Vec::new());
        groups[group].push(incoming);
    }
    items.preload(transaction, groups.iter().map(|group| &group[0].id.item))?;
    let mut received = 0;
    for group in groups {
        let mut item = items.take_sealed(transaction, &group[0].id.item)?;
        store_fetched(&mut item, peer, &group, items.seal_limits.get())?;
        if item.summary.moves > 0 && item.is_erased() {
            unless_missed(items.withdraw_move(transaction, &item.id))?;
            item = items.take_sealed(transaction, &item.id)?;
            store_fetched(&mut item, peer, &group, items.seal_limits.get())?;
        }
        received += usize::from(item.unsaved.news);
        item.listing.is_evicted &= !group.iter().any(|incoming| incoming.needs_siblings);
        if peer != Origin::IMPORT {
            note_statuses(&mut item, peer, &group);
        }
        item.update();
        item.note_covered_deltas(transaction.instance());
        note_locked(transaction, &item);
        unless_missed(items.save(transaction, item))?;
    }
    transaction.require_loaded().map(|()| received)
}

/// For each item, whether it is on this device.
pub fn holds(snapshot: &Snapshot, ids: &[&ItemId]) -> Result<Vec<bool>> {
    let listings = Listing::load_many(snapshot, &ids.iter().map(|id| id.key()).gather::<Vec<_>>())?;
    Ok(listings.iter().map(|listing| listing.is_some_and(|listing| !listing.is_evicted)).gather())
}

pub fn has_suspects(snapshot: &Snapshot) -> Result<bool> {
    Ok(!Scan::new(SUSPECT, KeyRange::ALL).next(snapshot, 1)?.is_empty())
}

/// Call when the pull has caught up: a record that is gone from the peer and still uncovered was lost there.
pub fn repair(items: &Items, transaction: &mut Transaction, peer: Origin) -> Result<()> {
    let keys: Vec<_> =
        Scan::new(SUSPECT, KeyRange::ALL).all(transaction)?.into_iter().map(|row| row.0).gather();
    items.preload_keys(transaction, &keys)?;
    for key in keys {
        let mut item = items.take(transaction, &ItemId::from_key(&key)?)?;
        let is_gone = |record: &Record| record.status(peer) == Some(&PeerStatus::Suspect);
        let blobs = item.keys(&|_, record| is_gone(record) && record.blob_data().is_some());
        item.note_blobs_gone(peer, &blobs, &*items.host);
        for key in item.keys(&|_, record| is_gone(record)) {
            item.renew_delta(&key, &*items.host);
            // Only changes can be packed under a new name.
            let status =
                if item.records[&key].changes().is_empty() || SafetyRule::LostRecordsReturn.is_removed() {
                    PeerStatus::Waived
                } else {
                    PeerStatus::Lost
                };
            item.set_status(&key, peer, status);
            item.unsaved.news = true;
        }
        item.update();
        unless_missed(items.save(transaction, item))?;
    }
    Ok(())
}

/// Whether the peer has confirmed all of the item, so that seeing a record there again changes nothing.
fn is_settled(snapshot: &Snapshot, listing: Listing, peer: Origin) -> Result<bool> {
    let key = number_key(listing.seq);
    let row = snapshot.get(FEED, key.clone())?.map(|stored| ItemRow::decode(&key, &stored)).transpose()?;
    let Some(row) = row.filter(|row| !row.is_owed_to(peer)) else { return Ok(false) };
    // Another device may have forwarded the very record that was refused here, and then discarded.
    Ok(!listing.has_moves && snapshot.get(REFUSED, row.id.key())?.is_none())
}

fn store_fetched(
    item: &mut Item,
    peer: Origin,
    records: &[&IncomingRecord],
    limits: SealLimits,
) -> Result<()> {
    let (mut new, mut arrivals): (Map<RecordKey, Body>, _) = (Map::default(), Vec::new());
    for incoming in records {
        for document in incoming.fetched.iter().filter(|document| !document.deleted) {
            let Some(key) = document.rev().map(|rev| incoming.key(rev)) else { continue };
            if item.records.get(&key).is_none_or(|held| gives_way(held, &key, document, peer)) {
                let replaced = item.remove(&key);
                if replaced.is_some() || document.key_id != 0 {
                    arrivals.push((key.clone(), KeyId(document.key_id), replaced));
                }
                item.unsaved.contents.extend(document.contents.iter().cloned());
                new.entry(key).or_insert_with(|| document.body.clone());
            }
        }
    }
    item.unsaved.news |= !new.is_empty();
    item.skim(&new, limits)?;
    for (key, body) in new {
        if !item.records.contains_key(&key) {
            let record = Record::read(&key, body);
            item.add(key, record);
        }
    }
    for (key, key_id, replaced) in arrivals {
        let Some(record) = item.records.get_mut(&key) else { continue };
        record.key_id = key_id;
        if let Some(Record { stage, statuses, .. }) = replaced {
            (record.stage, record.statuses) = (stage, statuses);
        }
    }
    Ok(())
}

/// Whether a record that could not be read is replaced by another copy. Only this device's own look at a locked one can
/// show that it is forged.
fn gives_way(held: &Record, key: &RecordKey, document: &Document, peer: Origin) -> bool {
    held.is_unread()
        && match Payload::read(key, &document.body) {
            Payload::Locked { .. } => !held.is_locked(),
            Payload::Rejected(_) => held.is_locked() && peer == Origin::IMPORT,
            _ => true,
        }
}

fn note_statuses(item: &mut Item, peer: Origin, records: &[&IncomingRecord]) {
    let leaves: Map<&str, &[Rev]> =
        records.iter().map(|incoming| (&*incoming.id.name, &incoming.leaves[..])).gather();
    let is_there = |key: &RecordKey| leaves.get(&*key.name).map(|leaves| leaves.contains(&key.rev));
    for key in item.keys(&|key, record| {
        is_there(key) == Some(true) && !record.status(peer).is_some_and(PeerStatus::is_there)
    }) {
        item.set_status(&key, peer, PeerStatus::Confirmed);
    }
    for key in item.keys(&|key, record| {
        is_there(key) == Some(false) && record.status(peer).is_none_or(PeerStatus::is_there)
    }) {
        if item.records[&key].is_unread() {
            forget_unread(item, &key, peer);
            continue;
        }
        item.set_status(&key, peer, PeerStatus::Suspect);
        if SafetyRule::TombstoneRemovesNothing.is_removed() {
            item.remove(&key);
            item.refold();
        }
    }
    let covered = item.covered.len();
    item.covered.retain(|covered| covered.peer != peer || is_there(&covered.key) != Some(false));
    item.unsaved.ledger |= item.covered.len() != covered;
}

/// What this device cannot read is not its to send again, and goes once no peer has it.
fn forget_unread(item: &mut Item, key: &RecordKey, peer: Origin) {
    item.set_status(key, peer, PeerStatus::Waived);
    if !item.records[key].statuses.iter().any(|(_, status)| status.is_there()) {
        item.remove(key);
    }
}
