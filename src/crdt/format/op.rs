//! One step of a change, and its JSON.

use std::rc::Rc;

use super::{Flaw, Name, Step};
use crate::collections::{Gather, Set};
use crate::json::{self, Json, ObjectWriter};

/// The limit on the length of a path, and on the nesting of a value.
pub const MAX_DEPTH: usize = 48;
/// The member of an item that lists its files.
pub const ATTACHMENTS: &str = "_attachments";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    Member(Name),
    /// A member of an array.
    Key(Name),
}

/// What an op claims a path to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Absent,
    Value,
    Object,
    Array,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Anchor {
    pub side: Side,
    pub run: Name,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// `None` where a pack has trimmed the value.
    Set(Option<Json>),
    Inc {
        step: Step,
        once: Option<Name>,
    },
    Del,
    Make(Kind),
    Insert {
        run: Name,
        anchor: Option<Anchor>,
        text: String,
    },
    Cut {
        run: Name,
        from: u64,
        to: u64,
    },
    Place {
        run: Name,
        anchor: Option<Anchor>,
        keys: Rc<[Name]>,
    },
    Event(Json),
    /// The whole of an op from a later version. Its path is taken as empty, and it has no effect.
    Unknown(Json),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Op {
    pub path: Vec<Segment>,
    pub action: Action,
    pub note: Option<Note>,
}

/// What the writer meant by an op. It never changes the value, so a reader may ignore it.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// The `set` stands for a step of a counter that an `inc` cannot hold.
    Step(f64),
    /// The run repeats the elements of an earlier one, from this offset on.
    Copy { run: Name, offset: u64 },
    /// The op stands for one on each of many runs of one letter, whose ids count up from its own. Only a digest has
    /// this, and it is never written.
    Series,
}

const CONTAINERS: [(&str, Kind); 3] =
    [("object", Kind::Object), ("array", Kind::Array), ("text", Kind::Text)];
const NAMES: [&str; 8] = ["set", "inc", "del", "make", "ins", "cut", "place", "event"];
const WRONG_TYPE: Flaw = "an op has a member of the wrong type";

impl Segment {
    pub fn inside(container: Kind, name: Name) -> Self {
        if container == Kind::Array { Self::Key(name) } else { Self::Member(name) }
    }

    /// What the path before this segment must be.
    pub fn container(&self) -> Kind {
        match self {
            Self::Member(_) => Kind::Object,
            Self::Key(_) => Kind::Array,
        }
    }

    pub fn parse(json: &Json) -> Option<Self> {
        match json.as_array() {
            Some([key]) => Some(Self::Key(key.as_str()?.into())),
            _ => Some(Self::Member(json.as_str()?.into())),
        }
    }
}

pub fn path_json(path: &[Segment]) -> String {
    let mut out = String::new();
    push_path(&mut out, path);
    out
}

fn push_path(out: &mut String, path: &[Segment]) {
    json::push_array(out, path, |out, segment| match segment {
        Segment::Member(name) => json::push_quoted(out, name),
        Segment::Key(key) => push_names(out, std::slice::from_ref(key)),
    });
}

pub fn push_names(out: &mut String, names: &[Name]) {
    json::push_array(out, names, |out, name| json::push_quoted(out, name));
}

impl Action {
    pub fn claim(&self) -> Kind {
        match self {
            Self::Set(_) | Self::Inc { .. } => Kind::Value,
            Self::Del => Kind::Absent,
            Self::Make(kind) => *kind,
            Self::Insert { .. } | Self::Cut { .. } => Kind::Text,
            Self::Place { .. } => Kind::Array,
            Self::Event(_) | Self::Unknown(_) => Kind::Object,
        }
    }

