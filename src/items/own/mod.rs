//! Keeps a device from being concurrent with itself.
//!
//! An app may save what it read some time ago. Other devices' changes since then stay concurrent with that save, and
//! the fold merges them. But this device's own changes came earlier, and the save must follow them. So its difference
//! from what was read is first carried over to the *line*: the version that was read, with the own changes since.

mod form;
mod line;
mod lists;
mod outline;
mod provenance;
mod sequel;
mod text;
mod three_way;
mod writer;

pub use outline::Outline;
pub use provenance::Provenance;
pub use sequel::{Sequel, has_written_since, overtaken};
pub use writer::Writer;
