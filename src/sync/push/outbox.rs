//! What a peer is owed of one batch. It makes up each round and records the replies, and does no I/O itself.

use super::documents::OwedDocument;
use super::items::OwedItem;
use super::round::{Replies, Round, RoundKind};
use crate::error::Result;
use crate::items::{Delivery, ItemId};
use crate::store::{Snapshot, Transaction, unless_missed};
use crate::sync::session::Session;

#[derive(Clone)]
pub enum Owed {
    Document(OwedDocument),
    Item(OwedItem),
}

#[derive(Clone)]
pub struct Outbox {
    pub entries: Vec<Owed>,
    /// The earliest kind of round that may still be needed. `None` once none is.
    next_kind: Option<RoundKind>,
    /// The entries that have a part in the round under way, each with how many documents it sends.
    parts: Vec<(usize, usize)>,
}

impl Owed {
    pub fn is_postponed(&self) -> bool {
        match self {
            Self::Document(document) => document.is_postponed(),
            Self::Item(item) => item.delivery.is_postponed,
        }
    }

    pub fn is_pushed(&self) -> bool {
        match self {
            Self::Document(document) => document.is_pushed(),
            Self::Item(item) => item.delivery.has_pushed,
        }
    }

    fn goes_on(&self, kind: RoundKind) -> bool {
        match self {
            Self::Document(document) => document.goes_on(kind),
            Self::Item(item) => item.goes_on(kind),
        }
    }

    fn item_in(&self, kind: RoundKind) -> Option<&ItemId> {
        match self {
            Self::Item(item) if item.joins(kind) => Some(&item.delivery.id),
            _ => None,
        }
    }
}

impl Outbox {
    pub fn new() -> Self {
        Self { entries: Vec::new(), next_kind: Some(RoundKind::Diff), parts: Vec::new() }
    }

    pub fn deliveries(&mut self) -> impl Iterator<Item = &mut Delivery> {
        self.entries.iter_mut().filter_map(|owed| match owed {
            Owed::Item(item) => Some(&mut item.delivery),
            Owed::Document(_) => None,
        })
    }

    pub fn is_done(&self) -> bool {
        self.next_kind.is_none()
    }

    /// The next round, which is empty if nothing is owed, and the outbox as it waits for the replies.
    pub fn prepare(&self, session: &Session, snapshot: &Snapshot) -> Result<(Round, Self)> {
        session.peer_state_in(snapshot)?;
        let (mut outbox, mut round) = (self.clone(), Round::new(RoundKind::DeleteCovered));
        while let Some(kind) = outbox.next_kind.filter(|_| outbox.parts.is_empty()) {
            round = Round::new(kind);
            outbox.preload(session, snapshot, kind)?;
            for (index, owed) in outbox.entries.iter_mut().enumerate() {
                let earlier = round.outgoing.len();
                let has_part = match owed {
                    Owed::Document(document) => document.prepare(&mut round),
                    Owed::Item(item) => {
                        unless_missed(item.prepare(session, snapshot, &mut round))? == Some(true)
                    }
                };
                if has_part {
                    outbox.parts.push((index, round.outgoing.len() - earlier));
                }
            }
            snapshot.require_loaded()?;
            if kind != RoundKind::Send || outbox.parts.is_empty() {
                outbox.next_kind = kind.next();
            }
        }
        Ok((round, outbox))
    }

    /// The outbox as it stands after the round.
    pub fn record(
        &self,
        session: &Session,
        transaction: &mut Transaction,
        kind: RoundKind,
        replies: &Replies,
    ) -> Result<Self> {
        self.preload(session, transaction, kind)?;
        let (mut outbox, mut verdicts) = (self.clone(), &replies.verdicts[..]);
        for (index, count) in std::mem::take(&mut outbox.parts) {
            let own = verdicts.split_off(..count).unwrap_or_default();
            match &mut outbox.entries[index] {
                Owed::Document(document) => document.record(kind, &replies.missing, own),
                Owed::Item(item) => _ = unless_missed(item.record(session, transaction, kind, replies, own))?,
            }
        }
        // Seeing this now lets the last verdicts share a commit with the position.
        if !outbox.entries.iter().any(|owed| owed.goes_on(kind)) {
            outbox.next_kind = None;
        }
        transaction.require_loaded().map(|()| outbox)
    }

    fn preload(&self, session: &Session, snapshot: &Snapshot, kind: RoundKind) -> Result<()> {
        session
            .database
            .items
            .preload(snapshot, self.entries.iter().filter_map(|owed| owed.item_in(kind)))
            .map(drop)
    }
}
