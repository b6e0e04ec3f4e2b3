//! The ops for an array. Sets, rows and lists differ only in how their new members get keys.

use super::align::hunks;
use super::diff::{Mode, Wanted};
use super::draft::{Author, derived_run};
use super::pair::{by_name, id_of, pair};
use super::rule::Rule;
use super::size::{MIN_SERIES, is_point};
use crate::collections::{Gather, Set};
use crate::crdt::fold::{ArrayMember, Node, Sequence};
use crate::crdt::format::{Action, Name, Segment, hashed_id, random_id};
use crate::error::Result;
use crate::json::Json;

/// An array with more elements is a series, whose elements stand alone.
const MAX_TUPLE: usize = 16;

/// The elements that a rule stores, each with its index in the app's array, and with its key if the rule gives one.
type Elements<'v> = Vec<(usize, Option<Name>, &'v Json)>;

/// The id of a new array's run, from which its keys come. Devices that start the same array derive the same, so its
/// members appear once. Numbers are known by position alone, so that two points give one, and not four numbers.
pub(super) fn first_run(node: &Node, values: &[Json], rule: &Rule) -> Name {
    let is_positional = !matches!(rule, Rule::Set)
        && (2..=MAX_TUPLE).contains(&values.len())
        && values.iter().all(|value| value.as_f64().is_some());
    let content =
        if is_positional { values.len().to_string() } else { Json::Array(values.to_vec()).to_sorted_text() };
    derived_run(node.places.as_ref().map(|places| &places.sequence), "", &[&content])
}

/// Whether an edit replaced a few plain values that belong together, such as `[lat, lng]` or `[from, to]`.
fn replaces_tuple(old: &[Json], new: &[Json], rule: &Rule) -> bool {
    let is_plain = |value: &Json| value.depth() == 0;
    if old.len() != new.len()
        || !(2..=MAX_TUPLE).contains(&new.len())
        || !matches!(rule, Rule::Auto)
        || !old.iter().chain(new).all(is_plain)
    {
        return false;
    }
    let replaced = old.iter().zip(new).filter(|(old, new)| old != new).count();
    let shifted =
        old.iter().zip(new).any(|(held, value)| held != value && old.contains(value) && new.contains(held))
            || old.iter().skip(1).eq(new.iter().take(old.len() - 1))
            || new.iter().skip(1).eq(old.iter().take(old.len() - 1));
    let are_numbers = old.iter().chain(new).all(|value| value.as_f64().is_some());
    if are_numbers {
        2 * replaced >= new.len() && (new.len() == 2 || !shifted)
    } else {
        !new.iter().any(|value| old.contains(value))
    }
}

/// The rule for one of `count` elements that are added together.
fn rule_for_new<'r>(rule: &'r Rule, value: &Json, count: usize) -> &'r Rule {
    match rule.element() {
        Rule::Auto if count >= MIN_SERIES && is_point(value) => &Rule::Value,
        rule => rule,
    }
}

