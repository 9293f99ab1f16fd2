//! What to do about the latest message: which calls to make, and what to say besides their results.
//!
//! It keeps no state. Each step plans the whole turn again, and makes the calls that have not been made.

mod following;
mod preparing;

use serde_json::json;

use super::{
    arguments::is_filler,
    choosing::{ACTIONS, is_agent, route},
    details::{Details, Role},
    draft::{Draft, call},
    facts,
    parts::{Kind, clauses},
    present::{self, Plan, Remark},
};
use crate::domain::{
    catalog::{ASK_USER, ToolSpec},
    clauses::is_request,
    consent::is_plain_yes,
    content::ToolCall,
    memory::{
        identity::names,
        needs::{is_safety_need, may_end},
    },
    model::{Round, Situation},
    phrases::{ABOUT_THE_USER, OWN_WORDS},
    request::LONGEST_MESSAGE,
    routing::Router,
    step::{self, Step},
    text::{clip, has_any, spaced},
};

/// How one planner hands what it knows of the user to the next.
const ABOUT: [&str; 2] = [ABOUT_THE_USER, "\n\nVề tôi: "];
const CHANGES: &str = "actually|instead|make it|make that|change|move|rather|doi|doi lai|chuyen";
const THANKS: &str = "thanks|thank|cam on";
/// At a card, these call it off. They are not about what was booked before.
const CALLING_OFF: [&str; 6] = [" cancel ", " cancel it ", " cancel that ", " cancel this ", " huy ", " huy di "];

struct Planner<'a> {
    situation: &'a Situation,
    router: Router<'a>,
    earlier: &'a [Round],
    made: &'a [&'a ToolCall],
    known: Vec<String>,
    plan: Plan<'a>,
}

pub fn next_step(rounds: &[Round], situation: &Situation) -> Step {
    let Some((current, earlier)) = rounds.split_last() else { return Step::default() };
    let made: Vec<_> = step::calls(&current.steps).collect();
    let (router, known) = (Router::new(&situation.catalog.tools), situation.recalled.clone());
    let mut planner = Planner { situation, router, earlier, made: &made, known, plan: Plan::default() };
    if !situation.is_only_consent {
        planner.consider(&current.message.text());
    }
    let Planner { mut plan, router, .. } = planner;
    plan.calls.retain(|call| !made.iter().any(|made| is_same(made, call)));
    if !plan.calls.is_empty() {
        return Step::new(None, "", plan.calls);
    }
    let answer = present::answer(&made, &plan, &router, situation);
    match plan.open.filter(|_| situation.catalog.find(ASK_USER).is_some()) {
        Some(draft) => Step::new(None, "", vec![draft.asking(clip(&answer, LONGEST_MESSAGE))]),
        None => Step::saying(answer),
    }
}

fn is_same(one: &ToolCall, other: &ToolCall) -> bool {
    (&one.name, &one.arguments) == (&other.name, &other.arguments)
}

fn split_about(text: &str) -> (&str, &str) {
    let text = text.split_once(OWN_WORDS).map_or(text, |(request, _)| request);
    ABOUT.iter().find_map(|mark| text.split_once(mark)).unwrap_or((text, ""))
}

impl<'a> Planner<'a> {
    fn consider(&mut self, text: &str) {
        let (message, about) = split_about(text);
        about.split("; ").filter(|fact| !fact.is_empty()).for_each(|fact| self.learn(fact.to_owned()));
        let said = spaced(message);
        if has_any(&said, "do you remember|you know about me|ban nho gi|biet gi ve") {
            return self.plan.remarks.push(Remark::Memories);
        }
        if has_any(&said, "went through|go through|thuc hien chua") {
            return self.look_into_unknown(message);
        }
        if self.situation.had_cards && CALLING_OFF.contains(&said.replace(" please", "").as_str()) {
            self.plan.is_refusal = true;
            return;
        }
        let was_asked = self.situation.had_cards || self.earlier.last().is_some_and(following::ends_in_question);
        if is_plain_yes(message) && !was_asked && !is_request(message) && !has_any(&said, THANKS) {
            return self.plan.remarks.push(Remark::NothingWaits);
        }
        let (parts, rest) = self.split(message);
        let is_new_request = parts.iter().any(|(_, part)| is_request(part)) && !has_any(&said, CHANGES);
        if !is_new_request && parts.len() < 2 && self.follow_up(&rest, parts.first().map(|(tool, _)| *tool)) {
            return;
        }
        match parts.is_empty() {
            true if !is_filler(&rest) => self.plan.remarks.push(Remark::Beyond(rest)),
            true if has_any(&said, THANKS) && self.plan.noted.is_empty() => self.plan.remarks.push(Remark::Welcome),
            _ => {}
        }
        for (tool, part) in parts {
            match tool {
                Some(tool) => self.prepare(Draft::new(tool), &self.with_party(part, message)),
                None => self.plan.remarks.push(Remark::Beyond(part.to_owned())),
            }
        }
    }

