//! Folds changes into a value. The result depends only on the set of changes, not on their order of arrival.
//!
//! A [`State`] moves forward by applying just the changes that it lacks, so an edit costs the same however
//! long the history is.

mod authorship;
mod clashes;
mod clock;
mod conflicts;
mod families;
mod history;
mod node;
mod paths;
mod register;
mod sealed_fold;
mod sealed_ids;
mod sequence;
mod state;
mod total;
mod trim;
mod value;

pub use authorship::Authorship;
pub use conflicts::conflicts;
pub use families::{Families, Replacement, original_of};
pub use history::{History, OpRef, Version};
pub use node::{ArrayMember, Node};
pub use paths::OpsByPath;
pub use sealed_fold::SealedFold;
pub use sequence::{Edition, Element, Sequence};
pub use state::State;
pub use total::Total;
pub use trim::{Removals, has_bad_trim};
pub use value::Reader;
