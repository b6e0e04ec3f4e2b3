//! The store against a plain ordered map.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};
use std::rc::Rc;

use bytes::Bytes;
use futures_lite::future::zip;
use settee::error::{ErrorKind, Result};
use settee::host::{LocalFuture, all};
use settee::store::{Backend, Durability, END_OF_PAGES, KeyRange, MemoryBackend, Scan, Store, Table, Tuning};
use xxhash_rust::xxh64::xxh64;

use crate::support::{FaultyBackend, TINY, World, for_each_seed};

const TABLES: [Table; 3] = [Table::plain(1), Table::filtered(2), Table::collated(3)];
const COLLATED: usize = 2;

type Model = [BTreeMap<Bytes, Bytes>; 3];

enum Write {
    Put(usize, Bytes, Bytes),
    Delete(usize, Bytes),
    Clear(usize),
}

/// The collated table runs backwards.
async fn open(world: &World, backend: Rc<dyn Backend>, tuning: Tuning) -> Result<Store> {
    Store::open(backend, world.host(0), Rc::new(|left, right| right.cmp(left)), tuning).await
}

fn random_key(world: &World) -> Bytes {
    let number = world.below(300);
    format!("{number:03}{}", "k".repeat(if number.is_multiple_of(97) { 400 } else { number % 5 })).into()
}

fn random_writes(world: &World) -> Vec<Write> {
    let count = if world.percent(20) { world.below(90) } else { world.below(4) } + 1;
    let write = |_| match (world.below(3), world.below(400)) {
        (table, 0) => Write::Clear(table),
        (table, 1..130) => Write::Delete(table, random_key(world)),
        (table, _) => {
            let length = if world.below(300) == 0 { 70_000 } else { world.below(130) };
            Write::Put(table, random_key(world), vec![world.below(256) as u8; length].into())
        }
    };
    (0..count).map(write).collect()
}

fn apply(model: &mut Model, writes: &[Write]) {
    for write in writes {
        match write {
            Write::Put(table, key, value) => _ = model[*table].insert(key.clone(), value.clone()),
            Write::Delete(table, key) => _ = model[*table].remove(key),
            Write::Clear(table) => model[*table].clear(),
        }
    }
}

async fn commit(store: &Store, writes: &[Write]) -> Result<()> {
    let commit = store.write(Durability::Strict, |transaction| {
        for write in writes {
            match write {
                Write::Put(table, key, value) => transaction.put(TABLES[*table], key.clone(), value.clone()),
                Write::Delete(table, key) => transaction.delete(TABLES[*table], key.clone()),
                Write::Clear(table) => transaction.clear(TABLES[*table]),
            }
        }
        Ok(())
    });
    commit.await
}

async fn contents(store: &Store) -> Result<Model> {
    let read = store.read(|snapshot| {
        let mut model = Model::default();
        for (table, map) in TABLES.into_iter().zip(&mut model) {
            *map = Scan::new(table, KeyRange::ALL).all(snapshot)?.into_iter().collect();
        }
        Ok(model)
    });
    read.await
}

async fn compare_random_reads(world: &World, store: &Store, model: &Model) {
    let bound = || {
        world
            .pick(&[Bound::Unbounded, Bound::Included(random_key(world)), Bound::Excluded(random_key(world))])
            .clone()
    };
    let (table, descending, step) = (world.below(3), world.percent(50), world.below(40) + 1);
    let range = KeyRange { low: bound(), high: bound() };
    let bounds = if table == COLLATED {
        (range.high.clone(), range.low.clone())
    } else {
        (range.low.clone(), range.high.clone())
    };
    let mut expected: Vec<_> =
        model[table].clone().into_iter().filter(|(key, _)| bounds.contains(key)).collect();
    if descending != (table == COLLATED) {
        expected.reverse();
    }
    let keys: Vec<_> = (0..30).map(|_| random_key(world)).collect();
    let read = store.read(|snapshot| {
        let (mut scan, mut scanned) =
            (Scan::new(TABLES[table], range.clone()).descending(descending), Vec::new());
        while let batch @ [_, ..] = &scan.next(snapshot, step)?[..] {
            assert!(batch.len() <= step);
            scanned.extend_from_slice(batch);
        }
        Ok((scanned, snapshot.get_many(TABLES[table], &keys)?))
    });
    let (scanned, found) = read.await.unwrap();
    assert_eq!(scanned, expected);
    assert_eq!(found, keys.iter().map(|key| model[table].get(key).cloned()).collect::<Vec<_>>());
}

fn stored_bytes(rows: &MemoryBackend) -> usize {
    rows.rows().borrow().values().map(Bytes::len).sum()
}

