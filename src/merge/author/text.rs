//! The ops for an edited text.

use std::ops::Range;

use super::align::hunks;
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
    let whole = narrow(old, new, (0..old.len(), 0..new.len()));
    if whole.0.is_empty() || whole.1.is_empty() {
        return vec![whole];
    }
    let (old_words, old_starts) = words(old, whole.0);
    let (new_words, new_starts) = words(new, whole.1);
    let bytes = |starts: &[usize], words: Range<usize>| starts[words.start]..starts[words.end];
    let differences = hunks(&old_words, &new_words).into_iter();
    differences
        .map(|hunk| narrow(old, new, (bytes(&old_starts, hunk.old), bytes(&new_starts, hunk.new))))
        .collect()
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

/// The words in a range and where each starts, with the end last. Scripts from U+0E00 on mostly have no
/// spaces, so there each letter is a word.
fn words(text: &str, range: Range<usize>) -> (Vec<&str>, Vec<usize>) {
    let joins = |letter: char| letter.is_ascii_alphanumeric() || ('\u{c0}'..'\u{e00}').contains(&letter);
    let mut starts = Vec::new();
    let mut in_word = false;
    for (start, letter) in text[range.clone()].char_indices() {
        if !(in_word && joins(letter)) {
            starts.push(range.start + start);
        }
        in_word = joins(letter);
    }
    starts.push(range.end);
    (starts.windows(2).map(|word| &text[word[0]..word[1]]).collect(), starts)
}
