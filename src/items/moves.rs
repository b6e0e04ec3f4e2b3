//! Moves an item to another scope, and takes back a move that cannot be completed.

use super::copies::Copies;
use super::edit::{Edit, EditKind};
use super::id::ItemId;
use super::item::{Item, Record, last_move};
use super::storage::Items;
use crate::codec::corrupt;
use crate::collections::{Gather, Set};
use crate::crdt::format::{Change, Move, Name, random_id};
use crate::documents::Origin;
use crate::error::{Error, ErrorKind, Result};
use crate::host::Host;
use crate::json::{self, Json, ObjectWriter};
use crate::store::Transaction;

fn check(edit: &Edit, source: &Item, target: &Item, is_evicted: bool) -> Result<()> {
    let shares_a_move =
        target.moves().iter().any(|change| source.merged.history.index_of(&change.id).is_some());
    let is_free = match target.records.is_empty() {
        true => !is_evicted || source.other_scopes().iter().any(|scope| **scope == *target.id.scope),
        false => target.summary.is_away && shares_a_move,
    };
    let (kind, fault) = if target.summary.erased {
        (ErrorKind::Erased, "cannot move to a scope in which its id was erased")
    } else if !is_free {
        (ErrorKind::Conflict, "cannot move to a scope in which another item has or had its id")
    } else if source.lacks_files_for(target) {
        (ErrorKind::MissingStub, "cannot move while some of its files are only on a server")
    } else {
        return Ok(());
    };
    Err(edit.failure(kind, fault))
}

/// Moves the item from the first copy to another, and gives the id of the change.
fn relocate(copies: &mut Copies, target: usize, meta: Option<&Json>, host: &dyn Host) -> Result<Name> {
    let moved = Move {
        from: copies.all[0].id.scope.as_str().into(),
        to: copies.all[target].id.scope.as_str().into(),
    };
    let parent = last_move(copies.all[0].moves()).map(|change| change.id.clone());
    // It follows no edit, but should be listed after them even on a slow clock.
    let history = &copies.all[0].merged.history;
    let at = (0..history.len()).map(|change| history.rank(change) + 1).fold(host.now(), u64::max);
    let change =
        Change::moving(&random_id::<12>(host), parent.as_slice(), at, meta, &moved).map_err(corrupt)?;
    // A copy that has yet to tell of an earlier move tells of this one too, so the scope in between need not be written.
    for copy in (1..copies.all.len())
        .filter(|&copy| copy != target && copies.home_of(copy) == Some(0))
        .gather::<Vec<_>>()
    {
        if !copies.all[copy].unsent_moves().is_empty() {
            copies.all[copy].take_move(&change, false);
        }
    }
    copies.with_pair([0, target], |source, target| {
        let is_new = target.records.is_empty();
        target.take_all_of(source);
        if is_new {
            target.merged.lineage = std::mem::take(&mut source.merged.lineage);
        }
        // What no peer has yet is for the new scope alone to judge.
        source.give_up(&|record| {
            !record.is_accepted()
                && !record.has_move()
                && (record.is_folded || record.blob_data().is_some() || record.delta().is_some())
        });
        [source, target].into_iter().for_each(|copy| copy.take_move(&change, false));
    });
    Ok(change.id)
}

/// The copy that the first one's last move came from, if no peer has been told of that move there.
fn unfinished(copies: &Copies) -> Option<(usize, Name)> {
    let last = last_move(copies.all[0].moves()).filter(|_| !copies.all[0].summary.is_away)?;
    let origin = copies.find(&last.moved.as_ref()?.from).filter(|&origin| origin != 0)?;
    copies.all[origin].unsent_moves().contains(&last.id).then(|| (origin, last.id.clone()))
}

/// Puts the item back where it came from, with the edits made since unless they are to be dropped.
fn take_back(
    copies: &mut Copies,
    (origin, id): (usize, Name),
    drops_later: bool,
    host: &dyn Host,
) -> Result<()> {
    let history = &copies.all[0].merged.history;
    let follows_it =
        |change: &usize| history.index_of(&id).is_some_and(|moved| history.has_seen(*change, moved));
    let later = (0..history.len()).filter(|change| drops_later && follows_it(change));
    let dropped: Set<Name> =
        later.map(|change| history.change(change).id.clone()).chain([id.clone()]).gather();
    if !copies.all[0].unsent_moves().contains(&id) {
        // A peer shows the item in the new scope already, and only another move can end that.
        copies.all[0].drop_changes(&dropped, host)?;
        return relocate(copies, origin, None, host).map(drop);
    }
    for copy in &mut copies.all {
        copy.drop_changes(&dropped, host)?;
    }
    copies.with_pair([0, origin], |target, origin| {
        origin.take_all_of(target);
        target.give_up(&|record| !record.was_taken());
    });
    Ok(())
}

