//! What this device remembers about one peer.

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::codec::{Decoder, Encoder};
use crate::collections::Gather;
use crate::documents::{Origin, Rev};
use crate::error::{Error, ErrorKind, Result};
use crate::host::Host;
use crate::items::ItemId;
use crate::store::{KeyRange, Scan, Snapshot, Transaction};

use crate::sync::state::PEERS;
use crate::sync::state::route::Route;

/// A peer state is written with every batch, so it must not keep every long list of scopes that an app has ever given.
const MAX_OTHER_ROUTE_NAMES: usize = 20_000;

/// Names a peer. It is a hash, since even a URL's path may hold a secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Address(pub Bytes);

impl Address {
    pub fn of_url(url: &str) -> Self {
        Self(Bytes::copy_from_slice(&Sha256::digest(url)[..16]))
    }

    pub fn of_database(instance: u64) -> Self {
        Self::of_url(&instance.to_string())
    }
}

#[derive(Clone)]
pub struct PeerState {
    /// Marks the revisions and records that the peer is known to hold. If the peer loses data, the peer state is
    /// replaced by one with a new tag, and every such mark is void at once.
    pub tag: Origin,
    /// The tags of the states that this one replaced. What was refused under them still is.
    former_tags: Vec<Origin>,
    /// Whether it is a server, and not another database on this device.
    pub is_server: bool,
    /// The token that the peer last confirmed in its checkpoint; 0 before the first.
    pub acknowledged_token: u64,
    /// The token to write next. It may be there already, if a reply was lost.
    pub next_token: u64,
    /// Counts the moves of any position, and the count that the acknowledged token vouches for.
    pub moves: u64,
    pub acknowledged_moves: u64,
    /// The last revision pulled and the last pushed. They vouch for the moves that no token does.
    pub last_pulled: Option<(String, Rev)>,
    pub last_pushed: Option<(String, Rev)>,
    /// For each route, the sequence number up to which it is confirmed or refused.
    pushed: Vec<(Route, u64)>,
    /// For each filter, the peer's sequence.
    pulled: Vec<(u64, String)>,
}

pub fn server_reset() -> Error {
    ErrorKind::ServerReset.because("The server's database was re-created or restored from a backup.")
}

impl PeerState {
    /// Stands for a peer that has never been reached. Nothing carries its tag.
    pub fn unknown() -> Self {
        let (former_tags, pushed, pulled) = Default::default();
        Self {
            tag: Origin(u64::MAX),
            former_tags,
            is_server: false,
            acknowledged_token: 0,
            next_token: 0,
            moves: 0,
            acknowledged_moves: 0,
            last_pulled: None,
            last_pushed: None,
            pushed,
            pulled,
        }
    }

    fn new(host: &dyn Host) -> Self {
        // 48 bits, so that it is short to store, and never one of the origins that are not peers.
        Self { tag: Origin(host.random_u64() >> 16 | 2), next_token: new_token(host), ..Self::unknown() }
    }

    /// A peer state that assumes nothing about what the peer holds.
    pub fn successor(&self, host: &dyn Host) -> Self {
        let former_tags = [&self.former_tags[..], &[self.tag]].concat();
        let pushed = self.pushed.iter().map(|(route, _)| (route.clone(), 0)).gather();
        Self { former_tags, is_server: self.is_server, pushed, ..Self::new(host) }
    }

    pub fn has_had(&self, tag: Origin) -> bool {
        self.tag == tag || self.former_tags.contains(&tag)
    }

    pub fn load(snapshot: &Snapshot, address: &Address) -> Result<Option<Self>> {
        snapshot.get(PEERS, address.0.clone())?.as_ref().map(Self::decode).transpose()
    }

    pub fn all(snapshot: &Snapshot) -> Result<Vec<Self>> {
        Scan::new(PEERS, KeyRange::ALL).all(snapshot)?.iter().map(|(_, stored)| Self::decode(stored)).gather()
    }

    pub fn load_or_create(transaction: &mut Transaction, address: &Address, host: &dyn Host) -> Result<Self> {
        if let Some(state) = Self::load(transaction, address)? {
            return Ok(state);
        }
        let state = Self::new(host);
        state.save(transaction, address);
        Ok(state)
    }

