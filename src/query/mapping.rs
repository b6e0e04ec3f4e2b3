//! Maps documents, items or groups, and finds those whose rows are not the ones that are stored.

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use super::collation::compare_uncollated;
use super::events::{Part, push_chunks};
use super::index::Index;
use super::node::Node;
use super::source::{Record, Source};
use super::{key, mango};
use crate::codec::Encoder;
use crate::collections::{Gather, sort_by};
use crate::documents::Extras;
use crate::error::{ErrorKind, Result};
use crate::items::{ItemId, Items, info};
use crate::json::{self, ObjectWriter};
use crate::store::{Snapshot, unless_missed};

/// A slow map does only part of a call, and the rest is sent again.
const INPUTS_PER_CALL: usize = 256;

/// Something to map, or with no JSON, to take the rows of away.
pub struct Input {
    /// Its key in the table of what was emitted.
    pub owner: Bytes,
    pub record: Record,
    pub part: Option<Part>,
}

/// A key as tokens, with a value as JSON.
type Emitted = (Vec<u8>, String);

/// With `is_audit`, the parts of streams that have not changed come too.
pub fn read_feed(
    index: &Index,
    snapshot: &Snapshot,
    since: u64,
    limit: usize,
    is_audit: bool,
) -> Result<Vec<Input>> {
    let extras = Extras { conflicts: true, ..Extras::default() };
    let (mut inputs, mut records) = (Vec::new(), index.source.changes(snapshot, since, limit, extras)?);
    if let (Some(items), Source::Items(collection, ..)) = (&index.info, &index.source) {
        add_info(items, snapshot, collection, &mut records)?;
    }
    for record in records {
        if let (Some(items), Source::Items(collection, _)) = (&index.events, &index.source) {
            let id = ItemId::new(&record.scope, collection, &record.id)?;
            unless_missed(push_chunks((index, items), snapshot, (&id, record.seq), is_audit, &mut inputs))?;
            continue;
        }
        let owner = Encoder::with_capacity(record.scope.len() + record.id.len() + 1)
            .text(&record.scope)
            .raw(record.id.as_bytes())
            .finish();
        inputs.push(Input { owner, record, part: None });
    }
    snapshot.require_loaded().map(|()| inputs)
}

fn add_info(items: &Items, snapshot: &Snapshot, collection: &str, records: &mut [Record]) -> Result<()> {
    let mut ids = Vec::new();
    for Record { scope, id, .. } in &*records {
        ids.push(ItemId { scope: scope.clone(), collection: collection.to_owned(), id: id.clone() });
    }
    for (record, info) in records.iter_mut().zip(info::read(items, snapshot, &ids)?) {
        if let (Some(json), Some(info)) = (&mut record.json, info) {
            *json = ObjectWriter::default().extend(json).raw("_info", &info.to_json()?).finish();
        }
    }
    Ok(())
}

/// An input whose rows are not those that are stored.
pub struct Difference {
    pub owner: Bytes,
    pub rows: Vec<Node>,
    /// What the table of emitted rows should hold for it, and what it does hold.
    pub listing: Option<Bytes>,
    pub earlier: Option<Bytes>,
}

/// Maps a batch of inputs, one call of the map function at a time.
pub struct Mapping {
    inputs: Vec<Input>,
    /// For each input, what it had emitted. Empty until that has been read.
    earlier: Vec<Option<Bytes>>,
    mapped: usize,
}

impl Mapping {
    pub fn new(inputs: Vec<Input>) -> Self {
        Self { inputs, earlier: Vec::new(), mapped: 0 }
    }

    /// The differences among the next inputs. `None` after the last.
    pub fn next(&mut self, index: &Index, snapshot: &Snapshot) -> Result<Option<Vec<Difference>>> {
        if self.mapped == self.inputs.len() {
            return Ok(None);
        }
        if self.earlier.is_empty() {
            let owners: Vec<Bytes> = self.inputs.iter().map(|input| input.owner.clone()).gather();
            self.earlier = snapshot.get_many(index.emitted(), &owners)?;
        }
        let inputs = &self.inputs[self.mapped..self.inputs.len().min(self.mapped + INPUTS_PER_CALL)];
        let (mut mapped, mut differences) = (map(index, inputs)?.into_iter(), Vec::new());
        for Input { owner, record, part } in inputs {
            let Some(emitted) = (if record.json.is_some() { mapped.next() } else { Some(Vec::new()) }) else {
                break;
            };
            let (rows, earlier) = (rows_of(index, record, *part, emitted), self.earlier[self.mapped].take());
            self.mapped += 1;
            let listing = list(&rows, *part);
            if listing != earlier {
                differences.push(Difference { owner: owner.clone(), rows, listing, earlier });
            }
        }
        Ok(Some(differences))
    }
}

/// What the inputs that have JSON emit: the first of them at least.
fn map(index: &Index, inputs: &[Input]) -> Result<Vec<Vec<Emitted>>> {
    let documents: Vec<&str> = inputs.iter().filter_map(|input| input.record.json.as_deref()).gather();
    let mut mapped = Vec::with_capacity(documents.len());
    if documents.is_empty() || index.is_mango {
        for document in documents {
            mapped
                .push(mango::index_key(index, document).map_or(Vec::new(), |key| vec![(key, String::new())]));
        }
        return Ok(mapped);
    }
    for line in index.functions.map(&json::array(documents))?.split('\n') {
        let mut emitted = Vec::new();
        for pair in json::elements(line)?.chunks(2) {
            let [key, value] = pair else {
                return Err(ErrorKind::View.because("A key was emitted with no value."));
            };
            emitted.push((key::encode(key), (*value).to_owned()));
        }
        mapped.push(emitted);
    }
    Ok(mapped)
}

/// One node for each distinct key, with its values in CouchDB's order.
fn rows_of(index: &Index, record: &Record, part: Option<Part>, mut emitted: Vec<Emitted>) -> Vec<Node> {
    sort_by(&mut emitted, |left, right| {
        left.0.cmp(&right.0).then_with(|| compare_uncollated(&key::encode(&left.1), &key::encode(&right.1)))
    });
    let (mut rows, part) =
        (Vec::new(), part.map_or(Vec::new(), |part| key::encode(&part.number.to_string())));
    for same in emitted.chunk_by(|left, right| left.0 == right.0) {
        let values: Vec<&str> = same.iter().map(|(_, value)| value.as_str()).gather();
        let first = key::row(&record.scope, &same[0].0, &record.id, &part);
        rows.push(Node {
            first: if index.is_crossing { key::crossing(&first) } else { first },
            last: Bytes::new(),
            rows: same.len() as u64,
            children: 0,
            content: values.join("\n").into(),
        });
    }
    rows
}

/// A hash of the values, by which an edit that changes no row is noticed, then each key with its count. For a part
/// of a stream, its own hash comes first.
fn list(rows: &[Node], part: Option<Part>) -> Option<Bytes> {
    let mut out = Encoder::with_capacity(rows.first().map(|row| row.first.len()).or(part.map(|_| 0))? + 12);
    if let Some(part) = part {
        out.number(part.hash);
    }
    out.raw(&rows.iter().fold(0, |hash, row| xxh64(&row.content, hash)).to_le_bytes());
    for row in rows {
        out.bytes(&row.first).number(row.rows);
    }
    Some(out.finish())
}
