//! Takes out of refused changes what later edits have overwritten or deleted, so that correcting an item gets it through.

use std::ops::Range;

use super::MOST_TRIES;
use super::rewrite::{Amendment, Rewrite};
use super::strike::{Strikes, run_of};
use crate::collections::{Gather, Map, Set};
use crate::crdt::fold::{History, OpRef, Reader};
use crate::crdt::format::{Action, Kind, Name, Op, Segment};
use crate::error::Result;
use crate::host::Host;
use crate::items::item::Item;

/// The ops of some changes that undo earlier ones.
#[derive(Default)]
struct Undoing<'a> {
    /// The latest `set` or `del` at each path, and how many there are.
    overwrites: Map<&'a [Segment], (OpRef, usize)>,
    cuts: Map<(&'a [Segment], &'a Name), Vec<Range<u64>>>,
}

impl<'a> Undoing<'a> {
    fn new(history: &'a History, rewrites: &[Rewrite]) -> Self {
        let mut undoing = Self::default();
        for source in rewrites.iter().flat_map(|rewrite| &rewrite.ops).filter_map(|(_, source)| *source) {
            let Op { path, action, .. } = history.op(source);
            match action {
                Action::Set(_) | Action::Del => {
                    let (latest, count) = undoing.overwrites.entry(path).or_insert((source, 0));
                    (*latest, *count) = (source, *count + 1);
                }
                Action::Cut { run, from, to } => {
                    undoing.cuts.entry((path, run)).or_default().push(*from..*to)
                }
                _ => {}
            }
        }
        undoing
    }

    /// The later op that overwrites this path, or one that it lies under.
    fn overwriter(&self, history: &History, path: &[Segment], op: OpRef) -> Option<OpRef> {
        // The removal of an item leaves its making alone, so that it can be undone.
        let shortest = usize::from(history.parents(op.change).is_empty());
        let mut later = (shortest..=path.len()).filter_map(|length| self.overwrites.get(&path[..length]));
        later.find_map(|&(later, _)| history.follows(later, op).then_some(later))
    }
}

impl Item {
    /// `refused` and `later` say which changes were refused, and which descend from those. Returns whether any changed.
    pub(super) fn correct(&mut self, refused: &[bool], later: &[bool], host: &dyn Host) -> Result<bool> {
        let rewritable = self.rewritable();
        let (history, state) = self.merged.latest();
        let is_open = |&change: &usize| rewritable[change] && (refused[change] || later[change]);
        let mut rewrites: Vec<_> = history
            .in_order()
            .into_iter()
            .filter(is_open)
            .map(|change| Rewrite::of(history, change))
            .gather();
        let (dead, mut strikes) = find_dead(history, &rewrites, refused);
        for change in (0..history.len()).filter(|change| !is_open(change)) {
            history.change(change).ops.iter().for_each(|op| strikes.exempt(op));
        }
        if dead.is_empty() && strikes.is_empty() {
            return Ok(false);
        }
        for rewrite in &mut rewrites {
            rewrite.ops.retain(|(op, source)| {
                run_of(op).is_some() || source.is_none_or(|source| !dead.contains(&source))
            });
        }
        strikes.keep_anchors(&rewrites);
        strikes.exempt_whole_runs();
        strikes.apply(&mut rewrites);
        keep_containers(history, &mut rewrites, &is_open, &dead);

        // The edit that corrects stays, even if empty, so that the versions before and after it differ.
        let heads = state.head_ids(history);
        let overwritten: Set<usize> = dead.iter().map(|op| op.change).gather();
        for rewrite in &mut rewrites {
            let is_corrected = refused[rewrite.change] || overwritten.contains(&rewrite.change);
            let is_followed = !heads.contains(&history.change(rewrite.change).id);
            rewrite.is_gone = rewrite.ops.is_empty() && is_corrected && is_followed;
        }

        // An edit may have brought back what another had hidden, so the result is checked.
        let amendment = Amendment::new(history, &mut rewrites)?;
        let (new_history, new_state) = amendment.preview(history);
        let is_same = Reader::new(&new_history)
            .value(&new_state.root)
            .same_as(&Reader::new(history).value(&state.root));
        if amendment.is_empty() || !is_same {
            return Ok(false);
        }
        let gone = rewrites.into_iter().filter(|rewrite| rewrite.is_gone);
        let gone: Vec<_> = gone.map(|gone| (history.change(gone.change).id.clone(), gone.parents)).gather();
        let originals = amendment.originals(history);
        self.merged.lineage.corrections.add(heads, originals);
        gone.into_iter().for_each(|(id, parents)| self.merged.lineage.note_gone(id, parents));
        self.amend_with_files(&amendment, host);
        Ok(true)
    }
}