#[test]
fn reads_like_an_ordered_map_and_leaks_no_row() {
    for_each_seed(40, |seed| {
        World::run(seed, async |world| {
            let (rows, mut model) = (MemoryBackend::default(), Model::default());
            let mut store = open(&world, Rc::new(rows.clone()), TINY).await.unwrap();
            for _ in 0..150 {
                let writes = random_writes(&world);
                commit(&store, &writes).await.unwrap();
                apply(&mut model, &writes);
                match world.below(40) {
                    0 => store.compact().await.unwrap(),
                    1..5 => store = open(&world, Rc::new(rows.clone()), TINY).await.unwrap(),
                    _ => {}
                }
                compare_random_reads(&world, &store, &model).await;
            }
            assert_eq!(contents(&store).await.unwrap(), model);

            let deletes = model
                .iter()
                .enumerate()
                .flat_map(|(table, map)| map.keys().map(move |key| Write::Delete(table, key.clone())));
            commit(&store, &deletes.collect::<Vec<_>>()).await.unwrap();
            store.compact().await.unwrap();
            assert_eq!(rows.rows().borrow().len(), 2, "only the head and the manifest are left");
        });
    });
}

#[test]
fn a_crash_at_any_backend_call_leaves_each_commit_whole_or_absent() {
    for_each_seed(6, |seed| {
        World::run(seed, async |world| {
            let script: Vec<_> = (0..25).map(|_| random_writes(&world)).collect();
            for (crash_at, lands) in (0..).flat_map(|call| [(call, false), (call, true)]) {
                let rows = MemoryBackend::default();
                let backend = FaultyBackend::new(&world, &rows);
                backend.crash_at.set(crash_at);
                backend.last_commit_lands.set(lands);
                let (mut acknowledged, mut attempted) = (Model::default(), Model::default());
                let run = async {
                    let store = open(&world, backend, TINY).await?;
                    for writes in &script {
                        apply(&mut attempted, writes);
                        commit(&store, writes).await?;
                        acknowledged = attempted.clone();
                    }
                    store.compact().await
                };
                let outcome = run.await;
                let found = contents(&open(&world, Rc::new(rows), TINY).await.unwrap()).await.unwrap();
                assert!(found == acknowledged || lands && found == attempted, "crash at call {crash_at}");
                if outcome.is_ok() {
                    assert!(crash_at > script.len());
                    break;
                }
            }
        });
    });
}

#[test]
fn connections_that_race_lose_no_update() {
    for_each_seed(20, |seed| {
        World::run(seed, async |world| {
            let rows = MemoryBackend::default();
            let worker = async |store: Store| {
                for _ in 0..25 {
                    let increment = store.write(Durability::Strict, |transaction| {
                        let count = Scan::new(TABLES[0], KeyRange::ALL).all(transaction)?.len();
                        transaction.put(
                            TABLES[0],
                            count.to_string().into(),
                            vec![0; world.below(150)].into(),
                        );
                        Ok(())
                    });
                    increment.await?;
                    if world.percent(5) {
                        store.compact().await?;
                    }
                    contents(&store).await?;
                }
                Ok(())
            };
            let mut workers: Vec<LocalFuture<Result<()>>> = Vec::new();
            for _ in 0..3 {
                let store = open(&world, FaultyBackend::new(&world, &rows), TINY).await.unwrap();
                workers.extend([store.clone(), store].map(|store| Box::pin(worker(store)) as LocalFuture<_>));
            }
            all(workers).await.unwrap();
            assert_eq!(
                contents(&open(&world, Rc::new(rows), TINY).await.unwrap()).await.unwrap()[0].len(),
                150
            );
        });
    });
}

#[test]
fn concurrent_writes_share_a_commit_and_a_failed_one_leaves_nothing() {
    World::run(0, async |world| {
        let backend = FaultyBackend::new(&world, &MemoryBackend::default());
        let store = open(&world, backend.clone(), Tuning::default()).await.unwrap();
        let calls = backend.calls.get();
        let write = |number: u8| -> LocalFuture<Result<bool>> {
            let write = store.write(Durability::Strict, move |transaction| {
                transaction.put(TABLES[0], vec![number].into(), Bytes::new());
                if number == 7 { Err(ErrorKind::Conflict.because("")) } else { Ok(()) }
            });
            Box::pin(async { Ok(write.await.is_ok()) })
        };
        let succeeded = all((0..20).map(write).collect()).await.unwrap();
        assert_eq!(succeeded.iter().position(|succeeded| !succeeded), Some(7));
        assert_eq!(backend.calls.get() - calls, 1);
        assert_eq!(contents(&store).await.unwrap()[0].len(), 19);
    });
}

