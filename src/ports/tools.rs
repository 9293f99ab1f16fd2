use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::{DiscoveryError, Listener};
use crate::domain::{
    call::CallResult,
    catalog::{ArgumentCheck, Offer},
    ids::UserId,
    profile::ServerPolicy,
};

#[derive(Clone)]
pub struct ListedTool {
    pub name: String,
    pub description: String,
    pub keywords: String,
    /// Without the argument that holds the user.
    pub parameters: Value,
    pub read_only: bool,
    pub check: ArgumentCheck,
    pub offer: Offer,
    /// It is the adapter's own, and only asks the user to sign in.
    pub signs_in: bool,
}

impl ListedTool {
    pub fn only_reads(&self, policy: &ServerPolicy) -> bool {
        self.read_only || policy.calls_read_only(&self.name)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolRequest {
    pub server: String,
    pub tool: String,
    pub arguments: Value,
    pub user: UserId,
    pub step: ToolStep,
    /// How long to wait, in place of the usual timeout.
    pub patience: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ToolStep {
    Start,
    /// Of a call that asked the user something: what it gave to go on with, and the answer unless they declined.
    Answer(String, Option<Value>),
    /// Waits for the end of the task with this id. It is looked at once, however short the patience.
    Follow(String),
    Cancel(String),
}

#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Tools: Send + Sync {
    /// What anyone may call.
    async fn list(&self, server: &str) -> Result<Vec<ListedTool>, DiscoveryError>;
    /// What a user has at a server that each signs in to. `None` if they have not.
    async fn list_for(&self, server: &str, user: &UserId) -> Result<Option<Vec<ListedTool>>, DiscoveryError>;
    /// Ends when the server's list may have changed.
    async fn changed(&self, server: &str);
    /// Makes one attempt.
    async fn call(&self, request: &ToolRequest, listener: Listener) -> CallResult;
    /// Ends the sessions, and the programs that were started.
    async fn close(&self);
}
