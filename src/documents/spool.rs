//! A large file on its way into the store, a piece in each commit.
//!
//! A spool holds its pieces, so no compaction frees them, in any tab. Nothing else refers to them until one last
//! commit attaches the whole file.

use std::rc::Rc;

use bytes::Bytes;
use md5::Md5;
use sha2::{Digest, Sha256};

use super::SPOOLS;
use super::attachment::{Attachment, digest_text};
use super::content::{Content, ContentKey, Spooled, decode_keys, encode_keys, freed};
use super::wire::Document;
use crate::codec::{Decoder, Encoder};
use crate::error::Result;
use crate::store::{KeyRange, Queue, ReadJob, Scan, Snapshot, Step, Transaction};

/// A spool that has not grown for so many milliseconds counts as abandoned.
const LIFETIME: u64 = 24 * 3_600_000;
const WRITE: u8 = 0;
const DOWNLOAD: u8 = 1;

#[derive(Clone)]
pub struct Spool(Bytes);

impl Spool {
    pub fn for_write(name: &str) -> Self {
        Self(Encoder::default().raw(&[WRITE]).text(name).finish())
    }

    /// The same for every attempt, and for every revision that has this file.
    pub fn for_download(id: &str, stub: &Attachment) -> Self {
        let mut name = Encoder::default();
        name.text(id).text(&stub.name).text(&stub.digest).number(stub.length).number(stub.revpos);
        Self(Encoder::default().raw(&[DOWNLOAD]).raw(&Sha256::digest(name.written())).finish())
    }

    pub fn pieces(&self, snapshot: &Snapshot) -> Result<Vec<ContentKey>> {
        let Some(stored) = snapshot.get(SPOOLS, self.0.clone())? else { return Ok(Vec::new()) };
        let mut input = Decoder::new(&stored);
        input.number()?;
        decode_keys(&mut input)
    }

    /// Adds the piece with this number, unless another download of the same file has.
    pub fn add(&self, transaction: &mut Transaction, number: usize, piece: &Content, now: u64) -> Result<()> {
        let mut pieces = self.pieces(transaction)?;
        if number != pieces.len() {
            return if pieces.get(number) == Some(&piece.key) { Ok(()) } else { Err(freed()) };
        }
        piece.store(transaction)?;
        piece.key.hold(transaction)?;
        pieces.push(piece.key.clone());
        transaction.put(SPOOLS, self.0.clone(), encode_keys(&pieces, Encoder::default().number(now)));
        Ok(())
    }

    /// Hashes the pieces, and ends with the file that they make. It fails unless that has this length.
    pub fn finish(&self, snapshot: &Snapshot, length: u64) -> Result<ReadJob<'static, Content>> {
        let pieces = self.pieces(snapshot)?;
        let (mut unread, mut read) = (Queue::new(pieces.clone()), 0);
        let (mut sha, mut md5) = (Sha256::new(), Md5::new());
        Ok(Box::new(move |snapshot| {
            let hash = |piece: &ContentKey| {
                let bytes = piece.read(snapshot)?.bytes;
                sha.update(&bytes);
                md5.update(&bytes);
                read += bytes.len() as u64;
                Ok(())
            };
            if unread.work(hash)? {
                return Ok(Step::Continue);
            }
            if read != length {
                return Err(freed());
            }
            let digest = digest_text(&std::mem::take(&mut md5).finalize());
            Ok(Step::Done(Content {
                key: ContentKey(Bytes::copy_from_slice(&std::mem::take(&mut sha).finalize())),
                bytes: Bytes::new(),
                spooled: Some(Rc::new(Spooled { length, digest, pieces: pieces.clone() })),
            }))
        }))
    }

    /// Frees the pieces that nothing else has taken hold of.
    pub fn release(&self, transaction: &mut Transaction) -> Result<()> {
        let pieces = self.pieces(transaction)?;
        if !pieces.is_empty() {
            transaction.delete(SPOOLS, self.0.clone());
        }
        pieces.iter().try_for_each(|piece| piece.release(transaction))
    }

    /// Call once the document is stored, and holds its files itself.
    pub fn release_downloads(transaction: &mut Transaction, document: &Document) -> Result<()> {
        for file in document.body.attachments.iter().filter(|file| file.content.is_some()) {
            Self::for_download(&document.id, file).release(transaction)?;
        }
        Ok(())
    }

    /// Releases the abandoned spools. `is_writing` says whether any tab is writing a file, if that can be known.
    pub fn sweep(transaction: &mut Transaction, now: u64, is_writing: Option<bool>) -> Result<()> {
        for (key, stored) in Scan::new(SPOOLS, KeyRange::ALL).all(transaction)? {
            let is_recent = Decoder::new(&stored).number()?.abs_diff(now) < LIFETIME;
            if !is_writing.filter(|_| key.first() == Some(&WRITE)).unwrap_or(is_recent) {
                Self(key).release(transaction)?;
            }
        }
        Ok(())
    }
}

impl Content {
    /// A spooled file, as the package keeps it until it is attached.
    pub fn to_receipt(&self) -> Bytes {
        let Some(spooled) = &self.spooled else { return Bytes::new() };
        let mut out = Encoder::default();
        encode_keys(&spooled.pieces, out.bytes(&self.key.0).number(spooled.length).text(&spooled.digest))
    }

    pub fn from_receipt(receipt: &Bytes) -> Result<Self> {
        let input = &mut Decoder::new(receipt);
        let (key, length, digest) = (ContentKey(input.bytes()?), input.number()?, input.text()?.to_owned());
        let spooled = Spooled { length, digest, pieces: decode_keys(input)? };
        Ok(Self { key, bytes: Bytes::new(), spooled: Some(Rc::new(spooled)) })
    }
}
