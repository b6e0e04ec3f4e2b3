//! The fold of an item at one version.

use super::history::{History, OpRef, Version};
use super::node::Node;
use super::sequence::OutOfOrder;
use crate::collections::{Set, sort_by};
use crate::merge::format::Name;

#[derive(Clone, Default)]
pub struct State {
    pub root: Node,
    version: Version,
    /// The changes without children.
    heads: Set<usize>,
    /// A change to fold as if it had no effect.
    muted: Option<usize>,
}

impl State {
    /// The latest state as it would be without one change.
    pub fn without(history: &History, change: usize) -> Self {
        let mut state = Self { muted: Some(change), ..Self::default() };
        state.advance(history, history.latest());
        state
    }

    pub fn version(&self) -> &Version {
        &self.version
    }

    /// The version as users see it: the ids of the heads, sorted.
    pub fn head_ids(&self, history: &History) -> Vec<Name> {
        let mut ids: Vec<_> = self.heads.iter().map(|&head| history.change(head).id.clone()).collect();
        sort_by(&mut ids, Name::cmp);
        ids
    }

    /// Moves on to a version that includes the present one.
    pub fn advance(&mut self, history: &History, version: Version) {
        if self.apply(history, &version).is_err() {
            // From nothing, every op is applied in fold order, so this cannot happen twice.
            *self = Self { muted: self.muted, ..Self::default() };
            let _ = self.apply(history, &version);
        }
        self.version = version;
    }

    fn apply(&mut self, history: &History, version: &Version) -> Result<(), OutOfOrder> {
        for change in history.between(&self.version, version) {
            for op in 0..history.change(change).ops.len() {
                self.root.apply(history, OpRef { change, op }, self.muted == Some(change))?;
            }
            for parent in history.parents(change) {
                self.heads.remove(parent);
            }
            self.heads.insert(change);
        }
        Ok(())
    }
}
