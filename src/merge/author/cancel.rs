//! The ops that undo one change and keep all later work.
//!
//! It walks the present fold beside the fold without that change. The ids that it makes are hashed from the
//! change's, so when two people cancel the same change, it counts once.

use super::diff::{Author, Draft};
use super::text::{continues, visible};
use crate::collections::{Map, Set};
use crate::error::Result;
use crate::host::Host;
use crate::json::Json;
use crate::merge::fold::{Element, History, Node, Sequence, State};
use crate::merge::format::{Action, Change, Kind, Name, Segment, hashed_id};

struct Cancelled<'a> {
    id: &'a str,
    /// The change's ops with their indexes, by path.
    ops: Map<&'a [Segment], Vec<(usize, &'a Action)>>,
    /// Those paths and their prefixes. Nothing else can differ.
    touched: Set<&'a [Segment]>,
}

pub fn cancel(host: &dyn Host, history: &History, state: &State, change: usize) -> Result<Draft> {
    let target = State::without(history, change);
    let cancelled = Cancelled::new(history.change(change));
    Author::run(host, history, state, &|author, root| {
        author.revert(root, &target.root, &cancelled)?;
        author.reader.check_whole()
    })
}

impl<'a> Cancelled<'a> {
    fn new(change: &'a Change) -> Self {
        let mut cancelled = Self { id: &change.id, ops: Map::default(), touched: Set::default() };
        for (index, op) in change.ops.iter().enumerate() {
            cancelled.ops.entry(&op.path).or_default().push((index, &op.action));
            cancelled.touched.extend((0..=op.path.len()).map(|length| &op.path[..length]));
        }
        cancelled
    }

    fn ops_at(&self, path: &[Segment]) -> &[(usize, &'a Action)] {
        self.ops.get(path).map_or(&[], Vec::as_slice)
    }

    fn derived_id(&self, op: usize, part: usize) -> Name {
        hashed_id(&["cancel", self.id, &op.to_string(), &part.to_string()])
    }
}

impl Author<'_> {
    fn revert(&mut self, node: &Node, target: &Node, cancelled: &Cancelled) -> Result<()> {
        if !cancelled.touched.contains(&self.path[..]) {
            return Ok(());
        }
        let (kind, first_op) = (self.kind(target), self.ops.len());
        match kind {
            Kind::Absent | Kind::Value => {
                self.revert_value(node, target, cancelled);
                return Ok(());
            }
            Kind::Text => self.revert_text(node, target, cancelled),
            Kind::Object | Kind::Array => self.revert_members(node, target, kind, cancelled)?,
        }
        self.ensure_kind(node, kind, first_op);
        Ok(())
    }

    fn revert_value(&mut self, node: &Node, target: &Node, cancelled: &Cancelled) {
        let (kind, wanted_kind) = (self.kind(node), self.kind(target));
        if wanted_kind == Kind::Absent {
            if kind != Kind::Absent {
                self.emit(Action::Del);
            }
            return;
        }
        let (value, wanted) = (self.reader.value(node), self.reader.value(target));
        if kind == Kind::Value && value.same_as(&wanted) {
            return;
        }
        let ops = cancelled.ops_at(&self.path);
        let only_incs = !ops.is_empty() && ops.iter().all(|(_, action)| matches!(action, Action::Inc { .. }));
        if !(only_incs && matches!((&*value, &*wanted), (Json::Number(_), Json::Number(_)))) {
            return self.emit(Action::Set(Some(wanted.into_owned())));
        }
        for &(index, action) in ops {
            let once = cancelled.derived_id(index, 0);
            if let (Action::Inc { by, .. }, false) = (action, node.register.has_once(&once)) {
                self.emit(Action::Inc { by: -by, once: Some(once) });
            }
        }
    }

