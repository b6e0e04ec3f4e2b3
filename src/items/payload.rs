//! The body of a record.

use std::rc::Rc;

use super::id::RecordKey;
use crate::collections::{Gather, Set};
use crate::crdt::format::{Change, Flaw, Name};
use crate::documents::Body;
use crate::json::{self, Json, Members, ObjectWriter};

const VERSION: u64 = 1;
pub const ERASE_RECORD: &str = r#"{"settee":1,"erase":true}"#;

/// What a record turns out to hold.
pub enum Payload {
    /// At least one.
    Changes(Vec<Rc<Change>>),
    Erase,
    Blob,
    Unusable(Flaw),
}

impl Payload {
    pub const FROM_LATER_VERSION: Flaw = "it was written by a later version of Settee";

    pub fn read(key: &RecordKey, body: &Body) -> Self {
        Self::try_read(key, body).unwrap_or_else(Self::Unusable)
    }

    fn try_read(key: &RecordKey, body: &Body) -> Result<Self, Flaw> {
        if key.rev.generation != 1 {
            return Err("it was overwritten");
        }
        if let Some(promised) = key.blob() {
            let data = body.attachment("data").ok_or("the blob has no attachment named data")?;
            let genuine = data.content.as_ref().is_none_or(|content| *content == promised);
            return if genuine { Ok(Self::Blob) } else { Err("the blob's bytes do not match its name") };
        }
        let members = body.fields().and_then(Members::parse).map_err(|_| "it is not a JSON object")?;
        match members.get("settee").and_then(|version| Json::parse(version).ok()?.as_u64()) {
            Some(VERSION) => {}
            Some(version) if version > VERSION => return Err(Self::FROM_LATER_VERSION),
            _ => return Err("it names no known format version"),
        }
        if members.get("erase") == Some("true") {
            return Ok(Self::Erase);
        }
        let texts = members.get("changes").and_then(|changes| json::elements(changes).ok());
        let texts = texts.filter(|texts| !texts.is_empty()).ok_or("it has no list of changes")?;
        let changes = texts.into_iter().map(|text| Change::parse(body.slice(text)).map(Rc::new));
        let changes: Vec<_> = changes.gather::<Result<_, _>>()?;
        if changes.len() > 1
            && changes.iter().map(|change| change.id.clone()).gather::<Set<Name>>().len() < changes.len()
        {
            return Err("a change id is repeated");
        }
        Ok(Self::Changes(changes))
    }

    pub fn changes(&self) -> &[Rc<Change>] {
        if let Self::Changes(changes) = self { changes } else { &[] }
    }
}

/// The body of a record with these changes, keeping the unknown members of the records that they came from.
pub fn record_text(changes: &[&str], sources: &[&Body]) -> String {
    let mut out =
        ObjectWriter::with_capacity(changes.iter().map(|change| change.len() + 1).sum::<usize>() + 32);
    json::push_array(out.number("settee", VERSION).member("changes"), changes, |out, change| {
        out.push_str(change)
    });
    let mut names: Set<Name> = Set::default();
    for members in sources.iter().filter_map(|source| source.fields().and_then(Members::parse).ok()) {
        for (name, value) in members.0.iter().rev() {
            if !matches!(&**name, "settee" | "changes") && names.insert(Name::from(&**name)) {
                out.raw(name, value);
            }
        }
    }
    out.finish()
}
