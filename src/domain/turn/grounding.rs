//! Holds a guided agent's arguments to what the user has plainly said.

use jiff::{Timestamp, ToSpan, civil::Date};
use serde_json::Value;

use super::Turn;
use crate::domain::{
    clauses::{clauses, is_request},
    content::ToolResult,
    dates,
    memory::{LONGEST_SAVED_FACT, is_safety_need, terms::terms},
    text::{clip, fold, has_any, spaced},
};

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
