//! Writes the difference between the present fold and another fold of the same ops.

use super::cancellation::Cancellation;
use super::letters::standing_letters;
use crate::collections::{Gather, Set, sort_by};
use crate::crdt::author::draft::Author;
use crate::crdt::fold::{ArrayMember, Element, Families, Node, OpsByPath, Total};
use crate::crdt::format::{Action, Kind, Name, Segment, Step};
use crate::crdt::words::tokens;
use crate::error::Result;
use crate::json::Json;

/// Up to this many letters come back token by token. Two devices that bring back overlapping passages then share
/// the copies that they have in common. More come back a line at a time, in fewer ops.
const MAX_SEPARATE_LETTERS: usize = 8192;

pub struct Goal<'a> {
    pub ops: &'a OpsByPath<'a>,
    /// `None` if the target is a past version.
    pub cancellation: Option<&'a Cancellation<'a>>,
}

impl Author<'_> {
    /// With `is_hidden`, the node is about to show again, so all of it must be right.
    pub(super) fn revert(&mut self, node: &Node, target: &Node, goal: &Goal, is_hidden: bool) -> Result<()> {
        if !is_hidden && goal.cancellation.is_some_and(|cancellation| !cancellation.touches(&self.path)) {
            return Ok(());
        }
        let (kind, wanted, first_op) = (self.kind(node), self.kind(target), self.ops.len());
        match wanted {
            Kind::Absent | Kind::Value => return self.revert_value(node, target, goal),
            Kind::Text => self.revert_text(node, target, goal),
            _ if kind == Kind::Value && self.reader.value(node).same_as(&self.reader.value(target)) => {
                return Ok(());
            }
            Kind::Object | Kind::Array => {
                self.revert_members(node, target, goal, is_hidden || kind != wanted)?
            }
        }
        self.ensure_kind(node, wanted, first_op);
        Ok(())
    }

    fn revert_value(&mut self, node: &Node, target: &Node, goal: &Goal) -> Result<()> {
        let (ops, history) = (goal.ops.at(&self.path), self.reader.history);
        let [is_present, is_wanted] = [node, target].map(|node| self.kind(node) != Kind::Absent);
        let (value, mut wanted) = (self.reader.value(node), self.reader.value(target));
        let mut has_muted_rival = false;
        if let Some(cancellation) = goal.cancellation {
            if let Some(total) = cancellation.recount(ops).filter(|_| wanted.as_f64().is_some()) {
                *wanted.to_mut() = Json::Number(total);
            }
            let count = |value: &Json, is_present: bool| if is_present { value.as_f64() } else { Some(0.0) };
            if let (Some(from), Some(to), Some(steps)) =
                (count(&value, is_present), count(&wanted, is_wanted), cancellation.steps(ops))
                && (is_present != is_wanted || from != to)
                && self.retrace(node, steps, to)
                && is_wanted
            {
                return Ok(());
            }
            let is_muted_set =
                |op| cancellation.is_muted(op) && matches!(history.op(op).action, Action::Set(_));
            has_muted_rival = !cancellation.is_repeated
                && node.live.len() > 1
                && node.live.iter().any(|claim| is_muted_set(claim.op));
        }
        match (is_present, is_wanted) {
            (false, false) => {}
            (true, false) => self.emit(Action::Del),
            (true, true) if value.same_as(&wanted) && !has_muted_rival => {}
            _ => self.state(node, &wanted)?,
        }
        Ok(())
    }

    /// Takes the steps, if they are new and lead `to` there. Unlike a `set`, they add up with a concurrent undo.
    fn retrace(&mut self, node: &Node, steps: Vec<(Step, Name)>, to: f64) -> bool {
        let is_present = self.kind(node) != Kind::Absent;
        let mut total = if is_present { *node.register.total(self.reader.history) } else { Total::of(0.0) };
        steps.iter().for_each(|(step, _)| total.add(step));
        let leads_there = !steps.is_empty()
            && steps.iter().all(|(_, once)| !node.register.has_once(once))
            && total.value() == to;
        for (step, once) in steps.into_iter().filter(|_| leads_there) {
            self.emit(Action::Inc { step, once: Some(once) });
        }
        leads_there
    }

    fn revert_members(&mut self, node: &Node, target: &Node, goal: &Goal, is_hidden: bool) -> Result<()> {
        let (kind, mut seen) = (self.kind(target), Set::<&str>::default());
        let members = node.members(kind).into_iter().chain(target.members(kind));
        for (name, _) in members.filter(|(name, _)| seen.insert(name)) {
            let segment = Segment::inside(kind, name.clone());
            let wanted = target.child(&segment).unwrap_or(self.untouched);
            self.at(node, segment, &mut |author, child| author.revert(child, wanted, goal, is_hidden))?;
        }
        if kind == Kind::Array {
            self.revert_moves(node, target, goal);
        }
        Ok(())
    }

    /// Puts each member that has moved on a copy of the place that it had.
    fn revert_moves(&mut self, node: &Node, target: &Node, goal: &Goal) {
        let (Some(now), Some(then)) = (&node.places, &target.places) else { return };
        let (places, members) =
            (Families::of_places(self.reader.history, &now.sequence), target.array_members());
        // A member that had no place until the cancelled change gave it one goes back to the end.
        let was_unplaced = |member: &ArrayMember| {
            let placing = member.place.map(|place| then.sequence.op_of(place));
            placing.zip(goal.cancellation).is_some_and(|(op, cancellation)| {
                cancellation.is_muted(op)
                    && member.node.live.iter().any(|claim| self.reader.history.follows(op, claim.op))
            })
        };
        if members.iter().any(was_unplaced) {
            let last_key = |member: &ArrayMember| {
                (member.place.is_none() || was_unplaced(member)).then(|| member.key.clone())
            };
            let mut order: Vec<usize> = (0..members.len()).gather();
            sort_by(&mut order, |&left, &right| last_key(&members[left]).cmp(&last_key(&members[right])));
            let keys: Vec<Name> = order.into_iter().map(|index| members[index].key.clone()).gather();
            return self.place(node, &[], &keys);
        }
        // Each member's position after this, and whether that is still to be copied.
        let mut positions: Vec<(usize, bool, &Name)> = Vec::new();
        for member in &members {
            let Some(old) = member.place.and_then(|old| places.find(&then.sequence, old)) else { continue };
            let held = now.last.get(member.key).and_then(|&held| places.find(&now.sequence, held));
            positions.push(match held.filter(|&held| places.original(held) == places.original(old)) {
                Some(held) => (held, false, member.key),
                None => (places.representative(old), true, member.key),
            });
        }
        if goal.cancellation.is_none() && !positions.is_sorted_by_key(|&(position, ..)| position) {
            // Copies that were made concurrently have come between the places.
            let keys: Vec<Name> = members.iter().map(|member| member.key.clone()).gather();
            return self.place(node, &[], &keys);
        }
        positions.retain(|&(_, is_moved, _)| is_moved);
        for stretch in positions.chunk_by(|left, right| are_consecutive(&places, left.0, right.0)) {
            let (elements, keys): (Vec<Element>, Vec<Name>) =
                stretch.iter().map(|&(position, _, key)| (places.elements[position], key.clone())).unzip();
            self.copy(&now.sequence, &elements, Some(&keys));
        }
    }

    fn revert_text(&mut self, node: &Node, target: &Node, goal: &Goal) {
        let Some(sequence) = &node.text else { return };
        let letters = Families::of_text(self.reader.history, sequence, goal.ops.at(&self.path));
        let wanted = match (goal.cancellation, &target.text) {
            (Some(cancellation), _) => standing_letters(&letters, cancellation),
            (None, None) => Vec::new(),
            (None, Some(then)) => {
                let shown = then.elements().filter(|&element| !then.is_cut(element));
                let mut wanted: Vec<usize> = shown
                    .filter_map(|element| letters.find(then, element))
                    .map(|at| letters.representative(at))
                    .gather();
                sort_by(&mut wanted, usize::cmp);
                wanted.dedup();
                wanted
            }
        };
        let (old, text) = (sequence.text(), letters.text(&wanted));
        if goal.cancellation.is_none()
            && let Some(exact) =
                self.reader.value(target).as_str().filter(|&exact| exact != text || exact == old)
        {
            // Nothing differs, or copies that were made concurrently have come between the letters.
            return self.edit_text(node, &old, exact);
        }
        let unwanted = (0..letters.elements.len())
            .filter(|at| letters.is_visible(*at) && wanted.binary_search(at).is_err());
        self.cut(sequence, &unwanted.map(|position| letters.elements[position]).gather::<Vec<_>>());

        let lost: Vec<usize> = wanted.into_iter().filter(|&position| !letters.is_visible(position)).gather();
        for mut stretch in lost.chunk_by(|&left, &right| are_consecutive(&letters, left, right)) {
            let text = letters.text(stretch);
            self.reader.note_letters(&text);
            let pieces = if lost.len() <= MAX_SEPARATE_LETTERS {
                tokens(&text)
            } else {
                text.split_inclusive('\n').gather()
            };
            for piece in pieces {
                let (piece, rest) = stretch.split_at(piece.chars().count());
                self.copy(
                    sequence,
                    &piece.iter().map(|&position| letters.elements[position]).gather::<Vec<_>>(),
                    None,
                );
                stretch = rest;
            }
        }
    }
}

/// Whether one run can copy both elements, and leave nothing on the wrong side of either.
fn are_consecutive(families: &Families, left: usize, right: usize) -> bool {
    let continues = |left: usize, right: usize| families.elements[right].continues(families.elements[left]);
    right == left + 1
        && continues(left, right)
        && continues(families.original(left), families.original(right))
}
