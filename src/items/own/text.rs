//! Merges two edits of a text that one device made one after the other, word for word.

use std::ops::Range;

use crate::collections::{Gather, sort_by};
use crate::crdt::author::replacements;
use crate::crdt::words::is_in_word;

/// A range of the base, and what takes its place.
type Hunk<'a> = (Range<usize>, &'a str);

fn hunks<'a>(base: &str, new: &'a str) -> Vec<Hunk<'a>> {
    replacements(base, new).into_iter().map(|(removed, inserted)| (removed, &new[inserted])).gather()
}

/// Whether one is the other with more typed in one place, as "He" and "Hel" are.
fn is_retyped(earlier: &str, later: &str) -> bool {
    let (earlier, later) = (earlier.trim().as_bytes(), later.trim().as_bytes());
    let prefix = earlier.iter().zip(later).take_while(|(left, right)| left == right).count();
    let suffix =
        earlier.iter().rev().zip(later.iter().rev()).take_while(|(left, right)| left == right).count();
    prefix + suffix >= earlier.len().min(later.len())
}

fn overlap((earlier, earlier_text): &Hunk, (later, later_text): &Hunk) -> bool {
    if earlier.is_empty() && earlier == later {
        // Mere white space would pass for the start of anything.
        return earlier_text.trim().is_empty() >= later_text.trim().is_empty()
            && is_retyped(earlier_text, later_text);
    }
    earlier.start < later.end && later.start < earlier.end
}

/// Where they overlap the later wins, and the flag is set.
pub fn merge(base: &str, earlier: &str, later: &str) -> (String, bool) {
    let (mut kept, later) = (hunks(base, earlier), hunks(base, later));
    let count = kept.len();
    kept.retain(|hunk| {
        let near = &later[later.partition_point(|(range, _)| range.end < hunk.0.start)..];
        !near.iter().take_while(|(range, _)| range.start <= hunk.0.end).any(|other| overlap(hunk, other))
    });
    let overlaps = kept.len() < count;
    kept.extend(later);
    sort_by(&mut kept, |(left, _), (right, _)| (left.start, left.end).cmp(&(right.start, right.end)));

    let (mut merged, mut done) = (String::new(), None);
    for (removed, inserted) in kept {
        merged += base.get(done.unwrap_or(0)..removed.start).unwrap_or_default();
        // Two insertions must not run together into a word that neither has.
        if done == Some(removed.start) && merged.ends_with(is_in_word) && inserted.starts_with(is_in_word) {
            merged.push(' ');
        }
        merged += inserted;
        done = Some(removed.end);
    }
    (merged + &base[done.unwrap_or(0)..], overlaps)
}
