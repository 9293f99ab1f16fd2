//! A call that leaves the engine, and the ways it can end.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    approval::{Action, Approval, Receipt},
    thread::Thread,
};

pub const LONGEST_RESULT: usize = 8_000;

pub const TOOL_ERROR: &str = "TOOL_ERROR:";
pub const OUTCOME_UNKNOWN: &str = "OUTCOME_UNKNOWN";
pub const DENIED_BY_POLICY: &str = "DENIED_BY_POLICY";
pub const INPUT_REQUIRED: &str = "INPUT_REQUIRED:";
pub const AWAITING_APPROVAL: &str = "AWAITING_APPROVAL:";
pub const AGENT_SAID: &str = "The agent said:\n";
pub const NO_TEXT: &str = "(no text)";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentRef {
    /// The operator's name for it, which fixes where calls go.
    pub label: String,
    /// The name on its card, which the model and the user see.
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Tool {
        server: String,
        tool: String,
        arguments: Value,
    },
    Delegate {
        agent: AgentRef,
        request: String,
    },
    /// Passes the user's decision to the agent that raised `approval`.
    Decide {
        agent: AgentRef,
        approval: String,
        approve: bool,
    },
    Memory {
        operation: MemoryOperation,
        text: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryOperation {
    Remember,
    Recall,
    Forget,
}

impl MemoryOperation {
    /// The tool's name and that of its one argument.
    pub fn signature(self) -> (&'static str, &'static str) {
        match self {
            Self::Remember => ("remember", "fact"),
            Self::Recall => ("recall", "query"),
            Self::Forget => ("forget", "fact"),
        }
    }
}

impl Job {
    pub fn agent(&self) -> Option<&AgentRef> {
        match self {
            Self::Delegate { agent, .. } | Self::Decide { agent, .. } => Some(agent),
            Self::Tool { .. } | Self::Memory { .. } => None,
        }
    }

    /// Equal for calls that could repeat each other's effect.
    pub fn target_key(&self) -> String {
        match self {
            Self::Tool { server, tool, .. } => format!("mcp/{server}/{tool}"),
            Self::Delegate { agent, .. } | Self::Decide { agent, .. } => format!("agent/{}", agent.label),
            Self::Memory { .. } => "memory".to_owned(),
        }
    }

    /// The agent or server, as the user knows it.
    pub fn target(&self) -> &str {
        match self {
            Self::Tool { server, .. } => server,
            Self::Delegate { agent, .. } | Self::Decide { agent, .. } => &agent.name,
            Self::Memory { .. } => "memory",
        }
    }

    pub fn action(&self) -> Action {
        match self {
            Self::Tool { tool, arguments, .. } => Action::Tool { tool: tool.clone(), arguments: arguments.clone() },
            Self::Delegate { request, .. } => Action::Request { request: request.clone() },
            Self::Decide { approve, .. } => Action::Request {
                request: if *approve { "Approved by the user" } else { "Declined by the user" }.into(),
            },
            Self::Memory { operation, text } => {
                let (tool, argument) = operation.signature();
                Action::Tool { tool: tool.to_owned(), arguments: serde_json::json!({ argument: text }) }
            }
        }
    }
}

/// What the other side said.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub kind: ReplyKind,
    pub thread: Option<Thread>,
    pub approvals: Vec<Approval>,
    pub receipts: Vec<Receipt>,
    /// The agent changed nothing beyond `receipts`.
    pub receipts_complete: bool,
    /// What a memory tool saved, found or forgot.
    pub facts: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ReplyKind {
    #[default]
    Answer,
    Question,
    Failure,
    /// The task was stopped part way, so it may have acted.
    Stopped,
}

impl Reply {
    pub fn new(kind: ReplyKind, text: impl Into<String>) -> Self {
        Self { text: text.into(), kind, ..Self::default() }
    }

    pub fn answer(text: impl Into<String>) -> Self {
        Self::new(ReplyKind::Answer, text)
    }
}

/// The texts are for the model and the user: they hold no address, secret or library error.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum CallError {
    #[error("it could not be reached")]
    NotConnected,
    #[error("it is refusing requests for now (HTTP 429)")]
    Throttled(Option<Duration>),
    #[error("the call is not allowed")]
    Denied,
    /// Turned away before anything ran.
    #[error("{0}")]
    Refused(String),
    /// It may have acted.
    #[error("{0}")]
    Unknown(String),
}

pub type CallResult = Result<Reply, CallError>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Awaiting,
    Failed,
    Unknown,
}

/// The one result of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// What the model reads.
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Thread>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub receipts_complete: bool,
}

impl Outcome {
    pub fn new(status: Status, text: impl Into<String>) -> Self {
        Self { status, text: text.into(), thread: None, facts: Vec::new(), receipts_complete: false }
    }

    pub fn error(reason: impl std::fmt::Display) -> Self {
        Self::new(Status::Failed, format!("{TOOL_ERROR} {reason}"))
    }

    pub fn denied(name: &str) -> Self {
        Self::new(
            Status::Failed,
            format!("{DENIED_BY_POLICY}: '{name}' is not allowed. Tell the user; do not retry or work around it."),
        )
    }

    pub fn is_ok(&self) -> bool {
        matches!(self.status, Status::Ok | Status::Awaiting)
    }
}
