//! What to do about the latest message: which calls to make, and what to say besides their results.

use serde_json::{Value, json};

use super::speech::pick;
use super::{
    arguments::Source,
    details, facts,
    parts::{Kind, clauses},
    present::{self, Plan},
};
use crate::domain::{
    catalog::{ASK_USER, Target, ToolSpec},
    content::{Status, ToolCall},
    dates,
    model::{Round, Situation},
    phrases::OWN_WORDS,
    routing::Router,
    step::{self, Step},
    text::{after_any, clip, has_any, spaced},
};

/// How one planner hands what it knows of the user to the next.
const ABOUT: [&str; 2] = ["\n\nAbout me: ", "\n\nVề tôi: "];
const LONGEST_REQUEST: usize = 3_000;
const LONGEST_ABOUT: usize = 900;

struct Planner<'a> {
    situation: &'a Situation,
    router: Router<'a>,
    known: Vec<String>,
    plan: Plan,
}

pub fn next_step(rounds: &[Round], situation: &Situation) -> Step {
    let Some((current, earlier)) = rounds.split_last() else { return Step::default() };
    let made: Vec<_> = step::calls(&current.steps).collect();
    let router = Router::new(&situation.catalog.tools);
    let mut planner = Planner { situation, router, known: situation.recalled.clone(), plan: Plan::default() };
    planner.consider(&current.message.text(), earlier);

    let Planner { mut plan, router, .. } = planner;
    if made.is_empty()
        && plan.calls.is_empty()
        && !plan.missing.is_empty()
        && situation.catalog.find(ASK_USER).is_some()
    {
        plan.calls.push(call(ASK_USER, json!({ "question": present::question(&plan.missing, situation.language) })));
    }
    if made.is_empty() && !plan.calls.is_empty() {
        return Step::new(None, "", plan.calls);
    }
    Step::saying(present::answer(&made, &plan, &router, situation))
}

fn call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { name: name.to_owned(), arguments: Some(arguments), ..ToolCall::default() }
}

fn split_about(text: &str) -> (&str, &str) {
    let text = text.split_once(OWN_WORDS).map_or(text, |(request, _)| request);
    ABOUT.iter().find_map(|mark| text.split_once(mark)).unwrap_or((text, ""))
}

impl<'a> Planner<'a> {
    fn consider(&mut self, text: &str, earlier: &[Round]) {
        let (message, about) = split_about(text);
        self.learn(about.split("; ").filter(|fact| !fact.is_empty()));
        let folded = spaced(message);
        let forgets = after_any(&folded, "forget|please forget|quen|hay quen")
            .filter(|_| self.situation.catalog.find("forget").is_some());
        if let Some(rest) = forgets {
            let fact = after_any(rest, "that|about|di|viec|rang").unwrap_or(rest).trim();
            return self.plan.calls.push(call("forget", json!({ "fact": clip(fact, 400) })));
        }
        if has_any(&folded, "you remember|know about me|ban nho gi|biet gi ve") {
            self.plan.asks_for_memories = true;
            return;
        }
        let parts = self.split(message);
        if parts.is_empty() && !self.plan.is_refusal && self.plan.beyond.is_empty() {
            self.follow_up(message, earlier);
        }
        parts.into_iter().for_each(|(tool, request)| self.prepare(tool, request, message, Default::default()));
    }

