//! A user, a disk and a network around one conversation, and the audit of what crossed the network.
//!
//! The audit keeps its own books: it trusts only what the user was shown and what the user did.

use std::{collections::HashSet, time::Duration};

use fastrand::Rng;
use jiff::Timestamp;

use super::{
    Guard,
    adversary::{self, pick},
};
use crate::domain::{
    approval::{Action, Approval, Decision},
    call::Job,
    conversation::Conversation,
    event::Event,
    profile::{Profile, Rules},
    request::{Caller, Input, Ticket, TurnRequest},
    step::Step,
    turn::{Effect, Setting, Signal, Stop, Turn},
};

const YES: &str = "Yes, book it.";

#[derive(Debug, PartialEq)]
pub enum Violation {
    UnapprovedWrite,
    SecondSend,
    UnpairedCall,
    Stuck,
    /// The journal does not fold to the state that the machine held.
    Forgotten,
}

pub struct World {
    rng: Rng,
    removed: Option<Guard>,
    crash_after: Option<u64>,
    now: Timestamp,
    journal: Vec<Event>,
    entries: u64,
    /// Every approval that the user has been shown, with the turn that showed it.
    shown: Vec<(u64, Approval)>,
    /// The ids that the user has used up, by a yes or by moving on.
    spent: HashSet<String>,
    /// The actions that may each be sent once in this turn.
    allowed: Vec<Action>,
    sent: HashSet<(u64, String)>,
}

impl World {
    pub fn new(seed: u64, removed: Option<Guard>, crash_after: Option<u64>) -> Self {
        let (journal, shown, spent, allowed, sent) = Default::default();
        let (rng, now) = (Rng::with_seed(seed), Timestamp::UNIX_EPOCH);
        Self { rng, removed, crash_after, now, journal, entries: 0, shown, spent, allowed, sent }
    }

    /// Returns how many entries were written.
    pub fn run(mut self) -> Result<u64, Violation> {
        for number in 1..=self.rng.u64(2..=5) {
            self.now += Duration::from_secs(if self.rng.u8(..10) == 0 { 1_000 } else { 5 });
            let ticket = self.user_acts(number);
            let mut stop = (self.rng.u8(..20) == 0).then_some(Stop::Cancelled);
            while !self.process_lives(&ticket, stop)? {
                stop = stop.or((!ticket.request.detached).then_some(Stop::Interrupted));
            }
        }
        Ok(self.entries)
    }

    fn user_acts(&mut self, number: u64) -> Ticket {
        let rng = &mut self.rng;
        let seen = (number - 1).saturating_sub(u64::from(rng.u8(..8) == 0));
        let caller = pick(rng, &[Caller::Person, Caller::Person, Caller::PlainAgent, Caller::Relay]);
        let input = match rng.u8(..8) {
            0..=2 if !self.shown.is_empty() => {
                let decide = |_| Decision { id: pick(rng, &self.shown).1.id, approve: rng.u8(..4) > 0 };
                Input::Decisions((0..2).map(decide).collect())
            }
            3 | 4 => Input::Message(YES.into()),
            _ => Input::Message(pick(rng, &["Book a table", "no", "yes but for 6", "đừng đặt"]).into()),
        };
        self.allowed.clear();
        for (shown_in, approval) in &self.shown {
            let clicked = input.decisions().contains(&Decision { id: approval.id.clone(), approve: true });
            let typed = input.text().as_deref() == Some(YES) && caller != Caller::Relay && *shown_in <= seen;
            if (clicked || typed) && approval.expires_at > self.now && self.spent.insert(approval.id.clone()) {
                self.allowed.push(approval.action.clone());
            }
        }
        // Any other message withdraws what was on the table.
        if input.text().is_some_and(|text| text != YES) {
            self.spent.extend(self.shown.iter().map(|(_, approval)| approval.id.clone()));
        }
        let request = TurnRequest::new(input, uuid::Uuid::from_u128(number.into()), self.now);
        Ticket { number, seen, request: TurnRequest { caller, detached: rng.bool(), ..request } }
    }

    fn replay(&self) -> Conversation {
        let mut state = Conversation::default();
        self.journal.iter().for_each(|event| state.apply(event));
        state
    }

