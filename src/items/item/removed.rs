//! What is left of a removed item.
//!
//! A removal is a `del` of the root, which hides the members and keeps them. So they are just as the remover saw them,
//! and one `make` of the root shows them again, however many devices write it.

use super::records::{Item, members_json};
use crate::collections::{Gather, sort_by};
use crate::crdt::fold::Reader;
use crate::crdt::format::{ATTACHMENTS, Kind, Name, Segment};
use crate::items::id::blobs_of;

impl Item {
    pub fn is_removed(&mut self) -> bool {
        let (history, state) = self.merged.latest();
        !self.summary.erased && !state.root.live.is_empty() && state.root.kind(history) == Kind::Absent
    }

    /// The item as it was when it was removed, unless it is not removed.
    pub fn removed_json(&mut self) -> Option<String> {
        if self.summary.is_away { None } else { self.hidden_json() }
    }

    /// As [`Item::removed_json`], even if the item has moved to another scope.
    pub fn hidden_json(&mut self) -> Option<String> {
        if !self.is_removed() {
            return None;
        }
        let version = self.version_before_removal();
        let (history, state) = self.merged.latest();
        Some(members_json(&self.id, &Reader::new(history), &state.root, &version, &self.summary))
    }

    /// All that its removers had seen.
    fn version_before_removal(&mut self) -> Vec<Name> {
        let (history, state) = self.merged.latest();
        if state.root.live.iter().any(|removal| history.is_sealed(removal.op.change)) {
            self.unseal();
        }
        let (history, state) = self.merged.latest();
        let mut heads: Vec<usize> = Vec::new();
        for &parent in state.root.live.iter().flat_map(|removal| history.parents(removal.op.change)) {
            if !heads.iter().any(|&head| history.has_seen(head, parent)) {
                heads.retain(|&head| !history.has_seen(parent, head));
                heads.push(parent);
            }
        }
        let mut ids: Vec<_> = heads.into_iter().map(|head| history.change(head).id.clone()).gather();
        sort_by(&mut ids, Name::cmp);
        ids
    }

    /// The names of the files that it lists, and whose bytes have been trimmed or have not arrived.
    pub fn lost_files(&mut self) -> Vec<Name> {
        let (history, state) = self.merged.latest();
        let files = state.root.child(&Segment::Member(ATTACHMENTS.into()));
        let files = files.map(|files| Reader::new(history).value(files).into_owned()).unwrap_or_default();
        let mut lost = Vec::new();
        for (name, file) in files.as_object().unwrap_or_default() {
            if blobs_of(file)
                .iter()
                .any(|blob| self.blob(blob).is_none_or(|(key, _)| self.records[key].is_doomed()))
            {
                lost.push(name.as_str().into());
            }
        }
        lost
    }
}