    fn parse(mut op: Json, format: u8) -> Result<Self, Flaw> {
        let value = op.take("value");
        let run = || op.get("run").and_then(opaque_id).ok_or(WRONG_TYPE);
        let offset = |name| op.get(name).and_then(Json::as_u64).ok_or(WRONG_TYPE);
        let action = match op.get("op").and_then(Json::as_str).ok_or(WRONG_TYPE)? {
            "set" => Self::Set(value),
            "event" => Self::Event(value.ok_or(WRONG_TYPE)?),
            "del" => Self::Del,
            "inc" => Self::Inc {
                step: Step::parse(&op, format).ok_or(WRONG_TYPE)?,
                once: op
                    .get("once")
                    .map(|once| once.as_str().map(Name::from).ok_or(WRONG_TYPE))
                    .transpose()?,
            },
            "make" => {
                let name = op.get("kind").and_then(Json::as_str);
                Self::Make(CONTAINERS.iter().find(|kind| Some(kind.0) == name).ok_or(WRONG_TYPE)?.1)
            }
            "ins" => {
                let text = op
                    .get("text")
                    .and_then(Json::as_str)
                    .filter(|text| !text.is_empty())
                    .ok_or(WRONG_TYPE)?;
                Self::Insert { run: run()?, anchor: parse_anchor(&op)?, text: text.to_owned() }
            }
            "cut" if offset("from")? <= offset("to")? => {
                Self::Cut { run: run()?, from: offset("from")?, to: offset("to")? }
            }
            "cut" => return Err("a cut ends before it starts"),
            "place" => Self::Place {
                run: run()?,
                anchor: parse_anchor(&op)?,
                keys: parse_keys(&op).ok_or(WRONG_TYPE)?,
            },
            _ => return Err("an op is unknown"),
        };
        match &action {
            Self::Set(Some(value)) | Self::Event(value) if value.depth() > MAX_DEPTH => {
                Err("a value is nested deeper than 48")
            }
            _ => Ok(action),
        }
    }
}

pub(super) fn is_opaque_id(id: &str) -> bool {
    let is_base64url = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_');
    is_base64url && (1..=64).contains(&id.len())
}

pub(super) fn opaque_id(json: &Json) -> Option<Name> {
    json.as_str().filter(|id| is_opaque_id(id)).map(Name::from)
}

pub(super) fn parse_path(json: &Json) -> Option<Vec<Segment>> {
    json.as_array()?.iter().map(Segment::parse).gather()
}

impl Note {
    fn parse(op: &Json) -> Option<Self> {
        if let Some(step) = op.get("step") {
            return step.as_f64().map(Self::Step);
        }
        let (run, offset) = parse_element(op.get("copy")?)?;
        Some(Self::Copy { run, offset })
    }
}

fn parse_element(json: &Json) -> Option<(Name, u64)> {
    let [run, offset] = json.as_array()? else { return None };
    Some((opaque_id(run)?, offset.as_u64()?))
}

fn element_json(run: &str, offset: u64) -> String {
    json::array([json::quote(run), offset.to_string()])
}

pub(super) fn parse_anchor(op: &Json) -> Result<Option<Anchor>, Flaw> {
    let (side, anchor) = match (op.get("after"), op.get("before")) {
        (None, None) => return Ok(None),
        (Some(anchor), None) => (Side::After, anchor),
        (None, Some(anchor)) => (Side::Before, anchor),
        (Some(_), Some(_)) => return Err("an op has two anchors"),
    };
    let (run, offset) = parse_element(anchor).ok_or(WRONG_TYPE)?;
    Ok(Some(Anchor { side, run, offset }))
}

fn parse_keys(op: &Json) -> Option<Rc<[Name]>> {
    let keys: Vec<Name> =
        op.get("keys")?.as_array()?.iter().map(|key| key.as_str().map(Name::from)).gather::<Option<_>>()?;
    let distinct: Set<Name> = keys.iter().cloned().gather();
    (!keys.is_empty() && distinct.len() == keys.len()).then(|| keys.into())
}

