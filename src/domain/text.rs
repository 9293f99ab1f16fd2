//! Small operations on text from users, models and tools.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Lower case without accents: "Đà Nẵng" becomes "da nang".
pub fn fold(text: &str) -> String {
    lower_with(text, |piece, folded| {
        let letters = piece.nfd().filter(|letter| !is_combining_mark(*letter));
        folded.extend(letters.flat_map(char::to_lowercase).map(|letter| if letter == 'đ' { 'd' } else { letter }));
    })
}

/// Lower case with accents composed, so that equal words compare equal.
pub fn lower(text: &str) -> String {
    lower_with(text, |piece, lowered| lowered.extend(piece.nfc().flat_map(char::to_lowercase)))
}

/// Normalising is slow and ASCII needs none, so `other` gets only the rest, with the letter that an accent may join.
fn lower_with(mut text: &str, other: impl Fn(&str, &mut String)) -> String {
    let mut lowered = String::with_capacity(text.len());
    while let Some(first) = text.bytes().position(|byte| !byte.is_ascii()) {
        let start = first.saturating_sub(1);
        let end = text[first..].bytes().position(|byte| byte.is_ascii()).map_or(text.len(), |length| first + length);
        lowered.push_str(&text[..start]);
        other(&text[start..end], &mut lowered);
        text = &text[end..];
    }
    lowered.push_str(text);
    lowered.make_ascii_lowercase();
    lowered
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Of Chinese, Japanese, Korean, Thai, Lao, Burmese or Khmer, where no space need stand between two words.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
        || matches!(letter, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{3130}'..='\u{318f}' | '\u{1100}'..='\u{11ff}' | '\u{ac00}'..='\u{d7af}')
}

/// The folded words of `text` between single spaces, with one at each end, for phrase search.
pub fn spaced(text: &str) -> String {
    between_spaces(&fold(text))
}

/// The same with the words as they are.
pub fn between_spaces(text: &str) -> String {
    words(text).fold(String::with_capacity(text.len() + 2) + " ", |all, word| all + word + " ")
}

/// Whether `spaced` holds one of the phrases that `|` separates.
pub fn has_any(spaced: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| spaced.contains(phrase) && spaced.contains(&format!(" {phrase} ")))
}

/// What follows the longest of the phrases that `spaced` begins with.
pub fn after_any<'a>(spaced: &'a str, phrases: &str) -> Option<&'a str> {
    let rests = phrases.split('|').filter_map(|phrase| spaced.strip_prefix(' ')?.strip_prefix(phrase));
    rests.filter(|rest| rest.starts_with(' ')).min_by_key(|rest| rest.len())
}

/// Which entry of `table` has `word` among the forms that `|` separates.
pub fn place_in(table: &[&str], word: &str) -> Option<i64> {
    table.iter().zip(0..).find(|(forms, _)| forms.split('|').any(|form| form == word)).map(|(_, place)| place)
}

/// Whether `text` holds each word of `query`, whatever their case and accents.
pub fn is_found(query: &str, text: &str) -> bool {
    let text = fold(text);
    fold(query).split_whitespace().all(|word| text.contains(word))
}

/// An id such as `travel-buddy` as a heading.
pub fn title(id: &str) -> String {
    let capital = |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
    words(clip(id, 64)).map(capital).collect::<Vec<String>>().join(" ")
}

/// The first `limit` characters.
pub fn clip(text: &str, limit: usize) -> &str {
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}

/// Cuts to `limit` characters and says how much is missing.
pub fn truncate(text: &str, limit: usize) -> String {
    let kept = clip(text, limit);
    match text[kept.len()..].chars().count() {
        0 => kept.to_owned(),
        missing => format!("{kept}...[truncated {missing} chars]"),
    }
}

/// One line of at most `limit` characters, so that foreign text cannot pose as a line of ours.
pub fn one_line(text: &str, limit: usize) -> String {
    let pieces = text.split(|letter: char| letter.is_whitespace() || is_invisible(letter));
    clip(&pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(" "), limit).to_owned()
}

/// Control characters, and the marks that hide or reorder what is around them.
pub fn is_invisible(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

/// Markdown that shows `text` literally, on one line.
pub fn code_span(text: &str) -> String {
    let visible = |letter| if is_invisible(letter) { letter.escape_default().to_string() } else { letter.to_string() };
    let text: String = text.chars().map(visible).collect();
    match text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0) {
        0 => format!("`{text}`"),
        longest => format!("{fence} {text} {fence}", fence = "`".repeat(longest + 1)),
    }
}

/// A rough count that needs no tokenizer. Accented text costs more tokens, and more bytes too.
pub fn estimate_tokens(text: &str) -> usize {
    text.len().div_ceil(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_ignores_accents_and_their_encoding() {
        assert_eq!(fold("Đà Nẵng"), "da nang");
        assert_eq!(fold(&"Đà Nẵng".nfd().collect::<String>()), "da nang");
    }

    #[test]
    fn skipping_ascii_changes_nothing() {
        let (letters, mut rng) =
            (Vec::from_iter("aE <=ĐếİΣK\u{301}\u{323}\u{338}한\u{1112}\u{1161}".chars()), fastrand::Rng::with_seed(1));
        for _ in 0..5_000 {
            let text: String = (0..rng.usize(..8)).map(|_| letters[rng.usize(..letters.len())]).collect();
            assert_eq!(lower(&text), String::from_iter(text.nfc().flat_map(char::to_lowercase)));
            let bare = text.nfd().filter(|letter| !is_combining_mark(*letter)).flat_map(char::to_lowercase);
            assert_eq!(fold(&text), String::from_iter(bare).replace('đ', "d"));
        }
    }

    #[test]
    fn truncation_counts_characters() {
        assert_eq!(truncate("ăâêôơ", 2), "ăâ...[truncated 3 chars]");
        assert_eq!(truncate("ăâ", 2), "ăâ");
    }

    #[test]
    fn a_code_span_cannot_be_closed_from_inside() {
        assert_eq!(code_span("a`` **b**\nc\u{202e}"), "``` a`` **b**\\nc\\u{202e} ```");
    }
}
