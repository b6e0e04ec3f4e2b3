//! Finds which element of an array's old value each element of its new value is.
//!
//! It goes by the strongest evidence there is: an id, then identity in the app's draft, then content. An element with
//! too little is new. That may leave a row twice after a merge, but it never puts an edit on another row.

use super::align::{hunks, unchanged};
use super::likeness::{Traits, is_edited_in_place};
use super::rule::Rule;
use crate::collections::{Gather, Map};
use crate::crdt::format::Name;
use crate::json::Json;

struct Pairing<'a> {
    old: &'a [&'a Json],
    new: &'a [&'a Json],
    rule: &'a Rule,
    old_ids: Vec<Option<Name>>,
    new_ids: Vec<Option<Name>>,
    sources: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

/// For each new element, the index of the old one that it is. `rule` and `origins` are the array's.
pub fn pair(old: &[&Json], new: &[&Json], rule: &Rule, origins: Option<&Json>) -> Vec<Option<usize>> {
    // Counters have nothing but their positions to be known by.
    if matches!(rule.element(), Rule::Counter) && old.len() == new.len() {
        return (0..new.len()).map(Some).gather();
    }
    let [old_ids, new_ids] = [old, new].map(|values| values.iter().map(|value| id_of(value, rule)).gather());
    let (sources, is_taken) = (vec![None; new.len()], vec![false; old.len()]);
    let mut pairing = Pairing { old, new, rule, old_ids, new_ids, sources, is_taken };
    if matches!(rule, Rule::Set) {
        pairing.by_equality();
        return pairing.sources;
    }
    pairing.by_id();
    pairing.by_identity(origins);
    pairing.by_equality();
    pairing.by_likeness();
    pairing.by_position();
    pairing.sources
}

/// The id that an element is known by, if it has one.
pub fn id_of(value: &Json, rule: &Rule) -> Option<Name> {
    let read = |name| match value.get(name)? {
        Json::String(id) if !id.is_empty() || matches!(rule, Rule::Rows(..)) => Some(Name::from(id.as_str())),
        number @ Json::Number(_) => Some(number.to_text().into()),
        _ => None,
    };
    if let Rule::Rows(id, _) = rule { read(id) } else { read("_id").or_else(|| read("id")) }
}

pub fn by_name(object: Option<&Json>) -> Map<&str, &Json> {
    object.and_then(Json::as_object).unwrap_or_default().iter().map(|(name, value)| (&**name, value)).gather()
}

/// For each key, the index of the one element that has it, or `None` if several do.
pub(super) fn sole_holders<'k>(
    keys: &mut dyn Iterator<Item = (usize, &'k str)>,
) -> Map<&'k str, Option<usize>> {
    let mut holders = Map::default();
    for (index, key) in keys {
        holders.entry(key).and_modify(|holder| *holder = None).or_insert(Some(index));
    }
    holders
}

