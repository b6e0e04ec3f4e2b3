//! A document as it travels between users, peers and the database: checked and taken apart.

use super::attachment::Attachment;
use super::body::Body;
use super::content::Content;
use super::id::check_id;
use super::rev::Rev;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{self, Json, Members, ObjectWriter};

const MAX_FIELDS_BYTES: usize = 64 << 20;

#[derive(Clone, Default)]
pub struct Document {
    /// Empty if none was given.
    pub id: String,
    /// Its `_rev`, then any ancestors that `_revisions` names.
    pub path: Vec<Rev>,
    pub deleted: bool,
    pub body: Body,
    /// The bytes of the attachments that came with data.
    pub contents: Vec<Content>,
    /// For a record that came encrypted, the id of the key that opened it. Otherwise 0.
    pub key_id: u64,
}

fn wrong_type(member: &str, expected: &str) -> Error {
    ErrorKind::DocValidation.because(format!("The member `{member}` must be {expected}."))
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        if !text.trim_start().starts_with('{') {
            return Err(ErrorKind::BadRequest.because("A document must be a JSON object."));
        }
        Self::from_members(&Members::parse(text)?)
    }

    pub fn from_members(members: &Members) -> Result<Self> {
        let mut document = Self::default();
        let size = members.0.iter().filter(|member| member.0 != "_attachments");
        let mut fields =
            ObjectWriter::with_capacity(size.map(|(name, value)| name.len() + value.len() + 4).sum());
        let (mut attachments, mut history) = (Vec::new(), None);
        for (name, value) in &members.0 {
            match &**name {
                "_id" => {
                    let not_text = || ErrorKind::InvalidId.because("The `_id` must be a string.");
                    document.id = json::string(value).ok_or_else(not_text)?.into_owned();
                    check_id(&document.id)?;
                }
                "_rev" if *value == "null" => {}
                "_rev" => document.path = vec![Rev::parse(&json::string(value).unwrap_or((*value).into()))?],
                "_revisions" => history = Some(parse_revisions(value)?),
                "_deleted" => {
                    document.deleted = value.parse().map_err(|_| wrong_type(name, "true or false"))?
                }
                "_attachments" => attachments = document.parse_attachments(value)?,
                // What a read adds, so that its result can be written back.
                "_conflicts" | "_deleted_conflicts" | "_revs_info" | "_local_seq" => {}
                _ if name.starts_with('_') && !is_stored_by_couchdb(name) => {
                    let message = format!(
                        "Bad special document member: `{name}`. Names that start with `_` are reserved."
                    );
                    return Err(ErrorKind::DocValidation.because(message));
                }
                _ => _ = fields.raw(name, value),
            }
        }
        document.path = history.unwrap_or(document.path);
        document.body = Body::new(fields.finish(), attachments);
        if document.body.size() > MAX_FIELDS_BYTES {
            return Err(
                ErrorKind::TooLarge.because("A document may be at most 64 MB, without its attachments.")
            );
        }
        Ok(document)
    }

    pub fn rev(&self) -> Option<&Rev> {
        self.path.first()
    }

    /// The JSON for `new_edits: false`. Attachments whose bytes are not in `contents` are stubs.
    pub fn to_json(&self) -> Result<String> {
        let mut out = ObjectWriter::with_capacity(self.id.len() + self.body.size() + 128);
        out.string("_id", &self.id);
        if let Some(rev) = self.rev() {
            out.string("_rev", &rev.to_string());
        }
        if self.path.len() > 1 {
            out.raw("_revisions", &revisions_json(self.path.iter()));
        }
        if self.deleted {
            out.flag("_deleted", true);
        }
        self.body.write(&mut out, &self.contents)?;
        Ok(out.finish())
    }

    fn parse_attachments(&mut self, text: &str) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for (name, value) in Members::parse(text).map_err(|_| wrong_type("_attachments", "an object"))?.0 {
            let (attachment, content) = Attachment::parse(&name, value)?;
            attachments.push(attachment);
            self.contents.extend(content);
        }
        Ok(attachments)
    }
}

fn is_stored_by_couchdb(name: &str) -> bool {
    let suffixes = ["id", "state", "state_time", "state_reason", "stats"];
    name == "_access" || name.strip_prefix("_replication_").is_some_and(|suffix| suffixes.contains(&suffix))
}

/// The `_revisions` of a history that is given newest first.
pub(super) fn revisions_json<'a>(path: impl Iterator<Item = &'a Rev>) -> String {
    let mut path = path.peekable();
    let start = path.peek().map_or(0, |rev| rev.generation);
    let ids = json::array(path.map(|rev| json::quote(&rev.hash_text())));
    ObjectWriter::default().number("start", start).raw("ids", &ids).finish()
}

fn parse_revisions(text: &str) -> Result<Vec<Rev>> {
    let wrong = || wrong_type("_revisions", "`{ start, ids }`, with no more ids than generations");
    let revisions = Json::parse(text)?;
    let start = revisions.get("start").and_then(Json::as_u64).ok_or_else(wrong)?;
    let hashes =
        revisions.get("ids").and_then(Json::as_array).filter(|ids| !ids.is_empty()).ok_or_else(wrong)?;
    let mut path = Vec::with_capacity(hashes.len());
    for (step, hash) in hashes.iter().enumerate() {
        let generation = start.checked_sub(step as u64).ok_or_else(wrong)?;
        path.push(Rev::from_parts(generation, hash.as_str().ok_or_else(wrong)?)?);
    }
    Ok(path)
}
