//! Turns what the app did into ops: a diff against the version that it read, a splice, or a cancel.

mod align;
mod array;
mod cancel;
mod diff;
mod rule;
mod splice;
mod text;

pub use cancel::cancel;
pub use diff::{Author, Draft, diff, storable};
pub use rule::Rule;
pub use splice::{Splice, splice};
