//! A hash map that is a list of its entries.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use rustc_hash::FxBuildHasher;

use super::places::Places;

/// Its methods do what those of `HashMap` do. Entries lie in the order of their insertion, except that the last takes
/// the place of one that is removed. So a simulation's seed alone decides what happens.
#[derive(Clone)]
pub struct Map<K, V> {
    entries: Vec<(K, V)>,
    places: Places,
}

/// A key's place in a map, whether or not it is taken.
pub struct Entry<'a, K, V> {
    map: &'a mut Map<K, V>,
    key: K,
    hash: u32,
    place: Option<usize>,
}

fn hash_of<Q: Hash + ?Sized>(key: &Q) -> u32 {
    FxBuildHasher.hash_one(key) as u32
}

impl<K, V> Map<K, V> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), places: Places::default() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (K, V)> {
        self.entries.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.entries.iter_mut().map(|(key, value)| (&*key, value))
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &K> + Clone {
        self.entries.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> + Clone {
        self.entries.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.entries.into_iter().map(|(_, value)| value)
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&K, &mut V) -> bool) {
        let mut place = 0;
        while let Some((key, value)) = self.entries.get_mut(place) {
            if keeps(key, value) { place += 1 } else { drop(self.remove_at(place)) }
        }
    }

    fn remove_at(&mut self, place: usize) -> (K, V) {
        self.places.swap_remove(place);
        self.entries.swap_remove(place)
    }
}

impl<K: Hash + Eq, V> Map<K, V> {
    fn find<Q: Eq + ?Sized>(&self, hash: u32, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        self.places.find(hash, &|place| self.entries[place].0.borrow() == key)
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        if self.is_empty() {
            return None;
        }
        Some(&self.entries[self.find(hash_of(key), key)?].1)
    }

    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let place = self.find(hash_of(key), key)?;
        Some(&mut self.entries[place].1)
    }

    pub fn contains_key<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.get(key).is_some()
    }

    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        Some(self.remove_at(self.find(hash_of(key), key)?).1)
    }

    pub fn entry(&mut self, key: K) -> Entry<'_, K, V> {
        let hash = hash_of(&key);
        Entry { place: self.find(hash, &key), map: self, key, hash }
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let hash = hash_of(&key);
        if let Some(place) = self.find(hash, &key) {
            return Some(std::mem::replace(&mut self.entries[place].1, value));
        }
        self.places.push(hash);
        self.entries.push((key, value));
        None
    }
}

impl<'a, K, V> Entry<'a, K, V> {
    pub fn and_modify(self, modify: impl FnOnce(&mut V)) -> Self {
        if let Some(place) = self.place {
            modify(&mut self.map.entries[place].1);
        }
        self
    }

    pub fn or_insert_with(self, make: impl FnOnce() -> V) -> &'a mut V {
        let Map { entries, places } = self.map;
        let place = self.place.unwrap_or(entries.len());
        if self.place.is_none() {
            entries.push((self.key, make()));
            places.push(self.hash);
        }
        &mut entries[place].1
    }

    pub fn or_insert(self, value: V) -> &'a mut V {
        self.or_insert_with(|| value)
    }

    pub fn or_default(self) -> &'a mut V
    where
        V: Default,
    {
        self.or_insert_with(V::default)
    }
}

impl<K: Hash + Eq + Borrow<Q>, Q: Hash + Eq + ?Sized, V> Index<&Q> for Map<K, V> {
    type Output = V;

    #[expect(clippy::expect_used, reason = "as with a slice, the caller knows that the entry is there")]
    fn index(&self, key: &Q) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: Places::default() }
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for Map<K, V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.fmt(formatter)
    }
}

impl<K: Hash + Eq, V> Extend<(K, V)> for Map<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Hash + Eq, V> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::default();
        map.extend(entries);
        map
    }
}

impl<K, V> IntoIterator for Map<K, V> {
    type Item = (K, V);
    type IntoIter = std::vec::IntoIter<(K, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl<'a, K, V> IntoIterator for &'a Map<K, V> {
    type Item = &'a (K, V);
    type IntoIter = std::slice::Iter<'a, (K, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn holds_what_a_standard_map_holds() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut map, mut model) = (Map::default(), BTreeMap::new());
            let keys = random.u32(1..200);
            for value in 0..1000 {
                let key = random.u32(..keys);
                match random.u8(..100) {
                    0 => {
                        map.retain(|other, _| other % 3 != key % 3);
                        model.retain(|other, _| other % 3 != key % 3);
                    }
                    1..30 => assert_eq!(map.remove(&key), model.remove(&key)),
                    30..60 => assert_eq!(map.insert(key, value), model.insert(key, value)),
                    60..80 => assert_eq!(map.entry(key).or_insert(value), model.entry(key).or_insert(value)),
                    _ => assert_eq!(map.get(&key), model.get(&key)),
                }
                assert_eq!(map.len(), model.len());
            }
            assert_eq!(map.into_iter().collect::<BTreeMap<_, _>>(), model, "seed {seed}");
        }
    }
}
