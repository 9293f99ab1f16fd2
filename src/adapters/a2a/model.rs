//! What both versions of the protocol talk about.

use jiff::Timestamp;
use serde_json::Value;

use crate::domain::{
    file::{Link, RawFile},
    text::one_line,
};

pub const APPROVAL_EXTENSION: &str = "urn:trip-concierge:approval:v1";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    V0_3,
    V1,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Send,
    Stream,
    Get,
    Cancel,
    Subscribe,
    List,
    SetPush,
    GetPush,
    ListPushes,
    DeletePush,
    ExtendedCard,
}

/// Each with its 0.3 and its 1.0 name.
const METHODS: [(Method, &str, &str); 11] = [
    (Method::Send, "message/send", "SendMessage"),
    (Method::Stream, "message/stream", "SendStreamingMessage"),
    (Method::Get, "tasks/get", "GetTask"),
    (Method::Cancel, "tasks/cancel", "CancelTask"),
    (Method::Subscribe, "tasks/resubscribe", "SubscribeToTask"),
    (Method::List, "tasks/list", "ListTasks"),
    (Method::SetPush, "tasks/pushNotificationConfig/set", "CreateTaskPushNotificationConfig"),
    (Method::GetPush, "tasks/pushNotificationConfig/get", "GetTaskPushNotificationConfig"),
    (Method::ListPushes, "tasks/pushNotificationConfig/list", "ListTaskPushNotificationConfigs"),
    (Method::DeletePush, "tasks/pushNotificationConfig/delete", "DeleteTaskPushNotificationConfig"),
    (Method::ExtendedCard, "agent/getAuthenticatedExtendedCard", "GetExtendedAgentCard"),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Unknown,
    Submitted,
    Working,
    Completed,
    Failed,
    Canceled,
    InputRequired,
    Rejected,
    AuthRequired,
}

/// In the order of 1.0's integers.
pub const STATES: [(State, &str, &str); 9] = [
    (State::Unknown, "unknown", "TASK_STATE_UNSPECIFIED"),
    (State::Submitted, "submitted", "TASK_STATE_SUBMITTED"),
    (State::Working, "working", "TASK_STATE_WORKING"),
    (State::Completed, "completed", "TASK_STATE_COMPLETED"),
    (State::Failed, "failed", "TASK_STATE_FAILED"),
    (State::Canceled, "canceled", "TASK_STATE_CANCELED"),
    (State::InputRequired, "input-required", "TASK_STATE_INPUT_REQUIRED"),
    (State::Rejected, "rejected", "TASK_STATE_REJECTED"),
    (State::AuthRequired, "auth-required", "TASK_STATE_AUTH_REQUIRED"),
];

#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Text(String),
    Data(Value),
    /// Text that the caller sent beside its user's own words, such as a transcript.
    Background(String),
    /// A function call or response of Google ADK. It is not part of what is said.
    Adk {
        kind: String,
        data: Value,
    },
    File(RawFile),
    /// Its `url` is empty for a file whose bytes cannot be decoded.
    Link(Link),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    pub id: String,
    pub from_user: bool,
    pub parts: Vec<Part>,
    pub context: Option<String>,
    pub task: Option<String>,
    pub extensions: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Status {
    pub state: State,
    pub message: Option<Message>,
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Artifact {
    pub id: String,
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TaskRef {
    pub id: String,
    pub context: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Task {
    pub of: TaskRef,
    pub status: Status,
    pub artifacts: Vec<Artifact>,
    pub history: Vec<Message>,
}

/// A result, or one frame of a stream.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Message(Message),
    Task(Task),
    Status { of: TaskRef, status: Status },
    Artifact { of: TaskRef, artifact: Artifact, append: bool, is_last: bool },
}

pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    pub const TASK_NOT_FOUND: i64 = -32001;
    pub const TASK_NOT_CANCELABLE: i64 = -32002;
    pub const NO_PUSH: i64 = -32003;
    pub const UNSUPPORTED_OPERATION: i64 = -32004;
    pub const CONTENT_TYPE: i64 = -32005;
    pub const EXTENSION_REQUIRED: i64 = -32008;
    pub const VERSION: i64 = -32009;
}

impl Version {
    /// A patch number is ignored.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().split('.');
        match (numbers.next(), numbers.next()) {
            (Some("1"), _) => Some(Self::V1),
            (Some("0"), Some("1" | "2" | "3")) => Some(Self::V0_3),
            _ => None,
        }
    }

    pub fn pick<T>(self, in_0_3: T, in_1: T) -> T {
        match self {
            Self::V0_3 => in_0_3,
            Self::V1 => in_1,
        }
    }
}

impl Method {
    /// The two versions share no name.
    pub fn parse(name: &str) -> Option<(Self, Version)> {
        let (method, old, _) = METHODS.into_iter().find(|(_, old, new)| name == *old || name == *new)?;
        let version = if name == old { Version::V0_3 } else { Version::V1 };
        ((method, version) != (Self::List, Version::V0_3)).then_some((method, version))
    }

    pub fn name(self, version: Version) -> &'static str {
        METHODS.into_iter().find(|(method, ..)| *method == self).map_or("", |(_, old, new)| version.pick(old, new))
    }
}

impl State {
    pub fn name(self, version: Version) -> &'static str {
        let (_, old, new) = STATES[self as usize];
        version.pick(old, new)
    }

    pub fn is_running(self) -> bool {
        matches!(self, Self::Unknown | Self::Submitted | Self::Working)
    }

    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }
}

/// Text parts join with nothing between them. Data and links get a line of their own.
pub fn text_of(parts: &[Part]) -> String {
    let mut text = String::new();
    let mut after_text = true;
    for part in parts.iter().filter(|part| !matches!(part, Part::Adk { .. } | Part::File(_))) {
        let is_text = matches!(part, Part::Text(_));
        if !(text.is_empty() || is_text && after_text) {
            text.push('\n');
        }
        after_text = is_text;
        match part {
            Part::Text(piece) | Part::Background(piece) => text.push_str(piece),
            Part::Adk { .. } | Part::File(_) => {}
            Part::Data(data) => text.push_str(&data.to_string()),
            Part::Link(Link { name, url, .. }) => text.push_str(&link(name, url)),
        }
    }
    text
}

fn link(name: &str, url: &str) -> String {
    let name = one_line(&name.replace(['[', ']', '\\'], " "), 200);
    let name = if name.is_empty() { "file" } else { &name };
    match url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) => format!("[{name}]({})", url.as_str().replace('(', "%28").replace(')', "%29")),
        None => format!("[{name}: a file that has no link]"),
    }
}
