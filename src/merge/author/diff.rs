//! Writes the difference between the fold at a version and what the app made of it.

use std::rc::Rc;

use super::rule::Rule;
use crate::collections::{Set, sort_by};
use crate::error::{Error, ErrorKind, Result};
use crate::host::Host;
use crate::json::Json;
use crate::merge::fold::{History, Node, Reader, State};
use crate::merge::format::{Action, Change, Kind, MAX_DEPTH, Name, Op, Segment, hashed_id, path_json};

/// Collects the ops of one change.
pub struct Author<'a> {
    pub(super) host: &'a dyn Host,
    pub(super) reader: Reader<'a>,
    pub(super) path: Vec<Segment>,
    pub(super) ops: Vec<Op>,
    /// Stands for every path that no op has touched.
    pub(super) untouched: &'a Node,
    conversion: Option<Draft>,
    /// Set when a string was rewritten, unchanged, as text. The edit itself then needs another pass.
    pub(super) converted: bool,
    pub(super) is_verbatim: bool,
}

/// A change that has no id yet.
pub struct Draft {
    pub ops: Vec<Op>,
    /// Set if this is not the edit, but a change that must come before it, with these parents. It rewrites an
    /// array that was stored whole, member by member. Two devices must make it as one change, or each would
    /// put back the members that the other had then edited or removed.
    pub conversion_of: Option<Vec<Name>>,
    /// Whether the ops, on an empty item, would fold to just what was given, with every object's members sorted.
    pub is_verbatim: bool,
}

impl From<Vec<Op>> for Draft {
    fn from(ops: Vec<Op>) -> Self {
        Self { ops, conversion_of: None, is_verbatim: false }
    }
}

/// The ops that make the item `value`.
pub fn diff(host: &dyn Host, history: &History, state: &State, value: &Json, rule: &Rule) -> Result<Draft> {
    Author::run(host, history, state, &|author, root| author.write(root, value, rule))
}

/// The value as CouchDB will give it back, if it is not too deep to store.
pub fn storable(value: &Json) -> Result<Json> {
    fn round(value: &Json) -> Json {
        match value {
            Json::Number(number) if number.abs() <= 5e-324 => Json::Number(0.0),
            Json::Array(values) => Json::Array(values.iter().map(round).collect()),
            Json::Object(members) => {
                Json::Object(members.iter().map(|(name, value)| (name.clone(), round(value))).collect())
            }
            other => other.clone(),
        }
    }
    if value.depth() > MAX_DEPTH {
        return Err(ErrorKind::InvalidValue.because("A value of an item is nested deeper than 48."));
    }
    Ok(round(value))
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
            converted: false,
            is_verbatim: true,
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
        Ok(Draft { ops, conversion_of: None, is_verbatim: author.is_verbatim })
    }

    pub(super) fn emit(&mut self, action: Action) {
        self.ops.push(Op { path: self.path.clone(), action });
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
        Ok(())
    }

    pub(super) fn delete(&mut self, segment: Segment) {
        self.path.push(segment);
        self.emit(Action::Del);
        self.path.pop();
    }

    /// Makes the path a container, unless it is one, or an op since `first_op` claims so.
    pub(super) fn ensure_kind(&mut self, node: &Node, kind: Kind, first_op: usize) {
        if self.kind(node) != kind && self.ops.len() == first_op {
            self.emit(Action::Make(kind));
        }
    }

    /// The same on every device that puts this content on this path after seeing the same claims there.
    pub(super) fn first_run_id(&self, node: &Node, content: &str) -> Name {
        let claimants = self.claimants(node);
        hashed_id(&claimants.iter().map(|id| &**id).chain([content]).collect::<Vec<_>>())
    }

    /// The ids of the changes with live claims on a path, sorted.
    fn claimants(&self, node: &Node) -> Vec<Name> {
        let mut ids: Vec<Name> =
            node.live.iter().map(|claim| self.reader.history.change(claim.op.change).id.clone()).collect();
        sort_by(&mut ids, Name::cmp);
        ids
    }

    pub(super) fn write(&mut self, node: &Node, value: &Json, rule: &Rule) -> Result<()> {
        let has_room = self.path.len() < MAX_DEPTH;
        let wanted = match (rule, value) {
            (Rule::Value, _) => Kind::Value,
            (Rule::Text, Json::String(_)) => Kind::Text,
            (_, Json::Object(_)) if has_room => Kind::Object,
            (_, Json::Array(_)) if has_room => Kind::Array,
            _ => Kind::Value,
        };
        let kind = self.kind(node);
        // An object is compared member by member, as it is written.
        let is_compared = kind != Kind::Absent && (kind, wanted) != (Kind::Object, Kind::Object);
        let old = is_compared.then(|| self.reader.value(node));
        if old.as_ref().is_some_and(|old| old.same_as(value)) {
            return Ok(());
        }
        // Two devices that both convert a value must agree on the start, so that only their edits differ.
        let start = match (old.as_deref(), wanted) {
            (Some(old @ Json::String(_)), Kind::Text) if kind == Kind::Value => old,
            (Some(old @ Json::Array(values)), Kind::Array)
                if kind == Kind::Value && super::array::fits(values, rule) =>
            {
                old
            }
            _ => value,
        };
        let first_op = self.ops.len();
        match (wanted, start) {
            (Kind::Object, Json::Object(members)) => self.write_object(node, members, rule)?,
            (Kind::Array, Json::Array(values)) => self.write_array(node, values, rule)?,
            (Kind::Text, Json::String(text)) if kind == Kind::Text => self.edit_text(node, text),
            (Kind::Text, Json::String(text)) => self.start_text(node, text),
            _ => return self.write_value(old.filter(|_| kind == Kind::Value).as_deref(), value, rule),
        }
        self.ensure_kind(node, wanted, first_op);
        match (std::ptr::eq(start, value), wanted) {
            (true, _) => {}
            (false, Kind::Text) => self.converted = true,
            (false, _) if self.conversion.is_some() => {}
            (false, _) => {
                self.conversion = Some(Draft {
                    ops: self.ops.split_off(first_op),
                    conversion_of: Some(self.claimants(node)),
                    is_verbatim: false,
                })
            }
        }
        Ok(())
    }

    fn write_value(&mut self, old: Option<&Json>, value: &Json, rule: &Rule) -> Result<()> {
        if let (Rule::Counter, Some(&Json::Number(old)), &Json::Number(new)) = (rule, old, value) {
            // The step is rounded first, since 0.1 + 1 - 0.1 need not be 1.
            if let Some(by) = Json::Number((new - old).round()).as_i64().filter(|&by| old + by as f64 == new)
            {
                self.emit(Action::Inc { by, once: None });
                return Ok(());
            }
        }
        let stored = storable(value).map_err(|_| self.invalid("is nested too deep"))?;
        self.is_verbatim &= stored.depth() == 0 && stored.as_f64() == value.as_f64();
        self.emit(Action::Set(Some(stored)));
        Ok(())
    }

    fn write_object(&mut self, node: &Node, members: &[(String, Json)], rule: &Rule) -> Result<()> {
        let held = node.members(Kind::Object);
        if !held.is_empty() {
            let names: Set<&str> = members.iter().map(|member| member.0.as_str()).collect();
            for (name, _) in held.into_iter().filter(|(name, _)| !names.contains(&***name)) {
                self.delete(Segment::Member(name.clone()));
            }
        }
        for (name, value) in members {
            self.at(node, Segment::Member(name.as_str().into()), &mut |author, child| {
                author.write(child, value, rule.member(name))
            })?;
        }
        Ok(())
    }
}
