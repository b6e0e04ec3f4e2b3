//! Lists a text's letters by their labels, for a handle that keeps a copy of it.

use std::cell::Cell;
use std::fmt::Write;

use super::{Element, Sequence};
use crate::crdt::fold::History;
use crate::crdt::format::{Note, label};
use crate::json::{self, RowWriter};

/// How far one sequence in memory has got. A sequence that is folded again is another one.
#[derive(Clone, Default)]
pub struct Edition {
    /// Random, or 0 until a handle has read the sequence.
    pub instance: Cell<u64>,
    pub edits: u64,
}

type Label = (String, u64);

/// Letters that are neighbours both in the text and in their strand.
#[derive(Default)]
struct Span {
    first: Label,
    count: u64,
    is_cut: bool,
    /// What the first letter is a copy of.
    original: Option<Label>,
    text: String,
}

impl Span {
    fn is_continued_by(&self, next: &Self) -> bool {
        let follows = |(strand, number): &Label, next: &Label| {
            *strand == next.0 && number.checked_add(self.count) == Some(next.1)
        };
        self.is_cut == next.is_cut
            && follows(&self.first, &next.first)
            && match (&self.original, &next.original) {
                (Some(original), Some(next)) => follows(original, next),
                (original, next) => original == next,
            }
    }

    /// `row` is a buffer. A strand needs no escapes, since it is made of an id.
    fn write(&self, row: &mut String, rows: &mut RowWriter) {
        if self.count == 0 {
            return;
        }
        row.clear();
        let _ = write!(row, "[\"{}\",{},{},", self.first.0, self.first.1, self.count);
        json::push_quoted(row, &self.text);
        if let Some((strand, number)) = &self.original {
            let _ = write!(row, ",[\"{strand}\",{number}]");
        }
        row.push(']');
        rows.push(row);
    }
}

impl Sequence {
    /// Writes `[strand, number, count, text, original]` for each span, in order. One that is cut has no text,
    /// and only a copy has an original.
    ///
    /// With `since`, a count of this sequence's edits, it lists only the stretches that were touched later, each from
    /// the letter before it.
    pub fn write_layout(&self, history: &History, since: Option<u64>, rows: &mut RowWriter) {
        let (mut span, mut row, mut written, mut before) = (Span::default(), String::new(), None, None);
        for chunk in self.chunks_from(0) {
            if since.is_none_or(|since| chunk.touched > since) {
                let lead = before.filter(|&before| Some(before) != written);
                for &element in lead.iter().chain(&chunk.elements) {
                    let slot = self.slot(element);
                    // Most letters need no label of their own.
                    let goes_on =
                        written.is_some_and(|last: Element| element.continues(last) && last.offset > 0);
                    if !(goes_on && span.is_cut == slot.cut && span.original.is_none()) {
                        let next = self.empty_span(history, element);
                        if !span.is_continued_by(&next) {
                            std::mem::replace(&mut span, next).write(&mut row, rows);
                        }
                    }
                    span.count += 1;
                    span.text.extend((!slot.cut).then_some(slot.letter));
                    written = Some(element);
                }
            }
            before = chunk.elements.last().copied().or(before);
        }
        span.write(&mut row, rows);
    }

    fn empty_span(&self, history: &History, first: Element) -> Span {
        let original = match &history.op(self.op_of(first)).note {
            Some(Note::Copy { run, offset }) => {
                Some(label::of(&(run.clone(), offset.saturating_add(first.offset as u64))))
            }
            _ => None,
        };
        Span {
            first: label::of(&self.address(first)),
            is_cut: self.is_cut(first),
            original,
            ..Span::default()
        }
    }

    /// How many UTF-16 units show up to an element, with its own.
    pub fn index_after(&self, element: Element) -> usize {
        let (chunk, position) = self.locate(element);
        let (mut at, mut before) =
            Some(self.cursor.get()).filter(|cursor| cursor.0 == chunk).unwrap_or_default();
        while at != chunk {
            (at, before) = (self.chunks[at].next.unwrap_or(chunk), before + self.chunks[at].units);
        }
        self.cursor.set((at, before));
        let elements = self.chunks[chunk].elements.iter().take(position + 1);
        elements.fold(before, |index, &element| index + self.slot(element).units())
    }
}
