//! Files on items. The item lists them as values, and blob records hold their bytes: one for a small file, and one for
//! each piece of a large one.

use super::edit::{Edit, EditKind, fields};
use super::encryption::is_required;
use super::id::{ItemId, RecordKey, attached_blobs, blobs_of};
use super::item::{Item, Record};
use super::payload::{Payload, with_hash};
use super::storage::Items;
use crate::collections::Gather;
use crate::crdt::fold::{History, Reader, State};
use crate::crdt::format::{ATTACHMENTS, Action, Kind, Name, Op, Segment};
use crate::documents::{Attachment, Body, Content, ContentKey, MAX_WHOLE_BYTES, PIECE_BYTES, Rev};
use crate::error::{ErrorKind, Result};
use crate::host::Host;
use crate::json::{Json, Members};
use crate::store::Snapshot;

/// An attachment, with the id and revision of the document that has it.
pub struct FileSource {
    pub id: String,
    pub rev: Rev,
    pub attachment: Attachment,
    /// The file that it must hold, if it is a blob.
    pub blob: Option<ContentKey>,
}

impl FileSource {
    /// Whether it is a blob that is not named by its hash, as no encrypted one is.
    pub fn is_nameless(&self) -> bool {
        self.blob.as_ref().is_some_and(|blob| !self.id.ends_with(&*RecordKey::for_blob(blob).name))
    }
}

/// The item with one of its files replaced or removed.
pub(super) fn with_file(history: &History, state: &State, name: &str, file: Option<Json>) -> Result<Json> {
    let mut item = fields(Some(Reader::new(history).value(&state.root).into_owned()))?;
    let mut files =
        item.take(ATTACHMENTS).and_then(|files| files.as_object().map(<[_]>::to_vec)).unwrap_or_default();
    files.retain(|(other, _)| other != name);
    files.extend(file.map(|file| (name.to_owned(), file)));
    if let Json::Object(members) = &mut item {
        members.push((ATTACHMENTS.to_owned(), Json::Object(files)));
    }
    Ok(item)
}

pub(super) fn file_value(content_type: &str, content: &Content) -> Json {
    let digits = |key: &ContentKey| Json::String(hex::encode(&key.0));
    let mut members = vec![
        ("blob".to_owned(), digits(&content.key)),
        ("type".to_owned(), content_type.into()),
        ("length".to_owned(), Json::Number(content.length() as f64)),
    ];
    if let Some(spooled) = &content.spooled {
        members.push(("pieces".to_owned(), Json::Array(spooled.pieces.iter().map(digits).gather())));
    }
    Json::Object(members)
}

/// Refuses to list a file that could never be read, as a stub of a plain document's attachment would be.
pub(super) fn check_listed(op: &Op, edit: &Edit) -> Result<()> {
    let [Segment::Member(first), rest @ ..] = &op.path[..] else { return Ok(()) };
    let is_sound = match (rest, &op.action) {
        _ if &**first != ATTACHMENTS || matches!(edit.kind, EditKind::Cancel(_) | EditKind::Restore(_)) => {
            true
        }
        (_, Action::Del) | ([], Action::Make(Kind::Object) | Action::Set(Some(Json::Null))) => true,
        _ => !attached_blobs(op).is_empty(),
    };
    let fault =
        "lists a file in `_attachments` that no item has. Leave that out, and add files with `putAttachment`";
    if is_sound { Ok(()) } else { Err(edit.failure(ErrorKind::MissingStub, fault)) }
}

