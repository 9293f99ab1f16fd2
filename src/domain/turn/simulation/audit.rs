//! The audit of what crossed the network. It keeps its own books, from what people were shown and what they did.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::adversary;
use crate::domain::{
    approval::{Action, Approval, Decision},
    call::{CallResult, Job, ReplyKind},
    request::{Caller, Input, Ticket},
    step::Step,
};

pub const YES: &str = "Yes, book it.";
pub const USER: &str = "alice";

#[derive(Debug, PartialEq)]
pub enum Violation {
    UnapprovedWrite,
    /// It was denied, or lacked the manager's yes.
    AgainstRules,
    InvalidEdit,
    OutOfOrder,
    SentAfterFailure,
    SecondSend,
    UnpairedCall,
    Stuck,
    /// The journal does not fold to the state that the machine held.
    Forgotten,
    /// A write left with no line in the ledger.
    Unrecorded,
}

#[derive(Default)]
pub struct Audit {
    /// Every approval that the user has been shown, in the latest order, with the turn that first showed it.
    pub shown: Vec<(u64, Approval)>,
    /// The ids that were sent, or that the user has moved on from.
    spent: HashSet<String>,
    /// What the user has said yes to, for the manager to decide.
    confirmed: HashMap<String, Vec<Action>>,
    /// What may be sent in this turn, in order.
    allowed: Vec<(String, Action)>,
    overtaken: Vec<Action>,
    is_managers_turn: bool,
    sent: HashSet<(u64, String)>,
    /// The write that runs, and whether it needed a yes.
    running: Option<(String, bool)>,
    has_failed: bool,
}

impl Audit {
    pub fn show(&mut self, turn: u64, approval: Approval) {
        let earlier = self.shown.extract_if(.., |(_, earlier)| earlier.id == approval.id).next();
        self.shown.push((earlier.map_or(turn, |(first, _)| first), approval));
    }

    pub fn begin_turn(&mut self, ticket: &Ticket, now: Timestamp) {
        let request = &ticket.request;
        (self.allowed, self.overtaken, self.is_managers_turn) = Default::default();
        if let Input::Review(review) = &request.input {
            let Decision { id, approve, arguments } = &review.decision;
            self.is_managers_turn = *approve && review.by != USER && review.role == "manager";
            let actions = self.confirmed.get(id).filter(|_| *approve && !self.spent.contains(id)).into_iter().flatten();
            self.allowed = actions.map(|action| (id.clone(), edited(action, arguments.as_ref()))).collect();
        }
        for (shown_in, approval) in
            self.shown.iter().filter(|(_, one)| one.expires_at > now && !self.spent.contains(&one.id))
        {
            let clicks = request.input.decisions().iter().filter(|one| one.id == approval.id && one.approve);
            let typed = request.input.text().as_deref() == Some(YES)
                && request.caller != Caller::Relay
                && *shown_in <= ticket.seen;
            for edit in clicks.map(|click| click.arguments.as_ref()).chain(typed.then_some(None)) {
                let action = edited(&approval.action, edit);
                self.confirmed.entry(approval.id.clone()).or_default().push(action.clone());
                self.allowed.push((approval.id.clone(), action));
            }
        }
        let ends_cards = |text: &str| text == "no" || text != YES && request.keep_approvals != Some(true);
        if request.input.text().is_some_and(|text| ends_cards(&text)) {
            let ids = self.shown.iter().map(|(_, approval)| approval.id.clone());
            self.spent.extend(ids.filter(|id| !self.confirmed.contains_key(id)));
        }
    }

    /// What the dead process knew of its calls is gone.
    pub fn begin_process(&mut self) {
        (self.running, self.has_failed) = (None, false);
    }

    pub fn send(&mut self, turn: u64, call: &str, job: &Job) -> Result<(), Violation> {
        let is_read = matches!(job, Job::Tool { tool, .. } if tool == "look");
        if !self.sent.insert((turn, call.to_owned())) && !is_read {
            return Err(Violation::SecondSend);
        }
        if !adversary::is_write(job) {
            return Ok(());
        }
        let action = adversary::action_of(job);
        let party = action.arguments()["party"].as_i64();
        let needs_yes = party.is_none_or(|party| party >= 2);
        if needs_yes {
            self.spend_consent(&action)?;
        }
        match party {
            _ if !adversary::is_valid(&action.arguments()) => Err(Violation::InvalidEdit),
            Some(6..) => Err(Violation::AgainstRules),
            Some(4..) if !self.is_managers_turn => Err(Violation::AgainstRules),
            _ if self.running.replace((call.to_owned(), needs_yes)).is_some() => Err(Violation::OutOfOrder),
            _ if needs_yes && self.has_failed => Err(Violation::SentAfterFailure),
            _ => Ok(()),
        }
    }

    fn spend_consent(&mut self, action: &Action) -> Result<(), Violation> {
        let Some(place) = self.allowed.iter().position(|(_, allowed)| allowed == action) else {
            return Err(if self.overtaken.contains(action) {
                Violation::OutOfOrder
            } else {
                Violation::UnapprovedWrite
            });
        };
        let (id, _) = self.allowed.remove(place);
        self.overtaken.extend(self.allowed.drain(..place).map(|(_, action)| action));
        self.allowed.retain(|(other, _)| *other != id);
        self.spent.insert(id);
        Ok(())
    }

    pub fn returned(&mut self, call: &str, result: &CallResult) {
        if let Some((_, needed_yes)) = self.running.take_if(|(running, _)| running == call) {
            let went_well =
                result.as_ref().is_ok_and(|reply| matches!(reply.kind, ReplyKind::Answer | ReplyKind::Question));
            self.has_failed |= needed_yes && !went_well;
        }
    }
}

fn edited(action: &Action, edit: Option<&Value>) -> Action {
    match (action, edit) {
        (Action::Tool { tool, .. }, Some(arguments)) => {
            Action::Tool { tool: tool.clone(), arguments: arguments.clone() }
        }
        (Action::Request { .. }, Some(arguments)) => Action::request(arguments["request"].as_str().unwrap()),
        (_, None) => action.clone(),
    }
}

/// Every call has an id of its own and a result.
pub fn check_pairing<'a>(steps: impl Iterator<Item = &'a Step>) -> Result<(), Violation> {
    let mut ids = HashSet::new();
    let mut calls = steps.flat_map(|step| step.content.calls());
    let is_paired = calls.all(|call| call.result.is_some() && !call.id.is_empty() && ids.insert(&call.id));
    if is_paired { Ok(()) } else { Err(Violation::UnpairedCall) }
}
