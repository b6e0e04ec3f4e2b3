//! The ops for an edited text.

use std::ops::Range;

use super::align::{hunks, unchanged};
use super::diff::Author;
use crate::merge::fold::{Element, Node, Sequence};
use crate::merge::format::{Action, random_id};

impl Author<'_> {
    /// Writes the first text of a path that is not text at present.
    pub(super) fn start_text(&mut self, node: &Node, text: &str) {
        if let Some(hidden) = &node.text {
            self.cut(hidden, &visible(hidden));
        }
        if !text.is_empty() {
            self.emit(Action::Insert {
                run: self.first_run_id(node, text),
                anchor: None,
                text: text.to_owned(),
            });
        }
    }

    pub(super) fn edit_text(&mut self, node: &Node, new: &str) {
        let empty = Sequence::default();
        let sequence = node.text.as_deref().unwrap_or(&empty);
        let old = sequence.text();
        let (mut bytes, mut units) = (0, 0);
        for (removed, inserted) in replacements(&old, new) {
            let start = units + utf16_length(&old[bytes..removed.start]);
            (bytes, units) = (removed.end, start + utf16_length(&old[removed]));
            self.replace(sequence, start..units, &new[inserted]);
        }
    }

    /// Replaces a range of UTF-16 units. `None` if it ends past the text, or splits a surrogate pair.
    pub(super) fn replace(&mut self, sequence: &Sequence, units: Range<usize>, text: &str) -> Option<()> {
        let boundary =
            |index| if index == 0 { Some(None) } else { sequence.element_ending_at(index).map(Some) };
        let left = boundary(units.start)?;
        if !units.is_empty() {
            let last = boundary(units.end)?;
            let visible = sequence.elements_after(left).filter(|&element| !sequence.is_cut(element));
            self.cut(
                sequence,
                &visible.take_while(|&element| Some(element) != last).chain(last).collect::<Vec<_>>(),
            );
        }
        if !text.is_empty() {
            self.emit(Action::Insert {
                run: random_id::<9>(self.host),
                anchor: sequence.anchor_after(left),
                text: text.to_owned(),
            });
        }
        Some(())
    }

    /// One op for each stretch of a run.
    pub(super) fn cut(&mut self, sequence: &Sequence, elements: &[Element]) {
        for stretch in elements.chunk_by(|&left, &right| continues(sequence, left, right)) {
            let from = stretch[0].offset as u64;
            self.emit(Action::Cut {
                run: sequence.run_id(stretch[0]).clone(),
                from,
                to: from + stretch.len() as u64,
            });
        }
    }
}

fn utf16_length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

pub(super) fn continues(sequence: &Sequence, left: Element, right: Element) -> bool {
    left.offset + 1 == right.offset && sequence.op_of(left) == sequence.op_of(right)
}

pub(super) fn visible(sequence: &Sequence) -> Vec<Element> {
    sequence.elements().filter(|&element| !sequence.is_cut(element)).collect()
}

/// Byte ranges of the old text, each with the range of the new text that replaces it.
type Replacement = (Range<usize>, Range<usize>);

/// Compares by words, then narrows each difference to letters. A diff by letters would keep chance matches
/// inside a rewritten sentence, and a concurrent edit would then land among them.
fn replacements(old: &str, new: &str) -> Vec<Replacement> {
    let (removed, inserted) = narrow(old, new, (0..old.len(), 0..new.len()));
    // Widened to whole words, or deleting "two " from "two three" would delete "wo t".
    let before = removed.start - old[..removed.start].trim_end_matches(is_in_word).len();
    let after = old.len() - removed.end - old[removed.end..].trim_start_matches(is_in_word).len();
    let [removed, inserted] = [removed, inserted].map(|range| range.start - before..range.end + after);
    let (old_words, new_words) = (words(old, removed.clone()), words(new, inserted.clone()));
    let [old_texts, new_texts] = [(old, &old_words), (new, &new_words)]
        .map(|(text, words)| words.iter().map(|word| &text[word.clone()]).collect::<Vec<_>>());

    let mut gaps = Vec::new();
    let (mut old_start, mut new_start) = (removed.start, inserted.start);
    for (source, word) in
        unchanged(&hunks(&old_texts, &new_texts), new_words.len()).into_iter().zip(&new_words)
    {
        if let Some(source) = source.map(|source| &old_words[source]) {
            gaps.push(narrow(old, new, (old_start..source.start, new_start..word.start)));
            (old_start, new_start) = (source.end, word.end);
        }
    }
    gaps.push(narrow(old, new, (old_start..removed.end, new_start..inserted.end)));
    gaps.retain(|(removed, inserted)| !removed.is_empty() || !inserted.is_empty());
    gaps
}

/// Leaves out the letters that both ranges start or end with.
fn narrow(old: &str, new: &str, (mut removed, mut inserted): Replacement) -> Replacement {
    fn shared(left: impl Iterator<Item = char>, right: impl Iterator<Item = char>) -> usize {
        left.zip(right).take_while(|(left, right)| left == right).map(|(letter, _)| letter.len_utf8()).sum()
    }
    let prefix = shared(old[removed.clone()].chars(), new[inserted.clone()].chars());
    (removed.start, inserted.start) = (removed.start + prefix, inserted.start + prefix);
    let suffix = shared(old[removed.clone()].chars().rev(), new[inserted.clone()].chars().rev());
    (removed.start..removed.end - suffix, inserted.start..inserted.end - suffix)
}

/// Scripts from U+0E00 on mostly have no spaces, so there each letter is a word.
fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || ('\u{c0}'..'\u{e00}').contains(&letter)
}

/// The words and marks in a range. Spaces are left out, since any two texts have those in common.
fn words(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    let mut was_in_word = false;
    for (offset, letter) in text[range.clone()].char_indices() {
        let (start, continues) = (range.start + offset, was_in_word && is_in_word(letter));
        match words.last_mut().filter(|_| continues) {
            Some(word) => word.end = start + letter.len_utf8(),
            None if letter == ' ' => {}
            None => words.push(start..start + letter.len_utf8()),
        }
        was_in_word = is_in_word(letter);
    }
    words
}
