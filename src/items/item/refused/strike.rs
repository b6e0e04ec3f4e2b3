//! Takes letters out of the runs of unsent changes, and keys out of their places, and leaves the rest in order.
//!
//! An element that nothing is anchored to can go without moving any other. One that is an anchor stays as a blank,
//! which never shows: its own change cuts it, or in an array it has a key that no member has.

use super::rewrite::Rewrite;
use crate::collections::{Gather, Map};
use crate::crdt::format::{Action, Anchor, Name, Op, Segment, hashed_id};

/// A run at a path.
type RunKey = (Vec<Segment>, Name);

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    Blank,
    Gone,
}

/// The runs that lose elements, with the fate of each element.
#[derive(Default)]
pub struct Strikes(Map<RunKey, Vec<Fate>>);

/// The run that an op makes, its anchor and its length.
pub fn run_of(op: &Op) -> Option<(&Name, &Option<Anchor>, usize)> {
    match &op.action {
        Action::Insert { run, anchor, text } => Some((run, anchor, text.chars().count())),
        Action::Place { run, anchor, keys } => Some((run, anchor, keys.len())),
        _ => None,
    }
}

impl Strikes {
    /// Strikes the elements from `from` up to `to` of the run that the op makes.
    pub fn add(&mut self, op: &Op, from: u64, to: u64) {
        let Some((run, _, length)) = run_of(op) else { return };
        let fates = self.0.entry((op.path.clone(), run.clone())).or_insert_with(|| vec![Fate::Kept; length]);
        let end = to.min(fates.len() as u64);
        fates[from.min(end) as usize..end as usize].fill(Fate::Gone);
    }

    /// Leaves alone the run that the op makes, as it must if a change that is not rewritten makes the same one.
    pub fn exempt(&mut self, op: &Op) {
        run_of(op).map(|(run, ..)| self.0.remove(&(op.path.clone(), run.clone())));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Turns the struck elements that others are anchored to into blanks.
    pub fn keep_anchors(&mut self, rewrites: &[Rewrite]) {
        // Backwards, since a run that stays only as an anchor needs its own anchor in turn.
        for (op, _) in rewrites.iter().rev().flat_map(|rewrite| rewrite.ops.iter().rev()) {
            let Some((run, Some(anchor), _)) = run_of(op) else { continue };
            let own = self.0.get(&(op.path.clone(), run.clone()));
            if own.is_none_or(|fates| fates.iter().any(|&fate| fate != Fate::Gone)) {
                let fates = self.0.get_mut(&(op.path.clone(), anchor.run.clone()));
                if let Some(fate @ Fate::Gone) = fates.and_then(|fates| fates.get_mut(anchor.offset as usize))
                {
                    *fate = Fate::Blank;
                }
            }
        }
    }

    /// Leaves alone the runs that would get no shorter.
    pub fn exempt_whole_runs(&mut self) {
        self.0.retain(|_, fates| fates.contains(&Fate::Gone));
    }

    pub fn apply(self, rewrites: &mut [Rewrite]) {
        let runs: Map<RunKey, Shortened> =
            self.0.into_iter().map(|(key, fates)| (key.clone(), Shortened::new(&key.1, fates))).gather();
        for rewrite in rewrites {
            for (mut op, mut source) in std::mem::take(&mut rewrite.ops) {
                for action in shorten(op.action, &|run| runs.get(&(op.path.clone(), run.clone()))) {
                    rewrite
                        .ops
                        .push((Op { path: op.path.clone(), action, note: op.note.take() }, source.take()));
                }
            }
        }
    }
}

/// What is left of a run.
struct Shortened {
    id: Name,
    fates: Vec<Fate>,
    /// For each old offset, and for the end, the new one.
    offsets: Vec<u64>,
}

impl Shortened {
    fn new(old_id: &str, fates: Vec<Fate>) -> Self {
        let mut offsets = vec![0];
        fates
            .iter()
            .for_each(|&fate| offsets.push(offsets[offsets.len() - 1] + u64::from(fate != Fate::Gone)));
        // Other content needs another id. Siblings sort by id, so it starts as the old one does.
        let spelt: String = fates.iter().map(|&fate| char::from(b'0' + fate as u8)).gather();
        let id = format!("{}{}", old_id.get(..24).unwrap_or(old_id), hashed_id(&[old_id, &spelt])).into();
        Self { id, fates, offsets }
    }

    fn offset(&self, old: u64) -> u64 {
        self.offsets[old.min(self.fates.len() as u64) as usize]
    }

    fn keep<T>(
        &self,
        elements: impl Iterator<Item = T>,
        blank: impl Fn(usize) -> T,
    ) -> impl Iterator<Item = T> {
        elements.zip(&self.fates).enumerate().filter_map(move |(offset, (element, fate))| match fate {
            Fate::Kept => Some(element),
            Fate::Blank => Some(blank(offset)),
            Fate::Gone => None,
        })
    }
}

fn shorten<'a>(mut action: Action, find: &dyn Fn(&Name) -> Option<&'a Shortened>) -> Vec<Action> {
    if let Action::Insert { anchor: Some(anchor), .. } | Action::Place { anchor: Some(anchor), .. } =
        &mut action
        && let Some(short) = find(&anchor.run)
    {
        (anchor.run, anchor.offset) = (short.id.clone(), short.offset(anchor.offset));
    }
    let (Action::Insert { run, .. } | Action::Place { run, .. } | Action::Cut { run, .. }) = &mut action
    else {
        return vec![action];
    };
    let Some(short) = find(run) else { return vec![action] };
    *run = short.id.clone();
    let mut cuts = Vec::new();
    let is_empty = match &mut action {
        Action::Insert { text, .. } => {
            *text = short.keep(text.chars(), |_| ' ').gather();
            for (_, &from) in short.fates.iter().zip(&short.offsets).filter(|(fate, _)| **fate == Fate::Blank)
            {
                cuts.push(Action::Cut { run: short.id.clone(), from, to: from + 1 });
            }
            text.is_empty()
        }
        Action::Place { keys, .. } => {
            *keys =
                short.keep(keys.iter().cloned(), |offset| format!("{}{offset}", short.id).into()).collect();
            keys.is_empty()
        }
        Action::Cut { from, to, .. } => {
            (*from, *to) = (short.offset(*from), short.offset(*to));
            from == to
        }
        _ => false,
    };
    if is_empty { Vec::new() } else { [vec![action], cuts].concat() }
}
