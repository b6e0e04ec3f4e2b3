//! How a simulated device syncs, and what its user does about refusals and space.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_lite::future::or;
use serde_json::{Value, json};
use settee::error::{ErrorKind, Result};
use settee::store::{Durability, Purpose};
use settee::sync::{
    self, Address, Backlog, Endpoint, Peers, Replicator, Selection, Subject, SyncOptions, refetch, refused,
};
use tokio::sync::oneshot;

use super::line::{Line, User};
use super::replica::Replica;
use super::server::{Server, leaves};
use crate::support::client::retry_policy;
use crate::support::device::{item_id, options};
use crate::support::slow_fold::id_of;

/// It runs until this is dropped.
pub struct LiveSync {
    pub replicator: Rc<Replicator>,
    _stop: oneshot::Sender<()>,
}

/// The outcome, unless the disk was too full for it.
pub fn unless_full<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::QuotaExceeded, "{error}")).ok()
}

impl Replica {
    fn replicator(&self, server: &Rc<Server>, direction: &str) -> Rc<Replicator> {
        let settings = SyncOptions::parse(&options(&json!({ "direction": direction }))).unwrap();
        let line = Line { server: server.clone(), user: self.user.clone() };
        let (database, peer) = (self.device.database.clone(), Endpoint::Remote(Rc::new(line)));
        let policy = retry_policy(self.world.host(0));
        Rc::new(Replicator::new(database, peer, settings, policy).unwrap())
    }

    pub fn sync(&self, server: &Rc<Server>, direction: &str) -> impl Future<Output = Result<()>> + use<> {
        let replicator = self.replicator(server, direction);
        async move { replicator.run_once().await }
    }

    pub fn sync_live(&mut self, server: &Rc<Server>) {
        let (replicator, (stop, stopped)) = (self.replicator(server, "both"), oneshot::channel());
        let running = replicator.clone();
        self.world.spawn(or(async { _ = stopped.await }, async move {
            panic!("a live sync ended by itself: {}", running.run_live().await)
        }));
        self.live.insert(server.name.clone(), Rc::new(LiveSync { replicator, _stop: stop }));
    }

    /// An app may tell its syncs, or leave them to find out.
    pub fn sign_in(&self, user: User) {
        self.user.set(user);
        if self.world.percent(50) {
            self.live.values().for_each(|live| live.replicator.reconnect());
        }
    }

    pub async fn pending(&self, server: &Server) -> usize {
        let (database, address) = (&self.device.database, Address::of_url(&server.name));
        Backlog::default().count(database, Some(&address), &Selection::default()).await.unwrap().pending
    }

    pub async fn refused(&self) -> Vec<Value> {
        let list = self
            .device
            .list(|snapshot| refused::list(&self.device.database, snapshot, Peers::load(snapshot, None)?));
        list.await.unwrap().1
    }

    pub async fn retry_refused(&self) {
        let database = &self.device.database;
        let retry = database.store.note(Durability::Strict, |transaction| {
            let peers = Peers::load(transaction, None)?;
            refused::retry_all(database, transaction, &peers, &|_| true)
        });
        retry.await.unwrap();
    }

    pub async fn discard_refused(&self, id: &str, all: bool) {
        let (database, subject) = (&self.device.database, Subject::Item(item_id(id)));
        let discard = database.store.write_for(Purpose::Freeing, Durability::Strict, |transaction| {
            let peers = Peers::load(transaction, None)?;
            refused::discard(database, transaction, &subject, &peers, all)
        });
        unless_full(discard.await);
    }

    pub async fn compact(&self, trims: bool) {
        let database = &self.device.database;
        let retention = database.store.read(sync::retention).await.unwrap();
        unless_full(database.compact(&retention, if trims { u64::MAX } else { 0 }).await);
    }

    /// Leaves a little room, or none, or takes some away.
    pub fn fill_disk(&self) {
        let (disk, room) = (&self.device.disk, *self.world.pick(&[3000, 300, 0, -5000, -100_000]));
        disk.quota.set(disk.stored_bytes().saturating_add_signed(room));
    }

    /// `servers` are those that it has tried to push to.
    pub async fn evict(&mut self, item: &str, document: &'static str, servers: &[&Server]) {
        let history = self.device.view(item).await.unwrap().history;
        let mut revisions = leaves(&self.device).await;
        revisions.retain(|leaf| leaf["_id"] == document);
        let subjects = [Subject::Item(item_id(item)), Subject::Document(document.to_owned())];
        let Some(is_gone) = unless_full(sync::evict(&self.device.database, &subjects).await) else {
            return;
        };
        for server in servers {
            let contents = server.contents.borrow().clone();
            let has = |change: &Value| {
                contents.accepted.get(item).is_some_and(|ids| ids.contains_key(id_of(change)))
            };
            let is_excused =
                |change: &Value| contents.erased.contains(item) || self.may_have_lost(id_of(change));
            assert!(
                !is_gone[0] || history.iter().all(|change| has(change) || is_excused(change)),
                "{item} was evicted, and {} lacks some of it",
                server.name
            );
            let holds_count = |leaf: &Value| {
                leaf["_id"] == document && leaf[&self.member].as_u64() == self.counts.get(document).copied()
            };
            assert!(
                !is_gone[1] || revisions.is_empty() || server.leaves().await.iter().any(holds_count),
                "{document} was evicted, and {} lacks its last edit",
                server.name
            );
        }
        if is_gone[0] {
            self.seen.remove(item);
        }
        self.evicted.extend((is_gone[1] && !revisions.is_empty()).then_some(document));
    }

    pub async fn refetch(&self) {
        let database = &self.device.database;
        let evicted = database.store.read(refetch::evicted).await.unwrap();
        refetch::want(database, &evicted).await.unwrap();
    }

    /// Only a refused change, or one made after it, can be corrected away or discarded.
    pub fn may_have_lost(&self, change: &str) -> bool {
        let (mut ancestors, mut unread) = (BTreeSet::new(), vec![change]);
        while let Some(id) = unread.pop() {
            if ancestors.insert(id) {
                unread.extend(self.parents.get(id).into_iter().flatten().map(String::as_str));
            }
        }
        ancestors.iter().any(|id| self.refused_anywhere.borrow().contains(*id))
    }
}
