//! A parsed JSON value. Members keep their order, which CouchDB's collation depends on.

use std::fmt::Write;

use super::fault::Cause;
use super::{Parsed, Parser, number, push_array, push_quoted};
use crate::collections::sorted_indexes;
use crate::error::Result;

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
/// Bounds every recursion over a `Json`.
const MAX_DEPTH: usize = 127;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    Array(Vec<Json>),
    /// Of members with one name, the last counts.
    Object(Vec<(String, Json)>),
}

impl Json {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Parser::run(text, |parser| Self::read(parser, 0))?)
    }

    fn read(parser: &mut Parser, depth: usize) -> Parsed<Self> {
        Ok(match parser.peek() {
            Some(b'"') => Self::String(parser.string()?.into_owned()),
            Some(b'[' | b'{') if depth == MAX_DEPTH => return Err(Cause::TooDeep),
            Some(b'[') => Self::Array(parser.list(|parser| Self::read(parser, depth + 1))?),
            Some(b'{') => {
                let mut members = Vec::new();
                parser.object(&mut |parser, name| {
                    Self::read(parser, depth + 1).map(|value| members.push((name.into_owned(), value)))
                })?;
                Self::Object(members)
            }
            Some(b'n') => parser.raw().map(|_| Self::Null)?,
            Some(first @ (b't' | b'f')) => parser.raw().map(|_| Self::Bool(first == b't'))?,
            _ => match number::parse(parser.raw()?) {
                number if number.is_finite() => Self::Number(number),
                _ => return Err(Cause::OutOfRange),
            },
        })
    }

    pub fn get(&self, name: &str) -> Option<&Json> {
        self.as_object()?.iter().rev().find(|member| member.0 == name).map(|member| &member.1)
    }

    /// Removes a member, and returns its value.
    pub fn take(&mut self, name: &str) -> Option<Json> {
        let Self::Object(members) = self else { return None };
        members.extract_if(.., |member| member.0 == name).last().map(|member| member.1)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// The value, if it is an integer that a double holds exactly.
    pub fn as_i64(&self) -> Option<i64> {
        let number = self.as_f64()?;
        (number.abs() <= MAX_SAFE_INTEGER && number.trunc() == number).then_some(number as i64)
    }

    pub fn as_u64(&self) -> Option<u64> {
        self.as_i64()?.try_into().ok()
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Json]> {
        if let Self::Array(values) = self { Some(values) } else { None }
    }

    pub fn as_object(&self) -> Option<&[(String, Json)]> {
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    /// How many containers deep the value goes; 0 for a scalar.
    pub fn depth(&self) -> usize {
        match self {
            Self::Array(values) => 1 + values.iter().map(Self::depth).max().unwrap_or(0),
            Self::Object(members) => 1 + members.iter().map(|member| member.1.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// Equality that ignores the order of members.
    pub fn same_as(&self, other: &Json) -> bool {
        self == other
            || matches!((self, other), (Self::Array(_), Self::Array(_)) | (Self::Object(_), Self::Object(_)))
                && self.to_sorted_text() == other.to_sorted_text()
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        text
    }

    /// The text with every object's members sorted by name, so that equal values give equal text.
    pub fn to_sorted_text(&self) -> String {
        let mut text = String::with_capacity(64);
        self.write_with(&mut text, true);
        text
    }

    pub fn write(&self, out: &mut String) {
        self.write_with(out, false);
    }

    fn write_with(&self, out: &mut String, sorted: bool) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
            Self::Number(number) => match self.as_i64() {
                Some(integer) => _ = write!(out, "{integer}"),
                None => number::push_double(out, *number),
            },
            Self::String(text) => push_quoted(out, text),
            Self::Array(values) => push_array(out, values, |out, value| value.write_with(out, sorted)),
            Self::Object(members) => {
                let order =
                    sorted.then(|| sorted_indexes(members.len(), &|a, b| members[a].0.cmp(&members[b].0)));
                out.push('{');
                for index in 0..members.len() {
                    let (name, value) = &members[order.as_ref().map_or(index, |order| order[index])];
                    if index > 0 {
                        out.push(',');
                    }
                    push_quoted(out, name);
                    out.push(':');
                    value.write_with(out, sorted);
                }
                out.push('}');
            }
        }
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}
