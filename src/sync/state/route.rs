//! Which documents and items a sync carries, judged by id alone. A route holds in both directions.

use crate::codec::{Decoder, Encoder};
use crate::collections::{Gather, sort_by};
use crate::error::Result;
use crate::items::ItemId;
use crate::json::{self, ObjectWriter, Options};

/// The ids that [`crate::items::RecordId::parse`] accepts.
const RECORD_PATTERN: &str =
    "^~(?:[^:%]|%25|%3A)*(?::(?:[^:%]|%25|%3A)+){2}:(?:[0-9a-f]{32}|blob-[0-9a-f]{64})$";
/// CouchDB compiles a pattern anew for every row, and refuses a long one. Past this, the device does the sifting.
const MAX_PATTERN_BYTES: usize = 8000;

/// Each list is sorted, and `None` lets everything through.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    scopes: Option<Vec<String>>,
    collections: Option<Vec<String>>,
    ids: Option<Vec<String>>,
}

fn allows(list: &Option<Vec<String>>, name: &str) -> bool {
    list.as_ref().is_none_or(|list| list.binary_search_by(|entry| entry.as_str().cmp(name)).is_ok())
}

fn meet(left: &Option<Vec<String>>, right: &Option<Vec<String>>) -> bool {
    match left {
        Some(names) => names.iter().any(|name| allows(right, name)),
        None => right.as_ref().is_none_or(|names| !names.is_empty()),
    }
}

fn quoted(list: &[String]) -> String {
    json::array(list.iter().map(|entry| json::quote(entry)))
}

impl Route {
    /// Naming items leaves out plain documents, and naming documents leaves out items, unless both are named.
    pub fn parse(options: &Options) -> Result<Self> {
        let list = |name| -> Result<_> {
            let mut list: Option<Vec<String>> =
                options.strings(name)?.map(|list| list.into_iter().map(str::to_owned).gather());
            list.iter_mut().for_each(|list| sort_by(list, String::cmp));
            Ok(list)
        };
        let mut route =
            Self { scopes: list("scopes")?, collections: list("collections")?, ids: list("ids")? };
        if route.ids.is_some() && !route.names_items() {
            route.collections = Some(Vec::new());
        }
        if !options.boolean("documents")?.unwrap_or(!route.names_items()) {
            route.ids.get_or_insert_default();
        }
        Ok(route)
    }

    pub fn names_items(&self) -> bool {
        self.scopes.is_some() || self.collections.is_some()
    }

    /// How many names its lists hold.
    pub fn size(&self) -> usize {
        [&self.scopes, &self.collections, &self.ids].into_iter().flatten().map(Vec::len).sum()
    }

    /// Whether the document is asked for by its id.
    pub fn names(&self, id: &str) -> bool {
        self.ids.is_some() && self.carries_document(id)
    }

    /// Whether some document or item could go by both routes.
    pub fn overlaps(&self, other: &Self) -> bool {
        meet(&self.ids, &other.ids)
            || meet(&self.scopes, &other.scopes) && meet(&self.collections, &other.collections)
    }

    pub fn carries_document(&self, id: &str) -> bool {
        allows(&self.ids, id)
    }

    pub fn carries_item(&self, id: &ItemId) -> bool {
        allows(&self.scopes, &id.scope) && allows(&self.collections, &id.collection)
    }

    /// The name by which it asks for the item, if it does: the scope's, or else the collection's.
    pub fn name_for<'a>(&self, id: &'a ItemId) -> Option<&'a str> {
        let name = if self.scopes.is_some() { &id.scope } else { &id.collection };
        (self.names_items() && self.carries_item(id)).then_some(name)
    }

    /// Whether it asks for the item by its scope.
    pub fn names_scope_of(&self, id: &ItemId) -> bool {
        self.scopes.is_some() && self.carries_item(id)
    }

    pub fn carries_no_items(&self) -> bool {
        [&self.scopes, &self.collections].iter().any(|list| list.as_ref().is_some_and(Vec::is_empty))
    }

    pub fn encode(&self, out: &mut Encoder) {
        for list in [&self.scopes, &self.collections, &self.ids] {
            out.flag(list.is_some()).count(list.as_ref().map_or(0, Vec::len));
            list.iter().flatten().for_each(|name| _ = out.text(name));
        }
    }

    pub fn decode(input: &mut Decoder) -> Result<Self> {
        let mut list = || -> Result<_> {
            Ok(input.flag()?.then_some(input.list(|input| input.text().map(str::to_owned))?))
        };
        Ok(Self { scopes: list()?, collections: list()?, ids: list()? })
    }

    /// Whether the server's feed lists nothing but what the route carries.
    pub fn is_exact_on_server(&self) -> bool {
        [&self.scopes, &self.collections].into_iter().flatten().all(|names| fit_a_pattern(names))
    }

    /// The filter's name and the request body that make a server leave out the rest. Tombstones keep their id,
    /// so deletions pass.
    pub fn server_filter(&self) -> Option<(&'static str, String)> {
        match &self.ids {
            Some(ids) if self.carries_no_items() => Some(("_doc_ids", object("doc_ids", &quoted(ids)))),
            _ => Some(("_selector", object("selector", &self.selector()?))),
        }
    }

    /// The body for `_selector` that also leaves out the tombstones of records.
    pub fn filter_without_tombstones(&self) -> String {
        // The pattern is slow, so it comes second.
        let live = object("$or", &json::array([r#"{"_deleted":{"$exists":false}}"#, &no_record()]));
        object("selector", &object("$and", &json::array([live].into_iter().chain(self.selector()))))
    }

    /// `None` if everything passes.
    fn selector(&self) -> Option<String> {
        let documents = match &self.ids {
            None if !self.names_items() => return None,
            Some(ids) => object("_id", &object("$in", &quoted(ids))),
            None => no_record(),
        };
        let pattern = json::quote(&format!("^~{}{}", any_of(&self.scopes), any_of(&self.collections)));
        Some(object("$or", &json::array([object("_id", &object("$regex", &pattern)), documents])))
    }
}

fn object(name: &str, value: &str) -> String {
    ObjectWriter::default().raw(name, value).finish()
}

fn no_record() -> String {
    object("_id", &object("$not", &object("$regex", &json::quote(RECORD_PATTERN))))
}

fn fit_a_pattern(names: &[String]) -> bool {
    names.iter().map(|name| name.len() + 2).sum::<usize>() <= MAX_PATTERN_BYTES
}

/// A pattern for one part of a record's id, with its colon.
fn any_of(names: &Option<Vec<String>>) -> String {
    let Some(names) = names.as_ref().filter(|names| fit_a_pattern(names)) else { return "[^:]*:".to_owned() };
    let literal = |name: &String| -> String {
        let part = ItemId::record_prefix(&[name]);
        let spell = |letter: char| match letter.is_ascii() && !letter.is_ascii_alphanumeric() {
            true => format!("\\x{}", hex::encode([letter as u8])),
            false => letter.to_string(),
        };
        part.chars().skip(1).map(spell).collect()
    };
    // The first choice matches nothing, which is right for an empty list.
    format!(
        "(?:{})",
        ["$^".to_owned()].into_iter().chain(names.iter().map(literal)).gather::<Vec<_>>().join("|")
    )
}
