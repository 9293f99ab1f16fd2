//! What clients see of a turn.

use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::problem::{STORE_IS_DOWN, UNREADABLE};
use crate::{
    adapters::wire::{self, Approval, Receipt, why_unanswered},
    app::{MemoryChange, Update},
    domain::{
        approval::Action,
        call::Job,
        content::{Part, Status, ToolResult},
        markers::marked,
        model::Cause,
        report::{Report, TurnState},
        text::clip,
    },
};

const LONGEST_SHOWN_REQUEST: usize = 300;

#[derive(Serialize, ToSchema)]
pub struct FinalReply {
    /// The whole answer in Markdown, with the engine's lines on receipts and approvals.
    response: String,
    /// `response` without the engine's lines.
    reply: String,
    delegations: Vec<Delegation>,
    memories_used: Vec<String>,
    /// Each has `id`, `target`, `action`, `expires_at` and `waiting_for`.
    #[schema(value_type = Vec<Object>)]
    approvals: Vec<Approval>,
    /// Each has `id`, `target`, `action`, `status` and `result`, and `decided_by` if someone said yes or no.
    #[schema(value_type = Vec<Object>)]
    receipts: Vec<Receipt>,
    request_id: String,
    /// With summaries, and with the specialists that report theirs. A turn from before it was kept has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<wire::Usage>,
    /// The model was cut off before the end of its answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
    /// The engine's line, when the model spoke of an action that did not happen.
    #[serde(skip_serializing_if = "Option::is_none")]
    correction: Option<String>,
    /// Specialists' questions that `reply` lacks.
    #[schema(required = false)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    questions: Vec<Question>,
    /// From tools and agents. Each has `name` and `media_type`, and `id` and `bytes` or else `url`.
    #[schema(required = false, value_type = Vec<Object>)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<Value>,
    /// What tools and agents gave as data and not as text.
    #[schema(required = false, value_type = Vec<Object>)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    data: Vec<Value>,
    /// Passages of the operator's documents. Each has `file` and `text`, and `heading` or `page` if it has one.
    #[schema(required = false, value_type = Vec<Object>)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sources: Vec<wire::Source>,
    /// The engine's lines on files that the model could not read.
    #[schema(required = false)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<String>,
    /// The calls that go on in the background. A decision that declines one's `id` stops it.
    #[schema(required = false)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    background: Vec<Running>,
    /// The one that began this turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    reminder: Option<Occurrence>,
}

#[derive(Serialize, ToSchema)]
struct Running {
    id: String,
    target: String,
    #[schema(value_type = Object)]
    action: wire::Action,
    since: String,
}

#[derive(Serialize, ToSchema)]
struct Occurrence {
    id: String,
    message: String,
    due_at: String,
    /// It came too late, and the model was not asked.
    missed: bool,
    /// How many earlier times were missed since it last came.
    missed_before: usize,
}

#[derive(Serialize, ToSchema)]
struct Delegation {
    agent: String,
    ok: bool,
    elapsed_ms: i64,
}

#[derive(Serialize, ToSchema)]
struct Question {
    agent: String,
    text: String,
}

#[derive(Serialize, ToSchema)]
pub struct CallEnd {
    call: String,
    ok: bool,
    elapsed_ms: i64,
    /// As the model reads it.
    result: String,
    /// `ok`, `question`, `awaiting`, `running`, `denied`, `failed` or `unknown`.
    status: &'static str,
    /// The callee's own words, where `result` has more.
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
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
        agent: String,
        #[serde(flatten)]
        end: CallEnd,
    },
    Tool {
        call: String,
        name: String,
        arguments: Value,
        at: i64,
    },
    Done(Box<FinalReply>),
    Error {
        error: &'static str,
        request_id: String,
        state: &'static str,
        #[schema(value_type = Vec<Object>)]
        receipts: Vec<Receipt>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<&'static str>,
        /// What the model had written when the turn was stopped.
        #[serde(skip_serializing_if = "Option::is_none")]
        reply: Option<String>,
        /// As in `done`.
        #[serde(skip_serializing_if = "Option::is_none")]
        correction: Option<String>,
    },
    Turn {
        request_id: String,
    },
    /// Replaces the one before it.
    ToolProgress {
        call: String,
        text: String,
    },
    ToolDone {
        name: String,
        #[serde(flatten)]
        end: CallEnd,
    },
    Memory {
        change: &'static str,
        facts: Vec<String>,
    },
    Reset,
    /// Only for guests, in place of the steps between two messages of the model.
    Pause,
}

