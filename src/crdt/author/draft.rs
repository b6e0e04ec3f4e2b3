//! Collects the ops of one change.

use std::rc::Rc;

use super::size::{MAX_OP_BYTES, op_bytes, text_bytes};
use crate::collections::{Gather, sort_by};
use crate::crdt::fold::{History, Node, Reader, Sequence, State};
use crate::crdt::format::{Action, Change, Kind, Name, Note, Op, Segment, hashed_id, path_json};
use crate::error::{Error, ErrorKind, Result};
use crate::host::Host;

pub struct Author<'a> {
    pub(super) host: &'a dyn Host,
    pub(super) reader: Reader<'a>,
    pub(super) path: Vec<Segment>,
    pub(super) ops: Vec<Op>,
    /// Stands for every path that no op has touched.
    pub(super) untouched: &'a Node,
    pub(super) conversion: Option<Draft>,
    /// Whether the ops that are being written belong to such a conversion.
    pub(super) is_converting: bool,
    /// Set when a string was rewritten, unchanged, as text. The edit itself then needs another pass.
    pub(super) converted: bool,
    pub(super) is_verbatim: bool,
    /// What the ops take, apart from the values that they set.
    pub(super) spent_bytes: usize,
}

/// A change that has no id yet.
#[derive(Default)]
pub struct Draft {
    pub ops: Vec<Op>,
    /// Set if this is not the edit, but a change that must come before it, with these parents. It rewrites a
    /// container that was stored whole, member by member. Two devices must make it as one change, or each would
    /// put back the members that the other had then edited or removed.
    pub conversion_of: Option<Vec<Name>>,
    /// Whether the ops, on an empty item, would fold to just what was given, with every object's members sorted.
    pub is_verbatim: bool,
    /// The change that it undoes. It is then recorded even with no ops, since later cancels must leave that undone.
    pub cancels: Option<Name>,
}

impl Draft {
    pub fn on_root(action: Action) -> Self {
        Self { ops: vec![Op { path: Vec::new(), action, note: None }], ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.ops.is_empty() && self.cancels.is_none()
    }
}

impl<'a> Author<'a> {
    /// Runs `pass` on the root, and again on top of its own ops for as long as it converts something.
    pub fn run(
        host: &dyn Host,
        history: &History,
        state: &State,
        pass: &dyn Fn(&mut Author, &Node) -> Result<()>,
    ) -> Result<Draft> {
        let untouched = Node::default();
        let mut author = Author {
            host,
            reader: Reader::new(history),
            path: Vec::new(),
            ops: Vec::new(),
            untouched: &untouched,
            conversion: None,
            is_converting: false,
            converted: false,
            is_verbatim: true,
            spent_bytes: 0,
        };
        pass(&mut author, &state.root)?;
        // Only a forged record leaves a trimmed value showing, and the item must stay writable then.
        if !state.version().includes(&history.latest()) {
            author.reader.check_whole()?;
        }
        if let Some(conversion) = author.conversion {
            return Ok(conversion);
        }
        let mut ops = author.ops;
        if author.converted {
            let (mut history, mut state) = (history.clone(), state.clone());
            // No real id has a space in it.
            let id = format!("pass {}", history.len()).into();
            let draft =
                history.push(Rc::new(Change::new(id, state.head_ids(&history), 0, None, ops.clone())));
            state.advance(&history, history.version_of(&[draft]));
            ops.extend(Author::run(host, &history, &state, pass)?.ops);
        }
        Ok(Draft { ops, is_verbatim: author.is_verbatim, ..Draft::default() })
    }

    pub(super) fn emit(&mut self, action: Action) {
        self.emit_noted(action, None);
    }

    pub(super) fn emit_noted(&mut self, action: Action, note: Option<Note>) {
        let letters = if let Action::Insert { text, .. } = &action { text_bytes(text) } else { 0 };
        self.spent_bytes = self.spent_bytes.saturating_add(op_bytes(&self.path)).saturating_add(letters);
        // Past the limit the edit is about to fail, and nothing more is spent on it.
        if self.spent_bytes <= MAX_OP_BYTES {
            self.ops.push(Op { path: self.path.clone(), action, note });
        }
    }

    pub(super) fn invalid(&self, fault: &str) -> Error {
        ErrorKind::InvalidValue.because(format!("The value at {} {fault}.", path_json(&self.path)))
    }

    pub(super) fn kind(&self, node: &Node) -> Kind {
        node.kind(self.reader.history)
    }

    /// Runs `write` on a child's path.
    pub(super) fn at(
        &mut self,
        node: &Node,
        segment: Segment,
        write: &mut dyn FnMut(&mut Self, &Node) -> Result<()>,
    ) -> Result<()> {
        let child = node.child(&segment).unwrap_or(self.untouched);
        self.path.push(segment);
        write(self, child)?;
        self.path.pop();
        if self.spent_bytes > MAX_OP_BYTES {
            return Err(ErrorKind::TooLarge.because(
                "The edit changes too many parts of an item at once. Split the item, or give its largest member the rule `value()`.",
            ));
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, node: &Node, segment: Segment) -> Result<()> {
        self.at(node, segment, &mut |author, _| {
            author.emit(Action::Del);
            Ok(())
        })
    }

    /// Makes the path a container, unless it is one, or an op since `first_op` claims so.
    pub(super) fn ensure_kind(&mut self, node: &Node, kind: Kind, first_op: usize) {
        if self.kind(node) != kind && self.ops.len() == first_op {
            self.emit(Action::Make(kind));
        }
    }

    /// The ids of the changes with live claims on a path, sorted.
    pub(super) fn claimants(&self, node: &Node) -> Vec<Name> {
        if node.live.iter().any(|claim| self.reader.history.is_sealed(claim.op.change)) {
            self.reader.history.require_unsealing();
        }
        let mut ids: Vec<Name> =
            node.live.iter().map(|claim| self.reader.history.change(claim.op.change).id.clone()).gather();
        sort_by(&mut ids, Name::cmp);
        ids
    }

    /// The id of the run that spells out, unchanged, a string or an array that the path holds whole.
    pub(super) fn conversion_run(&self, node: &Node, sequence: Option<&Sequence>, content: &str) -> Name {
        let history = self.reader.history;
        let is_stated = node.winner(history).is_some_and(|winner| {
            let ops = &history.change(winner.op.change).ops;
            let previous = winner.op.op.checked_sub(1).map(|index| &ops[index]);
            previous.is_some_and(|op| op.action == Action::Del && op.path == self.path)
        });
        // Devices that each stated the same value have not seen each other's claims, so only the content can count.
        let claimants = Some(self.claimants(node)).filter(|_| !is_stated).unwrap_or_default();
        derived_run(sequence, "", &claimants.iter().map(|id| &**id).chain([content]).gather::<Vec<_>>())
    }
}

/// A new run's id, which is the same on every device that derives it from the same parts.
pub(super) fn derived_run(sequence: Option<&Sequence>, prefix: &str, parts: &[&str]) -> Name {
    let mut hash = hashed_id(parts);
    loop {
        let id = format!("{prefix}{hash}");
        if !sequence.is_some_and(|sequence| sequence.has_run(&id)) {
            return id.into();
        }
        hash = hashed_id(&[&hash]);
    }
}