#[test]
fn random_keys_cost_little_to_write_and_opening_reads_little() {
    World::run(0, async |world| {
        let rows = MemoryBackend::default();
        let backend = FaultyBackend::new(&world, &rows);
        let store = open(&world, backend.clone(), Tuning::default()).await.unwrap();
        for _ in 0..100 {
            let put =
                |_| Write::Put(1, format!("{:032}", world.below(usize::MAX)).into(), vec![1; 400].into());
            commit(&store, &(0..1000).map(put).collect::<Vec<_>>()).await.unwrap();
        }
        let data = 100_000 * 432;
        assert!(backend.bytes_written.get() < 5 * data, "wrote {} bytes", backend.bytes_written.get());
        assert!(stored_bytes(&rows) < data * 5 / 4);
        assert!(
            rows.rows().borrow().len() < 2500
                && rows
                    .rows()
                    .borrow()
                    .iter()
                    .all(|&(number, ref row)| row.len() < 64 << 10 || number >= END_OF_PAGES)
        );

        let backend = FaultyBackend::new(&world, &rows);
        open(&world, backend.clone(), Tuning::default()).await.unwrap();
        assert_eq!(backend.calls.get(), 1);
        assert!(backend.bytes_read.get() < 8 << 10);
    });
}

#[test]
fn a_damaged_or_missing_row_is_an_error_and_never_a_wrong_answer() {
    for_each_seed(300, |seed| {
        World::run(seed, async |world| {
            let (rows, mut model) = (MemoryBackend::default(), Model::default());
            let store = open(&world, Rc::new(rows.clone()), TINY).await.unwrap();
            for _ in 0..12 {
                let writes = random_writes(&world);
                commit(&store, &writes).await.unwrap();
                apply(&mut model, &writes);
            }
            let number = *world.pick(&rows.rows().borrow().keys().copied().collect::<Vec<_>>());
            let mut row = rows.rows().borrow_mut().remove(&number).unwrap().to_vec();
            let place = world.below(row.len());
            match world.below(3) {
                0 => row[place] ^= 1 << world.below(8),
                1 => row.truncate(place),
                // Without the last log row, the database is whole as of the commit before.
                _ if rows.rows().borrow().keys().all(|&other| other < number) => row.push(0),
                _ => row.clear(),
            }
            rows.rows().borrow_mut().extend((!row.is_empty()).then(|| (number, row.into())));
            match async { contents(&open(&world, Rc::new(rows), TINY).await?).await }.await {
                // The row was garbage.
                Ok(found) => assert_eq!(found, model),
                Err(error) => assert!(
                    matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::UnsupportedFormat),
                    "{error}"
                ),
            }
        });
    });
}

#[test]
fn a_newer_format_is_refused_untouched() {
    World::run(0, async |world| {
        let rows = MemoryBackend::default();
        let head = Bytes::from_static(b"settee\x03whatever comes next");
        rows.rows().borrow_mut().insert(0, head.clone());
        let error = open(&world, Rc::new(rows.clone()), TINY).await.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::UnsupportedFormat);
        assert_eq!(rows.rows().borrow().values().collect::<Vec<_>>(), [&head]);
    });
}

#[test]
fn the_first_commit_raises_the_format_and_a_crash_leaves_all_of_it_or_none() {
    const FORMAT_BYTE: usize = "settee".len();
    for_each_seed(60, |seed| {
        World::run(seed, async |world| {
            let (rows, mut before) = (MemoryBackend::default(), Model::default());
            let store = open(&world, Rc::new(rows.clone()), TINY).await.unwrap();
            for writes in (0..world.below(12)).map(|_| random_writes(&world)) {
                apply(&mut before, &writes);
                commit(&store, &writes).await.unwrap();
            }
            let mut head = rows.rows().borrow()[&0].to_vec();
            head[FORMAT_BYTE] = 1;
            head.truncate(head.len() - 8);
            head.extend(xxh64(&head, 0).to_be_bytes());
            rows.rows().borrow_mut().insert(0, head.into());
            let format = || rows.rows().borrow()[&0][FORMAT_BYTE];

            let backend = FaultyBackend::new(&world, &rows);
            let store = open(&world, backend.clone(), TINY).await.unwrap();
            let other_tab = open(&world, Rc::new(rows.clone()), TINY).await.unwrap();
            assert_eq!((contents(&store).await.unwrap(), format()), (before.clone(), 1));
            backend.crash_at.set(backend.calls.get() + world.below(3));
            backend.last_commit_lands.set(world.percent(50));
            let (mut writes, mut after) = (random_writes(&world), before.clone());
            writes.push(Write::Put(0, "new".into(), "value".into()));
            apply(&mut after, &writes);
            let is_acknowledged = commit(&store, &writes).await.is_ok();

            let found = contents(&open(&world, Rc::new(rows.clone()), TINY).await.unwrap()).await.unwrap();
            assert!(
                (&found, format()) == (&after, 2)
                    || (&found, format(), is_acknowledged) == (&before, 1, false)
            );
            commit(&other_tab, &writes).await.unwrap();
            assert_eq!((contents(&other_tab).await.unwrap(), format()), (after, 2));
        });
    });
}

