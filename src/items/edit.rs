//! The writes that an app can ask for.

use std::borrow::Cow;

use super::delta::{DeltaEdit, Span};
use super::id::ItemId;
use super::item::SYSTEM_MEMBERS;
use super::own::Provenance;
use crate::collections::Gather;
use crate::crdt::author::{Reset, Splice, Stroke, Typing, check_size, storable};
use crate::crdt::format::Name;
use crate::documents::Content;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Options};

pub struct Edit {
    pub item: ItemId,
    pub kind: EditKind,
    /// The version that the app read. `None` is the latest.
    pub version: Option<Vec<Name>>,
    pub meta: Option<Json>,
    /// Where the elements of the value's arrays stood in the draft, if the app edited one in place.
    pub origins: Option<Json>,
    pub provenance: Provenance,
}

pub enum EditKind {
    Create(Json),
    /// Creates the item unless it ever existed, by a change that is the same on every device.
    Seed(Json),
    Save(Json),
    /// Gives the item a new shape, by a change that is the same on every device, and that any real edit beats.
    Upgrade(Json),
    /// Gives it what a revision of a plain document holds, by a change that is the same on every device. With the empty
    /// version it is like a seed, and with any other like an upgrade.
    Mirror {
        value: Json,
        generation: usize,
    },
    Remove,
    Undelete {
        drops_lost_files: bool,
    },
    Splice(Splice),
    /// What was typed into a text handle.
    Type(Typing),
    Reset(Reset),
    Cancel(Name),
    /// Makes the item what it was at this version.
    Restore(Vec<Name>),
    Erase,
    /// To this scope.
    Move(String),
    Attach {
        name: String,
        content_type: String,
        content: Content,
    },
    Detach(String),
    Delta(DeltaEdit),
    /// Records that an embedded document was edited, which beats a concurrent removal as any edit does.
    Touch,
    /// Adds an event. With `expected`, only if that is the item's version.
    Append {
        value: Json,
        expected: Option<Vec<Name>>,
    },
}

impl Edit {
    /// Reads `{ action, collection, scope, id, version, meta, ... }`. `new_id` names an item that has no id.
    pub fn parse(text: &str, file: Option<Content>, new_id: &dyn Fn() -> String) -> Result<Self> {
        check_size(text)?;
        let mut json =
            Json::parse(text).map_err(|_| ErrorKind::InvalidValue.because("An item is nested too deep."))?;
        let (value, origins) = (json.take("value"), json.take("origins"));
        let options = Options::new(json, ErrorKind::BadRequest)?;
        let string = |name| options.string(name)?.ok_or_else(|| options.wrong(name, "a string"));
        let count =
            |name| options.count(name)?.ok_or_else(|| options.wrong(name, "a whole number, 0 or more"));
        let path = || {
            let steps = options.get("path").and_then(Json::as_array);
            steps.map(<[Json]>::to_vec).ok_or_else(|| options.wrong("path", "an array"))
        };
        let version =
            |name| Ok::<_, Error>(options.strings(name)?.map(|ids| ids.into_iter().map(Name::from).gather()));
        let kind = match string("action")? {
            "create" => EditKind::Create(fields(value)?),
            "seed" => EditKind::Seed(Json::parse(&fields(value)?.to_sorted_text())?),
            "save" => EditKind::Save(fields(value)?),
            "upgrade" => EditKind::Upgrade(Json::parse(&fields(value)?.to_sorted_text())?),
            "mirror" => EditKind::Mirror {
                value: Json::parse(&fields(value)?.to_sorted_text())?,
                generation: count("generation")?,
            },
            "remove" => EditKind::Remove,
            "undelete" => EditKind::Undelete { drops_lost_files: options.flag("dropLostFiles")? },
            "splice" => EditKind::Splice(Splice {
                path: path()?,
                index: count("index")?,
                delete: count("deleteCount")?,
                text: string("text")?.to_owned(),
            }),
            "type" => EditKind::Type(Typing {
                path: path()?,
                strokes: options
                    .get("strokes")
                    .and_then(|strokes| strokes.as_array()?.iter().map(Stroke::parse).gather())
                    .ok_or_else(|| options.wrong("strokes", "an array of strokes"))?,
            }),
            "reset" => EditKind::Reset(Reset {
                path: path()?,
                value: value.ok_or_else(|| options.wrong("value", "a JSON value"))?,
            }),
            "cancel" => EditKind::Cancel(string("change")?.into()),
            "restore" => EditKind::Restore(
                version("to")?.ok_or_else(|| options.wrong("version", "an array of change ids"))?,
            ),
            "erase" => EditKind::Erase,
            "move" => EditKind::Move(string("to")?.to_owned()),
            "attach" => EditKind::Attach {
                name: string("name")?.to_owned(),
                content_type: string("type")?.to_owned(),
                content: file.ok_or_else(|| options.wrong("data", "a Blob or bytes"))?,
            },
            "detach" => EditKind::Detach(string("name")?.to_owned()),
            "delta" => EditKind::Delta(DeltaEdit {
                delta: value.unwrap_or_default(),
                at: options.number("at")?.unwrap_or(0),
                needs: options.read("needs", "a list of spans", Span::parse_all)?.unwrap_or_default(),
                is_merge: options.flag("isMerge")?,
            }),
            "touch" => EditKind::Touch,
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
            origins,
            provenance: Provenance::parse(&options)?,
        })
    }

    /// Another edit of the same item, to make in this one's place.
    pub(super) fn instead(&self, kind: EditKind, version: Vec<Name>, origins: Option<Json>) -> Self {
        let (item, meta) = (self.item.clone(), self.meta.clone());
        Self { item, kind, version: Some(version), meta, origins, provenance: Provenance::default() }
    }

    pub(super) fn failure(&self, kind: ErrorKind, fault: &str) -> Error {
        kind.because(format!("The item `{}` of `{}` {fault}.", self.item.id, self.item.collection))
    }
}

/// The user's members of an item.
pub(super) fn fields(value: Option<Json>) -> Result<Json> {
    let Some(Json::Object(mut members)) = value else {
        return Err(ErrorKind::BadRequest.because("An item must be an object."));
    };
    members.retain(|(name, _)| !SYSTEM_MEMBERS.contains(&name.as_str()));
    Ok(Json::Object(members))
}
