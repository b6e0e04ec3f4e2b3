//! Plain documents, with CouchDB's revision trees.
//!
//! A document's tree and winning body lie in the feed, under the sequence number of its last write. New data
//! therefore only ever appends there, and the index that random ids scatter over holds a few bytes each.

mod all_docs;
mod attachment;
mod body;
mod changes;
mod compact;
mod conflicts;
mod content;
mod counters;
mod editor;
mod entry;
mod get;
mod id;
pub mod local;
pub mod merge;
mod numbers;
mod parts;
mod render;
mod rev;
mod spool;
mod tree;
mod verify;
mod wire;
mod write;

pub use all_docs::{AllDocsQuery, all_docs, live_ids};
pub use attachment::Attachment;
pub use body::Body;
pub use changes::{ChangesQuery, Feed, changes};
pub use compact::{Retention, compact_step};
pub use conflicts::conflicts;
pub use content::{Content, ContentKey, MAX_FILE_BYTES, MAX_WHOLE_BYTES, PIECE_BYTES, Spooled};
pub use counters::Counters;
pub use editor::Editor;
pub use entry::Entry;
pub use get::{GetOptions, bulk_get, get, revs_diff};
pub use id::{IdGenerator, check_id, is_design_id, missing};
pub use numbers::changes_a_number;
pub use parts::Part;
pub use render::{Extras, Rendering};
pub use rev::{Rev, rev_list};
pub use spool::Spool;
pub use tree::{Origin, RevNode, RevTree};
pub use verify::{reindex, verify};
pub use wire::Document;
pub use write::{Outcome, import, write};

use crate::store::Table;

const COUNTERS: Table = Table::plain(1);
/// id → the sequence number of its entry, and its winning revision.
pub(crate) const IDS: Table = Table::filtered(2);
/// sequence number → entry.
pub(crate) const FEED: Table = Table::plain(3);
/// id and revision → a body that is not the winner's.
pub(crate) const BODIES: Table = Table::plain(4);
pub(crate) const LOCAL: Table = Table::plain(5);
/// SHA-256 → the bytes of a small file, or of a piece.
const CONTENT: Table = Table::filtered(6);
/// SHA-256 → how many holders the file has.
const HOLDERS: Table = Table::filtered(7);
/// The ids of documents that have conflicts.
const CONFLICTED: Table = Table::plain(8);
/// SHA-256 → the pieces of a large file.
const PIECES: Table = Table::plain(9);
/// The name of a write or a download → when it last grew, and its pieces so far.
const SPOOLS: Table = Table::plain(40);