    fn learn(&mut self, fact: String) {
        self.known.retain(|known| *known != fact && !(facts::contradict(known, &fact) && may_end(known, &fact)));
        self.known.insert(0, fact);
    }

    fn details(&self, text: &str, context: &str) -> Details {
        Details::read(text, context, self.situation.now.date())
    }

    /// The requests in a message, each with its tool, and all of it that is neither a fact nor a no.
    /// A clause that matches nothing is a detail of the one before.
    fn split<'m>(&mut self, message: &'m str) -> (Vec<(Option<&'a ToolSpec>, &'m str)>, String) {
        let mut parts: Vec<(Option<&ToolSpec>, std::ops::Range<usize>)> = Vec::new();
        let (mut lead_in, mut rest) = (None, Vec::new());
        let has_request = clauses(message).iter().any(|clause| {
            clause.kind != Kind::Statement
                && clause.kind != Kind::Forget
                && route(&self.router, clause.quote(message)).is_some()
        });
        for clause in clauses(message) {
            let text = clause.quote(message);
            // "And two children" is a detail of a booking, and no question about children.
            let is_detail = clause.kind == Kind::Other && !parts.is_empty();
            let tool = route(&self.router, text).filter(|tool| !(is_detail && super::choosing::searches(tool)));
            let is_in_request = matches!(clause.kind, Kind::Request | Kind::Other)
                || clause.kind == Kind::Exception && !rest.is_empty();
            rest.extend(is_in_request.then_some(text));
            match (clause.kind, tool, parts.last_mut()) {
                (Kind::Statement, ..) => {
                    self.learn(clause.fact(message));
                    self.plan.noted.push(clause.fact(message));
                }
                (Kind::Forget, ..) => self.forget(&clause.forgotten(message), has_request),
                (Kind::Refusal, ..) | (Kind::Exception, _, None) => self.plan.is_refusal = true,
                (Kind::Exception, _, Some((_, span))) | (Kind::Other, None, Some((_, span))) => {
                    span.end = clause.span.end
                }
                (Kind::Other, None, None) => lead_in = lead_in.or(Some(clause.span.start)),
                (_, Some(tool), Some((Some(last), span)))
                    if last.name == tool.name && (clause.kind == Kind::Other || is_agent(tool)) =>
                {
                    span.end = clause.span.end
                }
                _ => parts.push((tool, lead_in.take().unwrap_or(clause.span.start)..clause.span.end)),
            }
        }
        (parts.into_iter().map(|(tool, span)| (tool, message[span].trim())).collect(), rest.join(", "))
    }

    /// Beside a request, "forget the shrimp" is about the request and not about an allergy.
    fn forget(&mut self, words: &str, has_request: bool) {
        if self.made.iter().any(|call| call.name == "forget") {
            return;
        }
        let is_named = |fact: &&String| {
            names(words, fact)
                && may_end(fact, words)
                && (!has_request || is_safety_need(words) == is_safety_need(fact))
        };
        let named: Vec<_> = self.situation.recalled.iter().filter(is_named).collect();
        match named[..] {
            [fact] if self.situation.catalog.find("forget").is_some() => {
                self.known.retain(|known| known != fact);
                self.plan.calls.push(call("forget", json!({ "fact": fact })));
            }
            _ => self.plan.remarks.push(Remark::ForgotNothing),
        }
    }

    /// The party is often named once, for all the parts.
    fn with_party(&self, part: &str, whole: &str) -> String {
        let (own, all) = (self.details(part, part), self.details(whole, whole));
        match (own.get(Role::Party), all.get(Role::Party)) {
            (None, Some(Some(party))) if has_any(&spaced(part), ACTIONS) && own.get(Role::Date).is_some() => {
                let part = part.trim_end_matches(['?', '.']);
                self.situation.language.pick(format!("{part} for {party} people"), format!("{part} cho {party} người"))
            }
            _ => part.to_owned(),
        }
    }
}
