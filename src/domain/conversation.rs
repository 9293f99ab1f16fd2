//! A conversation's state: the fold of its events.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    approval::{Approval, Pending, Receipt, ReceiptStatus},
    call::{Job, MemoryOperation, Outcome, Status},
    event::{Event, Risk},
    history::{self, Aside, Message, Step, ToolCall},
    language::Language,
    model::Cause,
    phrases,
    report::Report,
    request::Ticket,
    text::{estimate_tokens, one_line},
    thread::Thread,
};

const RECEIPTS_KEPT: usize = 32;
/// In tokens. Repeating more with every message would cost more than caching saves.
const FEW_FACTS: usize = 150;
const LONGEST_UPDATE: usize = 1_000;
/// For how many turns an agent is asked about a task whose outcome is unknown.
const TURNS_TO_SETTLE: u64 = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// The id of the first turn.
    pub origin: String,
    pub language: Language,
    pub summary: Option<String>,
    pub history: Vec<Message>,
    /// For the latest of the user's messages in `history`, in order.
    #[serde(default)]
    pub asides: Vec<Aside>,
    /// What the model took after it had refused more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room: Option<Room>,
    pub pending: Vec<Pending>,
    /// The latest, for a decision that comes too late.
    pub receipts: Vec<Receipt>,
    /// By agent label.
    pub threads: BTreeMap<String, Thread>,
    /// Targets where a write may have gone through unseen.
    pub doubted: BTreeSet<String>,
    /// Approved calls with an unknown outcome and a remote task to ask about, by turn number.
    pub unsettled: Vec<(u64, Call)>,
    /// News from a turn that ended without an answer, for the next one to tell.
    pub untold: Vec<Receipt>,
    pub open: Option<OpenTurn>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Room {
    pub tokens: usize,
    /// The model may change, and a refusal may have had another cause.
    pub until_turn: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenTurn {
    pub ticket: Ticket,
    pub model_calls: usize,
    pub recalled: Option<Vec<String>>,
    #[serde(default)]
    pub recalled_all: bool,
    pub memories_used: Vec<String>,
    pub calls: Vec<Call>,
    pub receipts: Vec<Receipt>,
    pub question: Option<String>,
}

/// A call of the open turn. It waits while it has neither `sent` nor `ended`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    /// Known once it is released or sent.
    pub job: Option<Job>,
    /// The approval that the user gave for it.
    pub approval: Option<Approval>,
    pub sent: Option<(Risk, Timestamp)>,
    pub thread: Option<Thread>,
    pub ended: Option<(Status, Timestamp)>,
    /// The agent said that it changed nothing beyond its receipts.
    #[serde(default)]
    pub receipts_complete: bool,
}

impl Call {
    pub fn is_waiting(&self) -> bool {
        self.sent.is_none() && self.ended.is_none()
    }

    pub fn is_running(&self) -> bool {
        self.sent.is_some() && self.ended.is_none()
    }

    pub fn has_status(&self, wanted: Status) -> bool {
        self.ended.is_some_and(|(status, _)| status == wanted)
    }

    pub fn agent_label(&self) -> Option<&str> {
        Some(&self.job.as_ref()?.agent()?.label)
    }
}

