//! The body of a record.

use std::rc::Rc;

use xxhash_rust::xxh64::xxh64;

use super::delta::Delta;
use super::id::RecordKey;
use crate::collections::{Gather, Set};
use crate::crdt::format::{Change, Flaw, Name, dense};
use crate::documents::{Body, ContentKey};
use crate::error;
use crate::json::{self, Json, Members, ObjectWriter};

// The values of `settee`.
const PLAIN: u64 = 1;
const DENSE: u64 = 2;

/// What a plain record adds to the size of its changes, each with a comma.
pub const PLAIN_FRAME_BYTES: usize = r#"{"settee":1,"changes":[]}"#.len() - 1;
pub const ERASE_RECORD: &str = r#"{"settee":1,"erase":true}"#;

/// Stands for a key of end-to-end encryption.
#[derive(Clone, Copy, PartialEq)]
pub struct KeyId(pub u64);

impl KeyId {
    pub const NONE: Self = Self(0);
    /// Marks a stub that is to be re-encrypted, and must be downloaded first. The id of a key is odd.
    pub const OUTDATED: Self = Self(2);

    /// An encrypted text starts with the eight letters that name its key.
    pub fn of(encrypted: &str) -> Self {
        Self(xxh64(encrypted.get(..8).unwrap_or_default().as_bytes(), 0) >> 16 | 1)
    }

    /// `None` if the record is not encrypted.
    pub fn of_record(body: &Body) -> Option<Self> {
        Some(Self::of(&members(body).string("encrypted")?))
    }
}

/// Why a database that is encrypted end to end did not take a record. It keeps only this in the record's place.
#[derive(Clone, Copy)]
pub enum Rejection {
    Unencrypted,
    Forged,
}

impl Rejection {
    const BODIES: [&str; 2] = [r#"{"rejected":"unencrypted"}"#, r#"{"rejected":"forged"}"#];

    pub fn to_body(self) -> Body {
        Body::new(Self::BODIES[self as usize].to_owned(), Vec::new())
    }

    fn of(fields: &str) -> Option<Self> {
        [Self::Unencrypted, Self::Forged].into_iter().find(|&kind| Self::BODIES[kind as usize] == fields)
    }

    pub fn flaw(self) -> Flaw {
        match self {
            Self::Unencrypted => "it is not encrypted",
            Self::Forged => "it was forged, damaged or copied from elsewhere",
        }
    }
}

/// What a record turns out to hold.
pub enum Payload {
    /// At least one.
    Changes(Vec<Rc<Change>>),
    /// Changes that a sealed fold stands for. They are read when they are needed.
    Sealed,
    Delta(Box<Delta>),
    Erase,
    Blob(ContentKey),
    Unusable(Flaw),
    /// A later version of Settee wrote it.
    LaterVersion,
    /// It is encrypted, and this device has not had the key.
    Locked {
        key_id: KeyId,
        /// It claims to be an erase, which only the key can prove.
        is_erase: bool,
    },
    Rejected(Rejection),
}

impl Payload {
    pub fn read(key: &RecordKey, body: &Body) -> Self {
        Self::try_read(key, body).unwrap_or_else(Self::Unusable)
    }

