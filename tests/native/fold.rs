//! The fold and the record reader, given records that no honest writer would make.

use serde_json::{Value, json};
use settee::crdt::format::{Name, series};

use crate::support::device::{COLLECTION, Device};
use crate::support::edits::{Editor, rule_sets};
use crate::support::slow_fold::{id_of, members, ready_changes, slow_fold};
use crate::support::{World, for_each_seed};

fn record(world: &World, item: &str, changes: &[Value]) -> Value {
    let name = format!("{:032x}", world.below(usize::MAX));
    json!({ "_id": format!("~:{COLLECTION}:{item}:{name}"), "_rev": format!("1-{name}"), "settee": 1, "changes": changes })
}

/// Draws from so few names that runs repeat, anchors dangle and kinds clash.
pub fn wild_op(world: &World, editor: &Editor) -> Value {
    let mut path = vec![json!(world.pick(&["a", "a", "b"]))];
    path.extend(
        (0..world.below(5).saturating_sub(2))
            .map(|_| world.pick(&[json!("a"), json!(["k"]), json!(["l"])]).clone()),
    );
    let run = || world.pick(&["p", "q", "r", "s", "t", "u"]);
    let mut op = match world.below(14) {
        0 | 1 => json!({ "op": "set", "value": editor.any_value(1) }),
        2 if world.percent(40) => {
            let whole = world.below(9);
            json!({ "op": "inc", "by": whole + 1, "decimal": format!("{whole}.{}", world.below(99) + 1) })
        }
        2 => json!({ "op": "inc", "by": world.below(9) }),
        3 => json!({ "op": "inc", "by": world.below(9), "once": run() }),
        4 => json!({ "op": "del" }),
        5 => json!({ "op": "make", "kind": world.pick(&["object", "array", "text"]) }),
        6..=9 => {
            json!({ "op": "ins", "run": run(), "text": editor.fresh_text().repeat(if world.percent(2) { 150 } else { 1 }) })
        }
        10 => json!({ "op": "cut", "run": run(), "from": world.below(2), "to": world.below(3) + 1 }),
        11 | 12 => {
            json!({ "op": "place", "run": run(), "keys": world.pick(&[json!(["k"]), json!(["l", "k"]), json!(["l"])]) })
        }
        _ => {
            return world
                .pick(&[json!({ "op": "del", "path": [] }), json!({ "op": "event", "path": [], "value": 1 })])
                .clone();
        }
    };
    op["path"] = path.into();
    match world.below(8) {
        0 => op["step"] = json!(0.5),
        1 => op["copy"] = json!([run(), world.below(3)]),
        _ => {}
    }
    if world.percent(80) {
        op[*world.pick(&["after", "before"])] = json!([run(), world.below(3)]);
    }
    op
}

pub fn format_parent(ops: &[Value]) -> Option<String> {
    ops.iter().any(|op| op["decimal"].is_string()).then(|| "format-2".to_owned())
}

/// With `is_forged`, ids repeat and parents may be missing or go round in circles.
pub fn wild_changes(world: &World, is_forged: bool) -> Vec<Value> {
    let (editor, count) = (Editor::new(world), world.below(24) + 1);
    let change = |index: usize| {
        let reach = if is_forged && world.percent(8) { count + 1 } else { index };
        let mut parents: Vec<String> =
            (0..world.below(3).min(reach)).map(|_| format!("c{}", world.below(reach))).collect();
        let id = format!("c{}", if is_forged && world.percent(10) { world.below(count) } else { index });
        let cancels = world.percent(15).then(|| format!("c{}", world.below(count)));
        let ops: Vec<Value> = (0..world.below(5)).map(|_| wild_op(world, &editor)).collect();
        parents.extend(format_parent(&ops));
        json!({ "id": id, "parents": parents, "cancels": cancels, "at": world.below(12), "ops": ops })
    };
    (0..count).map(change).collect()
}

/// Every change at least once, in records that overlap, in no order.
fn scatter(world: &World, changes: &[Value]) -> Vec<Value> {
    let pack = |change: &Value| {
        let mut pack = vec![change.clone()];
        for extra in (0..world.below(6).saturating_sub(3)).map(|_| world.pick(changes)) {
            pack.extend(pack.iter().all(|held| held["id"] != extra["id"]).then(|| extra.clone()));
        }
        record(world, "x", &pack)
    };
    let mut records: Vec<Value> = changes.iter().map(pack).collect();
    world.random.borrow_mut().shuffle(&mut records);
    records
}

fn ready(records: &[Value]) -> Vec<Value> {
    let mut records: Vec<&Value> = records.iter().collect();
    records.sort_by_key(|record| record["_id"].as_str());
    ready_changes(&records)
}

