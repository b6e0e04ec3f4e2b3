//! What sync stores on this device: how far it has come with each peer, and what it has had to leave behind.

pub mod peer_state;
pub mod peers;
pub mod refused;
pub mod route;
pub mod withheld;

use crate::store::Table;

/// address → peer state.
pub const PEERS: Table = Table::plain(20);
/// document id and peer → why it was refused.
pub const REFUSED: Table = Table::plain(22);
/// document id and filter → the revision that matched.
pub const MEMBERS: Table = Table::filtered(23);
/// filter and document id, for documents that no longer match.
pub const LEAVING: Table = Table::plain(24);
/// The documents and items that were evicted → fingerprints of the revisions that they had.
pub const EVICTED: Table = Table::plain(25);
/// Those of them to fetch again → the peers that were found not to have it.
pub const WANTED: Table = Table::plain(26);
/// Those of them that went with their whole scope.
pub const FORGOTTEN: Table = Table::plain(51);
/// address → a fingerprint of the login that its refusals were made under.
pub const LOGINS: Table = Table::plain(28);
/// peer and document or item → where in the feed a push held it back.
pub const WITHHELD: Table = Table::filtered(29);
