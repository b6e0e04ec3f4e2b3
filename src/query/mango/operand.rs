//! The values that a selector compares with.

use crate::json::Json;
use crate::query::key;

pub struct Operand {
    pub key: Vec<u8>,
    /// Whether objects compare with their members sorted, and not in their own order as CouchDB has it.
    pub ignores_order: bool,
}

impl Operand {
    /// The order of members counts only where the app can state it. Items do not keep it, and JavaScript moves the
    /// members with integer names to the front.
    pub fn new(value: &Json, is_of_items: bool) -> Self {
        let ignores_order =
            has_name(value, if is_of_items { |_| true } else { |name| name.parse::<u32>().is_ok() });
        Self { key: key_of(&value.to_text(), ignores_order), ignores_order }
    }

    /// A value in the form that compares with `key`.
    pub fn counterpart(&self, json: &str) -> Vec<u8> {
        key_of(json, self.ignores_order)
    }
}

pub fn key_of(json: &str, ignores_order: bool) -> Vec<u8> {
    match (ignores_order && json.starts_with(['{', '['])).then(|| Json::parse(json)) {
        Some(Ok(value)) => key::encode(&value.to_sorted_text()),
        _ => key::encode(json),
    }
}

fn has_name(value: &Json, is_sought: fn(&str) -> bool) -> bool {
    match value {
        Json::Array(elements) => elements.iter().any(|element| has_name(element, is_sought)),
        Json::Object(members) => {
            members.iter().any(|(name, member)| is_sought(name) || has_name(member, is_sought))
        }
        _ => false,
    }
}
