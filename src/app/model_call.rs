//! The one layer of retries, fallbacks and budgets around the models.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::civil::Date;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::{Model, Ports, Setup, meter::Meter};
use crate::{
    domain::{
        ids::ConversationKey,
        model::{Completion, Fault, ModelError, ModelRequest, Purpose},
        recording::ModelCall,
        retry::{MODEL_PATIENCE, ask_again_after},
        spending::Spend,
        step::{Generation, Step, Usage},
        text::estimate_tokens,
    },
    ports::TextSink,
};

pub struct ModelCaller<'a> {
    pub ports: &'a Ports,
    pub setup: &'a Setup,
    pub key: &'a ConversationKey,
    pub meter: &'a Arc<Meter>,
}

impl ModelCaller<'_> {
    pub fn today(&self) -> Date {
        self.ports.clock.now().to_zoned_datetime(self.setup.allowance.timezone.clone()).date()
    }

    /// Each model is tried once, those that have just failed last. Only then is one waited for: the first of those that may answer soonest.
    pub async fn ask(&self, request: &ModelRequest, sink: TextSink) -> Result<Step, ModelError> {
        self.check_budget().await?;
        let is_visible = matches!(request.purpose, Purpose::Converse(_));
        let shown = Arc::new(AtomicBool::new(false));
        let noting = shown.clone();
        let sink: TextSink = Arc::new(move |text, append| {
            noting.store(is_visible, Ordering::Relaxed);
            sink(text, append);
        });
        let mut models: Vec<_> = self.setup.models.iter().collect();
        models.sort_by_cached_key(|model| model.gate.is_resting());
        let (began, mut rounds) = (Instant::now(), 0);
        loop {
            let patience = if models.len() == 1 { MODEL_PATIENCE } else { Duration::ZERO };
            let mut failures = Vec::new();
            for model in models {
                let error = match self.attempt(model, request, sink.clone(), began + patience).await {
                    Ok(step) => return Ok(step),
                    Err(error) => error,
                };
                tracing::warn!(%error, model = model.name, "a model call failed");
                // Once the user has seen tokens, any other attempt would repeat them.
                if shown.load(Ordering::Relaxed) {
                    return Err(if error.fault.may_lie_in_request() {
                        Fault::Other.because(error.detail)
                    } else {
                        error
                    });
                }
                if !error.fault.lies_with_the_model() {
                    return Err(error);
                }
                failures.push((model, error));
            }
            rounds += 1;
            let with_wait =
                |(model, error): (_, ModelError)| (ask_again_after(error.fault, rounds, began.elapsed()), model, error);
            let soonest = failures.into_iter().map(with_wait).min_by_key(|(wait, ..)| wait.unwrap_or(Duration::MAX));
            let (wait, model, error) = soonest.ok_or_else(|| Fault::Other.because("there is no model"))?;
            match (wait, error.fault) {
                (None, _) => return Err(error),
                // The gate holds this call with the others.
                (Some(_), Fault::Busy(Some(_))) => {}
                (Some(wait), _) => sleep(wait).await,
            }
            models = vec![model];
        }
    }

    async fn check_budget(&self) -> Result<(), ModelError> {
        let allowance = &self.setup.allowance;
        if allowance.budgets.is_empty() {
            return Ok(());
        }
        match self.ports.recorder.tokens_on(&self.key.user, self.today()).await {
            Ok(spent) if allowance.is_used_up(&spent) => Err(Fault::OverBudget.because("see tokens_per_user_per_day")),
            Ok(_) => Ok(()),
            Err(error) => Err(Fault::Unavailable.because(format!("the user's budget cannot be read: {error}"))),
        }
    }

    async fn attempt(
        &self,
        model: &Model,
        request: &ModelRequest,
        sink: TextSink,
        deadline: Instant,
    ) -> Result<Step, ModelError> {
        let Ports { observer, clock, .. } = self.ports;
        match request.purpose {
            Purpose::Extract => model.gate.admit_in_background().await,
            Purpose::Converse(_) | Purpose::Summarise => model.gate.admit(deadline).await?,
        }
        let span = observer.model_started(self.key, request);
        let (started_at, began, meter) = (clock.now(), Instant::now(), self.meter.clone());
        // A provider charges for a call that is stopped, or that it gives no count for.
        let estimate = Usage { input: request.tokens() as u64, ..Usage::default() };
        let if_stopped = ModelCall {
            purpose: request.purpose.name().into(),
            model: model.name.clone(),
            started_at,
            failure: Some("the turn was stopped".into()),
            spend: Spend::of(estimate, model.price),
            ..ModelCall::default()
        };
        meter.begin(if_stopped, &self.setup.profile.name, self.today());
        let (counter, price) = (meter.clone(), model.price);
        let sink: TextSink = Arc::new(move |text, append| {
            counter.note_output(Spend::of(Usage { output: estimate_tokens(text) as u64, ..Usage::default() }, price));
            sink(text, append);
        });
        let result = model
            .llm
            .complete(request, sink, Arc::new(move |body| meter.note_request(body)))
            .instrument(span.clone())
            .await;
        observer.model_ended(&span, &result);
        model.gate.note(result.as_ref().err().map(|error| error.fault));
        let result = result.map(|Completion { step, model, usage, finish_reason, is_blind }| {
            let (elapsed_ms, [prompt_hash, tools_hash]) = (began.elapsed().as_millis() as u64, request.hashes());
            let generation =
                Generation { model, usage, finish_reason, started_at, elapsed_ms, prompt_hash, tools_hash, is_blind };
            Step { generation: Some(generation.into()), ..step }
        });
        self.meter.end(clock.now(), |call| match &result {
            Ok(step) => {
                let counted = step.generation.as_ref().and_then(|generation| generation.usage);
                let estimated =
                    (!call.request.is_empty()).then(|| Usage { output: step.content.tokens() as u64, ..estimate });
                call.spend = Spend::of(counted.or(estimated).unwrap_or_default(), model.price);
                (call.reply, call.failure) = (Some(step.clone()), None);
            }
            Err(error) => {
                call.failure = Some(error.to_string());
                // A reply that is empty or breaks off was written all the same.
                let was_written = error.fault == Fault::Empty || call.spend.output > 0;
                let estimated = if was_written { call.spend } else { Spend::default() };
                call.spend = error.usage.map_or(estimated, |usage| Spend::of(usage, model.price));
            }
        });
        result
    }
}
