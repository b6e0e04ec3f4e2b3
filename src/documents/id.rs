//! Which ids are legal, and new ones.

use std::cell::Cell;

use crate::collections::Gather;
use crate::error::{Error, ErrorKind, Result};
use crate::host::Host;

const MAX_ID_BYTES: usize = 64 << 10;

pub fn is_design_id(id: &str) -> bool {
    id.starts_with("_design/")
}

/// For an id that names nothing. The message is CouchDB's, which programs test for.
pub fn missing() -> Error {
    ErrorKind::NotFound.because("missing")
}

pub fn check_id(id: &str) -> Result<()> {
    if id.is_empty() {
        return Err(ErrorKind::MissingId.because("The document's `_id` is empty."));
    }
    if id.len() > MAX_ID_BYTES {
        return Err(ErrorKind::InvalidId.because("An `_id` may be at most 65,536 bytes long."));
    }
    let name = id.strip_prefix("_design/").or_else(|| id.strip_prefix("_local/"));
    if id.starts_with('_') && name.is_none_or(str::is_empty) {
        let message =
            format!("Illegal id `{id}`: only `_design/…` and `_local/…` may start with an underscore.");
        return Err(ErrorKind::BadRequest.because(message));
    }
    Ok(())
}

/// Makes ids of 22 characters: 45 bits of time, then 65 of chance.
///
/// They use digits and lower-case letters only, so they sort the same by bytes and in views.
#[derive(Default)]
pub struct IdGenerator {
    last: Cell<u128>,
}

const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

impl IdGenerator {
    pub fn next(&self, host: &dyn Host) -> String {
        let chance = u128::from_le_bytes(host.random());
        let fresh = u128::from(host.now()) << 65 | chance >> 64;
        // Within a millisecond, or when the clock goes back, a random step keeps the ids in order.
        let id = if fresh >> 65 > self.last.get() >> 65 {
            fresh
        } else {
            self.last.get() + 1 + u128::from(chance as u32)
        };
        self.last.set(id);
        (0..22).rev().map(|place| char::from(DIGITS[(id >> (5 * place)) as usize & 31])).gather()
    }
}
