use async_trait::async_trait;
use serde_json::Value;

use super::DiscoveryError;
use crate::domain::{call::CallResult, catalog::ArgumentCheck, ids::UserId, profile::ServerPolicy};

#[derive(Clone)]
pub struct ListedTool {
    pub name: String,
    pub description: String,
    pub keywords: String,
    /// Without the argument that holds the user.
    pub parameters: Value,
    pub read_only: bool,
    pub check: ArgumentCheck,
}

impl ListedTool {
    pub fn only_reads(&self, policy: &ServerPolicy) -> bool {
        self.read_only || policy.calls_read_only(&self.name)
    }
}

#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Tools: Send + Sync {
    async fn list(&self, server: &str) -> Result<Vec<ListedTool>, DiscoveryError>;
    /// Makes one attempt.
    async fn call(&self, server: &str, tool: &str, arguments: &Value, user: &UserId) -> CallResult;
}
