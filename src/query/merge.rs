//! Goes through one span in each of several scopes, in the order that a crossing index would have.

use super::index::Index;
use super::key;
use super::node::Node;
use super::walk::Walk;
use crate::collections::Gather;
use crate::error::Result;
use crate::store::{Snapshot, unless_missed};

/// A miss leaves it where it was.
pub struct Merge {
    pub descending: bool,
    walks: Vec<Walk>,
    /// The next node of each walk, with that walk's place. The one to give comes last.
    heads: Vec<(Node, usize)>,
    /// The walks whose next node is yet to be read.
    due: Vec<usize>,
}

impl From<Walk> for Merge {
    fn from(walk: Walk) -> Self {
        Self::new(vec![walk])
    }
}

impl Merge {
    pub fn new(walks: Vec<Walk>) -> Self {
        let descending = walks.first().is_some_and(|walk| walk.descending);
        Self { descending, due: (0..walks.len()).gather(), walks, heads: Vec::new() }
    }

    /// As [`Walk::next`]. Summaries of different scopes overlap, so only those within one group may do.
    pub fn next(
        &mut self,
        index: &Index,
        snapshot: &Snapshot,
        will_do: &dyn Fn(&Node) -> bool,
    ) -> Result<Option<Node>> {
        if let [only] = &mut self.walks[..] {
            return only.next(index, snapshot, will_do);
        }
        for walk in std::mem::take(&mut self.due) {
            match unless_missed(self.walks[walk].next(index, snapshot, will_do))? {
                None => self.due.push(walk),
                Some(None) => {}
                Some(Some(mut node)) => {
                    (node.first, node.last) = (key::crossing(&node.first), key::crossing(&node.last));
                    let is_later = |(other, _): &(Node, usize)| {
                        let order = index.collator.compare(&other.first, &node.first);
                        order.then_with(|| other.first.cmp(&node.first)).is_gt() != self.descending
                    };
                    self.heads.insert(self.heads.partition_point(is_later), (node, walk));
                }
            }
        }
        snapshot.require_loaded()?;
        let Some((node, walk)) = self.heads.pop() else { return Ok(None) };
        self.due.push(walk);
        Ok(Some(node))
    }
}
