//! Gathers a burst of keystrokes into one record, since each record ends as a tombstone on the server.

use futures_lite::future::or;

use crate::documents::Feed;
use crate::error::Result;
use crate::items::{Delivery, ItemFeed};
use crate::store::Snapshot;
use crate::sync::session::Session;

/// The least time between two pushes of typing, in milliseconds. It doubles for as long as the typing goes on.
const FIRST_INTERVAL: u64 = 125;
const LONGEST_INTERVAL: u64 = 1000;
/// A keystroke that comes this long after a push starts a new burst.
const QUIET: u64 = 2000;
/// Nobody types in more items at once.
const MOST_ITEMS: usize = 8;

#[derive(Default)]
pub struct Burst {
    pushed_at: u64,
    interval: u64,
}

impl Burst {
    /// Waits before a push of nothing but typing, if the last one was a moment ago. Any other write ends the wait.
    pub(super) async fn gather(&mut self, session: &Session<'_>) -> Result<()> {
        let (store, host) = (&session.database.store, session.database.host());
        let mut commits = store.watch();
        let is_typing = || store.read(|snapshot| owes_only_typing(session, snapshot));
        if !is_typing().await? {
            return Ok(());
        }
        let since = host.now().abs_diff(self.pushed_at);
        self.interval =
            if since < QUIET { (2 * self.interval).clamp(FIRST_INTERVAL, LONGEST_INTERVAL) } else { 0 };
        if since < self.interval {
            let other_write = async {
                // After a failure, the push meets the same one and reports it.
                while commits.changed().await.is_ok() && is_typing().await.unwrap_or(false) {}
            };
            or(host.sleep((self.interval - since) as u32), Box::pin(other_write)).await;
        }
        self.pushed_at = host.now();
        Ok(())
    }
}

/// Whether the peer is owed some edits of texts, and nothing else.
fn owes_only_typing(session: &Session, snapshot: &Snapshot) -> Result<bool> {
    let position = session.peer_state_in(snapshot)?.pushed_seq(&session.options.selection.route);
    let mut rows = ItemFeed::since(position).next(snapshot, MOST_ITEMS + 1)?;
    if rows.len() > MOST_ITEMS || !Feed::since(position).next(snapshot, 1)?.is_empty() {
        return Ok(false);
    }
    rows.retain(|row| row.is_owed_to(session.tag));
    for row in &rows {
        if !Delivery::new(row, session.tag).is_only_typing(&session.database.items, snapshot)? {
            return Ok(false);
        }
    }
    Ok(!rows.is_empty())
}
