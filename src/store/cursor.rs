//! Walks one run, or one layer of writes, in key order. A page is read only when it is entered.

use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;

use super::page::{Node, Page, PageRef};
use super::pages::PAGES_PER_READ;
use super::table::{KeyRange, Order};

/// The part of a table that a walk covers.
pub struct Walk<'a> {
    pub range: &'a KeyRange,
    pub order: &'a Order,
    pub descending: bool,
}

pub struct Cursor<'a> {
    walk: &'a Walk<'a>,
    front: Option<Node>,
    /// The pages entered, each with the nodes still to visit.
    path: Vec<(Page, Range<usize>)>,
    layer: Option<Box<dyn Iterator<Item = Node> + 'a>>,
}

impl<'a> Cursor<'a> {
    pub fn over_run(walk: &'a Walk<'a>, root: &Rc<PageRef>) -> Self {
        let outside = walk.range.starts_after(&root.last, walk.order)
            || walk.range.ends_before(&root.first, walk.order);
        Self { walk, front: (!outside).then(|| Node::Child(root.clone())), path: Vec::new(), layer: None }
    }

    pub fn over_layer(walk: &'a Walk<'a>, mut nodes: Box<dyn Iterator<Item = Node> + 'a>) -> Self {
        Self { walk, front: nodes.next(), path: Vec::new(), layer: Some(nodes) }
    }

    pub fn front(&self) -> Option<&Node> {
        self.front.as_ref()
    }

    /// No key still to come precedes this one.
    pub fn front_key(&self) -> Option<&Bytes> {
        self.front().map(if self.walk.descending { Node::last } else { Node::first })
    }

    /// Takes the front node. A child is taken whole, with everything under it.
    pub fn pop(&mut self) -> Option<Node> {
        let next = self.following();
        std::mem::replace(&mut self.front, next)
    }

    fn following(&mut self) -> Option<Node> {
        if let Some(layer) = &mut self.layer {
            return layer.next();
        }
        while let Some((page, rest)) = self.path.last_mut() {
            if let Some(index) = if self.walk.descending { rest.next_back() } else { rest.next() } {
                return Some(page[index].clone());
            }
            self.path.pop();
        }
        None
    }

    /// Replaces the child at the front with the nodes of its page.
    pub fn enter(&mut self, page: Page) {
        let Walk { range, order, .. } = self.walk;
        let start = page.partition_point(|node| range.starts_after(node.last(), order));
        let end = page.partition_point(|node| !range.ends_before(node.first(), order));
        self.path.push((page, start..end));
        self.pop();
    }

    /// The child at the front, and enough of those after it to cover `entries` entries.
    pub fn pages_ahead(&self, entries: u64) -> Vec<Rc<PageRef>> {
        let siblings = self.path.last().and_then(|(page, rest)| page.get(rest.clone())).unwrap_or_default();
        let sibling =
            |index| &siblings[if self.walk.descending { siblings.len() - 1 - index } else { index }];
        let mut children = Vec::new();
        let mut covered: u64 = 0;
        for node in self.front.iter().chain((0..siblings.len()).map(sibling)).take(PAGES_PER_READ) {
            let Node::Child(child) = node else { break };
            children.push(child.clone());
            covered = covered.saturating_add(child.entries);
            if covered >= entries {
                break;
            }
        }
        children
    }
}

/// Which cursor goes next, of cursors that are given oldest first.
///
/// On a tie a child goes first, since it may hide a newer entry; then the newest entry.
pub fn leader(cursors: &[Cursor]) -> Option<usize> {
    let mut best: Option<(usize, &Bytes)> = None;
    for (index, cursor) in cursors.iter().enumerate() {
        let Some(key) = cursor.front_key() else { continue };
        let leads = best.is_none_or(|(best, best_key)| {
            let ordering = cursor.walk.order.compare(key, best_key);
            match ordering.is_eq() {
                true => matches!(cursors[best].front, Some(Node::Entry(..))),
                false => ordering.is_lt() != cursor.walk.descending,
            }
        });
        if leads {
            best = Some((index, key));
        }
    }
    best.map(|(index, _)| index)
}

/// Takes the entries that a newer one with this key overrides.
pub fn pop_overridden(cursors: &mut [Cursor], key: &Bytes, mut taken: impl FnMut(Node)) {
    for cursor in cursors {
        if matches!(cursor.front(), Some(Node::Entry(other, _)) if other == key) {
            cursor.pop().map(&mut taken);
        }
    }
}
