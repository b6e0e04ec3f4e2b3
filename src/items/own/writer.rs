//! Change ids by which a database knows its own changes, in any tab and after any restart.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use xxhash_rust::xxh64::xxh64;

use crate::collections::Gather;
use crate::crdt::format::{Change, Name};

const MARK_LETTERS: usize = 6;
const VERSION_LETTERS: usize = 4;

/// One database, as the writer of one item. Its mark differs from item to item, so it names no device.
#[derive(Clone, Copy)]
pub struct Writer {
    hash: u64,
    mark: [u8; 11],
}

fn letters(hash: u64) -> [u8; 11] {
    let mut letters = [0; 11];
    let _ = BASE64_URL_SAFE_NO_PAD.encode_slice(hash.to_le_bytes(), &mut letters);
    letters
}

impl Writer {
    pub fn new(instance: u64, item_key: &[u8]) -> Self {
        let hash = xxh64(item_key, instance);
        Self { hash, mark: letters(hash) }
    }

    pub fn wrote(&self, change: &Change) -> bool {
        change.id.as_bytes().starts_with(&self.mark[..MARK_LETTERS])
    }

    /// What its ids start with. Those of saves also tell which version was saved from.
    pub fn prefix(&self, saved_from: Option<&[Name]>) -> String {
        let version = saved_from.map(|version| letters(xxh64(version.join(" ").as_bytes(), self.hash)));
        let version = version.iter().flat_map(|letters| &letters[..VERSION_LETTERS]);
        self.mark[..MARK_LETTERS].iter().chain(version).map(|&letter| char::from(letter)).gather()
    }

    /// `unique` is the next id of a series.
    pub fn new_id(&self, unique: &str, saved_from: Option<&[Name]>) -> Name {
        (self.prefix(saved_from) + unique).into()
    }
}
