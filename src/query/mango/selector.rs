//! Selectors, with CouchDB's meaning.
//!
//! CouchDB moves every negation down to the conditions on single fields, and a missing field fails those. So
//! `{ $not: { a: 1 } }` does not match a document without `a`. Inside `$elemMatch` and its kin it moves none.

use std::cell::OnceCell;

use super::operand::Operand;
use super::path::{Missing, Path, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{self, Json};
use crate::query::collation::{Collator, compare_uncollated};

pub type Regex = Box<dyn Fn(&str) -> bool>;
/// Gives `None` for a pattern that it cannot read.
pub type CompileRegex = dyn Fn(&str) -> Option<Regex>;

pub struct Selector {
    pub(super) root: Test,
    pub(super) collator: Collator,
}

pub(super) enum Test {
    And(Vec<Test>),
    Or(Vec<Test>),
    Not(Box<Test>),
    Field(Path, Box<Test>),
    /// Whether a value passes that is less than the operand, equal to it, and greater.
    Compare([bool; 3], Operand),
    In(Vec<Operand>),
    All(Vec<Operand>),
    Exists(bool),
    Type(String),
    Size(u64),
    Mod(i64, i64),
    Regex(Regex),
    BeginsWith(String),
    AnyElement(Box<Test>),
    EveryElement(Box<Test>),
    AnyName(Box<Test>),
}

pub(super) const EQUAL: [bool; 3] = [false, true, false];

impl Selector {
    pub fn parse(
        selector: &Json,
        is_of_items: bool,
        collator: &Collator,
        compile: &CompileRegex,
    ) -> Result<Self> {
        let invalid = |message| Err(ErrorKind::InvalidSelector.because(message));
        let root = match selector.as_object() {
            None => return invalid("A selector must be an object."),
            Some([]) => Test::And(Vec::new()),
            Some(_) => Parser { compile, is_of_items, field: "", is_negated: false, is_inner: false }
                .parse(selector)?,
        };
        if !matches!(root, Test::And(_) | Test::Or(_) | Test::Field(..)) {
            return invalid("A condition of the selector names no field.");
        }
        Ok(Self { root, collator: collator.clone() })
    }

    pub fn matches(&self, json: &str) -> bool {
        self.passes(&self.root, &Value::new(json), true)
    }

    pub(super) fn passes(&self, test: &Test, value: &Value, collates: bool) -> bool {
        let compare = |left: &[u8], right: &Operand| match collates {
            true => self.collator.compare(left, &right.key),
            false => compare_uncollated(left, &right.key),
        };
        let passes = |test: &Test, text: &str| self.passes(test, &Value::new(text), collates);
        match test {
            Test::And(tests) => tests.iter().all(|test| self.passes(test, value, collates)),
            Test::Or(tests) => {
                tests.is_empty() || tests.iter().any(|test| self.passes(test, value, collates))
            }
            Test::Not(test) => !self.passes(test, value, collates),
            Test::Field(path, test) => match path.find(value) {
                Ok(text) => self.passes(test, &Value::new(text), collates && !path.is_id()),
                Err(missing) => matches!((missing, &**test), (Missing::Member, Test::Exists(false))),
            },
            Test::Compare(passing, operand) => {
                passing[(compare(&operand.counterpart(value.text), operand) as isize + 1) as usize]
            }
            Test::In(operands) => value.elements().unwrap_or_else(|| vec![value.text]).iter().any(|text| {
                let forms = [OnceCell::new(), OnceCell::new()];
                operands.iter().any(|operand| {
                    let form =
                        forms[usize::from(operand.ignores_order)].get_or_init(|| operand.counterpart(text));
                    compare(form, operand).is_eq()
                })
            }),
            Test::All(operands) => value.elements().is_some_and(|elements| match &operands[..] {
                [] => false,
                [only] if only.key == only.counterpart(value.text) => true,
                _ => operands.iter().all(|operand| elements.iter().any(|text| is_exactly(text, operand))),
            }),
            Test::Exists(wanted) => *wanted,
            Test::Type(name) => name == type_name(value.text),
            Test::Size(size) => value.elements().is_some_and(|elements| elements.len() as u64 == *size),
            Test::Mod(divisor, remainder) => {
                value.text.parse::<i64>().is_ok_and(|number| number.checked_rem(*divisor) == Some(*remainder))
            }
            Test::Regex(regex) => json::string(value.text).is_some_and(|text| regex(&text)),
            Test::BeginsWith(prefix) => json::string(value.text).is_some_and(|text| text.starts_with(prefix)),
            Test::AnyElement(test) => {
                value.elements().unwrap_or_default().iter().any(|text| passes(test, text))
            }
            Test::EveryElement(test) => {
                let elements = value.elements().unwrap_or_default();
                !elements.is_empty() && elements.iter().all(|text| passes(test, text))
            }
            Test::AnyName(test) => value
                .members()
                .is_some_and(|members| members.0.iter().any(|(name, _)| passes(test, &json::quote(name)))),
        }
    }
}

/// `$all` tells `1.0` from `1`, and JavaScript can only ask for the latter.
fn is_exactly(text: &str, operand: &Operand) -> bool {
    operand.counterpart(text) == operand.key && !text.ends_with(".0")
}

fn type_name(text: &str) -> &'static str {
    match text.as_bytes().first() {
        Some(b'n') => "null",
        Some(b't' | b'f') => "boolean",
        Some(b'"') => "string",
        Some(b'[') => "array",
        Some(b'{') => "object",
        _ => "number",
    }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    compile: &'a CompileRegex,
    is_of_items: bool,
    /// The field that conditions are about. With none, they are about the value itself.
    field: &'a str,
    is_negated: bool,
    /// Within `$elemMatch` or its kin.
    is_inner: bool,
}

