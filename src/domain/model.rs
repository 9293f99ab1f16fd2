//! What is asked of the model, and how that can fail.

use std::{sync::Arc, time::Duration};

use jiff::ZonedDateTime;
use serde_json::Value;

use super::{
    catalog::{Catalog, ToolSpec},
    content::{Content, TOKENS_PER_MESSAGE},
    file::Picture,
    ids::UserId,
    language::Language,
    recording::{CONVERSING, EXTRACTING},
    step::{self, Step, Usage},
    text::estimate_tokens,
    thread::sha256_hex,
};

const HASH_DIGITS: usize = 16;

#[derive(Debug, Clone)]
pub struct ModelRequest {
    pub system: String,
    pub summary: Option<String>,
    pub rounds: Vec<Round>,
    pub tools: Vec<Arc<ToolSpec>>,
    /// The JSON schema of the reply, for a server that can enforce one.
    pub reply_schema: Option<Value>,
    /// It was made smaller to fit the model's context.
    pub is_reduced: bool,
    pub purpose: Purpose,
}

/// One turn as the model is shown it. All but the last end with an answer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Round {
    pub message: Content,
    /// The engine's lines, which follow the message.
    pub notes: String,
    pub steps: Vec<Step>,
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
    pub pinned: Vec<String>,
    /// A card waited for the user when the turn began.
    pub had_cards: bool,
    /// The message was a yes, and asks for nothing more.
    pub is_only_consent: bool,
    /// Never sent to a language model.
    pub user: UserId,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Completion {
    pub step: Step,
    pub model: String,
    pub usage: Option<Usage>,
    pub finish_reason: Option<String>,
    /// The request's pictures were left out.
    pub is_blind: bool,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}: {detail}", fault.describe())]
pub struct ModelError {
    pub fault: Fault,
    /// For the log.
    pub detail: String,
    /// The provider's count, if it wrote a reply that cannot be used.
    pub usage: Option<Usage>,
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
    /// The user has had their tokens for the day, so it was not asked.
    OverBudget,
    Other,
}

/// Why a turn failed, as clients are told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    ModelBusy,
    ModelRefusedKey,
    ModelSilent,
    ModelFailed,
    OverBudget,
    Internal,
}

impl Purpose {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Converse(_) => CONVERSING,
            Self::Summarise => "summarise",
            Self::Extract => EXTRACTING,
        }
    }
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::ModelBusy => "model_busy",
            Self::ModelRefusedKey => "model_refused_key",
            Self::ModelSilent => "model_silent",
            Self::ModelFailed => "model_failed",
            Self::OverBudget => "over_budget",
            Self::Internal => "internal",
        }
    }
}

impl Fault {
    pub fn because(self, detail: impl Into<String>) -> ModelError {
        ModelError { fault: self, detail: detail.into(), usage: None }
    }

    pub fn cause(self) -> Cause {
        match self {
            Self::Busy(_) => Cause::ModelBusy,
            Self::RefusedKey => Cause::ModelRefusedKey,
            Self::Silent => Cause::ModelSilent,
            Self::OverBudget => Cause::OverBudget,
            Self::Unavailable | Self::ServerError | Self::Overflow | Self::Refused | Self::Empty | Self::Other => {
                Cause::ModelFailed
            }
        }
    }

    /// The same request may succeed later.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Busy(_) | Self::Unavailable | Self::ServerError | Self::Silent)
    }

    /// Another model may answer the same request. A refusal of one request says nothing against this one.
    pub fn lies_with_the_model(self) -> bool {
        self.is_passing() || matches!(self, Self::RefusedKey | Self::Other)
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
            Self::OverBudget => "the user's tokens for today are used up",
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
            rounds: vec![Round { message: text.into(), ..Round::default() }],
            tools: Vec::new(),
            reply_schema: None,
            is_reduced: false,
            purpose,
        }
    }

    pub fn tokens(&self) -> usize {
        self.tokens_besides_rounds() + tokens(&self.rounds)
    }

    pub fn tokens_besides_rounds(&self) -> usize {
        let tools: usize = self.tools.iter().map(|tool| tool.tokens()).sum();
        let summary = self.summary.as_deref().map_or(0, estimate_tokens);
        estimate_tokens(&self.system) + summary + tools
    }

    /// Of the system prompt and of the tools. They tell whether two steps were written under the same setup.
    pub fn hashes(&self) -> [String; 2] {
        let tools: Vec<_> = self.tools.iter().map(|tool| (&tool.name, &tool.description, &tool.parameters)).collect();
        let tools = serde_json::to_string(&tools).unwrap_or_default();
        [&self.system, &tools].map(|text| sha256_hex(text)[..HASH_DIGITS].to_owned())
    }
}

impl Round {
    pub fn pictures(&self) -> impl Iterator<Item = &Picture> {
        let results = step::calls(&self.steps).filter_map(|call| call.result.as_ref());
        self.message.pictures().chain(results.flat_map(|result| result.content.pictures()))
    }

    pub fn tokens(&self) -> usize {
        let contents = self.steps.iter().map(|step| &step.content).chain([&self.message]);
        estimate_tokens(&self.notes) + contents.map(|content| TOKENS_PER_MESSAGE + content.tokens()).sum::<usize>()
    }
}

pub fn tokens(rounds: &[Round]) -> usize {
    rounds.iter().map(Round::tokens).sum()
}
