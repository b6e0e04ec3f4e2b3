//! One connection to a backend: its view of the rows, and the two ways in which it commits.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use super::Tuning;
use super::backend::{Backend, Durability, RowChanges};
use super::fold::{self, Merging};
use super::head::Head;
use super::manifest::Manifest;
use super::pages::Pages;
use super::row;
use super::snapshot::Snapshot;
use super::staging::Staging;
use super::state::State;
use super::table::Collation;
use super::writes::Writes;
use crate::codec::Encoder;
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::slices::Slices;

pub struct Connection {
    pub backend: Rc<dyn Backend>,
    /// Set when someone else may have committed.
    pub stale: Cell<bool>,
    pages: Rc<Pages>,
    collation: Collation,
    tuning: Tuning,
    state: RefCell<State>,
    /// Replaced manifests. While a reader holds one, the garbage stays.
    retired: RefCell<Vec<Weak<Manifest>>>,
    races_lost: Cell<u32>,
}

impl Connection {
    /// Opens the database, or creates it as `new_instance`.
    pub async fn open(
        backend: Rc<dyn Backend>,
        collation: Collation,
        tuning: Tuning,
        new_instance: u64,
    ) -> Result<Self> {
        let mut state = State::default();
        loop {
            let rows = backend.read(&state.rows_to_catch_up()).await?;
            if let Some(head) = rows.first() {
                state.head.instance = Head::decode(head)?.instance;
                state.catch_up(&rows, &collation)?;
                break;
            }
            state.head.instance = new_instance;
            let creation = RowChanges {
                head: None,
                manifest_row: row::MANIFEST,
                log_row: row::LOG,
                deletes: Vec::new(),
                puts: vec![(row::HEAD, state.head.encode()), state.manifest.to_row(state.head)],
                durability: Durability::Relaxed,
                races_lost: 0,
            };
            if backend.commit(creation).await? {
                break;
            }
        }
        Ok(Self {
            pages: Rc::new(Pages::new(backend.clone(), state.head.instance, tuning.cache_bytes)),
            backend,
            stale: Cell::new(false),
            collation,
            tuning,
            state: RefCell::new(state),
            retired: RefCell::default(),
            races_lost: Cell::new(0),
        })
    }

