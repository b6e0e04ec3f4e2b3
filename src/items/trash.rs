//! Lists removed items, and brings one back.

use super::LISTINGS;
use super::edit::Edit;
use super::id::ItemId;
use super::item::Item;
use super::listing::Listing;
use super::storage::Items;
use crate::codec::Encoder;
use crate::collections::{Gather, Set, sort_by};
use crate::crdt::author::Draft;
use crate::crdt::format::{ATTACHMENTS, Action, Kind, Op, Segment};
use crate::error::{ErrorKind, Result};
use crate::json::Options;
use crate::store::{KeyRange, RowJob, Scan, Step};

const LISTINGS_PER_STEP: usize = 4096;
const ITEMS_PER_STEP: usize = 64;

/// Reads `{ scopes, prefix, after, afterScope, descending, limit }`, and writes the removed items by id and then scope.
/// Without `scopes`, it is about all.
pub fn list<'a>(items: &'a Items, collection: &str, options: &Options) -> Result<RowJob<'a>> {
    let text = |name| options.string(name).map(|text| text.map(str::to_owned));
    let (prefix, after, after_scope) =
        (text("prefix")?.unwrap_or_default(), text("after")?, text("afterScope")?);
    let (descending, mut limit) =
        (options.flag("descending")?, options.count("limit")?.unwrap_or(usize::MAX));
    let scopes = options.strings("scopes")?;
    let start = match scopes.as_deref() {
        Some([scope]) => ItemId::key_of(collection, scope, &prefix),
        _ => Encoder::default().text(collection).finish(),
    };
    let scopes: Option<Set<String>> = scopes.map(|scopes| scopes.into_iter().map(str::to_owned).gather());
    let is_wanted = move |id: &ItemId| {
        let is_past = |after| {
            let order = id.id.cmp(after).then(id.scope.cmp(after_scope.as_ref().unwrap_or(&id.scope)));
            order.is_ne() && order.is_lt() == descending
        };
        id.id.starts_with(&prefix)
            && after.as_ref().is_none_or(is_past)
            && scopes.as_ref().is_none_or(|scopes| scopes.contains(&id.scope))
    };
    let (mut scan, mut absent) = (Some(Scan::new(LISTINGS, KeyRange::prefix(&start))), Vec::new());
    Ok(Box::new(move |snapshot, rows| {
        if let Some(unread) = &mut scan {
            let listings = unread.next(snapshot, LISTINGS_PER_STEP)?;
            for (key, stored) in &listings {
                if !Listing::decode(stored)?.is_present {
                    absent.extend(Some(ItemId::from_key(key)?).filter(&is_wanted));
                }
            }
            if listings.is_empty() {
                scan = None;
                // They are taken from the end.
                sort_by(&mut absent, |left, right| right.id.cmp(&left.id).then(right.scope.cmp(&left.scope)));
                if descending {
                    absent.reverse();
                }
            }
            return Ok(Step::Continue);
        }
        let rest = absent.len().saturating_sub(limit.min(ITEMS_PER_STEP));
        items.preload(snapshot, &absent[rest..])?;
        while let Some(id) = absent[rest..].last() {
            if let Some(json) = items.inspect_sealed(snapshot, id, Item::removed_json)? {
                rows.push(&json);
                limit -= 1;
            }
            absent.pop();
        }
        Ok(Step::unless(limit > 0 && !absent.is_empty(), String::new))
    }))
}

/// The ops that bring the item back. There are none if it is there.
pub(super) fn undelete(item: &mut Item, edit: &Edit, drops_lost_files: bool) -> Result<Draft> {
    if !item.is_removed() {
        let is_there = item.latest_json().is_some();
        return is_there
            .then(Draft::default)
            .ok_or_else(|| edit.failure(ErrorKind::NotFound, "is not in the trash"));
    }
    let mut draft = Draft::on_root(Action::Make(Kind::Object));
    for name in item.lost_files() {
        if !drops_lost_files {
            let fault = format!(
                "had the file `{name}`, which was trimmed or has not arrived. `dropLostFiles` brings back the rest"
            );
            return Err(edit.failure(ErrorKind::VersionUnavailable, &fault));
        }
        let path = vec![Segment::Member(ATTACHMENTS.into()), Segment::Member(name)];
        draft.ops.push(Op { path, action: Action::Del, note: None });
    }
    Ok(draft)
}
