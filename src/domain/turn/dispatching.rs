//! What happens to each call that the model makes: refused, held for approval, or sent.

use std::ops::ControlFlow::{self, Break, Continue};

use super::{Effect, Turn, planning::Plan};
use crate::domain::{
    call::{Job, MemoryOperation, Outcome, Risk},
    content::{Status, ToolResult},
    conversation::{Call, Pending},
    event::Event,
    rules::Then,
};

impl Turn {
    /// Goes through the waiting calls in order, as far as the first that must not be overtaken.
    pub(super) fn dispatch(&mut self) {
        if self.is_held_up() {
            return;
        }
        let waiting: Vec<_> = self.open().calls.iter().filter(|call| call.is_waiting()).cloned().collect();
        let _ = waiting.into_iter().try_for_each(|call| match call.job.clone() {
            Some(job) if call.approval.is_some() => self.carry_out(call, job),
            Some(job) => self.pass_on_no(call.id, job),
            None if self.stop.is_some() => self.skip(call.id),
            None => self.dispatch_proposed(call.id),
        });
    }

    fn skip(&mut self, id: String) -> ControlFlow<()> {
        #[cfg(test)]
        if self.lacks(super::simulation::Guard::Pairing) {
            return Continue(());
        }
        self.finish(id, ToolResult::held_back("not sent, because the turn was stopped."));
        Continue(())
    }

    fn pass_on_no(&mut self, id: String, job: Job) -> ControlFlow<()> {
        if !self.is_busy(&job) {
            self.send(id, job, Risk::AsksFirst, false);
        }
        Continue(())
    }

    fn dispatch_proposed(&mut self, id: String) -> ControlFlow<()> {
        let plan = self.plan(&id).and_then(|plan| match self.earlier_answer(&plan.job) {
            Some(answer) => {
                self.must_answer = true;
                Err(answer)
            }
            None => Ok(plan),
        });
        match plan {
            // A card is not overtaken either, since cards are carried out in their order.
            Ok(plan) if self.is_busy(&plan.job) && plan.gated => return Break(()),
            Ok(plan) if self.is_busy(&plan.job) => {}
            Ok(plan) => match self.objection(&plan.job) {
                Some(outcome) => self.finish(id, outcome),
                None => self.gate(id, plan)?,
            },
            Err(outcome) => self.finish(id, outcome),
        }
        Continue(())
    }

    fn gate(&mut self, id: String, Plan { job, risk, gated, send_at }: Plan) -> ControlFlow<()> {
        let summary = match send_at {
            _ if job.is_time_tool() => self.summary_of_time_tool(&job),
            // What the server says today may not hold then.
            Some(_) => None,
            None => self.preview(&id, &job)?,
        };
        let verdict = self.judge(&self.action_id(&id), &job, &self.open().ticket.request.identity.clone())?;
        let is_write = if job.agent().is_some() { gated } else { risk == Risk::Write };
        let gated = gated || self.has_composed_address(&job);
        #[cfg(test)]
        let gated = gated && !self.lacks(super::simulation::Guard::Gate);
        match verdict.strictest().map(|rule| (rule.then, rule)) {
            Some((Then::Deny, rule)) => {
                self.note_denial(&id, &job, rule);
                self.finish(id, ToolResult::denied(job.callee()));
            }
            _ if send_at.is_some() => self.hold(id, job, &verdict, summary, send_at),
            Some((Then::Allow, rule)) if is_write && !self.is_uncertain(&job) && !self.is_behind_a_card(&id) => {
                self.allow(id, job, rule)?
            }
            Some((Then::Allow, _)) if !is_write => self.send(id, job, risk, false),
            None if !gated => self.send(id, job, risk, false),
            _ => self.hold(id, job, &verdict, summary, None),
        }
        Continue(())
    }

    /// Two requests at once would fork the remote conversation.
    pub(super) fn is_busy(&self, job: &Job) -> bool {
        let label = job.agent().map(|agent| agent.label.as_str());
        label.is_some() && self.open().calls.iter().any(|call| call.is_running() && call.agent_label() == label)
    }

    /// The result of the same read or use of memory, if nothing else has been written since.
    fn earlier_answer(&self, job: &Job) -> Option<ToolResult> {
        let sent = self.open().calls.iter().rev().filter(|call| call.sent.is_some());
        let is_same = |call: &&Call| call.job.as_ref() == Some(job);
        let is_harmless = |call: &&Call| {
            let changes_memory =
                matches!(call.job, Some(Job::Memory { operation, .. }) if operation != MemoryOperation::Recall);
            matches!(call.sent, Some((Risk::ReadOnly, _))) && (!changes_memory || is_same(call))
        };
        let same = sent.take_while(is_harmless).find(|call| is_same(call) && call.has_status(Status::Ok))?;
        self.state.result_of(same).cloned()
    }

    fn objection(&self, job: &Job) -> Option<ToolResult> {
        let key = job.target_key();
        let target = job.target();
        let to_target = |call: &&Call| call.job.as_ref().is_some_and(|earlier| earlier.target_key() == key);
        let earlier: Vec<_> = self.open().calls.iter().filter(to_target).collect();
        let is_lost = |call: &&Call| {
            call.has_status(Status::Unknown) && call.sent.is_some_and(|(risk, _)| risk != Risk::ReadOnly)
        };
        let waits_for_user = |pending: &Pending| {
            let may_be_discussed = self.keeps_approvals() && pending.asked_in < self.open().ticket.number;
            let is_relayed =
                matches!(pending.job, Job::Decide { .. }) && !(pending.approval.is_confirmed || may_be_discussed);
            (is_relayed || pending.hold.resume.is_some()) && pending.job.target_key() == key
        };
        let requests = earlier.iter().filter(|call| matches!(call.job, Some(Job::Delegate { .. }))).count();

        if earlier.iter().any(is_lost) {
            Some(ToolResult::held_back(format!(
                "not sent: an earlier call to '{target}' may have gone through, so it is not called again in this turn."
            )))
        } else if earlier
            .iter()
            .any(|call| call.approval.is_some() && call.has_reply() && call.job.as_ref() == Some(job))
        {
            Some(ToolResult::held_back("not sent: exactly this was just carried out. Report its result."))
        } else if self.state.pending.iter().any(waits_for_user) {
            Some(ToolResult::new(Status::Awaiting, format!("not sent: '{target}' is waiting for the user's decision.")))
        } else if requests >= self.conduct().calls_per_agent {
            Some(ToolResult::held_back(format!(
                "not sent: the limit of {requests} calls to '{target}' in a turn is reached. Answer with what you have."
            )))
        } else {
            self.objection_from_background(job)
        }
    }

    pub(super) fn send(&mut self, call: String, job: Job, risk: Risk, approved: bool) {
        self.replace_sign_in_for(&job);
        self.record(Event::Sent { call: call.clone(), job: job.clone(), risk, at: self.now });
        if job.is_time_tool() {
            let result = self.run_time_tool(&call, &job);
            return self.receive(&call, result);
        }
        // A decision goes to the task that asked, so its outcome can be looked up even if no reply comes.
        if let Job::Decide { agent, .. } = &job
            && let Some(thread) = self.state.threads.get(&agent.label).filter(|thread| thread.task.is_some()).cloned()
        {
            self.note_task(call.clone(), thread);
        }
        self.effects.push(Effect::Send { call, job, approved });
    }

    pub(super) fn finish(&mut self, call: String, outcome: impl Into<Outcome>) {
        self.record(Event::Finished { call, outcome: outcome.into(), at: self.now });
    }
}
