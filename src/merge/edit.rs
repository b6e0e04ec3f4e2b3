//! The writes that an app makes to items.

use std::borrow::Cow;

use super::author::{self, Rule, Splice, storable};
use super::fold::{History, Reader, State};
use super::format::{
    ATTACHMENTS, Action, Change, ERASE_RECORD, ItemId, Kind, Name, Op, Payload, RecordKey, Segment,
    hashed_id, random_id,
};
use super::item::{Item, Record, SYSTEM_MEMBERS};
use super::items::Items;
use super::listing::Listing;
use crate::document::{Attachment, Body, Content, ContentKey};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, ObjectWriter, Options, RowWriter};
use crate::store::{Snapshot, Transaction};

const MAX_CHANGE_BYTES: usize = 64 << 20;

pub struct Edit {
    pub item: ItemId,
    pub kind: EditKind,
    /// The version that the app read. `None` is the latest.
    pub version: Option<Vec<Name>>,
    pub meta: Option<Json>,
}

pub enum EditKind {
    Create(Json),
    /// Creates the item unless it ever existed, by a change that is the same on every device.
    Seed(Json),
    Save(Json),
    /// Gives the item a new shape, by a change that is the same on every device, and that any real edit beats.
    Upgrade(Json),
    Remove,
    Splice(Splice),
    Cancel(Name),
    /// Makes the item what it was at this version.
    Restore(Vec<Name>),
    Erase,
    Attach {
        name: String,
        content_type: String,
        content: Content,
    },
    Detach(String),
    /// Adds an event. With `expected`, only if that is the item's version.
    Append {
        value: Json,
        expected: Option<Vec<Name>>,
    },
}

impl Edit {
    /// Reads `{ action, collection, scope, id, version, meta, ... }`. `new_id` names an item that has no id.
    pub fn parse(text: &str, file: Option<Content>, new_id: &dyn Fn() -> String) -> Result<Self> {
        let mut json =
            Json::parse(text).map_err(|_| ErrorKind::InvalidValue.because("An item is nested too deep."))?;
        let value = json.take("value");
        let options = Options::new(json, ErrorKind::BadRequest)?;
        let string = |name| options.string(name)?.ok_or_else(|| options.wrong(name, "a string"));
        let count =
            |name| options.count(name)?.ok_or_else(|| options.wrong(name, "a whole number, 0 or more"));
        let version = |name| {
            Ok::<_, Error>(options.strings(name)?.map(|ids| ids.into_iter().map(Name::from).collect()))
        };
        let kind = match string("action")? {
            "create" => EditKind::Create(fields(value)?),
            "seed" => EditKind::Seed(Json::parse(&fields(value)?.to_sorted_text())?),
            "save" => EditKind::Save(fields(value)?),
            "upgrade" => EditKind::Upgrade(Json::parse(&fields(value)?.to_sorted_text())?),
            "remove" => EditKind::Remove,
            "splice" => EditKind::Splice(Splice {
                path: options
                    .get("path")
                    .and_then(Json::as_array)
                    .ok_or_else(|| options.wrong("path", "an array"))?
                    .to_vec(),
                index: count("index")?,
                delete: count("deleteCount")?,
                text: string("text")?.to_owned(),
            }),
            "cancel" => EditKind::Cancel(string("change")?.into()),
            "restore" => EditKind::Restore(
                version("to")?.ok_or_else(|| options.wrong("version", "an array of change ids"))?,
            ),
            "erase" => EditKind::Erase,
            "attach" => EditKind::Attach {
                name: string("name")?.to_owned(),
                content_type: string("type")?.to_owned(),
                content: file.ok_or_else(|| options.wrong("data", "a Blob or bytes"))?,
            },
            "detach" => EditKind::Detach(string("name")?.to_owned()),
            "append" => EditKind::Append {
                value: storable(&value.unwrap_or_default())?,
                expected: version("expectedVersion")?,
            },
            _ => return Err(options.wrong("action", "a known edit")),
        };
        let id = match options.get("id") {
            None if matches!(kind, EditKind::Create(_)) => Cow::Owned(new_id()),
            id => id
                .and_then(Json::as_str)
                .ok_or_else(|| ErrorKind::InvalidId.because("An item's id must be a string."))?
                .into(),
        };
        let item = ItemId::new(options.string("scope")?.unwrap_or_default(), string("collection")?, &id)?;
        Ok(Self {
            item,
            kind,
            version: version("version")?,
            meta: options.get("meta").map(storable).transpose()?,
        })
    }

