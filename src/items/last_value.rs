//! What a filter can know of an item that may be gone.

use super::id::ItemId;
use super::storage::Items;
use crate::error::Result;
use crate::store::Snapshot;

/// The merged item, or a removed one as it was just before its removal. One that was moved is as it is in its new scope.
pub fn read(items: &Items, snapshot: &Snapshot, id: &ItemId) -> Result<Option<String>> {
    match items.get(snapshot, id, None)? {
        None => items.inspect_sealed(snapshot, &items.follow(snapshot, id)?, |item| {
            item.copy_json().or_else(|| item.hidden_json())
        }),
        value => Ok(value),
    }
}

pub fn is_erased(items: &Items, snapshot: &Snapshot, id: &ItemId) -> Result<bool> {
    items.inspect_sealed(snapshot, id, |item| item.summary.erased)
}
