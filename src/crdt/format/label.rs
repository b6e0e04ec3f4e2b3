//! How a text handle names letters. No record holds these names.
//!
//! A **label** is a strand and a number, chosen so that letters typed one after another have one strand and numbers
//! that count up, whether they are one run or a run each. The first letter of a run has its id's stem and count. A later
//! one has `stem.count` and its offset. An id that is too short to have a count gives `id.` and the offset.

use std::ops::Range;

use super::{Name, series};
use crate::collections::Gather;

/// A run id and an offset.
pub type Address = (Name, u64);

pub fn of((run, offset): &Address) -> (String, u64) {
    match series::split(run) {
        Some((stem, count)) if *offset == 0 => (stem.to_owned(), count.into()),
        Some((stem, count)) => (format!("{stem}.{count}"), *offset),
        None => (format!("{run}."), *offset),
    }
}

/// The runs and offsets of some numbers of a strand.
pub fn stretches(strand: &str, numbers: Range<u64>) -> Option<Vec<(Name, Range<u64>)>> {
    let run = |stem, count| (count < u64::from(series::COUNTS)).then(|| series::join(stem, count as u32));
    match strand.split_once('.') {
        None => numbers.map(|count| Some((run(strand, count)?, 0..1))).gather(),
        Some((id, "")) => Some(vec![(id.into(), numbers)]),
        Some((stem, count)) => Some(vec![(run(stem, count.parse().ok()?)?, numbers)]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_leads_back_to_its_letter() {
        for (run, offset) in [("stemAABB", 0), ("stemAABB", 7), ("r", 0), ("r", 3)] {
            let (strand, number) = of(&(run.into(), offset));
            assert_eq!(stretches(&strand, number..number + 1), Some(vec![(run.into(), offset..offset + 1)]));
        }
        assert_eq!([stretches("stem", 1 << 24..1 << 25), stretches("stem.x", 0..1)], [None, None]);
    }
}
