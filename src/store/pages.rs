//! Reads pages and outside values from the backend, through a bounded cache.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use tokio::sync::watch;

use super::backend::Backend;
use super::manifest::Manifest;
use super::page::{LazyPage, Page, PageRef};
use super::{compression, row};
use crate::codec::corrupt;
use crate::collections::{Gather, Map, Recent};
use crate::error::{Error, Result};

/// How many pages are asked for at once.
pub const PAGES_PER_READ: usize = 32;
/// After so many lookups have each read a page, a page is read along with its neighbours.
const LONE_MISSES: usize = 4;

pub struct Pages {
    backend: Rc<dyn Backend>,
    pub(super) instance: u64,
    cache: RefCell<Recent<u64, Rc<LazyPage>>>,
    cache_bytes: usize,
    lone_misses: Cell<usize>,
    /// The rows that are being read. Each channel closes when its read ends, or is given up.
    under_way: RefCell<Map<u64, watch::Receiver<u64>>>,
}

impl Pages {
    pub fn new(backend: Rc<dyn Backend>, instance: u64, cache_bytes: usize) -> Self {
        Self {
            backend,
            instance,
            cache: RefCell::new(Recent::new(cache_bytes)),
            cache_bytes,
            lone_misses: Cell::new(0),
            under_way: RefCell::default(),
        }
    }

    pub fn cached(&self, page: &PageRef) -> Option<Page> {
        self.cache.borrow_mut().get(&page.row)?.nodes(page.level).ok()
    }

    /// Only for committed pages: the row numbers of a failed commit are used again.
    pub fn remember(&self, row: u64, page: Rc<LazyPage>) {
        let weight = page.weight();
        self.cache.borrow_mut().insert(row, page, weight);
    }

    pub fn forget(&self, row: u64) {
        self.cache.borrow_mut().remove(&row);
    }

    pub fn forget_all(&self) {
        self.cache.borrow_mut().clear();
    }

    /// Whether a lookup that has missed should read the page's neighbours too. A request costs far more than a page
    /// does, so where the whole database would stay cached, scattered lookups bring it in a stretch at a time.
    pub fn should_read_ahead(&self, manifest: &Manifest) -> bool {
        self.lone_misses.replace(self.lone_misses.get().saturating_add(1)) >= LONE_MISSES
            && manifest.bytes() <= self.cache_bytes as u64 / 2
    }

    /// Waits for the reads of these pages that others have begun, so that calls made together load each page once.
    pub async fn await_others(&self, wanted: &[Rc<PageRef>]) {
        // While this waits for one page, someone may begin to read another.
        while let Some(mut read) = self.read_under_way(wanted) {
            _ = read.changed().await;
        }
    }

    fn read_under_way(&self, wanted: &[Rc<PageRef>]) -> Option<watch::Receiver<u64>> {
        let under_way = self.under_way.borrow();
        wanted
            .iter()
            .filter_map(|page| under_way.get(&page.row))
            .find(|read| read.has_changed().is_ok())
            .cloned()
    }

    /// Reads pages in one request, and caches them. A damaged one does not spoil the others.
    pub async fn read(&self, wanted: &[Rc<PageRef>]) -> Result<Vec<Result<Page>>> {
        let (_reading, read) = watch::channel(0);
        self.under_way.borrow_mut().retain(|_, read| read.has_changed().is_ok());
        for page in wanted {
            self.under_way.borrow_mut().insert(page.row, read.clone());
        }
        let rows = self.read_rows(wanted.iter().map(|page| page.row).gather()).await?;
        let mut pages = Vec::with_capacity(wanted.len());
        for PageRef { row, level, .. } in wanted.iter().map(Rc::as_ref) {
            pages.push(rows.payload(*row).and_then(|payload| {
                let page = LazyPage::new(compression::expand(payload)?);
                let nodes = page.nodes(*level)?;
                self.remember(*row, page);
                Ok(nodes)
            }));
        }
        Ok(pages)
    }

    /// Reads values that lie outside pages, in one request. They are not cached.
    pub async fn read_values(&self, wanted: &[Range<u64>]) -> Result<Vec<Result<Bytes>>> {
        let rows = self.read_rows(wanted.iter().cloned().flatten().gather()).await?;
        Ok(wanted.iter().map(|pieces| rows.join(pieces.clone())).gather())
    }

    async fn read_rows(&self, numbers: Vec<u64>) -> Result<Unsealed> {
        let mut rows = Unsealed::default();
        for sealed in self.backend.read(&row::ranges(numbers)).await? {
            match row::unseal(&sealed, self.instance) {
                Ok((number, payload)) => _ = rows.payloads.insert(number, payload),
                Err(error) => rows.damage = Some(error),
            }
        }
        Ok(rows)
    }
}

#[derive(Default)]
struct Unsealed {
    payloads: Map<u64, Bytes>,
    /// A damaged row cannot be trusted to say which it is, so this stands for any that is absent.
    damage: Option<Error>,
}

impl Unsealed {
    fn payload(&self, row: u64) -> Result<&Bytes> {
        let absent = || self.damage.clone().unwrap_or_else(|| corrupt("a page is missing"));
        self.payloads.get(&row).ok_or_else(absent)
    }

    fn join(&self, rows: Range<u64>) -> Result<Bytes> {
        let mut pieces: Vec<&[u8]> = Vec::new();
        for row in rows {
            pieces.push(self.payload(row)?);
        }
        Ok(pieces.concat().into())
    }
}
