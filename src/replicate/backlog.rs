//! Counts what a peer has yet to confirm. It reads only local state, so it is right offline and after a restart.

use xxhash_rust::xxh64::xxh64;

use super::link::{Address, Link};
use super::refused;
use super::route::Route;
use crate::collections::{Map, Set};
use crate::document::{Counters, Entry, Feed, Origin};
use crate::error::Result;
use crate::merge::{ItemFeed, Items};
use crate::store::Snapshot;

const ROWS_PER_READ: usize = 1000;

#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    /// Documents and items.
    pub pending: usize,
    pub refused: usize,
    /// When the oldest unsent write was made, by this device's clock.
    pub oldest: Option<u64>,
}

/// Says which documents a peer has yet to take, or has refused.
pub struct Unsent {
    link: Link,
    refused: Set<String>,
}

impl Unsent {
    pub async fn load(snapshot: &Snapshot, address: &Address) -> Result<Self> {
        let link = Link::load(snapshot, address).await?.unwrap_or_else(Link::unknown);
        let refused =
            refused::documents(snapshot).await?.into_iter().filter(|refused| link.has_had(refused.peer));
        Ok(Self { refused: refused.map(|refused| refused.id).collect(), link })
    }

    pub fn includes(&self, entry: &Entry) -> bool {
        self.link.is_owed(entry) || self.refused.contains(&entry.id)
    }

    pub fn peer(&self) -> Origin {
        self.link.tag
    }
}

/// Remembers what it has read, so that counting again after a write costs little.
#[derive(Default)]
pub struct Backlog {
    /// The link's tag and its other routes' positions. If they change, everything is read again.
    basis: Option<(Origin, Vec<(Route, u64)>)>,
    read_seq: u64,
    /// By a hash of the id: the sequence number, and the time of the oldest unsent write.
    owed: Map<u64, (u64, Option<u64>)>,
}

impl Backlog {
    /// With no address, it counts for a peer that has nothing.
    pub async fn count(
        &mut self,
        snapshot: &Snapshot,
        address: Option<&Address>,
        route: &Route,
    ) -> Result<Tally> {
        let link = match address {
            Some(address) => Link::load(snapshot, address).await?,
            None => None,
        };
        let link = link.unwrap_or_else(Link::unknown);
        let basis =
            Some((link.tag, link.pushed().iter().filter(|(other, _)| other != route).cloned().collect()));
        let seq = Counters::load(snapshot).await?.seq;
        // The sequence goes back when the browser has evicted the database.
        if self.basis != basis || seq < self.read_seq {
            *self = Self { basis, ..Self::default() };
        }
        let pushed_seq = link.pushed_seq(route);
        self.read_feeds(snapshot, &link, route, self.read_seq.max(pushed_seq)).await?;
        self.read_seq = seq;
        self.owed.retain(|_, (seq, _)| *seq > pushed_seq);

        let documents = refused::documents(snapshot).await?;
        let documents = documents
            .iter()
            .filter(|refused| link.has_had(refused.peer) && route.carries_document(&refused.id));
        let items = Items::refused_ids(snapshot).await?;
        let items = items
            .iter()
            .filter(|(id, peers)| peers.iter().any(|&peer| link.has_had(peer)) && route.carries_item(id));
        Ok(Tally {
            pending: self.owed.len(),
            refused: documents.count() + items.count(),
            oldest: self.owed.values().filter_map(|(_, at)| *at).min(),
        })
    }

    async fn read_feeds(
        &mut self,
        snapshot: &Snapshot,
        link: &Link,
        route: &Route,
        since: u64,
    ) -> Result<()> {
        let (mut documents, mut items) = (Feed::since(since), ItemFeed::since(since));
        loop {
            let (entries, rows) =
                (documents.next(snapshot, ROWS_PER_READ).await?, items.next(snapshot, ROWS_PER_READ).await?);
            if entries.is_empty() && rows.is_empty() {
                return Ok(());
            }
            for entry in entries {
                let is_owed = route.carries_document(&entry.id) && link.is_owed(&entry);
                self.note(
                    xxh64(entry.id.as_bytes(), 0),
                    is_owed.then(|| (entry.seq, oldest_unsent(&entry, link))),
                );
            }
            for row in rows {
                let is_owed = route.carries_item(&row.id)
                    && row.is_owed_to(link.tag)
                    && row.seq > link.item_pushed_seq(&row.id);
                self.note(xxh64(&row.id.key(), 1), is_owed.then_some((row.seq, row.oldest_unsent)));
            }
        }
    }

    fn note(&mut self, key: u64, owed: Option<(u64, Option<u64>)>) {
        match owed {
            Some(owed) => self.owed.insert(key, owed),
            None => self.owed.remove(&key),
        };
    }
}

fn oldest_unsent(entry: &Entry, link: &Link) -> Option<u64> {
    let own = || entry.tree.nodes().iter().filter(|node| node.at > 0);
    let pushed_seq = link.document_pushed_seq(&entry.id);
    // A document that is offered again has only writes from before the position.
    own().filter(|node| node.seq > pushed_seq).map(|node| node.at).min().or(own().map(|node| node.at).max())
}