    fn revert_members(
        &mut self,
        node: &Node,
        target: &Node,
        kind: Kind,
        cancelled: &Cancelled,
    ) -> Result<()> {
        let mut seen: Set<&str> = Set::default();
        for (name, _) in
            node.members(kind).into_iter().chain(target.members(kind)).filter(|(name, _)| seen.insert(name))
        {
            let segment = Segment::inside(kind, name.clone());
            let wanted = target.child(&segment).unwrap_or(self.untouched);
            self.at(node, segment, &mut |author, child| author.revert(child, wanted, cancelled))?;
        }
        if kind == Kind::Array {
            self.revert_moves(node, target, cancelled);
        }
        Ok(())
    }

    /// Puts each member that the change moved back beside the place that it had.
    fn revert_moves(&mut self, node: &Node, target: &Node, cancelled: &Cancelled) {
        let (Some(places), Some(old_places)) = (&node.places, &target.places) else { return };
        for &(index, action) in cancelled.ops_at(&self.path) {
            let Action::Place { run, keys, .. } = action else { continue };
            for (position, key) in keys.iter().enumerate() {
                let still_there =
                    places.last.get(key).is_some_and(|&place| places.sequence.run_id(place) == run);
                let stays = target
                    .child(&Segment::Key(key.clone()))
                    .is_some_and(|member| self.kind(member) != Kind::Absent);
                let old = old_places
                    .last
                    .get(key)
                    .and_then(|&old| counterpart(&old_places.sequence, old, &places.sequence));
                if still_there && stays && old.is_some() {
                    let (run, anchor) =
                        (cancelled.derived_id(index, position), places.sequence.anchor_after(old));
                    self.emit(Action::Place { run, anchor, keys: [key.clone()].into() });
                }
            }
        }
    }

    fn revert_text(&mut self, node: &Node, target: &Node, cancelled: &Cancelled) {
        let Some(sequence) = &node.text else { return };
        let is_wanted = |element| {
            target.text.as_ref().is_some_and(|text| {
                counterpart(sequence, element, text).is_some_and(|twin| !text.is_cut(twin))
            })
        };
        self.cut(
            sequence,
            &visible(sequence).into_iter().filter(|&element| !is_wanted(element)).collect::<Vec<_>>(),
        );

        // Cut text cannot come back, so a copy is inserted beside it.
        let wanted: Vec<Element> = sequence.elements().filter(|&element| is_wanted(element)).collect();
        let cut_by = |element: Element| {
            cancelled.ops_at(&self.path).iter().find_map(|&(index, action)| match action {
                Action::Cut { run, from, to }
                    if run == sequence.run_id(element) && (*from..*to).contains(&(element.offset as u64)) =>
                {
                    Some(index)
                }
                _ => None,
            })
        };
        let lost = wanted
            .into_iter()
            .filter(|&element| sequence.is_cut(element))
            .filter_map(|element| Some((element, cut_by(element)?)));
        let lost: Vec<(Element, usize)> = lost.collect();
        let mut restored_before: Set<usize> = Set::default();
        let adjacent = |left: Element, right| {
            sequence.elements_after(Some(left)).find(|&next| is_wanted(next)) == Some(right)
        };
        for stretch in lost.chunk_by(|left, right| {
            left.1 == right.1 && continues(sequence, left.0, right.0) && adjacent(left.0, right.0)
        }) {
            let ((first, op), (last, _)) = (stretch[0], stretch[stretch.len() - 1]);
            let run = cancelled.derived_id(op, first.offset);
            if sequence.element(&run, 0).is_some() {
                restored_before.insert(op);
            } else if !restored_before.contains(&op) {
                let text = stretch.iter().map(|&(element, _)| sequence.letter(element)).collect();
                self.emit(Action::Insert { run, anchor: sequence.anchor_after(Some(last)), text });
            }
        }
    }
}

/// The same element in another fold of the same ops.
fn counterpart(sequence: &Sequence, element: Element, other: &Sequence) -> Option<Element> {
    other.element(sequence.run_id(element), element.offset as u64)
}