impl Op {
    /// `format` is that of its change. Format 1 has no room for unknown ops.
    pub fn parse(op: Json, format: u8) -> Result<Self, Flaw> {
        if format > 1 && op.get("op").and_then(Json::as_str).is_some_and(|name| !NAMES.contains(&name)) {
            return Ok(Self { path: Vec::new(), action: Action::Unknown(op), note: None });
        }
        let path = op.get("path").and_then(parse_path).ok_or(WRONG_TYPE)?;
        if path.len() > MAX_DEPTH {
            return Err("a path is longer than 48");
        }
        let (note, action) = (Note::parse(&op), Action::parse(op, format)?);
        match (path.first(), &action) {
            (None, Action::Del | Action::Make(Kind::Object) | Action::Event(_)) => {
                Ok(Self { path, action, note })
            }
            (None | Some(Segment::Key(_)), _) | (_, Action::Event(_)) => {
                Err("an op is on a path that does not take it")
            }
            (Some(Segment::Member(_)), _) => Ok(Self { path, action, note }),
        }
    }

    /// The earliest format whose readers fold the op rightly.
    pub fn format(&self) -> u8 {
        match self.action {
            Action::Unknown(_) | Action::Inc { step: Step { decimal: Some(_), .. }, .. } => 2,
            _ if self.attached_file().is_some_and(|file| file.get("pieces").is_some()) => 2,
            _ => 1,
        }
    }

    /// The step of a counter that the op makes or stands for.
    pub fn step(&self) -> Option<f64> {
        match (&self.action, &self.note) {
            (Action::Inc { step, .. }, _) => Some(step.to_f64()),
            (Action::Set(_), Some(Note::Step(step))) => Some(*step),
            _ => None,
        }
    }

    /// The entry of the file that the op attaches to its item.
    pub fn attached_file(&self) -> Option<&Json> {
        match (&self.path[..], &self.action) {
            ([Segment::Member(first), _], Action::Set(Some(file))) if &**first == ATTACHMENTS => Some(file),
            _ => None,
        }
    }

    /// Appends the op's JSON.
    pub fn write(&self, text: &mut String) {
        let name = match &self.action {
            Action::Set(_) => "set",
            Action::Inc { .. } => "inc",
            Action::Del => "del",
            Action::Make(_) => "make",
            Action::Insert { .. } => "ins",
            Action::Cut { .. } => "cut",
            Action::Place { .. } => "place",
            Action::Event(_) => "event",
            Action::Unknown(op) => return op.write(text),
        };
        let mut out = ObjectWriter::after(std::mem::take(text));
        push_path(out.string("op", name).member("path"), &self.path);
        match &self.action {
            Action::Set(None) | Action::Del | Action::Unknown(_) => {}
            Action::Set(Some(value)) | Action::Event(value) => value.write(out.member("value")),
            Action::Inc { step, once } => {
                out.raw("by", &step.by.to_string());
                if let Some(decimal) = &step.decimal {
                    out.string("decimal", &decimal.to_text());
                }
                if let Some(once) = once {
                    out.string("once", once);
                }
            }
            Action::Make(kind) => {
                _ = out.string(
                    "kind",
                    CONTAINERS.iter().find(|known| known.1 == *kind).map_or("", |known| known.0),
                )
            }
            Action::Insert { run, anchor, text } => _ = write_run(&mut out, run, anchor).string("text", text),
            Action::Cut { run, from, to } => {
                _ = out.string("run", run).number("from", *from).number("to", *to)
            }
            Action::Place { run, anchor, keys } => {
                push_names(write_run(&mut out, run, anchor).member("keys"), keys)
            }
        }
        match &self.note {
            Some(Note::Step(step)) => Json::Number(*step).write(out.member("step")),
            Some(Note::Copy { run, offset }) => _ = out.raw("copy", &element_json(run, *offset)),
            Some(Note::Series) | None => {}
        }
        *text = out.finish();
    }
}

pub(super) fn write_run<'a>(
    out: &'a mut ObjectWriter,
    run: &str,
    anchor: &Option<Anchor>,
) -> &'a mut ObjectWriter {
    out.string("run", run);
    if let Some(Anchor { side, run, offset }) = anchor {
        out.raw(if *side == Side::After { "after" } else { "before" }, &element_json(run, *offset));
    }
    out
}
