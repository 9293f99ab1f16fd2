use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{DiscoveryError, TextSink};
use crate::domain::{
    approval::Decision, call::CallResult, file::RawFile, ids::UserId, language::Language, thread::Thread,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Card {
    /// Usable as a tool name.
    pub name: String,
    /// Flattened and bounded: it comes from another system.
    pub description: String,
    /// Its skills' tags.
    pub keywords: String,
    /// It has the approval extension.
    pub relays: bool,
    /// A rule of its own may let it write with no card.
    pub acts_unasked: bool,
}

/// Where a request goes, and for whom.
#[derive(Debug, Clone)]
pub struct Address {
    pub label: String,
    pub user: UserId,
    pub thread: Thread,
    pub request_id: String,
    pub via: Vec<String>,
    /// We show cards of this agent, which the request must not end.
    pub keeps_approvals: bool,
    /// The conversation's, for a request that is too short to tell.
    pub language: Option<Language>,
    /// How long to wait for its task, in place of the usual timeout.
    pub patience: Option<Duration>,
}

impl Address {
    pub fn new(label: String, user: UserId, thread: Thread, request_id: String) -> Self {
        Self {
            label,
            user,
            thread,
            request_id,
            via: Vec::new(),
            keeps_approvals: false,
            language: None,
            patience: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Payload {
    Text(String, Vec<RawFile>),
    Decision(Decision),
}

#[derive(Clone)]
pub struct Listener {
    pub text: TextSink,
    /// Called once a running task's id is known.
    pub task: Arc<dyn Fn(Thread) + Send + Sync>,
}

impl Default for Listener {
    fn default() -> Self {
        Self { text: super::discard_text(), task: Arc::new(|_| {}) }
    }
}

#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait RemoteAgents: Send + Sync {
    async fn discover(&self, label: &str) -> Result<Card, DiscoveryError>;
    /// Makes one attempt, and follows its task until it ends or pauses.
    async fn send(&self, to: &Address, payload: &Payload, listener: Listener) -> CallResult;
    /// Reads the thread's task. If it is still running, waits only when `patient`.
    async fn inquire(&self, to: &Address, patient: bool) -> CallResult;
    async fn cancel(&self, to: &Address);
    /// Asks to be told when the thread's task stops running, if the agent can do that. `token` comes back with it.
    async fn ask_for_push(&self, _to: &Address, _token: &str) {}
}
