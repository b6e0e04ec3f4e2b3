//! Revision ids, parsed and ordered as CouchDB does.

use std::fmt;

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use crate::codec::{Decoder, Encoder};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{self, Json};

/// The part of a digest that `salted` leaves alone, so that it still proves the parent and the body.
const UNSALTED_BYTES: usize = 10;

/// The derived order is CouchDB's: by generation as a number, then by the bytes of the hash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rev {
    pub generation: u64,
    /// 32 hex digits are held as their 16 bytes; any other text as it is.
    hash: Bytes,
}

fn invalid(text: &str) -> Error {
    ErrorKind::BadRequest.because(format!("Invalid rev format: {text}"))
}

impl Rev {
    pub fn parse(text: &str) -> Result<Self> {
        let (generation, hash) = text.split_once('-').ok_or_else(|| invalid(text))?;
        Self::from_parts(generation.parse().map_err(|_| invalid(text))?, hash)
    }

    pub fn from_parts(generation: u64, hash: &str) -> Result<Self> {
        // Far above any real history, and low enough that every successor is a safe JavaScript integer.
        if generation >= 1 << 52 {
            return Err(invalid("the generation is too high"));
        }
        if hash.len() != 32 {
            return Ok(Self { generation, hash: Bytes::copy_from_slice(hash.as_bytes()) });
        }
        let mut digest = [0; 16];
        hex::decode_to_slice(hash, &mut digest).map_err(|_| invalid(hash))?;
        Ok(Self::from_digest(generation, digest))
    }

    pub fn from_digest(generation: u64, digest: [u8; 16]) -> Self {
        Self { generation, hash: Bytes::copy_from_slice(&digest) }
    }

    /// A revision that differs from this one, and from what any other salt makes of it.
    pub fn salted(&self, salt: &[u8]) -> Self {
        let mut hash = self.hash.to_vec();
        let noise = xxh64(salt, xxh64(&hash, 0)).to_le_bytes();
        hash.iter_mut().skip(UNSALTED_BYTES).zip(noise).for_each(|(byte, noise)| *byte ^= noise);
        Self { generation: self.generation, hash: hash.into() }
    }

    /// Whether the two are equal, but for a salt.
    pub fn has_digest_of(&self, other: &Self) -> bool {
        self.generation == other.generation
            && self.hash.get(..UNSALTED_BYTES) == other.hash.get(..UNSALTED_BYTES)
    }

    /// The same hash in another generation.
    pub fn in_generation(&self, generation: u64) -> Self {
        Self { generation, hash: self.hash.clone() }
    }

    pub fn hash_text(&self) -> String {
        self.spell_hash(&mut [0; 32]).to_owned()
    }

    fn spell_hash<'a>(&'a self, digits: &'a mut [u8; 32]) -> &'a str {
        let is_digest = hex::encode_to_slice(&self.hash, digits).is_ok();
        std::str::from_utf8(if is_digest { digits } else { &self.hash }).unwrap_or_default()
    }

    /// Appends it as a JSON string.
    pub fn write_json(&self, out: &mut String) {
        let mut digits = [0; 32];
        if hex::encode_to_slice(&self.hash, &mut digits).is_err() {
            return json::push_quoted(out, &self.to_string());
        }
        out.push('"');
        Json::Number(self.generation as f64).write(out);
        out.push('-');
        out.push_str(std::str::from_utf8(&digits).unwrap_or_default());
        out.push('"');
    }

    pub fn encode(&self, out: &mut Encoder) {
        out.number(self.generation).bytes(&self.hash);
    }

    pub fn decode(input: &mut Decoder) -> Result<Self> {
        Ok(Self { generation: input.number()?, hash: input.bytes()? })
    }
}

/// The revisions as a JSON array.
pub fn rev_list<'a>(revs: impl IntoIterator<Item = &'a Rev>) -> String {
    let mut out = String::new();
    json::push_array(&mut out, revs, |out, rev| rev.write_json(out));
    out
}

impl fmt::Display for Rev {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.generation, self.spell_hash(&mut [0; 32]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalises_as_couchdb_does() {
        let shown = |text: &str| Rev::parse(text).unwrap().to_string();
        assert_eq!(shown("01-a"), "1-a");
        assert_eq!(shown("1-a-b"), "1-a-b");
        assert_eq!(shown("1-ABC"), "1-ABC");
        assert_eq!(shown(&format!("1-{}", "AB".repeat(16))), format!("1-{}", "ab".repeat(16)));
        assert_eq!(shown("1-aaaaaaaaaaaaaaaa"), format!("1-{}", "61".repeat(16)));
        for bad in ["", "1", "x-a", "-a", &format!("1-{}", "z".repeat(32)), "99999999999999999999-a"] {
            assert!(Rev::parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn orders_by_number_then_by_decoded_bytes() {
        let rev = |text: &str| Rev::parse(text).unwrap();
        assert!(rev("10-a") > rev("9-b"));
        assert!(rev(&format!("1-{}", "f".repeat(32))) > rev("1-z"));
    }
}
