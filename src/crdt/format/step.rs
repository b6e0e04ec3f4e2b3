//! What an `inc` adds to a counter.

use std::rc::Rc;

use super::decimal::Decimal;
use crate::json::Json;

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The step, rounded away from zero. A validator that knows only this still sees its sign, and a bound on its size.
    pub by: i64,
    /// Set if the counter is to be added up in decimals.
    pub decimal: Option<Rc<Decimal>>,
}

impl Step {
    pub fn whole(by: i64) -> Self {
        Self { by, decimal: None }
    }

    pub fn exact(decimal: Decimal) -> Option<Self> {
        Some(Self { by: decimal.rounded_outward()?, decimal: Some(Rc::new(decimal)) })
    }

    /// To format 1, `decimal` is an unknown member.
    pub(super) fn parse(op: &Json, format: u8) -> Option<Self> {
        let by = op.get("by")?.as_i64()?;
        match op.get("decimal").filter(|_| format > 1) {
            Some(decimal) => Self::exact(Decimal::parse(decimal.as_str()?)?).filter(|step| step.by == by),
            None => Some(Self::whole(by)),
        }
    }

    pub fn negated(&self) -> Self {
        Self { by: -self.by, decimal: self.decimal.as_ref().map(|decimal| Rc::new(decimal.negated())) }
    }

    pub fn to_f64(&self) -> f64 {
        self.decimal.as_ref().map_or(self.by as f64, |decimal| decimal.to_f64())
    }
}
