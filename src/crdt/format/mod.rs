//! Changes as they are stored and sent. `docs/internals/merge-format.md` states the format.

mod change;
mod decimal;
pub mod dense;
mod id;
pub mod label;
mod op;
mod parents;
pub mod series;
mod spread;
mod step;

pub use change::{Change, MAX_AT, Move, TRIMMED_LETTER};
pub use decimal::{Decimal, PLACES};
pub use id::{RENEWAL, hashed_id, random_id};
pub use op::{ATTACHMENTS, Action, Anchor, Kind, MAX_DEPTH, Note, Op, Segment, Side, path_json, push_names};
pub use parents::{FORMAT, format_for, push_parents};
pub use step::Step;

/// A change id, a run id, a member name or an array key.
pub type Name = std::rc::Rc<str>;

/// Why a record cannot be used.
pub type Flaw = &'static str;
