//! Pushes items in rounds of one pack each, and then deletes the records that packs have replaced.

use super::upload::Uploader;
use crate::documents::Document;
use crate::error::Result;
use crate::items::{Delivery, ItemId, ItemRow, RecordKey};
use crate::store::Durability;

const ROUND_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Delivered {
    pub pushed: usize,
    pub postponed: Vec<ItemId>,
}

impl Uploader<'_> {
    pub async fn deliver(&self, rows: &[ItemRow]) -> Result<Delivered> {
        let mut open: Vec<_> = rows.iter().map(|row| Delivery::new(row, self.session.tag)).collect();
        self.ask(&open).await?;
        let (mut delivered, mut to_clean) = (Delivered::default(), Vec::new());
        while !open.is_empty() {
            let done = self.round(&open).await?;
            open.drain(..done.len());
            for delivery in done {
                if delivery.has_more {
                    open.push(delivery);
                    continue;
                }
                delivered.pushed += usize::from(delivery.has_pushed);
                delivered.postponed.extend(delivery.is_postponed.then(|| delivery.id.clone()));
                to_clean.extend(delivery.needs_cleanup.then_some(delivery));
            }
        }
        if !to_clean.is_empty() {
            self.clean_up(&to_clean).await?;
        }
        Ok(delivered)
    }

    async fn ask(&self, open: &[Delivery]) -> Result<()> {
        let (store, items) = (&self.session.database.store, &self.session.database.items);
        let asked = store.read(|snapshot| {
            items.preload(snapshot, open.iter().map(|delivery| &delivery.id))?;
            open.iter().map(|delivery| delivery.worth_asking(items, snapshot)).collect::<Result<Vec<_>>>()
        });
        let (mut asked, mut revisions) = (asked.await?, Vec::new());
        for (delivery, keys) in open.iter().zip(&asked) {
            revisions.extend(keys.iter().map(|key| (delivery.id.record_id(&key.name), key.rev.clone())));
        }
        if revisions.is_empty() {
            return Ok(());
        }
        let mut known = self.peer.knows(&revisions).await?.into_iter();
        asked.iter_mut().for_each(|keys| keys.retain(|_| known.next() == Some(true)));
        let confirm = store.note(Durability::Relaxed, |transaction| {
            items.preload(transaction, open.iter().map(|delivery| &delivery.id))?;
            open.iter()
                .zip(&asked)
                .try_for_each(|(delivery, keys)| delivery.confirm(items, transaction, keys))
        });
        confirm.await
    }

    async fn round(&self, open: &[Delivery]) -> Result<Vec<Delivery>> {
        let (store, items) = (&self.session.database.store, &self.session.database.items);
        let plans = store.read(|snapshot| {
            items.preload(snapshot, open.iter().map(|delivery| &delivery.id))?;
            let (mut plans, mut bytes) = (Vec::new(), 0);
            for delivery in open {
                let plan = delivery.plan(items, snapshot)?;
                bytes += plan.records.iter().map(|parcel| parcel.body.size()).sum::<usize>();
                plans.push(plan);
                if bytes > ROUND_BYTES {
                    break;
                }
            }
            Ok(plans)
        });
        let (plans, mut documents) = (plans.await?, Vec::new());
        for (delivery, plan) in open.iter().zip(&plans) {
            documents.extend(plan.records.iter().map(|parcel| Document {
                id: delivery.id.record_id(&parcel.key.name),
                path: vec![parcel.key.rev.clone()],
                body: parcel.body.clone(),
                ..Document::default()
            }));
        }
        let verdicts = self.send(&documents).await?;
        // A change that is rewritten must not come back in its old form once the new one is sent.
        let durability = if plans.iter().any(|plan| plan.is_blocked)
            || verdicts.iter().any(|verdict| matches!(verdict, crate::items::Verdict::Refused(_)))
        {
            Durability::Strict
        } else {
            Durability::Relaxed
        };
        let record = store.note(durability, |transaction| {
            let (mut served, mut verdicts) = (open[..plans.len()].to_vec(), &verdicts[..]);
            items.preload(transaction, served.iter().map(|delivery| &delivery.id))?;
            for (delivery, plan) in served.iter_mut().zip(&plans) {
                let own = verdicts.split_off(..plan.records.len()).unwrap_or_default();
                delivery.record(items, transaction, plan, own)?;
            }
            Ok(served)
        });
        record.await
    }

    /// Deletes covered records on the peer, but only those whose cover is there at this moment.
    async fn clean_up(&self, done: &[Delivery]) -> Result<()> {
        let (store, items) = (&self.session.database.store, &self.session.database.items);
        let covered = store.read(|snapshot| {
            items.preload(snapshot, done.iter().map(|delivery| &delivery.id))?;
            done.iter().map(|delivery| delivery.covered(items, snapshot)).collect::<Result<Vec<_>>>()
        });
        let (mut covered, mut covers) = (covered.await?, Vec::new());
        for (Delivery { id, .. }, covered) in done.iter().zip(&covered) {
            let groups = covered.chunk_by(|left, right| left.cover == right.cover);
            covers.extend(groups.map(|same| (id.record_id(&same[0].cover.name), same[0].cover.rev.clone())));
        }
        let (mut served, mut tombstones) = (self.peer.serves(&covers).await?.into_iter(), Vec::new());
        for (Delivery { id, .. }, covered) in done.iter().zip(&mut covered) {
            let groups = covered.chunk_by(|left, right| left.cover == right.cover);
            *covered = groups.filter(|_| served.next() == Some(true)).flatten().cloned().collect();
            tombstones.extend(covered.iter().map(|covered| tombstone(id, &covered.key)));
        }
        // A refusal is no loss: the server may reserve deleting for others.
        self.send(&tombstones).await?;
        let note = store.note(Durability::Relaxed, |transaction| {
            items.preload(transaction, done.iter().map(|delivery| &delivery.id))?;
            done.iter()
                .zip(&covered)
                .try_for_each(|(delivery, deleted)| delivery.note_deleted(items, transaction, deleted))
        });
        note.await
    }
}

/// Every device makes the same one, so deleting a record twice leaves a single leaf.
fn tombstone(id: &ItemId, key: &RecordKey) -> Document {
    let path = vec![key.rev.in_generation(key.rev.generation + 1), key.rev.clone()];
    Document { id: id.record_id(&key.name), path, deleted: true, ..Document::default() }
}
