//! Days of one conversation across a change of the clocks, with a wall clock that jumps and a process that dies.
//!
//! The books are kept from what the user was shown and what left, and the occurrences are counted without the
//! cron library.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp, civil::time};
use serde_json::{Value, json};

use super::adversary::{self, pick};
use crate::domain::{
    approval::{Approval, Decision, ReceiptStatus},
    reminder::Occurrence,
    request::Input,
    schedule,
    timer::Alarm,
    turn::{Effect, examples::scene::Scene},
};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const HOURLY: &str = "0 * * * *";
/// In Paris this time is skipped on one day of the year, and comes twice on another.
const NIGHTLY: &str = "30 2 * * *";

#[derive(Default)]
pub struct Tally {
    pub ran: usize,
    pub missed: usize,
    pub sent_later: usize,
    pub late_results: usize,
}

struct Alarmed {
    cron: Option<String>,
    first: Timestamp,
    counted: usize,
    last: Timestamp,
}

pub struct Calendar<'a> {
    rng: Rng,
    scene: Scene,
    tally: &'a mut Tally,
    /// Gives each booking a party of its own.
    serial: u64,
    shown: Vec<Approval>,
    approved: HashSet<String>,
    settled: HashMap<String, ReceiptStatus>,
    sent: HashSet<String>,
    reminders: HashMap<String, Alarmed>,
}

impl<'a> Calendar<'a> {
    pub fn new(seed: u64, tally: &'a mut Tally) -> Self {
        let (mut rng, mut scene) = (Rng::with_seed(seed), Scene::new().keeping_time());
        scene.clock_shows(pick(&mut rng, &["2027-03-27T20:10", "2027-10-30T20:10"]));
        let (shown, approved, settled, sent, reminders) = Default::default();
        Self { rng, scene, tally, serial: 0, shown, approved, settled, sent, reminders }
    }

    pub fn run(mut self) {
        for _ in 0..30 {
            let minutes = pick(&mut self.rng, &[0, 0, 0, 1, 1, 1, 7, 20, 50, 200, 1_500, -3, -90]);
            self.scene.now += SignedDuration::from_mins(minutes);
            // The user may come before a timer that is due.
            if self.rng.u8(..4) > 0 {
                self.ring_all(true);
            }
            self.someone_acts();
            self.finish_turn(true);
        }
        self.scene.now += 72 * HOUR;
        while self.bring_a_result() {
            self.finish_turn(false);
        }
        self.ring_all(false);
        self.close_the_books();
    }

    fn ring_all(&mut self, is_busy: bool) {
        for rung in 0.. {
            if self.scene.due().is_none() {
                return;
            }
            assert!(rung < 100, "a timer rings without end");
            self.scene.timer_rings();
            self.finish_turn(is_busy);
        }
    }

    fn bring_a_result(&mut self) -> bool {
        let work = self.scene.timers.iter().find(|timer| matches!(timer.alarm, Alarm::Work(_)));
        let Some(id) = work.map(|timer| timer.id.clone()) else { return false };
        self.tally.late_results += 1;
        self.scene.result_comes(&id, adversary::remote_reply(&mut self.rng, None));
        true
    }

    fn someone_acts(&mut self) {
        let latest = self.shown.iter().rev().take(3);
        let decisions: Vec<_> = latest.map(|card| Decision::new(&card.id, self.rng.u8(..8) > 0)).collect();
        match self.rng.u8(..12) {
            0..=4 if !decisions.is_empty() => {
                self.approved.extend(decisions.iter().filter(|one| one.approve).map(|one| one.id.clone()));
                self.scene.arrives(Input::Decisions(decisions), |_| {});
            }
            5 | 6 if self.bring_a_result() => {}
            7 => _ = self.scene.user_says("withdraw"),
            _ => _ = self.scene.user_says("Please see to it"),
        }
    }

    fn model_call(&mut self) -> (&'static str, Value) {
        self.serial += 1;
        let at = self.scene.now + SignedDuration::from_mins(pick(&mut self.rng, &[-5, 5, 30, 90, 400]));
        let (at, party) = (schedule::on_the_clock(at, &self.scene.profile.timezone), json!({ "party": self.serial }));
        match self.rng.u8(..6) {
            0 => ("set_reminder", json!({ "message": "yes", "at": at })),
            1 => ("set_reminder", json!({ "message": "confirm", "cron": pick(&mut self.rng, &[HOURLY, NIGHTLY]) })),
            2 | 3 => ("schedule_action", json!({ "tool": "book", "arguments": party, "at": at })),
            _ => ("book", party),
        }
    }

