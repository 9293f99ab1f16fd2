//! Sending one request. Chat completions and embeddings go through async-openai, without its retries and its reading of the reply.

use std::sync::Arc;

use async_openai::{Client, config::Config, error::OpenAIError, middleware::HttpRequestFactory};
use http::{HeaderMap, HeaderName, header};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::time::timeout;
use url::Position;

use super::{
    endpoint::{Api, ModelEndpoint},
    failure,
};
use crate::{
    adapters::{
        credentials::Credentials,
        outbound::{cause, client_for, read_body, retry_after},
    },
    domain::model::{Fault, ModelError},
};

const LARGEST_ERROR: usize = 16 << 10;

const ANTHROPIC_VERSION: &str = "2023-06-01";

/// The library's own configuration would read `OPENAI_*` variables.
#[derive(Clone)]
pub struct Address {
    base: String,
    query: Vec<(String, String)>,
    key: SecretString,
}

impl Config for Address {
    fn headers(&self) -> HeaderMap {
        let key = self.key.expose_secret();
        // Azure's deployments, known by their `api-version`, take the key in a header of their own.
        let is_azure = self.query.iter().any(|(name, _)| name == "api-version");
        let own_header = is_azure.then(|| (HeaderName::from_static("api-key"), key.to_owned()));
        let headers = [(header::AUTHORIZATION, format!("Bearer {key}"))].into_iter().chain(own_header);
        headers.filter(|_| !key.is_empty()).filter_map(|(name, value)| Some((name, value.try_into().ok()?))).collect()
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    fn query(&self) -> Vec<(&str, &str)> {
        self.query.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
    }

    fn api_base(&self) -> &str {
        &self.base
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}

pub struct Connection {
    pub endpoint: ModelEndpoint,
    client: Client<Address>,
    http: reqwest::Client,
}

impl Connection {
    pub fn new(endpoint: ModelEndpoint) -> reqwest::Result<Self> {
        let url = &endpoint.base_url;
        // Providers' examples show the whole address of a request.
        let base = url[..Position::AfterPath].trim_end_matches('/');
        let base = ["/chat/completions", "/responses", "/messages", "/embeddings"]
            .iter()
            .fold(base, |base, route| base.trim_end_matches(route));
        // Anthropic's own examples leave the version out.
        let base = if endpoint.api == Api::Messages {
            format!("{}/v1", base.trim_end_matches("/v1"))
        } else {
            base.to_owned()
        };
        let (query, key) = (url.query_pairs().into_owned().collect(), endpoint.api_key.clone().unwrap_or_default());
        let address = Address { base, query, key };
        let http = client_for(&endpoint.base_url)?;
        Ok(Self { client: Client::build(http.clone(), address), http, endpoint })
    }

    /// The successful response to a request for a streamed reply, with its body unread.
    pub async fn post(&self, body: &RawValue) -> Result<reqwest::Response, ModelError> {
        match self.endpoint.api {
            Api::Chat => {
                self.exchange(
                    |client| async move { client.chat().create_stream_byot::<_, IgnoredAny>(body).await.is_ok() },
                )
                .await
            }
            // The library's module for this API would add much to every build, only to name the path.
            Api::Responses => {
                let address = self.client.config();
                let request = self.http.post(address.url("/responses")).query(&address.query).json(body);
                self.accept(self.in_time(request.headers(address.headers()).send()).await?).await
            }
            Api::Messages => {
                let address = self.client.config();
                let mut request = self.http.post(address.url("/messages")).query(&address.query).json(body);
                if let Some(key) = &self.endpoint.api_key {
                    request = request.header("x-api-key", key.expose_secret());
                }
                self.accept(self.in_time(request.header("anthropic-version", ANTHROPIC_VERSION).send()).await?).await
            }
        }
    }

    /// The successful response to the request that `call` makes, with its body unread.
    ///
    /// The library's readers buffer without limit and hide `[DONE]`, event names and the status of an error,
    /// so the response is taken aside before they see it.
    pub async fn exchange<F: Future>(
        &self,
        call: impl FnOnce(Client<Address>) -> F,
    ) -> Result<reqwest::Response, ModelError> {
        let taken = Arc::new(Mutex::new(None));
        let (http, slot) = (self.http.clone(), taken.clone());
        let service = tower::service_fn(move |factory: HttpRequestFactory| {
            let (http, slot) = (http.clone(), slot.clone());
            async move {
                let outcome = http.execute(factory.build().await?).await;
                *slot.lock() = Some(outcome);
                Err::<reqwest::Response, _>(OpenAIError::InvalidArgument(String::new()))
            }
        });
        self.in_time(call(self.client.clone().with_http_service(service))).await?;
        let outcome = taken.lock().take().ok_or_else(|| Fault::Other.because("the request could not be built"))?;
        self.accept(outcome).await
    }

    async fn accept(&self, outcome: reqwest::Result<reqwest::Response>) -> Result<reqwest::Response, ModelError> {
        let response = outcome.map_err(|error| broken(&error))?;
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response).await) }
    }

    pub async fn in_time<F: Future>(&self, step: F) -> Result<F::Output, ModelError> {
        let silence = || format!("silent for {} s; see LLM_TIMEOUT_SECONDS", self.endpoint.timeout.as_secs());
        timeout(self.endpoint.timeout, step).await.map_err(|_| Fault::Silent.because(silence()))
    }

    async fn refusal(&self, response: reqwest::Response) -> ModelError {
        let status = response.status().as_u16();
        let header = |name| response.headers().get(name)?.to_str().ok();
        let in_milliseconds = retry_after(header("retry-after-ms")).map(|wait| wait / 1_000);
        let retry_after = in_milliseconds.or(retry_after(header("retry-after")));
        let body = self.in_time(read_body(response, LARGEST_ERROR)).await.ok().and_then(Result::ok).unwrap_or_default();
        failure::of_status(status, &self.redact(&String::from_utf8_lossy(&body)), retry_after)
    }

    pub fn redact(&self, text: &str) -> String {
        Credentials { bearer: self.endpoint.api_key.clone(), ..Credentials::default() }.redact(text)
    }
}

pub fn broken(error: &(dyn std::error::Error + 'static)) -> ModelError {
    Fault::Unavailable.because(format!("{}; check LLM_BASE_URL", cause(error)))
}