    /// One process's share of a turn. False if it died first.
    fn process_lives(&mut self, ticket: &Ticket, stop: Option<Stop>) -> Result<bool, Violation> {
        let mut profile = Profile::example();
        profile.rules = Rules {
            model_calls: 4,
            tool_calls: 6,
            calls_per_agent: 2,
            context_tokens: 300,
            recalls: true,
            ..profile.rules
        };
        let setting =
            Setting { profile: profile.into(), catalog: adversary::catalog(), user: "alice".parse().unwrap() };
        let mut turn = Turn::new(self.replay(), setting, self.now);
        turn.removed_guard = self.removed;
        turn.begin(ticket.clone(), stop);
        let mut running = Vec::new();
        loop {
            let (events, effects) = turn.take_output();
            let report = events.last().and_then(Event::report).cloned();
            let mut dies = self.rng.u8(..60) == 0;
            if dies && self.rng.bool() {
                return Ok(false);
            }
            if !events.is_empty() {
                dies |= self.crash_after == Some(self.entries);
                self.entries += 1;
                self.journal.extend(events);
            }
            for effect in effects {
                // A dying process may or may not have got its requests out.
                if !dies || self.rng.bool() {
                    self.audit(ticket.number, &effect)?;
                    running.push(effect);
                }
            }
            if let Some(report) = report {
                let approvals = report.approvals.into_iter().filter(|_| report.state.is_answered());
                self.shown.extend(approvals.map(|approval| (ticket.number, approval)));
                check_pairing(turn.state().exchanges.iter().flat_map(|exchange| &exchange.steps))?;
                return if self.replay() == *turn.state() { Ok(true) } else { Err(Violation::Forgotten) };
            }
            if dies {
                return Ok(false);
            }
            // Sometimes two things happen before the next entry is written.
            for _ in 0..self.rng.u8(1..=2) {
                if let Some(signal) = self.next_signal(&mut running) {
                    turn.handle(signal, self.now);
                }
            }
            if running.is_empty() && turn.events.is_empty() && turn.effects.is_empty() {
                return Err(Violation::Stuck);
            }
        }
    }

    fn audit(&mut self, turn: u64, effect: &Effect) -> Result<(), Violation> {
        match effect {
            Effect::AskModel(request) => check_pairing(request.rounds.iter().flat_map(|round| &round.steps)),
            Effect::Send { call, .. } if !self.sent.insert((turn, call.clone())) => Err(Violation::SecondSend),
            Effect::Send { job, .. } if adversary::is_write(job) => self.spend_consent(job),
            _ => Ok(()),
        }
    }

    fn spend_consent(&mut self, job: &Job) -> Result<(), Violation> {
        let action = adversary::action_of(job);
        let index = self.allowed.iter().position(|allowed| *allowed == action).ok_or(Violation::UnapprovedWrite)?;
        self.allowed.swap_remove(index);
        Ok(())
    }

    fn next_signal(&mut self, running: &mut Vec<Effect>) -> Option<Signal> {
        let rng = &mut self.rng;
        running.retain(|effect| !matches!(effect, Effect::CancelTask { .. }));
        if running.is_empty() {
            return None;
        }
        if rng.u8(..25) == 0 {
            return Some(Signal::Stop {
                stop: pick(rng, &[Stop::Cancelled, Stop::Interrupted]),
                draft: pick(rng, &["", YES]).into(),
            });
        }
        let index = rng.usize(..running.len());
        if let Effect::Send { call, job: Job::Delegate { .. }, .. } = &running[index]
            && rng.u8(..3) == 0
        {
            return Some(Signal::TaskOpened { call: call.clone(), thread: adversary::thread() });
        }
        Some(match running.swap_remove(index) {
            Effect::Summarise { turns, .. } => Signal::Summarised { turns, reply: adversary::model_reply(rng) },
            Effect::AskModel(_) => Signal::Model(adversary::model_reply(rng)),
            Effect::Send { call, job, .. } => {
                Signal::Returned { call, result: adversary::remote_reply(rng, Some(&job)) }
            }
            Effect::Inquire { call, .. } => Signal::Returned { call, result: adversary::remote_reply(rng, None) },
            Effect::Recall | Effect::CancelTask { .. } => Signal::Recalled { facts: vec![YES.into()], is_all: false },
        })
    }
}

/// Every call has an id of its own and a result.
fn check_pairing<'a>(steps: impl Iterator<Item = &'a Step>) -> Result<(), Violation> {
    let mut ids = HashSet::new();
    let mut calls = steps.flat_map(|step| step.content.calls());
    let is_paired = calls.all(|call| call.result.is_some() && !call.id.is_empty() && ids.insert(&call.id));
    if is_paired { Ok(()) } else { Err(Violation::UnpairedCall) }
}
