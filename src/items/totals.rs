//! How many items each collection has, and how many bytes. Every write keeps the totals, so reading them is quick.

use bytes::Bytes;

use super::listing::Listing;
use super::{LISTINGS, RECORDS, TOTALS};
use crate::codec::{Decoder, Encoder, corrupt, key_number, text};
use crate::collections::Map;
use crate::documents::{Body, Counters};
use crate::error::Result;
use crate::json::ObjectWriter;
use crate::store::{KeyRange, ReadJob, Scan, Snapshot, Step, Transaction, WriteJob};

const ROWS_PER_STEP: usize = 4096;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Totals {
    /// Those that are present.
    pub items: u64,
    /// Of all records, with the files that are on this device.
    pub bytes: u64,
}

impl Totals {
    pub fn count(&mut self, record: &Body) {
        let files = record.attachments.iter().filter(|file| file.content.is_some());
        let bytes = files.fold(record.size() as u64, |sum, file| sum.saturating_add(file.length));
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub fn load(snapshot: &Snapshot, collection: Bytes) -> Result<Self> {
        snapshot.get(TOTALS, collection)?.as_ref().map_or(Ok(Self::default()), Self::decode)
    }

    fn decode(stored: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(stored);
        Ok(Self { items: input.number()?, bytes: input.number()? })
    }

    fn save(self, transaction: &mut Transaction, collection: Bytes) {
        transaction.put(
            TOTALS,
            collection,
            Encoder::default().number(self.items).number(self.bytes).finish(),
        );
    }
}

/// The key of the totals that an item counts in.
pub(super) fn collection_of(item_key: &Bytes) -> Result<Bytes> {
    Decoder::new(item_key).bytes()
}

pub(super) fn adjust(
    transaction: &mut Transaction,
    item_key: &Bytes,
    gained: Totals,
    lost: Totals,
) -> Result<()> {
    if gained != lost {
        let collection = collection_of(item_key)?;
        let Totals { items, bytes } = Totals::load(transaction, collection.clone())?;
        let items = items.saturating_add(gained.items).saturating_sub(lost.items);
        let bytes = bytes.saturating_add(gained.bytes).saturating_sub(lost.bytes);
        Totals { items, bytes }.save(transaction, collection);
    }
    Ok(())
}

/// `{ items, bytes }` by collection, or `None` if they have yet to be counted.
pub fn to_json(snapshot: &Snapshot) -> Result<Option<String>> {
    let mut out = ObjectWriter::default();
    for (collection, stored) in Scan::new(TOTALS, KeyRange::ALL).all(snapshot)? {
        let Totals { items, bytes } = Totals::decode(&stored)?;
        if bytes > 0 {
            let mut totals = ObjectWriter::default();
            out.raw(text(&collection)?, &totals.number("items", items).number("bytes", bytes).finish());
        }
    }
    Ok((!Counters::load(snapshot)?.lacks_totals).then(|| out.finish()))
}

/// Goes through every listing, and then every record.
fn count() -> ReadJob<'static, Vec<(Bytes, Totals)>> {
    let [mut listings, mut records] = [LISTINGS, RECORDS].map(|table| Scan::new(table, KeyRange::ALL));
    let (mut found, mut places) = (Vec::<(Bytes, Totals)>::new(), Map::<u64, usize>::default());
    Box::new(move |snapshot| {
        let rows = listings.next(snapshot, ROWS_PER_STEP)?;
        for (key, stored) in &rows {
            let (collection, listing) = (collection_of(key)?, Listing::decode(stored)?);
            if found.last().is_none_or(|(last, _)| *last != collection) {
                found.push((collection, Totals::default()));
            }
            let place = found.len() - 1;
            found[place].1.items += u64::from(listing.is_present);
            places.insert(listing.number, place);
        }
        if !rows.is_empty() {
            return Ok(Step::Continue);
        }
        let rows = records.next(snapshot, ROWS_PER_STEP)?;
        for (key, stored) in &rows {
            if let Some(&place) = places.get(&key_number(Decoder::new(key).raw(size_of::<u64>())?)?) {
                found[place].1.count(&Body::decode(&mut Decoder::new(stored))?);
            }
        }
        Ok(Step::unless(!rows.is_empty(), || std::mem::take(&mut found)))
    })
}

/// Counts afresh, and stores the totals.
pub fn recount() -> WriteJob<'static, ()> {
    let mut job = count();
    Box::new(move |transaction| {
        let counters = Counters::load(transaction)?;
        let Step::Done(found) = job(transaction)? else { return Ok(Step::Continue) };
        found.into_iter().for_each(|(collection, totals)| totals.save(transaction, collection));
        Counters { lacks_totals: false, ..counters }.save(transaction);
        Ok(Step::Done(()))
    })
}

/// Fails as corrupt if the stored totals are not what counting gives.
pub fn check() -> ReadJob<'static, ()> {
    let (mut job, mut counted) = (count(), None::<Vec<(Bytes, Totals)>>);
    Box::new(move |snapshot| {
        if Counters::load(snapshot)?.lacks_totals {
            return Ok(Step::Done(()));
        }
        let Some(counted) = &counted else {
            if let Step::Done(found) = job(snapshot)? {
                counted = Some(found);
            }
            return Ok(Step::Continue);
        };
        for (collection, totals) in counted {
            if Totals::load(snapshot, collection.clone())? != *totals {
                return Err(corrupt(&format!("the totals of `{}` are wrong", text(collection)?)));
            }
        }
        Ok(Step::Done(()))
    })
}
