//! What becomes of an item's changes when a peer refuses one.
//!
//! A refused change stays in the fold, but a peer takes no change without its parents. So later changes that no peer
//! has yet are rewritten here, under the ids that they have. If an original turns up as well, as from an export,
//! the fold still counts that id once.

mod correct;
mod detach;
mod discard;
mod rewrite;
mod strike;
mod verdict;

/// Each change that is refused takes a request of its own. Past this many at one path, the rest are not tried one by one.
const MOST_TRIES: usize = 20;
