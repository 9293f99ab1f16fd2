//! From one request and its tool to a call, or to a question.

use serde_json::{Value, json};

use super::{ABOUT, Planner, is_same};
use crate::{
    adapters::offline::{
        arguments::{Known, not_understood, properties},
        choosing::{ACTIONS, id_argument, is_agent, lister, matching, writes},
        details::{Details, Role},
        draft::{Draft, call},
        facts,
        parts::{Kind, clauses},
        present::Remark,
    },
    domain::{
        catalog::ToolSpec,
        content::Status,
        request::LONGEST_MESSAGE,
        text::{clip, has_any, lower, spaced},
    },
};

/// In a request to change something, what follows the last of these is the new.
const TOWARDS: [&str; 5] = [" to ", " make it ", " sang ", " thành ", " qua "];

impl<'a> Planner<'a> {
    pub(super) fn prepare(&mut self, mut draft: Draft<'a>, request: &str) {
        let tool = draft.tool;
        if is_agent(tool) {
            return self.delegate(tool, request);
        }
        let request = &self.only_asking(request);
        draft.said = clip(&format!("{request} {}", draft.said), LONGEST_MESSAGE).trim().to_owned();
        let (identifying, new) = self.split_change(&draft, request);
        let (which, mut details) = (self.details(identifying, &draft.said), self.details(new, &draft.said));
        details.mentions.extend(which.mentions.iter().filter(|mention| mention.role == Role::Id).cloned());
        details.rest += &format!(" {}", which.rest);
        let is_exact = writes(tool) || properties(tool).any(|(name, _)| Role::of(name) == Some(Role::Time));
        let left_over = not_understood(tool, request, &details, !writes(tool));
        match left_over.is_empty() {
            false if is_exact => return self.plan.remarks.push(Remark::NotUnderstood(left_over)),
            false => self.plan.remarks.push(Remark::LeftOut(left_over)),
            true => {}
        }
        let known = Known { facts: &self.known, situation: self.situation };
        let filling = known.fill(tool, request, &details, draft.arguments);
        // An optional argument that was unclear is still wanted.
        let still_unclear = draft
            .missing
            .iter()
            .filter(|name| !filling.arguments.contains_key(*name) && !filling.missing.contains(name));
        draft.missing = filling.missing.iter().chain(still_unclear).cloned().collect();
        draft.arguments = filling.arguments;
        if self.find_id(&mut draft, &which) {
            self.send_or_ask(draft);
        }
    }

    /// Without what the user said of themselves, which has been noted, and without "keep B" after "cancel A".
    fn only_asking(&self, request: &str) -> String {
        let ids =
            |text: &str| self.details(text, "").mentions.iter().filter(|mention| mention.role == Role::Id).count();
        let asking = clauses(request).into_iter().filter(|clause| match clause.kind {
            Kind::Exception => !(1..ids(request)).contains(&ids(clause.quote(request))),
            kind => matches!(kind, Kind::Request | Kind::Other),
        });
        asking.map(|clause| clause.quote(request)).collect::<Vec<_>>().join(", ")
    }

    /// The words that say which thing is meant, and those that give arguments.
    fn split_change<'r>(&self, draft: &Draft, request: &'r str) -> (&'r str, &'r str) {
        let Some(id) = id_argument(draft.tool).filter(|id| !draft.arguments.contains_key(*id)) else {
            return ("", request);
        };
        let takes_news = properties(draft.tool).any(|(name, _)| name != id && Role::of(name).is_some());
        let padded = lower(&format!(" {request}"));
        let turn =
            TOWARDS.iter().filter_map(|word| padded.rfind(word)).max().filter(|_| padded.len() == request.len() + 1);
        match turn.filter(|turn| takes_news && draft.missing.is_empty() && request.is_char_boundary(*turn)) {
            // "Change it to 6" is read whole.
            Some(turn) if self.details(&request[..turn], "").mentions.is_empty() => ("", request),
            Some(turn) => request.split_at(turn),
            None => (request, ""),
        }
    }

    /// Looks a missing id up among the user's things. False while that has not given exactly one.
    fn find_id(&mut self, draft: &mut Draft<'a>, which: &Details) -> bool {
        let id = id_argument(draft.tool).filter(|id| !draft.arguments.contains_key(*id));
        let Some((id, lister)) = id.zip(lister(&self.situation.catalog, draft.tool)) else { return true };
        self.plan.calls.push(call(&lister.name, json!({})));
        let listed = self.made.iter().find(|made| made.name == lister.name).and_then(|made| made.result.as_ref());
        let Some(listing) = listed.and_then(|result| serde_json::from_str::<Value>(&result.content.text()).ok()) else {
            return false;
        };
        match matching(&listing, which)[..] {
            [row] => {
                draft.missing.retain(|name| name != id);
                draft.arguments.insert(id.to_owned(), row["id"].clone());
                self.plan.unshown.push(lister.name.clone());
                true
            }
            _ if matching(&listing, &Details::default()).is_empty() => false,
            _ => {
                self.plan.remarks.push(Remark::WhichOne);
                self.plan.open = Some(draft.clone());
                false
            }
        }
    }

    fn send_or_ask(&mut self, draft: Draft<'a>) {
        let is_new_value = |name: &String| Role::of(name).is_some_and(|role| role != Role::Id);
        let changes_nothing = id_argument(draft.tool).is_some()
            && writes(draft.tool)
            && properties(draft.tool).any(|(name, _)| is_new_value(name))
            && !draft.arguments.keys().any(is_new_value);
        let wanted = call(&draft.tool.name, draft.arguments.clone().into());
        let was_refused = self.made.iter().any(|made| is_same(made, &wanted) && made.status() == Some(Status::Failed));
        let remark = match () {
            () if !draft.missing.is_empty() => Remark::Missing(draft.tool, draft.missing.clone()),
            () if changes_nothing => Remark::WhatChange,
            () if was_refused && draft.arguments.keys().any(|name| Role::of(name) == Some(Role::Time)) => {
                Remark::WhatInstead
            }
            () => return self.plan.calls.push(wanted),
        };
        self.plan.remarks.push(remark);
        self.plan.open = Some(draft);
    }

    pub(super) fn delegate(&mut self, agent: &ToolSpec, request: &str) {
        // What is known changes as facts are forgotten, but the agent is asked once.
        if self.made.iter().any(|made| made.name == agent.name) {
            return;
        }
        let is_told = |fact: &&String| {
            self.situation.pinned.contains(fact) || self.plan.noted.contains(fact) || facts::own_name(fact).is_some()
        };
        let told: Vec<_> = self.known.iter().filter(is_told).map(String::as_str).collect();
        let about = if told.is_empty() { "" } else { self.situation.language.pick(ABOUT[0], ABOUT[1]) };
        let mut arguments =
            json!({ "request": clip(&format!("{request}{about}{}", told.join("; ")), LONGEST_MESSAGE) });
        if agent.parameters["properties"].get("changes_something").is_some() {
            arguments["changes_something"] = has_any(&spaced(request), ACTIONS).into();
        }
        self.plan.calls.push(call(&agent.name, arguments));
    }
}
