//! Merges two values that one device made from the same base, one after the other. Where both changed one thing, the
//! later wins.

use super::outline::Outline;
use super::text;
use crate::crdt::author::{Rule, by_name};
use crate::crdt::fold::Total;
use crate::json::Json;

/// How the later value stands to the earlier.
#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    /// It is an edit of its own. Steps of a counter add up.
    Separate,
    /// It may be a repeat of the earlier, so a counter is what it says. Text and elements are too dear to risk.
    Unsure,
    /// Both are copies of one form, and it says anew each member that it changes.
    SameForm,
}

/// One path of the three values. `None` is absent.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub base: Option<&'a Json>,
    pub earlier: Option<&'a Json>,
    pub later: Option<&'a Json>,
    /// Which elements of the base the later value holds.
    pub origins: Option<&'a Json>,
    pub base_outline: &'a Outline,
    pub earlier_outline: &'a Outline,
    pub rule: &'a Rule,
}

impl<'a> Sides<'a> {
    /// Whole items, of which nothing is known but their JSON.
    pub fn new(base: &'a Json, earlier: &'a Json, later: &'a Json, rule: &'a Rule) -> Self {
        let ([base, earlier, later], unknown) = ([base, earlier, later].map(Some), &Outline::Value);
        Self { base, earlier, later, origins: None, base_outline: unknown, earlier_outline: unknown, rule }
    }
}

pub struct Outcome {
    pub value: Json,
    /// Which elements of the earlier value it holds.
    pub origins: Option<Json>,
}

impl From<Json> for Outcome {
    fn from(value: Json) -> Self {
        Self { value, origins: None }
    }
}

pub struct Merger {
    pub relation: Relation,
    /// Whether both changed one thing, even if alike.
    pub overlaps: bool,
}

pub fn same(left: Option<&Json>, right: Option<&Json>) -> bool {
    left.zip(right).map_or(left.is_none() == right.is_none(), |(left, right)| left.same_as(right))
}

fn members(object: Option<&Json>) -> &[(String, Json)] {
    object.and_then(Json::as_object).unwrap_or_default()
}

/// A counter after both steps from `base`.
fn add_up(base: f64, earlier: f64, later: f64) -> f64 {
    let mut total = Total::of(base);
    // The first step is taken again, so that a sum which the app made in doubles is not carried on.
    for step in [earlier, later].map(|new| Total::of(base).step_to(new)) {
        let Some(step) = step else {
            return Some(earlier + (later - base)).filter(|sum| sum.is_finite()).unwrap_or(later);
        };
        total.add(&step);
    }
    total.value()
}

impl Merger {
    pub fn new(relation: Relation) -> Self {
        Self { relation, overlaps: false }
    }

    pub fn merge(&mut self, sides: Sides) -> Option<Outcome> {
        let Sides { base, earlier, later, rule, .. } = sides;
        if same(base, later) {
            return earlier.cloned().map(Outcome::from);
        }
        if same(base, earlier) {
            return later.map(|value| Outcome { value: value.clone(), origins: sides.origins.cloned() });
        }
        let is_text = matches!(rule, Rule::Text) || matches!(sides.earlier_outline, Outline::Text);
        Some(match (rule, earlier, later) {
            (Rule::Value, _, _) => return self.later_wins(sides),
            (_, Some(Json::Object(_)), Some(Json::Object(_))) => self.merge_objects(sides),
            (_, Some(Json::Array(earlier)), Some(Json::Array(later))) => {
                return self.merge_lists(sides, earlier, later);
            }
            (Rule::Counter, Some(Json::Number(earlier)), Some(Json::Number(later)))
                if self.relation == Relation::Separate =>
            {
                Json::Number(add_up(base.and_then(Json::as_f64).unwrap_or(0.0), *earlier, *later)).into()
            }
            (_, Some(Json::String(earlier)), Some(Json::String(later)))
                if is_text && self.relation != Relation::SameForm =>
            {
                let (merged, overlaps) =
                    text::merge(base.and_then(Json::as_str).unwrap_or_default(), earlier, later);
                self.overlaps |= overlaps;
                Json::String(merged).into()
            }
            _ => return self.later_wins(sides),
        })
    }

    pub fn later_wins(&mut self, sides: Sides) -> Option<Outcome> {
        self.overlaps = true;
        sides.later.cloned().map(Outcome::from)
    }

    fn merge_objects(&mut self, sides: Sides) -> Outcome {
        let [base, earlier, later, origins] =
            [sides.base, sides.earlier, sides.later, sides.origins].map(by_name);
        let only_earlier =
            members(sides.earlier).iter().filter(|(name, _)| !later.contains_key(name.as_str()));
        let (mut values, mut inside) = (Vec::new(), Vec::new());
        for (name, _) in members(sides.later).iter().chain(only_earlier) {
            let [base, earlier, later, origins] =
                [&base, &earlier, &later, &origins].map(|members| members.get(name.as_str()).copied());
            let member = self.merge(Sides {
                base,
                earlier,
                later,
                origins,
                base_outline: sides.base_outline.member(name),
                earlier_outline: sides.earlier_outline.member(name),
                rule: sides.rule.member(name),
            });
            if let Some(Outcome { value, origins }) = member {
                values.push((name.clone(), value));
                inside.extend(origins.map(|origins| (name.clone(), origins)));
            }
        }
        Outcome { value: Json::Object(values), origins: (!inside.is_empty()).then_some(Json::Object(inside)) }
    }
}
