//! One connection to a backend: its view of the rows, and the two ways in which it commits.

mod full;
mod pinned;
mod reporting;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use bytes::Bytes;

use super::backend::{Backend, Durability, RowChanges};
use super::flush::{self, Merging};
use super::head::{FORMAT, Head};
use super::manifest::Manifest;
use super::pages::Pages;
use super::report::{Report, encode_spans};
use super::reserve::{PARTS, Purpose};
use super::snapshot::Snapshot;
use super::staging::Staging;
use super::state::State;
use super::table::Collation;
use super::writes::Writes;
use super::{Tuning, row};
use crate::codec::Encoder;
use crate::collections::Gather;
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::slices::Slices;

pub struct Connection {
    pub backend: Rc<dyn Backend>,
    /// Set when someone else may have committed.
    pub stale: Cell<bool>,
    /// Set when the quota stops a commit, until data is stored again.
    pub is_full: Cell<bool>,
    /// The commit after which room was last made.
    pub freed_at: Cell<Option<Head>>,
    /// What another connection last said of a flush that it made.
    pub flush_summary: Cell<Bytes>,
    pages: Rc<Pages>,
    collation: Collation,
    tuning: Tuning,
    state: RefCell<State>,
    /// Replaced manifests. While a reader holds one, the garbage stays.
    retired: RefCell<Vec<Weak<Manifest>>>,
    races_lost: Cell<u32>,
    unsaved: RefCell<Option<Unsaved>>,
    lost_notes: Cell<u64>,
    /// `None` while nobody asks what has changed.
    report: RefCell<Option<Report>>,
    /// Present if this is pinned to a commit of that connection.
    origin: Option<Rc<Connection>>,
}

/// How to commit some writes.
#[derive(Clone, Copy)]
pub struct Terms {
    /// The commit that they were made on top of.
    pub base: Head,
    pub durability: Durability,
    pub merging: Merging,
    pub purpose: Purpose,
    /// Whether they may wait in memory for the next commit.
    pub is_deferrable: bool,
}

