//! A tool's question to the user, as a card of its own, and the answer that lets the call go on.

use serde_json::{Value, json};

use super::Turn;
use crate::domain::{
    approval::{Approval, Decision, ReceiptStatus},
    call::{CallError, Job, Risk},
    consent::is_plain_no,
    content::{Status, ToolResult},
    conversation::{Call, Hold, Pending},
    event::Event,
    form::{Form, Pause},
    request::MOST_DECISIONS,
    vocabulary::Meaning,
};

pub(super) const ASKING_FOR_INPUT: &str = "not done yet. The system is asking the user for something that only they can give; do not ask again or call it again.";
/// In a card's id, between its action's and the question's number.
const QUESTION_MARK: &str = "-q";

/// The id of the action that a card asks about, if it is a question.
pub(super) fn action_asked_about(card: &str) -> Option<&str> {
    card.rsplit_once(QUESTION_MARK).map(|(action, _)| action)
}

impl Turn {
    /// The card gets a new id, so that a second click on the yes before it cannot answer it.
    pub(super) fn put_to_user(&mut self, call: &Call, job: &Job, pause: Pause) -> Result<(), CallError> {
        let lines = &self.phrases().lines;
        let (action, fresh) = (call.approval.as_ref().map(|approval| approval.id.as_str()), self.action_id(&call.id));
        let (id, form, resume, receipt) = match pause {
            Pause::SignIn { link } => {
                let form = Form { message: lines.sign_in.clone(), link: Some(link), ..Form::default() };
                (fresh, form, None, call.receipt(ReceiptStatus::Failed, &lines.sign_in))
            }
            Pause::Question { form, resume } => {
                let action = action.map_or(fresh.as_str(), |id| action_asked_about(id).unwrap_or(id));
                let id = format!("{action}{QUESTION_MARK}{}", self.open().ticket.number);
                let form = Form { is_under_way: !call.only_reads(), ..form };
                (id, form, Some(resume), call.receipt(ReceiptStatus::Answered, &lines.has_a_question))
            }
        };
        if !form.fits_on_a_card() || !job.action().fits_on_a_card() || self.state.pending.len() >= MOST_DECISIONS {
            let why = "it asked the user something that cannot be shown".to_owned();
            return Err(if form.is_under_way { CallError::Unknown(why) } else { CallError::Refused(why) });
        }
        self.replace_sign_in_for(job);
        let approval = Approval {
            form: Some(form),
            summary: call.approval.as_ref().and_then(|approval| approval.summary.clone()),
            ..Approval::new(id, job.target(), job.action(), self.now + self.conduct().approval_lifetime)
        };
        let hold = Hold { resume, granted: call.hold.granted.clone(), ..self.new_hold(job) };
        self.finish(call.id.clone(), ToolResult::new(Status::Awaiting, ASKING_FOR_INPUT));
        receipt.into_iter().for_each(|receipt| self.record(Event::Settled(receipt)));
        self.ask(&call.id, job.clone(), approval, hold);
        Ok(())
    }

    /// The user may sign in and then simply ask again.
    pub(super) fn replace_sign_in_for(&mut self, job: &Job) {
        for pending in self.state.pending.clone() {
            if pending.approval.form.is_some() && !pending.is_question() && pending.job == *job {
                self.decline(&pending, None);
            }
        }
    }

    /// What the message says to the first open question, if it is an answer or a refusal.
    pub(super) fn typed_reply(&self, meaning: Meaning) -> Option<Decision> {
        let message = self.open().ticket.request.input.text().filter(|_| !self.message_has_files())?;
        let pending =
            self.state.pending.iter().find(|card| card.is_question() && card.approval.expires_at > self.now)?;
        let is_for_later_card = |card: &Pending| !card.is_question() && card.asked_in > pending.asked_in;
        if (meaning.is_yes() || meaning == Meaning::No) && self.state.pending.iter().any(is_for_later_card) {
            return None;
        }
        // "No, the garden" may well be an answer.
        let says_more = message.trim_end_matches(['.', '!']).contains([',', '.', '\n'])
            && !is_plain_no(&self.setting.profile.phrasebook, &message);
        let read_as = if meaning == Meaning::No && says_more { Meaning::Other } else { meaning };
        let id = pending.approval.id.clone();
        match pending.approval.form.as_ref()?.read(&message, read_as) {
            Some(answer) => {
                self.typed_yes_counts(pending).then_some(Decision { id, approve: true, arguments: Some(answer) })
            }
            None => matches!(meaning, Meaning::No | Meaning::Withdraw).then(|| Decision::new(id, false)),
        }
    }

    /// Stores the answer with its card. The error says why it does not fit.
    pub(super) fn note_answer(&mut self, mut pending: Pending, given: Option<Value>) -> Result<(), String> {
        let Some(form) = &pending.approval.form else { return Ok(()) };
        let answer = form.complete(&given.unwrap_or_else(|| json!({})))?;
        if let Job::Decide { arguments, .. } = &mut pending.job {
            *arguments = Some(answer.clone());
        }
        pending.hold.answer = Some(answer);
        self.record(Event::Asked(Box::new(pending)));
        Ok(())
    }

    /// The rules saw the call when it was first sent.
    pub(super) fn resume(&mut self, call: Call, job: Job) {
        let is_write =
            call.approval.as_ref().and_then(|approval| approval.form.as_ref()).is_some_and(|form| form.is_under_way);
        if self.conduct().sends_approved && self.is_as_shown(&job, &call.hold) {
            return self.send(call.id, job, if is_write { Risk::Write } else { Risk::ReadOnly }, true);
        }
        let why = "the user's answer could not be passed on".to_owned();
        let (status, receipt) =
            if is_write { (Status::Unknown, ReceiptStatus::Unknown) } else { (Status::Failed, ReceiptStatus::Failed) };
        self.finish(call.id.clone(), ToolResult::new(status, &why).about(job.callee()));
        call.receipt(receipt, why).into_iter().for_each(|receipt| self.record(Event::Settled(receipt)));
    }
}
