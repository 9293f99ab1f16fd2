//! Where a replayed turn parts from the stored one.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::super::eval::statuses;
use crate::{
    adapters::{mocks::same, wire::Usage},
    domain::{
        approval::{Action, Approval},
        content::Status,
        recording::EXTRACTING,
        report::{Report, TurnState},
        request::Ticket,
        spending::Spend,
        text::one_line,
        timeline::{CallStory, Moment, Timeline},
    },
};

const LONGEST_QUOTE: usize = 300;

pub struct Run {
    pub ticket: Ticket,
    pub report: Report,
    pub timeline: Timeline,
}

#[derive(Serialize)]
pub struct Comparison {
    pub number: u64,
    request_id: String,
    message: Option<String>,
    pub differences: Vec<Difference>,
    /// The calls that were never recorded.
    stand_ins: Vec<String>,
    before: Side,
    /// Null if the turn was a decision on a card that the replay did not raise.
    now: Option<Side>,
}

#[derive(Serialize)]
struct Side {
    reply: String,
    usage: Usage,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Difference {
    /// `call`, `arguments`, `rule`, `card`, `receipts`, `state` or `decision`.
    kind: &'static str,
    before: Option<String>,
    now: Option<String>,
}

impl Run {
    /// Without specialists, which a replay does not run, and without the reading of facts.
    pub fn spend(&self) -> Spend {
        let spend = |(_, moment): &(_, Moment)| match moment {
            Moment::Model(call) if call.purpose != EXTRACTING => call.spend,
            _ => Spend::default(),
        };
        self.timeline.0.iter().map(spend).sum()
    }

    /// The model's own, and not those that a yes released.
    pub fn calls(&self) -> Vec<&CallStory> {
        self.timeline.calls().filter(|call| call.answers.is_none()).collect()
    }

    /// Those that this turn raised.
    fn cards(&self) -> Vec<&Approval> {
        self.timeline.calls().flat_map(|call| &call.cards).collect()
    }

    fn side(&self) -> Side {
        Side { reply: self.report.reply.clone(), usage: self.spend().into() }
    }
}

pub fn describe(spend: Spend) -> String {
    let cost = spend.cost().map(|cost| format!(" costing {cost:.6}")).unwrap_or_default();
    format!("{} tokens in {} calls{cost}", spend.tokens(), spend.calls)
}

/// Takes from both lists the pairs that are `alike`, and returns them.
fn pair<T>(before: &mut Vec<T>, now: &mut Vec<T>, alike: impl Fn(&T, &T) -> bool) -> Vec<(T, T)> {
    let mut pairs = Vec::new();
    for one in std::mem::take(before) {
        match now.iter().position(|other| alike(&one, other)) {
            Some(place) => pairs.push((one, now.remove(place))),
            None => before.push(one),
        }
    }
    pairs
}

fn arguments(call: &CallStory) -> Value {
    call.job.as_ref().map_or_else(|| call.arguments.clone().unwrap_or_default(), |job| job.action().arguments())
}

fn call_differences<'a>(mut before: Vec<&'a CallStory>, mut now: Vec<&'a CallStory>) -> Vec<Difference> {
    let shown = |call: &CallStory| Some(format!("{} {}", call.name, arguments(call)));
    // A request to an agent is prose, which no model words the same way twice.
    let is_request = |call: &CallStory| call.job.as_ref().is_some_and(|job| job.agent().is_some());
    let equal = pair(&mut before, &mut now, |one, other| {
        one.name == other.name
            && (is_request(one) || same(&arguments(one), &arguments(other)) || one.arguments == other.arguments)
    });
    let fate = |call: &CallStory| match call.result.as_ref().map(|result| result.status) {
        Some(Status::Denied) => "is denied",
        _ if call.sent_at.is_some() => "is sent",
        Some(Status::Awaiting) => "waits for a yes",
        _ => "is not sent",
    };
    let told = |call: &CallStory| Some(format!("{} {}", call.name, fate(call)));
    let ruled = equal.into_iter().filter(|(one, other)| fate(one) != fate(other));
    let mut found: Vec<_> =
        ruled.map(|(one, other)| Difference { kind: "rule", before: told(one), now: told(other) }).collect();
    let changed = pair(&mut before, &mut now, |one, other| one.name == other.name);
    found.extend(changed.into_iter().map(|(one, other)| Difference {
        kind: "arguments",
        before: shown(one),
        now: shown(other),
    }));
    found.extend(before.into_iter().map(|call| Difference { kind: "call", before: shown(call), now: None }));
    found.extend(now.into_iter().map(|call| Difference { kind: "call", before: None, now: shown(call) }));
    found
}

