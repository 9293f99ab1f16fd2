//! What earlier turns left open, which the next message may complete or change.

use serde_json::{Map, Value, json};

use crate::domain::{
    catalog::{ASK_USER, Target, ToolSpec},
    content::{Status, ToolCall},
    model::{Round, Situation},
    step,
};

#[derive(Clone)]
pub struct Draft<'a> {
    pub tool: &'a ToolSpec,
    pub arguments: Map<String, Value>,
    /// The arguments that the user was asked for.
    pub missing: Vec<String>,
    /// The request so far, which may tell whether an hour is in the evening.
    pub said: String,
}

pub fn call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { name: name.to_owned(), arguments: Some(arguments), ..ToolCall::default() }
}

impl<'a> Draft<'a> {
    pub fn new(tool: &'a ToolSpec) -> Self {
        Self { tool, arguments: Map::new(), missing: Vec::new(), said: String::new() }
    }

    /// The draft rides on the question, since the journal is all that the next turn has.
    pub fn asking(&self, question: &str) -> ToolCall {
        let Self { tool, arguments, missing, said } = self;
        call(
            ASK_USER,
            json!({ "question": question, "tool": tool.name, "arguments": arguments, "missing": missing, "said": said }),
        )
    }

    fn of(call: &ToolCall, situation: &'a Situation) -> Option<Self> {
        let given = call.arguments.as_ref()?;
        if call.name != ASK_USER {
            return Some(Self {
                arguments: given.as_object()?.clone(),
                ..Self::new(situation.catalog.find(&call.name)?)
            });
        }
        Some(Self {
            tool: situation.catalog.find(given["tool"].as_str()?)?,
            arguments: given["arguments"].as_object()?.clone(),
            missing: serde_json::from_value(given["missing"].clone()).ok()?,
            said: given["said"].as_str()?.to_owned(),
        })
    }

    /// That of the last turn that called anything, or else that of a card that still waits.
    pub fn left_open(earlier: &[Round], situation: &'a Situation) -> Option<Self> {
        let is_open = |call: &&ToolCall| {
            call.name == ASK_USER || matches!(call.status(), Some(Status::Awaiting | Status::Question))
        };
        let waiting = || calls(earlier).find(|call| situation.had_cards && call.status() == Some(Status::Awaiting));
        Self::of(last_calls(earlier).find(is_open).or_else(waiting)?, situation)
    }

    /// The last agent or tool that was called, whatever came of it.
    pub fn last_called(earlier: &[Round], situation: &'a Situation) -> Option<Self> {
        let is_outside = |draft: &Self| matches!(draft.tool.target, Target::Agent { .. } | Target::Tool { .. });
        last_calls(earlier).filter_map(|call| Self::of(call, situation)).find(is_outside)
    }

    pub fn last_unknown(earlier: &[Round], situation: &'a Situation) -> Option<Self> {
        Self::of(calls(earlier).find(|call| call.status() == Some(Status::Unknown))?, situation)
    }
}

/// Latest first.
fn calls(rounds: &[Round]) -> impl Iterator<Item = &ToolCall> {
    rounds.iter().rev().flat_map(|round| step::calls(&round.steps).rev())
}

fn last_calls(rounds: &[Round]) -> impl Iterator<Item = &ToolCall> {
    let last = rounds.iter().rposition(|round| step::calls(&round.steps).next().is_some());
    calls(last.map_or(&[], |last| &rounds[last..=last]))
}
