//! A user, a manager, a disk and a network around one conversation.

use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;

use super::{
    Guard,
    adversary::{self, pick},
    audit::{Audit, USER, Violation, YES, check_pairing},
};
use crate::domain::{
    approval::{Decision, Review},
    call::Job,
    conversation::Conversation,
    event::Event,
    ledger::{Line, Stage},
    memory::Recall,
    profile::{Conduct, Profile},
    request::{Caller, Input, Ticket, TurnRequest},
    turn::{Effect, Signal, Stop, Turn, TurnSetting},
};

pub struct World {
    rng: Rng,
    removed: Option<Guard>,
    crash_after: Option<u64>,
    now: Timestamp,
    journal: Vec<Event>,
    ledger: Vec<Line>,
    entries: u64,
    audit: Audit,
}

impl World {
    pub fn new(seed: u64, removed: Option<Guard>, crash_after: Option<u64>) -> Self {
        let (journal, ledger, audit) = Default::default();
        let (rng, now) = (Rng::with_seed(seed), Timestamp::UNIX_EPOCH);
        Self { rng, removed, crash_after, now, journal, ledger, entries: 0, audit }
    }

    /// Returns how many entries were written.
    pub fn run(mut self) -> Result<u64, Violation> {
        for number in 1..=self.rng.u64(2..=6) {
            self.now += Duration::from_secs(if self.rng.u8(..10) == 0 { 1_000 } else { 5 });
            let ticket = self.someone_acts(number);
            self.audit.begin_turn(&ticket, self.now);
            let mut stop = (self.rng.u8(..20) == 0).then_some(Stop::Cancelled);
            while !self.process_lives(&ticket, stop)? {
                stop = stop.or((!ticket.request.detached).then_some(Stop::Interrupted));
            }
        }
        Ok(self.entries)
    }

    fn someone_acts(&mut self, number: u64) -> Ticket {
        let (rng, shown) = (&mut self.rng, &self.audit.shown);
        let seen = (number - 1).saturating_sub(u64::from(rng.u8(..8) == 0));
        let caller = pick(rng, &[Caller::Person, Caller::Person, Caller::PlainAgent, Caller::Relay]);
        let decide = |rng: &mut Rng| Decision {
            id: pick(rng, shown).1.id,
            approve: rng.u8(..4) > 0,
            arguments: adversary::edit(rng),
        };
        let reviews = if shown.iter().any(|(_, approval)| approval.is_confirmed) { 16 } else { 9 };
        let input = match rng.u8(..reviews) {
            0..=2 if !shown.is_empty() => Input::Decisions((0..2).map(|_| decide(rng)).collect()),
            8.. if !shown.is_empty() => {
                let (by, role) =
                    pick(rng, &[("mia", "manager"), ("mia", "manager"), (USER, "manager"), ("mia", "chef")]);
                Input::Review(Box::new(Review {
                    decision: decide(rng),
                    by: by.into(),
                    role: role.into(),
                    reason: None,
                }))
            }
            3 | 4 => Input::Message(YES.into()),
            _ => Input::Message(pick(rng, &["Book a table", "no", "yes but for 6", "đừng đặt", "withdraw"]).into()),
        };
        let request = TurnRequest::new(input, uuid::Uuid::from_u128(number.into()), self.now);
        let (detached, keep_approvals) = (rng.bool(), Some(rng.bool()));
        Ticket { number, seen, request: TurnRequest { caller, detached, keep_approvals, ..request } }
    }

    fn replay(&self) -> Conversation {
        let mut state = Conversation::default();
        self.journal.iter().for_each(|event| state.apply(event));
        state
    }

    /// One process's share of a turn. False if it died first.
    fn process_lives(&mut self, ticket: &Ticket, stop: Option<Stop>) -> Result<bool, Violation> {
        self.audit.begin_process();
        let mut profile = Profile { rules: adversary::rules(), ..Profile::example() };
        profile.conduct = Conduct {
            model_calls: 4,
            tool_calls: 6,
            calls_per_agent: 2,
            context_tokens: 300,
            recalls: true,
            ..profile.conduct
        };
        let setting = TurnSetting {
            profile: profile.into(),
            catalog: adversary::catalog(),
            user: USER.parse().unwrap(),
            uncertain_targets: Vec::new(),
            upcoming: Vec::new(),
        };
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
                self.ledger.extend(turn.take_lines());
            }
            for effect in effects {
                // A dying process may or may not have got its requests out.
                if !dies || self.rng.bool() {
                    self.check(ticket.number, &effect)?;
                    running.push(effect);
                }
            }
            if let Some(report) = report {
                let approvals = report.approvals.into_iter().filter(|_| report.state.is_answered());
                approvals.for_each(|approval| self.audit.show(ticket.number, approval));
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

    fn check(&mut self, turn: u64, effect: &Effect) -> Result<(), Violation> {
        match effect {
            Effect::AskModel(request) => check_pairing(request.rounds.iter().flat_map(|round| &round.steps)),
            Effect::Send { call, job, .. } => {
                self.audit.send(turn, call, job)?;
                let is_its_line =
                    |line: &Line| line.stage == Stage::Sending && line.action == adversary::action_of(job);
                if adversary::is_write(job) && !self.ledger.iter().any(is_its_line) {
                    Err(Violation::Unrecorded)
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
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
                let result = adversary::remote_reply(rng, Some(&job));
                self.audit.returned(&call, &result);
                Signal::Returned { call, result }
            }
            Effect::CountRecent { .. } => Signal::Recent((rng.u8(..4) > 0).then(Vec::new)),
            Effect::Inquire { call, .. } => Signal::Returned { call, result: adversary::remote_reply(rng, None) },
            Effect::Recall | Effect::OpenFiles(_) | Effect::CancelTask { .. } | Effect::KeepFollowing { .. } => {
                Signal::Recalled(Recall { facts: vec![YES.into()], ..Default::default() })
            }
            Effect::Preview { call, .. } => Signal::Previewed { call, result: adversary::remote_reply(rng, None) },
        })
    }
}
