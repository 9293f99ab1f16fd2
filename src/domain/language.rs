//! Which of the engine's languages a message is in.

use std::sync::LazyLock;

use whatlang::{Detector, Lang};

use super::text::{fold, is_unspaced, words};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Language {
    English,
    #[default]
    Vietnamese,
    French,
    German,
    Spanish,
    Japanese,
    Korean,
    Chinese,
}

/// Everyday words, without accents. Letter statistics alone fail on short messages and on foreign place names.
const COMMON_WORDS: [(Language, &str); 5] = [
    (
        Language::English,
        "a about and any are at book booking but can cancel change could days did do does find for from get give have \
        hello help hey hi how i in is it list make me my need next no of on order our people plan please refund remind room \
        send should show table tell thanks that the there this time to today tomorrow tonight us want we what when \
        where which with would yes you your",
    ),
    (
        Language::Vietnamese,
        "anh ban bay cho chao chieu co cua cuoi dat dau di dong duoc em gi gio giup hay hoan hom huy khong la len lich \
        luc mai minh mot muon nao nay nen ngay nguoi nha nhe nhung o phieu phong thich thu tien toi trinh tuan va vang \
        voi xin",
    ),
    (
        Language::French,
        "a aide aimerais annuler annulez au avec bonjour bonsoir ce chambre commande dans de demain des deux du est et \
        heure heures il je la le les ma merci moi mon nous on oui pas personnes peux plait pour pouvez quatre que quel \
        quelle remboursement rembourser remboursez reserver reservez soir suis svp table un une veux voudrais votre vous",
    ),
    (
        Language::German,
        "abend am auf bestellung bitte buchen danke das dem den der die ein eine einen erstatten es fur gibt guten \
        haben hallo heute hilfe ich in ist ja kann konnen mein meine mich mir mit mochte morgen nein nicht personen \
        reservieren sie stornieren tisch uhr um und vier wann wie wir zimmer zu zwei",
    ),
    (
        Language::Spanish,
        "a ayuda buenas buenos cancela cancelar como con cual cuatro de del dos el en es esta favor gracias habitacion \
        hay hola hora la las los manana me mesa mi necesito no noche para pedido personas por puede puedes puedo que \
        quiero quisiera reembolso reserva reservar si un una y",
    ),
];
const WORDS_READ: usize = 64;
/// So few Chinese characters may as well be Japanese.
const SHORTEST_CHINESE: usize = 5;

impl Language {
    const TABLE: [(Self, &str, Lang); 8] = [
        (Self::English, "en", Lang::Eng),
        (Self::Vietnamese, "vi", Lang::Vie),
        (Self::French, "fr", Lang::Fra),
        (Self::German, "de", Lang::Deu),
        (Self::Spanish, "es", Lang::Spa),
        (Self::Japanese, "ja", Lang::Jpn),
        (Self::Korean, "ko", Lang::Kor),
        (Self::Chinese, "zh", Lang::Cmn),
    ];
    pub const CODES: &str = "en, vi, fr, de, es, ja, ko or zh";

    /// Of a tag such as `fr` or `fr-CA`.
    pub fn from_tag(tag: &str) -> Option<Self> {
        let code = tag.trim().split(['-', '_']).next()?;
        Self::TABLE.into_iter().find(|(_, known, _)| known.eq_ignore_ascii_case(code)).map(|(language, ..)| language)
    }

    /// For the bundled parts, which speak only these two.
    pub fn pick<T>(self, english: T, vietnamese: T) -> T {
        if self == Self::Vietnamese { vietnamese } else { english }
    }

