//! The order of a text's code points, or of an array's places: a Fugue tree, kept flattened in chunks.

mod keystrokes;
mod layout;
mod sealed;

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use super::history::{History, OpRef};
use crate::collections::{Gather, Map};
use crate::crdt::format::{Anchor, Name, Note, Side, series};

pub use layout::Edition;

const CHUNK: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub(super) run: usize,
    pub offset: usize,
}

impl Element {
    /// Whether this is the next element of `left`'s run.
    pub fn continues(self, left: Self) -> bool {
        self.run == left.run && self.offset == left.offset + 1
    }
}

/// A side of an element, or with `None` the right side of the root.
type Parent = Option<(Element, Side)>;

#[derive(Clone)]
struct Run {
    id: Name,
    op: OpRef,
    slots: Vec<Slot>,
    /// Whether it stands for many runs of one element each, whose ids count up from its own.
    is_series: bool,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Unused in an array.
    letter: char,
    cut: bool,
    /// Whether it has sealed children on each side. Those are not listed.
    has_left: bool,
    has_right: bool,
    chunk: usize,
}

impl Slot {
    /// How much it adds to the length of the text in UTF-16.
    #[inline(always)]
    fn units(self) -> usize {
        if self.cut { 0 } else { self.letter.len_utf16() }
    }
}

#[derive(Clone, Default)]
struct Chunk {
    elements: Vec<Element>,
    next: Option<usize>,
    /// The letters that are not cut, and their length in UTF-16.
    visible: OnceCell<String>,
    units: usize,
    /// The count of the sequence's edits when it last changed.
    touched: u64,
}

#[derive(Clone, Default)]
pub struct Sequence {
    runs: Vec<Run>,
    run_indexes: Map<Name, usize>,
    /// The runs anchored at each parent, sorted by id.
    children: Map<Parent, Vec<usize>>,
    /// Linked from the first.
    chunks: Vec<Chunk>,
    /// Cuts that came before their run.
    early_cuts: Map<Name, Vec<Range<u64>>>,
    /// For each run id that an anchor named in vain, the last op that did.
    dangling: Map<Name, OpRef>,
    sealed: sealed::Index,
    series: keystrokes::Index,
    /// The chunk that was last looked up by index, and how many UTF-16 units precede it.
    cursor: Cell<(usize, usize)>,
    pub edition: Edition,
}

/// The op sorts before one that was applied without it, and would have changed what that one did.
pub struct OutOfOrder;

impl Sequence {
    /// Returns the run's first element, unless an earlier op has taken its id.
    pub fn insert(
        &mut self,
        history: &History,
        op: OpRef,
        id: &Name,
        anchor: &Option<Anchor>,
        letters: &mut dyn Iterator<Item = char>,
    ) -> Result<Option<Element>, OutOfOrder> {
        let is_earlier = |other: OpRef| history.order(op, other).is_lt();
        let is_series = history.op(op).note == Some(Note::Series);
        if is_series && !self.is_unused_from(id) {
            history.require_unsealing();
        }
        if let Some((taken, _)) = self.find_run(id) {
            return if is_earlier(self.runs[taken].op) { Err(OutOfOrder) } else { Ok(None) };
        }
        if self.dangling.get(id).is_some_and(|&dangler| is_earlier(dangler)) {
            return Err(OutOfOrder);
        }
        let parent = anchor.as_ref().and_then(|anchor| self.resolve(history, op, anchor));
        if !self.can_place(id, parent) {
            history.require_unsealing();
        }
        let run = self.runs.len();
        let (chunk, position) = self.position_for(id, parent);
        let slots: Vec<_> = letters.map(|letter| Slot { letter, chunk, ..Slot::default() }).gather();
        self.chunks[chunk].units += slots.iter().map(|slot| slot.units()).sum::<usize>();
        let elements = (0..slots.len()).map(|offset| Element { run, offset });
        self.add_run(Run { id: id.clone(), op, slots, is_series });
        let siblings = self.children.entry(parent).or_default();
        siblings.insert(siblings.partition_point(|&sibling| self.runs[sibling].id < *id), run);

        self.chunks[chunk].elements.splice(position..position, elements);
        self.touch(chunk);
        self.split(chunk);
        for cut in self.early_cuts.remove(id).unwrap_or_default() {
            self.cut(id, cut);
        }
        Ok(Some(Element { run, offset: 0 }))
    }

    fn resolve(&mut self, history: &History, op: OpRef, anchor: &Anchor) -> Parent {
        let element = self
            .element(&anchor.run, anchor.offset)
            .filter(|&element| history.order(self.op_of(element), op).is_lt());
        if element.is_none() {
            let last = self.dangling.entry(anchor.run.clone()).or_insert(op);
            *last = std::cmp::max_by(*last, op, |&left, &right| history.order(left, right));
        }
        Some((element?, anchor.side))
    }

