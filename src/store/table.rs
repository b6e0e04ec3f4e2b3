//! Tables, and the order of their keys.

use std::cmp::Ordering;
use std::ops::Bound;
use std::rc::Rc;

use bytes::Bytes;

/// The order of collated tables. It must be total, and call only identical keys equal.
pub type Collation = Rc<dyn Fn(&[u8], &[u8]) -> Ordering>;

/// Names one ordered map. A table exists once it is written to. Its number is below 2^62.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table(pub(super) u64);

const FILTERED: u64 = 1;
const COLLATED: u64 = 2;

impl Table {
    /// Keys are in byte order.
    pub const fn plain(number: u64) -> Self {
        Self(number << 2)
    }

    /// Keys are in byte order, and looking up an absent one seldom reads a page.
    pub const fn filtered(number: u64) -> Self {
        Self(number << 2 | FILTERED)
    }

    /// Keys are in the order of the store's [`Collation`].
    pub const fn collated(number: u64) -> Self {
        Self(number << 2 | COLLATED)
    }

    pub fn number(self) -> u64 {
        self.0 >> 2
    }

    pub fn is_collated(self) -> bool {
        self.0 & COLLATED != 0
    }

    pub(super) fn is_filtered(self) -> bool {
        self.0 & FILTERED != 0
    }

    pub(super) fn order(self, collation: &Collation) -> Order {
        Order(self.is_collated().then(|| collation.clone()))
    }
}

#[derive(Clone)]
pub struct Order(Option<Collation>);

impl Order {
    pub fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        match &self.0 {
            None => compare_bytes(left, right),
            Some(collation) => collation(left, right),
        }
    }
}

/// How many bytes two keys begin with alike. It takes eight at a time, where WASM's `memcmp` takes one.
#[inline]
pub fn shared_length(left: &[u8], right: &[u8]) -> usize {
    let mut shared = 0;
    while let (Some(left), Some(right)) = (word_at(left, shared), word_at(right, shared)) {
        if left != right {
            return shared + (left ^ right).trailing_zeros() as usize / 8;
        }
        shared += 8;
    }
    while shared < left.len() && shared < right.len() && left[shared] == right[shared] {
        shared += 1;
    }
    shared
}

#[inline(always)]
fn word_at(bytes: &[u8], start: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(start..)?.first_chunk()?))
}

fn compare_bytes(left: &[u8], right: &[u8]) -> Ordering {
    let shared = shared_length(left, right);
    left.get(shared).copied().cmp(&right.get(shared).copied())
}

#[derive(Clone, Debug)]
pub struct KeyRange {
    pub low: Bound<Bytes>,
    pub high: Bound<Bytes>,
}

impl KeyRange {
    pub const ALL: Self = Self { low: Bound::Unbounded, high: Bound::Unbounded };

    /// The keys that a walk in this direction meets from `start` to `end`.
    pub fn walked(start: Bound<Bytes>, end: Bound<Bytes>, descending: bool) -> Self {
        if descending { Self { low: end, high: start } } else { Self { low: start, high: end } }
    }

    pub fn after(key: Bytes) -> Self {
        Self { low: Bound::Excluded(key), high: Bound::Unbounded }
    }

    /// The keys that start with `prefix`, in a table in byte order.
    pub fn prefix(prefix: &[u8]) -> Self {
        let high = prefix.iter().rposition(|&byte| byte < u8::MAX).map_or(Bound::Unbounded, |last| {
            let mut next = prefix[..=last].to_vec();
            next[last] += 1;
            Bound::Excluded(next.into())
        });
        Self { low: Bound::Included(Bytes::copy_from_slice(prefix)), high }
    }

    pub(super) fn starts_after(&self, key: &[u8], order: &Order) -> bool {
        match &self.low {
            Bound::Unbounded => false,
            Bound::Included(low) => order.compare(key, low).is_lt(),
            Bound::Excluded(low) => order.compare(key, low).is_le(),
        }
    }

    pub(super) fn ends_before(&self, key: &[u8], order: &Order) -> bool {
        match &self.high {
            Bound::Unbounded => false,
            Bound::Included(high) => order.compare(key, high).is_gt(),
            Bound::Excluded(high) => order.compare(key, high).is_ge(),
        }
    }
}
