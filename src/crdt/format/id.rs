//! The ids of changes, runs and list keys.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::Name;
use crate::host::Host;

/// How the run id of a renewed line break starts.
pub const RENEWAL: &str = "zzz0";

/// `N` random bytes in base64url: 12 for a change, 9 for a run or a list key.
pub fn random_id<const N: usize>(host: &dyn Host) -> Name {
    BASE64_URL_SAFE_NO_PAD.encode(host.random::<N>()).into()
}

/// An id that every device derives alike from the same parts.
pub fn hashed_id(parts: &[&str]) -> Name {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    BASE64_URL_SAFE_NO_PAD.encode(&hash.finalize()[..12]).into()
}
