//! Five or more replicas and two servers, with every fault that sync must survive. The invariants are numbered as
//! in `docs/internals/merge-format.md`. `npm run simulate` runs it for longer, or with each safety rule removed.

mod blame;
mod costs;
mod formats;
mod line;
mod outcome;
mod refusals;
mod released;
mod replica;
#[cfg(feature = "rule-switches")]
mod rules;
mod server;
mod upkeep;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use line::User;
use released::ReleasedReplica;
use replica::{DOCUMENTS, Replica};
use serde_json::{Value, json};
use server::{RefusedIds, Server};
use settee::error::ErrorKind;

use crate::support::edits::Editor;
use crate::support::{World, for_each_seed};

const ITEMS: [&str; 3] = ["busy", "quiet", "doomed"];
/// The one item that may be erased.
const DOOMED: &str = "doomed";
const STEPS: usize = 150;
const PASSING_ERRORS: [ErrorKind; 9] = [
    ErrorKind::Unreachable,
    ErrorKind::Storage,
    ErrorKind::ServerReset,
    ErrorKind::ServerError,
    ErrorKind::BadResponse,
    ErrorKind::BadRequest,
    ErrorKind::RateLimited,
    ErrorKind::Unauthorized,
    ErrorKind::QuotaExceeded,
];

struct Simulation {
    world: World,
    replicas: Vec<Replica>,
    servers: [Rc<Server>; 2],
    released: Option<ReleasedReplica>,
    editor: Editor,
    /// The replicas that have completed a push, each with the server's name.
    pushed_to: Rc<RefCell<BTreeSet<(usize, String)>>>,
    has_same_rules: bool,
    trims: bool,
}

#[test]
fn replicas_converge_and_lose_nothing() {
    for_each_seed(110, |seed| World::run(seed, async |world| Simulation::new(world).await.run().await));
}

impl Simulation {
    async fn new(world: World) -> Self {
        let (has_same_rules, trims) = (world.percent(50), world.percent(30));
        let (mut replicas, refused) = (Vec::new(), RefusedIds::default());
        for _ in 0..5 {
            replicas.push(Replica::new(&world, has_same_rules, &refused).await);
        }
        let servers =
            [Server::start(&world, "north", &refused).await, Server::start(&world, "south", &refused).await];
        servers.iter().for_each(|server| server.loss.set(*world.pick(&[0, 2, 6])));
        servers.iter().for_each(|server| server.faults.set(*world.pick(&[0, 0, 3])));
        servers.iter().for_each(|server| server.takes_dense.set(world.percent(65)));
        Self {
            released: world.percent(40).then(|| ReleasedReplica::new(&servers[0], ITEMS[0])),
            editor: Editor::new(&world),
            pushed_to: Rc::default(),
            world,
            replicas,
            servers,
            has_same_rules,
            trims,
        }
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
        match world.below(120) {
            0..46 => replica.edit_item(id, &self.editor, id == DOOMED).await,
            46..54 => replica.edit_document().await,
            54..80 => self.sync_in_background(index, &server),
            80..83 => replica.sync_live(&server),
            83 => replica.live.clear(),
            84..87 => replica.crash().await,
            87..92 => replica.compact(self.trims).await,
            92 | 93 => replica.retry_refused().await,
            94 | 95 => replica.discard_refused(id, world.percent(30)).await,
            96..100 => {
                replica.sign_in(*world.pick(&[User::Member, User::Member, User::Guest, User::Anonymous]))
            }
            100..103 => replica.fill_disk(),
            103..106 => replica.device.disk.quota.set(usize::MAX),
            106..109 => {
                let pushed_to = self.pushed_to.borrow().clone();
                let servers =
                    self.servers.iter().filter(|server| pushed_to.contains(&(index, server.name.clone())));
                let servers: Vec<&Server> = servers.map(|server| &**server).collect();
                replica.evict(id, world.pick(&DOCUMENTS), &servers).await
            }
            109 | 110 => replica.refetch().await,
            111 => {
                let clone = replica.cloned_profile().await;
                self.replicas.push(clone);
            }
            112 | 113 => server.is_cut_off.set(world.percent(40)),
            114 | 115 => server.is_strict.set(world.percent(40)),
            116 | 117 => server.most_changes_in_a_record.set(*world.pick(&[1, 3, usize::MAX])),
            118 => server.signing_key.set(server.signing_key.get() + 1),
            _ => self.replicate_between_servers(world.below(2)).await,
        }
        if let Some(released) = self.released.as_ref().filter(|_| world.percent(15)) {
            released.sync(world.percent(30)).await;
        }
        world.sleep(world.below(120) as u32).await;
        let keeps_letters = self.has_same_rules && !self.has_clash(id);
        self.replicas[index].check(id, id == DOOMED, keeps_letters).await;
    }

    /// So that edits, crashes and other syncs cut across it.
    fn sync_in_background(&self, index: usize, server: &Rc<Server>) {
        let direction = *self.world.pick(&["both", "both", "both", "pull", "push"]);
        let (sync, pushed_to, name) =
            (self.replicas[index].sync(server, direction), self.pushed_to.clone(), server.name.clone());
        self.world.spawn(async move {
            match sync.await {
                Ok(()) => pushed_to.borrow_mut().extend((direction != "pull").then_some((index, name))),
                Err(error) => assert!(PASSING_ERRORS.contains(&error.kind()), "{error}"),
            }
        });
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
            server.faults.set(0);
            server.is_cut_off.set(false);
            server.is_strict.set(false);
            server.most_changes_in_a_record.set(usize::MAX);
        }
        self.replicas.iter().for_each(|replica| replica.sign_in(User::Member));
        self.world.sleep(150_000).await;
        for replica in &mut self.replicas {
            // With no help, and whatever the state of the disk.
            for server in self.servers.iter().filter(|server| replica.live.contains_key(&server.name)) {
                assert_eq!(replica.pending(server).await, 0, "a live sync left work unsent");
            }
            replica.live.clear();
        }
        self.world.sleep(1000).await;
        for replica in &self.replicas {
            for server in &self.servers {
                replica.sync(server, "push").await.unwrap();
                assert_eq!(replica.pending(server).await, 0, "a push left work unsent");
            }
            let refused = replica.refused().await;
            assert!(refused.iter().all(|entry| entry["reason"] != "guest"), "a refusal outlasted its login");
            replica.device.disk.quota.set(usize::MAX);
            replica.retry_refused().await;
            replica.refetch().await;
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
            if let Some(released) = &self.released {
                released.sync(false).await;
            }
            let after = [self.servers[0].leaves().await, self.servers[1].leaves().await].concat();
            if std::mem::replace(&mut before, after.clone()) == after {
                return;
            }
        }
        panic!("sync never went quiet");
    }
}