    /// The chunk, and the position in it, where a new child of `parent` goes.
    fn position_for(&mut self, id: &Name, parent: Parent) -> (usize, usize) {
        if self.chunks.is_empty() {
            self.chunks.push(Chunk::default());
        }
        let next_sibling = self
            .children_of(parent)
            .filter(|child| self.runs[child.run].id > *id)
            .min_by_key(|child| &self.runs[child.run].id);
        if let Some(sibling) = next_sibling {
            return self.locate(self.outermost(sibling, Side::Before));
        }
        let last_before = match (self.outer_child(parent, Side::After), parent) {
            (_, Some((element, Side::Before))) => return self.locate(element),
            (Some(sibling), _) => self.outermost(sibling, Side::After),
            (None, Some((element, Side::After))) => element,
            (None, None) => return (0, 0),
        };
        let (chunk, position) = self.locate(last_before);
        (chunk, position + 1)
    }

    fn children_of(&self, parent: Parent) -> impl Iterator<Item = Element> {
        let anchored =
            self.children.get(&parent).into_iter().flatten().map(|&run| Element { run, offset: 0 });
        let continued = match parent {
            Some((Element { run, offset }, Side::After))
                if run >= self.sealed.runs && offset + 1 < self.runs[run].slots.len() =>
            {
                Some(Element { run, offset: offset + 1 })
            }
            _ => None,
        };
        anchored.chain(continued)
    }

    /// The first or the last child.
    fn outer_child(&self, parent: Parent, side: Side) -> Option<Element> {
        let id = |child: &Element| &self.runs[child.run].id;
        match side {
            Side::Before => self.children_of(parent).min_by_key(id),
            Side::After => self.children_of(parent).max_by_key(id),
        }
    }

    /// The first or the last element of the subtree under `element`.
    fn outermost(&self, mut element: Element, side: Side) -> Element {
        while let Some(child) = self.outer_child(Some((element, side)), side) {
            element = child;
        }
        element
    }

    fn locate(&self, element: Element) -> (usize, usize) {
        let chunk = self.slot(element).chunk;
        (chunk, self.chunks[chunk].elements.iter().position(|&other| other == element).unwrap_or(0))
    }

    fn split(&mut self, chunk: usize) {
        while self.chunks[chunk].elements.len() > 2 * CHUNK {
            let (index, full) = (self.chunks.len(), &mut self.chunks[chunk]);
            let elements = full.elements.split_off(full.elements.len() - CHUNK);
            let next = full.next.replace(index);
            let mut units = 0;
            for element in &elements {
                let slot = &mut self.runs[element.run].slots[element.offset];
                (slot.chunk, units) = (index, units + slot.units());
            }
            full.units -= units;
            self.chunks.push(Chunk {
                elements,
                next,
                visible: OnceCell::new(),
                units,
                touched: self.edition.edits,
            });
        }
        self.chunks[chunk].elements.shrink_to(4 * CHUNK);
    }

    pub fn cut(&mut self, id: &Name, offsets: Range<u64>) {
        let Some((run, slots)) = self.find_run(id) else {
            self.note_used(id, 1);
            return self.early_cuts.entry(id.clone()).or_default().push(offsets);
        };
        let end = offsets.end.min(slots.len() as u64);
        self.cut_slots(run, slots.start + offsets.start.min(end) as usize..slots.start + end as usize);
    }

    fn cut_slots(&mut self, run: usize, offsets: Range<usize>) {
        for offset in offsets {
            let slot = &mut self.runs[run].slots[offset];
            let chunk = slot.chunk;
            self.chunks[chunk].units -= slot.units();
            slot.cut = true;
            self.touch(chunk);
        }
    }

    /// Forgets what is known of a chunk's letters, and of the indexes after it.
    fn touch(&mut self, chunk: usize) {
        self.edition.edits += 1;
        self.chunks[chunk].touched = self.edition.edits;
        self.chunks[chunk].visible.take();
        if self.cursor.get().0 != chunk {
            self.cursor.take();
        }
    }

    /// The run that holds the elements with this id, and which of its slots they are.
    fn find_run(&self, id: &str) -> Option<(usize, Range<usize>)> {
        match self.run_indexes.get(id) {
            Some(&run) => Some((run, 0..self.runs[run].slots.len())),
            None => self.find_in_series(id).map(|Element { run, offset }| (run, offset..offset + 1)),
        }
    }

    #[inline(always)]
    fn slot(&self, element: Element) -> Slot {
        self.runs[element.run].slots[element.offset]
    }

    pub fn element(&self, run: &str, offset: u64) -> Option<Element> {
        let (run, slots) = self.find_run(run)?;
        (offset < slots.len() as u64).then(|| Element { run, offset: slots.start + offset as usize })
    }

    pub fn has_run(&self, id: &str) -> bool {
        self.find_run(id).is_some()
    }

