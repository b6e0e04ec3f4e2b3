//! Moves items between the store and memory.

use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use bytes::Bytes;

use super::id::{ItemId, RecordKey};
use super::item::{Item, Record, SealLimits, StoredSealedFold, Summary};
use super::listing::{ItemRow, Listing, ValueRow, encode_peers};
use super::patches::Patches;
use super::payload::Payload;
use super::totals::{self, Totals};
use super::{
    DOOMED, DOWNLOADS, FEED, LEDGERS, LISTINGS, PATCHED, RECORDS, REFUSED, SEALED_FOLDS, SUSPECT, TROUBLED,
    VALUES,
};
use crate::codec::{Decoder, Encoder, number_key};
use crate::collections::{Gather, Map, Recent};
use crate::crdt::author::{Rule, Splice};
use crate::documents::{Body, Counters};
use crate::error::Result;
use crate::host::Host;
use crate::store::{KeyRange, Scan, Snapshot, Transaction, unless_missed};

const CACHE_BYTES: usize = 24 << 20;
/// About how much larger an item is in memory, parsed and folded, than its records.
const EXPANSION: usize = 8;

pub struct Items {
    pub(super) host: Rc<dyn Host>,
    rules: Map<String, Rule>,
    default_rule: Rule,
    pub seal_limits: Cell<SealLimits>,
    /// Items stay folded between edits, which is what makes the fold incremental.
    cache: RefCell<Recent<Bytes, Box<Open>>>,
}

/// An item that was taken from the store, with what the indexes said of it.
pub(super) struct Open {
    pub listing: Listing,
    item: Item,
    indexed: Summary,
    /// Those of the stored value, if more can be added.
    patches: Option<Patches>,
}

impl Deref for Open {
    type Target = Item;

    fn deref(&self) -> &Item {
        &self.item
    }
}

impl DerefMut for Open {
    fn deref_mut(&mut self) -> &mut Item {
        &mut self.item
    }
}

impl Items {
    /// `rules` are by collection.
    pub fn new(host: Rc<dyn Host>, rules: Vec<(String, Rule)>) -> Self {
        let rules = rules.into_iter().map(|(collection, rule)| (collection, rule.for_item())).gather();
        Self {
            host,
            rules,
            default_rule: Rule::Auto.for_item(),
            seal_limits: Cell::default(),
            cache: RefCell::new(Recent::new(CACHE_BYTES)),
        }
    }

    pub(super) fn rule(&self, collection: &str) -> &Rule {
        self.rules.get(collection).unwrap_or(&self.default_rule)
    }

    pub fn clear_cache(&self) {
        self.cache.borrow_mut().clear();
    }

    /// Takes an item, with no records if it is unknown. Give it back with `save` or `put_back`; if it is
    /// dropped half-changed instead, it is simply read again.
    pub(super) fn take(&self, snapshot: &Snapshot, id: &ItemId) -> Result<Box<Open>> {
        let mut open = self.take_sealed(snapshot, id)?;
        open.unseal();
        Ok(open)
    }

    /// As [`Items::take`], but the early changes of a long history may be unread.
    pub(super) fn take_sealed(&self, snapshot: &Snapshot, id: &ItemId) -> Result<Box<Open>> {
        let key = id.key();
        let Some(listing) = Listing::load(snapshot, key.clone())? else {
            return Ok(Open::unknown(id));
        };
        let cached = self.cache.borrow_mut().remove(&key);
        match cached.filter(|open| open.listing.stamp == listing.stamp) {
            Some(open) => Ok(open),
            None => load(snapshot, id, listing),
        }
    }

