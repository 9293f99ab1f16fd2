//! What a turn's input does to the approvals that are pending.

use serde_json::Value;

use super::{Stop, Turn, planning::text_argument};
use crate::domain::{
    approval::{Action, Approval, Decision, Receipt, ReceiptStatus, Review},
    call::Job,
    catalog::Target,
    consent,
    conversation::{Conversation, Hold, Pending},
    event::Event,
    ledger::REMOTE_GRACE,
    phrasebook::Phrasebook,
    request::{Caller, Input, LONGEST_MESSAGE, TurnRequest},
    schema,
    vocabulary::Meaning,
};

impl Conversation {
    /// What `request` says in words to the cards that are open.
    fn typed_answer(&self, book: &Phrasebook, request: &TurnRequest) -> Meaning {
        let Some(message) = request.input.text().filter(|_| !self.pending.is_empty() || !self.background.is_empty())
        else {
            return Meaning::Other;
        };
        let (waiting, cards): (Vec<_>, Vec<_>) = self.pending.iter().partition(|pending| pending.approval.is_confirmed);
        let deeds: Vec<_> = cards.iter().map(|pending| pending.approval.action.deed()).collect();
        match consent::read(book, &message, &deeds) {
            // "Yes", with a photo, may be about the photo.
            Meaning::Yes | Meaning::Confirm if cards.is_empty() || request.input.files().next().is_some() => {
                Meaning::Other
            }
            Meaning::Withdraw
                if waiting.is_empty() && self.background.is_empty() || request.caller == Caller::Relay =>
            {
                Meaning::No
            }
            meaning => meaning,
        }
    }

    fn was_in_a_reply(&self, card: &Pending) -> bool {
        self.last_asked.is_none_or(|(turn, _)| card.asked_in <= turn)
    }

    /// The calls that `request` may send on a yes. Their targets are looked at afresh before its turn.
    pub fn jobs_to_approve(&self, book: &Phrasebook, request: &TurnRequest) -> Vec<&Job> {
        let approves = match &request.input {
            Input::Review(review) => review.decision.approve,
            Input::Recheck(_) | Input::Result(_) => {
                self.pending.iter().any(|pending| pending.approval.waits_for_time())
            }
            input => input.decisions().iter().any(|one| one.approve) || self.typed_answer(book, request).is_yes(),
        };
        let released = self.open.iter().flat_map(|turn| &turn.calls).filter(|call| call.is_waiting());
        let pending = self.pending.iter().filter(|_| approves).map(|pending| &pending.job);
        released.filter_map(|call| call.job.as_ref()).chain(pending).collect()
    }
}

impl Turn {
    pub(super) fn decide(&mut self) {
        let request = self.open().ticket.request.clone();
        let meaning = self.state.typed_answer(&self.setting.profile.phrasebook, &request);
        self.for_model = request.input.text().is_some() && matches!(meaning, Meaning::No | Meaning::Other);
        self.has_read_a_card =
            self.state.pending.iter().any(|card| !card.approval.is_confirmed && self.state.was_in_a_reply(card));
        let typed_reply = self.typed_reply(meaning);
        self.for_model &= typed_reply.is_none();
        self.repeat_receipts(&request);
        request.input.text().into_iter().for_each(|message| self.answer_too_late(&message));
        let review = if let Input::Review(review) = &request.input { Some(&**review) } else { None };

        // A yes that cannot be acted on holds up those after it.
        let mut is_held_up = false;
        for pending in self.state.pending.clone() {
            // A message that answers a question says nothing about the other cards.
            let decision = match &typed_reply {
                Some(reply) => Some(reply.clone()).filter(|reply| reply.id == pending.approval.id),
                None => self.decision_on(&pending, &request, meaning),
            };
            let approves = decision.as_ref().is_some_and(|decision| decision.approve);
            if let Input::Recheck(recheck) = &request.input
                && recheck.id == pending.approval.id
                && self.follow_holder(&pending, recheck.approval.as_ref(), recheck.receipt.as_ref(), None)
            {
                continue;
            }
            match decision {
                _ if self.lapse(&pending) => is_held_up |= approves,
                None => {}
                // Cancelled before it began, so the yes is taken back.
                Some(_) if approves && self.stop == Some(Stop::Cancelled) => self.decline(&pending, None),
                Some(_) if !approves => self.decline(&pending, review),
                Some(_) if is_held_up => self.leave_open(pending, self.phrases().lines.put_back.clone()),
                Some(decision) => is_held_up = !self.approve(pending, decision.arguments, review),
            }
        }
        match request.input {
            Input::Recheck(_) => self.release_due(),
            Input::Reminder(occurrence) => self.for_model = self.is_in_time(&occurrence),
            Input::Result(late) => self.for_model = self.take_late_result(&late.id, late.result),
            input => {
                let is_refused = |id: &str| input.decisions().iter().any(|one| one.id == id && !one.approve);
                let running: Vec<_> = self.state.background.iter().map(|suspended| suspended.id.clone()).collect();
                let withdraws = meaning == Meaning::Withdraw && typed_reply.is_none();
                running.iter().filter(|id| withdraws || is_refused(id)).for_each(|id| self.stop_work(id));
            }
        }
    }

