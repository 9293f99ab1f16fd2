//! Sending what was approved or allowed.
//!
//! Invariant: such calls leave one at a time and in order, each checked against today's tools and rules.

use std::ops::ControlFlow::{self, Break, Continue};

use super::{
    Turn,
    holding::{ASKING_APPROVER, ASKING_USER},
};
use crate::domain::{
    approval::{Approval, ReceiptStatus},
    call::{Job, Risk},
    catalog::Target,
    content::{Status, ToolResult},
    conversation::{Call, Hold},
    event::Event,
    rules::{Rule, Then},
};

impl Turn {
    pub(super) fn carry_out(&mut self, call: Call, job: Job) -> ControlFlow<()> {
        let Some(approval) = call.approval.clone() else { return Continue(()) };
        self.wait_for_turn(&job)?;
        if call.hold.resume.is_some() {
            self.resume(call, job);
            return Continue(());
        }
        let profile = self.setting.profile.clone();
        let lines = &profile.phrasebook.of(self.language()).lines;
        let earlier: Vec<_> = self.calls_before(&call.id).filter(|call| call.was_released()).collect();
        let waiting = earlier.iter().rfind(|earlier| self.waits_again(earlier));
        let behind = waiting.and_then(|earlier| Some(earlier.approval.as_ref()?.id.clone()));
        let obstacle = match () {
            () if earlier.iter().any(|earlier| self.went_wrong(earlier)) => Some(&lines.earlier_failed),
            () if !self.conduct().sends_approved => Some(&lines.needs_single_replica),
            () if !self.is_as_shown(&job, &call.hold) => Some(&lines.target_changed),
            () => None,
        };
        if let Some(why) = obstacle {
            self.fail_unsent(&call, why);
            return Continue(());
        }
        let request = &self.open().ticket.request;
        let identity = if request.input.is_from_user() { &request.identity } else { &call.hold.identity }.clone();
        let verdict = self.judge(&approval.id, &job, &identity)?;
        #[cfg(test)]
        let verdict = if self.lacks(super::simulation::Guard::RulesAtYes) { Default::default() } else { verdict };
        let rule = verdict.strictest().map(ToString::to_string);
        let hold = Hold { identity, rule: rule.clone(), ahead_of: None, behind, ..call.hold.clone() };
        match verdict.next_approver(&hold.granted) {
            _ if verdict.then() == Some(Then::Deny) => self.fail_unsent(&call, &lines.rule_forbids),
            _ if hold.behind.is_some() => {
                self.ask(&call.id, job, Approval { note: Some(lines.put_back.clone()), ..approval }, hold);
                self.finish(call.id, ToolResult::new(Status::Awaiting, ASKING_USER));
            }
            Some(rule) => {
                let (approver, expires_at) = (rule.approver.clone(), self.now + rule.approver_wait());
                self.ask(&call.id, job, Approval { approver, expires_at, is_confirmed: true, ..approval }, hold);
                self.finish(call.id, ToolResult::new(Status::Awaiting, ASKING_APPROVER));
            }
            None => self.send(call.id, job, Risk::Write, true),
        }
        self.note_rule(rule);
        Continue(())
    }

    /// A rule stands in for the yes. The calls that the model made together stand or fall together.
    pub(super) fn allow(&mut self, id: String, job: Job, rule: &Rule) -> ControlFlow<()> {
        self.wait_for_turn(&job)?;
        let was_refused =
            |call: &Call| call.sent.is_none() && (call.has_status(Status::Failed) || call.has_status(Status::Denied));
        let lines = &self.phrases().lines;
        let obstacle = match () {
            () if self.siblings_before(&id).any(|earlier| was_refused(earlier) || self.went_wrong(earlier)) => {
                Some(&lines.earlier_failed)
            }
            () if !self.conduct().sends_approved => Some(&lines.needs_single_replica),
            () => None,
        }
        .cloned();
        self.replace_cards_for(&job);
        let approval = Box::new(Approval::new(self.action_id(&id), job.target(), job.action(), self.now));
        self.record(Event::Allowed { call: id.clone(), job: job.clone(), approval, by: rule.label() });
        self.note_rule(Some(rule.to_string()));
        match obstacle.zip(self.open().calls.iter().find(|call| call.id == id).cloned()) {
            Some((why, call)) => self.fail_unsent(&call, &why),
            None => self.send(id, job, Risk::Write, true),
        }
        Continue(())
    }

    fn wait_for_turn(&self, job: &Job) -> ControlFlow<()> {
        let is_behind = self.open().calls.iter().any(|call| call.approval.is_some() && call.is_running());
        #[cfg(test)]
        let is_behind = is_behind && !self.lacks(super::simulation::Guard::Order);
        if is_behind || self.is_busy(job) { Break(()) } else { Continue(()) }
    }

    fn calls_before(&self, id: &str) -> impl Iterator<Item = &Call> {
        self.open().calls.iter().take_while(move |call| call.id != id)
    }

    /// Those that the model made in the same step.
    fn siblings_before(&self, id: &str) -> impl Iterator<Item = &Call> {
        let step = self.state.find_call(id).map(|(step, _)| step);
        self.calls_before(id)
            .filter(move |call| step.is_some_and(|step| step.content.calls().any(|made| made.id == call.id)))
    }

    /// No rule lets a call overtake a card.
    pub(super) fn is_behind_a_card(&self, id: &str) -> bool {
        self.siblings_before(id).any(|earlier| earlier.has_status(Status::Awaiting))
    }

    /// A plain agent or a tool that asks back has not done it either.
    fn went_wrong(&self, call: &Call) -> bool {
        #[cfg(test)]
        if self.lacks(super::simulation::Guard::StopTheRest) {
            return false;
        }
        let Some(approval) = &call.approval else { return false };
        let mut receipts = self.open().receipts.iter().filter(|receipt| receipt.id == approval.id);
        let tool_asks =
            matches!(call.job, Some(Job::Tool { .. })) && call.sent.is_some() && call.has_status(Status::Awaiting);
        tool_asks || call.has_status(Status::Question) || receipts.any(|receipt| !receipt.went_well())
    }

    fn waits_again(&self, call: &Call) -> bool {
        call.approval.as_ref().is_some_and(|own| self.state.pending.iter().any(|pending| pending.approval.id == own.id))
    }

    pub(super) fn is_as_shown(&self, job: &Job, hold: &Hold) -> bool {
        #[cfg(test)]
        if self.lacks(super::simulation::Guard::Schema) {
            return true;
        }
        let address = self.setting.profile.address_of(job);
        let is_in_place = hold.address.as_deref().is_none_or(|shown| Some(shown) == address);
        is_in_place
            && self.setting.catalog.spec_of(job).is_some_and(|spec| match (&spec.target, job) {
                (Target::Tool { check, .. }, Job::Tool { arguments, .. }) => check(arguments).is_ok(),
                (Target::Agent { relays, .. }, Job::Decide { .. }) => *relays || hold.is_from_plain_agent,
                _ => true,
            })
    }

    fn fail_unsent(&mut self, call: &Call, why: &str) {
        self.finish(call.id.clone(), ToolResult::held_back(why));
        call.receipt(ReceiptStatus::Failed, why).into_iter().for_each(|receipt| self.record(Event::Settled(receipt)));
    }
}