#[test]
fn any_order_and_packing_gives_the_slow_fold_at_every_step() {
    for_each_seed(400, |seed| {
        World::run(seed, async |world| {
            let records = scatter(&world, &wild_changes(&world, world.percent(40)));
            let device = Device::new(&world, &json!({})).await;
            for (count, record) in records.iter().enumerate() {
                device.write(&json!([record]), false).await.unwrap();
                device.view("x").await.unwrap().assert_is_fold_of(&ready(&records[..=count]));
            }
            device.database.items.clear_cache();
            device.view("x").await.unwrap().assert_is_fold_of(&ready(&records));
        });
    });
}

#[test]
fn a_sealed_fold_gives_the_slow_fold_whatever_follows_it() {
    for_each_seed(150, |seed| {
        World::run(seed, async |world| {
            let (device, editor) = (Device::new(&world, &json!({})).await, Editor::new(&world));
            let (mut records, mut sealed_steps) = (Vec::new(), 0);
            for index in 0..40_usize {
                // Mostly one line of descent, with ids that count up, as keystrokes have.
                let parent = index.checked_sub(if world.percent(8) { 2 } else { 1 });
                let mut ops: Vec<Value> = (0..world.below(3)).map(|_| wild_op(&world, &editor)).collect();
                let key = |count: usize| series::join("k", count as u32).to_string();
                let (anchor, side) =
                    (json!([key(index - world.below(4).min(index)), 0]), world.pick(&["after", "before"]));
                ops.push(match world.below(5) {
                    0 => json!({ "op": "cut", "path": ["t"], "run": anchor[0], "from": 0, "to": 2 }),
                    _ => json!({ "op": "ins", "path": ["t"], "run": key(index), "text": index.to_string()[..1], *side: anchor }),
                });
                let parents: Vec<_> = parent
                    .into_iter()
                    .chain(index.checked_sub(2))
                    .map(|parent| format!("c{parent}"))
                    .chain(format_parent(&ops))
                    .collect();
                // Now and then a forger takes the id of an earlier change.
                let id =
                    format!("c{}", if index > 30 && world.percent(3) { world.below(index) } else { index });
                let change = json!({ "id": id, "parents": parents, "at": world.below(50), "ops": ops });
                records.push(record(&world, "x", &[change]));
                device.write(&json!(records[index..]), false).await.unwrap();
                device.database.items.clear_cache();
                sealed_steps += usize::from(device.sealed_records("x").await > 0);
                assert_eq!(
                    members(&device.item("x", None).await.unwrap()),
                    slow_fold(&ready(&records)).value
                );
                assert_eq!(device.database.check().await.unwrap(), [""; 0]);
            }
            assert!(sealed_steps > 0);
        });
    });
}

#[test]
fn every_past_version_reads_as_the_fold_of_its_ancestors() {
    for_each_seed(150, |seed| {
        World::run(seed, async |world| {
            let changes = wild_changes(&world, false);
            let device = Device::new(&world, &json!({})).await;
            device.write(&json!(scatter(&world, &changes)), false).await.unwrap();
            for _ in 0..12 {
                let heads = [id_of(world.pick(&changes)), id_of(world.pick(&changes))];
                let mut past: Vec<Value> = Vec::new();
                for change in changes.iter().rev() {
                    let is_parent =
                        past.iter().any(|child| child["parents"].as_array().unwrap().contains(&change["id"]));
                    past.extend((is_parent || heads.contains(&id_of(change))).then(|| change.clone()));
                }
                assert_eq!(
                    members(&device.item("x", Some(&heads.map(Name::from))).await.unwrap()),
                    slow_fold(&past).value
                );
            }
        });
    });
}

#[test]
fn a_write_on_top_of_anything_reads_back_and_cancels() {
    for_each_seed(400, |seed| {
        World::run(seed, async |world| {
            let rule = world
                .pick(&[
                    json!({}),
                    json!(["text"]),
                    json!(["counter"]),
                    json!(["value"]),
                    json!(["each", ["text"]]),
                ])
                .clone();
            let device = Device::new(&world, &json!({ "rules": { COLLECTION: { "a": rule } } })).await;
            device.write(&json!(scatter(&world, &wild_changes(&world, false))), false).await.unwrap();
            let editor = Editor::new(&world);
            for _ in 0..4 {
                let (before, value) = (
                    device.item("x", None).await.unwrap(),
                    json!({ "a": editor.any_value(3), "b": editor.any_value(2) }),
                );
                let change = device
                    .edit(
                        "x",
                        json!({ "action": if before.is_null() { "create" } else { "save" }, "value": value }),
                    )
                    .await
                    .unwrap();
                assert_eq!(members(&device.item("x", None).await.unwrap()), value);
                if let Some(change) = change.filter(|_| world.percent(50)) {
                    for _ in 0..2 {
                        device.edit("x", json!({ "action": "cancel", "change": change })).await.unwrap();
                        assert_eq!(members(&device.item("x", None).await.unwrap()), members(&before));
                    }
                }
            }
        });
    });
}

