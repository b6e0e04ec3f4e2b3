//! Exporting, importing and verifying a whole database.

mod check;
mod export;
mod import;

pub use check::{check, rebuild};
pub use export::{ExportPosition, export_step};
pub use import::Import;
