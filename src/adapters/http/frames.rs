//! What clients see of a turn.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::problem::STORE_IS_DOWN;
use crate::{
    app::{MemoryChange, Update},
    domain::{
        approval::{Action, Approval, Receipt},
        model::Cause,
        report::{Delegation, Question, Report, TurnState},
        text::clip,
    },
};

const LONGEST_SHOWN_REQUEST: usize = 300;

#[derive(Serialize, ToSchema)]
pub struct Answer {
    /// The whole answer in Markdown, with the engine's lines on receipts and approvals.
    response: String,
    /// `response` without the engine's lines.
    reply: String,
    /// Each has `agent`, `ok` and `elapsed_ms`.
    #[schema(value_type = Vec<Object>)]
    delegations: Vec<Delegation>,
    memories_used: Vec<String>,
    /// Each has `id`, `target`, `action` and `expires_at`.
    #[schema(value_type = Vec<Object>)]
    approvals: Vec<Approval>,
    /// Each has `id`, `target`, `action`, `status` and `result`.
    #[schema(value_type = Vec<Object>)]
    receipts: Vec<Receipt>,
    request_id: String,
    /// The model was cut off before the end of its answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
    /// The engine's line, when the model spoke of an action that did not happen.
    #[serde(skip_serializing_if = "Option::is_none")]
    correction: Option<String>,
    /// Specialists' questions that `reply` lacks. Each has `agent` and `text`.
    #[schema(value_type = Option<Vec<Object>>)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    questions: Vec<Question>,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Frame {
    Token {
        text: String,
        /// The turn waits for the model. It comes with empty text, which older clients take in their stride.
        #[serde(skip_serializing_if = "Option::is_none")]
        model_busy_seconds: Option<u64>,
    },
    Delegate {
        call: String,
        agent: String,
        request: String,
        at: i64,
    },
    DelegateText {
        call: String,
        agent: String,
        text: String,
        append: bool,
    },
    DelegateDone {
        call: String,
        agent: String,
        ok: bool,
        elapsed_ms: i64,
        result: String,
    },
    Tool {
        call: String,
        name: String,
        arguments: Value,
        at: i64,
    },
    Done(Answer),
    Error {
        error: &'static str,
        request_id: String,
        state: &'static str,
        #[schema(value_type = Vec<Object>)]
        receipts: Vec<Receipt>,
        #[schema(value_type = Option<String>)]
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<Cause>,
    },
    Turn {
        request_id: String,
    },
    ToolDone {
        call: String,
        name: String,
        ok: bool,
        elapsed_ms: i64,
        result: String,
    },
    Memory {
        #[schema(value_type = String)]
        change: MemoryChange,
        facts: Vec<String>,
    },
    Reset,
}

pub fn why_unanswered(report: &Report) -> &'static str {
    match (report.state, report.cause) {
        (TurnState::Cancelled, _) => "The turn was cancelled.",
        (TurnState::Interrupted, _) => "The turn was interrupted by a restart.",
        (_, Some(Cause::ModelBusy)) => "The model is busy. Try again in a minute.",
        _ => "The agent could not answer. Its log has the cause under this request id.",
    }
}

impl Frame {
    pub fn of(update: Update, request_id: &str) -> Self {
        let error = |error, state, receipts, cause| Self::Error {
            error,
            request_id: request_id.to_owned(),
            state,
            receipts,
            cause,
        };
        match update {
            Update::Token(text) => Self::Token { text, model_busy_seconds: None },
            Update::ModelBusy(seconds) => Self::Token { text: String::new(), model_busy_seconds: Some(seconds) },
            Update::Reset => Self::Reset,
            Update::Partial { call, agent, text, append } => Self::DelegateText { call, agent, text, append },
            Update::Memory { change, facts } => Self::Memory { change, facts },
            Update::CallStarted { call, job, at } => match (job.action(), at.as_millisecond()) {
                (Action::Tool { tool, arguments }, at) => Self::Tool { call, name: tool, arguments, at },
                (Action::Request { request }, at) => Self::Delegate {
                    call,
                    agent: job.target().to_owned(),
                    request: clip(&request, LONGEST_SHOWN_REQUEST).to_owned(),
                    at,
                },
            },
            Update::CallEnded { call, job, outcome, elapsed_ms } => match (job.action(), outcome.is_ok(), outcome.text)
            {
                (Action::Tool { tool, .. }, ok, result) => Self::ToolDone { call, name: tool, ok, elapsed_ms, result },
                (Action::Request { .. }, ok, result) => {
                    Self::DelegateDone { call, agent: job.target().to_owned(), ok, elapsed_ms, result }
                }
            },
            Update::Ended(report) if report.state.is_answered() => {
                let response = report.response();
                let Report {
                    reply,
                    delegations,
                    memories_used,
                    approvals,
                    receipts,
                    truncated,
                    correction,
                    questions,
                    ..
                } = *report;
                Self::Done(Answer {
                    response,
                    reply,
                    delegations,
                    memories_used,
                    approvals,
                    receipts,
                    request_id: request_id.to_owned(),
                    truncated: truncated.then_some(true),
                    correction,
                    questions,
                })
            }
            Update::Ended(report) => error(why_unanswered(&report), report.state.name(), report.receipts, report.cause),
            Update::StoreDown => error(STORE_IS_DOWN, "unavailable", Vec::new(), Some(Cause::Internal)),
            Update::Deleted => error("The session was deleted.", TurnState::Cancelled.name(), Vec::new(), None),
        }
    }

    /// A client of the Python samples may take any other type for an error.
    pub fn is_known_to_samples(&self) -> bool {
        !matches!(self, Self::Turn { .. } | Self::ToolDone { .. } | Self::Memory { .. } | Self::Reset)
    }
}
