//! The one retry layer around the model.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::Ports;
use crate::{
    domain::{
        ids::ConversationKey,
        model::{Completion, Fault, ModelError, ModelRequest, Purpose},
        retry::{MODEL_PATIENCE, ask_again_after},
        step::{Generation, Step},
    },
    ports::TextSink,
};

pub struct ModelCaller<'a> {
    pub ports: &'a Ports,
    pub key: &'a ConversationKey,
}

impl ModelCaller<'_> {
    pub async fn ask(&self, request: &ModelRequest, sink: TextSink) -> Result<Step, ModelError> {
        let is_visible = matches!(request.purpose, Purpose::Converse(_));
        let shown = Arc::new(AtomicBool::new(false));
        let noting = shown.clone();
        let sink: TextSink = Arc::new(move |text, append| {
            noting.store(is_visible, Ordering::Relaxed);
            sink(text, append);
        });
        let (began, mut attempts) = (Instant::now(), 0);
        loop {
            let error = match self.attempt(request, sink.clone(), began + MODEL_PATIENCE).await {
                Ok(step) => return Ok(step),
                Err(error) => error,
            };
            tracing::warn!(%error, "a model call failed");
            // Once the user has seen tokens, any other attempt would repeat them.
            if shown.load(Ordering::Relaxed) {
                return Err(if error.fault.may_lie_in_request() { Fault::Other.because(error.detail) } else { error });
            }
            attempts += 1;
            match (ask_again_after(error.fault, attempts, began.elapsed()), error.fault) {
                (None, _) => return Err(error),
                // The gate holds this call with the others.
                (Some(_), Fault::Busy(Some(_))) => {}
                (Some(wait), _) => sleep(wait).await,
            }
        }
    }

    async fn attempt(&self, request: &ModelRequest, sink: TextSink, deadline: Instant) -> Result<Step, ModelError> {
        let Ports { llm, model_gate, observer, clock, .. } = self.ports;
        match request.purpose {
            Purpose::Extract => model_gate.admit_in_background().await,
            Purpose::Converse(_) | Purpose::Summarise => model_gate.admit(deadline).await?,
        }
        let span = observer.model_started(self.key, request);
        let (started_at, began) = (clock.now(), Instant::now());
        let result = llm.complete(request, sink).instrument(span.clone()).await;
        observer.model_ended(&span, &result);
        model_gate.note(result.as_ref().err().map(|error| error.fault));
        let Completion { step, model, usage, finish_reason, is_blind } = result?;
        let (elapsed_ms, [prompt_hash, tools_hash]) = (began.elapsed().as_millis() as u64, request.hashes());
        let generation =
            Generation { model, usage, finish_reason, started_at, elapsed_ms, prompt_hash, tools_hash, is_blind };
        Ok(Step { generation: Some(generation.into()), ..step })
    }
}
