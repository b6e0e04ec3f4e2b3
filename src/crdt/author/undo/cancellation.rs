//! Which ops have no effect in the item that a cancel should leave.
//!
//! The ops of an earlier cancel say what was right at its time, such as a value that has since been cancelled too.
//! So the target is folded from the edits themselves, without those cancels and without what they undid.

use super::rounds::{Rounds, is_undo};
use crate::collections::{Gather, Map, Set};
use crate::crdt::fold::{History, OpRef, OpsByPath, Total};
use crate::crdt::format::{Action, Name, Op, Segment, Step, hashed_id};
use crate::json::Json;

pub struct Cancellation<'a> {
    history: &'a History,
    subject: usize,
    round: usize,
    /// Whether the subject stands as this cancel would leave it already.
    pub is_repeated: bool,
    /// The paths of the subject's ops, and their prefixes. Nothing else can differ.
    touched: Set<&'a [Segment]>,
    /// The changes that have no effect.
    muted: Set<usize>,
    /// Their ops that keep it all the same.
    spared: Set<OpRef>,
}

impl<'a> Cancellation<'a> {
    /// `None` if a cancel that does not name the change has undone it.
    pub fn new(history: &'a History, ops: &OpsByPath, change: usize) -> Option<Self> {
        let rounds = Rounds::new(history);
        let (subject, round) = rounds.next(change, &|_| true);
        let last_round = |subject| rounds.last(subject, &|_| true);
        let mut touched = Set::default();
        for Op { path, .. } in &history.change(subject).ops {
            touched.extend((0..path.len() + 1).map(|length| &path[..length]));
        }
        let mut this = Self {
            history,
            subject,
            round,
            is_repeated: round == last_round(subject),
            touched,
            muted: Set::default(),
            spared: Set::default(),
        };
        if last_round(subject) == 0
            && this.unnamed_cancel(ops).is_some_and(|cancel| !is_undo(last_round(cancel)))
        {
            return None;
        }
        let subjects = this.mute_cancels(&rounds);
        let is_undone = |&other: &usize| is_undo(if other == subject { round } else { last_round(other) });
        let undone: Set<usize> = subjects.into_iter().filter(is_undone).gather();
        this.muted.extend(&undone);
        this.spare_rows(&undone);
        this.settle_conversions(ops);
        Some(this)
    }

    pub fn is_muted(&self, op: OpRef) -> bool {
        self.muted.contains(&op.change) && !self.spared.contains(&op)
    }

    pub fn touches(&self, path: &[Segment]) -> bool {
        self.touched.contains(path)
    }

    /// The `inc`s that undo or redo the subject's ops among these, if those are all `inc`s.
    pub fn steps(&self, ops: &[OpRef]) -> Option<Vec<(Step, Name)>> {
        let step = |&op: &OpRef| match &self.history.op(op).action {
            Action::Inc { step, .. } => Some((
                if is_undo(self.round) { step.negated() } else { step.clone() },
                self.derived_id(op.op, self.round.saturating_sub(1) as u64),
            )),
            _ => None,
        };
        ops.iter().filter(|op| op.change == self.subject).map(step).gather()
    }

    /// The number that the ops on a counter give, if a `set` among them stands for a step from a muted one.
    pub fn recount(&self, ops: &[OpRef]) -> Option<f64> {
        let (mut total, mut is_shifted, mut has_recounted) = (Total::of(0.0), false, false);
        for (op, action) in ops.iter().map(|&op| (op, &self.history.op(op).action)) {
            match (self.history.op(op).step(), action) {
                _ if self.is_muted(op) => is_shifted = true,
                (_, Action::Inc { step, .. }) => total.add(step),
                (Some(step), _) if is_shifted => {
                    (total, has_recounted) = (Total::of(total.value() + step), true)
                }
                (_, Action::Set(Some(Json::Number(number)))) => {
                    (total, is_shifted, has_recounted) = (Total::of(*number), false, false)
                }
                _ => (total, is_shifted, has_recounted) = (Total::of(0.0), false, false),
            }
        }
        has_recounted.then_some(total.value()).filter(|total| total.is_finite())
    }

    fn derived_id(&self, op: usize, part: u64) -> Name {
        hashed_id(&["cancel", &self.history.change(self.subject).id, &op.to_string(), &part.to_string()])
    }

    /// A stored cancel may lack `cancels`. It is then known by the ids that it derived from the subject's.
    fn unnamed_cancel(&self, ops: &OpsByPath) -> Option<usize> {
        let (mut ids, mut paths) = (Set::<Name>::default(), Set::<&[Segment]>::default());
        for (reference, op) in self.history.ops_of(self.subject) {
            let part = match op.action {
                Action::Inc { .. } => 0,
                Action::Cut { from, .. } => from,
                _ => continue,
            };
            ids.insert(self.derived_id(reference.op, part));
            paths.insert(&op.path);
        }
        let is_derived = |op: &&OpRef| match &self.history.op(**op).action {
            Action::Inc { once: Some(id), .. } | Action::Insert { run: id, .. } => ids.contains(id),
            _ => false,
        };
        paths.iter().find_map(|path| ops.at(path).iter().find(is_derived)).map(|op| op.change)
    }

