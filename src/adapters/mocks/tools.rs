//! Tools that answer from the script.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Offers, Script};
use crate::{
    domain::{
        call::{CallResult, Reply},
        catalog::tool_name,
        ids::UserId,
        profile::{ServerPolicy, is_named},
    },
    ports::{DiscoveryError, ListedTool, Listener, ToolRequest, Tools},
};

pub struct MockedTools {
    /// For the lists of the servers that `offers` lacks, and for their reads that have no mock.
    pub real: Arc<dyn Tools>,
    pub policies: Vec<ServerPolicy>,
    pub offers: Arc<Offers>,
    pub script: Arc<Mutex<Script>>,
}

impl MockedTools {
    async fn only_reads(&self, request: &ToolRequest) -> bool {
        let Some(policy) = self.policies.iter().find(|policy| policy.name == request.server) else { return false };
        let listed = self.real.list(&request.server).await.unwrap_or_default();
        listed.iter().any(|tool| tool.name == request.tool && tool.only_reads(policy))
    }
}

#[async_trait]
impl Tools for MockedTools {
    async fn list(&self, server: &str) -> Result<Vec<ListedTool>, DiscoveryError> {
        match self.offers.tools.get(server) {
            Some(tools) => Ok(tools.iter().cloned().map(Into::into).collect()),
            None => self.real.list(server).await,
        }
    }

    async fn list_for(&self, _: &str, _: &UserId) -> Result<Option<Vec<ListedTool>>, DiscoveryError> {
        Ok(None)
    }

    async fn changed(&self, _: &str) {
        std::future::pending().await
    }

    async fn call(&self, request: &ToolRequest, listener: Listener) -> CallResult {
        let is_its_name = |name: &str| is_named(name, &request.tool) || name == tool_name(&request.tool);
        let mock = self.script.lock().find(is_its_name, &request.arguments);
        match mock {
            Some(mock) => mock.reply(),
            None if self.offers.tools.contains_key(&request.server) => {
                Ok(Reply::answer(self.script.lock().stand_in(&request.tool)))
            }
            None if self.only_reads(request).await => self.real.call(request, listener).await,
            None => Err(self.script.lock().hold_back(&request.tool)),
        }
    }

    async fn close(&self) {
        self.real.close().await;
    }
}
