//! Decodes a dense pack, which anybody may have written.

use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};

use super::{
    AS_JSON, COPYING, CUT, FROM_EXPECTED, INSERT, INSERT_AFTER, INSERT_BEFORE, Last, MAX_BYTES, MEMBERS,
    RENEWS_CARET, ROW_MEMBERS, SPELLED,
};
use crate::codec::Decoder;
use crate::collections::Gather;
use crate::crdt::format::op::{is_opaque_id, parse_path};
use crate::crdt::format::spread::MAX_SPREAD_OPS;
use crate::crdt::format::{
    Action, Anchor, Change, Flaw, MAX_DEPTH, Name, Note, Op, Segment, Side, change::MAX_AT, path_json,
    push_names, series,
};
use crate::error::Error;
use crate::json::{self, Json, Members, ObjectWriter};

pub(super) const DAMAGED: Fault = Fault("its dense pack is damaged");
const TOO_LARGE: Fault = Fault("its dense pack expands to more than 512 kB");
const MAX_OFFSET: u64 = (1 << 53) - 1;

pub(super) struct Fault(Flaw);

impl From<Error> for Fault {
    fn from(_: Error) -> Self {
        DAMAGED
    }
}

pub(super) type Result<T> = std::result::Result<T, Fault>;

/// The changes of a record with these members.
pub fn read(record: &Members) -> std::result::Result<Vec<Rc<Change>>, Flaw> {
    let mut changes = Vec::new();
    let outcome = read_rows(record, &mut |reader, _| {
        changes.push(Rc::new(reader.change()?));
        Ok(1)
    });
    outcome.map(|()| changes).map_err(|fault| fault.0)
}

/// `take` is given the reader at a row, and how many changes that row has yet to give. It says how many it has read.
pub(super) fn read_rows(
    record: &Members,
    take: &mut dyn FnMut(&mut Reader, usize) -> Result<usize>,
) -> Result<()> {
    let [paths, metas, dense] = MEMBERS.map(|name| record.get(name).unwrap_or_default());
    if paths.len() + metas.len() > MAX_BYTES || dense.len() > 2 * MAX_BYTES {
        return Err(TOO_LARGE);
    }
    let deflated = BASE64_STANDARD.decode(&*json::string(dense).ok_or(DAMAGED)?).map_err(|_| DAMAGED)?;
    let body: Bytes = decompress_to_vec_zlib_with_limit(&deflated, MAX_BYTES)
        .map_err(|error| if error.status == TINFLStatus::HasMoreOutput { TOO_LARGE } else { DAMAGED })?
        .into();
    let mut columns = Decoder::new(&body);
    let (rows, times, strings) = (columns.bytes()?, columns.bytes()?, columns.bytes()?);
    let mut reader = Reader {
        row: Decoder::new(&rows),
        times: Decoder::new(&times),
        strings: Decoder::new(&strings),
        letters: columns.text()?,
        paths: json::elements(paths)?.into_iter().map(|text| (text, text_path(text))).gather(),
        metas: json::elements(metas)?.into_iter().map(|text| (text, canonical_meta(text))).gather(),
        spelled: Vec::new(),
        last: Last::default(),
        bytes: 0,
        spread_ops: 0,
        is_relative: true,
    };
    while !reader.row.is_empty() {
        let (mut repeats, row) = (reader.row.count()?, reader.row.clone());
        if repeats == 0 {
            return Err(DAMAGED);
        }
        while repeats > 0 {
            reader.row = row.clone();
            repeats -= take(&mut reader, repeats)?;
        }
    }
    let is_used_up = [columns, reader.times, reader.strings].iter().all(Decoder::is_empty);
    if is_used_up && reader.letters.is_empty() { Ok(()) } else { Err(DAMAGED) }
}

/// The path and the size of its JSON, if a text can be there.
fn text_path(text: &str) -> Option<(Vec<Segment>, usize)> {
    let path = parse_path(&Json::parse(text).ok()?)?;
    let size = path_json(&path).len();
    (path.len() <= MAX_DEPTH && matches!(path.first(), Some(Segment::Member(_)))).then_some((path, size))
}

/// The value, if writing it gives this text again.
fn canonical_meta(text: &str) -> Option<Json> {
    Json::parse(text).ok().filter(|meta| meta.depth() <= MAX_DEPTH && meta.to_text() == text)
}

type PathEntry<'a> = (&'a str, Option<(Vec<Segment>, usize)>);