    /// The run id and the offset by which ops name an element.
    pub fn address(&self, element: Element) -> (Name, u64) {
        let run = &self.runs[element.run];
        match series::split(&run.id).filter(|_| run.is_series) {
            Some((stem, first)) => (series::join(stem, first + element.offset as u32), 0),
            None => (run.id.clone(), element.offset as u64),
        }
    }

    /// Whether `right` is the next element of `left`'s run.
    pub fn are_consecutive(&self, left: Element, right: Element) -> bool {
        right.continues(left) && !self.runs[left.run].is_series
    }

    pub(super) fn run_lengths(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().map(|run| run.slots.len())
    }

    pub(super) fn run_id(&self, element: Element) -> &Name {
        &self.runs[element.run].id
    }

    pub fn op_of(&self, element: Element) -> OpRef {
        self.runs[element.run].op
    }

    pub fn letter(&self, element: Element) -> char {
        self.slot(element).letter
    }

    pub fn is_cut(&self, element: Element) -> bool {
        self.slot(element).cut
    }

    fn chunks_from(&self, first: usize) -> impl Iterator<Item = &Chunk> {
        std::iter::successors(self.chunks.get(first), |chunk| chunk.next.map(|next| &self.chunks[next]))
    }

    /// Every element in order, those that are cut included.
    pub fn elements(&self) -> impl Iterator<Item = Element> {
        self.elements_after(None)
    }

    pub fn elements_after(&self, element: Option<Element>) -> impl Iterator<Item = Element> {
        let (chunk, skipped) = element
            .map(|element| self.locate(element))
            .map_or((0, 0), |(chunk, position)| (chunk, position + 1));
        self.chunks_from(chunk).flat_map(|chunk| &chunk.elements).copied().skip(skipped)
    }

    pub fn text(&self) -> String {
        let mut text = String::with_capacity(self.chunks.iter().map(|chunk| chunk.units).sum());
        for chunk in self.chunks_from(0) {
            text += chunk.visible.get_or_init(|| {
                let slots = chunk.elements.iter().map(|&element| self.slot(element));
                slots.filter(|slot| !slot.cut).map(|slot| slot.letter).gather()
            });
        }
        text
    }

    /// The visible element that ends at a UTF-16 index above 0. `None` past the end, or inside a surrogate pair.
    fn element_ending_at(&self, mut index: usize) -> Option<Element> {
        // Most edits are next to the one before.
        let (mut at, mut before) =
            Some(self.cursor.get()).filter(|cursor| cursor.1 < index).unwrap_or_default();
        index -= before;
        while let Some(chunk) = self.chunks.get(at) {
            let length = chunk.units;
            if index > length {
                (at, before, index) = (chunk.next?, before + length, index - length);
                continue;
            }
            self.cursor.set((at, before));
            for &element in &chunk.elements {
                index = index.checked_sub(self.slot(element).units())?;
                if index == 0 {
                    return Some(element);
                }
            }
            break;
        }
        None
    }

    /// The visible element before a range of UTF-16 units, and those in it.
    pub fn passage(&self, units: Range<usize>) -> Option<(Option<Element>, Vec<Element>)> {
        let left = if units.start == 0 { None } else { Some(self.element_ending_at(units.start)?) };
        if units.is_empty() {
            return Some((left, Vec::new()));
        }
        let last = self.element_ending_at(units.end)?;
        let visible = self.elements_after(left).filter(|&element| !self.is_cut(element));
        Some((left, visible.take_while(|&element| element != last).chain([last]).gather()))
    }

    /// The anchor that puts a new run directly after `left`, or with `None` at the very start.
    pub fn anchor_after(&self, left: Option<Element>) -> Option<Anchor> {
        let parent = left.map(|left| (left, Side::After));
        let (element, side) = match self.has_children(parent) {
            false => parent?,
            true => (self.elements_after(left).next()?, Side::Before),
        };
        Some(self.anchor(element, side))
    }

    /// The anchor that puts the new run `id` directly before `right`.
    pub fn anchor_before(&self, right: Element, id: &Name) -> Anchor {
        let is_outranked = self.last_left_child(right).is_some_and(|sibling| sibling > &**id);
        match is_outranked.then(|| self.element_before(right)).flatten() {
            Some(left) => self.anchor(left, Side::After),
            None => self.anchor(right, Side::Before),
        }
    }

    fn element_before(&self, element: Element) -> Option<Element> {
        match self.locate(element) {
            (chunk, 0) => {
                self.chunks.iter().find(|other| other.next == Some(chunk))?.elements.last().copied()
            }
            (chunk, position) => Some(self.chunks[chunk].elements[position - 1]),
        }
    }

    fn anchor(&self, element: Element, side: Side) -> Anchor {
        let (run, offset) = self.address(element);
        Anchor { side, run, offset }
    }
}
