//! Opening a session with a tool server.

use std::sync::Arc;

use rmcp::{
    RoleClient, ServiceExt,
    service::{ClientCacheConfig, ClientInitializeError, RunningService, serve_directly},
    transport::{
        StreamableHttpClientTransport, TokioChildProcess, common::client_side_sse::ExponentialBackoff,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use secrecy::ExposeSecret;

use super::{
    endpoint::Transport,
    transport::{Authenticated, HttpError, LARGEST_REPLY, status},
};
use crate::adapters::outbound::{Credentials, cause, client_for};

const CALLS_AT_ONCE: usize = 10_000;
/// For a stream that was cut. Resuming reads on; it sends nothing again.
const MOST_RESUMPTIONS: usize = 3;

pub type Session = RunningService<RoleClient, ()>;

/// The error is for the operator.
pub async fn connect(transport: &Transport, credentials: &Credentials) -> Result<Session, String> {
    let session = match transport {
        Transport::Stdio { command, env } => {
            let program = command.first().map_or("", String::as_str);
            let mut child = tokio::process::Command::new(program);
            child
                .args(command.iter().skip(1))
                .env_clear()
                .envs(env.iter().map(|(name, value)| (name, value.expose_secret())));
            child.kill_on_drop(true);
            let child = TokioChildProcess::new(child).map_err(|error| format!("cannot start `{program}`: {error}"))?;
            ().serve(child).await.map_err(|_| format!("`{program}` did not answer as an MCP server"))?
        }
        Transport::Http(url) => {
            let client = Authenticated {
                http: client_for(url).map_err(|error| cause(&error))?,
                credentials: credentials.clone(),
            };
            let transport = || StreamableHttpClientTransport::with_client(client.clone(), config(url));
            match ().serve(transport()).await {
                Ok(session) => session,
                Err(error) => {
                    check_lacks_handshake(&error)?;
                    serve_directly((), transport(), None)
                }
            }
        }
    };
    session.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
    Ok(session)
}

/// A gateway's connector may know `tools/list` and `tools/call` and nothing else.
fn check_lacks_handshake(error: &ClientInitializeError) -> Result<(), String> {
    let ClientInitializeError::TransportError { error, .. } = error else { return Ok(()) };
    match error.error.downcast_ref::<HttpError>() {
        Some(error)
            if matches!(status(error), Some(401 | 429 | 502..))
                || matches!(error, HttpError::Client(_) | HttpError::Io(_)) =>
        {
            Err(describe(error))
        }
        _ => Ok(()),
    }
}

pub fn describe(error: &HttpError) -> String {
    match (status(error), error) {
        (Some(status), _) => format!("HTTP {status}"),
        (None, HttpError::Client(error)) => cause(error),
        (None, HttpError::Io(error)) => error.to_string(),
        (None, _) => "its reply could not be read".to_owned(),
    }
}

fn config(url: &url::Url) -> StreamableHttpClientTransportConfig {
    // Left to itself, rmcp would send a call again after opening a new session.
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .reinit_on_expired_session(false)
        .max_concurrent_requests(CALLS_AT_ONCE)
        .max_json_response_size(LARGEST_REPLY)
        .max_sse_event_size(LARGEST_REPLY);
    let mut resumption = ExponentialBackoff::default();
    resumption.max_times = Some(MOST_RESUMPTIONS);
    config.retry_config = Arc::new(resumption);
    config
}
