//! End-to-end encryption, as far as the engine has a part in it.
//!
//! A device holds plain records. They pass through the database's cipher on their way to and from any peer, under the
//! same ids. One that comes without its key is kept as it is, *locked*. `docs/internals/merge-format.md` states the form.

mod keys;
mod records;

pub use keys::{newest_keys, reencrypt, schedule_reencryption, unlock};
pub use records::{decrypt, decrypt_file, encrypt};

use crate::database::Database;
use crate::error::{Error, ErrorKind, Result};
use crate::items::ItemFeed;
use crate::items::encryption::{is_required, set_required};
use crate::store::{Durability, Purpose, Snapshot};

/// Makes every later sync of items fail without a cipher, in any tab. What peers hold in plain is then replaced.
pub async fn require(database: &Database) -> Result<()> {
    if database.store.read(is_required).await? {
        return Ok(());
    }
    // Even a full database must take it.
    let mark = database.store.write_for(Purpose::Freeing, Durability::Strict, |transaction| {
        set_required(transaction);
        if ItemFeed::since(0).next(transaction, 1)?.is_empty() {
            return Ok(());
        }
        schedule_reencryption(transaction)
    });
    mark.await
}

/// Fails if records would go or come in plain, and must not. Call it on the snapshot that they are read from.
pub fn check(database: &Database, snapshot: &Snapshot) -> Result<()> {
    if database.cipher.get().is_some() || !is_required(snapshot)? {
        return Ok(());
    }
    Err(ErrorKind::WrongKey
        .because("This database is encrypted end to end. To sync its items, open it with `endToEnd`."))
}

pub fn no_key(scope: &str) -> Error {
    ErrorKind::WrongKey.because(format!("This device has no key for the scope \"{scope}\"."))
}
