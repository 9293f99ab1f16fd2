//! Sending one request through async-openai, without its retries and its reading of the reply.

use std::{sync::Arc, time::Duration};

use async_openai::{Client, config::Config, error::OpenAIError, middleware::HttpRequestFactory};
use http::{HeaderMap, HeaderValue, header};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout;
use url::Url;

use super::assembly::is_overflow;
use crate::{
    adapters::outbound::{Credentials, cause, client_for, read_body, retry_after},
    domain::{model::ModelError, text::one_line},
};

const LARGEST_ERROR: usize = 16 << 10;

#[derive(Clone)]
pub struct ModelEndpoint {
    pub base_url: Url,
    pub api_key: Option<SecretString>,
    pub model: String,
    /// The longest silence.
    pub timeout: Duration,
}

/// The library's own configuration would read `OPENAI_*` variables.
#[derive(Clone)]
pub struct Address {
    base: String,
    key: SecretString,
}

impl Config for Address {
    fn headers(&self) -> HeaderMap {
        let key = Some(self.key.expose_secret()).filter(|key| !key.is_empty());
        let value = key.and_then(|key| HeaderValue::try_from(format!("Bearer {key}")).ok());
        value.map(|value| (header::AUTHORIZATION, value)).into_iter().collect()
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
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
        let base = endpoint.base_url.as_str().trim_end_matches('/').to_owned();
        let address = Address { base, key: endpoint.api_key.clone().unwrap_or_default() };
        let http = client_for(&endpoint.base_url)?;
        Ok(Self { client: Client::build(http.clone(), address), http, endpoint })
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
        let outcome = taken.lock().take().ok_or_else(|| ModelError::Failed("the request could not be built".into()))?;
        let response = outcome.map_err(|error| broken(&error))?;
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response).await) }
    }

    pub async fn in_time<F: Future>(&self, step: F) -> Result<F::Output, ModelError> {
        let silence = || format!("silent for {} s; see LLM_TIMEOUT_SECONDS", self.endpoint.timeout.as_secs());
        timeout(self.endpoint.timeout, step)
            .await
            .map_err(|_| ModelError::Unavailable { cause: silence(), retry_after: None })
    }

    async fn refusal(&self, response: reqwest::Response) -> ModelError {
        let status = response.status().as_u16();
        let retry_after =
            retry_after(response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()));
        let body = self.in_time(read_body(response, LARGEST_ERROR)).await.ok().and_then(Result::ok).unwrap_or_default();
        let body = String::from_utf8_lossy(&body);
        let said = format!("HTTP {status}: {}", one_line(&self.redact(&body), 500));
        match status {
            400 | 413 | 422 | 500 if is_overflow(&body) => ModelError::Overflow,
            429 | 500.. => ModelError::Unavailable { cause: said, retry_after },
            401 | 403 => {
                ModelError::Failed(format!("{said}; check LLM_API_KEY, and that LLM_BASE_URL is its provider's"))
            }
            _ => ModelError::Failed(format!("{said}; check LLM_MODEL and LLM_BASE_URL")),
        }
    }

    pub fn redact(&self, text: &str) -> String {
        Credentials { bearer: self.endpoint.api_key.clone(), ..Credentials::default() }.redact(text)
    }
}

pub fn broken(error: &(dyn std::error::Error + 'static)) -> ModelError {
    ModelError::Unavailable { cause: format!("{}; check LLM_BASE_URL", cause(error)), retry_after: None }
}
