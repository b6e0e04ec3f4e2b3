//! Containers and sorting, chosen to add little to the WASM binary.

use std::cmp::Ordering;
use std::hash::Hash;

/// Unseeded, so that a simulation's seed alone decides what happens.
pub type Map<K, V> = rustc_hash::FxHashMap<K, V>;
pub type Set<T> = rustc_hash::FxHashSet<T>;

/// The indexes `0..length` in sorted order; equal ones stay in place.
/// Every sort goes through here, because each instance of the standard sort costs kilobytes.
#[inline(never)]
pub fn sorted_indexes(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut indexes: Vec<usize> = (0..length).collect();
    indexes.sort_unstable_by(|&left, &right| compare(left, right).then(left.cmp(&right)));
    indexes
}

/// A stable sort.
pub fn sort_by<T>(values: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    if values.len() < 2 {
        return;
    }
    let mut sources = sorted_indexes(values.len(), &|left, right| compare(&values[left], &values[right]));
    // Follows each cycle of the permutation, marking the places that it has filled.
    for start in 0..sources.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut sources[place], place);
            if source == start || source == place {
                break;
            }
            values.swap(place, source);
            place = source;
        }
    }
}

/// A cache that holds what was used lately, up to a total weight.
///
/// It keeps two generations and drops the older one whole, which needs no list of uses.
pub struct Recent<K, V> {
    young: Map<K, (V, usize)>,
    old: Map<K, (V, usize)>,
    young_weight: usize,
    capacity: usize,
}

impl<K: Eq + Hash + Clone, V> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { young: Map::default(), old: Map::default(), young_weight: 0, capacity }
    }

    pub fn get(&mut self, key: &K) -> Option<&V> {
        if let Some((value, weight)) = self.old.remove(key) {
            self.insert(key.clone(), value, weight);
        }
        self.young.get(key).map(|(value, _)| value)
    }

    pub fn insert(&mut self, key: K, value: V, weight: usize) {
        self.remove(&key);
        if self.young_weight + weight > self.capacity / 2 {
            self.old = std::mem::take(&mut self.young);
            self.young_weight = 0;
        }
        self.young_weight += weight;
        self.young.insert(key, (value, weight));
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        if let Some((value, weight)) = self.young.remove(key) {
            self.young_weight -= weight;
            return Some(value);
        }
        self.old.remove(key).map(|(value, _)| value)
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_like_the_standard_stable_sort() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut values: Vec<_> = (0..random.usize(..60)).map(|place| (random.u8(..9), place)).collect();
            let mut expected = values.clone();
            expected.sort_by_key(|value| value.0);
            sort_by(&mut values, |left, right| left.0.cmp(&right.0));
            assert_eq!(values, expected, "seed {seed}");
        }
    }

    #[test]
    fn keeps_what_is_in_use_and_stays_within_its_capacity() {
        let mut cache = Recent::new(10);
        for key in 0..100 {
            cache.insert(key, key, 1);
            assert_eq!(cache.get(&0), Some(&0));
            assert!(cache.young.len() + cache.old.len() <= 10);
        }
        assert_eq!(cache.get(&50), None);
    }
}
