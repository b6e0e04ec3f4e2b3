//! What end-to-end encryption needs from the package, which has the keys and all the cryptography.

use bytes::Bytes;

use crate::error::Result;
use crate::host::LocalFuture;
use crate::items::KeyId;

/// How much longer an envelope is than what it holds.
pub const ENVELOPE_OVERHEAD: u64 = 34;

/// What an envelope holds: the JSON of a record's members, or the bytes of a blob.
#[derive(Clone, Copy)]
pub enum Enclosure {
    Record,
    File,
}

/// Why an envelope was not opened.
pub enum Undecrypted {
    Locked,
    Forged,
}

pub type Decrypted = std::result::Result<Bytes, Undecrypted>;

/// Its work starts with the call, so a batch runs side by side even if it is awaited in turn.
pub trait Cipher {
    /// Newest first.
    fn key_ids(&self, scope: &str) -> LocalFuture<'static, Result<Vec<KeyId>>>;

    /// Makes an envelope under the newest key of the record's scope.
    fn encrypt(&self, what: Enclosure, record_id: &str, plain: &[u8]) -> LocalFuture<'static, Result<Bytes>>;

    fn decrypt(
        &self,
        what: Enclosure,
        record_id: &str,
        envelope: &[u8],
    ) -> LocalFuture<'static, Result<Decrypted>>;
}