    /// Another connection like this one.
    pub fn reopen(&self, new_instance: u64) -> LocalFuture<'_, Result<Self>> {
        Box::pin(Self::open(self.backend.clone(), self.collation.clone(), self.tuning, new_instance))
    }

    pub fn head(&self) -> Head {
        self.state.borrow().head
    }

    pub fn snapshot(&self) -> Snapshot {
        let state = self.state.borrow();
        Snapshot {
            pages: self.pages.clone(),
            collation: self.collation.clone(),
            manifest: state.manifest.clone(),
            layers: vec![state.log.clone()],
        }
    }

    pub async fn refresh(&self) -> Result<()> {
        let wanted = self.state.borrow().rows_to_catch_up();
        let rows = self.backend.read(&wanted).await?;
        self.state.borrow_mut().catch_up(&rows, &self.collation)
    }

    pub fn is_compact(&self) -> bool {
        let State { manifest, log, .. } = &*self.state.borrow();
        log.is_empty() && manifest.garbage.is_empty() && manifest.tables.iter().all(fold::is_compact)
    }

    /// More than the folds that it takes to finish the merges under way and then merge everything.
    pub fn steps_to_compact(&self) -> u64 {
        let State { manifest, log, .. } = &*self.state.borrow();
        manifest.bytes().saturating_add(log.bytes as u64) / self.tuning.merge_bytes as u64 * 4 + 8
    }

    pub fn close(&self) {
        self.backend.close();
        self.pages.forget_all();
    }

    /// Commits writes that were made on top of `base`. False means that another commit got in first.
    pub async fn commit(
        &self,
        base: Head,
        writes: Writes,
        durability: Durability,
        merging: Merging,
        slices: &Slices,
    ) -> Result<bool> {
        if base != self.head() {
            self.races_lost.set(self.races_lost.get().saturating_add(1));
            return Ok(false);
        }
        let fits_in_log = merging == Merging::AsNeeded
            && base.commit - base.folded < self.tuning.log_rows
            && self.state.borrow().log.bytes + writes.bytes <= self.tuning.log_bytes;
        if fits_in_log {
            self.append(base, writes, durability).await
        } else {
            self.fold(base, writes, durability, merging, slices).await
        }
    }

    async fn append(&self, base: Head, writes: Writes, durability: Durability) -> Result<bool> {
        let head = Head { commit: base.commit + 1, ..base };
        let mut payload = Encoder::with_capacity(writes.bytes + 64);
        writes.encode(&mut payload);
        let mut changes = self.changes(base, durability);
        changes.puts.push((changes.log_row, row::seal(&mut payload, changes.log_row, head.instance)));
        if !self.send(changes).await? {
            return Ok(false);
        }
        let mut state = self.state.borrow_mut();
        // A refresh may have read this commit back already.
        if state.head == base {
            state.head = head;
            Rc::make_mut(&mut state.log).absorb(writes);
        }
        Ok(true)
    }

    async fn fold(
        &self,
        base: Head,
        writes: Writes,
        durability: Durability,
        mut merging: Merging,
        slices: &Slices,
    ) -> Result<bool> {
        let (old, mut log) = {
            let state = self.state.borrow();
            (state.manifest.clone(), Writes::clone(&state.log))
        };
        log.absorb(writes);
        let (mut manifest, staging) = loop {
            let mut manifest = Manifest::clone(&old);
            let mut staging =
                Staging::new(&self.pages, slices, self.tuning, base.instance, manifest.next_row);
            match fold::fold(&mut manifest.tables, &log, merging, &self.collation, &mut staging).await {
                // A damaged page must not keep new work from being saved. Reading it still fails.
                Err(error) if error.kind() == ErrorKind::Corrupt && merging == Merging::AsNeeded => {
                    merging = Merging::Nothing
                }
                outcome => break outcome.map(|()| (manifest, staging))?,
            }
        };
        drop((log, old));

        let head = Head { commit: base.commit + 1, folded: base.commit + 1, ..base };
        let mut changes = self.changes(base, durability);
        changes.puts.push((row::HEAD, head.encode()));
        self.retired.borrow_mut().retain(|manifest| manifest.strong_count() > 0);
        if self.retired.borrow().is_empty() || merging == Merging::Everything {
            changes.deletes = row::ranges(std::mem::take(&mut manifest.garbage));
        }
        // From the very first, for the rows of commits that came too late.
        changes.deletes.push(row::LOG..=row::LOG + base.commit);
        manifest.next_row = staging.next_row;
        manifest.garbage.extend(&staging.freed);
        changes.deletes.push(changes.manifest_row..=changes.manifest_row);
        changes.puts.extend(staging.written);
        changes.puts.push(manifest.to_row(head));
        if !self.send(changes).await? {
            return Ok(false);
        }

        staging.freed.into_iter().for_each(|row| self.pages.forget(row));
        for (row, (page, bytes)) in staging.written_pages {
            self.pages.remember(row, page, bytes);
        }
        if self.head() == base {
            let old = self.state.replace(State { head, manifest: Rc::new(manifest), log: Rc::default() });
            self.retired.borrow_mut().push(Rc::downgrade(&old.manifest));
        }
        Ok(true)
    }

    fn changes(&self, base: Head, durability: Durability) -> RowChanges {
        RowChanges {
            head: Some(base.encode()),
            manifest_row: row::MANIFEST + base.folded,
            log_row: row::LOG + base.commit + 1,
            deletes: Vec::new(),
            puts: Vec::new(),
            durability,
            races_lost: self.races_lost.get(),
        }
    }

    async fn send(&self, changes: RowChanges) -> Result<bool> {
        let outcome = self.backend.commit(changes).await;
        self.races_lost.set(if outcome == Ok(false) { self.races_lost.get().saturating_add(1) } else { 0 });
        // Even a commit that reported an error may have happened.
        if outcome != Ok(true) {
            self.stale.set(true);
        }
        outcome
    }
}
