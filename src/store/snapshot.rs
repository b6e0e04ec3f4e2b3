//! The store as of one commit, and a transaction on top of it.

use std::ops::Deref;
use std::rc::Rc;

use bytes::Bytes;

use super::manifest::Manifest;
use super::page::Link;
use super::pages::Pages;
use super::table::{Collation, Table};
use super::writes::{TableWrites, Writes};

/// Later commits do not show in a snapshot.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) pages: Rc<Pages>,
    pub(super) collation: Collation,
    pub(super) manifest: Rc<Manifest>,
    /// Writes that override the pages, oldest first.
    pub(super) layers: Vec<Rc<Writes>>,
}

impl Snapshot {
    /// Tells this database from every other.
    pub fn instance(&self) -> u64 {
        self.pages.instance
    }

    /// A transaction that is never committed.
    pub fn scratch(&self) -> Transaction {
        Transaction::new(self.clone())
    }

    /// The runs and the layers that hold a table, each oldest first.
    pub(super) fn sources(&self, table: Table) -> (&[Rc<Link>], Vec<&TableWrites>) {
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
pub struct Transaction(Snapshot);

impl Transaction {
    pub(super) fn new(mut base: Snapshot) -> Self {
        base.layers.push(Rc::default());
        Self(base)
    }

    pub(super) fn into_writes(mut self) -> Writes {
        self.0.layers.pop().map(Rc::unwrap_or_clone).unwrap_or_default()
    }

    fn set(&mut self, table: Table, key: Bytes, value: Option<Bytes>) {
        if let Some(own) = self.0.layers.last_mut() {
            Rc::make_mut(own).set(table, key, value, &self.0.collation);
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
        if let Some(own) = self.0.layers.last_mut() {
            Rc::make_mut(own).clear(table, &self.0.collation);
        }
    }
}

impl Deref for Transaction {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.0
    }
}
