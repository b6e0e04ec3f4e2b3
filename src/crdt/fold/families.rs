//! Where each element of a sequence came from, and which ops cut it.
//!
//! What is cut cannot come back, so an undo inserts a copy beside it. An element and its copies are one **family**,
//! which stands for a single letter or place. Elements are known here by their position in the sequence.

use std::borrow::Cow;
use std::ops::Range;

use super::history::{History, OpRef};
use super::sequence::{Element, Sequence};
use crate::collections::{Gather, sorted_indexes};
use crate::crdt::format::{Action, Anchor, Note, Side, TRIMMED_LETTER};

pub struct Families<'a> {
    pub history: &'a History,
    pub sequence: &'a Sequence,
    pub elements: Vec<Element>,
    /// The ops on the sequence's path.
    ops: &'a [OpRef],
    /// By run, and then by offset.
    positions: Vec<Vec<usize>>,
    /// By run. Devices that make the same edit make the same run.
    inserts: Vec<Vec<OpRef>>,
    cuts: Vec<Vec<OpRef>>,
    originals: Vec<usize>,
    /// Family by family: the original, and then its copies in the order of the fold.
    members: Vec<usize>,
    /// By position, where in `members` the family of that original starts. One more says where the last ends.
    starts: Vec<usize>,
}

/// An insertion, with the cuts that it takes the place of.
pub struct Replacement {
    pub insert: OpRef,
    pub cuts: Vec<OpRef>,
}

/// The element that this one is a copy of, or else itself.
pub fn original_of(history: &History, sequence: &Sequence, element: Element) -> Element {
    let note = |element| &history.op(sequence.op_of(element)).note;
    let Some(Note::Copy { run, offset }) = note(element) else { return element };
    let agree = |letters: [char; 2]| letters[0] == letters[1] || letters.contains(&TRIMMED_LETTER);
    let original = sequence.element(run, offset.saturating_add(element.offset as u64));
    original
        .filter(|&original| {
            note(original).is_none() && agree([original, element].map(|own| sequence.letter(own)))
        })
        .unwrap_or(element)
}

impl<'a> Families<'a> {
    /// `ops` are those on the path of a text.
    pub fn of_text(history: &'a History, sequence: &'a Sequence, ops: &'a [OpRef]) -> Self {
        let mut families = Self { ops, ..Self::of_places(history, sequence) };
        families.cuts = vec![Vec::new(); families.elements.len()];
        families.inserts = vec![Vec::new(); families.positions.len()];
        for &op in ops {
            let Some((run, offsets)) = families.span(op) else { continue };
            if matches!(history.op(op).action, Action::Insert { .. }) {
                families.inserts[run].push(op);
            } else {
                families.positions[run][offsets].iter().for_each(|&cut| families.cuts[cut].push(op));
            }
        }
        families
    }

    /// Knows families alone.
    pub fn of_places(history: &'a History, sequence: &'a Sequence) -> Self {
        let elements: Vec<Element> = sequence.elements().gather();
        let mut positions: Vec<Vec<usize>> = sequence.run_lengths().map(|length| vec![0; length]).gather();
        for (position, element) in elements.iter().enumerate() {
            positions[element.run][element.offset] = position;
        }
        let (mut originals, mut starts) = (Vec::new(), vec![0; elements.len() + 1]);
        for &element in &elements {
            let original = original_of(history, sequence, element);
            let original = positions[original.run][original.offset];
            originals.push(original);
            starts[original] += 1;
        }
        for position in 1..starts.len() {
            starts[position] += starts[position - 1];
        }
        // Each start is at first where its family ends, and moves back as the family is filled from its latest member.
        let op = |run| sequence.op_of(Element { run, offset: 0 });
        let runs = sorted_indexes(positions.len(), &|left, right| history.order(op(right), op(left)));
        let mut members = vec![0; elements.len()];
        for are_originals in [false, true] {
            for &run in &runs {
                for &position in positions[run].iter().filter(|&&at| (originals[at] == at) == are_originals) {
                    starts[originals[position]] -= 1;
                    members[starts[originals[position]]] = position;
                }
            }
        }
        let (ops, inserts, cuts) = (&[], Vec::new(), Vec::new());
        Self { history, sequence, elements, ops, positions, inserts, cuts, originals, members, starts }
    }

