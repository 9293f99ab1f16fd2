//! The days and times that a message names, in a few English and Vietnamese forms.

use std::{ops::Range, sync::LazyLock};

use jiff::{
    ToSpan,
    civil::{Date, Time},
};
use regex::{Captures, Match, Regex};

use super::{
    language::Language,
    text::{fold, has_any, place_in, spaced},
};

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
    "tomorrow|ngay mai|sang mai|trua mai|chieu mai|toi mai",
    "day after tomorrow|ngay kia",
];

const MONTHS: [&str; 12] = [
    "january|jan",
    "february|feb",
    "march|mar",
    "april|apr",
    "may",
    "june|jun",
    "july|jul",
    "august|aug",
    "september|sept|sep",
    "october|oct",
    "november|nov",
    "december|dec",
];
const MONTHS_IN_VIETNAMESE: [&str; 12] =
    ["mot|gieng", "hai", "ba", "tu", "nam", "sau", "bay", "tam", "chin", "muoi", "muoi mot", "muoi hai|chap"];
/// These tell which half of the day an hour is in.
const EARLY: &str = "breakfast|morning|sang nay|sang mai|buoi sang|an sang|bua sang";
const MIDDAY: &str = "lunch|lunchtime|trua";
const LATE: &str = "dinner|supper|tonight|evening|night|afternoon|chieu|toi nay|toi mai|buoi toi|an toi|bua toi|toi thu|toi chu nhat|toi ngay";

/// With one of these, a named day may be only a point to count from, or lie in the past.
const SHIFTS: &str = "after before last ago since until from weeks was were did this every truoc roi qua nay hang";

const DAY_WORDS: &str = "now|this|asap|minutes|hour|hours|evening|lunch|dinner|january|february|march|april|may|june|july|august|\
    september|october|november|december|ngay|nay|thang|bay gio|phut";

/// For folded text, where ASCII word boundaries are enough.
pub fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("the patterns are fixed")
}

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let (weekdays, near, months) = (WEEKDAYS.join("|"), NEAR_DAYS.join("|"), MONTHS.join("|"));
    let forms = [
        "(?<iso>[0-9]{4}-[0-9]{2}-[0-9]{2})".to_owned(),
        format!(
            "(?<day>[0-9]{{1,2}})(?:(?:/| thang )(?<month>[0-9]{{1,2}})|(?:st|nd|rd|th)?(?: of)? (?<month_after>{months}))\
            (?:(?:/| | nam )(?<year>20[0-9]{{2}}))?"
        ),
        format!(
            "(?<month_before>{months}) (?:the )?(?<day_after>[0-9]{{1,2}})(?:st|nd|rd|th)?(?:,? (?<year_after>20[0-9]{{2}}))?"
        ),
    ];
    pattern(&format!(
        r"\b(?:(?:(?<weekday>{weekdays}),? (?:the |ngay )?)?(?:{})|(?<name>{weekdays}|{near})(?<later> next week| tuan sau| tuan toi)?)\b",
        forms.join("|")
    ))
});
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?<hour>[0-9]{1,2})(?:(?::|h| ?gio| o.?clock)(?: ?(?<minute>[0-9]{2}|ruoi)(?: phut)?)?(?: ?(?<half>am|pm|sang|trua|chieu|toi)\b)?|(?:\.(?<dotted>[0-9]{2}))? ?(?<only>[ap]m\b|[ap]\.m\.?))",
    )
});
static MONTH: LazyLock<Regex> = LazyLock::new(|| {
    let months = MONTHS.join("|");
    let longest_first = Vec::from_iter(MONTHS_IN_VIETNAMESE.into_iter().rev()).join("|");
    pattern(&format!(
        r"\b(?:(?:in|next|this|early|late|mid|of|until|for)[ -](?<name>{months})|thang (?<number>[0-9]{{1,2}}|{longest_first}))(?:(?:/| | nam )(?<year>20[0-9]{{2}}))?\b"
    ))
});

/// Where something is named, and its value unless that is impossible or unclear.
pub type Mention<T> = (Range<usize>, Option<T>);

/// A weekday is its next occurrence after today. A date with slashes has the day first. Takes folded text.
pub fn days(text: &str, today: Date) -> Vec<Mention<Date>> {
    DATE.captures_iter(text).map(|found| (found.get_match().range(), read_date(&found, today))).collect()
}

