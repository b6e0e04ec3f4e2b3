//! What an index or a query reads: plain documents, or the merged items of one collection.

use std::rc::Rc;

use crate::collections::Gather;
use crate::documents::{self, Entry, Extras, Feed, Rendering, Rev, is_design_id};
use crate::error::Result;
use crate::items::{ItemId, Items, ListQuery, ValueRow, changed_values};
use crate::store::{Snapshot, unless_missed};

/// Gives an item as the app reads it, unless that is how it is stored.
pub type Upgrade = Rc<dyn Fn(&str) -> Option<String>>;

#[derive(Clone)]
pub enum Source {
    Documents,
    Items(String, Option<Upgrade>),
}

/// A document or an item.
#[derive(Default)]
pub struct Record {
    pub seq: u64,
    pub scope: String,
    pub id: String,
    /// `None` if it is gone, or is a design document, which queries do not see.
    pub json: Option<String>,
}

impl Record {
    fn of_document(entry: Entry, extras: Extras) -> Result<Self> {
        let winner = Rendering::of_winner(&entry, extras);
        let json = match winner.filter(|winner| !winner.node.deleted && !is_design_id(&entry.id)) {
            Some(winner) => Some(winner.to_json_with(&[])?),
            None => None,
        };
        Ok(Self { seq: entry.seq, scope: String::new(), id: entry.id, json })
    }

    fn of_item(row: ValueRow, upgrade: &Option<Upgrade>) -> Result<Self> {
        let read = |stored: &str| {
            upgrade.as_ref().and_then(|upgrade| upgrade(stored)).unwrap_or_else(|| stored.to_owned())
        };
        Ok(Self { json: row.json()?.map(read), seq: row.seq, scope: row.scope, id: row.id })
    }
}

/// Leads to a document or an item, such as a row's own or the one that its value names.
pub struct Link {
    pub scope: String,
    pub id: String,
    pub rev: Option<String>,
}

impl Link {
    pub fn to(scope: &str, id: &str) -> Self {
        Self { scope: scope.to_owned(), id: id.to_owned(), rev: None }
    }

    fn render(&self, snapshot: &Snapshot, entry: &Entry, extras: Extras) -> Result<Option<String>> {
        let node = match &self.rev {
            Some(rev) => Rev::parse(rev).ok().and_then(|rev| entry.tree.get(&rev)),
            None => entry.live_winner(),
        };
        let Some(node) = node else { return Ok(None) };
        let Some(body) = &entry.body(snapshot, node)? else { return Ok(None) };
        Rendering { entry, node, body, extras }.to_json(snapshot).map(Some)
    }
}

impl Source {
    pub fn new(collection: Option<&str>, upgrade: Option<Upgrade>) -> Self {
        collection.map_or(Self::Documents, |name| Self::Items(name.to_owned(), upgrade))
    }

    pub(super) fn is_items(&self) -> bool {
        matches!(self, Self::Items(..))
    }

    /// Some of what changed after a sequence number, in order, in every scope. It is empty only at the end.
    pub(crate) fn changes(
        &self,
        snapshot: &Snapshot,
        since: u64,
        limit: usize,
        extras: Extras,
    ) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        match self {
            Self::Documents => {
                for entry in Feed::since(since).next(snapshot, limit)? {
                    records.push(Record::of_document(entry, extras)?);
                }
            }
            Self::Items(collection, upgrade) => {
                for row in changed_values(snapshot, collection, since, limit)? {
                    records.push(Record::of_item(row, upgrade)?);
                }
            }
        }
        Ok(records)
    }

    /// One record for each link, whatever its revision.
    pub(crate) fn load(&self, snapshot: &Snapshot, links: &[Link], extras: Extras) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        match self {
            Self::Documents => {
                let ids: Vec<&str> = links.iter().map(|link| link.id.as_str()).gather();
                for entry in Entry::load_many(snapshot, &ids)? {
                    records.push(Record::of_document(entry.unwrap_or_default(), extras)?);
                }
            }
            Self::Items(collection, upgrade) => {
                let keys: Vec<_> =
                    links.iter().map(|link| ItemId::key_of(collection, &link.scope, &link.id)).gather();
                for row in Items::get_by_keys(snapshot, collection, &keys)? {
                    records.push(
                        row.map_or_else(|| Ok(Record::default()), |row| Record::of_item(row, upgrade))?,
                    );
                }
            }
        }
        Ok(records)
    }

    /// The records that follow an id, in the order of ids. It is empty only at the end.
    pub(super) fn list(
        &self,
        snapshot: &Snapshot,
        scope: &str,
        after: Option<&str>,
        descending: bool,
        limit: usize,
        extras: Extras,
    ) -> Result<Vec<Record>> {
        let Self::Items(collection, upgrade) = self else {
            let ids = documents::live_ids(snapshot, after, descending, limit)?;
            return self.load(snapshot, &ids.iter().map(|id| Link::to(scope, id)).gather::<Vec<_>>(), extras);
        };
        let (mut query, mut records) =
            (ListQuery::new(collection, scope, "", after, descending, limit), Vec::new());
        while records.is_empty()
            && let Some(rows) = query.next(snapshot)?
        {
            for row in rows {
                records.push(Record::of_item(row, upgrade)?);
            }
        }
        Ok(records)
    }

    /// What each link leads to. An item links only within its collection and scope.
    pub(super) fn follow(
        &self,
        snapshot: &Snapshot,
        links: &[Link],
        extras: Extras,
    ) -> Result<Vec<Option<String>>> {
        if self.is_items() {
            return Ok(self.load(snapshot, links, extras)?.into_iter().map(|record| record.json).gather());
        }
        let ids: Vec<&str> = links.iter().map(|link| link.id.as_str()).gather();
        let mut found = Vec::new();
        for (link, entry) in links.iter().zip(Entry::load_many(snapshot, &ids)?) {
            found.push(unless_missed(link.render(snapshot, &entry.unwrap_or_default(), extras))?.flatten());
        }
        snapshot.require_loaded().map(|()| found)
    }
}
