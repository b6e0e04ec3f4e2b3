//! Deltas: records that hold part of an embedded document, which a library such as Yjs merges.
//!
//! They are no part of the item's history, so one that is merged into another leaves no trace. Each writer numbers its
//! writes, and a delta says which of those it holds. That is all that the engine understands of it.

use std::rc::Rc;

use super::edit::Edit;
use super::id::{ItemId, RecordKey};
use super::item::{Item, Record, Stage};
use super::payload::record_text;
use super::storage::Items;
use crate::collections::Gather;
use crate::crdt::format::{Change, Name};
use crate::documents::Body;
use crate::error::{ErrorKind, Result};
use crate::host::Host;
use crate::json::{Json, Members, ObjectWriter, RowWriter};
use crate::store::Snapshot;

/// The writes of one writer, from `from` up to but not including `to`.
pub struct Span {
    writer: Name,
    from: u64,
    to: u64,
}

impl Span {
    /// Reads `[[writer, from, to], ...]`.
    pub fn parse_all(json: &Json) -> Option<Vec<Self>> {
        let mut spans = Vec::new();
        for span in json.as_array()? {
            let [writer, from, to] = span.as_array()? else { return None };
            let span = Self { writer: writer.as_str()?.into(), from: from.as_u64()?, to: to.as_u64()? };
            spans.push(Some(span).filter(|span| span.from < span.to)?);
        }
        Some(spans)
    }
}

pub struct Delta {
    /// Which of the item's embedded documents it belongs to.
    pub name: Name,
    /// At least one. They are in order, and no two meet.
    pub spans: Vec<Span>,
    pub change: Rc<Change>,
}

impl Delta {
    /// `None` unless these changes of a plain record are a delta.
    pub fn of(changes: &[Rc<Change>]) -> Option<Box<Self>> {
        let [change] = changes else { return None };
        if change.format != 2 || !change.ops.is_empty() || !change.parents.is_empty() {
            return None;
        }
        let members = Members::parse(Members::parse(change.text()).ok()?.get("delta")?).ok()?;
        let spans = Span::parse_all(&Json::parse(members.get("spans")?).ok()?)?;
        let is_sound = !spans.is_empty()
            && spans.is_sorted_by(|left, right| (&left.writer, left.to) < (&right.writer, right.from));
        let name = Name::from(&*members.string("name")?);
        is_sound.then(|| Box::new(Self { name, spans, change: change.clone() }))
    }

    /// Where its span with this write ends, if it has that write.
    fn reach(&self, writer: &Name, write: u64) -> Option<u64> {
        let span =
            self.spans.get(self.spans.partition_point(|span| (&span.writer, span.to) <= (writer, write)))?;
        (span.writer == *writer && span.from <= write).then_some(span.to)
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.name == other.name && hold_all(&[self], &other.spans)
    }
}

/// Whether each of these writes is in one of the deltas.
pub fn hold_all(deltas: &[&Delta], spans: &[Span]) -> bool {
    spans.iter().all(|Span { writer, from, to }| {
        let mut write = *from;
        while write < *to {
            let Some(end) = deltas.iter().find_map(|delta| delta.reach(writer, write)) else { return false };
            write = end;
        }
        true
    })
}

pub struct DeltaEdit {
    /// `{ name, spans, type, data }`.
    pub delta: Json,
    /// When the oldest of its writes was made.
    pub at: u64,
    /// The writes that it builds on, or that it merges.
    pub needs: Vec<Span>,
    /// Whether it holds nothing that other deltas lack.
    pub is_merge: bool,
}

impl DeltaEdit {
    pub(super) fn apply(&self, item: &mut Item, edit: &Edit, id: &str, host: &dyn Host) -> Result<()> {
        let mut change = ObjectWriter::default();
        change.string("id", id).raw("parents", r#"["format-2"]"#).number("at", self.at).raw("ops", "[]");
        if let Some(meta) = &edit.meta {
            meta.write(change.member("meta"));
        }
        self.delta.write(change.member("delta"));
        let key = RecordKey::new(host.random());
        let mut record = Record::read(&key, Body::new(record_text(&[&change.finish()], &[]), Vec::new()));
        let delta =
            record.delta().ok_or_else(|| edit.failure(ErrorKind::BadRequest, "was given no delta"))?;
        if item.records.is_empty() {
            return Err(edit.failure(ErrorKind::NotFound, "does not exist"));
        }
        if !item.holds(&delta.name, &self.needs, &|record| !record.is_proposed()) {
            let fault = "no longer has all the edits that this one builds on";
            return Err(edit.failure(ErrorKind::VersionUnavailable, fault));
        }
        let is_included = |other: &Record| other.delta().is_some_and(|other| delta.includes(other));
        let sources = item.keys(&|_, other| is_included(other));
        if self.is_merge && sources.iter().any(|key| item.records[key].is_accepted()) {
            record.stage = Stage::Proposed;
        }
        // With no more writes than a source has, only a greater id covers it.
        item.add(sources.last().map_or(key, |rival| rival.after(host)), record);
        (item.unsaved.news, item.unsaved.ledger) = (true, true);
        item.update();
        Ok(())
    }
}

impl Items {
    /// Writes `{ key, accepted, proposed, refused, waiting, change }` for each delta of an embedded document, with no
    /// `change` for the `known` keys. Gives `{ scope, erased }`, where the scope is the one that the item has moved to.
    pub fn deltas(
        &self,
        snapshot: &Snapshot,
        id: &ItemId,
        name: &str,
        known: &[&str],
        rows: &mut RowWriter<'_>,
    ) -> Result<String> {
        let id = self.follow(snapshot, id)?;
        self.inspect_sealed(snapshot, &id, |item| {
            for (key, record, delta) in item.deltas() {
                if *delta.name == *name && !item.summary.erased {
                    let (mut row, key) = (ObjectWriter::default(), format!("{} {}", key.name, key.rev));
                    let refusals: Vec<_> = record.refusals().gather();
                    row.string("key", &key).flag("refused", !refusals.is_empty());
                    row.flag("accepted", record.is_accepted()).flag("proposed", record.is_proposed());
                    row.flag("waiting", record.held_up_at().count() > refusals.len());
                    if !known.contains(&&*key) {
                        row.raw("change", delta.change.text());
                    }
                    rows.push(&row.finish());
                }
            }
            ObjectWriter::default().string("scope", &id.scope).flag("erased", item.summary.erased).finish()
        })
    }
}
