//! Keeps the copies of a moved item in step.
//!
//! An item that was moved has a copy in each scope that it has been in, and shows in the one that its last move names:
//! its home. The others forward their changes there. A copy takes only from those that its own moves lead to, so that
//! writing in one scope gives no hold on an item that was never in it.

use std::rc::Rc;

use super::id::ItemId;
use super::item::{Item, Record, last_move};
use super::storage::{Items, Open};
use crate::collections::{Gather, Map, Set};
use crate::crdt::format::{Change, Name};
use crate::documents::Origin;
use crate::error::Result;
use crate::store::{Snapshot, Transaction};

/// The first is the one that was asked for. Some may have no records.
pub(super) struct Copies<'a> {
    items: &'a Items,
    #[expect(clippy::vec_box, reason = "items are taken and given back in boxes")]
    pub all: Vec<Box<Open>>,
    /// For each copy, whether its moves lead to each of them, directly or not.
    trust: Vec<Vec<bool>>,
    /// For each copy, the scope that all the moves for it lead to.
    homes: Vec<Option<Name>>,
}

impl<'a> Copies<'a> {
    pub fn load(items: &'a Items, snapshot: &Snapshot, id: &ItemId) -> Result<Self> {
        let mut copies = Self { items, all: Vec::new(), trust: Vec::new(), homes: Vec::new() };
        copies.include(snapshot, id)?;
        Ok(copies)
    }

    /// Adds a copy with those that it leads to, and gives its place.
    pub fn include(&mut self, snapshot: &Snapshot, id: &ItemId) -> Result<usize> {
        let (mut wanted, place) =
            (vec![Name::from(&*id.scope)], self.find(&id.scope).unwrap_or(self.all.len()));
        while let Some(scope) = wanted.pop() {
            if self.find(&scope).is_none() {
                let copy = self.items.take(snapshot, &id.in_scope(&scope))?;
                wanted.append(&mut copy.other_scopes());
                self.all.push(copy);
            }
        }
        self.survey();
        Ok(place)
    }

    pub fn find(&self, scope: &str) -> Option<usize> {
        self.all.iter().position(|copy| copy.id.scope == scope)
    }

    /// Runs a function on two different copies.
    pub fn with_pair<T: Default>(
        &mut self,
        places: [usize; 2],
        work: impl FnOnce(&mut Item, &mut Item) -> T,
    ) -> T {
        self.all.get_disjoint_mut(places).map(|[first, second]| work(first, second)).unwrap_or_default()
    }

    fn survey(&mut self) {
        let count = self.all.len();
        let places: Map<Name, usize> =
            (0..count).map(|place| (self.all[place].id.scope.as_str().into(), place)).gather();
        let mut trust = vec![vec![false; count]; count];
        for (place, trusted) in trust.iter_mut().enumerate() {
            trusted[place] = true;
            let named = self.all[place].other_scopes();
            named.iter().filter_map(|scope| places.get(scope)).for_each(|&other| trusted[other] = true);
        }
        for between in 0..trust.len() {
            let onward = trust[between].clone();
            for trusted in trust.iter_mut().filter(|trusted| trusted[between]) {
                trusted.iter_mut().zip(&onward).for_each(|(trusts, onward)| *trusts |= onward);
            }
        }
        (self.trust, self.homes) = (trust, Vec::new());
        for copy in 0..count {
            let home =
                match (0..copy).find(|&earlier| self.trust[copy][earlier] && self.trust[earlier][copy]) {
                    Some(earlier) => self.homes[earlier].clone(),
                    None => last_move(&self.moves_for(copy))
                        .and_then(|last| Some(last.moved.as_ref()?.to.clone())),
                };
            self.homes.push(home);
        }
    }

    /// The moves of the copies that trust this one as it trusts them. Were it to give way to any other, its changes
    /// would have nowhere to go.
    fn moves_for(&self, copy: usize) -> Vec<Rc<Change>> {
        let mut moves = Vec::new();
        for other in (0..self.all.len()).filter(|&other| self.trust[copy][other] && self.trust[other][copy]) {
            moves.extend_from_slice(self.all[other].moves());
        }
        moves
    }

    /// The copy that this one forwards to: the item's home, or failing that the next on the way there.
    pub fn home_of(&self, copy: usize) -> Option<usize> {
        let last = self.homes[copy].as_ref().filter(|_| self.all[copy].summary.is_away)?;
        let taking = |scope: &str| self.find(scope).filter(|&home| home != copy && self.trust[home][copy]);
        taking(last).or_else(|| taking(&self.all[copy].home()?))
    }

