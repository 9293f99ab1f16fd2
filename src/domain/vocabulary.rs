//! One language's words for answering a card, and what a run of them means.

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::{
    claims::Deed,
    text::{fold, is_unspaced, lower},
};

const SIGNS: [(&str, Kind); 3] = [
    ("👍👌✅✔☑🆗🤝🫡", Kind::Yes),
    ("👎❌🚫", Kind::No),
    ("🙏😊🙂😀😃😄😁😆☺🥰😍🤩🤗😘😋😉😎🥳🎉🎊🙌👏💯🔥✨❤♥💕💖🥂🍷", Kind::Filler),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// It could answer any question.
    Yes,
    /// A yes that can only be meant for the card.
    Confirm,
    No,
    Withdraw,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Filler,
    Thanks,
    Nod,
    Yes,
    Confirm,
    Do(Deed),
    Withdraw,
    No,
}

/// One language's lists, as in its file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lists {
    yes: Vec<String>,
    confirm: Vec<String>,
    nods: Vec<String>,
    fillers: Vec<String>,
    thanks: Vec<String>,
    no: Vec<String>,
    withdraw: Vec<String>,
    book: Vec<String>,
    cancel: Vec<String>,
    change: Vec<String>,
    refund: Vec<String>,
    need_accents: Vec<String>,
    about_the_card: Vec<String>,
    about_more: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Lists")]
pub struct Words {
    /// The first of `yes`, `confirm`, `no` and `withdraw`.
    named: [String; 4],
    /// In every spelling that counts.
    known: Vec<(String, Kind)>,
    about_the_card: Vec<String>,
    about_more: Vec<String>,
}

impl TryFrom<Lists> for Words {
    type Error = String;

    fn try_from(lists: Lists) -> Result<Self, String> {
        let first = |name, list: &[String]| {
            list.first().filter(|word| !plain(word).is_empty()).cloned().ok_or(format!("`{name}` needs a word"))
        };
        let named = [
            first("yes", &lists.yes)?,
            first("confirm", &lists.confirm)?,
            first("no", &lists.no)?,
            first("withdraw", &lists.withdraw)?,
        ];
        if let Some(word) = lists.no.iter().find(|word| lists.yes.contains(word) || lists.confirm.contains(word)) {
            return Err(format!("`{word}` cannot be both a yes and a no"));
        }
        let mut known = Vec::new();
        // Of two that are spelt alike, the later counts.
        for (list, kind) in [
            (lists.fillers, Kind::Filler),
            (lists.thanks, Kind::Thanks),
            (lists.nods, Kind::Nod),
            (lists.yes, Kind::Yes),
            (lists.confirm, Kind::Confirm),
            (lists.book, Kind::Do(Deed::Book)),
            (lists.cancel, Kind::Do(Deed::Cancel)),
            (lists.change, Kind::Do(Deed::Change)),
            (lists.refund, Kind::Do(Deed::Refund)),
            (lists.withdraw, Kind::Withdraw),
            (lists.no, Kind::No),
        ] {
            for phrase in list {
                let spelt = plain(&phrase);
                let may_be_bare = !spelt.is_ascii() && !lists.need_accents.contains(&phrase);
                known.extend(Some((fold(&spelt), kind)).filter(|(bare, _)| may_be_bare && bare.is_ascii()));
                known.push((spelt, kind));
            }
        }
        known.retain(|(phrase, _)| !phrase.is_empty());
        let all_plain = |list: Vec<String>| list.iter().map(|phrase| plain(phrase)).collect();
        Ok(Self {
            named,
            known,
            about_the_card: all_plain(lists.about_the_card),
            about_more: all_plain(lists.about_more),
        })
    }
}

impl Words {
    pub fn yes(&self) -> &str {
        &self.named[0]
    }

    pub fn confirm(&self) -> &str {
        &self.named[1]
    }

    pub fn no(&self) -> &str {
        &self.named[2]
    }

    pub fn withdraw(&self) -> &str {
        &self.named[3]
    }

