//! Mango: selectors, and `find` with its planner.
//!
//! An index only narrows down the candidates. Each is then judged by the whole selector and placed by the
//! request's own order, so no index can change a result.

mod candidates;
mod find;
mod operand;
mod path;
mod plan;
mod request;
mod selector;

pub use find::find;
pub use path::Path;
pub use plan::Plan;
pub use request::FindQuery;
pub use selector::{CompileRegex, Regex, Selector};

use super::index::Index;
use super::key;
use path::Value;

/// A document's key in a Mango index. One that lacks the first field is left out.
pub(super) fn index_key(index: &Index, json: &str) -> Option<Vec<u8>> {
    let document = Value::new(json);
    let mut out = Vec::new();
    for field in &index.fields {
        match field.find(&document) {
            Ok(value) => out.append(&mut operand::key_of(value, index.source.is_items())),
            Err(_) if out.is_empty() => return None,
            Err(_) => out.push(key::ABSENT),
        }
    }
    Some(out)
}
