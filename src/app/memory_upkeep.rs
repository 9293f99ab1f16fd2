//! Memory work that happens after the reply: extracting facts, embedding them and clearing out expired ones.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{Engine, MemoryService, meter::Meter, model_call::ModelCaller};
use crate::{
    domain::{
        extraction,
        memory::{Fact, forgetting},
        model::{Fault, ModelError},
        request::Caller,
    },
    ports::{Embedder, Embedding, JobKind, MemoryIndex, NewFact, QueuedJob, StoreResult, discard_text},
};

const IDLE: Duration = Duration::from_secs(1);
/// While there is no work, the pause doubles from `IDLE` up to this. Only a retry or a crash leaves work unannounced.
const SLOWEST_POLL: Duration = Duration::from_secs(16);
const USERS_AT_ONCE: usize = 16;
const VECTORS_AT_ONCE: usize = 64;
const KNOWN_TOKENS: usize = 1_500;
/// With doubling waits, a model may be down for about three days before a message is given up.
const MOST_ATTEMPTS: u32 = 18;
/// A model that answers, but not in the form asked for, is not paid for many more tries.
const MOST_UNREADABLE: u32 = 2;
const AFTER_BUDGET: Duration = Duration::from_secs(3 * 3_600);
const PURGE_EVERY: Duration = Duration::from_secs(3_600);

enum Progress {
    Done,
    ModelDown,
    Unreadable,
}

pub struct MemoryUpkeep {
    pub memory: Arc<MemoryService>,
    pub index: Arc<dyn MemoryIndex>,
    pub engine: Arc<Engine>,
}

impl MemoryUpkeep {
    pub fn start(self) {
        let upkeep = Arc::new(self);
        tokio::spawn(upkeep.clone().keep_extracting());
        if let Some(embedder) = upkeep.memory.embedder.clone() {
            tokio::spawn(upkeep.keep_embedding(embedder));
        }
    }

    async fn keep_extracting(self: Arc<Self>) {
        let (mut next_purge, mut running, mut busy) = (Instant::now(), JoinSet::new(), HashMap::new());
        let mut pause = IDLE;
        loop {
            if Instant::now() >= next_purge && self.index.purge_expired().await.is_ok() {
                next_purge = Instant::now() + PURGE_EVERY;
            }
            // A user's messages are read one at a time, so that a correction finds what it corrects.
            for job in self.engine.ports.jobs.claim(JobKind::Extract, USERS_AT_ONCE).await.unwrap_or_default() {
                if busy.len() < USERS_AT_ONCE && !busy.values().any(|user| *user == job.key.user) {
                    let user = job.key.user.clone();
                    busy.insert(running.spawn(self.clone().attempt(job)).id(), user);
                }
            }
            pause = tokio::select! {
                Some(ended) = running.join_next_with_id() => {
                    busy.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                    IDLE
                }
                () = self.memory.turn_ended.notified() => IDLE,
                () = sleep(pause) => SLOWEST_POLL.min(2 * pause),
            };
        }
    }

    async fn attempt(self: Arc<Self>, job: QueuedJob) {
        let most_attempts = match self.work_on(&job).await {
            Ok(Progress::Done) => return,
            Ok(Progress::Unreadable) => MOST_UNREADABLE,
            Ok(Progress::ModelDown) => MOST_ATTEMPTS,
            Err(error) => {
                tracing::warn!(request_id = %job.request.id, %error, "cannot save facts");
                MOST_ATTEMPTS
            }
        };
        if self.put_off(&job, most_attempts).await.is_err() {
            sleep(IDLE).await;
        }
    }

    async fn put_off(&self, job: &QueuedJob, most_attempts: u32) -> StoreResult<()> {
        let retry_in = (job.attempts < most_attempts).then(|| Duration::from_secs(1 << job.attempts));
        if retry_in.is_none() {
            tracing::warn!(request_id = %job.request.id, "gave up reading a message for facts");
        }
        self.engine.ports.jobs.settle(job, retry_in).await.map(drop)
    }

