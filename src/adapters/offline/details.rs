//! The few forms of counts and names that the planner reads. The last mention wins.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::domain::text::{fold, place_in};

const NUMBERS: [&str; 12] = [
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
    "eleven",
    "twelve",
];
fn pattern(source: &str) -> Regex {
    let source = source.replace("NUMBER", &format!("(?<number>[0-9]{{1,3}}|{})", NUMBERS.join("|")));
    Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("the patterns are fixed")
}

static PARTY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bNUMBER (?:people|persons?|guests?|adults|of us|nguoi|khach)\b"));
static PARTY_AFTER_FOR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:for|party of) NUMBER\b(?<unit>[:/-]| ?(?:days?|nights?|am|pm)\b)?"));
static DAYS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bNUMBER[ -](?:days?|ngay)\b"));
static TOP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\btop NUMBER\b"));
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:name is|the name(?: of)?|tên là|tên|ten la|ten|under) (?<name>\p{Lu}[\p{L}\p{M}]*(?: \p{Lu}[\p{L}\p{M}]*){0,4})",
    )
});

fn number(found: &Captures) -> Option<i64> {
    found["number"].parse().ok().or_else(|| Some(place_in(&NUMBERS, &found["number"])? + 1))
}

fn last_number(pattern: &Regex, text: &str) -> Option<i64> {
    number(&pattern.captures_iter(&fold(text)).last()?)
}

pub fn party(text: &str) -> Option<i64> {
    let text = fold(text);
    let after_for = PARTY_AFTER_FOR.captures_iter(&text).filter(|found| found.name("unit").is_none());
    number(&PARTY.captures_iter(&text).chain(after_for).max_by_key(|found| found.get_match().end())?)
}

pub fn days(text: &str) -> Option<i64> {
    last_number(&DAYS, text)
}

pub fn top(text: &str) -> Option<i64> {
    last_number(&TOP, text)
}

pub fn name(text: &str) -> Option<String> {
    Some(NAME.captures_iter(text).last()?["name"].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::dates::{date, time};

    #[test]
    fn the_documented_forms_are_read() {
        let friday = jiff::civil::date(2026, 12, 25);
        for (text, day, at, guests) in [
            ("2 days for 2 people at Quán Ngon 123 on Saturday at 19:00", "2026-12-26", "19:00:00", 2),
            ("thứ Bảy tuần sau lúc 7 giờ tối cho bốn người", "2027-01-02", "19:00:00", 4),
            ("for 3 days, a table for five on 3/1 at 7:30 pm", "2027-01-03", "19:30:00", 5),
            ("for 4 on Friday at 18h30. yes but for 6, tomorrow, 8pm", "2026-12-26", "20:00:00", 6),
        ] {
            assert_eq!(
                (date(text, friday), time(text), party(text)),
                (day.parse().ok(), at.parse().ok(), Some(guests)),
                "{text}"
            );
        }
        assert_eq!(name("lúc 19:00 tên Lan Anh, nhé").as_deref(), Some("Lan Anh"));
    }
}