    fn decision_on(&mut self, pending: &Pending, request: &TurnRequest, meaning: Meaning) -> Option<Decision> {
        let Approval { id, is_confirmed, .. } = &pending.approval;
        let approve = match (&request.input, meaning) {
            (Input::Decisions(decisions), _) => {
                // A no wins over a yes for the same id.
                let own = decisions.iter().filter(|one| one.id == *id).min_by_key(|one| one.approve);
                return own.filter(|one| !(one.approve && *is_confirmed)).cloned();
            }
            (Input::Review(review), _) => {
                let is_theirs = pending.approval.awaited_role() == Some(&review.role) && !pending.is_held_elsewhere();
                let is_own = review.by == *self.setting.user;
                #[cfg(test)]
                let is_own = is_own && !self.lacks(super::simulation::Guard::OwnApproval);
                return (is_theirs && !is_own && review.decision.id == *id).then(|| review.decision.clone());
            }
            (Input::Recheck(_) | Input::Reminder(_) | Input::Result(_), _) => None,
            (Input::Withdrawal, _) => (pending.task == request.task).then_some(false),
            (Input::Message(_), _) if pending.is_question() => None,
            (Input::Message(_), Meaning::Withdraw) => Some(false),
            (Input::Message(_), _) if *is_confirmed => None,
            (Input::Message(_), Meaning::No) => Some(false),
            (Input::Message(_), Meaning::Other) => (!self.keeps_approvals()).then_some(false),
            // A yes that cannot count leaves the question open, and it is asked again.
            (Input::Message(_), _) if !self.typed_yes_counts(pending) => None,
            // An "ok" may only acknowledge the wait.
            (Input::Message(_), Meaning::Yes) if self.state.is_put_back(pending) => None,
            (Input::Message(_), Meaning::Yes) if self.state.has_other_question => {
                self.is_yes_unclear |= pending.approval.expires_at > self.now;
                None
            }
            (Input::Message(_), Meaning::Yes | Meaning::Confirm) => Some(true),
        };
        approve.map(|approve| Decision::new(id, approve))
    }

    pub(super) fn typed_yes_counts(&self, pending: &Pending) -> bool {
        let ticket = &self.open().ticket;
        let was_put = pending.asked_in <= ticket.seen;
        let answers_another_task = ticket.request.continues_task && ticket.request.task != pending.task;
        // A card that came unasked may be unseen, so it does not share a yes with one that the user has read.
        let was_put = was_put && (self.state.was_in_a_reply(pending) || !self.has_read_a_card);
        self.conduct().typed_yes && ticket.request.caller != Caller::Relay && was_put && !answers_another_task
    }

    /// A decision on something that is already settled gets that outcome.
    fn repeat_receipts(&mut self, request: &TurnRequest) {
        let rechecked = request.input.subject().filter(|_| matches!(request.input, Input::Recheck(_)));
        let decided = request.input.decisions().iter().map(|decision| decision.id.as_str());
        decided.chain(rechecked).for_each(|id| self.repeat_receipt(id));
    }

    fn repeat_receipt(&mut self, id: &str) {
        if let Some(receipt) = self.state.receipts.iter().find(|receipt| receipt.id == id) {
            self.record(Event::Settled(receipt.clone()));
        }
    }

    /// A no may come from a device that still shows the cards which another has approved.
    /// And a yes may be for a card that the clock has ended since.
    fn answer_too_late(&mut self, message: &str) {
        let expired = self.open().receipts.iter().filter(|receipt| receipt.status == ReceiptStatus::Expired);
        let deeds: Vec<_> = expired.map(|receipt| receipt.action.deed()).collect();
        let is_late_yes =
            !deeds.is_empty() && consent::read(&self.setting.profile.phrasebook, message, &deeds).is_yes();
        self.for_model &= !is_late_yes || self.message_has_files();
        let may_be_late =
            self.keeps_approvals() && self.state.pending.is_empty() && !self.state.just_approved.is_empty();
        if may_be_late && consent::is_plain_no(&self.setting.profile.phrasebook, message) {
            self.state.just_approved.clone().iter().for_each(|id| self.repeat_receipt(id));
            (self.for_model, self.own_answer) = (false, Some(self.phrases().lines.too_late.clone()));
        }
    }

    /// Ends it if its time is up. An agent that holds it may have acted at the last moment, so that is not called unsent.
    fn lapse(&mut self, pending: &Pending) -> bool {
        let (now, status) = match pending.is_held_elsewhere() {
            true => (self.now - REMOTE_GRACE, ReceiptStatus::Unknown),
            false => (self.now, ReceiptStatus::Expired),
        };
        let has_lapsed = pending.approval.expires_at <= now;
        if has_lapsed {
            let receipt = pending.approval.unanswered(status);
            let is_missed = pending.approval.waits_for_time() && status == ReceiptStatus::Expired;
            let result = if is_missed { self.phrases().lines.missed_time.clone() } else { String::new() };
            self.record(Event::Settled(Receipt { result, ..receipt }));
        }
        has_lapsed
    }

