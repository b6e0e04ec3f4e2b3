//! A device that takes in many dense packs at once must end as one that read every change.

use std::rc::Rc;

use serde_json::{Value, json};
use settee::crdt::format::{Change, series};
use settee::database::Database;
use settee::items::{SealLimits, info};

use crate::dense::{pack, parsed};
use crate::fold::{format_parent, wild_op};
use crate::support::device::{COLLECTION, Device, item_id};
use crate::support::edits::Editor;
use crate::support::memory::allocated;
use crate::support::slow_fold::{members, slow_fold};
use crate::support::{World, for_each_seed};

fn record(world: &World, changes: &[Rc<Change>]) -> Value {
    let (mut record, name) = (pack(changes), format!("{:032x}", world.below(usize::MAX)));
    (record["_id"], record["_rev"]) = (json!(format!("~:{COLLECTION}:x:{name}")), json!(format!("1-{name}")));
    record
}

/// One person's typing, which anchors each letter where the tree has no say, as a real writer does.
async fn typed(world: &World, count: usize) -> Vec<Value> {
    let device = Device::new(world, &json!({})).await;
    device.edit("x", json!({ "action": "create", "value": { "body": "" } })).await.unwrap();
    let (mut caret, mut length, mut is_deleting) = (0, 0, false);
    for _ in 0..count {
        if world.percent(12) {
            (caret, is_deleting) = (world.below(length + 1), world.percent(35));
        }
        let deleted = usize::from(is_deleting && caret > 0);
        let text = if deleted > 0 { "" } else { world.pick(&["a", "b", "c", "é", "\"", " ", "d", "\n"]) };
        caret -= deleted;
        let splice = json!({ "action": "splice", "path": ["body"], "index": caret, "deleteCount": deleted, "text": text });
        device.edit("x", splice).await.unwrap();
        (caret, length) = (caret + 1 - deleted, length + 1 - 2 * deleted);
    }
    device.view("x").await.unwrap().history
}

/// Makes a change into one that no honest writer would make, which still follows the one before.
fn forge(world: &World, changes: &mut [Value], at: usize) {
    let run = changes
        .iter()
        .rev()
        .skip(world.below(changes.len()))
        .find_map(|change| change["ops"][0]["run"].as_str());
    let run = json!(run.unwrap_or("none"));
    let op = match world.below(5) {
        0 => json!({ "op": "cut", "path": ["body"], "run": run, "from": 0, "to": 1 }),
        1 => json!({ "op": "ins", "path": ["body"], "run": run, "text": "twice" }),
        2 => wild_op(world, &Editor::new(world)),
        _ => {
            let (id, side) =
                (series::join(world.pick(&["--", "zz"]), at as u32), world.pick(&["after", "before"]));
            json!({ "op": "ins", "path": ["body"], "run": *id, "text": "!", *side: [run, 0] })
        }
    };
    changes[at]["parents"]
        .as_array_mut()
        .unwrap()
        .extend(format_parent(std::slice::from_ref(&op)).map(Value::from));
    changes[at]["ops"].as_array_mut().unwrap().push(op);
}

#[test]
fn packs_in_any_batches_give_the_slow_fold_and_so_does_what_follows() {
    for_each_seed(120, |seed| {
        World::run(seed, async |world| {
            let mut changes = typed(&world, 150).await;
            for _ in 0..world.below(5).saturating_sub(2) {
                let at = world.below(changes.len());
                forge(&world, &mut changes, at);
            }
            changes
                .iter_mut()
                .filter(|_| world.percent(5))
                .for_each(|change| change["at"] = json!(world.below(999)));
            let parsed_changes: Vec<_> = changes.iter().map(parsed).collect();
            let mut records: Vec<_> =
                parsed_changes.chunks(world.below(20) + 5).map(|pack| record(&world, pack)).collect();
            for _ in 0..world.below(4) {
                let place = world.below(records.len() - 1);
                records.swap(place, place + 1);
            }
            let device = Device::new(&world, &json!({})).await;
            for batch in records.chunks(world.below(12) + 4) {
                device.write(&json!(batch), false).await.unwrap();
                device.database.items.clear_cache();
            }
            let expect = async |changes: &[Value]| {
                assert_eq!(members(&device.item("x", None).await.unwrap()), slow_fold(changes).value);
                assert_eq!(device.database.check().await.unwrap(), [""; 0]);
            };
            let Database { store, items, .. } = &*device.database;
            let info = store.read(|snapshot| info::read(items, snapshot, &[item_id("x")])).await.unwrap();
            let info: Value = serde_json::from_str(&info[0].as_ref().unwrap().to_json().unwrap()).unwrap();
            let times: Vec<_> = changes.iter().map(|change| &change["at"]).filter(|&at| at != 0).collect();
            assert_eq!(info, json!({ "createdAt": times[0], "updatedAt": times[times.len() - 1] }));
            expect(&changes).await;

            // Which of two concurrent values wins shows whether the ranks are right.
            let last = changes[changes.len() - 1].clone();
            for (id, parent) in
                [("left", &last), ("right", &changes[changes.len() - 2 - world.below(30)].clone())]
            {
                let at = last["at"].as_u64().unwrap() + world.below(160) as u64;
                let ops = json!([{ "op": "set", "path": ["side"], "value": id }]);
                changes.push(json!({ "id": id, "parents": [parent["id"]], "at": at, "ops": ops }));
                device
                    .write(&json!([record(&world, &[parsed(&changes[changes.len() - 1])])]), false)
                    .await
                    .unwrap();
                expect(&changes).await;
            }
            assert_eq!(device.view("x").await.unwrap().history.len(), changes.len());
        });
    });
}

#[test]
fn packs_that_arrive_together_are_sealed_for_less_than_it_takes_to_read_them() {
    World::run(0, async |world| {
        let changes: Vec<_> = typed(&world, 3000).await.iter().map(parsed).collect();
        let records: Vec<_> = changes.chunks(201).map(|pack| record(&world, pack)).collect();
        let bytes_to_take = async |least_sealed: usize| {
            let (device, start) = (Device::new(&world, &json!({})).await, allocated());
            device.database.items.seal_limits.set(SealLimits { changes: least_sealed, lag: 1 });
            device.write(&json!(records), false).await.unwrap();
            (allocated() - start, device.sealed_records("x").await)
        };
        let ((skimmed, sealed), (in_full, _)) = (bytes_to_take(2000).await, bytes_to_take(1 << 20).await);
        assert_eq!(sealed, records.len() - 1);
        assert!(skimmed < in_full, "{skimmed} bytes against {in_full}");
    });
}
