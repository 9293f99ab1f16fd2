//! How each event changes a conversation.
//!
//! Invariant: it copies and links what the events hold, and words nothing.

use jiff::Timestamp;

use super::{
    approval::{Receipt, ReceiptStatus},
    call::{Job, MemoryOperation, Outcome, Risk},
    content::{Content, Status, ToolCall},
    conversation::{Call, Conversation, Ending, Exchange, OpenTurn, Pending, Said, Sequel, Suspended},
    event::Event,
    model::Cause,
    report::{Report, TurnState},
    request::{Input, Ticket, TurnRequest},
    step::{self, Step},
    text::estimate_tokens,
};

const RECEIPTS_KEPT: usize = 32;
const FILES_KEPT: usize = 20;
/// In tokens. Repeating more with every message would cost more than caching saves.
const FEW_FACTS: usize = 150;
/// For how many turns an agent is asked about a task whose outcome is unknown.
const TURNS_TO_SETTLE: u64 = 5;

impl Conversation {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Snapshot(state) => self.clone_from(state),
            Event::Started(ticket) => self.start(ticket),
            Event::Ended(report) => self.end(report),
            Event::Asked(pending) => self.ask(pending),
            Event::Released { approval, call, approve, by, role, reason } => {
                self.release(approval, call, *approve);
                self.in_call(call, |call| {
                    // The clock releases it with nobody's word.
                    if by.is_some() {
                        (call.decided_by, call.hold.reason) = (by.clone(), reason.clone());
                    }
                    call.hold.granted.extend(role.clone());
                });
            }
            Event::Allowed { call, job, approval, by } => self.in_call(call, |call| {
                (call.job, call.approval, call.decided_by) =
                    (Some(job.clone()), Some((**approval).clone()), Some(by.clone()))
            }),
            Event::Suspended { call, id, followed_until } => self.suspend(call, id, *followed_until),
            Event::Resumed { id, call, .. } => self.resume(id, call),
            Event::Finished { call, outcome, at } => self.finish(call, outcome, *at),
            Event::Settled(receipt) => self.settle(receipt),
            Event::Replied(step) => {
                // An imported step comes with its results.
                self.has_outside_text |= step.content.calls().any(|call| call.result.is_some());
                self.in_exchange(|exchange| exchange.steps.push(Step { generation: None, ..step.clone() }));
                self.in_turn(|turn| {
                    turn.model_calls += 1;
                    turn.calls.extend(step.content.calls().map(|call| Call { id: call.id.clone(), ..Call::default() }));
                });
            }
            Event::Recalled { facts, pinned, is_all } => {
                self.recall(facts, *is_all);
                self.in_turn(|turn| turn.pinned.clone_from(pinned));
            }
            Event::Spent(spend) => self.in_turn(|turn| turn.spent += *spend),
            Event::Questioned { question } => self.in_turn(|turn| turn.question = Some(question.clone())),
            Event::Sent { call, job, risk, at } => self.in_call(call, |call| {
                call.job = Some(job.clone());
                call.sent = Some((*risk, *at));
            }),
            Event::TaskOpened { call, thread } => self.in_call(call, |call| call.thread = Some(thread.clone())),
        }
    }

    fn in_exchange(&mut self, change: impl FnOnce(&mut Exchange)) {
        self.exchanges.last_mut().map(change);
    }

    fn in_turn(&mut self, change: impl FnOnce(&mut OpenTurn)) {
        self.open.as_mut().map(change);
    }

    fn in_call(&mut self, id: &str, change: impl FnOnce(&mut Call)) {
        self.open.as_mut().and_then(|turn| turn.calls.iter_mut().find(|call| call.id == id)).map(change);
    }

    fn start(&mut self, ticket: &Ticket) {
        let TurnRequest { id, input, language, accept_language, timezone, .. } = &ticket.request;
        self.timezone = timezone.clone().or(self.timezone.take());
        if self.origin.is_empty() {
            self.origin.clone_from(id);
        }
        let spoken = language.map(|language| language.after(self.language, &input.text().unwrap_or_default()));
        self.language = spoken.or(self.language).or(*accept_language);
        let said = match input {
            Input::Message(content) => {
                self.note_files(content);
                Said::Message(content.clone())
            }
            Input::Decisions(_) | Input::Withdrawal => Said::Decision {
                approved: input.decisions().iter().any(|decision| decision.approve),
                language: self.language,
            },
            Input::Reminder(occurrence) => Said::Reminder(occurrence.message.clone()),
            Input::Review(_) | Input::Recheck(_) | Input::Result(_) => Said::Nothing,
        };
        for place in 0..self.pending.len() {
            if !self.is_put_back(&self.pending[place]) {
                self.pending[place].approval.note = None;
            }
        }
        self.exchanges.push(Exchange::new(said, Some(ticket.request.received_at)));
        self.unsettled.retain(|(number, _)| number + TURNS_TO_SETTLE >= ticket.number);
        self.open = Some(OpenTurn {
            ticket: ticket.clone(),
            model_calls: 0,
            spent: Default::default(),
            recalled: None,
            pinned: Vec::new(),
            recalled_all: false,
            memories_used: Vec::new(),
            calls: Vec::new(),
            receipts: if input.is_from_user() { std::mem::take(&mut self.unreported_receipts) } else { Vec::new() },
            question: None,
        });
    }

    fn note_files(&mut self, content: &Content) {
        for file in content.files() {
            self.files.retain(|earlier| earlier.id != file.id);
            self.files.push(file.clone());
            self.has_outside_text = true;
        }
        self.files.drain(..self.files.len().saturating_sub(FILES_KEPT));
    }

    fn recall(&mut self, facts: &[String], is_all: bool) {
        self.in_turn(|turn| {
            (turn.recalled, turn.recalled_all, turn.memories_used) = (Some(facts.into()), is_all, facts.into())
        });
        if is_all && facts.iter().map(|fact| estimate_tokens(fact)).sum::<usize>() <= FEW_FACTS {
            self.in_exchange(|exchange| exchange.facts = facts.into());
        }
    }

    fn take_pending(&mut self, approval: &str) -> Option<Pending> {
        let index = self.pending.iter().position(|pending| pending.approval.id == approval)?;
        Some(self.pending.remove(index))
    }

    fn ask(&mut self, asked: &Pending) {
        let id = &asked.approval.id;
        match self.pending.iter_mut().find(|pending| pending.approval.id == *id) {
            Some(earlier) => earlier.clone_from(asked),
            None => {
                let place =
                    self.pending.iter().position(|other| asked.hold.ahead_of.as_ref() == Some(&other.approval.id));
                self.pending.insert(place.unwrap_or(self.pending.len()), asked.clone());
            }
        }
        // A yes whose outcome was unknown may turn out to wait for an approver.
        self.unsettled.retain(|(_, call)| call.approval.as_ref().is_none_or(|approval| approval.id != *id));
        self.receipts.retain(|receipt| receipt.id != *id);
        self.unreported_receipts.retain(|receipt| receipt.id != *id);
        self.in_turn(|turn| turn.receipts.retain(|receipt| receipt.id != *id));
    }

    fn release(&mut self, approval: &str, id: &str, approved: bool) {
        let Some(place) = self.pending.iter().position(|pending| pending.approval.id == approval) else { return };
        let stays = self.pending[place].is_held_elsewhere();
        let Pending { approval, mut job, call, reasoning, hold, .. } =
            if stays { self.pending[place].clone() } else { self.pending.remove(place) };
        if let Job::Decide { approve, .. } = &mut job {
            *approve = approved && (approval.form.is_none() || hold.answer.is_some());
        }
        if approved {
            if approval.may_repeat {
                self.uncertain_targets.remove(&job.target_key());
            }
            let again = Step::new(reasoning, "", vec![ToolCall { id: id.to_owned(), result: None, ..call }]);
            self.in_exchange(|exchange| exchange.steps.push(again));
        } else if !stays {
            let receipt = approval.receipt(ReceiptStatus::Declined, "");
            self.in_exchange(|exchange| exchange.sequels.push(Sequel::NeverSent(receipt)));
        }
        let approval = approved.then_some(approval);
        let call = Call { id: id.to_owned(), job: Some(job), approval, hold, ..Call::default() };
        self.in_turn(|turn| turn.calls.push(call));
    }

    fn suspend(&mut self, call: &str, id: &str, followed_until: Timestamp) {
        let (reasoning, made) = self.call_alone(call);
        let call = self.open.iter().flat_map(|turn| &turn.calls).find(|own| own.id == call).cloned();
        let step = Step::new(reasoning, "", vec![made]);
        self.background.extend(call.map(|call| Suspended { id: id.to_owned(), call, step, followed_until }));
    }

    fn resume(&mut self, id: &str, as_call: &str) {
        let Some(Suspended { call, mut step, .. }) = self.background.extract_if(.., |one| one.id == id).next() else {
            return;
        };
        step.content.calls_mut().for_each(|made| made.id = as_call.to_owned());
        self.in_exchange(|exchange| exchange.steps.push(step));
        self.in_turn(|turn| turn.calls.push(Call { id: as_call.to_owned(), resumes: Some(id.to_owned()), ..call }));
    }

    fn finish(&mut self, id: &str, outcome: &Outcome, at: Timestamp) {
        self.note_files(&outcome.result.content);
        self.in_exchange(|exchange| {
            if let Some(call) = step::calls_mut(&mut exchange.steps).rfind(|call| call.id == id) {
                call.result = Some(outcome.result.clone());
            }
        });
        let Some(turn) = &mut self.open else { return };
        let Some(call) = turn.calls.iter_mut().find(|call| call.id == id) else { return };
        (call.ended, call.receipts_complete) = (Some((outcome.result.status, at)), outcome.receipts_complete);
        // A call that its check refused was never sent, but the refusal is the server's.
        let is_from_check =
            call.job.is_none() && outcome.result.status == Status::Failed && outcome.result.callee.is_some();
        self.has_outside_text |= is_from_check || call.sent.is_some() && !call.job.as_ref().is_some_and(Job::is_own);
        if matches!(call.job, Some(Job::Memory { operation: MemoryOperation::Forget, .. })) {
            turn.memories_used.retain(|fact| !outcome.facts.contains(fact));
            turn.recalled
                .iter_mut()
                .chain([&mut turn.pinned])
                .for_each(|facts| facts.retain(|fact| !outcome.facts.contains(fact)));
        } else {
            let fresh: Vec<_> =
                outcome.facts.iter().filter(|fact| !turn.memories_used.contains(fact)).cloned().collect();
            turn.memories_used.extend(fresh);
        }
        if let (Some(label), Some(thread)) = (call.agent_label(), &outcome.thread) {
            self.threads.insert(label.to_owned(), thread.clone());
        }
        if let (Status::Unknown, Some(job), Some((Risk::Write, _))) = (outcome.result.status, &call.job, call.sent) {
            self.uncertain_targets.insert(job.target_key());
            if call.approval.is_some() && call.thread.is_some() {
                self.unsettled.push((turn.ticket.number, call.clone()));
            }
        }
    }

    fn settle(&mut self, receipt: &Receipt) {
        if self.take_pending(&receipt.id).is_some() {
            let sequel = if receipt.is_news() && receipt.status != ReceiptStatus::Declined {
                Sequel::NowKnown
            } else {
                Sequel::NeverSent
            };
            self.in_exchange(|exchange| exchange.sequels.push(sequel(receipt.clone())));
        }
        let is_corrected = |(_, call): &mut (u64, Call)| {
            receipt.status != ReceiptStatus::Unknown
                && call.approval.as_ref().is_some_and(|approval| approval.id == receipt.id)
        };
        if self.unsettled.extract_if(.., is_corrected).count() > 0 {
            self.in_exchange(|exchange| exchange.sequels.push(Sequel::NowKnown(receipt.clone())));
        }
        let replace = |receipts: &mut Vec<Receipt>| {
            receipts.retain(|earlier| earlier.id != receipt.id);
            receipts.push(receipt.clone());
        };
        replace(&mut self.receipts);
        self.receipts.drain(..self.receipts.len().saturating_sub(RECEIPTS_KEPT));
        self.in_turn(|turn| replace(&mut turn.receipts));
    }

    fn end(&mut self, report: &Report) {
        let released = self.open.iter().flat_map(|turn| &turn.calls).filter(|call| call.was_released());
        self.just_approved = released.filter_map(|call| Some(call.approval.as_ref()?.id.clone())).collect();
        if self.open.as_ref().is_some_and(|turn| !turn.ticket.request.input.is_from_user()) {
            let unreported = &mut self.unreported_receipts;
            unreported.retain(|earlier| report.receipts.iter().all(|receipt| receipt.id != earlier.id));
            unreported.extend(report.receipts.iter().cloned());
            unreported.drain(..unreported.len().saturating_sub(RECEIPTS_KEPT));
        } else if !report.state.is_answered() {
            self.unreported_receipts = report.receipts.iter().filter(|receipt| receipt.is_news()).cloned().collect();
        }
        if let Some(turn) = self.open.as_ref().filter(|_| report.state.is_answered()) {
            self.has_other_question = report.has_other_question;
            let request = &turn.ticket.request;
            if request.input.is_from_user() {
                self.last_asked = Some((turn.ticket.number, request.caller));
            }
            // Whatever is pending was put again in this task, which is where its answer will come.
            if !request.input.is_unprompted() {
                self.pending.iter_mut().for_each(|pending| pending.task.clone_from(&request.task));
            }
        }
        if !self.latest_steps().last().is_some_and(Step::is_answer) {
            // A turn with an action to report is answered, so no action is ever suspect.
            let is_suspect = report.state == TurnState::Failed && report.cause == Some(Cause::ModelFailed);
            let ending = Ending { state: report.state, reply: report.reply.clone(), is_suspect };
            self.in_exchange(|exchange| exchange.ending = Some(ending));
        }
        self.open = None;
    }
}
