//! Brings an index up to date, one short commit at a time.

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use super::collation::compare_uncollated;
use super::index::{Index, State};
use super::node::Node;
use super::source::{Record, Source};
use super::{chain, key, mango, summary};
use crate::codec::{Decoder, Encoder};
use crate::collections::sort_by;
use crate::documents::{Counters, Extras};
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::items::{ItemId, Items};
use crate::json;
use crate::store::{Durability, Snapshot, Store, Transaction};

/// The batches of one commit. The first is small in case the map is slow, and the rest save trips to storage.
const BATCHES: [usize; 3] = [256, 768, 1280];
/// A commit ends early at either of these, since the app's own writes wait behind it.
const ROWS_PER_COMMIT: usize = 2000;
const COMMIT_MILLISECONDS: u64 = 40;
/// A slow map does only part of a call, and the rest is sent again.
const DOCUMENTS_PER_CALL: usize = 256;
/// Mending the summaries above one row costs about as much as summing up this many from nothing.
const MENDING_COST: u64 = 64;

/// Something to map, or with no JSON, to take the rows of away.
pub struct Input {
    /// Its key in the table of what was emitted.
    pub owner: Bytes,
    pub record: Record,
}

/// A key as tokens, with a value as JSON.
type Emitted = (Vec<u8>, String);

/// How far an index is to get.
#[derive(Clone, Copy)]
pub struct Goal {
    pub seq: u64,
    /// Whether it must also have all its summaries.
    pub summarise: bool,
    /// Whether its audit must be finished, even if queries do not wait for that.
    pub thorough: bool,
}

/// Takes one step towards the goal. Returns false if there was none to take. A chained view's parent must have got
/// there first.
pub async fn advance(store: &Store, index: &Index, goal: Goal) -> Result<bool> {
    let look = store.read(async |snapshot| {
        let state = index.state(snapshot).await?;
        Ok((index.has_reached(snapshot, &state, goal.seq).await?, state))
    });
    let (has_reached, state) = look.await?;
    if !has_reached {
        let write = store.note(Durability::Relaxed, async |transaction| {
            let before = index.state(transaction).await?;
            Ok((step(index, before.clone(), transaction).await?, before))
        });
        let (after, before) = write.await?;
        index.audit.iter().for_each(|audit| audit.extend(&before, &after));
    } else if let Some(audit) =
        index.audit.as_ref().filter(|audit| !audit.passes(&state, goal.seq, goal.thorough))
    {
        audit.step(store, index).await?;
    } else if goal.summarise && index.lacks_summaries(&state) {
        summary::add_level(store, index).await?;
    } else {
        return Ok(false);
    }
    // In memory nothing else would let the page run between steps.
    index.slices.rest().await;
    Ok(true)
}

async fn step(index: &Index, mut state: State, transaction: &mut Transaction) -> Result<State> {
    let host = &index.collator.host;
    let started = host.now();
    if !state.is_stored() {
        state.birth = host.random_u64();
    }
    let mut changed = Vec::new();
    for limit in BATCHES {
        let inputs = match &index.parent {
            Some(parent) => chain::take(index, parent, &mut state, transaction, limit).await?,
            None => {
                let inputs = read_feed(index, transaction, state.seq, limit).await?;
                state.seq = inputs.last().map_or(state.seq, |last| last.record.seq);
                inputs
            }
        };
        if inputs.is_empty() {
            break;
        }
        apply(index, &mut state, transaction, &inputs, &mut changed).await?;
        if changed.len() >= ROWS_PER_COMMIT || host.now().abs_diff(started) >= COMMIT_MILLISECONDS {
            break;
        }
    }

    // A long backlog will change more rows still.
    let mut to_mend = changed.len() as u64;
    let latest = Counters::load(transaction).await?.seq;
    if index.has_reached(transaction, &state, u64::MAX).await? {
        state.whole_at = latest;
    } else if changed.len() >= BATCHES[0] {
        to_mend = to_mend.saturating_add(latest.saturating_sub(state.seq));
    }
    if to_mend > MENDING_COST.max(state.rows / MENDING_COST) {
        summary::discard(index, &mut state, transaction);
    }
    chain::announce(index, transaction, &changed).await?;
    summary::mend(index, &mut state, transaction, changed).await?;
    state.save(transaction, &index.collator);
    Ok(state)
}

pub fn read_feed<'a>(
    index: &'a Index,
    snapshot: &'a Snapshot,
    since: u64,
    limit: usize,
) -> LocalFuture<'a, Result<Vec<Input>>> {
    Box::pin(async move {
        let extras = Extras { conflicts: true, ..Extras::default() };
        let mut inputs = Vec::new();
        for mut record in index.source.changes(snapshot, since, limit, extras).await? {
            if let (true, Source::Items(collection, _)) = (index.maps_events, &index.source) {
                let id = ItemId::new(&record.scope, collection, &record.id)?;
                record.json = Some(Items::story(&index.collator.host, snapshot, &id).await?);
            }
            let owner = Encoder::with_capacity(record.scope.len() + record.id.len() + 1)
                .text(&record.scope)
                .raw(record.id.as_bytes())
                .finish();
            inputs.push(Input { owner, record });
        }
        Ok(inputs)
    })
}

