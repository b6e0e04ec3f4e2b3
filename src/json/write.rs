//! Builds JSON text from parts that are already text.

use std::fmt::Write;

use super::push_quoted;

pub fn quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    push_quoted(&mut out, text);
    out
}

/// An array of values that are each JSON text.
pub fn array<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> String {
    let mut out = String::with_capacity(64);
    push_array(&mut out, values, |out, value| out.push_str(value.as_ref()));
    out
}

/// Appends an array, whose elements `write` appends in turn.
pub fn push_array<T>(
    out: &mut String,
    values: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T),
) {
    out.push('[');
    for value in values {
        push_separator(out);
        write(out, value);
    }
    out.push(']');
}

/// Appends a comma, unless an array or an object has just begun.
pub fn push_separator(out: &mut String) {
    if !matches!(out.as_bytes().last(), Some(b'[' | b'{')) {
        out.push(',');
    }
}

pub struct ObjectWriter(String);

impl Default for ObjectWriter {
    fn default() -> Self {
        Self::with_capacity(64)
    }
}

impl ObjectWriter {
    pub fn with_capacity(capacity: usize) -> Self {
        Self::after(String::with_capacity(capacity))
    }

    /// Starts an object at the end of some text. `finish` gives back both.
    pub fn after(mut text: String) -> Self {
        text.push('{');
        Self(text)
    }

    /// Starts a member, and gives the text to write its value to.
    pub fn member(&mut self, name: &str) -> &mut String {
        push_separator(&mut self.0);
        push_quoted(&mut self.0, name);
        self.0.push(':');
        &mut self.0
    }

    /// Adds a member whose value is JSON text.
    pub fn raw(&mut self, name: &str, json: &str) -> &mut Self {
        self.member(name).push_str(json);
        self
    }

    pub fn string(&mut self, name: &str, text: &str) -> &mut Self {
        push_quoted(self.member(name), text);
        self
    }

    pub fn number(&mut self, name: &str, number: u64) -> &mut Self {
        let _ = write!(self.member(name), "{number}");
        self
    }

    pub fn flag(&mut self, name: &str, flag: bool) -> &mut Self {
        self.raw(name, if flag { "true" } else { "false" })
    }

    /// Adds all the members of an object that an `ObjectWriter` wrote.
    pub fn extend(&mut self, object: &str) -> &mut Self {
        let members = object.get(1..object.len().saturating_sub(1)).unwrap_or_default();
        if !members.is_empty() {
            push_separator(&mut self.0);
            self.0.push_str(members);
        }
        self
    }

    pub fn finish(&mut self) -> String {
        self.0.push('}');
        std::mem::take(&mut self.0)
    }
}
