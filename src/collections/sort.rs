//! Sorting, with one instance of the standard sort.

use std::cmp::Ordering;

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
}