/// An input whose rows are not those that are stored.
pub struct Difference {
    owner: Bytes,
    rows: Vec<Node>,
    listing: Option<Bytes>,
    earlier: Option<Bytes>,
}

/// Maps the inputs, and compares.
pub fn differences<'a>(
    index: &'a Index,
    snapshot: &'a Snapshot,
    inputs: &'a [Input],
) -> LocalFuture<'a, Result<Vec<Difference>>> {
    Box::pin(async move {
        let owners: Vec<Bytes> = inputs.iter().map(|input| input.owner.clone()).collect();
        let earlier = snapshot.get_many(index.emitted(), &owners).await?;
        index.slices.rest().await;
        let mut mapped = map(index, inputs).await?.into_iter();
        let mut differences = Vec::new();
        for ((Input { record, .. }, owner), earlier) in inputs.iter().zip(owners).zip(earlier) {
            let rows = rows_of(record, record.json.as_ref().and_then(|_| mapped.next()).unwrap_or_default());
            let listing = list(&rows);
            if listing != earlier {
                differences.push(Difference { owner, rows, listing, earlier });
            }
        }
        Ok(differences)
    })
}

/// Replaces the rows of each input, and adds their keys to `changed`.
async fn apply(
    index: &Index,
    state: &mut State,
    transaction: &mut Transaction,
    inputs: &[Input],
    changed: &mut Vec<Bytes>,
) -> Result<()> {
    for Difference { owner, rows, listing, earlier } in differences(index, transaction, inputs).await? {
        if let Some(earlier) = &earlier {
            let mut input = Decoder::new(earlier);
            input.raw(8)?;
            while !input.is_empty() {
                let key = input.bytes()?;
                state.rows = state.rows.saturating_sub(input.number()?);
                transaction.delete(index.level(0), key.clone());
                changed.push(key);
            }
        }
        for row in rows {
            state.rows = state.rows.saturating_add(row.rows);
            transaction.put(index.level(0), row.first.clone(), row.encode());
            changed.push(row.first);
        }
        match listing {
            Some(listing) => transaction.put(index.emitted(), owner, listing),
            None => transaction.delete(index.emitted(), owner),
        }
        index.slices.rest().await;
    }
    Ok(())
}

/// What each input that has JSON emits.
async fn map(index: &Index, inputs: &[Input]) -> Result<Vec<Vec<Emitted>>> {
    let documents: Vec<&str> = inputs.iter().filter_map(|input| input.record.json.as_deref()).collect();
    let mut mapped = Vec::new();
    while let Some(rest @ [first, ..]) = documents.get(mapped.len()..) {
        if !index.fields.is_empty() {
            mapped.push(mango::index_key(index, first).map_or(Vec::new(), |key| vec![(key, String::new())]));
            continue;
        }
        for line in index.functions.map(&json::array(rest.iter().take(DOCUMENTS_PER_CALL)))?.split('\n') {
            let mut emitted = Vec::new();
            for pair in json::elements(line)?.chunks(2) {
                let [key, value] = pair else {
                    return Err(ErrorKind::View.because("A key was emitted with no value."));
                };
                emitted.push((key::encode(key), (*value).to_owned()));
            }
            mapped.push(emitted);
        }
        index.slices.rest().await;
    }
    Ok(mapped)
}

/// One node for each distinct key, with its values in CouchDB's order.
fn rows_of(record: &Record, mut emitted: Vec<Emitted>) -> Vec<Node> {
    sort_by(&mut emitted, |left, right| {
        left.0.cmp(&right.0).then_with(|| compare_uncollated(&key::encode(&left.1), &key::encode(&right.1)))
    });
    let mut rows = Vec::new();
    for same in emitted.chunk_by(|left, right| left.0 == right.0) {
        let values: Vec<&str> = same.iter().map(|(_, value)| value.as_str()).collect();
        let first = key::row(&record.scope, &same[0].0, &record.id);
        rows.push(Node {
            first,
            last: Bytes::new(),
            rows: same.len() as u64,
            children: 0,
            content: values.join("\n").into(),
        });
    }
    rows
}

/// A hash of the values, by which an edit that changes no row is noticed, then each key with its count.
fn list(rows: &[Node]) -> Option<Bytes> {
    let mut out = Encoder::with_capacity(rows.first()?.first.len() + 12);
    out.raw(&rows.iter().fold(0, |hash, row| xxh64(&row.content, hash)).to_le_bytes());
    for row in rows {
        out.bytes(&row.first).number(row.rows);
    }
    Some(out.finish())
}
