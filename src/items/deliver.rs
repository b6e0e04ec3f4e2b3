//! Pushes items to a peer, so that every change that it takes has its parents there, and none is ever lost.
//!
//! Each round sends one bundle per item and records the verdicts. Afterwards the records that a pack has
//! replaced are deleted. Nothing is kept between calls but the ledger, so a failure anywhere repeats safely.

use super::id::{ItemId, RecordKey};
pub use super::item::Refusal;
use super::item::{Item, Parcel, Plan, Standing};
use super::listing::ItemRow;
use super::storage::Items;
use crate::documents::{Document, Origin, Rev};
use crate::error::Result;
use crate::host::LocalFuture;
use crate::store::{Durability, Store};

const ROUND_BYTES: usize = 4 << 20;

/// What became of one document that was to be sent.
pub enum Verdict {
    Taken,
    Refused(Refusal),
    /// It is large, and did not get through. It must not hold up the rest, and is tried again after them.
    Postponed,
}

/// What delivering needs from a peer. An error is an unknown outcome.
pub trait Server {
    fn tag(&self) -> Origin;

    /// For each revision, whether the peer knows it.
    fn knows<'a>(&'a self, revisions: &'a [(String, Rev)]) -> LocalFuture<'a, Result<Vec<bool>>>;

    /// For each revision, whether it is the live winner of its document.
    fn serves<'a>(&'a self, revisions: &'a [(String, Rev)]) -> LocalFuture<'a, Result<Vec<bool>>>;

    fn send<'a>(&'a self, documents: &'a [Document]) -> LocalFuture<'a, Result<Vec<Verdict>>>;
}

#[derive(Default)]
pub struct Delivered {
    /// How many items the peer took something of.
    pub pushed: usize,
    pub postponed: Vec<ItemId>,
}

#[derive(Clone)]
struct Errand<'a> {
    row: &'a ItemRow,
    /// The most records that the next parcel may bundle. It halves on a refusal, to find the culprit, and
    /// doubles on success.
    bundle: usize,
    pushed: bool,
    postponed: bool,
    /// A push compacts an item once, so that a refused pack is not made again and again.
    compacted: bool,
    has_more: bool,
    needs_sweep: bool,
}

impl Items {
    pub async fn deliver(&self, store: &Store, server: &dyn Server, rows: &[ItemRow]) -> Result<Delivered> {
        self.ask(store, server, rows).await?;
        let fresh = |row| Errand {
            row,
            bundle: usize::MAX,
            pushed: false,
            postponed: false,
            compacted: false,
            has_more: true,
            needs_sweep: false,
        };
        let mut open: Vec<Errand> = rows.iter().map(fresh).collect();
        let (mut delivered, mut to_sweep) = (Delivered::default(), Vec::new());
        while !open.is_empty() {
            let done = self.round(store, server, &open).await?;
            open.drain(..done.len());
            for errand in done {
                if errand.has_more {
                    open.push(errand);
                    continue;
                }
                delivered.pushed += usize::from(errand.pushed);
                delivered.postponed.extend(errand.postponed.then(|| errand.row.id.clone()));
                to_sweep.extend(errand.needs_sweep.then_some(&errand.row.id));
            }
        }
        if !to_sweep.is_empty() {
            self.sweep(store, server, &to_sweep).await?;
        }
        Ok(delivered)
    }

    /// Finds out which records from elsewhere the peer has already.
    async fn ask(&self, store: &Store, server: &dyn Server, rows: &[ItemRow]) -> Result<()> {
        let peer = server.tag();
        let asked = store.read(|snapshot| {
            self.preload(snapshot, rows.iter().map(|row| &row.id))?;
            let mut asked = Vec::new();
            for row in rows {
                asked.extend(
                    self.inspect(snapshot, &row.id, |item| item.worth_asking(peer))?
                        .into_iter()
                        .map(|key| (&row.id, key)),
                );
            }
            Ok(asked)
        });
        let mut asked: Vec<(&ItemId, RecordKey)> = asked.await?;
        if asked.is_empty() {
            return Ok(());
        }
        let revisions: Vec<_> =
            asked.iter().map(|(id, key)| (id.record_id(&key.name), key.rev.clone())).collect();
        let mut known = server.knows(&revisions).await?.into_iter();
        asked.retain(|_| known.next() == Some(true));
        let confirm = store.note(Durability::Relaxed, |transaction| {
            self.preload(transaction, asked.iter().map(|(id, _)| *id))?;
            for group in asked.chunk_by(|left, right| left.0 == right.0) {
                let mut item = self.take(transaction, group[0].0)?;
                group.iter().for_each(|(_, key)| item.set_standing(key, peer, Standing::Confirmed));
                item.update();
                self.save(transaction, item)?;
            }
            Ok(())
        });
        confirm.await
    }

    /// Serves as many of the first errands as fit in a round, and returns them as they stand afterwards.
    async fn round<'a>(
        &self,
        store: &Store,
        server: &dyn Server,
        errands: &[Errand<'a>],
    ) -> Result<Vec<Errand<'a>>> {
        let peer = server.tag();
        let plans = store.read(|snapshot| {
            self.preload(snapshot, errands.iter().map(|errand| &errand.row.id))?;
            let (mut plans, mut bytes) = (Vec::new(), 0);
            for errand in errands {
                let plan = self.inspect(snapshot, &errand.row.id, |item| {
                    item.plan(peer, errand.bundle, &*self.host)
                })??;
                bytes += plan.parcels.iter().map(|parcel| parcel.body.size()).sum::<usize>();
                plans.push(plan);
                if bytes > ROUND_BYTES {
                    break;
                }
            }
            Ok(plans)
        });
        let plans: Vec<Plan> = plans.await?;
        let parcels = errands
            .iter()
            .zip(&plans)
            .flat_map(|(errand, plan)| plan.parcels.iter().map(|parcel| (&errand.row.id, parcel)));
        let document = |(id, parcel): (&ItemId, &Parcel)| Document {
            id: id.record_id(&parcel.key.name),
            path: vec![parcel.key.rev.clone()],
            body: parcel.body.clone(),
            ..Document::default()
        };
        let verdicts = server.send(&parcels.map(document).collect::<Vec<_>>()).await?;

