//! A message that comes back at a time, or on a schedule.
//!
//! Invariant: each occurrence either runs once or is counted as missed.

use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};

use super::{
    language::Language,
    rules::Identity,
    schedule::{self, Pattern, given},
};

const LONGEST_MESSAGE: usize = 1_000;
/// After a longer gap, the count of missed occurrences stops here.
const MOST_COUNTED: usize = 10_000;
const TIMES_SHOWN: usize = 3;

#[derive(Debug, Clone, Copy)]
pub struct ReminderPolicy {
    /// Reminders and scheduled actions together.
    pub per_user: usize,
    pub min_interval: Duration,
    /// What is later than this is missed.
    pub max_delay: Duration,
    pub may_repeat: bool,
}

impl Default for ReminderPolicy {
    fn default() -> Self {
        Self {
            per_user: 50,
            min_interval: Duration::from_mins(15),
            max_delay: Duration::from_hours(1),
            may_repeat: true,
        }
    }
}

impl ReminderPolicy {
    /// Anyone can be a visitor, many times over, and each occurrence costs a model call.
    pub fn for_user(self, user: &str) -> Self {
        Self { may_repeat: !super::visitors::is_visitor(user), ..self }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reminder {
    pub id: String,
    pub message: String,
    /// Its next occurrence.
    pub due: Timestamp,
    pub cron: Option<String>,
    pub timezone: String,
    /// Of whoever set it, for the rules to see in its turns.
    pub identity: Identity,
}

/// A reminder as a user or a model writes it.
pub type Wish = Value;

/// The time that has come.
#[derive(Debug, Clone, PartialEq)]
pub struct Occurrence {
    pub id: String,
    pub message: String,
    pub due: Timestamp,
    pub timezone: String,
    /// How many before it were overtaken by the next, and the first of them.
    pub missed_before: Option<(usize, Timestamp)>,
    /// Its turn found it too late to run.
    pub is_missed: bool,
}

impl Reminder {
    /// From `message`, `at` or `cron`, and `timezone`. The error is for whoever wrote them.
    pub fn read(arguments: &Wish, usual: &TimeZone, policy: ReminderPolicy, now: Timestamp) -> Result<Self, String> {
        let message = given(arguments, "message").unwrap_or_default().replace('\0', "");
        if !(1..=LONGEST_MESSAGE).contains(&message.chars().count()) {
            return Err(format!("`message` must be 1 to {LONGEST_MESSAGE} characters"));
        }
        let zone = given(arguments, "timezone").map_or_else(|| Ok(usual.clone()), schedule::zone)?;
        let cron = given(arguments, "cron");
        let due = match (given(arguments, "at"), cron.map(Pattern::read).transpose()?) {
            (Some(at), None) => schedule::instant(at, &zone)?,
            (None, Some(_)) if !policy.may_repeat => {
                return Err("a reminder that repeats needs a signed-in user".into());
            }
            (None, Some(pattern)) => {
                let first = pattern.after(now, &zone).next().ok_or("`cron` names a day that never comes")?;
                if pattern.shortest_gap(now) < policy.min_interval {
                    let minutes = policy.min_interval.as_secs().div_ceil(60);
                    return Err(format!("a reminder may come at most every {minutes} minutes"));
                }
                first
            }
            _ => return Err("give either `at` or `cron`".into()),
        };
        let (cron, timezone) = (cron.map(str::to_owned), schedule::zone_name(&zone).to_owned());
        Ok(Self { id: String::new(), message, due, cron, timezone, identity: Identity::default() })
    }

    pub fn zone(&self) -> TimeZone {
        schedule::zone(&self.timezone).unwrap_or(TimeZone::UTC)
    }

    /// What `read` turns into the same reminder, with nothing left to a default.
    pub fn arguments(&self) -> Value {
        let (name, when) = match &self.cron {
            Some(cron) => ("cron", cron.clone()),
            None => ("at", schedule::on_the_clock(self.due, &self.zone())),
        };
        json!({ "message": self.message, name: when, "timezone": self.timezone })
    }

    /// Its time, or its first few.
    pub fn in_words(&self, language: Language, now: Timestamp) -> String {
        let (zone, pattern) = (self.zone(), self.pattern());
        let later = pattern.iter().flat_map(|pattern| pattern.after(self.due, &zone));
        let times = [self.due].into_iter().chain(later).take(TIMES_SHOWN);
        let words: Vec<_> = times.map(|at| schedule::in_words(at, &zone, language, now)).collect();
        words.join("; ") + if pattern.is_some() { "; …" } else { "" }
    }

    fn pattern(&self) -> Option<Pattern> {
        Pattern::read(self.cron.as_ref()?).ok()
    }

    /// The latest occurrence that has come, and the reminder as it goes on. A backlog is never run.
    pub fn occur(self, now: Timestamp) -> (Occurrence, Option<Self>) {
        let (zone, pattern) = (self.zone(), self.pattern());
        let (mut due, mut missed) = (self.due, 0);
        for later in pattern.iter().flat_map(|pattern| pattern.after(self.due, &zone)).take_while(|at| *at <= now) {
            (due, missed) = (later, missed + 1);
            if missed == MOST_COUNTED {
                due = pattern.as_ref().and_then(|pattern| pattern.latest(now, &zone)).unwrap_or(due);
                break;
            }
        }
        let Self { id, message, timezone, .. } = self.clone();
        let missed_before = (missed > 0).then_some((missed, self.due));
        let next = pattern.and_then(|pattern| pattern.after(due, &zone).next());
        (
            Occurrence { id, message, due, timezone, missed_before, is_missed: false },
            next.map(|due| Self { due, ..self }),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    fn read(mut arguments: Value, now: &str) -> Result<Reminder, String> {
        arguments["message"] = "Pills".into();
        Reminder::read(&arguments, &schedule::zone("Europe/Paris").unwrap(), ReminderPolicy::default(), at(now))
    }

    #[test]
    fn a_time_is_read_on_the_users_clock() {
        for (arguments, due) in [
            (json!({ "at": "2027-01-31T09:00" }), "2027-01-31T08:00Z"),
            (json!({ "at": "2027-01-31 09:00:00", "cron": "" }), "2027-01-31T08:00Z"),
            (json!({ "at": "2027-01-31T09:00:00+07:00" }), "2027-01-31T02:00Z"),
            (json!({ "at": "2027-01-31T09:00", "timezone": "America/New_York" }), "2027-01-31T14:00Z"),
            (json!({ "at": "2027-03-28T02:30" }), "2027-03-28T01:30Z"),
            (json!({ "at": "2027-10-31T02:30" }), "2027-10-31T00:30Z"),
            (json!({ "cron": "0 9 * * MON" }), "2027-01-04T08:00Z"),
        ] {
            let reminder = read(arguments.clone(), "2027-01-01T00:00Z").unwrap();
            assert_eq!(reminder.due, at(due), "{arguments}");
            assert_eq!(read(reminder.arguments(), "2027-01-01T00:00Z"), Ok(reminder));
        }
    }

    #[test]
    fn what_cannot_be_kept_is_refused_with_its_cause() {
        for (arguments, cause) in [
            (json!({}), "either"),
            (json!({ "at": "2027-01-31T09:00", "cron": "0 9 * * *" }), "either"),
            (json!({ "at": "2027-01-31" }), "with a time"),
            (json!({ "at": "2027-01-31T09:00", "timezone": "Paris" }), "IANA"),
            (json!({ "cron": "0 0 9 * * *" }), "minute, hour"),
            (json!({ "cron": "0 9 30 2 *" }), "never comes"),
            (json!({ "cron": "0,55 9,10 * * *" }), "every 15 minutes"),
        ] {
            let refusal = read(arguments.clone(), "2027-01-01T00:00Z").unwrap_err();
            assert!(refusal.contains(cause), "{arguments}: {refusal}");
        }
    }

    #[test]
    fn a_daily_reminder_comes_once_on_the_days_when_the_clocks_change() {
        for (start, expected) in [
            ("2027-03-27T00:00Z", ["2027-03-27T01:30Z", "2027-03-28T01:00Z", "2027-03-29T00:30Z"]),
            ("2027-10-30T00:00Z", ["2027-10-30T00:30Z", "2027-10-31T00:30Z", "2027-11-01T01:30Z"]),
        ] {
            let mut reminder = read(json!({ "cron": "30 2 * * *" }), start).unwrap();
            for due in expected {
                let (occurrence, next) = reminder.clone().occur(reminder.due + Duration::from_millis(300));
                assert_eq!((occurrence.due, occurrence.missed_before), (at(due), None));
                reminder = next.unwrap();
            }
        }
    }

    #[test]
    fn a_visitor_gets_none_that_repeats() {
        let (wish, policy) = (json!({ "message": "Pills", "cron": "0 9 * * *" }), ReminderPolicy::default());
        let is_set = |user| Reminder::read(&wish, &TimeZone::UTC, policy.for_user(user), Timestamp::UNIX_EPOCH).is_ok();
        assert_eq!(["alice", "visitor~1"].map(is_set), [true, false]);
    }

    #[test]
    fn a_backlog_is_counted_and_not_run() {
        let reminder = read(json!({ "cron": "0 * * * *" }), "2027-01-01T00:30Z").unwrap();
        for (now, due, missed) in
            [("2027-01-01T04:10Z", "2027-01-01T04:00Z", 3), ("2030-01-01T04:10Z", "2030-01-01T04:00Z", MOST_COUNTED)]
        {
            let (occurrence, next) = reminder.clone().occur(at(now));
            assert_eq!((occurrence.due, occurrence.missed_before), (at(due), Some((missed, reminder.due))));
            assert_eq!(next.unwrap().due, at(due) + Duration::from_hours(1));
        }
    }
}
