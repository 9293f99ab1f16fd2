use async_trait::async_trait;
use jiff::civil::Date;

use super::{Card, ListedTool, StoreResult};
use crate::domain::{
    ids::{ConversationKey, UserId},
    recording::{ModelCall, Recording},
    spending::{Grouping, Spend, UsageFilter},
};

/// What an agent or a tool server offered.
#[derive(Clone)]
pub enum Listing {
    Agent(Card),
    Tools(Vec<ListedTool>),
}

/// What was sent to models and what it cost. A turn's own is written with its entries.
#[async_trait]
pub trait Recorder: Send + Sync {
    /// For work after the end of the turn with this id.
    async fn add(&self, key: &ConversationKey, turn: &str, recording: Recording) -> StoreResult<()>;
    async fn model_calls(&self, key: &ConversationKey, turn: u64) -> StoreResult<Vec<ModelCall>>;
    /// The user's tokens in the whole team, by agent. An erasure does not reset them.
    async fn tokens_on(&self, user: &UserId, day: Date) -> StoreResult<Vec<(String, u64)>>;
    /// Of the whole team. Those with the most tokens come first.
    async fn usage(&self, filter: &UsageFilter, by: Grouping, limit: usize) -> StoreResult<Vec<(String, Spend)>>;
    /// A replay offers the latest, since it cannot ask.
    async fn keep_listing(&self, source: &str, listing: Listing) -> StoreResult<()>;
}
