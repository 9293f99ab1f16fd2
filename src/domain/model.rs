//! What is asked of the model, and how that can fail.

use std::{sync::Arc, time::Duration};

use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    catalog::{Catalog, ToolSpec},
    history::{self, Message, Step},
    ids::UserId,
    language::Language,
    text::estimate_tokens,
};

#[derive(Debug, Clone)]
pub struct ModelRequest {
    pub system: String,
    pub summary: Option<String>,
    pub history: Vec<Message>,
    /// The engine's lines that follow each of the user's messages, in order.
    pub notes: Vec<String>,
    pub tools: Vec<Arc<ToolSpec>>,
    /// The JSON schema of the reply, for a server that can enforce one.
    pub reply_schema: Option<Value>,
    /// It was made smaller to fit the model's context.
    pub is_reduced: bool,
    pub purpose: Purpose,
}

#[derive(Debug, Clone)]
pub enum Purpose {
    Converse(Situation),
    Summarise,
    Extract,
}

/// What the prompt says in words, for a model that reads no prose.
#[derive(Debug, Clone)]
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

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}: {detail}", fault.describe())]
pub struct ModelError {
    pub fault: Fault,
    /// For the log.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// A rate limit or an overload, with the wait that the provider asked for.
    Busy(Option<Duration>),
    /// A connection error, or a gateway's.
    Unavailable,
    /// HTTP 500. Some servers also answer so to a request that they cannot read.
    ServerError,
    Silent,
    RefusedKey,
    Overflow,
    /// Something in this request was turned down, so another may pass.
    Refused,
    Empty,
    Other,
}

/// Why a turn failed, as clients are told.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    ModelBusy,
    ModelRefusedKey,
    ModelSilent,
    ModelFailed,
    Internal,
}

impl Fault {
    pub fn because(self, detail: impl Into<String>) -> ModelError {
        ModelError { fault: self, detail: detail.into() }
    }

    pub fn cause(self) -> Cause {
        match self {
            Self::Busy(_) => Cause::ModelBusy,
            Self::RefusedKey => Cause::ModelRefusedKey,
            Self::Silent => Cause::ModelSilent,
            Self::Unavailable | Self::ServerError | Self::Overflow | Self::Refused | Self::Empty | Self::Other => {
                Cause::ModelFailed
            }
        }
    }

    /// The same request may succeed later.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Busy(_) | Self::Unavailable | Self::ServerError | Self::Silent)
    }

    /// A smaller or plainer request may succeed now.
    pub fn may_lie_in_request(self) -> bool {
        matches!(self, Self::Overflow | Self::Refused | Self::ServerError)
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Busy(_) => "the model is busy",
            Self::Unavailable | Self::ServerError | Self::Silent => "the model is unavailable",
            Self::RefusedKey => "the model refused the key",
            Self::Overflow => "the prompt is too long for the model; lower CONTEXT_TOKENS",
            Self::Refused => "the model refused the request",
            Self::Empty => "the model's reply was empty",
            Self::Other => "the model failed",
        }
    }
}

impl ModelRequest {
    /// A request with no tools and one message.
    pub fn single(purpose: Purpose, system: &str, text: String) -> Self {
        Self {
            system: system.to_owned(),
            summary: None,
            history: vec![Message::User(text)],
            notes: Vec::new(),
            tools: Vec::new(),
            reply_schema: None,
            is_reduced: false,
            purpose,
        }
    }

    pub fn tokens(&self) -> usize {
        let notes: usize = self.notes.iter().chain(&self.summary).map(|note| estimate_tokens(note)).sum();
        let tools: usize = self.tools.iter().map(|tool| tool.tokens()).sum();
        estimate_tokens(&self.system) + notes + tools + history::tokens(&self.history)
    }
}