impl Author<'_> {
    /// Writes an array that the path does not show at present.
    pub(super) fn start_array(&mut self, node: &Node, run: Name, wanted: Wanted) -> Result<()> {
        let elements = self.elements(wanted.value.as_array().unwrap_or_default(), wanted.rule)?;
        let key = |(index, key, _): &(usize, Option<Name>, _)| {
            key.clone().unwrap_or_else(|| format!("{run}{index}").into())
        };
        let keys: Vec<Name> = elements.iter().map(key).gather();
        self.remove_others(node, &node.array_members(), &keys)?;
        for (key, &(_, _, value)) in keys.iter().zip(&elements) {
            self.write_element(
                node,
                key,
                Wanted { value, rule: rule_for_new(wanted.rule, value, keys.len()), origins: None, ..wanted },
            )?;
        }
        if !keys.is_empty() {
            self.emit(Action::Place { run, anchor: None, keys: keys.into() });
        }
        Ok(())
    }

    pub(super) fn edit_array(&mut self, node: &Node, old: &[Json], wanted: Wanted) -> Result<()> {
        let (held, values) = (node.array_members(), wanted.value.as_array().unwrap_or_default());
        if replaces_tuple(old, values, wanted.rule) {
            // All of them are set, so that of two concurrent tuples one wins whole.
            return held.iter().zip(values).try_for_each(|(member, value)| {
                self.at(node, Segment::Key(member.key.clone()), &mut |author, _| author.set(value, None))
            });
        }
        let mut elements = self.elements(values, wanted.rule)?;
        let new: Vec<&Json> = elements.iter().map(|&(_, _, value)| value).gather();
        let mut sources = pair(&old.iter().gather::<Vec<_>>(), &new, wanted.rule, wanted.origins);
        // An origin that is a string is the key of a removed element, which this one brings back.
        let origins = wanted.origins.and_then(|origins| origins.as_array()?.first()?.as_array());
        for ((index, key, _), source) in elements.iter_mut().zip(&mut sources) {
            if let Some(removed) = origins.and_then(|origins| origins.get(*index)?.as_str()) {
                (*key, *source) = (Some(removed.into()), None);
            }
        }
        let added = sources.iter().filter(|source| source.is_none()).count();
        let keys = self.keys(&held, &elements, &sources, added);
        self.remove_others(node, &held, &keys)?;
        let inner = by_name(wanted.origins.and_then(Json::as_array).and_then(|origins| origins.get(1)));
        for ((key, source), &(index, _, value)) in keys.iter().zip(&sources).zip(&elements) {
            if source.is_some_and(|source| old[source] == *value) {
                continue;
            }
            let origins = (!inner.is_empty()).then(|| inner.get(&*index.to_string()).copied()).flatten();
            let (mode, rule) = match source {
                Some(_) => (Mode::Edit, wanted.rule.element()),
                None => (Mode::Anew, rule_for_new(wanted.rule, value, added)),
            };
            self.write_element(node, key, Wanted { value, rule, mode, origins })?;
        }
        self.place(node, &held, &keys);
        Ok(())
    }

    fn write_element(&mut self, node: &Node, key: &Name, wanted: Wanted) -> Result<()> {
        self.at(node, Segment::Key(key.clone()), &mut |author, child| author.write(child, wanted))
    }

    fn remove_others(&mut self, node: &Node, held: &[ArrayMember], keys: &[Name]) -> Result<()> {
        let keys: Set<&str> = keys.iter().filter(|_| !held.is_empty()).map(|key| &**key).gather();
        let mut others = held.iter().filter(|member| !keys.contains(&**member.key));
        others.try_for_each(|member| self.delete(node, Segment::Key(member.key.clone())))
    }

    /// An element keeps the key of the one that it is. A new one gets the key that another device would give the
    /// same element, where there is one: from its id, or from the element that it replaces.
    fn keys(
        &self,
        held: &[ArrayMember],
        elements: &Elements,
        sources: &[Option<usize>],
        added: usize,
    ) -> Vec<Name> {
        let mut taken: Set<Name> = held.iter().map(|member| member.key.clone()).gather();
        let kept: Set<usize> = sources.iter().flatten().copied().gather();
        let (mut next_held, mut counts) = (0, 0_usize..);
        // Keys that count up from one stem need not be listed in a spread.
        let stem = (added >= MIN_SERIES).then(|| random_id::<9>(self.host));
        let mut fresh_key = || match stem.as_ref().and_then(|stem| Some((stem, counts.next()?))) {
            Some((stem, count)) => format!("{stem}{count}").into(),
            None => random_id::<9>(self.host),
        };
        let key = |((_, ruled, value), source): (&(usize, Option<Name>, &Json), &Option<usize>)| {
            if let Some(source) = *source {
                next_held = source + 1;
                return held[source].key.clone();
            }
            let replaced = held.get(next_held).filter(|_| !kept.contains(&next_held));
            next_held += usize::from(replaced.is_some());
            let shared = (ruled.clone().or_else(|| id_of(value, &Rule::Auto)))
                .or_else(|| Some(hashed_id(&[replaced?.key, &value.to_sorted_text()])));
            shared.filter(|key| taken.insert(key.clone())).unwrap_or_else(&mut fresh_key)
        };
        elements.iter().zip(sources).map(key).gather()
    }

    /// Leaves as many members as it can where they are, and places the rest after them.
    pub(super) fn place(&mut self, node: &Node, held: &[ArrayMember], keys: &[Name]) {
        let empty = Sequence::default();
        let sequence = node.places.as_ref().map_or(&empty, |places| &places.sequence);
        let placed: Vec<&str> =
            held.iter().filter(|member| member.place.is_some()).map(|member| &**member.key).gather();
        let wanted: Vec<&str> = keys.iter().map(|key| &**key).gather();
        for hunk in hunks(&placed, &wanted).into_iter().filter(|hunk| !hunk.new.is_empty()) {
            let anchor =
                sequence.anchor_after(hunk.old.start.checked_sub(1).and_then(|left| held[left].place));
            self.emit(Action::Place { run: random_id::<9>(self.host), anchor, keys: keys[hunk.new].into() });
        }
    }

    fn elements<'v>(&mut self, values: &'v [Json], rule: &Rule) -> Result<Elements<'v>> {
        let elements = elements(values, rule).map_err(|fault| self.invalid(&fault))?;
        self.is_verbatim &= elements.len() == values.len();
        Ok(elements)
    }

    /// The value as it would read back if it were spelled out: with no set's member twice, and no faulty rows.
    pub(super) fn as_rules_store(&mut self, value: &Json, rule: &Rule) -> Result<Json> {
        Ok(match value {
            _ if matches!(rule, Rule::Value) => value.clone(),
            Json::Array(values) => {
                let elements = self.elements(values, rule)?.into_iter();
                Json::Array(
                    elements
                        .map(|(_, _, value)| self.as_rules_store(value, rule.element()))
                        .gather::<Result<_>>()?,
                )
            }
            Json::Object(members) => {
                let mut stored = Vec::new();
                for (name, value) in members {
                    stored.push((name.clone(), self.as_rules_store(value, rule.member(name))?));
                }
                Json::Object(stored)
            }
            _ => value.clone(),
        })
    }
}

/// Whether the rule can give every value a key.
pub(super) fn fits(values: &[Json], rule: &Rule) -> bool {
    elements(values, rule).is_ok()
}

fn elements<'v>(values: &'v [Json], rule: &Rule) -> std::result::Result<Elements<'v>, String> {
    let (mut elements, mut seen) = (Vec::with_capacity(values.len()), Set::<Name>::default());
    for (index, value) in values.iter().enumerate() {
        let key = match rule {
            Rule::Set => Some(value.to_sorted_text().into()),
            Rule::Rows(id, _) => Some(
                id_of(value, rule).ok_or_else(|| format!("has no string or number `{id}` in row {index}"))?,
            ),
            _ => None,
        };
        match (key.as_ref().filter(|&key| !seen.insert(key.clone())), rule) {
            (Some(key), Rule::Rows(id, _)) => return Err(format!("has two rows whose `{id}` is {key}")),
            (Some(_), _) => {}
            (None, _) => elements.push((index, key, value)),
        }
    }
    Ok(elements)
}
