//! What the ledger learns from a turn's events.

use super::{Turn, asking::action_asked_about};
use crate::domain::{
    approval::{Action, Receipt, ReceiptStatus},
    call::{Job, Risk},
    content::Status,
    conversation::{Call, Pending},
    event::Event,
    ids::AgentRef,
    ledger::{Decided, Holder, Line, Stage},
    rules::Rule,
};

impl Turn {
    /// Asked before the event is applied.
    pub(super) fn line_for(&self, event: &Event) -> Option<Line> {
        let pending = |id: &str| self.state.pending.iter().find(|pending| pending.approval.id == id);
        let call = |id: &str| self.open().calls.iter().find(|call| call.id == id);
        match event {
            Event::Asked(asked) => {
                let (approval, holder) = (&asked.approval, holder(asked));
                let role = approval.awaited_role().map(str::to_owned);
                let stage = match approval.waits_for_time() && holder.is_none() {
                    true => Stage::Scheduled,
                    false => Stage::Waiting { role, expires_at: approval.expires_at, holder },
                };
                let line = self.line(&approval.id, &asked.job, &approval.action, stage)?;
                let (rule, summary) = (asked.hold.rule.clone(), approval.summary.clone());
                Some(Line { rule, summary, may_repeat: approval.may_repeat, send_at: approval.send_at, ..line })
            }
            Event::Released { approval: id, approve, by, role, reason, .. } => {
                let pending = pending(id).filter(|pending| !pending.is_held_elsewhere())?;
                let stage = if *approve { Stage::Approved } else { Stage::Ended(ReceiptStatus::Declined) };
                let line = self.line(id, &pending.job, &pending.approval.action, stage)?;
                Some(Line { decisions: self.decided(by, role, *approve, reason), ..line })
            }
            Event::Allowed { job, approval, by, .. } => {
                let line = self.line(&approval.id, job, &approval.action, Stage::Approved)?;
                Some(Line { decisions: self.decided(&Some(by.clone()), &None, true, &None), ..line })
            }
            Event::Sent { call: id, job, risk, at } => {
                let line = match (&call(id)?.approval, job, risk) {
                    (Some(approval), ..) => self.line(&approval.id, job, &approval.action, Stage::Sending),
                    (None, Job::Tool { .. }, Risk::Write) => {
                        self.line(&self.action_id(id), job, &job.action(), Stage::Sending)
                    }
                    _ => None,
                };
                Some(Line { sent_at: Some(*at), ..line? })
            }
            Event::Finished { call: id, outcome, .. } => {
                let Call { job: Some(job), approval: None, sent: Some((Risk::Write, at)), .. } = call(id)? else {
                    return None;
                };
                let status = match (outcome.result.status, job) {
                    (Status::Running, _) => return None,
                    (Status::Unknown, _) => ReceiptStatus::Unknown,
                    // With no card, it was only a question for all that we know.
                    (_, Job::Delegate { .. }) => return None,
                    (Status::Ok, _) => ReceiptStatus::Done,
                    (Status::Awaiting, _) => ReceiptStatus::Answered,
                    _ => ReceiptStatus::Failed,
                };
                let line = self.line(&self.action_id(id), job, &job.action(), Stage::Ended(status))?;
                Some(Line { result: outcome.result.content.text().into_owned(), sent_at: Some(*at), ..line })
            }
            Event::Settled(receipt) => match pending(&receipt.id) {
                Some(pending) => self.ended_by(&pending.job, receipt),
                None => {
                    let mut calls = self.open().calls.iter().chain(self.state.unsettled.iter().map(|(_, call)| call));
                    let call = calls.find(|call| call.approval.as_ref().is_some_and(|own| own.id == receipt.id))?;
                    // Its decisions were recorded as they were made.
                    Some(Line { decisions: Vec::new(), ..self.ended_by(call.job.as_ref()?, receipt)? })
                }
            },
            _ => None,
        }
    }

    pub(super) fn note_denial(&mut self, call: &str, job: &Job, rule: &Rule) {
        let line = self.line(&self.action_id(call), job, &job.action(), Stage::Denied);
        let decisions = self.decided(&Some(rule.label()), &None, false, &None);
        self.lines.extend(line.map(|line| Line { rule: Some(rule.to_string()), decisions, ..line }));
    }

    pub(super) fn note_adopted(&mut self, agent: &AgentRef, receipt: &Receipt) {
        let job = Job::Delegate { agent: agent.clone(), request: String::new(), files: Vec::new() };
        self.lines.extend(self.ended_by(&job, receipt).map(|line| Line { sent_at: Some(self.now), ..line }));
    }

    /// Of the action that was recorded last.
    pub(super) fn note_rule(&mut self, rule: Option<String>) {
        if let Some(line) = self.lines.last_mut().filter(|_| rule.is_some()) {
            line.rule = rule;
        }
    }

    fn ended_by(&self, job: &Job, receipt: &Receipt) -> Option<Line> {
        let Receipt { id, action, status, result, decided_by, decided_as, reason, .. } = receipt;
        let decisions = self.decided(decided_by, decided_as, *status != ReceiptStatus::Declined, reason);
        Some(Line { result: result.clone(), decisions, ..self.line(id, job, action, Stage::Ended(*status))? })
    }

    fn decided(
        &self,
        by: &Option<String>,
        role: &Option<String>,
        approve: bool,
        reason: &Option<String>,
    ) -> Vec<Decided> {
        Vec::from_iter(by.clone().map(|by| Decided {
            by,
            role: role.clone(),
            approve,
            reason: reason.clone(),
            at: self.now,
        }))
    }

    /// `None` for memory, since a forgotten fact must not live on in the ledger.
    ///
    /// A tool's question has no line of its own, and its answer sends the same action on.
    fn line(&self, id: &str, job: &Job, action: &Action, stage: Stage) -> Option<Line> {
        let mut messages = self.state.exchanges.iter().rev().map(|exchange| exchange.message());
        let asked_about = action_asked_about(id);
        let is_asking = asked_about.is_some() && matches!(stage, Stage::Waiting { .. } | Stage::Approved);
        (!matches!(job, Job::Memory { .. }) && !is_asking).then(|| Line {
            id: asked_about.unwrap_or(id).to_owned(),
            target: job.target().to_owned(),
            target_key: job.target_key(),
            action: action.clone(),
            proposed: None,
            summary: None,
            message: messages.find(|message| !message.is_empty()).unwrap_or_default().into_owned(),
            rule: None,
            stage,
            may_repeat: false,
            decisions: Vec::new(),
            result: String::new(),
            asked_at: self.now,
            send_at: None,
            sent_at: None,
            updated_at: self.now,
        })
    }
}

fn holder(pending: &Pending) -> Option<Holder> {
    let Job::Decide { agent, approval, .. } = &pending.job else { return None };
    let thread = pending.hold.thread.clone().unwrap_or_default();
    pending.approval.is_confirmed.then(|| Holder { label: agent.label.clone(), approval: approval.clone(), thread })
}
