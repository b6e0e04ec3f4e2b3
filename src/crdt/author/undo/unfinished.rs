//! Finds what concurrent cancels have left undone.
//!
//! Of two edits of one value, a cancel of the later brings back the earlier, which another device may be cancelling.
//! No op can say "unless that is cancelled too", so the result is listed until one of the cancels is repeated.

use std::rc::Rc;

use super::cancel;
use super::rounds::{Cancel, Rounds};
use crate::collections::Set;
use crate::crdt::fold::{History, Reader, State};
use crate::crdt::format::{Change, Segment, path_json};
use crate::host::Host;
use crate::json::{Json, ObjectWriter};

/// Each costs a fold of the item, so only the latest are examined.
const MAX_EXAMINED: usize = 8;

/// `{ path, value, change }` for each path that cancelling `change` again would give that value. `state` is the latest.
pub fn unfinished_cancels(host: &dyn Host, history: &History, state: &State) -> Vec<String> {
    if history.is_linear() {
        return Vec::new();
    }
    let rounds = Rounds::new(history);
    let is_latest = |cancel: &&Cancel| cancel.round == rounds.last(cancel.subject, &|_| true);
    let is_crossed = |cancel: &&Cancel| {
        rounds.cancels.iter().any(|other| {
            other.subject != cancel.subject
                && history.has_seen(cancel.subject, other.subject)
                && !history.has_seen(cancel.change, other.change)
                && !history.has_seen(other.change, cancel.change)
        })
    };
    let (mut found, mut listed) = (Vec::new(), Set::<Vec<Segment>>::default());
    for crossed in rounds.cancels.iter().rev().filter(is_latest).filter(is_crossed).take(MAX_EXAMINED) {
        let Some(id) = &history.change(crossed.change).cancels else { continue };
        let draft = history.index_of(id).and_then(|change| cancel(host, history, state, change).ok());
        let Some(draft) = draft.filter(|draft| !draft.ops.is_empty()) else { continue };
        let (mut after, mut finished) = (history.clone(), state.clone());
        // No real id has a space in it.
        after.push(Rc::new(Change::new(
            "the rest".into(),
            state.head_ids(history),
            0,
            None,
            draft.ops.clone(),
        )));
        finished.advance(&after, after.latest());
        for op in draft.ops.into_iter().filter(|op| listed.insert(op.path.clone())) {
            let [before, value] = [state, &finished].map(|state| {
                let node = op.path.iter().try_fold(&state.root, |node, segment| node.child(segment));
                node.map_or(Json::Null, |node| Reader::new(&after).value(node).into_owned())
            });
            if before != value {
                let mut out = ObjectWriter::default();
                value.write(out.raw("path", &path_json(&op.path)).member("value"));
                found.push(out.string("change", id).flag("cancelled", true).finish());
            }
        }
    }
    found
}
