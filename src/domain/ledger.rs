//! The record of each action: who asked, who decided, and what came of it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    approval::{Action, ReceiptStatus, USER},
    ids::{ConversationKey, SessionId, UserId},
    thread::Thread,
};

/// For so long, an unknown outcome warns the user's other conversations too.
pub const DOUBT_LASTS: Duration = Duration::from_hours(30 * 24);
/// How long after its expiry an agent that holds an action is still asked about it.
pub const REMOTE_GRACE: Duration = Duration::from_hours(24);

/// A turn writes what it has just learnt, and `after` joins that to what was known.
#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    pub id: String,
    pub target: String,
    pub target_key: String,
    pub action: Action,
    /// What the model proposed, if someone has edited it.
    pub proposed: Option<Action>,
    /// As on its card.
    pub summary: Option<String>,
    /// The user's words that led to it.
    pub message: String,
    pub rule: Option<String>,
    pub stage: Stage,
    pub may_repeat: bool,
    pub decisions: Vec<Decided>,
    pub result: String,
    pub asked_at: Timestamp,
    /// The time on its card, if it was for later.
    pub send_at: Option<Timestamp>,
    pub sent_at: Option<Timestamp>,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Stage {
    Waiting {
        /// `None` for the user. With a `holder`, for a time.
        role: Option<String>,
        expires_at: Timestamp,
        holder: Option<Holder>,
    },
    Approved,
    /// Approved, and waiting for its time or for the action before it.
    Scheduled,
    Sending,
    /// By a rule, before anyone was asked.
    Denied,
    Ended(ReceiptStatus),
}

/// The agent whose own approver decides.
#[derive(Debug, Clone, PartialEq)]
pub struct Holder {
    pub label: String,
    pub approval: String,
    pub thread: Thread,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decided {
    pub by: String,
    pub role: Option<String>,
    pub approve: bool,
    pub reason: Option<String>,
    pub at: Timestamp,
}

/// A line as it is read back.
#[derive(Debug, Clone, PartialEq)]
pub struct LedgerRecord {
    /// Later actions have higher ones.
    pub number: i64,
    /// `None` once an operator has erased them.
    pub user: Option<UserId>,
    /// `None` once it is deleted.
    pub session: Option<SessionId>,
    pub line: Line,
}

#[derive(Debug, Clone, Default)]
pub struct LedgerFilter {
    pub id: Option<String>,
    pub user: Option<UserId>,
    pub status: Option<String>,
    /// A tool's name, or an agent's.
    pub tool: Option<String>,
    pub decided_by: Option<String>,
    /// Only what waits here for one of these. Empty for anything.
    pub roles: Vec<String>,
    /// Also what waits for one of `roles` at another agent.
    pub with_held: bool,
    pub held_elsewhere: bool,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub oldest_first: bool,
    /// The number of the last record of the page before.
    pub after: Option<i64>,
    pub limit: usize,
}

impl Stage {
    pub const NAMES: [&str; 11] = [
        "waiting",
        "approved",
        "scheduled",
        "sending",
        "denied",
        "done",
        "answered",
        "failed",
        "declined",
        "expired",
        "unknown",
    ];

    pub fn name(&self) -> &'static str {
        match self {
            Self::Waiting { .. } => "waiting",
            Self::Approved => "approved",
            Self::Scheduled => "scheduled",
            Self::Sending => "sending",
            Self::Denied => "denied",
            Self::Ended(ReceiptStatus::Done) => "done",
            Self::Ended(ReceiptStatus::Answered) => "answered",
            Self::Ended(ReceiptStatus::Failed) => "failed",
            Self::Ended(ReceiptStatus::Declined) => "declined",
            Self::Ended(ReceiptStatus::Expired) => "expired",
            Self::Ended(ReceiptStatus::Unknown) => "unknown",
        }
    }

    /// When it expires, though its conversation may learn that later.
    pub fn lapses_at(&self) -> Option<Timestamp> {
        match self {
            Self::Waiting { expires_at, holder: None, .. } => Some(*expires_at),
            _ => None,
        }
    }
}

impl Line {
    pub fn after(self, earlier: Self) -> Self {
        let is_unedited = earlier.action == self.action;
        Self {
            rule: self.rule.or(earlier.rule.filter(|_| is_unedited)),
            summary: self.summary.or(earlier.summary.filter(|_| is_unedited)),
            proposed: earlier.proposed.or(Some(earlier.action)).filter(|first| *first != self.action),
            message: earlier.message,
            may_repeat: self.may_repeat || earlier.may_repeat,
            decisions: [earlier.decisions, self.decisions].concat(),
            asked_at: earlier.asked_at,
            send_at: self.send_at.or(earlier.send_at),
            sent_at: self.sent_at.or(earlier.sent_at),
            ..self
        }
    }

    pub fn seen_at(mut self, now: Timestamp) -> Self {
        if let Some(at) = self.stage.lapses_at().filter(|at| *at <= now) {
            (self.stage, self.updated_at) = (Stage::Ended(ReceiptStatus::Expired), at);
        }
        self
    }

    /// Nothing more can be sent for a deleted conversation, and nothing more is heard.
    pub fn without_conversation(self, now: Timestamp) -> Self {
        let line = self.seen_at(now);
        let status = match line.stage {
            Stage::Waiting { holder: None, .. } | Stage::Approved | Stage::Scheduled => ReceiptStatus::Declined,
            Stage::Waiting { .. } | Stage::Sending => ReceiptStatus::Unknown,
            Stage::Denied | Stage::Ended(_) => return line,
        };
        Self { stage: Stage::Ended(status), updated_at: now, ..line }
    }

    /// Any text may name them, so only numbers and switches stay.
    pub fn without_person(mut self, user: &UserId) -> Self {
        for action in self.proposed.iter_mut().chain([&mut self.action]) {
            match action {
                Action::Tool { arguments: Value::Object(fields), .. } => {
                    fields.retain(|_, value| value.is_number() || value.is_boolean())
                }
                Action::Tool { arguments, .. } => *arguments = Value::Null,
                Action::Request { .. } => *action = Action::request(""),
            }
        }
        for decided in &mut self.decisions {
            decided.reason = None;
            if decided.by == **user {
                decided.by = USER.into();
            }
        }
        Self { message: String::new(), result: String::new(), summary: None, ..self }
    }

    /// The tool's name, or the agent's.
    pub fn tool(&self) -> &str {
        self.action.name(&self.target)
    }
}

impl LedgerRecord {
    pub fn conversation(&self) -> Option<ConversationKey> {
        Some(ConversationKey { user: self.user.clone()?, session: self.session.clone()? })
    }
}
