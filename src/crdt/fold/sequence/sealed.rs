//! A sequence in a sealed fold: its elements in order, without the tree that put them there.
//!
//! A writer who has seen all of it anchors a new run only where the tree has no say: after an element that has no
//! right child, or before one whose left children all sort earlier. Anything else needs the changes themselves.

use super::{CHUNK, Chunk, Element, Parent, Run, Sequence, Slot};
use crate::codec::{Decoder, Encoder, corrupt};
use crate::collections::Map;
use crate::crdt::fold::{History, OpRef};
use crate::crdt::format::{Name, Note, Side, series};
use crate::error::Result;

/// Only runs with ids above this are ever put beside other left children, so lower ids need not be kept.
const LOW_IDS: &str = "zz";

/// What stands in for the tree.
#[derive(Clone, Default)]
pub struct Index {
    /// How many of the first runs are sealed.
    pub runs: usize,
    /// The id of an element's last left child, unless it is low.
    last_left: Map<Element, Name>,
}

/// Where each run begins among those of a sealed fold.
pub struct Renumbering(Vec<Element>);

impl Renumbering {
    pub fn encode(&self, element: Element, out: &mut Encoder) {
        let Element { run, offset } = self.of(element);
        out.count(run).count(offset);
    }

    fn of(&self, element: Element) -> Element {
        let start = self.0[element.run];
        Element { offset: start.offset + element.offset, ..start }
    }
}

/// Elements that are next to one another both in a run and in the sequence, each the right child of the one before.
struct Span {
    first: Element,
    length: usize,
    cut: bool,
    has_right: bool,
    last_left: Option<Name>,
}

fn damaged() -> crate::error::Error {
    corrupt("a sealed fold's text is out of range")
}

impl Sequence {
    pub(super) fn has_children(&self, parent: Parent) -> bool {
        self.has_sealed_right_child(parent) || self.children_of(parent).next().is_some()
    }

    fn has_sealed_right_child(&self, parent: Parent) -> bool {
        parent.map_or(self.sealed.runs > 0, |(element, side)| {
            side == Side::After && self.slot(element).has_right
        })
    }

    fn last_sealed_left_child(&self, element: Element) -> Option<&str> {
        self.slot(element).has_left.then(|| self.sealed.last_left.get(&element).map_or(LOW_IDS, |id| id))
    }

    /// Its id, or one that is as good for comparing.
    pub(super) fn last_left_child(&self, element: Element) -> Option<&str> {
        let live = self.outer_child(Some((element, Side::Before)), Side::After);
        live.map(|child| &**self.run_id(child)).or_else(|| self.last_sealed_left_child(element))
    }

    /// Whether the place of a new run can be told without the sealed part of the tree.
    pub(super) fn can_place(&self, id: &str, parent: Parent) -> bool {
        match parent {
            Some((element, Side::Before)) => {
                self.last_sealed_left_child(element).is_none_or(|last| last < id)
            }
            // The next letter of a digest's series is a child too, whose id is not that of its run.
            Some((Element { run, offset }, _)) if run >= self.sealed.runs && self.runs[run].is_series => {
                offset + 1 == self.runs[run].slots.len()
            }
            _ => !self.has_sealed_right_child(parent),
        }
    }

    pub fn encode(&self, history: &History, out: &mut Encoder) -> Renumbering {
        let numbers = self.encode_runs(history, out);
        let spans = self.spans(&numbers);
        out.count(spans.len());
        for Span { first, length, cut, has_right, last_left } in &spans {
            let flags =
                usize::from(*cut) | usize::from(*has_right) << 1 | usize::from(last_left.is_some()) << 2;
            out.count(first.run).count(first.offset).count(length << 3 | flags);
            if let Some(id) = last_left {
                out.text(if **id > *LOW_IDS { id } else { "" });
            }
        }
        out.count(self.early_cuts.values().map(Vec::len).sum());
        for (id, cuts) in &self.early_cuts {
            cuts.iter().for_each(|cut| _ = out.text(id).number(cut.start).number(cut.end));
        }
        numbers
    }

    /// Keystrokes whose ids count up become one series.
    fn encode_runs(&self, history: &History, out: &mut Encoder) -> Renumbering {
        // Each with the first run that it holds, whether it is a series, its letters and their number.
        let mut joined: Vec<(&Run, bool, String, usize)> = Vec::new();
        let mut growing: Map<(&str, u32), usize> = Map::default();
        let mut starts = Vec::with_capacity(self.runs.len());
        for run in &self.runs {
            let is_keystroke = run.slots.len() == 1 && history.op(run.op).note.is_none();
            let id = series::split(&run.id).filter(|_| run.is_series || is_keystroke);
            let index = id.and_then(|id| growing.remove(&id)).unwrap_or(joined.len());
            match joined.get_mut(index) {
                Some(series) => series.1 = true,
                None => joined.push((run, run.is_series, String::new(), 0)),
            }
            let (.., letters, length) = &mut joined[index];
            starts.push(Element { run: index, offset: *length });
            letters.extend(run.slots.iter().map(|slot| slot.letter));
            *length += run.slots.len();
            if let Some((stem, count)) = id {
                growing.insert((stem, count + run.slots.len() as u32), index);
            }
        }
        out.count(joined.len());
        for (first, is_series, letters, _) in &joined {
            out.text(&first.id).text(letters);
            match &history.op(first.op).note {
                Some(Note::Copy { run, offset }) => out.number(2).text(run).number(*offset),
                Some(Note::Step(_)) => out.number(3),
                Some(Note::Series) | None => out.flag(*is_series),
            };
        }
        Renumbering(starts)
    }

