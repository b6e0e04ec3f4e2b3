//! How a connection commits when the quota is full: into the reserve, or else into memory.

use std::rc::Rc;

use bytes::Bytes;

use super::{Connection, Terms, Unsaved};
use crate::collections::Gather;
use crate::error::{Error, ErrorKind, Result};
use crate::safety::SafetyRule;
use crate::slices::Slices;
use crate::store::backend::Durability;
use crate::store::head::Head;
use crate::store::manifest::Manifest;
use crate::store::reserve::{PARTS, Part, Purpose};
use crate::store::row;
use crate::store::state::State;
use crate::store::writes::Writes;

impl Connection {
    pub(super) fn unsaved(&self) -> Option<Unsaved> {
        let unsaved = self.unsaved.borrow().clone()?;
        if unsaved.base != self.head() {
            self.drop_unsaved();
            return None;
        }
        Some(unsaved)
    }

    pub(super) fn keep_unsaved(&self, base: Head, writes: Writes, has_notes: bool) {
        self.report_writes(&writes);
        self.unsaved.replace(Some(Unsaved { base, writes: Rc::new(writes), has_notes }));
    }

    pub fn has_unsaved_notes(&self) -> bool {
        self.unsaved().is_some_and(|unsaved| unsaved.has_notes)
    }

    pub fn drop_unsaved(&self) {
        if let Some(unsaved) = self.unsaved.take() {
            self.lost_notes.set(self.lost_notes.get() + u64::from(unsaved.has_notes));
            if unsaved.has_notes { self.report_spans(None) } else { self.report_writes(&unsaved.writes) }
        }
    }

    pub fn lost_notes(&self) -> u64 {
        self.unsaved();
        self.lost_notes.get()
    }

    pub(super) async fn write_into_reserve(
        &self,
        writes: Writes,
        terms: Terms,
        slices: &Slices,
    ) -> Result<bool> {
        let fault = |outcome: &Result<bool>| outcome.as_ref().err().map(Error::kind);
        let mut outcome = self.write(writes.clone(), terms, false, slices).await;
        if fault(&outcome) == Some(ErrorKind::QuotaExceeded) {
            // On a full disk, even deleting can fail.
            outcome = self.release(terms).await;
            if outcome == Ok(true) {
                outcome = self.write(writes.clone(), terms, true, slices).await;
            }
        }
        let takes_nothing = matches!(fault(&outcome), Some(ErrorKind::QuotaExceeded | ErrorKind::ReadOnly));
        if takes_nothing && terms.purpose == Purpose::Notes && !SafetyRule::FullDiskUploads.is_removed() {
            self.keep_unsaved(terms.base, writes, true);
            return Ok(true);
        }
        outcome
    }

    /// Deletes the garbage, and as much of the reserve as the commit may use.
    async fn release(&self, terms: Terms) -> Result<bool> {
        let mut changes = self.changes(terms.base, Durability::Relaxed);
        let State { manifest, mut reserved, .. } = self.state.borrow().clone();
        for part in PARTS.into_iter().filter(|&part| !terms.purpose.must_keep(part)) {
            if std::mem::take(&mut reserved[part as usize]) {
                changes.deletes.extend(part.row_ranges());
            }
        }
        if terms.purpose == Purpose::Freeing {
            changes.deletes.extend(row::ranges(manifest.garbage.clone()));
        }
        let is_released = changes.deletes.is_empty() || self.send(changes).await?;
        if is_released {
            self.state.borrow_mut().reserved = reserved;
        }
        Ok(is_released)
    }

    pub fn is_using_reserve(&self) -> bool {
        let State { manifest, reserved, .. } = &*self.state.borrow();
        reserved.contains(&false) && manifest.deserves_reserve(self.tuning.reserve_bytes)
    }

    /// Puts a part of the reserve back, if there is room for it.
    pub async fn set_aside(&self, part: Part) -> Result<()> {
        let mut changes = self.changes(self.head(), Durability::Relaxed);
        changes.puts = self.missing_reserve(&self.state.borrow().manifest, &|other| other == part);
        if changes.puts.is_empty() {
            return Ok(());
        }
        match self.send(changes).await {
            Err(error) if error.kind() != ErrorKind::QuotaExceeded => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn missing_reserve(
        &self,
        manifest: &Manifest,
        is_wanted: &dyn Fn(Part) -> bool,
    ) -> Vec<(u64, Bytes)> {
        let (state, bytes) = (self.state.borrow(), self.tuning.reserve_bytes);
        let is_missing = |&part: &Part| {
            !state.reserved[part as usize] && is_wanted(part) && manifest.deserves_reserve(bytes)
        };
        PARTS
            .into_iter()
            .filter(is_missing)
            .flat_map(|part| part.to_rows(bytes, state.head.instance))
            .gather()
    }
}
