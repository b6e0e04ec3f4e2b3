//! Says what the keys in a report of the store stand for: which documents, which items, or only indexes.

use bytes::Bytes;

use crate::codec::{Decoder, text};
use crate::documents::{self, Counters};
use crate::error::Result;
use crate::json::{self, ObjectWriter};
use crate::store::{Span, Table};
use crate::{items, query};

/// A table whose spans are listed: its name in the report, how many texts its keys begin with, and whether an id follows.
const LISTED: [(Table, &str, usize, bool); 4] = [
    (documents::IDS, "documents", 0, true),
    (documents::LOCAL, "local", 0, true),
    (items::LISTINGS, "items", 2, true),
    (items::VALUES, "values", 1, false),
];

/// Gives the JSON that `pkg/src/runtime/commit-report.ts` describes, or `None` if anything may have changed.
pub fn describe_spans(spans: &[Span], counters: Counters) -> Option<String> {
    let (mut indexes, mut synced, mut bodies) = (false, false, false);
    for Span { table, keys } in spans {
        // Only a rebuild or the dropping of an index clears such a table.
        if keys.is_none() && !table.is_collated() {
            return None;
        }
        let is_index = query::is_index_table(*table);
        indexes |= is_index;
        synced |= !is_index && *table != documents::LOCAL;
        bodies |= *table == documents::FEED || *table == documents::BODIES;
    }
    let mut out = ObjectWriter::default();
    out.number("documentCount", counters.live_documents).number("seq", counters.seq);
    out.flag("indexes", indexes).flag("synced", synced).flag("bodies", bodies);
    for (table, name, texts, has_id) in LISTED {
        let mut ends = Vec::new();
        for span in spans.iter().filter(|span| span.table == table) {
            for key in span.keys.as_ref()? {
                ends.push(parts_of(key, texts, has_id).ok()?);
            }
        }
        out.raw(name, &json::array(ends));
    }
    Some(out.finish())
}

fn parts_of(key: &Bytes, texts: usize, has_id: bool) -> Result<String> {
    let (mut input, mut parts) = (Decoder::new(key), Vec::new());
    for _ in 0..texts {
        parts.push(json::quote(input.text()?));
    }
    if has_id {
        parts.push(json::quote(text(input.rest())?));
    }
    Ok(json::array(parts))
}
