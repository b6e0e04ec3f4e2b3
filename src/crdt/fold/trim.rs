//! Which values a pack may leave out.

use std::rc::Rc;

use super::history::{History, OpRef};
use crate::collections::{Map, Set};
use crate::crdt::format::{Action, Change, Name, Segment};

/// The sets, by change id and op index, that a set or del at the same path follows through these changes alone.
/// Whatever else arrives, such a set is neither the value nor a conflict.
pub fn overwritten_sets(changes: &[Rc<Change>]) -> Set<(Name, usize)> {
    let history = History::of_part(changes.iter());
    let mut standing: Map<&[Segment], Vec<OpRef>> = Map::default();
    let mut overwritten = Set::default();
    for change in 0..history.len() {
        for (op, step) in history.change(change).ops.iter().enumerate() {
            if !matches!(step.action, Action::Set(_) | Action::Del) {
                continue;
            }
            let (op, sets) = (OpRef { change, op }, standing.entry(&step.path).or_default());
            for set in sets.extract_if(.., |set| history.follows(op, *set)) {
                overwritten.insert((history.change(set.change).id.clone(), set.op));
            }
            if step.action != Action::Del {
                sets.push(op);
            }
        }
    }
    overwritten
}

pub fn has_bad_trim(changes: &[Rc<Change>]) -> bool {
    if !changes.iter().any(|change| change.is_trimmed()) {
        return false;
    }
    let allowed = overwritten_sets(changes);
    changes.iter().any(|change| {
        let mut ops = change.ops.iter().enumerate();
        ops.any(|(index, op)| {
            op.action == Action::Set(None) && !allowed.contains(&(change.id.clone(), index))
        })
    })
}
