//! The ids of items and of their records.

use std::fmt;

use bytes::Bytes;

use crate::codec::{Decoder, Encoder, text};
use crate::collections::Gather;
use crate::crdt::format::{Name, Op};
use crate::documents::{ContentKey, MAX_FILE_BYTES, PIECE_BYTES, Rev};
use crate::error::{ErrorKind, Result};
use crate::host::Host;
use crate::json::{Json, ObjectWriter};

/// With escapes, a record's id then stays far below the limit on document ids.
const MAX_PART_BYTES: usize = 4096;
const BLOB: &str = "blob-";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ItemId {
    pub scope: String,
    pub collection: String,
    pub id: String,
}

impl ItemId {
    pub fn new(scope: &str, collection: &str, id: &str) -> Result<Self> {
        if collection.is_empty() || id.is_empty() {
            return Err(
                ErrorKind::InvalidId.because("An item's id and its collection's name may not be empty.")
            );
        }
        if [scope, collection, id].iter().any(|part| part.len() > MAX_PART_BYTES) {
            return Err(ErrorKind::InvalidId
                .because("An item's id, collection and scope may each be at most 4,096 bytes long."));
        }
        Ok(Self { scope: scope.to_owned(), collection: collection.to_owned(), id: id.to_owned() })
    }

    /// What the ids of all records with these leading parts (scope, collection, item) start with.
    pub fn record_prefix(parts: &[&str]) -> String {
        parts.iter().fold(String::from("~"), |prefix, part| prefix + &escape(part) + ":")
    }

    /// The same item in another scope.
    pub fn in_scope(&self, scope: &str) -> Self {
        Self { scope: scope.to_owned(), ..self.clone() }
    }

    pub fn record_id(&self, name: &str) -> String {
        Self::record_prefix(&[&self.scope, &self.collection, &self.id]) + name
    }

    /// Starts a JSON object that names the item.
    pub fn describe(&self) -> ObjectWriter {
        let mut out = ObjectWriter::default();
        out.string("collection", &self.collection).string("scope", &self.scope).string("id", &self.id);
        out
    }

    /// Sorts by id within a collection and scope.
    pub fn key(&self) -> Bytes {
        Self::key_of(&self.collection, &self.scope, &self.id)
    }

    pub fn key_of(collection: &str, scope: &str, id: &str) -> Bytes {
        Encoder::with_capacity(collection.len() + scope.len() + id.len() + 2)
            .text(collection)
            .text(scope)
            .raw(id.as_bytes())
            .finish()
    }

    pub fn from_key(key: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(key);
        let (collection, scope) = (input.text()?.to_owned(), input.text()?.to_owned());
        Ok(Self { scope, collection, id: text(input.rest())?.to_owned() })
    }
}

fn escape(part: &str) -> String {
    part.replace('%', "%25").replace(':', "%3A")
}

/// Only the one spelling that [`escape`] gives is accepted, so that an item has a single prefix.
fn unescape(part: &str) -> Option<String> {
    let mut pieces = part.split('%');
    let mut plain = pieces.next()?.to_owned();
    for piece in pieces {
        let (code, rest) = piece.split_at_checked(2)?;
        plain.push(match code {
            "25" => '%',
            "3A" => ':',
            _ => return None,
        });
        plain.push_str(rest);
    }
    Some(plain)
}

/// A document id of the form `~scope:collection:item:name`.
#[derive(Clone, Debug)]
pub struct RecordId {
    pub item: ItemId,
    pub name: Name,
}

impl RecordId {
    /// `None` for the id of a plain document.
    pub fn parse(id: &str) -> Option<Self> {
        let parts: Vec<&str> = id.strip_prefix('~')?.splitn(4, ':').gather();
        let [scope, collection, item, name] = parts[..] else { return None };
        let (digits, length) = name.strip_prefix(BLOB).map_or((name, 32), |digits| (digits, 64));
        let is_name =
            digits.len() == length && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        if !is_name || collection.is_empty() || item.is_empty() {
            return None;
        }
        let item = ItemId { scope: unescape(scope)?, collection: unescape(collection)?, id: unescape(item)? };
        Some(Self { item, name: name.into() })
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.item.record_id(&self.name))
    }
}

/// One record of an item. The order breaks ties: by `_id`, then by `_rev`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKey {
    pub name: Name,
    pub rev: Rev,
}

impl RecordKey {
    pub fn new(name: [u8; 16]) -> Self {
        Self { name: hex::encode(name).into(), rev: Rev::from_digest(1, name) }
    }

    /// A new key that sorts after this one, unless this one is among the very last.
    pub fn after(&self, host: &dyn Host) -> Self {
        let number = u128::from_str_radix(&self.name, 16).unwrap_or(0);
        Self::new(number.wrapping_add(u128::from(host.random_u64()) + 1).to_be_bytes())
    }

    /// Every device gives one file the same key, so it is stored once and never conflicts.
    pub fn for_blob(content: &ContentKey) -> Self {
        let digest = content.0.first_chunk().copied().unwrap_or_default();
        Self { name: format!("{BLOB}{}", hex::encode(&content.0)).into(), rev: Rev::from_digest(1, digest) }
    }

    /// A key for a blob that says nothing of its content. It sorts after that of a rival.
    pub fn for_nameless_blob(rival: Option<&Self>, host: &dyn Host) -> Self {
        let rival = rival.and_then(|rival| Some(Self::new(*rival.blob()?.0.first_chunk()?)));
        let start = rival.map_or_else(|| Self::new(host.random()), |rival| rival.after(host));
        Self { name: format!("{BLOB}{}{}", start.name, Self::new(host.random()).name).into(), ..start }
    }

    /// The hash in the record's name, if it is a blob. Its body may state another.
    pub fn blob(&self) -> Option<ContentKey> {
        ContentKey::parse(self.name.strip_prefix(BLOB)?)
    }

    pub fn encode(&self, out: &mut Encoder) {
        self.rev.encode(out.text(&self.name));
    }

    pub fn decode(input: &mut Decoder) -> Result<Self> {
        Ok(Self { name: input.text()?.into(), rev: Rev::decode(input)? })
    }
}

/// The blobs that hold the file with this entry, in order. There are none if the entry is malformed.
pub fn blobs_of(file: &Json) -> Vec<ContentKey> {
    let names = match file.get("pieces") {
        Some(pieces) => {
            pieces.as_array().filter(|pieces| pieces.len() <= MAX_FILE_BYTES.div_ceil(PIECE_BYTES))
        }
        None => file.get("blob").map(std::slice::from_ref),
    };
    let keys = names.unwrap_or_default().iter().map(|name| ContentKey::parse(name.as_str()?));
    keys.gather::<Option<_>>().unwrap_or_default()
}

pub fn attached_blobs(op: &Op) -> Vec<ContentKey> {
    op.attached_file().map(blobs_of).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn record_ids_round_trip_and_all_others_are_plain() {
        let name = "0123456789abcdef".repeat(2);
        let item = ItemId::new("a:b", "%3A", "x%:").unwrap();
        assert_eq!(item.record_id(&name), format!("~a%3Ab:%253A:x%25%3A:{name}"));
        assert_eq!(RecordId::parse(&item.record_id(&name)).unwrap().item, item);
        for prefix in ["~::x:", "~:c::", "~:c:%41:", "~:c:%3a:", "~:c:x:y:", ":c:x:", "~:c:x:blob-"] {
            assert!(RecordId::parse(&format!("{prefix}{name}")).is_none(), "{prefix}");
        }
        assert!(RecordId::parse(&format!("~:c:x:{}", name.to_uppercase())).is_none());
    }
}
