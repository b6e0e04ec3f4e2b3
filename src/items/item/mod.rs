//! One item in memory: its records, what peers have done with them, and their fold. Nothing here does I/O.

mod blobs;
mod corrections;
mod cover;
mod deltas;
mod encoding;
mod events;
mod ledger;
mod lineage;
mod merged;
mod moves;
mod outbox;
mod pack;
mod record;
mod records;
mod refused;
mod removed;
mod seal;
mod skim;
mod trimmed;
mod twins;

pub use events::Chunk;
pub use merged::Merged;
pub use moves::last_move;
pub use outbox::{OutgoingRecord, Plan};
pub use record::{PeerStatus, Record, Refusal, Stage};
pub use records::{Covered, Item, SYSTEM_MEMBERS, Summary, first_json, item_json};
pub use seal::{SealLimits, StoredSealedFold};
