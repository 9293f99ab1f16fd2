//! Holds a guided agent's arguments to what the user has plainly said.

use jiff::{Timestamp, ToSpan, civil::Date};
use serde_json::Value;

use super::Turn;
use crate::domain::{
    clauses::{clauses, is_request},
    content::{Status, ToolResult},
    dates,
    ids::AgentRef,
    memory::{identity::says, needs::is_medical},
    phrases::ABOUT_THE_USER,
    request::LONGEST_MESSAGE,
    step,
    text::{clip, fold, has_any, spaced, words},
};

const BOOKING: &str = "book|reserve|order|table|dat ban|dat cho|dat phong";
const MESSAGES_READ: usize = 4;
pub(super) const NO_DAY: &str = "not sent: the user has named no day. Ask them for the details that they left out.";
/// A read may well be about a day this far back.
const RECENT_DAYS: i64 = 31;
/// With one of these, a choice may be named only to rule it out.
const EXCLUSIONS: &str = "no|not|without|except|from|khong|tru|tu";

impl Turn {
    /// Fills in what the user has plainly said, and refuses a date that they never gave.
    pub(super) fn ground(
        &self,
        parameters: &Value,
        arguments: &mut Value,
        is_gated: bool,
        is_read: bool,
    ) -> Result<(), ToolResult> {
        if is_gated && parameters["properties"]["notes"]["type"] == "string" {
            self.add_needs(arguments);
        }
        if is_read {
            self.add_pinned_choices(parameters, arguments);
        }
        if is_gated {
            self.apply_lone_number(arguments);
        }
        if is_read && self.open().model_calls == 1 {
            self.check_choices(parameters, arguments);
        }
        let fields = arguments.as_object_mut().into_iter().flatten();
        let mut dates: Vec<_> = fields.filter(|(name, _)| parameters["properties"][name]["format"] == "date").collect();
        match dates.as_mut_slice() {
            [(_, date)] => self.check_date(date, is_gated),
            _ => Ok(()),
        }
    }

    /// If the request names just one of an argument's choices, and the model's is named nowhere, the first read is about that one.
    fn check_choices(&self, parameters: &Value, arguments: &mut Value) {
        let message = self.message();
        let request = clauses(&message).find(|clause| is_request(clause)).or(clauses(&message).next());
        let (request, message) = (spaced(request.unwrap_or_default()), spaced(&message));
        for (name, value) in arguments.as_object_mut().into_iter().flatten() {
            let choices = parameters["properties"][name]["enum"].as_array().into_iter().flatten();
            // Codes as short as "en" are also words.
            let is_named = |choice: &&Value| {
                choice.as_str().is_some_and(|choice| choice.len() > 3 && request.contains(&spaced(choice)))
            };
            if let [named] = choices.filter(is_named).collect::<Vec<_>>()[..]
                && !value.as_str().is_some_and(|given| message.contains(&spaced(given)))
                && !has_any(&request, EXCLUSIONS)
            {
                value.clone_from(named);
            }
        }
    }

    /// After a change that ends in a lone number, a small model proposes its last call again. If that has one count, the number is meant for it.
    fn apply_lone_number(&self, arguments: &mut Value) {
        let mut earlier =
            self.state.exchanges.iter().rev().skip(1).take(MESSAGES_READ).flat_map(|one| step::calls(&one.steps).rev());
        let is_repeat = earlier
            .next()
            .is_some_and(|last| last.status() == Some(Status::Awaiting) && last.arguments.as_ref() == Some(arguments));
        let message = fold(&self.message());
        let said: Vec<_> = words(&message)
            .filter(|word| !["people", "guests", "nguoi", "please", "instead", "nhe"].contains(word))
            .collect();
        let is_lone = said.iter().filter(|word| word.contains(char::is_numeric)).count() == 1
            && !message.contains('?')
            && !has_any(&spaced(&message), "at|luc");
        let number = said.last().filter(|_| is_lone).and_then(|word| word.parse::<u32>().ok());
        let mut counts: Vec<_> = arguments
            .as_object_mut()
            .into_iter()
            .flat_map(|fields| fields.values_mut())
            .filter(|value| value.is_u64())
            .collect();
        if let (true, Some(number), [count]) = (is_repeat, number, counts.as_mut_slice()) {
            **count = number.into();
        }
    }

