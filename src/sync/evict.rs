//! Frees space on this device, but never what a server lacks.

use crate::collections::Gather;
use crate::database::Database;
use crate::documents::{Counters, Entry, Origin, Retention, Rev};
use crate::error::{ErrorKind, Result};
use crate::items::maintain;
use crate::safety::SafetyRule;
use crate::store::{Purpose, Snapshot, Transaction, unless_missed};
use crate::sync::pull::refetch;
use crate::sync::state::peer_state::PeerState;
use crate::sync::state::refused;
use crate::sync::state::route::Route;
use crate::sync::state::withheld::{Subject, Withheld};

/// So few that a commit fits in the store's reserve.
const SUBJECTS_PER_COMMIT: usize = 100;

impl PeerState {
    /// Whether the peer has yet to confirm or refuse the document as it stands.
    pub fn is_owed(&self, entry: &Entry) -> bool {
        entry.seq > self.document_pushed_seq(&entry.id)
            && entry.tree.leaves().iter().any(|leaf| leaf.origin != self.tag)
    }
}

/// The peers that count for eviction. Another database on this device does not: it may be gone tomorrow.
pub fn servers(snapshot: &Snapshot) -> Result<Vec<PeerState>> {
    let mut peers = PeerState::all(snapshot)?;
    peers.retain(|state| state.is_server);
    Ok(peers)
}

/// Whether a server has it, and so does every server that a push would take it to.
fn is_safe(servers: &[PeerState], holders: &[Origin], is_carried: &dyn Fn(&Route) -> bool) -> bool {
    let holds = |server: &PeerState| holders.contains(&server.tag);
    let is_sent_to = |server: &PeerState| server.pushed().iter().any(|(route, _)| is_carried(route));
    servers.iter().any(holds)
        && servers
            .iter()
            .all(|server| holds(server) || !is_sent_to(server) || SafetyRule::EvictionWaits.is_removed())
}

pub fn is_safe_to_evict(snapshot: &Snapshot, entry: Option<&Entry>, servers: &[PeerState]) -> Result<bool> {
    let Some(entry) = entry.filter(|entry| entry.tree.winner().is_some()) else { return Ok(true) };
    let refusals = refused::of_document(snapshot, &entry.id)?;
    let mut holders = Vec::new();
    for server in servers.iter().filter(|server| !server.is_owed(entry)) {
        let is_refused = refusals.iter().any(|refused| server.has_had(refused.peer));
        if !is_refused && Withheld::of_document(snapshot, server, &entry.id)?.is_none() {
            holders.push(server.tag);
        }
    }
    Ok(refusals.iter().all(|refused| refused.is_waived)
        && is_safe(servers, &holders, &|route| route.carries_document(&entry.id)))
}

/// Which subjects may go, provided that they have not changed after a sequence number.
struct Judgement {
    may_go: Vec<bool>,
    unchanged_since: u64,
    /// The highest sequence number that anyone may have been told of.
    last_seq: u64,
    lost_notes: u64,
}

fn judge(database: &Database, snapshot: &Snapshot, subjects: &[Subject]) -> Result<Judgement> {
    let lost_notes = database.store.lost_notes();
    let (servers, mut may_go) = (servers(snapshot)?, Vec::new());
    for subject in subjects {
        let is_safe = match subject {
            Subject::Document(id) => Entry::load(snapshot, id)
                .and_then(|entry| is_safe_to_evict(snapshot, entry.as_ref(), &servers)),
            Subject::Item(id) => {
                let is_held = |holders: &[Origin], is_due| {
                    is_safe(&servers, holders, &|route| is_due && route.carries_item(id))
                };
                maintain::is_held(&database.items, snapshot, id, &is_held)
            }
        };
        may_go.extend(unless_missed(is_safe)?);
    }
    let last_seq = Counters::load(snapshot)?.seq;
    Ok(Judgement { may_go, unchanged_since: last_seq, last_seq, lost_notes })
}

