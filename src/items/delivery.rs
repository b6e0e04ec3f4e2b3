//! Says what a peer is to be sent of one item, and takes in its verdicts.
//!
//! Every change that a peer takes has its parents there. Nothing lasts between pushes but the ledger, so a failure
//! anywhere repeats safely.

use super::id::{ItemId, RecordKey};
use super::item::{Covered, Item, OutgoingRecord, PeerStatus, Plan, Record, Refusal};
use super::listing::ItemRow;
use super::payload::KeyId;
use super::plain_peers;
use super::storage::Items;
use crate::collections::Gather;
use crate::crdt::format::{Kind, Name};
use crate::documents::Origin;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::store::{Snapshot, Transaction};

/// What a peer made of one document that it was sent.
#[derive(Clone)]
pub enum Verdict {
    Accepted,
    Refused(Refusal),
    /// Something went wrong that is no judgement of it. It must not hold up the rest, and is tried again after them.
    Failed(Error),
}

/// What a peer has of a record that it was asked about.
pub enum Presence {
    Known,
    Unknown,
    /// It is a blob, and the peer has deleted it.
    Deleted,
}

/// How far one push has come with one item.
#[derive(Clone)]
pub struct Delivery {
    pub id: ItemId,
    peer: Origin,
    /// Its place in the feed when the push came to it.
    seq: u64,
    /// The most records that the next pack may hold. It halves on a refusal, to find the culprit, and doubles on
    /// success.
    pack_limit: usize,
    /// A push compacts an item once, so that a refused pack is not made again and again.
    has_compacted: bool,
    /// Whether the peer has refused a dense pack in this push. That is no verdict on its changes.
    refused_dense: bool,
    /// The long records that it has taken plain.
    bulky: Vec<RecordKey>,
    /// The blobs that the peer has been asked about. Any other may have a tombstone there, which would swallow it.
    checked: Vec<Name>,
    /// Present if records go encrypted: the newest key of the item's scope.
    pub key_id: Option<KeyId>,
    /// Whether the peer has taken any of the user's work.
    pub has_pushed: bool,
    pub is_postponed: bool,
    pub has_more: bool,
    /// Whether the peer may hold records that a pack or an erase has replaced.
    pub needs_cleanup: bool,
}

impl Delivery {
    pub fn new(row: &ItemRow, peer: Origin) -> Self {
        Self {
            id: row.id.clone(),
            peer,
            seq: row.seq,
            pack_limit: usize::MAX,
            has_compacted: false,
            refused_dense: false,
            bulky: Vec::new(),
            checked: Vec::new(),
            key_id: None,
            has_pushed: false,
            is_postponed: false,
            has_more: true,
            needs_cleanup: false,
        }
    }

    /// The records that the peer may have from elsewhere. `None` if there is nothing for [`Delivery::confirm`] to do.
    pub fn worth_asking(&self, items: &Items, snapshot: &Snapshot) -> Result<Option<Vec<RecordKey>>> {
        items.inspect_sealed(snapshot, &self.id, |item| {
            let mut keys = item.worth_asking(self.peer);
            keys.retain(|key| self.may_name(item, key));
            Some(keys).filter(|keys| !keys.is_empty() || self.has_blobs_to_hide(item))
        })
    }

    fn may_name(&self, item: &Item, key: &RecordKey) -> bool {
        self.key_id.is_none() || !item.is_secret_name(key, self.peer)
    }

    fn has_blobs_to_hide(&self, item: &Item) -> bool {
        self.key_id.is_some() && !item.blobs_to_hide(self.peer).is_empty()
    }

    /// Whether all that the peer is owed is this device's edits of texts and embedded documents.
    pub fn is_only_typing(&self, items: &Items, snapshot: &Snapshot) -> Result<bool> {
        items.inspect_sealed(snapshot, &self.id, |item| {
            item.records.values().filter(|record| record.is_owed_to(self.peer)).all(|record| {
                let mut ops = record.changes().iter().flat_map(|change| &change.ops);
                !record.is_accepted()
                    && (!record.changes().is_empty() || record.delta().is_some())
                    && ops.all(|op| op.action.claim() == Kind::Text)
            })
        })
    }

