use std::time::Duration;

use async_trait::async_trait;

use super::StoreResult;
use crate::domain::{ids::ConversationKey, request::TurnRequest};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobKind {
    /// Read a finished turn's message for facts.
    Extract,
}

/// Work that a turn left for later. It is queued in the transaction that ends the turn, and deleted with it.
#[derive(Debug, Clone)]
pub struct QueuedJob {
    pub kind: JobKind,
    pub key: ConversationKey,
    pub request: TurnRequest,
    pub attempts: u32,
}

#[async_trait]
pub trait JobQueue: Send + Sync {
    /// The oldest job of each of the users who have waited longest.
    async fn claim(&self, kind: JobKind, users: usize) -> StoreResult<Vec<QueuedJob>>;
    /// Whether the conversation has left a job that has not failed yet.
    async fn has_untried(&self, key: &ConversationKey) -> StoreResult<bool>;
    /// Ends the job, or puts it off with the user's others of its kind. Returns false if its turn was deleted meanwhile.
    async fn settle(&self, job: &QueuedJob, retry_in: Option<Duration>) -> StoreResult<bool>;
}
