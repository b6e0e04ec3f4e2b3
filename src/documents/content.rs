//! The bytes of files, stored once by content and counted by holder.

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::{CONTENT, HOLDERS};
use crate::codec::{Decoder, Encoder, corrupt};
use crate::collections::Gather;
use crate::error::{ErrorKind, Result};
use crate::store::{Snapshot, Transaction};

const MAX_FILE_BYTES: usize = 256 << 20;

/// The SHA-256 of a file. CouchDB's MD5 digest will not do: two files can be made to share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContentKey(pub Bytes);

#[derive(Clone)]
pub struct Content {
    pub key: ContentKey,
    pub bytes: Bytes,
}

impl Content {
    pub fn check_size(bytes: usize) -> Result<()> {
        if bytes > MAX_FILE_BYTES {
            Err(ErrorKind::TooLarge.because("A file may be at most 256 MB."))
        } else {
            Ok(())
        }
    }

    pub fn new(bytes: Bytes) -> Result<Self> {
        Self::check_size(bytes.len())?;
        Ok(Self { key: ContentKey(Bytes::copy_from_slice(&Sha256::digest(&bytes))), bytes })
    }

    pub(super) fn read_all(snapshot: &Snapshot, keys: Vec<ContentKey>) -> Result<Vec<Self>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let stored = snapshot.get_many(CONTENT, &keys.iter().map(|key| key.0.clone()).gather::<Vec<_>>())?;
        let mut contents = Vec::new();
        for (key, bytes) in keys.into_iter().zip(stored) {
            contents.push(Self { key, bytes: bytes.ok_or_else(|| corrupt("a file is missing"))? });
        }
        Ok(contents)
    }

    /// Stores the bytes. Unless something takes hold of them, the next compaction frees them.
    pub fn store(&self, transaction: &mut Transaction) -> Result<()> {
        if self.key.holders(transaction)?.is_none() {
            transaction.put(CONTENT, self.key.0.clone(), self.bytes.clone());
            self.key.set_holders(transaction, 0);
        }
        Ok(())
    }
}

impl ContentKey {
    pub fn parse(digits: &str) -> Option<Self> {
        hex::decode(digits).ok().filter(|bytes| bytes.len() == 32).map(|bytes| Self(bytes.into()))
    }

    pub fn read(&self, snapshot: &Snapshot) -> Result<Content> {
        Ok(Content::read_all(snapshot, vec![self.clone()])?.swap_remove(0))
    }

    pub fn is_stored(&self, snapshot: &Snapshot) -> Result<bool> {
        Ok(self.holders(snapshot)?.is_some())
    }

    pub fn hold(&self, transaction: &mut Transaction) -> Result<()> {
        let freed = || ErrorKind::MissingStub.because("A file was freed before its document was stored.");
        let holders = self.holders(transaction)?.ok_or_else(freed)?;
        self.set_holders(transaction, holders + 1);
        Ok(())
    }

    pub fn release(&self, transaction: &mut Transaction) -> Result<()> {
        match self.holders(transaction)? {
            Some(holders) if holders > 1 => self.set_holders(transaction, holders - 1),
            _ => self.free(transaction),
        }
        Ok(())
    }

    pub(super) fn free(&self, transaction: &mut Transaction) {
        transaction.delete(CONTENT, self.0.clone());
        transaction.delete(HOLDERS, self.0.clone());
    }

    fn holders(&self, snapshot: &Snapshot) -> Result<Option<u64>> {
        snapshot.get(HOLDERS, self.0.clone())?.map(|stored| Decoder::new(&stored).number()).transpose()
    }

    fn set_holders(&self, transaction: &mut Transaction, holders: u64) {
        transaction.put(HOLDERS, self.0.clone(), Encoder::default().number(holders).finish());
    }
}