    fn try_read(key: &RecordKey, body: &Body) -> Result<Self, Flaw> {
        if let Some(rejection) = body.fields().ok().and_then(Rejection::of) {
            return Ok(Self::Rejected(rejection));
        }
        if key.rev.generation != 1 {
            return Err("it was overwritten");
        }
        let members = body.fields().and_then(Members::parse).map_err(|_| "it is not a JSON object")?;
        if let Some(encrypted) = members.string("encrypted") {
            return Ok(Self::Locked { key_id: KeyId::of(&encrypted), is_erase: is_erase(&members) });
        }
        if let Some(promised) = blob_of(key, body) {
            let data = body.attachment("data").ok_or("the blob has no attachment named data")?;
            let genuine = data.content.as_ref().is_none_or(|content| *content == promised);
            return if genuine {
                Ok(Self::Blob(promised))
            } else {
                Err("the blob's bytes do not match its name")
            };
        }
        let changes = match version(&members) {
            _ if is_erase(&members) => return Ok(Self::Erase),
            Some(PLAIN) => {
                let texts = members.get("changes").and_then(|changes| json::elements(changes).ok());
                let changes = Change::parse_all(
                    &mut texts.unwrap_or_default().into_iter().map(|text| body.slice(text)),
                )?;
                if let Some(delta) = Delta::of(&changes) {
                    return Ok(Self::Delta(delta));
                }
                changes
            }
            Some(DENSE) if members.get("dense").is_some() => dense::read(&members)?,
            Some(DENSE..) => return Ok(Self::LaterVersion),
            _ => return Err("it names no known format version"),
        };
        if changes.is_empty() {
            return Err("it has no list of changes");
        }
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

fn version(record: &Members) -> Option<u64> {
    Json::parse(record.get("settee")?).ok()?.as_u64()
}

pub fn is_erase(record: &Members) -> bool {
    record.get("erase") == Some("true") && version(record) == Some(PLAIN)
}

fn members(body: &Body) -> Members<'_> {
    body.fields().and_then(Members::parse).unwrap_or_default()
}

/// The file that the record must hold, if it is a blob.
pub fn blob_of(key: &RecordKey, body: &Body) -> Option<ContentKey> {
    let named = key.blob()?;
    Some(members(body).string("sha256").and_then(|digits| ContentKey::parse(&digits)).unwrap_or(named))
}

/// The body for a blob whose name is not its hash.
pub fn with_hash(body: &Body, blob: &ContentKey) -> Body {
    Body::new(
        ObjectWriter::default().string("sha256", &hex::encode(&blob.0)).finish(),
        body.attachments.clone(),
    )
}

/// Whether it is plain at a glance that the record is locked or was rejected.
pub fn looks_unread(body: &Body) -> bool {
    body.fields().is_ok_and(|text| text.starts_with(r#"{"encrypted":"#) || Rejection::of(text).is_some())
}

/// Whether a record that holds changes is a dense pack.
pub fn is_dense(body: &Body) -> bool {
    !body.fields().is_ok_and(|text| text.starts_with(r#"{"settee":1,"changes":"#))
        && version(&members(body)) == Some(DENSE)
}

/// What a dense pack does, if that can be told without all its changes.
pub fn digest(key: &RecordKey, body: &Body) -> Option<dense::Digest> {
    let is_pack = key.rev.generation == 1 && key.blob().is_none() && is_dense(body);
    is_pack.then(|| dense::Digest::read(&members(body)))?
}

/// The body of a record with these changes, keeping the unknown members of the records that they came from.
pub fn record_text(changes: &[&str], sources: &[&Body]) -> String {
    let mut out =
        ObjectWriter::with_capacity(changes.iter().map(|change| change.len() + 1).sum::<usize>() + 32);
    json::push_array(out.number("settee", PLAIN).member("changes"), changes, |out, change| {
        out.push_str(change)
    });
    push_unknown_members(&mut out, sources);
    out.finish()
}

pub fn plain_body(changes: &[Rc<Change>], sources: &[&Body]) -> Body {
    Body::new(
        record_text(&changes.iter().map(|change| change.text()).gather::<Vec<_>>(), sources),
        Vec::new(),
    )
}

/// `None` if the changes are too large for a dense pack or gain nothing by it, or an unknown member is in the way.
pub fn dense_body(changes: &[Rc<Change>], sources: &[&Body]) -> error::Result<Option<Body>> {
    let (mut out, size) = (ObjectWriter::default(), plain_size(changes));
    let unknown = push_unknown_members(out.number("settee", DENSE), sources);
    if size > dense::MAX_BYTES || dense::MEMBERS.iter().any(|name| unknown.contains(*name)) {
        return Ok(None);
    }
    dense::write(changes, &mut out)?;
    Ok(Some(Body::new(out.finish(), Vec::new())).filter(|body| body.size() < size))
}

/// The size of a plain record with these changes.
pub fn plain_size(changes: &[Rc<Change>]) -> usize {
    changes.iter().map(|change| change.size() + 1).sum::<usize>() + PLAIN_FRAME_BYTES
}

/// Returns their names.
fn push_unknown_members(out: &mut ObjectWriter, sources: &[&Body]) -> Set<Name> {
    let mut names: Set<Name> = Set::default();
    for members in sources.iter().map(|source| members(source)) {
        let is_dense = version(&members) == Some(DENSE);
        for (name, value) in members.0.iter().rev() {
            let is_known = matches!(&**name, "settee" | "changes" | "erase")
                || is_dense && dense::MEMBERS.contains(&&**name);
            if !is_known && names.insert(Name::from(&**name)) {
                out.raw(name, value);
            }
        }
    }
    names
}
