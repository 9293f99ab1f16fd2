//! One streamed reply of a model.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    assembly::Assembly,
    connection::{Connection, broken},
    dialect::{Dialect, Quirk},
    endpoint::ModelEndpoint,
    request::{Body, Draft, Sampling, Tuning},
};
use crate::{
    adapters::outbound::read_body,
    domain::model::{Completion, Fault, ModelError, ModelRequest},
    ports::{Llm, RequestSink, TextSink},
};

/// Of an event that has not ended, and of a reply that is not streamed.
const LARGEST_EVENT: usize = 2 << 20;
/// Each showing wakes every follower and costs a packet. A token is held back for twice this at most.
const BETWEEN_SHOWINGS: Duration = Duration::from_millis(25);
const SILENCES_PER_REPLY: u32 = 10;
/// Smaller prompts fit in any context, and our estimate of them is too rough to judge by.
const SMALLEST_CUT_PROMPT: u64 = 4_096;

#[derive(Clone)]
pub struct ModelClient {
    connection: Arc<Connection>,
    tuning: Arc<Tuning>,
    dialect: Arc<Mutex<Dialect>>,
    sampling: Sampling,
}

impl ModelClient {
    pub fn new(endpoint: ModelEndpoint, tuning: Tuning) -> reqwest::Result<Self> {
        let (connection, tuning) = (Arc::new(Connection::new(endpoint)?), Arc::new(tuning));
        Ok(Self { connection, tuning, dialect: Arc::default(), sampling: Sampling::default() })
    }

    /// The same model for another agent. What one learns about the provider serves all.
    pub fn with_sampling(&self, sampling: Sampling) -> Self {
        Self { sampling, ..self.clone() }
    }

    /// A change is remembered only once it has helped, since a refusal can name a parameter in passing.
    async fn ask_in_its_dialect(
        &self,
        request: &ModelRequest,
        sink: TextSink,
        sent: RequestSink,
    ) -> Result<Completion, ModelError> {
        let (mut dialect, mut keeps_schema) = (self.dialect.lock().clone(), false);
        let (has_pictures, mut keeps_images) =
            (request.rounds.iter().any(|round| round.pictures().next().is_some()), false);
        loop {
            let (to, sampling, tuning) = (&self.connection.endpoint, self.sampling, &*self.tuning);
            let write = |is_for_record| {
                let draft = Draft { to, sampling, tuning, dialect: &dialect, request, is_for_record };
                draft.body().map_err(|error| Fault::Other.because(error.to_string()))
            };
            let Body { json, chosen } = write(false)?;
            sent(if has_pictures { write(true)?.json.to_string() } else { json.get().to_owned() });
            let error = match self.ask(request, json, &sink).await {
                Ok(completion) => {
                    let (mut known, is_blind) = (self.dialect.lock(), dialect.contains(&Quirk::TakesNoImages));
                    dialect
                        .into_iter()
                        .filter(|quirk| {
                            !(*quirk == Quirk::RefusesBlocks
                                || keeps_schema && *quirk == Quirk::NO_SCHEMA
                                || keeps_images && *quirk == Quirk::TakesNoImages)
                        })
                        .filter(|quirk| known.insert(*quirk))
                        .for_each(|quirk| tracing::warn!("{}", quirk.advice(to.api)));
                    return Ok(Completion { is_blind, ..completion });
                }
                Err(error) if error.fault.may_lie_in_request() => error,
                Err(error) => return Err(error),
            };
            let is_ours = |name: &str| chosen.contains(&name);
            let is_refusal = error.fault == Fault::Refused;
            let blind = Some(Quirk::TakesNoImages).filter(|blind| has_pictures && !dialect.contains(blind));
            let blames_images = Quirk::blames_images(&error.detail);
            let named = blind
                .filter(|_| blames_images)
                .or_else(|| Quirk::suggested_by(&error.detail, is_ours, request.tools.len(), &dialect));
            let quirk = named.or(blind.filter(|_| is_refusal)).ok_or(error)?;
            keeps_images |= quirk == Quirk::TakesNoImages && !blames_images;
            // Any failure suggests going without the schema, but a passing one says nothing of the next request.
            keeps_schema |= quirk == Quirk::NO_SCHEMA && !is_refusal;
            dialect.insert(quirk);
        }
    }