    /// False if the edit was refused.
    fn approve(&mut self, pending: Pending, edit: Option<Value>, review: Option<&Review>) -> bool {
        if pending.approval.form.is_some() {
            let noted = self.note_answer(pending.clone(), edit);
            match &noted {
                Ok(()) => self.release(&pending, true, review),
                Err(why) => {
                    // The message may have been about something else.
                    self.for_model |= !self.message().is_empty();
                    self.leave_open(pending, format!("{} {why}", self.phrases().lines.answer_refused));
                }
            }
            return noted.is_ok();
        }
        let edit = edit.filter(|arguments| *arguments != pending.approval.action.arguments());
        match edit.map(|arguments| self.edited(pending.clone(), arguments)) {
            Some(Err(why)) => {
                self.leave_open(pending, format!("{} {why}", self.phrases().lines.edit_refused));
                return false;
            }
            Some(Ok(edited)) => self.record(Event::Asked(Box::new(edited))),
            None => {}
        }
        self.release(&pending, true, review);
        true
    }

    /// The rules see it when it is about to be sent.
    fn edited(&self, mut pending: Pending, mut arguments: Value) -> Result<Pending, String> {
        let spec = self.setting.catalog.spec_of(&pending.job).filter(|_| pending.approval.editable);
        let spec = spec.ok_or("this action cannot be edited")?;
        let fields = arguments.as_object_mut().ok_or("`arguments` must be an object")?;
        if let Target::Tool { hidden, check, .. } = &spec.target {
            hidden.as_ref().map(|hidden| fields.shift_remove(hidden));
            if check(&arguments).is_err() {
                schema::coerce(&spec.parameters, &mut arguments);
            }
            #[cfg(test)]
            let check =
                |arguments| if self.lacks(super::simulation::Guard::Schema) { Ok(()) } else { check(arguments) };
            check(&arguments)?;
        }
        let action = match pending.approval.action {
            Action::Tool { tool, .. } => Action::Tool { tool, arguments: arguments.clone() },
            Action::Request { files, .. } => {
                Action::Request { request: text_argument(&arguments, "request", LONGEST_MESSAGE)?, files }
            }
        };
        match (&mut pending.job, &action) {
            _ if !action.fits_on_a_card() => return Err("it is too large".into()),
            (Job::Decide { arguments: edit, .. }, _) => *edit = Some(arguments),
            (Job::Delegate { request, .. }, Action::Request { request: edit, .. }) => request.clone_from(edit),
            (Job::Tool { arguments: own, .. }, _) => *own = arguments,
            _ => return Err("this action cannot be edited".into()),
        }
        if !matches!(pending.job, Job::Decide { .. }) {
            match pending.call.arguments.as_mut().filter(|_| pending.approval.send_at.is_some()) {
                Some(for_later) => for_later["arguments"] = action.arguments(),
                None => pending.call.arguments = Some(action.arguments()),
            }
        }
        // Whoever approved before saw something else.
        let hold = Hold { granted: Vec::new(), rule: None, ..pending.hold };
        Ok(Pending { approval: Approval { action, summary: None, ..pending.approval }, hold, ..pending })
    }

    fn leave_open(&mut self, mut pending: Pending, note: String) {
        pending.approval.note = Some(note);
        self.record(Event::Asked(Box::new(pending)));
    }

    pub(super) fn decline(&mut self, pending: &Pending, review: Option<&Review>) {
        // The call that asked goes on without its answer, and earns a receipt.
        if pending.is_question() {
            return self.release(pending, true, None);
        }
        if matches!(pending.job, Job::Decide { .. }) {
            self.release(pending, false, None);
        }
        if !pending.is_held_elsewhere() {
            let (decided_by, decided_as, reason) = self.decider(review);
            let receipt = pending.approval.receipt(ReceiptStatus::Declined, "");
            self.record(Event::Settled(Receipt { decided_by, decided_as, reason, ..receipt }));
        }
    }

    fn release(&mut self, pending: &Pending, approve: bool, review: Option<&Review>) {
        let (call, (by, role, reason)) = (self.fresh_call_id(|_| false), self.decider(review));
        self.record(Event::Released { approval: pending.approval.id.clone(), call, approve, by, role, reason });
    }

    /// For an action that has had every yes, and whose wait is over.
    pub(super) fn release_unasked(&mut self, pending: &Pending) {
        if self.stop == Some(Stop::Cancelled) {
            return self.decline(pending, None);
        }
        let (approval, call) = (pending.approval.id.clone(), self.fresh_call_id(|_| false));
        self.record(Event::Released { approval, call, approve: true, by: None, role: None, reason: None });
    }

    /// Who, in which role, and why.
    fn decider(&self, review: Option<&Review>) -> (Option<String>, Option<String>, Option<String>) {
        match review {
            Some(Review { by, role, reason, .. }) => (Some(by.clone()), Some(role.clone()), reason.clone()),
            None => (Some(self.setting.user.to_string()), None, None),
        }
    }
}
