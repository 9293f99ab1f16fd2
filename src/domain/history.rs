//! What the model is shown of a conversation, and how it is kept within a budget.
//!
//! Invariant: a result is stored inside its call, so no cut can part them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text::{estimate_tokens, truncate};

const MESSAGES_KEPT: usize = 12;
const TOKENS_PER_MESSAGE: usize = 8;
/// Of a result, once the model has said that the prompt is too long.
const SHORTENED_RESULT: usize = 1_500;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    Assistant(Step),
}

/// One reply of the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// `None` when the model wrote something that is not a JSON object.
    pub arguments: Option<Value>,
    /// The provider's own data, such as a thought signature, to be sent back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    /// The field that it came in, and must go back in.
    pub field: String,
    pub text: String,
}

impl Step {
    pub fn saying(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Message {
    pub fn calls(&self) -> &[ToolCall] {
        match self {
            Self::User(_) => &[],
            Self::Assistant(step) => &step.calls,
        }
    }

    pub fn user_text(&self) -> Option<&str> {
        match self {
            Self::User(text) => Some(text),
            Self::Assistant(_) => None,
        }
    }

    fn tokens(&self) -> usize {
        let Self::Assistant(step) = self else {
            return TOKENS_PER_MESSAGE + self.user_text().map_or(0, estimate_tokens);
        };
        let of_call = |call: &ToolCall| {
            2 * TOKENS_PER_MESSAGE
                + call.arguments.as_ref().map_or(0, value_tokens)
                + call.result.as_deref().map_or(0, estimate_tokens)
        };
        let reasoning = step.reasoning.as_ref().map_or(0, |reasoning| estimate_tokens(&reasoning.text));
        TOKENS_PER_MESSAGE + estimate_tokens(&step.text) + reasoning + step.calls.iter().map(of_call).sum::<usize>()
    }
}

fn value_tokens(value: &Value) -> usize {
    match value {
        Value::String(text) => estimate_tokens(text),
        Value::Array(items) => items.iter().map(value_tokens).sum(),
        Value::Object(fields) => fields.iter().map(|(key, value)| estimate_tokens(key) + value_tokens(value)).sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 1,
    }
}

pub fn tokens(history: &[Message]) -> usize {
    history.iter().map(Message::tokens).sum()
}

/// Where each turn starts, latest first.
fn turn_starts(history: &[Message]) -> impl Iterator<Item = usize> {
    (0..history.len()).rev().filter(|index| history[*index].user_text().is_some())
}

/// How many leading messages to summarise: whole turns, leaving at least the last twelve messages.
pub fn due_for_summary(history: &[Message], budget: usize) -> Option<usize> {
    if tokens(history) <= budget {
        return None;
    }
    let sent_as = |kept: &[Message]| kept.iter().map(|message| 1 + message.calls().len()).sum::<usize>();
    turn_starts(history).find(|start| sent_as(&history[*start..]) >= MESSAGES_KEPT).filter(|start| *start > 0)
}

/// The latest whole turns that fit in `budget`, and always the current one.
pub fn window(history: &[Message], budget: usize) -> &[Message] {
    let (mut start, mut used) = (history.len(), 0);
    for earlier in turn_starts(history) {
        used += tokens(&history[earlier..start]);
        if used > budget && start < history.len() {
            return &history[start..];
        }
        start = earlier;
    }
    history
}

/// At most half of `history` where it has several turns, with long results cut.
pub fn shortened(history: &[Message]) -> Vec<Message> {
    let mut kept = window(history, tokens(history) / 2).to_vec();
    for message in &mut kept {
        let Message::Assistant(step) = message else { continue };
        for result in step.calls.iter_mut().filter_map(|call| call.result.as_mut()) {
            *result = truncate(result, SHORTENED_RESULT);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each turn is sent as five messages.
    fn turns(count: usize) -> Vec<Message> {
        let call = ToolCall { result: Some("r".repeat(4_000)), ..ToolCall::default() };
        let asking = Step { calls: vec![call.clone(), call], ..Step::default() };
        let turn = [Message::User("q".into()), Message::Assistant(asking), Message::Assistant(Step::saying("a"))];
        turn.iter().cycle().take(count * 3).cloned().collect()
    }

    #[test]
    fn a_summary_leaves_whole_turns_of_at_least_twelve_messages() {
        assert_eq!(due_for_summary(&turns(10), 16_000), Some(21));
        assert_eq!(due_for_summary(&turns(10), 100_000), None);
        assert_eq!(due_for_summary(&turns(3), 10), None);
    }

    #[test]
    fn the_window_keeps_the_current_turn_whatever_it_costs() {
        assert_eq!(window(&turns(4), 1).len(), 3);
        assert_eq!(window(&turns(4), 4_500).len(), 6);
        assert!(tokens(&shortened(&turns(1))) < tokens(&turns(1)) / 2);
    }
}
