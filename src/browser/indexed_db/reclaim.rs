//! Has the browser stop counting deleted rows against the quota, and drop their bytes from its files.
//!
//! Chromium keeps IndexedDB in LevelDB, and charges for its files. Deleting a row makes them larger, until they are
//! compacted. That normally follows from more writing, which a full quota forbids. Two other things bring it about,
//! and neither needs room. In other browsers they are harmless.

use indexed_db_futures::KeyRange;
use indexed_db_futures::database::Database;
use indexed_db_futures::prelude::*;
use indexed_db_futures::transaction::TransactionMode;

use super::connection::{Connection, ROWS, finish};
use crate::browser::host::sleep;
use crate::error::Result;
use crate::store::{END_OF_PAGES, LOG_ROWS};

/// LevelDB compacts a file after one fruitless look for each 16 kB of it, and a row holds up to 60 kB.
const LOOKS_PER_ROW: f64 = 6.0;
const FEWEST_LOOKS: f64 = 1500.0;
const MOST_LOOKS: f64 = 60_000.0;
/// For the work that the browser does in the background, in milliseconds.
const PAUSE: u32 = 120;

impl Connection {
    pub async fn reclaim(&self, name: &str, is_head_only: bool) -> Result<()> {
        flush(name).await;
        self.look_between_rows(if is_head_only { 1 } else { END_OF_PAGES }).await?;
        sleep(PAUSE).await;
        // The usage is measured again only after a transaction that may write.
        let transaction = self.database.transaction(ROWS).with_mode(TransactionMode::Readwrite).build()?;
        drop(transaction.object_store(ROWS)?.delete::<f64, _>(0.5).primitive()?);
        finish(transaction).await
    }

    async fn look_between_rows(&self, end: u64) -> Result<()> {
        let transaction = self.database.transaction(ROWS).build()?;
        let pages = KeyRange::UpperBound(end as f64, true);
        let numbers =
            transaction.object_store(ROWS)?.get_all_keys::<f64>().with_query::<f64, _>(pages).primitive()?;
        finish(transaction).await?;
        let last_page = numbers.await?.last().transpose()?.unwrap_or_default();

        let transaction = self.database.transaction(ROWS).build()?;
        let rows = transaction.object_store(ROWS)?;
        let looks = (last_page * LOOKS_PER_ROW).clamp(FEWEST_LOOKS, MOST_LOOKS);
        for look in 0..looks as u32 {
            let number =
                if look % 8 == 0 { LOG_ROWS as f64 } else { (f64::from(look) / looks * last_page).floor() };
            drop(rows.get_key::<f64, _>(number + 0.5).primitive()?);
        }
        finish(transaction).await
    }
}

/// Deleting any database moves the latest deletions from memory to a file, where compaction can find them.
async fn flush(name: &str) {
    // No database of an app's has a name that starts like this.
    let scratch = format!("scratch-{name}");
    if let Ok(database) = Database::open(&scratch).await {
        database.close();
    }
    if let Ok(deletion) = Database::delete_by_name(&scratch) {
        let _ = deletion.await;
    }
    sleep(PAUSE).await;
}
