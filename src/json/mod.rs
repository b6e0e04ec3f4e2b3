//! JSON in three forms: parsed values, text that is split but not parsed, and text being written.
//!
//! Document bodies stay text, so big integers, `1.0`, member order and deep nesting survive.

mod fault;
mod number;
mod options;
mod parser;
mod raw;
mod rows;
mod string;
#[cfg(test)]
mod tests;
mod value;
mod write;

pub use options::Options;
pub use parser::{Parsed, Parser};
pub use raw::{Members, elements, objects, string};
pub use rows::RowWriter;
pub use string::{plain_length, push_quoted};
pub use value::Json;
pub use write::{ObjectWriter, array, push_array, push_separator, quote};

/// If `text` is not JSON: how many lines into it the fault lies, and what it is, with no position.
pub fn syntax_fault(text: &str) -> Option<(usize, String)> {
    Some(Parser::run(text, Members::read).err()?.in_context())
}
