use async_trait::async_trait;

use super::StoreResult;
use crate::domain::{
    file::{FileRef, Opened, RawFile},
    ids::{ConversationKey, UserId},
};

/// The bytes of users' files. Another user's file is never found.
#[async_trait]
pub trait Files: Send + Sync {
    /// One from a tool or an agent, of any type. It goes with its conversation. The error is for the model.
    async fn keep(&self, key: &ConversationKey, file: RawFile) -> Result<FileRef, String>;
    async fn open(&self, user: &UserId, file: &FileRef) -> StoreResult<Opened>;
    async fn load(&self, user: &UserId, file: &FileRef) -> StoreResult<Option<RawFile>>;
}
