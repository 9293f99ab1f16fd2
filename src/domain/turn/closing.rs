//! The end of a turn: the reply, and the engine's own lines below it.

use super::{
    Turn,
    asking::ASKING_FOR_INPUT,
    checking::passes_on,
    holding::{ASKING_APPROVER, ASKING_USER, SENT_LATER},
    suspending::RUNS_ON,
};
use crate::domain::{
    addresses,
    approval::{Receipt, ReceiptStatus},
    call::Job,
    consent::asks_something_else,
    content::Status,
    conversation::{Call, Pending},
    event::Event,
    model::{Cause, Fault},
    phrases::Answering,
    report::{Delegation, Report, TurnState, paragraphs},
    request::Caller,
    schedule,
    step::{Finish, Step},
    text::code_span,
};

/// In characters.
const LONGEST_LEAD_IN: usize = 120;

enum Ending {
    /// The model's last step is its answer.
    Answer,
    /// The engine ends the reply with these words, which may be none.
    Words(String),
    Unanswered(TurnState),
}

impl Turn {
    pub(super) fn close_with_answer(&mut self) {
        self.close(Ending::Answer, None);
    }

    pub(super) fn close_without_model(&mut self) {
        let which = self.is_yes_unclear.then(|| self.phrases().lines.which.clone());
        self.close(
            Ending::Words(self.open().question.clone().or(which).or(self.own_answer.clone()).unwrap_or_default()),
            None,
        );
    }

    pub(super) fn apologise(&mut self, cause: Option<Cause>) {
        let lines = &self.phrases().lines;
        let words = match self.occurrence() {
            // The reminder itself is all that most reminders need.
            Some(_) if self.open().calls.is_empty() => "",
            _ if self.has_news() => &lines.no_answer,
            _ => &lines.apology,
        };
        self.close(Ending::Words(words.to_owned()), cause);
    }

    /// What was sent or is waiting must reach the user even if the model cannot say it.
    pub(super) fn give_up(&mut self, fault: Fault) {
        match fault {
            Fault::Empty => self.apologise(None),
            _ if self.has_news() => self.apologise(Some(fault.cause())),
            _ => self.close_unanswered(TurnState::Failed, Some(fault.cause())),
        }
    }

    fn has_news(&self) -> bool {
        let turn = self.open();
        turn.ticket.request.input.is_unprompted()
            || turn.calls.iter().any(|call| call.has_status(Status::Running))
            || turn.receipts.iter().any(Receipt::is_news)
            || self.state.pending.iter().any(|pending| pending.asked_in == turn.ticket.number)
    }

    /// The user never saw this turn's question, so no later yes may answer it.
    pub(super) fn close_unanswered(&mut self, state: TurnState, cause: Option<Cause>) {
        let number = self.open().ticket.number;
        let is_unseen = |pending: &&Pending| pending.asked_in == number && !pending.approval.is_confirmed;
        for pending in self.state.pending.clone().iter().filter(is_unseen) {
            self.record(Event::Settled(pending.approval.unanswered(ReceiptStatus::Declined)));
        }
        self.close(Ending::Unanswered(state), cause);
    }

    fn close(&mut self, ending: Ending, cause: Option<Cause>) {
        self.fail_dependents();
        let turn = self.open();
        let steps = self.state.latest_steps();
        let written: Vec<_> = steps.iter().map(Step::text).collect();
        let texts = || written.iter().map(|text| &**text);
        let finish = steps.last().map(|step| step.finish);
        let reply = match &ending {
            Ending::Answer => whole_reply(texts().collect()),
            Ending::Words(words) if turn.question.is_some() => paragraphs([&whole_reply(texts().collect()), words]),
            Ending::Words(words) => whole_reply(texts().chain([words.as_str()]).collect()),
            Ending::Unanswered(_) if finish == Some(Finish::Stopped) => whole_reply(texts().collect()),
            Ending::Unanswered(_) => String::new(),
        };
        let reply = without_instructions(reply);
        let reply = if self.state.has_outside_text {
            addresses::reveal(&reply, |address| self.was_given(address))
        } else {
            reply
        };
        let dropped = if matches!(ending, Ending::Unanswered(_)) { Vec::new() } else { self.dropped_answers(&reply) };
        let reply = if dropped.is_empty() { reply } else { paragraphs([reply].into_iter().chain(dropped)) };
        let is_relay = turn.ticket.request.caller == Caller::Relay;
        let approvals: Vec<_> = self.state.pending.iter().map(|pending| pending.approval.clone()).collect();
        let mut questions = self.specialists_questions();
        // Another agent learns from the state that it has a question to pass on.
        let waits = !approvals.is_empty() || turn.question.is_some() || is_relay && !questions.is_empty();
        let state = match ending {
            Ending::Unanswered(state) => state,
            _ if waits => TurnState::InputRequired,
            _ => TurnState::Completed,
        };
        questions.retain(|question| state.is_answered() && !passes_on(&reply, question));
        let correction = self.correction(&paragraphs(texts().chain(turn.question.as_deref())));
        let mut report = Report {
            state,
            truncated: matches!(ending, Ending::Answer) && finish == Some(Finish::Truncated),
            reply,
            notice: String::new(),
            questions,
            correction: correction.map(|correction| self.phrases().correction(&correction)),
            delegations: turn.calls.iter().filter_map(delegation).collect(),
            memories_used: turn.memories_used.clone(),
            approvals,
            receipts: turn.receipts.clone(),
            receipts_complete: self.unaccounted_calls().next().is_none() && !self.may_be_changing(),
            has_other_question: false,
            outputs: self.outputs(),
            unread: self.unread(),
            cause,
            usage: Some(turn.spent),
            background: self.running_work(),
            reminder: self.occurrence(),
            language: Some(self.language()).filter(|_| is_relay || !self.state.pending.is_empty()),
            at: self.now,
        };
        report.has_other_question = self.has_other_question(&report);
        report.notice = self.notice(&report, is_relay, matches!(ending, Ending::Answer) || self.has_the_words());
        self.record(Event::Ended(Box::new(report)));
    }

