//! Holds the model's words against the journal: what it claimed, and which questions it dropped.

use std::collections::HashSet;

use super::Turn;
use crate::domain::{
    approval::{Action, Receipt},
    call::{Job, MemoryOperation, Risk},
    claims::{Correction, Deed, claimed, names_a_booking, promises_a_reminder, speaks_of_action},
    content::Status,
    conversation::Call,
    memory::terms::terms,
    report::Question,
    text::one_line,
};

const LONGEST_QUESTION: usize = 1_000;

impl Turn {
    /// The calls that may have changed something without a receipt.
    pub(super) fn unaccounted_calls(&self) -> impl Iterator<Item = &Call> {
        self.open().calls.iter().filter(|call| match (&call.job, call.sent) {
            (Some(Job::Tool { .. }), Some((Risk::Write, _))) => {
                call.approval.is_none() && !call.has_status(Status::Failed) && !call.has_status(Status::Denied)
            }
            (Some(Job::Delegate { .. }), Some(_)) => call.approval.is_none() && !call.receipts_complete,
            (Some(Job::Decide { approve, .. }), Some(_)) => *approve && !call.receipts_complete,
            _ => false,
        })
    }

    /// `said` is all that the model wrote in this turn.
    pub(super) fn correction(&self, said: &str) -> Option<Correction> {
        // A list bears the claim out only if it has a reminder in it.
        let has_any = self.setting.upcoming.iter().any(|timer| !timer.is_for_cards());
        let has_used_time_tool =
            |call: &Call| has_any && call.has_reply() && call.job.as_ref().is_some_and(Job::is_time_tool);
        if self.setting.profile.reminders.is_some()
            && self.occurrence().is_none()
            && promises_a_reminder(said)
            && !self.open().calls.iter().any(has_used_time_tool)
        {
            return Some(Correction::NoReminder);
        }
        let mut claims = claimed(said);
        let mut asked = self.state.exchanges.iter().rev().take(2);
        let has_cards = !self.state.pending.is_empty() || !self.open().receipts.is_empty() || self.may_be_changing();
        if !claims.is_empty() && !has_cards && !asked.any(|exchange| speaks_of_action(&exchange.message())) {
            claims.retain(|claim| *claim != Deed::Unnamed);
        }
        let changes_memory = |call: &Call| {
            call.has_reply()
                && matches!(call.job, Some(Job::Memory { operation, .. }) if operation != MemoryOperation::Recall)
        };
        // "I have updated your diet" is true of a memory.
        if self.open().calls.iter().any(changes_memory) && !names_a_booking(said) {
            claims.retain(|claim| *claim != Deed::Change);
        }
        let has_acted = self.open().receipts.iter().any(Receipt::may_have_acted);
        if !claims.is_empty() && self.may_be_changing() && !has_acted {
            return Some(Correction::NotYet);
        }
        let unaccounted: Vec<_> = self.unaccounted_calls().collect();
        let bears_out = |call: &&Call| {
            call.agent_label().is_none()
                || self.state.result_of(call).is_some_and(|result| !claimed(&result.content.text()).is_empty())
        };
        if claims.is_empty() || unaccounted.iter().any(bears_out) {
            return None;
        }
        let acted: Vec<_> = self.open().receipts.iter().filter(|receipt| receipt.may_have_acted()).collect();
        if !acted.is_empty() {
            let is_borne_out =
                |claim: &Deed| *claim == Deed::Unnamed || acted.iter().any(|receipt| receipt.action.deed() == *claim);
            let is_certain =
                unaccounted.is_empty() && acted.iter().all(|receipt| matches!(receipt.action, Action::Tool { .. }));
            return (is_certain && !claims.iter().all(is_borne_out)).then_some(Correction::NothingElse);
        }
        let mut agents: Vec<_> =
            unaccounted.iter().filter_map(|call| Some(call.job.as_ref()?.target().to_owned())).collect();
        agents.sort();
        agents.dedup();
        Some(match () {
            () if !agents.is_empty() => Correction::NothingApproved(agents),
            () if self.state.receipts.iter().any(Receipt::may_have_acted) => Correction::NothingNew,
            () => Correction::Nothing,
        })
    }

    /// What each agent last asked, if its last word in this turn was a question.
    pub(super) fn specialists_questions(&self) -> Vec<Question> {
        let mut seen = HashSet::new();
        let last_calls =
            self.open().calls.iter().rev().filter(|call| call.agent_label().is_some_and(|label| seen.insert(label)));
        let question = |call: &Call| {
            let said = self.state.result_of(call)?.content.text();
            // A plain agent asks by ending its answer with a question.
            let closing =
                said.trim_end().lines().next_back().filter(|line| line.trim_end_matches('*').ends_with(['?', '？']));
            let text = match call.ended?.0 {
                Status::Question if !said.is_empty() => &said,
                Status::Ok => closing?,
                _ => return None,
            };
            Some(Question { agent: call.job.as_ref()?.target().to_owned(), text: one_line(text, LONGEST_QUESTION) })
        };
        let mut questions: Vec<_> = last_calls.filter_map(question).collect();
        questions.reverse();
        questions
    }
}

/// Whether `reply` holds nearly every word of what is asked.
pub(super) fn passes_on(reply: &str, question: &Question) -> bool {
    let sentences = question.text.split_inclusive(['.', '!', '?']);
    let asked: String = sentences.filter(|sentence| sentence.ends_with('?')).collect();
    let (wanted, said) = (terms(if asked.is_empty() { &question.text } else { &asked }), terms(reply));
    let kept = wanted.iter().filter(|term| said.contains(term)).count();
    one_line(reply, usize::MAX).contains(&question.text)
        || reply.contains('?') && kept > 0 && 5 * kept >= 4 * wanted.len()
}
