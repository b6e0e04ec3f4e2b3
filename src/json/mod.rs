//! JSON in three forms: parsed values, text that is split but not parsed, and text being written.
//!
//! Document bodies stay text, so big integers, `1.0`, member order and deep nesting survive.

mod options;
mod raw;
mod rows;
mod value;
mod write;

pub use options::Options;
pub use raw::{Members, elements, objects, string};
pub use rows::RowWriter;
pub use value::Json;
pub use write::{ObjectWriter, array, push_array, push_quoted, quote};

use crate::error::{Error, ErrorKind};

/// If `text` is not JSON: how many lines into it the fault lies, and what it is, with no position.
pub fn syntax_fault(text: &str) -> Option<(usize, String)> {
    let error = serde_json::from_str::<raw::Members>(text).err()?;
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default().as_bytes();
    let end = error.column().min(line.len());
    let near = String::from_utf8_lossy(&line[end.saturating_sub(30)..end]);
    Some((error.line().saturating_sub(1), format!("Invalid JSON: {cause}, at the end of `{}`.", near.trim())))
}

fn malformed(error: serde_json::Error) -> Error {
    ErrorKind::BadRequest.because(format!("Invalid JSON: {error}"))
}
