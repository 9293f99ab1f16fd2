//! The journal's events.

use jiff::Timestamp;

use super::{
    approval::{Approval, Receipt},
    call::{Job, Outcome, Risk},
    conversation::{Conversation, Pending},
    ledger::Line,
    recording::Recording,
    report::Report,
    request::Ticket,
    spending::Spend,
    step::Step,
    thread::Thread,
    timer::TimerChange,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Started(Box<Ticket>),
    Recalled {
        facts: Vec<String>,
        pinned: Vec<String>,
        /// The user has no others.
        is_all: bool,
    },
    Replied(Step),
    /// A call was stored instead of sent. It replaces one with the same id.
    Asked(Box<Pending>),
    /// The stored call of `approval` is now due as `call`. For a relayed one, a no is passed on too.
    Released {
        approval: String,
        call: String,
        approve: bool,
        /// Who decided.
        by: Option<String>,
        /// In which role, if not as the user.
        role: Option<String>,
        reason: Option<String>,
    },
    /// The rule `by` stands in for the yes to the model's call.
    Allowed {
        call: String,
        job: Job,
        approval: Box<Approval>,
        by: String,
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
    /// The call goes on in the background, where it is known as `id`.
    Suspended {
        call: String,
        id: String,
        followed_until: Timestamp,
    },
    /// It is this turn's `call`, for its result. Nothing is sent.
    Resumed {
        id: String,
        call: String,
        job: Job,
        sent_at: Timestamp,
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
    /// On models, here and at specialists.
    Spent(Spend),
    /// Replaces all earlier events: the state with its older messages summarised.
    Snapshot(Box<Conversation>),
    Ended(Box<Report>),
}

/// Events that are appended together, or not at all.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Entry {
    /// The turn's number. Turn 0 holds a conversation imported from elsewhere.
    pub turn: u64,
    /// Counts from 0 within the turn. Two writers cannot both append the same one.
    pub seq: u64,
    pub events: Vec<Event>,
    /// What the ledger learns from them. It is written with the entry, and not read back with it.
    pub lines: Vec<Line>,
    /// The model calls that led to them. It too is only written.
    pub recording: Recording,
    /// What they mean for the timers and the outbox. These too are only written.
    pub timers: Vec<TimerChange>,
}

impl Entry {
    pub fn report(&self) -> Option<&Report> {
        self.events.last().and_then(Event::report)
    }

    pub fn receipts(&self) -> Vec<&Receipt> {
        self.events
            .iter()
            .filter_map(|event| if let Event::Settled(receipt) = event { Some(receipt) } else { None })
            .collect()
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
