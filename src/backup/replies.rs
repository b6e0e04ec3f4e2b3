//! Finds the documents in the entries of a saved CouchDB reply.
//!
//! A wrapper is known by its whole shape, and never has an `_id`. Anything else is a document itself.

use crate::collections::Gather;
use crate::documents::{Document, Rev};
use crate::error::{ErrorKind, Result};
use crate::json::{self, Members};

/// Where an entry lies in its file.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Top,
    /// In an array, or in the `docs` of a request or a reply.
    List,
    /// In the `rows` or `results` of a reply.
    Rows,
}

/// Of `_all_docs`, a view, `_changes` and a search.
const ROW_MEMBERS: &[&str] =
    &["id", "key", "value", "doc", "seq", "changes", "deleted", "order", "fields", "highlights"];

const NOT_FOUND: &str = "\"not_found\"";

struct Entry<'a>(Members<'a>);

impl Entry<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some()
    }

    /// Whether it has all of `needed`, and nothing else but some of `optional`.
    fn is(&self, needed: &[&str], optional: &[&str]) -> bool {
        needed.iter().all(|name| self.has(name))
            && self.0.0.iter().all(|(name, _)| needed.contains(&&**name) || optional.contains(&&**name))
    }

    fn has_inside(&self, name: &str, inner: &str) -> bool {
        self.0
            .get(name)
            .and_then(|text| Members::parse(text).ok())
            .is_some_and(|value| value.get(inner).is_some())
    }

    /// `{ id, key, value }` could be an app's own record, so outside a reply a row needs a further sign.
    fn is_row(&self, place: Place) -> bool {
        let has_sign = self.has_inside("value", "rev")
            || self.has("seq") && self.has("changes")
            || self.has("key") && (self.has_inside("doc", "_id") || self.0.get("doc") == Some("null"));
        self.is(&["id"], ROW_MEMBERS) && has_sign
            || place == Place::Rows
                && self.is(&[], ROW_MEMBERS)
                && ["key", "doc", "order"].iter().any(|name| self.has(name))
    }

    /// Whether it only says that something is not there, or where a feed ended.
    fn holds_nothing(&self, place: Place) -> bool {
        let is_empty_list = |text| json::elements(text).is_ok_and(|elements| elements.is_empty());
        self.is(&["key", "error"], &[]) && self.0.get("error") == Some(NOT_FOUND)
            || self.is(&["missing"], &[])
                && self.0.string("missing").is_some_and(|rev| Rev::parse(&rev).is_ok())
            || place == Place::Top && self.is(&["last_seq"], &["pending"])
            || place == Place::Top
                && self.is(&["results"], &["last_seq", "pending"])
                && self.0.get("results").is_some_and(is_empty_list)
    }

    fn document(&self, place: Place) -> Result<Option<Document>> {
        let refuse = |message: &str| Err(ErrorKind::BadRequest.because(message));
        let member = |name| self.0.get(name).unwrap_or_default();
        if self.has("_id") {
            Document::from_members(&self.0).map(Some)
        } else if self.holds_nothing(place) {
            Ok(None)
        } else if self.is_row(place) {
            match member("doc") {
                "" => refuse("The row has no document. Make the dump with include_docs=true."),
                "null" => Ok(None),
                document => Document::parse(document).map(Some),
            }
        } else if self.is(&["ok"], &[]) && self.has_inside("ok", "_id") {
            Document::parse(member("ok")).map(Some)
        } else if place == Place::Rows && self.is(&["error"], &[]) && self.has_inside("error", "reason") {
            let failure = Members::parse(member("error"))?;
            if failure.get("error") == Some(NOT_FOUND) { Ok(None) } else { server_error(&failure) }
        } else if place != Place::List && self.is(&["error", "reason"], &["id", "key", "ref"]) {
            server_error(&self.0)
        } else if self.is(&["ok", "id", "rev"], &[]) {
            refuse("This is a server's reply to a write, and holds no document.")
        } else {
            Document::from_members(&self.0).map(Some)
        }
    }
}

fn server_error<T>(failure: &Members) -> Result<T> {
    let name = failure.string("error").unwrap_or_default();
    Err(ErrorKind::BadRequest
        .because(format!("The server answered with the error `{name}` in place of a document.")))
}

pub fn documents_in(text: &str, place: Place) -> Result<Vec<Document>> {
    let entry = Entry(Members::parse(text)?);
    // One result of `_bulk_get`, or of several queries, has a list of its own.
    let has_list =
        entry.is(&["id", "docs"], &[]) || entry.is(&["rows"], &["total_rows", "offset", "update_seq"]);
    let entries = match entry.0.get("docs").or(entry.0.get("rows")) {
        Some(list) if has_list && place == Place::Rows => {
            json::objects(list)?.into_iter().map(Entry).gather()
        }
        _ => vec![entry],
    };
    let mut documents = Vec::new();
    for entry in entries {
        documents.extend(entry.document(place)?);
    }
    Ok(documents)
}
