//! The ops for what was typed into a text handle.
//!
//! A handle names letters by their labels and not by their indexes, so its strokes mean the same whatever has arrived
//! since they were typed. Making a stroke twice does nothing more, so a write whose outcome is unknown can be repeated.

use std::ops::Range;

use super::draft::{Author, Draft};
use super::pinpoint::{Errand, Splice};
use super::rule::Rule;
use super::text::Insertion;
use crate::collections::Map;
use crate::crdt::fold::{Element, History, Node, Sequence, State};
use crate::crdt::format::label::{self, Address};
use crate::crdt::format::{Action, Anchor, Kind, Name, Note, Segment, Side};
use crate::error::{ErrorKind, Result};
use crate::host::Host;
use crate::json::Json;

pub struct Typing {
    pub path: Vec<Json>,
    pub strokes: Vec<Stroke>,
}

type Look<'a> = dyn Fn(&[Segment], &Sequence) + 'a;

/// One replacement: it cuts some letters, and puts a new run directly after `left`.
pub struct Stroke {
    left: Option<Address>,
    cuts: Vec<(Name, Range<u64>)>,
    run: Name,
    text: String,
    /// The first of the letters that the run repeats.
    original: Option<Address>,
}

/// Reads `[strand, number]`, or with a count `[strand, number, count]`.
fn stretches(json: &Json) -> Option<Vec<(Name, Range<u64>)>> {
    let [strand, number, count @ ..] = json.as_array()? else { return None };
    let (number, count) = (number.as_u64()?, count.first().map_or(Some(1), Json::as_u64)?);
    label::stretches(strand.as_str()?, number..number.checked_add(count)?)
}

impl Stroke {
    /// Reads `{ left, cuts, first, text, original }`, where `first` is the label of the text's first letter.
    pub fn parse(json: &Json) -> Option<Self> {
        let address = |name| stretches(json.get(name)?)?.pop().map(|(run, offsets)| (run, offsets.start));
        let mut cuts = Vec::new();
        for cut in json.get("cuts")?.as_array()? {
            cuts.append(&mut stretches(cut)?);
        }
        let (run, text) = (address("first")?.0, json.get("text")?.as_str()?.to_owned());
        Some(Self { left: address("left"), cuts, run, text, original: address("original") })
    }

    fn left_in(&self, sequence: &Sequence) -> Option<Element> {
        self.left.as_ref().and_then(|(run, offset)| sequence.element(run, *offset))
    }

    /// Those of the letters that it cuts that still show.
    fn removed_from(&self, sequence: &Sequence) -> Vec<Element> {
        let mut removed = Vec::new();
        for (run, offsets) in &self.cuts {
            let elements = offsets.clone().map_while(|offset| sequence.element(run, offset));
            removed.extend(elements.filter(|&element| !sequence.is_cut(element)));
        }
        removed
    }
}

impl Typing {
    /// The splice that does the same to this text, if there is one stroke and what it cuts lies together.
    pub fn as_splice(&self, sequence: &Sequence) -> Option<Splice> {
        let [stroke] = &self.strokes[..] else { return None };
        let index = match stroke.left {
            Some(_) => sequence.index_after(stroke.left_in(sequence)?),
            None => 0,
        };
        let removed = stroke.removed_from(sequence);
        let delete = removed.iter().map(|&element| sequence.letter(element).len_utf16()).sum();
        (!sequence.has_run(&stroke.run) && sequence.passage(index..index + delete)?.1 == removed)
            .then(|| Splice { path: self.path.clone(), index, delete, text: stroke.text.clone() })
    }

    /// With no strokes, the ops only spell out what is not yet a text. With `look` there are no ops: that is shown the
    /// text, if it is one already, and the keys that lead to it.
    pub fn draft(
        &self,
        host: &dyn Host,
        (history, state): (&History, &State),
        rule: &Rule,
        look: Option<&Look>,
    ) -> Result<Draft> {
        let finish = |author: &mut Author, node: &Node, _: &Rule| {
            if author.kind(node) != Kind::Text {
                return if look.is_some() { Ok(()) } else { author.spell_out(node) };
            }
            let empty = Sequence::default();
            let sequence = node.text.as_deref().unwrap_or(&empty);
            look.inspect(|look| look(&author.path, sequence));
            author.type_into(sequence, &self.strokes)
        };
        Errand { verb: "splice", revives: true, finish: &finish }.run(host, history, state, &self.path, rule)
    }
}

impl Author<'_> {
    fn type_into(&mut self, sequence: &Sequence, strokes: &[Stroke]) -> Result<()> {
        // The sequence lacks this change's own runs. Their lengths, and what each follows, are all that anchors need.
        let mut lengths: Map<Name, u64> = Map::default();
        let mut successors: Map<Option<Address>, Name> = Map::default();
        let replaced = || ErrorKind::Overtaken.because("The text was replaced while it was edited.");
        for stroke in strokes {
            let left = stroke.left_in(sequence);
            self.replace(sequence, left, &stroke.removed_from(sequence), "", Insertion::Keystroke);
            for (run, offsets) in stroke.cuts.iter().filter(|(run, _)| !sequence.has_run(run)) {
                lengths.get(run).ok_or_else(replaced)?;
                self.emit(Action::Cut { run: run.clone(), from: offsets.start, to: offsets.end });
            }
            if stroke.text.is_empty() || sequence.has_run(&stroke.run) {
                continue;
            }
            let beside = |side, run: &Name, offset| Some(Anchor { side, run: run.clone(), offset });
            let anchor = match (successors.insert(stroke.left.clone(), stroke.run.clone()), &stroke.left) {
                (Some(next), _) => beside(Side::Before, &next, 0),
                (None, Some((run, offset))) if left.is_none() => match lengths.get(run) {
                    Some(length) if *offset < length - 1 => beside(Side::Before, run, offset + 1),
                    Some(length) if offset < length => beside(Side::After, run, *offset),
                    _ => return Err(replaced()),
                },
                (None, _) => sequence.anchor_after(left),
            };
            lengths.insert(stroke.run.clone(), stroke.text.chars().count() as u64);
            let note = stroke.original.clone().map(|(run, offset)| Note::Copy { run, offset });
            self.emit_noted(
                Action::Insert { run: stroke.run.clone(), anchor, text: stroke.text.clone() },
                note,
            );
        }
        Ok(())
    }
}
