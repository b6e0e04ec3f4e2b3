//! Dense packs and trimming, between devices and servers of both formats.

use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde_json::{Value, json};
use settee::codec::Decoder;
use settee::error::ErrorKind;

use super::released::ReleasedReplica;
use super::replica::Replica;
use super::server::{RefusedIds, Server};
use crate::support::World;

const ITEM: &str = "item";
/// Every row ends with its number and a checksum.
const SEAL_BYTES: usize = 16;

async fn start(world: &World) -> ([Replica; 2], Rc<Server>) {
    let refused = RefusedIds::default();
    let replicas = [Replica::new(world, true, &refused).await, Replica::new(world, true, &refused).await];
    (replicas, Server::start(world, "north", &refused).await)
}

async fn edit(replica: &Replica, edit: Value) -> String {
    replica.device.edit(ITEM, edit).await.unwrap().unwrap()
}

fn splice(index: usize, count: usize, text: &str) -> Value {
    json!({ "action": "splice", "path": ["body"], "index": index, "deleteCount": count, "text": text })
}

fn reset(name: &str, value: &str) -> Value {
    json!({ "action": "reset", "path": [name], "value": value })
}

/// Edits that fill more than a pack, so that what comes before and after them lies in different ones.
async fn fill_a_pack(replica: &Replica) {
    for number in 0..3 {
        edit(replica, reset(&format!("filler{number}"), &"f".repeat(100_000))).await;
    }
}

/// Whether the bytes hold the word, as it is or in the body of a dense pack.
fn holds(bytes: &[u8], word: &str) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut bodies = text.split(r#""dense":""#).skip(1).map(|rest| {
        let deflated = BASE64_STANDARD.decode(rest.split('"').next().unwrap()).unwrap();
        miniz_oxide::inflate::decompress_to_vec_zlib(&deflated).unwrap()
    });
    text.contains(word) || bodies.any(|body| holds(&body, word))
}

/// The page in a row, if it is compressed.
fn expanded(row: &Bytes) -> Option<Vec<u8>> {
    let payload = row.slice(..row.len().checked_sub(SEAL_BYTES)?);
    let mut input = Decoder::new(&payload);
    let (mark, length) = (input.number().ok()?, input.count().ok()?);
    (mark == 0).then(|| lz4_flex::block::decompress(input.rest(), length).ok())?
}

fn device_holds(replica: &Replica, word: &str) -> bool {
    replica
        .device
        .disk
        .rows
        .rows()
        .borrow()
        .values()
        .any(|row| holds(expanded(row).as_deref().unwrap_or(row), word))
}

async fn server_holds(server: &Server, word: &str) -> bool {
    holds(json!(server.leaves().await).to_string().as_bytes(), word)
}

/// Writes and removes secrets in every way. Each has a letter that is found nowhere else.
async fn plant_secrets(replica: &Replica, server: Option<&Rc<Server>>) -> [String; 2] {
    let first =
        json!({ "body": "kept 秘pasted", "pin": "秘value", "gone": "秘deleted", "note": "kept 秘spelled" });
    let created = edit(replica, json!({ "action": "create", "value": first })).await;
    for (index, letter) in "秘typed".chars().enumerate() {
        edit(replica, splice(12 + index, 0, &letter.to_string())).await;
    }
    if let Some(server) = server {
        replica.sync(server, "both").await.unwrap();
    }
    fill_a_pack(replica).await;
    let cut = edit(replica, splice(4, 14, "")).await;
    edit(replica, json!({ "action": "splice", "path": ["note"], "index": 4, "deleteCount": 9, "text": "" }))
        .await;
    let mut value = crate::support::slow_fold::members(&replica.device.item(ITEM, None).await.unwrap());
    value["pin"] = "new".into();
    value.as_object_mut().unwrap().remove("gone");
    edit(replica, json!({ "action": "save", "value": value })).await;
    [created, cut]
}

#[test]
fn trimming_destroys_what_was_removed_and_a_device_that_was_away_still_merges() {
    for (takes_dense, has_echo) in [(true, false), (false, false), (true, true), (false, true)] {
        World::run(0, async move |world| {
            let ([writer, away], server) = start(&world).await;
            server.takes_dense.set(takes_dense);
            let [created, cut] = plant_secrets(&writer, Some(&server)).await;
            away.sync(&server, "pull").await.unwrap();
            edit(&away, splice(8, 0, "!")).await;
            let released = ReleasedReplica::new(&server, ITEM);
            released.sync(false).await;
            writer.sync(&server, "both").await.unwrap();
            if has_echo {
                writer.compact(true).await;
                writer.sync(&server, "both").await.unwrap();
                released.sync(false).await;
                writer.sync(&server, "both").await.unwrap();
            }
            assert!(server_holds(&server, "秘").await && (has_echo || device_holds(&writer, "秘")));

            writer.compact(true).await;
            writer.sync(&server, "both").await.unwrap();
            writer.compact(false).await;
            assert!(!server_holds(&server, "秘").await && !device_holds(&writer, "秘"));
            let failures = [
                writer.device.item(ITEM, Some(&[created.as_str().into()])).await.map(drop),
                writer.device.edit(ITEM, json!({ "action": "cancel", "change": cut })).await.map(drop),
                writer.device.edit(ITEM, json!({ "action": "restore", "to": [created] })).await.map(drop),
            ];
            assert_eq!(
                failures.map(|failure| failure.unwrap_err().kind()),
                [ErrorKind::VersionUnavailable; 3]
            );

            world.sleep(u32::MAX).await;
            away.sync(&server, "both").await.unwrap();
            away.compact(false).await;
            assert!(!server_holds(&server, "秘").await && !device_holds(&away, "秘"));
            let newcomer = Replica::new(&world, true, &server.refused).await;
            for replica in [&writer, &away, &newcomer] {
                replica.sync(&server, "both").await.unwrap();
                let item = replica.device.item(ITEM, None).await.unwrap();
                let shown =
                    json!([item["body"], item["pin"], item["gone"], item["note"], item["_incomplete"]]);
                assert_eq!(shown, json!(["kept!", "new", null, "kept", null]));
            }
        });
    }
}

