//! Finds the passages of a text where concurrent edits add up to something that nobody wrote.

use std::ops::Range;

use super::families::Families;
use super::history::OpRef;
use super::sequence::Element;
use crate::collections::{Gather, Map, Set, sort_by};
use crate::crdt::format::{Action, Kind, TRIMMED_LETTER};
use crate::crdt::words::{is_blank, is_in_word, tokens};

/// Each side is listed with its whole text, so their number is bounded.
const MAX_SIDES: usize = 16;
/// How many of the latest changes that cut letters in a word are asked whether they saw it.
const MAX_WITNESSES: usize = 32;
/// How many letters an excerpt shows on each side of a clash, and at most of the clash itself.
const CONTEXT: usize = 20;
const MAX_PASSAGE: usize = 200;

/// One of the changes that clash.
pub struct Side {
    pub change: usize,
    /// The whole text as that change left it.
    pub text: String,
    /// The merged text around the clash.
    pub excerpt: String,
}

struct Clash {
    positions: Range<usize>,
    changes: Vec<usize>,
}

struct Search<'a> {
    letters: &'a Families<'a>,
    visible: Vec<usize>,
    /// The changes that accepted the text as they saw it.
    settlers: Vec<usize>,
}

pub fn clashing_sides(letters: &Families) -> Vec<Side> {
    let history = letters.history;
    let settles = |op: &&OpRef| {
        history.op(**op).action == Action::Make(Kind::Text) && history.change(op.change).cancels.is_none()
    };
    let search = Search {
        letters,
        visible: (0..letters.elements.len()).filter(|&position| letters.is_visible(position)).gather(),
        settlers: letters.ops().iter().filter(settles).map(|op| op.change).gather(),
    };
    let mut clashes = search.rival_replacements();
    clashes.append(&mut search.unseen_words());
    clashes.append(&mut search.stranded_edits());
    clashes.append(&mut search.rival_beginnings());
    sort_by(&mut clashes, |left, right| left.positions.start.cmp(&right.positions.start));
    let (mut sides, mut listed) = (Vec::new(), Set::<usize>::default());
    for clash in &clashes {
        for &change in &clash.changes {
            if sides.len() < MAX_SIDES && listed.insert(change) {
                sides.push(search.side(clash, change));
            }
        }
    }
    sides
}

