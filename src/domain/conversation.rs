//! A conversation's state: the fold of its events.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    approval::{Approval, Pending, Receipt, ReceiptStatus},
    call::{Job, MemoryOperation, Outcome, Status},
    event::{Event, Risk},
    history::{Message, Step, ToolCall},
    language::Language,
    phrases,
    report::Report,
    request::Ticket,
    thread::Thread,
};

const RECEIPTS_KEPT: usize = 32;
/// For how many turns an agent is asked about a task whose outcome is unknown.
const TURNS_TO_SETTLE: u64 = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// The id of the first turn.
    pub origin: String,
    pub language: Language,
    pub summary: Option<String>,
    pub history: Vec<Message>,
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenTurn {
    pub ticket: Ticket,
    pub model_calls: usize,
    pub recalled: Option<Vec<String>>,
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
            Event::Recalled { facts } => self.in_turn(|turn| {
                turn.recalled = Some(facts.clone());
                turn.memories_used.clone_from(facts);
            }),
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
        self.history.iter().rev().find_map(|message| match message {
            Message::Assistant(step) => step.calls.iter().find(|call| call.id == id).map(|call| (step, call)),
            Message::User(_) => None,
        })
    }

    fn in_turn(&mut self, change: impl FnOnce(&mut OpenTurn)) {
        self.open.as_mut().map(change);
    }

    fn in_call(&mut self, id: &str, change: impl FnOnce(&mut Call)) {
        self.open.as_mut().and_then(|turn| turn.calls.iter_mut().find(|call| call.id == id)).map(change);
    }

    fn set_result(&mut self, id: &str, change: impl FnOnce(&mut String)) {
        let steps = self.history.iter_mut().rev().filter_map(|message| match message {
            Message::Assistant(step) => Some(step),
            Message::User(_) => None,
        });
        if let Some(call) = steps.flat_map(|step| &mut step.calls).find(|call| call.id == id) {
            change(call.result.get_or_insert_default());
        }
    }

    fn start(&mut self, ticket: &Ticket) {
        let input = &ticket.request.input;
        if self.origin.is_empty() {
            self.origin.clone_from(&ticket.request.id);
        }
        self.language = input.text().and_then(Language::detect).unwrap_or(self.language);
        let approved = input.decisions().iter().any(|decision| decision.approve);
        self.history.push(Message::User(input.text().unwrap_or(phrases::decided(self.language, approved)).to_owned()));
        self.unsettled.retain(|(number, _)| number + TURNS_TO_SETTLE >= ticket.number);
        self.open = Some(OpenTurn {
            ticket: ticket.clone(),
            model_calls: 0,
            recalled: None,
            memories_used: Vec::new(),
            calls: Vec::new(),
            receipts: std::mem::take(&mut self.untold),
            question: None,
        });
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
            self.history.push(Message::Assistant(Step { text: String::new(), calls, reasoning }));
        } else {
            self.note_not_sent(&call.id, "The user did not approve");
        }
        let call =
            Call { id: id.to_owned(), job: Some(job), approval: approved.then_some(approval), ..Call::default() };
        self.in_turn(|turn| turn.calls.push(call));
    }

    fn note_not_sent(&mut self, call: &str, why: &str) {
        self.set_result(call, |result| result.push_str(&format!("\nUpdate: {why}, so it was never sent.")));
    }

    fn finish(&mut self, id: &str, outcome: &Outcome, at: Timestamp) {
        self.set_result(id, |result| result.clone_from(&outcome.text));
        let Some(turn) = &mut self.open else { return };
        let Some(call) = turn.calls.iter_mut().find(|call| call.id == id) else { return };
        call.ended = Some((outcome.status, at));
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
            self.note_not_sent(&pending.call.id, why);
        }
        let is_corrected = |(_, call): &mut (u64, Call)| {
            receipt.status != ReceiptStatus::Unknown
                && call.approval.as_ref().is_some_and(|approval| approval.id == receipt.id)
        };
        for (_, call) in self.unsettled.extract_if(.., is_corrected).collect::<Vec<_>>() {
            let update = format!("\nUpdate: the outcome is now known ({:?}): {}", receipt.status, receipt.result);
            self.set_result(&call.id, |result| result.push_str(&update));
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
        let answered = matches!(self.history.last(), Some(Message::Assistant(step)) if step.calls.is_empty());
        if !answered {
            let said =
                if report.reply.is_empty() { format!("({})", report.state.name()) } else { report.reply.clone() };
            self.history.push(Message::Assistant(Step::saying(said)));
        }
        self.open = None;
    }
}