    async fn work_on(&self, job: &QueuedJob) -> StoreResult<Progress> {
        let (user, request) = (&job.key.user, &job.request);
        let Some(message) = &request.input.text().filter(|text| extraction::may_hold_facts(text)) else {
            return self.engine.ports.jobs.settle(job, None).await.map(|_| Progress::Done);
        };
        let (mut known, _) = self.memory.relevant(user, message, KNOWN_TOKENS).await?;
        known.retain(|fact| fact.created_at <= request.received_at);
        let (ports, setup, meter) = (&self.engine.ports, self.engine.setup(), Arc::new(Meter::default()));
        let model = ModelCaller { ports, setup: &setup, key: &job.key, meter: &meter };
        let reply =
            model.ask(&extraction::request(message, &known, &self.memory.policy.strategies), discard_text()).await;
        ports.recorder.add(&job.key, &request.id, meter.take_recording()).await?;
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) if error.fault == Fault::OverBudget => {
                return ports.jobs.settle(job, Some(AFTER_BUDGET)).await.map(|_| Progress::Done);
            }
            Err(error) if error.fault.is_passing() || error.fault == Fault::RefusedKey => {
                return Ok(Progress::ModelDown);
            }
            Err(_) => return Ok(Progress::Unreadable),
        };
        let Some(candidates) = extraction::read(&reply.text(), message, &known) else {
            return Ok(Progress::Unreadable);
        };
        if self.engine.ports.archive.turn(user, &request.id).await?.is_none() {
            return Ok(Progress::Done);
        }

        let mut saved = Vec::new();
        for candidate in candidates {
            let fact = Fact {
                source: Some(candidate.quote.replace('\0', "")),
                relayed: request.caller != Caller::Person,
                ..self.memory.policy.fact(candidate.text.trim(), Some(&candidate.strategy), request.received_at)
            };
            let said_at = forgetting::said_at(&candidate.quote, message, request.received_at);
            let new = NewFact { fact, said_at, replaces: candidate.replaces.unwrap_or_default() };
            saved.extend(self.memory.save(user, new).await?);
        }
        // The user was erased while we wrote.
        if !self.engine.ports.jobs.settle(job, None).await? {
            for fact in saved.iter().filter(|fact| !known.iter().any(|earlier| earlier.id == fact.id)) {
                self.memory.forget(user, &fact.id).await?;
            }
        }
        Ok(Progress::Done)
    }

    async fn keep_embedding(self: Arc<Self>, embedder: Arc<dyn Embedder>) {
        let (model, mut was_failing) = (embedder.model(), false);
        loop {
            let facts = self.index.unembedded(&model, VECTORS_AT_ONCE).await.unwrap_or_default();
            if facts.is_empty() {
                let _ = timeout(5 * IDLE, self.memory.fact_changed.notified()).await;
                continue;
            }
            let outcome = match embed_each(&*embedder, facts.iter().map(|fact| fact.text.clone()).collect()).await {
                Ok(vectors) => self
                    .index
                    .set_vectors(facts.into_iter().zip(vectors).collect())
                    .await
                    .map_err(|error| error.to_string()),
                Err(error) => Err(error.to_string()),
            };
            if let Err(error) = &outcome {
                if !was_failing {
                    tracing::warn!(%error, "cannot embed facts; they are found by keywords meanwhile");
                }
                sleep(2 * IDLE).await;
            }
            was_failing = outcome.is_err();
        }
    }
}

/// An endpoint may refuse a batch for its size or for one text. Such a text gets an empty vector, which matches nothing.
pub async fn embed_each(embedder: &dyn Embedder, texts: Vec<String>) -> Result<Vec<Embedding>, ModelError> {
    if let Ok(vectors) = embedder.embed(texts.clone()).await {
        return Ok(vectors);
    }
    // If this fails too, the endpoint is at fault and not the texts.
    embedder.embed(vec!["ping".into()]).await?;
    let mut vectors = Vec::new();
    for text in texts {
        match embedder.embed(vec![text]).await {
            Ok(vector) => vectors.extend(vector),
            Err(error) if error.fault.is_passing() => return Err(error),
            Err(_) => vectors.push(Embedding { model: embedder.model(), values: Vec::new() }),
        }
    }
    Ok(vectors)
}
