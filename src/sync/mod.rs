//! Sync by CouchDB's replication protocol.
//!
//! A pull reads `_changes` and fetches what that did not bring with `_bulk_get`. A push walks the local feed and sends
//! with `_bulk_docs`. A position moves only when everything before it is stored, confirmed, or on the refused
//! list, so any failure repeats work and never skips it. `docs/guides/sync.md` describes the rest.

mod couch;
pub mod end_to_end;
mod evict;
mod exposure;
mod peer;
mod pull;
mod push;
mod replicator;
mod session;
mod state;

pub use couch::transport;
pub use evict::{evict, evict_as, retention};
pub use exposure::exposure;
pub use pull::files::fetch_file;
pub use pull::refetch;
pub use push::backlog::{Backlog, BacklogCounts, Unsent};
pub use replicator::activity::{Activity, Phase};
pub use replicator::{Endpoint, Replicator};
pub use session::options::SyncOptions;
pub use session::selection::{Filter, Selection};
pub use state::peer_state::Address;
pub use state::peers::{Peers, forget_peer};
pub use state::refused;
pub use state::route::Route;
pub use state::withheld::Subject;
