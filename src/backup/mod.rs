//! Exporting, importing and verifying a whole database.

mod check;
mod export;
mod import;
mod replies;

pub use check::{check, rebuild};
pub use export::{ExportPosition, export_step};
pub use import::Import;
pub use replies::Place;
