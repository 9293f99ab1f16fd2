//! One reply of the model.

use std::borrow::Cow;

use jiff::Timestamp;

use super::content::{Content, Part, Reasoning, ToolCall};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Step {
    pub content: Content,
    pub finish: Finish,
    /// `None` if no finished model call stands behind it, or none was recorded.
    pub generation: Option<Box<Generation>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Finish {
    #[default]
    Complete,
    /// The model reached its limit before the end.
    Truncated,
    /// The turn was stopped while the model wrote.
    Stopped,
}

/// The model call that wrote a step.
#[derive(Debug, Clone, PartialEq)]
pub struct Generation {
    pub model: String,
    pub usage: Option<Usage>,
    /// In the provider's own word.
    pub finish_reason: Option<String>,
    pub started_at: Timestamp,
    pub elapsed_ms: u64,
    pub prompt_hash: String,
    pub tools_hash: String,
    /// It takes no images, and was sent none.
    pub is_blind: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    /// Of `input`.
    pub cached: u64,
    /// Of `input`: what a provider put into its cache, and charges more for.
    pub stored: u64,
    pub output: u64,
}

impl Step {
    pub fn new(reasoning: Option<Reasoning>, text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        let calls = calls.into_iter().map(|call| Part::Call(call.into()));
        let parts = reasoning.map(Part::Reasoning).into_iter().chain(Content::from(text).0).chain(calls);
        Self { content: Content(parts.collect()), ..Self::default() }
    }

    pub fn saying(text: impl Into<String>) -> Self {
        Self::new(None, text, Vec::new())
    }

    pub fn text(&self) -> Cow<'_, str> {
        self.content.text()
    }

    pub fn is_answer(&self) -> bool {
        !self.content.has_calls()
    }
}

pub fn calls(steps: &[Step]) -> impl DoubleEndedIterator<Item = &ToolCall> {
    steps.iter().flat_map(|step| step.content.calls())
}

pub fn calls_mut(steps: &mut [Step]) -> impl DoubleEndedIterator<Item = &mut ToolCall> {
    steps.iter_mut().flat_map(|step| step.content.calls_mut())
}
