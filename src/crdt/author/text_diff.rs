//! Finds what an edit changed in a text: first which lines, and then which words in them.
//!
//! A diff by letters keeps chance matches, such as the 0 of 10 and 20, or the start of two lines that begin alike.
//! A concurrent edit would then land among them.

use std::ops::Range;

use super::align::{Hunk, hunks, shared_count, unchanged};
use super::lines::{Stretch, stretches};
use crate::collections::Gather;
use crate::crdt::words::{has_digit, is_blank, tokens, words};

/// Above this many pairs of lines, a changed passage is compared as a whole.
const MAX_LINE_PAIRS: usize = 10_000;
/// A passage of at most this many tokens is replaced word by word. Another device that corrects just one of them in
/// the same way then makes the same op.
const MAX_SEPARATE_TOKENS: usize = 7;

/// A byte range of the old text, with the range of the new text that replaces it.
pub type Replacement = (Range<usize>, Range<usize>);

/// Some consecutive lines or tokens of a text.
struct Pieces<'a> {
    texts: Vec<&'a str>,
    /// Where each starts, and where the last ends.
    starts: Vec<usize>,
}

impl<'a> Pieces<'a> {
    fn new(start: usize, texts: Vec<&'a str>) -> Self {
        let mut starts = vec![start];
        texts.iter().for_each(|text| starts.push(starts[starts.len() - 1] + text.len()));
        Self { texts, starts }
    }

    fn bytes(&self, pieces: Range<usize>) -> Range<usize> {
        self.starts[pieces.start]..self.starts[pieces.end]
    }
}

struct Comparison<'a> {
    old: &'a str,
    new: &'a str,
    found: Vec<Replacement>,
}

/// In order, and none touching the next. Each is of whole tokens.
pub fn replacements(old: &str, new: &str) -> Vec<Replacement> {
    // With a break after it, the last line is like any other.
    let (old_lines, new_lines) = ([old, "\n"].concat(), [new, "\n"].concat());
    let mut comparison = Comparison { old: &old_lines, new: &new_lines, found: Vec::new() };
    comparison.compare_lines();
    let mut found: Vec<Replacement> = Vec::new();
    for (mut removed, mut inserted) in comparison.found {
        if let Some((left, right)) = found.pop_if(|(left, _)| left.end == removed.start) {
            (removed.start, inserted.start) = (left.start, right.start);
        }
        found.push((removed, inserted));
    }
    if let Some((mut removed, mut inserted)) = found.pop_if(|(removed, _)| removed.end > old.len()) {
        // Lines that are only added or only removed at the end go with the break before them instead.
        let shift = usize::from(removed.is_empty() || inserted.is_empty());
        (removed.start, inserted.start) =
            (removed.start.saturating_sub(shift), inserted.start.saturating_sub(shift));
        if let Some((left, right)) = found.pop_if(|(left, _)| left.end >= removed.start) {
            (removed.start, inserted.start) = (left.start, right.start);
        }
        found.push((removed.start..old.len(), inserted.start..new.len()));
    }
    found
}