    fn has_other_question(&self, report: &Report) -> bool {
        let questions = report.questions.iter().map(|question| &question.text);
        let mut said = [&report.reply].into_iter().chain(questions).filter(|text| !text.is_empty()).peekable();
        report.approvals.iter().any(|approval| !approval.is_confirmed)
            && match self.is_yes_unclear || said.peek().is_none() {
                // An "ok" may only acknowledge what has just come.
                _ if self.open().ticket.request.input.is_unprompted() => true,
                true => self.state.has_other_question,
                false => said.any(|text| asks_something_else(&self.setting.profile.phrasebook, text)),
            }
    }

    /// A relay gets receipts and approvals as data, and words them for its own user.
    fn notice(&self, report: &Report, is_relay: bool, has_answer: bool) -> String {
        let phrases = self.phrases();
        let warnings = report.truncated.then_some(&phrases.lines.truncated).into_iter().chain(&report.correction);
        let dating = &|at| self.dated(at);
        let reminder = report.reminder.iter().map(|occurrence| {
            let zone = schedule::zone(&occurrence.timezone).unwrap_or_else(|_| self.users_zone());
            phrases.reminder(occurrence, &|at| schedule::in_words(at, &zone, self.language(), self.now))
        });
        let mut lines: Vec<_> = reminder.chain(warnings.map(|warning| format!("**{warning}**"))).collect();
        lines.extend(report.unread.iter().map(|line| code_span(line)));
        lines.extend(report.questions.iter().map(|question| phrases.specialist_asks(question)));
        let says_more = !report.reply.is_empty() || !report.approvals.is_empty();
        let is_routine = |receipt: &Receipt| receipt.went_well() || !receipt.is_news();
        let stated = report.receipts.iter().filter(|receipt| !(is_relay && is_routine(receipt) && says_more));
        lines.extend(stated.map(|receipt| phrases.receipt(receipt)));
        lines.extend(self.ends_of_work(has_answer));
        if !report.state.is_answered() || is_relay {
            lines.push(phrases.under_way(&report.background, Vec::new()));
        } else {
            let answering = Answering {
                typed_yes: self.conduct().typed_yes,
                keeps_approvals: self.keeps_approvals(),
                has_other_question: report.has_other_question
                    || self.state.pending.iter().any(|card| self.state.is_put_back(card)),
            };
            let is_still_held = |call: &Call| {
                let is_its = |pending: &Pending| pending.is_held_elsewhere() && call.job.as_ref() == Some(&pending.job);
                !call.has_reply() && self.state.pending.iter().any(is_its)
            };
            if self.open().calls.iter().any(is_still_held) {
                lines.push(format!("**{}**", phrases.lines.not_withdrawn));
            }
            lines.extend([
                phrases.under_way(&report.background, phrases.waits(&report.approvals, dating)),
                phrases.question(&report.approvals, answering, dating),
            ]);
            lines.extend(report.approvals.iter().filter_map(|card| phrases.form(card, answering)));
        }
        paragraphs(lines)
    }
}

/// The last text, after whatever of substance the model wrote between its calls.
fn whole_reply(mut texts: Vec<&str>) -> String {
    let last = texts.pop().unwrap_or_default();
    texts.dedup();
    texts.retain(|text| !is_lead_in(text) && !last.contains(text.trim()));
    if texts.is_empty() { last.to_owned() } else { paragraphs(texts.into_iter().chain([last])) }
}

/// A small model may repeat to the user what the engine told it about a card.
fn without_instructions(reply: String) -> String {
    let instructions = [ASKING_USER, ASKING_APPROVER, ASKING_FOR_INPUT, SENT_LATER, RUNS_ON]
        .into_iter()
        .filter_map(|note| Some(note.split_once(". ")?.1));
    instructions.fold(reply, |reply, words| match reply.contains(words) {
        true => reply.replace(words, "").trim().to_owned(),
        false => reply,
    })
}

/// Such as "Let me check.": one short sentence with no figure in it.
fn is_lead_in(text: &str) -> bool {
    let text = text.trim();
    text.chars().count() <= LONGEST_LEAD_IN
        && !text.contains(". ")
        && !text.contains(|letter: char| letter == '\n' || letter.is_numeric())
}

fn delegation(call: &Call) -> Option<Delegation> {
    let job = call.job.as_ref().filter(|job| !matches!(job, Job::Decide { approve: false, .. }))?;
    let ((_, sent), (status, ended)) = (call.sent?, call.ended?);
    let ok = Some(status).filter(|status| *status != Status::Running)?.went_well();
    Some(Delegation {
        agent: job.agent()?.name.clone(),
        ok,
        elapsed_ms: (ended.as_millisecond() - sent.as_millisecond()).max(0),
    })
}
