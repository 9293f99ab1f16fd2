//! What the caller's input does to the approvals that are pending.

use super::{Stop, Turn};
use crate::domain::{
    approval::{Receipt, ReceiptStatus},
    call::Job,
    consent::is_plain_yes,
    conversation::Pending,
    event::Event,
    phrases,
    request::{Caller, Input, Ticket},
};

impl Turn {
    pub(super) fn decide(&mut self) {
        let ticket = self.open().ticket.clone();
        let pending = self.state.pending.clone();
        let is_yes = !pending.is_empty() && is_plain_yes(&self.message());
        self.for_model = ticket.request.input.text().is_some() && !is_yes;
        self.repeat_receipts(&ticket);

        for pending in pending {
            let verdict = match &ticket.request.input {
                Input::Decisions(decisions) => {
                    // A no wins over a yes for the same id.
                    decisions
                        .iter()
                        .filter(|decision| decision.id == pending.approval.id)
                        .map(|decision| decision.approve)
                        .min()
                }
                // A yes that cannot count leaves the question open, and it is asked again.
                Input::Message(_) if is_yes => self.typed_yes_counts(&ticket, &pending).then_some(true),
                Input::Message(_) => Some(false),
                Input::Withdrawal => (pending.task == ticket.request.task).then_some(false),
            };
            match verdict {
                _ if pending.approval.expires_at <= self.now => {
                    self.record(Event::Settled(pending.approval.receipt(ReceiptStatus::Expired, "")))
                }
                // Cancelled before it began, so the yes is taken back.
                Some(true) if self.stop == Some(Stop::Cancelled) => self.decline(&pending),
                Some(true) => self.approve(&pending),
                Some(false) => self.decline(&pending),
                None => {}
            }
        }
    }

    fn typed_yes_counts(&self, ticket: &Ticket, pending: &Pending) -> bool {
        let request = &ticket.request;
        let was_put = pending.asked_in <= ticket.seen;
        let answers_another_task = request.continues_task && request.task != pending.task;
        self.rules().typed_yes && request.caller != Caller::Relay && was_put && !answers_another_task
    }

    /// A decision on something that is already settled gets that outcome.
    fn repeat_receipts(&mut self, ticket: &Ticket) {
        for decision in ticket.request.input.decisions() {
            if let Some(receipt) = self.state.receipts.iter().find(|receipt| receipt.id == decision.id) {
                self.record(Event::Settled(receipt.clone()));
            }
        }
    }

    fn approve(&mut self, pending: &Pending) {
        if !self.rules().sends_approved {
            return self.drop_pending(pending, ReceiptStatus::Failed, phrases::needs_single_replica(self.language()));
        }
        self.for_model = true;
        self.release(pending, true);
    }

    fn decline(&mut self, pending: &Pending) {
        if matches!(pending.job, Job::Decide { .. }) {
            self.release(pending, false);
        }
        self.drop_pending(pending, ReceiptStatus::Declined, "");
    }

    fn release(&mut self, pending: &Pending, approve: bool) {
        let call = self.fresh_call_id(|_| false);
        self.record(Event::Released { approval: pending.approval.id.clone(), call, approve, by: self.decider() });
    }

    fn drop_pending(&mut self, pending: &Pending, status: ReceiptStatus, why: &str) {
        self.record(Event::Settled(Receipt { decided_by: self.decider(), ..pending.approval.receipt(status, why) }));
    }

    fn decider(&self) -> Option<String> {
        Some(self.setting.user.to_string())
    }
}
