//! Finds the ops on a path.

use super::history::{History, OpRef};
use crate::collections::Map;
use crate::crdt::format::Segment;

pub struct OpsByPath<'a>(Map<&'a [Segment], Vec<OpRef>>);

impl<'a> OpsByPath<'a> {
    pub fn new(history: &'a History) -> Self {
        let mut by_path: Map<&[Segment], Vec<OpRef>> = Map::default();
        for (reference, op) in history.ops_in_order() {
            by_path.entry(&op.path).or_default().push(reference);
        }
        Self(by_path)
    }

    /// In the order of the fold.
    pub fn at(&self, path: &[Segment]) -> &[OpRef] {
        self.0.get(path).map_or(&[], Vec::as_slice)
    }
}
