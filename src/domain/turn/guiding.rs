//! What a guided agent's engine does in place of its model, because small models do it badly.

use jiff::civil::Date;
use serde_json::Value;

use super::Turn;
use crate::domain::{
    call::{AGENT_SAID, AWAITING_APPROVAL, INPUT_REQUIRED, Job, NO_TEXT, Outcome, Status},
    catalog::ToolSpec,
    consent::is_plain_yes,
    conversation::Call,
    dates,
    event::Risk,
    history::{self, Message},
    memory::{LONGEST_SAVED_FACT, is_safety_need, terms::terms},
    model::ModelRequest,
    parts, prompt,
    request::Caller,
    routing::Router,
    split::{self, Part},
    text::{clip, fold, spaced},
};

const MESSAGES_READ: usize = 4;
const NO_DAY: &str = "not sent: the user has named no day. Ask them for the details that they left out.";
/// A tool is offered for a part if its score is at least this share of the best.
const CLOSE_TO_BEST: f32 = 0.75;
const MOST_CHOICES: usize = 4;

impl Turn {
    /// Constrains the first step to a choice of tools, and after it leaves the model only what needs wording.
    pub(super) fn guide(&self, request: &mut ModelRequest) {
        if self.may_split && self.open().model_calls == 0 {
            let (parts, is_follow_up) = self.parts();
            // A specialist that waits for this message knows the past already.
            let has_context = !is_follow_up && (request.history.len() > 1 || self.state.summary.is_some());
            request.reply_schema = (!parts.is_empty()).then(|| split::schema(&parts, has_context));
        } else if self.is_split_whole
            && self.calls_for_user().all(|call| call.has_status(Status::Ok) || self.words_of(call).is_some())
        {
            // Given a specialist's answer, a small model repeats it and drops the rest.
            let shown: Vec<_> =
                self.calls_for_user().filter(|call| self.words_of(call).is_some()).map(|call| &call.id).collect();
            history::steps_mut(&mut request.history)
                .for_each(|step| step.calls.retain(|call| !shown.contains(&&call.id)));
            let parts = self.parts().0;
            let left = self.calls_for_user().zip(&parts).filter(|(call, _)| !shown.contains(&&call.id));
            let asked = Message::User(left.map(|(_, part)| part.words).collect::<Vec<_>>().join("; "));
            request
                .history
                .iter_mut()
                .rfind(|message| message.user_text().is_some())
                .into_iter()
                .for_each(|message| *message = asked.clone());
            prompt::for_wording(request);
        }
    }

    /// The parts to choose a tool for, and whether the message only follows up on what the turn before left open.
    pub(super) fn parts(&self) -> (Vec<Part<'_>>, bool) {
        let text =
            self.open().ticket.request.input.text().filter(|text| !is_plain_yes(text) && !parts::is_refusal(text));
        let Some(message) = text else { return Default::default() };
        let (requests, waiting) = (parts::requests(message), self.left_open());
        if requests.is_empty() && !waiting.is_empty() {
            return (vec![Part { words: message, tools: waiting }], true);
        }
        // Among tools alone, a model chooses better in its usual way.
        if self.setting.profile.agents.is_empty() || requests.len() > split::MOST_PARTS {
            return Default::default();
        }
        let router = Router::new(&self.setting.catalog.tools);
        let part = |words| {
            let ranked = router.ranked(words);
            let close = ranked.iter().filter(|(_, score)| *score >= CLOSE_TO_BEST * ranked[0].1);
            Part { words, tools: close.take(MOST_CHOICES).map(|(tool, _)| *tool).collect() }
        };
        let parts: Vec<_> =
            if requests.is_empty() { vec![part(message)] } else { requests.into_iter().map(part).collect() };
        (if parts.iter().all(|part| part.tools.is_empty()) { Vec::new() } else { parts }, false)
    }

    /// The tools and agents whose calls in the last turns stopped at a card or for a missing detail.
    fn left_open(&self) -> Vec<&ToolSpec> {
        // A no that another agent passes on is a turn of its own, with no call.
        let looks_back = if self.open().ticket.request.caller == Caller::Relay { 2 } else { 1 };
        let mut earlier = history::turns(&self.state.history).rev().skip(1).take(looks_back);
        let last = earlier.find(|turn| turn.iter().any(|message| !message.calls().is_empty())).unwrap_or_default();
        let stopped = |result: &String| {
            [INPUT_REQUIRED, AWAITING_APPROVAL].iter().any(|mark| result.starts_with(mark)) || result.ends_with(NO_DAY)
        };
        let calls = last.iter().flat_map(Message::calls).filter(|call| call.result.as_ref().is_some_and(stopped));
        let mut tools: Vec<_> = calls.filter_map(|call| self.setting.catalog.resolve(&call.name)).collect();
        tools.dedup_by_key(|tool| &tool.name);
        tools
    }

    /// Fills in what the user has plainly said, and refuses a date that they never gave.
    pub(super) fn ground(&self, parameters: &Value, arguments: &mut Value, is_gated: bool) -> Result<(), Outcome> {
        if is_gated && parameters["properties"]["notes"]["type"] == "string" {
            self.add_needs(arguments);
        }
        if !is_gated && self.open().model_calls == 1 {
            self.check_choices(parameters, arguments);
        }
        let fields = arguments.as_object_mut().into_iter().flatten();
        let mut dates: Vec<_> = fields.filter(|(name, _)| parameters["properties"][name]["format"] == "date").collect();
        match dates.as_mut_slice() {
            [(_, date)] => self.check_date(date, is_gated),
            _ => Ok(()),
        }
    }

