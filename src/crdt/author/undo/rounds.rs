//! Which changes stand cancelled.
//!
//! A cancel of a cancel redoes the change that the first one undid, which is the **subject** of both. Each undo and
//! each redo of a subject is a **round**. Concurrent cancels that want the same share one, so a single redo
//! answers them all.

use crate::collections::Map;
use crate::crdt::fold::History;

#[derive(Clone, Copy)]
pub struct Cancel {
    pub change: usize,
    pub subject: usize,
    /// From 1. The odd ones undo.
    pub round: usize,
}

#[derive(Default)]
pub struct Rounds {
    /// In the order of the fold.
    pub cancels: Vec<Cancel>,
    by_change: Map<usize, Cancel>,
    by_subject: Map<usize, Vec<Cancel>>,
}

impl Rounds {
    pub fn new(history: &History) -> Self {
        let mut rounds = Self::default();
        for change in history.in_order() {
            let cancelled = history.change(change).cancels.as_ref().and_then(|id| history.index_of(id));
            if let Some(cancelled) =
                cancelled.filter(|&other| other != change && history.has_seen(change, other))
            {
                let (subject, round) = rounds.next(cancelled, &|earlier| history.has_seen(change, earlier));
                let cancel = Cancel { change, subject, round };
                rounds.cancels.push(cancel);
                rounds.by_change.insert(change, cancel);
                rounds.by_subject.entry(subject).or_default().push(cancel);
            }
        }
        rounds
    }

    /// The subject and the round of a new cancel of a change.
    pub fn next(&self, cancelled: usize, has_seen: &dyn Fn(usize) -> bool) -> (usize, usize) {
        let (subject, undoes) = self
            .by_change
            .get(&cancelled)
            .map_or((cancelled, true), |cancel| (cancel.subject, !is_undo(cancel.round)));
        let last = self.last(subject, has_seen);
        (subject, last + usize::from(is_undo(last) != undoes))
    }

    /// The latest round of a subject, or 0.
    pub fn last(&self, subject: usize, has_seen: &dyn Fn(usize) -> bool) -> usize {
        let cancels = self.by_subject.get(&subject).map_or(&[][..], Vec::as_slice).iter();
        cancels.filter(|cancel| has_seen(cancel.change)).map(|cancel| cancel.round).max().unwrap_or(0)
    }
}

pub fn is_undo(round: usize) -> bool {
    round % 2 == 1
}
