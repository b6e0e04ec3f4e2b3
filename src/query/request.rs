//! The parameters of a view query, checked as CouchDB checks them.

use super::index::{EXACT, Index, Reduce};
use super::key::{self, Span};
use super::scopes::Scopes;
use crate::documents::Extras;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Options};

pub struct ViewQuery {
    pub(super) scopes: Scopes,
    /// Within each scope, in the order in which they are read.
    pub(super) spans: Vec<Span>,
    pub(super) descending: bool,
    pub(super) skip: usize,
    pub(super) limit: usize,
    /// `None` lists the rows without reducing them.
    pub(super) group_level: Option<usize>,
    pub(super) include_docs: Option<Extras>,
    pub(super) update_seq: bool,
}

fn invalid(message: &str) -> Error {
    ErrorKind::QueryParse.because(message)
}

impl ViewQuery {
    pub fn parse(index: &Index, request: Json) -> Result<Self> {
        // As in a query string, the last parameter that sets a bound counts.
        let bound = |names: [&str; 3]| {
            let member =
                request.as_object()?.iter().rev().find(|member| names.contains(&member.0.as_str()))?;
            Some(key::encode(&member.1.to_text()))
        };
        let (start, end) = (bound(["key", "startkey", "start_key"]), bound(["key", "endkey", "end_key"]));
        let options = Options::new(request, ErrorKind::QueryParse)?;
        let (scopes, descending) = (Scopes::parse(&index.source, &options)?, options.flag("descending")?);
        let bounds = Bounds {
            descending,
            start_id: options.string("startkey_docid")?.or(options.string("start_key_doc_id")?),
            end_id: options.string("endkey_docid")?.or(options.string("end_key_doc_id")?),
            inclusive_end: options.boolean("inclusive_end")?.unwrap_or(true),
        };
        let group_level = group_level(index, &options)?;

        let mut spans = Vec::new();
        if let Some(keys) = options.read("keys", "an array", Json::as_array)? {
            if start.is_some() || end.is_some() {
                return Err(invalid("`keys` cannot be combined with `key`, `startkey` or `endkey`."));
            }
            if group_level.is_some_and(|level| level != EXACT) {
                return Err(invalid("To reduce with `keys`, give `group: true` and no `group_level`."));
            }
            for key in keys {
                let key = key::encode(&key.to_text());
                spans.push(bounds.span(Some(&key), Some(&key)));
            }
            // CouchDB reverses the keys for plain rows only.
            if descending && group_level.is_none() {
                spans.reverse();
            }
        } else {
            if let (Some(start), Some(end)) = (&start, &end) {
                let ordering = index.collator.compare(start, end);
                if ordering.is_ne() && ordering.is_lt() == descending {
                    return Err(invalid(
                        "No row can lie in this range: swap `startkey` and `endkey`, or change `descending`.",
                    ));
                }
            }
            spans.push(bounds.span(start.as_deref(), end.as_deref()));
        }

        let include_docs = options.flag("include_docs")?.then_some(Extras::parse(&options)?);
        if include_docs.is_some() && group_level.is_some() {
            return Err(invalid("Reduced rows have no documents: `include_docs` needs `reduce: false`."));
        }
        if include_docs.is_some() && index.parent.is_some() {
            return Err(invalid("The rows of a chained view have no documents for `include_docs`."));
        }
        Ok(Self {
            scopes,
            spans,
            descending,
            skip: options.count("skip")?.unwrap_or(0),
            limit: options.count("limit")?.unwrap_or(usize::MAX),
            group_level,
            include_docs,
            update_seq: options.flag("update_seq")?,
        })
    }
}

fn group_level(index: &Index, options: &Options) -> Result<Option<usize>> {
    let can_reduce = index.reduce != Reduce::None;
    let level = options.count("group_level")?.unwrap_or(if options.flag("group")? { EXACT } else { 0 });
    match options.boolean("reduce")?.unwrap_or(can_reduce) {
        true if can_reduce => Ok(Some(level.min(EXACT))),
        true => Err(invalid(&format!("The view `{}` has no `reduce`.", index.name))),
        false if level > 0 => Err(invalid("`group` and `group_level` apply only to reduced rows.")),
        false => Ok(None),
    }
}

struct Bounds<'a> {
    descending: bool,
    start_id: Option<&'a str>,
    end_id: Option<&'a str>,
    inclusive_end: bool,
}

impl Bounds<'_> {
    fn span(&self, start: Option<&[u8]>, end: Option<&[u8]>) -> Span {
        let start = place(start, self.start_id, self.descending);
        let end = place(end, self.end_id, (self.inclusive_end || end.is_none()) != self.descending);
        if self.descending { Span::between(&[], &end, &start) } else { Span::between(&[], &start, &end) }
    }
}

/// The place just before, or just `after`, the rows with this key and id. With no key, that is all of them.
fn place(key: Option<&[u8]>, id: Option<&str>, after: bool) -> Vec<u8> {
    let id = key.and(id).map(|id| key::string(key::RAW, id)).unwrap_or_default();
    key::join(&[key.unwrap_or_default(), &id, if after { &[key::TOP] } else { &[] }])
}
