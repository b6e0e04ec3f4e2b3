//! Exporting and importing a whole database.

mod export;
mod import;
mod replies;

pub use export::{ExportPosition, export_lines};
pub use import::Import;
pub use replies::Place;
