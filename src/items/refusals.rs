//! Lists the items that peers have refused something of, and retries or discards that.

use bytes::Bytes;

use super::REFUSED;
use super::id::ItemId;
use super::item::{Item, Record, Refusal};
use super::listing::decode_peers;
use super::payload::Payload;
use super::storage::Items;
use crate::codec::Decoder;
use crate::collections::{Gather, Set};
use crate::crdt::format::Name;
use crate::documents::{ContentKey, Origin};
use crate::error::Result;
use crate::json;
use crate::store::{KeyRange, Scan, Snapshot, Transaction};

/// The peers that have refused something of an item.
pub struct Refusers {
    pub id: ItemId,
    pub peers: Vec<Origin>,
    /// Those that might take it from another login. Settee 0.1.0 did not store them.
    pub by_login: Option<Vec<Origin>>,
}

impl Refusers {
    fn decode((key, stored): &(Bytes, Bytes)) -> Result<Self> {
        let input = &mut Decoder::new(stored);
        let peers = decode_peers(input)?;
        let by_login = if input.is_empty() { None } else { Some(decode_peers(input)?) };
        Ok(Self { id: ItemId::from_key(key)?, peers, by_login })
    }
}

pub struct RefusedItem {
    pub refusal: Refusal,
    /// The changes that were refused or must wait, as a JSON array.
    pub changes: String,
    /// The ids of those that only wait.
    pub waiting: Vec<Name>,
    pub files: Vec<ContentKey>,
    /// The embedded document of each refused delta.
    pub embedded: Vec<Name>,
    pub is_erase: bool,
}

impl RefusedItem {
    fn of(item: &Item, is_meant: &dyn Fn(Origin) -> bool) -> Option<Self> {
        let refusal_of = |record: &Record| {
            record.refusals().find(|(peer, _)| is_meant(*peer)).map(|(_, refusal)| refusal.clone())
        };
        let keys = item.keys(&|_, record| record.held_up_at().any(is_meant));
        let records = || keys.iter().map(|key| &item.records[key]);
        let (mut held_up, mut refused) = (Set::default(), Set::default());
        for record in records() {
            let lacks_blob = record.held_up_at().any(|peer| is_meant(peer) && item.lacks_blob(record, peer));
            let ids = record.changes().iter().map(|change| &change.id);
            refused.extend(ids.clone().filter(|_| lacks_blob || refusal_of(record).is_some()));
            held_up.extend(ids);
        }
        let history = &item.merged.history;
        let changes = history.in_order().into_iter().map(|change| history.change(change));
        let changes: Vec<_> = changes.filter(|change| held_up.contains(&change.id)).gather();
        (!keys.is_empty()).then(|| Self {
            refusal: records().find_map(refusal_of).unwrap_or_else(Refusal::for_waiting),
            changes: json::array(changes.iter().map(|change| change.public_text())),
            waiting: changes
                .iter()
                .map(|change| change.id.clone())
                .filter(|id| !refused.contains(id))
                .gather(),
            files: records().filter_map(|record| record.blob().cloned()).gather(),
            embedded: records()
                .filter_map(|record| Some(refusal_of(record).and(record.delta())?.name.clone()))
                .gather(),
            is_erase: records().any(|record| matches!(record.payload, Payload::Erase)),
        })
    }
}

pub fn refusers(snapshot: &Snapshot) -> Result<Vec<Refusers>> {
    Scan::new(REFUSED, KeyRange::ALL).all(snapshot)?.iter().map(Refusers::decode).gather()
}

/// What these peers have refused of the item, if anything.
pub fn of_item(
    items: &Items,
    snapshot: &Snapshot,
    id: &ItemId,
    is_meant: &dyn Fn(Origin) -> bool,
) -> Result<Option<RefusedItem>> {
    items.inspect(snapshot, id, |item| RefusedItem::of(item, is_meant))
}

/// Queues the item's records with such a refusal for the next push.
pub fn retry(
    items: &Items,
    transaction: &mut Transaction,
    id: &ItemId,
    is_meant: &dyn Fn(Origin, &Refusal) -> bool,
) -> Result<()> {
    change(items, transaction, id, &|item| {
        item.retry(is_meant);
        Ok(())
    })
}

/// Drops what these peers refused, and with `all` the changes that wait for it too.
pub fn discard(
    items: &Items,
    transaction: &mut Transaction,
    id: &ItemId,
    is_meant: &dyn Fn(Origin) -> bool,
    all: bool,
) -> Result<()> {
    if items.inspect_sealed(transaction, id, |item| item.summary.moves > 0)? {
        return items.discard_moved(transaction, id, is_meant, all);
    }
    change(items, transaction, id, &|item| match item.summary.refused_by.iter().any(|&peer| is_meant(peer)) {
        true => item.discard(is_meant, all, &*items.host),
        false => Ok(()),
    })
}

pub fn forget(
    items: &Items,
    transaction: &mut Transaction,
    id: &ItemId,
    is_meant: &dyn Fn(Origin) -> bool,
) -> Result<()> {
    change(items, transaction, id, &|item| {
        item.forget_refusals(is_meant);
        Ok(())
    })
}

/// The items with refused changes that Settee 0.1.0 hid.
pub fn hidden(snapshot: &Snapshot) -> Result<Vec<ItemId>> {
    let hidden = refusers(snapshot)?.into_iter().filter(|refusers| refusers.by_login.is_none());
    Ok(hidden.map(|refusers| refusers.id).gather())
}

/// Brings those changes back into view.
pub fn show_hidden(items: &Items, transaction: &mut Transaction) -> Result<()> {
    let ids = hidden(transaction)?;
    items.preload(transaction, &ids)?;
    for id in &ids {
        change(items, transaction, id, &|item| {
            item.unsaved.value = true;
            Ok(())
        })?;
    }
    Ok(())
}

fn change(
    items: &Items,
    transaction: &mut Transaction,
    id: &ItemId,
    change: &dyn Fn(&mut Item) -> Result<()>,
) -> Result<()> {
    let mut item = items.take(transaction, id)?;
    change(&mut item)?;
    items.save(transaction, item).map(drop)
}