    fn span(&self, op: OpRef) -> Option<(usize, Range<usize>)> {
        let (id, from, to) = match &self.history.op(op).action {
            Action::Insert { run, .. } => (run, 0, u64::MAX),
            Action::Cut { run, from, to } => (run, *from, *to),
            _ => return None,
        };
        let run = self.sequence.element(id, 0)?.run;
        let end = to.min(self.positions[run].len() as u64);
        Some((run, from.min(end) as usize..end as usize))
    }

    /// The letters that an op inserts or cuts.
    pub fn letters_of(&self, op: OpRef) -> &[usize] {
        self.span(op).map_or(&[], |(run, offsets)| &self.positions[run][offsets])
    }

    /// The position of an element from another fold of the same ops.
    pub fn find(&self, other: &Sequence, element: Element) -> Option<usize> {
        let own = self.sequence.element(other.run_id(element), element.offset as u64)?;
        Some(self.positions[own.run][own.offset])
    }

    pub fn letter(&self, position: usize) -> char {
        self.sequence.letter(self.elements[position])
    }

    pub fn text(&self, positions: &[usize]) -> String {
        positions.iter().map(|&position| self.letter(position)).gather()
    }

    pub fn is_visible(&self, position: usize) -> bool {
        !self.sequence.is_cut(self.elements[position])
    }

    pub fn inserts(&self, position: usize) -> &[OpRef] {
        &self.inserts[self.elements[position].run]
    }

    pub fn cuts(&self, position: usize) -> &[OpRef] {
        &self.cuts[position]
    }

    pub fn original(&self, position: usize) -> usize {
        self.originals[position]
    }

    /// The original first, and the latest copy last.
    pub fn family(&self, position: usize) -> &[usize] {
        let original = self.original(position);
        &self.members[self.starts[original]..self.starts[original + 1]]
    }

    /// The ops that cut a letter, or any member of its family.
    pub fn family_cuts(&self, position: usize) -> Cow<'_, [OpRef]> {
        match self.family(position) {
            &[only] => self.cuts(only).into(),
            members => members.iter().map(|&member| self.cuts(member)).gather::<Vec<_>>().concat().into(),
        }
    }

    /// The member that stands for the family: one that shows, or else the latest, which later edits lie around.
    pub fn representative(&self, position: usize) -> usize {
        let family = self.family(position);
        *family.iter().rfind(|&&member| self.is_visible(member)).or(family.last()).unwrap_or(&position)
    }

    /// Whether the letter showed when a change had just been made.
    pub fn was_visible(&self, position: usize, change: usize) -> bool {
        let is_seen = |op: &OpRef| self.history.has_seen(change, op.change);
        self.inserts(position).iter().any(is_seen) && !self.cuts(position).iter().any(is_seen)
    }

    /// In the order of the fold. A replacement comes right after its cuts, and is anchored before the first.
    pub fn replacements(&self) -> Vec<Replacement> {
        let replacement = |insert: OpRef| {
            let op = self.history.op(insert);
            let Action::Insert { anchor: Some(Anchor { side: Side::Before, run, offset }), .. } = &op.action
            else {
                return None;
            };
            let mut cuts = Vec::new();
            for cut in (0..insert.op).rev().map(|op| OpRef { op, ..insert }) {
                let earlier = Some(self.history.op(cut)).filter(|earlier| earlier.path == op.path)?;
                let Action::Cut { run: cut_run, from, .. } = &earlier.action else { return None };
                cuts.push(cut);
                if (cut_run, from) == (run, offset) {
                    return Some(Replacement { insert, cuts });
                }
            }
            None
        };
        self.ops.iter().copied().filter_map(replacement).gather()
    }

    pub fn ops(&self) -> &'a [OpRef] {
        self.ops
    }
}
