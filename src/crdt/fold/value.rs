//! Reads the value of a folded path.

use std::borrow::Cow;
use std::cell::Cell;

use super::history::History;
use super::node::Node;
use crate::collections::Gather;
use crate::crdt::format::{Action, Kind, TRIMMED_LETTER};
use crate::error::{ErrorKind, Result};
use crate::json::Json;

pub struct Reader<'a> {
    pub history: &'a History,
    met_trim: Cell<bool>,
}

impl<'a> Reader<'a> {
    pub fn new(history: &'a History) -> Self {
        Self { history, met_trim: Cell::new(false) }
    }

    /// Fails if a value or a letter that was read had been trimmed away.
    pub fn check_whole(&self) -> Result<()> {
        if self.met_trim.get() {
            return Err(ErrorKind::VersionUnavailable
                .because("This needs an old value or text that was trimmed from the item's history."));
        }
        Ok(())
    }

    /// Counts these letters as read.
    pub fn note_letters(&self, text: &str) {
        if self.history.has_trimmed_letters && text.as_bytes().contains(&(TRIMMED_LETTER as u8)) {
            self.met_trim.set(true);
        }
    }

    /// Null if the path is absent.
    pub fn value(&self, node: &Node) -> Cow<'a, Json> {
        self.value_as(node, node.kind(self.history))
    }

    /// What the path would show if this kind won.
    pub fn value_as(&self, node: &Node, kind: Kind) -> Cow<'a, Json> {
        Cow::Owned(match kind {
            Kind::Absent => Json::Null,
            Kind::Value => return self.plain_value(node),
            Kind::Text => {
                let text = node.text.as_ref().map(|text| text.text()).unwrap_or_default();
                self.note_letters(&text);
                Json::String(text)
            }
            Kind::Array => Json::Array(
                node.array_members().iter().map(|member| self.value(member.node).into_owned()).gather(),
            ),
            Kind::Object => {
                let members = node.members(Kind::Object).into_iter();
                Json::Object(
                    members
                        .map(|(name, member)| (name.to_string(), self.value(member).into_owned()))
                        .gather(),
                )
            }
        })
    }

    fn plain_value(&self, node: &Node) -> Cow<'a, Json> {
        let action = |op| &self.history.op(op).action;
        if node.register.base(self.history).is_some_and(|base| *action(base) == Action::Set(None)) {
            self.met_trim.set(true);
        }
        match node.winner(self.history).map(|winner| action(winner.op)) {
            Some(Action::Set(None)) => Cow::Owned(Json::Null),
            Some(Action::Set(Some(value))) if value.as_f64().is_none() => Cow::Borrowed(value),
            _ => Cow::Owned(Json::Number(node.register.number(self.history))),
        }
    }
}
