//! Judges by content whether one element of an array is an edit of another.

use super::align::shared_count;
use super::pair::sole_holders;
use super::rule::Rule;
use crate::collections::{Gather, Map};
use crate::crdt::words::words;
use crate::json::Json;

/// How much a value says about which element holds it. A name says much, an amount little, and a tick nothing.
fn weight(value: &Json) -> i32 {
    match value {
        Json::String(text) if !text.is_empty() => 3,
        Json::Array(values) if !values.is_empty() => 2,
        Json::Object(members) if !members.is_empty() => 2,
        Json::Number(_) => 1,
        _ => 0,
    }
}

/// Whether one string keeps all the words of the other, or the two have most of theirs in common. Names such as
/// "Pay gas bill" and "Pay rent bill" have much in common too, so only a text is expected to change that far.
fn is_reworded(old: &str, new: &str, rule: &Rule) -> bool {
    let (old_words, new_words) = (words(old), words(new));
    let shared = shared_count(&old_words, &new_words);
    let tenths = if matches!(rule, Rule::Text) { 5 } else { 8 };
    old.is_empty()
        || shared > 0
            && (shared == old_words.len().min(new_words.len())
                || 10 * shared >= tenths * old_words.len().max(new_words.len()))
}

/// How much it speaks against two elements being one, that a member of theirs went from `old` to `new`.
fn doubt(old: &Json, new: &Json, rule: &Rule) -> i32 {
    match (old, new) {
        _ if matches!(rule, Rule::Counter) || old.same_as(new) => 0,
        (Json::String(old), Json::String(new)) if is_reworded(old, new, rule) => 0,
        // It may be the element's name, and rows with other names share a unit or a kind often enough.
        (Json::String(_), _) => 2 * weight(old),
        (Json::Array(_), Json::Array(_)) | (Json::Object(_), Json::Object(_)) => {
            i32::from(!is_edited_in_place(old, new, rule, true)) * weight(old).min(weight(new))
        }
        _ => weight(old),
    }
}

/// The members of an object by name, or those of an array by index.
fn parts(value: &Json) -> Vec<(String, &Json)> {
    match value {
        Json::Object(members) => members.iter().map(|(name, value)| (name.clone(), value)).gather(),
        Json::Array(values) => {
            values.iter().enumerate().map(|(index, value)| (index.to_string(), value)).gather()
        }
        _ => Vec::new(),
    }
}

fn rule_of<'r>(container: &Json, rule: &'r Rule, name: &str) -> &'r Rule {
    if container.as_array().is_some() { rule.element() } else { rule.member(name) }
}

/// Whether `new` could be `old`, given that it stands in its place. Unless `is_exact`, something was added there too.
pub(super) fn is_edited_in_place(old: &Json, new: &Json, rule: &Rule, is_exact: bool) -> bool {
    match (old, new) {
        (Json::Number(_), Json::Number(_)) => is_exact || matches!(rule, Rule::Counter),
        (Json::String(old), Json::String(new)) if matches!(rule, Rule::Text) => is_reworded(old, new, rule),
        (Json::Object(_), Json::Object(_)) | (Json::Array(_), Json::Array(_)) => {
            let new_parts: Map<String, &Json> = parts(new).into_iter().gather();
            let (mut kept, mut doubts, mut has_common_name) = (0, 0, false);
            for (name, part) in parts(old) {
                let new_part = new_parts.get(&name).copied();
                let doubt = doubt(part, new_part.unwrap_or(&Json::Null), rule_of(old, rule, &name));
                (kept, doubts) = (kept + if doubt == 0 { weight(part) } else { 0 }, doubts + doubt);
                has_common_name |= new_part.is_some();
            }
            // The cells of a grid's row have no names, so they are weighed against each other.
            let is_row = old.as_array().is_some_and(|cells| cells.len() == new_parts.len()) && kept >= doubts;
            (is_exact || kept > 0) && (doubts == 0 && has_common_name || is_row)
        }
        // A slot that was empty, or holds a tick.
        _ => {
            is_exact && weight(old) == 0 && old.depth() == 0 && (weight(new) == 0 || *old != Json::Bool(true))
        }
    }
}

/// The members of all the elements of an array.
pub(super) struct Traits<'a> {
    elements: &'a [&'a Json],
    /// By element.
    traits: Vec<Vec<Trait<'a>>>,
}

struct Trait<'a> {
    name: String,
    value: &'a Json,
    /// The name with the value.
    text: String,
}

impl<'a> Traits<'a> {
    pub fn of(elements: &'a [&'a Json]) -> Self {
        let to_trait = |(name, value): (String, &'a Json)| Trait {
            text: format!("{name}\0{}", value.to_sorted_text()),
            name,
            value,
        };
        let traits =
            elements.iter().map(|element| parts(element).into_iter().map(to_trait).gather()).gather();
        Self { elements, traits }
    }

    fn holders(&self) -> Map<&str, Option<usize>> {
        let elements = self.traits.iter().enumerate();
        sole_holders(
            &mut elements.flat_map(|(index, traits)| traits.iter().map(move |one| (index, &*one.text))),
        )
    }

    /// Pairs of an element of these and one of `candidates` in `new`, where each is clearly the other's best match.
    ///
    /// Only a member that no other element of its array shares can tell which element holds it. Those that two
    /// elements share must outweigh those in which they differ.
    pub fn best_matches(&self, new: &Self, candidates: &[usize], rule: &Rule) -> Vec<(usize, usize)> {
        let (old_holders, new_holders) = (self.holders(), new.holders());
        let is_telling =
            |holders: &Map<&str, Option<usize>>, one: &Trait| holders.get(&*one.text) != Some(&None);
        let mut scored = Vec::new();
        for &index in candidates {
            let mut shared: Map<usize, i32> = Map::default();
            for one in new.traits[index].iter().filter(|one| is_telling(&new_holders, one)) {
                if let Some(&Some(source)) = old_holders.get(&*one.text) {
                    *shared.entry(source).or_default() += weight(one.value);
                }
            }
            let by_name: Map<&str, &Trait> = new.traits[index].iter().map(|one| (&*one.name, one)).gather();
            for (source, shared) in shared {
                let element = self.elements[source];
                let doubt = |old: &Trait| match by_name.get(&*old.name) {
                    Some(one) if is_telling(&old_holders, old) && is_telling(&new_holders, one) => {
                        doubt(old.value, one.value, rule_of(element, rule, &old.name))
                    }
                    _ => 0,
                };
                let is_same_kind = element.as_array().is_some() == new.elements[index].as_array().is_some();
                let score = shared - self.traits[source].iter().map(doubt).sum::<i32>();
                scored.extend((is_same_kind && score > 0).then_some((source, index, score)));
            }
        }
        let best_for_old = best_scores(&mut scored.iter().map(|&(source, _, score)| (source, score)));
        let best_for_new = best_scores(&mut scored.iter().map(|&(_, index, score)| (index, score)));
        scored.retain(|&(source, index, score)| {
            [best_for_old.get(&source), best_for_new.get(&index)] == [Some(&(score, true)); 2]
        });
        scored.into_iter().map(|(source, index, _)| (source, index)).gather()
    }
}

/// Each element's best score, and whether it has that only once.
fn best_scores(scores: &mut dyn Iterator<Item = (usize, i32)>) -> Map<usize, (i32, bool)> {
    let mut best: Map<usize, (i32, bool)> = Map::default();
    for (element, score) in scores {
        let held = best.entry(element).or_default();
        if score >= held.0 {
            *held = (score, score > held.0);
        }
    }
    best
}
