//! Merges concurrent revisions of plain documents.

mod closing;
mod reconcile;
mod resolve;
mod three_way;

pub use reconcile::reconcile;
pub use resolve::{dispute, resolve};
