//! Frees the bodies of old revisions, and files that nothing holds.

use bytes::Bytes;

use super::body::Body;
use super::content::ContentKey;
use super::entry::Entry;
use super::rev::Rev;
use super::tree::{Origin, RevTree};
use super::{BODIES, FEED, HOLDERS};
use crate::codec::{Decoder, number_key};
use crate::collections::{Gather, Set};
use crate::error::Result;
use crate::store::{KeyRange, Scan, Transaction, unless_missed};

const BODIES_PER_STEP: usize = 1000;

/// What sync still needs of old revisions.
#[derive(Default)]
pub struct Retention {
    /// Every write up to here has reached a peer.
    pub sent_seq: u64,
    /// Documents that may yet be rolled back, and so keep all their bodies.
    pub pinned: Set<String>,
}

/// Compacts the next bodies after the key `after`, and returns the key to go on from, if any.
pub fn compact_step(
    transaction: &mut Transaction,
    after: Bytes,
    retention: &Retention,
) -> Result<Option<Bytes>> {
    let stored = Scan::new(BODIES, KeyRange::after(after)).next(transaction, BODIES_PER_STEP)?;
    if stored.is_empty() {
        free_unheld_files(transaction)?;
    }
    let id_of = |key: &Bytes| Decoder::new(key).bytes();
    let by_document = || stored.chunk_by(|left, right| id_of(&left.0) == id_of(&right.0));
    let ids: Vec<&str> =
        by_document().map(|bodies| Decoder::new(&bodies[0].0).text()).gather::<Result<_>>()?;
    for (bodies, entry) in by_document().zip(Entry::load_many(transaction, &ids)?) {
        let Some(mut entry) = entry else { continue };
        if retention.pinned.contains(&entry.id) {
            continue;
        }
        let needed = needed_revisions(&entry.tree, retention.sent_seq);
        for (key, body) in bodies {
            let mut input = Decoder::new(key);
            input.slice()?;
            let rev = Rev::decode(&mut input)?;
            if let Some(node) = entry.tree.get_mut(&rev).filter(|_| !needed.contains(&rev)) {
                node.has_body = false;
                transaction.delete(BODIES, key.clone());
                unless_missed(Body::decode(&mut Decoder::new(body))?.release_files(transaction))?;
            }
        }
        transaction.put(FEED, number_key(entry.seq), entry.encode());
        entry.mark_written(transaction);
    }
    Ok(stored.last().map(|(key, _)| key.clone()))
}

/// The leaves, and the revision that each unsent branch started from: merging will need it.
fn needed_revisions(tree: &RevTree, sent_seq: u64) -> Set<Rev> {
    let mut needed = Set::default();
    for leaf in tree.leaves() {
        needed.insert(leaf.rev.clone());
        let base = tree.ancestry(leaf).find(|node| node.origin != Origin::HERE || node.seq <= sent_seq);
        needed.extend(base.map(|base| base.rev.clone()));
    }
    needed
}

fn free_unheld_files(transaction: &mut Transaction) -> Result<()> {
    for (key, holders) in Scan::new(HOLDERS, KeyRange::ALL).all(transaction)? {
        if Decoder::new(&holders).number()? == 0 {
            ContentKey(key).free(transaction)?;
        }
    }
    Ok(())
}
