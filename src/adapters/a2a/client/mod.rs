//! Calling other agents.

mod discovery;
mod exchange;
mod progress;
mod proxy;
mod requesting;
mod transport;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use url::Url;

use self::{discovery::Route, exchange::Exchange};
use crate::{
    adapters::{credentials::Credentials, event_loop::run_here, oauth::MachineClient, telemetry},
    domain::call::{CallError, CallResult},
    ports::{Address, Card, DiscoveryError, Listener, Payload, RemoteAgents},
};

const CARD_RETRY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct AgentEndpoint {
    pub label: String,
    pub url: Url,
    /// Replaces the address on the card.
    pub endpoint: Option<Url>,
    pub credentials: Credentials,
    /// The source of its token, which learns from the card where to ask.
    pub oauth: Option<Arc<MachineClient>>,
    /// Where the operator sets the URL and the key, for advice.
    pub url_setting: String,
    pub key_setting: String,
}

struct Remote {
    config: AgentEndpoint,
    timeout: Duration,
    streaming: bool,
    route: Mutex<Option<Route>>,
}

pub struct A2aClient {
    remotes: HashMap<String, Arc<Remote>>,
    /// Where other agents reach this one, if they can.
    pub public_url: Option<Url>,
}

impl A2aClient {
    pub fn new(endpoints: Vec<AgentEndpoint>, timeout: Duration, streaming: bool) -> Self {
        let remote = |config: AgentEndpoint| {
            (config.label.clone(), Arc::new(Remote { config, timeout, streaming, route: Mutex::default() }))
        };
        Self { remotes: endpoints.into_iter().map(remote).collect(), public_url: None }
    }

    /// Asks for a task that does not exist, which tests the credentials and changes nothing.
    pub async fn probe(&self, to: &Address) -> Result<(), DiscoveryError> {
        let probed = self.exchange(to, |exchange| async move { Ok(exchange.probe().await) }).await;
        probed.unwrap_or_else(|error| Err(DiscoveryError(error.to_string())))
    }

    /// awc is not `Send`. Dropping the future closes the connection.
    async fn pinned<F>(
        &self,
        label: &str,
        work: impl FnOnce(Arc<Remote>) -> F + Send + 'static,
    ) -> Result<F::Output, CallError>
    where
        F: Future<Output: Send + 'static> + 'static,
    {
        let remote = self.remotes.get(label).cloned();
        let remote = remote.ok_or_else(|| CallError::Refused("it is no longer configured".into()))?;
        run_here(move || work(remote)).await.ok_or_else(|| CallError::Unknown("the call broke off".into()))
    }

    async fn exchange<T: Send + 'static, F>(
        &self,
        to: &Address,
        work: impl FnOnce(Exchange) -> F + Send + 'static,
    ) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, CallError>> + 'static,
    {
        let (address, trace_parent) = (to.clone(), telemetry::trace_parent());
        self.pinned(&to.label, move |remote| async move {
            let known = remote.route.lock().clone();
            let route = match known {
                Some(route) => route,
                // A turn that resumes after a restart can be ahead of discovery.
                None => remote.discover().await.map_err(|_| CallError::NotConnected)?,
            };
            work(Exchange::new(remote, route, address, trace_parent)).await
        })
        .await?
    }
}

#[async_trait]
impl RemoteAgents for A2aClient {
    async fn discover(&self, label: &str) -> Result<Card, DiscoveryError> {
        let found = self.pinned(label, |remote| async move { remote.discover().await }).await;
        Ok(found.map_err(|error| DiscoveryError(error.to_string()))??.card.card)
    }

    async fn send(&self, to: &Address, content: &Payload, listener: Listener) -> CallResult {
        let content = content.clone();
        self.exchange(to, move |exchange| exchange.send(content, listener)).await
    }

    async fn inquire(&self, to: &Address, patient: bool) -> CallResult {
        let began = Instant::now();
        let answer = loop {
            match self.exchange(to, move |exchange| exchange.inquire(patient)).await {
                // Its card cannot be fetched, and it may be restarting as we did.
                Err(CallError::NotConnected) if to.patience.is_some_and(|patience| began.elapsed() < patience) => {
                    sleep(CARD_RETRY).await
                }
                answer => break answer,
            }
        };
        // A failed inquiry says nothing about the request that it is about.
        answer.map_err(|error| CallError::Unknown(format!("its task could not be read: {error}")))
    }

    async fn ask_for_push(&self, to: &Address, token: &str) {
        let Some(base) = &self.public_url else { return };
        let url = format!("{}{}{token}", base.as_str().trim_end_matches('/'), super::PUSH_PATH);
        if let Err(error) = self.exchange(to, |exchange| exchange.ask_for_push(url)).await {
            tracing::debug!(agent = to.label, %error, "it will not push, so its task is polled");
        }
    }

    async fn cancel(&self, to: &Address) {
        if let Err(error) = self.exchange(to, |mut exchange| async move { exchange.cancel().await }).await {
            tracing::debug!(agent = to.label, %error, "the remote task was not cancelled");
        }
    }
}
