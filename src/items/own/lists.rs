//! The three-way merge of arrays.

use super::three_way::{Merger, Outcome, Relation, Sides, same};
use crate::collections::{Gather, Map};
use crate::crdt::author::{Rule, id_of, pair};
use crate::json::Json;

/// For each element of a list, its index in the base.
type Sources = [Option<usize>];

/// One element, by its index in each of the three lists.
#[derive(Clone, Copy)]
struct Element {
    base: Option<usize>,
    earlier: Option<usize>,
    later: Option<usize>,
}

/// Equal for what both sides added, if that should be there once.
fn identity(value: &Json, rule: &Rule) -> String {
    let id = id_of(value, rule).filter(|_| !matches!(rule, Rule::Set));
    id.map_or_else(|| value.to_sorted_text(), |id| format!("#{id}"))
}

fn is_container(value: &Json) -> bool {
    matches!(value, Json::Array(_) | Json::Object(_))
}

/// The elements of the earlier list, and those of the later.
fn match_up(
    (earlier, earlier_sources): (&[Json], &Sources),
    (later, later_sources): (&[Json], &Sources),
    rule: &Rule,
) -> [Vec<Element>; 2] {
    let mut of_earlier: Vec<Element> = (earlier_sources.iter().enumerate())
        .map(|(index, &base)| Element { base, earlier: Some(index), later: None })
        .gather();
    let mut kept: Map<usize, usize> = Map::default();
    let mut added: Map<String, Vec<usize>> = Map::default();
    for (index, source) in earlier_sources.iter().enumerate().rev() {
        match source {
            Some(source) => _ = kept.insert(*source, index),
            None => added.entry(identity(&earlier[index], rule)).or_default().push(index),
        }
    }
    let mut of_later = Vec::with_capacity(later.len());
    for (index, (value, &base)) in later.iter().zip(later_sources).enumerate() {
        let twin =
            base.and_then(|base| kept.remove(&base)).or_else(|| added.get_mut(&identity(value, rule))?.pop());
        let element = Element { base, earlier: twin, later: Some(index) };
        if let Some(twin) = twin {
            of_earlier[twin] = element;
        }
        of_later.push(element);
    }
    [of_earlier, of_later]
}

/// The order of the earlier list, unless the later has changed it. What only the other list has follows the element
/// that it follows there, and of two additions in one place the earlier comes first.
fn arrange([earlier, later]: [Vec<Element>; 2]) -> Vec<Element> {
    let shares_addition = later.iter().any(|element| element.base.is_none() && element.earlier.is_some());
    let is_reordered = !later.iter().filter_map(|element| element.base).is_sorted()
        || shares_addition && !later.iter().filter_map(|element| element.earlier).is_sorted();
    let (leading, other) = if is_reordered { (later, earlier) } else { (earlier, later) };
    let place = |element: &Element| if is_reordered { element.later } else { element.earlier };
    let last_shared = other.iter().rposition(|element| place(element).is_some());
    let past_additions = |gap: usize| {
        let is_addition =
            |element: &&Element| !is_reordered && element.base.is_none() && element.later.is_none();
        gap + leading[gap..].iter().take_while(is_addition).count()
    };
    let mut gaps = vec![Vec::new(); leading.len() + 1];
    let mut gap = past_additions(0);
    for (index, element) in other.iter().enumerate() {
        match place(element) {
            Some(place) => gap = past_additions(place + 1),
            None if Some(index) > last_shared => gaps[leading.len()].push(*element),
            None => gaps[gap].push(*element),
        }
    }
    let leading = leading.iter().copied().map(Some).chain([None]);
    gaps.into_iter().zip(leading).flat_map(|(gap, element)| gap.into_iter().chain(element)).gather()
}