    fn failure(&self, kind: ErrorKind, fault: &str) -> Error {
        kind.because(format!("The item `{}` of `{}` {fault}.", self.item.id, self.item.collection))
    }
}

/// The user's members of an item.
fn fields(value: Option<Json>) -> Result<Json> {
    let Some(Json::Object(mut members)) = value else {
        return Err(ErrorKind::BadRequest.because("An item must be an object."));
    };
    members.retain(|(name, _)| !SYSTEM_MEMBERS.contains(&name.as_str()));
    Ok(Json::Object(members))
}

/// Rules under which a diff draws no random ids, and has no steps that would add up if two devices made it.
fn plain_values(value: &Json) -> Rule {
    value.as_object().map_or(Rule::Value, |members| {
        Rule::Members(members.iter().map(|(name, member)| (name.clone(), plain_values(member))).collect())
    })
}

impl Items {
    /// Applies all the edits, or fails. Writes `{ change, item }` for each; either may be null.
    pub async fn edit(
        &self,
        transaction: &mut Transaction,
        edits: &[Edit],
        results: &mut RowWriter<'_>,
    ) -> Result<()> {
        if edits.len() > 1 {
            // Brings the pages into the cache in a few requests, not one for each item.
            Listing::load_many(transaction, &edits.iter().map(|edit| edit.item.key()).collect::<Vec<_>>())
                .await?;
        }
        for edit in edits {
            let mut item = self.take(transaction, &edit.item).await?;
            let change = self.apply(transaction, &mut item, edit).await?;
            let unchanged = if item.unsaved.value { None } else { item.latest_json() };
            let json = self.save(transaction, item).await?.or(unchanged);
            // A splice runs on every keystroke, and its caller has the text already.
            let json =
                json.as_deref().filter(|_| !matches!(edit.kind, EditKind::Splice(_))).unwrap_or("null");
            let change = change.map_or("null".into(), |id| crate::json::quote(&id));
            results.push(
                &ObjectWriter::with_capacity(json.len() + 48)
                    .raw("change", &change)
                    .raw("item", json)
                    .finish(),
            );
        }
        Ok(())
    }

    /// Returns the id of the new change, if the edit made a difference.
    async fn apply(&self, snapshot: &Snapshot, item: &mut Item, edit: &Edit) -> Result<Option<Name>> {
        match edit.kind {
            EditKind::Erase => return Ok(self.erase(item)),
            EditKind::Seed(_) if !item.records.is_empty() => return Ok(None),
            _ if item.summary.erased => {
                return Err(edit.failure(ErrorKind::Erased, "was erased, and its id cannot be used again"));
            }
            _ => {}
        }
        let (parents, ops) = self.author(item, edit)?;
        if ops.is_empty() {
            return Ok(None);
        }
        for op in &ops {
            check_reserved(op)?;
            if let Some(file) = op.attached_file() {
                add_blob(snapshot, item, file, edit).await?;
            }
        }
        let (key, change) = match &edit.kind {
            EditKind::Seed(value) => {
                let id = hashed_id(&[
                    "seed",
                    &edit.item.record_id(""),
                    &value.to_text(),
                    &ops.iter().map(Op::to_json).collect::<String>(),
                ]);
                (RecordKey::derived(&id), Change::new(id, parents, 0, None, ops))
            }
            EditKind::Upgrade(value) => {
                let id =
                    hashed_id(&["upgrade", &edit.item.record_id(""), &parents.join(" "), &value.to_text()]);
                if item.merged.history.index_of(&id).is_some() {
                    return Ok(Some(id));
                }
                (RecordKey::new(self.host.random()), Change::new(id, parents, 0, None, ops))
            }
            _ => (
                RecordKey::new(self.host.random()),
                Change::new(random_id::<12>(&*self.host), parents, self.host.now(), edit.meta.clone(), ops),
            ),
        };
        if change.size() > MAX_CHANGE_BYTES {
            return Err(edit.failure(ErrorKind::TooLarge, "would change by more than 64 MB at once"));
        }
        let id = change.id.clone();
        item.commit(key, change);
        Ok(Some(id))
    }

