//! Edits of an item whose early history is sealed, against a plain value and against the whole fold.

use serde_json::{Value, json};
use settee::store::MemoryBackend;

use crate::support::device::Device;
use crate::support::edits::{Editor, rule_sets};
use crate::support::slow_fold::members;
use crate::support::{World, for_each_seed};

/// Makes one in the model too. It mostly goes on from the last, as typing does.
fn next_splice(world: &World, editor: &Editor, text: &mut Vec<char>, caret: &mut usize) -> Value {
    *caret = if world.percent(15) { world.below(text.len() + 1) } else { text.len().min(*caret) };
    let deleted = if world.percent(25) { (world.below(2) + 1).min(*caret) } else { 0 };
    let typed = match world.below(20) {
        _ if deleted > 0 && world.percent(80) => String::new(),
        0 => editor.fresh_text(),
        pick => ["\n", " ", "\"", "é", "a", "b"][pick.min(6) - 1].to_owned(),
    };
    let units = |letters: &[char]| letters.iter().map(|letter| letter.len_utf16()).sum::<usize>();
    let start = *caret - deleted;
    let (index, count) = (units(&text[..start]), units(&text[start..*caret]));
    text.splice(start..*caret, typed.chars());
    *caret = start + typed.chars().count();
    json!({ "action": "splice", "path": ["page", "body"], "index": index, "deleteCount": count, "text": typed })
}

#[test]
fn keystrokes_and_saves_read_back_and_stay_sealed() {
    for_each_seed(25, |seed| {
        World::run(seed, async |world| {
            let (rows, editor) = (MemoryBackend::default(), Editor::new(&world));
            let settings = json!({ "rules": { "notes": rule_sets()[0] } });
            let mut device = Device::open(&world, &rows, &settings, 0).await;
            // With a long text, keystrokes are stored as patches.
            let mut text: Vec<char> =
                "ab c\n".repeat(if world.percent(50) { 600 } else { 2 }).chars().collect();
            let (mut model, mut caret, mut sealed_steps) = (editor.first_draft(), 0, 0);
            model["page"] = json!({ "body": String::from_iter(&text) });
            device.edit("x", json!({ "action": "create", "value": model })).await.unwrap();
            for step in 0..300 {
                let edit = if step == 0 || world.percent(85) {
                    next_splice(&world, &editor, &mut text, &mut caret)
                } else {
                    editor.change(&mut model);
                    text.insert(world.below(text.len() + 1), 'w');
                    model["page"]["body"] = String::from_iter(&text).into();
                    json!({ "action": "save", "value": model })
                };
                model["page"]["body"] = String::from_iter(&text).into();
                let change = device.edit("x", edit).await.unwrap();
                if world.percent(5) {
                    device = Device::open(&world, &rows, &settings, 0).await;
                }
                let item = device.item("x", None).await.unwrap();
                assert_eq!(members(&item), model, "step {step}");
                assert!(change.is_none_or(|change| item["_version"] == json!([change])));
                sealed_steps += usize::from(device.sealed_records("x").await > 0);
                if world.percent(3) {
                    assert_eq!(device.database.check().await.unwrap(), [""; 0]);
                }
            }
            assert!(sealed_steps > 200, "{sealed_steps} steps were sealed");
            assert_eq!(device.database.check().await.unwrap(), [""; 0]);
            assert_eq!(device.view("x").await.unwrap().conflicts, [Value::Null; 0]);
        });
    });
}
