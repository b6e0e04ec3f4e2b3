//! Chooses the ops for each kind of edit.

use super::edit::{Edit, EditKind};
use super::files::{file_value, with_file};
use super::item::Item;
use super::storage::Items;
use super::trash::undelete;
use crate::collections::Gather;
use crate::crdt::author::{self, Draft, Mode, Rule, Splice, Typing};
use crate::crdt::fold::Reader;
use crate::crdt::format::{Action, Kind, Name, Segment};
use crate::error::{ErrorKind, Result};
use crate::json::Json;

impl Edit {
    /// Unseals the item, if the edit reaches back past its sealed fold.
    pub(super) fn prepare(&self, item: &mut Item) {
        match &self.kind {
            EditKind::Cancel(_) | EditKind::Restore(_) | EditKind::Upgrade(_) => item.unseal(),
            EditKind::Append { expected: Some(expected), .. } => item.reach(expected),
            _ => {}
        }
        self.version.iter().for_each(|version| item.reach(version));
        self.provenance.last_save().into_iter().for_each(|change| item.reach(std::slice::from_ref(change)));
    }

    /// The splice, if it does to the latest value just what it says, in a text that only objects lead to.
    pub(super) fn splice_of_latest(&self, item: &mut Item) -> Option<Splice> {
        let (EditKind::Splice(Splice { path, .. }) | EditKind::Type(Typing { path, .. })) = &self.kind else {
            return None;
        };
        let (history, state) = item.merged.latest();
        let mut node = &state.root;
        for step in path {
            node = node.child(&Segment::parse(step)?).filter(|_| node.kind(history) == Kind::Object)?;
        }
        let is_latest = self.version.as_ref().is_none_or(|version| *version == state.head_ids(history));
        let is_plain = is_latest
            && node.kind(history) == Kind::Text
            && !item.summary.incomplete
            && !item.summary.is_away;
        match &self.kind {
            EditKind::Splice(splice) if is_plain => Some(splice.clone()),
            EditKind::Type(typing) if is_plain => typing.as_splice(node.text.as_ref()?),
            _ => None,
        }
    }
}

/// The parents and the ops of the change.
pub(super) fn draft(
    items: &Items,
    item: &mut Item,
    edit: &Edit,
    version: Option<&[Name]>,
) -> Result<(Vec<Name>, Draft)> {
    let restored = match &edit.kind {
        EditKind::Restore(version) => Some(item.merged.at(Some(version))?.1.root.clone()),
        _ => None,
    };
    let as_written = match (&edit.kind, version) {
        (EditKind::Restore(version), _) => as_written(item, version)?,
        (EditKind::Splice(_), Some(version)) => as_written(item, version)?,
        _ => None,
    };
    let is_as_expected = match &edit.kind {
        EditKind::Append { expected: Some(expected), .. } => {
            item.merged.version_of(expected).is_ok_and(|version| version == item.merged.history.latest())
        }
        _ => true,
    };
    let cancelled = match &edit.kind {
        EditKind::Cancel(change) => item.merged.index_of(change)?,
        _ => 0,
    };
    if matches!(edit.kind, EditKind::Cancel(_)) && item.merged.history.change(cancelled).moved.is_some() {
        return Err(ErrorKind::BadRequest.because("A move cannot be cancelled. Move the item back instead."));
    }
    if item.records.is_empty()
        && !matches!(
            edit.kind,
            EditKind::Create(_) | EditKind::Seed(_) | EditKind::Mirror { .. } | EditKind::Append { .. }
        )
    {
        return Err(edit.failure(ErrorKind::NotFound, "does not exist"));
    }
    let undeleted = match edit.kind {
        EditKind::Undelete { drops_lost_files } => undelete(item, edit, drops_lost_files)?,
        _ => Draft::default(),
    };
    let (history, state) = item.merged.at(version)?;
    let (host, parents) = (&*items.host, state.head_ids(history));
    let exists = state.root.kind(history) != Kind::Absent;
    let rule = items.rule(&edit.item.collection);
    let diff = |value: &Json, rule: &Rule, mode| {
        author::diff(host, history, state, (value, edit.origins.as_ref()), rule, mode)
    };
    let draft = match (&edit.kind, &restored) {
        (EditKind::Create(_), _) if exists => {
            return Err(edit.failure(ErrorKind::Conflict, "exists already"));
        }
        (EditKind::Create(value), _) => diff(value, rule, Mode::Anew)?,
        (EditKind::Seed(value), _) => diff(value, rule, Mode::Seed)?,
        (EditKind::Mirror { value, .. }, _) if !exists => diff(value, rule, Mode::Seed)?,
        (EditKind::Undelete { .. }, _) => undeleted,
        (_, Some(target)) => match &as_written {
            Some(value @ Json::Object(_)) => diff(value, rule, Mode::Edit)?,
            _ => author::restore(host, history, state, target)?,
        },
        (EditKind::Cancel(_), _) => author::cancel(host, history, state, cancelled)?,
        _ if !is_as_expected => {
            return Err(edit.failure(ErrorKind::Conflict, "is not at the expected version"));
        }
        (EditKind::Append { value, .. }, _) => Draft::on_root(Action::Event(value.clone())),
        (EditKind::Type(typing), _) => typing.draft(host, (history, state), rule, None)?,
        (EditKind::Touch, _) if exists => Draft::on_root(Action::Make(Kind::Object)),
        (EditKind::Touch | EditKind::Delta(_), _) => Draft::default(),
        _ if !exists => return Err(edit.failure(ErrorKind::NotFound, "does not exist")),
        (EditKind::Save(value), _) => diff(value, rule, Mode::Edit)?,
        (EditKind::Upgrade(value) | EditKind::Mirror { value, .. }, _) => {
            diff(value, &repeatable(value, rule), Mode::Edit)?
        }
        (EditKind::Remove | EditKind::Restore(_) | EditKind::Erase | EditKind::Move(_), _) => {
            Draft::on_root(Action::Del)
        }
        (EditKind::Splice(splice), _)
            if as_written.as_ref().is_some_and(|then| {
                let (now, member) =
                    (Reader::new(history).value(&state.root), splice.path.first().and_then(Json::as_str));
                member.is_some_and(|member| then.get(member) != now.get(member))
            }) =>
        {
            return Err(edit.failure(
                ErrorKind::VersionUnavailable,
                "has had refused text corrected since that version",
            ));
        }
        (EditKind::Splice(splice), _) => {
            author::splice(host, history, state, splice, rule, &|| item.run_series.next(host))?
        }
        (EditKind::Reset(reset), _) => author::reset(host, history, state, reset, rule)?,
        (EditKind::Attach { name, content_type, content }, _) => {
            let file = file_value(content_type, content);
            diff(&with_file(history, state, name, Some(file))?, rule, Mode::Edit)?
        }
        (EditKind::Detach(name), _) => diff(&with_file(history, state, name, None)?, rule, Mode::Edit)?,
    };
    Ok((parents, draft))
}

/// The item at a version, if it held something then that a refusal has since had corrected out of its changes.
fn as_written(item: &Item, version: &[Name]) -> Result<Option<Json>> {
    let fold = item.merged.lineage.as_written(&item.merged.history, version)?;
    Ok(fold.map(|(history, state)| Reader::new(&history).value(&state.root).into_owned()))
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
                .gather(),
        ),
    }
}
