//! How calls end: with a reply, with an error, or with the turn stopped or its process dead.

use super::{Effect, Stop, Turn, relaying::was_allowed};
use crate::domain::{
    approval::{Receipt, ReceiptStatus},
    call::{CallError, CallResult, Job, LONGEST_RESULT, Outcome, Reply, ReplyKind},
    content::{Status, ToolResult},
    conversation::{Call, Hold},
    event::Event,
    request::Input,
    step::{Finish, Step},
    text::{one_line, truncate},
    thread::Thread,
};

impl Turn {
    fn running(&self) -> Vec<Call> {
        self.open().calls.iter().filter(|call| call.is_running()).cloned().collect()
    }

    pub(super) fn note_task(&mut self, call: String, thread: Thread) {
        if self.running().iter().any(|running| running.id == call && running.thread.as_ref() != Some(&thread)) {
            self.record(Event::TaskOpened { call, thread });
        }
    }

    pub(super) fn receive(&mut self, id: &str, mut result: CallResult) {
        if let Some(index) = self.inquiries.iter().position(|call| call.id == id) {
            let call = self.inquiries.remove(index);
            if result.as_ref().is_ok_and(|reply| reply.pause.is_some() || self.is_asked_again(&call, reply)) {
                return;
            }
            let correction = receipt(&call, &result).filter(|receipt| receipt.status != ReceiptStatus::Unknown);
            return correction.into_iter().for_each(|receipt| self.record(Event::Settled(receipt)));
        }
        let Some(call) = self.running().into_iter().find(|call| call.id == id) else { return };
        let Some(job) = &call.job else { return };
        if let Some(pause) = result.as_mut().ok().and_then(|reply| reply.pause.take()) {
            let Err(error) = self.put_to_user(&call, job, pause) else { return };
            result = Err(error);
        }
        let is_asked_again = result.as_ref().is_ok_and(|reply| self.is_asked_again(&call, reply));
        let receipt = receipt(&call, &result).filter(|_| !is_asked_again);
        let mut outcome = match result {
            Ok(reply) => self.read_reply(&call, job, reply, is_asked_again),
            Err(error) => failure(job, &error),
        };
        if receipt.as_ref().is_some_and(|receipt| receipt.status == ReceiptStatus::Unknown)
            && outcome.result.status != Status::Unknown
        {
            let said = one_line(&outcome.result.content.text(), 500);
            outcome = Outcome { thread: outcome.thread, ..failure(job, &CallError::Unknown(said)) };
        }
        outcome.result = outcome.result.shortened(self.conduct().result_chars);
        self.finish(call.id, outcome);
        receipt.into_iter().for_each(|receipt| self.record(Event::Settled(receipt)));
    }

    fn read_reply(&mut self, call: &Call, job: &Job, reply: Reply, is_asked_again: bool) -> Outcome {
        let asks = job.agent().is_some_and(|agent| self.relay(call, agent, &reply)) || is_asked_again;
        let Reply { mut content, kind, thread, approvals, receipts, receipts_complete, facts, .. } = reply;
        let text = match &*content.text() {
            blank if blank.trim().is_empty() => {
                let own = receipts.iter().find(|receipt| is_answer_to(job, receipt));
                own.or(receipts.first()).map_or("", |receipt| &receipt.result).to_owned()
            }
            text => text.to_owned(),
        };
        content.set_text(text.clone());
        let outcome = match kind {
            // The receipt says what the action did, whatever became of the task around it.
            _ if receipts.iter().any(|receipt| is_answer_to(job, receipt)) && !asks => {
                Outcome::new(Status::Ok, content)
            }
            ReplyKind::Question if asks => ToolResult::new(Status::Awaiting, content).about(job.callee()).into(),
            // A task with an open card reads as a question, whatever it says.
            ReplyKind::Question if approvals.is_empty() => Outcome::new(Status::Question, content),
            ReplyKind::Question | ReplyKind::Answer => Outcome::new(Status::Ok, content),
            ReplyKind::Failure => failure(job, &CallError::Refused(text)),
            // Its own journal says that it changed nothing.
            ReplyKind::Stopped if receipts_complete && receipts.is_empty() && call.approval.is_none() => {
                failure(job, &CallError::Refused(text))
            }
            ReplyKind::Stopped => failure(job, &CallError::Unknown(one_line(&text, 500))),
        };
        let is_kept = |receipt: &Receipt| is_answer_to(job, receipt) || was_allowed(receipt);
        let receipts_complete =
            receipts_complete && receipts.iter().all(|receipt| is_kept(receipt) || !receipt.may_have_acted());
        Outcome { thread, facts, receipts_complete, ..outcome }
    }

    /// Gives up on everything but approved calls.
    pub(super) fn halt(&mut self, stop: Stop, draft: String) {
        self.stop.get_or_insert(stop);
        if std::mem::take(&mut self.thinking) && !draft.trim().is_empty() {
            self.record(Event::Replied(Step { finish: Finish::Stopped, ..Step::saying(draft) }));
        }
        (self.inquiries, self.previewing) = Default::default();
        self.effects.retain(|effect| {
            !matches!(
                effect,
                Effect::Recall
                    | Effect::OpenFiles(_)
                    | Effect::Summarise { .. }
                    | Effect::AskModel(_)
                    | Effect::Preview { .. }
            )
        });
        for call in self.running().into_iter().filter(|call| call.approval.is_none()) {
            self.abandon(call, "the turn was stopped while it ran");
        }
    }