#[test]
fn cancelling_the_last_edit_gives_the_item_before_it_under_every_rule() {
    for_each_seed(200, |seed| {
        World::run(seed, async |world| {
            let device =
                Device::new(&world, &json!({ "rules": { COLLECTION: world.pick(&rule_sets()) } })).await;
            let editor = Editor::new(&world);
            let mut before = editor.first_draft();
            device.edit("x", json!({ "action": "create", "value": before })).await.unwrap();
            for _ in 0..20 {
                let mut draft = before.clone();
                editor.change(&mut draft);
                match device
                    .edit("x", json!({ "action": "save", "value": draft }))
                    .await
                    .unwrap()
                    .filter(|_| world.percent(40))
                {
                    Some(change) => {
                        _ = device.edit("x", json!({ "action": "cancel", "change": change })).await.unwrap()
                    }
                    None => before = draft,
                }
                assert_eq!(members(&device.item("x", None).await.unwrap()), before);
            }
        });
    });
}

#[test]
fn trimming_changes_neither_value_nor_conflicts_whatever_else_arrives() {
    let trimmed = std::cell::Cell::new(0);
    for_each_seed(300, |seed| {
        let count = std::rc::Rc::new(std::cell::Cell::new(0));
        let counted = count.clone();
        World::run(seed, async move |world| {
            let changes = wild_changes(&world, false);
            let (early, late) = changes.split_at(world.below(changes.len()));
            let device = Device::new(&world, &json!({})).await;
            device.write(&json!(scatter(&world, early)), false).await.unwrap();
            device.database.compact(&Default::default(), u64::MAX).await.unwrap();
            device.write(&json!(scatter(&world, late)), false).await.unwrap();
            let view = device.view("x").await.unwrap();
            view.assert_is_fold_of(&changes);
            let ops = view.history.iter().flat_map(|change| change["ops"].as_array().unwrap());
            counted.set(ops.filter(|op| op["op"] == "set" && op.get("value").is_none()).count());
        });
        trimmed.set(trimmed.get() + count.get());
    });
    assert!(trimmed.get() > 0 || std::env::var("SETTEE_SEED").is_ok(), "nothing was trimmed");
}

/// Replaces, removes or nests one part of a value.
fn damage(world: &World, value: &mut Value) {
    let junk = [
        json!(null),
        json!(-1),
        json!(1e300),
        json!(0.5),
        json!(u64::MAX),
        json!(""),
        json!("é".repeat(70)),
        json!([]),
        json!([[]]),
        json!({}),
        json!(true),
    ];
    let parts: Vec<&mut Value> = match value {
        Value::Array(parts) if !parts.is_empty() && world.percent(85) => parts.iter_mut().collect(),
        Value::Object(members) if !members.is_empty() && world.percent(10) => {
            let name = members.keys().nth(world.below(members.len())).unwrap().clone();
            return drop(members.remove(&name));
        }
        Value::Object(members) if !members.is_empty() && world.percent(90) => members.values_mut().collect(),
        _ if world.percent(10) => return (0..world.below(110)).for_each(|_| *value = json!([value.take()])),
        _ => return *value = world.pick(&junk).clone(),
    };
    let chosen = world.below(parts.len());
    damage(world, parts.into_iter().nth(chosen).unwrap());
}

#[test]
fn a_damaged_record_is_reported_never_panics_and_affects_no_other_item() {
    for_each_seed(600, |seed| {
        World::run(seed, async |world| {
            let device = Device::new(&world, &json!({})).await;
            device.edit("bystander", json!({ "action": "create", "value": { "a": 1 } })).await.unwrap();
            let mut records = scatter(&world, &wild_changes(&world, true));
            for record in records.iter_mut().filter(|_| world.percent(30)) {
                damage(
                    &world,
                    &mut record[*world.pick(&["changes", "changes", "changes", "changes", "settee"])],
                );
            }
            device.write(&json!(records), false).await.unwrap();

            let problems = device.list(|_| Ok(device.database.items.problems())).await.unwrap().1;
            records.retain(|record| {
                !problems
                    .iter()
                    .any(|problem| problem["record"] == record["_id"] && problem["kind"] == "unusable")
            });
            let view = device.view("x").await.unwrap();
            // What was not reported must be whole enough for the reference fold, which checks nothing.
            assert_eq!(
                view.item["_version"].as_array().map(|ids| json!(ids)),
                (!view.item.is_null()).then(|| json!(slow_fold(&ready(&records)).version))
            );
            for change in &view.history {
                device.edit("x", json!({ "action": "cancel", "change": change["id"] })).await.ok();
            }
            device.database.compact(&Default::default(), u64::MAX).await.unwrap();
            assert_eq!(members(&device.item("bystander", None).await.unwrap()), json!({ "a": 1 }));
        });
    });
}
