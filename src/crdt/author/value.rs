//! The ops for a value that is stored whole, and for the steps of a counter.

use super::diff::{Mode, Wanted, storable};
use super::draft::Author;
use super::rule::Rule;
use crate::crdt::fold::{Node, Total};
use crate::crdt::format::{Action, Kind, Note};
use crate::error::Result;
use crate::json::Json;

/// Whether a container holds counters and nothing else, as `{ likes: 1 }` may. An app makes one only to count in it.
pub(super) fn is_tally(value: &Json, rule: &Rule) -> bool {
    match value {
        Json::Number(_) => matches!(rule, Rule::Counter),
        Json::Array(values) => values.iter().all(|value| is_tally(value, rule.element())),
        Json::Object(members) => members.iter().all(|(name, value)| is_tally(value, rule.member(name))),
        _ => false,
    }
}

impl Author<'_> {
    /// `old` is what the app saw there.
    pub(super) fn write_value(&mut self, node: &Node, old: Option<&Json>, wanted: Wanted) -> Result<()> {
        match (wanted.value, wanted.mode, old) {
            (&Json::Number(new), Mode::Edit | Mode::Tally, _) if self.is_counter(node, wanted) => {
                self.step(node, old.and_then(Json::as_f64), new)
            }
            (value, Mode::Edit, _) => self.set(value, None),
            (value, ..) => self.state(node, value),
        }
    }

    /// A writer that lacks the rule still counts where others do.
    fn is_counter(&self, node: &Node, wanted: Wanted) -> bool {
        let history = self.reader.history;
        match wanted.rule {
            Rule::Auto => node
                .winner(history)
                .is_some_and(|winner| winner.kind == Kind::Value && history.op(winner.op).step().is_some()),
            rule => matches!(rule, Rule::Counter),
        }
    }

    /// A counter that holds no number counts from 0.
    fn step(&mut self, node: &Node, old: Option<f64>, new: f64) -> Result<()> {
        if old.is_none() && self.kind(node) != Kind::Absent {
            self.emit(Action::Del);
        }
        let total = if old.is_some() { *node.register.total(self.reader.history) } else { Total::of(0.0) };
        match total.step_to(new) {
            Some(step) => self.emit(Action::Inc { step, once: None }),
            None => {
                let step = Some(new - total.value()).filter(|step| step.is_finite());
                self.set(&Json::Number(new), step.map(Note::Step))?
            }
        }
        Ok(())
    }

    /// Sets a value in place of all that the path has held. A `set` alone would bring back, if it lost to a
    /// concurrent one, the steps that only it had seen.
    pub(super) fn state(&mut self, node: &Node, value: &Json) -> Result<()> {
        if node.register.has_incs() || !matches!(self.kind(node), Kind::Absent | Kind::Value) {
            self.emit(Action::Del);
        }
        self.set(value, None)
    }

    pub(super) fn set(&mut self, value: &Json, note: Option<Note>) -> Result<()> {
        let stored = storable(value).map_err(|_| self.invalid("is nested too deep"))?;
        self.is_verbatim &= stored.depth() == 0 && stored.as_f64() == value.as_f64();
        self.emit_noted(Action::Set(Some(stored)), note);
        Ok(())
    }
}