pub(super) struct Reader<'a> {
    row: Decoder<'a>,
    times: Decoder<'a>,
    strings: Decoder<'a>,
    letters: &'a str,
    paths: Vec<PathEntry<'a>>,
    metas: Vec<(&'a str, Option<Json>)>,
    spelled: Vec<Name>,
    pub last: Last,
    /// Whether the last row gave every id as a step from the one before, and so means the same when it is repeated.
    pub is_relative: bool,
    spread_ops: usize,
    /// The size as plain JSON of all that has been read.
    bytes: usize,
}

impl<'a> Reader<'a> {
    /// Every part of a change is counted before the next is read, which bounds both time and memory.
    fn count_bytes(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES { Err(TOO_LARGE) } else { Ok(()) }
    }

    fn next_time(&mut self) -> Result<u64> {
        self.last.at = self.times.offset_from(self.last.at, MAX_AT)?;
        self.count_bytes(digits(self.last.at)).map(|()| self.last.at)
    }

    fn next_letters(&mut self, last_offset: usize) -> Result<&'a str> {
        let (start, last) = self.letters.char_indices().nth(last_offset).ok_or(DAMAGED)?;
        let text;
        (text, self.letters) = self.letters.split_at(start + last.len_utf8());
        self.count_bytes(quoted_size(text)).map(|()| text)
    }

    /// Reads what differs in a keystroke that repeats the row of `first`: its time, its letter if any, and its size.
    pub fn repeat(&mut self, first: &Change) -> Result<(u64, &'a str, usize)> {
        let typed = first.ops.iter().find_map(|op| match &op.action {
            Action::Insert { text, .. } => Some(quoted_size(text)),
            _ => None,
        });
        let start = self.bytes;
        self.count_bytes(first.size().saturating_sub(digits(first.at) + typed.unwrap_or(0)))?;
        let (at, letter) = (self.next_time()?, if typed.is_some() { self.next_letters(0)? } else { "" });
        Ok((at, letter, self.bytes - start))
    }

    pub fn change(&mut self) -> Result<Change> {
        self.is_relative = true;
        let (start, previous) = (self.bytes, self.last.change.clone());
        let id = self.id(&previous)?;
        let at = self.next_time()?;
        self.last.change = id.clone();
        self.count_bytes(r#"{"id":"","parents":[],"at":,"ops":[]}"#.len())?;
        let mut parents = Vec::with_capacity(1);
        for index in 0..self.row.count()? {
            parents.push(self.id(&previous)?);
            self.count_bytes(2 + index.min(1))?;
        }
        let meta = match self.row.count()? {
            0 => None,
            number => Some(self.metas.get(number - 1).ok_or(DAMAGED)?.clone()),
        };
        self.count_bytes(meta.as_ref().map_or(0, |meta| r#","meta":"#.len() + meta.0.len()))?;
        let others = if self.row.flag()? { Some(self.members(&ROW_MEMBERS)?) } else { None };

        // A change of nothing but typing needs no JSON. `listed` holds that of the others' ops.
        let is_bare = others.is_none()
            && meta.as_ref().is_none_or(|meta| meta.1.is_some())
            && !parents.iter().any(|parent| parent.starts_with("format-"));
        let (mut ops, mut listed) = (Vec::with_capacity(1), Vec::new());
        for index in 0..self.row.count()? {
            self.count_bytes(index.min(1))?;
            match (self.row.count()?, self.row.count()?) {
                (AS_JSON, path) => listed.push((ops.len(), self.json_op(path)?)),
                (kind, path) => ops.push(self.typing(kind, path)?),
            }
        }
        if is_bare && listed.is_empty() {
            return Ok(Change::unwritten(
                id,
                parents,
                at,
                meta.and_then(|meta| meta.1),
                ops,
                self.bytes - start,
            ));
        }

        let mut out = ObjectWriter::with_capacity(self.bytes - start);
        push_names(out.string("id", &id).member("parents"), &parents);
        out.number("at", at);
        if let Some((meta, _)) = meta {
            out.raw("meta", meta);
        }
        let (count, mut written, mut listed) = (ops.len() + listed.len(), 0, listed.iter().peekable());
        json::push_array(out.member("ops"), 0..count, |out, _| {
            if let Some((_, text)) = listed.next_if(|(typed_before, _)| *typed_before == written) {
                return out.push_str(text);
            }
            ops[written].write(out);
            written += 1;
        });
        let change = Change::parse(out.extend(&others.unwrap_or_default()).finish().into()).map_err(Fault)?;
        (self.is_relative, self.spread_ops) = (false, self.spread_ops + change.spread_ops);
        if self.spread_ops > MAX_SPREAD_OPS {
            Err(Fault("its spreads stand for too many ops"))
        } else {
            Ok(change)
        }
    }

    /// The next string, which is an object. What a validator sees in the tables must not be overridden in it.
    fn members(&mut self, reserved: &[&str]) -> Result<String> {
        let text = self.strings.text()?;
        self.count_bytes(text.len().saturating_sub(1))?;
        let members = Members::parse(text)?;
        if reserved.iter().any(|name| members.get(name).is_some()) {
            return Err(DAMAGED);
        }
        Ok(members.without(&[]).finish())
    }

    fn json_op(&mut self, path: usize) -> Result<String> {
        let (text, mut out) = (self.members(&["path"])?, ObjectWriter::default());
        let members = Members::parse(&text)?;
        if let Some(name) = members.get("op") {
            out.raw("op", name);
        }
        if path > 0 {
            let path = self.paths.get(path - 1).ok_or(DAMAGED)?.0;
            self.count_bytes(r#","path":"#.len() + path.len())?;
            out.raw("path", path);
        }
        self.count_bytes(1)?;
        Ok(out.extend(&members.without(&["op"]).finish()).finish())
    }

    fn typing(&mut self, kind: usize, path: usize) -> Result<Op> {
        let entry = self.paths.get(path.wrapping_sub(1)).and_then(|entry| entry.1.clone());
        let (path, path_bytes) = entry.ok_or(DAMAGED)?;
        self.count_bytes(r#"{"op":"ins","path":,"run":""}"#.len() + path_bytes)?;
        let is_copy = kind > INSERT_BEFORE;
        let side = match if is_copy { kind - COPYING } else { kind } {
            CUT => {
                let (run, from) = self.element()?;
                let to =
                    from.checked_add(self.row.number()?).filter(|&to| to <= MAX_OFFSET).ok_or(DAMAGED)?;
                self.count_bytes(r#","from":,"to":"#.len() + digits(to))?;
                self.last.caret = (run.clone(), from);
                return Ok(Op { path, action: Action::Cut { run, from, to }, note: None });
            }
            INSERT => None,
            INSERT_AFTER => Some((Side::After, r#","after":["",]"#.len())),
            INSERT_BEFORE => Some((Side::Before, r#","before":["",]"#.len())),
            _ => return Err(DAMAGED),
        };
        let run = self.id(&self.last.inserted_run.clone())?;
        let mut anchor = None;
        if let Some((side, bytes)) = side {
            let (run, offset) = self.element()?;
            self.count_bytes(bytes)?;
            anchor = Some(Anchor { side, run, offset });
        }
        let mut note = None;
        if is_copy {
            let (run, offset) = self.element()?;
            self.count_bytes(r#","copy":["",]"#.len())?;
            note = Some(Note::Copy { run, offset });
        }
        let last_offset = self.row.count()?;
        self.count_bytes(r#","text":"#.len())?;
        let text = self.next_letters(last_offset)?;
        (self.last.inserted_run, self.last.caret) = (run.clone(), (run.clone(), last_offset as u64));
        Ok(Op { path, action: Action::Insert { run, anchor, text: text.to_owned() }, note })
    }

    fn element(&mut self) -> Result<(Name, u64)> {
        let run = self.id(&self.last.caret.0.clone())?;
        let offset = self.row.offset_from(self.last.offset_in(&run), MAX_OFFSET)?;
        self.count_bytes(digits(offset))?;
        Ok((run, offset))
    }

    fn id(&mut self, expected: &Name) -> Result<Name> {
        let source = self.row.count()?;
        self.is_relative &= source == FROM_EXPECTED;
        let id = match source {
            SPELLED | RENEWS_CARET => {
                let id: Name = match source {
                    SPELLED => {
                        Some(self.strings.text()?).filter(|id| is_opaque_id(id)).ok_or(DAMAGED)?.into()
                    }
                    _ => self.last.renewal(),
                };
                self.spelled.push(id.clone());
                id
            }
            _ => {
                let source = match source {
                    FROM_EXPECTED => expected,
                    _ => self.spelled.get(source - RENEWS_CARET - 1).ok_or(DAMAGED)?,
                };
                let (stem, from) = series::split(source).ok_or(DAMAGED)?;
                match self.row.offset_from(from.into(), u64::from(series::COUNTS) - 1)? as u32 {
                    count if count == from => source.clone(),
                    count => series::join(stem, count),
                }
            }
        };
        self.count_bytes(id.len())?;
        Ok(id)
    }
}

fn quoted_size(text: &str) -> usize {
    if json::plain_length(text.as_bytes()) == text.len() { text.len() + 2 } else { json::quote(text).len() }
}

fn digits(number: u64) -> usize {
    number.checked_ilog10().unwrap_or(0) as usize + 1
}
