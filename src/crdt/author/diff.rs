//! Writes the difference between the fold at a version and what the app made of it.

use super::array::{first_run, fits};
use super::draft::{Author, Draft, derived_run};
use super::pair::by_name;
use super::rule::Rule;
use super::size::{is_point, is_too_large_to_spell, share_most};
use super::value::is_tally;
use crate::collections::{Gather, Set};
use crate::crdt::fold::{History, Node, State};
use crate::crdt::format::{Action, Kind, MAX_DEPTH, Segment};
use crate::error::{ErrorKind, Result};
use crate::host::Host;
use crate::json::Json;

/// What a value means, beside what its path held.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// An edit of it.
    Edit,
    /// A value of its own. What the path held is hidden, and the app has not seen it.
    Anew,
    /// First steps, on counters that the app has not seen.
    Tally,
    /// A default, which gives way to any other value and never mixes with one.
    Seed,
}

/// A value to write, and what is known of how to merge it.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'v> {
    pub value: &'v Json,
    pub rule: &'v Rule,
    pub mode: Mode,
    /// For an object, those of its members by name. For an array, `[sources, { index: origins }]`, where each source
    /// is the index that the very same object had in the app's draft, or -1.
    pub origins: Option<&'v Json>,
}

/// The ops that make the item `value`.
pub fn diff(
    host: &dyn Host,
    history: &History,
    state: &State,
    (value, origins): (&Json, Option<&Json>),
    rule: &Rule,
    mode: Mode,
) -> Result<Draft> {
    Author::run(host, history, state, &|author, root| {
        author.write(root, Wanted { value, rule, mode, origins })
    })
}

/// The value as CouchDB will give it back, if it is not too deep to store.
pub fn storable(value: &Json) -> Result<Json> {
    fn round(value: &Json) -> Json {
        match value {
            Json::Number(number) if number.abs() <= 5e-324 => Json::Number(0.0),
            Json::Array(values) => Json::Array(values.iter().map(round).gather()),
            Json::Object(members) => {
                Json::Object(members.iter().map(|(name, value)| (name.clone(), round(value))).gather())
            }
            other => other.clone(),
        }
    }
    if value.depth() > MAX_DEPTH {
        return Err(ErrorKind::InvalidValue.because("A value of an item is nested deeper than 48."));
    }
    Ok(round(value))
}

/// How many members, elements or bytes a value has.
fn length(value: &Json) -> usize {
    match value {
        Json::String(text) => text.len(),
        Json::Array(values) => values.len(),
        Json::Object(members) => members.len(),
        _ => 0,
    }
}

