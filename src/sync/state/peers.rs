//! Which peers a call is about, and forgetting one.

use crate::database::Database;
use crate::documents::Origin;
use crate::error::Result;
use crate::store::{Snapshot, Transaction};
use crate::sync::state::LOGINS;
use crate::sync::state::PEERS;
use crate::sync::state::peer_state::{Address, PeerState};
use crate::sync::state::refused;
use crate::sync::state::withheld::Withheld;

/// One peer, under every tag that it has had, or else all peers.
pub struct Peers(Option<PeerState>);

impl Peers {
    pub fn load(snapshot: &Snapshot, address: Option<&Address>) -> Result<Self> {
        let Some(address) = address else { return Ok(Self(None)) };
        Ok(Self(Some(PeerState::load(snapshot, address)?.unwrap_or_else(PeerState::unknown))))
    }

    pub fn of(state: &PeerState) -> Self {
        Self(Some(state.clone()))
    }

    pub fn include(&self, tag: Origin) -> bool {
        self.0.as_ref().is_none_or(|state| state.has_had(tag))
    }
}

/// Drops all that is known of a peer, so that its refusals end and eviction no longer waits for it.
pub fn forget_peer(database: &Database, transaction: &mut Transaction, address: &Address) -> Result<()> {
    let Some(state) = PeerState::load(transaction, address)? else { return Ok(()) };
    refused::forget(database, transaction, &Peers::of(&state))?;
    for withheld in Withheld::all(transaction, &state)? {
        Withheld::delete(transaction, withheld.subject.key(state.tag));
    }
    [PEERS, LOGINS].into_iter().for_each(|table| transaction.delete(table, address.0.clone()));
    Ok(())
}
