//! The ops for an edited array. Sets, rows and lists differ only in how their members get keys.

use super::align::{Hunk, hunks, unchanged};
use super::diff::Author;
use super::rule::Rule;
use crate::collections::{Map, Set};
use crate::error::Result;
use crate::json::Json;
use crate::merge::fold::{ArrayMember, Node, Sequence};
use crate::merge::format::{Action, Kind, Name, Segment, random_id};

/// How many removed members an added one is compared with, in search of the one that it is an edit of.
const LIKENESS_WINDOW: usize = 32;

type Keyed<'v> = Vec<(Name, &'v Json)>;

impl Author<'_> {
    pub(super) fn write_array(&mut self, node: &Node, values: &[Json], rule: &Rule) -> Result<()> {
        let held = node.array_members();
        // Devices that start the same array derive the same ids, so its members appear once.
        let first_run = (self.kind(node) != Kind::Array && !values.is_empty())
            .then(|| self.first_run_id(node, &Json::Array(values.to_vec()).to_sorted_text()));
        let wanted = match (rule, &first_run) {
            (Rule::Set, _) => set_keys(values),
            (Rule::Rows(id, _), _) => row_keys(values, id).map_err(|fault| self.invalid(&fault))?,
            (_, Some(run)) => values
                .iter()
                .enumerate()
                .map(|(index, value)| (format!("{run}{index}").into(), value))
                .collect(),
            (_, None) => self.list_keys(&held, values),
        };

        self.is_verbatim &= wanted.len() == values.len();
        if !held.is_empty() {
            let keys: Set<&str> = wanted.iter().map(|(key, _)| &**key).collect();
            for member in held.iter().filter(|member| !keys.contains(&**member.key)) {
                self.delete(Segment::Key(member.key.clone()));
            }
        }
        for (key, value) in &wanted {
            self.at(node, Segment::Key(key.clone()), &mut |author, child| {
                author.write(child, value, rule.element())
            })?;
        }
        let keys: Vec<Name> = wanted.into_iter().map(|(key, _)| key).collect();
        match first_run {
            Some(run) => self.emit(Action::Place { run, anchor: None, keys: keys.into() }),
            None => self.place(node, &held, &keys),
        }
        Ok(())
    }

    /// Leaves as many members as it can where they are, and places the rest after them.
    fn place(&mut self, node: &Node, held: &[ArrayMember], keys: &[Name]) {
        let empty = Sequence::default();
        let sequence = node.places.as_ref().map_or(&empty, |places| &places.sequence);
        let placed: Vec<&str> =
            held.iter().filter(|member| member.place.is_some()).map(|member| &**member.key).collect();
        let wanted: Vec<&str> = keys.iter().map(|key| &**key).collect();
        for hunk in hunks(&placed, &wanted).into_iter().filter(|hunk| !hunk.new.is_empty()) {
            let anchor =
                sequence.anchor_after(hunk.old.start.checked_sub(1).and_then(|left| held[left].place));
            self.emit(Action::Place { run: random_id::<9>(self.host), anchor, keys: keys[hunk.new].into() });
        }
    }

    /// A list's members have no identity, so each new value takes the key of the old one that it most likely is:
    /// unchanged, moved, or edited in place.
    fn list_keys<'v>(&self, held: &[ArrayMember], values: &'v [Json]) -> Keyed<'v> {
        let old: Vec<_> = held.iter().map(|member| self.reader.value(member.node)).collect();
        let old: Vec<&Json> = old.iter().map(|value| &**value).collect();
        let old_texts: Vec<String> = old.iter().map(|value| value.to_sorted_text()).collect();
        let new_texts: Vec<String> = values.iter().map(Json::to_sorted_text).collect();
        let [old_texts, new_texts] =
            [&old_texts, &new_texts].map(|texts| texts.iter().map(String::as_str).collect::<Vec<_>>());
        let hunks = hunks(&old_texts, &new_texts);
        let mut sources = unchanged(&hunks, values.len());

        let mut removed: Map<&str, Vec<usize>> = Map::default();
        for index in hunks.iter().flat_map(|hunk| hunk.old.clone()).rev() {
            removed.entry(old_texts[index]).or_default().push(index);
        }
        let mut moved = vec![false; held.len()];
        for index in hunks.iter().flat_map(|hunk| hunk.new.clone()) {
            sources[index] =
                removed.get_mut(new_texts[index]).and_then(Vec::pop).inspect(|&source| moved[source] = true);
        }
        for hunk in &hunks {
            pair_edits(hunk, &old, values, &moved, &mut sources);
        }
        let key = |source: Option<usize>| {
            source.map_or_else(|| random_id::<9>(self.host), |source| held[source].key.clone())
        };
        sources.into_iter().map(key).zip(values).collect()
    }
}

/// Pairs the containers that a hunk adds with those that it removes, keeping their order. Scalars are never
/// paired: two people who replace one then both keep theirs.
fn pair_edits(hunk: &Hunk, old: &[&Json], new: &[Json], moved: &[bool], sources: &mut [Option<usize>]) {
    let removed: Vec<usize> = hunk.old.clone().filter(|&index| !moved[index]).collect();
    let added: Vec<usize> = hunk.new.clone().filter(|&index| sources[index].is_none()).collect();
    let mut rest = &removed[..];
    for (done, &index) in added.iter().enumerate() {
        let needed = usize::from(rest.len() != added.len() - done);
        let candidates = rest.iter().take(LIKENESS_WINDOW).enumerate().rev();
        let scored = candidates
            .filter_map(|(position, &source)| Some((position, likeness(old[source], &new[index])?)));
        // With as many left on both sides, the next one will do even if it shares nothing.
        if let Some((position, _)) =
            scored.max_by_key(|&(_, score)| score).filter(|&(_, score)| score >= needed)
        {
            sources[index] = Some(rest[position]);
            rest = &rest[position + 1..];
        }
    }
}

/// How many members two containers of one kind share, of their first few.
fn likeness(old: &Json, new: &Json) -> Option<usize> {
    match (old, new) {
        (Json::Object(_), Json::Object(members)) => Some(
            members
                .iter()
                .take(LIKENESS_WINDOW)
                .filter(|(name, value)| old.get(name).is_some_and(|old| old.same_as(value)))
                .count(),
        ),
        (Json::Array(old), Json::Array(new)) => {
            Some(old.iter().zip(new).filter(|(old, new)| old.same_as(new)).count())
        }
        _ => None,
    }
}

/// Whether the rule can give every value a key.
pub(super) fn fits(values: &[Json], rule: &Rule) -> bool {
    if let Rule::Rows(id, _) = rule { row_keys(values, id).is_ok() } else { true }
}

fn set_keys(values: &[Json]) -> Keyed<'_> {
    let mut seen: Set<Name> = Set::default();
    values
        .iter()
        .map(|value| (Name::from(value.to_sorted_text()), value))
        .filter(|(key, _)| seen.insert(key.clone()))
        .collect()
}

fn row_keys<'v>(values: &'v [Json], id: &str) -> std::result::Result<Keyed<'v>, String> {
    let mut seen: Set<Name> = Set::default();
    let mut keyed = Vec::with_capacity(values.len());
    for (index, row) in values.iter().enumerate() {
        let key: Name = match row.get(id) {
            Some(Json::String(key)) => key.as_str().into(),
            Some(number @ Json::Number(_)) => number.to_text().into(),
            _ => return Err(format!("has no string or number `{id}` in row {index}")),
        };
        if !seen.insert(key.clone()) {
            return Err(format!("has two rows whose `{id}` is {key}"));
        }
        keyed.push((key, row));
    }
    Ok(keyed)
}
