//! Verifies a database, and rebuilds what can be derived from the rest.

use super::Database;
use crate::documents;
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::items::{refusals, totals, verify};
use crate::store::{Durability, Purpose, Step};

impl Database {
    /// What is wrong, if anything: at most one fault each of the pages, the documents, the items and their totals.
    pub async fn check(&self) -> Result<Vec<String>> {
        self.items.clear_cache();
        let checks: [LocalFuture<Result<()>>; 4] = [
            Box::pin(self.store.verify()),
            Box::pin(self.store.read_in_steps(|snapshot| documents::verify(snapshot))),
            Box::pin(self.store.read_in_steps(|_| Ok(verify::check(&self.items)))),
            Box::pin(self.store.read_in_steps(|_| Ok(totals::check()))),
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
    pub async fn rebuild(&self) -> Result<()> {
        self.items.clear_cache();
        let rebuild = self.store.write_in_steps(Purpose::Data, Durability::Strict, |snapshot| {
            let mut jobs =
                vec![totals::recount(), verify::refold_all(&self.items), documents::reindex(snapshot)?];
            Ok(Box::new(move |transaction| {
                let Some(job) = jobs.last_mut() else { return Ok(Step::Done(())) };
                if let Step::Done(()) = job(transaction)? {
                    jobs.pop();
                }
                Ok(Step::Continue)
            }))
        });
        rebuild.await
    }

    /// The JSON of each collection's totals.
    pub async fn totals(&self) -> Result<String> {
        loop {
            if let Some(json) = self.store.read(totals::to_json).await? {
                return Ok(json);
            }
            let recount = self.store.write_in_steps(Purpose::Notes, Durability::Relaxed, |_| {
                let mut job = totals::recount();
                // A read must not raise the storage format under a tab of 0.1.0.
                Ok(Box::new(move |transaction| {
                    transaction.allow_deferral();
                    job(transaction)
                }))
            });
            recount.await?;
        }
    }

    /// Brings back into view the refused changes that Settee 0.1.0 hid.
    pub async fn show_refused(&self) -> Result<()> {
        if self.store.read(refusals::hidden).await?.is_empty() {
            return Ok(());
        }
        self.store
            .note(Durability::Relaxed, |transaction| refusals::show_hidden(&self.items, transaction))
            .await
    }
}
