//! Says how two versions of an item differ, in terms of their values.

use super::edit::fields;
use super::id::ItemId;
use super::own::Outline;
use super::storage::Items;
use crate::collections::Gather;
use crate::collections::sort_by;
use crate::crdt::author::{Rule, by_name, hunks, pair, unchanged};
use crate::crdt::fold::{History, Reader, State};
use crate::crdt::format::{ATTACHMENTS, Name};
use crate::error::{ErrorKind, Result};
use crate::json::{self, Json, ObjectWriter, RowWriter};
use crate::store::Snapshot;

/// Gives an item's JSON in its present shape, unless it has that.
type Upgrade<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What an item holds in one version.
type Value = (Option<Json>, Outline);

/// What a path holds in one version.
type Side<'a> = (Option<&'a Json>, &'a Outline);

/// Writes `{ path, before, after, movedFrom }` for each difference. A version that is `None` is the latest.
pub fn write(
    items: &Items,
    snapshot: &Snapshot,
    id: &ItemId,
    versions: [Option<&[Name]>; 2],
    upgrade: Upgrade,
    rows: &mut RowWriter,
) -> Result<()> {
    let mut sides = Vec::new();
    for version in versions {
        let side = items.inspect_sealed(snapshot, id, |item| {
            if item.summary.erased {
                return Err(ErrorKind::Erased.because("The item was erased."));
            }
            if item.records.is_empty() {
                return Err(ErrorKind::NotFound.because(format!("The item `{}` does not exist.", id.id)));
            }
            let (history, state) = item.merged.latest();
            let Some(version) = version else { return value_at(history, state) };
            item.reach(version);
            item.merged.read_at(version, value_at)?
        })??;
        sides.push(match side.0.as_ref().and_then(|value| upgrade(&value.to_text())) {
            Some(upgraded) => (Some(Json::parse(&upgraded)?), Outline::Value),
            None => side,
        });
    }
    write_between(&sides[0], &sides[1], items.rule(&id.collection), rows);
    Ok(())
}

pub(super) fn value_at(history: &History, state: &State) -> Result<Value> {
    let reader = Reader::new(history);
    let value = fields(Some(reader.value(&state.root).into_owned())).ok();
    reader.check_whole()?;
    Ok((value, Outline::of(history, &state.root)))
}

pub(super) fn write_between(before: &Value, after: &Value, rule: &Rule, rows: &mut RowWriter) {
    let [before, after] = [before, after].map(|(json, outline)| (json.as_ref(), outline));
    Differences { path: Vec::new(), rows }.compare(before, after, rule);
}

struct Differences<'a, 'r> {
    /// The JSON of each step.
    path: Vec<String>,
    rows: &'a mut RowWriter<'r>,
}

impl Differences<'_, '_> {
    fn compare(&mut self, before: Side, after: Side, rule: &Rule) {
        // Files are listed one by one, and each whole.
        let in_files =
            self.path.first().is_some_and(|first| json::string(first).as_deref() == Some(ATTACHMENTS));
        match (before.0, after.0) {
            (Some(old), Some(new)) if old.same_as(new) => {}
            _ if in_files && self.path.len() == 1 => self.compare_objects(before, after, rule),
            (Some(Json::Object(_)), Some(Json::Object(_))) if !in_files => {
                self.compare_objects(before, after, rule)
            }
            (Some(Json::Array(old)), Some(Json::Array(new))) => {
                self.compare_arrays((old, before.1), (new, after.1), rule)
            }
            (None, None) => {}
            (old, new) => self.note(old, new, None),
        }
    }

    fn compare_at(&mut self, step: String, before: Side, after: Side, rule: &Rule) {
        self.path.push(step);
        self.compare(before, after, rule);
        self.path.pop();
    }

    fn compare_objects(&mut self, before: Side, after: Side, rule: &Rule) {
        let (old, new) = (by_name(before.0), by_name(after.0));
        let mut names: Vec<Name> = old.keys().chain(new.keys()).map(|&name| name.into()).gather();
        sort_by(&mut names, Name::cmp);
        names.dedup();
        for name in &names {
            let (old, new) = (old.get(&**name).copied(), new.get(&**name).copied());
            let (old, new) = ((old, before.1.member(name)), (new, after.1.member(name)));
            self.compare_at(json::quote(name), old, new, rule.member(name));
        }
    }

    fn compare_arrays(
        &mut self,
        (old, was): (&[Json], &Outline),
        (new, is): (&[Json], &Outline),
        rule: &Rule,
    ) {
        // Keys say which element is which, wherever both versions have them.
        let known = is.sources(was).unwrap_or_default().into_iter();
        let known = known.map(|source| source.map_or(Json::Null, |source| Json::Number(source as f64)));
        let origins = Json::Array(vec![Json::Array(known.gather())]);
        let [old_values, new_values]: [Vec<&Json>; 2] = [old, new].map(|values| values.iter().gather());
        let sources = pair(&old_values, &new_values, rule, Some(&origins));

        let mut is_kept = vec![false; old.len()];
        sources.iter().flatten().for_each(|&source| is_kept[source] = true);
        for (index, value) in old.iter().enumerate().filter(|&(index, _)| !is_kept[index]) {
            self.compare_at(index.to_string(), (Some(value), was), (None, is), rule);
        }

        // As many as can be are taken to have stayed in order, and the rest to have moved.
        let indexes: Vec<String> = (0..old.len()).map(|index| index.to_string()).gather();
        let old_order: Vec<&str> = indexes.iter().map(String::as_str).gather();
        let new_order: Vec<&str> =
            sources.iter().map(|source| source.map_or("", |at| old_order[at])).gather();
        let stayed = unchanged(&hunks(&old_order, &new_order), new.len());
        for (index, (value, &source)) in new.iter().zip(&sources).enumerate() {
            let earlier = source.map(|source| &old[source]);
            self.path.push(index.to_string());
            if stayed[index] == source {
                self.compare(
                    (earlier, was.element(source)),
                    (Some(value), is.element(Some(index))),
                    rule.element(),
                );
            } else {
                self.note(earlier, Some(value), source);
            }
            self.path.pop();
        }
    }

    fn note(&mut self, before: Option<&Json>, after: Option<&Json>, moved_from: Option<usize>) {
        let mut out = ObjectWriter::default();
        out.raw("path", &json::array(&self.path));
        for (name, value) in [("before", before), ("after", after)] {
            value.inspect(|value| value.write(out.member(name)));
        }
        moved_from.inspect(|&index| _ = out.number("movedFrom", index as u64));
        self.rows.push(&out.finish());
    }
}
