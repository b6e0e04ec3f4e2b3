//! Random edits of an item, such as an app would make.

use std::cell::Cell;

use serde_json::{Value, json};

use super::World;

/// The rules of three versions of one app.
pub fn rule_sets() -> [Value; 3] {
    let full = json!({
        "body": ["text"], "visits": ["counter"], "tags": ["set"], "position": ["value"],
        "tasks": ["rows", "id", { "note": ["text"] }], "site": { "votes": ["counter"] },
    });
    [
        full,
        json!({}),
        json!({ "title": ["text"], "body": ["text"], "list": ["value"], "tasks": ["value"], "site": ["value"] }),
    ]
}

pub struct Editor {
    world: World,
    letters: Cell<u32>,
}

impl Editor {
    pub fn new(world: &World) -> Self {
        Self { world: world.clone(), letters: Cell::new(0) }
    }

    /// No letter is ever used twice, so each can be followed. Some are surrogate pairs.
    pub fn fresh_text(&self) -> String {
        let letter = |_| {
            let count = self.letters.replace(self.letters.get() + 1);
            char::from_u32(if count.is_multiple_of(3) { 0x20000 } else { 0x4e00 } + count).unwrap()
        };
        (0..=self.world.below(3)).map(letter).collect()
    }

    pub fn first_draft(&self) -> Value {
        let mut draft = json!({ "title": "new", "body": "", "visits": 5, "tags": ["a"], "list": [1, 2], "tasks": [], "site": { "votes": 0 } });
        if self.world.percent(50) {
            self.change(&mut draft);
        }
        draft
    }

    pub fn change(&self, draft: &mut Value) {
        for _ in 0..=self.world.below(2) {
            self.change_one(draft);
        }
    }

    fn change_one(&self, draft: &mut Value) {
        let world = &self.world;
        match world.below(12) {
            0 => draft["title"] = json!(format!("title {}", world.below(4))),
            1..=3 => self.edit_text(&mut draft["body"]),
            4 => draft["visits"] = json!(draft["visits"].as_i64().unwrap_or(0) + world.below(5) as i64 - 1),
            5 => self
                .edit_array(&mut draft["tags"], json!(world.pick(&["a", "b", "c", "d"])), &|tag| tag.clone()),
            6 => self.edit_array(
                &mut draft["tasks"],
                json!({ "id": format!("t{}", world.below(5)), "note": "" }),
                &|task| task["id"].clone(),
            ),
            7 => self.edit_array(&mut draft["list"], self.any_value(2), &|_| json!(world.below(usize::MAX))),
            8 => draft["position"] = json!({ "x": world.below(3), "y": [world.below(3)] }),
            9 if draft["site"].is_object() => {
                draft["site"]["votes"] = json!(draft["site"]["votes"].as_i64().unwrap_or(0) + 1)
            }
            9 | 10 => draft[*world.pick(&["site", "any"])] = self.any_value(3),
            _ => {
                _ = draft
                    .as_object_mut()
                    .unwrap()
                    .remove(*world.pick(&["title", "body", "visits", "tags", "tasks", "list", "site", "any"]))
            }
        }
    }

    fn edit_text(&self, text: &mut Value) {
        let mut letters: Vec<char> = text.as_str().unwrap_or_default().chars().collect();
        let start = self.world.below(letters.len() + 1);
        let inserted = if self.world.percent(80) { self.fresh_text() } else { String::new() };
        letters.splice(start..letters.len().min(start + self.world.below(3)), inserted.chars());
        *text = letters.into_iter().collect::<String>().into();
    }

    /// Keeps the members distinct by `key`.
    fn edit_array(&self, array: &mut Value, new: Value, key: &dyn Fn(&Value) -> Value) {
        let mut members = array.as_array().cloned().unwrap_or_default();
        let place = self.world.below(members.len().max(1));
        match self.world.below(if members.is_empty() { 1 } else { 5 }) {
            0 | 1 => members.insert(self.world.below(members.len() + 1), new),
            2 => _ = members.remove(place),
            3 => {
                let moved = members.remove(place);
                members.insert(self.world.below(members.len() + 1), moved);
            }
            _ if members[place].is_object() => self.edit_text(&mut members[place]["note"]),
            _ => members[place] = new,
        }
        *array = distinct(members, key).into();
    }

    pub fn any_value(&self, depth: usize) -> Value {
        let world = &self.world;
        match world.below(if depth == 0 { 4 } else { 7 }) {
            0 => world.pick(&[json!(null), json!(true), json!(0.5)]).clone(),
            1 | 2 => json!(world.below(4)),
            3 => json!(world.pick(&["", "x", "x y"])),
            4 => (0..world.below(3)).map(|_| self.any_value(depth - 1)).collect(),
            _ => Value::Object(
                (0..world.below(3))
                    .map(|_| (world.pick(&["a", "b", "votes"]).to_string(), self.any_value(depth - 1)))
                    .collect(),
            ),
        }
    }
}

fn distinct(mut members: Vec<Value>, key: &dyn Fn(&Value) -> Value) -> Vec<Value> {
    let mut seen = std::collections::BTreeSet::new();
    members.retain(|member| seen.insert(key(member).to_string()));
    members
}

/// What the strictest rules can store of a draft. Under other rules, merging can leave a tag or a row twice.
pub fn make_storable(draft: &mut Value) {
    if let Some(tags) = draft.get("tags").and_then(Value::as_array) {
        draft["tags"] = distinct(tags.clone(), &Value::clone).into();
    }
    if let Some(tasks) = draft.get("tasks").and_then(Value::as_array) {
        draft["tasks"] =
            distinct(tasks.iter().filter(|task| task["id"].is_string()).cloned().collect(), &|task| {
                task["id"].clone()
            })
            .into();
    }
}
