//! Which letters of a text stand once some ops are muted.

use super::cancellation::Cancellation;
use crate::collections::{Map, Set};
use crate::crdt::fold::{Families, OpRef, Replacement};
use crate::crdt::format::Action;
use crate::crdt::words::{is_blank, is_in_word};

struct Standing<'a> {
    letters: &'a Families<'a>,
    cancellation: &'a Cancellation<'a>,
    /// The ops that replace a line break by a copy of itself.
    renewals: Set<OpRef>,
    /// Ops that count otherwise than the cancellation says, and whether they do.
    overruled: Map<OpRef, bool>,
}

/// The positions that should show, in order, with one for each family.
pub fn standing_letters(letters: &Families, cancellation: &Cancellation) -> Vec<usize> {
    let mut standing =
        Standing { letters, cancellation, renewals: Set::default(), overruled: Map::default() };
    // The latest first, since each may be overruled only by later ones.
    letters.replacements().iter().rev().for_each(|replacement| standing.weigh(replacement));
    let (mut wanted, mut dropped) = (Vec::new(), Vec::new());
    for position in
        (0..letters.elements.len()).filter(|&position| letters.representative(position) == position)
    {
        if !standing.stands(position) {
            dropped.push(position);
            continue;
        }
        if let Some(&left) = wanted.last() {
            wanted.extend(standing.needed_separator(left, &dropped, position));
        }
        dropped.clear();
        wanted.push(position);
    }
    wanted
}

impl Standing<'_> {
    fn counts(&self, op: OpRef) -> bool {
        self.overruled.get(&op).copied().unwrap_or_else(|| !self.cancellation.is_muted(op))
    }

    /// Whether a cut that counts, and follows `op`, has cut a letter or a copy of it.
    fn is_cut_after(&self, position: usize, op: OpRef) -> bool {
        let cuts = self.letters.family_cuts(position);
        cuts.iter()
            .any(|&cut| self.deletes(cut) && cut.change != op.change && self.letters.history.follows(cut, op))
    }

    fn deletes(&self, cut: OpRef) -> bool {
        self.counts(cut) && !self.renewals.contains(&cut)
    }

    /// A word that was replaced again later keeps its later form, as a field does, whatever becomes of the earlier
    /// replacement.
    fn weigh(&mut self, Replacement { insert, cuts }: &Replacement) {
        let letters = self.letters;
        if letters.history.op(*insert).note.is_some() {
            return self.renewals.extend(cuts.iter().chain([insert]));
        }
        let is_overwritten = |op: &OpRef| {
            let mut words = letters.letters_of(*op).iter().filter(|&&at| !letters.letter(at).is_whitespace());
            words.all(|&position| self.is_cut_after(position, *insert))
        };
        let has_words = |op: &OpRef| !is_blank(&letters.text(letters.letters_of(*op)));
        if self.counts(*insert) && cuts.iter().any(has_words) && cuts.iter().all(is_overwritten) {
            self.overruled.insert(*insert, false);
        } else if !self.counts(*insert) && has_words(insert) && is_overwritten(insert) {
            self.overruled.extend(cuts.iter().map(|&cut| (cut, true)));
            // Its spaces went with the word, if at all, and else they now stand for those that it replaced.
            self.overruled.insert(*insert, true);
        }
    }

    /// A letter stands if an op that counts has written it, or a copy of it, and no cut that counts has taken that.
    fn stands(&self, position: usize) -> bool {
        let letters = self.letters;
        let (mut is_written, mut is_kept) = (false, false);
        for &member in letters.family(position).iter().rev() {
            for &op in letters.inserts(member).iter().filter(|&&op| self.counts(op)) {
                // A renewal only carries on a letter that something else has written.
                is_written |= !self.renewals.contains(&op);
                is_kept = is_kept
                    || !letters.cuts(member).iter().any(|&cut| self.deletes(cut))
                        && !self.is_cut_after(member, op);
                if is_written && is_kept {
                    return true;
                }
            }
        }
        false
    }

    /// A space or a line break that was written with some words goes with them, unless later words were written
    /// beside it, and would run into their neighbours without it.
    fn needed_separator(&self, left: usize, dropped: &[usize], right: usize) -> Option<usize> {
        let (letters, history) = (self.letters, self.letters.history);
        let first_write = |position: usize| letters.inserts(letters.original(position)).first().copied();
        let is_leaned_on = |&separator: &usize| {
            first_write(separator).is_some_and(|write| {
                let came_with_words =
                    matches!(&history.op(write).action, Action::Insert { text, .. } if !is_blank(text));
                let is_deleted = letters.family_cuts(separator).iter().any(|&cut| self.deletes(cut));
                let mut neighbours = [left, right].into_iter().filter_map(first_write);
                came_with_words
                    && !is_deleted
                    && neighbours.any(|later| {
                        later.change != write.change
                            && letters
                                .family(separator)
                                .iter()
                                .any(|&member| letters.was_visible(member, later.change))
                    })
            })
        };
        let find = |is_kind: fn(char) -> bool| {
            dropped.iter().copied().filter(|&at| is_kind(letters.letter(at))).find(is_leaned_on)
        };
        let sides = [left, right].map(|position| letters.letter(position));
        let line_break =
            find(|letter| letter == '\n').filter(|_| !sides.iter().any(|side| matches!(side, '\n' | '\r')));
        line_break.or_else(|| find(char::is_whitespace).filter(|_| sides.into_iter().all(is_in_word)))
    }
}