    fn abandon(&mut self, call: Call, why: &str) {
        self.effects.retain(|effect| !matches!(effect, Effect::Send { call: id, .. } if *id == call.id));
        // Cancelling the task would also withdraw the cards that it holds.
        let holds_cards = call.agent_label().is_some_and(|label| self.state.has_cards_of(label));
        if let (Some(job @ (Job::Delegate { .. } | Job::Tool { .. })), Some(thread), false) =
            (call.job, call.thread, holds_cards)
        {
            self.effects.push(Effect::CancelTask { job, thread });
        }
        self.receive(&call.id, Err(CallError::Unknown(why.to_owned())));
    }

    /// A call that was running may have been delivered, so it is asked about or written off. Only a read runs again.
    pub(super) fn recover(&mut self) {
        self.for_model = match &self.open().ticket.request.input {
            Input::Reminder(occurrence) => self.is_in_time(occurrence),
            Input::Result(_) => !self.open().calls.is_empty(),
            input => input.text().is_some(),
        };
        for call in self.running() {
            #[cfg(test)]
            if let (Some(super::simulation::Guard::Once), Some(job)) = (self.removed_guard, call.job.clone()) {
                self.effects.push(Effect::Send { call: call.id, job, approved: call.approval.is_some() });
                continue;
            }
            if let Some(job) =
                call.job.clone().filter(|_| call.only_reads() && call.thread.is_none() && self.stop.is_none())
            {
                self.effects.push(Effect::Send { call: call.id, job, approved: false });
                continue;
            }
            let worth_asking = self.stop.is_none() || call.approval.is_some();
            if !(worth_asking && self.inquire(&call, self.stop.is_none())) {
                self.abandon(call, "the server restarted while it ran");
            }
        }
    }

    pub(super) fn inquire_after_unsettled(&mut self) {
        if self.stop.is_some() {
            return;
        }
        for (_, call) in self.state.unsettled.clone() {
            if self.inquire(&call, false) {
                self.inquiries.push(call);
            }
        }
    }

    fn inquire(&mut self, call: &Call, patient: bool) -> bool {
        let (Some(job), Some(thread)) = (&call.job, &call.thread) else { return false };
        self.effects.push(Effect::Inquire { call: call.id.clone(), job: job.clone(), thread: thread.clone(), patient });
        true
    }
}

fn is_answer_to(job: &Job, receipt: &Receipt) -> bool {
    matches!(job, Job::Decide { approval, .. } if *approval == receipt.id)
}

/// "No" to "Are you sure?" is an answer, and a refusal all the same.
fn is_complete_answer(hold: &Hold) -> bool {
    let fields = hold.answer.as_ref().and_then(|answer| answer.as_object());
    fields.is_some_and(|fields| fields.is_empty() || fields.values().any(|value| *value != false))
}

/// The receipt that an approved call earns.
fn receipt(call: &Call, result: &CallResult) -> Option<Receipt> {
    let job = call.job.as_ref().filter(|_| call.approval.is_some())?;
    let (status, text) = match result {
        Err(error @ CallError::Unknown(_)) => (ReceiptStatus::Unknown, error.to_string()),
        Err(error) => (ReceiptStatus::Failed, error.to_string()),
        Ok(reply) => match (reply.receipts.iter().find(|receipt| is_answer_to(job, receipt)), job, reply.kind) {
            (Some(relayed), _, _) => (relayed.status, relayed.result.clone()),
            (None, Job::Decide { .. }, _) | (None, _, ReplyKind::Stopped) => {
                (ReceiptStatus::Unknown, reply.content.text().into_owned())
            }
            (None, _, ReplyKind::Failure) => (ReceiptStatus::Failed, reply.content.text().into_owned()),
            (None, Job::Delegate { .. }, _) => (ReceiptStatus::Answered, reply.content.text().into_owned()),
            // A tool that was refused its answer ends without an error, whether it acted or not.
            (None, Job::Tool { .. }, _) if call.hold.resume.is_some() && !is_complete_answer(&call.hold) => {
                (ReceiptStatus::Answered, reply.content.text().into_owned())
            }
            (None, Job::Tool { .. } | Job::Memory { .. }, _) => {
                (ReceiptStatus::Done, reply.content.text().into_owned())
            }
        },
    };
    call.receipt(status, truncate(&text, LONGEST_RESULT))
}

fn failure(job: &Job, error: &CallError) -> Outcome {
    let status = match error {
        CallError::Denied => return ToolResult::denied(job.callee()).into(),
        CallError::Unknown(_) => Status::Unknown,
        CallError::NotConnected | CallError::Throttled(_) | CallError::Refused(_) => Status::Failed,
    };
    ToolResult::new(status, error.to_string()).about(job.callee()).into()
}
