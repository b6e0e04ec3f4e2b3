//! Operations over a cache of a few pages: each must end, and none may run again once for every page that it reads.

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;
use serde_json::{Value, json};
use settee::documents::{self, AllDocsQuery};
use settee::error::Result;
use settee::items::Edit;
use settee::json::RowWriter;
use settee::store::{Durability, KeyRange, MemoryBackend, Scan, Snapshot, Store, Table};

use crate::support::device::{COLLECTION, Device, options};
use crate::support::{FaultyBackend, TINY, World};

const TABLE: Table = Table::plain(1);
const ENTRIES: u32 = 20_000;

fn key(number: u32) -> Bytes {
    Bytes::copy_from_slice(&number.to_be_bytes())
}

async fn open(world: &World, rows: &MemoryBackend) -> (Store, Rc<FaultyBackend>) {
    let disk = FaultyBackend::new(world, rows);
    (Store::open(disk.clone(), world.host(0), Rc::new(<[u8]>::cmp), TINY).await.unwrap(), disk)
}

/// Thousands of pages, with every hundredth value outside them.
async fn fill(world: &World) -> MemoryBackend {
    let rows = MemoryBackend::default();
    let (store, _) = open(world, &rows).await;
    let write = store.write(Durability::Strict, |transaction| {
        for number in 0..ENTRIES {
            transaction.put(TABLE, key(number), vec![7; if number % 100 == 0 { 3000 } else { 20 }].into());
        }
        Ok(())
    });
    write.await.unwrap();
    rows
}

/// The result of a read, and how many times its body ran.
async fn count_runs<T>(store: &Store, body: impl Fn(&Snapshot) -> Result<T>) -> (T, usize) {
    let runs = Cell::new(0);
    let read = store.read(|snapshot| {
        runs.set(runs.get() + 1);
        body(snapshot)
    });
    (read.await.unwrap(), runs.get())
}

#[test]
fn a_lookup_of_many_keys_runs_once_for_each_level() {
    World::run(0, async |world| {
        let (store, _) = open(&world, &fill(&world).await).await;
        let keys: Vec<_> = (0..ENTRIES).step_by(10).rev().map(key).collect();
        let (found, runs) = count_runs(&store, |snapshot| snapshot.get_many(TABLE, &keys)).await;
        assert_eq!(found.iter().flatten().count(), keys.len());
        assert!((2..=8).contains(&runs), "{runs} runs");
    });
}

#[test]
fn a_scan_of_a_whole_table_asks_for_its_pages_together() {
    World::run(0, async |world| {
        let (store, _) = open(&world, &fill(&world).await).await;
        let (all, runs) = count_runs(&store, |snapshot| Scan::new(TABLE, KeyRange::ALL).all(snapshot)).await;
        assert_eq!(all.len(), ENTRIES as usize);
        assert!((2..=8).contains(&runs), "{runs} runs");
    });
}

#[test]
fn a_scan_passes_a_long_stretch_of_deletions_once() {
    World::run(0, async |world| {
        let rows = fill(&world).await;
        let (store, _) = open(&world, &rows).await;
        let delete = store.write(Durability::Strict, |transaction| {
            (1..ENTRIES - 1).for_each(|number| transaction.delete(TABLE, key(number)));
            Ok(())
        });
        delete.await.unwrap();

        for (descending, expected) in [(false, ENTRIES - 1), (true, 0)] {
            let (store, disk) = open(&world, &rows).await;
            let range = KeyRange::walked(
                std::ops::Bound::Excluded(key(ENTRIES - 1 - expected)),
                std::ops::Bound::Unbounded,
                descending,
            );
            let scan = Scan::new(TABLE, range).descending(descending);
            let (first, runs) = count_runs(&store, |snapshot| scan.clone().next(snapshot, 1)).await;
            assert_eq!(first[0].0, key(expected));
            assert!((10..rows.rows().borrow().len() / 10).contains(&runs), "{runs} runs");
            assert!(disk.bytes_read.get() < disk.stored_bytes() * 2);
        }
    });
}

#[test]
fn a_write_that_missed_leaves_only_its_last_run() {
    World::run(0, async |world| {
        let (store, _) = open(&world, &fill(&world).await).await;
        let (marks, runs) = (Table::plain(2), Cell::new(0));
        let write = store.write(Durability::Strict, |transaction| {
            transaction.put(marks, key(runs.replace(runs.get() + 1)), Bytes::new());
            // Even a miss that is ignored counts.
            Ok(transaction.get(TABLE, key(500)).unwrap_or_default())
        });
        assert_eq!(write.await.unwrap().unwrap().len(), 3000);
        let marked = store.read(|snapshot| Scan::new(marks, KeyRange::ALL).all(snapshot)).await.unwrap();
        assert!(runs.get() > 1);
        assert_eq!(marked, [(key(runs.get() - 1), Bytes::new())]);
    });
}

#[test]
fn a_batch_of_documents_and_items_runs_a_few_times_however_many_pages_it_touches() {
    World::run(0, async |world| {
        let (rows, ids) =
            (MemoryBackend::default(), (0..600).map(|number| format!("{:x}", number * 7919 % 4096)));
        let write = async |documents: Value, action: &str| {
            let device = Device::open(&world, &rows, &json!({}), 0).await;
            let mut batch =
                device.database.parse_documents(&documents.to_string(), Vec::new(), true).unwrap();
            for id in ids.clone() {
                let edit =
                    json!({ "action": action, "collection": COLLECTION, "id": id, "value": { action: id } });
                batch.edits.push(Edit::parse(&edit.to_string(), None, &String::new).unwrap());
            }
            let runs = Cell::new(0);
            let write = device.database.store.write(Durability::Strict, |transaction| {
                runs.set(runs.get() + 1);
                device.database.apply(transaction, &batch, &mut RowWriter::new(|_| {}))
            });
            let outcomes = write.await.unwrap();
            let update = |outcome: documents::Outcome| json!({ "_id": outcome.id, "_rev": outcome.result.unwrap().to_string() });
            (outcomes.into_iter().map(update).collect::<Value>(), runs.get())
        };
        let (updates, _) =
            write(ids.clone().map(|id| json!({ "_id": id, "text": "x".repeat(200) })).collect(), "create")
                .await;
        let (_, runs) = write(updates, "save").await;
        assert!((2..=20).contains(&runs), "{runs} runs");

        let device = Device::open(&world, &rows, &json!({}), 0).await;
        let query = || AllDocsQuery::parse(&options(&json!({ "include_docs": true })));
        let listed = device.list(|_| Ok(documents::all_docs(query()?))).await.unwrap().1;
        assert_eq!(
            listed.iter().filter(|row| row["doc"]["_rev"].as_str().unwrap().starts_with("2-")).count(),
            600
        );
        assert_eq!(device.database.check().await.unwrap(), [""; 0]);
    });
}
