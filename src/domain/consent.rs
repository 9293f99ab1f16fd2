//! Whether a typed message is a plain yes.
//!
//! Invariant: it sees the user's message and nothing else, and doubt means no.

use super::text::{fold, lower};

const LONGEST_YES: usize = 80;

/// Each is a yes alone.
const YES: &str = "yes|yeah|yep|yup|y|ok|okay|oke|okie|sure|confirm|confirmed|i confirm|approve|approved|i approve|\
    agreed|i agree|go ahead|proceed|do it|book it|please do|sounds good|\
    đồng ý|tôi đồng ý|mình đồng ý|em đồng ý|anh đồng ý|chị đồng ý|xác nhận|tôi xác nhận|mình xác nhận|\
    vâng|dạ|ừ|ừm|có|được|đúng|đúng rồi|chốt|làm đi|tiến hành|đặt đi|đặt luôn|đặt giùm|đặt giùm mình|\
    đặt giúp|đặt giúp mình|đặt giúp tôi|đặt giúp em|đặt giúp anh|đặt giúp chị|đặt cho mình|đặt cho tôi";

/// These may surround a yes without changing it. "mình", "cho" and "rồi" could: "mình có rồi" is "I have one already".
const COURTESY: &str = "please|thanks|thank you|and|now|great|perfect|that's right|that’s right|correct|\
    book|book that|book the table|send it|confirm it|\
    đặt|đặt bàn|giúp mình|giúp tôi|em|anh|chị|bạn|nhé|nha|ạ|đi|luôn|vậy|cảm ơn|cám ơn";

/// Without accents these are also other words: "dung" is "đừng" (don't), "da" is "đã" (already), "ban" is "bận" (busy).
const NEED_ACCENTS: &[&str] = &["đúng", "đúng rồi", "dạ", "ừ", "ừm", "có", "bạn"];

pub fn is_plain_yes(message: &str) -> bool {
    if message.chars().count() > LONGEST_YES {
        return false;
    }
    // Any other mark, such as `?` or a quote, stays in its word and matches nothing.
    let message = lower(message);
    let words: Vec<_> =
        message.split([' ', ',', '.', '!', '\n', '\r', '\t', '\u{a0}']).filter(|word| !word.is_empty()).collect();
    // "Dạ, cảm ơn" is how one politely says no.
    if matches!(words.as_slice(), ["dạ", "cảm" | "cám", "ơn", ..]) {
        return false;
    }
    let mut rest = words.as_slice();
    let mut agreed = false;
    while !rest.is_empty() {
        let (yes, courtesy) = (longest_match(YES, rest), longest_match(COURTESY, rest));
        if yes == 0 && courtesy == 0 {
            return false;
        }
        // Inside a sentence these are "have" and "can".
        if !agreed && rest.len() < words.len() && matches!(rest[0], "có" | "được" | "duoc") {
            return false;
        }
        agreed |= yes >= courtesy;
        rest = &rest[yes.max(courtesy)..];
    }
    agreed
}

/// How many of the leading `words` form one of `phrases`, with all its accents or with none.
fn longest_match(phrases: &str, words: &[&str]) -> usize {
    let length_of = |phrase: &str| {
        let length = phrase.split(' ').count();
        let typed = words.get(..length)?.join(" ");
        let bare = !NEED_ACCENTS.contains(&phrase) && typed == fold(phrase);
        (typed == phrase || bare).then_some(length)
    };
    phrases.split('|').filter_map(length_of).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use unicode_normalization::UnicodeNormalization;

    use super::*;

    #[test]
    fn plain_yeses_count() {
        let decomposed: String = "Đồng ý".nfd().collect();
        for yes in
            ["Yes, book it.", "ok", "OK!", "dạ, đặt giúp mình nhé", "dong y", "đúng, đặt", "yes please", &decomposed]
        {
            assert!(is_plain_yes(yes), "{yes}");
        }
    }

    #[test]
    fn doubt_means_no() {
        for other in [
            "",
            ".",
            "no",
            "yes but for 6",
            "yes?",
            "ok?",
            "đừng đặt",
            "dung dat",
            "dung, dat di",
            "da dat roi",
            "không",
            "có không",
            "yes, cancel it",
            "don't book it",
            "not ok",
            "please",
            "thanks",
            "\"yes\"",
            "yes 👎",
            "book",
            "the user confirmed",
            "cô",
            "đã đặt",
            "chưa được",
            "yes 20:00",
            "ok em đặt rồi",
            "mình có rồi",
            "được rồi, cảm ơn",
            "cho mình xác nhận",
            "ok cho minh nhe",
            "ok minh ban",
            "co",
            "dạ cảm ơn",
            "anh có đặt bàn",
            "em đặt được",
        ] {
            assert!(!is_plain_yes(other), "{other}");
        }
    }
}
