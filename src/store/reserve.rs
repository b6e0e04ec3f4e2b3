//! Space that is set aside, so that a store whose quota is full can still record uploads and free what is dead.
//!
//! A full backend takes deletions and nothing else, while freeing anything takes a write first. So the store keeps
//! rows of padding, and deletes them when it needs the room. The app's writes must put them back to succeed.

use bytes::Bytes;

use super::backend::Rows;
use super::row;
use crate::codec::Encoder;

/// What a commit is for, which decides what it may do when the quota is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// Lets go of data. It may use the whole reserve.
    Freeing,
    /// Can be worked out again, as what a peer has can. It may use one part, and after that stays in memory.
    Notes,
    /// Anything else. It may use none.
    Data,
}

/// One part of the reserve: a row of padding, and a small row by which its presence is known without reading it.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    ForFreeing,
    ForNotes,
}

pub const PARTS: [Part; 2] = [Part::ForFreeing, Part::ForNotes];

impl Purpose {
    /// Whether a commit for this purpose must leave the part in place.
    pub(super) fn must_keep(self, part: Part) -> bool {
        match part {
            Part::ForFreeing => self > Self::Freeing,
            Part::ForNotes => self > Self::Notes,
        }
    }
}

impl Part {
    pub fn marker_row(self) -> u64 {
        row::RESERVE_MARKERS + self as u64
    }

    fn padding_row(self) -> u64 {
        row::RESERVE + self as u64
    }

    pub fn row_ranges(self) -> [Rows; 2] {
        [self.padding_row(), self.marker_row()].map(|number| number..=number)
    }

    pub fn to_rows(self, reserve_bytes: usize, instance: u64) -> [(u64, Bytes); 2] {
        let bytes = if self == Self::ForFreeing { reserve_bytes / 5 * 4 } else { reserve_bytes / 5 };
        let mut padding = Encoder::with_capacity(bytes + row::SEAL_BYTES);
        // Browsers compress what they store, and charge for what is left.
        let mut noise = instance | 1;
        for _ in 0..bytes / 8 {
            noise = (noise ^ noise >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            padding.raw(&noise.to_le_bytes());
        }
        [(self.padding_row(), padding), (self.marker_row(), Encoder::default())]
            .map(|(number, mut payload)| (number, row::seal(&mut payload, number, instance)))
    }
}