impl Merger {
    pub(super) fn merge_lists(&mut self, sides: Sides, earlier: &[Json], later: &[Json]) -> Option<Outcome> {
        let (base, rule) = (sides.base.and_then(Json::as_array).unwrap_or_default(), sides.rule);
        let old: Vec<&Json> = base.iter().gather();
        let sources_in_base =
            |list: &[Json], origins| pair(&old, &list.iter().gather::<Vec<_>>(), rule, origins);
        let earlier_sources = sides
            .earlier_outline
            .sources(sides.base_outline)
            .unwrap_or_else(|| sources_in_base(earlier, None));
        let later_sources = sources_in_base(later, sides.origins);

        let is_edited_in_place = |list: &[Json], sources: &Sources| {
            list.len() == base.len()
                && !list.iter().any(is_container)
                && sources
                    .iter()
                    .enumerate()
                    .all(|(index, source)| source.is_none_or(|source| source == index))
        };
        let elements = if matches!(rule, Rule::Set)
            || !is_edited_in_place(earlier, &earlier_sources)
            || !is_edited_in_place(later, &later_sources)
        {
            arrange(match_up((earlier, &earlier_sources), (later, &later_sources), rule))
        } else if matches!(rule, Rule::Auto) && base.iter().all(|value| value.as_f64().is_some()) {
            // Such numbers belong together, as a latitude and a longitude do.
            return self.later_wins(sides);
        } else {
            (0..base.len())
                .map(Some)
                .map(|index| Element { base: index, earlier: index, later: index })
                .gather()
        };
        Some(self.merge_elements(sides, &elements))
    }

    fn merge_elements(&mut self, list: Sides, elements: &[Element]) -> Outcome {
        fn at(list: Option<&Json>, index: Option<usize>) -> Option<&Json> {
            list?.as_array()?.get(index?)
        }
        let inside: Map<&str, &Json> =
            (at(list.origins, Some(1)).and_then(Json::as_object).unwrap_or_default().iter())
                .map(|(index, origins)| (index.as_str(), origins))
                .gather();
        let sides_of = |element: &Element| Sides {
            base: at(list.base, element.base),
            earlier: at(list.earlier, element.earlier),
            later: at(list.later, element.later),
            origins: element.later.and_then(|index| inside.get(index.to_string().as_str()).copied()),
            base_outline: list.base_outline.element(element.base),
            earlier_outline: list.earlier_outline.element(element.earlier),
            rule: list.rule.element(),
        };
        // Without ids, another copy's "ab" cannot be told from a correction of "a". So a copy that changes which
        // elements there are says so for all of them.
        let says_membership = self.relation == Relation::SameForm
            && elements.iter().map(sides_of).any(|Sides { base, earlier, later, .. }| {
                base.is_some() != later.is_some() || earlier.is_none() && !same(base, later)
            });

        let (mut values, mut sources, mut origins) = (Vec::new(), Vec::new(), Vec::new());
        for element in elements {
            let sides = sides_of(element);
            let has_id = sides.later.or(sides.earlier).is_some_and(|value| id_of(value, list.rule).is_some());
            let merged = match (sides.base, sides.earlier, sides.later) {
                (_, None, _) | (_, _, None) if says_membership && !has_id => {
                    sides.later.cloned().map(Outcome::from)
                }
                (None, Some(_), Some(_)) => self.later_wins(sides),
                _ => self.merge(sides),
            };
            let Some(merged) = merged else { continue };
            let source = element.earlier.filter(|_| is_container(&merged.value));
            // Under its old key, it is one with what another device's edit may bring back too.
            let revived = list.base_outline.key(element.base.filter(|_| element.earlier.is_none()));
            sources
                .push(revived.map_or(Json::Number(source.map_or(-1.0, |source| source as f64)), Json::from));
            origins.extend(merged.origins.map(|origins| (values.len().to_string(), origins)));
            values.push(merged.value);
        }
        let origins = Json::Array(vec![Json::Array(sources), Json::Object(origins)]);
        Outcome { origins: values.iter().any(is_container).then_some(origins), value: Json::Array(values) }
    }
}
