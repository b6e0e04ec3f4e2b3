//! Files on items. The item lists them as values, and a blob record holds the bytes of each.

use super::edit::{Edit, EditKind, fields};
use super::id::{ItemId, RecordKey, attached_file};
use super::item::{Item, Record};
use super::payload::Payload;
use super::storage::Items;
use crate::collections::Gather;
use crate::crdt::fold::{History, Reader, State};
use crate::crdt::format::{ATTACHMENTS, Action, Kind, Name, Op, Segment};
use crate::documents::{Attachment, Body, Content, ContentKey, Rev};
use crate::error::{ErrorKind, Result};
use crate::json::{Json, Members};
use crate::store::Snapshot;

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
    let blob = Json::String(hex::encode(&content.key.0));
    let members =
        [("blob", blob), ("type", content_type.into()), ("length", Json::Number(content.bytes.len() as f64))];
    Json::Object(members.into_iter().map(|(name, value)| (name.to_owned(), value)).gather())
}

/// Refuses to list a file that could never be read, as a stub of a plain document's attachment would be.
pub(super) fn check_listed(op: &Op, edit: &Edit) -> Result<()> {
    let [Segment::Member(first), rest @ ..] = &op.path[..] else { return Ok(()) };
    let is_sound = match (rest, &op.action) {
        _ if &**first != ATTACHMENTS || matches!(edit.kind, EditKind::Cancel(_) | EditKind::Restore(_)) => {
            true
        }
        (_, Action::Del) | ([], Action::Make(Kind::Object) | Action::Set(Some(Json::Null))) => true,
        _ => attached_file(op).is_some(),
    };
    let fault =
        "lists a file in `_attachments` that no item has. Leave that out, and add files with `putAttachment`";
    if is_sound { Ok(()) } else { Err(edit.failure(ErrorKind::MissingStub, fault)) }
}

/// Gives the item a blob for a file that it names: a new one, or one copied from another item.
pub(super) fn add_blob(snapshot: &Snapshot, item: &mut Item, file: ContentKey, edit: &Edit) -> Result<()> {
    let key = RecordKey::for_blob(&file);
    if item.records.contains_key(&key) {
        return Ok(());
    }
    let content = match &edit.kind {
        EditKind::Attach { content, .. } => content.clone(),
        _ if file.is_stored(snapshot)? => file.read(snapshot)?,
        _ => return Err(edit.failure(ErrorKind::MissingStub, "names a file that is not on this device")),
    };
    let data = Attachment { revpos: 1, ..Attachment::new("data", "", &content)? };
    item.unsaved.contents.push(content);
    item.add(key, Record::new(Body::new("{}".to_owned(), vec![data]), Payload::Blob));
    Ok(())
}

/// The blob of one of an item's files. The attachment has the type that the item gives the file.
pub fn find(
    items: &Items,
    snapshot: &Snapshot,
    id: &ItemId,
    name: &str,
    version: Option<&[Name]>,
) -> Result<(String, Rev, Attachment)> {
    let missing = || ErrorKind::NotFound.because(format!("The item `{}` has no file `{name}`.", id.id));
    let item = items.get(snapshot, id, version)?.ok_or_else(missing)?;
    let files = Json::parse(Members::parse(&item)?.get(ATTACHMENTS).ok_or_else(missing)?)?;
    let file = files.get(name).ok_or_else(missing)?;
    let wanted = RecordKey::for_blob(
        &ContentKey::parse(file.get("blob").and_then(Json::as_str).unwrap_or_default())
            .ok_or_else(missing)?,
    );
    let found = items.inspect(snapshot, id, |item| {
        let key = item
            .keys(&|key, record| key.name == wanted.name && matches!(record.payload, Payload::Blob))
            .pop()?;
        Some((item.records[&key].body.attachment("data")?.clone(), key.rev))
    });
    let (data, rev) = found?
        .ok_or_else(|| ErrorKind::NotFound.because(format!("The file `{name}` has not arrived yet.")))?;
    let content_type = file.get("type").and_then(Json::as_str).unwrap_or_default().to_owned();
    Ok((id.record_id(&wanted.name), rev, Attachment { content_type, ..data }))
}
