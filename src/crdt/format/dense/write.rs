//! Encodes a dense pack.

use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{
    AS_JSON, COPYING, CUT, FROM_EXPECTED, INSERT, INSERT_AFTER, INSERT_BEFORE, Last, RENEWS_CARET,
    ROW_MEMBERS, SPELLED,
};
use crate::codec::Encoder;
use crate::collections::{Gather, Map};
use crate::crdt::format::{Action, Change, Name, Note, Op, RENEWAL, Segment, Side, path_json, series};
use crate::error::Result;
use crate::json::{self, Json, Members, ObjectWriter};

const DEFLATE_LEVEL: u8 = 6;

/// Adds the members that hold these changes to a record.
pub fn write(changes: &[Rc<Change>], record: &mut ObjectWriter) -> Result<()> {
    let mut writer = Writer::default();
    let (mut rows, mut repeated, mut repeats) = (Encoder::default(), Vec::new(), 0);
    for change in changes {
        writer.row.clear();
        writer.change(change)?;
        if writer.row.written() != repeated {
            if repeats > 0 {
                rows.count(std::mem::take(&mut repeats)).raw(&repeated);
            }
            writer.row.written().clone_into(&mut repeated);
        }
        repeats += 1;
    }
    let mut body = Encoder::default();
    for column in [rows.count(repeats).raw(&repeated), &mut writer.times, &mut writer.strings] {
        body.bytes(column.written());
    }
    let deflated =
        miniz_oxide::deflate::compress_to_vec_zlib(body.text(&writer.letters).written(), DEFLATE_LEVEL);
    record
        .raw("paths", &json::array(&writer.paths.entries))
        .raw("metas", &json::array(&writer.metas.entries));
    record.string("dense", &BASE64_STANDARD.encode(deflated));
    Ok(())
}

/// Distinct strings, numbered from 1.
#[derive(Default)]
struct Table {
    entries: Vec<Name>,
    numbers: Map<Name, usize>,
}

impl Table {
    fn number_of(&mut self, entry: Option<&str>) -> usize {
        let Some(entry) = entry else { return 0 };
        self.numbers.get(entry).copied().unwrap_or_else(|| self.add(entry, entry.into()))
    }

    fn add(&mut self, key: &str, entry: Name) -> usize {
        self.entries.push(entry);
        self.numbers.insert(key.into(), self.entries.len());
        self.entries.len()
    }
}

#[derive(Default)]
struct Writer<'a> {
    row: Encoder,
    times: Encoder,
    strings: Encoder,
    letters: String,
    paths: Table,
    metas: Table,
    /// The ids that were spelled out, by stem.
    spelled: Table,
    last: Last,
    last_path: Option<(&'a [Segment], usize)>,
}

impl<'a> Writer<'a> {
    fn change(&mut self, change: &'a Change) -> Result<()> {
        let previous = std::mem::replace(&mut self.last.change, change.id.clone());
        self.id(&change.id, &previous);
        self.times.difference(change.at, std::mem::replace(&mut self.last.at, change.at));

        // Only its text tells of the members that this version does not know.
        let is_bare = change.is_canonical() && change.format == 1 && change.ops.iter().all(is_typing);
        if is_bare {
            self.header(&change.parents, &previous, change.meta.as_ref().map(Json::to_text).as_deref(), "{}");
            self.row.count(change.ops.len());
            change.ops.iter().for_each(|op| self.typing(op));
            return Ok(());
        }
        let members = Members::parse(change.text())?;
        let list = |name| json::elements(members.get(name).unwrap_or_default());
        let parents: Vec<Name> =
            list("parents")?.into_iter().filter_map(json::string).map(Name::from).gather();
        self.header(&parents, &previous, members.get("meta"), &members.without(&ROW_MEMBERS).finish());
        let texts = list("ops")?;
        self.row.count(texts.len());
        for (op, text) in change.ops.iter().zip(texts) {
            let mut canonical = String::new();
            // A spread puts the ops out of step with their texts, which then differ.
            if is_typing(op) {
                op.write(&mut canonical);
            }
            if canonical == text {
                self.typing(op);
            } else {
                let members = Members::parse(text)?;
                self.row.count(AS_JSON).count(self.paths.number_of(members.get("path")));
                self.strings.text(&members.without(&["path"]).finish());
            }
        }
        Ok(())
    }

    fn header(&mut self, parents: &[Name], previous: &Name, meta: Option<&str>, others: &str) {
        self.row.count(parents.len());
        parents.iter().for_each(|parent| self.id(parent, previous));
        self.row.count(self.metas.number_of(meta)).flag(others != "{}");
        if others != "{}" {
            self.strings.text(others);
        }
    }

    fn typing(&mut self, op: &'a Op) {
        let path = match self.last_path {
            Some((path, number)) if path == op.path => number,
            _ => self.paths.number_of(Some(&path_json(&op.path))),
        };
        self.last_path = Some((&op.path, path));
        match &op.action {
            Action::Cut { run, from, to } => {
                self.row.count(CUT).count(path);
                self.element(run, *from);
                self.row.number(to - from);
                self.last.caret = (run.clone(), *from);
            }
            Action::Insert { run, anchor, text } => {
                let kind = match anchor.as_ref().map(|anchor| anchor.side) {
                    None => INSERT,
                    Some(Side::After) => INSERT_AFTER,
                    Some(Side::Before) => INSERT_BEFORE,
                };
                self.row.count(kind + if op.note.is_some() { COPYING } else { 0 }).count(path);
                let previous = std::mem::replace(&mut self.last.inserted_run, run.clone());
                self.id(run, &previous);
                if let Some(anchor) = anchor {
                    self.element(&anchor.run, anchor.offset);
                }
                if let Some(Note::Copy { run, offset }) = &op.note {
                    self.element(run, *offset);
                }
                let last_offset = (text.chars().count() as u64).saturating_sub(1);
                self.row.number(last_offset);
                self.letters.push_str(text);
                self.last.caret = (run.clone(), last_offset);
            }
            _ => {}
        }
    }

    fn element(&mut self, run: &Name, offset: u64) {
        self.id(run, &self.last.caret.0.clone());
        self.row.difference(offset, self.last.offset_in(run));
    }

    fn id(&mut self, id: &Name, expected: &Name) {
        let parts = series::split(id);
        if let Some((stem, count)) = parts {
            let count_of = |other| series::split(other).filter(|other| other.0 == stem).map(|other| other.1);
            let source = count_of(expected).map(|from| (FROM_EXPECTED, from)).or_else(|| {
                let number = *self.spelled.numbers.get(stem)?;
                Some((RENEWS_CARET + number, count_of(&self.spelled.entries[number - 1])?))
            });
            if let Some((source, from)) = source {
                self.row.count(source).difference(count.into(), from.into());
                return;
            }
        }
        if id.starts_with(RENEWAL) && *id == self.last.renewal() {
            self.row.count(RENEWS_CARET);
        } else {
            self.row.count(SPELLED);
            self.strings.text(id);
        }
        self.spelled.add(parts.map_or("", |parts| parts.0), id.clone());
    }
}

fn is_typing(op: &Op) -> bool {
    matches!(
        (&op.action, &op.note),
        (Action::Insert { .. }, None | Some(Note::Copy { .. })) | (Action::Cut { .. }, None)
    )
}