fn bad_argument(operator: &str, expected: &str) -> Error {
    ErrorKind::BadArgument.because(format!("The operator `{operator}` takes {expected}."))
}

impl Parser<'_> {
    fn parse(self, selector: &Json) -> Result<Test> {
        match selector.as_object() {
            None | Some([]) => self.member("$eq", selector),
            Some([(name, argument)]) => self.member(name, argument),
            Some(members) => {
                let mut tests = Vec::new();
                for (name, argument) in members {
                    tests.push(self.member(name, argument)?);
                }
                Ok(self.combine(true, tests))
            }
        }
    }

    fn combine(self, needs_all: bool, tests: Vec<Test>) -> Test {
        if needs_all != self.is_negated { Test::And(tests) } else { Test::Or(tests) }
    }

    fn member(self, name: &str, argument: &Json) -> Result<Test> {
        let opposite = Self { is_negated: !self.is_negated, ..self };
        match name {
            "$not" if argument.as_object().is_none() => Err(bad_argument(name, "a selector")),
            "$not" if self.is_inner => Ok(Test::Not(Box::new(self.parse(argument)?))),
            "$not" => opposite.parse(argument),
            "$nor" if self.is_inner => Ok(Test::Not(Box::new(self.list(name, argument)?))),
            "$nor" => opposite.list(name, argument),
            "$and" | "$or" => self.list(name, argument),
            _ if name.starts_with('$') => {
                let test = self.condition(name, argument)?;
                let test = match (self.is_negated, test) {
                    (false, test) => test,
                    (true, Test::Compare(passing, operand)) => {
                        Test::Compare(passing.map(|passes| !passes), operand)
                    }
                    (true, Test::Exists(wanted)) => Test::Exists(!wanted),
                    (true, test) => Test::Not(Box::new(test)),
                };
                Ok(if self.field.is_empty() {
                    test
                } else {
                    Test::Field(Path::parse(self.field)?, Box::new(test))
                })
            }
            _ if self.field.is_empty() => Parser { field: name, ..self }.parse(argument),
            _ => Parser { field: &[self.field, name].join("."), ..self }.parse(argument),
        }
    }

    fn list(self, operator: &str, argument: &Json) -> Result<Test> {
        let mut tests = Vec::new();
        for selector in argument.as_array().ok_or_else(|| bad_argument(operator, "an array of selectors"))? {
            tests.push(self.parse(selector)?);
        }
        Ok(self.combine(operator == "$and", tests))
    }

    fn condition(self, operator: &str, argument: &Json) -> Result<Test> {
        let takes = |expected| bad_argument(operator, expected);
        let compare = |passing| Test::Compare(passing, Operand::new(argument, self.is_of_items));
        let text = || argument.as_str().ok_or_else(|| takes("a string"));
        let operands = || -> Result<_> {
            let mut operands = Vec::new();
            for operand in argument.as_array().ok_or_else(|| takes("an array"))? {
                operands.push(Operand::new(operand, self.is_of_items));
            }
            Ok(operands)
        };
        let inner = || -> Result<_> {
            argument.as_object().ok_or_else(|| takes("a selector"))?;
            Ok(Box::new(Parser { field: "", is_negated: false, is_inner: true, ..self }.parse(argument)?))
        };
        Ok(match operator {
            "$lt" => compare([true, false, false]),
            "$lte" => compare([true, true, false]),
            "$eq" => compare(EQUAL),
            "$ne" => compare([true, false, true]),
            "$gte" => compare([false, true, true]),
            "$gt" => compare([false, false, true]),
            "$in" => Test::In(operands()?),
            "$nin" => Test::Not(Box::new(Test::In(operands()?))),
            "$all" => Test::All(operands()?),
            "$exists" => Test::Exists(argument.as_bool().ok_or_else(|| takes("true or false"))?),
            "$type" => Test::Type(text()?.to_owned()),
            "$size" => Test::Size(argument.as_u64().ok_or_else(|| takes("a whole number, 0 or more"))?),
            "$mod" => match argument.as_array().unwrap_or_default() {
                [divisor, remainder] => {
                    divisor.as_i64().filter(|&divisor| divisor != 0).zip(remainder.as_i64())
                }
                _ => None,
            }
            .map(|(divisor, remainder)| Test::Mod(divisor, remainder))
            .ok_or_else(|| takes("two whole numbers: a divisor other than 0, and a remainder"))?,
            "$regex" => Test::Regex((self.compile)(text()?).ok_or_else(|| {
                bad_argument(operator, &format!("a pattern that it can read, unlike {}", argument.to_text()))
            })?),
            "$beginsWith" => Test::BeginsWith(text()?.to_owned()),
            "$elemMatch" => Test::AnyElement(inner()?),
            "$allMatch" => Test::EveryElement(inner()?),
            "$keyMapMatch" => Test::AnyName(inner()?),
            "$text" => {
                return Err(
                    ErrorKind::InvalidOperator.because("The operator `$text` needs a server's search index.")
                );
            }
            _ => {
                return Err(ErrorKind::InvalidOperator.because(format!("There is no operator `{operator}`.")));
            }
        })
    }
}