    /// Misses together all that taking and saving these items would miss in turn, and gives their listings. Call it
    /// before changing any: an item that is dropped half-changed has to be folded again from the start.
    pub fn preload<'i>(
        &self,
        snapshot: &Snapshot,
        ids: impl IntoIterator<Item = &'i ItemId>,
    ) -> Result<Vec<Option<Listing>>> {
        self.preload_keys(snapshot, &ids.into_iter().map(ItemId::key).gather::<Vec<_>>())
    }

    pub(super) fn preload_keys(&self, snapshot: &Snapshot, keys: &[Bytes]) -> Result<Vec<Option<Listing>>> {
        unless_missed(Counters::load(snapshot))?;
        let mut last = Bytes::new();
        for key in keys {
            let collection = totals::collection_of(key)?;
            if collection != last {
                unless_missed(Totals::load(snapshot, collection.clone()))?;
                last = collection;
            }
        }
        let listings = Listing::load_many(snapshot, keys)?;
        // One item has no other to wait for.
        for (key, listing) in keys.iter().zip(&listings).filter(|_| keys.len() > 1) {
            let Some(listing) = listing else { continue };
            if self.cache.borrow_mut().get(key).is_none_or(|open| open.listing.stamp != listing.stamp) {
                unless_missed(read_rows(snapshot, listing))?;
            }
        }
        snapshot.require_loaded().map(|()| listings)
    }

    pub(super) fn put_back(&self, open: Box<Open>) {
        let weight = open.bytes.saturating_mul(EXPANSION).min(CACHE_BYTES) + 1024;
        self.cache.borrow_mut().insert(open.id.key(), open, weight);
    }

    /// Runs a function on an item without changing it.
    pub(super) fn inspect<T>(
        &self,
        snapshot: &Snapshot,
        id: &ItemId,
        look: impl FnOnce(&mut Item) -> T,
    ) -> Result<T> {
        self.inspect_sealed(snapshot, id, |item| {
            item.unseal();
            look(item)
        })
    }

    /// As [`Items::inspect`], but the early changes of a long history may be unread.
    pub(super) fn inspect_sealed<T>(
        &self,
        snapshot: &Snapshot,
        id: &ItemId,
        look: impl FnOnce(&mut Item) -> T,
    ) -> Result<T> {
        let mut open = self.take_sealed(snapshot, id)?;
        let seen = look(&mut open);
        self.put_back(open);
        Ok(seen)
    }

    /// Writes what has changed. If the merged value is among it, and present, returns that.
    pub(super) fn save(&self, transaction: &mut Transaction, open: Box<Open>) -> Result<Option<String>> {
        self.save_edit(transaction, open, None)
    }

    /// As [`Items::save`]. A `splice` says that it alone has changed the merged value, which may then not be returned.
    pub(super) fn save_edit(
        &self,
        transaction: &mut Transaction,
        open: Box<Open>,
        splice: Option<&Splice>,
    ) -> Result<Option<String>> {
        let has_news = open.summary.is_away || open.has_moved_since_saved();
        let unsettled = (has_news || open.summary.moves > 0 && open.unsaved.ledger).then(|| open.id.clone());
        let json = self.save_copy(transaction, open, splice)?;
        unsettled.map_or(Ok(()), |id| self.settle(transaction, &id, has_news)).map(|()| json)
    }

    /// As [`Items::save_edit`], with no regard to the item's copies in other scopes.
    pub(super) fn save_copy(
        &self,
        transaction: &mut Transaction,
        mut open: Box<Open>,
        splice: Option<&Splice>,
    ) -> Result<Option<String>> {
        let is_stored = open.listing.has_sealed_fold;
        let sealed_fold = open.next_sealed_fold(self.seal_limits.get(), is_stored, &*self.host)?;
        let mut unsaved = std::mem::take(&mut open.unsaved);
        let is_new = open.listing.number == 0;
        unsaved.news |= is_new && !unsaved.added.is_empty();
        if !(unsaved.ledger || unsaved.news || unsaved.value || sealed_fold.is_some())
            || is_new && unsaved.added.is_empty()
        {
            self.put_back(open);
            return Ok(None);
        }
        let (mut json, mut counters) = (None, Counters::load(transaction)?);
        let mut lost = Totals { items: open.listing.is_present.into(), bytes: 0 };
        if unsaved.news || unsaved.value {
            counters.next_seq();
            counters.save(transaction);
        }
        if unsaved.news {
            open.move_in_feed(transaction, counters.seq);
        }
        if unsaved.value {
            json = open.save_value(transaction, counters.seq, unsaved.json, splice);
        }
        if let Some(sealed_fold) = sealed_fold {
            open.save_sealed_fold(transaction, sealed_fold);
        }
        if unsaved.ledger {
            transaction.put(LEDGERS, number_key(open.listing.number), open.encode_ledger());
        }
        let mut gained = Totals { items: open.listing.is_present.into(), bytes: 0 };
        for (key, body) in &unsaved.added {
            gained.count(body);
            body.hold_files(transaction, &unsaved.contents)?;
            transaction.put(RECORDS, open.listing.record_key(key), body.to_bytes());
        }
        for (key, body) in &unsaved.removed {
            lost.count(body);
            body.release_files(transaction)?;
            if !open.records.contains_key(key) {
                transaction.delete(RECORDS, open.listing.record_key(key));
            }
        }
        totals::adjust(transaction, &open.id.key(), gained, lost)?;
        (open.listing.has_moves, open.listing.is_away) = (open.summary.moves > 0, open.summary.is_away);
        open.listing.stamp = self.host.random_u64();
        open.save_indexes(transaction);
        // New items come by the thousand, and would push out those that are being edited.
        if !is_new {
            self.put_back(open);
        }
        Ok(json)
    }
}

/// An item as it is stored.
struct StoredRows {
    records: Vec<(Bytes, Bytes)>,
    ledger: Option<Bytes>,
    sealed_fold: Option<Bytes>,
}

fn read_rows(snapshot: &Snapshot, listing: &Listing) -> Result<StoredRows> {
    let number = number_key(listing.number);
    // All are asked for before any can miss.
    let records = Scan::new(RECORDS, KeyRange::prefix(&number)).all(snapshot);
    let sealed_fold =
        if listing.has_sealed_fold { snapshot.get(SEALED_FOLDS, number.clone()) } else { Ok(None) };
    let ledger = snapshot.get(LEDGERS, number);
    Ok(StoredRows { records: records?, ledger: ledger?, sealed_fold: sealed_fold? })
}

