//! CouchDB's order of strings, and of the keys that hold them.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::rc::Rc;

use xxhash_rust::xxh64::xxh64;

use super::key::{self, Token, Tokens};
use crate::host::Host;
use crate::store::{Collation, shared_length};

/// ASCII in the root order. A capital ranks with its small letter, and the other control characters are ignored.
const ASCII_ORDER: &[u8] =
    b"\t\n\x0b\x0c\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";

const RANKS: [u8; 128] = {
    let mut ranks = [0; 128];
    let mut place = 0;
    while place < ASCII_ORDER.len() {
        ranks[ASCII_ORDER[place] as usize] = place as u8 + 1;
        ranks[ASCII_ORDER[place].to_ascii_uppercase() as usize] = place as u8 + 1;
        place += 1;
    }
    ranks
};

/// The next character in the order of ASCII, whatever its case.
pub fn ascii_successor(byte: u8) -> Option<char> {
    let rank = *RANKS.get(usize::from(byte)).filter(|&&rank| rank > 0)?;
    ASCII_ORDER.get(usize::from(rank)).map(|&next| next.into())
}

/// The order of two strings, unless it takes a character outside printable ASCII to tell.
fn compare_ascii(left: &[u8], right: &[u8]) -> Option<Ordering> {
    let rank = |byte: u8| RANKS.get(usize::from(byte)).copied().filter(|&rank| rank > 0);
    let mut by_case = Ordering::Equal;
    for (&left, &right) in left.iter().zip(right) {
        match rank(left)?.cmp(&rank(right)?) {
            // Small letters go first, and have the higher codes.
            Ordering::Equal => by_case = by_case.then(right.cmp(&left)),
            decided => return Some(decided),
        }
    }
    match left.get(right.len()).or(right.get(left.len())) {
        Some(&extra) => rank(extra).map(|_| left.len().cmp(&right.len())),
        None => Some(by_case),
    }
}

#[derive(Clone)]
pub struct Collator {
    pub(super) host: Rc<dyn Host>,
    fingerprint: Rc<OnceCell<u64>>,
}

impl Collator {
    pub fn new(host: Rc<dyn Host>) -> Self {
        Self { host, fingerprint: Rc::default() }
    }

    /// The order of the store's collated tables. Keys that collate as equal are told apart by their bytes.
    pub fn for_store(&self) -> Collation {
        let collator = self.clone();
        Rc::new(move |left, right| collator.compare(left, right).then_with(|| left.cmp(right)))
    }

    /// The order of two view keys, given as JSON.
    pub fn compare_json(&self, left: &str, right: &str) -> Ordering {
        self.compare(&key::encode(left), &key::encode(right))
    }

    pub(super) fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        let start = key::last_token_start(&left[..shared_length(left, right)]);
        let (mut left, mut right) = (Tokens(&left[start..]), Tokens(&right[start..]));
        loop {
            match (left.next(), right.next()) {
                (Some(left), Some(right)) => match self.compare_tokens(left, right) {
                    Ordering::Equal => {}
                    decided => return decided,
                },
                (left, right) => return left.is_some().cmp(&right.is_some()),
            }
        }
    }

    fn compare_tokens(&self, left: Token, right: Token) -> Ordering {
        if left.tag != right.tag {
            return left.tag.cmp(&right.tag);
        }
        let shared = shared_length(left.content, right.content);
        let by_bytes = left.content.get(shared).cmp(&right.content.get(shared));
        if left.tag != key::STRING || by_bytes.is_eq() {
            return by_bytes;
        }
        compare_ascii(left.content, right.content)
            .unwrap_or_else(|| self.host.collate(&left.text(), &right.text()))
    }

    /// How much two rows share: 0 across scopes, then 1 and one more for each leading element that their array
    /// keys have in common, and `usize::MAX` for equal keys. They are one group at every level below it.
    pub(super) fn kinship(&self, left: &[u8], right: &[u8]) -> usize {
        let (mut kinship, mut depth, mut is_array) = (0, 0usize, false);
        for (left, right) in Tokens(left).zip(Tokens(right)) {
            if kinship > 0 && left.tag == key::RAW && right.tag == key::RAW {
                break;
            }
            if self.compare_tokens(left, right).is_ne() {
                return kinship;
            }
            let opens_key = depth == 0;
            is_array |= opens_key && left.tag == key::ARRAY;
            depth = left.depth_after(depth);
            if kinship == 0 || (is_array && !opens_key && depth == 1) {
                kinship += 1;
            }
        }
        usize::MAX
    }

    /// Changes when the host's collation does. Each version of Unicode adds emoji to the last of these blocks,
    /// which moves them from after the letters to before; the others hold what has been reordered in the past.
    pub(super) fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| {
            let mut outcomes = Vec::new();
            let mut previous = String::new();
            for block in [
                '\u{2010}'..'\u{2028}',
                '\u{20b8}'..'\u{20c8}',
                '\u{9fb0}'..'\u{9fd0}',
                '\u{1fa70}'..'\u{1fb00}',
            ] {
                for sample in block {
                    let sample = sample.to_string();
                    outcomes.push(self.host.collate(&sample, &previous) as u8);
                    previous = sample;
                }
            }
            xxh64(&outcomes, 0)
        })
    }
}

