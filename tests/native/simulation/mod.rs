//! Five or more replicas and two servers, with every fault that sync must survive. The invariants are numbered as
//! in `docs/merge-format.md`. `npm run simulate` runs it for longer, or with each safety rule removed.

mod replica;
mod server;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use replica::Replica;
use serde_json::{Value, json};
use server::{Server, leaves};
use settee::error::ErrorKind;
use settee::replicate::{Address, Backlog, Selection};

use crate::support::edits::Editor;
use crate::support::slow_fold::id_of;
use crate::support::{World, for_each_seed};

const ITEMS: [&str; 3] = ["busy", "quiet", "doomed"];
/// The one item that may be erased.
const DOOMED: &str = "doomed";
const STEPS: usize = 130;

struct Simulation {
    world: World,
    replicas: Vec<Replica>,
    servers: [Rc<Server>; 2],
    editor: Editor,
    has_same_rules: bool,
    trims: bool,
}

#[test]
fn replicas_converge_and_lose_nothing() {
    for_each_seed(200, |seed| World::run(seed, async |world| Simulation::new(world).await.run().await));
}

impl Simulation {
    async fn new(world: World) -> Self {
        let (has_same_rules, trims) = (world.percent(50), world.percent(30));
        let mut replicas = Vec::new();
        for _ in 0..5 {
            replicas.push(Replica::new(&world, has_same_rules).await);
        }
        let servers = [Server::start(&world, "north").await, Server::start(&world, "south").await];
        servers.iter().for_each(|server| server.loss.set(*world.pick(&[0, 2, 6])));
        Self { editor: Editor::new(&world), world, replicas, servers, has_same_rules, trims }
    }

    async fn run(mut self) {
        let (mut backup, backup_step) = (None, self.world.below(STEPS));
        for step in 0..STEPS {
            self.step().await;
            if step == backup_step {
                backup = Some(self.servers[0].back_up().await);
            }
        }
        self.calm_down().await;
        let accepted = self.accepted();
        self.check_convergence(&accepted).await;

        // Now a server loses data, which the devices must put back.
        self.servers.iter().for_each(|server| server.must_be_whole.set(false));
        match backup.filter(|_| self.world.percent(50)) {
            Some(backup) => self.servers[0].restore(backup).await,
            None => self.delete_records_by_hand().await,
        }
        self.sync_until_quiet().await;
        self.check_convergence(&accepted).await;
    }

    async fn step(&mut self) {
        let world = self.world.clone();
        let (index, server) = (world.below(self.replicas.len()), world.pick(&self.servers).clone());
        let id = ITEMS[[0, 0, 0, 0, 1, 2][world.below(6)]];
        let replica = &mut self.replicas[index];
        match world.below(100) {
            0..44 => replica.edit_item(id, &self.editor, id == DOOMED).await,
            44..52 => replica.edit_document().await,
            52..82 => {
                // In the background, so that edits, crashes and other syncs cut across it.
                let sync = replica.sync(&server, world.pick(&["both", "both", "both", "pull", "push"]));
                world.spawn(async {
                    let expected = [ErrorKind::Unreachable, ErrorKind::Storage, ErrorKind::ServerReset];
                    if let Err(error) = sync.await {
                        assert!(expected.contains(&error.kind()), "{error}");
                    }
                });
            }
            82..85 => replica.crash().await,
            85..90 => replica.compact(self.trims).await,
            90 | 91 => replica.retry_refused(id).await,
            92 => {
                let clone = replica.cloned_profile().await;
                self.replicas.push(clone);
            }
            93 | 94 => server.is_cut_off.set(world.percent(40)),
            95 | 96 => server.is_strict.set(world.percent(40)),
            97 | 98 => server.most_changes_in_a_record.set(*world.pick(&[1, 3, usize::MAX])),
            _ => self.replicate_between_servers(world.below(2)).await,
        }
        world.sleep(world.below(120) as u32).await;
        self.replicas[index].check(id, id == DOOMED, self.has_same_rules).await;
    }

    async fn replicate_between_servers(&self, from: usize) {
        self.servers[1 - from].import(&self.servers[from].leaves().await).await;
    }

    async fn delete_records_by_hand(&self) {
        let records: Vec<Value> = self.servers[0]
            .contents
            .borrow()
            .live_records
            .values()
            .flat_map(|records| records.values().cloned())
            .collect();
        for record in records.iter().filter(|record| record["erase"] != true && self.world.percent(40)) {
            let history = json!({ "start": 2, "ids": ["by-hand", record["_rev"].as_str().unwrap()[2..]] });
            self.servers[0]
                .import(&[json!({ "_id": record["_id"], "_revisions": history, "_deleted": true })])
                .await;
        }
    }

