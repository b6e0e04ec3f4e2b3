//! A Bloom filter over the keys of one page: 12 bits a key, about one false match in 250.

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

const PROBES: u32 = 6;

fn bits(key: &[u8], filter_bytes: usize) -> impl Iterator<Item = usize> {
    let hash = xxh64(key, 0);
    let (start, step) = (hash as u32, (hash >> 32) as u32);
    (0..PROBES).map(move |probe| start.wrapping_add(step.wrapping_mul(probe)) as usize % (filter_bytes * 8))
}

pub fn build<'a>(keys: impl ExactSizeIterator<Item = &'a Bytes>) -> Bytes {
    let mut filter = vec![0; keys.len() * 3 / 2 + 1];
    for key in keys {
        for bit in bits(key, filter.len()) {
            filter[bit / 8] |= 1 << (bit % 8);
        }
    }
    filter.into()
}

/// An empty filter rules nothing out.
pub fn may_contain(filter: &[u8], key: &[u8]) -> bool {
    filter.is_empty() || bits(key, filter.len()).all(|bit| filter[bit / 8] & 1 << (bit % 8) != 0)
}