    /// Mutes the cancels that the subject had not seen, and those that their own subjects had not. Returns all these
    /// subjects. A cancel from before them all stays as it is, since it is part of what they were written on.
    fn mute_cancels(&mut self, rounds: &Rounds) -> Set<usize> {
        let mut subjects: Set<usize> = [self.subject].into_iter().gather();
        loop {
            let count = self.muted.len();
            for cancel in rounds.cancels.iter().rev() {
                let is_unseen = |&subject: &usize| !self.history.has_seen(subject, cancel.change);
                if !self.muted.contains(&cancel.change) && subjects.iter().any(is_unseen) {
                    self.muted.insert(cancel.change);
                    subjects.insert(cancel.subject);
                }
            }
            if self.muted.len() == count {
                return subjects;
            }
        }
    }

    /// An element that was edited after it was added stays whole, as it would if it were removed concurrently.
    fn spare_rows(&mut self, undone: &Set<usize>) {
        let history = self.history;
        let mut by_row: Map<&[Segment], Vec<OpRef>> = Map::default();
        for (reference, op) in history.ops_in_order() {
            for length in (1..=op.path.len()).filter(|&length| matches!(op.path[length - 1], Segment::Key(_)))
            {
                by_row.entry(&op.path[..length]).or_default().push(reference);
            }
        }
        for (row, ops) in by_row {
            let removes =
                |op: OpRef| history.op(op).action == Action::Del && history.op(op).path.len() == row.len();
            for own in ops
                .chunk_by(|left, right| left.change == right.change)
                .filter(|own| undone.contains(&own[0].change))
            {
                let earlier = ops.iter().rev().find(|&&op| history.follows(own[0], op));
                let is_edit = |&op: &OpRef| {
                    !self.muted.contains(&op.change) && history.follows(op, own[0]) && !removes(op)
                };
                if earlier.is_none_or(|&op| removes(op)) && ops.iter().rev().any(is_edit) {
                    self.spared.extend(own);
                }
            }
        }
    }

    /// Spelling out a whole value is no edit. It stands if the value does, or if an edit that stands was made on it.
    fn settle_conversions(&mut self, ops: &OpsByPath) {
        let history = self.history;
        let all = history.ops_in_order();
        for change in history.in_order().into_iter().rev() {
            if let Some((source, path)) = converted_container(history, ops, change) {
                let is_needed = !self.is_muted(source)
                    || all.iter().any(|&(other, op)| {
                        other.change != change
                            && op.path.starts_with(path)
                            && !self.is_muted(other)
                            && history.has_seen(other.change, change)
                    });
                _ = if is_needed { self.muted.remove(&change) } else { self.muted.insert(change) };
            } else if self.muted.contains(&change) {
                history.ops_of(change).for_each(|(op, _)| self.spare_text_conversion(ops, op));
            }
        }
    }

    fn spare_text_conversion(&mut self, ops: &OpsByPath, insert: OpRef) {
        let history = self.history;
        let Action::Insert { anchor: None, text, .. } = &history.op(insert).action else { return };
        let ops = ops.at(&history.op(insert).path);
        let claimed = ops.iter().rev().find(|&&op| op.change != insert.change && history.follows(insert, op));
        let Some(&source) = claimed.filter(
            |&&op| matches!(&history.op(op).action, Action::Set(Some(Json::String(old))) if old == text),
        ) else {
            return;
        };
        let edits_it = |&op: &OpRef| {
            matches!(history.op(op).action, Action::Insert { .. } | Action::Cut { .. })
                && !self.is_muted(op)
                && history.follows(op, insert)
        };
        if !self.is_muted(source) || ops.iter().any(edits_it) {
            // With the cuts of what the path held before.
            self.spared.extend(ops.iter().filter(|op| op.change == insert.change && op.op <= insert.op));
        }
    }
}

/// If a change only spells out a container that was stored whole, the `set` that stored it, and its path.
fn converted_container<'a>(
    history: &'a History,
    ops: &OpsByPath,
    change: usize,
) -> Option<(OpRef, &'a [Segment])> {
    let own = &Some(history.change(change)).filter(|change| change.at == 0)?.ops;
    let first = &own.first()?.path;
    let mut paths = (1..=first.len())
        .map(|length| &first[..length])
        .take_while(|path| own.iter().all(|op| op.path.starts_with(path)));
    paths.find_map(|path| {
        let is_source = |op: &&OpRef| {
            history.parents(change).contains(&op.change)
                && matches!(history.op(**op).action, Action::Set(Some(Json::Array(_) | Json::Object(_))))
        };
        Some((*ops.at(path).iter().rev().find(is_source)?, path))
    })
}
