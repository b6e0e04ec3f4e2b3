//! One device whose server refuses some of its edits, or whose disk is full: what the user sees of that, and what the server gets.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use settee::crdt::format::Name;
use settee::sync::{self, Subject};

use super::replica::Replica;
use super::server::Server;
use super::upkeep::unless_full;
use crate::support::device::item_id;
use crate::support::edits::{Editor, make_storable};
use crate::support::slow_fold::members;
use crate::support::{World, for_each_seed};

const ITEM: &str = "item";

struct Trial {
    world: World,
    replica: Replica,
    server: std::rc::Rc<Server>,
    editor: Editor,
}

impl Trial {
    async fn start(world: World) -> Self {
        let server = Server::start(&world, "north", &Default::default()).await;
        let replica = Replica::new(&world, world.percent(70), &server.refused).await;
        let trial = Self { editor: Editor::new(&world), world, replica, server };
        let mut value = trial.editor.first_draft();
        value["body"] = trial.editor.fresh_text().into();
        trial.edit(json!({ "action": "create", "value": value })).await;
        trial.push().await;
        trial
    }

    async fn edit(&self, edit: Value) -> Option<String> {
        self.replica.device.edit(ITEM, edit).await.unwrap()
    }

    async fn read(&self) -> Value {
        self.replica.device.item(ITEM, None).await.unwrap()
    }

    async fn save(&self, is_forbidden: bool, change: impl FnOnce(&mut Value)) -> Option<String> {
        let mut value = members(&self.read().await);
        change(&mut value);
        make_storable(&mut value);
        self.edit(
            json!({ "action": "save", "value": value, "meta": if is_forbidden { "forbidden" } else { "" } }),
        )
        .await
    }

    async fn type_letters(&self, is_forbidden: bool) -> String {
        let (body, text) = (self.body().await, self.editor.fresh_text());
        let index: usize =
            body.chars().take(self.world.below(body.chars().count() + 1)).map(char::len_utf16).sum();
        let meta = if is_forbidden { "forbidden" } else { "" };
        let splice = json!({ "action": "splice", "path": ["body"], "index": index, "deleteCount": 0, "text": text, "meta": meta });
        self.edit(splice).await;
        text
    }

    async fn body(&self) -> String {
        self.read().await["body"].as_str().unwrap().to_owned()
    }

    /// A push changes nothing that the user sees, but for the mark.
    async fn push(&self) {
        let before = self.read().await;
        self.replica.sync(&self.server, "push").await.unwrap();
        let view = self.replica.device.view(ITEM).await.unwrap();
        assert_eq!(members(&view.item), members(&before), "a refusal changed the item");
        assert_eq!(view.conflicts, Vec::<Value>::new(), "a device is in conflict with itself");
        assert_eq!(view.item["_refused"] == true, !self.replica.refused().await.is_empty());
        assert_eq!(self.replica.pending(&self.server).await, 0);
        view.assert_is_fold_of(&view.history);
    }

    async fn as_others_see_it(&self) -> Value {
        let other = Replica::new(&self.world, true, &self.server.refused).await;
        other.sync(&self.server, "pull").await.unwrap();
        other.device.item(ITEM, None).await.unwrap()
    }

    /// Each is the item as it was once read.
    async fn check_versions(&self, versions: &[Value]) {
        self.replica.device.database.items.clear_cache();
        for then in versions {
            let heads = then["_version"].as_array().unwrap().iter().map(|id| id.as_str().unwrap().into());
            let now = self.replica.device.item(ITEM, Some(&heads.collect::<Vec<Name>>())).await.unwrap();
            assert_eq!(members(&now), members(then), "an old version has changed");
        }
    }

    async fn discard_until_clear(&self) {
        while !self.replica.refused().await.is_empty() {
            self.replica.discard_refused(ITEM, false).await;
            self.push().await;
        }
    }
}

fn for_each_trial(count: u64, test: impl AsyncFn(Trial) + Copy + 'static) {
    for_each_seed(count, |seed| World::run(seed, async move |world| test(Trial::start(world).await).await));
}

