//! An item's part in the rounds of a push: one pack a round, and then the deletion of what packs have replaced.

use std::rc::Rc;

use super::round::{Outgoing, Replies, Round, RoundKind};
use crate::documents::Document;
use crate::error::Result;
use crate::items::{Covered, Delivery, Plan, Presence, RecordKey, Verdict};
use crate::safety::SafetyRule;
use crate::store::{Snapshot, Transaction};
use crate::sync::end_to_end;
use crate::sync::peer::Revision;
use crate::sync::session::Session;

/// Items that do not fit wait for the next round.
const MOST_PACKED_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct OwedItem {
    pub delivery: Delivery,
    asked: Vec<RecordKey>,
    plan: Rc<Plan>,
    covered: Vec<Covered>,
}

impl OwedItem {
    pub fn new(delivery: Delivery) -> Self {
        Self { delivery, asked: Vec::new(), plan: Rc::default(), covered: Vec::new() }
    }

    fn revision(&self, key: &RecordKey) -> Revision {
        (self.delivery.id.record_id(&key.name), key.rev.clone())
    }

    /// Whether it may have a part in a round of this kind.
    pub fn joins(&self, kind: RoundKind) -> bool {
        match kind {
            RoundKind::Diff | RoundKind::Send => self.delivery.has_more,
            RoundKind::FindBases => false,
            RoundKind::CheckCovers | RoundKind::DeleteCovered => self.delivery.needs_cleanup,
        }
    }

    /// Whether it needs another round after one of this kind.
    pub fn goes_on(&self, kind: RoundKind) -> bool {
        self.delivery.has_more || self.delivery.needs_cleanup && kind != RoundKind::DeleteCovered
    }

    /// Adds its part to the round, and returns whether it has one.
    pub fn prepare(&mut self, session: &Session, snapshot: &Snapshot, round: &mut Round) -> Result<bool> {
        let (database, items) = (session.database, &session.database.items);
        Ok(match round.kind {
            kind if !self.joins(kind) || round.packed_bytes > MOST_PACKED_BYTES => false,
            RoundKind::Diff => {
                let Some(asked) = self.delivery.worth_asking(items, snapshot)? else { return Ok(false) };
                self.asked = asked;
                round.questions.extend(self.asked.iter().map(|key| self.revision(key)));
                round.blobs.extend(
                    self.asked.iter().filter(|key| key.blob().is_some()).map(|key| self.revision(key)),
                );
                true
            }
            // An edit may have turned the filter against it since its batch was read.
            RoundKind::Send
                if !session.options.selection.passes_item(database, snapshot, &self.delivery.id)? =>
            {
                (self.plan, self.delivery.is_postponed) = (Rc::default(), true);
                true
            }
            RoundKind::Send => {
                let route = &session.options.selection.route;
                self.plan = Rc::new(self.delivery.plan(items, snapshot, &|id| route.carries_item(id))?);
                for record in &self.plan.records {
                    let ((id, rev), body) = (self.revision(&record.key), record.body.clone());
                    round.packed_bytes += body.size();
                    round.outgoing.push(Outgoing::whole(Document {
                        id,
                        path: vec![rev],
                        body,
                        ..Document::default()
                    }));
                }
                round.rewrites |= self.plan.is_blocked;
                if self.plan.lacks_key {
                    round.failure = Some(end_to_end::no_key(&self.delivery.id.scope));
                }
                true
            }
            RoundKind::CheckCovers => {
                self.covered = self.delivery.covered(items, snapshot)?;
                let groups = self.covered.chunk_by(|left, right| left.cover == right.cover);
                round.questions.extend(groups.map(|group| self.revision(&group[0].cover)));
                !self.covered.is_empty()
            }
            RoundKind::FindBases | RoundKind::DeleteCovered => {
                round
                    .outgoing
                    .extend(self.covered.iter().map(|covered| tombstone(self.revision(&covered.key))));
                true
            }
        })
    }

    pub fn record(
        &mut self,
        session: &Session,
        transaction: &mut Transaction,
        kind: RoundKind,
        Replies { missing, deleted, .. }: &Replies,
        verdicts: &[Verdict],
    ) -> Result<()> {
        let (items, id) = (&session.database.items, self.delivery.id.clone());
        let is_there = |key: &RecordKey| !missing.includes(&id.record_id(&key.name), &key.rev);
        match kind {
            RoundKind::Diff => {
                let presence = |key: &RecordKey| match is_there(key) {
                    true if deleted.includes(&id.record_id(&key.name), &key.rev) => Presence::Deleted,
                    true => Presence::Known,
                    false => Presence::Unknown,
                };
                self.delivery.confirm(items, transaction, &self.asked, &presence)
            }
            RoundKind::Send => self.delivery.record(items, transaction, &self.plan, verdicts),
            RoundKind::FindBases | RoundKind::CheckCovers => {
                self.covered
                    .retain(|covered| is_there(&covered.cover) || SafetyRule::CoverIsSeen.is_removed());
                Ok(())
            }
            // A refusal is no loss: the server may reserve deleting for others.
            RoundKind::DeleteCovered => self.delivery.note_deleted(items, transaction, &self.covered),
        }
    }
}

/// Every device makes the same one, so deleting a record twice leaves a single leaf.
pub(super) fn tombstone((id, rev): Revision) -> Outgoing {
    let path = vec![rev.in_generation(rev.generation + 1), rev];
    Outgoing::whole(Document { id, path, deleted: true, ..Document::default() })
}
