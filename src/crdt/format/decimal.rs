//! Exact decimal numbers, for the steps of counters.

use crate::json::Json;

/// The digits after the point.
pub const PLACES: usize = 40;
const WHOLE_DIGITS: usize = 24;
const DIGITS: usize = WHOLE_DIGITS + PLACES;

/// A fixed-point number in ten's complement, with its greatest digit first. Sums wrap around, so they never
/// depend on their order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decimal([u8; DIGITS]);

impl Decimal {
    pub const ZERO: Self = Self([0; DIGITS]);

    /// The shortest decimal that reads as this double, if it is in range.
    pub fn of(number: f64) -> Option<Self> {
        let text = Json::Number(number).to_text();
        let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        Self::scaled(digits, Json::parse(exponent.trim_start_matches('+')).ok()?.as_i64()? as isize)
    }

    /// Reads digits, with perhaps a sign and a point, and no exponent.
    pub fn parse(text: &str) -> Option<Self> {
        Self::scaled(text, 0)
    }

    fn scaled(text: &str, exponent: isize) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
        if whole.is_empty() || fraction.is_empty() {
            return None;
        }
        let start = usize::try_from(WHOLE_DIGITS as isize - exponent - whole.len() as isize).ok()?;
        let mut number = Self::ZERO;
        for (index, digit) in whole.bytes().chain(fraction.bytes()).enumerate() {
            *number.0.get_mut(start + index)? = digit.is_ascii_digit().then(|| digit - b'0')?;
        }
        let signed = if unsigned.len() < text.len() { number.negated() } else { number };
        // A greater one would read as having the other sign.
        (!number.is_negative()).then_some(signed)
    }

    fn is_negative(&self) -> bool {
        self.0[0] >= 5
    }

    fn magnitude(&self) -> Self {
        if self.is_negative() { self.negated() } else { *self }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let (mut sum, mut carry) = (*self, 0);
        for index in (0..DIGITS).rev() {
            let digit = sum.0[index] + other.0[index] + carry;
            (sum.0[index], carry) = (digit % 10, digit / 10);
        }
        sum
    }

    pub fn negated(&self) -> Self {
        let (mut complement, mut least) = (*self, Self::ZERO);
        complement.0.iter_mut().for_each(|digit| *digit = 9 - *digit);
        least.0[DIGITS - 1] = 1;
        complement.plus(&least)
    }

    /// The nearest number with this many places. A half goes up.
    pub fn rounded(&self, places: usize) -> Self {
        let mut half = Self::ZERO;
        half.0.iter_mut().skip(WHOLE_DIGITS + places).take(1).for_each(|digit| *digit = 5);
        let mut rounded = self.plus(&half);
        rounded.0.iter_mut().skip(WHOLE_DIGITS + places).for_each(|digit| *digit = 0);
        rounded
    }

    /// The next integer away from zero, if it is a safe one.
    pub fn rounded_outward(&self) -> Option<i64> {
        let mut almost_one = Self::ZERO;
        almost_one.0[WHOLE_DIGITS..].fill(9);
        let mut outward = self.magnitude().plus(&almost_one);
        outward.0[WHOLE_DIGITS..].fill(0);
        let outward = Json::Number(outward.to_f64()).as_i64()?;
        Some(if self.is_negative() { -outward } else { outward })
    }

    /// What [`Decimal::parse`] reads, with no needless zeros.
    pub fn to_text(&self) -> String {
        let digits = self.magnitude().0;
        let first = digits.iter().position(|&digit| digit > 0).unwrap_or(DIGITS).min(WHOLE_DIGITS - 1);
        let last = digits.iter().rposition(|&digit| digit > 0).unwrap_or(0).max(WHOLE_DIGITS - 1);
        let mut text = String::from(if self.is_negative() { "-" } else { "" });
        for (index, digit) in digits.iter().enumerate().take(last + 1).skip(first) {
            if index == WHOLE_DIGITS {
                text.push('.');
            }
            text.push(char::from(b'0' + digit));
        }
        text
    }

    /// The nearest double.
    pub fn to_f64(&self) -> f64 {
        Json::parse(&self.to_text()).ok().and_then(|number| number.as_f64()).unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal;

    #[test]
    fn doubles_in_range_come_back_as_they_were() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let number = (random.f64() - 0.5) * 10_f64.powi(random.i32(-15..23));
            assert_eq!(Decimal::of(number).map(|decimal| decimal.to_f64()), Some(number));
        }
        for number in [1e24, -5e23, 1e-41, 1e300, 5e-324, f64::INFINITY] {
            assert_eq!(Decimal::of(number), None);
        }
    }

    #[test]
    fn sums_agree_with_those_of_integers() {
        let mut random = fastrand::Rng::with_seed(2);
        let thousandths = |count: i64| Decimal::of(count as f64 / 1000.0).unwrap_or(Decimal::ZERO);
        for _ in 0..20_000 {
            let (left, right) = (random.i64(-99_999..99_999), random.i64(-99_999..99_999));
            assert_eq!(thousandths(left).plus(&thousandths(right)), thousandths(left + right));
            let outward = left.signum() * ((left.abs() + 999) / 1000);
            assert_eq!(thousandths(left).rounded_outward(), Some(outward));
            assert_eq!(thousandths(left).rounded(1), thousandths((left + 50).div_euclid(100) * 100));
        }
    }

    #[test]
    fn only_plain_digits_are_read() {
        let long = format!("0.{}", "1".repeat(41));
        for text in ["", "-", ".5", "5.", "1e3", "+1", "1.2.3", "--1", "٣", &long, &"1".repeat(25)] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
    }
}
