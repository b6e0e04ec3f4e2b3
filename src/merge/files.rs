//! Files on items. The item lists them as values, and a blob record holds the bytes of each.

use super::edit::{Edit, EditKind, fields};
use super::fold::{History, Reader, State};
use super::format::{ATTACHMENTS, Payload, RecordKey};
use super::item::{Item, Record};
use crate::document::{Attachment, Body, Content, ContentKey};
use crate::error::{ErrorKind, Result};
use crate::json::Json;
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
    Json::Object(members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// Gives the item a blob for a file that it names: a new one, or one copied from another item.
pub(super) async fn add_blob(
    snapshot: &Snapshot,
    item: &mut Item,
    file: ContentKey,
    edit: &Edit,
) -> Result<()> {
    let key = RecordKey::for_blob(&file);
    if item.records.contains_key(&key) {
        return Ok(());
    }
    let content = match &edit.kind {
        EditKind::Attach { content, .. } => content.clone(),
        _ if file.is_stored(snapshot).await? => file.read(snapshot).await?,
        _ => return Err(edit.failure(ErrorKind::MissingStub, "names a file that is not on this device")),
    };
    let data = Attachment { revpos: 1, ..Attachment::new("data", "", &content)? };
    item.unsaved.contents.push(content);
    item.add(key, Record::new(Body::new("{}".to_owned(), vec![data]), Payload::Blob));
    Ok(())
}
