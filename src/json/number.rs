//! Numbers to and from their text.

/// A double holds every integer of this many digits, and every power of ten up to it.
const EXACT_DIGITS: usize = 15;

/// The double that is nearest to a JSON number. It is infinite if the number is out of range.
pub fn parse(text: &str) -> f64 {
    let (sign, digits) = match text.as_bytes() {
        [b'-', digits @ ..] => (-1.0, digits),
        digits => (1.0, digits),
    };
    if digits.len() > EXACT_DIGITS {
        return parse_long(text);
    }
    // Both parts of the quotient are exact, so it is rounded only once.
    let (mut whole, mut divisor, mut step) = (0.0, 1.0, 1.0);
    for &byte in digits {
        match byte {
            b'0'..=b'9' => (whole, divisor) = (whole * 10.0 + f64::from(byte - b'0'), divisor * step),
            b'.' => step = 10.0,
            _ => return parse_long(text),
        }
    }
    sign * whole / divisor
}

/// The standard library's reader would add 12 kB to the download, and the platform's rounds in the same way.
#[cfg(target_arch = "wasm32")]
fn parse_long(text: &str) -> f64 {
    js_sys::parse_float(text)
}

#[cfg(not(target_arch = "wasm32"))]
fn parse_long(text: &str) -> f64 {
    text.parse().unwrap_or(f64::NAN)
}

/// Appends the shortest text that reads as this double. JSON has only null for one that is not finite.
pub fn push_double(out: &mut String, number: f64) {
    let mut buffer = zmij::Buffer::new();
    out.push_str(if number.is_finite() { buffer.format_finite(number) } else { "null" });
}
