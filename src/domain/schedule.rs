//! Times as users and models write them: an instant, a time on someone's clock, or a cron pattern.

use std::time::Duration;

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{
    Timestamp,
    civil::DateTime,
    tz::{TimeZone, TimeZoneDatabase},
};
use serde_json::Value;

use super::{dates, language::Language};

const FARTHEST: Duration = Duration::from_hours(5 * 366 * 24);
/// "At 9:00" may be said during that minute.
const STILL_NOW: Duration = Duration::from_secs(60);
const LONGEST_PATTERN: usize = 200;
/// Enough to meet the shortest gap of any pattern.
const GAPS_MEASURED: usize = 200;

pub fn zone(name: &str) -> Result<TimeZone, String> {
    let found = TimeZoneDatabase::bundled().get(name.trim()).ok().filter(|zone| zone.iana_name().is_some());
    found.ok_or_else(|| "`timezone` must be an IANA name, such as Europe/Paris".into())
}

pub fn zone_name(zone: &TimeZone) -> &str {
    zone.iana_name().unwrap_or("UTC")
}

/// Models fill the arguments that they do not need with empty text.
pub fn given<'a>(arguments: &'a Value, name: &str) -> Option<&'a str> {
    arguments[name].as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// A time that the clocks skip moves on by the gap, and one that they repeat is its first.
pub fn instant(text: &str, zone: &TimeZone) -> Result<Timestamp, String> {
    let on_the_clock = || {
        let time = text.parse::<DateTime>().ok().filter(|_| text.contains(':'))?;
        Some(time.to_zoned_datetime(zone.clone()).ok()?.timestamp())
    };
    let at = text.parse().ok().or_else(on_the_clock);
    at.ok_or_else(|| "`at` must be a date with a time, such as 2027-01-31T09:00".into())
}

pub fn check_ahead(at: Timestamp, zone: &TimeZone, now: Timestamp) -> Result<(), String> {
    match at {
        _ if at < now - STILL_NOW => Err(format!("`at` has passed; it is {} now", on_the_clock(now, zone))),
        _ if at > now + FARTHEST => Err("`at` must be within five years".into()),
        _ => Ok(()),
    }
}

/// As `instant` reads it.
pub fn on_the_clock(at: Timestamp, zone: &TimeZone) -> String {
    let time = at.to_zoned_datetime(zone.clone());
    time.strftime(if time.second() == 0 { "%FT%R%:z" } else { "%FT%T%:z" }).to_string()
}

/// With the weekday where we have its name, since a wrong day is easier to see by that.
pub fn in_words(at: Timestamp, zone: &TimeZone, language: Language, now: Timestamp) -> String {
    let time = at.to_zoned_datetime(zone.clone());
    let day = match language {
        Language::English | Language::Vietnamese => {
            dates::in_words(time.date(), now.to_zoned_datetime(zone.clone()).date(), language)
        }
        _ => time.date().to_string(),
    };
    format!("{day}, {} ({})", time.strftime("%R"), zone_name(zone))
}

pub struct Pattern(Cron);

impl Pattern {
    pub fn read(text: &str) -> Result<Self, String> {
        // As in Vixie cron, a fixed hour runs once on the days when the clocks change.
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let cron = Some(text).filter(|text| text.len() <= LONGEST_PATTERN).and_then(|text| parser.parse(text).ok());
        cron.map(Self)
            .ok_or_else(|| "`cron` must be minute, hour, day, month and weekday, such as `0 9 * * MON`".into())
    }

    pub fn after(&self, at: Timestamp, zone: &TimeZone) -> impl Iterator<Item = Timestamp> + use<'_> {
        let next = |time: &_| self.0.find_next_occurrence(time, false).ok();
        std::iter::successors(next(&at.to_zoned_datetime(zone.clone())), next).map(|time| time.timestamp())
    }

    pub fn latest(&self, at: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let whole_second = Timestamp::from_second(at.as_second()).ok()?.to_zoned_datetime(zone.clone());
        Some(self.0.find_previous_occurrence(&whole_second, true).ok()?.timestamp())
    }

    pub fn shortest_gap(&self, now: Timestamp) -> Duration {
        let times: Vec<_> = self.after(now, &TimeZone::UTC).take(GAPS_MEASURED).collect();
        times.windows(2).map(|pair| pair[1].duration_since(pair[0]).unsigned_abs()).min().unwrap_or(Duration::MAX)
    }
}
