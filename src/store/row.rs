//! How rows are numbered, and the seal that ends each one.

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use super::backend::Rows;
use crate::codec::{Encoder, corrupt, key_number};
use crate::collections::sort_by;
use crate::error::Result;

pub const HEAD: u64 = 0;
pub const FIRST_PAGE: u64 = 1;
/// The padding of the reserve's two parts, and then the rows that mark them as present.
pub const RESERVE: u64 = MANIFEST - 4;
pub const RESERVE_MARKERS: u64 = MANIFEST - 2;
/// The manifest that commit `n` wrote is `MANIFEST + n`. Each flush deletes the one before.
pub const MANIFEST: u64 = 1 << 47;
/// The log row of commit `n` is `LOG + n`.
pub const LOG: u64 = 1 << 48;
pub const LAST: u64 = (1 << 53) - 1;

pub const SEAL_BYTES: usize = 16;

/// Appends the row's number and a checksum. The checksum is seeded with the database's instance, so a row of a
/// database that replaced this one under the same name is never taken for one of ours.
pub fn seal(payload: &mut Encoder, number: u64, instance: u64) -> Bytes {
    let checksum = xxh64(payload.raw(&number.to_be_bytes()).written(), instance);
    payload.raw(&checksum.to_be_bytes()).finish()
}

/// The number that a row claims, before any check.
pub fn claimed_number(row: &[u8]) -> Result<u64> {
    key_number(&row[..row.len().saturating_sub(8)])
}

/// The row's number and payload.
pub fn unseal(row: &Bytes, instance: u64) -> Result<(u64, Bytes)> {
    let number = claimed_number(row)?;
    if key_number(row)? != xxh64(&row[..row.len() - 8], instance) {
        return Err(corrupt("a row fails its checksum"));
    }
    Ok((number, row.slice(..row.len() - SEAL_BYTES)))
}

/// Joins neighbouring numbers into ranges, since a backend pays by the request.
pub fn ranges(mut numbers: Vec<u64>) -> Vec<Rows> {
    sort_by(&mut numbers, u64::cmp);
    let mut ranges: Vec<Rows> = Vec::new();
    for number in numbers {
        match ranges.last_mut() {
            Some(last) if number - last.end() <= 1 => *last = *last.start()..=number,
            _ => ranges.push(number..=number),
        }
    }
    ranges
}
