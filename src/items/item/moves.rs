//! What one copy of a moved item takes from another, and what it holds back from peers meanwhile.

use std::rc::Rc;

use xxhash_rust::xxh64::xxh64;

use super::record::{PeerStatus, Record, Stage};
use super::records::Item;
use crate::collections::{Gather, Set};
use crate::crdt::fold::History;
use crate::crdt::format::{Change, Move, Name};
use crate::documents::{Body, Origin};
use crate::error::Result;
use crate::host::Host;
use crate::items::id::{ItemId, RecordKey};
use crate::items::payload::record_text;

/// Moves are ordered among themselves alone, so copies with different edits agree on the order.
fn in_order(moves: &[Rc<Change>]) -> Vec<Rc<Change>> {
    if moves.len() < 2 {
        return moves.to_vec();
    }
    let history = History::of_part(moves.iter());
    history.in_order().into_iter().map(|change| history.change(change).clone()).gather()
}

/// The move that says where the item is.
pub fn last_move(moves: &[Rc<Change>]) -> Option<Rc<Change>> {
    in_order(moves).pop()
}

impl Item {
    pub fn moves(&self) -> &[Rc<Change>] {
        if self.summary.erased { &[] } else { &self.merged.history.moves }
    }

    /// The scope that this copy takes the item to be in, if it was ever moved.
    pub fn home(&self) -> Option<Name> {
        Some(last_move(self.moves())?.moved.as_ref()?.to.clone())
    }

    /// The id that it was created under. What is derived from an id must be the same in every copy.
    pub fn first_id(&self) -> Option<ItemId> {
        Some(self.id.in_scope(&in_order(self.moves()).first()?.moved.as_ref()?.from))
    }

    /// The other scopes that its moves name, perhaps more than once.
    pub fn other_scopes(&self) -> Vec<Name> {
        let mut scopes = Vec::new();
        for Move { from, to } in self.moves().iter().filter_map(|change| change.moved.as_deref()) {
            scopes.extend([from, to].into_iter().filter(|scope| ***scope != *self.id.scope).cloned());
        }
        scopes
    }

    /// The moves that no peer has in this copy.
    pub fn unsent_moves(&self) -> Set<Name> {
        let public = self.change_ids(&Record::is_accepted);
        self.moves().iter().map(|change| change.id.clone()).filter(|id| !public.contains(id)).gather()
    }

    /// A change that a correction did away with must not come back from another copy.
    fn knows(&self, id: &Name) -> bool {
        self.merged.lineage.indexes_of(&self.merged.history, id).is_some()
    }

    fn add_copy(&mut self, key: &RecordKey, body: Body, is_public: bool) {
        if !self.records.contains_key(key) {
            let stage = if is_public { Stage::Accepted } else { Stage::Unsent };
            self.add(key.clone(), Record { stage, ..Record::read(key, body) });
            (self.unsaved.ledger, self.unsaved.news) = (true, true);
        }
    }

    /// Every device puts a move in a record of the same name, so that it is stored once. The name is made of random
    /// ids alone, since a peer sees it even where the move is encrypted.
    pub fn take_move(&mut self, change: &Change, is_public: bool) {
        if !self.knows(&change.id) {
            let ids = [&*change.id, &change.parents.join(" ")].join(" ");
            let [high, low] = [0, 1].map(|seed| u128::from(xxh64(ids.as_bytes(), seed)));
            let body = Body::new(record_text(&[change.text()], &[]), Vec::new());
            self.add_copy(&RecordKey::new((high << 64 | low).to_be_bytes()), body, is_public);
            self.update();
        }
    }

    /// Takes the changes and files that it lacks, under the same names. What a peer has of the other copy can then no
    /// more be rewritten here than there.
    pub fn take_all_of(&mut self, source: &Item) {
        let public = source.change_ids(&Record::is_accepted);
        // A refusal may have had a change rewritten here, before a peer took the original there.
        let is_outdated = |change: &Rc<Change>| {
            let original = source.merged.history.index_of(&change.id).filter(|_| public.contains(&change.id));
            original
                .is_some_and(|original| !source.merged.history.change(original).equals_but_for_trims(change))
        };
        let is_replaced = |record: &Record| {
            !record.is_accepted() && matches!(record.changes(), [change] if is_outdated(change))
        };
        if self.records.values().any(is_replaced) {
            self.give_up(&is_replaced);
        }
        let mut blobs = self.needed_blobs(&|_| false);
        let is_news = |record: &Record| record.changes().iter().any(|change| !self.knows(&change.id));
        let mut keys = source.keys(&|_, record| record.is_folded && !record.is_proposed() && is_news(record));
        keys.iter().for_each(|key| blobs.extend(source.records[key].named_blobs()));
        keys.append(&mut source.keys(&|_, record| {
            record.blob_data().is_some_and(|data| data.content.is_some())
                && record.blob().is_some_and(|blob| blobs.contains(blob) && self.blob(blob).is_none())
        }));
        keys.append(
            &mut source.keys(&|_, record| {
                !record.is_proposed() && self.lacks_delta(record, &|own| !own.is_proposed())
            }),
        );
        for key in &keys {
            self.add_copy(key, source.records[key].body.clone(), source.records[key].is_accepted());
        }
        for record in self.records.values_mut().filter(|record| record.stage == Stage::Unsent) {
            if (!record.changes().is_empty() || record.delta().is_some())
                && record.changes().iter().all(|change| public.contains(&change.id))
                && !source.lacks_delta(record, &Record::is_accepted)
            {
                (record.stage, self.unsaved.ledger) = (Stage::Accepted, true);
            }
        }
        if self.unsaved.ledger {
            self.update();
        }
    }