    async fn ask(
        &self,
        request: &ModelRequest,
        body: Box<RawValue>,
        sink: &TextSink,
    ) -> Result<Completion, ModelError> {
        let response = self.connection.post(&body).await?;
        drop(body);
        let mut assembly = Assembly::new(self.connection.endpoint.api);
        let content_type = response.headers().get(http::header::CONTENT_TYPE);
        if content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/json")) {
            let whole =
                self.connection.in_time(read_body(response, LARGEST_EVENT)).await?.map_err(|error| broken(&error))?;
            assembly.read(None, &String::from_utf8_lossy(&whole))?;
            assembly.is_done = true;
        } else {
            self.read_stream(response, &mut assembly, sink).await?;
        }
        let (endpoint, tools) = (&self.connection.endpoint, request.tools.iter().map(|tool| tool.name.as_str()));
        let usage = assembly.usage;
        assembly
            .finish(&tools.collect::<Vec<_>>(), &endpoint.model, endpoint.provider())
            .map_err(|error| ModelError { usage, ..error })
    }

    async fn read_stream(
        &self,
        response: reqwest::Response,
        assembly: &mut Assembly,
        sink: &TextSink,
    ) -> Result<(), ModelError> {
        let unfinished = std::sync::atomic::AtomicUsize::new(0);
        let relaxed = std::sync::atomic::Ordering::Relaxed;
        let bytes = response.bytes_stream().map(|chunk| match chunk {
            Ok(chunk) if unfinished.fetch_add(chunk.len(), relaxed) > LARGEST_EVENT => {
                Err(std::io::Error::other("an endless event"))
            }
            chunk => chunk.map_err(std::io::Error::other),
        });
        let mut events = std::pin::pin!(SseByteStream::new(bytes));
        let mut shown_at = None::<Instant>;
        while !assembly.is_done {
            // Tokens that arrived together are shown together, and so are those that come faster than anyone reads.
            let mut next = events.next().now_or_never();
            if let Some(at) = shown_at.filter(|at| next.is_none() && at.elapsed() < BETWEEN_SHOWINGS) {
                next = timeout_at(at + 2 * BETWEEN_SHOWINGS, events.next()).await.ok();
            }
            let next = match next {
                Some(next) => next,
                None => {
                    if let Some((text, append)) = assembly.answer.news() {
                        sink(text, append);
                        shown_at = Some(Instant::now());
                    }
                    self.connection.in_time(events.next()).await?
                }
            };
            let Some(event) = next.transpose().map_err(|error| broken(&error))? else { break };
            unfinished.store(0, relaxed);
            assembly.read(event.event.as_deref(), event.data.as_deref().unwrap_or_default())?;
        }
        Ok(())
    }
}

#[async_trait]
impl Llm for ModelClient {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink,
        sent: RequestSink,
    ) -> Result<Completion, ModelError> {
        let in_its_terms = |detail: String| {
            self.connection
                .endpoint
                .settings
                .iter()
                .fold(detail, |detail, (variable, key)| detail.replace(variable, key))
        };
        let longest = self.connection.endpoint.timeout * SILENCES_PER_REPLY;
        let completion = timeout(longest, self.ask_in_its_dialect(request, sink, sent))
            .await
            .unwrap_or_else(|_| Err(Fault::Other.because(format!("its reply took more than {longest:?}"))))
            .map_err(|error| ModelError { detail: in_its_terms(self.connection.redact(&error.detail)), ..error })?;
        let sent = request.tokens() as u64;
        if let Some(usage) =
            completion.usage.filter(|usage| sent > SMALLEST_CUT_PROMPT && (1..sent / 2).contains(&usage.input))
        {
            let advice = "for Ollama set OLLAMA_CONTEXT_LENGTH, or lower CONTEXT_TOKENS";
            tracing::warn!(sent, read = usage.input, "the model's server seems to cut the prompt; {advice}");
        }
        Ok(completion)
    }
}
