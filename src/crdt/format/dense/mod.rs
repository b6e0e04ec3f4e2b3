//! A list of changes in few bytes. "Dense packs" in `docs/merge-format.md` states the encoding.
//!
//! Each change is a row of numbers that say how it differs from the one before. The keystrokes of a word have equal
//! rows, which are stored once, so they cost their letters and their times.

mod read;
mod write;

pub use read::read;
pub use write::write;

use super::Name;

/// The most that a pack may hold, measured as plain JSON. It bounds what its body inflates to as well.
pub const MAX_BYTES: usize = 512 << 10;

/// The members of a record that hold a dense pack.
pub const MEMBERS: [&str; 3] = ["paths", "metas", "dense"];
/// The members of a change that its row stands for.
const ROW_MEMBERS: [&str; 5] = ["id", "parents", "at", "meta", "ops"];

// How an op is stored.
const AS_JSON: usize = 0;
const CUT: usize = 1;
const INSERT: usize = 2;
const INSERT_AFTER: usize = 3;
const INSERT_BEFORE: usize = 4;

// Where an id takes its stem from. Higher numbers pick among the ids that were spelled out.
const FROM_EXPECTED: usize = 0;
const SPELLED: usize = 1;

/// What the next row is told apart from.
#[derive(Default)]
struct Last {
    change: Name,
    at: u64,
    inserted_run: Name,
    /// The run and offset of the last letter inserted, or of the first one cut.
    caret: (Name, u64),
}

impl Last {
    /// What an offset in this run is counted from.
    fn offset_in(&self, run: &Name) -> u64 {
        if *run == self.caret.0 { self.caret.1 } else { 0 }
    }
}
