//! The rows that one flush writes and frees, before they are committed.

use std::rc::Rc;

use bytes::Bytes;

use super::cursor::Cursor;
use super::page::{LazyPage, Node, PIECE_BYTES, PageRef, Value};
use super::pages::Pages;
use super::{Tuning, compression, filter, row};
use crate::codec::Encoder;
use crate::collections::Map;
use crate::error::Result;
use crate::slices::Slices;

pub struct Staging<'a> {
    pub tuning: Tuning,
    pub next_row: u64,
    pub written: Map<u64, Bytes>,
    /// The written rows that are pages.
    pub written_pages: Map<u64, Rc<LazyPage>>,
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

    fn write_row(&mut self, payload: &mut Encoder) -> u64 {
        let number = self.next_row;
        self.next_row += 1;
        self.written.insert(number, row::seal(payload, number, self.instance));
        number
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
    pub fn write_page(&mut self, nodes: &[Node], filtered: bool) -> Rc<PageRef> {
        let mut payload = Encoder::with_capacity(nodes.iter().map(Node::size).sum::<usize>() + 32);
        payload.count(nodes.len());
        nodes.iter().for_each(|node| node.encode(&mut payload));
        let payload = payload.finish();
        let row = self.write_row(&mut compression::compress(&payload));

        let level = nodes[0].level();
        // Copied, because a slice would keep the page that it came from in memory.
        let mut page = PageRef {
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
        nodes.iter().for_each(|node| summarize(&mut page, node));
        self.written_pages.insert(row, LazyPage::new(payload));
        Rc::new(page)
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
    pub async fn unpack(&mut self, cursor: &mut Cursor<'_>, child: &PageRef) -> Result<()> {
        self.slices.rest().await;
        let staged = self.written_pages.get(&child.row).map(|page| page.nodes(child.level)).transpose()?;
        let page = match staged.or_else(|| self.pages.cached(child)) {
            Some(page) => page,
            None => {
                let entries = if child.level == 0 { child.entries.saturating_mul(8) } else { 1 };
                let mut ahead = cursor.pages_ahead(entries);
                ahead.retain(|page| {
                    !self.written.contains_key(&page.row) && self.pages.cached(page).is_none()
                });
                self.pages.read(&ahead).await?.swap_remove(0)?
            }
        };
        self.free_row(child.row);
        cursor.enter(page);
        Ok(())
    }

    /// Frees everything that the cursor has yet to pass.
    pub async fn free_all(&mut self, mut cursor: Cursor<'_>) -> Result<()> {
        while let Some(node) = cursor.front().cloned() {
            match &node {
                Node::Child(child) if child.level > 0 || child.has_outside_values => {
                    self.unpack(&mut cursor, child).await?;
                    continue;
                }
                Node::Child(child) => self.free_row(child.row),
                Node::Entry(..) => self.free_entry(&node),
            }
            cursor.pop();
        }
        Ok(())
    }
}

fn summarize(page: &mut PageRef, node: &Node) {
    match node {
        Node::Entry(_, value) => {
            page.entries += 1;
            page.has_deletions |= matches!(value, Value::Deleted);
            page.has_outside_values |= matches!(value, Value::Outside(_));
        }
        Node::Child(child) => {
            page.entries = page.entries.saturating_add(child.entries);
            page.total_bytes = page.total_bytes.saturating_add(child.total_bytes);
            page.has_deletions |= child.has_deletions;
            page.has_outside_values |= child.has_outside_values;
        }
    }
}
