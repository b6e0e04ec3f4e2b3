//! What must hold of the devices and the servers once sync has gone quiet.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::replica::Replica;
use super::server::{leaves, outline};
use super::{ITEMS, Simulation};
use crate::support::slow_fold::{id_of, ready_changes};

impl Simulation {
    /// Whether a change has reached the servers both as it was made and as a refusal had it rewritten.
    pub(super) fn has_clash(&self, id: &str) -> bool {
        let [north, south] = self.servers.each_ref().map(|server| server.contents.borrow());
        let differs = |(change, form): (&String, &Value)| {
            south
                .accepted
                .get(id)
                .and_then(|changes| changes.get(change))
                .is_some_and(|other| outline(other) != outline(form))
        };
        north.clashing.contains(id)
            || south.clashing.contains(id)
            || north.accepted.get(id).into_iter().flatten().any(differs)
    }

    /// Every change that either server ever took, by item.
    pub(super) fn accepted(&self) -> BTreeMap<&'static str, Vec<Value>> {
        let of_item = |id: &str| {
            let contents = self.servers.each_ref().map(|server| server.contents.borrow());
            let changes: BTreeMap<_, _> = contents
                .iter()
                .flat_map(|contents| contents.accepted.get(id).cloned().unwrap_or_default())
                .collect();
            if contents.iter().any(|contents| contents.erased.contains(id)) {
                Vec::new()
            } else {
                changes.into_values().collect()
            }
        };
        ITEMS.into_iter().map(|id| (id, of_item(id))).collect()
    }

    pub(super) async fn check_convergence(&self, accepted: &BTreeMap<&str, Vec<Value>>) {
        let mut everyone = self.replicas.clone();
        for server in &self.servers {
            everyone.push(Replica::new(&self.world, true, &server.refused).await);
            everyone.last().unwrap().sync(server, "pull").await.unwrap();
        }
        let documents = sorted(leaves(&everyone[0].device).await);
        for replica in &everyone {
            replica.device.database.items.clear_cache();
            for (id, changes) in accepted {
                self.check_item(replica, id, changes).await;
            }
            assert_eq!(sorted(leaves(&replica.device).await), documents, "plain documents differ");
            for (id, count) in &replica.counts {
                let holds_it = |leaf: &Value| {
                    leaf["_id"] == *id && leaf["_deleted"] != true && leaf[&replica.member] == *count
                };
                assert!(
                    documents.iter().any(holds_it),
                    "the last edit of {id} {} is in no live revision",
                    replica.member
                );
            }
        }
        self.check_nothing_is_left().await;
    }

    /// A device shows what the servers took, and beyond that only what they refused it.
    async fn check_item(&self, replica: &Replica, id: &str, accepted: &[Value]) {
        let view = replica.device.view(id).await.unwrap();
        let entry = replica.refused().await.into_iter().find(|entry| entry["id"] == id).unwrap_or_default();
        let refused = entry["changes"].as_array().into_iter().flatten();
        let ids: BTreeSet<&str> = accepted.iter().chain(refused).map(id_of).collect();
        assert_eq!(
            view.history.iter().map(id_of).collect::<BTreeSet<_>>(),
            ids,
            "invariant 6: the changes of {id}"
        );
        assert!(view.item["_incomplete"].is_null());
        assert_eq!(view.item["_refused"] == true, !entry.is_null() && !view.item.is_null());

        let contents = self.servers[0].contents.borrow().clone();
        if contents.erased.contains(id) {
            return;
        }
        if !entry.is_null() {
            view.assert_is_fold_of(&view.history);
        } else if self.has_clash(id) {
            view.assert_is_fold_of(&ready_changes(&uncovered(&contents.live_records[id])));
        } else {
            view.assert_is_fold_of(accepted);
        }
        for change in replica.written.get(id).into_iter().flatten() {
            assert!(
                ids.contains(change.as_str()) || replica.may_have_lost(change),
                "invariant 4: {change} is neither confirmed nor refused"
            );
        }
    }

    async fn check_nothing_is_left(&self) {
        for server in &self.servers {
            for replica in &self.replicas {
                assert_eq!(replica.pending(server).await, 0);
            }
            let contents = server.contents.borrow();
            for id in &contents.erased {
                assert!(
                    contents.live_records[id].values().all(|record| record["erase"] == true),
                    "an erased item still has records"
                );
            }
        }
    }
}

/// The records that no other covers. Only these decide between two forms of a change, since echoes stay on a server.
fn uncovered(records: &BTreeMap<String, Value>) -> Vec<&Value> {
    let outlines = |record: &Value| record["changes"].as_array().into_iter().flatten().map(outline).collect();
    let outlines: Vec<Vec<Value>> = records.values().map(outlines).collect();
    let is_covered = |index: usize| {
        outlines.iter().enumerate().any(|(other, changes)| {
            (changes.len(), other) > (outlines[index].len(), index)
                && outlines[index].iter().all(|change| changes.contains(change))
        })
    };
    records.values().enumerate().filter(|(index, _)| !is_covered(*index)).map(|(_, record)| record).collect()
}

fn sorted(mut leaves: Vec<Value>) -> Vec<Value> {
    leaves.sort_by_key(|leaf| (leaf["_id"].to_string(), leaf["_rev"].to_string()));
    leaves
}
