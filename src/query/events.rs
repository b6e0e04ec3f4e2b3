//! What a view over events maps: each chunk of a stream is an input of its own.

use bytes::Bytes;

use super::index::Index;
use super::mapping::Input;
use super::source::Record;
use crate::codec::{Decoder, Encoder, key_number};
use crate::error::Result;
use crate::items::{Chunk, ItemId, Items};
use crate::store::{KeyRange, Scan, Snapshot};

/// Where an input stands in its stream.
#[derive(Clone, Copy)]
pub struct Part {
    pub number: usize,
    /// Of the stream as far as its end. Its listing starts with it.
    pub hash: u64,
}

/// Adds the chunks of a changed stream that the index does not hold as they are, or with `is_audit` all of them.
pub fn push_chunks(
    (index, items): (&Index, &Items),
    snapshot: &Snapshot,
    (id, seq): (&ItemId, u64),
    is_audit: bool,
    inputs: &mut Vec<Input>,
) -> Result<()> {
    let prefix = Encoder::default().text(&id.scope).text(&id.id).finish();
    items.read_events(snapshot, id, &mut |history, chunks| {
        let (agreed, stored) = compare(index, snapshot, &prefix, chunks)?;
        // One input at the least carries the sequence number.
        let end = chunks.len().max(stored).max(1);
        for number in if is_audit { 0 } else { agreed.min(end - 1) }..end {
            let chunk = chunks.get(number);
            let json = chunk.map(|chunk| chunk.to_json(history, &id.id));
            inputs.push(Input {
                owner: Encoder::default().raw(&prefix).raw(&(number as u64).to_be_bytes()).finish(),
                record: Record { seq, scope: id.scope.clone(), id: id.id.clone(), json },
                part: chunk.map(|chunk| Part { number, hash: chunk.hash }),
            });
        }
        Ok(())
    })
}

/// How many chunks from the start the index holds as they are, and how many it holds in all.
fn compare(index: &Index, snapshot: &Snapshot, prefix: &Bytes, chunks: &[Chunk]) -> Result<(usize, usize)> {
    let mut scan = Scan::new(index.emitted(), KeyRange::prefix(prefix)).descending(true);
    let (mut stored, mut batch) = (0, 2_usize);
    loop {
        let listings = scan.next(snapshot, batch)?;
        if listings.is_empty() {
            return Ok((0, stored));
        }
        for (owner, listing) in &listings {
            let (number, hash) = (key_number(owner)? as usize, Decoder::new(listing).number()?);
            stored = stored.max(number.saturating_add(1));
            if chunks.get(number).is_some_and(|chunk| chunk.hash == hash) {
                return Ok((number + 1, stored));
            }
        }
        batch = batch.saturating_mul(8);
    }
}