impl Conversation {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Snapshot(state) => self.clone_from(state),
            Event::Started(ticket) => self.start(ticket),
            Event::Ended(report) => self.end(report),
            Event::Asked(pending) => self.pending.push((**pending).clone()),
            Event::Released { approval, call, approve } => self.release(approval, call, *approve),
            Event::Finished { call, outcome, at } => self.finish(call, outcome, *at),
            Event::Settled(receipt) => self.settle(receipt),
            Event::Replied(step) => {
                self.history.push(Message::Assistant(step.clone()));
                self.in_turn(|turn| {
                    turn.model_calls += 1;
                    turn.calls.extend(step.calls.iter().map(|call| Call { id: call.id.clone(), ..Call::default() }));
                });
            }
            Event::Recalled { facts, is_all } => self.recall(facts, *is_all),
            Event::Questioned { question } => self.in_turn(|turn| turn.question = Some(question.clone())),
            Event::Sent { call, job, risk, at } => self.in_call(call, |call| {
                call.job = Some(job.clone());
                call.sent = Some((*risk, *at));
            }),
            Event::TaskOpened { call, thread } => self.in_call(call, |call| call.thread = Some(thread.clone())),
        }
    }

    /// The model's call with this id, and the step that made it.
    pub fn find_call(&self, id: &str) -> Option<(&Step, &ToolCall)> {
        history::steps(&self.history).rev().find_map(|step| Some((step, step.calls.iter().find(|call| call.id == id)?)))
    }

    pub fn result_of(&self, call: &Call) -> &str {
        self.find_call(&call.id).and_then(|(_, call)| call.result.as_deref()).unwrap_or_default()
    }

    /// The open turn's messages, or the last one's.
    pub fn latest_turn(&self) -> &[Message] {
        history::turns(&self.history).next_back().unwrap_or_default()
    }

    /// Puts `summary` in the place of the first `messages`.
    pub fn compact(&mut self, messages: usize, summary: String) {
        self.history.drain(..messages);
        self.asides.drain(..self.asides.len().saturating_sub(history::turns(&self.history).count()));
        self.summary = Some(summary);
    }

    fn in_turn(&mut self, change: impl FnOnce(&mut OpenTurn)) {
        self.open.as_mut().map(change);
    }

    fn in_call(&mut self, id: &str, change: impl FnOnce(&mut Call)) {
        self.open.as_mut().and_then(|turn| turn.calls.iter_mut().find(|call| call.id == id)).map(change);
    }

    fn tell_model(&mut self, update: String) {
        self.asides.last_mut().into_iter().for_each(|aside| aside.updates.push(update.clone()));
    }

    fn start(&mut self, ticket: &Ticket) {
        let input = &ticket.request.input;
        if self.origin.is_empty() {
            self.origin.clone_from(&ticket.request.id);
        }
        self.language = input.text().and_then(Language::detect).unwrap_or(self.language);
        let approved = input.decisions().iter().any(|decision| decision.approve);
        self.history.push(Message::User(input.text().unwrap_or(phrases::decided(self.language, approved)).to_owned()));
        self.asides.push(Aside { at: Some(ticket.request.received_at), ..Aside::default() });
        self.unsettled.retain(|(number, _)| number + TURNS_TO_SETTLE >= ticket.number);
        self.open = Some(OpenTurn {
            ticket: ticket.clone(),
            model_calls: 0,
            recalled: None,
            recalled_all: false,
            memories_used: Vec::new(),
            calls: Vec::new(),
            receipts: std::mem::take(&mut self.untold),
            question: None,
        });
    }

    fn recall(&mut self, facts: &[String], is_all: bool) {
        self.in_turn(|turn| {
            (turn.recalled, turn.recalled_all, turn.memories_used) = (Some(facts.into()), is_all, facts.into())
        });
        let are_few = is_all && facts.iter().map(|fact| estimate_tokens(fact)).sum::<usize>() <= FEW_FACTS;
        self.asides.last_mut().into_iter().filter(|_| are_few).for_each(|aside| aside.facts = facts.into());
    }

    fn take_pending(&mut self, approval: &str) -> Option<Pending> {
        let index = self.pending.iter().position(|pending| pending.approval.id == approval)?;
        Some(self.pending.remove(index))
    }

    fn release(&mut self, approval: &str, id: &str, approved: bool) {
        let Some(Pending { approval, mut job, call, reasoning, .. }) = self.take_pending(approval) else { return };
        if let Job::Decide { approve, .. } = &mut job {
            *approve = approved;
        }
        if approved {
            if approval.may_repeat {
                self.doubted.remove(&job.target_key());
            }
            let calls = vec![ToolCall { id: id.to_owned(), result: None, ..call }];
            self.history.push(Message::Assistant(Step { calls, reasoning, ..Step::default() }));
        } else {
            self.note_not_sent(&approval, "The user did not approve");
        }
        let call =
            Call { id: id.to_owned(), job: Some(job), approval: approved.then_some(approval), ..Call::default() };
        self.in_turn(|turn| turn.calls.push(call));
    }

    fn note_not_sent(&mut self, approval: &Approval, why: &str) {
        let action = one_line(&serde_json::json!(approval.action).to_string(), LONGEST_UPDATE);
        self.tell_model(format!("{why}, so it was never sent: {action}"));
    }

    fn finish(&mut self, id: &str, outcome: &Outcome, at: Timestamp) {
        let mut calls = history::steps_mut(&mut self.history).rev().flat_map(|step| &mut step.calls);
        calls.find(|call| call.id == id).into_iter().for_each(|call| call.result = Some(outcome.text.clone()));
        let Some(turn) = &mut self.open else { return };
        let Some(call) = turn.calls.iter_mut().find(|call| call.id == id) else { return };
        (call.ended, call.receipts_complete) = (Some((outcome.status, at)), outcome.receipts_complete);
        if matches!(call.job, Some(Job::Memory { operation: MemoryOperation::Forget, .. })) {
            turn.memories_used.retain(|fact| !outcome.facts.contains(fact));
            turn.recalled.iter_mut().for_each(|facts| facts.retain(|fact| !outcome.facts.contains(fact)));
        } else {
            let fresh: Vec<_> =
                outcome.facts.iter().filter(|fact| !turn.memories_used.contains(fact)).cloned().collect();
            turn.memories_used.extend(fresh);
        }
        if let (Some(label), Some(thread)) = (call.agent_label(), &outcome.thread) {
            self.threads.insert(label.to_owned(), thread.clone());
        }
        if let (Status::Unknown, Some(job), Some((Risk::Write, _))) = (outcome.status, &call.job, call.sent) {
            self.doubted.insert(job.target_key());
            if call.approval.is_some() && call.thread.is_some() {
                self.unsettled.push((turn.ticket.number, call.clone()));
            }
        }
    }

    fn settle(&mut self, receipt: &Receipt) {
        if let Some(pending) = self.take_pending(&receipt.id) {
            let why = match receipt.status {
                ReceiptStatus::Expired => "The approval expired",
                ReceiptStatus::Declined => "The user did not approve",
                _ => "The server could not act on the approval",
            };
            self.note_not_sent(&pending.approval, why);
        }
        let is_corrected = |(_, call): &mut (u64, Call)| {
            receipt.status != ReceiptStatus::Unknown
                && call.approval.as_ref().is_some_and(|approval| approval.id == receipt.id)
        };
        if self.unsettled.extract_if(.., is_corrected).count() > 0 {
            let (Receipt { target, status, .. }, result) = (receipt, one_line(&receipt.result, LONGEST_UPDATE));
            let result = serde_json::json!(result);
            self.tell_model(format!(
                "For the call to '{target}', the outcome is now known ({status:?}). It said: {result}"
            ));
        }
        let replace = |receipts: &mut Vec<Receipt>| {
            receipts.retain(|earlier| earlier.id != receipt.id);
            receipts.push(receipt.clone());
        };
        replace(&mut self.receipts);
        self.receipts.drain(..self.receipts.len().saturating_sub(RECEIPTS_KEPT));
        self.in_turn(|turn| replace(&mut turn.receipts));
    }

    /// Models expect the roles to alternate, so a turn always ends with something said.
    fn end(&mut self, report: &Report) {
        if !report.state.is_answered() {
            self.untold = report.receipts.iter().filter(|receipt| receipt.is_news()).cloned().collect();
        } else if let Some(turn) = &self.open {
            // Whatever is pending was put again in this task, which is where its answer will come.
            self.pending.iter_mut().for_each(|pending| pending.task.clone_from(&turn.ticket.request.task));
        }
        self.asides.last_mut().into_iter().for_each(|aside| aside.failed = report.cause == Some(Cause::ModelFailed));
        let answered = matches!(self.history.last(), Some(Message::Assistant(step)) if step.calls.is_empty());
        if !answered {
            let said =
                if report.reply.is_empty() { format!("({})", report.state.name()) } else { report.reply.clone() };
            self.history.push(Message::Assistant(Step::saying(said)));
        }
        self.open = None;
    }
}
