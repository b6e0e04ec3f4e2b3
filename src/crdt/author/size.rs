//! Bounds what one edit can cost, before it is spent.
//!
//! Every op repeats its path, and every part of a value that is spelled out takes far more memory than its JSON.

use crate::collections::Set;
use crate::crdt::format::Segment;
use crate::error::{ErrorKind, Result};
use crate::json::Json;

const MAX_VALUES: usize = 1_000_000;
/// The most that the ops of one change may take, apart from the values that they set.
pub(super) const MAX_OP_BYTES: usize = 24 << 20;
/// A value that would take a change past this is stored whole.
pub(super) const MAX_SPELLED_BYTES: usize = 8 << 20;
/// So many new elements at once are a series, whose points are stored whole.
pub(super) const MIN_SERIES: usize = 64;
const OP_BYTES: usize = 48;
const KEY_BYTES: usize = 24;
/// A letter of a text takes as much memory as this many bytes of ops.
const LETTER_BYTES: usize = 2;

/// Refuses the JSON of an edit that has too many values to parse.
pub fn check_size(json: &str) -> Result<()> {
    // Each value takes a letter and a comma at the least.
    if json.len() <= 2 * MAX_VALUES {
        return Ok(());
    }
    let (mut values, mut is_quoted, mut bytes) = (0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => values += 1,
            _ => {}
        }
    }
    if values > MAX_VALUES {
        return Err(ErrorKind::TooLarge
            .because("An item may hold at most 1,000,000 values. Split it, or store the data as a file."));
    }
    Ok(())
}

/// What an op on this path takes, apart from its value.
pub(super) fn op_bytes(path: &[Segment]) -> usize {
    OP_BYTES + path.iter().map(|(Segment::Member(name) | Segment::Key(name))| name.len() + 4).sum::<usize>()
}

pub(super) fn text_bytes(text: &str) -> usize {
    text.len().saturating_mul(LETTER_BYTES)
}

/// Two or three numbers, such as `[lat, lng]`.
pub(super) fn is_point(value: &Json) -> bool {
    value
        .as_array()
        .is_some_and(|all| matches!(all.len(), 2 | 3) && all.iter().all(|one| one.as_f64().is_some()))
}

/// Whether a text or a container is better stored whole, in a change that has `spent` bytes already. One that
/// `is_edited` inside is judged by what it would take at the least, so that more is spelled out then than at first.
///
/// An object whose size is mostly that of one member is still spelled out, and that member is judged in turn.
pub(super) fn is_too_large_to_spell(path: &[Segment], value: &Json, spent: usize, is_edited: bool) -> bool {
    let op = op_bytes(path);
    let total = value.as_str().map_or_else(|| spelled_bytes(op, value, is_edited), text_bytes);
    let is_most =
        |(name, member): &(String, Json)| spelled_bytes(op + name.len(), member, is_edited) > total / 2;
    !path.is_empty()
        && total > MAX_SPELLED_BYTES.saturating_sub(spent)
        && !value.as_object().is_some_and(|members| members.iter().any(is_most))
}

fn spelled_bytes(op: usize, value: &Json, keeps_points: bool) -> usize {
    match value {
        Json::Array(values) => {
            let (element, is_series) = (op + KEY_BYTES, keeps_points && values.len() >= MIN_SERIES);
            let bytes = |value| {
                if is_series && is_point(value) {
                    element
                } else {
                    spelled_bytes(element, value, keeps_points)
                }
            };
            values.iter().map(bytes).fold(op, usize::saturating_add)
        }
        Json::Object(members) => members
            .iter()
            .map(|(name, value)| spelled_bytes(op + name.len() + 4, value, keeps_points))
            .fold(0, usize::saturating_add)
            .max(op),
        _ => op,
    }
}

/// Whether two containers have most of their innermost parts in common, so that one is an edit of the other.
pub(super) fn share_most(old: &Json, new: &Json) -> bool {
    fn collect(name: &str, value: &Json, parts: &mut Set<String>) {
        let is_innermost = |count: usize| count < MIN_SERIES && value.depth() < 2;
        match value {
            Json::Array(values) if !is_innermost(values.len()) => {
                values.iter().for_each(|value| collect("", value, parts))
            }
            Json::Object(members) if !is_innermost(members.len()) => {
                members.iter().for_each(|(name, value)| collect(name, value, parts))
            }
            _ => _ = parts.insert(value.to_sorted_text() + name),
        }
    }
    let (mut before, mut after) = (Set::default(), Set::default());
    collect("", old, &mut before);
    collect("", new, &mut after);
    2 * before.iter().filter(|part| after.contains(*part)).count() >= before.len().max(after.len())
}
