//! The `set`, `inc` and `del` ops at one path, and the value that they leave.

use std::cell::Cell;

use super::history::{History, OpRef};
use crate::codec::{Decoder, Encoder};
use crate::collections::Map;
use crate::crdt::format::{Action, Name};
use crate::error::Result;
use crate::json::Json;

#[derive(Clone, Default)]
pub struct Register {
    /// The sets that no set or del follows.
    sets: Vec<OpRef>,
    /// The dels that no del follows.
    dels: Vec<OpRef>,
    /// In fold order. None is ever dropped: a late concurrent set can make any of them count again.
    incs: Vec<OpRef>,
    first_with_once: Map<Name, OpRef>,
    total: Cell<Option<f64>>,
    /// The total of the ops that a checkpoint stands for, and whether any of them is an increment.
    sealed: (f64, bool),
}

impl Register {
    pub fn apply(&mut self, history: &History, op: OpRef) {
        let total = self.total.take();
        match &history.op(op).action {
            Action::Set(_) => {
                self.sets.retain(|&set| !history.follows(op, set));
                self.sets.push(op);
            }
            Action::Del => {
                self.sets.retain(|&set| !history.follows(op, set));
                self.dels.retain(|&del| !history.follows(op, del));
                self.dels.push(op);
            }
            Action::Inc { by, once } => {
                let place = self.incs.partition_point(|&inc| history.order(inc, op).is_lt());
                self.incs.insert(place, op);
                if let Some(once) = once {
                    // A checkpoint does not say which have counted.
                    if self.sealed.1 {
                        history.require_unsealing();
                    }
                    let first = self.first_with_once.entry(once.clone()).or_insert(op);
                    *first = std::cmp::min_by(*first, op, |&left, &right| history.order(left, right));
                } else if place + 1 == self.incs.len() {
                    // Only at the end: sums of doubles depend on their order.
                    self.total.set(total.map(|total| total + *by as f64));
                }
            }
            _ => {}
        }
    }

    pub fn has_once(&self, once: &str) -> bool {
        self.first_with_once.contains_key(once)
    }

    pub fn has_incs(&self) -> bool {
        self.sealed.1 || !self.incs.is_empty()
    }

    pub fn standing_sets(&self) -> &[OpRef] {
        &self.sets
    }

    pub fn base(&self, history: &History) -> Option<OpRef> {
        self.sets.iter().copied().max_by(|&left, &right| history.order(left, right))
    }

    pub(super) fn encode(&self, history: &History, out: &mut Encoder) {
        // Small numbers end in zeros, which then take no room.
        out.number(self.total(history).to_bits().reverse_bits()).flag(self.has_incs());
    }

    pub(super) fn decode(&mut self, input: &mut Decoder) -> Result<()> {
        self.sealed = (f64::from_bits(input.number()?.reverse_bits()), input.flag()?);
        Ok(())
    }

    /// The base, if it is a number, plus the increments that neither it nor a del has seen.
    pub fn total(&self, history: &History) -> f64 {
        if let Some(total) = self.total.get() {
            return total;
        }
        let base = self.base(history);
        let mut total = match base.map(|base| &history.op(base).action) {
            Some(Action::Set(Some(Json::Number(number)))) => *number,
            None if self.dels.is_empty() => self.sealed.0,
            _ => 0.0,
        };
        for &inc in &self.incs {
            let Action::Inc { by, once } = &history.op(inc).action else { continue };
            let repeated = once.as_ref().is_some_and(|once| self.first_with_once.get(once) != Some(&inc));
            if !repeated && !base.iter().chain(&self.dels).any(|&reset| history.follows(reset, inc)) {
                total += *by as f64;
            }
        }
        self.total.set(Some(total));
        total
    }
}
