//! The parameters of `find`, and the order that they ask for.

use std::cmp::Ordering;

use bytes::Bytes;

use super::operand::key_of;
use super::path::{Path, Value};
use super::selector::{CompileRegex, Selector, Test};
use crate::codec::{Decoder, Encoder};
use crate::documents::Extras;
use crate::error::{ErrorKind, Result};
use crate::json::{Json, Options};
use crate::query::collation::Collator;
use crate::query::key;
use crate::query::scopes::{Reach, Scopes};
use crate::query::source::{Record, Source};

pub struct FindQuery {
    pub(super) source: Source,
    pub(super) scopes: Scopes,
    pub(super) selector: Selector,
    /// CouchDB finds nothing by a selector that is just an empty `$and` or `$or`, though documents match it.
    pub(super) finds_nothing: bool,
    /// Each field, and whether it descends. The last is always the id.
    pub(super) order: Vec<(Path, bool)>,
    pub(super) fields: Vec<Path>,
    pub(super) skip: usize,
    pub(super) limit: Option<usize>,
    pub(super) bookmark: Option<Position>,
    pub(super) use_index: Option<String>,
    pub(super) extras: Extras,
    pub(super) execution_stats: bool,
}

/// Where a document comes in the order: its value for each field of that, as a key. Across scopes, the
/// scope follows the id.
pub(super) type Position = Vec<Vec<u8>>;

impl FindQuery {
    pub fn parse(source: Source, text: &str, collator: &Collator, compile: &CompileRegex) -> Result<Self> {
        let options = Options::parse(text, ErrorKind::BadRequest)?;
        let given = options.get("selector").unwrap_or(&Json::Null);
        let selector = Selector::parse(given, source.is_items(), collator, compile)?;
        let order = order(&options)?;
        let bookmark =
            match options.string("bookmark")? {
                // CouchDB's word for the start.
                // `all` goes on from an id and a scope, which are a position in the order of ids.
                None | Some("" | "nil") => {
                    options.strings("after")?.filter(|_| order.len() == 1).map(|parts| vec![raw_key(&parts)])
                }
                Some(text) => Some(read_bookmark(text, order.len()).ok_or_else(|| {
                    options.wrong("bookmark", "one that a `find` with the same `sort` gave")
                })?),
            };
        Ok(Self {
            scopes: Scopes::parse(&source, &options)?,
            source,
            finds_nothing: matches!(&selector.root, Test::And(tests) | Test::Or(tests) if tests.is_empty())
                && given.as_object().is_some_and(|members| !members.is_empty()),
            selector,
            order,
            fields: Path::parse_all(options.strings("fields")?.unwrap_or_default())?,
            skip: options.count("skip")?.unwrap_or(0),
            limit: options.count("limit")?,
            bookmark,
            use_index: options.string("use_index")?.map(str::to_owned),
            extras: Extras { conflicts: options.flag("conflicts")?, ..Extras::default() },
            execution_stats: options.flag("execution_stats")?,
        })
    }

    /// The position of a document that is part of the result. As in CouchDB, one that lacks a sort field is not.
    pub(super) fn place(&self, record: &Record) -> Option<Position> {
        let document = Value::new(record.json.as_ref()?);
        if !self.selector.passes(&self.selector.root, &document, true) {
            return None;
        }
        let mut position = Vec::new();
        for (field, _) in &self.order {
            position.push(if field.is_id() {
                raw_key(&[&*record.id, &record.scope][..if self.scopes.reach == Reach::One { 1 } else { 2 }])
            } else {
                key_of(field.find(&document).ok()?, self.source.is_items())
            });
        }
        self.bookmark
            .as_ref()
            .is_none_or(|bookmark| self.compare(&position, bookmark).is_gt())
            .then_some(position)
    }

    pub(super) fn compare(&self, left: &Position, right: &Position) -> Ordering {
        for ((left, right), (_, descending)) in left.iter().zip(right).zip(&self.order) {
            match self.selector.collator.compare(left, right) {
                Ordering::Equal => {}
                ordering => return if *descending { ordering.reverse() } else { ordering },
            }
        }
        Ordering::Equal
    }
}

fn raw_key(parts: &[&str]) -> Vec<u8> {
    let mut out = Vec::new();
    parts.iter().for_each(|part| out.append(&mut key::string(key::RAW, part)));
    out
}

fn order(options: &Options) -> Result<Vec<(Path, bool)>> {
    const EXPECTED: &str = "an array of field names, or of objects such as { name: 'desc' }";
    let mut order = Vec::new();
    let mut descending = false;
    for entry in options.read("sort", EXPECTED, Json::as_array)?.unwrap_or_default() {
        let (name, direction) = match (entry.as_str(), entry.as_object()) {
            (Some(name), _) => (name, Some("asc")),
            (_, Some([(name, direction)])) => (name.as_str(), direction.as_str()),
            _ => ("", None),
        };
        descending = match direction {
            Some("asc") => false,
            Some("desc") => true,
            _ => return Err(options.wrong("sort", EXPECTED)),
        };
        let field = Path::parse(name)?;
        if field.is_id() {
            break;
        }
        order.push((field, descending));
    }
    order.push((Path::id(), descending));
    Ok(order)
}

pub(super) fn write_bookmark(position: &Position) -> String {
    let mut out = Encoder::default();
    for value in position {
        out.bytes(value);
    }
    hex::encode(out.written())
}

fn read_bookmark(text: &str, fields: usize) -> Option<Position> {
    let bytes = Bytes::from(hex::decode(text).ok()?);
    let mut input = Decoder::new(&bytes);
    let mut position = Vec::new();
    while !input.is_empty() {
        position.push(input.slice().ok()?.to_vec());
    }
    (position.len() == fields).then_some(position)
}
