//! Change records as they are stored and sent. `docs/merge-format.md` states the format.

mod change;
mod id;
mod op;
mod record;

pub use change::Change;
pub use id::{ItemId, RecordId, RecordKey, hashed_id, random_id};
pub use op::{ATTACHMENTS, Action, Anchor, Kind, MAX_DEPTH, Note, Op, Segment, Side, path_json, push_names};
pub use record::{ERASE_RECORD, Payload, record_text};

/// A change id, a run id, a member name or an array key.
pub type Name = std::rc::Rc<str>;

/// Why a record cannot be used.
pub type Flaw = &'static str;
