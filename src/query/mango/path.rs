//! Field names, and the values that they lead to. Documents stay text, split only along the way.

use std::cell::OnceCell;

use crate::error::{ErrorKind, Result};
use crate::json::{self, Members, ObjectWriter};

const MAX_STEPS: usize = 128;

/// JSON text that is split at most once, however many of its members are asked for.
pub struct Value<'a> {
    pub text: &'a str,
    members: OnceCell<Members<'a>>,
}

pub enum Missing {
    /// An object lacks the member.
    Member,
    /// The way runs through a scalar, or past the end of an array. Such a field fails even `$exists: false`.
    Way,
}

impl<'a> Value<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, members: OnceCell::new() }
    }

    pub fn members(&self) -> Option<&Members<'a>> {
        self.text
            .starts_with('{')
            .then(|| self.members.get_or_init(|| Members::parse(self.text).unwrap_or_default()))
    }

    pub fn elements(&self) -> Option<Vec<&'a str>> {
        self.text.starts_with('[').then(|| json::elements(self.text).unwrap_or_default())
    }

    fn child(&self, step: &str) -> std::result::Result<&'a str, Missing> {
        if let Some(members) = self.members() {
            return members.get(step).ok_or(Missing::Member);
        }
        let element =
            || self.elements()?.get(step.parse::<u64>().ok()?.min(u32::MAX.into()) as usize).copied();
        element().ok_or(Missing::Way)
    }
}

/// Steps are separated by dots. A backslash makes a dot, or a leading `$`, part of a name.
#[derive(Clone)]
pub struct Path {
    pub name: String,
    steps: Vec<String>,
}

impl Path {
    pub fn parse(name: &str) -> Result<Self> {
        let (mut steps, mut step, mut is_escaped) = (Vec::new(), String::new(), false);
        for character in name.chars() {
            match character {
                '.' if !is_escaped => steps.push(std::mem::take(&mut step)),
                '\\' => {}
                _ => step.push(character),
            }
            is_escaped = character == '\\';
        }
        steps.push(step);
        if steps.len() > MAX_STEPS || steps.iter().any(String::is_empty) {
            return Err(ErrorKind::InvalidField
                .because(format!("The field name `{name}` has an empty part, or more than 128.")));
        }
        Ok(Self { name: name.to_owned(), steps })
    }

    pub fn parse_all(names: Vec<&str>) -> Result<Vec<Self>> {
        let mut paths = Vec::new();
        for name in names {
            paths.push(Self::parse(name)?);
        }
        Ok(paths)
    }

    pub fn id() -> Self {
        Self { name: "_id".to_owned(), steps: vec!["_id".to_owned()] }
    }

    pub fn is_id(&self) -> bool {
        self.steps == ["_id"]
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.steps == other.steps
    }

    pub(super) fn find<'a>(&self, root: &Value<'a>) -> std::result::Result<&'a str, Missing> {
        let mut text = root.child(&self.steps[0])?;
        for step in &self.steps[1..] {
            text = Value::new(text).child(step)?;
        }
        Ok(text)
    }
}

/// An object with only these fields of a document.
pub fn project(fields: &[Path], json: &str) -> String {
    let document = Value::new(json);
    let mut found = Vec::new();
    for field in fields {
        if let Ok(value) = field.find(&document) {
            found.push((&field.steps[..], value));
        }
    }
    nest(&found)
}

fn nest(found: &[(&[String], &str)]) -> String {
    let mut out = ObjectWriter::default();
    for (place, (steps, value)) in found.iter().enumerate() {
        let Some(name) = steps.first() else { return (*value).to_owned() };
        if found[..place].iter().any(|(earlier, _)| earlier.first() == Some(name)) {
            continue;
        }
        let mut inner = Vec::new();
        for (steps, value) in found.iter().filter(|(steps, _)| steps.first() == Some(name)) {
            inner.push((&steps[1..], *value));
        }
        out.raw(name, &nest(&inner));
    }
    out.finish()
}
