//! Opening a session with a tool server, in whichever generation of the protocol it speaks.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use rmcp::{
    Peer, RoleClient,
    model::{ProtocolVersion, SubscriptionFilter},
    service::{
        ClientCacheConfig, ClientLifecycleMode, RunningService, serve_client_with_lifecycle_and_ct,
        serve_directly_with_ct,
    },
    transport::{
        StreamableHttpClientTransport, common::client_side_sse::ExponentialBackoff,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::{sync::watch, time::sleep};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

use super::{endpoint::Program, failure::Failure, http::Http, inbox::Inbox};
use crate::adapters::credentials::Credentials;

const CALLS_AT_ONCE: usize = 10_000;
/// For a stream that was cut. Resuming reads on; it sends nothing again.
const MOST_RESUMPTIONS: usize = 3;
const BETWEEN_SUBSCRIPTIONS: Duration = Duration::from_secs(5);
const TIME_FOR_LAST_WORDS: Duration = Duration::from_millis(50);

/// It ends when it is dropped.
pub struct Session {
    pub peer: Peer<RoleClient>,
    pub inbox: Arc<Inbox>,
    pub end: CancellationToken,
    _ends: DropGuard,
}

/// What all the sessions of an agent end with.
#[derive(Clone, Default)]
pub struct Lifetime {
    pub end: CancellationToken,
    pub tasks: TaskTracker,
}

pub struct Connector<'a> {
    pub lifetime: &'a Lifetime,
    pub changes: &'a watch::Sender<()>,
    pub follows_tasks: bool,
}

/// The second is for an older server that the first one's probe breaks.
fn handshakes() -> [ClientLifecycleMode; 2] {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    [ClientLifecycleMode::Auto { preferred_versions, legacy_version: None }, ClientLifecycleMode::Initialize]
}

impl Connector<'_> {
    pub async fn over_stdio(
        &self,
        program: &Program,
        name: &str,
        credentials: &Credentials,
    ) -> Result<Session, Failure> {
        let (command, mut said) = (program.command.first().map_or("", String::as_str), String::new());
        for handshake in handshakes() {
            let end = self.lifetime.end.child_token();
            let ends = end.clone().drop_guard();
            let (pipes, last_words) = (program.start(name, credentials, end.clone(), &self.lifetime.tasks))
                .map_err(|error| Failure::NotConnected(format!("cannot start `{command}`: {error}")))?;
            match serve_client_with_lifecycle_and_ct(self.inbox(), pipes, handshake, end.child_token()).boxed().await {
                Ok(service) => return Ok(self.keep(service, ends.disarm()).await),
                Err(_) => sleep(TIME_FOR_LAST_WORDS).await,
            }
            said = Some(last_words.lock().clone())
                .filter(|words| !words.is_empty())
                .map_or(said, |words| format!(", and said: {words}"));
        }
        Err(Failure::NotConnected(format!("`{command}` did not answer as an MCP server{said}")))
    }

    pub async fn over_http(&self, http: &Http) -> Result<Session, Failure> {
        let end = self.lifetime.end.child_token();
        for handshake in handshakes() {
            let served = serve_client_with_lifecycle_and_ct(
                self.inbox(),
                transport(http.clone()),
                handshake.clone(),
                end.child_token(),
            );
            let error = match served.await {
                Ok(service) => return Ok(self.keep(service, end).await),
                Err(error) => error,
            };
            let has_tried_both = matches!(error, rmcp::service::ClientInitializeError::LegacyFallbackFailed { .. });
            match Failure::from(error) {
                Failure::Status { status: 404 | 405, .. } if http.is_old_sse().await => {
                    let why = "it speaks the HTTP+SSE transport that MCP has retired; use its streamable HTTP address, often /mcp";
                    return Err(Failure::NotConnected(why.into()));
                }
                failure @ (Failure::NotConnected(_)
                | Failure::NoToken(_)
                | Failure::Status { status: 300..=399 | 401 | 429 | 502.., .. }) => {
                    return Err(failure);
                }
                _ if has_tried_both => break,
                _ => {}
            }
        }
        // A gateway's connector may know `tools/list` and `tools/call` and nothing else.
        let bare = transport(Http { is_bare: true, ..http.clone() });
        Ok(self.keep(serve_directly_with_ct(self.inbox(), bare, None, end.child_token()), end).await)
    }

    fn inbox(&self) -> Arc<Inbox> {
        Inbox::new(self.changes.clone(), self.follows_tasks)
    }

    async fn keep(&self, service: RunningService<RoleClient, Arc<Inbox>>, end: CancellationToken) -> Session {
        let (peer, inbox) = (service.peer().clone(), service.service().clone());
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let ends = end.clone().drop_guard();
        self.lifetime.tasks.spawn(async move { drop((service.waiting().await, ends)) });
        let is_announced = peer.peer_info().is_some_and(|server| {
            let tools = server.capabilities.tools.as_ref();
            !server.protocol_version.has_initialize() && tools.is_some_and(|tools| tools.list_changed == Some(true))
        });
        if is_announced {
            tokio::spawn(end.clone().run_until_cancelled_owned(hear_of_changes(peer.clone(), self.changes.clone())));
        }
        Session { peer, inbox, _ends: end.clone().drop_guard(), end }
    }
}

/// The newer generation tells only those who subscribe.
async fn hear_of_changes(peer: Peer<RoleClient>, changes: watch::Sender<()>) {
    let mut wanted = SubscriptionFilter::default();
    wanted.tools_list_changed = Some(true);
    for round in 0_u32.. {
        if let Ok(mut subscription) = peer.listen(wanted.clone()).await {
            // A change may have fallen between two subscriptions.
            changes.send_if_modified(|()| round > 0);
            while let Ok(Some(_)) = subscription.next().await {
                changes.send_replace(());
            }
        }
        sleep(BETWEEN_SUBSCRIPTIONS * (round + 1).min(12)).await;
    }
}

fn transport(http: Http) -> StreamableHttpClientTransport<Http> {
    // Left to itself, rmcp would send a call again after opening a new session.
    let mut config = StreamableHttpClientTransportConfig::with_uri(http.url.lock().as_str())
        .reinit_on_expired_session(false)
        .max_concurrent_requests(CALLS_AT_ONCE);
    let mut resumption = ExponentialBackoff::default();
    (resumption.max_times, resumption.base_duration) = (Some(MOST_RESUMPTIONS), Duration::from_millis(250));
    config.retry_config = Arc::new(resumption);
    StreamableHttpClientTransport::with_client(http, config)
}
