//! What a filter can know of an item that may be gone.

use super::id::ItemId;
use super::storage::Items;
use crate::collections::Gather;
use crate::error::{ErrorKind, Result};
use crate::store::Snapshot;

/// A removal is almost always among the latest changes, and each look further back is a fold of its own.
const CHANGES_TO_UNDO: usize = 8;

/// The merged item, or a removed one as it was just before its removal.
pub fn read(items: &Items, snapshot: &Snapshot, id: &ItemId) -> Result<Option<String>> {
    let mut value = items.get(snapshot, id, None)?;
    if value.is_some() {
        return Ok(value);
    }
    let versions = items.inspect(snapshot, id, |item| {
        let history = &item.merged.history;
        let latest = history.in_order().into_iter().rev().take(CHANGES_TO_UNDO);
        latest.map(|change| history.change(change).clone()).gather::<Vec<_>>()
    });
    for change in versions? {
        if value.is_none() {
            // A version that was trimmed cannot be read.
            value = match items.get(snapshot, id, Some(&change.parents)) {
                Err(error) if error.kind() == ErrorKind::VersionUnavailable => None,
                outcome => outcome?,
            };
        }
    }
    Ok(value)
}

pub fn is_erased(items: &Items, snapshot: &Snapshot, id: &ItemId) -> Result<bool> {
    items.inspect_sealed(snapshot, id, |item| item.summary.erased)
}