impl Author<'_> {
    pub(super) fn write(&mut self, node: &Node, wanted: Wanted) -> Result<()> {
        let (kind, wanted_kind) = (self.kind(node), self.kind_for(node, wanted));
        let is_shown = wanted.mode == Mode::Edit && kind != Kind::Absent;
        if is_shown && (kind, wanted_kind) == (Kind::Object, Kind::Object) {
            // It is compared member by member, as it is written.
            return self.write_object(node, wanted);
        }
        let old = is_shown.then(|| self.reader.value(node));
        let old = old.as_deref();
        if old.is_some_and(|old| old.same_as(wanted.value)) {
            return Ok(());
        }
        let is_mostly_new =
            kind != wanted_kind || old.is_none_or(|old| length(old) < length(wanted.value) / 2);
        if let Some(old) = old.filter(|old| kind == Kind::Value && self.is_edit_of(old, wanted_kind, wanted))
        {
            return self.convert(node, old, wanted.rule);
        }
        if wanted_kind != Kind::Value
            && is_mostly_new
            && is_too_large_to_spell(&self.path, wanted.value, self.spent_bytes, self.is_converting)
        {
            return self.state_whole(wanted);
        }
        match old {
            _ if wanted_kind == Kind::Value => self.write_value(node, old, wanted),
            Some(Json::Array(old)) if kind == wanted_kind => self.edit_array(node, old, wanted),
            Some(Json::String(old)) if kind == wanted_kind => {
                self.edit_text(node, old, wanted.value.as_str().unwrap_or_default());
                Ok(())
            }
            _ => self.start(node, wanted_kind, wanted),
        }
    }

    fn kind_for(&self, node: &Node, wanted: Wanted) -> Kind {
        let has_room = self.path.len() < MAX_DEPTH;
        match (wanted.rule, wanted.value) {
            (Rule::Value, _) => Kind::Value,
            (Rule::Text, Json::String(_)) => Kind::Text,
            (Rule::Auto, Json::String(_)) if wanted.mode == Mode::Edit && self.kind(node) == Kind::Text => {
                Kind::Text
            }
            // The points of a series stay whole, or an edit of them all would make a conversion for each.
            (Rule::Auto, Json::Array(_))
                if matches!(self.path.last(), Some(Segment::Key(_)))
                    && self.kind(node) == Kind::Value
                    && is_point(&self.reader.value(node)) =>
            {
                Kind::Value
            }
            (_, Json::Object(_)) if has_room => Kind::Object,
            (_, Json::Array(_)) if has_room => Kind::Array,
            _ => Kind::Value,
        }
    }

    /// Whether a value that is stored whole should be spelled out and edited, and not replaced.
    fn is_edit_of(&self, old: &Json, kind: Kind, wanted: Wanted) -> bool {
        let is_large = |value, spent| is_too_large_to_spell(&self.path, value, spent, false);
        self.can_convert(old, kind, wanted.rule)
            && (!is_large(old, 0) && !is_large(wanted.value, self.spent_bytes)
                || share_most(old, wanted.value))
    }

    pub(super) fn can_convert(&self, old: &Json, kind: Kind, rule: &Rule) -> bool {
        let fits = match (old, kind) {
            (Json::String(_), Kind::Text) | (Json::Object(_), Kind::Object) => true,
            (Json::Array(values), Kind::Array) => fits(values, rule),
            _ => false,
        };
        fits && !is_too_large_to_spell(&self.path, old, 0, true)
    }

    /// Spells out, unchanged, a value that is stored whole. Two devices that both do so agree on the start, so that
    /// only their edits differ.
    pub(super) fn convert(&mut self, node: &Node, old: &Json, rule: &Rule) -> Result<()> {
        let (first_op, wanted) =
            (self.ops.len(), Wanted { value: old, rule, mode: Mode::Anew, origins: None });
        if let Json::String(text) = old {
            self.start_text(node, self.conversion_run(node, node.text.as_deref(), text), text);
            self.ensure_kind(node, Kind::Text, first_op);
            self.converted = true;
            return Ok(());
        }
        if self.conversion.is_some() {
            // The next pass comes to this one.
            return Ok(());
        }
        // What else the edit does must have no bearing on it.
        (self.spent_bytes, self.is_converting) = (0, true);
        let kind = if old.as_array().is_some() {
            let places = node.places.as_ref().map(|places| &places.sequence);
            self.start_array(node, self.conversion_run(node, places, &old.to_sorted_text()), wanted)?;
            Kind::Array
        } else {
            self.write_object(node, wanted)?;
            Kind::Object
        };
        self.is_converting = false;
        self.ensure_kind(node, kind, first_op);
        let (ops, conversion_of) = (self.ops.split_off(first_op), Some(self.claimants(node)));
        self.conversion = Some(Draft { ops, conversion_of, ..Draft::default() });
        Ok(())
    }

    /// Writes a text or a container that the path does not show at present.
    fn start(&mut self, node: &Node, kind: Kind, mut wanted: Wanted) -> Result<()> {
        // Two texts or lists would run together, so where a rival is to be expected, one must win whole.
        let expects_rival =
            wanted.mode == Mode::Seed || wanted.mode == Mode::Anew && self.kind(node) != Kind::Absent;
        if expects_rival && kind != Kind::Object && length(wanted.value) > 0 {
            return self.state_whole(wanted);
        }
        if wanted.mode == Mode::Edit {
            let is_member = matches!(self.path.last(), Some(Segment::Member(_)));
            wanted.mode =
                if is_member && is_tally(wanted.value, wanted.rule) { Mode::Tally } else { Mode::Anew };
        }
        let first_op = self.ops.len();
        match wanted.value {
            Json::String(text) => self.start_text(node, derived_run(node.text.as_deref(), "", &[text]), text),
            Json::Array(values) => self.start_array(node, first_run(node, values, wanted.rule), wanted)?,
            _ => self.write_object(node, wanted)?,
        }
        if self.ops.len() == first_op {
            self.emit(Action::Make(kind));
        }
        Ok(())
    }

    /// Sets a text or a container as one value. The next edit of it spells it out, unless it is too large.
    pub(super) fn state_whole(&mut self, wanted: Wanted) -> Result<()> {
        let value = self.as_rules_store(wanted.value, wanted.rule)?;
        self.emit(Action::Del);
        self.set(&value, None)
    }

    fn write_object(&mut self, node: &Node, wanted: Wanted) -> Result<()> {
        let (held, members) = (node.members(Kind::Object), wanted.value.as_object().unwrap_or_default());
        if !held.is_empty() {
            let names: Set<&str> = members.iter().map(|member| member.0.as_str()).gather();
            for (name, _) in held.into_iter().filter(|(name, _)| !names.contains(&***name)) {
                self.delete(node, Segment::Member(name.clone()))?;
            }
        }
        let origins = by_name(wanted.origins);
        for (name, value) in members {
            let origins = origins.get(name.as_str()).copied();
            let member = Wanted { value, rule: wanted.rule.member(name), origins, ..wanted };
            self.at(node, Segment::Member(name.as_str().into()), &mut |author, child| {
                author.write(child, member)
            })?;
        }
        Ok(())
    }
}
