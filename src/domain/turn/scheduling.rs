//! The model's calls for later: reminders, and actions that wait for their time.
//!
//! Invariant: a reminder is stored or cancelled in the entry that holds its receipt.

use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};

use super::Turn;
use crate::domain::{
    approval::{Approval, LONGEST_SUMMARY},
    call::{CallError, CallResult, Job, Reply},
    conversation::Pending,
    reminder::{Occurrence, Reminder, ReminderPolicy},
    request::{Caller, Input},
    schedule::{self, given},
    text::{is_found, one_line, spaced},
    time_tools::{CANCEL_SCHEDULED, SET_REMINDER},
    timer::{Alarm, Timer, TimerChange},
};

impl Turn {
    pub(super) fn users_zone(&self) -> TimeZone {
        let own = self.state.timezone.as_ref().and_then(|name| schedule::zone(name).ok());
        own.unwrap_or_else(|| self.setting.profile.timezone.clone())
    }

    pub(super) fn dated(&self, at: Timestamp) -> String {
        schedule::in_words(at, &self.users_zone(), self.language(), self.now)
    }

    /// What was set while an agent file had `[reminders]` is kept after it has lost them.
    pub(super) fn reminder_policy(&self) -> ReminderPolicy {
        self.setting.profile.reminders.unwrap_or_default().for_user(&self.setting.user)
    }

    /// The one that began this turn. It is missed if the turn could not begin in time.
    pub(super) fn occurrence(&self) -> Option<Occurrence> {
        let Input::Reminder(occurrence) = &self.open().ticket.request.input else { return None };
        let is_missed = !self.for_model;
        Some(Occurrence { is_missed, ..(**occurrence).clone() })
    }

    pub(super) fn is_in_time(&self, occurrence: &Occurrence) -> bool {
        self.open().model_calls > 0 || self.now <= occurrence.due + self.reminder_policy().max_delay
    }

    /// Sends what waited for this moment, in its order.
    pub(super) fn release_due(&mut self) {
        for pending in self.state.pending.clone().iter().filter(|pending| !pending.is_held_elsewhere()) {
            if pending.approval.scheduled_for().is_some_and(|at| at <= self.now) && !pending.is_queued() {
                self.release_unasked(pending);
            }
        }
    }

    /// The time in a call to `schedule_action`.
    pub(super) fn time_to_send(&self, mut arguments: Value) -> Result<Timestamp, String> {
        self.settle_time(&mut arguments);
        let zone = self.users_zone();
        let at = schedule::instant(given(&arguments, "at").unwrap_or_default(), &zone)?;
        schedule::check_ahead(at, &zone, self.now)?;
        self.check_room()?;
        if at <= self.now { Err("`at` is now, so call the tool itself".into()) } else { Ok(at) }
    }

    /// Leaves nothing open that the card must show.
    pub(super) fn complete_arguments(&self, tool: &str, mut arguments: Value) -> Result<Value, String> {
        match tool {
            SET_REMINDER if self.open().ticket.request.caller == Caller::Relay => {
                Err("a reminder here would never reach the user. The agent that asked must set it".into())
            }
            SET_REMINDER => {
                self.settle_time(&mut arguments);
                let reminder = self.read_reminder(&arguments)?;
                schedule::check_ahead(reminder.due, &reminder.zone(), self.now)?;
                let policy = self.reminder_policy();
                let is_too_soon = !policy.may_repeat || reminder.due < self.now + policy.min_interval;
                if is_too_soon && self.open().ticket.request.input.is_unprompted() {
                    return Err("a reminder may not follow another so soon unless the user asks".into());
                }
                Ok(reminder.arguments())
            }
            CANCEL_SCHEDULED => {
                Ok(json!({ "id": self.find_scheduled(given(&arguments, "id").unwrap_or_default())?.0 }))
            }
            _ => Ok(json!({})),
        }
    }

    pub(super) fn summary_of_time_tool(&self, job: &Job) -> Option<String> {
        let arguments = job.action().arguments();
        let summary = match job.name() {
            SET_REMINDER => self.read_reminder(&arguments).ok()?.in_words(self.language(), self.now),
            _ => self.find_scheduled(given(&arguments, "id")?).ok()?.1,
        };
        Some(one_line(&summary, LONGEST_SUMMARY))
    }

    pub(super) fn run_time_tool(&mut self, call: &str, job: &Job) -> CallResult {
        let arguments = job.action().arguments();
        let done = match job.name() {
            SET_REMINDER => self.set_reminder(call, &arguments),
            CANCEL_SCHEDULED => self.cancel_scheduled(given(&arguments, "id").unwrap_or_default()),
            _ => Ok(self.listing()),
        };
        done.map(Reply::answer).map_err(CallError::Refused)
    }

