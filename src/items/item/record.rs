//! A record on this device, and where it stands with each peer.

use std::rc::Rc;

use crate::crdt::fold::has_bad_trim;
use crate::crdt::format::Change;
use crate::documents::{Body, Origin};
use crate::items::id::RecordKey;
use crate::items::payload::Payload;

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

    /// What is said of a record that is [`Standing::Waiting`]. It is stored in these words.
    pub fn for_waiting() -> Self {
        let reason = "It builds on a change that this server did not take.";
        Self { error: "forbidden".to_owned(), reason: reason.to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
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
}

impl Standing {
    pub fn refusal(&self) -> Option<&Refusal> {
        if let Self::Refused(refusal) = self { Some(refusal) } else { None }
    }

    pub fn is_held_up(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Waiting)
    }
}

pub struct Record {
    pub body: Body,
    pub payload: Payload,
    pub standings: Vec<(Origin, Standing)>,
    /// Some peer has held it. It can then never be rewritten or discarded.
    pub accepted: bool,
    /// An erase that was refused before any peer held it. It has no effect here until one does.
    pub suspended: bool,
    /// A pack of confirmed records that no peer has yet. Nothing is lost if it is dropped.
    pub spare: bool,
    /// Its changes are in the fold.
    pub ready: bool,
}

impl Record {
    pub fn new(body: Body, payload: Payload) -> Self {
        Self {
            body,
            payload,
            standings: Vec::new(),
            accepted: false,
            suspended: false,
            spare: false,
            ready: false,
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

    pub fn standing(&self, peer: Origin) -> Option<&Standing> {
        self.standings.iter().find(|(other, _)| *other == peer).map(|(_, standing)| standing)
    }

    pub fn set_standing(&mut self, peer: Origin, standing: Standing) {
        if standing == Standing::Confirmed {
            (self.accepted, self.suspended, self.spare) = (true, false, false);
        }
        self.standings.retain(|(other, _)| *other != peer);
        self.standings.push((peer, standing));
    }

    pub fn is_confirmed_at(&self, peer: Origin) -> bool {
        self.standing(peer) == Some(&Standing::Confirmed)
    }

    /// Whether the peer has its changes, in it or in a pack that may be yet to arrive.
    pub fn is_at(&self, peer: Origin) -> bool {
        matches!(self.standing(peer), Some(Standing::Confirmed | Standing::Suspect))
    }

    /// Whether the peer has yet to give its verdict.
    pub fn is_owed_to(&self, peer: Origin) -> bool {
        matches!(self.standing(peer), None | Some(Standing::Lost))
    }

    pub fn refusals(&self) -> impl Iterator<Item = (Origin, &Refusal)> {
        self.standings.iter().filter_map(|(peer, standing)| Some((*peer, standing.refusal()?)))
    }

    /// The peers that have refused it, or something that it needs.
    pub fn held_up_at(&self) -> impl Iterator<Item = Origin> {
        self.standings.iter().filter(|(_, standing)| standing.is_held_up()).map(|(peer, _)| *peer)
    }
}