/// The last day that `text` speaks of, if only by its month.
pub fn last_day(text: &str, today: Date) -> Option<Date> {
    let text = fold(text);
    let months = MONTH.captures_iter(&text).filter_map(|found| {
        let month = month_of(found.name("name").or(found.name("number"))?.as_str())?;
        upcoming(found.name("year"), today, |year| Some(Date::new(year, month, 1).ok()?.last_of_month()))
    });
    days(&text, today).into_iter().filter_map(|(_, day)| day).chain(months).max()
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

/// Such as "Saturday 2 January". Any language but Vietnamese gets English.
pub fn in_words(day: Date, today: Date, language: Language) -> String {
    let has_year = !(0..300).contains(&(day - today).get_days());
    if language != Language::Vietnamese {
        return day.strftime(if has_year { "%A %-d %B %Y" } else { "%A %-d %B" }).to_string();
    }
    let names = ["thứ Hai", "thứ Ba", "thứ Tư", "thứ Năm", "thứ Sáu", "thứ Bảy", "Chủ nhật"];
    let weekday = names[day.weekday().to_monday_zero_offset() as usize];
    format!("{weekday} {}", day.strftime(if has_year { "%d/%m/%Y" } else { "%d/%m" }))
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
    let either = |one, other| found.name(one).or(found.name(other));
    let date = match found.name("iso") {
        Some(iso) => iso.as_str().parse().ok()?,
        None => {
            let month = month_of(found.name("month").or(either("month_after", "month_before"))?.as_str())?;
            let day = either("day", "day_after")?.as_str().parse().ok()?;
            upcoming(either("year", "year_after"), today, |year| Date::new(year, month, day).ok())?
        }
    };
    let weekday = Some(date.weekday().to_monday_zero_offset().into());
    found.name("weekday").is_none_or(|named| place_in(&WEEKDAYS, named.as_str()) == weekday).then_some(date)
}

fn month_of(word: &str) -> Option<i8> {
    word.parse()
        .ok()
        .or_else(|| (place_in(&MONTHS, word).or(place_in(&MONTHS_IN_VIETNAMESE, word))? + 1).try_into().ok())
}

fn upcoming(year: Option<Match>, today: Date, in_year: impl Fn(i16) -> Option<Date>) -> Option<Date> {
    match year {
        Some(year) => in_year(year.as_str().parse().ok()?),
        None => in_year(today.year()).filter(|date| *date >= today).or_else(|| in_year(today.year() + 1)),
    }
}

/// The times in folded `text`. `context` may tell which half of the day is meant.
pub fn times(text: &str, context: &str) -> Vec<Mention<Time>> {
    TIME.captures_iter(text).map(|found| (found.get_match().range(), read_time(&found, context))).collect()
}

/// Each time whose half of the day is told in words, such as "7 pm" or "dinner at 7:30", with its words.
pub fn twelve_hour_times(text: &str) -> Vec<(String, Time)> {
    let text = fold(text);
    let read = |found: Captures| {
        let (time, has_half) = (read_time(&found, &text)?, found.name("half").or(found.name("only")).is_some());
        let is_as_written = found["hour"].parse() == Ok(time.hour());
        (&found["hour"] != "12" && (has_half || !is_as_written)).then(|| (found[0].to_owned(), time))
    };
    TIME.captures_iter(&text).filter_map(read).collect()
}

/// "7:30" with nothing to go by is unclear, while "07:30" and "11:30" are as written.
fn read_time(found: &Captures, context: &str) -> Option<Time> {
    let (hour, context): (i8, _) = (found["hour"].parse().ok()?, spaced(context));
    let hour = match found.name("half").or(found.name("only")).map(|half| half.as_str()) {
        _ if hour > 12 || found["hour"].starts_with('0') && found.name("half").or(found.name("only")).is_none() => hour,
        Some(half) if half.starts_with(['a', 's']) => hour % 12,
        Some("trua") if hour >= 10 => hour,
        Some(_) => hour % 12 + 12,
        None if hour == 12 && has_any(&context, "night|dem") => return None,
        None if has_any(&context, LATE) || has_any(&context, MIDDAY) && hour < 10 => hour % 12 + 12,
        None if has_any(&context, EARLY) || hour >= 10 => hour,
        None => return None,
    };
    let minute = match found.name("minute").or(found.name("dotted")).map(|minute| minute.as_str()) {
        Some("ruoi") => 30,
        other => other.unwrap_or("0").parse().ok()?,
    };
    Time::new(hour, minute, 0, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRIDAY: Date = jiff::civil::date(2026, 12, 25);

    #[test]
    fn a_date_is_read_whole_or_not_at_all() {
        for (text, day) in [
            ("saturday 9 january", Some("2027-01-09")),
            ("sunday 9 january", None),
            ("saturday, january 9th", Some("2027-01-09")),
            ("the 30th of december", Some("2026-12-30")),
            ("thu bay ngay 9 thang 1 nam 2027", Some("2027-01-09")),
            ("thu bay tuan sau", Some("2027-01-02")),
            ("3/1", Some("2027-01-03")),
            ("30/2", None),
        ] {
            let found: Vec<_> = days(text, FRIDAY).into_iter().map(|(_, day)| day).collect();
            assert_eq!(found, [day.map(|day| day.parse().unwrap())], "{text}");
        }
    }

    #[test]
    fn an_hour_needs_its_half_of_the_day() {
        for (text, time) in [
            ("at 7:30", None),
            ("dinner at 7:30", Some("19:30")),
            ("lunch at 1:15", Some("13:15")),
            ("lunch at 11:30", Some("11:30")),
            ("7:30pm", Some("19:30")),
            ("wednesday night at 12:00", None),
            ("7.30pm", Some("19:30")),
            ("12 pm", Some("12:00")),
            ("07:30", Some("07:30")),
            ("7 gio ruoi", None),
            ("7 gio ruoi toi", Some("19:30")),
            ("toi mai 7h15", Some("19:15")),
            ("11 gio trua", Some("11:00")),
            ("25:00", None),
        ] {
            let found: Vec<_> = times(text, text).into_iter().map(|(_, time)| time).collect();
            assert_eq!(found, [time.map(|time| time.parse().unwrap())], "{text}");
        }
    }

    #[test]
    fn a_month_lasts_to_its_end() {
        for (text, day) in [
            ("I'm going to Da Nang in June", Some("2027-06-30")),
            ("Tôi sẽ đi Huế tháng 2", Some("2027-02-28")),
            ("Tôi sẽ đi Huế tháng mười một", Some("2027-11-30")),
            ("from 3 March to 9 March", Some("2027-03-09")),
            ("I may go to Hue", None),
        ] {
            assert_eq!(last_day(text, FRIDAY), day.map(|day| day.parse().unwrap()), "{text}");
        }
    }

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
            let found = sole_day(text, FRIDAY);
            assert_eq!(found.map(|(_, day)| day.to_string()).as_deref(), day, "{text}");
        }
    }
}