    fn settle_time(&self, arguments: &mut Value) {
        let minutes = arguments["in_minutes"].as_u64().or_else(|| given(arguments, "in_minutes")?.parse().ok());
        // Models fill in both, and count badly. The one that the user said is right.
        let said = spaced(&self.message());
        if minutes.is_some_and(|count| {
            [format!(" in {count} min"), format!(" {count} phut nua ")].iter().any(|words| said.contains(words))
        }) {
            arguments["at"] = Value::Null;
        }
        match (given(arguments, "at"), minutes.filter(|minutes| (1..=u32::MAX.into()).contains(minutes))) {
            // A small model ends every time with a Z.
            (Some(at), _) if self.conduct().guided => arguments["at"] = at.trim_end_matches('Z').to_owned().into(),
            (None, Some(minutes)) if given(arguments, "cron").is_none() => {
                let at = self.open().ticket.request.received_at.checked_add(Duration::from_mins(minutes));
                arguments["at"] =
                    at.map(|at| schedule::on_the_clock(at, &self.users_zone())).unwrap_or_default().into();
            }
            _ => {}
        }
    }

    fn read_reminder(&self, arguments: &Value) -> Result<Reminder, String> {
        let reminder = Reminder::read(arguments, &self.users_zone(), self.reminder_policy(), self.now)?;
        self.check_room().map(|()| reminder)
    }

    pub(super) fn check_room(&self) -> Result<(), String> {
        let (most, elsewhere) = (self.reminder_policy().per_user, self.setting.upcoming.iter());
        let here = self.state.pending.iter().filter(|pending| pending.approval.scheduled_for().is_some()).count();
        match here + elsewhere.map(|timer| timer.alarm.count()).sum::<usize>() < most {
            true => Ok(()),
            false => Err(format!("the user has {most} reminders and scheduled actions already, and must cancel one")),
        }
    }

    fn set_reminder(&mut self, call: &str, arguments: &Value) -> Result<String, String> {
        let (id, identity) =
            (self.action_id(call).replacen("ap-", "rem-", 1), self.open().ticket.request.identity.clone());
        let reminder = Reminder { id, identity, ..self.read_reminder(arguments)? };
        let (when, timer) = (reminder.in_words(self.language(), self.now), Timer::from(reminder));
        self.setting.upcoming.push(timer.clone());
        self.timer_changes.push(timer.into());
        Ok(when)
    }

    fn cancel_scheduled(&mut self, wanted: &str) -> Result<String, String> {
        let (id, words) = self.find_scheduled(wanted)?;
        if let Some(pending) = self.state.pending.iter().find(|pending| pending.approval.id == id).cloned() {
            self.decline(&pending, None);
        } else if self.state.is_in_background(&id) {
            self.stop_work(&id);
        } else if self.setting.upcoming.extract_if(.., |timer| timer.id == id).count() > 0 {
            self.timer_changes.push(TimerChange::CancelReminder(id));
        } else {
            return Err("that action was approved in another chat, and can be withdrawn there".into());
        }
        Ok(words)
    }

    pub(super) fn is_scheduled_elsewhere(&self, job: &Job) -> bool {
        let is_it = |one: &Approval| one.target == job.target() && one.action == job.action();
        let has_it =
            |timer: &Timer| matches!(&timer.alarm, Alarm::Cards { scheduled, .. } if scheduled.iter().any(is_it));
        self.setting.upcoming.iter().any(has_it)
    }

    /// Each with its id.
    fn scheduled(&self) -> Vec<(String, String)> {
        let is_scheduled = |pending: &&Pending| pending.approval.waits_for_time();
        let mut actions: Vec<_> = self.state.pending.iter().filter(is_scheduled).map(|one| &one.approval).collect();
        let mut all = Vec::new();
        for timer in &self.setting.upcoming {
            match &timer.alarm {
                Alarm::Reminder(one) => {
                    all.push((one.id.clone(), format!("{}: {}", one.message, one.in_words(self.language(), self.now))))
                }
                Alarm::Cards { scheduled, .. } => actions.extend(scheduled),
                _ => {}
            }
        }
        for action in actions {
            let when = action.send_at.map_or("after the action before it".into(), |at| self.dated(at));
            all.push((action.id.clone(), format!("{}: {when}", action.action.quoted())));
        }
        let running = self.running_work().into_iter();
        all.extend(running.map(|one| (one.id, format!("{}: running at {}", one.action.quoted(), one.target))));
        all
    }

    fn listing(&self) -> String {
        let lines: Vec<_> = self.scheduled().iter().map(|(id, words)| format!("- {words} (id {id})")).collect();
        if lines.is_empty() { "There are none.".into() } else { lines.join("\n") }
    }

    fn find_scheduled(&self, wanted: &str) -> Result<(String, String), String> {
        let mut all = self.scheduled();
        let is_id = wanted.starts_with("rem-") || wanted.starts_with("ap-");
        all.retain(|(id, words)| {
            if is_id { id == wanted } else { is_found(&wanted.replace('_', " ").replace("reminder", ""), words) }
        });
        match all.pop().filter(|_| all.is_empty()) {
            Some(found) => Ok(found),
            None => Err(format!("no single one fits that. The user has these:\n{}", self.listing())),
        }
    }
}
