//! Days, times and schedules, as users and models write them.

use std::time::Duration;

use jiff::{civil::Date, tz::TimeZone};
use serde_json::{Value, json};

use crate::{
    domain::{
        dates::{days, in_words, last_day, sole_day, twelve_hour_times},
        language::Language,
        reminder::{Reminder, ReminderPolicy},
        schedule::check_ahead,
        text::fold,
    },
    halves, now,
};

/// A day that is read is read again from our own words for it, and a day named by a word is within two weeks.
pub fn dates(text: &str) {
    let today: Date = now().to_zoned_datetime(TimeZone::UTC).date();
    for day in days(&fold(text), today).into_iter().filter_map(|(_, day)| day) {
        assert!(last_day(text, today) >= Some(day));
        if (2000..2100).contains(&day.year()) {
            let words = fold(&in_words(day, today, Language::English));
            assert_eq!(days(&words, today), [(0..words.len(), Some(day))], "{words}");
        }
    }
    assert!(sole_day(text, today).is_none_or(|(_, day)| (0..14).contains(&(day - today).get_days())));
    assert!(twelve_hour_times(text).iter().all(|(words, _)| fold(text).contains(words.as_str())));
}

/// Takes a time or a cron pattern, then a time zone. What a card shows is what gets set, and no time comes twice.
pub fn reminder(text: &str) {
    let (when, zone) = halves(text);
    for name in ["at", "cron"] {
        let Some(reminder) = read(&json!({ "message": "Call home", name: when, "timezone": zone })) else { continue };
        let from_card = read(&reminder.arguments()).unwrap();
        assert_eq!(from_card.due.as_second(), reminder.due.as_second());
        assert_eq!((&from_card.cron, &from_card.timezone), (&reminder.cron, &reminder.timezone));
        assert!(reminder.cron.is_none() || reminder.due > now());

        for hours_late in [0, 72] {
            let at = reminder.due + Duration::from_secs(hours_late * 3_600);
            let (occurrence, next) = reminder.clone().occur(at);
            assert!(reminder.due <= occurrence.due && occurrence.due <= at);
            assert!(next.is_none_or(|next| reminder.cron.is_some() && next.due > at));
        }
    }
}

fn read(wish: &Value) -> Option<Reminder> {
    let reminder = Reminder::read(wish, &TimeZone::UTC, ReminderPolicy::default(), now()).ok()?;
    check_ahead(reminder.due, &reminder.zone(), now()).is_ok().then_some(reminder)
}
