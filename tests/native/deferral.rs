//! Writes that wait in memory for the next commit.

use std::rc::Rc;

use bytes::Bytes;
use settee::store::{Durability, KeyRange, MemoryBackend, Scan, Store, Table, Tuning};

use crate::support::{FaultyBackend, World};

const TABLE: Table = Table::plain(1);

async fn write(store: &Store, key: &'static str, is_deferrable: bool) {
    let write = store.note(Durability::Relaxed, |transaction| {
        transaction.put(TABLE, key.into(), Bytes::new());
        if is_deferrable {
            transaction.allow_deferral();
        }
        Ok(())
    });
    write.await.unwrap();
}

async fn keys(store: &Store) -> Vec<Bytes> {
    store.invalidate();
    let entries = store.read(|snapshot| Scan::new(TABLE, KeyRange::ALL).all(snapshot)).await.unwrap();
    entries.into_iter().map(|(key, _)| key).collect()
}

#[test]
fn a_deferred_write_costs_no_commit_and_is_carried_by_the_next_or_voided_by_another_tabs() {
    World::run(0, async |world| {
        let rows = MemoryBackend::default();
        let disk = FaultyBackend::new(&world, &rows);
        let open = |backend| Store::open(backend, world.host(0), Rc::new(<[u8]>::cmp), Tuning::default());
        let (store, tab) = (open(disk.clone()).await.unwrap(), open(Rc::new(rows.clone())).await.unwrap());

        let calls = disk.calls.get();
        write(&store, "a", true).await;
        assert_eq!(disk.calls.get(), calls);
        assert_eq!((keys(&store).await, keys(&tab).await), (vec!["a".into()], vec![]));
        write(&store, "b", false).await;
        assert_eq!(keys(&tab).await, ["a", "b"]);

        futures_lite::future::zip(write(&store, "c", true), write(&store, "d", false)).await;
        assert_eq!(keys(&tab).await, ["a", "b", "c", "d"]);

        write(&store, "e", true).await;
        write(&tab, "f", false).await;
        assert_eq!(keys(&store).await, ["a", "b", "c", "d", "f"]);
        assert_eq!((store.lost_notes(), store.has_unsaved_notes()), (0, false));
    });
}
