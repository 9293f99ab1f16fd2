//! The dates, times, counts and names in a request, and the words that are left over.

use std::{ops::Range, sync::LazyLock};

use jiff::{ToSpan, civil::Date};
use regex::Regex;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::domain::{
    dates,
    text::{fold, has_any, place_in, spaced},
};

const NUMBERS: [&str; 20] = [
    "one|mot",
    "two|hai",
    "three|ba",
    "four|bon",
    "five|nam",
    "six|sau",
    "seven|bay",
    "eight|tam",
    "nine|chin",
    "ten|muoi",
    "eleven|muoi mot",
    "twelve|muoi hai",
    "thirteen|muoi ba",
    "fourteen|muoi bon",
    "fifteen|muoi lam",
    "sixteen|muoi sau",
    "seventeen|muoi bay",
    "eighteen|muoi tam",
    "nineteen|muoi chin",
    "twenty|hai muoi",
];

fn pattern(source: &str) -> Regex {
    let longest_first = Vec::from_iter(NUMBERS.into_iter().rev()).join("|");
    dates::pattern(&source.replace("NUMBER", &format!("(?<number>[0-9]{{1,3}}|{longest_first})")))
}

/// So many of `COUNTS` name their unit. They are read before times, so that "7h 12 người" is not 7:12.
const WITH_UNIT: usize = 4;
/// In the order in which they are read.
static COUNTS: LazyLock<[(Role, Regex); 6]> = LazyLock::new(|| {
    [
        (Role::Days, pattern(r"\bNUMBER[ -](?:days?|ngay)\b")),
        (Role::Limit, pattern(r"\btop NUMBER\b")),
        (Role::SomeOfParty, pattern(r"\bNUMBER (?:adults?|child|children|kids?|nguoi lon|tre em|tre|be)\b")),
        (Role::Party, pattern(r"\bNUMBER ?(?:people|persons?|guests?|pax|ppl|of us|nguoi|khach)\b")),
        (Role::Party, pattern(r"\b(?:for|party of|make (?:it|that)|change it to|we are|we.re) NUMBER\b")),
        // In words it may be a name, or "ba mẹ".
        (Role::Party, pattern(r"\b(?:cho|thanh) (?<number>[0-9]{1,3})\b")),
    ]
});
static BARE_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:ok |just |we are |we re )?NUMBER(?: then)?(?: please| thanks| nhe| a| thoi)?$"));
static BARE_HOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:at|around|luc) (?<hour>[0-9]{1,2})\b|\bnoon\b"));
static TOMORROW: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:mai|tmr|tmrw)\b"));
static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Za-z]{1,8}-[0-9A-Fa-f]{6,}\b"));
static SYMBOL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Z]{3,10}\b"));
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let (capitals, word) = (r"\p{Lu}\p{L}*(?: \p{Lu}\p{L}*){0,4}", r"\p{L}+");
    let cue = r"(?i:name(?: is|['’]s)|(?:under )?the name(?: of)?|tên(?: là)?|ten la)";
    pattern(&format!(r"(?:^| )(?:{cue} (?<any>{capitals}|{word})|(?<weak>under|name|ten) (?<capitals>{capitals}))"))
});

/// What an argument stands for, by its name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Date,
    Time,
    Party,
    /// Adults or children, which add up.
    SomeOfParty,
    Days,
    Limit,
    Name,
    Id,
    Symbol,
}

impl Role {
    pub fn of(argument: &str) -> Option<Self> {
        let names = [
            (Self::Date, "date"),
            (Self::Time, "time"),
            (Self::Party, "party|guests|people"),
            (Self::Days, "days"),
            (Self::Limit, "limit|count"),
            (Self::Name, "customer|name"),
            (Self::Symbol, "symbol|ticker"),
            (Self::Id, "id"),
        ];
        names.into_iter().find(|(_, names)| has_any(&spaced(argument), names)).map(|(role, _)| role)
    }
}

#[derive(Debug, Clone)]
pub struct Mention {
    pub role: Role,
    pub words: String,
    /// `None` if it is impossible, or could mean two things.
    pub value: Option<Value>,
}

#[derive(Debug, Default)]
pub struct Details {
    pub mentions: Vec<Mention>,
    /// Folded, with spaces in place of the mentions.
    pub rest: String,
}

fn number(words: &str) -> Option<i64> {
    words.parse().ok().or_else(|| Some(place_in(&NUMBERS, words)? + 1))
}

/// A message that is only a number.
pub fn bare_number(text: &str) -> Option<i64> {
    number(&BARE_NUMBER.captures(spaced(text).trim())?["number"])
}

impl Details {
    /// `context` may tell which half of the day an hour is in.
    pub fn read(text: &str, context: &str, today: Date) -> Self {
        let mut details = Self { mentions: Vec::new(), rest: text.nfc().collect() };
        details.read_names(today);
        details.take_all(Role::Id, &ID, |id| Some(id.into()));
        if details.rest.contains(char::is_lowercase) {
            let symbols = SYMBOL.find_iter(&details.rest).map(|found| found.as_str().to_owned());
            let symbols: Vec<_> = symbols
                .map(|words| Mention { role: Role::Symbol, value: Some(words.as_str().into()), words })
                .collect();
            details.mentions.extend(symbols);
        }
        let mai_is_tomorrow = !details.rest.contains(" Mai");
        details.rest = fold(&details.rest);
        details.read_days(today, mai_is_tomorrow);
        details.read_counts(&COUNTS[..WITH_UNIT]);
        details.read_times(context);
        details.read_counts(&COUNTS[WITH_UNIT..]);
        let some: Vec<_> = details.mentions.extract_if(.., |mention| mention.role == Role::SomeOfParty).collect();
        if let Some(first) = some.first() {
            let sum: Option<i64> = some.iter().map(|mention| mention.value.as_ref()?.as_i64()).sum();
            // Children alone may be in addition to the party.
            let sum = sum.filter(|_| some.iter().any(|mention| has_any(&spaced(&mention.words), "adult|adults|lon")));
            details.mentions.push(Mention {
                role: Role::Party,
                words: first.words.clone(),
                value: sum.map(Into::into),
            });
        }
        details
    }

