//! Splits a text into the tokens that an edit keeps whole: words, numbers and grapheme clusters.

use unicode_segmentation::UnicodeSegmentation;

use crate::collections::Gather;

/// The tokens in order. Each space, line break and mark is one of its own, so together they are the text.
pub fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    let mut clusters = text.grapheme_indices(true).peekable();
    let (mut previous, mut is_open) = (' ', false);
    while let Some((index, cluster)) = clusters.next() {
        let (letter, next) = (first(cluster), clusters.peek().map_or(' ', |(_, next)| first(next)));
        let is_inside = is_in_word(letter) || joins(previous, letter, next);
        if index > 0 && !(is_open && is_inside) {
            tokens.push(&text[start..index]);
            start = index;
        }
        (previous, is_open) = (letter, is_inside);
    }
    tokens.extend((!text.is_empty()).then(|| &text[start..]));
    tokens
}

pub fn clusters(text: &str) -> Vec<&str> {
    text.graphemes(true).gather()
}

fn first(cluster: &str) -> char {
    cluster.chars().next().unwrap_or(' ')
}

/// Whether a mark is part of the word or number around it, as in "don't", "1,000.5", "12:30" and "-4".
fn joins(previous: char, mark: char, next: char) -> bool {
    let is_inside_word = is_in_word(previous) && is_in_word(next);
    match mark {
        '\'' | '’' | '_' => is_inside_word,
        '-' => is_inside_word || next.is_numeric(),
        '+' | '−' => !is_in_word(previous) && next.is_numeric(),
        '.' => next.is_numeric() && (previous.is_numeric() || previous.is_whitespace()),
        ',' | ':' | '/' => previous.is_numeric() && next.is_numeric(),
        _ => false,
    }
}

/// In a script that puts no spaces between words, each cluster stands alone.
pub fn is_in_word(letter: char) -> bool {
    let has_no_spaces = matches!(letter,
        '\u{e00}'..='\u{109f}' // Thai, Lao, Tibetan, Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'.. // Han, kana
    );
    letter.is_numeric() || letter == super::format::TRIMMED_LETTER || !has_no_spaces && letter.is_alphabetic()
}

pub fn is_blank(text: &str) -> bool {
    text.chars().all(char::is_whitespace)
}

pub fn has_digit(text: &str) -> bool {
    text.chars().any(char::is_numeric)
}

/// The tokens that are more than spacing or punctuation.
pub fn words(text: &str) -> Vec<&str> {
    let mut words = tokens(text);
    words
        .retain(|token| !token.chars().all(|letter| letter.is_whitespace() || letter.is_ascii_punctuation()));
    words
}

#[cfg(test)]
mod tests {
    use super::tokens;

    #[test]
    fn keeps_words_numbers_and_clusters_whole() {
        for expected in [
            "Don't| |re-use| |it|.",
            "-4| |+1,000.50| |at| |12:30|,| |.5| |a|,|b",
            "🇩🇪|🇩🇰|👩‍👩‍👧|e\u{301}te\u{301}|\r\n|\n",
            "水|を|10|杯| |한국어| |हिन्दी",
        ] {
            assert_eq!(tokens(&expected.replace('|', "")).join("|"), expected);
        }
    }
}