impl Search<'_> {
    fn side(&self, clash: &Clash, change: usize) -> Side {
        let letters = self.letters;
        let seen = (0..letters.elements.len()).filter(|&position| letters.was_visible(position, change));
        let [start, end] = [clash.positions.start, clash.positions.end]
            .map(|at| self.visible.partition_point(|&shown| shown < at));
        let around =
            start.saturating_sub(CONTEXT)..self.visible.len().min(end.min(start + MAX_PASSAGE) + CONTEXT);
        let is_kept = |&letter: &char| letter != TRIMMED_LETTER || !letters.history.has_trimmed_letters;
        Side {
            change,
            text: seen.map(|position| letters.letter(position)).filter(is_kept).gather(),
            excerpt: letters.text(&self.visible[around]),
        }
    }

    fn are_concurrent(&self, left: usize, right: usize) -> bool {
        let history = self.letters.history;
        !history.has_seen(left, right) && !history.has_seen(right, left)
    }

    /// A clash of two concurrent changes, unless one of `settlers` has seen both.
    fn between(&self, mut changes: [usize; 2], positions: Range<usize>, settlers: &[usize]) -> Option<Clash> {
        let history = self.letters.history;
        let has_settled = |&settler: &usize| changes.iter().all(|&change| history.has_seen(settler, change));
        if !self.are_concurrent(changes[0], changes[1]) || settlers.iter().any(has_settled) {
            return None;
        }
        sort_by(&mut changes, |&left, &right| history.order_changes(left, right));
        Some(Clash { positions, changes: changes.into() })
    }

    /// From the first to the last letter of an insertion that shows, if any is more than spacing.
    fn shown_part(&self, insert: OpRef) -> Option<Range<usize>> {
        let letters = self.letters;
        let shown = letters.letters_of(insert).iter().map(|&position| letters.representative(position));
        let mut shown = shown.filter(|&at| letters.is_visible(at) && !letters.letter(at).is_whitespace());
        let first = shown.next()?;
        Some(shown.fold(first..first + 1, |part, at| cover(&part, &(at..at + 1))))
    }

    /// Two different replacements of one passage, which both show.
    fn rival_replacements(&self) -> Vec<Clash> {
        let letters = self.letters;
        let mut replaced_by: Map<usize, (OpRef, Range<usize>)> = Map::default();
        let mut clashes = Vec::new();
        for replacement in letters.replacements() {
            let Some(part) = self.shown_part(replacement.insert) else { continue };
            let replaced = replacement.cuts.iter().flat_map(|&cut| letters.letters_of(cut));
            let mut met: Set<OpRef> = Set::default();
            for &position in replaced.filter(|&&position| !letters.letter(position).is_whitespace()) {
                let earlier =
                    replaced_by.insert(letters.original(position), (replacement.insert, part.clone()));
                if let Some((rival, other)) =
                    earlier.filter(|(rival, other)| *other != part && met.insert(*rival))
                {
                    let changes = [rival.change, replacement.insert.change];
                    clashes.extend(self.between(changes, cover(&part, &other), &self.settlers));
                }
            }
        }
        clashes
    }

    /// Two texts that each began the path. They are whole, so any edit that has seen both accepts them.
    fn rival_beginnings(&self) -> Vec<Clash> {
        let (letters, history) = (self.letters, self.letters.history);
        let begins = |op: &&OpRef| matches!(history.op(**op).action, Action::Insert { anchor: None, .. });
        let mut beginnings: Vec<(usize, Range<usize>)> = letters
            .ops()
            .iter()
            .filter(begins)
            .filter_map(|&op| Some((op.change, self.shown_part(op)?)))
            .gather();
        beginnings.dedup_by(|later, earlier| later.1 == earlier.1);
        let editors: Vec<usize> = letters.ops().iter().map(|op| op.change).gather();
        let rivals = beginnings.iter().zip(beginnings.iter().skip(1));
        rivals.filter_map(|(a, b)| self.between([a.0, b.0], cover(&a.1, &b.1), &editors)).gather()
    }

    /// Edits of a line that was deleted meanwhile, which have ended up in the line next to it.
    fn stranded_edits(&self) -> Vec<Clash> {
        let (letters, history) = (self.letters, self.letters.history);
        let cuts_words = |op: &&OpRef| {
            matches!(history.op(**op).action, Action::Cut { .. })
                && !is_blank(&letters.text(letters.letters_of(**op)))
        };
        let deleters: Set<usize> = letters.ops().iter().filter(cuts_words).map(|op| op.change).gather();
        let stranded = |left: usize, right: usize, line_break: usize| {
            let cuts = letters.cuts(line_break);
            let deleter = cuts.iter().find(|cut| deleters.contains(&cut.change))?.change;
            let editors = [left, right].into_iter().flat_map(|at| letters.inserts(letters.original(at)));
            let mut editors = editors.map(|insert| insert.change);
            let editor = editors.find(|&editor| {
                letters.was_visible(line_break, editor)
                    && cuts.iter().all(|cut| self.are_concurrent(cut.change, editor))
            })?;
            self.between([deleter, editor], left..right + 1, &self.settlers)
        };
        let is_break = |&position: &usize| matches!(letters.letter(position), '\n' | '\r');
        let neighbours = self.visible.iter().zip(self.visible.iter().skip(1));
        neighbours
            .filter(|(left, right)| !is_break(left) && !is_break(right))
            .filter_map(|(&left, &right)| {
                let lost = (left + 1..right).filter(|at| is_break(at) && letters.representative(*at) == *at);
                lost.into_iter().find_map(|line_break| stranded(left, right, line_break))
            })
            .gather()
    }

    /// Words, numbers and clusters that no one change had before it as they are now.
    fn unseen_words(&self) -> Vec<Clash> {
        let (mut rest, mut clashes) = (&self.visible[..], Vec::new());
        for token in tokens(&self.letters.text(&self.visible)) {
            let (word, after) = rest.split_at(token.chars().count());
            rest = after;
            if !is_blank(token) {
                clashes.extend(self.unseen(word));
            }
        }
        clashes
    }

    fn unseen(&self, word: &[usize]) -> Option<Clash> {
        let (letters, history) = (self.letters, self.letters.history);
        let positions = self.with_lost_letters(*word.first()?, *word.last()?);
        let members: Vec<usize> =
            positions.clone().filter(|&at| letters.is_visible(at) || self.is_lost(at)).gather();
        let originals: Vec<_> = word.iter().map(|&at| letters.elements[letters.original(at)]).gather();
        let is_one_piece = originals.iter().zip(&originals[1..]).all(|(&left, right)| right.continues(left));
        if is_one_piece && (members.len() == word.len() || self.is_first_word(&originals)) {
            return None;
        }
        let saw_it = |&change: &usize| {
            members.iter().all(|&position| {
                letters.family(position).iter().rev().any(|&member| letters.was_visible(member, change))
                    == letters.is_visible(position)
            })
        };
        let (mut inserts, mut cuts) = (Vec::new(), Vec::new());
        for &at in word {
            letters.family(at).iter().for_each(|&member| inserts.extend_from_slice(letters.inserts(member)));
        }
        members.iter().for_each(|&at| cuts.extend_from_slice(&letters.family_cuts(at)));
        let (mut authors, cutters) = (self.authors(&inserts), self.authors(&cuts));
        authors.extend_from_slice(&cutters[..cutters.len().min(MAX_WITNESSES)]);
        if authors.iter().chain(&self.settlers).any(saw_it) {
            return None;
        }
        let is_last = |&change: &usize| {
            !authors.iter().any(|&other| other != change && history.has_seen(other, change))
        };
        let mut changes: Vec<usize> = authors.iter().copied().filter(is_last).gather();
        sort_by(&mut changes, |&left, &right| history.order_changes(left, right));
        Some(Clash { positions, changes })
    }

    /// Whether a letter is cut, and has no copy that stands for it.
    fn is_lost(&self, position: usize) -> bool {
        !self.letters.is_visible(position) && self.letters.representative(position) == position
    }

    /// Whether consecutive letters are a whole word of the run that began the text. If that run spelled out a
    /// string, its change has edited it too, and so has never shown it as it was written.
    fn is_first_word(&self, word: &[Element]) -> bool {
        let (sequence, first) = (self.letters.sequence, word[0]);
        let beside = [first.offset.checked_sub(1), Some(first.offset + word.len())].into_iter().flatten();
        let mut beside = beside.filter_map(|offset| sequence.element(sequence.run_id(first), offset as u64));
        matches!(self.letters.history.op(sequence.op_of(first)).action, Action::Insert { anchor: None, .. })
            && beside.all(|element| !is_in_word(sequence.letter(element)))
    }

    /// Widens a word by the cut letters that touch it, without which "1234" may have become "23".
    fn with_lost_letters(&self, first: usize, last: usize) -> Range<usize> {
        let letters = self.letters;
        if !is_in_word(letters.letter(first)) && !is_in_word(letters.letter(last)) {
            return first..last + 1;
        }
        let is_lost =
            |&at: &usize| !letters.is_visible(at) && (is_in_word(letters.letter(at)) || !self.is_lost(at));
        let before = (0..first).rev().take_while(is_lost).count();
        first - before..last + 1 + (last + 1..letters.elements.len()).take_while(is_lost).count()
    }

    /// The changes of these ops, latest first. Nobody has read what a cancel leaves, so those do not count.
    fn authors(&self, ops: &[OpRef]) -> Vec<usize> {
        let (history, mut seen) = (self.letters.history, Set::default());
        let changes =
            ops.iter().map(|op| op.change).filter(|&change| history.change(change).cancels.is_none());
        let mut changes: Vec<usize> = changes.filter(|&change| seen.insert(change)).gather();
        sort_by(&mut changes, |&left, &right| history.order_changes(right, left));
        changes
    }
}

fn cover(left: &Range<usize>, right: &Range<usize>) -> Range<usize> {
    left.start.min(right.start)..left.end.max(right.end)
}