fn card_differences<'a>(
    mut before: Vec<&'a Approval>,
    mut now: Vec<&'a Approval>,
    is_relayed: impl Fn(&Approval) -> bool,
) -> Vec<Difference> {
    let shown = |card: &Approval| {
        let approver = card.approver.as_ref().map(|role| format!(", for a {role}")).unwrap_or_default();
        Some(format!("{} {}{approver}", card.name(), card.action.arguments()))
    };
    pair(&mut before, &mut now, |one, other| {
        one.name() == other.name()
            && (matches!(one.action, Action::Request { .. })
                || same(&one.action.arguments(), &other.action.arguments()))
            && (one.approver == other.approver || is_relayed(other))
    });
    let changed = pair(&mut before, &mut now, |one, other| one.name() == other.name()).into_iter();
    let changed = changed.map(|(one, other)| (shown(one), shown(other)));
    let (gone, new) =
        (before.into_iter().map(|card| (shown(card), None)), now.into_iter().map(|card| (None, shown(card))));
    changed.chain(gone).chain(new).map(|(before, now)| Difference { kind: "card", before, now }).collect()
}

fn differences(before: &Run, now: &Run) -> Vec<Difference> {
    let mut found = call_differences(before.calls(), now.calls());
    // A mocked agent has no approvers.
    let is_relayed =
        |card: &Approval| now.timeline.calls().any(|call| call.sent_at.is_some() && call.cards.contains(card));
    found.extend(card_differences(before.cards(), now.cards(), is_relayed));
    // A model may repeat a call.
    found.dedup();
    let receipts = |run: &Run| Some(statuses(&run.report).join(", ")).filter(|all| !all.is_empty());
    let failure =
        |run: &Run| Some(if run.report.state == TurnState::Failed { "failed" } else { "did not fail" }.to_owned());
    let endings = [("receipts", receipts(before), receipts(now)), ("state", failure(before), failure(now))];
    found.extend(endings.into_iter().filter(|(_, before, now)| before != now).map(|(kind, before, now)| Difference {
        kind,
        before,
        now,
    }));
    found
}

impl Comparison {
    pub fn of(before: &Run, now: Option<&Run>, stand_ins: Vec<String>) -> Self {
        let no_card =
            || vec![Difference { kind: "decision", before: Some("it had a card to decide".into()), now: None }];
        Self {
            number: before.ticket.number,
            request_id: before.ticket.request.id.clone(),
            message: before.ticket.request.input.text().map(Into::into),
            differences: now.map_or_else(no_card, |now| differences(before, now)),
            stand_ins,
            before: before.side(),
            now: now.map(Run::side),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let quote = |text: Option<&str>| one_line(text.unwrap_or("none"), LONGEST_QUOTE);
        let verdict = if self.differences.is_empty() { "same" } else { "PARTS" };
        write!(out, "  {verdict:5} turn {}: {}", self.number, quote(self.message.as_deref().or(Some("(a decision)"))))?;
        let mut row = |kind: &str, before, now| {
            write!(out, "\n    {kind:9} before: {}\n    {:9} now:    {}", quote(before), "", quote(now))
        };
        for Difference { kind, before, now } in &self.differences {
            row(kind, before.as_deref(), now.as_deref())?;
        }
        if let Some(now) = self.now.as_ref().filter(|now| now.reply != self.before.reply) {
            // Long replies are quoted from a little before where they part.
            let shared = self.before.reply.bytes().zip(now.reply.bytes()).take_while(|(old, new)| old == new).count();
            let from = now.reply.floor_char_boundary(shared.saturating_sub(LONGEST_QUOTE / 2));
            row("reply", Some(&self.before.reply[from..]), Some(&now.reply[from..]))?;
        }
        self.stand_ins
            .iter()
            .try_for_each(|name| write!(out, "\n    stand-in  {name} was never recorded with these arguments"))
    }
}
