//! A record on this device, and where it stands with each peer.

use std::rc::Rc;

use crate::crdt::fold::has_bad_trim;
use crate::crdt::format::Change;
use crate::documents::{Body, Origin};
use crate::items::id::RecordKey;
use crate::items::payload::{KeyId, Payload, is_dense, plain_size};

/// Why a peer would not take a write, in its own words.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub error: String,
    pub reason: String,
}

impl Refusal {
    /// Whether another login might fare better.
    pub fn depends_on_login(&self) -> bool {
        self.error == "forbidden" || self.error == "unauthorized"
    }

    /// What is said of a record that is [`PeerStatus::Waiting`]. It is stored in these words.
    pub fn for_waiting() -> Self {
        let reason = "It builds on a change that this server did not take.";
        Self { error: "forbidden".to_owned(), reason: reason.to_owned() }
    }
}

/// What one peer has done with a record.
#[derive(Clone, Debug, PartialEq)]
pub enum PeerStatus {
    Confirmed,
    /// Seen deleted or overwritten there. A pack that covers it may be yet to arrive.
    Suspect,
    /// Gone from there with no cover, so its changes must be sent again under a new name.
    Lost,
    Refused(Refusal),
    /// It needs a change or a file that the peer will not take.
    Waiting,
    /// Not there, and not to be sent.
    Waived,
    /// A blob that is there, and is to be deleted: its file was trimmed.
    Doomed,
    /// Its item has moved, and it stays here until the peer has taken the copy in the new scope. If the sync
    /// does not carry that scope, any peer will do.
    Deferred {
        any_peer: bool,
    },
}

impl PeerStatus {
    pub fn refusal(&self) -> Option<&Refusal> {
        if let Self::Refused(refusal) = self { Some(refusal) } else { None }
    }

    pub fn is_there(&self) -> bool {
        matches!(self, Self::Confirmed | Self::Doomed)
    }

    pub fn is_deferred(&self) -> bool {
        matches!(self, Self::Deferred { .. })
    }

    pub fn is_held_up(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Waiting)
    }
}

/// How far a record has come on its way from this device to any peer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// No peer is known to have held it.
    Unsent,
    /// An erase that was refused before any peer held it. It has no effect here until one does.
    Suspended,
    /// A pack of accepted records that no peer has yet. Nothing is lost if it is dropped.
    Proposed,
    /// Some peer has held it, perhaps in another scope. It can then never be rewritten or discarded.
    Accepted,
}

pub struct Record {
    pub body: Body,
    pub payload: Payload,
    pub is_dense: bool,
    /// Its size as plain JSON, which the limits on packs go by.
    pub weight: usize,
    pub statuses: Vec<(Origin, PeerStatus)>,
    pub stage: Stage,
    /// Whether its changes are in the fold. At any stage, that depends only on whether their parents are here.
    pub is_folded: bool,
    /// Present if the stored sealed fold stands for its changes.
    pub seal: Option<Seal>,
    /// The key that the first peer to hold it has it under, if that is known.
    pub key_id: KeyId,
}

/// What is known of a record's changes without reading them.
#[derive(Clone, Copy)]
pub struct Seal {
    /// A record builds only on those of its own group and of earlier ones.
    pub group: usize,
    /// When the oldest of them was made, or 0.
    pub oldest: u64,
    pub weight: usize,
}

impl Record {
    pub fn new(body: Body, payload: Payload) -> Self {
        let is_dense = !matches!(payload, Payload::Unusable(_) | Payload::LaterVersion | Payload::Blob(_))
            && is_dense(&body);
        let weight = if is_dense { plain_size(payload.changes()).max(body.size()) } else { body.size() };
        let (statuses, stage) = (Vec::new(), Stage::Unsent);
        Self {
            body,
            payload,
            is_dense,
            weight,
            statuses,
            stage,
            is_folded: false,
            seal: None,
            key_id: KeyId::NONE,
        }
    }

    pub fn is_sealed(&self) -> bool {
        matches!(self.payload, Payload::Sealed)
    }

    pub fn is_locked(&self) -> bool {
        matches!(self.payload, Payload::Locked { .. })
    }

    /// Whether it is locked, or was rejected. Either way, another copy may yet take its place.
    pub fn is_unread(&self) -> bool {
        matches!(self.payload, Payload::Locked { .. } | Payload::Rejected(_))
    }

    pub fn is_accepted(&self) -> bool {
        self.stage == Stage::Accepted
    }

    /// Whether peers have held it only in the scope that the item was moved from.
    pub fn is_forwarded(&self) -> bool {
        let was_there = |status: &PeerStatus| {
            status.is_there() || matches!(status, PeerStatus::Suspect | PeerStatus::Lost)
        };
        self.is_accepted() && !self.statuses.iter().any(|(_, status)| was_there(status))
    }

    /// Whether some peer has held it in this scope.
    pub fn was_taken(&self) -> bool {
        self.is_accepted() && !self.is_forwarded()
    }

    pub fn has_move(&self) -> bool {
        self.changes().iter().any(|change| change.moved.is_some())
    }

    pub fn is_proposed(&self) -> bool {
        self.stage == Stage::Proposed
    }

    /// Ends a suspension.
    pub fn resume(&mut self) {
        if self.stage == Stage::Suspended {
            self.stage = Stage::Unsent;
        }
    }

    pub fn read(key: &RecordKey, body: Body) -> Self {
        let payload = match Payload::read(key, &body) {
            payload if has_bad_trim(payload.changes()) => {
                Payload::Unusable("it leaves out a value that may still count")
            }
            payload => payload,
        };
        Self::new(body, payload)
    }

    pub fn changes(&self) -> &[Rc<Change>] {
        self.payload.changes()
    }

    pub fn status(&self, peer: Origin) -> Option<&PeerStatus> {
        self.statuses.iter().find(|(other, _)| *other == peer).map(|(_, status)| status)
    }

    pub fn set_status(&mut self, peer: Origin, status: PeerStatus) {
        if status == PeerStatus::Confirmed {
            self.stage = Stage::Accepted;
        }
        self.statuses.retain(|(other, _)| *other != peer);
        self.statuses.push((peer, status));
    }

    pub fn is_confirmed_at(&self, peer: Origin) -> bool {
        self.status(peer) == Some(&PeerStatus::Confirmed)
    }

    /// Whether the peer has its changes, in it or in a pack that may be yet to arrive.
    pub fn is_at(&self, peer: Origin) -> bool {
        matches!(self.status(peer), Some(PeerStatus::Confirmed | PeerStatus::Suspect))
    }

    /// Whether the peer has yet to give its verdict.
    pub fn is_owed_to(&self, peer: Origin) -> bool {
        matches!(self.status(peer), None | Some(PeerStatus::Lost))
    }

    pub fn refusals(&self) -> impl Iterator<Item = (Origin, &Refusal)> {
        self.statuses.iter().filter_map(|(peer, status)| Some((*peer, status.refusal()?)))
    }

    /// The peers that have refused it, or something that it needs.
    pub fn held_up_at(&self) -> impl Iterator<Item = Origin> {
        self.statuses.iter().filter(|(_, status)| status.is_held_up()).map(|(peer, _)| *peer)
    }
}
