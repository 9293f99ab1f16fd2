//! The restaurant's file. Each value is checked while it is parsed, so that a mistake has its line.

use std::{
    num::{NonZeroU16, NonZeroU32},
    sync::{Arc, LazyLock},
};

use indexmap::IndexMap;
use jiff::{
    civil::{DateTime, Time, Weekday},
    tz::TimeZone,
};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Number;

pub const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const MOST_TABLES: usize = 1_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Venue {
    #[serde(deserialize_with = "words")]
    pub name: String,
    pub address: String,
    pub phone: String,
    #[serde(deserialize_with = "zone")]
    pub timezone: TimeZone,
    pub currency: Option<String>,
    #[serde(deserialize_with = "hours")]
    pub hours: Hours,
    /// Names and seats, smallest first.
    #[serde(deserialize_with = "tables")]
    pub tables: Vec<(String, u32)>,
    #[serde(default)]
    pub menu: IndexMap<String, Category>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    pub open: Clock,
    pub last_seating: Clock,
    pub close: Clock,
    pub seating_minutes: NonZeroU16,
    #[serde(default)]
    pub closed_on: Vec<Day>,
    #[serde(default)]
    pub breaks: Vec<(Clock, Clock)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Category {
    #[serde(default)]
    pub also_called: Vec<String>,
    pub items: Vec<Dish>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dish {
    #[serde(deserialize_with = "words")]
    pub name: String,
    #[serde(deserialize_with = "price")]
    pub price: Number,
    #[serde(default)]
    pub note: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Clock(pub Time);

impl TryFrom<String> for Clock {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Time::strptime("%H:%M", text.trim()).map(Self).map_err(|_| "must be a time from \"00:00\" to \"23:59\"")
    }
}

impl std::fmt::Display for Clock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.strftime("%H:%M").fmt(f)
    }
}

/// Counted from Monday.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Day(pub usize);

impl TryFrom<String> for Day {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let place = WEEKDAYS.iter().position(|day| day.eq_ignore_ascii_case(name.trim()));
        place.map(Self).ok_or("must be a day of the week, such as \"Monday\"")
    }
}

fn checked<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    file: D,
    holds: fn(&T) -> bool,
    rule: &str,
) -> Result<T, D::Error> {
    Some(T::deserialize(file)?).filter(holds).ok_or_else(|| D::Error::custom(rule))
}

fn words<'de, D: Deserializer<'de>>(file: D) -> Result<String, D::Error> {
    checked(file, |text: &String| !text.trim().is_empty(), "must not be empty")
}

fn price<'de, D: Deserializer<'de>>(file: D) -> Result<Number, D::Error> {
    checked(file, |price: &Number| price.as_f64().is_some_and(|price| price >= 0.0), "must be 0 or more")
}

fn zone<'de, D: Deserializer<'de>>(file: D) -> Result<TimeZone, D::Error> {
    TimeZone::get(&String::deserialize(file)?)
        .map_err(|_| D::Error::custom("must be an IANA time zone, such as Europe/Paris"))
}

fn hours<'de, D: Deserializer<'de>>(file: D) -> Result<Hours, D::Error> {
    let is_in_order = |Hours { open, last_seating, close, breaks, .. }: &Hours| {
        let closes_after_midnight = close.0 <= open.0;
        open.0 <= last_seating.0
            && (last_seating.0 <= close.0 || closes_after_midnight)
            && breaks.iter().all(|(from, until)| from.0 < until.0)
    };
    checked(
        file,
        is_in_order,
        "`open`, `last_seating` and `close` must come in that order, and each break must end after it starts",
    )
}

fn tables<'de, D: Deserializer<'de>>(file: D) -> Result<Vec<(String, u32)>, D::Error> {
    let fits =
        |tables: &IndexMap<String, NonZeroU32>| (1..=MOST_TABLES).contains(&tables.len()) && !tables.contains_key("");
    let tables = checked(file, fits, &format!("must name 1 to {MOST_TABLES} tables"))?;
    let mut tables: Vec<_> = tables.into_iter().map(|(name, seats)| (name, seats.get())).collect();
    tables.sort_by_key(|(_, seats)| *seats);
    Ok(tables)
}

impl Venue {
    pub fn built_in() -> Arc<Self> {
        static BUILT_IN: LazyLock<Arc<Venue>> = LazyLock::new(|| {
            toml::from_str(include_str!("../../../agents/data/quan-ngon-123.toml")).expect("the file is fixed")
        });
        BUILT_IN.clone()
    }

    pub fn largest_party(&self) -> u32 {
        self.tables.last().map_or(0, |(_, seats)| *seats)
    }
}

impl Hours {
    pub fn is_closed_on(&self, weekday: Weekday) -> bool {
        self.closed_on.iter().any(|day| day.0 == weekday.to_monday_zero_offset() as usize)
    }

    pub fn seats_at(&self, start: DateTime) -> bool {
        !self.is_closed_on(start.weekday())
            && (self.open.0..=self.last_seating.0).contains(&start.time())
            && !self.breaks.iter().any(|(from, until)| (from.0..until.0).contains(&start.time()))
    }

    pub fn seating(&self) -> i64 {
        self.seating_minutes.get().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_names_its_line() {
        let file = include_str!("../../../agents/data/quan-ngon-123.toml");
        let line_of = |text: &str| file.lines().position(|line| line.contains(text)).unwrap() + 1;
        for (right, wrong, place) in [
            ("open = \"10:00\"", "open = \"10am\"", "open = "),
            ("open = \"10:00\"", "open = \"21:30\"", "[hours]"),
            ("Asia/Ho_Chi_Minh", "Saigon time", "timezone"),
            ("T3 = 4", "T3 = 0", "T3 = "),
            ("T3 = 4", "T2 = 4", "T3 = "),
            ("price = 50000", "price = \"50k\"", "50000"),
            ("price = 50000", "prize = 50000", "50000"),
            ("# closed_on = [\"Monday\"]", "closed_on = [\"Mon\"]", "closed_on"),
        ] {
            let error = toml::from_str::<Venue>(&file.replace(right, wrong)).err().unwrap().to_string();
            assert!(error.contains(&format!("line {},", line_of(place))), "{error}");
        }
    }
}
