//! Turns an edit of an earlier version into one that follows this device's own changes since.

use super::line::{Line, changes_since};
use super::outline::Outline;
use super::provenance::Guard;
use super::three_way::{Merger, Relation, Sides, same};
use super::writer::Writer;
use crate::crdt::author::Rule;
use crate::crdt::fold::{History, Reader, State};
use crate::crdt::format::{Action, Name, Op, Segment};
use crate::error::{Error, ErrorKind, Result};
use crate::items::edit::{Edit, EditKind, fields};
use crate::items::id::ItemId;
use crate::items::item::Merged;
use crate::json::Json;

pub struct Sequel {
    /// The edit to make instead.
    pub edit: Edit,
    /// The least `at` for its change.
    pub earliest: u64,
    /// All that the form's saves have now said, if that is more than this one's value.
    pub stated: Option<Json>,
}

pub fn overtaken(item: &ItemId) -> Error {
    let ItemId { id, collection, .. } = item;
    ErrorKind::Overtaken
        .because(format!("The item `{id}` of `{collection}` was changed by another write on this device."))
}

/// Whether this device has changed the item's value since a version, or that version is gone.
pub fn has_written_since(merged: &Merged, writer: Writer, version: &[Name]) -> bool {
    let Ok(newer) = changes_since(merged, version) else { return true };
    let is_corrected = || !matches!(merged.lineage.as_written(&merged.history, version), Ok(None));
    newer.into_iter().map(|index| merged.history.change(index)).any(|change| {
        writer.wrote(change) && change.ops.iter().any(|op| !matches!(op.action, Action::Event(_)))
    }) || is_corrected()
}

/// Whether this device has saved from this very version before.
fn has_saved_from(merged: &Merged, writer: Writer, version: &[Name]) -> Result<bool> {
    let prefix = writer.prefix(Some(version));
    Ok(changes_since(merged, version)?
        .into_iter()
        .any(|index| merged.history.change(index).id.starts_with(&prefix)))
}

/// The item, unless it is absent.
fn read(history: &History, state: &State) -> Result<Option<(Json, Outline)>> {
    let reader = Reader::new(history);
    let value = reader.value(&state.root).into_owned();
    // Only a forged record leaves a trimmed value showing in the latest, and the item must stay writable then.
    if !state.version().includes(&history.latest()) {
        reader.check_whole()?;
    }
    Ok(fields(Some(value)).ok().map(|value| (value, Outline::of(history, &state.root))))
}

/// Whether two values differ at an op's path. An array counts as a whole.
fn differ_at(op: &Op, base: &Json, value: &Json) -> bool {
    let mut pair = (Some(base), Some(value));
    for segment in &op.path {
        let (Segment::Member(name), (Some(base @ Json::Object(_)), Some(value @ Json::Object(_)))) =
            (segment, pair)
        else {
            break;
        };
        pair = (base.get(name), value.get(name));
    }
    !same(pair.0, pair.1)
}

impl Sequel {
    /// `None` if the edit can be made as it is.
    pub fn of(edit: &Edit, merged: &mut Merged, writer: Writer, rule: &Rule) -> Result<Option<Self>> {
        let known = &edit.provenance;
        let version = match (&edit.kind, &edit.version) {
            (EditKind::Save(_) | EditKind::Remove, Some(version)) => version.clone(),
            (EditKind::Save(_), None) if known.base.is_some() => {
                let (history, state) = merged.latest();
                state.head_ids(history)
            }
            _ => return Ok(None),
        };
        let is_late = has_written_since(merged, writer, &version);
        if is_late && known.guard == Guard::Latest {
            return Err(overtaken(&edit.item));
        }
        let has_earlier =
            known.base.is_some() || known.form.as_ref().is_some_and(|form| form.stated.is_some());
        match &edit.kind {
            EditKind::Save(value) if is_late || has_earlier => {
                Self::of_save(edit, value, &version, merged, writer, rule)
            }
            EditKind::Remove if is_late => {
                let line = Line::new(merged, writer, &version, &|_| true)?;
                Ok(Some(Self {
                    edit: edit.instead(EditKind::Remove, line.version, None),
                    earliest: 0,
                    stated: None,
                }))
            }
            _ => Ok(None),
        }
    }

    fn of_save(
        edit: &Edit,
        value: &Json,
        version: &[Name],
        merged: &mut Merged,
        writer: Writer,
        rule: &Rule,
    ) -> Result<Option<Self>> {
        let known = &edit.provenance;
        let last_save = known.last_save().cloned();
        // If the form's last save has been discarded, what it said is not all there, and must be said again.
        let is_intact = merged.version_of(last_save.as_slice()).is_ok();
        let (base, form) = if is_intact { (known.base.as_ref(), known.form.as_ref()) } else { (None, None) };

        let at_version = if base.is_none() { merged.read_at(version, read)?? } else { None };
        let Some(origin) = base.or(at_version.as_ref().map(|(value, _)| value)) else { return Ok(None) };
        let stated = form.and_then(|form| form.restate(origin, base.is_none(), value, rule));
        let before = form.and_then(|form| form.stated.as_ref()).unwrap_or(origin);
        let after = stated.as_ref().unwrap_or(value);
        let is_first_known = base.is_none() && stated.is_none();
        let may_repeat = is_first_known && known.is_of_form() && !form.is_some_and(|form| form.is_read);
        let is_unsure = may_repeat && has_saved_from(merged, writer, version)?;

        let line = Line::new(merged, writer, version, &|op| differ_at(op, before, after))?;
        let (history, state) = merged.at(Some(&line.version))?;
        let Some((current, outline)) = read(history, state)? else { return Ok(None) };
        let base_outline = at_version.as_ref().filter(|_| is_first_known).map(|(_, outline)| outline);
        let mut merger = Merger::new(if is_unsure { Relation::Unsure } else { Relation::Separate });
        let result = merger.merge(Sides {
            origins: edit.origins.as_ref(),
            base_outline: base_outline.unwrap_or(&Outline::Value),
            earlier_outline: &outline,
            ..Sides::new(before, &current, after, rule)
        });
        if known.guard == Guard::Merge && (merger.overlaps || line.earliest > 0) {
            return Err(overtaken(&edit.item));
        }
        Ok(result.map(|result| Self {
            edit: edit.instead(EditKind::Save(result.value), line.version, result.origins),
            earliest: line.earliest,
            stated,
        }))
    }
}
