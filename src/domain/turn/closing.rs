//! The end of a turn: the reply, and the engine's own lines below it.

use super::Turn;
use crate::domain::{
    approval::{Receipt, ReceiptStatus},
    call::{Job, Status},
    conversation::Call,
    event::Event,
    history::Message,
    model::ModelError,
    phrases,
    report::{Delegation, Report, TurnState, paragraphs},
    request::Caller,
};

impl Turn {
    pub(super) fn close_with_answer(&mut self, answer: String) {
        self.close(None, answer, true);
    }

    pub(super) fn close_with_question(&mut self) {
        let preface = match self.state.history.last() {
            Some(Message::Assistant(step)) => step.text.as_str(),
            _ => "",
        };
        let reply = paragraphs([preface, self.open().question.as_deref().unwrap_or_default()]);
        self.close(None, reply, false);
    }

    pub(super) fn close_without_model(&mut self, reply: &str) {
        self.close(None, reply.to_owned(), false);
    }

    pub(super) fn apologise(&mut self) {
        let language = self.state.language;
        self.close_without_model(if self.has_news() {
            phrases::no_answer(language)
        } else {
            phrases::apology(language)
        });
    }

    /// What was sent or is waiting must reach the user even if the model cannot say it.
    pub(super) fn give_up(&mut self, error: &ModelError) {
        if self.has_news() || *error == ModelError::Empty {
            self.apologise()
        } else {
            self.close_unanswered(TurnState::Failed)
        }
    }

    fn has_news(&self) -> bool {
        let turn = self.open();
        turn.receipts.iter().any(Receipt::is_news)
            || self.state.pending.iter().any(|pending| pending.asked_in == turn.ticket.number)
    }

    /// The user never saw this turn's question, so no later yes may answer it.
    pub(super) fn close_unanswered(&mut self, state: TurnState) {
        let number = self.open().ticket.number;
        for pending in self.state.pending.clone().iter().filter(|pending| pending.asked_in == number) {
            self.drop_pending(pending, ReceiptStatus::Declined, "");
        }
        self.close(Some(state), String::new(), false);
    }

    fn close(&mut self, unanswered: Option<TurnState>, reply: String, model_reported: bool) {
        let turn = self.open();
        let approvals: Vec<_> = self.state.pending.iter().map(|pending| pending.approval.clone()).collect();
        let waits = !approvals.is_empty() || turn.question.is_some();
        let state = unanswered.unwrap_or(if waits { TurnState::InputRequired } else { TurnState::Completed });

        // Good news may be left to the model; bad news and corrections never are.
        let was_sent_now =
            |id: &str| turn.calls.iter().any(|call| call.approval.as_ref().is_some_and(|approval| approval.id == id));
        let stated = turn.receipts.iter().filter(|receipt| match receipt.status {
            ReceiptStatus::Done | ReceiptStatus::Answered => !model_reported || !was_sent_now(&receipt.id),
            ReceiptStatus::Declined => !model_reported,
            ReceiptStatus::Failed | ReceiptStatus::Expired | ReceiptStatus::Unknown => true,
        });
        let mut lines: Vec<_> = stated.map(|receipt| phrases::receipt(self.state.language, receipt)).collect();
        // A relay asks its user in its own words, and one action raises one question.
        if state.is_answered() && turn.ticket.request.caller != Caller::Relay {
            lines.push(phrases::question(self.state.language, &approvals, self.rules.typed_yes));
        }
        let report = Report {
            state,
            reply,
            notice: paragraphs(lines),
            delegations: turn.calls.iter().filter_map(delegation).collect(),
            memories_used: turn.memories_used.clone(),
            approvals,
            receipts: turn.receipts.clone(),
            at: self.now,
        };
        self.record(Event::Ended(Box::new(report)));
    }
}

fn delegation(call: &Call) -> Option<Delegation> {
    let job = call.job.as_ref().filter(|job| !matches!(job, Job::Decide { approve: false, .. }))?;
    let ((_, sent), (status, ended)) = (call.sent?, call.ended?);
    let ok = matches!(status, Status::Ok | Status::Awaiting);
    Some(Delegation {
        agent: job.agent()?.name.clone(),
        ok,
        elapsed_ms: (ended.as_millisecond() - sent.as_millisecond()).max(0),
    })
}
