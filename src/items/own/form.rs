//! Works out what several copies of one read, saved one after another, say together.

use super::three_way::{Merger, Relation, Sides, same};
use crate::collections::{Gather, Set};
use crate::crdt::author::{Rule, by_name, pair};
use crate::crdt::format::Name;
use crate::json::Json;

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
            Some(copy) if adds_nothing(Some(origin), Some(copy), Some(value), rule) => copy,
            _ => origin,
        };
        Some(Merger::new(Relation::SameForm).merge(Sides::new(origin, stated, value, rule))?.value)
    }
}

/// Whether each part of `later` is as it is in `base` or in `earlier`.
fn adds_nothing(base: Option<&Json>, earlier: Option<&Json>, later: Option<&Json>, rule: &Rule) -> bool {
    if same(base, later) || same(earlier, later) {
        return true;
    }
    match (base, earlier, later) {
        (Some(Json::Object(_)), Some(Json::Object(_)), Some(Json::Object(_))) => {
            let [base, earlier, later] = [base, earlier, later].map(by_name);
            later.keys().chain(base.keys().filter(|name| !later.contains_key(*name))).all(|name| {
                let [base, earlier, later] =
                    [&base, &earlier, &later].map(|members| members.get(name).copied());
                adds_nothing(base, earlier, later, rule.member(name))
            })
        }
        (_, Some(Json::Array(earlier)), Some(Json::Array(later))) => {
            let base = base.and_then(Json::as_array).unwrap_or_default();
            let [base, earlier, later] = [base, earlier, later].map(|list| list.iter().gather::<Vec<_>>());
            adds_no_element(&base, &earlier, &later, rule)
        }
        _ => false,
    }
}

/// Whether `later` is `earlier` with edits undone, with additions taken out, or with removals put back.
fn adds_no_element(base: &[&Json], earlier: &[&Json], later: &[&Json], rule: &Rule) -> bool {
    let [in_earlier, in_base] = [earlier, base].map(|old| pair(old, later, rule, None));
    let kept: Set<usize> = in_earlier.iter().flatten().copied().gather();
    let keeps_order = in_earlier.iter().flatten().is_sorted() || in_base.iter().flatten().is_sorted();
    let removes_none = (pair(base, earlier, rule, None).iter().enumerate())
        .all(|(index, source)| source.is_none() || kept.contains(&index));
    keeps_order
        && removes_none
        && (0..later.len()).all(|index| {
            let [base, earlier] =
                [(base, &in_base), (earlier, &in_earlier)].map(|(old, sources)| Some(old[sources[index]?]));
            adds_nothing(base, earlier, Some(later[index]), rule.element())
        })
}
