//! Works out what several copies of one read, saved one after another, say together.

use super::three_way::{Merger, Relation, Sides, same};
use crate::json::Json;
use crate::merge::author::{Rule, by_name};
use crate::merge::format::Name;

/// One read of an item, and the earlier saves of it and of its copies.
pub struct Form {
    /// If not, it may have been saved from another tab, or before a restart.
    pub is_read: bool,
    /// The latest change that those saves made.
    pub change: Option<Name>,
    /// All that they have said, if that is not just the base.
    pub stated: Option<Json>,
    /// The copy that was saved last, if this one may take back what that said.
    pub copy: Option<Json>,
}

impl Form {
    /// What the form has said once `value` is saved too, unless no other copy has been.
    ///
    /// A member that the value leaves as it is in its `origin` says nothing, so copies that change different members
    /// all hold. But a copy that would then say nothing new at all can only mean to take something back: what the last
    /// copy said, or everything if it is just as the form was read.
    pub fn restate(&self, origin: &Json, is_as_read: bool, value: &Json, rule: &Rule) -> Option<Json> {
        let stated = self.stated.as_ref()?;
        let origin = match &self.copy {
            Some(_) if is_as_read && origin.same_as(value) => stated,
            Some(copy) if adds_nothing(Some(origin), Some(copy), Some(value)) => copy,
            _ => origin,
        };
        Some(Merger::new(Relation::SameForm).merge(Sides::new(origin, stated, value, rule))?.value)
    }
}

/// Whether each part of `later` is as it is in `base` or in `earlier`.
fn adds_nothing(base: Option<&Json>, earlier: Option<&Json>, later: Option<&Json>) -> bool {
    if same(base, later) || same(earlier, later) {
        return true;
    }
    match (base, earlier, later) {
        (Some(Json::Object(_)), Some(Json::Object(_)), Some(Json::Object(_))) => {
            let [base, earlier, later] = [base, earlier, later].map(by_name);
            later.keys().chain(base.keys().filter(|name| !later.contains_key(*name))).all(|name| {
                adds_nothing(base.get(name).copied(), earlier.get(name).copied(), later.get(name).copied())
            })
        }
        (Some(Json::Array(base)), Some(Json::Array(earlier)), Some(Json::Array(later))) => {
            [base.len(), earlier.len()] == [later.len(); 2]
                && (0..later.len())
                    .all(|index| adds_nothing(base.get(index), earlier.get(index), later.get(index)))
        }
        _ => false,
    }
}