    pub fn tag(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    /// In English.
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn detect(text: &str) -> Option<Self> {
        static LISTS: LazyLock<[(Language, Vec<&str>); COMMON_WORDS.len()]> =
            LazyLock::new(|| COMMON_WORDS.map(|(language, list)| (language, list.split(' ').collect())));
        let folded = fold(text);
        let read: Vec<_> = words(&folded).take(WORDS_READ).collect();
        let hits = LISTS
            .each_ref()
            .map(|(language, list)| (*language, list.iter().filter(|word| read.contains(word)).count()));
        let most = hits.iter().map(|(_, count)| *count).max().unwrap_or(0);
        let unspaced: String = text.chars().filter(|letter| is_unspaced(*letter)).collect();
        if unspaced.chars().count() > 2 * most {
            return Self::from_library(whatlang::detect_lang(&unspaced)?);
        }
        let best: Vec<_> = hits.iter().filter(|(_, count)| *count == most).map(|(language, _)| *language).collect();
        if let [language] = best[..] {
            // "10 am" is not German, nor "Thu 7pm" Vietnamese.
            let is_telling = |word: &&str| {
                word.len() > 3 && COMMON_WORDS[language as usize].1.split(' ').any(|known| known == *word)
            };
            let is_sure = most > 1 || language == Self::English || !text.is_ascii() || read.iter().any(is_telling);
            return is_sure.then_some(language);
        }
        let tied = best.iter().map(|language| Self::TABLE[*language as usize].2).collect();
        // With no word to go by, it may well be a language that we lack.
        let detector = if most == 0 { Detector::new() } else { Detector::with_allowlist(tied) };
        Self::from_library(detector.detect(text).filter(whatlang::Info::is_reliable)?.lang())
    }

    fn from_library(lang: Lang) -> Option<Self> {
        Self::TABLE.into_iter().find(|(.., known)| *known == lang).map(|(language, ..)| language)
    }

    /// The conversation's language, once `text` has been said in this one.
    pub fn after(self, earlier: Option<Self>, text: &str) -> Self {
        let may_be_japanese = self == Self::Chinese && (1..SHORTEST_CHINESE).contains(&text.chars().count());
        earlier.filter(|earlier| may_be_japanese && *earlier == Self::Japanese).unwrap_or(self)
    }
}

#[cfg(test)]
mod tests {
    use super::{Language::*, *};

    #[test]
    fn short_messages_and_place_names_are_told_apart() {
        for (text, language) in [
            ("Book a table at Quán Ngon 123 in Đà Nẵng", Some(English)),
            ("Refund order 123", Some(English)),
            ("help", Some(English)),
            ("Book a table for two at 寿司屋", Some(English)),
            ("dat ban cho 2 nguoi toi mai", Some(Vietnamese)),
            ("Mình muốn đi Đà Lạt", Some(Vietnamese)),
            ("Une table pour 4 demain au Quán Ngon", Some(French)),
            ("Remboursez la commande 123", Some(French)),
            ("Einen Tisch für zwei, bitte", Some(German)),
            ("Quiero reservar una mesa", Some(Spanish)),
            ("Quán Ngon 123を予約したいです", Some(Japanese)),
            ("내일 저녁 예약해 주세요", Some(Korean)),
            ("我想订明天晚上的位子", Some(Chinese)),
            ("Забронируйте столик на завтра", None),
            ("ok", None),
            ("19:00", None),
            ("10 am", None),
            ("Thu 7pm", None),
            ("Under Mai Tran", None),
        ] {
            assert_eq!(Language::detect(text), language, "{text}");
        }
    }

    #[test]
    fn two_shared_characters_do_not_end_a_japanese_conversation() {
        assert_eq!(Chinese.after(Some(Japanese), "了解"), Japanese);
        assert_eq!(Chinese.after(Some(Japanese), "我想订明天的位子"), Chinese);
        assert_eq!(Chinese.after(Some(English), "你好"), Chinese);
    }

    #[test]
    fn a_tag_is_read_by_its_first_part() {
        assert_eq!(["fr-CA", " ZH_tw", "it", ""].map(Language::from_tag), [Some(French), Some(Chinese), None, None]);
    }
}
