//! The journal's events. Their JSON is a stored format: a change needs a new version and a migration.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    approval::{Pending, Receipt},
    call::{Job, Outcome},
    conversation::Conversation,
    history::Step,
    report::Report,
    request::Ticket,
    thread::Thread,
};

pub const FORMAT_VERSION: i64 = 1;
/// Of foreign JSON in an event. The whole must stay within the 128 levels that can be read back.
const DEEPEST_JSON: usize = 64;

pub fn nests_within_limit(value: &Value) -> bool {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(fields) => levels > 0 && fields.values().all(|field| fits(field, levels - 1)),
            _ => true,
        }
    }
    fits(value, DEEPEST_JSON)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started(Box<Ticket>),
    Recalled {
        facts: Vec<String>,
        /// The user has no others.
        #[serde(default)]
        is_all: bool,
    },
    Replied(Step),
    /// A call was stored instead of sent.
    Asked(Box<Pending>),
    /// The stored call of `approval` is now due as `call`. For a relayed one, a no is passed on too.
    Released {
        approval: String,
        call: String,
        approve: bool,
    },
    /// The intent to send, on disk before the first byte leaves.
    Sent {
        call: String,
        job: Job,
        risk: Risk,
        at: Timestamp,
    },
    TaskOpened {
        call: String,
        thread: Thread,
    },
    Finished {
        call: String,
        outcome: Outcome,
        at: Timestamp,
    },
    /// What became of an approval. A later receipt with the same id corrects it.
    Settled(Receipt),
    Questioned {
        question: String,
    },
    /// Replaces all earlier events: the state with its older messages summarised.
    Snapshot(Box<Conversation>),
    Ended(Box<Report>),
}

/// What sending a call twice could do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    ReadOnly,
    /// A request to an agent that asks before it writes.
    Gated,
    Write,
}

/// Events that are appended together, or not at all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The turn's number. Turn 0 holds a conversation imported from elsewhere.
    pub turn: u64,
    /// Counts from 0 within the turn. Two writers cannot both append the same one.
    pub seq: u64,
    pub events: Vec<Event>,
}

impl Entry {
    pub fn report(&self) -> Option<&Report> {
        self.events.last().and_then(Event::report)
    }

    pub fn has_snapshot(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::Snapshot(_)))
    }
}

impl Event {
    pub fn report(&self) -> Option<&Report> {
        match self {
            Self::Ended(report) => Some(report),
            _ => None,
        }
    }
}
