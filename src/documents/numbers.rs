//! What an edit does to the numbers of a body.

use crate::collections::{Gather, Map};
use crate::error::{ErrorKind, Result};
use crate::json::{self, Json, Members};

/// Below this, any difference counts as a change of a number.
const MAX_DEPTH: usize = 64;
/// A double holds every integer of fewer digits.
const UNSAFE_DIGITS: usize = 16;

/// Whether `new` has a number where `old` has another value, or none. Such a change may be a step, as a sale from a
/// stock is, and two equal steps are not one.
pub fn changes_a_number(old: Option<&str>, new: &str) -> bool {
    changes_within(old.unwrap_or_default(), new, 0)
}

fn changes_within(old: &str, new: &str, depth: usize) -> bool {
    match new.as_bytes().first() {
        _ if old == new => false,
        Some(b'{' | b'[') if depth == MAX_DEPTH => true,
        Some(b'{') => {
            let [old, new] = [old, new].map(|text| Members::parse(text).unwrap_or_default());
            let old: Map<&str, &str> = old.0.iter().map(|(name, value)| (&**name, *value)).gather();
            new.0.iter().any(|(name, new)| changes_within(old.get(&**name).unwrap_or(&""), new, depth + 1))
        }
        Some(b'[') => {
            let [old, new] = [old, new].map(|text| json::elements(text).unwrap_or_default());
            let mut old = old.iter();
            new.iter().any(|new| changes_within(old.next().unwrap_or(&""), new, depth + 1))
        }
        // Servers and clients spell one number in several ways, but a big integer in only one.
        Some(b'-' | b'0'..=b'9') => double(old) != double(new) || is_big_integer(old) && is_big_integer(new),
        _ => false,
    }
}

/// `new`, with the digits of the big integers of `old` that a trip through JavaScript has rounded.
pub fn with_lost_digits(old: &str, new: &str) -> Result<Option<String>> {
    let mut originals: Map<u64, Vec<&str>> = Map::default();
    if old.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= UNSAFE_DIGITS) {
        for (_, number) in numbers(old).filter(|(_, number)| is_big_integer(number)) {
            originals.entry(double(number).unwrap_or_default().to_bits()).or_default().push(number);
        }
    }
    if originals.is_empty() {
        return Ok(None);
    }
    let (mut restored, mut copied, mut uses) = (String::new(), 0, Map::<u64, usize>::default());
    for (start, number) in numbers(new).filter(|(_, number)| is_as_javascript_writes(number)) {
        let bits = double(number).unwrap_or_default().to_bits();
        let Some(alike) = originals.get(&bits) else { continue };
        let used = uses.entry(bits).or_default();
        restored.push_str(&new[copied..start]);
        restored.push_str(alike.get(*used).unwrap_or(&alike[0]));
        (copied, *used) = (start + number.len(), *used + 1);
    }
    for (bits, alike) in &originals {
        // Integers that round alike are told apart by their order, which says nothing once some have come or gone.
        let other = alike.iter().find(|number| **number != alike[0]);
        if let Some(other) = other.filter(|_| uses.get(bits).is_some_and(|&used| used != alike.len())) {
            return Err(ErrorKind::InvalidValue.because(format!(
                "JavaScript cannot tell the document's integers {} and {other} apart, so this edit is unclear.",
                alike[0]
            )));
        }
    }
    Ok(Some(restored + &new[copied..]))
}

fn double(number: &str) -> Option<f64> {
    Json::parse(number).ok()?.as_f64()
}

fn is_big_integer(number: &str) -> bool {
    let digits = number.trim_start_matches('-');
    digits.len() >= UNSAFE_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it has just the digits that tell its double from the next. One with more was written exactly.
fn is_as_javascript_writes(number: &str) -> bool {
    let digits = |number: &str| {
        let mantissa = number.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
        let digits: String = mantissa.filter(u8::is_ascii_digit).map(char::from).gather();
        digits.trim_end_matches('0').to_owned()
    };
    double(number).is_some_and(|double| digits(&Json::Number(double).to_text()) == digits(number))
}

/// The numbers in valid JSON text, each with where it starts.
fn numbers(json: &str) -> impl Iterator<Item = (usize, &str)> {
    let (bytes, mut end, mut is_in_string) = (json.as_bytes(), 0, false);
    std::iter::from_fn(move || {
        loop {
            let start = end;
            end += 1;
            match bytes.get(start)? {
                b'\\' => end += 1,
                b'"' => is_in_string = !is_in_string,
                b'-' | b'0'..=b'9' if !is_in_string => {
                    while matches!(bytes.get(end), Some(b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')) {
                        end += 1;
                    }
                    return Some((start, json.get(start..end)?));
                }
                _ => {}
            }
        }
    })
}