impl Items {
    /// Gives `{ change, item }`.
    pub(super) fn move_item(&self, transaction: &mut Transaction, edit: &Edit, to: &str) -> Result<String> {
        let id = ItemId::new(to, &edit.item.collection, &edit.item.id)?;
        let mut copies = Copies::load(self, transaction, &edit.item)?;
        let (target, mut change) = (copies.include(transaction, &id)?, "null".to_owned());
        if !copies.all[0].listing.is_present {
            return Err(absence(edit, &copies.all[0]));
        }
        if target != 0 {
            check(edit, &copies.all[0], &copies.all[target], copies.all[target].listing.is_evicted)?;
            change = json::quote(&relocate(&mut copies, target, edit.meta.as_ref(), &*self.host)?);
        }
        copies.settle(transaction)?;
        let item = self.get(transaction, &id, None)?;
        Ok(ObjectWriter::default()
            .raw("change", &change)
            .raw("item", item.as_deref().unwrap_or("null"))
            .finish())
    }

    /// Discards what these peers refused of an item that has been moved. If that keeps the move itself from being
    /// completed, the item goes back.
    pub(super) fn discard_moved(
        &self,
        transaction: &mut Transaction,
        id: &ItemId,
        is_meant: &dyn Fn(Origin) -> bool,
        all: bool,
    ) -> Result<()> {
        let (mut copies, host) = (Copies::load(self, transaction, id)?, &*self.host);
        let stops_move = |record: &Record| {
            record.held_up_at().any(is_meant) && (record.is_accepted() || record.has_move())
        };
        if let Some(unfinished) =
            unfinished(&copies).filter(|_| copies.all[0].records.values().any(stops_move))
        {
            take_back(&mut copies, unfinished, all, host)?;
        }
        // What waits in a copy that the item has left is safe in its home.
        let all = all || copies.home_of(0).is_some();
        if let [item, others @ ..] = &mut copies.all[..]
            && item.summary.refused_by.iter().any(|&peer| is_meant(peer))
        {
            let mut dropped = item.change_ids(&|_| !item.summary.is_away);
            item.discard(is_meant, all, host)?;
            dropped =
                dropped.iter().filter(|id| item.merged.history.index_of(id).is_none()).cloned().gather();
            // They would otherwise be forwarded again.
            others.iter_mut().try_for_each(|other| other.drop_changes(&dropped, host))?;
            for other in others.iter_mut().filter(|other| other.summary.is_away && !item.summary.is_away) {
                other.drop_deltas(&|_, record, _| item.lacks_delta(record, &|_| true));
                other.update();
            }
        }
        copies.settle(transaction)
    }

    /// Call before an erase arrives. If the item is still on its way into that scope, the erase is another item's.
    pub(super) fn withdraw_move(&self, transaction: &mut Transaction, id: &ItemId) -> Result<()> {
        let mut copies = Copies::load(self, transaction, id)?;
        if let Some(unfinished) =
            unfinished(&copies).filter(|(_, id)| copies.all[0].unsent_moves().contains(id))
        {
            take_back(&mut copies, unfinished, false, &*self.host)?;
        }
        copies.settle(transaction)
    }

    /// Erases the copies that an item has left in other scopes.
    pub(super) fn erase_old_copies(&self, transaction: &mut Transaction, id: &ItemId) -> Result<()> {
        let mut copies = Copies::load(self, transaction, id)?;
        let old: Vec<usize> = (1..copies.all.len()).filter(|&copy| copies.home_of(copy) == Some(0)).gather();
        if !copies.all[0].summary.is_away {
            old.into_iter().for_each(|copy| _ = self.erase(&mut copies.all[copy]));
        }
        copies.settle(transaction)
    }
}

/// Why an item that does not show cannot be edited.
pub(super) fn absence(edit: &Edit, item: &Item) -> Error {
    match item.home().filter(|_| item.summary.is_away) {
        Some(home) => {
            let is_create = matches!(edit.kind, EditKind::Create(_));
            let kind = if is_create { ErrorKind::Conflict } else { ErrorKind::NotFound };
            edit.failure(kind, &format!("was moved to the scope `{home}`"))
        }
        None => edit.failure(ErrorKind::NotFound, "does not exist"),
    }
}
