//! What the ops have made of one path.

use super::history::{History, OpRef};
use super::register::Register;
use super::sequence::{Element, OutOfOrder, Sequence};
use crate::collections::{Gather, Map, sort_by};
use crate::crdt::format::{Action, Kind, Name, Note, Segment};

#[derive(Clone, Copy)]
pub struct Claim {
    pub op: OpRef,
    pub kind: Kind,
}

/// A path keeps the contents of every kind that it ever had. Only those of the winning kind show.
#[derive(Clone, Default)]
pub struct Node {
    /// The claims that no claim follows.
    pub live: Vec<Claim>,
    pub register: Register,
    pub text: Option<Box<Sequence>>,
    pub places: Option<Box<Places>>,
    pub(super) children: Map<Segment, Node>,
}

#[derive(Clone, Default)]
pub struct Places {
    pub sequence: Sequence,
    /// Where each key was last put.
    pub last: Map<Name, Element>,
}

/// A member of an array that is not absent.
pub struct ArrayMember<'a> {
    pub key: &'a Name,
    pub node: &'a Node,
    pub place: Option<Element>,
}

impl Node {
    /// Applies an op to the root. A muted op has no effect, but that its run can still be anchored to, and
    /// gives a key its first place.
    pub fn apply(&mut self, history: &History, op: OpRef, muted: bool) -> Result<(), OutOfOrder> {
        let (path, action) = (&history.op(op).path, &history.op(op).action);
        let muted = muted || matches!(action, Action::Unknown(_));
        let mut node = self;
        for segment in path {
            if !muted {
                node.claim(history, Claim { op, kind: segment.container() });
            }
            node = node.children.entry(segment.clone()).or_default();
        }
        if !muted {
            node.claim(history, Claim { op, kind: action.claim() });
        }
        match action {
            Action::Insert { run, anchor, text } => {
                let sequence = node.text.get_or_insert_default();
                sequence.insert(history, op, run, anchor, &mut text.chars())?;
                if muted {
                    sequence.cut(run, 0..u64::MAX);
                }
            }
            Action::Place { run, anchor, keys } => {
                let places = node.places.get_or_insert_default();
                let first =
                    places.sequence.insert(history, op, run, anchor, &mut keys.iter().map(|_| ' '))?;
                if let Some(first) = first {
                    places.move_keys(history, keys, first, muted);
                }
            }
            _ if muted => {}
            Action::Cut { run, to, .. } if history.op(op).note == Some(Note::Series) => {
                node.text.get_or_insert_default().cut_series(run, *to as usize)
            }
            Action::Cut { run, from, to } => node.text.get_or_insert_default().cut(run, *from..*to),
            Action::Set(_) | Action::Inc { .. } | Action::Del => node.register.apply(history, op),
            Action::Make(_) | Action::Event(_) | Action::Unknown(_) => {}
        }
        Ok(())
    }

    fn claim(&mut self, history: &History, claim: Claim) {
        self.live.retain(|earlier| !history.follows(claim.op, earlier.op));
        self.live.push(claim);
    }

    /// A delete never wins against a claim that it had not seen.
    pub fn winner(&self, history: &History) -> Option<Claim> {
        let present = self.live.iter().filter(|claim| claim.kind != Kind::Absent);
        present.copied().max_by(|left, right| history.order(left.op, right.op))
    }

    pub fn kind(&self, history: &History) -> Kind {
        self.winner(history).map_or(Kind::Absent, |winner| winner.kind)
    }

    fn is_present(&self) -> bool {
        self.live.iter().any(|claim| claim.kind != Kind::Absent)
    }

    pub fn child(&self, segment: &Segment) -> Option<&Node> {
        self.children.get(segment)
    }

    /// The children of one kind of container that are not absent, sorted by name or key.
    pub fn members(&self, container: Kind) -> Vec<(&Name, &Node)> {
        let present = self
            .children
            .iter()
            .filter(|(segment, child)| segment.container() == container && child.is_present());
        let mut members: Vec<_> =
            present.map(|(Segment::Member(name) | Segment::Key(name), child)| (name, child)).gather();
        sort_by(&mut members, |left, right| left.0.cmp(right.0));
        members
    }

    /// In the order of their places; those with none come last.
    pub fn array_members(&self) -> Vec<ArrayMember<'_>> {
        let place = |key: &Name| self.places.as_ref()?.last.get(key).copied();
        let (mut by_place, mut unplaced, mut members) = (Map::default(), Vec::new(), Vec::new());
        for (key, node) in self.members(Kind::Array) {
            let member = ArrayMember { key, node, place: place(key) };
            match member.place {
                Some(place) => _ = by_place.insert(place, member),
                None => unplaced.push(member),
            }
        }
        if let Some(places) = &self.places {
            members = places.sequence.elements().filter_map(|element| by_place.remove(&element)).gather();
        }
        members.append(&mut unplaced);
        members
    }
}

impl Places {
    fn move_keys(&mut self, history: &History, keys: &[Name], mut element: Element, muted: bool) {
        let op = self.sequence.op_of(element);
        for key in keys {
            let is_later = |&old: &Element| history.order(self.sequence.op_of(old), op).is_lt();
            if self.last.get(key).is_none_or(|old| !muted && is_later(old)) {
                self.last.insert(key.clone(), element);
            }
            element.offset += 1;
        }
    }
}