    /// Takes in what the peer has of the records that it was asked about.
    pub fn confirm(
        &mut self,
        items: &Items,
        transaction: &mut Transaction,
        asked: &[RecordKey],
        presence: &dyn Fn(&RecordKey) -> Presence,
    ) -> Result<()> {
        let (mut item, mut gone) = (items.take_sealed(transaction, &self.id)?, Vec::new());
        for key in asked {
            let was_there = item.records.get(key).is_some_and(|record| record.is_at(self.peer));
            self.checked.extend(key.blob().map(|_| key.name.clone()));
            match presence(key) {
                Presence::Known => item.set_status(key, self.peer, PeerStatus::Confirmed),
                Presence::Unknown if !was_there || key.blob().is_none() => {}
                _ => gone.push(key.clone()),
            }
        }
        item.note_blobs_gone(self.peer, &gone, &*items.host);
        if self.key_id.is_some() {
            self.checked.append(&mut item.hide_blobs(self.peer, &*items.host));
        }
        item.update();
        items.save(transaction, item).map(drop)
    }

    fn has_unchecked_blobs(&self, item: &Item) -> bool {
        let is_unchecked = |key: &RecordKey| !self.checked.contains(&key.name) && self.may_name(item, key);
        item.blobs_to_check(self.peer).iter().any(is_unchecked) || self.has_blobs_to_hide(item)
    }

    /// What to send next. `carries` says which items the sync takes to the peer.
    pub fn plan(
        &self,
        items: &Items,
        snapshot: &Snapshot,
        carries: &dyn Fn(&ItemId) -> bool,
    ) -> Result<Plan> {
        if let deferral @ Some(_) = items.deferral(snapshot, &self.id, self.peer, carries)? {
            return Ok(Plan { deferral, ..Plan::default() });
        }
        let takes_dense = self.takes_dense(items, snapshot)?;
        items.inspect_sealed(snapshot, &self.id, |item| {
            let mut plan = item.plan(self.peer, self.pack_limit, takes_dense, &*items.host)?;
            if self.key_id == Some(KeyId::NONE) {
                let is_locked =
                    |sent: &OutgoingRecord| item.records.get(&sent.key).is_some_and(Record::is_locked);
                plan.lacks_key = plan.records.iter().any(|sent| !sent.is_proposed && !is_locked(sent));
                plan.records.retain(is_locked);
            }
            if self.has_unchecked_blobs(item) {
                plan.records
                    .retain(|sent| self.checked.contains(&sent.key.name) && self.may_name(item, &sent.key));
                plan.is_blocked = false;
            }
            Ok(plan)
        })?
    }

    fn takes_dense(&self, items: &Items, snapshot: &Snapshot) -> Result<bool> {
        // A validator cannot tell that an encrypted record is dense.
        let is_plain_peer =
            self.key_id.is_none() && plain_peers::includes(snapshot, self.peer, items.host.now())?;
        Ok(!self.refused_dense && !is_plain_peer)
    }

    /// Stores the verdicts, one for each record of the plan.
    pub fn record(
        &mut self,
        items: &Items,
        transaction: &mut Transaction,
        plan: &Plan,
        verdicts: &[Verdict],
    ) -> Result<()> {
        let takes_dense = self.takes_dense(items, transaction)?;
        let mut item = items.take_sealed(transaction, &self.id)?;
        let is_current = item.listing.seq == self.seq;
        self.apply(&mut item, plan, verdicts, is_current, takes_dense, &*items.host)?;
        // A peer that refuses all of the item's records may well take dense ones from another login.
        if self.refused_dense && item.summary.refused_by.is_empty() && !item.owes(self.peer) {
            plain_peers::add(transaction, self.peer, items.host.now());
        }
        items.save(transaction, item).map(drop)
    }

