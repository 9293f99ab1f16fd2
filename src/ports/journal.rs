use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::StoreResult;
use crate::domain::{
    event::Entry,
    ids::{ConversationKey, SessionId, UserId},
    report::{Report, TurnState},
    request::{Ticket, TurnRequest},
};

/// The right to run a conversation's turns. A later lease has a higher `fence`.
#[derive(Debug, Clone, PartialEq)]
pub struct Lease {
    pub key: ConversationKey,
    pub conversation: i64,
    pub fence: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Admission {
    /// With a lease if the conversation was idle, and the turn is the caller's to run.
    Queued(Box<Ticket>, Option<Lease>),
    /// The id of the turn that first had this retry key or decided these approvals.
    Repeat(String),
    KeyReused,
    UnknownApproval,
    QueueFull,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Due {
    pub ticket: Ticket,
    pub cancelled: bool,
    /// The process that accepted it is gone.
    pub orphaned: bool,
}

/// A finished turn whose message has not been read for facts.
#[derive(Debug, Clone)]
pub struct Extraction {
    pub key: ConversationKey,
    pub request: TurnRequest,
    pub attempts: u32,
}

/// One agent's inbox and journal. A write has reached the disk when it returns.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Journal: Send + Sync {
    async fn submit(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Admission>;
    /// The entries from the last snapshot's turn on.
    async fn load(&self, lease: &Lease) -> StoreResult<Vec<Entry>>;
    /// The oldest turn that has not ended.
    async fn next(&self, lease: &Lease) -> StoreResult<Option<Due>>;
    /// Returns whether the lease is still held: ending the last queued turn gives it up. Safe to repeat.
    async fn append(&self, lease: &Lease, entry: &Entry) -> StoreResult<bool>;
    /// Takes over the conversations of processes that are gone.
    async fn adopt(&self) -> StoreResult<Vec<Lease>>;
    /// Takes up a conversation that this process holds but has lost track of.
    async fn reclaim(&self, key: &ConversationKey) -> StoreResult<Option<Lease>>;
    async fn request_cancel(&self, user: &UserId, turn: &str) -> StoreResult<()>;
    /// The open turns that someone has asked to cancel.
    async fn cancel_requests(&self) -> StoreResult<Vec<(UserId, String)>>;
    /// The jobs of at most `limit` users, each user's oldest first.
    async fn claim_extractions(&self, limit: usize) -> StoreResult<Vec<Extraction>>;
    /// Ends the job, or puts it off with the user's others. Returns false if its turn was deleted meanwhile.
    async fn settle_extraction(&self, job: &Extraction, retry_in: Option<Duration>) -> StoreResult<bool>;
    /// Lets other processes take over at once.
    async fn close(&self);
}

#[derive(Debug, Clone, PartialEq)]
pub struct TurnRecord {
    pub key: ConversationKey,
    pub ticket: Ticket,
    pub state: TurnState,
    pub report: Option<Report>,
}

impl TurnRecord {
    pub fn updated_at(&self) -> Timestamp {
        self.report.as_ref().map_or(self.ticket.request.received_at, |report| report.at)
    }

    /// The user's message and the answer, where there are any.
    pub fn utterances(&self) -> Vec<Utterance> {
        let request = &self.ticket.request;
        let asked = request.input.text().map(|text| Utterance {
            from_user: true,
            text: text.to_owned(),
            at: request.received_at,
        });
        let answered =
            self.report.as_ref().map(|report| Utterance { from_user: false, text: report.response(), at: report.at });
        asked.into_iter().chain(answered).filter(|utterance| !utterance.text.is_empty()).collect()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SessionRecord {
    pub id: SessionId,
    pub title: String,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Utterance {
    pub from_user: bool,
    pub text: String,
    pub at: Timestamp,
}

impl Utterance {
    pub fn role(&self) -> &'static str {
        if self.from_user { "user" } else { "assistant" }
    }
}

#[derive(Debug, Clone, Default)]
pub struct TaskFilter {
    pub session: Option<SessionId>,
    /// Empty for any.
    pub states: Vec<TurnState>,
    pub updated_after: Option<Timestamp>,
    /// The update time and id of the last task of the page before.
    pub after: Option<(Timestamp, String)>,
    pub limit: usize,
}

/// Reading and deleting what the journal holds. Nothing is found across users.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Archive: Send + Sync {
    async fn ping(&self) -> StoreResult<()>;
    async fn turn(&self, user: &UserId, id: &str) -> StoreResult<Option<TurnRecord>>;
    /// A turn's entries from `seq` on.
    async fn entries(&self, key: &ConversationKey, turn: u64, seq: u64) -> StoreResult<Vec<Entry>>;
    /// The last `limit` turns numbered below `before`, oldest first.
    async fn turns(&self, key: &ConversationKey, before: u64, limit: usize) -> StoreResult<Vec<TurnRecord>>;
    /// The latest turns of a task, oldest first.
    async fn task(&self, user: &UserId, id: &str) -> StoreResult<Vec<TurnRecord>>;
    /// The latest turn of each task on the page, newest first, and the count of all that match.
    async fn tasks(&self, user: &UserId, filter: &TaskFilter) -> StoreResult<(Vec<TurnRecord>, u64)>;
    /// Newest first.
    async fn sessions(&self, user: &UserId, limit: usize) -> StoreResult<Vec<SessionRecord>>;
    async fn users(&self, limit: usize) -> StoreResult<Vec<UserId>>;
    async fn delete_session(&self, key: &ConversationKey) -> StoreResult<()>;
    async fn delete_user(&self, user: &UserId) -> StoreResult<()>;
}