/// Writes that are in memory only. The next commit of this connection's carries them, and any other's voids them.
#[derive(Clone)]
struct Unsaved {
    /// The commit that they lie on top of.
    base: Head,
    writes: Rc<Writes>,
    /// Whether some are notes that the quota had no room for. The rest were deferred, and nobody misses those.
    has_notes: bool,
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
                state.catch_up(&rows, &collation, &|_| {})?;
                break;
            }
            state.head = Head { format: FORMAT, instance: new_instance, ..state.head };
            let creation = RowChanges {
                head: None,
                manifest_row: row::MANIFEST,
                log_row: row::LOG,
                deletes: Vec::new(),
                puts: vec![(row::HEAD, state.head.encode()), state.manifest.to_row(state.head)],
                durability: Durability::Relaxed,
                races_lost: 0,
                summary: None,
            };
            if backend.commit(creation).await? {
                break;
            }
        }
        Ok(Self {
            pages: Rc::new(Pages::new(backend.clone(), state.head.instance, tuning.cache_bytes)),
            backend,
            stale: Cell::new(false),
            is_full: Cell::new(false),
            freed_at: Cell::new(None),
            collation,
            tuning,
            state: RefCell::new(state),
            retired: RefCell::default(),
            races_lost: Cell::new(0),
            unsaved: RefCell::default(),
            lost_notes: Cell::new(0),
            flush_summary: Cell::default(),
            report: RefCell::default(),
            origin: None,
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
        let layers = [Some(state.log.clone()), self.unsaved().map(|unsaved| unsaved.writes)]
            .into_iter()
            .flatten()
            .gather();
        Snapshot::new(self.pages.clone(), self.collation.clone(), state.manifest.clone(), layers)
    }

    pub async fn refresh(&self) -> Result<()> {
        if self.origin.is_some() {
            return Ok(());
        }
        let wanted = self.state.borrow().rows_to_catch_up();
        let rows = self.backend.read(&wanted).await?;
        let before = self.head();
        self.state.borrow_mut().catch_up(&rows, &self.collation, &|writes| self.report_writes(writes))?;
        if self.head().flushed != before.flushed {
            self.report_flush(before);
        }
        Ok(())
    }

    pub fn is_compact(&self) -> bool {
        let State { manifest, log, .. } = &*self.state.borrow();
        log.is_empty() && manifest.garbage.is_empty() && manifest.tables.iter().all(flush::is_compact)
    }

    pub fn has_dead_data(&self) -> bool {
        let State { manifest, log, .. } = &*self.state.borrow();
        log.has_deletions()
            || !manifest.garbage.is_empty()
            || manifest.tables.iter().any(flush::has_deletions)
    }

    /// More than the flushes that it takes to finish the merges under way and then merge everything.
    pub fn steps_to_compact(&self, merging: Merging) -> u64 {
        let State { manifest, log, .. } = &*self.state.borrow();
        let bytes = manifest.bytes().saturating_add(log.bytes as u64);
        bytes / merging.step_bytes(&self.tuning) as u64 * 4
            + (manifest.tables.len() + log.tables.len()) as u64 * 2
            + 8
    }

    pub fn close(&self) {
        self.backend.close();
        self.pages.forget_all();
    }

    /// False means that another commit got in first.
    pub async fn commit(&self, mut writes: Writes, terms: Terms, slices: &Slices) -> Result<bool> {
        if self.origin.is_some() {
            self.keep_in_memory(writes);
            return Ok(true);
        }
        if terms.base != self.head() {
            self.races_lost.set(self.races_lost.get().saturating_add(1));
            return Ok(false);
        }
        let unsaved = self.unsaved();
        if let Some(unsaved) = &unsaved {
            let later = std::mem::replace(&mut writes, Writes::clone(&unsaved.writes));
            writes.absorb(later);
        }
        if terms.is_deferrable && writes.bytes <= self.tuning.log_bytes / 16 && !self.is_full.get() {
            self.keep_unsaved(terms.base, writes, unsaved.is_some_and(|unsaved| unsaved.has_notes));
            return Ok(true);
        }
        let outcome = if terms.purpose == Purpose::Data {
            self.write(writes, terms, false, slices).await
        } else {
            self.write_into_reserve(writes, terms, slices).await
        };
        if outcome == Ok(true) && terms.purpose == Purpose::Data {
            self.is_full.set(false);
        }
        outcome
    }

    /// With `must_be_small`, the log may outgrow its limits, since a flush needs far more room than a row does.
    fn write<'a>(
        &'a self,
        writes: Writes,
        terms: Terms,
        must_be_small: bool,
        slices: &'a Slices,
    ) -> LocalFuture<'a, Result<bool>> {
        Box::pin(async move {
            let fits_in_log = terms.base.commit - terms.base.flushed < self.tuning.log_rows
                && self.state.borrow().log.bytes + writes.bytes <= self.tuning.log_bytes;
            if terms.merging == Merging::AsNeeded && (fits_in_log || must_be_small) {
                self.append(writes, terms).await
            } else {
                self.flush(writes, terms, slices).await
            }
        })
    }

    async fn append(&self, writes: Writes, Terms { base, durability, purpose, .. }: Terms) -> Result<bool> {
        let head = Head { format: FORMAT, commit: base.commit + 1, ..base };
        let mut payload = Encoder::with_capacity(writes.bytes + 64);
        writes.encode(&mut payload);
        let mut changes = self.changes(base, durability);
        changes.puts = self.missing_reserve(&self.state.borrow().manifest, &|part| purpose.must_keep(part));
        changes.puts.extend((head.format != base.format).then(|| (row::HEAD, head.encode())));
        changes.puts.push((changes.log_row, row::seal(&mut payload, changes.log_row, head.instance)));
        if !self.send(changes).await? {
            return Ok(false);
        }
        self.unsaved.take();
        self.report_writes(&writes);
        let mut state = self.state.borrow_mut();
        // A refresh may have read this commit back already.
        if state.head == base {
            state.head = head;
            Rc::make_mut(&mut state.log).absorb(writes);
        }
        Ok(true)
    }

    async fn flush(&self, writes: Writes, terms: Terms, slices: &Slices) -> Result<bool> {
        let Terms { base, durability, mut merging, purpose, .. } = terms;
        let (old, mut log) = {
            let state = self.state.borrow();
            (state.manifest.clone(), Writes::clone(&state.log))
        };
        let spans = (self.is_reporting() || self.backend.wants_summaries()).then(|| encode_spans(&writes));
        log.absorb(writes);
        let (mut manifest, staging) = loop {
            let mut manifest = Manifest::clone(&old);
            let mut staging =
                Staging::new(&self.pages, slices, self.tuning, base.instance, manifest.next_row);
            match flush::flush(&mut manifest.tables, &log, merging, &self.collation, &mut staging).await {
                // A damaged page must not keep new work from being saved. Reading it still fails.
                Err(error) if error.kind() == ErrorKind::Corrupt && merging == Merging::AsNeeded => {
                    merging = Merging::Nothing
                }
                outcome => break outcome.map(|()| (manifest, staging))?,
            }
        };
        drop((log, old));

        let head = Head { format: FORMAT, commit: base.commit + 1, flushed: base.commit + 1, ..base };
        let mut changes = self.changes(base, durability);
        changes.puts = self.missing_reserve(&manifest, &|part| purpose.must_keep(part));
        changes.puts.push((row::HEAD, head.encode()));
        manifest.next_row = staging.next_row;
        if merging == Merging::Deletions {
            manifest.garbage.extend(&staging.freed);
        }
        self.retired.borrow_mut().retain(|manifest| manifest.strong_count() > 0);
        if self.retired.borrow().is_empty() || matches!(merging, Merging::Everything | Merging::Deletions) {
            changes.deletes = row::ranges(std::mem::take(&mut manifest.garbage));
        }
        // From the very first, for the rows of commits that came too late.
        changes.deletes.push(row::LOG..=row::LOG + base.commit);
        if merging != Merging::Deletions {
            manifest.garbage.extend(&staging.freed);
        }
        changes.deletes.push(changes.manifest_row..=changes.manifest_row);
        changes.puts.extend(staging.written);
        changes.puts.push(manifest.to_row(head));
        changes.summary = spans.as_ref().map(|spans| reporting::summarise_flush(head, spans));
        if !self.send(changes).await? {
            return Ok(false);
        }

        self.unsaved.take();
        self.report_spans(spans.as_deref());
        staging.freed.into_iter().for_each(|row| self.pages.forget(row));
        for (row, page) in staging.written_pages {
            self.pages.remember(row, page);
        }
        if self.head() == base {
            let reserved = self.state.borrow().reserved;
            let old =
                self.state.replace(State { head, manifest: Rc::new(manifest), log: Rc::default(), reserved });
            self.retired.borrow_mut().push(Rc::downgrade(&old.manifest));
        }
        Ok(true)
    }

    fn changes(&self, base: Head, durability: Durability) -> RowChanges {
        RowChanges {
            head: Some(base.encode()),
            manifest_row: row::MANIFEST + base.flushed,
            log_row: row::LOG + base.commit + 1,
            deletes: Vec::new(),
            puts: Vec::new(),
            durability,
            races_lost: self.races_lost.get(),
            summary: None,
        }
    }

    async fn send(&self, changes: RowChanges) -> Result<bool> {
        let sets_aside =
            PARTS.map(|part| changes.puts.iter().any(|(number, _)| *number == part.marker_row()));
        let outcome = self.backend.commit(changes).await;
        match &outcome {
            Ok(true) => {
                self.state.borrow_mut().reserved.iter_mut().zip(sets_aside).for_each(|(was, is)| *was |= is)
            }
            Err(error) if error.kind() == ErrorKind::QuotaExceeded => self.is_full.set(true),
            _ => {}
        }
        self.races_lost.set(if outcome == Ok(false) { self.races_lost.get().saturating_add(1) } else { 0 });
        // Even a commit that reported an error may have happened.
        if outcome != Ok(true) {
            self.stale.set(true);
        }
        outcome
    }
}