impl Comparison<'_> {
    /// Leaves out what both ranges start and end with, up to a `boundary` byte, which is ASCII.
    fn trim(&self, (removed, inserted): Replacement, boundary: u8) -> Replacement {
        let (old, new) = (&self.old.as_bytes()[removed.clone()], &self.new.as_bytes()[inserted.clone()]);
        // What follows a space may be an accent on it.
        let starts_piece = |text: &[u8], at: usize| {
            at == 0
                || text[at - 1] == boundary && (boundary == b'\n' || text.get(at).is_none_or(u8::is_ascii))
        };
        let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let start = (0..=same).rev().find(|&at| starts_piece(old, at) && starts_piece(new, at)).unwrap_or(0);
        let same = old[same..]
            .iter()
            .rev()
            .zip(new[same..].iter().rev())
            .take_while(|(old, new)| old == new)
            .count();
        let is_clean =
            |&end: &usize| starts_piece(old, old.len() - end) && starts_piece(new, new.len() - end);
        let end = (0..=same).rev().find(is_clean).unwrap_or(0);
        (removed.start + start..removed.end - end, inserted.start + start..inserted.end - end)
    }

    fn compare_lines(&mut self) {
        let (removed, inserted) = self.trim((0..self.old.len(), 0..self.new.len()), b'\n');
        let [old, new] = [(self.old, removed), (self.new, inserted)]
            .map(|(text, range)| Pieces::new(range.start, text[range].split_inclusive('\n').gather()));
        for hunk in hunks(&old.texts, &new.texts) {
            self.compare_passage(&old, &new, hunk);
        }
    }

    /// Compares lines of which none is unchanged.
    fn compare_passage(&mut self, old: &Pieces, new: &Pieces, lines: Hunk) {
        let passage = (old.bytes(lines.old.clone()), new.bytes(lines.new.clone()));
        if lines.old.is_empty() || lines.new.is_empty() {
            return self.found.push(passage);
        }
        if lines.old.len().saturating_mul(lines.new.len()) > MAX_LINE_PAIRS {
            if lines.old.len() != lines.new.len() {
                return self.compare_tokens(passage);
            }
            let line = |at| at..at + 1;
            return lines
                .old
                .zip(lines.new)
                .for_each(|(from, to)| self.compare_line((old.bytes(line(from)), new.bytes(line(to)))));
        }
        if (lines.old.len(), lines.new.len()) == (1, 1) {
            return self.compare_line(passage);
        }
        let [old_words, new_words] = [&old.texts[lines.old.clone()], &new.texts[lines.new.clone()]]
            .map(|lines| lines.iter().map(|line| words(line)).gather::<Vec<_>>());
        for Stretch { lines: part, is_edited } in stretches(&old_words, &new_words) {
            let (from, to) = (lines.old.start, lines.new.start);
            let bytes = (
                old.bytes(from + part.old.start..from + part.old.end),
                new.bytes(to + part.new.start..to + part.new.end),
            );
            match (part.old.len(), part.new.len()) {
                _ if is_edited => self.compare_tokens(bytes),
                (1, 1) => self.compare_line(bytes),
                _ => self.found.push(bytes),
            }
        }
    }

    /// Compares a line with the one in its place, which may be another line altogether.
    fn compare_line(&mut self, line: Replacement) {
        let is_alone = line.0.len() == self.old.len();
        let is_unrelated = || {
            let (old, new) = (words(&self.old[line.0.clone()]), words(&self.new[line.1.clone()]));
            old.len() > 1 && new.len() > 1 && shared_count(&old, &new) == 0
        };
        if !is_alone && is_unrelated() { self.found.push(line) } else { self.compare_tokens(line) }
    }

    fn compare_tokens(&mut self, passage: Replacement) {
        let (removed, inserted) = self.trim(passage, b' ');
        let [old, new] = [(self.old, removed), (self.new, inserted)]
            .map(|(text, range)| Pieces::new(range.start, tokens(&text[range])));
        // Any two texts have spaces in common, so those are not matched.
        let [old_marks, new_marks] = [&old, &new].map(|pieces| {
            (0..pieces.texts.len()).filter(|&at| !is_blank(pieces.texts[at])).gather::<Vec<_>>()
        });
        let [old_texts, new_texts] = [(&old, &old_marks), (&new, &new_marks)]
            .map(|(pieces, marks)| marks.iter().map(|&at| pieces.texts[at]).gather::<Vec<_>>());
        let sources = unchanged(&hunks(&old_texts, &new_texts), new_marks.len());
        let kept =
            sources.iter().zip(&new_marks).filter_map(|(source, &to)| Some((old_marks[(*source)?], to)));
        let (mut old_start, mut new_start) = (0, 0);
        for (from, to) in kept.chain([(old.texts.len(), new.texts.len())]) {
            self.compare_gap(&old, &new, Hunk { old: old_start..from, new: new_start..to });
            (old_start, new_start) = (from + 1, to + 1);
        }
    }

    /// Compares the tokens between two that were kept.
    fn compare_gap(&mut self, old: &Pieces, new: &Pieces, gap: Hunk) {
        let (left, right) = (&old.texts[gap.old.clone()], &new.texts[gap.new.clone()]);
        let start = left.iter().zip(right).take_while(|(left, right)| left == right).count();
        let (left, right) = (&left[start..], &right[start..]);
        let end = left.iter().rev().zip(right.iter().rev()).take_while(|(left, right)| left == right).count();
        let (left, right) = (&left[..left.len() - end], &right[..right.len() - end]);
        let (from, to) = (gap.old.start + start, gap.new.start + start);
        let is_short = left.len().min(right.len()) <= MAX_SEPARATE_TOKENS;
        if let ([_, .., " ", number], [_, .., " ", other]) = (left, right)
            && has_digit(number)
            && has_digit(other)
            && is_short
        {
            // The numbers belong together, however many words come before each.
            let (old_end, new_end) = (from + left.len(), to + right.len());
            self.compare_gap(old, new, Hunk { old: from..old_end - 2, new: to..new_end - 2 });
            return self.found.push((old.bytes(old_end - 1..old_end), new.bytes(new_end - 1..new_end)));
        }
        let mut done = 0;
        while let ([word, " ", _, ..], [other, " ", _, ..]) = (&left[done..], &right[done..])
            && is_short
        {
            if word != other {
                self.found
                    .push((old.bytes(from + done..from + done + 1), new.bytes(to + done..to + done + 1)));
            }
            done += 2;
        }
        if left[done..] != right[done..] {
            self.found
                .push((old.bytes(from + done..from + left.len()), new.bytes(to + done..to + right.len())));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The old text, with each replacement written into it as `[removed|inserted]`.
    fn marked(old: &str, new: &str) -> String {
        let (mut out, mut end) = (String::new(), 0);
        for (removed, inserted) in replacements(old, new) {
            out += &format!("{}[{}|{}]", &old[end..removed.start], &old[removed.clone()], &new[inserted]);
            end = removed.end;
        }
        out + &old[end..]
    }

    #[test]
    fn respects_lines_words_numbers_and_clusters() {
        for (old, new, expected) in [
            ("Give 10 mg", "Give 20 mg", "Give [10|20] mg"),
            ("5 bags", "6 sacks", "[5|6] [bags|sacks]"),
            ("one two three", "one three", "one [two |]three"),
            ("🇩🇪", "🇩🇰", "[🇩🇪|🇩🇰]"),
            ("do beans\ndo peas\n", "do peas\n", "[do beans\n|]do peas\n"),
            ("do beans\ndo peas", "do peas now", "[do beans\n|]do peas[| now]"),
            ("a b", "a b c b", "a b[| c b]"),
            ("a b\nc d\n", "a\nb\nc e\n", "a[ |\n]b\nc [d|e]\n"),
            ("a\nb", "a", "a[\nb|]"),
            ("a", "a\nb", "a[|\nb]"),
            ("a b c\nd", "a b\nc\nd", "a b[ |\n]c\nd"),
            ("buy milk\nz", "call home\nz", "[buy milk\n|call home\n]z"),
        ] {
            assert_eq!(marked(old, new), expected);
        }
    }

    #[test]
    fn the_replacements_make_the_new_text() {
        let pieces = ["a", "b", "ab", "1", ".", " ", " ", "\n", "\n", "\r\n", "\u{301}", "🇩", "水"];
        for seed in 0..20_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let [old, new] = [(); 2].map(|()| {
                (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
            });
            let mut text = old.clone();
            for (removed, inserted) in replacements(&old, &new).into_iter().rev() {
                text.replace_range(removed, &new[inserted]);
            }
            assert_eq!(text, new, "seed {seed}");
        }
    }
}
