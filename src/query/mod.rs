//! Views and Mango queries, over plain documents and over merged items.
//!
//! An index is a table of rows in CouchDB's key order, which follows its source's feed. Above the rows lie
//! levels of summaries, each holding the count and the reduction of a stretch of the level below, so totals and
//! offsets read a few hundred entries whatever the size of the index. `docs/guides/queries.md` gives the format.

mod audit;
mod chain;
mod collation;
mod events;
mod index;
mod key;
pub mod mango;
mod mapping;
mod member_order;
mod merge;
mod node;
pub mod packed;
mod reclaim;
mod reduce;
mod request;
mod scopes;
mod source;
mod summary;
mod update;
mod view;
mod walk;

pub use audit::{Audits, Finding};
pub use collation::Collator;
pub use index::{Functions, Goal, Index, Task};
pub use member_order::match_member_order;
pub use reclaim::{Reclaim, drop_stale};
pub use request::ViewQuery;
pub use source::{Link, Source, Upgrade};
pub use summary::Level;
pub use update::update;
pub use view::query;

use crate::store::Table;

/// index number → its state. Each index has tables of its own, numbered after it.
const STATES: Table = Table::plain(30);

pub fn is_index_table(table: Table) -> bool {
    table == STATES || table.number() >= 1 << 60
}
