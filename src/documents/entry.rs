//! All that is stored of one document, and how it is found.

use bytes::Bytes;

use super::body::Body;
use super::rev::Rev;
use super::tree::{RevNode, RevTree};
use super::wire::Document;
use super::{BODIES, FEED, IDS};
use crate::codec::{Decoder, Encoder, corrupt, key_number, number_key};
use crate::collections::Gather;
use crate::error::Result;
use crate::store::{Snapshot, Transaction};

/// With an empty tree, it marks a document that was purged or evicted, so that views and listeners hear of it.
#[derive(Clone, Default)]
pub struct Entry {
    pub id: String,
    pub seq: u64,
    pub tree: RevTree,
    pub winning_body: Body,
}

/// A row of the id index: enough to list documents without reading them.
pub(super) struct Listing {
    pub seq: u64,
    /// The winning revision, and whether it is a deletion.
    pub winner: Option<(Rev, bool)>,
}

impl Listing {
    pub fn decode(stored: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(stored);
        let seq = input.number()?;
        Ok(Self {
            seq,
            winner: if input.is_empty() { None } else { Some((Rev::decode(&mut input)?, input.flag()?)) },
        })
    }

    pub fn is_live(&self) -> bool {
        matches!(self.winner, Some((_, false)))
    }

    pub fn load_many(snapshot: &Snapshot, ids: &[&str]) -> Result<Vec<Option<Self>>> {
        let keys: Vec<_> = ids.iter().map(|id| id_key(id)).gather();
        snapshot
            .get_many(IDS, &keys)?
            .iter()
            .map(|stored| stored.as_ref().map(Self::decode).transpose())
            .gather()
    }
}

pub(super) fn id_key(id: &str) -> Bytes {
    Bytes::copy_from_slice(id.as_bytes())
}

pub(super) fn body_key(id: &str, rev: &Rev) -> Bytes {
    let mut key = Encoder::default();
    rev.encode(key.text(id));
    key.finish()
}

impl Entry {
    pub fn load(snapshot: &Snapshot, id: &str) -> Result<Option<Self>> {
        Ok(Self::load_many(snapshot, &[id])?.pop().flatten())
    }

    /// The entry of each id, if it has one.
    pub fn load_many(snapshot: &Snapshot, ids: &[&str]) -> Result<Vec<Option<Self>>> {
        let listings = Listing::load_many(snapshot, ids)?;
        let seqs: Vec<_> = listings.iter().flatten().map(|listing| listing.seq).gather();
        let mut entries = Self::load_at(snapshot, &seqs)?.into_iter();
        Ok(listings.iter().map(|listing| listing.as_ref().and_then(|_| entries.next())).gather())
    }

    pub(super) fn load_at(snapshot: &Snapshot, seqs: &[u64]) -> Result<Vec<Self>> {
        let keys: Vec<_> = seqs.iter().map(|&seq| number_key(seq)).gather();
        let stored = snapshot.get_many(FEED, &keys)?;
        let decode = |(key, stored): (&Bytes, Option<Bytes>)| {
            Self::decode(key, &stored.ok_or_else(|| corrupt("a document's entry is missing"))?)
        };
        keys.iter().zip(stored).map(decode).gather()
    }

    /// The winning revision, unless it is a deletion.
    pub fn live_winner(&self) -> Option<&RevNode> {
        self.tree.winner().filter(|winner| !winner.deleted)
    }

    /// The body of a revision, if it is still held.
    pub fn body(&self, snapshot: &Snapshot, node: &RevNode) -> Result<Option<Body>> {
        if !node.has_body {
            return Ok(None);
        }
        if self.tree.winner().is_some_and(|winner| winner.rev == node.rev) {
            return Ok(Some(self.winning_body.clone()));
        }
        load_body(snapshot, &self.id, &node.rev).map(Some)
    }

    /// Misses the bodies of these revisions together, so that reading them in turn misses no more.
    pub fn preload_bodies(&self, snapshot: &Snapshot, nodes: &[&RevNode]) -> Result<()> {
        let winner = self.tree.winner().map(|winner| &winner.rev);
        let apart = nodes.iter().filter(|node| node.has_body && Some(&node.rev) != winner);
        let keys: Vec<_> = apart.map(|node| body_key(&self.id, &node.rev)).gather();
        if keys.len() > 1 {
            snapshot.get_many(BODIES, &keys)?;
        }
        Ok(())
    }

    /// Points the stubs of a revision from elsewhere at the files that its nearest ancestor here holds.
    pub fn share_files(&self, snapshot: &Snapshot, document: &mut Document) -> Result<()> {
        if document.body.attachments.is_empty() {
            return Ok(());
        }
        let ancestor = document.path.iter().find_map(|rev| self.tree.get(rev).filter(|node| node.has_body));
        let Some(ancestor) = ancestor else { return Ok(()) };
        let held = self.body(snapshot, ancestor)?.unwrap_or_default();
        for stub in document.body.attachments.iter_mut().filter(|stub| stub.content.is_none()) {
            stub.content = held
                .attachments
                .iter()
                .find(|held| stub.continues(held))
                .and_then(|held| held.content.clone());
        }
        Ok(())
    }

    pub(super) fn encode(&self) -> Bytes {
        let mut out = Encoder::with_capacity(
            self.id.len() + self.winning_body.size() + 32 * self.tree.nodes().len() + 16,
        );
        out.text(&self.id);
        self.tree.encode(&mut out);
        self.winning_body.encode(&mut out);
        out.finish()
    }

    /// For a change that keeps the sequence number. A commit's report names a document only if its listing was written.
    pub(super) fn mark_written(&self, transaction: &mut Transaction) {
        transaction.put(IDS, id_key(&self.id), self.encode_listing());
    }

    pub(super) fn encode_listing(&self) -> Bytes {
        let mut out = Encoder::with_capacity(24);
        out.number(self.seq);
        if let Some(winner) = self.tree.winner() {
            winner.rev.encode(&mut out);
            out.flag(winner.deleted);
        }
        out.finish()
    }

    pub(super) fn decode(key: &[u8], stored: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(stored);
        let (id, tree) = (input.text()?.to_owned(), RevTree::decode(&mut input)?);
        Ok(Self { id, seq: key_number(key)?, tree, winning_body: Body::decode(&mut input)? })
    }
}

pub(super) fn load_body(snapshot: &Snapshot, id: &str, rev: &Rev) -> Result<Body> {
    let stored =
        snapshot.get(BODIES, body_key(id, rev))?.ok_or_else(|| corrupt("a revision's body is missing"))?;
    Body::decode(&mut Decoder::new(&stored))
}