/// The ops and the elements that no longer show, of the refused changes and under what those made.
fn find_dead(history: &History, rewrites: &[Rewrite], refused: &[bool]) -> (Set<OpRef>, Strikes) {
    let undoing = Undoing::new(history, rewrites);
    let mut cancelled: Set<usize> = Set::default();
    for rewrite in rewrites {
        let undone = history.change(rewrite.change).cancels.as_ref().and_then(|id| history.index_of(id));
        cancelled.extend(
            undone.filter(|&undone| refused[undone]).into_iter().flat_map(|undone| [undone, rewrite.change]),
        );
    }
    let (mut dead, mut strikes, mut overwriters) = (Set::default(), Strikes::default(), Set::default());
    for source in rewrites.iter().flat_map(|rewrite| &rewrite.ops).filter_map(|(_, source)| *source) {
        let (op, is_refused) = (history.op(source), refused[source.change]);
        // What was not refused stays in the history, unless it is part of something that was, or one of many drafts.
        let is_part = |later: &OpRef| {
            let is_draft = undoing.overwrites.get(&op.path[..]).is_some_and(|&(_, count)| count > MOST_TRIES);
            overwriters.contains(later)
                && (is_draft || (1..op.path.len()).contains(&history.op(*later).path.len()))
        };
        let overwriter =
            undoing.overwriter(history, &op.path, source).filter(|later| is_refused || is_part(later));
        if overwriter.is_some() || cancelled.contains(&source.change) {
            overwriters.extend(overwriter);
            dead.insert(source);
            strikes.add(op, 0, u64::MAX);
        } else if is_refused && let Action::Insert { run, .. } = &op.action {
            let cuts = undoing.cuts.get(&(&op.path[..], run)).into_iter().flatten();
            cuts.for_each(|cut| strikes.add(op, cut.start, cut.end));
        } else if is_refused && let Action::Place { keys, .. } = &op.action {
            for (offset, key) in (0..).zip(keys.iter()) {
                let member = [&op.path[..], &[Segment::Key(key.clone())]].concat();
                if undoing
                    .overwriter(history, &member, source)
                    .is_some_and(|later| history.op(later).action == Action::Del)
                {
                    strikes.add(op, offset, offset + 1);
                }
            }
        }
    }
    (dead, strikes)
}

/// A text or an array that has lost all its content must still be there. The deletion of what is now nowhere may
/// hold the very thing that was refused in its path, so it goes too.
fn keep_containers(
    history: &History,
    rewrites: &mut [Rewrite],
    is_open: &dyn Fn(&usize) -> bool,
    dead: &Set<OpRef>,
) {
    let fixed =
        (0..history.len()).filter(|change| !is_open(change)).flat_map(|change| &history.change(change).ops);
    let rewritten = rewrites.iter().flat_map(|rewrite| &rewrite.ops).map(|(op, _)| op);
    let mut made: Set<Vec<Segment>> = Set::default();
    for op in fixed.chain(rewritten).filter(|op| op.action != Action::Del) {
        made.extend((0..=op.path.len()).map(|length| op.path[..length].to_vec()));
    }
    for rewrite in rewrites {
        let mut needed: Vec<(Vec<Segment>, Kind)> = Vec::new();
        rewrite.ops.retain(|(op, _)| match op.path.split_last() {
            Some((last, container)) if op.action == Action::Del && !made.contains(&op.path) => {
                needed.push((container.to_vec(), last.container()));
                false
            }
            _ => true,
        });
        let change = rewrite.change;
        for (op, old) in history.change(change).ops.iter().enumerate() {
            if matches!(old.action, Action::Cut { .. }) && !dead.contains(&OpRef { change, op }) {
                needed.push((old.path.clone(), Kind::Text));
            }
        }
        for (path, kind) in needed.into_iter().filter(|(path, _)| made.insert(path.clone())) {
            rewrite.ops.insert(0, (Op { path, action: Action::Make(kind), note: None }, None));
        }
    }
}
