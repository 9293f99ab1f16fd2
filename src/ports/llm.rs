use std::sync::Arc;

use async_trait::async_trait;

use super::TextSink;
use crate::domain::model::{Completion, ModelError, ModelRequest};

/// Is told the body of each request as it leaves.
pub type RequestSink = Arc<dyn Fn(String) + Send + Sync>;

#[async_trait]
pub trait Llm: Send + Sync {
    /// Makes one attempt. Whether to make another is the domain's decision.
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink,
        sent: RequestSink,
    ) -> Result<Completion, ModelError>;
}
