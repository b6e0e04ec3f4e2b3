//! The bytes of files, stored once by content and counted by holder. A large file is a list of pieces, each stored
//! as a small file is, so that it need never be in memory whole.

use std::rc::Rc;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::{CONTENT, HOLDERS, PIECES};
use crate::codec::{Decoder, Encoder, corrupt};
use crate::collections::Gather;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Snapshot, Transaction};

pub const MAX_FILE_BYTES: usize = 256 << 20;
/// A larger file goes in pieces.
pub const MAX_WHOLE_BYTES: usize = 4 << 20;
/// All pieces but the last have this size. Their base64 can be joined, and one fits in a request of 1 MB.
pub const PIECE_BYTES: usize = 720 << 10;

/// The SHA-256 of a file. CouchDB's MD5 digest will not do: two files can be made to share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContentKey(pub Bytes);

#[derive(Clone)]
pub struct Content {
    pub key: ContentKey,
    /// Empty if the file is `spooled`.
    pub bytes: Bytes,
    pub spooled: Option<Rc<Spooled>>,
}

/// A file whose pieces are in the store already.
pub struct Spooled {
    pub length: u64,
    /// CouchDB's.
    pub digest: String,
    pub pieces: Vec<ContentKey>,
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
        Ok(Self { key: ContentKey(Bytes::copy_from_slice(&Sha256::digest(&bytes))), bytes, spooled: None })
    }

    /// Stands for a file that is in the store. Storing it fails if that has been freed.
    pub fn held(key: ContentKey, length: u64) -> Self {
        let spooled = Spooled { length, digest: String::new(), pieces: vec![key.clone()] };
        Self { key, bytes: Bytes::new(), spooled: Some(Rc::new(spooled)) }
    }

    pub fn length(&self) -> u64 {
        self.spooled.as_ref().map_or(self.bytes.len() as u64, |spooled| spooled.length)
    }

    pub(super) fn read_all(snapshot: &Snapshot, keys: Vec<ContentKey>) -> Result<Vec<Self>> {
        let mut contents = Vec::new();
        for (key, bytes) in keys.iter().zip(read_rows(snapshot, &keys)?) {
            let bytes = match bytes {
                Some(bytes) => bytes,
                None => join(read_rows(snapshot, &key.pieces(snapshot)?)?)?,
            };
            contents.push(Self { key: key.clone(), bytes, spooled: None });
        }
        Ok(contents)
    }

    /// Stores the bytes. Unless something takes hold of them, the next compaction frees them.
    pub fn store(&self, transaction: &mut Transaction) -> Result<()> {
        if self.key.is_stored(transaction)? {
            return Ok(());
        }
        let mut pieces = self.spooled.as_ref().map(|spooled| spooled.pieces.clone()).unwrap_or_default();
        if self.bytes.len() > MAX_WHOLE_BYTES {
            for piece in self.bytes.chunks(PIECE_BYTES) {
                let piece = Self::new(self.bytes.slice_ref(piece))?;
                piece.store(transaction)?;
                pieces.push(piece.key);
            }
        }
        if pieces.is_empty() {
            transaction.put(CONTENT, self.key.0.clone(), self.bytes.clone());
        } else {
            pieces.iter().try_for_each(|piece| piece.hold(transaction))?;
            transaction.put(PIECES, self.key.0.clone(), encode_keys(&pieces, &mut Encoder::default()));
        }
        self.key.set_holders(transaction, 0);
        Ok(())
    }
}

fn read_rows(snapshot: &Snapshot, keys: &[ContentKey]) -> Result<Vec<Option<Bytes>>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    snapshot.get_many(CONTENT, &keys.iter().map(|key| key.0.clone()).gather::<Vec<_>>())
}

fn join(pieces: Vec<Option<Bytes>>) -> Result<Bytes> {
    let mut bytes = Vec::with_capacity(pieces.len() * PIECE_BYTES);
    for piece in pieces {
        bytes.extend_from_slice(&piece.ok_or_else(|| corrupt("a file is missing"))?);
    }
    Ok(bytes.into())
}

pub(super) fn encode_keys(keys: &[ContentKey], out: &mut Encoder) -> Bytes {
    out.count(keys.len());
    keys.iter().for_each(|key| _ = out.bytes(&key.0));
    out.finish()
}

pub(super) fn decode_keys(input: &mut Decoder) -> Result<Vec<ContentKey>> {
    input.list(|input| input.bytes().map(ContentKey))
}

pub(super) fn freed() -> Error {
    ErrorKind::MissingStub.because("A file was freed while it was in use. Try again.")
}

impl ContentKey {
    pub fn parse(digits: &str) -> Option<Self> {
        hex::decode(digits).ok().filter(|bytes| bytes.len() == 32).map(|bytes| Self(bytes.into()))
    }

    /// The whole file.
    pub fn read(&self, snapshot: &Snapshot) -> Result<Content> {
        Ok(Content::read_all(snapshot, vec![self.clone()])?.swap_remove(0))
    }

    /// As `read`, for work that spans several snapshots, between which a file may be freed.
    pub fn read_unless_freed(&self, snapshot: &Snapshot) -> Result<Bytes> {
        if self.is_stored(snapshot)? { Ok(self.read(snapshot)?.bytes) } else { Err(freed()) }
    }

    /// The pieces that the file is stored in. A small one is its own.
    pub fn pieces(&self, snapshot: &Snapshot) -> Result<Vec<Self>> {
        match snapshot.get(PIECES, self.0.clone())? {
            Some(stored) => decode_keys(&mut Decoder::new(&stored)),
            None => Ok(vec![self.clone()]),
        }
    }

    pub fn is_stored(&self, snapshot: &Snapshot) -> Result<bool> {
        Ok(self.holders(snapshot)?.is_some())
    }

    pub fn hold(&self, transaction: &mut Transaction) -> Result<()> {
        let holders = self.holders(transaction)?.ok_or_else(freed)?;
        self.set_holders(transaction, holders + 1);
        Ok(())
    }

    pub fn release(&self, transaction: &mut Transaction) -> Result<()> {
        match self.holders(transaction)? {
            Some(holders) if holders > 1 => self.set_holders(transaction, holders - 1),
            _ => self.free(transaction)?,
        }
        Ok(())
    }

    pub(super) fn free(&self, transaction: &mut Transaction) -> Result<()> {
        let pieces = self.pieces(transaction)?;
        transaction.delete(HOLDERS, self.0.clone());
        if pieces.first() == Some(self) {
            transaction.delete(CONTENT, self.0.clone());
            return Ok(());
        }
        transaction.delete(PIECES, self.0.clone());
        pieces.iter().try_for_each(|piece| piece.release(transaction))
    }

    fn holders(&self, snapshot: &Snapshot) -> Result<Option<u64>> {
        snapshot.get(HOLDERS, self.0.clone())?.map(|stored| Decoder::new(&stored).number()).transpose()
    }

    fn set_holders(&self, transaction: &mut Transaction, holders: u64) {
        transaction.put(HOLDERS, self.0.clone(), Encoder::default().number(holders).finish());
    }
}
