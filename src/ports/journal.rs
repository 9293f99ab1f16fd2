use async_trait::async_trait;
use jiff::Timestamp;

use super::StoreResult;
use crate::domain::{
    admission::NoNewTurn,
    event::Entry,
    ids::{ConversationKey, UserId},
    record::{SessionPlace, SessionRecord, TaskFilter, TurnFilter, TurnRecord},
    request::{Ticket, TurnRequest},
};

/// The right to run a conversation's turns. A later lease has a higher `fence`.
#[derive(Debug, Clone, PartialEq)]
pub struct Lease {
    pub key: ConversationKey,
    pub conversation: i64,
    pub fence: i64,
    /// The conversation is known to have no entry yet.
    pub is_blank: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Admission {
    /// With a lease if the conversation was idle, and the turn is the caller's to run.
    Queued(Box<Ticket>, Option<Lease>),
    NotQueued(NoNewTurn),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Due {
    pub ticket: Ticket,
    pub cancelled: bool,
    /// The process that accepted it is gone.
    pub orphaned: bool,
}

/// One agent's inbox and journal. A write has reached the disk when it returns.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Journal: Send + Sync {
    async fn submit(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Admission>;
    /// The turn that this request's retry key has started, if it is the same request. Nothing is written.
    async fn find_repeat(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Option<String>>;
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
    /// Cancels the conversation's open turns and refuses new ones, until another process takes it over.
    async fn set_aside(&self, lease: &Lease) -> StoreResult<()>;
    async fn request_cancel(&self, user: &UserId, turn: &str) -> StoreResult<()>;
    /// The open turns that someone has asked to cancel.
    async fn cancel_requests(&self) -> StoreResult<Vec<(UserId, String)>>;
    /// Returns when `adopt` or `cancel_requests` may have something new. A crash makes no call, and a call can be lost.
    async fn wait_for_call(&self);
    /// Leaves it to other processes to take over from those that go.
    async fn stop_adopting(&self);
    /// Lets other processes take over at once.
    async fn close(&self);
}

/// Reading and deleting what the journal holds. Only `latest` and `users` look across users.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Archive: Send + Sync {
    async fn ping(&self) -> StoreResult<()>;
    async fn turn(&self, user: &UserId, id: &str) -> StoreResult<Option<TurnRecord>>;
    /// A turn's entries from `seq` on.
    async fn entries(&self, key: &ConversationKey, turn: u64, seq: u64) -> StoreResult<Vec<Entry>>;
    /// The last `limit` turns numbered below `before`, oldest first.
    async fn turns(&self, key: &ConversationKey, before: u64, limit: usize) -> StoreResult<Vec<TurnRecord>>;
    /// For an operator: of all users, newest first.
    async fn latest(&self, filter: &TurnFilter) -> StoreResult<Vec<TurnRecord>>;
    /// The latest turns of a task, oldest first.
    async fn task(&self, user: &UserId, id: &str) -> StoreResult<Vec<TurnRecord>>;
    /// The latest turn of each task on the page, newest first, and the count of all that match.
    async fn tasks(&self, user: &UserId, filter: &TaskFilter) -> StoreResult<(Vec<TurnRecord>, u64)>;
    /// Newest first.
    async fn sessions(
        &self,
        user: &UserId,
        after: Option<SessionPlace>,
        limit: usize,
    ) -> StoreResult<Vec<SessionRecord>>;
    /// By id.
    async fn users(&self, after: Option<UserId>, limit: usize) -> StoreResult<Vec<UserId>>;
    async fn delete_session(&self, key: &ConversationKey) -> StoreResult<()>;
    /// Deletes the conversations with no message since `before`, but none with an open turn, card or reminder.
    async fn delete_idle(&self, before: Timestamp, now: Timestamp) -> StoreResult<Vec<ConversationKey>>;
    async fn delete_user(&self, user: &UserId) -> StoreResult<()>;
}
