//! A document's JSON in parts, so that its files can be written out a piece at a time.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::content::{Content, ContentKey};
use super::wire::Document;
use crate::error::Result;
use crate::store::Snapshot;

/// How an attachment ends that has been given no bytes. No string can hold this, since its quotes would be escaped.
const EMPTY_DATA: &str = r#""data":""}"#;

#[derive(Clone)]
pub enum Part {
    Text(String),
    /// It stands for its base64.
    Piece(ContentKey),
}

impl Part {
    pub fn write(&self, snapshot: &Snapshot, out: &mut String) -> Result<()> {
        match self {
            Self::Text(text) => out.push_str(text),
            Self::Piece(piece) => BASE64_STANDARD.encode_string(piece.read_unless_freed(snapshot)?, out),
        }
        Ok(())
    }
}

impl Document {
    /// The parts of [`Document::to_json`] with the data of these files, last first. One that was freed is a stub.
    pub fn to_parts(&self, snapshot: &Snapshot, files: &[ContentKey]) -> Result<Vec<Part>> {
        let mut outline = Self { contents: Vec::new(), ..self.clone() };
        for key in self.body.content_keys() {
            if files.contains(key) && key.is_stored(snapshot)? {
                outline.contents.push(Content::held(key.clone(), 0));
            }
        }
        let (mut text, mut parts) = (outline.to_json()?, Vec::new());
        // The attachments come after the fields, which may hold anything.
        for file in outline.contents.iter().rev() {
            let Some(start) = text.rfind(EMPTY_DATA) else { break };
            parts.push(Part::Text(text.split_off(start + EMPTY_DATA.len() - 2)));
            parts.extend(file.key.pieces(snapshot)?.into_iter().rev().map(Part::Piece));
        }
        parts.push(Part::Text(text));
        Ok(parts)
    }
}
