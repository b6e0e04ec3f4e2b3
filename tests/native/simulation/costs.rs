//! What sync costs, counted in calls to the disk, requests and questions to the app.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::{Value, json};
use settee::database::{Database, Settings};
use settee::documents::merge::ConflictPolicy;
use settee::error::Result;
use settee::host::LocalFuture;
use settee::store::MemoryBackend;
use settee::sync::transport::{Judgement, Remote, Reply, Request, Transport};
use settee::sync::{Endpoint, Filter, Replicator, SyncOptions};

use super::line::Line;
use super::server::Server;
use crate::support::World;
use crate::support::client::retry_policy;
use crate::support::device::{Device, options};

/// Each request's endpoint, with how many calls the disk had had when it was made.
type Log = Rc<RefCell<Vec<(String, usize)>>>;

#[derive(Clone)]
struct Tap {
    line: Rc<dyn Transport>,
    device: Device,
    log: Log,
}

impl Remote for Tap {
    fn connect(&self, _: bool) -> LocalFuture<'_, Result<Rc<dyn Transport>>> {
        Box::pin(async { Ok(Rc::new(self.clone()) as Rc<dyn Transport>) })
    }
}

impl Transport for Tap {
    fn address(&self) -> &str {
        self.line.address()
    }

    fn send(&self, request: Request) -> LocalFuture<'_, Reply> {
        let endpoint = request.path.split(['?', '/']).next().unwrap().to_owned();
        self.log.borrow_mut().push((endpoint, self.device.disk.calls.get()));
        self.line.send(request)
    }

    fn judge(&self, rows: String) -> LocalFuture<'_, Result<Judgement>> {
        self.line.judge(rows)
    }

    fn identity(&self) -> LocalFuture<'_, Result<String>> {
        self.line.identity()
    }
}

async fn replicator(
    device: &Device,
    server: &Rc<Server>,
    direction: &str,
    filter: Option<Filter>,
) -> (Replicator, Log) {
    let line = Line { server: server.clone(), user: Rc::default() }.connect(false).await.unwrap();
    let (mut settings, log) =
        (SyncOptions::parse(&options(&json!({ "direction": direction }))).unwrap(), Log::default());
    settings.selection.filter = filter;
    let tap = Rc::new(Tap { line, device: device.clone(), log: log.clone() });
    let policy = retry_policy(server.world.host(0));
    (Replicator::new(device.database.clone(), Endpoint::Remote(tap), settings, policy).unwrap(), log)
}

async fn sync(device: &Device, server: &Rc<Server>, direction: &str) -> Log {
    let (replicator, log) = replicator(device, server, direction, None).await;
    replicator.run_once().await.unwrap();
    log
}

async fn create_item(device: &Device, id: &str) {
    device.edit(id, json!({ "action": "create", "value": {} })).await.unwrap();
}

#[test]
fn a_live_write_is_sent_after_its_own_commit_and_nothing_else() {
    World::run(0, async |world| {
        let (server, device) = (
            Server::start(&world, "north", &Default::default()).await,
            Device::new(&world, &json!({})).await,
        );
        let (live, log) = replicator(&device, &server, "both", None).await;
        world.spawn(async move { _ = live.run_live().await });
        for id in ["document", "item"] {
            world.sleep(5000).await;
            log.take();
            let before = device.disk.calls.get();
            match id {
                "item" => create_item(&device, id).await,
                _ => device.write(&json!([{ "_id": id }]), true).await.unwrap(),
            }
            world.sleep(5000).await;
            assert_eq!(log.borrow()[0], ("_bulk_docs".to_owned(), before + 1), "{id}");
        }
    });
}

#[test]
fn documents_and_items_share_their_requests() {
    World::run(0, async |world| {
        let [north, south] = [
            Server::start(&world, "north", &Default::default()).await,
            Server::start(&world, "south", &Default::default()).await,
        ];
        let device = Device::new(&world, &json!({})).await;
        device.write(&json!([{ "_id": "document" }]), true).await.unwrap();
        create_item(&device, "item").await;
        for (server, expected) in [(north, &["_bulk_docs"][..]), (south, &["_revs_diff", "_bulk_docs"])] {
            let mut log = sync(&device, &server, "push").await.take();
            log.retain(|(endpoint, _)| endpoint != "_local");
            assert_eq!(log.iter().map(|(endpoint, _)| endpoint).collect::<Vec<_>>(), expected);
            assert_eq!(server.leaves().await.len(), 2);
        }
    });
}

const DOCUMENTS: usize = 400;

/// One revision of each document, made on top of a common first one.
fn revisions(name: &str) -> Value {
    let revision = |number: usize| {
        let history = match name {
            "base" => json!({ "start": 1, "ids": ["base"] }),
            _ => json!({ "start": 2, "ids": [name, "base"] }),
        };
        json!({ "_id": format!("{:x}", number * 7919 % 4096), "_revisions": history, "text": "x".repeat(200), name: true })
    };
    (0..DOCUMENTS).map(revision).collect()
}

#[test]
fn a_cold_sync_loads_rows_together_and_asks_the_app_each_question_once() {
    World::run(0, async |world| {
        let (server, rows) =
            (Server::start(&world, "north", &Default::default()).await, MemoryBackend::default());
        let device = Device::open(&world, &rows, &json!({}), 0).await;
        server.import(revisions("base").as_array().unwrap()).await;
        sync(&device, &server, "pull").await;
        let mut edits = revisions("base");
        for edit in edits.as_array_mut().unwrap() {
            edit["ours"] = true.into();
        }
        device.write(&edits, true).await.unwrap();
        server.import(revisions("theirs").as_array().unwrap()).await;

        let (asked, repeats) = (Rc::new(RefCell::new(BTreeSet::new())), Rc::new(Cell::new(0)));
        let approve = {
            let (asked, repeats) = (asked.clone(), repeats.clone());
            move |question: &str| {
                repeats.set(repeats.get() + usize::from(!asked.borrow_mut().insert(question.to_owned())));
                true
            }
        };
        let (cold, judge) = (Device::open(&world, &rows, &json!({}), 0).await, approve.clone());
        let conflicts = ConflictPolicy::Ask(Box::new(move |_, versions| approve(versions)));
        let settings = Settings { conflicts, ..Settings::parse(&options(&json!({}))).unwrap() };
        let cold = Device { database: Database::new(cold.database.store.clone(), settings), ..cold };
        let (both, _) =
            replicator(&cold, &server, "both", Some(Rc::new(move |json, _| Ok(judge(json))))).await;
        both.run_once().await.unwrap();

        assert_eq!((asked.borrow().len(), repeats.get()), (DOCUMENTS * 2, 0));
        let is_merged = |leaf: &&Value| leaf["ours"] == true && leaf["theirs"] == true;
        assert_eq!(server.leaves().await.iter().filter(is_merged).count(), DOCUMENTS);
        assert!(cold.disk.calls.get() < DOCUMENTS / 3, "{} calls", cold.disk.calls.get());
    });
}
