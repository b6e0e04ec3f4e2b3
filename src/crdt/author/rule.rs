//! How the app wants each path to merge. Rules steer only the diff; the fold never sees them.

use crate::collections::Gather;
use crate::crdt::format::ATTACHMENTS;
use crate::error::{ErrorKind, Result};
use crate::json::Json;

#[derive(Clone, Debug, Default)]
pub enum Rule {
    /// Objects merge by member, arrays as lists, and the rest are values.
    #[default]
    Auto,
    Value,
    Text,
    Counter,
    Set,
    /// An array of objects, each known by the named member.
    Rows(String, Box<Rule>),
    Members(Vec<(String, Rule)>),
    /// One rule for every member of an object or a list.
    Each(Box<Rule>),
}

static AUTO: Rule = Rule::Auto;
static VALUE: Rule = Rule::Value;

impl Rule {
    /// Reads `["text"]`, `["rows", "id", rule]`, `["each", rule]`, or an object of rules.
    pub fn parse(json: &Json) -> Result<Self> {
        if let Some(members) = json.as_object() {
            return members
                .iter()
                .map(|(name, rule)| Ok((name.clone(), Self::parse(rule)?)))
                .gather::<Result<_>>()
                .map(Self::Members);
        }
        let (name, arguments) = json.as_array().and_then(<[Json]>::split_first).unwrap_or((&Json::Null, &[]));
        Ok(match (name.as_str(), arguments) {
            (Some("value"), []) => Self::Value,
            (Some("text"), []) => Self::Text,
            (Some("counter"), []) => Self::Counter,
            (Some("set"), []) => Self::Set,
            (Some("rows"), [Json::String(id), rule]) => Self::Rows(id.clone(), Box::new(Self::parse(rule)?)),
            (Some("each"), [rule]) => Self::Each(Box::new(Self::parse(rule)?)),
            _ => {
                return Err(ErrorKind::BadRequest.because(format!("{} is not a merge rule.", json.to_text())));
            }
        })
    }

    /// The rules of a whole item: these, and that each of its files is one value.
    pub fn for_item(self) -> Self {
        let mut members = if let Self::Members(members) = self { members } else { Vec::new() };
        members.insert(0, (ATTACHMENTS.to_owned(), Self::Each(Box::new(Self::Value))));
        Self::Members(members)
    }

    pub fn member(&self, name: &str) -> &Self {
        match self {
            Self::Members(members) => {
                members.iter().find(|member| member.0 == name).map_or(&AUTO, |member| &member.1)
            }
            Self::Each(rule) => rule,
            _ => &AUTO,
        }
    }

    pub fn element(&self) -> &Self {
        match self {
            Self::Rows(_, rule) | Self::Each(rule) => rule,
            Self::Set => &VALUE,
            Self::Members(_) => self,
            _ => &AUTO,
        }
    }
}
