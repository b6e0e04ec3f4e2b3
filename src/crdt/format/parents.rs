//! The reserved parents `format-2`, `format-3` and so on.
//!
//! A reader of format 1 waits for ever for such a parent, and so never folds a change that it would misread.

use super::Name;
use super::op::{Op, push_names};

/// The latest format that this version reads in full.
pub const FORMAT: u8 = 2;

/// The format that a reserved id names.
fn named_format(id: &str) -> Option<u8> {
    match id.as_bytes().strip_prefix(b"format-")? {
        [digit @ b'2'..=b'9'] => Some(digit - b'0'),
        _ => None,
    }
}

/// Drops the reserved parents, and returns the latest format that they name, or 1.
pub(super) fn take_format(parents: &mut Vec<Name>) -> u8 {
    let mut format = 1;
    parents.retain(|parent| named_format(parent).map(|named| format = format.max(named)).is_none());
    format
}

/// The earliest format that gives all these ops their meaning.
pub fn format_for(ops: &mut dyn Iterator<Item = &Op>) -> u8 {
    ops.map(Op::format).max().unwrap_or(1)
}

/// Appends the list of parents as a record holds it.
pub fn push_parents(out: &mut String, parents: &[Name], format: u8) {
    if format < 2 {
        return push_names(out, parents);
    }
    push_names(out, &[parents, &[format!("format-{format}").into()]].concat());
}
