//! A device that treats records as Settee 0.1.0 does. It folds format 1 alone, and sends again whatever was deleted
//! without a cover that it can fold.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};

use super::line::User;
use super::server::{Server, outline};
use crate::support::device::COLLECTION;
use crate::support::slow_fold::{id_of, parents_of, ready_changes};

pub struct ReleasedReplica {
    server: Rc<Server>,
    item: &'static str,
    /// The records that it can read, by `_id`.
    records: RefCell<BTreeMap<String, Value>>,
}

fn changes_of(record: &Value) -> &[Value] {
    record["changes"].as_array().map_or(&[], Vec::as_slice)
}

fn is_format_1(record: &Value) -> bool {
    let is_reserved = |parent: &Value| parent == "format-2";
    record["settee"] == 1
        && !changes_of(record)
            .iter()
            .any(|change| change["parents"].as_array().unwrap().iter().any(is_reserved))
}

impl ReleasedReplica {
    pub fn new(server: &Rc<Server>, item: &'static str) -> Self {
        Self { server: server.clone(), item, records: RefCell::default() }
    }

    fn fold(&self) -> Vec<Value> {
        ready_changes(&self.records.borrow().values().collect::<Vec<_>>())
    }

    fn live(&self) -> BTreeMap<String, Value> {
        self.server.contents.borrow().live_records.get(self.item).cloned().unwrap_or_default()
    }

    /// Pulls, and then sends what the server seems to have lost. With `edits`, a new change goes along.
    pub async fn sync(&self, edits: bool) {
        let (live, world) = (self.live(), &self.server.world);
        self.records.borrow_mut().extend(live.clone().into_iter().filter(|(_, record)| is_format_1(record)));
        let (fold, records) = (self.fold(), self.records.borrow().clone());
        let is_ready = |record: &Value| {
            changes_of(record).iter().all(|own| fold.iter().any(|any| id_of(any) == id_of(own)))
        };
        let holds = |record: &Value, change: &Value| {
            changes_of(record)
                .iter()
                .any(|copy| id_of(copy) == id_of(change) && outline(copy) == outline(change))
        };
        let (mut lost, mut gone) = (BTreeMap::new(), Vec::new());
        for (id, record) in records.iter().filter(|(id, record)| !live.contains_key(*id) && is_ready(record))
        {
            let covers = |(other_id, other): (&String, &Value)| {
                live.contains_key(other_id)
                    && is_ready(other)
                    && changes_of(record).iter().all(|change| holds(other, change))
            };
            if !records.iter().any(covers) {
                lost.extend(changes_of(record).iter().map(|change| (id_of(change), change.clone())));
            }
            gone.push(id);
        }
        let mut changes: Vec<Value> = lost.into_values().collect();
        if edits && !fold.is_empty() {
            let followed: BTreeSet<&str> = fold.iter().flat_map(parents_of).collect();
            let heads: Vec<&str> = fold.iter().map(id_of).filter(|id| !followed.contains(id)).collect();
            let ops = json!([{ "op": "set", "path": ["released"], "value": world.below(1000) }]);
            changes.push(json!({ "id": format!("r{}", world.below(usize::MAX)), "parents": heads, "at": 1, "ops": ops }));
        }
        let name = format!("{:016x}{:016x}", world.below(usize::MAX), world.below(usize::MAX));
        let id = format!("~:{COLLECTION}:{}:{name}", self.item);
        let record = json!({ "_id": id, "_rev": format!("1-{name}"), "settee": 1, "changes": changes });
        if changes.is_empty() || self.server.offer(&record, User::Member).await {
            let mut records = self.records.borrow_mut();
            records.retain(|id, _| !gone.contains(&id));
            records.extend((!changes.is_empty()).then_some((id, record)));
        }
    }
}