#[test]
fn a_trimmed_pack_waits_for_what_removed_its_content() {
    World::run(0, async |world| {
        let ([writer, reader], server) = start(&world).await;
        plant_secrets(&writer, None).await;
        writer.compact(true).await;
        assert!(!device_holds(&writer, "秘"));
        writer.sync(&server, "push").await.unwrap();

        let mut records: Vec<Value> = server.contents.borrow().live_records[ITEM].values().cloned().collect();
        records.sort_by_key(|record| record["changes"].to_string().contains(r#""op":"cut""#));
        records
            .iter_mut()
            .filter(|record| record["settee"] == 2)
            .for_each(|record| record["changes"] = Value::Null);
        let last = records.pop().unwrap();
        reader.device.write(&json!(records), false).await.unwrap();
        assert_eq!(reader.device.item(ITEM, None).await.unwrap(), Value::Null);
        reader.device.write(&json!([last]), false).await.unwrap();
        assert_eq!(
            reader.device.item(ITEM, None).await.unwrap(),
            writer.device.item(ITEM, None).await.unwrap()
        );
    });
}

#[test]
fn discarding_what_removed_trimmed_content_leaves_the_item_whole() {
    World::run(0, async |world| {
        let ([writer, reader], server) = start(&world).await;
        edit(&writer, json!({ "action": "create", "value": { "body": "kept secret" } })).await;
        fill_a_pack(&writer).await;
        let mut cut = splice(4, 7, "");
        cut["meta"] = "forbidden".into();
        edit(&writer, cut).await;
        writer.compact(true).await;
        writer.sync(&server, "push").await.unwrap();
        assert_eq!(writer.refused().await.len(), 1);
        writer.discard_refused(ITEM, false).await;
        for replica in [&writer, &reader] {
            replica.sync(&server, "both").await.unwrap();
            let item = replica.device.item(ITEM, None).await.unwrap();
            assert_eq!(json!([item["body"], item["_incomplete"]]), json!(["kept ", null]));
        }
    });
}

#[test]
fn a_server_that_refuses_dense_packs_is_asked_once_a_day() {
    World::run(0, async |world| {
        let ([writer, _], server) = start(&world).await;
        server.takes_dense.set(false);
        edit(&writer, json!({ "action": "create", "value": { "body": "" } })).await;
        let type_and_push = async || {
            for _ in 0..30 {
                edit(&writer, splice(0, 0, "a")).await;
                writer.sync(&server, "push").await.unwrap();
            }
            writer.compact(false).await;
            writer.sync(&server, "push").await.unwrap();
            let records = server.contents.borrow().live_records[ITEM].clone();
            records.values().map(|record| record["settee"].clone()).collect::<Vec<_>>()
        };
        assert_eq!((type_and_push().await, server.dense_offers.get()), (vec![json!(1)], 1));
        assert_eq!(writer.refused().await, [] as [Value; 0]);
        server.takes_dense.set(true);
        world.sleep(86_400_000).await;
        assert_eq!(type_and_push().await, [json!(2)]);
    });
}

#[test]
pub fn echoes_come_to_rest() {
    World::run(0, async |world| {
        let (replicas, server) = start(&world).await;
        let released = ReleasedReplica::new(&server, ITEM);
        edit(&replicas[0], json!({ "action": "create", "value": { "body": "" } })).await;
        for _ in 0..40 {
            edit(&replicas[0], splice(0, 0, "a")).await;
            replicas[0].sync(&server, "both").await.unwrap();
            released.sync(false).await;
        }
        let mut counts = Vec::new();
        for _ in 0..6 {
            for replica in &replicas {
                replica.sync(&server, "both").await.unwrap();
                released.sync(false).await;
            }
            counts.push(server.leaves().await.len());
        }
        assert_eq!(counts[3], counts[5]);
        assert!(server.contents.borrow().live_records[ITEM].values().any(|record| record["settee"] == 2));
    });
}
