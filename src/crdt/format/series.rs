//! Ids that count up. One writer's changes and keystrokes get these, so a long stretch of them takes no room.
//!
//! Any id of five letters or more can be read as a stem and a count, which is its last four letters in base64url.

use std::cell::RefCell;

use super::{Name, random_id};
use crate::host::Host;

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const COUNT_LETTERS: usize = 4;
/// One more than the highest count.
pub const COUNTS: u32 = 1 << (6 * COUNT_LETTERS);

/// Gives out ids with a random stem of 48 bits.
#[derive(Default)]
pub struct Series(RefCell<Option<(Name, u32)>>);

impl Series {
    pub fn next(&self, host: &dyn Host) -> Name {
        let state = &mut *self.0.borrow_mut();
        state.take_if(|(_, count)| *count == COUNTS);
        let (stem, count) = state.get_or_insert_with(|| (random_id::<6>(host), 0));
        *count += 1;
        join(stem, *count - 1)
    }
}

pub fn split(id: &str) -> Option<(&str, u32)> {
    let (stem, digits) =
        id.split_at_checked(id.len().checked_sub(COUNT_LETTERS).filter(|&stem| stem > 0)?)?;
    let mut count = 0;
    for digit in digits.bytes() {
        let value = match digit {
            b'A'..=b'Z' => digit - b'A',
            b'a'..=b'z' => digit - b'a' + 26,
            b'0'..=b'9' => digit - b'0' + 52,
            b'-' => 62,
            b'_' => 63,
            _ => return None,
        };
        count = count << 6 | u32::from(value);
    }
    Some((stem, count))
}

/// The count is below [`COUNTS`].
pub fn join(stem: &str, count: u32) -> Name {
    let mut id = String::with_capacity(stem.len() + COUNT_LETTERS);
    id.push_str(stem);
    for place in (0..COUNT_LETTERS).rev() {
        id.push(DIGITS[(count >> (6 * place)) as usize % 64].into());
    }
    id.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_what_it_joins_and_nothing_else() {
        for count in (0..COUNTS).step_by(4099).chain([COUNTS - 1]) {
            assert_eq!(split(&join("x", count)), Some(("x", count)));
        }
        assert_eq!(&*join("stem", 65), "stemAABB");
        assert_eq!([split("AAAA"), split("xAA.A"), split("éAAA"), split("")], [None; 4]);
    }
}
