//! What a revision says about one attached file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use md5::{Digest, Md5};

use super::content::{Content, ContentKey};
use crate::codec::{Decoder, Encoder};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Members, ObjectWriter};

#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub name: String,
    pub content_type: String,
    pub length: u64,
    /// The generation that added the file. Peers that have that revision need not be sent it again.
    pub revpos: u64,
    pub digest: String,
    /// `None` while the bytes are not on this device.
    pub content: Option<ContentKey>,
}

pub(super) fn digest_text(md5: &[u8]) -> String {
    format!("md5-{}", BASE64_STANDARD.encode(md5))
}

impl Attachment {
    pub fn new(name: &str, content_type: &str, content: &Content) -> Result<Self> {
        let mut attachment = Self::stub(name, content_type)?;
        attachment.length = content.length();
        attachment.digest = match &content.spooled {
            Some(spooled) => spooled.digest.clone(),
            None => digest_text(&Md5::digest(&content.bytes)),
        };
        attachment.content = Some(content.key.clone());
        Ok(attachment)
    }

    pub fn stub(name: &str, content_type: &str) -> Result<Self> {
        if name.is_empty() || name.starts_with('_') {
            let message =
                format!("Illegal attachment name `{name}`: it may not be empty or start with an underscore.");
            return Err(ErrorKind::BadRequest.because(message));
        }
        let content_type = if content_type.is_empty() { "application/octet-stream" } else { content_type };
        let (name, content_type) = (name.to_owned(), content_type.to_owned());
        Ok(Self { name, content_type, length: 0, revpos: 0, digest: String::new(), content: None })
    }

    /// Reads a member of `_attachments`: a stub, or a file with its data.
    pub fn parse(name: &str, json: &str) -> Result<(Self, Option<Content>)> {
        let invalid = |fault| ErrorKind::BadRequest.because(format!("The attachment `{name}` {fault}."));
        let members = Members::parse(json).map_err(|_| invalid("must be an object"))?;
        let number = |member| members.get(member).and_then(|text| text.parse().ok()).unwrap_or(0);
        let content_type = members.string("content_type").unwrap_or_default();
        let content = match members.string("data") {
            Some(data) => {
                let bytes =
                    BASE64_STANDARD.decode(&*data).map_err(|_| invalid("has data that is not base64"))?;
                Some(Content::new(bytes.into())?)
            }
            None if members.get("stub") == Some("true") => None,
            None => return Err(invalid("has no data")),
        };
        let attachment = match &content {
            Some(content) => Self::new(name, &content_type, content)?,
            None => Self {
                length: number("length"),
                digest: members.string("digest").unwrap_or_default().into_owned(),
                ..Self::stub(name, &content_type)?
            },
        };
        Ok((Self { revpos: number("revpos"), ..attachment }, content))
    }

    /// Whether this stub, of a later revision, stands for the file `earlier`.
    ///
    /// Digests alone will not do: CouchDB computes its own, over gzip, for text.
    pub fn continues(&self, earlier: &Self) -> bool {
        let same_position = self.revpos > 0 && (self.revpos, self.length) == (earlier.revpos, earlier.length);
        self.name == earlier.name && (same_position || self.digest == earlier.digest)
    }

    pub fn missing_stub(&self, id: &str) -> Error {
        ErrorKind::MissingStub
            .because(format!("The attachment `{}` of `{id}` has no data on this device.", self.name))
    }

    pub fn to_json(&self, data: Option<&Bytes>) -> String {
        let mut out = ObjectWriter::with_capacity(data.map_or(0, |data| data.len() / 3 * 4) + 256);
        out.string("content_type", &self.content_type).string("digest", &self.digest);
        if data.is_none() {
            out.number("length", self.length);
        }
        out.number("revpos", self.revpos);
        match data {
            Some(data) => {
                let text = out.member("data");
                text.push('"');
                BASE64_STANDARD.encode_string(data, text);
                text.push('"');
            }
            None => _ = out.flag("stub", true),
        }
        out.finish()
    }

    pub fn encode(&self, out: &mut Encoder) {
        out.text(&self.name)
            .text(&self.content_type)
            .number(self.length)
            .number(self.revpos)
            .text(&self.digest);
        out.bytes(self.content.as_ref().map_or(&[], |key| &key.0));
    }

    pub fn decode(input: &mut Decoder) -> Result<Self> {
        Ok(Self {
            name: input.text()?.to_owned(),
            content_type: input.text()?.to_owned(),
            length: input.number()?,
            revpos: input.number()?,
            digest: input.text()?.to_owned(),
            content: Some(input.bytes()?).filter(|key| !key.is_empty()).map(ContentKey),
        })
    }
}
