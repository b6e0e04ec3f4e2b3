//! The ops for an edited text.
//!
//! Run ids are derived from the place and the letters, so the same correction on two devices is one run.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::draft::{Author, derived_run};
use super::text_diff::{Replacement, replacements};
use crate::collections::Gather;
use crate::crdt::fold::{Element, Node, Sequence, original_of};
use crate::crdt::format::{Action, Name, Note, RENEWAL, hashed_id, random_id};
use crate::crdt::words::{clusters, has_digit, is_blank, is_in_word, tokens, words};

// Runs before one element sort by id. So an insertion there comes first, then what replaces the element, and then a
// copy of it.
const INSERTION: &str = "i";
const REPLACEMENT: &str = "zzy";
const COPY: &str = "zzz1";
/// How many renewals of a line break are cut in advance by whoever joins its line to the next.
const FORESEEN_RENEWALS: usize = 4;
/// An edit with more replacements is written as one, which bounds its size.
const MAX_REPLACEMENTS: usize = 20_000;

/// How the id of an inserted run is chosen.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Insertion {
    /// Another device that inserts the same there means the same.
    Correction,
    /// It is the start of something, which two people who both type it will continue differently.
    Keystroke,
}

/// A stretch of a visible text, with the element at each byte that starts a letter.
struct Letters {
    /// The element before the stretch.
    left: Option<Element>,
    elements: Vec<Element>,
    starts: Vec<usize>,
}

impl Letters {
    /// From the first edit to the end of the last one's line.
    fn around(sequence: &Sequence, text: &str, edits: &[Replacement]) -> Option<Self> {
        let (start, last_end) = (edits.first()?.0.start, edits.last()?.0.end);
        let end = line_break(text, last_end).map_or(text.len(), |line_break| line_break.end);
        let before = utf16_length(&text[..start]);
        let (left, elements) = sequence.passage(before..before + utf16_length(&text[start..end]))?;
        Some(Self {
            left,
            elements,
            starts: text[start..end].char_indices().map(|(at, _)| start + at).gather(),
        })
    }

    fn index(&self, byte: usize) -> usize {
        self.starts.partition_point(|&start| start < byte)
    }

    fn within(&self, bytes: Range<usize>) -> &[Element] {
        &self.elements[self.index(bytes.start)..self.index(bytes.end)]
    }

    fn before(&self, byte: usize) -> Option<Element> {
        self.index(byte).checked_sub(1).map_or(self.left, |index| Some(self.elements[index]))
    }
}

