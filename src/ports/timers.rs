use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{Admission, StoreResult};
use crate::domain::{
    ids::{ConversationKey, UserId},
    notice::{Notice, PushTarget},
    record::TurnRecord,
    request::TurnRequest,
    timer::{Queue, Timer},
};

#[derive(Debug, Clone, PartialEq)]
pub struct StoredTimer {
    pub key: ConversationKey,
    pub timer: Timer,
    /// Names whoever has claimed it, and is empty at first. Only they can put it off or end it.
    pub holder: String,
    /// How often it has been claimed since it was set or rung.
    pub attempts: usize,
}

/// One agent's timers and outbox. The journal writes a turn's own, with each entry.
#[async_trait]
pub trait Timers: Send + Sync {
    /// How often to look for those that other processes have set. `None` if no other can.
    fn poll(&self) -> Option<Duration>;
    /// The earliest that are due, and when the first of the others is.
    async fn due(
        &self,
        queue: Queue,
        now: Timestamp,
        limit: usize,
    ) -> StoreResult<(Vec<StoredTimer>, Option<Timestamp>)>;
    /// Gives it to `holder` until then. False if it is gone, or someone else has claimed it.
    async fn hold(&self, stored: &StoredTimer, holder: &str, until: Timestamp) -> StoreResult<bool>;
    /// Queues its turn and replaces it with `next`, in one step. `None` if it is gone, or someone else has claimed it.
    async fn fire(
        &self,
        stored: &StoredTimer,
        request: &TurnRequest,
        next: Option<Timer>,
    ) -> StoreResult<Option<Admission>>;
    /// Makes the one that `holder` has due, for anyone. Says whether there is one.
    async fn ring(&self, holder: &str) -> StoreResult<bool>;
    /// Outside a turn. It begins the conversation if need be. False if `most` of its kind are there already.
    async fn add(&self, key: &ConversationKey, timer: Timer, most: usize) -> StoreResult<bool>;
    async fn remove(&self, key: &ConversationKey, id: &str) -> StoreResult<bool>;
    /// The user's reminders and scheduled actions, earliest first.
    async fn upcoming(&self, user: &UserId) -> StoreResult<Vec<StoredTimer>>;
    async fn pushes(&self, user: &UserId, task: &str) -> StoreResult<Vec<StoredTimer>>;

    /// The answers that a chat service has not taken yet.
    async fn unsent(&self, key: &ConversationKey) -> StoreResult<Vec<StoredTimer>>;
}

pub enum Parcel<'a> {
    Webhook {
        to: &'a str,
        id: &'a str,
        key: &'a ConversationKey,
        notice: &'a Notice,
    },
    /// With the task's turns as they stand now.
    Push {
        to: &'a PushTarget,
        turns: &'a [TurnRecord],
    },
    /// A long answer takes several messages.
    Chat {
        turn: &'a TurnRecord,
        part: usize,
    },
}

#[derive(Debug, PartialEq)]
pub enum Delivered {
    Whole,
    Part,
}

/// The texts are for the log.
#[derive(Debug, thiserror::Error)]
pub enum Undelivered {
    /// With the wait that the receiver asked for.
    #[error("{0}")]
    ForNow(String, Option<Duration>),
    #[error("{0}")]
    ForGood(String),
}

#[async_trait]
pub trait Courier: Send + Sync {
    /// Makes one attempt, of at most `DELIVERY_TIMEOUT`.
    async fn deliver(&self, parcel: Parcel<'_>) -> Result<Delivered, Undelivered>;
}

pub const DELIVERY_TIMEOUT: Duration = Duration::from_secs(15);