    /// `None` if any of `text` is not listed.
    fn kinds(&self, mut text: &str) -> Option<Vec<Kind>> {
        let mut kinds = Vec::new();
        while let Some(next) = text.chars().next() {
            let sign = SIGNS.iter().find(|(signs, _)| signs.contains(next)).map(|(_, kind)| (next.len_utf8(), *kind));
            let fitting = self.known.iter().filter(|(phrase, _)| phrase.starts_with(next));
            let fitting = fitting.filter_map(|(phrase, kind)| Some((opening(text, phrase)?, *kind)));
            let (length, kind) = fitting.max_by_key(|found| found.0).or(sign)?;
            kinds.push(kind);
            text = text[length..].trim_start();
        }
        Some(kinds)
    }

    /// Whether a yes after `question`, which is `plain`, could only be for the card.
    pub fn leaves_yes_to_the_card(&self, question: &str) -> bool {
        let holds = |phrase: &String| {
            let (phrase, must_open) = phrase.strip_prefix('^').map_or((&**phrase, false), |phrase| (phrase, true));
            let mut found = question.match_indices(phrase).filter(|(at, _)| !must_open || *at == 0);
            found.any(|(at, _)| {
                is_boundary(&question[..at], phrase) && is_boundary(phrase, &question[at + phrase.len()..])
            })
        };
        self.about_the_card.iter().any(holds) && !self.about_more.iter().any(holds)
    }

    /// Of `plain` text, said to cards that would do these things.
    pub fn meaning(&self, text: &str, cards: &[Deed]) -> Option<Meaning> {
        let kinds = self.kinds(text)?;
        let has = |kind| kinds.contains(&kind);
        let all_do = |deed| !cards.is_empty() && cards.iter().all(|card| *card == deed);
        let agrees = has(Kind::Yes) || has(Kind::Confirm) || kinds.first() == Some(&Kind::Nod);
        let fits = |deed: Deed| match deed {
            Deed::Book => cards.is_empty() || cards.contains(&Deed::Book) || cards.contains(&Deed::Change),
            // Alone, "cancel it" may mean the card and not the booking.
            Deed::Cancel => all_do(deed) && agrees,
            _ => all_do(deed),
        };
        let deeds: Vec<_> =
            kinds.iter().filter_map(|kind| if let Kind::Do(deed) = kind { Some(*deed) } else { None }).collect();
        let calls_it_off = !deeds.is_empty() && deeds.iter().all(|deed| *deed == Deed::Cancel && !cards.contains(deed));
        match () {
            () if has(Kind::Withdraw) => (!has(Kind::No)).then_some(Meaning::Withdraw),
            () if has(Kind::No) || calls_it_off => (!has(Kind::Yes) && !has(Kind::Confirm)).then_some(Meaning::No),
            () if !deeds.iter().copied().all(fits) => None,
            () if has(Kind::Confirm) || !deeds.is_empty() => Some(Meaning::Confirm),
            () if has(Kind::Yes) || agrees && !has(Kind::Thanks) => Some(Meaning::Yes),
            () => None,
        }
    }
}

impl Meaning {
    pub fn is_yes(self) -> bool {
        matches!(self, Self::Yes | Self::Confirm)
    }
}

/// How much of `text` is `phrase`, if it begins with that. The last letter may be drawn out, as in "yesss".
fn opening(text: &str, phrase: &str) -> Option<usize> {
    let rest = text.strip_prefix(phrase)?.trim_start_matches(|letter| !is_unspaced(letter) && phrase.ends_with(letter));
    is_boundary(phrase, rest).then_some(text.len() - rest.len())
}

fn is_boundary(before: &str, after: &str) -> bool {
    let is_in_word = |letter: char| letter.is_alphanumeric() && !is_unspaced(letter);
    !(before.ends_with(is_in_word) && after.starts_with(is_in_word))
}

/// Lower case with single spaces, and without what changes no meaning. A `?` or a quote stays, and is never listed.
pub fn plain(text: &str) -> String {
    let is_decoration = |letter: &char| matches!(letter, '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}' | '\'' | '’');
    let text: String =
        lower(&text.nfkc().collect::<String>()).chars().filter(|letter| !is_decoration(letter)).collect();
    let text = [":)", ":-)", ":d", ";)", "<3", "^^", "^_^"].iter().fold(text, |text, smile| text.replace(smile, " "));
    let mut all = String::new();
    for word in text.split(|letter: char| letter.is_whitespace() || ",.!;-–—~〜、。¡*".contains(letter)) {
        if !(all.is_empty() || word.is_empty() || all.ends_with(is_unspaced) && word.starts_with(is_unspaced)) {
            all.push(' ');
        }
        all.push_str(word);
    }
    all
}
