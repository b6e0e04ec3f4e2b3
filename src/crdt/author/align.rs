//! Finds where two lists of strings differ.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Token};

use crate::collections::{Gather, Map};

/// A stretch of the old list, and the stretch of the new one that replaces it.
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn hunks(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let mut numbers: Map<&str, usize> = Map::default();
    let [old, new] = [old, new].map(|list| {
        let token = |text| {
            let next = numbers.len();
            Token(*numbers.entry(text).or_insert(next) as u32)
        };
        list.iter().copied().map(token).gather::<Vec<_>>()
    });
    let mut diff = Diff::default();
    diff.compute_with(Algorithm::Myers, &old, &new, numbers.len() as u32);
    let range = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Hunk { old: range(hunk.before), new: range(hunk.after) }).gather()
}

/// For each index of the new list, the index of the old one that it was left unchanged from.
pub fn unchanged(hunks: &[Hunk], new_length: usize) -> Vec<Option<usize>> {
    let mut sources = Vec::with_capacity(new_length);
    let mut old = 0;
    for hunk in hunks {
        sources.extend((old..hunk.old.start).map(Some));
        sources.resize(hunk.new.end, None);
        old = hunk.old.end;
    }
    sources.extend((old..).take(new_length - sources.len()).map(Some));
    sources
}

/// How many of their pieces two lists have in common, in any order.
pub fn shared_count(left: &[&str], right: &[&str]) -> usize {
    let mut counts: Map<&str, usize> = Map::default();
    left.iter().for_each(|piece| *counts.entry(piece).or_default() += 1);
    right
        .iter()
        .filter(|piece| counts.get_mut(*piece).filter(|count| **count > 0).map(|count| *count -= 1).is_some())
        .count()
}
