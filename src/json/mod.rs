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

fn malformed(error: serde_json::Error) -> Error {
    ErrorKind::BadRequest.because(format!("Invalid JSON: {error}"))
}
