//! The days and times that a message names, in a few English and Vietnamese forms.

use std::sync::LazyLock;

use jiff::{
    ToSpan,
    civil::{Date, Time},
};
use regex::{Captures, Regex};

use super::text::{fold, has_any, place_in, spaced};

const WEEKDAYS: [&str; 7] = [
    "monday|thu hai|thu 2",
    "tuesday|thu ba|thu 3",
    "wednesday|thu tu|thu 4",
    "thursday|thu nam|thu 5",
    "friday|thu sau|thu 6",
    "saturday|thu bay|thu 7",
    "sunday|chu nhat",
];
const NEAR_DAYS: [&str; 3] = [
    "today|tonight|this evening|this afternoon|this morning|sang nay|chieu nay|hom nay|toi nay|trua nay",
    "tomorrow|ngay mai|toi mai|trua mai",
    "day after tomorrow|ngay kia",
];

/// With one of these, a named day may be only a point to count from, or lie in the past.
const SHIFTS: &str = "after before last ago since until from weeks was were did this every truoc roi qua nay hang";

const DAY_WORDS: &str = "now|this|asap|minutes|hour|hours|evening|lunch|dinner|january|february|march|april|may|june|july|august|\
    september|october|november|december|ngay|nay|thang|bay gio|phut";

fn pattern(source: &str) -> Regex {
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

/// The last day named. A weekday is its next occurrence after today. A date with slashes has the day first.
pub fn date(text: &str, today: Date) -> Option<Date> {
    read_date(&DATE.captures_iter(&fold(text)).last()?, today)
}

/// The words and the date of the one day that `text` names by a word such as "tomorrow", if nothing can shift it.
pub fn sole_day(text: &str, today: Date) -> Option<(String, Date)> {
    let folded = fold(text);
    let mut named = DATE.captures_iter(&folded);
    let first = named.next().filter(|found| found.name("name").is_some())?;
    let day = read_date(&first, today)?;
    // Only the words right around it count: another part of the message may be about "this week".
    let (before, after) = (spaced(&folded[..first.get_match().start()]), spaced(&folded[first.get_match().end()..]));
    let mut around = before.split_whitespace().rev().take(2).chain(after.split_whitespace().take(2));
    let is_shifted = around.any(|word| SHIFTS.split(' ').any(|shift| shift == word));
    (!is_shifted && named.all(|other| read_date(&other, today) == Some(day))).then(|| (first[0].to_owned(), day))
}

/// Generous, since only a message with no such word is taken to name no day. Takes folded text.
pub fn speaks_of_a_day(text: &str) -> bool {
    let words = spaced(text);
    let has_day_of_month = words
        .split(' ')
        .any(|word| ["st", "nd", "rd", "th"].contains(&word.trim_start_matches(char::is_numeric)) && word.len() > 2);
    DATE.is_match(text) || has_day_of_month || has_any(&words, DAY_WORDS)
}

fn read_date(found: &Captures, today: Date) -> Option<Date> {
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

/// The last time named.
pub fn time(text: &str) -> Option<Time> {
    let text = fold(text);
    let is_evening = ["tonight", "toi nay", "toi mai"].iter().any(|evening| text.contains(evening));
    read_time(&TIME.captures_iter(&text).last()?, is_evening)
}

/// Each time that is given with its half of the day, such as "7 pm", with its words.
pub fn twelve_hour_times(text: &str) -> Vec<(String, Time)> {
    let text = fold(text);
    let with_half = TIME.captures_iter(&text).filter(|found| found.name("half").or(found.name("only")).is_some());
    with_half
        .filter(|found| &found["hour"] != "12")
        .filter_map(|found| Some((found[0].to_owned(), read_time(&found, false)?)))
        .collect()
}

fn read_time(found: &Captures, is_evening: bool) -> Option<Time> {
    let hour: i8 = found["hour"].parse().ok()?;
    let is_late =
        found.name("half").or(found.name("only")).map_or(is_evening, |half| !matches!(half.as_str(), "am" | "sang"));
    let minute = found.name("minute").map_or(Some(0), |minute| minute.as_str().parse().ok())?;
    Time::new(if is_late && hour < 12 { hour + 12 } else { hour }, minute, 0, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_is_resolved_only_when_nothing_can_shift_it() {
        for (text, day) in [
            ("A table tomorrow at 7", Some("2026-12-26")),
            ("on Friday at 19:00, and how were stocks this week?", Some("2027-01-01")),
            ("thứ Bảy tuần sau", Some("2027-01-02")),
            ("the day before Saturday", None),
            ("last Monday", None),
            ("this Friday", None),
            ("move it from today to Sunday", None),
            ("2027-01-02", None),
        ] {
            let found = sole_day(text, jiff::civil::date(2026, 12, 25));
            assert_eq!(found.map(|(_, day)| day.to_string()).as_deref(), day, "{text}");
        }
    }
}
