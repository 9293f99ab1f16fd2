use async_trait::async_trait;

use super::TextSink;
use crate::domain::model::{Completion, ModelError, ModelRequest};

#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Llm: Send + Sync {
    /// Makes one attempt. Whether to make another is the domain's decision.
    async fn complete(&self, request: &ModelRequest, sink: TextSink) -> Result<Completion, ModelError>;
}