    fn apply(
        &mut self,
        item: &mut Item,
        plan: &Plan,
        verdicts: &[Verdict],
        is_current: bool,
        mut takes_dense: bool,
        host: &dyn Host,
    ) -> Result<()> {
        let (peer, mut is_searching) = (self.peer, false);
        self.is_postponed |= plan.lacks_key;
        for (sent, verdict) in plan.records.iter().zip(verdicts) {
            match verdict {
                Verdict::Accepted => {
                    item.accept(peer, sent);
                    self.note_key(item, &sent.key);
                    self.has_pushed |= !sent.is_proposed;
                    self.bulky.extend(sent.is_bulky.then(|| sent.key.clone()));
                    self.pack_limit = self.pack_limit.saturating_mul(2);
                }
                Verdict::Refused(_) if sent.is_dense => {
                    (self.refused_dense, takes_dense, is_searching) = (true, false, true);
                }
                Verdict::Refused(refusal) => {
                    let can_halve = sent.sources.len() <= self.pack_limit;
                    if let Some(limit) = item.refuse(peer, sent, refusal, can_halve, host)? {
                        (self.pack_limit, is_searching) = (limit, true);
                    }
                }
                Verdict::Failed(_) => self.is_postponed = true,
            }
        }
        if let Some(any_peer) = plan.deferral.filter(|_| item.summary.is_away) {
            item.defer(peer, any_peer);
        }
        if !takes_dense {
            item.withdraw_recodings();
        }
        item.update();
        if plan.is_blocked && !is_searching {
            item.unseal();
            item.unblock(peer, host)?;
            item.update();
        }
        if self.has_pushed && !self.has_compacted && (!is_current || !item.owes(peer)) {
            self.has_compacted = true;
            item.compact_if_busy(peer, host)?;
        }
        if takes_dense && (!is_current || !item.owes(peer)) {
            item.recode(&std::mem::take(&mut self.bulky), host)?;
        }
        // The next batch asks about them.
        item.unsaved.news |= self.has_unchecked_blobs(item);
        // An item that was written meanwhile comes up again in the feed. Staying with it could starve the rest.
        let did_something = !plan.records.is_empty() || plan.is_blocked;
        let must_stay = is_current
            || is_searching
            || plan.is_blocked
            || self.pack_limit < usize::MAX
            || plan.records.iter().any(|sent| sent.key.blob().is_some());
        self.has_more =
            did_something && !self.is_postponed && must_stay && (item.owes(peer) || item.has_proposed_pack());
        self.needs_cleanup =
            item.summary.needs_maintenance || item.covered.iter().any(|covered| self.deletes(covered));
        Ok(())
    }

    /// Another peer may have the record under an older key, which is then the one to remember.
    fn note_key(&self, item: &mut Item, key: &RecordKey) {
        if let Some((record, key_id)) = item.records.get_mut(key).zip(self.key_id)
            && !record.statuses.iter().any(|(peer, status)| *peer != self.peer && status.is_there())
        {
            record.key_id = key_id;
        }
    }

    /// Moves the item to the end of the feed, so that a push comes to it again.
    pub fn requeue(&self, items: &Items, transaction: &mut Transaction) -> Result<()> {
        let mut item = items.take(transaction, &self.id)?;
        item.unsaved.news = true;
        items.save(transaction, item).map(drop)
    }

    /// The records that the peer holds in vain, provided that it holds their covers.
    pub fn covered(&self, items: &Items, snapshot: &Snapshot) -> Result<Vec<Covered>> {
        items.inspect_sealed(snapshot, &self.id, |item| {
            let mut covered = item.covered.clone();
            let must_wait = item.may_lack_removals(self.peer);
            covered.retain(|covered| self.deletes(covered) && !must_wait);
            covered
        })
    }

    fn deletes(&self, covered: &Covered) -> bool {
        covered.peer == self.peer && !covered.is_echo
    }

    /// Notes that the peer has been asked to delete these.
    pub fn note_deleted(
        &self,
        items: &Items,
        transaction: &mut Transaction,
        deleted: &[Covered],
    ) -> Result<()> {
        let mut item = items.take_sealed(transaction, &self.id)?;
        item.note_deleted(self.peer, &deleted.iter().map(|covered| &covered.key).gather());
        items.save(transaction, item).map(drop)
    }
}
