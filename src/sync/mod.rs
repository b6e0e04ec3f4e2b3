//! Sync by CouchDB's replication protocol.
//!
//! A pull reads `_changes` and fetches what that did not bring with `_bulk_get`. A push walks the local feed and sends
//! with `_bulk_docs`. A position moves only when everything before it is stored, confirmed, or on the refused
//! list, so any failure repeats work and never skips it. `docs/sync.md` describes the rest.

mod activity;
mod backlog;
mod checkpoint;
mod couch;
mod download;
mod evict;
mod fetch;
mod ingest;
mod link;
mod live;
mod local_peer;
mod login;
mod membership;
mod once;
mod options;
mod pace;
mod peers;
mod pull;
mod push;
mod push_documents;
pub mod refetch;
pub mod refused;
mod replicator;
mod route;
mod selection;
mod session;
mod target;
mod transport;
mod upload;
mod withheld;

pub use activity::{Activity, Phase};
pub use backlog::{Backlog, Tally, Unsent};
pub use download::fetch_file;
pub use evict::{evict, retention};
pub use link::Address;
pub use options::SyncOptions;
pub use peers::{Peers, forget_peer};
pub use replicator::{Peer, Replicator};
pub use route::Route;
pub use selection::{Filter, Selection};
pub use transport::{Method, Remote, Request, Response, Transport};
pub use withheld::Subject;

use crate::store::Table;

/// address → link.
const LINKS: Table = Table::plain(20);
/// The sequence number up to which writes have been offered to any peer.
const OFFERED: Table = Table::plain(21);
/// document id and peer → why it was refused.
const REFUSED: Table = Table::plain(22);
/// document id and filter → the revision that matched.
const MEMBERS: Table = Table::filtered(23);
/// filter and document id, for documents that no longer match.
const LEAVING: Table = Table::plain(24);
/// The documents and items that were evicted → fingerprints of the revisions that they had.
const EVICTED: Table = Table::plain(25);
/// Those of them to fetch again → the peers that were found not to have it.
const WANTED: Table = Table::plain(26);
/// address → a fingerprint of the login that its refusals were made under.
const LOGINS: Table = Table::plain(28);
/// peer and document or item → where in the feed a push held it back.
const WITHHELD: Table = Table::filtered(29);
