//! Verifies a database, and rebuilds what can be derived from the rest.

use crate::database::Database;
use crate::documents;
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::store::Durability;

/// What is wrong, if anything: at most one fault of the pages, one of the documents and one of the items.
pub async fn check(database: &Database) -> Result<Vec<String>> {
    let store = &database.store;
    database.items.clear_cache();
    let checks: [LocalFuture<Result<()>>; 3] = [
        Box::pin(store.verify()),
        Box::pin(store.read(async |snapshot| documents::verify(snapshot, database.host()).await)),
        Box::pin(store.read(async |snapshot| database.items.verify(snapshot).await)),
    ];
    let mut faults = Vec::new();
    for check in checks {
        match check.await {
            Err(error) if error.kind() != ErrorKind::Corrupt => return Err(error),
            Err(error) if !faults.iter().any(|fault| fault == error.message()) => {
                faults.push(error.message().to_owned())
            }
            _ => {}
        }
    }
    Ok(faults)
}

/// One commit, so that no read meets a half-built index.
pub async fn rebuild(database: &Database) -> Result<()> {
    database.items.clear_cache();
    let rebuild = database.store.write(Durability::Strict, async |transaction| {
        documents::reindex(transaction).await?;
        database.items.refold_all(transaction).await
    });
    rebuild.await
}
