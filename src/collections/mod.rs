//! Containers and sorting. Each has a core that is not generic, since every instance adds to the WASM binary.

mod gather;
mod map;
mod places;
mod recent;
mod set;
mod sort;

pub use gather::Gather;
pub use map::Map;
pub use recent::Recent;
pub use set::Set;
pub use sort::{sort_by, sorted_indexes};
