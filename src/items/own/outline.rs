//! What a fold knows of a value that its JSON does not show: which strings are texts, and the keys of arrays.

use crate::collections::{Gather, Map};
use crate::crdt::fold::{History, Node};
use crate::crdt::format::{Kind, Name};

pub enum Outline {
    Value,
    Text,
    Object(Map<Name, Outline>),
    Array(Vec<(Name, Outline)>),
}

impl Outline {
    pub fn of(history: &History, node: &Node) -> Self {
        let entry = |name: &Name, child| (name.clone(), Self::of(history, child));
        match node.kind(history) {
            Kind::Absent | Kind::Value => Self::Value,
            Kind::Text => Self::Text,
            Kind::Object => Self::Object(
                node.members(Kind::Object).into_iter().map(|(name, child)| entry(name, child)).gather(),
            ),
            Kind::Array => {
                Self::Array(node.array_members().iter().map(|member| entry(member.key, member.node)).gather())
            }
        }
    }

    pub fn member(&self, name: &str) -> &Self {
        if let Self::Object(members) = self { members.get(name) } else { None }.unwrap_or(&Self::Value)
    }

    pub fn element(&self, index: Option<usize>) -> &Self {
        let Self::Array(elements) = self else { return &Self::Value };
        index.and_then(|index| elements.get(index)).map_or(&Self::Value, |(_, element)| element)
    }

    pub fn key(&self, index: Option<usize>) -> Option<&str> {
        let Self::Array(elements) = self else { return None };
        Some(&elements.get(index?)?.0)
    }

    /// For each element of this array, its index in an earlier state of it.
    pub fn sources(&self, earlier: &Self) -> Option<Vec<Option<usize>>> {
        let (Self::Array(elements), Self::Array(earlier)) = (self, earlier) else { return None };
        let indexes: Map<&str, usize> =
            earlier.iter().enumerate().map(|(index, (key, _))| (&**key, index)).gather();
        Some(elements.iter().map(|(key, _)| indexes.get(&**key).copied()).gather())
    }
}