    /// A choice that the model left out and a pinned fact names, such as a diet.
    fn add_pinned_choices(&self, parameters: &Value, arguments: &mut Value) {
        let facts = self
            .open()
            .pinned
            .iter()
            .map(|fact| spaced(fact))
            .filter(|fact| !has_any(fact, EXCLUSIONS) && !has_any(fact, "t"));
        let facts: Vec<_> = facts.filter(|fact| !is_medical(fact)).collect();
        let is_named = |choice: &&Value| {
            choice
                .as_str()
                .is_some_and(|choice| choice.len() > 3 && facts.iter().any(|fact| fact.contains(&spaced(choice))))
        };
        let (Some(properties), Some(fields)) = (parameters["properties"].as_object(), arguments.as_object_mut()) else {
            return;
        };
        for (name, schema) in properties {
            if let [named] = schema["enum"].as_array().into_iter().flatten().filter(is_named).collect::<Vec<_>>()[..] {
                fields.entry(name).or_insert(named.clone());
            }
        }
    }

    fn add_needs(&self, arguments: &mut Value) {
        let written = arguments["notes"].as_str().unwrap_or_default().trim();
        let needs = self.pinned_beyond(written);
        if !needs.is_empty() {
            arguments["notes"] = format!("{needs} {written}").trim_end().into();
        }
    }

    /// An agent of this process, which has no address, recalls them by itself.
    pub(super) fn with_needs(&self, agent: &AgentRef, request: String) -> String {
        let is_own =
            self.setting.profile.agents.iter().any(|policy| policy.label == agent.label && policy.address.is_empty());
        let needs = self.pinned_beyond(&request);
        match is_own || needs.is_empty() || !has_any(&spaced(&request), BOOKING) {
            true => request,
            false => clip(&format!("{request}{ABOUT_THE_USER}{needs}"), LONGEST_MESSAGE).to_owned(),
        }
    }

    /// The pinned facts that `text` does not say, as sentences.
    fn pinned_beyond(&self, text: &str) -> String {
        let unsaid = self.open().pinned.iter().filter(|fact| !says(text, fact));
        unsaid.map(|fact| format!("{}.", fact.trim_end_matches('.'))).collect::<Vec<_>>().join(" ")
    }

    /// Small models fall back on today's date, or on one from their training, whatever the user said.
    fn check_date(&self, date: &mut Value, is_gated: bool) -> Result<(), ToolResult> {
        let day_of = |at: Timestamp| at.to_zoned_datetime(self.setting.profile.timezone.clone()).date();
        let today = day_of(self.open().ticket.request.received_at);
        let given = date.as_str().and_then(|date| date.parse::<Date>().ok());
        let recent = today.saturating_sub(RECENT_DAYS.days())..today;
        if given.is_some_and(|given| given > today || !is_gated && recent.contains(&given)) {
            return Ok(());
        }
        // The latest message that names a day decides, counted from when it was sent.
        let mut latest = self.state.exchanges.iter().rev().take(MESSAGES_READ);
        match latest.find(|exchange| dates::speaks_of_a_day(&fold(&exchange.message()))) {
            Some(exchange) => {
                let named = dates::sole_day(&exchange.message(), exchange.at.map_or(today, day_of));
                named.into_iter().for_each(|(_, day)| *date = day.to_string().into());
            }
            None if is_gated && given == Some(today) => return Err(ToolResult::held_back(NO_DAY)),
            None => {}
        }
        Ok(())
    }
}
