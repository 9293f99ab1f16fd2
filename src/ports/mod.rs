//! What the use cases need from the outside world. No wire or library type crosses these traits.

mod agents;
mod files;
mod jobs;
mod journal;
mod ledger;
mod llm;
mod memory;
mod observer;
mod recorder;
mod timers;
mod tools;
mod vault;

use std::sync::Arc;

pub use agents::*;
pub use files::*;
pub use jobs::*;
pub use journal::*;
pub use ledger::*;
pub use llm::*;
pub use memory::*;
pub use observer::*;
pub use recorder::*;
pub use timers::*;
pub use tools::*;
pub use vault::*;

/// Receives text as it is written. `true` appends; `false` replaces all that came before.
pub type TextSink = Arc<dyn Fn(&str, bool) + Send + Sync>;

pub fn discard_text() -> TextSink {
    Arc::new(|_, _| {})
}

#[cfg_attr(test, mockall::automock)]
pub trait Clock: Send + Sync {
    fn now(&self) -> jiff::Timestamp;
}

/// Why an agent or tool server cannot be used, and what to do. For the operator only.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct DiscoveryError(pub String);

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    /// The text is for the log.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// Asking again will not help. The text is for the operator.
    #[error("a conversation cannot be read: {0}")]
    Unreadable(String),
    #[error("the conversation was taken over or deleted")]
    Fenced,
    #[error("the user's memory is full")]
    Full,
}

pub type StoreResult<T> = Result<T, StoreError>;
