//! Builds a run, bottom up, from entries and whole pages given in key order.

use std::rc::Rc;

use super::page::{Node, PageRef};
use super::staging::Staging;
use super::table::Table;

pub struct RunBuilder {
    filtered: bool,
    page_bytes: usize,
    /// The nodes that wait for a page, at each level.
    levels: Vec<Waiting>,
}

#[derive(Default)]
struct Waiting {
    nodes: Vec<Node>,
    bytes: usize,
}

impl RunBuilder {
    pub fn new(table: Table, staging: &Staging) -> Self {
        Self { filtered: table.is_filtered(), page_bytes: staging.tuning.page_bytes, levels: Vec::new() }
    }

    /// Whether the page can be taken as it is, without leaving a small page before it or being one.
    pub fn has_room_for(&self, child: &PageRef) -> bool {
        let enough = |bytes| bytes >= self.page_bytes / 3;
        enough(child.page_bytes)
            && self
                .levels
                .iter()
                .take(child.level + 1)
                .all(|level| level.nodes.is_empty() || enough(level.bytes))
    }

    pub fn push(&mut self, node: Node, staging: &mut Staging) {
        for lower in 0..node.level() {
            self.write_all(lower, staging);
        }
        self.append(node, staging)
    }

    fn append(&mut self, node: Node, staging: &mut Staging) {
        let level = node.level();
        if self.levels.len() <= level {
            self.levels.resize_with(level + 1, Waiting::default);
        }
        let waiting = &mut self.levels[level];
        waiting.bytes += node.size();
        waiting.nodes.push(node);
        // Half a page stays behind, so that the last page is never tiny. Two nodes at least make a page, so
        // that levels shrink however long the keys are.
        if waiting.bytes < self.page_bytes * 3 / 2 || waiting.nodes.len() < 3 {
            return;
        }
        self.write_first(level, self.page_bytes, staging)
    }

    /// Writes a page of this size or just over, from more than two nodes.
    fn write_first(&mut self, level: usize, page_bytes: usize, staging: &mut Staging) {
        let (mut count, mut bytes) = (0, 0);
        while count < 2 || bytes < page_bytes {
            bytes += self.levels[level].nodes[count].size();
            count += 1;
        }
        self.write(level, count, staging)
    }

    fn write(&mut self, level: usize, count: usize, staging: &mut Staging) {
        let waiting = &mut self.levels[level];
        let child = staging.write_page(&waiting.nodes[..count], self.filtered);
        waiting.bytes -= waiting.nodes.drain(..count).map(|node| node.size()).sum::<usize>();
        self.append(Node::Child(child), staging)
    }

    fn write_all(&mut self, level: usize, staging: &mut Staging) {
        if let Some(Waiting { nodes, bytes }) = self.levels.get(level)
            && *bytes > self.page_bytes
            && nodes.len() > 2
        {
            self.write_first(level, bytes / 2, staging);
        }
        match self.levels.get(level).map_or(0, |waiting| waiting.nodes.len()) {
            0 => {}
            count => self.write(level, count, staging),
        }
    }

    /// The root of the run, unless it is empty.
    pub fn finish(mut self, staging: &mut Staging) -> Option<Rc<PageRef>> {
        let mut level = 0;
        while level < self.levels.len() {
            if let ([Node::Child(root)], true) =
                (&self.levels[level].nodes[..], level + 1 == self.levels.len())
            {
                return Some(root.clone());
            }
            self.write_all(level, staging);
            level += 1;
        }
        None
    }
}
