//! Reads by key.

use std::rc::Rc;

use bytes::Bytes;

use super::filter;
use super::page::{Node, Page, PageRef, Value};
use super::pages::PAGES_PER_READ;
use super::snapshot::Snapshot;
use super::table::{Order, Table};
use super::working_set::miss;
use crate::error::Result;

impl Snapshot {
    pub fn get(&self, table: Table, key: Bytes) -> Result<Option<Bytes>> {
        Ok(self.get_many(table, &[key])?.pop().flatten())
    }

    /// The value of each key. A miss names the pages of all of them.
    pub fn get_many(&self, table: Table, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        let (runs, layers) = self.sources(table);
        let order = table.order(&self.collation);
        let mut lookup = Lookup { snapshot: self, runs, order, is_lone: keys.len() == 1, has_missed: false };
        let mut found = Vec::with_capacity(keys.len());
        for key in keys {
            let mut value = layers.iter().rev().find_map(|layer| layer.get(key));
            // After a miss in one run it tries the older ones too, since a request costs more than a page.
            for run in runs.iter().rev() {
                if value.is_some() {
                    break;
                }
                value = lookup.search(run, None, key)?;
            }
            found.push(value.unwrap_or(Value::Deleted));
        }
        if lookup.has_missed { Err(miss()) } else { self.working_set.resolve(found) }
    }
}

struct Lookup<'a> {
    snapshot: &'a Snapshot,
    runs: &'a [Rc<PageRef>],
    order: Order,
    is_lone: bool,
    has_missed: bool,
}

impl Lookup<'_> {
    fn search(&mut self, at: &Rc<PageRef>, parent: Option<&Page>, key: &Bytes) -> Result<Option<Value>> {
        let may_hold = self.order.compare(key, &at.last).is_le()
            && self.order.compare(key, &at.first).is_ge()
            && filter::may_contain(&at.filter, key);
        if !may_hold {
            return Ok(None);
        }
        let Snapshot { working_set, manifest, .. } = self.snapshot;
        let Some(page) = working_set.page(at)? else {
            self.has_missed = true;
            if self.is_lone && working_set.pages.should_read_ahead(manifest) {
                working_set
                    .prefetch(&parent.map_or_else(|| self.runs.to_vec(), |parent| neighbours(at, parent)));
            }
            return Ok(None);
        };
        match page.get(page.partition_point(|node| self.order.compare(node.last(), key).is_lt())) {
            Some(Node::Entry(stored, value)) if stored == key => Ok(Some(value.clone())),
            Some(Node::Child(child)) => self.search(child, Some(&page), key),
            _ => Ok(None),
        }
    }
}

/// The stretch of a page's children that holds this one.
fn neighbours(child: &PageRef, parent: &[Node]) -> Vec<Rc<PageRef>> {
    let is_child = |node: &Node| matches!(node, Node::Child(other) if other.row == child.row);
    let mut neighbours = Vec::new();
    for node in parent.chunks(PAGES_PER_READ).find(|nodes| nodes.iter().any(is_child)).unwrap_or_default() {
        if let Node::Child(neighbour) = node {
            neighbours.push(neighbour.clone());
        }
    }
    neighbours
}
