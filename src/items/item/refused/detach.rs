//! Frees later changes from the ones that a peer will not take, where they mean the same without them.

use super::MOST_TRIES;
use super::rewrite::{Amendment, Rewrite, fold};
use super::strike::run_of;
use crate::collections::{Gather, Map, Set};
use crate::crdt::fold::{History, Node, OpRef, State};
use crate::crdt::format::{ATTACHMENTS, Action, Change, Kind, Name, Op, Segment};
use crate::error::Result;
use crate::host::Host;
use crate::items::item::Item;
use crate::safety::SafetyRule;

/// What the changes that are held up have touched.
struct HeldUp<'a> {
    /// By path: the kinds that they claim it to be, each with the sign of the step if it is an `inc`.
    claims: Map<&'a [Segment], Vec<(Kind, i64)>>,
    runs: Set<(&'a [Segment], &'a Name)>,
    ids: Set<&'a str>,
    /// By path, how many of the refused ones have an op there.
    refusals: Map<&'a [Segment], usize>,
    /// The item without them and their descendants.
    without: (History, State),
}

/// What an op claims the start of its path to be, and the sign of its step.
fn claim(op: &Op, length: usize) -> (Kind, i64) {
    match (op.path.get(length), &op.action) {
        (Some(next), _) => (next.container(), 0),
        (None, Action::Inc { step, .. }) => (Kind::Value, step.by.signum()),
        (None, action) => (action.claim(), 0),
    }
}

pub fn node_at<'a>(root: &'a Node, path: &[Segment]) -> Option<&'a Node> {
    path.iter().try_fold(root, |node, segment| node.child(segment))
}

impl<'a> HeldUp<'a> {
    fn add(&mut self, change: &'a Change, is_refused: bool) {
        let paths: Set<&[Segment]> = change.ops.iter().filter(|_| is_refused).map(|op| &op.path[..]).gather();
        paths.into_iter().for_each(|path| *self.refusals.entry(path).or_default() += 1);
        self.ids.insert(&change.id);
        for op in &change.ops {
            self.runs.extend(run_of(op).map(|(run, ..)| (&op.path[..], run)));
            for length in 0..=op.path.len() {
                let claims = self.claims.entry(&op.path[..length]).or_default();
                claims.extend(Some(claim(op, length)).filter(|claim| !claims.contains(claim)));
            }
        }
    }

    fn is_needed_by(&self, change: &Change) -> bool {
        change.cancels.as_deref().is_some_and(|id| self.ids.contains(id))
            || change.ops.iter().any(|op| {
                self.refusals.get(&op.path[..]).is_some_and(|&count| count >= MOST_TRIES)
                    || self.names_a_run(op)
                    || (0..=op.path.len()).any(|length| self.clashes(op, length))
            })
    }

    fn names_a_run(&self, op: &Op) -> bool {
        let run = match &op.action {
            Action::Cut { run, .. } => Some(run),
            _ => run_of(op).and_then(|(_, anchor, _)| Some(&anchor.as_ref()?.run)),
        };
        run.is_some_and(|run| self.runs.contains(&(&op.path[..], run)))
    }

    /// Whether the op overrides a claim on the start of its path, or relies on it.
    fn clashes(&self, op: &Op, length: usize) -> bool {
        let path = &op.path[..length];
        let Some(claims) = self.claims.get(path) else { return false };
        let (own @ (kind, sign), (history, state)) = (claim(op, length), &self.without);
        let is_there = || node_at(&state.root, path).is_some_and(|node| node.kind(history) == kind);
        // A step the other way may be a correction of the refused one, and so must not go alone.
        let commutes = match kind {
            Kind::Value => sign != 0,
            Kind::Absent => false,
            _ if matches!(op.action, Action::Event(_)) => true,
            _ => matches!(path, [Segment::Member(name)] if &**name == ATTACHMENTS) || is_there(),
        };
        !commutes || claims.iter().any(|&other| other != own)
    }

    /// Whether the order of the change among these shows in the item.
    fn is_ordered_with(&self, change: &Change) -> bool {
        let is_ordered = |op: &&Op| matches!(op.action, Action::Event(_) | Action::Place { .. });
        change.ops.iter().filter(is_ordered).any(|op| self.claims.contains_key(&op.path[..]))
    }
}

impl Item {
    /// `absent` and `later` say which changes the peer will not have, and which descend from those.
    pub(super) fn detach(&mut self, absent: &[bool], later: &[bool], host: &dyn Host) -> Result<()> {
        let (rewritable, history) = (self.rewritable(), &self.merged.history);
        let others = (0..history.len()).filter(|&change| !absent[change] && !later[change]);
        let without = fold(others.map(|change| history.change(change)));
        let mut held_up = HeldUp {
            claims: Map::default(),
            runs: Set::default(),
            ids: Set::default(),
            refusals: Map::default(),
            without,
        };
        // For a change that is held up, its nearest ancestors that are not; for a free one, the other way round.
        let mut across: Vec<Vec<usize>> = vec![Vec::new(); history.len()];
        let (mut is_held, mut ranks) = (vec![false; history.len()], vec![0; history.len()]);
        let mut rewrites = Vec::new();
        for index in history.in_order() {
            let (change, parents) = (history.change(index), history.parents(index));
            ranks[index] = parents.iter().map(|&parent| ranks[parent] + 1).fold(change.at, u64::max);
            if !absent[index] && !later[index] {
                continue;
            }
            is_held[index] = absent[index]
                || !rewritable[index]
                || held_up.is_needed_by(change) && !SafetyRule::DependantsWait.is_removed();
            let nearest = |held: bool| {
                let sides = parents.iter().flat_map(|parent| match is_held[*parent] == held {
                    true => std::slice::from_ref(parent),
                    false => &across[*parent],
                });
                heads(history, sides.copied().gather())
            };
            let (free, held) = (nearest(false), nearest(true));
            let id = |&parent: &usize| history.change(parent).id.clone();
            let mut rewrite = Rewrite::of(history, index);
            if is_held[index] {
                held_up.add(change, absent[index]);
                // It may have followed these only through a change that no longer does.
                held.iter().for_each(|parent| rewrite.add_parent(&id(parent)));
                across[index] = free;
            } else {
                if parents.iter().any(|&parent| is_held[parent]) {
                    rewrite.parents = free.iter().map(id).gather();
                    self.merged.lineage.note_detached(history, index, &held);
                }
                if change.at > 0 && held_up.is_ordered_with(change) {
                    rewrite.at = ranks[index];
                }
                across[index] = held;
            }
            if rewritable[index] && !change.is_trimmed() {
                rewrites.push(rewrite);
            }
        }
        let amendment = Amendment::new(history, &mut rewrites)?;
        if !amendment.is_empty() {
            self.amend(&amendment, host);
        }
        Ok(())
    }
}

/// Those of the changes that no other follows, once each.
fn heads(history: &History, changes: Vec<usize>) -> Vec<usize> {
    let first_op = |change| OpRef { change, op: 0 };
    let mut heads: Vec<usize> = Vec::new();
    for change in changes {
        if !heads.iter().any(|&head| head == change || history.follows(first_op(head), first_op(change))) {
            heads.retain(|&head| !history.follows(first_op(change), first_op(head)));
            heads.push(change);
        }
    }
    heads
}
