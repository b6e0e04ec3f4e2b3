//! What a sync is doing, for its status.

use crate::error::Error;
use crate::sync::state::peer_state::Address;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Connecting,
    Pulling,
    /// The pull has caught up. Whether the push has is for the backlog to say.
    Listening,
    Offline,
    Unauthorized,
}

#[derive(Clone, Default)]
pub struct Activity {
    pub phase: Phase,
    pub error: Option<Error>,
    pub address: Option<Address>,
    pub pulled: usize,
    pub pushed: usize,
    /// About how many changes the server has yet to list.
    pub remaining: u64,
    pub downloads: Transfer,
    pub uploads: Transfer,
    /// The last request for a check that an attempt has answered, by catching up or by failing in a way that waiting will not mend.
    pub checked: u64,
    /// Whether waiting will not mend the error.
    pub needs_action: bool,
}

/// Bytes of files in one direction.
#[derive(Clone, Copy, Default)]
pub struct Transfer {
    pub done: u64,
    pub remaining: u64,
}

impl Transfer {
    /// Returns whether anything has changed.
    pub fn advance(&mut self, bytes: u64, remaining: u64) -> bool {
        self.done = self.done.saturating_add(bytes);
        std::mem::replace(&mut self.remaining, remaining) != remaining || bytes > 0
    }
}
