//! Which of the engine's two languages a message is in.

use super::text::{fold, words};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Language {
    English,
    #[default]
    Vietnamese,
}

const ENGLISH: &str = "a and are at book but can cancel days did do find for from have hello hi how i in is it me \
    my next no of on plan please should show table tell thanks that the this to want what when where which with yes you";
const VIETNAMESE: &str = "ban bay cho chao chieu co cua cuoi dat dau di dong duoc gi gio giup hay hom huy khong la len \
    lich luc mai minh mot muon nao nay nen ngay nguoi nha nhe nhung o phieu thich thu toi trinh tuan va vang voi xin";

impl Language {
    /// Counts everyday words and not accents, since English requests name Vietnamese places.
    pub fn detect(text: &str) -> Option<Self> {
        let folded = fold(text);
        let hits = |list: &str| {
            let list: Vec<_> = list.split(' ').collect();
            words(&folded).take(64).filter(|word| list.contains(word)).count()
        };
        match hits(ENGLISH).cmp(&hits(VIETNAMESE)) {
            std::cmp::Ordering::Greater => Some(Self::English),
            std::cmp::Ordering::Less => Some(Self::Vietnamese),
            std::cmp::Ordering::Equal => None,
        }
    }

    pub fn pick<T>(self, english: T, vietnamese: T) -> T {
        match self {
            Self::English => english,
            Self::Vietnamese => vietnamese,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Language::*, *};

    #[test]
    fn place_names_do_not_decide_the_language() {
        for (text, language) in [
            ("Book a table at Quán Ngon 123 in Đà Nẵng", Some(English)),
            ("dat ban cho 2 nguoi toi mai", Some(Vietnamese)),
            ("Mình muốn đi Đà Lạt", Some(Vietnamese)),
            ("ok", None),
        ] {
            assert_eq!(Language::detect(text), language, "{text}");
        }
    }
}
