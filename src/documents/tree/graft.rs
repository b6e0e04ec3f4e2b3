//! Adds revisions that come with their histories.

use super::{Origin, RevNode, RevTree};
use crate::collections::{Gather, Map};
use crate::documents::rev::Rev;

impl RevTree {
    /// As `graft` of each path in turn, but in time that does not grow with the number of leaves for each.
    /// `fill` is given the newest revision of each path, if that is kept.
    pub fn graft_all(
        &mut self,
        paths: &[&[Rev]],
        (origin, seq): (Origin, u64),
        limit: usize,
        fill: &mut dyn FnMut(usize, &mut RevNode),
    ) -> Vec<RevNode> {
        let (mut removed, mut places) = (Vec::new(), Map::default());
        // Not at first, since the limit may have been lowered, nor after a join, which the next write stems further.
        let mut is_stemmed = false;
        for (number, path) in paths.iter().enumerate() {
            let sprouted =
                if is_stemmed { self.sprout(path, (origin, seq), limit, &mut places) } else { None };
            let node = match sprouted {
                Some(index) => self.nodes.get_mut(index),
                None => {
                    is_stemmed = !self.graft(path, (origin, seq), limit, &mut removed);
                    places.clear();
                    path.first().and_then(|rev| self.get_mut(rev))
                }
            };
            node.into_iter().for_each(|node| fill(number, node));
        }
        self.winner.take();
        removed
    }

    /// Adds a path that neither lengthens a known history nor passes the limit, and gives its newest revision's index.
    /// `places` is empty, or has the index of every revision.
    fn sprout(
        &mut self,
        path: &[Rev],
        (origin, seq): (Origin, u64),
        limit: usize,
        places: &mut Map<Rev, usize>,
    ) -> Option<usize> {
        if places.is_empty() {
            places.extend(self.nodes.iter().map(|node| node.rev.clone()).zip(0..));
        }
        let (new, known) = path.split_at(path.iter().take_while(|rev| !places.contains_key(rev)).count());
        let mut parent = known.first().and_then(|rev| places.get(rev)).copied();
        let history: Vec<&Rev> =
            parent.iter().flat_map(|&index| self.ancestry(&self.nodes[index])).map(|node| &node.rev).gather();
        if new.len() + history.len() > limit || !known.iter().eq(history.into_iter().take(known.len())) {
            return None;
        }
        for rev in new.iter().rev() {
            let index = self.push(rev, parent, origin, seq);
            places.insert(rev.clone(), index);
            parent = Some(index);
        }
        parent
    }

    /// Adds a revision and its ancestors, given newest first in consecutive generations, all without bodies.
    /// Then keeps the last `limit` revisions of each branch, and adds the rest to `removed`. Returns whether it
    /// stemmed trees that the path had joined.
    fn graft(
        &mut self,
        path: &[Rev],
        (origin, seq): (Origin, u64),
        limit: usize,
        removed: &mut Vec<RevNode>,
    ) -> bool {
        let Some(newest) = path.first() else { return false };
        self.winner.take();
        let former_leaves = self.leaf_indexes();
        let mut known = vec![None; path.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let step = newest
                .generation
                .checked_sub(node.rev.generation)
                .and_then(|step| usize::try_from(step).ok());
            if let Some(step) = step.filter(|&step| path.get(step) == Some(&node.rev)) {
                known[step] = Some(index);
            }
        }
        let (mut parent, mut has_met_tree, mut joined_roots) = (None, false, Vec::new());
        for (rev, known) in path.iter().zip(known).rev() {
            let index = known.unwrap_or_else(|| self.push(rev, parent, origin, seq));
            // A longer history joins what were two trees.
            if self.nodes[index].parent.is_none() && has_met_tree {
                joined_roots.push(index);
            }
            self.nodes[index].parent = self.nodes[index].parent.or(parent);
            (parent, has_met_tree) = (Some(index), has_met_tree || known.is_some());
        }
        if self.nodes.len() <= limit {
            return false;
        }
        let mut starts = self.leaf_indexes();
        // For this one write, CouchDB stems joined trees apart, each with the leaves that it had.
        if let Some(&first) = joined_roots.first() {
            starts.extend(
                former_leaves
                    .into_iter()
                    .filter(|&leaf| self.nodes[leaf].rev.generation >= self.nodes[first].rev.generation),
            );
        }
        let grafted = parent.filter(|_| !joined_roots.is_empty());
        removed.append(&mut self.stem(limit, &starts, &joined_roots, grafted));
        !joined_roots.is_empty()
    }

    fn push(&mut self, rev: &Rev, parent: Option<usize>, origin: Origin, seq: u64) -> usize {
        self.nodes.push(RevNode {
            has_body: false,
            origin,
            parent,
            ..RevNode::made_here(rev.clone(), false, seq, 0)
        });
        self.nodes.len() - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_gives_the_tree_that_its_paths_give_one_by_one() {
        for seed in 0..5000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut histories: Vec<Vec<Rev>> = vec![Vec::new()];
            for number in 0..12 {
                let parent = &histories[random.usize(..histories.len())];
                let rev = Rev::from_parts(parent.len() as u64 + 1, &number.to_string()).unwrap();
                histories.push([&[rev][..], parent].concat());
            }
            let mut paths = Vec::new();
            for _ in 0..10 {
                let history = &histories[random.usize(1..histories.len())];
                paths.push(&history[..random.usize(1..=history.len())]);
            }
            let (limit, mut batched, mut single) =
                (random.usize(1..7), RevTree::default(), RevTree::default());
            batched.graft_all(&paths, (Origin::IMPORT, 1), limit, &mut |_, _| {});
            for path in paths {
                single.graft(path, (Origin::IMPORT, 1), limit, &mut Vec::new());
            }
            assert_eq!(batched, single, "seed {seed}");
        }
    }
}