    fn finish_turn(&mut self, is_busy: bool) {
        let mut may_call = is_busy;
        while !self.scene.has_ended() {
            self.check_sends();
            match self.scene.effects.first().expect("the turn is stuck") {
                _ if self.rng.u8(..8) == 0 => _ = self.scene.restart(None),
                Effect::Send { .. } if is_busy && self.rng.bool() => _ = self.scene.call_outlasts(),
                Effect::Send { .. } => _ = self.scene.call_returns(adversary::remote_reply(&mut self.rng, None)),
                Effect::AskModel(_) if std::mem::take(&mut may_call) && self.rng.bool() => {
                    let calls: Vec<_> = (0..self.rng.u8(1..=2)).map(|_| self.model_call()).collect();
                    self.scene.model_writes_and_calls("", &calls);
                }
                _ => _ = self.scene.model_says("Fine."),
            }
        }
        self.check_sends();
        self.read_report();
    }

    fn check_sends(&mut self) {
        for job in std::mem::take(&mut self.scene.sent) {
            let card = self.shown.iter().rfind(|card| card.action == job.action()).expect("it was never shown");
            assert!(self.approved.contains(&card.id), "it was sent with no yes");
            assert!(!self.settled.contains_key(&card.id), "it was sent after the user was told of its end");
            assert!(self.sent.insert(card.id.clone()), "it was sent twice");
            if let Some(at) = card.send_at {
                assert!(self.scene.now >= at, "it was sent early");
                assert!(self.scene.now < at + HOUR || card.expires_at > at + HOUR, "it was sent too late");
                self.tally.sent_later += 1;
            }
        }
    }

    fn read_report(&mut self) {
        let report = self.scene.report();
        for card in report.approvals {
            let earlier = self.shown.extract_if(.., |earlier| earlier.id == card.id).next();
            self.shown.push(Approval { send_at: earlier.map_or(card.send_at, |first| first.send_at), ..card });
        }
        self.settled.extend(report.receipts.into_iter().map(|receipt| (receipt.id, receipt.status)));
        report.reminder.into_iter().for_each(|occurrence| self.count(&occurrence, &report.notice));
        for timer in &self.scene.timers {
            if let Alarm::Reminder(reminder) = &timer.alarm {
                let new = Alarmed { cron: reminder.cron.clone(), first: timer.at, counted: 0, last: Timestamp::MIN };
                self.reminders.entry(timer.id.clone()).or_insert(new);
            }
        }
    }

    fn count(&mut self, occurrence: &Occurrence, notice: &str) {
        let books = self.reminders.get_mut(&occurrence.id).expect("it was never set");
        assert!(books.last < occurrence.due && occurrence.due <= self.scene.now, "it came twice, or early");
        assert_eq!(occurrence.is_missed, self.scene.now > occurrence.due + HOUR);
        let missed = occurrence.missed_before.map_or(0, |(count, _)| count) + usize::from(occurrence.is_missed);
        assert_eq!(missed > 0, notice.to_lowercase().contains("missed"), "{notice}");
        let ran = usize::from(!occurrence.is_missed);
        (books.last, books.counted) = (occurrence.due, books.counted + missed + ran);
        (self.tally.ran, self.tally.missed) = (self.tally.ran + ran, self.tally.missed + missed);
    }

    fn close_the_books(&self) {
        let (now, zone) = (self.scene.now, &self.scene.profile.timezone);
        for Alarmed { cron, first, counted, .. } in self.reminders.values() {
            let (since, today) = (first.to_zoned_datetime(zone.clone()), now.to_zoned_datetime(zone.clone()));
            let expected = match cron.as_deref() {
                None => 1,
                Some(HOURLY) => now.duration_since(*first).as_hours() + 1,
                Some(_) => {
                    let nights = since.date().duration_until(today.date()).as_hours() / 24;
                    nights + i64::from(today.time() >= time(2, 30, 0, 0))
                }
            };
            assert_eq!(i64::try_from(*counted), Ok(expected), "{cron:?} from {first} to {now}");
        }
        for card in &self.shown {
            let status = self.settled.get(&card.id).expect("the user never heard what became of it");
            let is_unsent = matches!(status, ReceiptStatus::Declined | ReceiptStatus::Expired);
            assert!(!is_unsent || !self.sent.contains(&card.id), "it was sent, and called unsent");
        }
        assert!(self.scene.timers.iter().all(|timer| matches!(timer.alarm, Alarm::Reminder(_))));
    }
}
