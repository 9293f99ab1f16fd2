use async_trait::async_trait;
use jiff::Timestamp;

use super::StoreResult;
use crate::domain::{
    ids::UserId,
    memory::{Fact, Found},
    model::ModelError,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Embedding {
    pub model: String,
    pub values: Vec<f32>,
}

#[derive(Debug, Clone)]
pub struct NewFact {
    pub fact: Fact,
    /// It is dropped if the user forgot something like it after this time.
    pub said_at: Timestamp,
    pub replaces: Vec<String>,
}

/// The facts of one space. Expired ones are never returned.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Memory: Send + Sync {
    fn strategy_id(&self, strategy: &str) -> String;
    async fn search(
        &self,
        user: &UserId,
        query: &str,
        meaning: Option<Embedding>,
        limit: usize,
    ) -> StoreResult<Vec<Found>>;
    /// Those that the user has facts in. The agent file may no longer name them all.
    async fn strategies(&self, user: &UserId) -> StoreResult<Vec<String>>;
    /// Newest first, from the one that follows the id `after`.
    async fn list(&self, user: &UserId, strategy: &str, after: Option<String>, limit: usize) -> StoreResult<Vec<Fact>>;
    /// Newest first.
    async fn pinned(&self, user: &UserId) -> StoreResult<Vec<Fact>>;
    async fn pin(&self, user: &UserId, id: &str, pinned: bool) -> StoreResult<Option<Fact>>;
    /// Returns the stored fact, which for a repeat is the earlier one.
    async fn add(&self, user: &UserId, new: NewFact) -> StoreResult<Option<Fact>>;
    async fn edit(&self, user: &UserId, id: &str, text: &str) -> StoreResult<Option<Fact>>;
    /// What was said before `at` cannot bring it back.
    async fn forget(&self, user: &UserId, id: &str, at: Timestamp) -> StoreResult<Option<Fact>>;
    async fn erase(&self, user: &UserId) -> StoreResult<()>;
}

/// Upkeep that a store needs if it searches by itself.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait MemoryIndex: Send + Sync {
    /// Facts with no vector from `model`.
    async fn unembedded(&self, model: &str, limit: usize) -> StoreResult<Vec<Fact>>;
    /// Has no effect on a fact that was edited meanwhile.
    async fn set_vectors(&self, vectors: Vec<(Fact, Embedding)>) -> StoreResult<()>;
    async fn purge_expired(&self) -> StoreResult<()>;
}

#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Embedder: Send + Sync {
    fn model(&self) -> String;
    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Embedding>, ModelError>;
}