        // A change that is rewritten must not come back in its old form once the new one is sent.
        let durability =
            if plans.iter().any(|plan| plan.is_blocked) { Durability::Strict } else { Durability::Relaxed };
        let settle = store.note(durability, |transaction| {
            self.preload(transaction, errands[..plans.len()].iter().map(|errand| &errand.row.id))?;
            let (mut verdicts, mut settled) = (verdicts.iter(), Vec::new());
            for (errand, plan) in errands.iter().zip(&plans) {
                let mut item = self.take(transaction, &errand.row.id)?;
                let is_current = item.listing.seq == errand.row.seq;
                settled.push(self.settle(
                    &mut item,
                    peer,
                    errand.clone(),
                    plan,
                    &mut verdicts,
                    is_current,
                )?);
                self.save(transaction, item)?;
            }
            Ok(settled)
        });
        settle.await
    }

    fn settle<'a>(
        &self,
        item: &mut Item,
        peer: Origin,
        mut errand: Errand<'a>,
        plan: &Plan,
        verdicts: &mut std::slice::Iter<Verdict>,
        is_current: bool,
    ) -> Result<Errand<'a>> {
        let mut is_searching = false;
        for (parcel, verdict) in plan.parcels.iter().zip(verdicts) {
            match verdict {
                Verdict::Taken => {
                    item.accept(peer, parcel);
                    errand.pushed |= !parcel.spare;
                    errand.bundle = errand.bundle.saturating_mul(2);
                }
                Verdict::Refused(refusal) => {
                    let can_halve = parcel.sources.len() <= errand.bundle;
                    if let Some(bundle) = item.refuse(peer, parcel, refusal, can_halve, &*self.host) {
                        (errand.bundle, is_searching) = (bundle, true);
                    }
                }
                Verdict::Postponed => errand.postponed = true,
            }
        }
        item.update();
        if plan.is_blocked && !is_searching {
            item.untangle(peer, &*self.host)?;
            item.update();
        }
        if errand.pushed && !errand.compacted && (!is_current || !item.owes(peer)) {
            errand.compacted = true;
            item.compact_if_busy(peer, &*self.host)?;
        }
        // An item that was written meanwhile comes up again in the feed. Staying with it could starve the rest.
        let did_something = !plan.parcels.is_empty() || plan.is_blocked;
        let must_stay = is_current
            || is_searching
            || plan.is_blocked
            || errand.bundle < usize::MAX
            || plan.parcels.iter().any(|parcel| parcel.key.blob().is_some());
        errand.has_more =
            did_something && !errand.postponed && must_stay && (item.owes(peer) || item.has_spare());
        errand.needs_sweep = item.summary.chores || item.covered.iter().any(|covered| covered.peer == peer);
        Ok(errand)
    }

    /// Deletes covered records on the peer, but only those whose cover is there at this moment.
    async fn sweep(&self, store: &Store, server: &dyn Server, items: &[&ItemId]) -> Result<()> {
        let peer = server.tag();
        let covered = store.read(|snapshot| {
            self.preload(snapshot, items.iter().copied())?;
            let mut all = Vec::new();
            for &id in items {
                let covered = self.inspect(snapshot, id, |item| item.covered.clone())?;
                all.push(covered.into_iter().filter(|covered| covered.peer == peer).collect::<Vec<_>>());
            }
            Ok(all)
        });
        let mut covered = covered.await?;
        let mut covers = Vec::new();
        for (id, covered) in items.iter().zip(&covered) {
            covers.extend(
                covered
                    .chunk_by(|left, right| left.cover == right.cover)
                    .map(|same| (id.record_id(&same[0].cover.name), same[0].cover.rev.clone())),
            );
        }
        let mut served = server.serves(&covers).await?.into_iter();
        let mut tombstones = Vec::new();
        for (id, covered) in items.iter().zip(&mut covered) {
            let groups = covered.chunk_by(|left, right| left.cover == right.cover);
            *covered = groups.filter(|_| served.next() == Some(true)).flatten().cloned().collect();
            tombstones.extend(covered.iter().map(|covered| tombstone(id, &covered.key)));
        }
        // A refusal is no loss: the server may reserve deleting for others.
        server.send(&tombstones).await?;

        let note = store.note(Durability::Relaxed, |transaction| {
            self.preload(transaction, items.iter().copied())?;
            for (id, swept) in items.iter().zip(&covered) {
                let mut item = self.take(transaction, id)?;
                item.swept(peer, &swept.iter().map(|covered| &covered.key).collect());
                self.save(transaction, item)?;
            }
            Ok(())
        });
        note.await
    }
}

/// Every device makes the same one, so deleting a record twice leaves a single leaf.
fn tombstone(id: &ItemId, key: &RecordKey) -> Document {
    let path = vec![key.rev.in_generation(key.rev.generation + 1), key.rev.clone()];
    Document { id: id.record_id(&key.name), path, deleted: true, ..Document::default() }
}