#[test]
pub fn refused_edits_stay_as_they_were_made_until_they_are_retried_or_discarded() {
    for_each_trial(300, async |trial| {
        let (world, trims, mut versions) = (&trial.world, trial.world.percent(30), Vec::new());
        for _ in 0..14 {
            trial.save(world.percent(20), |draft| trial.editor.change(draft)).await;
            versions.push(trial.read().await);
            match world.below(10) {
                0..4 => trial.push().await,
                4 => trial.replica.compact(trims).await,
                _ => {}
            }
        }
        trial.push().await;
        if !trims {
            trial.check_versions(&versions).await;
        }
        if world.percent(50) {
            trial.server.forbids_by_meta.set(false);
            trial.replica.retry_refused().await;
            trial.push().await;
        } else {
            trial.discard_until_clear().await;
        }
        assert_eq!(trial.as_others_see_it().await, trial.read().await);
    });
}

#[test]
pub fn edits_of_other_members_get_through_and_old_versions_keep_their_meaning() {
    for_each_trial(60, async |trial| {
        let (mut versions, mut expected) = (Vec::new(), members(&trial.read().await));
        for step in 0..12 {
            let is_forbidden = trial.world.percent(30);
            let name = format!(
                "{}{}",
                if is_forbidden { "bad" } else { "good" },
                if is_forbidden { step } else { step % 3 }
            );
            trial.save(is_forbidden, |draft| draft[&name] = step.into()).await;
            if !is_forbidden {
                expected[&name] = step.into();
            }
            versions.push(trial.read().await);
            if trial.world.percent(40) {
                trial.push().await;
            }
        }
        trial.push().await;
        assert_eq!(members(&trial.as_others_see_it().await), expected);
        trial.check_versions(&versions).await;
    });
}

#[test]
fn a_copied_profile_is_whole_after_a_discard_though_the_original_has_rewritten_their_edit() {
    for_each_trial(10, async |trial| {
        trial.save(true, |draft| draft["bad"] = 1.into()).await;
        trial.save(false, |draft| draft["good"] = 1.into()).await;
        let copy = trial.replica.cloned_profile().await;
        trial.push().await;
        copy.sync(&trial.server, "both").await.unwrap();
        copy.discard_refused(ITEM, false).await;
        copy.sync(&trial.server, "both").await.unwrap();
        assert_eq!(copy.device.item(ITEM, None).await.unwrap(), trial.as_others_see_it().await);
    });
}

#[test]
pub fn a_full_disk_gets_its_room_back_even_if_there_is_none_to_note_the_uploads() {
    for_each_trial(3, async |trial| {
        let (device, mut ids) = (&trial.replica.device, (0..).map(|number| number.to_string()));
        device.disk.quota.set(500_000);
        let fill = async |ids: &mut dyn Iterator<Item = String>| {
            let mut written = Vec::new();
            for id in ids {
                let create = json!({ "action": "create", "value": { "text": "x".repeat(300) } });
                // Two records make a pack, which is stored when the server takes it.
                let save = json!({ "action": "save", "value": {} });
                if unless_full(device.edit(&id, create).await).is_none() {
                    break;
                }
                unless_full(device.edit(&id, save).await);
                written.push(Subject::Item(item_id(&id)));
            }
            written
        };
        let first = fill(&mut ids).await;
        trial.push().await;
        assert!(device.database.store.has_unsaved_notes());
        let evicted = sync::evict(&device.database, &first).await.unwrap();
        assert!(evicted.iter().all(|is_gone| *is_gone));
        let second = fill(&mut ids).await;
        assert!(second.len() > first.len() / 3, "{} fit, after {}", second.len(), first.len());
    });
}

#[test]
pub fn discarding_typing_keeps_every_other_letter_in_its_place() {
    for_each_trial(150, async |trial| {
        let mut refused = BTreeSet::new();
        for _ in 0..12 {
            let is_forbidden = trial.world.percent(30);
            refused.extend(trial.type_letters(is_forbidden).await.chars().filter(|_| is_forbidden));
            if trial.world.percent(30) {
                trial.push().await;
            }
        }
        trial.push().await;
        let expected: String =
            trial.body().await.chars().filter(|letter| !refused.contains(letter)).collect();
        trial.discard_until_clear().await;
        assert_eq!(
            (trial.body().await, &trial.as_others_see_it().await["body"]),
            (expected.clone(), &json!(expected))
        );
    });
}
