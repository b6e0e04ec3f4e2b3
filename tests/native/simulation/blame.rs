//! A change is listed as refused only if a server would refuse it alone, however it was packed.

use std::rc::Rc;

use serde_json::{Value, json};

use super::replica::Replica;
use super::server::{RefusedIds, Server};
use crate::support::slow_fold::members;
use crate::support::{World, for_each_seed};

const ITEM: &str = "item";

/// Every edit builds on the last, and overwrites a value that a pack may then trim.
async fn edit(replica: &Replica, meta: &str) {
    let mut value = members(&replica.device.item(ITEM, None).await.unwrap());
    let letter = char::from_u32(0x20000 + replica.world.below(0x8000) as u32).unwrap();
    value["body"] = format!("{}{letter}", value["body"].as_str().unwrap()).into();
    value["mood"] = replica.world.below(1000).into();
    replica.device.edit(ITEM, json!({ "action": "save", "value": value, "meta": meta })).await.unwrap();
}

async fn start(world: &World, devices: usize) -> (Vec<Replica>, [Rc<Server>; 2]) {
    let (refused, mut replicas) = (RefusedIds::default(), Vec::new());
    for _ in 0..devices {
        let replica = Replica::new(world, true, &refused).await;
        replica.device.edit(ITEM, json!({ "action": "seed", "value": { "body": "" } })).await.unwrap();
        replicas.push(replica);
    }
    (replicas, [Server::start(world, "north", &refused).await, Server::start(world, "south", &refused).await])
}

/// The meta of each change that is listed as refused, and not as waiting.
async fn blamed(replica: &Replica) -> Vec<Value> {
    let entry = replica.refused().await.pop().unwrap_or_default();
    let changes = entry["changes"].as_array().into_iter().flatten();
    let refused = changes.filter(|change| !entry["waiting"].as_array().unwrap().contains(&change["id"]));
    refused.map(|change| change["meta"].clone()).collect()
}

async fn assert_only_the_forbidden_edit_is_lost(replica: &Replica, server: &Rc<Server>, letters: usize) {
    replica.sync(server, "push").await.unwrap();
    assert_eq!(blamed(replica).await, ["forbidden"]);
    replica.discard_refused(ITEM, false).await;
    replica.sync(server, "push").await.unwrap();
    let other = Replica::new(&replica.world, true, &server.refused).await;
    other.sync(server, "pull").await.unwrap();
    assert_eq!(
        other.device.item(ITEM, None).await.unwrap()["body"].as_str().unwrap().chars().count(),
        letters
    );
}

#[test]
fn edits_that_rest_on_a_later_pack_are_judged_apart() {
    World::run(0, async |world| {
        let (replicas, [north, south]) = start(&world, 2).await;
        // The pack that south takes holds the seed, which the other device's edits need, and it sorts after them.
        edit(&replicas[1], "fine").await;
        replicas[1].sync(&south, "push").await.unwrap();
        for meta in ["fine", "forbidden", "fine"] {
            edit(&replicas[0], meta).await;
        }
        replicas[0].sync(&south, "pull").await.unwrap();
        assert_only_the_forbidden_edit_is_lost(&replicas[0], &north, 3).await;
    });
}

#[test]
fn the_changes_of_a_trimmed_pack_are_judged_apart() {
    World::run(0, async |world| {
        let (replicas, [north, _]) = start(&world, 1).await;
        for meta in ["fine", "forbidden", "fine"] {
            edit(&replicas[0], meta).await;
        }
        replicas[0].compact(true).await;
        assert_only_the_forbidden_edit_is_lost(&replicas[0], &north, 2).await;
    });
}

#[test]
pub fn overlapping_syncs_and_compactions_blame_no_innocent_change() {
    for_each_seed(100, |seed| {
        World::run(seed, async |world| {
            let (replicas, servers) = start(&world, 3).await;
            let trims = world.percent(50);
            servers.iter().for_each(|server| server.loss.set(6));
            for _ in 0..80 {
                let replica = world.pick(&replicas);
                match world.below(100) {
                    0..35 => {
                        let sync = replica.sync(world.pick(&servers), "both");
                        world.spawn(async { _ = sync.await });
                    }
                    35..43 => replica.compact(trims).await,
                    _ => edit(replica, if world.percent(4) { "forbidden" } else { "fine" }).await,
                }
                world.sleep(world.below(60) as u32).await;
                assert!(blamed(replica).await.iter().all(|meta| meta == "forbidden"));
            }
        })
    });
}