    /// Tells a copy of the moves that it lacks, if it is wrong about being the home. Writing to a scope takes
    /// permission, so the others are left alone. Returns whether it was wrong.
    fn inform(&mut self, copy: usize) -> bool {
        let is_home = self.homes[copy].as_ref().map(|home| **home == *self.all[copy].id.scope);
        let is_wrong = is_home == Some(self.all[copy].summary.is_away);
        if is_wrong {
            let mut public = Set::default();
            self.all
                .iter()
                .for_each(|other| public.extend(other.change_ids(&Record::is_accepted).iter().cloned()));
            self.moves_for(copy)
                .iter()
                .for_each(|change| self.all[copy].take_move(change, public.contains(&change.id)));
        }
        is_wrong
    }

    /// Brings every change to the item's home, and stores what has changed.
    pub fn settle(mut self, transaction: &mut Transaction) -> Result<()> {
        let (items, count) = (self.items, self.all.len());
        self.survey();
        if (0..count).filter(|&copy| self.inform(copy)).count() > 0 {
            self.survey();
        }
        for copy in 0..count {
            let Some(home) = self.home_of(copy) else {
                self.all[copy].release(None);
                continue;
            };
            let outcome = self.with_pair([copy, home], |copy, home| {
                home.take_all_of(copy);
                copy.release(Some(home));
                Some(copy.drop_needless_refusals(home, &*items.host))
            });
            outcome.transpose()?;
        }
        // A file that passes from one copy to another must be held before it is let go.
        let gains_file =
            |copy: &mut Box<Open>| copy.unsaved.added.iter().any(|(key, _)| key.blob().is_some());
        let mut ordered: Vec<_> = self.all.extract_if(.., gains_file).gather();
        ordered.append(&mut self.all);
        for mut copy in ordered {
            copy.sealing.is_void |= copy.listing.has_sealed_fold && copy.has_moved_since_saved();
            items.save_copy(transaction, copy, None)?;
        }
        Ok(())
    }

    pub fn put_back(self) {
        self.all.into_iter().for_each(|copy| self.items.put_back(copy));
    }
}

impl Items {
    /// Call when a copy has been saved. `has_news` says that the others may need something of it. Otherwise only peers'
    /// verdicts have come in, which matter to a copy that waits for them.
    pub(super) fn settle(&self, transaction: &mut Transaction, id: &ItemId, has_news: bool) -> Result<()> {
        let mut is_due = has_news;
        if !has_news {
            for scope in self.inspect_sealed(transaction, id, |item| item.other_scopes())? {
                is_due |= self.inspect_sealed(transaction, &id.in_scope(&scope), |copy| {
                    copy.summary.has_deferred || !copy.summary.refused_by.is_empty()
                })?;
            }
        }
        if is_due { Copies::load(self, transaction, id)?.settle(transaction) } else { Ok(()) }
    }

    /// Runs a function on an item that has moved away and on its home, if that is on this device.
    fn with_home<T>(
        &self,
        snapshot: &Snapshot,
        id: &ItemId,
        look: &dyn Fn(&Item, &Item) -> T,
    ) -> Result<Option<T>> {
        if !self.inspect_sealed(snapshot, id, |item| item.summary.is_away)? {
            return Ok(None);
        }
        let copies = Copies::load(self, snapshot, id)?;
        let seen = copies.home_of(0).map(|home| look(&copies.all[0], &copies.all[home]));
        copies.put_back();
        Ok(seen)
    }

    /// The item's id in the scope that it has moved to, if it is on this device there, and otherwise the same id.
    pub(super) fn follow(&self, snapshot: &Snapshot, id: &ItemId) -> Result<ItemId> {
        Ok(self.with_home(snapshot, id, &|_, home| home.id.clone())?.unwrap_or_else(|| id.clone()))
    }

    /// Present if the item must first be taken in the scope that it has moved to. It says whether any peer will do,
    /// which is so if the sync does not carry that scope: each may have a database of its own.
    pub(super) fn deferral(
        &self,
        snapshot: &Snapshot,
        id: &ItemId,
        peer: Origin,
        carries: &dyn Fn(&ItemId) -> bool,
    ) -> Result<Option<bool>> {
        let judge = |copy: &Item, home: &Item| {
            Some(!carries(&home.id)).filter(|&any_peer| copy.must_wait_for(home, peer, any_peer))
        };
        Ok(self.with_home(snapshot, id, &judge)?.flatten())
    }
}
