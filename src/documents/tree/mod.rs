//! The revision tree of one document: a forest, since stemming and partial histories leave several roots.

mod graft;

use std::cell::OnceCell;
use std::cmp::Ordering;

use super::rev::Rev;
use crate::codec::{Decoder, Encoder, corrupt};
use crate::collections::{Gather, Set, sort_by};
use crate::error::Result;

/// Where a revision came from: this device, an import, or the peer with this tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(pub u64);

impl Origin {
    pub const HERE: Self = Self(0);
    /// Written with `new_edits: false`.
    pub const IMPORT: Self = Self(1);
}

#[derive(Clone, Debug, PartialEq)]
pub struct RevNode {
    pub rev: Rev,
    pub deleted: bool,
    /// False for a revision that is known only as an ancestor, or was compacted.
    pub has_body: bool,
    /// Marks a deletion that met a concurrent edit on this device, until the app resolves the two.
    pub disputes: bool,
    pub origin: Origin,
    /// The sequence number of the write that brought it.
    pub seq: u64,
    /// When it was made, if that was here; otherwise 0.
    pub at: u64,
    /// Always one generation lower, so no walk towards the root can loop.
    parent: Option<usize>,
}

impl RevNode {
    fn made_here(rev: Rev, deleted: bool, seq: u64, at: u64) -> Self {
        Self { rev, deleted, has_body: true, disputes: false, origin: Origin::HERE, seq, at, parent: None }
    }
}

#[derive(Clone, Debug, Default)]
pub struct RevTree {
    nodes: Vec<RevNode>,
    /// Kept until the tree changes, since reading the body of each leaf asks for it.
    winner: OnceCell<Option<usize>>,
}

impl PartialEq for RevTree {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes
    }
}

/// Every replica must choose the same winner, so the order uses only replicated facts: liveness, then generation,
/// then hash.
fn by_rank(left: &RevNode, right: &RevNode) -> Ordering {
    (left.deleted, &right.rev).cmp(&(right.deleted, &left.rev))
}

impl RevTree {
    /// The tree of a document that has just been created here.
    pub fn first(rev: Rev, deleted: bool, seq: u64, at: u64) -> Self {
        Self { nodes: vec![RevNode::made_here(rev, deleted, seq, at)], winner: OnceCell::new() }
    }

    pub fn nodes(&self) -> &[RevNode] {
        &self.nodes
    }

    pub fn get(&self, rev: &Rev) -> Option<&RevNode> {
        self.nodes.iter().rev().find(|node| node.rev == *rev)
    }

    pub fn get_mut(&mut self, rev: &Rev) -> Option<&mut RevNode> {
        self.winner.take();
        self.nodes.iter_mut().rev().find(|node| node.rev == *rev)
    }

    /// The leaves, winner first.
    pub fn leaves(&self) -> Vec<&RevNode> {
        let mut leaves: Vec<_> = self.leaf_indexes().into_iter().map(|index| &self.nodes[index]).gather();
        sort_by(&mut leaves, |left, right| by_rank(left, right));
        leaves
    }

    pub fn winner(&self) -> Option<&RevNode> {
        if self.nodes.len() < 2 {
            return self.nodes.first();
        }
        let find =
            || self.leaf_indexes().into_iter().min_by(|&a, &b| by_rank(&self.nodes[a], &self.nodes[b]));
        self.nodes.get((*self.winner.get_or_init(find))?)
    }

    /// The winner, then the leaves that dispute it: the live ones, and deletions that nobody has answered.
    ///
    /// CouchDB lets any edit beat a concurrent deletion in silence. Settee lists that too, and must tell such a
    /// deletion from a tombstone that merely closed a losing branch. Every client closes branches alike, so only
    /// the devices involved can: see [`RevNode::disputes`].
    pub fn contenders(&self) -> Vec<&RevNode> {
        let mut leaves = self.leaves().into_iter();
        match leaves.next() {
            Some(winner) if !winner.deleted => {
                [winner].into_iter().chain(leaves.filter(|leaf| !leaf.deleted || leaf.disputes)).gather()
            }
            winner => winner.into_iter().gather(),
        }
    }

    pub fn is_conflicted(&self) -> bool {
        self.nodes.len() > 1 && self.contenders().len() > 1
    }

    /// The node, then its parent, and so on as far as is known.
    pub fn ancestry<'a>(&'a self, node: &'a RevNode) -> impl Iterator<Item = &'a RevNode> {
        std::iter::successors(Some(node), |node| node.parent.map(|parent| &self.nodes[parent]))
    }

