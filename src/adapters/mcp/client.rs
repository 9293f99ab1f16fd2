//! Listing and calling tools.
//!
//! Invariant: a call is sent again only after its session was found expired, which means that it never ran.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResult, ContentBlock, ErrorCode, RequestMetaObject, ResourceContents},
};
use serde_json::Value;
use tokio::time::timeout;

use super::{
    connection::{Session, connect, describe},
    endpoint::ServerEndpoint,
    listing::{misses_user_argument, offer},
    transport::{HttpError, status},
};
use crate::{
    adapters::{outbound::retry_after, telemetry},
    domain::{
        call::{CallError, CallResult, Reply, ReplyKind},
        ids::UserId,
        text::one_line,
    },
    ports::{DiscoveryError, ListedTool, Tools},
};

/// Long enough for a stdio server that installs itself first.
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_PAGES: usize = 100;
const MOST_TOOLS: usize = 500;

struct Server {
    config: ServerEndpoint,
    session: tokio::sync::Mutex<Option<Arc<Session>>>,
    /// The tools that take `user_argument`. `None` until they are listed.
    personal: Mutex<Option<HashSet<String>>>,
}

pub struct McpClient {
    servers: HashMap<String, Server>,
    timeout: Duration,
}

enum Failure {
    NoSession(String),
    Request(ServiceError),
}

impl McpClient {
    pub fn new(endpoints: Vec<ServerEndpoint>, timeout: Duration) -> Self {
        let server = |config: ServerEndpoint| {
            (config.name.clone(), Server { config, session: Default::default(), personal: Mutex::default() })
        };
        Self { servers: endpoints.into_iter().map(server).collect(), timeout }
    }
}

fn http_error(error: &ServiceError) -> Option<&HttpError> {
    match error {
        ServiceError::TransportSend(error) => error.error.downcast_ref(),
        _ => None,
    }
}

impl Server {
    async fn session(&self) -> Result<Arc<Session>, Failure> {
        let mut kept = self.session.lock().await;
        if let Some(session) = kept.as_ref().filter(|session| !session.peer().is_transport_closed()) {
            return Ok(session.clone());
        }
        let session = connect(&self.config.transport, &self.config.credentials).await.map_err(Failure::NoSession)?;
        Ok(kept.insert(Arc::new(session)).clone())
    }

    async fn discard(&self, session: &Arc<Session>) {
        self.session.lock().await.take_if(|kept| Arc::ptr_eq(kept, session));
    }

