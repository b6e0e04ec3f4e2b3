//! Merges concurrent revisions of plain documents.

mod closing;
mod policy;
mod reconcile;
mod resolve;
mod three_way;

pub use policy::ConflictPolicy;
pub use reconcile::reconcile;
pub use resolve::{dispute, resolve};
