//! When an item was first and last changed, and with what `meta`.

use bytes::Bytes;

use super::history::History;
use crate::codec::{Decoder, Encoder, text};
use crate::crdt::format::MAX_AT;
use crate::crdt::format::dense::Digest;
use crate::error::Result;
use crate::json::{Json, ObjectWriter};

/// It goes by the order of the fold, and passes over derived changes. With no others, the times are 0.
#[derive(Clone, Default, PartialEq)]
pub struct Authorship {
    created_at: u64,
    updated_at: u64,
    /// The JSON of the last change's, or nothing.
    meta: Bytes,
}

impl Authorship {
    /// That of a history's sealed fold, and of the changes after it whose first and last are `ends`.
    pub(super) fn of(history: &History, ends: Option<[usize; 2]>) -> Self {
        let sealed = history.sealed_fold().map(|sealed| sealed.authorship.clone()).unwrap_or_default();
        let Some([first, last]) = ends.map(|ends| ends.map(|end| history.change(end))) else { return sealed };
        Self {
            created_at: if sealed.created_at > 0 { sealed.created_at } else { first.at },
            updated_at: last.at,
            meta: last.meta.as_ref().map(Json::to_text).unwrap_or_default().into(),
        }
    }

    /// Goes on with changes that have seen all the earlier ones.
    pub(super) fn extend(&mut self, digest: &Digest) {
        if let Some([first, last]) = digest.times {
            self.created_at = if self.created_at > 0 { self.created_at } else { first };
            self.updated_at = last;
            self.meta = digest.meta.as_ref().map(Json::to_text).unwrap_or_default().into();
        }
    }

    pub fn encode(&self, out: &mut Encoder) {
        out.number(self.created_at).difference(self.updated_at, self.created_at).bytes(&self.meta);
    }

    pub fn decode(input: &mut Decoder) -> Result<Self> {
        let created_at = input.number()?;
        Ok(Self { created_at, updated_at: input.offset_from(created_at, MAX_AT)?, meta: input.bytes()? })
    }

    /// `{ createdAt, updatedAt, meta }`.
    pub fn to_json(&self) -> Result<String> {
        let mut out = ObjectWriter::default();
        out.number("createdAt", self.created_at).number("updatedAt", self.updated_at);
        if !self.meta.is_empty() {
            out.raw("meta", text(&self.meta)?);
        }
        Ok(out.finish())
    }
}
