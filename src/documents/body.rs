//! The content of one revision.

use bytes::Bytes;
use md5::{Digest, Md5};

use super::attachment::Attachment;
use super::content::{Content, ContentKey};
use super::rev::Rev;
use crate::codec::{Decoder, Encoder, text};
use crate::collections::Gather;
use crate::error::Result;
use crate::json::ObjectWriter;
use crate::store::{Snapshot, Transaction};

#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    /// A JSON object of the user's members, each value as it was received.
    fields: Bytes,
    pub attachments: Vec<Attachment>,
}

impl Default for Body {
    fn default() -> Self {
        Self { fields: Bytes::from_static(b"{}"), attachments: Vec::new() }
    }
}

impl Body {
    pub fn new(fields: String, attachments: Vec<Attachment>) -> Self {
        Self { fields: fields.into(), attachments }
    }

    pub fn from_bytes(fields: Bytes) -> Self {
        Self { fields, attachments: Vec::new() }
    }

    pub fn fields(&self) -> Result<&str> {
        text(&self.fields)
    }

    /// Part of the fields' text, sharing its memory.
    pub fn slice(&self, part: &str) -> Bytes {
        self.fields.slice_ref(part.as_bytes())
    }

    /// The size of the fields, without files.
    pub fn size(&self) -> usize {
        self.fields.len()
    }

    pub fn attachment(&self, name: &str) -> Option<&Attachment> {
        self.attachments.iter().find(|attachment| attachment.name == name)
    }

    pub fn content_keys(&self) -> impl Iterator<Item = &ContentKey> {
        self.attachments.iter().filter_map(|attachment| attachment.content.as_ref())
    }

    /// Those of its files that are on this device.
    pub fn read_files(&self, snapshot: &Snapshot) -> Result<Vec<Content>> {
        Content::read_all(snapshot, self.content_keys().cloned().gather())
    }

    /// Takes hold of the body's files, first storing those given in `contents`.
    pub fn hold_files(&self, transaction: &mut Transaction, contents: &[Content]) -> Result<()> {
        for key in self.content_keys() {
            if let Some(content) = contents.iter().find(|content| content.key == *key) {
                content.store(transaction)?;
            }
            key.hold(transaction)?;
        }
        Ok(())
    }

    pub fn release_files(&self, transaction: &mut Transaction) -> Result<()> {
        for key in self.content_keys() {
            key.release(transaction)?;
        }
        Ok(())
    }

    /// The revision that this body gets as a child of `parent`. The same edit gets the same one everywhere,
    /// so making it twice is no conflict. An edit that changes a number must therefore be salted.
    pub fn rev_after(&self, parent: Option<&Rev>, deleted: bool) -> Rev {
        let mut prefix = Encoder::with_capacity(32);
        prefix.flag(deleted).flag(parent.is_some());
        if let Some(parent) = parent {
            parent.encode(&mut prefix);
        }
        prefix.count(self.attachments.len());
        for attachment in &self.attachments {
            prefix.text(&attachment.name).text(&attachment.content_type);
            prefix.bytes(attachment.content.as_ref().map_or(attachment.digest.as_bytes(), |key| &key.0));
        }
        let digest = Md5::new().chain_update(prefix.written()).chain_update(&self.fields).finalize();
        Rev::from_digest(parent.map_or(1, |parent| parent.generation + 1), digest.into())
    }

    /// Adds the fields and `_attachments` to a document, with the data of the files that are in `contents`.
    pub fn write(&self, out: &mut ObjectWriter, contents: &[Content]) -> Result<()> {
        out.extend(self.fields()?);
        if !self.attachments.is_empty() {
            let mut attachments = ObjectWriter::default();
            for attachment in &self.attachments {
                let content =
                    contents.iter().find(|content| attachment.content.as_ref() == Some(&content.key));
                attachments.raw(&attachment.name, &attachment.to_json(content.map(|content| &content.bytes)));
            }
            out.raw("_attachments", &attachments.finish());
        }
        Ok(())
    }

    pub fn to_bytes(&self) -> Bytes {
        let mut out = Encoder::with_capacity(self.size() + 8);
        self.encode(&mut out);
        out.finish()
    }

    pub fn encode(&self, out: &mut Encoder) {
        out.bytes(&self.fields).count(self.attachments.len());
        self.attachments.iter().for_each(|attachment| attachment.encode(out));
    }

    pub fn decode(input: &mut Decoder) -> Result<Self> {
        Ok(Self { fields: input.bytes()?, attachments: input.list(Attachment::decode)? })
    }
}
