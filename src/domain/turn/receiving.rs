//! How calls end: with a reply, with an error, or with the turn stopped or its process dead.

use super::{Effect, Stop, Turn, checking::may_have_acted, dispatching::LARGEST_ACTION};
use crate::domain::{
    approval::{Approval, Receipt, ReceiptStatus},
    call::{CallError, CallResult, Job, LONGEST_RESULT, Outcome, Reply, ReplyKind},
    content::{Status, ToolResult},
    conversation::Call,
    event::Event,
    request::MOST_DECISIONS,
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

    pub(super) fn receive(&mut self, id: &str, result: CallResult) {
        if let Some(index) = self.inquiries.iter().position(|call| call.id == id) {
            let call = self.inquiries.remove(index);
            let correction = receipt(&call, &result).filter(|receipt| receipt.status != ReceiptStatus::Unknown);
            return correction.into_iter().for_each(|receipt| self.record(Event::Settled(receipt)));
        }
        let Some(call) = self.running().into_iter().find(|call| call.id == id) else { return };
        let Some(job) = &call.job else { return };
        let receipt = receipt(&call, &result);
        let mut outcome = match result {
            Ok(reply) => self.read_reply(&call, job, reply),
            Err(error) => failure(job, &error),
        };
        if receipt.as_ref().is_some_and(|receipt| receipt.status == ReceiptStatus::Unknown)
            && outcome.result.status != Status::Unknown
        {
            let said = one_line(&outcome.result.content.text(), 500);
            outcome = Outcome { thread: outcome.thread, ..failure(job, &CallError::Unknown(said)) };
        }
        self.finish(call.id, outcome);
        receipt.into_iter().for_each(|receipt| self.record(Event::Settled(receipt)));
    }

    fn read_reply(&mut self, call: &Call, job: &Job, reply: Reply) -> Outcome {
        let Reply { mut content, kind, thread, approvals, receipts, receipts_complete, facts } = reply;
        let text = match &*content.text() {
            blank if blank.trim().is_empty() => receipts.first().map_or("", |receipt| &receipt.result).to_owned(),
            text => text.to_owned(),
        };
        let text = truncate(&text, LONGEST_RESULT);
        content.set_text(text.clone());
        let asks = self.relay_approvals(call, job, approvals);
        let outcome = match kind {
            // The receipt says what the action did, whatever became of the task around it.
            _ if receipts.iter().any(|receipt| is_answer_to(job, receipt)) && !asks => {
                Outcome::new(Status::Ok, content)
            }
            ReplyKind::Question if asks => ToolResult::new(Status::Awaiting, content).about(job.callee()).into(),
            ReplyKind::Question => Outcome::new(Status::Question, content),
            ReplyKind::Answer => Outcome::new(Status::Ok, content),
            ReplyKind::Failure => failure(job, &CallError::Refused(text)),
            ReplyKind::Stopped => failure(job, &CallError::Unknown(one_line(&text, 500))),
        };
        // Only the receipt for our own decision is kept, so ours lack any other action.
        let receipts_complete =
            receipts_complete && receipts.iter().all(|receipt| is_answer_to(job, receipt) || !may_have_acted(receipt));
        Outcome { thread, facts, receipts_complete, ..outcome }
    }

    /// Puts a remote agent's new approvals to our user, and says whether there were any.
    fn relay_approvals(&mut self, call: &Call, job: &Job, approvals: Vec<Approval>) -> bool {
        let Some(agent) = job.agent().filter(|_| self.state.find_call(&call.id).is_some()) else { return false };
        let mut asks = false;
        for remote in approvals {
            let is_this = |job: &Job| matches!(job, Job::Decide { agent: to, approval, .. } if to == agent && *approval == remote.id);
            let jobs = self.open().calls.iter().filter_map(|call| call.job.as_ref());
            let is_known = jobs.chain(self.state.pending.iter().map(|pending| &pending.job)).any(is_this);
            let fits = remote.action.quoted().len() <= LARGEST_ACTION && self.state.pending.len() < MOST_DECISIONS;
            if !is_known && fits {
                let decide = Job::Decide { agent: agent.clone(), approval: remote.id.clone(), approve: false };
                self.ask(&call.id, decide, Approval { target: agent.name.clone(), ..remote });
                asks = true;
            }
        }
        asks
    }

    /// Gives up on everything but approved calls.
    pub(super) fn halt(&mut self, stop: Stop, draft: String) {
        self.stop.get_or_insert(stop);
        if std::mem::take(&mut self.thinking) && !draft.trim().is_empty() {
            self.record(Event::Replied(Step { finish: Finish::Stopped, ..Step::saying(draft) }));
        }
        self.inquiries.clear();
        self.effects
            .retain(|effect| !matches!(effect, Effect::Recall | Effect::Summarise { .. } | Effect::AskModel(_)));
        for call in self.running().into_iter().filter(|call| call.approval.is_none()) {
            self.abandon(call, "the turn was stopped while it ran");
        }
    }

    fn abandon(&mut self, call: Call, why: &str) {
        self.effects.retain(|effect| !matches!(effect, Effect::Send { call: id, .. } if *id == call.id));
        if let (Some(Job::Delegate { agent, .. }), Some(thread)) = (call.job, call.thread) {
            self.effects.push(Effect::CancelTask { agent, thread });
        }
        self.receive(&call.id, Err(CallError::Unknown(why.to_owned())));
    }

    /// A call that was running may have been delivered, so it is asked about or written off, never sent again.
    pub(super) fn recover(&mut self) {
        let open = self.open();
        self.for_model =
            open.ticket.request.input.text().is_some() || open.calls.iter().any(|call| call.approval.is_some());
        for call in self.running() {
            #[cfg(test)]
            if let (Some(super::simulation::Guard::Once), Some(job)) = (self.removed_guard, call.job.clone()) {
                self.effects.push(Effect::Send { call: call.id, job, approved: call.approval.is_some() });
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
        let (Some(agent), Some(thread)) = (call.job.as_ref().and_then(Job::agent), &call.thread) else { return false };
        self.effects.push(Effect::Inquire {
            call: call.id.clone(),
            agent: agent.clone(),
            thread: thread.clone(),
            patient,
        });
        true
    }
}

fn is_answer_to(job: &Job, receipt: &Receipt) -> bool {
    matches!(job, Job::Decide { approval, .. } if *approval == receipt.id)
}

/// The receipt that an approved call earns.
fn receipt(call: &Call, result: &CallResult) -> Option<Receipt> {
    let (approval, job) = (call.approval.as_ref()?, call.job.as_ref()?);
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
            (None, Job::Tool { .. } | Job::Memory { .. }, _) => {
                (ReceiptStatus::Done, reply.content.text().into_owned())
            }
        },
    };
    Some(Receipt { decided_by: call.decided_by.clone(), ..approval.receipt(status, truncate(&text, LONGEST_RESULT)) })
}

fn failure(job: &Job, error: &CallError) -> Outcome {
    let status = match error {
        CallError::Denied => return ToolResult::denied(job.callee()).into(),
        CallError::Unknown(_) => Status::Unknown,
        CallError::NotConnected | CallError::Throttled(_) | CallError::Refused(_) => Status::Failed,
    };
    ToolResult::new(status, error.to_string()).about(job.callee()).into()
}
