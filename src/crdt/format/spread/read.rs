//! Expands spreads into their ops, within limits.

use super::{MAX_SPREAD_OPS, keys_by};
use crate::collections::{Gather, Set, sort_by};
use crate::crdt::format::op::{opaque_id, parse_anchor};
use crate::crdt::format::{Action, Flaw, Kind, MAX_DEPTH, Name, Op, Segment};
use crate::json::Json;

/// Each op repeats its path, so a long name over many elements would cost far more than its bytes.
const MAX_PATH_BYTES: usize = 32 << 20;

/// The ops of one change, as they are read.
#[derive(Default)]
pub struct Expansion {
    pub ops: Vec<Op>,
    /// How many of them came from spreads, and the length of their paths.
    pub spread_ops: usize,
    path_bytes: usize,
    path: Vec<Segment>,
    /// Those still to use, last first.
    hints: Vec<Json>,
}

impl Expansion {
    /// Reads one op as it is written. To format 1, `spread` is an unknown member.
    pub fn push(&mut self, mut written: Json, format: u8) -> Result<(), Flaw> {
        let is_spread = format > 1 && written.get("op").and_then(Json::as_str) == Some("set");
        let hints = if is_spread { written.take("spread") } else { None };
        match (hints, Op::parse(written, format)?) {
            (None, op) => self.ops.push(op),
            (Some(Json::Array(mut hints)), Op { path, action: Action::Set(Some(value)), .. }) => {
                hints.reverse();
                (self.path, self.hints) = (path, hints);
                self.expand(value).ok_or("a spread does not fit its value, or stands for too much")?;
            }
            _ => return Err("a spread lacks its value or its hints"),
        }
        Ok(())
    }

    /// `false` stands for no hint.
    fn next_hint(&mut self) -> Json {
        match self.hints.pop() {
            Some(Json::Number(count)) if count > 1.0 => self.hints.push(Json::Number(count - 1.0)),
            Some(Json::Number(_)) | None => {}
            Some(hint) => return hint,
        }
        Json::Bool(false)
    }

    fn expand(&mut self, value: Json) -> Option<()> {
        let action = match (self.next_hint(), value) {
            (Json::Null, _) => Action::Set(None),
            (Json::Bool(false), Json::Object(mut members)) if !members.is_empty() => {
                // Of members with one name, the last counts.
                members.reverse();
                sort_by(&mut members, |left, right| left.0.cmp(&right.0));
                members.dedup_by(|left, right| left.0 == right.0);
                for (name, member) in members {
                    self.expand_at(Segment::Member(name.into()), member)?;
                }
                return Some(());
            }
            (Json::Bool(true), Json::Object(members)) if members.is_empty() => Action::Make(Kind::Object),
            (Json::Bool(true), Json::Array(elements)) if elements.is_empty() => Action::Make(Kind::Array),
            (Json::Bool(true), Json::String(text)) if text.is_empty() => Action::Make(Kind::Text),
            (Json::Bool(_), value) => Action::Set(Some(value)),
            (run, Json::String(text)) if !text.is_empty() => {
                Action::Insert { run: opaque_id(&run)?, anchor: None, text }
            }
            (hint, Json::Array(elements)) if (1..=MAX_SPREAD_OPS).contains(&elements.len()) => {
                let keys = keys_by(&hint, &elements)?;
                (keys.iter().cloned().gather::<Set<Name>>().len() == keys.len()).then_some(())?;
                for (key, element) in keys.iter().zip(elements) {
                    self.expand_at(Segment::Key(key.clone()), element)?;
                }
                let Some(run) = hint.get("run").or(hint.as_str().and(Some(&hint))) else { return Some(()) };
                Action::Place { run: opaque_id(run)?, anchor: parse_anchor(&hint).ok()?, keys: keys.into() }
            }
            _ => return None,
        };
        self.spread_ops += 1;
        for Segment::Member(name) | Segment::Key(name) in &self.path {
            self.path_bytes += name.len() + 4;
        }
        self.ops.push(Op { path: self.path.clone(), action, note: None });
        (self.spread_ops <= MAX_SPREAD_OPS && self.path_bytes <= MAX_PATH_BYTES).then_some(())
    }

    fn expand_at(&mut self, segment: Segment, value: Json) -> Option<()> {
        (self.path.len() < MAX_DEPTH).then(|| self.path.push(segment))?;
        self.expand(value)?;
        self.path.pop().map(drop)
    }
}
