//! Which ids a sealed fold's changes have, so that a later change cannot pass one of them off as new.

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use crate::collections::{Gather, sort_by};
use crate::crdt::format::series;

/// Ranges of numbers, sorted and apart, each as two of six bytes. A number is a hash of a stem, and then a count.
#[derive(Default)]
pub struct SealedIds(pub Bytes);

const NUMBER_BYTES: usize = 6;

fn number_of(id: &str) -> u64 {
    let (stem, count) = series::split(id).unwrap_or((id, 0));
    xxh64(stem.as_bytes(), 0) >> 40 << 24 | u64::from(count)
}

fn range_of(stored: &[u8; 2 * NUMBER_BYTES]) -> (u64, u64) {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    (number(&stored[..NUMBER_BYTES]), number(&stored[NUMBER_BYTES..]))
}

impl SealedIds {
    /// True now and then of an id that is not among them, which only costs an unsealing.
    pub fn may_hold(&self, id: &str) -> bool {
        let (number, ranges) = (number_of(id), self.0.as_chunks().0);
        let place = ranges.partition_point(|range| range_of(range).1 < number);
        ranges.get(place).is_some_and(|range| range_of(range).0 <= number)
    }

    /// These with more, and how many distinct numbers that has added. Each id comes with how many count up from it.
    pub fn with(&self, ids: &mut dyn Iterator<Item = (&str, u32)>) -> (Self, u64) {
        let mut ranges: Vec<(u64, u64)> = self.0.as_chunks().0.iter().map(range_of).gather();
        let count = |ranges: &[(u64, u64)]| {
            ranges.iter().fold(0, |sum: u64, (first, last)| {
                sum.wrapping_add(last.wrapping_sub(*first)).wrapping_add(1)
            })
        };
        let before = count(&ranges);
        for (id, count) in ids {
            let first = number_of(id);
            match ranges.last_mut() {
                Some((_, last)) if *last + 1 == first => *last += u64::from(count),
                _ => ranges.push((first, first + u64::from(count) - 1)),
            }
        }
        sort_by(&mut ranges, Ord::cmp);
        ranges.dedup_by(|later, earlier| {
            let joins = later.0 <= earlier.1 + 1;
            earlier.1 = if joins { earlier.1.max(later.1) } else { earlier.1 };
            joins
        });
        let mut stored = Vec::with_capacity(ranges.len() * 2 * NUMBER_BYTES);
        for number in ranges.iter().flat_map(|&(first, last)| [first, last]) {
            stored.extend_from_slice(&number.to_be_bytes()[8 - NUMBER_BYTES..]);
        }
        (Self(stored.into()), count(&ranges).wrapping_sub(before))
    }
}
