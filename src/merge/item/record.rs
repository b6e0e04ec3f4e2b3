//! A record on this device, and where it stands with each peer.

use std::rc::Rc;

use crate::document::{Body, Origin};
use crate::merge::fold::has_bad_trim;
use crate::merge::format::{Change, Payload, RecordKey};

/// Why a peer would not take a write, in its own words.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub error: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Confirmed,
    /// Seen deleted or overwritten there. A pack that covers it may be yet to arrive.
    Suspect,
    /// Gone from there with no cover, so its changes must be sent again under a new name.
    Lost,
    Refused(Refusal),
    /// Not there, and not to be sent.
    Waived,
}

pub struct Record {
    pub body: Body,
    pub payload: Payload,
    pub standings: Vec<(Origin, Standing)>,
    /// Some peer has held it. It then stays in the fold, whoever else refuses it.
    pub accepted: bool,
    /// Refused before any peer held it, and so out of the fold.
    pub rejected: bool,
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
            rejected: false,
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
            (self.accepted, self.rejected, self.spare) = (true, false, false);
        }
        self.standings.retain(|(other, _)| *other != peer);
        self.standings.push((peer, standing));
    }

    pub fn is_confirmed_at(&self, peer: Origin) -> bool {
        self.standing(peer) == Some(&Standing::Confirmed)
    }

    /// Whether the peer has yet to give its verdict.
    pub fn is_owed_to(&self, peer: Origin) -> bool {
        matches!(self.standing(peer), None | Some(Standing::Lost))
    }

    pub fn refusals(&self) -> impl Iterator<Item = (Origin, &Refusal)> {
        self.standings.iter().filter_map(|(peer, standing)| match standing {
            Standing::Refused(refusal) => Some((*peer, refusal)),
            _ => None,
        })
    }
}
