//! The sum of a counter's steps, and the step that leads to a wanted sum.

use crate::crdt::format::{Decimal, PLACES, Step};
use crate::json::Json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Total {
    /// The sum in doubles, as format 1 has it.
    pub double: f64,
    /// `None` if the number that it started from is out of range.
    pub exact: Option<Decimal>,
    /// Whether a step has asked for decimals.
    pub is_decimal: bool,
}

impl Total {
    pub fn of(start: f64) -> Self {
        Self { double: start, exact: Decimal::of(start), is_decimal: false }
    }

    pub fn add(&mut self, step: &Step) {
        self.double += step.to_f64();
        self.is_decimal |= step.decimal.is_some();
        let decimal = step.decimal.as_deref().copied().or_else(|| Decimal::of(step.by as f64));
        self.exact = self.exact.zip(decimal).map(|(sum, step)| sum.plus(&step));
    }

    pub fn value(&self) -> f64 {
        self.exact.filter(|_| self.is_decimal).map_or(self.double, |exact| exact.to_f64())
    }

    /// The step that an app took if it read this total and wrote `new`, unless an `inc` cannot hold it.
    pub fn step_to(&self, new: f64) -> Option<Step> {
        let old = self.value();
        let is_whole = old.trunc() == old && new.trunc() == new;
        if is_whole && !self.is_decimal {
            return Json::Number(new - old).as_i64().filter(|&by| old + by as f64 == new).map(Step::whole);
        }
        let wanted = Decimal::of(new)?;
        let difference = wanted.plus(&self.exact?.negated());
        // The app either added a short step in doubles, or assigned a short number. The shorter is what it meant.
        let shorter = (0..PLACES).take_while(|&places| wanted.rounded(places) != wanted);
        let added = shorter.map(|places| difference.rounded(places)).find(|step| old + step.to_f64() == new);
        Step::exact(added.unwrap_or(difference))
    }
}
