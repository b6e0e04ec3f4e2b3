//! What end-to-end encryption needs from the package, which has the keys and all the cryptography.

use bytes::Bytes;

use crate::error::Result;
use crate::host::LocalFuture;
use crate::items::KeyId;

/// How much longer a file is once it is encrypted.
pub const CIPHER_OVERHEAD: u64 = 34;

#[derive(Clone, Copy)]
pub enum CipherTask {
    EncryptRecord,
    DecryptRecord,
    EncryptFile,
    DecryptFile,
}

/// Why something was not decrypted.
#[derive(PartialEq)]
pub enum Undecrypted {
    Locked,
    Forged,
}

pub type Ciphered = std::result::Result<Bytes, Undecrypted>;

/// Its work starts with the call, so a batch runs side by side even if it is awaited in turn.
pub trait Cipher {
    /// Newest first.
    fn key_ids(&self, scope: &str) -> LocalFuture<'static, Result<Vec<KeyId>>>;

    /// `input` is the JSON of the record's members, or the bytes of its file.
    fn run(&self, task: CipherTask, record_id: &str, input: &[u8]) -> LocalFuture<'static, Result<Ciphered>>;
}