    fn spans(&self, numbers: &Renumbering) -> Vec<Span> {
        // Looking every element up among the parents would take longer than all the rest.
        let mut is_parent = vec![false; self.runs.len()];
        self.children.keys().flatten().for_each(|(element, _)| is_parent[element.run] = true);
        let mut spans: Vec<Span> = Vec::new();
        for element in self.elements() {
            let (slot, new) = (self.slot(element), numbers.of(element));
            let is_continued =
                element.run >= self.sealed.runs && element.offset + 1 < self.runs[element.run].slots.len();
            let has_right = slot.has_right
                || is_continued
                || is_parent[element.run] && self.has_children(Some((element, Side::After)));
            match spans.last_mut() {
                Some(last)
                    if last.has_right
                        && last.cut == slot.cut
                        && (last.first.run, last.first.offset + last.length) == (new.run, new.offset)
                        && !(slot.has_left
                            || is_parent[element.run] && self.last_left_child(element).is_some()) =>
                {
                    (last.length, last.has_right) = (last.length + 1, has_right)
                }
                _ => {
                    let last_left = self.last_left_child(element).map(Name::from);
                    spans.push(Span { first: new, length: 1, cut: slot.cut, has_right, last_left });
                }
            }
        }
        spans
    }

    /// `op_with` gives an op of the sealed fold's own change that has this note.
    pub fn decode(input: &mut Decoder, op_with: &mut dyn FnMut(Option<Note>) -> OpRef) -> Result<Self> {
        let mut sequence = Self::default();
        for _ in 0..input.count()? {
            sequence.decode_run(input, op_with)?;
        }
        sequence.sealed.runs = sequence.runs.len();
        for _ in 0..input.count()? {
            sequence.decode_span(input)?;
        }
        if sequence.runs.iter().flat_map(|run| &run.slots).any(|slot| slot.chunk == usize::MAX) {
            return Err(damaged());
        }
        for _ in 0..input.count()? {
            let id = input.text()?.into();
            sequence.early_cuts.entry(id).or_default().push(input.number()?..input.number()?);
        }
        Ok(sequence)
    }

    fn decode_run(
        &mut self,
        input: &mut Decoder,
        op_with: &mut dyn FnMut(Option<Note>) -> OpRef,
    ) -> Result<()> {
        let (id, letters, form) = (Name::from(input.text()?), input.text()?, input.number()?);
        let note = match form {
            2 => Some(Note::Copy { run: input.text()?.into(), offset: input.number()? }),
            3 => Some(Note::Step(0.0)),
            _ => None,
        };
        let mut slots = Vec::with_capacity(letters.chars().count());
        slots.extend(letters.chars().map(|letter| Slot { letter, chunk: usize::MAX, ..Slot::default() }));
        if form == 1 && series::split(&id).is_none() {
            return Err(damaged());
        }
        self.add_run(Run { id, op: op_with(note), slots, is_series: form == 1 });
        Ok(())
    }

    fn decode_span(&mut self, input: &mut Decoder) -> Result<()> {
        let (first, packed) = (self.decode_element(input)?, input.count()?);
        let (length, [cut, has_right, has_left]) = (packed >> 3, [1, 2, 4].map(|flag| packed & flag != 0));
        if has_left && let id @ [_, ..] = input.slice()? {
            self.sealed.last_left.insert(first, crate::codec::text(id)?.into());
        }
        let slots = self.runs[first.run].slots[first.offset..].get_mut(..length).ok_or_else(damaged)?;
        for (place, slot) in slots.iter_mut().enumerate() {
            let count = self.chunks.len();
            if self.chunks.last().is_none_or(|last| last.elements.len() >= 2 * CHUNK) {
                self.chunks.last_mut().into_iter().for_each(|last| last.next = Some(count));
                self.chunks.push(Chunk { elements: Vec::with_capacity(2 * CHUNK), ..Chunk::default() });
            }
            let chunk = self.chunks.len() - 1;
            if std::mem::replace(&mut slot.chunk, chunk) != usize::MAX {
                return Err(damaged());
            }
            (slot.cut, slot.has_left, slot.has_right) =
                (cut, has_left && place == 0, has_right || place + 1 < length);
            self.chunks[chunk].units += slot.units();
            self.chunks[chunk].elements.push(Element { offset: first.offset + place, ..first });
        }
        Ok(())
    }

    pub fn decode_element(&self, input: &mut Decoder) -> Result<Element> {
        let (run, offset) = (input.count()?, input.count()?);
        let exists = self.runs.get(run).is_some_and(|run| offset < run.slots.len());
        if exists { Ok(Element { run, offset }) } else { Err(damaged()) }
    }
}
