use async_trait::async_trait;

use super::StoreResult;
use crate::domain::ids::UserId;

/// Users' secrets, already encrypted. They are erased with their user.
#[async_trait]
pub trait Vault: Send + Sync {
    async fn get(&self, user: &UserId, name: &str) -> StoreResult<Option<Vec<u8>>>;
    /// `handle` lets `take` find it without its user.
    async fn put(&self, user: &UserId, name: &str, sealed: Vec<u8>, handle: Option<String>) -> StoreResult<()>;
    /// A new one that is removed some time after `end`.
    async fn put_until(&self, user: &UserId, name: &str, sealed: Vec<u8>, end: jiff::Timestamp) -> StoreResult<()>;

    /// Does nothing if it has been erased meanwhile.
    async fn replace(&self, user: &UserId, name: &str, sealed: Vec<u8>) -> StoreResult<()>;
    async fn remove(&self, user: &UserId, name: &str) -> StoreResult<()>;
    /// Removes it and gives it, with its user and name, to one caller only.
    async fn take(&self, handle: &str) -> StoreResult<Option<(UserId, String, Vec<u8>)>>;
    /// Keeps other replicas waiting until the result is dropped.
    async fn lock(&self, user: &UserId, name: &str) -> StoreResult<Box<dyn Send>>;
}