    fn learn<'f>(&mut self, facts: impl Iterator<Item = &'f str>) {
        for fact in facts {
            self.known.retain(|known| known != fact);
            self.known.insert(0, fact.to_owned());
        }
    }

    /// The requests in a message, each with its tool. A clause that matches nothing is a detail of the one before.
    fn split<'m>(&mut self, message: &'m str) -> Vec<(&'a ToolSpec, &'m str)> {
        let mut parts: Vec<(Option<&ToolSpec>, std::ops::Range<usize>)> = Vec::new();
        let mut lead_in = None;
        for clause in clauses(message) {
            let text = message[clause.span.clone()].trim();
            let tool = self.router.route(text);
            match (clause.kind, tool, parts.last_mut()) {
                (Kind::Statement, ..) => self.plan.noted.push(text.to_owned()),
                (Kind::Refusal, ..) => self.plan.is_refusal = true,
                (Kind::Other, None, Some((_, span))) => span.end = clause.span.end,
                (Kind::Other, None, None) => lead_in = lead_in.or(Some(clause.span.start)),
                (_, Some(tool), Some((Some(last), span)))
                    if last.name == tool.name && (clause.kind == Kind::Other || is_agent(tool)) =>
                {
                    span.end = clause.span.end
                }
                _ => parts.push((tool, lead_in.take().unwrap_or(clause.span.start)..clause.span.end)),
            }
        }
        self.learn(self.plan.noted.clone().iter().map(String::as_str));
        let unmatched = parts.iter().filter(|(tool, _)| tool.is_none());
        self.plan.beyond.extend(unmatched.map(|(_, span)| message[span.clone()].trim().to_owned()));
        parts.into_iter().filter_map(|(tool, span)| Some((tool?, message[span].trim()))).collect()
    }

    /// A message that asks for nothing new may complete or change what the turn before left open.
    fn follow_up(&mut self, message: &str, earlier: &[Round]) {
        let Some(last) = earlier.last() else { return };
        let is_open = |call: &&ToolCall| matches!(call.status(), Some(Status::Awaiting | Status::Question));
        let open = step::calls(&last.steps).rfind(is_open);
        if let Some((tool, Some(Value::Object(arguments)))) =
            open.and_then(|call| Some((self.situation.catalog.find(&call.name)?, call.arguments.clone())))
        {
            let before = split_about(arguments.get("request").and_then(Value::as_str).unwrap_or_default()).0;
            let request = if is_agent(tool) { format!("{before}. {message}") } else { message.to_owned() };
            let has_detail =
                message.contains(|letter: char| letter.is_ascii_digit()) || details::party(message).is_some();
            let is_awaited = open.and_then(ToolCall::status) == Some(Status::Question);
            let names_more =
                dates::date(message, self.situation.now.date()).is_some() || details::name(message).is_some();
            if is_awaited || has_detail || names_more || self.plan.noted.iter().any(|fact| facts::is_need(fact)) {
                self.prepare(tool, &request, "", arguments);
            }
            return;
        }
        let asked = |round: &&Round| round.steps.last().is_some_and(|step| step.text().ends_with('?'));
        let asking = earlier.iter().rev().take_while(asked).take(4);
        let mut said: Vec<_> = asking.map(|round| split_about(&round.message.text()).0.to_owned()).collect();
        said.reverse();
        for (tool, request) in self.split(&said.join(". ")).into_iter().rev().take(1) {
            self.prepare(tool, &format!("{request}. {message}"), "", Default::default());
        }
    }

    fn prepare(&mut self, tool: &ToolSpec, request: &str, whole: &str, mut arguments: serde_json::Map<String, Value>) {
        let language = self.situation.language;
        let mut request = clip(request, LONGEST_REQUEST).to_owned();
        // The party is often named once, for all the parts.
        if let (None, Some(party)) = (details::party(&request), details::party(whole)) {
            request = format!(
                "{} {}",
                request.trim_end_matches(['?', '.']),
                pick(language, format!("for {party} people"), format!("cho {party} người"))
            );
        }
        if !is_agent(tool) {
            let missing =
                Source { request: &request, known: &self.known, situation: self.situation }.fill(tool, &mut arguments);
            self.plan.calls.extend(missing.is_empty().then(|| call(&tool.name, arguments.into())));
            return self.plan.missing.extend(missing);
        }
        let changes = has_any(
            &spaced(&request),
            "book|reserve|cancel|order|buy|pay|send|delete|change|dat ban|dat phong|dat ve|dat cho|huy|mua",
        );
        let told: Vec<_> = self
            .known
            .iter()
            .filter(|fact| facts::is_need(fact) || self.plan.noted.contains(fact) || details::name(fact).is_some())
            .cloned()
            .collect();
        if !told.is_empty() {
            request =
                format!("{request}{}{}", pick(language, ABOUT[0], ABOUT[1]), clip(&told.join("; "), LONGEST_ABOUT));
        }
        let mut arguments = json!({ "request": request });
        if tool.parameters["properties"].get("changes_something").is_some() {
            arguments["changes_something"] = changes.into();
        }
        self.plan.calls.push(call(&tool.name, arguments));
    }
}

fn is_agent(tool: &ToolSpec) -> bool {
    matches!(tool.target, Target::Agent { .. })
}