    /// Ends the faults. Only changes that are forbidden for good stay refused.
    async fn calm_down(&mut self) {
        for server in &self.servers {
            server.loss.set(0);
            server.is_cut_off.set(false);
            server.is_strict.set(false);
            server.most_changes_in_a_record.set(usize::MAX);
        }
        self.world.sleep(60_000).await;
        for (replica, id) in self.replicas.iter().flat_map(|replica| ITEMS.map(|id| (replica, id))) {
            replica.retry_refused(id).await;
        }
        self.sync_until_quiet().await;
    }

    /// Fails if the devices keep one another writing.
    async fn sync_until_quiet(&self) {
        let mut before = Vec::new();
        for _ in 0..12 {
            for (replica, server) in self
                .replicas
                .iter()
                .flat_map(|replica| self.servers.iter().map(move |server| (replica, server)))
            {
                replica.sync(server, "both").await.unwrap();
            }
            let after = [self.servers[0].leaves().await, self.servers[1].leaves().await].concat();
            if std::mem::replace(&mut before, after.clone()) == after {
                return;
            }
        }
        panic!("sync never went quiet");
    }

    /// Every change that either server ever took, by item.
    fn accepted(&self) -> BTreeMap<&'static str, Vec<Value>> {
        let of_item = |id: &str| {
            let contents = self.servers.each_ref().map(|server| server.contents.borrow());
            let changes: BTreeMap<_, _> = contents
                .iter()
                .flat_map(|contents| contents.accepted.get(id).cloned().unwrap_or_default())
                .collect();
            if contents.iter().any(|contents| contents.erased.contains(id)) {
                Vec::new()
            } else {
                changes.into_values().collect()
            }
        };
        ITEMS.into_iter().map(|id| (id, of_item(id))).collect()
    }

    async fn check_convergence(&self, accepted: &BTreeMap<&str, Vec<Value>>) {
        let mut everyone = self.replicas.clone();
        for server in &self.servers {
            everyone.push(Replica::new(&self.world, true).await);
            everyone.last().unwrap().sync(server, "pull").await.unwrap();
        }
        let documents = sorted(leaves(&everyone[0].device).await);
        for replica in &everyone {
            replica.device.database.items.clear_cache();
            let refused = replica
                .device
                .database
                .store
                .read(async |snapshot| replica.refused_in(snapshot).await)
                .await
                .unwrap();
            for (id, changes) in accepted {
                let view = replica.device.view(id).await.unwrap();
                let ids: BTreeSet<&str> = changes.iter().map(id_of).collect();
                assert_eq!(
                    view.history.iter().map(id_of).collect::<BTreeSet<_>>(),
                    ids,
                    "invariant 6: the changes of {id}"
                );
                view.assert_is_fold_of(changes);
                assert!(view.item["_incomplete"].is_null());
                let is_erased = self.servers[0].contents.borrow().erased.contains(*id);
                for change in replica.written.get(*id).into_iter().flatten().filter(|_| !is_erased) {
                    assert!(
                        ids.contains(change.as_str()) || refused.contains(change),
                        "invariant 4: {change} is neither confirmed nor refused"
                    );
                }
            }
            assert_eq!(sorted(leaves(&replica.device).await), documents, "plain documents differ");
            for (id, count) in &replica.counts {
                let holds_it = |leaf: &Value| {
                    leaf["_id"] == *id && leaf["_deleted"] != true && leaf[&replica.member] == *count
                };
                assert!(
                    documents.iter().any(holds_it),
                    "the last edit of {id} {} is in no live revision",
                    replica.member
                );
            }
        }
        self.check_nothing_is_left().await;
    }

    async fn check_nothing_is_left(&self) {
        for server in &self.servers {
            for replica in &self.replicas {
                let address = Address::of_url(&server.name);
                let count = replica.device.database.store.read(async |snapshot| {
                    Backlog::default()
                        .count(&replica.device.database, snapshot, Some(&address), &Selection::default())
                        .await
                });
                assert_eq!(count.await.unwrap().pending, 0);
            }
            let contents = server.contents.borrow();
            for id in &contents.erased {
                assert!(
                    contents.live_records[id].values().all(|record| record["erase"] == true),
                    "an erased item still has records"
                );
            }
        }
    }
}

fn sorted(mut leaves: Vec<Value>) -> Vec<Value> {
    leaves.sort_by_key(|leaf| (leaf["_id"].to_string(), leaf["_rev"].to_string()));
    leaves
}
