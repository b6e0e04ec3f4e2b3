//! A list of changes in few bytes. "Dense packs" in `docs/internals/merge-format.md` states the encoding.
//!
//! Each change is a row of numbers that say how it differs from the one before. The keystrokes of a word have equal
//! rows, which are stored once, so they cost their letters and their times.

mod digest;
mod read;
mod write;

pub use digest::Digest;
pub use read::read;
pub use write::write;

use super::{Name, RENEWAL, hashed_id};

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
/// Added to the kind of an insertion that is a copy.
const COPYING: usize = 3;

// Where an id comes from. Higher numbers take the stem of one that was spelled out or derived.
const FROM_EXPECTED: usize = 0;
const SPELLED: usize = 1;
const RENEWS_CARET: usize = 2;

/// What the next row is told apart from.
#[derive(Clone, Default)]
struct Last {
    change: Name,
    at: u64,
    inserted_run: Name,
    /// The run and offset of the last letter inserted, or of the first one cut.
    caret: (Name, u64),
}

impl Last {
    /// The run id of the copy that renews a line break at the caret. Every joined line has four of these.
    fn renewal(&self) -> Name {
        format!("{RENEWAL}{}", hashed_id(&[&self.caret.0, &self.caret.1.to_string(), "\n"])).into()
    }

    /// What an offset in this run is counted from.
    fn offset_in(&self, run: &Name) -> u64 {
        if *run == self.caret.0 { self.caret.1 } else { 0 }
    }
}
