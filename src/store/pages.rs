//! Reads pages and outside values from the backend, through a bounded cache.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;

use super::backend::Backend;
use super::manifest::Manifest;
use super::page::{self, Link, Node, Page, Value};
use super::row;
use crate::codec::corrupt;
use crate::collections::{Map, Recent};
use crate::error::Result;

/// How many pages are asked for at once.
pub const PAGES_PER_READ: usize = 32;
/// After so many lookups have each read a page, a page is read along with its neighbours, this many in all.
const READ_AHEAD: usize = 8;

pub struct Pages {
    backend: Rc<dyn Backend>,
    pub(super) instance: u64,
    cache: RefCell<Recent<u64, Page>>,
    cache_bytes: usize,
    lone_misses: Cell<usize>,
}

impl Pages {
    pub fn new(backend: Rc<dyn Backend>, instance: u64, cache_bytes: usize) -> Self {
        Self {
            backend,
            instance,
            cache: RefCell::new(Recent::new(cache_bytes)),
            cache_bytes,
            lone_misses: Cell::new(0),
        }
    }

    pub fn cached(&self, link: &Link) -> Option<Page> {
        self.cache.borrow_mut().get(&link.row).cloned()
    }

    /// Only for committed pages: the row numbers of a failed commit are used again.
    pub fn remember(&self, row: u64, page: Page, page_bytes: usize) {
        let weight = page_bytes + page.len() * size_of::<Node>();
        self.cache.borrow_mut().insert(row, page, weight);
    }

    pub fn forget(&self, row: u64) {
        self.cache.borrow_mut().remove(&row);
    }

    pub fn forget_all(&self) {
        self.cache.borrow_mut().clear();
    }

    /// A request costs far more than a page does. So where the whole database would stay cached, scattered
    /// lookups bring it in a stretch at a time.
    pub fn worth_reading_with(&self, link: &Link, parent: &[Node], manifest: &Manifest) -> Vec<Rc<Link>> {
        if self.cached(link).is_some()
            || self.lone_misses.replace(self.lone_misses.get().saturating_add(1)) < READ_AHEAD
            || manifest.bytes() > self.cache_bytes as u64 / 2
        {
            return Vec::new();
        }
        let is_wanted = |node: &Node| matches!(node, Node::Link(other) if other.row == link.row);
        let stretch = parent.chunks(READ_AHEAD).find(|nodes| nodes.iter().any(is_wanted));
        let mut neighbours = Vec::new();
        for node in stretch.unwrap_or_default().iter().filter(|node| !is_wanted(node)) {
            if let Node::Link(neighbour) = node {
                neighbours.push(neighbour.clone());
            }
        }
        neighbours
    }

    /// The pages, in the order of the links. Those that are not cached are read in one request.
    pub async fn load(&self, links: &[Rc<Link>]) -> Result<Vec<Page>> {
        let cached: Vec<_> = links.iter().map(|link| self.cached(link)).collect();
        let absent = links.iter().zip(&cached).filter(|(_, page)| page.is_none());
        let payloads = self.read(absent.map(|(link, _)| link.row).collect()).await?;
        let mut pages = Vec::with_capacity(links.len());
        for (link, cached) in links.iter().zip(cached) {
            pages.push(match cached {
                Some(page) => page,
                None => {
                    let payload = required(&payloads, link.row)?;
                    let page = page::decode(payload, link.level)?;
                    self.remember(link.row, page.clone(), payload.len());
                    page
                }
            });
        }
        Ok(pages)
    }

    /// The bytes of each value, or `None` where it is a deletion.
    pub async fn resolve(&self, values: Vec<Value>) -> Result<Vec<Option<Bytes>>> {
        let mut rows = Vec::new();
        for value in &values {
            if let Value::Outside(range) = value {
                rows.extend(range.clone());
            }
        }
        let pieces = self.read(rows).await?;
        let mut resolved = Vec::with_capacity(values.len());
        for value in values {
            resolved.push(match value {
                Value::Deleted => None,
                Value::Inline(bytes) => Some(bytes),
                Value::Outside(rows) => Some(join(&pieces, rows)?),
            });
        }
        Ok(resolved)
    }

    async fn read(&self, rows: Vec<u64>) -> Result<Map<u64, Bytes>> {
        let mut payloads = Map::default();
        if !rows.is_empty() {
            for sealed in self.backend.read(&row::ranges(rows)).await? {
                let (number, payload) = row::unseal(&sealed, self.instance)?;
                payloads.insert(number, payload);
            }
        }
        Ok(payloads)
    }
}

fn required(payloads: &Map<u64, Bytes>, row: u64) -> Result<&Bytes> {
    payloads.get(&row).ok_or_else(|| corrupt("a page is missing"))
}

fn join(pieces: &Map<u64, Bytes>, rows: Range<u64>) -> Result<Bytes> {
    let pieces: Vec<&[u8]> = rows.map(|row| Ok(&required(pieces, row)?[..])).collect::<Result<_>>()?;
    Ok(pieces.concat().into())
}