#[test]
fn a_database_that_was_replaced_is_reported_and_not_written_to() {
    World::run(0, async |world| {
        let rows = MemoryBackend::default();
        let old = open(&world, Rc::new(rows.clone()), TINY).await.unwrap();
        commit(&old, &random_writes(&world)).await.unwrap();
        rows.destroy().await.unwrap();
        let new = open(&world, Rc::new(rows), TINY).await.unwrap();
        assert_eq!(commit(&old, &random_writes(&world)).await.unwrap_err().kind(), ErrorKind::Deleted);
        new.invalidate();
        assert_eq!(contents(&new).await.unwrap(), Model::default());
    });
}

#[test]
fn notes_outlast_a_full_quota_until_a_commit_carries_them_or_another_tab_writes() {
    World::run(0, async |world| {
        let rows = MemoryBackend::default();
        let disk = FaultyBackend::new(&world, &rows);
        let (store, tab) = (
            open(&world, disk.clone(), TINY).await.unwrap(),
            open(&world, Rc::new(rows), TINY).await.unwrap(),
        );
        let put = |key: &'static str| [Write::Put(0, key.into(), Bytes::new())];
        let note = async |key: &'static str| {
            let note = store.note(Durability::Relaxed, |transaction| {
                transaction.put(TABLES[0], key.into(), Bytes::new());
                Ok(())
            });
            note.await
        };
        let keys = async |store: &Store| {
            store.invalidate();
            contents(store).await.unwrap()[0].keys().cloned().collect::<Vec<_>>()
        };

        disk.quota.set(0);
        let (noted, written) = zip(note("a"), commit(&store, &put("b"))).await;
        assert_eq!((noted, written.unwrap_err().kind()), (Ok(()), ErrorKind::QuotaExceeded));
        assert_eq!((keys(&store).await, keys(&tab).await), (vec!["a".into()], vec![]));
        disk.quota.set(usize::MAX);
        commit(&store, &put("c")).await.unwrap();
        assert_eq!((keys(&tab).await, store.lost_notes()), (vec!["a".into(), "c".into()], 0));

        disk.quota.set(0);
        note("d").await.unwrap();
        commit(&tab, &put("e")).await.unwrap();
        assert_eq!((keys(&store).await, store.lost_notes()), (keys(&tab).await, 1));
    });
}

#[test]
fn a_report_covers_every_key_whose_value_has_changed() {
    for_each_seed(10, |seed| {
        World::run(seed, async move |world| {
            let rows = MemoryBackend::default();
            let disk = FaultyBackend::new(&world, &rows);
            let tuning = if seed % 2 == 0 { TINY } else { Tuning::default() };
            let store = open(&world, disk.clone(), tuning).await.unwrap();
            let tab = open(&world, Rc::new(rows), tuning).await.unwrap();
            store.set_reporting(true);
            let (mut before, mut exact) = (Model::default(), 0);
            for _ in 0..80 {
                // Many batches together have more keys than a report has spans.
                let batches = if world.percent(10) { 150 } else { 1 };
                let mut writes: Vec<_> = (0..batches).flat_map(|_| random_writes(&world)).collect();
                writes.retain(|write| batches == 1 || !matches!(write, Write::Clear(_)));
                match world.below(5) {
                    0 | 1 => commit(&tab, &writes).await.unwrap(),
                    2 => {
                        let key = random_key(&world);
                        disk.quota.set(0);
                        let note = store.note(Durability::Relaxed, |transaction| {
                            transaction.put(TABLES[0], key.clone(), "note".into());
                            Ok(())
                        });
                        note.await.unwrap();
                        disk.quota.set(usize::MAX);
                    }
                    _ => commit(&store, &writes).await.unwrap(),
                }
                if world.percent(30) {
                    continue;
                }
                store.invalidate();
                let after = contents(&store).await.unwrap();
                let before = std::mem::replace(&mut before, after.clone());
                let Some(spans) = store.take_report().into_spans() else { continue };
                exact += 1;
                for ((table, before), after) in TABLES.into_iter().zip(&before).zip(&after) {
                    for key in
                        before.keys().chain(after.keys()).filter(|key| before.get(*key) != after.get(*key))
                    {
                        let covers = |[first, last]: &[Bytes; 2]| (first..=last).contains(&key);
                        assert!(
                            spans
                                .iter()
                                .any(|span| span.table == table && span.keys.as_ref().is_none_or(covers))
                        );
                    }
                }
            }
            assert!(exact > 10, "Reports of everything prove nothing.");
        })
    });
}
