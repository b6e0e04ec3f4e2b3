//! A cache with a bounded weight.

use std::hash::Hash;

use super::Map;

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
