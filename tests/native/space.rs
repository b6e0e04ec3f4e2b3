//! Space comes back, and damage behind a valid checksum is still no panic.

use serde_json::{Value, json};
use settee::backup;
use settee::database::{Database, Settings};
use settee::documents::{self, AllDocsQuery};
use settee::error::Result;
use settee::store::{MemoryBackend, Store};
use xxhash_rust::xxh64::xxh64;

use crate::support::device::{Device, options};
use crate::support::{FaultyBackend, TINY, World, for_each_seed};

async fn documents(device: &Device) -> Result<Vec<Value>> {
    let query = || AllDocsQuery::parse(&options(&json!({ "include_docs": true })));
    let rows = device.list(|_| Ok(documents::all_docs(query()?))).await?.1;
    Ok(rows.iter().map(|row| row["doc"].clone()).collect())
}

#[test]
fn overwriting_everything_twenty_times_and_compacting_is_within_twice_a_fresh_load() {
    World::run(0, async |world| {
        let device = Device::new(&world, &json!({})).await;
        // Random letters, which take the same room wherever they are stored.
        let body = || (0..470).map(|_| char::from(b'a' + world.below(26) as u8)).collect::<String>();
        let fresh: Value = (0..300)
            .map(|_| json!({ "_id": format!("{:032}", world.below(usize::MAX)), "body": body() }))
            .collect();
        device.write(&fresh, true).await.unwrap();
        let fresh_bytes = device.disk.stored_bytes();
        for _ in 0..20 {
            let mut all = documents(&device).await.unwrap();
            all.iter_mut().for_each(|document| document["body"] = body().into());
            device.write(&all.into(), true).await.unwrap();
        }
        assert!(device.disk.stored_bytes() > 10 * fresh_bytes);
        device.database.compact(&Default::default(), 0).await.unwrap();
        assert!(
            device.disk.stored_bytes() <= 2 * fresh_bytes,
            "{} against {fresh_bytes}",
            device.disk.stored_bytes()
        );
    });
}

/// Changes a few bytes of one row, and seals it again.
fn forge(world: &World, rows: &MemoryBackend, instance: u64) {
    let mut rows = rows.rows().borrow_mut();
    let numbers: Vec<u64> = rows.keys().copied().filter(|&number| number > 0).collect();
    let row = rows.get_mut(world.pick(&numbers)).unwrap();
    let mut bytes = row[..row.len() - 8].to_vec();
    for _ in 0..=world.below(3) {
        let place = world.below(bytes.len() - 8);
        bytes[place] = *world.pick(&[
            0,
            1,
            2,
            0x7f,
            0x80,
            0xff,
            bytes[place].wrapping_add(1),
            bytes[place].wrapping_sub(1),
        ]);
    }
    *row = [&bytes[..], &xxh64(&bytes, instance).to_be_bytes()].concat().into();
}

#[test]
fn forged_pages_and_log_rows_never_panic() {
    for_each_seed(1500, |seed| {
        World::run(seed, async |world| {
            let rows = MemoryBackend::default();
            let open = async || -> Result<Device> {
                let disk = FaultyBackend::new(&world, &rows);
                let store =
                    Store::open(disk.clone(), world.host(0), std::rc::Rc::new(<[u8]>::cmp), TINY).await?;
                Ok(Device { database: Database::new(store, Settings::parse(&options(&json!({})))?), disk })
            };
            let write = async |device: &Device, round: usize| -> Result<()> {
                let document = json!({ "_id": format!("d{}", round % 5), "_rev": format!("1-{round}"), "_attachments": { "f": { "data": "AAAA" } } });
                device.write(&json!([document]), false).await?;
                let action = if round < 2 { "create" } else { "save" };
                device
                    .edit(&format!("i{}", round % 2), json!({ "action": action, "value": { "n": round } }))
                    .await
                    .map(drop)
            };
            let device = open().await.unwrap();
            for round in 0..8 {
                write(&device, round).await.unwrap();
            }
            forge(&world, &rows, device.database.store.instance());

            // Any of these may fail, and with a forged checksum even answer wrongly.
            let Ok(device) = open().await else { return };
            let _ = device.database.check().await;
            let _ = write(&device, 9).await;
            let _ = device.database.rebuild().await;
            let _ = device.database.compact(&Default::default(), 0).await;
            let _ = device
                .database
                .store
                .read_in_steps(|snapshot| {
                    backup::export_lines(&device.database, snapshot, Default::default(), None)
                })
                .await;
        });
    });
}