    /// The peer state, unless another tab has replaced it since it had this tag.
    pub fn current(snapshot: &Snapshot, address: &Address, tag: Origin) -> Result<Self> {
        Self::load(snapshot, address)?.filter(|state| state.tag == tag).ok_or_else(server_reset)
    }

    pub fn pushed_seq(&self, route: &Route) -> u64 {
        self.furthest(&|other| other == route || *other == Route::default())
    }

    pub fn document_pushed_seq(&self, id: &str) -> u64 {
        self.furthest(&|route| route.carries_document(id))
    }

    pub fn item_pushed_seq(&self, id: &ItemId) -> u64 {
        self.furthest(&|route| route.carries_item(id))
    }

    pub fn furthest(&self, counts: &dyn Fn(&Route) -> bool) -> u64 {
        self.pushed.iter().filter(|(route, _)| counts(route)).map(|(_, seq)| *seq).max().unwrap_or(0)
    }

    pub fn pushed(&self) -> &[(Route, u64)] {
        &self.pushed
    }

    pub fn advance_push(&mut self, route: &Route, seq: u64) {
        let seq = seq.max(self.pushed_seq(route));
        self.pushed.retain(|(other, _)| other != route);
        // Forgetting a position costs only a second look.
        while self.pushed.iter().map(|(other, _)| other.size()).sum::<usize>() > MAX_OTHER_ROUTE_NAMES {
            self.pushed.remove(self.pushed.iter().position(|(other, _)| other.size() > 0).unwrap_or(0));
        }
        self.pushed.push((route.clone(), seq));
    }

    pub fn pulled_seq(&self, filter: u64) -> Option<&str> {
        self.pulled.iter().find(|(other, _)| *other == filter).map(|(_, seq)| seq.as_str())
    }

    pub fn end_pull(&mut self, filter: u64) {
        self.pulled.retain(|(other, _)| *other != filter);
    }

    pub fn advance_pull(&mut self, filter: u64, seq: &str) {
        self.end_pull(filter);
        self.pulled.push((filter, seq.to_owned()));
        self.moves += 1;
    }

    pub fn save(&self, transaction: &mut Transaction, address: &Address) {
        let mut out = Encoder::default();
        out.number(self.tag.0)
            .number(self.acknowledged_token)
            .number(self.next_token)
            .number(self.moves)
            .number(self.acknowledged_moves);
        for revision in [&self.last_pulled, &self.last_pushed] {
            out.flag(revision.is_some());
            revision.iter().for_each(|(id, rev)| rev.encode(out.text(id)));
        }
        out.count(self.former_tags.len());
        self.former_tags.iter().for_each(|tag| _ = out.number(tag.0));
        out.count(self.pushed.len());
        self.pushed.iter().for_each(|(route, seq)| route.encode(out.number(*seq)));
        out.count(self.pulled.len());
        self.pulled.iter().for_each(|(filter, seq)| _ = out.number(*filter).text(seq));
        transaction.put(PEERS, address.0.clone(), out.flag(self.is_server).finish());
    }

    fn decode(stored: &Bytes) -> Result<Self> {
        let input = &mut Decoder::new(stored);
        let revision = |input: &mut Decoder| {
            Ok::<_, Error>(if input.flag()? {
                Some((input.text()?.to_owned(), Rev::decode(input)?))
            } else {
                None
            })
        };
        let mut state = Self {
            is_server: false,
            tag: Origin(input.number()?),
            acknowledged_token: input.number()?,
            next_token: input.number()?,
            moves: input.number()?,
            acknowledged_moves: input.number()?,
            last_pulled: revision(input)?,
            last_pushed: revision(input)?,
            former_tags: input.list(|input| input.number().map(Origin))?,
            pushed: input.list(|input| input.number().and_then(|seq| Ok((Route::decode(input)?, seq))))?,
            pulled: input.list(|input| Ok((input.number()?, input.text()?.to_owned())))?,
        };
        // Settee 0.1.0 did not store it, but only a server has a token or a feed.
        state.is_server = if input.is_empty() {
            state.acknowledged_token != 0 || !state.pulled.is_empty()
        } else {
            input.flag()?
        };
        Ok(state)
    }
}

pub fn new_token(host: &dyn Host) -> u64 {
    host.random_u64() | 1
}