    async fn request<T, F>(&self, request: impl Fn(Arc<Session>) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, ServiceError>>,
    {
        let mut may_reconnect = true;
        loop {
            let session = self.session().await?;
            let error = match request(session.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let expired = matches!(http_error(&error), Some(HttpError::SessionExpired));
            // Some servers answer 400 to a session that they have forgotten.
            if expired
                || matches!(error, ServiceError::TransportClosed)
                || http_error(&error).and_then(status) == Some(400)
            {
                self.discard(&session).await;
            }
            if !(expired && std::mem::take(&mut may_reconnect)) {
                return Err(Failure::Request(error));
            }
        }
    }

    async fn list(&self) -> Result<Vec<ListedTool>, String> {
        let listing =
            self.request(|session| async move { session.peer().list_all_tools_with_max_pages(MOST_PAGES).await });
        let listed = match timeout(LISTING_TIMEOUT, listing).await {
            Ok(Ok(listed)) => Ok(listed),
            Ok(Err(Failure::NoSession(why))) => Err(why),
            Ok(Err(Failure::Request(error))) => {
                Err(http_error(&error).map_or_else(|| one_line(&error.to_string(), 300), describe))
            }
            Err(_) => Err("no answer in time".to_owned()),
        };
        if listed.is_err() {
            self.session.lock().await.take();
        }
        let (mut tools, mut personal) = (Vec::new(), HashSet::new());
        let listed = listed?.items;
        if let Some(why) = self.config.user_argument.as_deref().and_then(|name| misses_user_argument(&listed, name)) {
            *self.personal.lock() = None;
            return Err(why);
        }
        for tool in listed.into_iter().take(MOST_TOOLS) {
            let name = tool.name.to_string();
            match offer(tool, self.config.user_argument.as_deref()) {
                Ok((tool, takes_user)) => {
                    tools.push(tool);
                    personal.extend(takes_user.then_some(name));
                }
                Err(why) => tracing::warn!(
                    server = self.config.name,
                    tool = one_line(&name, 64),
                    "skipped a tool with a bad schema: {why}"
                ),
            }
        }
        *self.personal.lock() = Some(personal);
        if tools.is_empty() { Err("it has no tools".into()) } else { Ok(tools) }
    }

    async fn call(&self, tool: &str, arguments: &Value, user: &UserId) -> CallResult {
        let mut arguments = arguments.as_object().cloned().unwrap_or_default();
        if let Some(name) = &self.config.user_argument {
            // An approval can outlive the process that listed its tool.
            if self.personal.lock().is_none() {
                self.list().await.map_err(|_| CallError::NotConnected)?;
            }
            if self.personal.lock().as_ref().is_some_and(|personal| personal.contains(tool)) {
                arguments.insert(name.clone(), user.to_string().into());
            }
        }
        let mut params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        if let Some(parent) = telemetry::trace_parent() {
            params.meta.insert(RequestMetaObject::new()).set_traceparent(parent);
        }
        let called = self.request(|session| {
            let params = params.clone();
            async move { session.peer().call_tool(params).await }
        });
        match called.await {
            Ok(result) => self.read(result),
            Err(Failure::NoSession(_)) => Err(CallError::NotConnected),
            Err(Failure::Request(error)) => Err(self.classify(&error)),
        }
    }

    fn read(&self, result: CallToolResult) -> CallResult {
        let pieces: Vec<_> = result.content.into_iter().map(text_of).collect();
        let text = match result.structured_content {
            Some(data) if pieces.is_empty() => data.to_string(),
            _ => pieces.join("\n"),
        };
        let kind = if result.is_error == Some(true) { ReplyKind::Failure } else { ReplyKind::Answer };
        if kind == ReplyKind::Failure && is_denial(&text) {
            return Err(CallError::Denied);
        }
        Ok(Reply::new(kind, self.config.credentials.redact(&text)))
    }

    fn classify(&self, error: &ServiceError) -> CallError {
        if let ServiceError::McpError(error) = error {
            let said = one_line(&self.config.credentials.redact(&error.message), 300);
            return match error.code {
                _ if is_denial(&said) => CallError::Denied,
                ErrorCode::INVALID_PARAMS | ErrorCode::INVALID_REQUEST | ErrorCode::METHOD_NOT_FOUND => {
                    CallError::Refused(said)
                }
                _ => CallError::Unknown(said),
            };
        }
        let Some(error) = http_error(error) else { return CallError::Unknown("no usable reply came".into()) };
        match (error, status(error)) {
            (HttpError::Client(error), _) if error.is_connect() => CallError::NotConnected,
            (HttpError::Io(error), _) if error.kind() == std::io::ErrorKind::NotConnected => CallError::NotConnected,
            (HttpError::HttpStatus(refusal), Some(429)) => {
                CallError::Throttled(retry_after(refusal.retry_after.as_deref()))
            }
            (HttpError::SessionExpired, _) => CallError::Refused("its session keeps expiring".into()),
            (_, Some(403)) => CallError::Denied,
            (_, Some(status @ 300..500)) if status != 408 => CallError::Refused(format!("HTTP {status}")),
            (_, Some(status)) => CallError::Unknown(format!("HTTP {status}")),
            (_, None) => CallError::Unknown("no usable reply came".into()),
        }
    }
}

fn is_denial(text: &str) -> bool {
    text.to_lowercase().contains("denied by policy")
}

fn text_of(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::ResourceLink(link) => format!("[{}]({})", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a file]".to_owned(),
        },
        _ => "[an image or a sound]".to_owned(),
    }
}

#[async_trait]
impl Tools for McpClient {
    async fn list(&self, server: &str) -> Result<Vec<ListedTool>, DiscoveryError> {
        let server = self.servers.get(server).ok_or_else(|| DiscoveryError("it is not configured".into()))?;
        let ServerEndpoint { credentials, settings, .. } = &server.config;
        server.list().await.map_err(|why| {
            DiscoveryError(format!("its tools could not be listed ({}); check {settings}", credentials.redact(&why)))
        })
    }

    async fn call(&self, server: &str, tool: &str, arguments: &Value, user: &UserId) -> CallResult {
        let server = self.servers.get(server).ok_or_else(|| CallError::Refused("it is no longer configured".into()))?;
        let called = timeout(self.timeout, server.call(tool, arguments, user)).await;
        called.unwrap_or_else(|_| {
            Err(CallError::Unknown(format!("it did not answer within {} s", self.timeout.as_secs())))
        })
    }
}
