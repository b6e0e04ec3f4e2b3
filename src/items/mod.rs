//! Items in the store. Each is the fold of its immutable change records.
//!
//! A record has one revision and is never edited, so it needs no revision tree. An item's records lie side by
//! side, and its merged value is cached in the commit that stores them.

pub mod changes;
mod copies;
mod delivery;
mod delta;
pub mod diff;
mod draft;
mod edit;
pub mod encryption;
pub mod files;
mod id;
pub mod info;
mod item;
pub mod last_value;
mod listing;
pub mod maintain;
mod moves;
mod own;
mod patches;
mod payload;
mod plain_peers;
mod read;
pub mod receive;
pub mod refusals;
mod standalone;
mod storage;
mod text;
pub mod totals;
pub mod transfers;
pub mod trash;
pub mod verify;
mod write;

pub use delivery::{Delivery, Presence, Verdict};
pub use edit::{Edit, EditKind};
pub use id::{ItemId, RecordId, RecordKey};
pub use item::{Chunk, Covered, Plan, Refusal, SealLimits};
pub use listing::{ItemFeed, ItemRow, ValueRow};
pub use payload::{ERASE_RECORD, KeyId, Payload, Rejection, blob_of, is_erase};
pub use read::{ListQuery, changed_values};
pub use receive::IncomingRecord;
pub use refusals::{RefusedItem, Refusers};
pub use standalone::merge_records;
pub use storage::Items;

use crate::store::Table;

/// collection, scope and id → listing.
pub(crate) const LISTINGS: Table = Table::filtered(10);
/// collection and sequence number → the merged item.
pub(crate) const VALUES: Table = Table::plain(11);
/// sequence number → which peers hold all of the item.
const FEED: Table = Table::plain(12);
/// item number and record key → the record's body.
const RECORDS: Table = Table::plain(13);
/// item number → what each peer has done with each record.
const LEDGERS: Table = Table::plain(14);
/// The items with a record that cannot be folded.
const TROUBLED: Table = Table::plain(15);
/// The items with a record that a peer refused.
const REFUSED: Table = Table::plain(16);
/// The items with a record that a peer seems to have lost.
const SUSPECT: Table = Table::plain(17);
/// item number → the fold of its early records.
const SEALED_FOLDS: Table = Table::plain(18);
/// collection, scope and id → the merged item that its patches apply to.
const PATCHED: Table = Table::plain(19);
/// peer → when it last refused a dense pack.
const PLAIN_PEERS: Table = Table::plain(50);
/// The items that show a file whose bytes are not here.
const DOWNLOADS: Table = Table::plain(41);
/// The items with a blob to delete on a peer.
const DOOMED: Table = Table::plain(42);
/// Whether records must go encrypted, and how far a re-encryption has got.
pub const END_TO_END: Table = Table::plain(71);
/// scope, key id and item, for the items with a locked record.
const LOCKED: Table = Table::plain(72);
/// collection → how many items and bytes it has.
const TOTALS: Table = Table::plain(75);
