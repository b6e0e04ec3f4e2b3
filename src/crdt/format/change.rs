//! One immutable edit of one item.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;

use bytes::Bytes;

use super::op::{Action, Op, opaque_id, push_names};
use super::parents::{FORMAT, format_for, push_parents, take_format};
use super::spread::{self, Expansion};
use super::{Flaw, Name};
use crate::collections::Gather;
use crate::json::{self, Json, Members, ObjectWriter};

pub const MAX_AT: u64 = (1 << 48) - 1;
/// Stands for a letter that was trimmed, in a change that says it has such.
pub const TRIMMED_LETTER: char = '\u{7f}';

/// Says that the item has left one scope for another.
#[derive(Debug, PartialEq)]
pub struct Move {
    pub from: Name,
    pub to: Name,
}

impl Move {
    fn parse(json: &Json) -> Option<Box<Self>> {
        let scope = |name| json.get(name)?.as_str().map(Name::from);
        Some(Box::new(Self { from: scope("from")?, to: scope("to")? }))
    }
}

#[derive(Debug)]
pub struct Change {
    pub id: Name,
    /// Without the reserved one that names its format.
    pub parents: Vec<Name>,
    pub format: u8,
    /// The writer's wall clock.
    pub at: u64,
    pub meta: Option<Json>,
    pub ops: Vec<Op>,
    /// How many of them its JSON holds in spreads.
    pub spread_ops: usize,
    /// The change that this one undoes. Its ops do the undoing; this lets a later cancel see through them.
    pub cancels: Option<Name>,
    /// Present if it is a move, which has no ops.
    pub moved: Option<Box<Move>>,
    pub has_trimmed_letters: bool,
    /// The JSON that it came as. Packs copy it, which preserves members that this version does not know.
    /// A canonical change writes it when it is first asked for.
    text: OnceCell<Bytes>,
    size: u32,
    is_canonical: bool,
}

impl Change {
    pub fn new(id: Name, parents: Vec<Name>, at: u64, meta: Option<Json>, ops: Vec<Op>) -> Self {
        let mut change = Self::unwritten(id, parents, at.min(MAX_AT), meta, ops, 0);
        change.size = change.bytes().len() as u32;
        change
    }

    /// `size` is that of the JSON that it would have.
    pub(super) fn unwritten(
        id: Name,
        parents: Vec<Name>,
        at: u64,
        meta: Option<Json>,
        ops: Vec<Op>,
        size: usize,
    ) -> Self {
        let (format, text, size) = (format_for(&mut ops.iter()), OnceCell::new(), size as u32);
        Self {
            id,
            parents,
            format,
            at,
            meta,
            ops,
            spread_ops: 0,
            cancels: None,
            moved: None,
            has_trimmed_letters: false,
            text,
            size,
            is_canonical: true,
        }
    }

    /// As [`Change::new`], but with large values written as spreads, which may put their ops in another order.
    pub fn compact(id: Name, parents: Vec<Name>, at: u64, meta: Option<Json>, ops: Vec<Op>) -> Self {
        let mut list = String::new();
        if ops.len() >= spread::MIN_OPS && spread::push_ops(&mut list, &ops) {
            let mut out = ObjectWriter::with_capacity(list.len() + 256);
            push_parents(out.string("id", &id).member("parents"), &parents, FORMAT);
            out.number("at", at.min(MAX_AT));
            if let Some(meta) = &meta {
                meta.write(out.member("meta"));
            }
            if let Ok(change) = Self::parse(out.raw("ops", &list).finish().into()) {
                return change;
            }
        }
        Self::new(id, parents, at, meta, ops)
    }

    /// One that stands for others in a history, and is never stored or sent.
    pub fn stub(id: Name, parents: Vec<Name>, at: u64, ops: Vec<Op>) -> Self {
        Self { at, ops, ..Self::new(id, parents, 0, None, Vec::new()) }
    }

    pub fn moving(
        id: &str,
        parents: &[Name],
        at: u64,
        meta: Option<&Json>,
        moved: &Move,
    ) -> Result<Self, Flaw> {
        let mut out = ObjectWriter::default();
        push_parents(out.string("id", id).member("parents"), parents, FORMAT);
        out.number("at", at.min(MAX_AT));
        if let Some(meta) = meta {
            meta.write(out.member("meta"));
        }
        let scopes = ObjectWriter::default().string("from", &moved.from).string("to", &moved.to).finish();
        Self::parse(out.raw("ops", "[]").raw("move", &scopes).finish().into())
    }

    pub fn cancelling(self, cancels: Option<Name>) -> Self {
        let Some(id) = &cancels else { return self };
        let text: Bytes = ObjectWriter::default().extend(self.text()).string("cancels", id).finish().into();
        Self { cancels, size: text.len() as u32, text: text.into(), is_canonical: false, ..self }
    }

