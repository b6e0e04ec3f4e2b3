//! The rows that index items: by id, by sequence number for sync, and by collection for views.

use bytes::Bytes;

use super::id::{ItemId, RecordKey};
use super::item::{Item, Summary};
use super::{FEED, LISTINGS};
use crate::codec::{Decoder, Encoder, key_number, number_key, text};
use crate::collections::Gather;
use crate::documents::Origin;
use crate::error::Result;
use crate::store::{KeyRange, Scan, Snapshot};

#[derive(Clone, Copy, Default)]
pub struct Listing {
    /// Prefixes the keys of its records. Numbers rise, so the records of new items are appended.
    pub number: u64,
    /// Its row in the feed.
    pub seq: u64,
    /// Its row among the values.
    pub value_seq: u64,
    pub is_present: bool,
    /// Its records were dropped here. The next one to arrive needs them all back.
    pub is_evicted: bool,
    /// Drawn anew at each write. An item in memory with another stamp is out of date.
    pub stamp: u64,
    pub has_sealed_fold: bool,
    /// Its row among the values holds patches, and the value that they apply to is stored apart.
    pub is_patched: bool,
    /// It was moved at some time, and it now shows in another scope.
    pub has_moves: bool,
    pub is_away: bool,
}

impl Listing {
    pub fn load_many(snapshot: &Snapshot, keys: &[Bytes]) -> Result<Vec<Option<Self>>> {
        snapshot
            .get_many(LISTINGS, keys)?
            .iter()
            .map(|stored| stored.as_ref().map(Self::decode).transpose())
            .gather()
    }

    pub fn load(snapshot: &Snapshot, key: Bytes) -> Result<Option<Self>> {
        Ok(Self::load_many(snapshot, &[key])?.pop().flatten())
    }

    pub fn decode(stored: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(stored);
        Ok(Self {
            number: input.number()?,
            seq: input.number()?,
            value_seq: input.number()?,
            is_present: input.flag()?,
            is_evicted: input.flag()?,
            stamp: input.number()?,
            has_sealed_fold: !input.is_empty() && input.flag()?,
            is_patched: !input.is_empty() && input.flag()?,
            has_moves: !input.is_empty() && input.flag()?,
            is_away: !input.is_empty() && input.flag()?,
        })
    }

    pub fn encode(&self) -> Bytes {
        Encoder::with_capacity(24)
            .number(self.number)
            .number(self.seq)
            .number(self.value_seq)
            .flag(self.is_present)
            .flag(self.is_evicted)
            .number(self.stamp)
            .flag(self.has_sealed_fold)
            .flag(self.is_patched)
            .flag(self.has_moves)
            .flag(self.is_away)
            .finish()
    }

    pub fn record_key(&self, key: &RecordKey) -> Bytes {
        let mut out = Encoder::with_capacity(64);
        key.encode(out.raw(&self.number.to_be_bytes()));
        out.finish()
    }
}

/// An item as sync sees it.
pub struct ItemRow {
    pub seq: u64,
    pub id: ItemId,
    settled_at: Option<Vec<Origin>>,
    pub needs_maintenance: bool,
    pub oldest_unsent: Option<u64>,
}

impl ItemRow {
    pub fn is_owed_to(&self, peer: Origin) -> bool {
        self.settled_at.as_ref().is_some_and(|peers| !peers.contains(&peer))
    }

    pub(super) fn encode(item_key: &[u8], summary: &Summary) -> Bytes {
        let mut out = Encoder::with_capacity(item_key.len() + 16);
        out.bytes(item_key)
            .flag(summary.needs_maintenance)
            .number(summary.oldest_unsent.unwrap_or(0))
            .flag(summary.settled_at.is_some());
        encode_peers(summary.settled_at.as_deref().unwrap_or_default(), &mut out);
        out.finish()
    }

    pub(super) fn decode(key: &[u8], stored: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(stored);
        let (id, needs_maintenance) = (ItemId::from_key(&input.bytes()?)?, input.flag()?);
        Ok(Self {
            seq: key_number(key)?,
            id,
            needs_maintenance,
            oldest_unsent: Some(input.number()?).filter(|&at| at > 0),
            settled_at: input.flag()?.then_some(decode_peers(&mut input)?),
        })
    }
}

pub(super) fn encode_peers(peers: &[Origin], out: &mut Encoder) {
    out.count(peers.len());
    for peer in peers {
        out.number(peer.0);
    }
}

pub(super) fn decode_peers(input: &mut Decoder) -> Result<Vec<Origin>> {
    input.list(|input| input.number().map(Origin))
}

/// Reads the items whose records changed after a sequence number, in order.
pub struct ItemFeed(Scan);

impl ItemFeed {
    pub fn since(seq: u64) -> Self {
        Self(Scan::new(FEED, KeyRange::after(number_key(seq))))
    }

    /// Up to `limit` more. Only an empty batch means that the feed has ended.
    pub fn next(&mut self, snapshot: &Snapshot, limit: usize) -> Result<Vec<ItemRow>> {
        self.0.next(snapshot, limit)?.iter().map(|(key, stored)| ItemRow::decode(key, stored)).gather()
    }
}

/// A merged item, as it is cached.
pub struct ValueRow {
    pub seq: u64,
    pub scope: String,
    pub id: String,
    pub(super) json: Bytes,
    /// Encoded. It is empty if the item has none, or if Settee 0.1.0 stored the row.
    pub(super) authorship: Bytes,
    /// What to make of the value that is stored apart, if that is where it is.
    pub(super) patches: Bytes,
}

impl ValueRow {
    /// `None` if the item is absent.
    pub fn json(&self) -> Result<Option<&str>> {
        Ok(Some(text(&self.json)?).filter(|json| !json.is_empty()))
    }

    pub(super) fn key(collection: &str, seq: u64) -> Bytes {
        Encoder::with_capacity(collection.len() + 10).text(collection).raw(&seq.to_be_bytes()).finish()
    }

    pub(super) fn encode(item: &Item, json: Option<&str>, patches: &[u8]) -> Bytes {
        let (id, json, mut authorship) = (&item.id, json.unwrap_or_default(), Encoder::with_capacity(16));
        item.authorship().inspect(|known| known.encode(&mut authorship));
        let authorship = authorship.written();
        Encoder::with_capacity(
            id.scope.len() + id.id.len() + json.len() + authorship.len() + patches.len() + 8,
        )
        .text(&id.scope)
        .text(&id.id)
        .text(json)
        .bytes(authorship)
        .raw(patches)
        .finish()
    }

    pub(super) fn decode(key: &[u8], stored: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(stored);
        Ok(Self {
            seq: key_number(key)?,
            scope: input.text()?.to_owned(),
            id: input.text()?.to_owned(),
            json: input.bytes()?,
            authorship: if input.is_empty() { Bytes::new() } else { input.bytes()? },
            patches: stored.slice_ref(input.rest()),
        })
    }
}
