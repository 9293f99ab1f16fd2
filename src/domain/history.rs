//! What the model is shown of a conversation.
//!
//! Invariant: a result is stored inside its call, so no cut can part them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text::estimate_tokens;

const TOKENS_PER_MESSAGE: usize = 8;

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
    /// The model reached its limit before the end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    /// The field that it came in, and must go back in.
    pub field: String,
    pub text: String,
    /// Signed or encrypted blocks, which go back as they came.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Value>,
}

/// What the engine knows about one of the user's messages.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Aside {
    pub at: Option<Timestamp>,
    /// What has become of earlier calls. It is told here, so that their results never change.
    pub updates: Vec<String>,
    /// The facts that were recalled for it, if they are few enough to stay with it.
    pub facts: Vec<String>,
    /// The model failed on this turn, perhaps for something in it.
    pub failed: bool,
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

pub fn value_tokens(value: &Value) -> usize {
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

/// Each turn's messages, oldest first.
pub fn turns(history: &[Message]) -> impl DoubleEndedIterator<Item = &[Message]> {
    history.chunk_by(|_, next| next.user_text().is_none())
}

pub fn steps(history: &[Message]) -> impl DoubleEndedIterator<Item = &Step> {
    history.iter().filter_map(|message| match message {
        Message::Assistant(step) => Some(step),
        Message::User(_) => None,
    })
}

pub fn steps_mut(history: &mut [Message]) -> impl DoubleEndedIterator<Item = &mut Step> {
    history.iter_mut().filter_map(|message| match message {
        Message::Assistant(step) => Some(step),
        Message::User(_) => None,
    })
}
