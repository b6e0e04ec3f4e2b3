//! Turns what the app did into ops: a diff against the version that it read, an edit at one path, or an undo.

mod align;
mod array;
mod diff;
mod draft;
mod likeness;
mod lines;
mod pair;
mod pinpoint;
mod rule;
mod size;
mod text;
mod text_diff;
mod typing;
mod undo;
mod value;

pub use align::{hunks, unchanged};
pub use diff::{Mode, diff, storable};
pub use draft::Draft;
pub use pair::{by_name, id_of, pair};
pub use pinpoint::{Reset, Splice, reset, splice};
pub use rule::Rule;
pub use size::check_size;
pub use text_diff::replacements;
pub use typing::{Stroke, Typing};
pub use undo::{cancel, restore, unfinished_cancels};
