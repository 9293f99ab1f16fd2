//! Storing a call as a card instead of sending it.

use jiff::Timestamp;

use super::Turn;
use crate::domain::{
    approval::{Approval, Receipt, ReceiptStatus},
    call::Job,
    content::{Status, ToolResult},
    conversation::{Hold, Pending},
    event::Event,
    request::MOST_DECISIONS,
    rules::Verdict,
};

pub(super) const ASKING_USER: &str =
    "not sent yet. The system is asking the user to confirm; do not ask again or say that it is done.";
pub(super) const ASKING_APPROVER: &str =
    "not sent yet. The user has confirmed it, and a member of staff will decide; do not say that it is done.";

pub(super) const SENT_LATER: &str =
    "not sent yet. The user has approved it, and the system will send it later; do not say that it is done.";

impl Turn {
    /// The id under which the model's call is shown and recorded.
    pub(super) fn action_id(&self, call: &str) -> String {
        let turn = self.open();
        if let Some(earlier) = turn.calls.iter().find(|own| own.id == call).and_then(|own| own.resumes.clone()) {
            return earlier;
        }
        let place = turn.calls.iter().take_while(|earlier| earlier.id != call).count();
        crate::domain::timeline::action_id(&turn.ticket.request.id, place)
    }

    pub(super) fn hold(
        &mut self,
        id: String,
        job: Job,
        verdict: &Verdict,
        summary: Option<String>,
        send_at: Option<Timestamp>,
    ) {
        self.replace_sign_in_for(&job);
        let is_same = |pending: &&Pending| pending.job == job && pending.approval.send_at == send_at;
        let same = self.state.pending.iter().find(is_same).map(|pending| pending.approval.clone());
        if let Some(approval) = same.as_ref().filter(|approval| approval.is_confirmed) {
            let waits = if approval.waits_for_time() { SENT_LATER } else { ASKING_APPROVER };
            return self.finish(id, ToolResult::new(Status::Awaiting, waits));
        }
        if !job.action().fits_on_a_card() || self.state.pending.len() >= MOST_DECISIONS {
            return self
                .finish(id, ToolResult::held_back("not sent: this is too much for the user to review at once."));
        }
        let card_id = same.map_or_else(|| self.action_id(&id), |approval| approval.id);
        let expires_at = self.now + verdict.card_lifetime().unwrap_or(self.conduct().approval_lifetime);
        let expires_at = expires_at.min(send_at.unwrap_or(Timestamp::MAX));
        let approval = Approval {
            send_at,
            approver: verdict.next_approver(&[]).and_then(|rule| rule.approver.clone()),
            editable: !matches!(job, Job::Memory { .. }),
            summary,
            note: self.is_scheduled_elsewhere(&job).then(|| self.phrases().lines.already_scheduled.clone()),
            ..Approval::new(card_id, job.target(), job.action(), expires_at)
        };
        let ahead_of = self.replaced_by(&job).first().map(|replaced| replaced.approval.id.clone());
        let hold = Hold { rule: verdict.strictest().map(ToString::to_string), ahead_of, ..self.new_hold(&job) };
        self.ask(&id, job.clone(), approval, hold);
        self.replace_cards_for(&job);
        self.finish(id, ToolResult::new(Status::Awaiting, ASKING_USER));
    }

    pub(super) fn new_hold(&self, job: &Job) -> Hold {
        let address = self.setting.profile.address_of(job).map(str::to_owned);
        Hold { address, identity: self.open().ticket.request.identity.clone(), ..Hold::default() }
    }

    pub(super) fn replace_cards_for(&mut self, job: &Job) {
        self.replaced_by(job).iter().for_each(|pending| self.decline(pending, None));
    }

    /// After a message, a new call to the target of an open card is that request, changed.
    fn replaced_by(&self, job: &Job) -> Vec<Pending> {
        let ticket = &self.open().ticket;
        let is_replaced = |pending: &&Pending| {
            pending.asked_in < ticket.number
                && !pending.approval.is_confirmed
                && !matches!(pending.job, Job::Decide { .. })
                && !pending.is_question()
                && pending.job.target_key() == job.target_key()
                && ticket.request.input.text().is_some()
                && self.for_model
        };
        self.state.pending.iter().filter(is_replaced).cloned().collect()
    }

    /// The cards that were put back for an action which has now come to nothing.
    pub(super) fn fail_dependents(&mut self) {
        for pending in
            self.state.pending.clone().iter().filter(|pending| !pending.approval.is_confirmed || pending.is_queued())
        {
            let is_its_failure =
                |receipt: &Receipt| pending.hold.behind.as_ref() == Some(&receipt.id) && !receipt.went_well();
            if self.open().receipts.iter().any(is_its_failure) {
                self.record(Event::Settled(
                    pending.approval.receipt(ReceiptStatus::Failed, &self.phrases().lines.earlier_failed),
                ));
            }
        }
    }

    /// `call` is the one that the model is shown again when it is sent.
    pub(super) fn ask(&mut self, call: &str, job: Job, mut approval: Approval, hold: Hold) {
        approval.may_repeat |= self.is_uncertain(&job);
        let (reasoning, call) = self.state.call_alone(call);
        let ticket = &self.open().ticket;
        let (asked_in, task) = (ticket.number, ticket.request.task.clone());
        self.record(Event::Asked(Box::new(Pending { approval, job, asked_in, task, call, reasoning, hold })));
    }
}
