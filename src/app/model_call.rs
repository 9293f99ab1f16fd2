//! The one retry layer around the model.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::time::sleep;
use tracing::Instrument;

use super::Ports;
use crate::{
    domain::{
        history::{self, Step},
        ids::ConversationKey,
        model::{ModelError, ModelRequest, Purpose},
        retry::ask_again_after,
    },
    ports::TextSink,
};

pub struct ModelCaller<'a> {
    pub ports: &'a Ports,
    pub key: &'a ConversationKey,
}

impl ModelCaller<'_> {
    pub async fn ask(&self, mut request: ModelRequest, sink: TextSink) -> Result<Step, ModelError> {
        let is_visible = matches!(request.purpose, Purpose::Converse(_));
        let shown = Arc::new(AtomicBool::new(false));
        let noting = shown.clone();
        let sink: TextSink = Arc::new(move |text, append| {
            noting.store(is_visible, Ordering::Relaxed);
            sink(text, append);
        });
        let (mut attempts, mut can_shorten) = (0, is_visible);
        loop {
            let span = self.ports.observer.model_started(self.key, &request);
            let result = self.ports.llm.complete(&request, sink.clone()).instrument(span.clone()).await;
            self.ports.observer.model_ended(&span, &result);
            let error = match result {
                Ok(completion) => return Ok(completion.step),
                Err(error) => error,
            };
            tracing::warn!(%error, "a model call failed");
            let shown = shown.load(Ordering::Relaxed);
            if error == ModelError::Overflow && !shown && std::mem::take(&mut can_shorten) {
                request.history = history::shortened(&request.history);
                continue;
            }
            attempts += 1;
            sleep(ask_again_after(&error, attempts, shown).ok_or(error)?).await;
        }
    }
}
