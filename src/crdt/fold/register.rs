//! The `set`, `inc` and `del` ops at one path, and the value that they leave.

use std::cell::OnceCell;

use super::history::{History, OpRef};
use super::total::Total;
use crate::codec::{Decoder, Encoder};
use crate::collections::Map;
use crate::crdt::format::{Action, Decimal, Name};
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
    /// Boxed, since most paths are no counters.
    total: OnceCell<Box<Total>>,
    /// The number that the ops of a sealed fold leave, and their total if any of them is an increment.
    sealed_number: f64,
    sealed_total: Option<Box<Total>>,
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
            Action::Inc { step, once } => {
                let place = self.incs.partition_point(|&inc| history.order(inc, op).is_lt());
                self.incs.insert(place, op);
                if let Some(once) = once {
                    // A sealed fold does not say which have counted.
                    if self.sealed_total.is_some() {
                        history.require_unsealing();
                    }
                    let first = self.first_with_once.entry(once.clone()).or_insert(op);
                    *first = std::cmp::min_by(*first, op, |&left, &right| history.order(left, right));
                } else if let Some(mut total) = total.filter(|_| place + 1 == self.incs.len()) {
                    // Only at the end: sums of doubles depend on their order.
                    total.add(step);
                    self.total = total.into();
                }
            }
            _ => {}
        }
    }

    pub fn has_once(&self, once: &str) -> bool {
        self.first_with_once.contains_key(once)
    }

    pub fn has_incs(&self) -> bool {
        self.sealed_total.is_some() || !self.incs.is_empty()
    }

    pub fn standing_sets(&self) -> &[OpRef] {
        &self.sets
    }

    pub fn base(&self, history: &History) -> Option<OpRef> {
        self.sets.iter().copied().max_by(|&left, &right| history.order(left, right))
    }

    pub(super) fn encode(&self, history: &History, out: &mut Encoder) {
        // Small numbers end in zeros, which then take no room.
        let total = self.has_incs().then(|| self.total(history));
        let number = total.map_or_else(|| self.start(history), |total| total.double);
        out.number(number.to_bits().reverse_bits()).flag(total.is_some());
        if let Some(total) = total {
            out.flag(total.is_decimal).text(&total.exact.map_or(String::new(), |exact| exact.to_text()));
        }
    }

    pub(super) fn decode(&mut self, input: &mut Decoder) -> Result<()> {
        self.sealed_number = f64::from_bits(input.number()?.reverse_bits());
        if input.flag()? {
            let (is_decimal, exact) = (input.flag()?, Decimal::parse(input.text()?));
            self.sealed_total = Some(Box::new(Total { double: self.sealed_number, exact, is_decimal }));
        }
        Ok(())
    }

    /// The base, if it is a number, plus the increments that neither it nor a del has seen.
    pub fn total(&self, history: &History) -> &Total {
        self.total.get_or_init(|| {
            let base = self.base(history);
            let sealed = self.sealed_total.as_deref().filter(|_| base.is_none() && self.dels.is_empty());
            let mut total = sealed.copied().unwrap_or_else(|| Total::of(self.start(history)));
            for &inc in &self.incs {
                let Action::Inc { step, once } = &history.op(inc).action else { continue };
                let repeated = once.as_ref().is_some_and(|once| self.first_with_once.get(once) != Some(&inc));
                if !repeated && !base.iter().chain(&self.dels).any(|&reset| history.follows(reset, inc)) {
                    total.add(step);
                }
            }
            Box::new(total)
        })
    }

    /// The total as it shows.
    pub fn number(&self, history: &History) -> f64 {
        if self.has_incs() { self.total(history).value() } else { self.start(history) }
    }

    fn start(&self, history: &History) -> f64 {
        match self.base(history).map(|base| &history.op(base).action) {
            Some(Action::Set(Some(Json::Number(number)))) => *number,
            None if self.dels.is_empty() => self.sealed_number,
            _ => 0.0,
        }
    }
}
