//! One immutable edit of one item.

use bytes::Bytes;

use super::op::{Action, Op, opaque_id, push_names};
use super::{Flaw, Name};
use crate::collections::Gather;
use crate::json::{self, Json, Members, ObjectWriter};

pub const MAX_AT: u64 = (1 << 48) - 1;

#[derive(Debug)]
pub struct Change {
    pub id: Name,
    pub parents: Vec<Name>,
    /// The writer's wall clock.
    pub at: u64,
    pub meta: Option<Json>,
    pub ops: Vec<Op>,
    /// The change that this one undoes. Its ops do the undoing; this lets a later cancel see through them.
    pub cancels: Option<Name>,
    /// The JSON that it came as. Packs copy it, which preserves members that this version does not know.
    text: Bytes,
}

impl Change {
    pub fn new(id: Name, parents: Vec<Name>, at: u64, meta: Option<Json>, ops: Vec<Op>) -> Self {
        let at = at.min(MAX_AT);
        let mut out = ObjectWriter::with_capacity(256 + 96 * ops.len());
        push_names(out.string("id", &id).member("parents"), &parents);
        out.number("at", at);
        if let Some(meta) = &meta {
            meta.write(out.member("meta"));
        }
        json::push_array(out.member("ops"), &ops, |out, op| op.write(out));
        Self { id, parents, at, meta, ops, cancels: None, text: out.finish().into() }
    }

    pub fn cancelling(self, cancels: Option<Name>) -> Self {
        let Some(id) = &cancels else { return self };
        let text = ObjectWriter::default().extend(self.text()).string("cancels", id).finish().into();
        Self { cancels, text, ..self }
    }

    pub fn parse(text: Bytes) -> Result<Self, Flaw> {
        const WRONG_TYPE: Flaw = "a change has a member of the wrong type";
        let parsed = std::str::from_utf8(&text).ok().and_then(|text| Json::parse(text).ok());
        let mut change =
            parsed.ok_or("a change is nested too deep, or holds a number or string that is out of range")?;
        let Some(Json::Array(ops)) = change.take("ops") else { return Err(WRONG_TYPE) };
        let parents = change.get("parents").and_then(Json::as_array).ok_or(WRONG_TYPE)?;
        Ok(Self {
            id: change.get("id").and_then(opaque_id).ok_or(WRONG_TYPE)?,
            parents: parents.iter().map(opaque_id).gather::<Option<_>>().ok_or(WRONG_TYPE)?,
            at: change.get("at").and_then(Json::as_u64).filter(|&at| at <= MAX_AT).ok_or(WRONG_TYPE)?,
            meta: change.take("meta"),
            ops: ops.into_iter().map(Op::parse).gather::<Result<_, _>>()?,
            cancels: change.get("cancels").and_then(opaque_id),
            text,
        })
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.text).unwrap_or_default()
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }

    pub fn is_trimmed(&self) -> bool {
        self.ops.iter().any(|op| op.action == Action::Set(None))
    }

    pub fn equals_but_for_trims(&self, other: &Self) -> bool {
        (&self.id, &self.parents, self.at, &self.meta, self.ops.len())
            == (&other.id, &other.parents, other.at, &other.meta, other.ops.len())
            && self.ops.iter().zip(&other.ops).all(|(left, right)| left.equals_but_for_trim(right))
    }

    /// The change's JSON, without the values of the ops that `is_trimmed` picks by index.
    pub fn trimmed_text(&self, is_trimmed: &dyn Fn(usize) -> bool) -> crate::error::Result<String> {
        let change = Members::parse(self.text())?;
        let mut ops = Vec::new();
        for (index, op) in json::elements(change.get("ops").unwrap_or("[]"))?.into_iter().enumerate() {
            ops.push(if is_trimmed(index) {
                Members::parse(op)?.without(&["value"]).finish()
            } else {
                op.to_owned()
            });
        }
        Ok(change.without(&["ops"]).raw("ops", &json::array(ops)).finish())
    }
}
