//! A message that answers or changes what came before it.

use serde_json::{Value, json};

use super::{CHANGES, Planner, split_about};
use crate::{
    adapters::offline::{
        arguments::{is_filler, not_understood},
        choosing::{id_argument, is_agent, lister, route, writes},
        details::{Details, Role, bare_number},
        draft::{Draft, call},
        facts,
        present::Remark,
    },
    domain::{
        catalog::{Target, ToolSpec},
        memory::needs::is_safety_need,
        model::Round,
        text::{has_any, spaced},
    },
};

pub(super) fn ends_in_question(round: &Round) -> bool {
    round.steps.last().is_some_and(|step| step.text().ends_with('?'))
}

impl Planner<'_> {
    pub(super) fn look_into_unknown(&mut self, message: &str) {
        let tool = Draft::last_unknown(self.earlier, self.situation)
            .or_else(|| Draft::last_called(self.earlier, self.situation));
        match tool.map(|draft| (draft.tool, lister(&self.situation.catalog, draft.tool))) {
            Some((agent, _)) if is_agent(agent) => self.delegate(agent, message),
            Some((_, Some(lister))) => self.plan.calls.push(call(&lister.name, json!({}))),
            _ => self.plan.remarks.push(Remark::Beyond(message.to_owned())),
        }
    }

    /// Takes `text` as an answer or a change to what came before, if it can be that.
    /// `part` is the request that it is by itself, if any, with that request's tool.
    pub(super) fn follow_up(&mut self, text: &str, part: Option<Option<&ToolSpec>>) -> bool {
        let matches_nothing = part.is_none();
        let (details, is_change) = (self.details(text, text), has_any(&spaced(text), CHANGES));
        let tells_need = self.plan.noted.iter().any(|fact| is_safety_need(fact) || facts::own_name(fact).is_some());
        let has_detail = !details.mentions.is_empty() || bare_number(text).is_some();
        let open = Draft::left_open(self.earlier, self.situation);
        let Some(draft) = open
            .clone()
            .or_else(|| Draft::last_called(self.earlier, self.situation).filter(|_| has_detail || !is_filler(text)))
        else {
            return matches_nothing && self.answer_in_words(text);
        };
        if is_agent(draft.tool) {
            let was_asked = self.earlier.last().is_some_and(ends_in_question);
            let is_for_it =
                has_detail || open.is_some() && tells_need || was_asked && !self.plan.is_refusal && !text.is_empty();
            if matches_nothing && is_for_it {
                // An agent that was never sent the request does not know it.
                let is_unsent =
                    open.is_some() && matches!(draft.tool.target, Target::Agent { relays: false, .. }) && !was_asked;
                let before = split_about(draft.arguments.get("request").and_then(Value::as_str).unwrap_or_default()).0;
                let text = if text.is_empty() { &self.plan.noted.join(". ") } else { text };
                self.delegate(draft.tool, &if is_unsent { format!("{before}. {text}") } else { text.to_owned() });
            }
            return matches_nothing && is_for_it;
        }
        if open.is_none() {
            // What has been done is changed by the tool for that, and a lookup is run again.
            let changer = route(&self.router, "change").filter(|_| is_change && writes(draft.tool));
            let repeats_lookup =
                is_change && !writes(draft.tool) && part.flatten().is_some_and(|tool| tool.name == draft.tool.name);
            return match changer {
                _ if !matches_nothing && !repeats_lookup => false,
                None if writes(draft.tool) || !has_detail => self.answer_in_words(text),
                _ => {
                    self.prepare(changer.map_or(draft, Draft::new), text);
                    true
                }
            };
        }
        let is_side_question =
            text.contains('?') && part.flatten().is_some_and(|tool| !writes(tool) && tool.name != draft.tool.name);
        if is_side_question {
            return false;
        }
        let text = self.spelt_out(text, &draft);
        if let Some(number) = bare_number(&text).filter(|_| self.details(&text, "").mentions.is_empty()) {
            self.plan.remarks.push(Remark::WhatNumber(number));
            self.plan.open = Some(draft);
            return true;
        }
        let details = self.details(&text, &format!("{} {text}", draft.said));
        let has_news = !details.mentions.is_empty() || tells_need;
        let is_whole = not_understood(draft.tool, &text, &self.without_identifiers(&draft, details), false).is_empty();
        let is_for_it = has_news && (is_whole || matches_nothing)
            || matches_nothing && !draft.missing.is_empty() && !self.plan.is_refusal && !is_filler(&text);
        if is_for_it {
            self.prepare(draft, &text);
        }
        is_for_it
    }

    /// With no `ask_user`, a question is only text, so its request is read again with the answer.
    fn answer_in_words(&mut self, answer: &str) -> bool {
        let asking = self.earlier.iter().rev().take_while(|round| ends_in_question(round)).take(4);
        let mut said: Vec<_> = asking.map(|round| split_about(&round.message.text()).0.to_owned()).collect();
        said.reverse();
        let tool = said.first().and_then(|request| route(&self.router, request)).filter(|_| !is_filler(answer));
        tool.into_iter().for_each(|tool| self.prepare(Draft::new(tool), &format!("{}. {answer}", said.join(". "))));
        tool.is_some()
    }

    /// A bare "4" or "pm" is about what was asked.
    fn spelt_out(&self, text: &str, draft: &Draft) -> String {
        let asked: Vec<_> = draft.missing.iter().filter_map(|name| Role::of(name)).collect();
        let earlier = self.details(&draft.said, "");
        let hour = earlier.mentions.iter().rfind(|mention| mention.role == Role::Time && asked.contains(&Role::Time));
        match (bare_number(text), hour) {
            (Some(number), _) if asked.contains(&Role::Party) && !asked.contains(&Role::Time) => {
                format!("for {number}")
            }
            (Some(number), _) if asked == [Role::Time] => format!("at {number}"),
            (None, Some(hour))
                if has_any(&spaced(text), "pm|evening|night|dinner|toi|chieu")
                    && self.details(text, "").mentions.is_empty() =>
            {
                format!("{} {}", hour.words, self.situation.language.pick("evening", "buổi tối"))
            }
            _ => text.to_owned(),
        }
    }

    /// While it is open which thing is meant, details pick it and are no arguments.
    fn without_identifiers(&self, draft: &Draft, details: Details) -> Details {
        let is_open = id_argument(draft.tool).is_some_and(|id| !draft.arguments.contains_key(id));
        Details {
            mentions: details.mentions.into_iter().filter(|mention| !is_open || mention.role == Role::Id).collect(),
            ..details
        }
    }
}