impl Frame {
    pub fn of(update: Update, request_id: &str) -> Self {
        let cut_off = |error, state, cause: Option<Cause>| Self::Error {
            error,
            request_id: request_id.to_owned(),
            state,
            receipts: Vec::new(),
            cause: cause.map(Cause::name),
            reply: None,
            correction: None,
        };
        match update {
            Update::Token(text) => Self::Token { text, model_busy_seconds: None },
            Update::ModelBusy(seconds) => Self::Token { text: String::new(), model_busy_seconds: Some(seconds) },
            Update::Reset => Self::Reset,
            Update::StepEnded => Self::Pause,
            Update::Partial { call, agent, text, append } => Self::DelegateText { call, agent, text, append },
            Update::ToolProgress { call, text } => Self::ToolProgress { call, text },
            Update::Memory { change, facts } => {
                let change = match change {
                    MemoryChange::Recalled => "recalled",
                    MemoryChange::Remembered => "remembered",
                    MemoryChange::Forgotten => "forgotten",
                };
                Self::Memory { change, facts }
            }
            Update::CallStarted { call, job, at } => match (job.action(), at.as_millisecond()) {
                (Action::Tool { tool, arguments }, at) => Self::Tool { call, name: tool, arguments, at },
                (Action::Request { request, .. }, at) => Self::Delegate {
                    call,
                    agent: job.target().to_owned(),
                    request: clip(&request, LONGEST_SHOWN_REQUEST).to_owned(),
                    at,
                },
            },
            Update::CallEnded { call, job, result, elapsed_ms } => {
                let end = CallEnd::of(call, &job, &result, elapsed_ms);
                match job.action() {
                    Action::Tool { tool, .. } => Self::ToolDone { name: tool, end },
                    Action::Request { .. } => Self::DelegateDone { agent: job.target().to_owned(), end },
                }
            }
            Update::Ended(report) if report.state.is_answered() => {
                Self::Done(FinalReply::of(*report, request_id).into())
            }
            Update::Ended(report) => Self::Error {
                error: why_unanswered(&report),
                request_id: request_id.to_owned(),
                state: report.state.name(),
                receipts: wire::all(report.receipts),
                cause: report.cause.map(Cause::name),
                correction: report.correction.filter(|_| !report.reply.is_empty()),
                reply: Some(report.reply).filter(|reply| !reply.is_empty()),
            },
            Update::StoreDown => cut_off(STORE_IS_DOWN, "unavailable", Some(Cause::Internal)),
            Update::Unreadable => cut_off(UNREADABLE, TurnState::Failed.name(), Some(Cause::Internal)),
            Update::Deleted => cut_off("The session was deleted.", TurnState::Cancelled.name(), None),
        }
    }

    /// A client of the Python samples may take any other type for an error.
    pub fn is_known_to_samples(&self) -> bool {
        !matches!(
            self,
            Self::Turn { .. }
                | Self::ToolProgress { .. }
                | Self::ToolDone { .. }
                | Self::Memory { .. }
                | Self::Reset
                | Self::Pause
        )
    }
}

impl FinalReply {
    fn of(report: Report, request_id: &str) -> Self {
        let response = report.response();
        let delegations = report.delegations.into_iter();
        let (mut files, mut data, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for output in report.outputs.0 {
            match output {
                Part::File(file) => files.push(json!(wire::File::from(file))),
                Part::Link(link) => {
                    files.push(json!({ "name": link.name, "media_type": link.media_type, "url": link.url }))
                }
                Part::Data(value) => data.push(value),
                Part::Source(source) => sources.push(source.into()),
                _ => {}
            }
        }
        Self {
            files,
            data,
            sources,
            unread: report.unread,
            background: Vec::from_iter(report.background.into_iter().map(|one| Running {
                id: one.id,
                target: one.target,
                action: one.action.into(),
                since: one.since.to_string(),
            })),
            reminder: report.reminder.map(|one| Occurrence {
                id: one.id,
                message: one.message,
                due_at: one.due.to_string(),
                missed: one.is_missed,
                missed_before: one.missed_before.map_or(0, |(count, _)| count),
            }),
            usage: report.usage.map(Into::into),
            response,
            reply: report.reply,
            delegations: delegations
                .map(|one| Delegation { agent: one.agent, ok: one.ok, elapsed_ms: one.elapsed_ms })
                .collect(),
            memories_used: report.memories_used,
            approvals: wire::all(report.approvals),
            receipts: wire::all(report.receipts),
            request_id: request_id.to_owned(),
            truncated: report.truncated.then_some(true),
            correction: report.correction,
            questions: report.questions.into_iter().map(|one| Question { agent: one.agent, text: one.text }).collect(),
        }
    }
}

impl CallEnd {
    fn of(call: String, job: &Job, ended: &ToolResult, elapsed_ms: i64) -> Self {
        let result = marked(ended);
        let (status, output) = match ended.status {
            // Only agents ask. Format 1 could not tell their marker from a tool's quoting it.
            Status::Question if job.agent().is_none() => ("ok", result.as_str().into()),
            Status::Ok => ("ok", result.as_str().into()),
            Status::Question => ("question", ended.content.text()),
            Status::Awaiting => ("awaiting", ended.content.text()),
            Status::Running => ("running", ended.content.text()),
            Status::Denied => ("denied", ended.content.text()),
            Status::Failed => ("failed", ended.content.text()),
            Status::Unknown => ("unknown", ended.content.text()),
        };
        let output = (output != result).then(|| output.into_owned());
        Self { call, ok: ended.status.went_well(), elapsed_ms, result, status, output }
    }
}
