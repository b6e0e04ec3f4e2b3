//! Splits JSON text one level deep. The parts are checked but stay text, however deep they nest.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{ObjectWriter, malformed};
use crate::error::Result;

/// The elements of an array.
pub fn elements(text: &str) -> Result<Vec<&str>> {
    let values: Vec<&RawValue> = serde_json::from_str(text).map_err(malformed)?;
    Ok(values.into_iter().map(RawValue::get).collect())
}

/// The elements of an array of objects, split in the same pass.
pub fn objects(text: &str) -> Result<Vec<Members<'_>>> {
    serde_json::from_str(text).map_err(malformed)
}

/// The string that `text` spells, if it spells one.
pub fn string(text: &str) -> Option<Cow<'_, str>> {
    let inside = text.strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') { serde_json::from_str(text).ok().map(Cow::Owned) } else { Some(inside.into()) }
}

/// The members of an object, in order: each name with the text of its value.
#[derive(Default)]
pub struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Members<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        serde_json::from_str(text).map_err(malformed)
    }

    /// Of members with one name, the last counts.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rev().find(|member| member.0 == name).map(|member| member.1)
    }

    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        string(self.get(name)?)
    }

    /// Starts an object with all the members but these.
    pub fn without(&self, names: &[&str]) -> ObjectWriter {
        let mut out = ObjectWriter::default();
        for (name, value) in self.0.iter().filter(|member| !names.contains(&&*member.0)) {
            out.raw(name, value);
        }
        out
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor)
    }
}

#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = Members<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> std::result::Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Name(name), value)) = access.next_entry::<Name, &RawValue>()? {
            members.push((name, value.get()));
        }
        Ok(Members(members))
    }
}
