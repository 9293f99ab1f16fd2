//! What a typed message says to a card.
//!
//! Invariant: no model takes part, and a message with any word that is not listed is no yes.

use super::{
    claims::Deed,
    phrasebook::Phrasebook,
    text::clip,
    vocabulary::{Meaning, plain},
};

const LONGEST_ANSWER: usize = 120;

/// `cards` is what each open card would do.
pub fn read(book: &Phrasebook, message: &str, cards: &[Deed]) -> Meaning {
    let meanings = |text: &str| -> Vec<_> {
        let text = Some(text).filter(|text| text.chars().count() <= LONGEST_ANSWER).map(plain).unwrap_or_default();
        book.words().filter_map(|words| words.meaning(&text, cards)).collect()
    };
    let whole = meanings(message);
    let trails_off = ["..", "…", "。。"].iter().any(|dots| message.contains(dots));
    let opening = message.split([',', '.', '!', '、', '，', '。', '！', '\n']).next().unwrap_or_default();
    match whole.first() {
        // "k" is a yes in one language and a no in another.
        Some(_) if whole.contains(&Meaning::No) && whole.iter().any(|meaning| meaning.is_yes()) => Meaning::Other,
        Some(meaning) if meaning.is_yes() && trails_off => Meaning::Other,
        Some(meaning) => *meaning,
        // "No, make it six" refuses what was shown.
        None if meanings(opening).first() == Some(&Meaning::No) => Meaning::No,
        None => Meaning::Other,
    }
}

/// A message that says nothing but yes.
pub fn is_plain_yes(message: &str) -> bool {
    read(Phrasebook::built_in(), message, &[]).is_yes()
}

/// A message that says nothing but no. "Cancel it" is none, since it may be about what was done.
pub fn is_plain_no(book: &Phrasebook, message: &str) -> bool {
    let text = plain(clip(message, LONGEST_ANSWER));
    book.words().any(|words| words.meaning(&text, &[Deed::Cancel]) == Some(Meaning::No))
}

/// Whether `reply` asks something that a bare yes could answer, other than whether to go ahead.
pub fn asks_something_else(book: &Phrasebook, reply: &str) -> bool {
    // A `?` inside an address asks nothing.
    let words = reply.split_inclusive(char::is_whitespace);
    let prose: String = words.filter(|word| !word.contains("://") || word.trim_end().ends_with('?')).collect();
    let sentences = prose.split_inclusive(['.', '!', '?', '\n', '。', '！', '？']).map(plain);
    let mut questions = sentences.filter(|sentence| sentence.ends_with('?'));
    questions.any(|question| !book.words().any(|words| words.leaves_yes_to_the_card(&question)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use unicode_normalization::UnicodeNormalization;

    use super::{Meaning::*, *};
    use crate::domain::claims::deed_of;

    fn to_a_booking(message: &str) -> Meaning {
        read(Phrasebook::built_in(), message, &[Deed::Book])
    }

    #[test]
    fn plain_yeses_count() {
        let decomposed: String = "Đồng ý".nfd().collect();
        let yeses = "Yes, book it.|ok|OK!|dạ, đặt giúp mình nhé|dong y|đúng, đặt|yes please|Yes 👍🏽|Yes, that works|\
            Được rồi, đặt đi|oui|yesss|ＯＫ|thats right";
        for yes in yeses.split('|').chain([decomposed.as_str()]) {
            assert!(to_a_booking(yes).is_yes(), "{yes}");
        }
    }

    #[test]
    fn doubt_is_no_yes() {
        let others = "|.|no|yes but for 6|yes?|ok?|ok...|đừng đặt|dung dat|dung, dat di|da dat roi|không|có không|\
            yes, cancel it|don't book it|not ok|please|thanks|\"yes\"|yes 👎|book|the user confirmed|cô|đã đặt|\
            chưa được|yes 20:00|ok em đặt rồi|mình có rồi|được rồi, cảm ơn|cho mình xác nhận|ok cho minh nhe|\
            ok minh ban|co|dạ cảm ơn|anh có đặt bàn|em đặt được|Ừm...|Ừm|Dạ em cảm ơn|anh vang|yes, change it|k|\
            Book a table|all set, thanks|c'est bon, merci|うーん|\
            uh|Uhh|어|Sep|continue|go on|我们订了";
        for other in others.split('|') {
            assert!(!to_a_booking(other).is_yes(), "{other}");
        }
    }

    #[test]
    fn a_verb_counts_only_for_a_card_that_does_that() {
        for (message, cards, meaning) in [
            ("Yes, cancel it", &[Deed::Cancel][..], Confirm),
            ("Yes, cancel it", &[Deed::Book, Deed::Cancel], Other),
            ("cancel it", &[Deed::Cancel], Other),
            ("cancel it", &[Deed::Book], No),
            ("Yes, book it", &[Deed::Cancel], Other),
            ("book it", &[Deed::Cancel, Deed::Refund], Other),
            ("ok, cancel it", &[deed_of("Book a room with free cancellation")], Other),
            ("refund me", &[deed_of("Book a room and pay by credit card")], Other),
            ("refund it", &[Deed::Refund], Confirm),
            ("No, make it six", &[Deed::Book], No),
            ("No problem at all", &[Deed::Book], Other),
            ("don't withdraw", &[], Other),
        ] {
            assert_eq!(read(Phrasebook::built_in(), message, cards), meaning, "{message} to {cards:?}");
        }
    }

    #[test]
    fn only_a_question_about_something_else_rivals_the_card() {
        for (reply, is_rival) in [
            ("Here it is. Is anyone allergic to nuts?", true),
            ("Shall I also book the spa?", true),
            ("Shall I book the spa for afterwards?", true),
            ("Is there anyone who is allergic to nuts?", true),
            ("Can you confirm whether anyone has a nut allergy?", true),
            ("Will you need a high chair when you arrive?", true),
            ("Có ai bị dị ứng không?", true),
            ("アレルギーはありますか？", true),
            ("Shall I?", false),
            ("**Would you like me to confirm this booking?**", false),
            ("What name should I use?", false),
            ("Dois-je confirmer ?", false),
            ("See https://example.com/menu?day=1 for the menu.", false),
        ] {
            assert_eq!(asks_something_else(Phrasebook::built_in(), reply), is_rival, "{reply}");
        }
    }

    #[test]
    fn nine_in_ten_clear_yeses_approve_and_nothing_else_does() {
        let files =
            [include_str!("../../tests/fixtures/replies/a.toml"), include_str!("../../tests/fixtures/replies/b.toml")];
        for file in files {
            let (mut yeses, mut missed) = (0, Vec::new());
            for lists in toml::from_str::<BTreeMap<String, BTreeMap<String, Vec<String>>>>(file).unwrap().into_values()
            {
                let approves = |message: &str, deed| read(Phrasebook::built_in(), message, &[deed]).is_yes();
                for (list, deed) in [("yes", Deed::Book), ("yes_to_cancel", Deed::Cancel)] {
                    yeses += lists[list].len();
                    missed.extend(lists[list].iter().filter(|yes| !approves(yes, deed)).cloned());
                }
                for other in lists["no"].iter().chain(&lists["unclear"]) {
                    assert!(!approves(other, Deed::Book), "{other}");
                }
            }
            println!("{} of {yeses} yeses approve", yeses - missed.len());
            assert!(missed.len() * 10 <= yeses, "{missed:?}");
        }
    }
}
