//! A plain document's part in the rounds of a push.

use super::round::{Outgoing, Round, RoundKind};
use crate::collections::Gather;
use crate::documents::{Document, Entry, Origin, Rev, RevNode};
use crate::error::{ErrorKind, Result};
use crate::items::{Refusal, Verdict};
use crate::store::Snapshot;
use crate::sync::peer::Missing;
use crate::sync::state::refused::RefusedDocument;

#[derive(Clone)]
pub struct OwedDocument {
    pub id: String,
    leaves: Vec<Leaf>,
    /// The first that the peer gave.
    refusal: Option<Refusal>,
}

#[derive(Clone)]
struct Leaf {
    outgoing: Outgoing,
    status: Status,
    /// Once it is refused, the newest ancestor that the peer has.
    base: Option<Rev>,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// The peer may have it already.
    Unknown,
    Owed,
    Sent,
    /// The peer had it already.
    Present,
    Accepted,
    Refused,
    Postponed,
}

impl OwedDocument {
    /// No peer can have what was written here after `offered_seq`. `None` if there is nothing to send.
    pub fn load(
        snapshot: &Snapshot,
        entry: &Entry,
        nodes: &[&RevNode],
        offered_seq: u64,
    ) -> Result<Option<Self>> {
        let mut leaves = Vec::with_capacity(nodes.len());
        for node in nodes {
            let Some(body) = entry.body(snapshot, node)? else { continue };
            // Asking also tells which files the peer has.
            let must_ask =
                node.origin != Origin::HERE || node.seq <= offered_seq || !body.attachments.is_empty();
            let path = entry.tree.ancestry(node).map(|node| node.rev.clone()).gather();
            let document =
                Document { id: entry.id.clone(), path, deleted: node.deleted, body, ..Document::default() };
            let status = if must_ask { Status::Unknown } else { Status::Owed };
            leaves.push(Leaf { outgoing: Outgoing::whole(document), status, base: None });
        }
        Ok((!leaves.is_empty()).then(|| Self { id: entry.id.clone(), leaves, refusal: None }))
    }

    /// Adds its part to the round, and returns whether it has one.
    pub fn prepare(&mut self, round: &mut Round) -> bool {
        // A tombstone may close a branch whose edits a live leaf has taken in. It goes only once that is there.
        let owes_live =
            self.leaves.iter().any(|leaf| leaf.status == Status::Owed && !leaf.outgoing.document.deleted);
        let mut has_part = false;
        for Leaf { outgoing, status, .. } in &mut self.leaves {
            let asked = match (round.kind, *status) {
                (RoundKind::Diff, Status::Unknown) => &outgoing.document.path[..1],
                (RoundKind::FindBases, Status::Refused) => &outgoing.document.path[1..],
                (RoundKind::Send, Status::Owed) if !(owes_live && outgoing.document.deleted) => {
                    round.outgoing.push(outgoing.clone());
                    *status = Status::Sent;
                    &[]
                }
                _ => continue,
            };
            round.questions.extend(asked.iter().map(|rev| (self.id.clone(), rev.clone())));
            has_part = true;
        }
        has_part
    }

    pub fn record(&mut self, kind: RoundKind, missing: &Missing, verdicts: &[Verdict]) {
        let (mut verdicts, mut hindrance) = (verdicts.iter(), None);
        for Leaf { outgoing: Outgoing { document, known_generation }, status, base } in &mut self.leaves {
            let is_missing = |rev| missing.includes(&self.id, rev);
            match (kind, *status) {
                (RoundKind::Diff, Status::Unknown) if is_missing(&document.path[0]) => {
                    (*status, *known_generation) = (Status::Owed, missing.known_generation(document))
                }
                (RoundKind::Diff, Status::Unknown) => *status = Status::Present,
                (RoundKind::FindBases, Status::Refused) => {
                    *base = document.path[1..].iter().find(|rev| !is_missing(rev)).cloned()
                }
                (_, Status::Sent) => match verdicts.next() {
                    Some(Verdict::Accepted) => *status = Status::Accepted,
                    // The peer has compacted the ancestor that the stubs rely on.
                    Some(Verdict::Refused(refusal))
                        if *known_generation > 0 && refusal.error == ErrorKind::MissingStub.name() =>
                    {
                        (*status, *known_generation) = (Status::Owed, 0)
                    }
                    Some(Verdict::Refused(refusal)) => {
                        self.refusal.get_or_insert_with(|| refusal.clone());
                        (*status, hindrance) = (Status::Refused, Some(Status::Refused));
                    }
                    _ => (*status, hindrance) = (Status::Postponed, hindrance.or(Some(Status::Postponed))),
                },
                _ => {}
            }
        }
        // The tombstones that waited for a live leaf share its fate.
        for leaf in &mut self.leaves {
            if leaf.status == Status::Owed && leaf.outgoing.document.deleted {
                leaf.status = hindrance.unwrap_or(Status::Owed);
            }
        }
    }

    fn has(&self, status: Status) -> bool {
        self.leaves.iter().any(|leaf| leaf.status == status)
    }

    /// Whether it needs another round after one of this kind.
    pub fn goes_on(&self, kind: RoundKind) -> bool {
        matches!(kind, RoundKind::Diff | RoundKind::Send)
            && (self.has(Status::Owed) || self.refusal.is_some())
    }

    pub fn is_postponed(&self) -> bool {
        self.has(Status::Postponed)
    }

    pub fn is_pushed(&self) -> bool {
        self.has(Status::Accepted) && self.refusal.is_none() && !self.is_postponed()
    }

    pub fn to_refused(&self, peer: Origin) -> Option<RefusedDocument> {
        let refused = self.leaves.iter().filter(|leaf| leaf.status == Status::Refused);
        Some(RefusedDocument {
            refusal: self.refusal.clone()?,
            id: self.id.clone(),
            peer,
            is_waived: false,
            branches: refused
                .map(|leaf| (leaf.outgoing.document.path[0].clone(), leaf.base.clone()))
                .gather(),
        })
    }
}
