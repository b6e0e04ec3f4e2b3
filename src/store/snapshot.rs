//! The store as of one commit, and a transaction on top of it.

use std::ops::Deref;
use std::rc::Rc;

use bytes::Bytes;

use super::manifest::Manifest;
use super::page::PageRef;
use super::pages::Pages;
use super::table::{Collation, Table};
use super::working_set::{WorkingSet, miss};
use super::writes::{TableWrites, Writes};
use crate::error::Result;

/// Later commits do not show in a snapshot.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) working_set: Rc<WorkingSet>,
    pub(super) collation: Collation,
    pub(super) manifest: Rc<Manifest>,
    /// Writes that override the pages, oldest first.
    layers: Vec<Rc<Writes>>,
    /// How many of the layers were there at the start. The rest are the transaction's own.
    base_layers: usize,
}

impl Snapshot {
    pub(super) fn new(
        pages: Rc<Pages>,
        collation: Collation,
        manifest: Rc<Manifest>,
        layers: Vec<Rc<Writes>>,
    ) -> Self {
        Self { working_set: WorkingSet::new(pages), collation, manifest, base_layers: layers.len(), layers }
    }

    /// The start of another operation, which sees these writes too.
    pub(super) fn with_writes(&self, writes: Rc<Writes>) -> Self {
        let mut layers = self.layers.clone();
        layers.push(writes);
        Self::new(self.working_set.pages.clone(), self.collation.clone(), self.manifest.clone(), layers)
    }

    /// Tells this database from every other.
    pub fn instance(&self) -> u64 {
        self.working_set.pages.instance
    }

    /// A transaction that is never committed.
    pub fn scratch(&self) -> Transaction {
        Transaction::new(self.clone())
    }

    /// Misses if any read of this step has.
    pub fn require_loaded(&self) -> Result<()> {
        if self.working_set.has_missed() { Err(miss()) } else { Ok(()) }
    }

    pub(super) fn has_written(&self, table: Table) -> bool {
        self.layers[self.base_layers..].iter().any(|layer| layer.table(table).is_some())
    }

    /// The runs and the layers that hold a table, each oldest first.
    pub(super) fn sources(&self, table: Table) -> (&[Rc<PageRef>], Vec<&TableWrites>) {
        let mut runs = self.manifest.runs(table);
        let mut layers = Vec::new();
        for writes in self.layers.iter().filter_map(|layer| layer.table(table)) {
            if writes.cleared {
                runs = &[];
                layers.clear();
            }
            layers.push(writes);
        }
        (runs, layers)
    }
}

/// Collects writes, and reads them back over the snapshot that it started from.
pub struct Transaction {
    snapshot: Snapshot,
    pub(super) is_deferrable: bool,
}

impl Transaction {
    pub(super) fn new(mut base: Snapshot) -> Self {
        base.layers.push(Rc::default());
        Self { snapshot: base, is_deferrable: false }
    }

    pub(super) fn into_writes(mut self) -> Writes {
        self.snapshot.layers.pop().map(Rc::unwrap_or_clone).unwrap_or_default()
    }

    /// Says that the writes may wait in memory for the next commit, and be lost before it. It is for what is derived,
    /// is quick to derive again, and is read by nothing that outlives it.
    pub fn allow_deferral(&mut self) {
        self.is_deferrable = true;
    }

    /// Keeps what `body` writes only if it succeeds and misses nothing.
    pub fn atomically<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.snapshot.layers.push(Rc::default());
        let result = body(self);
        self.end_layer(result.is_ok())?;
        result
    }

    fn end_layer(&mut self, keep: bool) -> Result<()> {
        let layer = self.snapshot.layers.pop();
        self.require_loaded()?;
        if let (Some(layer), Some(own), true) = (layer, self.snapshot.layers.last_mut(), keep) {
            Rc::make_mut(own).absorb(Rc::unwrap_or_clone(layer));
        }
        Ok(())
    }

    fn set(&mut self, table: Table, key: Bytes, value: Option<Bytes>) {
        if let Some(own) = self.snapshot.layers.last_mut() {
            Rc::make_mut(own).set(table, key, value, &self.snapshot.collation);
        }
    }

    pub fn put(&mut self, table: Table, key: Bytes, value: Bytes) {
        self.set(table, key, Some(value));
    }

    pub fn delete(&mut self, table: Table, key: Bytes) {
        self.set(table, key, None);
    }

    /// Deletes a whole table, without reading it.
    pub fn clear(&mut self, table: Table) {
        if let Some(own) = self.snapshot.layers.last_mut() {
            Rc::make_mut(own).clear(table, &self.snapshot.collation);
        }
    }
}

impl Deref for Transaction {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}
