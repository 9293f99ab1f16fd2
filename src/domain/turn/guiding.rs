//! What a guided agent's engine does in place of its model, because small models do it badly.

use std::borrow::Cow;

use super::{Turn, grounding::NO_DAY, planning::OWN_REQUEST};
use crate::domain::{
    call::{Job, Risk},
    catalog::{Target, ToolSpec},
    clauses::{self, clauses, is_plain_refusal, is_request},
    consent::is_plain_yes,
    content::{self, Status, ToolCall},
    conversation::Call,
    dates,
    memory::terms::{stem, terms},
    model::ModelRequest,
    phrases::OWN_WORDS,
    prompt,
    request::Caller,
    routing::Router,
    split::{self, Part},
    step,
    text::{fold, has_any, spaced, title, words},
};

/// In a tool's name, these say that its result is a step to another call.
const LOOKUPS: &str = "search|find|lookup|resolve";
/// A tool is offered for a part if its score is at least this share of the best.
const CLOSE_TO_BEST: f32 = 0.75;
const MOST_CHOICES: usize = 4;

impl Turn {
    /// Constrains the first step to a choice of tools, and after it leaves the model only what needs wording.
    pub(super) fn guide(&self, request: &mut ModelRequest) {
        let message = self.message();
        // A split could neither read a file nor pass it on.
        if self.may_split && self.open().model_calls == 0 && !self.message_has_files() {
            let (parts, is_follow_up) = self.parts(&message);
            // A specialist that waits for this message knows the past already.
            let has_context = !is_follow_up && (request.rounds.len() > 1 || self.state.summary.is_some());
            request.reply_schema = (!parts.is_empty()).then(|| split::schema(&parts, has_context));
        } else if (self.open().model_calls, self.open().calls.len()) == (1, 1)
            && let Some((words, tool)) = self.write_avoided(&message)
        {
            request.reply_schema = Some(split::only(words, tool));
        } else if self.is_split_whole
            && self.calls_for_user().all(|call| call.has_reply() || self.words_of(call).is_some())
            && !self.may_need_more_calls(&message)
            && let Some(round) = request.rounds.last_mut()
        {
            // Given a specialist's answer, a small model repeats it and drops the rest.
            let shown: Vec<_> =
                self.calls_for_user().filter(|call| self.words_of(call).is_some()).map(|call| &call.id).collect();
            for step in &mut round.steps {
                step.content.0.retain(|part| !matches!(part, content::Part::Call(call) if shown.contains(&&call.id)));
            }
            let parts = self.parts(&message).0;
            let left = self.calls_for_user().zip(&parts).filter(|(call, _)| !shown.contains(&&call.id));
            round.message.set_text(left.map(|(_, part)| part.words).collect::<Vec<_>>().join("; "));
            prompt::for_wording(request);
        }
    }

