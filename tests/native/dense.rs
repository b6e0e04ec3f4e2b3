//! Dense packs: they lose nothing, typing costs its letters, and no bytes can do harm.

use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use miniz_oxide::{deflate, inflate};
use serde_json::{Value, json};
use settee::codec::Encoder;
use settee::crdt::format::{Action, Anchor, Change, Flaw, Op, Segment, Side, dense, series};
use settee::json::{Json, Members, ObjectWriter};

use crate::fold::wild_changes;
use crate::support::device::Device;
use crate::support::memory::allocating;
use crate::support::{World, for_each_seed};

/// As `docs/internals/merge-format.md` states it.
const MAX_MEMORY: usize = 96 << 20;

pub fn pack(changes: &[Rc<Change>]) -> Value {
    let mut record = ObjectWriter::default();
    dense::write(changes, record.number("settee", 2)).unwrap();
    serde_json::from_str(&record.finish()).unwrap()
}

fn unpack(record: &Value) -> Result<Vec<Rc<Change>>, Flaw> {
    let text = record.to_string();
    let (changes, memory) = allocating(|| dense::read(&Members::parse(&text).unwrap()));
    assert!(memory < MAX_MEMORY, "{memory} bytes");
    if let Some(digest) = dense::Digest::read(&Members::parse(&text).unwrap()) {
        let changes = changes.as_ref().unwrap();
        let size: usize = changes.iter().map(|change| change.size() + 1).sum();
        assert_eq!((digest.changes, digest.size), (changes.len() as u64, size));
        assert_eq!(digest.last_id, changes[changes.len() - 1].id);
    }
    changes
}

pub fn parsed(change: &Value) -> Rc<Change> {
    Rc::new(Change::parse(change.to_string().into()).unwrap())
}

fn values(changes: &[Rc<Change>]) -> Vec<Value> {
    changes.iter().map(|change| serde_json::from_str(change.text()).unwrap()).collect()
}

fn with_body(record: &Value, body: &[u8]) -> Value {
    let mut record = record.clone();
    record["dense"] = BASE64_STANDARD.encode(deflate::compress_to_vec_zlib(body, 6)).into();
    record
}

/// Keystrokes in bursts: forwards, backspacing, and somewhere else.
fn typing(world: &World, count: u32, letters: &[&str], meta: Option<&str>) -> Vec<Rc<Change>> {
    let (mut runs, mut at, mut is_deleting) = (0, 1_800_000_000_000, false);
    let (mut caret, mut side) = (0, Side::After);
    let run = |count| series::join("runsStem", count);
    let id = |count| series::join("aWritersStem14", count);
    let keystroke = |index| {
        if world.percent(4) {
            (is_deleting, side) = (world.percent(30), Side::Before);
            caret = if world.percent(50) { caret } else { world.below(runs as usize + 1) as u32 };
        }
        let action = if is_deleting && caret > 0 {
            caret -= 1;
            Action::Cut { run: run(caret + 1), from: 0, to: 1 }
        } else {
            let anchor =
                Anchor { side: std::mem::replace(&mut side, Side::After), run: run(caret), offset: 0 };
            runs += 1;
            caret = runs;
            Action::Insert { run: run(runs), anchor: Some(anchor), text: world.pick(letters).to_string() }
        };
        at += world.below(2) as u64;
        let ops = vec![Op { path: vec![Segment::Member("body".into())], action, note: None }];
        let meta = meta.map(|meta| Json::parse(meta).unwrap());
        Rc::new(Change::new(id(index + 1), vec![id(index)], at, meta, ops))
    };
    (0..count).map(keystroke).collect()
}