    /// The newest revision that both descend from.
    pub fn common_ancestor<'a>(
        &'a self,
        mut left: &'a RevNode,
        mut right: &'a RevNode,
    ) -> Option<&'a RevNode> {
        while left.rev != right.rev {
            let younger = if left.rev.generation >= right.rev.generation { &mut left } else { &mut right };
            *younger = &self.nodes[younger.parent?];
        }
        Some(left)
    }

    /// Gives each live one of `leaves` a deletion made here, and stops the others disputing. Returns the deletions,
    /// and the revisions that are then past `limit`.
    pub fn close_leaves(
        &mut self,
        leaves: &[Rev],
        deletion_of: &dyn Fn(&Rev) -> Rev,
        seq: u64,
        at: u64,
        limit: usize,
    ) -> (Vec<Rev>, Vec<RevNode>) {
        self.winner.take();
        let leaves: Set<&Rev> = leaves.iter().gather();
        let mut deletions = Vec::new();
        for index in self.leaf_indexes() {
            let leaf = &mut self.nodes[index];
            if !leaves.contains(&leaf.rev) {
                continue;
            }
            leaf.disputes = false;
            if !leaf.deleted {
                let rev = deletion_of(&leaf.rev);
                deletions.push(rev.clone());
                self.nodes.push(RevNode { parent: Some(index), ..RevNode::made_here(rev, true, seq, at) });
            }
        }
        (deletions, self.stem(limit, &self.leaf_indexes(), &[], None))
    }

    /// Keeps `limit` revisions from each start, as far as a `stop`, and as many from `grafted`, past any stop.
    fn stem(
        &mut self,
        limit: usize,
        starts: &[usize],
        stops: &[usize],
        grafted: Option<usize>,
    ) -> Vec<RevNode> {
        let mut distances = vec![usize::MAX; self.nodes.len()];
        let mut keeps_parent = vec![false; self.nodes.len()];
        for (start, stops) in
            starts.iter().map(|&start| (start, stops)).chain(grafted.map(|start| (start, &[][..])))
        {
            let ancestry = std::iter::successors(Some(start), |index| {
                self.nodes[*index].parent.filter(|_| !stops.contains(index))
            });
            for (distance, index) in ancestry.take(limit).enumerate() {
                if distances[index] <= distance && Some(start) != grafted {
                    break;
                }
                distances[index] = distances[index].min(distance);
                keeps_parent[index] |= distance + 1 < limit && !stops.contains(&index);
            }
        }
        for (node, keeps_parent) in self.nodes.iter_mut().zip(keeps_parent) {
            // Its parent may stay for a shorter branch, and still be no part of this one.
            node.parent = node.parent.filter(|_| keeps_parent);
        }
        self.retain(&distances.iter().map(|&distance| distance < limit).gather::<Vec<_>>())
    }

    /// Removes a leaf with the ancestors that no other leaf needs, as far back as `base`, and returns them.
    pub fn prune(&mut self, leaf: &Rev, base: Option<&Rev>) -> Vec<RevNode> {
        let mut keep = vec![false; self.nodes.len()];
        let base = self.nodes.iter().position(|node| Some(&node.rev) == base);
        for other in
            self.leaf_indexes().into_iter().filter(|&index| self.nodes[index].rev != *leaf).chain(base)
        {
            for index in std::iter::successors(Some(other), |&index| self.nodes[index].parent) {
                if std::mem::replace(&mut keep[index], true) {
                    break;
                }
            }
        }
        self.retain(&keep)
    }

    fn retain(&mut self, keep: &[bool]) -> Vec<RevNode> {
        self.winner.take();
        let mut new_indexes = vec![None; keep.len()];
        let mut removed = Vec::new();
        for (index, node) in std::mem::take(&mut self.nodes).into_iter().enumerate() {
            if keep[index] {
                new_indexes[index] = Some(self.nodes.len());
                self.nodes.push(node);
            } else {
                removed.push(node);
            }
        }
        for node in &mut self.nodes {
            node.parent = node.parent.and_then(|parent| new_indexes[parent]);
        }
        removed
    }

    fn leaf_indexes(&self) -> Vec<usize> {
        let mut is_leaf = vec![true; self.nodes.len()];
        for parent in self.nodes.iter().filter_map(|node| node.parent) {
            is_leaf[parent] = false;
        }
        (0..is_leaf.len()).filter(|&index| is_leaf[index]).gather()
    }

    pub fn encode(&self, out: &mut Encoder) {
        out.count(self.nodes.len());
        for node in &self.nodes {
            node.rev.encode(out);
            out.flag(node.deleted)
                .flag(node.has_body)
                .flag(node.disputes)
                .number(node.origin.0)
                .number(node.seq)
                .number(node.at);
            out.count(node.parent.map_or(0, |parent| parent + 1));
        }
    }

    pub fn decode(input: &mut Decoder) -> Result<Self> {
        let nodes = input.list(|input| {
            Ok(RevNode {
                rev: Rev::decode(input)?,
                deleted: input.flag()?,
                has_body: input.flag()?,
                disputes: input.flag()?,
                origin: Origin(input.number()?),
                seq: input.number()?,
                at: input.number()?,
                parent: input.count()?.checked_sub(1),
            })
        })?;
        let generation = |index: usize| nodes.get(index).and_then(|node| node.rev.generation.checked_add(1));
        if nodes
            .iter()
            .any(|node| node.parent.is_some_and(|parent| generation(parent) != Some(node.rev.generation)))
        {
            return Err(corrupt("a revision has an impossible parent"));
        }
        Ok(Self { nodes, winner: OnceCell::new() })
    }
}