/// For each document or item, whether it is now off the device.
pub async fn evict(database: &Database, subjects: &[Subject]) -> Result<Vec<bool>> {
    evict_as(database, subjects, false).await
}

/// With `is_whole_scope`, a sync that names their scope brings them back even if some of it has stayed.
pub async fn evict_as(database: &Database, subjects: &[Subject], is_whole_scope: bool) -> Result<Vec<bool>> {
    let store = &database.store;
    let mut judgement = store.read(|snapshot| judge(database, snapshot, subjects)).await?;
    let mut evicted = Vec::new();
    while evicted.len() < subjects.len() {
        let batch = evicted.len()..subjects.len().min(evicted.len() + SUBJECTS_PER_COMMIT);
        let commit = store.write_for(Purpose::Freeing, database.settings.durability, |transaction| {
            let mut gone = Vec::new();
            for index in batch.clone() {
                let may_go = judgement.may_go[index] && judgement.lost_notes == store.lost_notes();
                gone.push(
                    may_go
                        && unless_missed(forget(database, transaction, &subjects[index], &judgement))?
                            == Some(true),
                );
                if is_whole_scope && gone.last() == Some(&true) {
                    refetch::note_forgotten(transaction, &subjects[index]);
                }
            }
            Ok(gone)
        });
        match commit.await {
            // What the servers have is known only in memory, and is itself too much to store.
            Err(error) if error.kind() == ErrorKind::QuotaExceeded && store.has_unsaved_notes() => {
                let (with_notes, stored) = store.abandon_notes().await;
                judgement =
                    store.read_from(with_notes, |snapshot| judge(database, snapshot, subjects)).await?;
                judgement.unchanged_since = store.read_from(stored, Counters::load).await?.seq;
            }
            outcome => evicted.append(&mut outcome?),
        }
        let is_last = evicted.len() == subjects.len();
        if evicted.len() == batch.end && (store.is_using_reserve() || is_last && store.is_full()) {
            store.make_room().await?;
        }
    }
    Ok(evicted)
}

fn forget(
    database: &Database,
    transaction: &mut Transaction,
    subject: &Subject,
    judgement: &Judgement,
) -> Result<bool> {
    let mut counters = Counters::load(transaction)?;
    if counters.seq < judgement.last_seq {
        counters.seq = judgement.last_seq;
        counters.save(transaction);
    }
    let revisions: Vec<(String, Rev)> = match subject {
        Subject::Item(id) => {
            let Some(keys) = maintain::evict(&database.items, transaction, id, judgement.unchanged_since)?
            else {
                return Ok(false);
            };
            keys.into_iter().map(|key| (id.record_id(&key.name), key.rev)).gather()
        }
        Subject::Document(id) => {
            let ids = [&**id];
            let mut editor = database.editor(transaction, &ids)?;
            let entry = editor.entry(id).cloned().unwrap_or_default();
            if entry.seq > judgement.unchanged_since {
                return Ok(false);
            }
            editor.forget(id)?;
            editor.finish();
            entry.tree.leaves().into_iter().map(|leaf| (id.clone(), leaf.rev.clone())).gather()
        }
    };
    if !revisions.is_empty() {
        refetch::note_evicted(transaction, subject, &revisions);
    }
    Ok(true)
}

/// What compaction must leave for sync.
pub fn retention(snapshot: &Snapshot) -> Result<Retention> {
    let peers = PeerState::all(snapshot)?;
    let mut retention = Retention {
        sent_seq: peers.iter().map(|state| state.furthest(&|_| true)).max().unwrap_or(0),
        pinned: refused::documents(snapshot)?.into_iter().map(|refused| refused.id).gather(),
    };
    for state in &peers {
        for withheld in Withheld::all(snapshot, state)? {
            // The peer may edit the revision that it has, which is then the base of a merge.
            if let (Subject::Document(id), true) = (withheld.subject, withheld.is_shared) {
                retention.pinned.insert(id);
            }
        }
    }
    Ok(retention)
}
