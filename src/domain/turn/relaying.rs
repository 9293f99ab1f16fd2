//! The cards and receipts of agents with the approval extension, kept in step with ours.

use super::Turn;
use crate::domain::{
    approval::{Approval, LONGEST_REASON, LONGEST_SUMMARY, Receipt},
    call::{Job, LONGEST_RESULT, Reply},
    catalog::Target,
    conversation::{Call, Hold, Pending},
    event::Event,
    ids::{AgentRef, LONGEST_ID},
    request::MOST_DECISIONS,
    rules::Rule,
    text::{one_line, truncate},
    thread::{Thread, sha256_hex},
};

impl Turn {
    /// Takes in all that `reply` says of actions other than the one that `call` decided. Says whether a card is new.
    pub(super) fn relay(&mut self, call: &Call, agent: &AgentRef, reply: &Reply) -> bool {
        for pending in self.state.pending.clone() {
            let Some(id) = pending.id_at(&agent.label) else { continue };
            let (approval, receipt) =
                (reply.approvals.iter().find(|one| one.id == id), reply.receipts.iter().find(|one| one.id == id));
            self.follow_holder(&pending, approval, receipt, reply.thread.as_ref());
        }
        reply.receipts.iter().filter(|receipt| was_allowed(receipt)).for_each(|receipt| self.adopt(agent, receipt));
        let mut asks = false;
        for remote in reply.approvals.iter().filter(|remote| remote.action.fits_on_a_card()) {
            let is_this = |job: &Job| matches!(job, Job::Decide { agent: to, approval, .. } if to == agent && *approval == remote.id);
            let jobs = self.open().calls.iter().filter_map(|call| call.job.as_ref());
            let is_known = jobs.chain(self.state.pending.iter().map(|pending| &pending.job)).any(is_this);
            if !is_known && self.state.find_call(&call.id).is_some() && self.state.pending.len() < MOST_DECISIONS {
                let job =
                    Job::Decide { agent: agent.clone(), approval: remote.id.clone(), approve: false, arguments: None };
                // It keeps its place in that agent's order.
                let mut later = reply.approvals.iter().skip_while(|other| other.id != remote.id);
                let ours =
                    |other: &Approval| self.state.pending.iter().find(|own| own.id_at(&agent.label) == Some(&other.id));
                let ahead_of = later.find_map(ours).map(|own| own.approval.id.clone());
                let target = self.setting.catalog.spec_of(&job).map(|spec| &spec.target);
                let is_from_plain_agent = matches!(target, Some(Target::Agent { relays: false, .. }));
                let hold = Hold { thread: reply.thread.clone(), ahead_of, is_from_plain_agent, ..self.new_hold(&job) };
                self.ask(&call.id, job, self.as_ours(self.free_action_id(&call.id), &agent.name, remote), hold);
                asks = true;
            }
        }
        asks
    }

    /// Raises the card again if the agent took our yes and still holds the action: for its approver, or to refuse an edit.
    pub(super) fn is_asked_again(&mut self, call: &Call, reply: &Reply) -> bool {
        let (Some(own), Some(Job::Decide { agent, approval: id, .. })) = (&call.approval, &call.job) else {
            return false;
        };
        let is_held = |remote: &&Approval| {
            remote.id == *id && (remote.is_confirmed || remote.note.is_some()) && remote.action.fits_on_a_card()
        };
        let Some(remote) = reply.approvals.iter().find(is_held) else { return false };
        let job = Job::Decide { agent: agent.clone(), approval: id.clone(), approve: false, arguments: None };
        let hold = Hold { thread: reply.thread.clone(), answer: None, ..call.hold.clone() };
        self.ask(&call.id, job, self.as_ours(own.id.clone(), &own.target, remote), hold);
        true
    }

    /// Brings our card up to date with what its agent has. Says whether that changed it.
    pub(super) fn follow_holder(
        &mut self,
        pending: &Pending,
        approval: Option<&Approval>,
        receipt: Option<&Receipt>,
        thread: Option<&Thread>,
    ) -> bool {
        let own = &pending.approval;
        if let Some(receipt) = receipt {
            let action = Some(&receipt.action).filter(|action| action.fits_on_a_card()).unwrap_or(&own.action).clone();
            self.record(Event::Settled(Receipt { action, ..bounded(own.id.clone(), &own.target, receipt) }));
            return true;
        }
        let Some(remote) = approval.filter(|remote| remote.is_confirmed && remote.action.fits_on_a_card()) else {
            return false;
        };
        let hold = Hold { thread: thread.or(pending.hold.thread.as_ref()).cloned(), ..pending.hold.clone() };
        let approval = Approval { may_repeat: own.may_repeat, ..self.as_ours(own.id.clone(), &own.target, remote) };
        let updated = Pending { approval, hold, ..pending.clone() };
        let has_changed = updated != *pending;
        if has_changed {
            self.record(Event::Asked(Box::new(updated)));
        }
        has_changed
    }

    /// The user hears of what an agent's own rule allowed, once.
    fn adopt(&mut self, agent: &AgentRef, remote: &Receipt) {
        let id = format!("ap-{}", &sha256_hex(&format!("{}/{}", agent.label, remote.id))[..16]);
        let receipt = bounded(id, &agent.name, remote);
        if !self.state.receipts.contains(&receipt) {
            self.note_adopted(agent, &receipt);
            self.record(Event::Settled(receipt));
        }
    }

    /// While it waits for the user, our own limit holds too.
    fn as_ours(&self, id: String, target: &str, remote: &Approval) -> Approval {
        let limit = if remote.is_confirmed { remote.expires_at } else { self.now + self.conduct().approval_lifetime };
        Approval {
            id,
            target: target.to_owned(),
            expires_at: remote.expires_at.min(limit),
            approver: short(&remote.approver, LONGEST_ID),
            note: short(&remote.note, LONGEST_REASON),
            summary: short(&remote.summary, LONGEST_SUMMARY),
            ..remote.clone()
        }
    }

    /// One call to an agent can bring several cards.
    fn free_action_id(&self, call: &str) -> String {
        let first = self.action_id(call);
        let mut ids = std::iter::once(first.clone()).chain((2..).map(|count| format!("{first}-{count}")));
        ids.find(|id| self.state.pending.iter().all(|pending| pending.approval.id != *id)).unwrap_or_default()
    }
}

pub(super) fn was_allowed(receipt: &Receipt) -> bool {
    receipt.decided_by.as_deref().is_some_and(Rule::is_label) && receipt.action.fits_on_a_card()
}

fn bounded(id: String, target: &str, remote: &Receipt) -> Receipt {
    Receipt {
        id,
        target: target.to_owned(),
        action: remote.action.clone(),
        status: remote.status,
        result: truncate(&remote.result, LONGEST_RESULT),
        decided_by: short(&remote.decided_by, LONGEST_ID),
        decided_as: short(&remote.decided_as, LONGEST_ID),
        reason: short(&remote.reason, LONGEST_REASON),
        summary: short(&remote.summary, LONGEST_SUMMARY),
    }
}

fn short(text: &Option<String>, limit: usize) -> Option<String> {
    text.as_deref().map(|text| one_line(text, limit))
}
