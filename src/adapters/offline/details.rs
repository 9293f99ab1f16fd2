//! The few forms of dates, times, counts and names that the planner reads. The last mention wins.

use std::sync::LazyLock;

use jiff::{
    ToSpan,
    civil::{Date, Time},
};
use regex::{Captures, Regex};

use crate::domain::text::fold;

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
const WEEKDAYS: [&str; 7] = [
    "monday|thu hai|thu 2",
    "tuesday|thu ba|thu 3",
    "wednesday|thu tu|thu 4",
    "thursday|thu nam|thu 5",
    "friday|thu sau|thu 6",
    "saturday|thu bay|thu 7",
    "sunday|chu nhat",
];
const NEAR_DAYS: [&str; 3] =
    ["today|tonight|hom nay|toi nay|trua nay", "tomorrow|ngay mai|toi mai|trua mai", "day after tomorrow|ngay kia"];

fn pattern(source: &str) -> Regex {
    let source = source.replace("NUMBER", &format!("(?<number>[0-9]{{1,3}}|{})", NUMBERS.join("|")));
    Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("the patterns are fixed")
}

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let names = [WEEKDAYS.join("|"), NEAR_DAYS.join("|")].join("|");
    pattern(&format!(
        r"\b(?:(?<iso>[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})|(?<day>[0-9]{{1,2}})/(?<month>[0-9]{{1,2}})(?:/(?<year>[0-9]{{4}}))?|(?<name>{names})(?<later> next week| tuan sau| tuan toi)?)\b"
    ))
});
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?<hour>[0-9]{1,2})(?:(?::|h| gio ?)(?<minute>[0-9]{2})?(?: ?(?<half>am|pm|sang|chieu|toi)\b)?| ?(?<only>am|pm)\b)",
    )
});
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

fn place_in(table: &[&str], word: &str) -> Option<i64> {
    table.iter().zip(0..).find(|(forms, _)| forms.split('|').any(|form| form == word)).map(|(_, place)| place)
}

fn number(found: &Captures) -> Option<i64> {
    found["number"].parse().ok().or_else(|| Some(place_in(&NUMBERS, &found["number"])? + 1))
}

fn last_number(pattern: &Regex, text: &str) -> Option<i64> {
    number(&pattern.captures_iter(&fold(text)).last()?)
}

/// A weekday is its next occurrence after today. A date with slashes has the day first.
pub fn date(text: &str, today: Date) -> Option<Date> {
    let text = fold(text);
    let found = DATE.captures_iter(&text).last()?;
    if let Some(name) = found.name("name") {
        let ahead = place_in(&NEAR_DAYS, name.as_str()).or_else(|| {
            let ahead = place_in(&WEEKDAYS, name.as_str())? - i64::from(today.weekday().to_monday_zero_offset());
            Some(if ahead <= 0 || found.name("later").is_some() { ahead + 7 } else { ahead })
        });
        return today.checked_add(ahead?.days()).ok();
    }
    if let Some(iso) = found.name("iso") {
        return iso.as_str().parse().ok();
    }
    let in_year = |year| Date::new(year, found["month"].parse().ok()?, found["day"].parse().ok()?).ok();
    match found.name("year") {
        Some(year) => in_year(year.as_str().parse().ok()?),
        None => in_year(today.year()).filter(|date| *date >= today).or_else(|| in_year(today.year() + 1)),
    }
}

pub fn time(text: &str) -> Option<Time> {
    let text = fold(text);
    let found = TIME.captures_iter(&text).last()?;
    let hour: i8 = found["hour"].parse().ok()?;
    let is_late = match found.name("half").or(found.name("only")) {
        Some(half) => !matches!(half.as_str(), "am" | "sang"),
        None => ["tonight", "toi nay", "toi mai"].iter().any(|evening| text.contains(evening)),
    };
    let minute = found.name("minute").map_or(Some(0), |minute| minute.as_str().parse().ok())?;
    Time::new(if is_late && hour < 12 { hour + 12 } else { hour }, minute, 0, 0).ok()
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