    /// If the message names just one of an argument's choices, the first read is about that one.
    fn check_choices(&self, parameters: &Value, arguments: &mut Value) {
        let message = spaced(self.open().ticket.request.input.text().unwrap_or_default());
        for (name, value) in arguments.as_object_mut().into_iter().flatten() {
            let choices = parameters["properties"][name]["enum"].as_array().into_iter().flatten();
            // Codes as short as "en" are also words.
            let is_named = |choice: &&Value| {
                choice.as_str().is_some_and(|choice| choice.len() > 3 && message.contains(&spaced(choice)))
            };
            if let [named] = choices.filter(is_named).collect::<Vec<_>>()[..] {
                value.clone_from(named);
            }
        }
    }

    fn add_needs(&self, arguments: &mut Value) {
        let written = arguments["notes"].as_str().unwrap_or_default().trim();
        let is_noted = |fact: &str| terms(fact).last().is_some_and(|object| terms(written).contains(object));
        let recalled = self.open().recalled.iter().flatten().map(String::as_str);
        let needs: Vec<_> = recalled.filter(|fact| is_safety_need(fact) && !is_noted(fact)).collect();
        if !needs.is_empty() {
            let notes = format!("{} {written}", needs.join(" "));
            arguments["notes"] = clip(notes.trim_end(), LONGEST_SAVED_FACT).into();
        }
    }

    /// Small models fall back on today's date, or on one from their training, whatever the user said.
    fn check_date(&self, date: &mut Value, is_gated: bool) -> Result<(), Outcome> {
        let request = &self.open().ticket.request;
        let today = request.received_at.to_zoned_datetime(self.setting.profile.timezone.clone()).date();
        let given = date.as_str().and_then(|date| date.parse::<Date>().ok());
        if given.is_some_and(|given| given > today) {
            return Ok(());
        }
        // The latest message that names a day decides.
        let mut said = self.state.history.iter().rev().filter_map(Message::user_text).take(MESSAGES_READ);
        match said.find(|message| dates::speaks_of_a_day(&fold(message))) {
            Some(message) => {
                dates::sole_day(message, today).into_iter().for_each(|(_, day)| *date = day.to_string().into())
            }
            None if is_gated && given == Some(today) => {
                return Err(Outcome::error(NO_DAY));
            }
            None => {}
        }
        Ok(())
    }

    /// Whether the cards and the specialists' own words answer the whole message.
    pub(super) fn has_the_words(&self) -> bool {
        let turn = self.open();
        let calls: Vec<_> = self.calls_for_user().collect();
        // The agent that called has a model of its own to word the answer.
        let is_card = |call: &Call| {
            turn.ticket.request.caller == Caller::Relay && call.sent.is_none() && call.has_status(Status::Awaiting)
        };
        let is_answered = calls.len() >= self.parts().0.len()
            && calls.iter().all(|call| is_card(call) || self.words_of(call).is_some());
        self.rules().guided && if calls.is_empty() { self.only_declines() } else { is_answered }
    }

    /// The message is a plain no to a specialist's card.
    fn only_declines(&self) -> bool {
        let message = self.open().ticket.request.input.text().unwrap_or_default();
        let mut clauses =
            parts::clauses(message).into_iter().map(|span| &message[span]).filter(|clause| !clause.is_empty());
        !self.open().calls.is_empty()
            && clauses.all(|clause| parts::is_refusal(clause) && !clause.contains(char::is_numeric))
    }

    /// The specialists' answers that `reply` leaves out, each under its name if it does not stand alone.
    pub(super) fn dropped_answers(&self, reply: &str) -> Vec<String> {
        let said = terms(reply);
        let is_dropped = |answer: &str| {
            let wanted = terms(answer);
            reply.is_empty() && !answer.is_empty()
                || 2 * wanted.iter().filter(|term| said.contains(term)).count() < wanted.len()
        };
        let answers =
            self.calls_for_user().filter_map(|call| Some((call.job.as_ref()?.target(), self.words_of(call)?)));
        let dropped: Vec<_> = answers.filter(|(_, answer)| self.rules().guided && is_dropped(answer)).collect();
        match dropped.as_slice() {
            [(_, answer)] if reply.is_empty() => vec![(*answer).to_owned()],
            _ => dropped.iter().map(|(agent, answer)| format!("### {agent}\n\n{answer}")).collect(),
        }
    }

    /// All but the passing on of a no.
    fn calls_for_user(&self) -> impl Iterator<Item = &Call> {
        self.open().calls.iter().filter(|call| !matches!(call.job, Some(Job::Decide { approve: false, .. })))
    }

    /// The answer of an agent with the approval extension, which writes for users and checks its own claims.
    fn words_of(&self, call: &Call) -> Option<&str> {
        let relays = matches!((&call.job, call.sent), (Some(Job::Decide { .. }), _) | (_, Some((Risk::Gated, _))));
        let result = self.state.result_of(call);
        let words = match call.ended.filter(|_| relays)?.0 {
            Status::Ok => result.trim_start_matches(INPUT_REQUIRED),
            Status::Awaiting => result.split_once(AGENT_SAID)?.1,
            Status::Failed | Status::Unknown => return None,
        };
        Some(if words == NO_TEXT { "" } else { words.trim() })
    }
}
