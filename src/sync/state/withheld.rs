//! The documents and items that a push has passed without sending them, because its selection held them back.
//!
//! A filter is code, and nothing stored can say whether it is still the same. So it has no position of its own:
//! every sync judges this list afresh, and sends what its own filter passes.

use bytes::Bytes;

use crate::codec::{Decoder, Encoder, text};
use crate::collections::Gather;
use crate::documents::{Entry, Origin};
use crate::error::Result;
use crate::items::{ItemFeed, ItemId, ItemRow};
use crate::store::{KeyRange, Scan, Snapshot, Transaction, unless_missed};
use crate::sync::state::WITHHELD;
use crate::sync::state::peer_state::PeerState;

#[derive(Clone)]
pub enum Subject {
    Document(String),
    Item(ItemId),
}

pub struct Withheld {
    pub subject: Subject,
    /// Its place in the feed when it was held back.
    pub seq: u64,
    /// The peer has an earlier revision, and so is owed the document's deletion.
    pub is_shared: bool,
}

fn prefix(peer: Origin) -> Bytes {
    Encoder::default().number(peer.0).finish()
}

impl Subject {
    pub fn key(&self, peer: Origin) -> Bytes {
        let mut key = Encoder::default();
        match self {
            Self::Document(id) => key.number(peer.0).flag(false).raw(id.as_bytes()),
            Self::Item(id) => key.number(peer.0).flag(true).raw(&id.key()),
        };
        key.finish()
    }

    pub fn from_key(key: &Bytes) -> Result<Self> {
        let mut name = Decoder::new(key);
        name.number()?;
        Ok(match name.flag()? {
            false => Self::Document(text(name.rest())?.to_owned()),
            true => Self::Item(ItemId::from_key(&key.slice_ref(name.rest()))?),
        })
    }

    pub fn is_withheld(&self, snapshot: &Snapshot, state: &PeerState) -> Result<bool> {
        Ok(snapshot.get(WITHHELD, self.key(state.tag))?.is_some())
    }

    /// The position up to which pushes to the peer have dealt with it.
    pub fn pushed_seq(&self, state: &PeerState) -> u64 {
        match self {
            Self::Document(id) => state.document_pushed_seq(id),
            Self::Item(id) => state.item_pushed_seq(id),
        }
    }
}

impl Withheld {
    pub fn all(snapshot: &Snapshot, state: &PeerState) -> Result<Vec<Self>> {
        let rows = Scan::new(WITHHELD, KeyRange::prefix(&prefix(state.tag))).all(snapshot)?;
        rows.iter().map(|(key, stored)| Self::decode(key, stored)).gather()
    }

    pub fn of_document(snapshot: &Snapshot, state: &PeerState, id: &str) -> Result<Option<Self>> {
        let key = Subject::Document(id.to_owned()).key(state.tag);
        snapshot.get(WITHHELD, key.clone())?.map(|stored| Self::decode(&key, &stored)).transpose()
    }

    pub fn any(snapshot: &Snapshot, state: &PeerState) -> Result<bool> {
        Ok(!Scan::new(WITHHELD, KeyRange::prefix(&prefix(state.tag))).next(snapshot, 1)?.is_empty())
    }

    /// The documents and items, but for those that have moved on in the feed since.
    pub fn load_subjects(snapshot: &Snapshot, rows: &[Self]) -> Result<(Vec<Entry>, Vec<ItemRow>)> {
        let (mut entries, mut items) = (Vec::new(), Vec::new());
        for Self { subject, seq, .. } in rows {
            match subject {
                Subject::Document(id) => entries.extend(
                    unless_missed(Entry::load(snapshot, id))?.flatten().filter(|entry| entry.seq == *seq),
                ),
                Subject::Item(_) => {
                    let next = unless_missed(ItemFeed::since(seq.saturating_sub(1)).next(snapshot, 1))?;
                    items.extend(next.into_iter().flatten().filter(|row| row.seq == *seq));
                }
            }
        }
        snapshot.require_loaded().map(|()| (entries, items))
    }

    pub fn save(&self, transaction: &mut Transaction, peer: Origin) {
        let stored = Encoder::default().number(self.seq).flag(self.is_shared).finish();
        transaction.put(WITHHELD, self.subject.key(peer), stored);
    }

    pub fn delete(transaction: &mut Transaction, key: Bytes) {
        transaction.delete(WITHHELD, key);
    }

    fn decode(key: &Bytes, stored: &Bytes) -> Result<Self> {
        let (subject, mut input) = (Subject::from_key(key)?, Decoder::new(stored));
        Ok(Self { subject, seq: input.number()?, is_shared: input.flag()? })
    }
}
