//! The rows that one fold writes and frees, before they are committed.

use std::rc::Rc;

use bytes::Bytes;

use super::cursor::Cursor;
use super::page::{self, Link, Node, PIECE_BYTES, Page, Value};
use super::pages::Pages;
use super::{Tuning, filter, row};
use crate::codec::Encoder;
use crate::collections::Map;
use crate::error::Result;
use crate::slices::Slices;

pub struct Staging<'a> {
    pub tuning: Tuning,
    pub next_row: u64,
    pub written: Map<u64, Bytes>,
    /// The written rows that are pages, with their sizes.
    pub written_pages: Map<u64, (Page, usize)>,
    pub freed: Vec<u64>,
    pub slices: &'a Slices,
    pages: &'a Pages,
    instance: u64,
}

impl<'a> Staging<'a> {
    pub fn new(pages: &'a Pages, slices: &'a Slices, tuning: Tuning, instance: u64, next_row: u64) -> Self {
        let (written, written_pages) = Default::default();
        Self { tuning, next_row, written, written_pages, freed: Vec::new(), slices, pages, instance }
    }

    fn write_row(&mut self, payload: &mut Encoder) -> (u64, Bytes) {
        let number = self.next_row;
        self.next_row += 1;
        let sealed = row::seal(payload, number, self.instance);
        self.written.insert(number, sealed.clone());
        (number, row::payload(&sealed))
    }

    /// Moves a long value out to rows of its own.
    pub fn place_value(&mut self, value: Value) -> Value {
        match value {
            Value::Inline(bytes) if bytes.len() > self.tuning.inline_bytes => {
                let start = self.next_row;
                for piece in bytes.chunks(PIECE_BYTES) {
                    self.write_row(Encoder::with_capacity(piece.len() + row::SEAL_BYTES).raw(piece));
                }
                Value::Outside(start..self.next_row)
            }
            other => other,
        }
    }

    /// Writes nodes of one level, at least one, as a page.
    pub fn write_page(&mut self, nodes: &[Node], filtered: bool) -> Result<Rc<Link>> {
        let mut payload = Encoder::with_capacity(nodes.iter().map(Node::size).sum::<usize>() + 32);
        payload.count(nodes.len());
        nodes.iter().for_each(|node| node.encode(&mut payload));
        let (row, payload) = self.write_row(&mut payload);

        let level = nodes[0].level();
        // Copied, because a slice would keep the page that it came from in memory.
        let mut link = Link {
            row,
            level,
            first: Bytes::copy_from_slice(nodes[0].first()),
            last: Bytes::copy_from_slice(nodes[nodes.len() - 1].last()),
            page_bytes: payload.len(),
            total_bytes: payload.len() as u64,
            entries: 0,
            has_deletions: false,
            has_outside_values: false,
            filter: if filtered && level == 0 {
                filter::build(nodes.iter().map(Node::first))
            } else {
                Bytes::new()
            },
        };
        nodes.iter().for_each(|node| summarize(&mut link, node));
        self.written_pages.insert(row, (page::decode(&payload, level)?, payload.len()));
        Ok(Rc::new(link))
    }

    fn free_row(&mut self, row: u64) {
        self.written_pages.remove(&row);
        if self.written.remove(&row).is_none() {
            self.freed.push(row);
        }
    }

    /// Frees what an entry holds outside its page.
    pub fn free_entry(&mut self, entry: &Node) {
        if let Node::Entry(_, Value::Outside(rows)) = entry {
            rows.clone().for_each(|row| self.free_row(row));
        }
    }

    /// Enters the page at the cursor's front and frees it: its nodes are about to be written elsewhere.
    pub async fn unpack(&mut self, cursor: &mut Cursor<'_>, link: &Link) -> Result<()> {
        self.slices.rest().await;
        let staged = self.written_pages.get(&link.row).map(|(page, _)| page.clone());
        let page = match staged.or_else(|| self.pages.cached(link)) {
            Some(page) => page,
            None => {
                let mut links = cursor.links_ahead(if link.level == 0 {
                    link.entries.saturating_mul(8) as usize
                } else {
                    1
                });
                links.retain(|ahead| !self.written.contains_key(&ahead.row));
                self.pages.load(&links).await?.swap_remove(0)
            }
        };
        self.free_row(link.row);
        cursor.enter(page);
        Ok(())
    }

    /// Frees everything that the cursor has yet to pass.
    pub async fn free_all(&mut self, mut cursor: Cursor<'_>) -> Result<()> {
        while let Some(node) = cursor.front().cloned() {
            match &node {
                Node::Link(link) if link.level > 0 || link.has_outside_values => {
                    self.unpack(&mut cursor, link).await?;
                    continue;
                }
                Node::Link(link) => self.free_row(link.row),
                Node::Entry(..) => self.free_entry(&node),
            }
            cursor.pop();
        }
        Ok(())
    }
}

fn summarize(link: &mut Link, node: &Node) {
    match node {
        Node::Entry(_, value) => {
            link.entries += 1;
            link.has_deletions |= matches!(value, Value::Deleted);
            link.has_outside_values |= matches!(value, Value::Outside(_));
        }
        Node::Link(child) => {
            link.entries = link.entries.saturating_add(child.entries);
            link.total_bytes = link.total_bytes.saturating_add(child.total_bytes);
            link.has_deletions |= child.has_deletions;
            link.has_outside_values |= child.has_outside_values;
        }
    }
}
