//! Which peers a call is about, and forgetting one.

use crate::database::Database;
use crate::documents::Origin;
use crate::error::Result;
use crate::store::{Snapshot, Transaction};
use crate::sync::state::LINKS;
use crate::sync::state::LOGINS;
use crate::sync::state::peer_state::{Address, Link};
use crate::sync::state::refused;
use crate::sync::state::withheld::Withheld;

/// One peer, under every tag that it has had, or else all peers.
pub struct Peers(Option<Link>);

impl Peers {
    pub fn load(snapshot: &Snapshot, address: Option<&Address>) -> Result<Self> {
        let Some(address) = address else { return Ok(Self(None)) };
        Ok(Self(Some(Link::load(snapshot, address)?.unwrap_or_else(Link::unknown))))
    }

    pub fn of(link: &Link) -> Self {
        Self(Some(link.clone()))
    }

    pub fn include(&self, tag: Origin) -> bool {
        self.0.as_ref().is_none_or(|link| link.has_had(tag))
    }
}

/// Drops all that is known of a peer, so that its refusals end and eviction no longer waits for it.
pub fn forget_peer(database: &Database, transaction: &mut Transaction, address: &Address) -> Result<()> {
    let Some(link) = Link::load(transaction, address)? else { return Ok(()) };
    refused::forget(database, transaction, &Peers::of(&link))?;
    for withheld in Withheld::all(transaction, &link)? {
        Withheld::delete(transaction, withheld.subject.key(link.tag));
    }
    [LINKS, LOGINS].into_iter().for_each(|table| transaction.delete(table, address.0.clone()));
    Ok(())
}
