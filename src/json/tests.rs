//! Compares the reader and the writer with serde_json, on random texts of which many are damaged.

use fastrand::Rng;
use serde_json::Value;
use serde_json::value::RawValue;

use super::*;

const SCALARS: [&str; 14] = [
    "null",
    "true",
    "false",
    "0",
    "-0",
    "1e999",
    "-1.5E-7",
    "2e+3",
    "5e-324",
    "9007199254740993",
    "18446744073709551617",
    "0.1000000000000000055511151231257827",
    "[]",
    "{ }",
];
const STRING_PARTS: [&str; 14] = [
    "a",
    "plain text ",
    "é",
    "😀",
    "\u{7f}",
    "\\n",
    "\\/",
    "\\\"",
    "\\\\",
    "\\b\\f\\r\\t",
    "\\u0000",
    "\\u00E9",
    "\\ud83d\\ude00",
    "\\udc00",
];
const DAMAGE: &[u8] = b"{}[],:\"\\ \n\t\x01-+.0019eEudtfnx";

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn random_string(random: &mut Rng) -> String {
    format!("\"{}\"", (0..random.usize(..4)).map(|_| pick(random, &STRING_PARTS)).collect::<String>())
}

fn random_value(random: &mut Rng, depth: usize) -> String {
    let count = random.usize(1..4);
    let mut list = |part: fn(&mut Rng, usize) -> String| {
        (0..count).map(|_| part(random, depth + 1)).collect::<Vec<_>>().join(", ")
    };
    match (depth, count) {
        (0..3, 2) => return format!("[{}]", list(random_value)),
        (0..3, 3) => {
            let member = |random: &mut Rng, depth| random_string(random) + ":" + &random_value(random, depth);
            return format!("{{{}\n}}", list(member));
        }
        _ => {}
    }
    match random.u8(..4) {
        0 => pick(random, &SCALARS).to_owned(),
        1 => format!("{}.{}", random.i64(..) >> random.u8(..64), random.u64(..) >> random.u8(..64)),
        2 => format!("[{}]", random.i64(..) >> random.u8(..64)),
        _ => random_string(random),
    }
}

fn random_text(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut letters: Vec<char> = random_value(&mut random, 0).chars().collect();
    for _ in 0..random.usize(..3) {
        let start = random.usize(..=letters.len());
        let end = letters.len().min(start + random.usize(..2));
        letters.splice(start..end, random.bool().then(|| pick(&mut random, DAMAGE).into()));
    }
    letters.into_iter().collect()
}

fn is_same(own: &Json, other: &Value) -> bool {
    match (own, other) {
        (Json::Null, Value::Null) => true,
        (Json::Bool(own), Value::Bool(other)) => own == other,
        (Json::Number(own), Value::Number(other)) => Some(own.to_bits()) == other.as_f64().map(f64::to_bits),
        (Json::String(own), Value::String(other)) => own == other,
        (Json::Array(own), Value::Array(other)) => {
            own.len() == other.len() && own.iter().zip(other).all(|(own, other)| is_same(own, other))
        }
        (Json::Object(members), Value::Object(other)) => {
            members.iter().all(|(name, _)| other.contains_key(name))
                && other.iter().all(|(name, other)| own.get(name).is_some_and(|own| is_same(own, other)))
        }
        _ => false,
    }
}

#[test]
fn accepts_and_reads_what_serde_does() {
    let mut accepted = 0;
    for text in (0..100_000).map(random_text) {
        match (Json::parse(&text), serde_json::from_str::<Value>(&text)) {
            (Ok(own), Ok(other)) => {
                assert!(is_same(&own, &other), "{text}");
                accepted += 1;
            }
            (own, other) => assert!(own.is_err() && other.is_err(), "{text}"),
        }
        let raw = serde_json::from_str::<&RawValue>(&text).ok().map(RawValue::get);
        assert_eq!(Parser::run(&text, Parser::raw).ok(), raw, "{text}");
        let split = serde_json::from_str::<Vec<&RawValue>>(&text).ok();
        assert_eq!(elements(&text).ok(), split.map(|all| all.into_iter().map(RawValue::get).collect()));
    }
    assert!((20_000..80_000).contains(&accepted), "{accepted} texts were valid");
}

#[test]
fn builds_values_to_a_bounded_depth_and_splits_them_at_any() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(Json::parse(&nested(127)).unwrap().depth(), 127);
    assert!(Json::parse(&nested(128)).is_err());
    assert_eq!(elements(&nested(1_000_000)).unwrap(), [nested(999_999)]);
}

#[test]
fn says_where_a_fault_lies() {
    let text = "{\n\"a\": 1\n  \"b\": 2}";
    let cause = "Invalid JSON: expected a comma or a closing bracket";
    assert_eq!(Json::parse(text).unwrap_err().message(), format!("{cause} at line 3 column 3"));
    assert_eq!(syntax_fault(text), Some((2, format!("{cause}, at the end of `\"`."))));
}

#[test]
fn quotes_as_serde_does_wherever_a_character_lies() {
    for letter in ('\0'..'\u{100}').chain(['\u{2028}', '\u{1f600}']) {
        for (place, after) in (0..18).flat_map(|place| [(place, 0), (place, 9)]) {
            let text =
                format!("{}{letter}{}", "é!".repeat(place / 3) + &"#".repeat(place % 3), "]".repeat(after));
            assert_eq!(quote(&text), serde_json::to_string(&text).unwrap());
        }
    }
}

#[test]
fn writes_fractions_and_huge_numbers_as_serde_does() {
    let mut random = Rng::with_seed(1);
    let special = [0.5, 1e16, 1e21, 1e-7, f64::INFINITY, f64::NAN];
    for number in (0..10_000).map(|_| f64::from_bits(random.u64(..))).chain(special) {
        if Json::Number(number).as_i64().is_none() {
            assert_eq!(Json::Number(number).to_text(), serde_json::to_string(&number).unwrap());
        }
    }
}
