use async_trait::async_trait;
use jiff::Timestamp;

use super::StoreResult;
use crate::domain::{
    approval::Action,
    call::Job,
    ids::{ConversationKey, UserId},
    ledger::{LedgerFilter, LedgerRecord},
};

/// One agent's actions. The journal writes them, with each entry.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// As they stand at `now`.
    async fn records(&self, filter: &LedgerFilter, now: Timestamp) -> StoreResult<Vec<LedgerRecord>>;
    /// The user's other actions on `job`'s target that may have had an effect since then, or are being judged.
    /// In the same step `job` joins them, until the line `id` is written or its turn ends.
    async fn count_in(&self, key: &ConversationKey, id: &str, job: &Job, since: Timestamp) -> StoreResult<Vec<Action>>;
    /// The targets where an action sent since then has an unknown outcome, and no later one succeeded.
    async fn uncertain_targets(&self, user: &UserId, since: Timestamp) -> StoreResult<Vec<String>>;
    /// Leaves the user's lines without them.
    async fn anonymise(&self, user: &UserId) -> StoreResult<()>;
    /// Deletes the lines that have outlived their conversation for long enough.
    async fn purge(&self) -> StoreResult<()>;
}
