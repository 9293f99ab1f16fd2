//! One of `[[rules]]`, as written.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde::Deserialize;

use super::condition::When;
use crate::domain::{
    approval::{TIME, USER},
    ids::LONGEST_ID,
    rules::{Rule, Then},
    text::one_line,
};

const LONGEST_WAIT: Duration = Duration::from_hours(366 * 24);

#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub struct RuleEntry(pub Rule);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    tool: String,
    when: Option<When>,
    then: Then,
    approver: Option<String>,
    expires: Option<Wait>,
}

impl TryFrom<Written> for RuleEntry {
    type Error = &'static str;

    fn try_from(Written { tool, when, then, approver, expires }: Written) -> Result<Self, Self::Error> {
        let is_role =
            |role: &String| !role.is_empty() && role != USER && role != TIME && *role == one_line(role, LONGEST_ID);
        if tool.trim().is_empty() {
            return Err("`tool` must name a tool or an agent");
        }
        if then != Then::Ask && (approver.is_some() || expires.is_some()) {
            return Err("`approver` and `expires` need then = \"ask\"");
        }
        if !approver.iter().all(is_role) {
            return Err("`approver` must be a role other than `user` or `time`; leave it out to ask only the user");
        }
        let (condition, expires) = (when.map(|when| when.0), expires.map(|wait| wait.0));
        Ok(Self(Rule { number: 0, tool: tool.trim().to_owned(), condition, then, approver, expires }))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Wait(pub Duration);

impl TryFrom<String> for Wait {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let wait = length.ok().and_then(|length| Duration::try_from(length).ok());
        let wait = wait.filter(|wait| !wait.is_zero() && *wait <= LONGEST_WAIT);
        wait.map(Self).ok_or("must be a time of up to 366 days, such as 20s, 30m, 48h or 7d")
    }
}
