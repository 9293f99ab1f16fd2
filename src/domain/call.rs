//! A call that leaves the engine, and the ways it can end.

use std::time::Duration;

use serde_json::Value;

use super::{
    approval::{Action, Approval, Receipt},
    content::{Callee, Content, Status, ToolResult},
    file::{FileRef, RawFile},
    form::Pause,
    ids::AgentRef,
    spending::Spend,
    thread::Thread,
};

/// In a receipt, and what the model reads at once unless the agent file says otherwise.
pub const LONGEST_RESULT: usize = 8_000;

/// That of the engine's own tools for later. No agent file can give a server this name.
pub const OWN_SERVER: &str = ":reminders";

#[derive(Debug, Clone, PartialEq)]
pub enum Job {
    Tool {
        server: String,
        tool: String,
        arguments: Value,
    },
    Delegate {
        agent: AgentRef,
        request: String,
        files: Vec<FileRef>,
    },
    /// Passes the user's decision to the agent that raised `approval`.
    Decide {
        agent: AgentRef,
        approval: String,
        approve: bool,
        /// The user's edit.
        arguments: Option<Value>,
    },
    Memory {
        operation: MemoryOperation,
        text: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

    /// The engine carries it out itself, so no outside text comes of it.
    pub fn is_own(&self) -> bool {
        matches!(self, Self::Memory { .. }) || self.is_time_tool()
    }

    pub fn is_time_tool(&self) -> bool {
        matches!(self, Self::Tool { server, .. } if server == OWN_SERVER)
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
            Self::Tool { server, .. } => server.trim_start_matches(':'),
            Self::Delegate { agent, .. } | Self::Decide { agent, .. } => &agent.name,
            Self::Memory { .. } => "memory",
        }
    }

    /// The tool's or the agent's.
    pub fn name(&self) -> &str {
        match self {
            Self::Tool { tool, .. } => tool,
            Self::Memory { operation, .. } => operation.signature().0,
            Self::Delegate { agent, .. } | Self::Decide { agent, .. } => &agent.name,
        }
    }

    pub fn callee(&self) -> Callee {
        match self {
            Self::Tool { tool, .. } => Callee::Tool(tool.clone()),
            Self::Memory { operation, .. } => Callee::Tool(operation.signature().0.to_owned()),
            Self::Delegate { agent, .. } | Self::Decide { agent, .. } => Callee::Agent(agent.name.clone()),
        }
    }

    pub fn action(&self) -> Action {
        match self {
            Self::Tool { tool, arguments, .. } => Action::Tool { tool: tool.clone(), arguments: arguments.clone() },
            Self::Delegate { request, files, .. } => Action::Request { request: request.clone(), files: files.clone() },
            Self::Decide { approve, .. } => {
                Action::request(if *approve { "Approved by the user" } else { "Declined by the user" })
            }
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
    pub content: Content,
    pub kind: ReplyKind,
    pub thread: Option<Thread>,
    pub approvals: Vec<Approval>,
    pub receipts: Vec<Receipt>,
    /// The agent changed nothing beyond `receipts`.
    pub receipts_complete: bool,
    /// What a memory tool saved, found or forgot.
    pub facts: Vec<String>,
    pub pause: Option<Pause>,
    /// What an agent says that its turn took.
    pub usage: Option<Spend>,
    /// They are stored, and named in `content`, before the turn hears of them.
    pub files: Vec<RawFile>,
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
        Self { content: text.into().into(), kind, ..Self::default() }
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

/// What sending a call twice could do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Risk {
    ReadOnly,
    /// A request to an agent that asks before it writes.
    AsksFirst,
    Write,
}

/// The one result of a call, and what the conversation learns with it.
#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub result: ToolResult,
    pub thread: Option<Thread>,
    pub facts: Vec<String>,
    pub receipts_complete: bool,
}

impl From<ToolResult> for Outcome {
    fn from(result: ToolResult) -> Self {
        Self { result, thread: None, facts: Vec::new(), receipts_complete: false }
    }
}

impl Outcome {
    pub fn new(status: Status, content: impl Into<Content>) -> Self {
        ToolResult::new(status, content).into()
    }
}
