//! Sending what was approved or allowed.
//!
//! Invariant: such calls leave one at a time and in order, each checked against today's tools and rules.

use std::ops::ControlFlow::{self, Break, Continue};

use jiff::Timestamp;

use super::{
    Turn,
    holding::{ASKING_APPROVER, ASKING_USER, SENT_LATER},
};
use crate::domain::{
    approval::{Approval, ReceiptStatus},
    call::{Job, Risk},
    catalog::Target,
    content::{Status, ToolResult},
    conversation::{Call, Hold, Pending},
    event::Event,
    request::Input,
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
        // The clock may release together what the user asked for apart.
        let is_by_the_clock = matches!(self.open().ticket.request.input, Input::Recheck(_));
        let is_related =
            |other: &&Call| !is_by_the_clock || other.approval.iter().all(|other| other.is_proposed_with(&approval));
        let earlier: Vec<_> =
            self.calls_before(&call.id).filter(|call| call.was_released()).filter(is_related).collect();
        let waiting = earlier.iter().rfind(|earlier| self.waits_again(earlier));
        let behind = waiting.and_then(|earlier| Some(earlier.approval.as_ref()?.id.clone()));
        let follows_work = behind.as_ref().is_some_and(|id| {
            self.state.is_in_background(id)
                || self.state.pending.iter().any(|one| one.approval.id == *id && one.is_queued())
        });
        // Another agent keeps the time of its own cards.
        let send_at = approval.send_at.filter(|_| !matches!(job, Job::Decide { .. }));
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
            None if follows_work && !matches!(job, Job::Decide { .. }) => {
                let give_up = profile.background.map(|policy| policy.give_up).unwrap_or_default();
                let until = approval.send_at.unwrap_or(self.now).max(self.now + give_up);
                self.put_off(call, job, approval, hold, until);
            }
            _ if hold.behind.is_some() => {
                let expires_at = if approval.is_confirmed {
                    self.now + self.conduct().approval_lifetime
                } else {
                    approval.expires_at
                };
                let note = Some(lines.put_back.clone());
                self.ask(&call.id, job, Approval { note, expires_at, is_confirmed: false, ..approval }, hold);
                self.finish(call.id, ToolResult::new(Status::Awaiting, ASKING_USER));
            }
            Some(rule) => {
                let (approver, expires_at) = (rule.approver.clone(), self.now + rule.approver_wait());
                let expires_at = send_at.map_or(expires_at, |at| expires_at.min(at + self.reminder_policy().max_delay));
                self.ask(&call.id, job, Approval { approver, expires_at, is_confirmed: true, ..approval }, hold);
                self.finish(call.id, ToolResult::new(Status::Awaiting, ASKING_APPROVER));
            }
            None => match (send_at.filter(|at| *at > self.now), self.check_room()) {
                (Some(at), Ok(())) => self.put_off(call, job, approval, hold, at),
                (Some(_), Err(why)) => self.fail_unsent(&call, &why),
                (None, _) => self.send(call.id, job, Risk::Write, true),
            },
        }
        self.note_rule(rule);
        Continue(())
    }

    /// It has every yes, and is checked again when it is due. It is missed if that is long after `until`.
    fn put_off(&mut self, call: Call, job: Job, approval: Approval, hold: Hold, until: Timestamp) {
        let expires_at = until + self.reminder_policy().max_delay;
        let send_at = approval.send_at.filter(|at| *at > self.now);
        let approval = Approval { approver: None, is_confirmed: true, note: None, expires_at, send_at, ..approval };
        let approved_by = call.decided_by.or(hold.approved_by.clone());
        self.ask(&call.id, job, approval, Hold { approved_by, ..hold });
        self.finish(call.id, ToolResult::new(Status::Awaiting, SENT_LATER));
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

    /// No rule lets a call overtake a card, or an action in the background.
    pub(super) fn is_behind_a_card(&self, id: &str) -> bool {
        self.siblings_before(id).any(|earlier| {
            earlier.has_status(Status::Awaiting) || earlier.approval.is_some() && earlier.has_status(Status::Running)
        })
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

    /// A card with a time of its own holds up no other.
    fn waits_again(&self, call: &Call) -> bool {
        let Some(own) = &call.approval else { return false };
        let is_in_the_way =
            |pending: &Pending| pending.approval.id == own.id && pending.approval.scheduled_for().is_none();
        self.state.is_in_background(&own.id) || self.state.pending.iter().any(is_in_the_way)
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
