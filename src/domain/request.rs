//! What a caller asks for, as it waits in the inbox and then opens a turn.

use std::borrow::Cow;

use jiff::Timestamp;

use super::{
    approval::{Decision, Recheck, Review},
    call::CallResult,
    content::{Content, Part},
    file::FileRef,
    language::Language,
    reminder::Occurrence,
    rules::Identity,
};

/// Unless the agent file says otherwise, and always for a request to another agent.
pub const LONGEST_MESSAGE: usize = 4_000;
pub const MOST_DECISIONS: usize = 32;
pub const MOST_HOPS: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub struct TurnRequest {
    pub id: String,
    /// The A2A task. Several turns share one when it pauses for an answer.
    pub task: String,
    pub continues_task: bool,
    pub input: Input,
    pub caller: Caller,
    pub detached: bool,
    pub received_at: Timestamp,
    pub retry_key: Option<String>,
    /// The id that an A2A caller gave its message.
    pub message_id: Option<String>,
    /// The agents that this request has passed through.
    pub via: Vec<String>,
    pub trace_parent: Option<String>,
    /// The one that the caller named, or else the message's.
    pub language: Option<Language>,
    /// For a conversation whose own cannot be told.
    pub accept_language: Option<Language>,
    /// `None` leaves it to the agent file.
    pub keep_approvals: Option<bool>,
    pub identity: Identity,
    /// The IANA name of the user's own.
    pub timezone: Option<String>,
    /// The last turn that the caller can have seen, if its door knows. It is read once, for `Ticket::seen`.
    pub last_seen: Option<u64>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    Message(Content),
    Decisions(Vec<Decision>),
    /// The caller cancels a task that was waiting for an answer.
    Withdrawal,
    Review(Box<Review>),
    Recheck(Box<Recheck>),
    Reminder(Box<Occurrence>),
    Result(Box<LateResult>),
}

/// The end of a call in the background.
#[derive(Debug, Clone, PartialEq)]
pub struct LateResult {
    pub id: String,
    pub result: CallResult,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Person,
    /// An agent that stands for its user.
    PlainAgent,
    /// An agent that shows our approvals to its user. Its text is a model's, so it cannot consent.
    Relay,
}

/// A request with its place in the conversation.
#[derive(Debug, Clone, PartialEq)]
pub struct Ticket {
    pub number: u64,
    /// How many turns had ended when it arrived: the caller cannot have seen a later one.
    pub seen: u64,
    pub request: TurnRequest,
}

impl Ticket {
    /// For a request that arrives when `finished` turns have ended.
    pub fn new(number: u64, finished: u64, request: TurnRequest) -> Self {
        Self { number, seen: finished.min(request.last_seen.unwrap_or(u64::MAX)), request }
    }
}

impl Input {
    pub fn message(raw: &str, files: Vec<FileRef>, longest: usize) -> Result<Self, InvalidMessage> {
        // PostgreSQL cannot store NUL, and nobody means it.
        let text = raw.replace('\0', "");
        let text = text.trim();
        let fits = (usize::from(files.is_empty())..=longest).contains(&text.chars().count());
        let parts = Content::from(text).0.into_iter().chain(files.into_iter().map(Part::File));
        fits.then(|| Self::Message(Content(parts.collect()))).ok_or(InvalidMessage(longest))
    }

    pub fn files(&self) -> impl Iterator<Item = &FileRef> {
        if let Self::Message(content) = self { Some(content) } else { None }.into_iter().flat_map(Content::files)
    }

    pub fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Message(content) => Some(content.text()),
            _ => None,
        }
    }

    /// The user's own.
    pub fn decisions(&self) -> &[Decision] {
        match self {
            Self::Decisions(decisions) => decisions,
            _ => &[],
        }
    }

    /// The approval that a turn is about, if no user began it.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::Review(review) => Some(&review.decision.id),
            Self::Recheck(recheck) => Some(&recheck.id),
            _ => None,
        }
    }

    pub fn is_from_user(&self) -> bool {
        matches!(self, Self::Message(_) | Self::Decisions(_) | Self::Withdrawal)
    }

    /// The model speaks in its turn, though nobody has just asked.
    pub fn is_unprompted(&self) -> bool {
        matches!(self, Self::Reminder(_) | Self::Result(_))
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Message(_) => "message",
            Self::Decisions(_) => "decision",
            Self::Withdrawal => "withdrawal",
            Self::Review(_) => "review",
            Self::Recheck(_) => "recheck",
            Self::Reminder(_) => "reminder",
            Self::Result(_) => "result",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("The message must be 1 to {0} characters of text.")]
pub struct InvalidMessage(usize);

impl TurnRequest {
    /// An attached request from a person. `random` supplies the ids.
    pub fn new(input: Input, random: uuid::Uuid, now: Timestamp) -> Self {
        Self {
            id: request_id(random),
            task: format!("task-{random}"),
            continues_task: false,
            language: input.text().and_then(|text| Language::detect(&text)),
            accept_language: None,
            keep_approvals: None,
            identity: Identity::default(),
            timezone: None,
            last_seen: None,
            input,
            caller: Caller::Person,
            detached: false,
            received_at: now,
            retry_key: None,
            message_id: None,
            via: Vec::new(),
            trace_parent: None,
        }
    }
}

/// Twelve hex digits.
pub fn request_id(random: uuid::Uuid) -> String {
    format!("{:012x}", random.as_u128() & 0xffff_ffff_ffff)
}