    /// Whether it shows a file whose bytes are neither here nor in the other copy.
    pub fn lacks_files_for(&self, target: &Item) -> bool {
        let is_lacking =
            |key: &RecordKey| self.records[key].blob().is_some_and(|blob| target.blob(blob).is_none());
        self.stubs.iter().any(|(key, is_shown)| *is_shown && is_lacking(key))
    }

    /// Drops records that another copy has taken over.
    pub fn give_up(&mut self, test: &dyn Fn(&Record) -> bool) {
        self.keys(&|_, record| test(record)).iter().for_each(|key| _ = self.remove(key));
        self.refold();
    }

    /// Whether sending it would hide the item from the peer's readers before all of it is in its home, there or with
    /// `any_peer` anywhere.
    pub fn must_wait_for(&self, home: &Item, peer: Origin, any_peer: bool) -> bool {
        let is_coming = |record: &Record| {
            record.is_owed_to(peer) || record.status(peer).is_some_and(PeerStatus::is_deferred)
        };
        let is_marker = |record: &Record| record.has_move() && is_coming(record);
        let is_there = |record: &Record| if any_peer { record.was_taken() } else { record.is_at(peer) };
        let there = home.change_ids(&is_there);
        let lacks = |change: &Rc<Change>| !there.contains(&change.id);
        self.records.values().any(is_marker)
            && (self.moves().iter().any(lacks)
                || self.records.values().any(|record| {
                    record.is_at(peer)
                        && (record.changes().iter().any(lacks) || home.lacks_delta(record, &is_there))
                }))
    }

    pub fn defer(&mut self, peer: Origin, any_peer: bool) {
        for key in self.keys(&|key, record| self.is_due(key, record) && record.status(peer).is_none()) {
            self.set_status(&key, peer, PeerStatus::Deferred { any_peer });
        }
    }

    /// Offers what was deferred to the peers that it need no longer wait for.
    pub fn release(&mut self, home: Option<&Item>) {
        let mut waits: Vec<(Origin, PeerStatus)> = Vec::new();
        for wait in self.records.values().flat_map(|record| &record.statuses) {
            waits.extend(Some(wait).filter(|wait| wait.1.is_deferred() && !waits.contains(wait)).cloned());
        }
        waits.retain(|(peer, status)| {
            let any_peer = *status == PeerStatus::Deferred { any_peer: true };
            !home.is_some_and(|home| self.must_wait_for(home, *peer, any_peer))
        });
        if !waits.is_empty() {
            self.records.values_mut().for_each(|record| record.statuses.retain(|wait| !waits.contains(wait)));
            (self.unsaved.ledger, self.unsaved.news) = (true, true);
            self.update();
        }
    }

    /// Drops what was refused in this scope, once a peer has taken it in the item's home. A refused move matters only
    /// where peers have something that it was to hide.
    pub fn drop_needless_refusals(&mut self, home: &Item, host: &dyn Host) -> Result<()> {
        if self.summary.refused_by.is_empty() {
            return Ok(());
        }
        let taken = home.change_ids(&Record::was_taken);
        let held_up = || self.records.values().filter(|record| record.held_up_at().next().is_some());
        if !held_up().flat_map(Record::changes).all(|change| taken.contains(&change.id))
            || held_up().any(|record| home.lacks_delta(record, &Record::was_taken))
        {
            Ok(())
        } else if !self.records.values().any(Record::was_taken) {
            self.give_up(&|_| true);
            Ok(())
        } else if held_up().any(|record| {
            record.has_move()
                || record.changes().is_empty() && record.blob_data().is_none() && record.delta().is_none()
        }) {
            Ok(())
        } else {
            self.discard(&|_| true, true, host)
        }
    }
}