    /// The request and the write that it orders, if the model's first call went round that write: it put the
    /// request to the user, or only tried the write's details in a read.
    fn write_avoided<'a>(&'a self, message: &'a str) -> Option<(&'a str, &'a ToolSpec)> {
        let call = self.open().calls.first()?;
        let result = self.state.result_of(call)?;
        let words = *clauses::requests(message.split(OWN_WORDS).next()?).first()?;
        let write = plain_write(&Router::new(&self.setting.catalog.tools), words)?;
        let is_avoided = match (&call.job, call.sent) {
            // If the read found it impossible, the write's own check will say so.
            (Some(Job::Tool { arguments, .. }), Some((Risk::ReadOnly, _))) => {
                write.preview.is_some()
                    && result.status.went_well()
                    && write.required().filter(|name| arguments.get(name).is_some()).count() > 1
            }
            _ => result.content.text() == OWN_REQUEST,
        };
        is_avoided.then_some((words, write))
    }

    /// One call for each part is too few for "VNM and FPT", after a lookup, or if a part hides a second request.
    fn may_need_more_calls(&self, message: &str) -> bool {
        let (parts, is_follow_up) = self.parts(message);
        let router = Router::new(&self.setting.catalog.tools);
        let is_called = |tool: &ToolSpec| step::calls(self.state.latest_steps()).any(|call| call.name == tool.name);
        let is_short = |(call, part): (&Call, &Part)| {
            let mut rest = clauses(part.words).skip_while(|clause| !is_request(clause)).skip(1);
            match &call.job {
                Some(Job::Tool { tool, .. }) => has_any(&spaced(tool), LOOKUPS) || rest.next().is_some(),
                _ => rest.any(|clause| router.route(clause).is_some_and(|tool| !is_called(tool))),
            }
        };
        !is_follow_up && self.calls_for_user().zip(&parts).any(is_short)
    }

    /// The parts to choose a tool for, and whether the message only follows up on what the turn before left open.
    pub(super) fn parts<'a>(&'a self, message: &'a str) -> (Vec<Part<'a>>, bool) {
        if message.is_empty() || is_plain_yes(message) || clauses::is_refusal(message) {
            return Default::default();
        }
        let (requests, waiting) = (clauses::requests(message), self.left_open());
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
        let mut earlier = self.state.exchanges.iter().rev().skip(1).take(looks_back);
        let last = earlier.find(|exchange| step::calls(&exchange.steps).next().is_some());
        let has_stopped = |call: &&ToolCall| {
            matches!(call.status(), Some(Status::Question | Status::Awaiting))
                || call.result.as_ref().is_some_and(|result| result.content.text() == NO_DAY)
        };
        let calls = last.iter().flat_map(|exchange| step::calls(&exchange.steps)).filter(has_stopped);
        let mut tools: Vec<_> = calls.filter_map(|call| self.setting.catalog.resolve(&call.name)).collect();
        tools.dedup_by_key(|tool| &tool.name);
        tools
    }

    /// Whether the cards and the specialists' own words answer the whole message.
    pub(super) fn has_the_words(&self) -> bool {
        if !self.conduct().guided {
            return false;
        }
        let (turn, message) = (self.open(), self.message());
        let has_detour = turn.calls.len() > 1 && self.write_avoided(&message).is_some();
        let calls: Vec<_> = self.calls_for_user().skip(has_detour.into()).collect();
        if calls.is_empty() {
            // All that was sent is a no to a specialist's card.
            return !turn.calls.is_empty() && (message.is_empty() || is_plain_refusal(&message));
        }
        // The agent that called has a model of its own to word the answer.
        let is_card = |call: &Call| {
            turn.ticket.request.caller == Caller::Relay && call.sent.is_none() && call.has_status(Status::Awaiting)
        };
        calls.iter().all(|call| is_card(call) || self.words_of(call).is_some())
            && calls.len() >= self.parts(&message).0.len()
            && !self.may_need_more_calls(&message)
    }

    /// The specialists' answers that `reply` leaves out, each under its name if it does not stand alone.
    pub(super) fn dropped_answers(&self, reply: &str) -> Vec<String> {
        if !self.conduct().guided {
            return Vec::new();
        }
        let said = terms(reply);
        let is_dropped = |answer: &str| {
            let wanted = terms(answer);
            reply.is_empty() && !answer.is_empty()
                || 2 * wanted.iter().filter(|term| said.contains(term)).count() < wanted.len()
        };
        let answers =
            self.calls_for_user().filter_map(|call| Some((call.job.as_ref()?.target(), self.words_of(call)?)));
        let dropped: Vec<_> = answers.filter(|(_, answer)| is_dropped(answer)).collect();
        match dropped.as_slice() {
            [(_, answer)] if reply.is_empty() => vec![answer.to_string()],
            _ if self.setting.profile.page.is_for_guests => {
                dropped.iter().map(|(_, answer)| answer.to_string()).collect()
            }
            _ => dropped.iter().map(|(agent, answer)| format!("### {}\n\n{answer}", title(agent))).collect(),
        }
    }

    /// All but the passing on of a no.
    fn calls_for_user(&self) -> impl Iterator<Item = &Call> {
        self.open().calls.iter().filter(|call| !matches!(call.job, Some(Job::Decide { approve: false, .. })))
    }

    /// The answer of an agent with the approval extension, which writes for users and checks its own claims.
    fn words_of(&self, call: &Call) -> Option<Cow<'_, str>> {
        let relays = matches!((&call.job, call.sent), (Some(Job::Decide { .. }), _) | (_, Some((Risk::AsksFirst, _))));
        let result = self
            .state
            .result_of(call)
            .filter(|result| relays && result.status.went_well() && result.status != Status::Running)?;
        Some(result.content.text())
    }
}

/// The write that `request` orders by its verb and with a day, if it needs no id that would have to be looked up.
fn plain_write<'a>(router: &Router<'a>, request: &str) -> Option<&'a ToolSpec> {
    let order = clauses(request).find(|clause| is_request(clause))?;
    let tool = router.route(order).filter(|tool| matches!(tool.target, Target::Tool { gated: true, .. }))?;
    let verb = stem(words(&fold(&tool.description)).next()?);
    let is_ordered = words(&fold(order)).take(3).any(|word| stem(word) == verb);
    let is_complete =
        dates::speaks_of_a_day(&fold(request)) && !tool.required().any(|name| has_any(&spaced(name), "id"));
    (is_ordered && is_complete).then_some(tool)
}