impl Author<'_> {
    /// Writes the first text of a path that is not text at present.
    pub(super) fn start_text(&mut self, node: &Node, run: Name, text: &str) {
        self.cut_hidden_text(node);
        if !text.is_empty() {
            self.emit(Action::Insert { run, anchor: None, text: text.to_owned() });
        }
    }

    pub(super) fn cut_hidden_text(&mut self, node: &Node) {
        if let Some(hidden) = &node.text {
            self.cut(
                hidden,
                &hidden.elements().filter(|&element| !hidden.is_cut(element)).gather::<Vec<_>>(),
            );
        }
    }

    /// `old` is the text that the node shows.
    pub(super) fn edit_text(&mut self, node: &Node, old: &str, new: &str) {
        let empty = Sequence::default();
        let sequence = node.text.as_deref().unwrap_or(&empty);
        let mut edits: Vec<Replacement> = replacements(old, new);
        if let [first, .., last] = &edits[..]
            && edits.len() > MAX_REPLACEMENTS
        {
            edits = vec![(first.0.start..last.0.end, first.1.start..last.1.end)];
        }
        let Some(letters) = Letters::around(sequence, old, &edits) else { return };
        let mut edited_line_end = None;
        for (index, edit) in edits.iter().enumerate() {
            let (removed, inserted) = adjust(old, new, edit.clone());
            let (text, starts_line) =
                (&new[inserted], removed.start == 0 || old[..removed.start].ends_with('\n'));
            let ends_line = old[removed.end..].chars().next().is_none_or(|next| matches!(next, '\n' | '\r'));
            let is_opening = text.contains('\n') || ends_line && text.ends_with(' ');
            let insertion = if is_opening && words(text).is_empty() {
                Insertion::Keystroke
            } else {
                Insertion::Correction
            };
            self.replace(
                sequence,
                letters.before(removed.start),
                letters.within(removed.clone()),
                text,
                insertion,
            );

            let is_whole_lines = starts_line && text.ends_with('\n');
            if !is_whole_lines && !is_blank(text) && edited_line_end.is_none() {
                edited_line_end = line_break(old, removed.end);
            }
            let next_start = edits.get(index + 1).map_or(usize::MAX, |(next, _)| next.start);
            edited_line_end = edited_line_end.filter(|line_end: &Range<usize>| line_end.start >= removed.end);
            if let Some(line_end) = edited_line_end.take_if(|line_end| line_end.end <= next_start) {
                self.renew(sequence, letters.within(line_end));
            }
        }
    }

    /// Writes `text` in place of the `removed` letters, which come after `left`.
    pub(super) fn replace(
        &mut self,
        sequence: &Sequence,
        left: Option<Element>,
        removed: &[Element],
        text: &str,
        insertion: Insertion,
    ) {
        self.cut(sequence, removed);
        if !text.is_empty() {
            let (run, anchor) = match (removed.first(), insertion) {
                (Some(&first), _) => {
                    let run = self.run_beside(sequence, REPLACEMENT, Some(first), text);
                    let anchor = sequence.anchor_before(first, &run);
                    (run, Some(anchor))
                }
                (None, Insertion::Correction) => {
                    (self.run_beside(sequence, INSERTION, left, text), sequence.anchor_after(left))
                }
                (None, Insertion::Keystroke) => (random_id::<9>(self.host), sequence.anchor_after(left)),
            };
            self.emit(Action::Insert { run, anchor, text: text.to_owned() });
        }
        // The start of that line stays, so a concurrent edit of it must not bring its break back.
        if left.is_some_and(|left| sequence.letter(left) != '\n')
            && let Some(end) = removed.iter().position(|&element| sequence.letter(element) == '\n')
        {
            let start = end - usize::from(end > 0 && sequence.letter(removed[end - 1]) == '\r');
            self.cut_renewals(sequence, &removed[start..=end]);
        }
    }

    fn run_beside(&self, sequence: &Sequence, prefix: &str, element: Option<Element>, text: &str) -> Name {
        let original = element.map(|element| original_of(self.reader.history, sequence, element));
        let (run, offset) = original.map_or(("".into(), 0), |original| sequence.address(original));
        derived_run(Some(sequence), prefix, &[&run, &offset.to_string(), text])
    }

    /// Replaces the break after an edited line by a copy. If another device deletes the line meanwhile, the edit then
    /// stays on a line of its own. Devices that both renew a break make the same copy.
    fn renew(&mut self, sequence: &Sequence, line_break: &[Element]) {
        if line_break
            .iter()
            .zip(&line_break[1..])
            .all(|(&left, &right)| sequence.are_consecutive(left, right))
        {
            self.cut(sequence, line_break);
            self.repeat(sequence, RENEWAL, line_break, None);
        }
    }

    fn cut_renewals(&mut self, sequence: &Sequence, line_break: &[Element]) {
        let text: String = line_break.iter().map(|&element| sequence.letter(element)).gather();
        let (mut run, mut offset) = sequence.address(line_break[0]);
        for _ in 0..FORESEEN_RENEWALS {
            (run, offset) =
                (format!("{RENEWAL}{}", hashed_id(&[&run, &offset.to_string(), &text])).into(), 0);
            if sequence.has_run(&run) {
                return;
            }
            self.emit(Action::Cut { run: run.clone(), from: 0, to: text.len() as u64 });
        }
    }

    /// Inserts a copy of some consecutive elements of a run, directly before them. In an array it holds `keys`.
    pub(super) fn copy(&mut self, sequence: &Sequence, elements: &[Element], keys: Option<&[Name]>) {
        self.repeat(sequence, COPY, elements, keys);
    }

    fn repeat(&mut self, sequence: &Sequence, prefix: &str, elements: &[Element], keys: Option<&[Name]>) {
        let Some(&first) = elements.first() else { return };
        let text: String = match keys {
            Some(keys) => keys.concat(),
            None => elements.iter().map(|&element| sequence.letter(element)).gather(),
        };
        let (repeated, from) = sequence.address(first);
        let run = derived_run(Some(sequence), prefix, &[&repeated, &from.to_string(), &text]);
        let (anchor, original) =
            (Some(sequence.anchor_before(first, &run)), original_of(self.reader.history, sequence, first));
        let action = match keys {
            Some(keys) => Action::Place { run, anchor, keys: keys.into() },
            None => Action::Insert { run, anchor, text },
        };
        let (run, offset) = sequence.address(original);
        self.emit_noted(action, Some(Note::Copy { run, offset }));
    }

    /// One op for each stretch of a run.
    pub(super) fn cut(&mut self, sequence: &Sequence, elements: &[Element]) {
        for stretch in elements.chunk_by(|&left, &right| sequence.are_consecutive(left, right)) {
            let (run, from) = sequence.address(stretch[0]);
            self.emit(Action::Cut { run, from, to: from + stretch.len() as u64 });
        }
    }
}

fn utf16_length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// The first line break from a byte on.
fn line_break(text: &str, from: usize) -> Option<Range<usize>> {
    let end = from + text[from..].find('\n')?;
    Some(end - usize::from(end > from && text[..end].ends_with('\r'))..end + 1)
}

/// Fits the replacement of one word to what the word is.
fn adjust(old: &str, new: &str, (removed, inserted): Replacement) -> Replacement {
    let (word, text) = (&old[removed.clone()], &new[inserted.clone()]);
    if has_digit(word) {
        // With the space after it, two rival numbers read as "20 15", and not as "2015".
        let is_number = |token: Option<&&str>| token.is_some_and(|token| has_digit(token));
        let is_spaced = [&old[removed.end..], &new[inserted.end..]].map(|rest| rest.graphemes(true).next())
            == [Some(" "); 2];
        let space =
            usize::from(is_spaced && is_number(tokens(word).last()) && is_number(tokens(text).last()));
        return (removed.start..removed.end + space, inserted.start..inserted.end + space);
    }
    if !word.starts_with(is_in_word) || tokens(word).len() > 1 {
        return (removed, inserted);
    }
    // A word that only gains letters, as it does while it is typed, keeps those that it had.
    let (had, has) = (clusters(word), clusters(text));
    let shared = |(left, right): (&&str, &&str)| (left == right).then_some(left.len());
    let (count, start) =
        had.iter().zip(&has).map_while(shared).fold((0, 0), |(count, bytes), more| (count + 1, bytes + more));
    let ends = had[count..].iter().rev().zip(has[count..].iter().rev());
    let end: usize = ends.map_while(shared).sum();
    if start + end < word.len() {
        return (removed, inserted);
    }
    (removed.start + start..removed.start + start, inserted.start + start..inserted.end - end)
}
