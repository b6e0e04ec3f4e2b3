//! Finds an entry's place in a list by its hash. One instance of this serves the maps of every type.

use hashbrown::HashTable;

/// Up to this many hashes are searched one by one.
const MAX_UNINDEXED: usize = 16;

#[derive(Clone, Default)]
pub struct Places {
    /// By place.
    hashes: Vec<u32>,
    table: Option<Box<HashTable<usize>>>,
}

/// The table takes its bucket from the low bits, and its tag from the high bits of a `usize`.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Places {
    #[inline(never)]
    pub fn find(&self, hash: u32, is_wanted: &dyn Fn(usize) -> bool) -> Option<usize> {
        let is_match = |&place: &usize| self.hashes[place] == hash && is_wanted(place);
        match &self.table {
            Some(table) => table.find(widen(hash), is_match).copied(),
            None => (0..self.hashes.len()).find(is_match),
        }
    }

    /// Notes an entry that is added at the end.
    #[inline(never)]
    pub fn push(&mut self, hash: u32) {
        self.hashes.push(hash);
        if self.table.is_some() || self.hashes.len() > MAX_UNINDEXED {
            let (table, hashes) = (self.table.get_or_insert_default(), &self.hashes);
            for place in table.len()..hashes.len() {
                table.insert_unique(widen(hashes[place]), place, |&place| widen(hashes[place]));
            }
        }
    }

    /// Notes that an entry is removed, and that the last one takes its place.
    #[inline(never)]
    pub fn swap_remove(&mut self, place: usize) {
        let hash = self.hashes.swap_remove(place);
        let Some(table) = &mut self.table else { return };
        if let Ok(entry) = table.find_entry(widen(hash), |&other| other == place) {
            entry.remove();
        }
        let last = self.hashes.len();
        if let Some(&hash) = self.hashes.get(place)
            && let Some(moved) = table.find_mut(widen(hash), |&other| other == last)
        {
            *moved = place;
        }
    }
}
