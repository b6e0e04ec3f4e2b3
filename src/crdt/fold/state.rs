//! The fold of an item at one version.

use super::history::{History, OpRef, Version};
use super::node::Node;
use super::sealed_fold::SEALED;
use super::sequence::OutOfOrder;
use crate::collections::{Gather, Set, sort_by};
use crate::crdt::format::Name;

#[derive(Clone, Default)]
pub struct State {
    pub root: Node,
    version: Version,
    /// The changes without children.
    heads: Set<usize>,
}

impl State {
    /// The latest root as it would be if some ops had no effect.
    pub fn root_without(history: &History, is_muted: &dyn Fn(OpRef) -> bool) -> Node {
        let mut state = Self::default();
        let _ = state.apply(history, &history.latest(), is_muted);
        state.root
    }

    pub(super) fn at_sealed_fold(history: &History, root: Node) -> Self {
        Self { root, version: history.latest(), heads: (SEALED + 1..history.len()).gather() }
    }

    pub(super) fn heads(&self) -> Vec<usize> {
        self.heads.iter().copied().gather()
    }

    pub fn version(&self) -> &Version {
        &self.version
    }

    /// The version as users see it: the ids of the heads, sorted.
    pub fn head_ids(&self, history: &History) -> Vec<Name> {
        let mut ids: Vec<_> = self.heads.iter().map(|&head| history.change(head).id.clone()).gather();
        sort_by(&mut ids, Name::cmp);
        ids
    }

    /// Moves on to a version that includes the present one.
    pub fn advance(&mut self, history: &History, version: Version) {
        if self.apply(history, &version, &|_| false).is_err() {
            // From nothing, every op is applied in fold order, so this cannot happen twice.
            *self = Self::default();
            let _ = self.apply(history, &version, &|_| false);
        }
        self.version = version;
    }

    fn apply(
        &mut self,
        history: &History,
        version: &Version,
        is_muted: &dyn Fn(OpRef) -> bool,
    ) -> Result<(), OutOfOrder> {
        for change in history.between(&self.version, version) {
            if let Some(sealed_fold) = history.sealed_fold().filter(|_| change == SEALED) {
                self.root = sealed_fold.root();
                continue;
            }
            for (op, _) in history.ops_of(change) {
                self.root.apply(history, op, is_muted(op))?;
            }
            for parent in history.parents(change) {
                self.heads.remove(parent);
            }
            self.heads.insert(change);
        }
        Ok(())
    }
}
