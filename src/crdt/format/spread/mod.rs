//! Many ops, written as the one value that they build.
//!
//! A **spread** is a `set` with a list of hints, which say how each part of its value stands for ops. It is only an
//! encoding: the fold sees the ops, and they merge as if each had been written out.

mod read;
#[cfg(test)]
mod tests;
mod write;

pub(super) use read::Expansion;
pub(super) use write::{MIN_OPS, push_ops};

use super::op::opaque_id;
use super::{Action, FORMAT, Name};
use crate::collections::Gather;
use crate::json::{Json, Members};

/// The most ops that the spreads of one record may stand for.
pub(super) const MAX_SPREAD_OPS: usize = 1 << 18;

/// If an op is a spread: its JSON with these trimmed actions in place of its own, and how many ops it stands for.
pub(super) fn trimmed(text: &str, actions: &[Option<Action>]) -> Option<(String, usize)> {
    let (written, mut expansion) = (Json::parse(text).ok()?, Expansion::default());
    let depth = written.get("path")?.as_array()?.len();
    expansion.push(written, FORMAT).ok().filter(|()| expansion.spread_ops > 0)?;
    for (op, action) in expansion.ops.iter_mut().zip(actions) {
        action.iter().for_each(|action| op.action = action.clone());
    }
    let mut out = Members::parse(text).ok()?.without(&["op", "path", "value", "spread"]);
    Some((out.extend(&write::spread_json(&expansion.ops, depth)?).finish(), expansion.spread_ops))
}

/// The keys that the hint of an array gives its elements.
fn keys_by(hint: &Json, elements: &[Json]) -> Option<Vec<Name>> {
    // Other numbers can be written in more than one way.
    let plain_text =
        |value: &Json| (value.as_str().is_some() || value.as_i64().is_some()).then(|| value.to_text());
    let (keys, id, stem) = (hint.get("keys"), hint.get("id"), opaque_id(hint.get("stem").unwrap_or(hint)));
    let key = |(index, element): (usize, &Json)| {
        Some(Name::from(match (keys, id) {
            (Some(keys), _) => keys.as_array()?.get(index)?.as_str()?.to_owned(),
            (_, Some(Json::String(name))) => {
                let id = element.get(name)?;
                id.as_str().map(str::to_owned).or_else(|| plain_text(id))?
            }
            (_, Some(_)) => plain_text(element)?,
            _ => format!("{}{index}", stem.as_ref()?),
        }))
    };
    elements.iter().enumerate().map(key).gather()
}