/// Erlang's order of values, which CouchDB uses for `_id` in selectors and among the values of one row.
pub fn compare_uncollated(left: &[u8], right: &[u8]) -> Ordering {
    const TAGS: [u8; 8] =
        [key::END, key::NUMBER, key::FALSE, key::NULL, key::TRUE, key::OBJECT, key::ARRAY, key::STRING];
    let rank = |token: Token| TAGS.iter().position(|&tag| tag == token.tag);
    for (left, right) in Tokens(left).zip(Tokens(right)) {
        let ordering = rank(left).cmp(&rank(right)).then(left.content.cmp(right.content));
        if ordering.is_ne() {
            return ordering;
        }
    }
    Ordering::Equal
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collections::sort_by;
    use crate::host::LocalFuture;

    /// Agrees with the root order on ASCII, ignores control characters, and puts all else last.
    struct PlainHost;

    impl Host for PlainHost {
        fn now(&self) -> u64 {
            0
        }

        fn fill_random(&self, _: &mut [u8]) {}

        fn sleep(&self, _: u32) -> LocalFuture<'static, ()> {
            Box::pin(async {})
        }

        fn spawn(&self, _: LocalFuture<'static, ()>) {}

        fn collate(&self, left: &str, right: &str) -> Ordering {
            let weights = |text: &str| -> (Vec<u32>, Vec<bool>) {
                let rank =
                    |letter: char| RANKS.get(letter as usize).map_or(letter as u32, |&rank| rank.into());
                let ranked = text.chars().map(|letter| (rank(letter), letter.is_ascii_uppercase()));
                ranked.filter(|&(rank, _)| rank > 0).unzip()
            };
            weights(left).cmp(&weights(right))
        }
    }

    #[test]
    fn any_bytes_at_all_have_a_total_order() {
        const BYTES: &[u8] = b"\0\x02\x05\x06\x06\x06\x07\x08\x09\x0aaAb\xc3\xa9\xff\xff";
        let collator = Collator::new(Rc::new(PlainHost));
        let order = collator.for_store();
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut keys: Vec<Vec<u8>> = (0..150)
                .map(|_| (0..random.usize(..12)).map(|_| BYTES[random.usize(..BYTES.len())]).collect())
                .collect();
            sort_by(&mut keys, |left, right| order(left, right));
            keys.dedup();
            for (place, left) in keys.iter().enumerate() {
                key::write_json(&key::group(&left.clone().into(), place % 3), &mut String::new());
                for (other, right) in keys.iter().enumerate() {
                    assert_eq!(order(left, right), place.cmp(&other), "seed {seed}: {left:?} and {right:?}");
                    assert_eq!(collator.kinship(left, right), collator.kinship(right, left), "seed {seed}");
                }
            }
        }
    }
}