    fn take(&mut self, role: Role, span: Range<usize>, value: Option<Value>) {
        self.mentions.push(Mention { role, words: self.rest[span.clone()].trim().to_owned(), value });
        self.rest.replace_range(span.clone(), &" ".repeat(span.len()));
    }

    fn take_all(&mut self, role: Role, pattern: &Regex, value: impl Fn(&str) -> Option<Value>) {
        for found in pattern.find_iter(&self.rest.clone()) {
            self.take(role, found.range(), value(found.as_str()));
        }
    }

    fn read_names(&mut self, today: Date) {
        let text = self.rest.clone();
        // Unaccented, the Vietnamese word for a name is the English ten.
        let is_vietnamese = has_any(&spaced(&text), "dat|nguoi|luc|gio");
        for found in NAME
            .captures_iter(&text)
            .filter(|found| is_vietnamese || found.name("weak").is_none_or(|cue| cue.as_str() != "ten"))
        {
            let is_title = |name: &regex::Match| {
                ["anh", "chị", "chi", "em", "cô", "chú", "ông", "bà", "mr", "mrs", "ms"].contains(&name.as_str())
            };
            let Some(name) = found.name("any").or(found.name("capitals")).filter(|name| !is_title(name)) else {
                continue;
            };
            let words = name.as_str().split(' ').take_while(|word| dates::days(&fold(word), today).is_empty());
            let kept = words.collect::<Vec<_>>().join(" ");
            let value = Some(kept.as_str()).filter(|name| !name.is_empty()).map(Into::into);
            self.take(Role::Name, found.get_match().start()..name.start() + kept.len(), value);
        }
    }

    fn read_counts(&mut self, counts: &[(Role, Regex)]) {
        for (role, count) in counts {
            self.take_all(*role, count, |words| Some(number(&count.captures(words)?["number"])?.into()));
        }
    }

    /// "Mai" with a capital is a name.
    fn read_days(&mut self, today: Date, mai_is_tomorrow: bool) {
        let text = self.rest.clone();
        for (span, day) in dates::days(&text, today) {
            // On a Friday, "this Friday" may be today.
            let says_this = text[..span.start].ends_with("this ") || text[span.end..].starts_with(" nay");
            let day = day.filter(|day| !(says_this && *day == today + 7.days()));
            self.take(Role::Date, span, day.map(|day| day.to_string().into()));
        }
        self.take_all(Role::Date, &TOMORROW, |_| {
            Some(today.tomorrow().ok().filter(|_| mai_is_tomorrow)?.to_string().into())
        });
    }

    fn read_times(&mut self, context: &str) {
        let written = |time: jiff::civil::Time| Value::from(time.strftime("%H:%M").to_string());
        for (span, time) in dates::times(&self.rest.clone(), context) {
            self.take(Role::Time, span, time.map(written));
        }
        self.take_all(Role::Time, &BARE_HOUR, |words| {
            let found = BARE_HOUR.captures(words)?;
            let time = found.name("hour").map_or("12:00 pm".to_owned(), |hour| format!("{}:00", hour.as_str()));
            dates::times(&time, context).pop()?.1.map(written)
        });
    }

    /// `None` if it is not mentioned; `Some(None)` if it is unclear, or mentioned with two values.
    pub fn get(&self, role: Role) -> Option<Option<&Value>> {
        let mut values =
            self.mentions.iter().filter(|mention| mention.role == role).map(|mention| mention.value.as_ref());
        let first = values.next()?;
        Some(first.filter(|_| values.all(|other| other == first)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_detail_is_read_exactly_or_is_unclear() {
        let decomposed: String = "mười hai người, tên Hùng".nfd().collect();
        for (text, role, value) in [
            ("2 days for 2 people on Saturday at 19:00", Role::Party, json!(2)),
            ("for 3 days, a table for five", Role::Party, json!(5)),
            ("for 7pm, 2 adults and 2 children", Role::Party, json!(4)),
            ("for 5, that is 2 adults and 2 kids", Role::Party, json!(null)),
            ("for ten Saturday", Role::Party, json!(10)),
            ("thứ Bảy bốn người", Role::Party, json!(4)),
            (&decomposed, Role::Party, json!(12)),
            (&decomposed, Role::Name, json!("Hùng")),
            ("under the name Lan Anh Tomorrow", Role::Name, json!("Lan Anh")),
            ("mai, tên Mai", Role::Date, json!("2026-12-26")),
            ("this Friday", Role::Date, json!(null)),
            ("Saturday or Sunday", Role::Date, json!(null)),
            ("dinner at 7", Role::Time, json!("19:00")),
            ("at 7", Role::Time, json!(null)),
            ("at noon", Role::Time, json!("12:00")),
        ] {
            let details = Details::read(text, text, jiff::civil::date(2026, 12, 25));
            assert_eq!(details.get(role).map(|found| json!(found)), Some(value), "{text}");
        }
    }
}