/// Gives the item the blobs of a file that it lists: new ones, or copies of another item's.
pub(super) fn add_blobs(
    snapshot: &Snapshot,
    item: &mut Item,
    file: &Json,
    edit: &Edit,
    host: &dyn Host,
) -> Result<()> {
    let (blobs, mut rest) = (blobs_of(file), file.get("length").and_then(Json::as_u64).unwrap_or(0));
    for blob in &blobs {
        let length = if blobs.len() > 1 { rest.min(PIECE_BYTES as u64) } else { rest };
        rest -= length;
        let held = item.blob(blob).map(|(key, data)| (key.clone(), data.content.is_some()));
        let content = match (&held, &edit.kind) {
            (Some((_, true)), _) => continue,
            (_, EditKind::Attach { content, .. }) if content.key == *blob => Some(content.clone()),
            _ if !blob.is_stored(snapshot)? => match held {
                // Its bytes are on a server.
                Some(_) => continue,
                None => {
                    return Err(
                        edit.failure(ErrorKind::MissingStub, "names a file that is not on this device")
                    );
                }
            },
            // A large file is not read just for a digest, which servers work out themselves.
            _ if blobs.len() > 1 || length > MAX_WHOLE_BYTES as u64 => None,
            _ => Some(blob.read(snapshot)?),
        };
        let data = match &content {
            Some(content) => Attachment::new("data", "", content)?,
            None => Attachment { length, content: Some(blob.clone()), ..Attachment::stub("data", "")? },
        };
        item.unsaved.contents.extend(content);
        match held {
            Some((key, _)) => item.set_blob_content(&key, Some(blob)),
            None => {
                let body = Body::new("{}".to_owned(), vec![Attachment { revpos: 1, ..data }]);
                // A server could otherwise offer a blob of that name, and see whether this device asks for it.
                let (key, body) = match is_required(snapshot)? {
                    true => (RecordKey::for_nameless_blob(None, host), with_hash(&body, blob)),
                    false => (RecordKey::for_blob(blob), body),
                };
                item.add(key, Record::new(body, Payload::Blob(blob.clone())));
            }
        }
    }
    Ok(())
}

/// The type of one of an item's files, and its blobs in order.
pub fn find(
    items: &Items,
    snapshot: &Snapshot,
    id: &ItemId,
    name: &str,
    version: Option<&[Name]>,
) -> Result<(String, Vec<FileSource>)> {
    let missing = || ErrorKind::NotFound.because(format!("The item `{}` has no file `{name}`.", id.id));
    let item = items.get(snapshot, id, version)?.ok_or_else(missing)?;
    let files = Json::parse(Members::parse(&item)?.get(ATTACHMENTS).ok_or_else(missing)?)?;
    let file = files.get(name).ok_or_else(missing)?;
    let blobs = Some(blobs_of(file)).filter(|blobs| !blobs.is_empty()).ok_or_else(missing)?;
    // A device that left a file on the server cannot forward it, so it may be only in a scope that the item has left.
    let mut copies = vec![id.clone()];
    copies.extend(
        items
            .inspect_sealed(snapshot, id, |item| item.other_scopes())?
            .iter()
            .map(|scope| id.in_scope(scope)),
    );
    let mut sources = Vec::new();
    for blob in &blobs {
        for id in &copies {
            let found = items.inspect_sealed(snapshot, id, |item| {
                let (key, data) = item.blob(blob).filter(|(key, _)| !item.records[*key].is_doomed())?;
                Some(FileSource {
                    id: id.record_id(&key.name),
                    rev: key.rev.clone(),
                    attachment: data.clone(),
                    blob: Some(blob.clone()),
                })
            })?;
            if let Some(source) = found {
                sources.push(source);
                break;
            }
        }
    }
    if sources.len() < blobs.len() {
        return Err(ErrorKind::NotFound
            .because(format!("The file `{name}` has not arrived yet, or was removed and trimmed.")));
    }
    let length = sources.iter().fold(0, |sum, source| source.attachment.length.saturating_add(sum));
    if blobs.len() > 1 && file.get("length").and_then(Json::as_u64) != Some(length) {
        return Err(ErrorKind::NotFound.because(format!("The pieces of `{name}` do not add up to it.")));
    }
    Ok((file.get("type").and_then(Json::as_str).unwrap_or_default().to_owned(), sources))
}