impl Pairing<'_> {
    /// Pairs two elements, unless either is paired or their ids differ.
    fn join(&mut self, source: usize, index: usize) {
        let have_other_ids =
            matches!((&self.old_ids[source], &self.new_ids[index]), (Some(old), Some(new)) if old != new);
        if !self.is_taken[source] && self.sources[index].is_none() && !have_other_ids {
            (self.sources[index], self.is_taken[source]) = (Some(source), true);
        }
    }

    /// The old and the new elements that are not paired yet, if there are some of each.
    fn rest(&self) -> Option<(Vec<usize>, Vec<usize>)> {
        let old: Vec<usize> = (0..self.old.len()).filter(|&source| !self.is_taken[source]).gather();
        let new: Vec<usize> = (0..self.new.len()).filter(|&index| self.sources[index].is_none()).gather();
        (!old.is_empty() && !new.is_empty()).then_some((old, new))
    }

    fn by_id(&mut self) {
        let [old, new] = [&self.old_ids, &self.new_ids].map(|ids| {
            sole_holders(&mut ids.iter().enumerate().filter_map(|(index, id)| Some((index, id.as_deref()?))))
        });
        let pairs: Vec<_> = new.iter().filter_map(|(id, index)| Some(((*old.get(id)?)?, (*index)?))).gather();
        pairs.into_iter().for_each(|(source, index)| self.join(source, index));
    }

    fn by_identity(&mut self, origins: Option<&Json>) {
        let sources = origins.and_then(Json::as_array).and_then(|origins| origins.first()?.as_array());
        for (index, source) in sources.unwrap_or_default().iter().enumerate().take(self.new.len()) {
            if let Some(source) = source.as_u64().filter(|&source| source < self.old.len() as u64) {
                self.join(source as usize, index);
            }
        }
    }

    /// Pairs equal elements: those that kept their position or their order first, and then those that moved.
    fn by_equality(&mut self) {
        let Some((old, new)) = self.rest() else { return };
        let [old_texts, new_texts] = [(&old, self.old), (&new, self.new)].map(|(rest, values)| {
            rest.iter().map(|&index| values[index].to_sorted_text()).gather::<Vec<_>>()
        });
        let [old_texts, new_texts] =
            [&old_texts, &new_texts].map(|texts| texts.iter().map(String::as_str).gather::<Vec<_>>());
        let in_order = unchanged(&hunks(&old_texts, &new_texts), new.len());
        let in_place: Vec<_> = (0..new.len())
            .map(|at| Some(at).filter(|&at| old_texts.get(at) == Some(&new_texts[at])))
            .gather();
        let count = |sources: &[Option<usize>]| sources.iter().flatten().count();
        let stays_in_place = old.len() == new.len() && count(&in_place) >= count(&in_order);
        for (at, source) in (if stays_in_place { in_place } else { in_order }).into_iter().enumerate() {
            source.inspect(|&source| self.join(old[source], new[at]));
        }
        let mut moved: Map<&str, Vec<usize>> = Map::default();
        for (text, &source) in old_texts.iter().zip(&old).rev().filter(|(_, source)| !self.is_taken[**source])
        {
            moved.entry(text).or_default().push(source);
        }
        for (text, &index) in new_texts.iter().zip(&new) {
            if let Some(source) =
                moved.get_mut(text).filter(|_| self.sources[index].is_none()).and_then(Vec::pop)
            {
                self.join(source, index);
            }
        }
    }

    /// Pairs containers that share what sets them apart from all the others, wherever they are now.
    fn by_likeness(&mut self) {
        let Some((old, new)) = self.rest() else { return };
        let is_container =
            |values: &[&Json], rest: &[usize]| rest.iter().any(|&index| values[index].depth() > 0);
        if !is_container(self.old, &old) || !is_container(self.new, &new) {
            return;
        }
        let (old_traits, new_traits) = (Traits::of(self.old), Traits::of(self.new));
        for (source, index) in old_traits.best_matches(&new_traits, &new, self.rule.element()) {
            self.join(source, index);
        }
    }

    /// Pairs what stands where another element stood, between the same neighbours, and could be an edit of it.
    fn by_position(&mut self) {
        let mut index = 0;
        while index < self.new.len() {
            let first = index.checked_sub(1).and_then(|left| self.sources[left]).map_or(0, |left| left + 1);
            let added = self.sources[index..].iter().take_while(|source| source.is_none()).count();
            let removed =
                self.is_taken[first..].iter().take(added + 1).take_while(|&&is_taken| !is_taken).count();
            // A row that is edited as another is added after it is common. Anything less plain is left unpaired.
            let fits = removed == added || removed < added && first + removed == self.old.len();
            for offset in (0..removed).filter(|_| fits) {
                let (old, new) = (self.old[first + offset], self.new[index + offset]);
                if is_edited_in_place(old, new, self.rule.element(), removed == added) {
                    self.join(first + offset, index + offset);
                }
            }
            index += added + 1;
        }
    }
}