    /// The parents and the ops of the change.
    fn author(&self, item: &mut Item, edit: &Edit) -> Result<(Vec<Name>, Vec<Op>)> {
        let restored = match &edit.kind {
            EditKind::Restore(version) => value_at(item, version)?,
            _ => None,
        };
        let cancelled = match &edit.kind {
            EditKind::Cancel(change) => item.merged.index_of(change)?,
            _ => 0,
        };
        if item.records.is_empty()
            && !matches!(edit.kind, EditKind::Create(_) | EditKind::Seed(_) | EditKind::Append { .. })
        {
            return Err(edit.failure(ErrorKind::NotFound, "does not exist"));
        }
        let (history, state) =
            item.merged.at(edit.version.as_deref().filter(|_| !matches!(edit.kind, EditKind::Cancel(_))))?;
        let (host, parents) = (&*self.host, state.head_ids(history));
        let exists = state.root.kind(history) != Kind::Absent;
        let diff = |value: &Json| author::diff(host, history, state, value, self.rule(&edit.item.collection));
        let on_root = |action| vec![Op { path: Vec::new(), action }];
        let ops = match (&edit.kind, &restored) {
            (EditKind::Create(_), _) if exists => {
                return Err(edit.failure(ErrorKind::Conflict, "exists already"));
            }
            (EditKind::Create(value) | EditKind::Seed(value), _) | (_, Some(value)) => diff(value)?,
            (EditKind::Restore(_), None) if !exists => Vec::new(),
            (EditKind::Cancel(_), _) => author::cancel(host, history, state, cancelled)?,
            (EditKind::Append { expected: Some(expected), .. }, _) if !same_ids(expected, &parents) => {
                return Err(edit.failure(ErrorKind::Conflict, "is not at the expected version"));
            }
            (EditKind::Append { value, .. }, _) => on_root(Action::Event(value.clone())),
            _ if !exists => return Err(edit.failure(ErrorKind::NotFound, "does not exist")),
            (EditKind::Save(value), _) => diff(value)?,
            (EditKind::Upgrade(value), _) => {
                author::diff(host, history, state, value, &plain_values(value).for_item())?
            }
            (EditKind::Remove | EditKind::Restore(_) | EditKind::Erase, _) => on_root(Action::Del),
            (EditKind::Splice(splice), _) => author::splice(host, history, state, splice)?,
            (EditKind::Attach { name, content_type, content }, _) => {
                diff(&with_file(history, state, name, Some(file_value(content_type, content)))?)?
            }
            (EditKind::Detach(name), _) => diff(&with_file(history, state, name, None)?)?,
        };
        Ok((parents, ops))
    }

    fn erase(&self, item: &mut Item) -> Option<Name> {
        if !item.summary.erased {
            // What a peer holds stays until one has taken the erase, in case it is refused.
            for key in item.keys(&|_, record| !record.accepted) {
                item.remove(&key);
            }
            item.add(
                RecordKey::new(self.host.random()),
                Record::new(Body::new(ERASE_RECORD.to_owned(), Vec::new()), Payload::Erase),
            );
            item.unsaved.news = true;
            item.refold();
        }
        None
    }
}

fn same_ids(left: &[Name], right: &[Name]) -> bool {
    left.iter().all(|id| right.contains(id)) && right.iter().all(|id| left.contains(id))
}

fn value_at(item: &mut Item, version: &[Name]) -> Result<Option<Json>> {
    let (history, state) = item.merged.at(Some(version))?;
    let reader = Reader::new(history);
    let value = reader.value(&state.root).into_owned();
    reader.check_whole()?;
    Ok(fields(Some(value)).ok())
}

fn check_reserved(op: &Op) -> Result<()> {
    match op.path.first() {
        Some(Segment::Member(name))
            if name.starts_with('_') && &**name != ATTACHMENTS && op.action != Action::Del =>
        {
            Err(ErrorKind::DocValidation
                .because(format!("Bad special member: `{name}`. Names that start with `_` are reserved.")))
        }
        _ => Ok(()),
    }
}

/// The item with one of its files replaced or removed.
fn with_file(history: &History, state: &State, name: &str, file: Option<Json>) -> Result<Json> {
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

fn file_value(content_type: &str, content: &Content) -> Json {
    let blob = Json::String(hex::encode(&content.key.0));
    let members =
        [("blob", blob), ("type", content_type.into()), ("length", Json::Number(content.bytes.len() as f64))];
    Json::Object(members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// Gives the item a blob for a file that it names: a new one, or one copied from another item.
async fn add_blob(snapshot: &Snapshot, item: &mut Item, file: ContentKey, edit: &Edit) -> Result<()> {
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
