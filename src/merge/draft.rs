//! Chooses the ops for each kind of edit.

use super::author::{self, Draft, Rule};
use super::edit::{Edit, EditKind, fields};
use super::files::{file_value, with_file};
use super::fold::Reader;
use super::format::{Action, Kind, Name, Op};
use super::item::Item;
use super::items::Items;
use crate::error::{ErrorKind, Result};
use crate::json::Json;

impl Items {
    /// The parents and the ops of the change.
    pub(super) fn draft(
        &self,
        item: &mut Item,
        edit: &Edit,
        version: Option<&[Name]>,
    ) -> Result<(Vec<Name>, Draft)> {
        let restored = match &edit.kind {
            EditKind::Restore(version) => value_at(item, version)?,
            _ => None,
        };
        let cancelled = match &edit.kind {
            EditKind::Cancel(change) => item.merged.index_of(change)?,
            _ => 0,
        };
        if item.records.is_empty()
            && !matches!(edit.kind, EditKind::Create(_) | EditKind::Seed(_) | EditKind::Append { .. })
        {
            return Err(edit.failure(ErrorKind::NotFound, "does not exist"));
        }
        let (history, state) = item.merged.at(version)?;
        let (host, parents) = (&*self.host, state.head_ids(history));
        let exists = state.root.kind(history) != Kind::Absent;
        let diff = |value: &Json| author::diff(host, history, state, value, self.rule(&edit.item.collection));
        let on_root = |action| Draft::from(vec![Op { path: Vec::new(), action }]);
        let draft = match (&edit.kind, &restored) {
            (EditKind::Create(_), _) if exists => {
                return Err(edit.failure(ErrorKind::Conflict, "exists already"));
            }
            (EditKind::Create(value) | EditKind::Seed(value), _) | (_, Some(value)) => diff(value)?,
            (EditKind::Restore(_), None) if !exists => Vec::new().into(),
            (EditKind::Cancel(_), _) => author::cancel(host, history, state, cancelled)?,
            (EditKind::Append { expected: Some(expected), .. }, _) if !same_ids(expected, &parents) => {
                return Err(edit.failure(ErrorKind::Conflict, "is not at the expected version"));
            }
            (EditKind::Append { value, .. }, _) => on_root(Action::Event(value.clone())),
            _ if !exists => return Err(edit.failure(ErrorKind::NotFound, "does not exist")),
            (EditKind::Save(value), _) => diff(value)?,
            (EditKind::Upgrade(value), _) => author::diff(
                host,
                history,
                state,
                value,
                &repeatable(value, self.rule(&edit.item.collection)),
            )?,
            (EditKind::Remove | EditKind::Restore(_) | EditKind::Erase, _) => on_root(Action::Del),
            (EditKind::Splice(splice), _) => author::splice(host, history, state, splice)?,
            (EditKind::Attach { name, content_type, content }, _) => {
                diff(&with_file(history, state, name, Some(file_value(content_type, content)))?)?
            }
            (EditKind::Detach(name), _) => diff(&with_file(history, state, name, None)?)?,
        };
        Ok((parents, draft))
    }
}

fn same_ids(left: &[Name], right: &[Name]) -> bool {
    left.iter().all(|id| right.contains(id)) && right.iter().all(|id| left.contains(id))
}

fn value_at(item: &mut Item, version: &[Name]) -> Result<Option<Json>> {
    let (history, state) = item.merged.at(Some(version))?;
    let reader = Reader::new(history);
    let value = reader.value(&state.root).into_owned();
    reader.check_whole()?;
    Ok(fields(Some(value)).ok())
}

/// Rules under which a diff does no harm if two devices make it: it has no steps to add up, and inserts only what
/// has a key of its own.
fn repeatable(value: &Json, rule: &Rule) -> Rule {
    match (rule, value.as_object()) {
        (Rule::Set, _) => Rule::Set,
        (Rule::Rows(id, _), _) => Rule::Rows(id.clone(), Box::new(Rule::Each(Box::new(Rule::Value)))),
        (Rule::Value, _) | (_, None) => Rule::Value,
        (_, Some(members)) => Rule::Members(
            members
                .iter()
                .map(|(name, member)| (name.clone(), repeatable(member, rule.member(name))))
                .collect(),
        ),
    }
}