    pub fn parse(text: Bytes) -> Result<Self, Flaw> {
        const WRONG_TYPE: Flaw = "a change has a member of the wrong type";
        let parsed = std::str::from_utf8(&text).ok().and_then(|text| Json::parse(text).ok());
        let mut change =
            parsed.ok_or("a change is nested too deep, or holds a number or string that is out of range")?;
        let Some(Json::Array(ops)) = change.take("ops") else { return Err(WRONG_TYPE) };
        let parents = change.get("parents").and_then(Json::as_array).ok_or(WRONG_TYPE)?;
        let mut parents = parents.iter().map(opaque_id).gather::<Option<_>>().ok_or(WRONG_TYPE)?;
        let format = take_format(&mut parents);
        let mut expansion = Expansion::default();
        expansion.ops.reserve_exact(ops.len());
        ops.into_iter().try_for_each(|op| expansion.push(op, format))?;
        Ok(Self {
            id: change.get("id").and_then(opaque_id).ok_or(WRONG_TYPE)?,
            parents,
            format,
            at: change.get("at").and_then(Json::as_u64).filter(|&at| at <= MAX_AT).ok_or(WRONG_TYPE)?,
            meta: change.take("meta"),
            moved: change
                .get("move")
                .filter(|_| format > 1 && expansion.ops.is_empty())
                .and_then(Move::parse),
            ops: expansion.ops,
            spread_ops: expansion.spread_ops,
            cancels: change.get("cancels").and_then(opaque_id),
            has_trimmed_letters: format > 1 && change.get("trimmed") == Some(&Json::Bool(true)),
            size: text.len() as u32,
            text: text.into(),
            is_canonical: false,
        })
    }

    /// Reads the changes of one record.
    pub fn parse_all(texts: &mut dyn Iterator<Item = Bytes>) -> Result<Vec<Rc<Self>>, Flaw> {
        let (mut changes, mut spread_ops) = (Vec::with_capacity(texts.size_hint().0), 0);
        for text in texts {
            let change = Self::parse(text)?;
            spread_ops += change.spread_ops;
            if spread_ops > spread::MAX_SPREAD_OPS {
                return Err("its spreads stand for too many ops");
            }
            changes.push(Rc::new(change));
        }
        Ok(changes)
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(self.bytes()).unwrap_or_default()
    }

    fn bytes(&self) -> &[u8] {
        self.text.get_or_init(|| {
            let mut out = ObjectWriter::with_capacity(self.size().max(160 + 96 * self.ops.len()));
            push_parents(out.string("id", &self.id).member("parents"), &self.parents, self.format);
            out.number("at", self.at);
            if let Some(meta) = &self.meta {
                meta.write(out.member("meta"));
            }
            json::push_array(out.member("ops"), &self.ops, |out, op| op.write(out));
            out.finish().into()
        })
    }

    /// Whether its JSON is known to follow from its id, parents, time, `meta` and ops.
    pub(super) fn is_canonical(&self) -> bool {
        self.is_canonical
    }

    /// The JSON that apps see, which has no reserved parent.
    pub fn public_text(&self) -> Cow<'_, str> {
        let members = if self.format > 1 { Members::parse(self.text()).ok() } else { None };
        let Some(members) = members else { return self.text().into() };
        let mut out = members.without(&["parents"]);
        push_names(out.member("parents"), &self.parents);
        out.finish().into()
    }

    /// Whether a later version of Settee would make more of it.
    pub fn is_partly_read(&self) -> bool {
        self.format > FORMAT
            || self.format > 1 && self.ops.iter().any(|op| matches!(op.action, Action::Unknown(_)))
    }

    /// The size of its JSON.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    pub fn is_trimmed(&self) -> bool {
        self.has_trimmed_letters || self.ops.iter().any(|op| op.action == Action::Set(None))
    }

    pub fn equals_but_for_trims(&self, other: &Self) -> bool {
        let agree = |(left, right): (char, char)| {
            left == right
                || self.has_trimmed_letters && left == TRIMMED_LETTER
                || other.has_trimmed_letters && right == TRIMMED_LETTER
        };
        let is_same = |(left, right): (&Op, &Op)| {
            left.path == right.path
                && match (&left.action, &right.action) {
                    (Action::Set(None), Action::Set(_)) | (Action::Set(_), Action::Set(None)) => true,
                    (
                        Action::Insert { run, anchor, text },
                        Action::Insert { run: its_run, anchor: its_anchor, text: its_text },
                    ) => {
                        (run, anchor, text.chars().count()) == (its_run, its_anchor, its_text.chars().count())
                            && text.chars().zip(its_text.chars()).all(agree)
                    }
                    (left, right) => left == right,
                }
        };
        (&self.id, &self.parents, self.at, &self.meta, self.ops.len())
            == (&other.id, &other.parents, other.at, &other.meta, other.ops.len())
            && self.moved == other.moved
            && self.ops.iter().zip(&other.ops).all(is_same)
    }

    /// The change with less in the ops that have a new action here, and at least in this format.
    pub fn trimmed(
        &self,
        actions: &[Option<Action>],
        format: u8,
        has_letters: bool,
    ) -> crate::error::Result<Self> {
        let change = Members::parse(self.text())?;
        let (mut ops, mut actions) = (Vec::new(), actions);
        for op in json::elements(change.get("ops").unwrap_or("[]"))? {
            let spread = if self.spread_ops > 0 { spread::trimmed(op, actions) } else { None };
            let (text, count) = match (spread, actions.first()) {
                (Some(spread), _) => spread,
                (_, Some(Some(Action::Insert { text, .. }))) => {
                    (Members::parse(op)?.without(&["text"]).string("text", text).finish(), 1)
                }
                (_, Some(Some(_))) => (Members::parse(op)?.without(&["value"]).finish(), 1),
                _ => (op.to_owned(), 1),
            };
            ops.push(text);
            actions = actions.get(count..).unwrap_or_default();
        }
        let mut out = change.without(&["parents", "ops", "trimmed"]);
        push_parents(out.member("parents"), &self.parents, self.format.max(format));
        if has_letters || self.has_trimmed_letters {
            out.flag("trimmed", true);
        }
        Self::parse(out.raw("ops", &json::array(ops)).finish().into()).map_err(crate::codec::corrupt)
    }
}
