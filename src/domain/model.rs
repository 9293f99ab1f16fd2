//! What is asked of the model, and how that can fail.

use std::{sync::Arc, time::Duration};

use jiff::ZonedDateTime;

use super::{
    catalog::Catalog,
    history::{Message, Step},
    ids::UserId,
    language::Language,
};

#[derive(Clone)]
pub struct ModelRequest {
    pub system: String,
    pub summary: Option<String>,
    pub history: Vec<Message>,
    pub purpose: Purpose,
}

#[derive(Clone)]
pub enum Purpose {
    Converse(Situation),
    Summarise,
    Extract,
}

/// What the system prompt says in words, for a model that reads no prose.
#[derive(Clone)]
pub struct Situation {
    pub catalog: Arc<Catalog>,
    pub now: ZonedDateTime,
    pub language: Language,
    pub recalled: Vec<String>,
    /// Never sent to a language model.
    pub user: UserId,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Completion {
    pub step: Step,
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}

/// The texts are for the log.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// A connection error, 429 or 5xx.
    #[error("the model is unavailable: {cause}")]
    Unavailable { cause: String, retry_after: Option<Duration> },
    #[error("the prompt is too long for the model; lower CONTEXT_TOKENS")]
    Overflow,
    #[error("the model's reply was empty")]
    Empty,
    #[error("the model wrote a tool call as text, so its server did not parse it; for llama-server pass --jinja")]
    UnparsedCall,
    #[error("the model failed: {0}")]
    Failed(String),
}

impl ModelRequest {
    /// A request with no tools and one message.
    pub fn single(purpose: Purpose, system: &str, text: String) -> Self {
        Self { system: system.to_owned(), summary: None, history: vec![Message::User(text)], purpose }
    }
}