/// Typing, and changes of every other kind, some with members from a later version.
fn assorted(world: &World) -> Vec<Rc<Change>> {
    let meta = *world.pick(&[None, Some("null"), Some(r#"{"by":"é\n"}"#)]);
    let mut changes = typing(world, world.below(40) as u32, &["a", "\"", "\n", "\0", "😀", "a paste"], meta);
    for mut change in wild_changes(world, false) {
        match world.below(12) {
            0 => change["later"] = json!({ "path": [1] }),
            1 => change["meta"] = json!([u64::MAX, 1.0, 1e300]),
            2 => change["at"] = json!((1_u64 << 48) - 1),
            3 => {
                change["parents"].as_array_mut().unwrap().push(json!("format-3"));
                change["ops"].as_array_mut().unwrap().push(json!({ "op": "later" }));
            }
            _ => {}
        }
        let mut change = parsed(&change);
        if world.percent(50) {
            let Change { id, parents, at, meta, ops, .. } = &*change;
            change = Rc::new(Change::new(id.clone(), parents.clone(), *at, meta.clone(), ops.clone()));
        }
        changes.insert(world.below(changes.len() + 1), change);
    }
    changes
}

#[test]
fn every_change_comes_back_as_it_was() {
    for_each_seed(500, |seed| {
        World::run(seed, async |world| {
            let changes = assorted(&world);
            let read = unpack(&pack(&changes)).unwrap();
            // The second time, they are packed without their text.
            let again = unpack(&pack(&read)).unwrap();
            assert_eq!((values(&read), values(&again)), (values(&changes), values(&changes)));
            for (read, change) in read.iter().zip(&changes) {
                assert!(
                    read.ops == change.ops && read.cancels == change.cancels && read.format == change.format
                );
                assert_eq!(read.size(), read.text().len());
            }
        });
    });
}

#[test]
fn a_keystroke_costs_less_than_two_bytes_and_a_half() {
    World::run(0, async |world| {
        let letters: Vec<&str> = "eeeettttaaaooiinnsshrdlcumw     ".split_inclusive(|_| true).collect();
        let size = pack(&typing(&world, 1100, &letters, Some(r#"{"device":"phone"}"#))).to_string().len();
        assert!(size < 2750, "{size} bytes");
    });
}

#[test]
fn damage_is_reported_or_gives_changes_that_plain_json_could_hold() {
    for_each_seed(300, |seed| {
        World::run(seed, async |world| {
            let only_typing = typing(&world, 40, &["a", "\"", "😀"], None);
            let record = pack(&if world.percent(30) { only_typing } else { assorted(&world) });
            let deflated = BASE64_STANDARD.decode(record["dense"].as_str().unwrap()).unwrap();
            let body = inflate::decompress_to_vec_zlib(&deflated).unwrap();
            let damage = |mut bytes: Vec<u8>| {
                for _ in 0..=world.below(3) {
                    let place = world.below(bytes.len());
                    match world.below(8) {
                        0 => bytes.truncate(place + 1),
                        1 => bytes.insert(place, world.below(256) as u8),
                        2 => bytes[place..].iter_mut().take(world.below(10)).for_each(|byte| *byte = 0xff),
                        3 | 4 => bytes[place] = world.below(6) as u8,
                        _ => bytes[place] ^= 1 << world.below(8),
                    }
                }
                bytes
            };
            for _ in 0..60 {
                let mut damaged = record.clone();
                match world.below(10) {
                    0 => damaged["dense"] = BASE64_STANDARD.encode(damage(deflated.clone())).into(),
                    1 => {
                        let tables = [json!(null), json!([]), json!([[]]), json!([[["k"]], 1]), json!(["a"])];
                        damaged[*world.pick(&dense::MEMBERS)] = world.pick(&tables).clone();
                    }
                    _ => damaged = with_body(&record, &damage(body.clone())),
                }
                for change in unpack(&damaged).unwrap_or_default() {
                    let plain = Change::parse(change.text().to_owned().into()).unwrap();
                    assert!(plain.equals_but_for_trims(&change) && plain.size() == change.size());
                }
            }
        });
    });
}

/// A body whose first change is `first`, and whose second row is repeated without end.
fn endless(first: &[u8], row: &[u8], strings: &[&str]) -> Vec<u8> {
    let (mut rows, mut column) = (Encoder::default(), Encoder::default());
    rows.count(1).raw(first).count(u32::MAX as usize).raw(row);
    strings.iter().for_each(|text| _ = column.text(text));
    let mut body = Encoder::default();
    body.bytes(rows.written()).bytes(&[0; 100_000]).bytes(column.written()).text("").written().to_vec()
}

#[test]
fn a_pack_that_expands_hugely_is_kept_and_reported() {
    // No JSON takes more memory for its size.
    let nested = vec![(0..60).fold(json!(0), |inner, _| json!([inner])); 4200];
    let tables = json!({ "settee": 2, "paths": [vec![""; 48]], "metas": [nested] });
    let (first, ids) = ([1, 0, 0, 0, 0], ["stemAAAA", "runsAAAA"]);
    let many_cuts =
        [&[0, 2, 0, 0, 0, 0xff, 0xff, 0x7f, 1, 1, 1, 0, 0][..], &[1, 1, 0, 0, 0, 0].repeat(50_000)];
    let bombs = [
        vec![0; 100 << 20],
        endless(&first, &[0, 2, 0, 0, 0, 0], &ids),
        endless(&first, &[0, 2, 0, 1, 0, 0], &ids),
        endless(&first, &many_cuts.concat(), &ids),
    ];
    World::run(0, async move |world| {
        let device = Device::new(&world, &json!({})).await;
        for (index, bomb) in bombs.iter().enumerate() {
            let mut record = with_body(&tables, bomb);
            assert_eq!(unpack(&record).unwrap_err(), "its dense pack expands to more than 512 kB");
            record["_id"] = json!(format!("~:notes:x:{index:032x}"));
            record["_rev"] = json!(format!("1-{index:032x}"));
            device.write(&json!([record]), false).await.unwrap();
        }
        let (_, reports) = device.list(|_| Ok(device.database.items.problems())).await.unwrap();
        assert_eq!(reports.len(), bombs.len());
    });
}

#[test]
fn the_body_cannot_hide_a_path_or_meta_from_the_tables() {
    let read = |row: &[u8], text: &str| {
        let (mut strings, mut body) = (Encoder::default(), Encoder::default());
        body.bytes(row).bytes(&[0]).bytes(strings.text("id").text(text).written()).text("");
        unpack(&with_body(&json!({ "paths": [["open"]], "metas": [] }), body.written())).is_ok()
    };
    let (with_op, with_others) = ([1, 1, 0, 0, 0, 1, 0, 1], [1, 1, 0, 0, 1, 0]);
    assert!(read(&with_op, r#"{"op":"del"}"#) && read(&with_others, r#"{"later":1}"#));
    assert!(!read(&with_op, r#"{"op":"del","p\u0061th":["locked"]}"#));
    assert!(!read(&with_others, r#"{"meta":"admin"}"#));
    assert!(!read(&with_others, r#"{"ops":[{"op":"del","path":[]}]}"#));
}