fn load(snapshot: &Snapshot, id: &ItemId, listing: Listing) -> Result<Box<Open>> {
    let (stored, mut records) = (read_rows(snapshot, &listing)?, Map::default());
    let sealed_fold = stored.sealed_fold.as_ref().map(StoredSealedFold::decode).transpose()?;
    for (key, body) in stored.records {
        let key = RecordKey::decode(&mut Decoder::new(&key.slice(size_of::<u64>()..)))?;
        let body = Body::decode(&mut Decoder::new(&body))?;
        let is_sealed = sealed_fold.as_ref().is_some_and(|sealed_fold| sealed_fold.seals.contains_key(&key));
        let record = if is_sealed { Record::new(body, Payload::Sealed) } else { Record::read(&key, body) };
        records.insert(key, record);
    }
    let mut item = Item::new(id.clone(), records);
    if let Some(ledger) = stored.ledger {
        item.apply_ledger(&ledger)?;
    }
    let was_hidden = item.readmit();
    match &sealed_fold {
        Some(sealed_fold) => item.resume(sealed_fold),
        None => item.refold(),
    }
    item.unsaved = Default::default();
    (item.unsaved.ledger, item.unsaved.news, item.unsaved.value) = (was_hidden, was_hidden, was_hidden);
    Ok(Box::new(Open { listing, indexed: item.summary.clone(), item, patches: None }))
}

impl Open {
    /// An item that the store has nothing of.
    pub fn unknown(id: &ItemId) -> Box<Self> {
        let item = Item::new(id.clone(), Map::default());
        Box::new(Self { listing: Listing::default(), item, indexed: Summary::default(), patches: None })
    }

    pub fn has_moved_since_saved(&self) -> bool {
        self.indexed.moves != self.summary.moves
    }

    fn move_in_feed(&mut self, transaction: &mut Transaction, seq: u64) {
        match self.listing.number {
            0 => self.listing.number = seq,
            _ => transaction.delete(FEED, number_key(self.listing.seq)),
        }
        self.listing.seq = seq;
    }

    /// Returns the value, unless it is absent or only a patch was stored. `known` spares it the fold.
    fn save_value(
        &mut self,
        transaction: &mut Transaction,
        seq: u64,
        known: Option<String>,
        splice: Option<&Splice>,
    ) -> Option<String> {
        let Self { listing, item, patches, .. } = self;
        let mut json = None;
        if !patches.as_mut().zip(splice).is_some_and(|(patches, splice)| patches.add(splice)) {
            json = known.or_else(|| item.latest_json());
            *patches = splice.zip(json.as_deref()).and_then(|(splice, json)| Patches::after(splice, json));
            if let Some(value) = json.take_if(|_| patches.is_some()) {
                transaction.put(PATCHED, item.id.key(), value.into());
            } else if listing.is_patched {
                transaction.delete(PATCHED, item.id.key());
            }
        }
        let encoded = patches.as_ref().map(|patches| {
            let (history, state) = item.merged.latest();
            patches.encode(&state.head_ids(history))
        });
        if listing.value_seq > 0 {
            transaction.delete(VALUES, ValueRow::key(&item.id.collection, listing.value_seq));
        }
        let row = ValueRow::encode(item, json.as_deref(), encoded.as_deref().unwrap_or_default());
        transaction.put(VALUES, ValueRow::key(&item.id.collection, seq), row);
        (listing.value_seq, listing.is_patched) = (seq, encoded.is_some());
        listing.is_present = listing.is_patched || json.is_some();
        json
    }

    fn save_sealed_fold(&mut self, transaction: &mut Transaction, sealed_fold: Bytes) {
        self.listing.has_sealed_fold = !sealed_fold.is_empty();
        match self.listing.has_sealed_fold {
            true => transaction.put(SEALED_FOLDS, number_key(self.listing.number), sealed_fold),
            false => transaction.delete(SEALED_FOLDS, number_key(self.listing.number)),
        }
    }

    fn save_indexes(&mut self, transaction: &mut Transaction) {
        let (key, old, new) = (self.id.key(), &self.indexed, &self.item.summary);
        transaction.put(LISTINGS, key.clone(), self.listing.encode());
        transaction.put(FEED, number_key(self.listing.seq), ItemRow::encode(&key, new));
        for (table, was, is) in [
            (TROUBLED, old.troubled, new.troubled),
            (SUSPECT, old.suspect, new.suspect),
            (DOWNLOADS, old.needs_downloads, new.needs_downloads),
            (DOOMED, old.has_doomed_blobs, new.has_doomed_blobs),
        ] {
            match (was, is) {
                (false, true) => transaction.put(table, key.clone(), Bytes::new()),
                (true, false) => transaction.delete(table, key.clone()),
                _ => {}
            }
        }
        if !new.refused_by.is_empty() {
            let mut peers = Encoder::default();
            encode_peers(&new.refused_by, &mut peers);
            encode_peers(&new.refused_to_login, &mut peers);
            transaction.put(REFUSED, key, peers.finish());
        } else if !old.refused_by.is_empty() {
            transaction.delete(REFUSED, key);
        }
        self.indexed = new.clone();
    }
}
