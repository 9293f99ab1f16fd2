//! One HTTP request on awc, and its reply as JSON values.

use std::{pin::Pin, time::Duration};

use awc::{
    Client, Connector,
    error::{ConnectError, SendRequestError},
    http::{Version, header},
};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::Value;
use sse_stream::SseByteStream;

use super::proxy;
use crate::{
    adapters::{
        a2a::model::code,
        credentials::Credentials,
        foreign_text::{mended, mended_lines},
        outbound::{CONNECT_TIMEOUT, KEEP_ALIVE, USER_AGENT, retry_after},
    },
    domain::text::one_line,
};

const LARGEST_BODY: usize = 4 << 20;
/// A stream wraps each token in a few hundred bytes.
const LARGEST_STREAM: usize = 16 << 20;

thread_local! {
    static CLIENT: Client = Client::builder()
        .connector(Connector::new().connector(actix_service::fn_service(proxy::connect)).max_http_version(Version::HTTP_11).timeout(CONNECT_TIMEOUT).conn_keep_alive(KEEP_ALIVE).limit(0))
        .add_default_header((header::USER_AGENT, USER_AGENT))
        .disable_redirects()
        .disable_timeout()
        .finish();
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// Provably, nothing was sent.
    #[error("no connection")]
    NotConnected,
    #[error("no token")]
    NoToken(String),
    #[error("HTTP {status}{said}")]
    Http { status: u16, said: String, retry_after: Option<Duration> },
    #[error("{said} (error {code})")]
    Rpc { code: i64, said: String, status: u16 },
    #[error("{0}")]
    Broken(&'static str),
    #[error("its reply could not be read")]
    Unreadable,
}

pub struct Request {
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// With one, the request is a POST.
    pub body: Option<Value>,
}

type Boxed<T> = Pin<Box<dyn Stream<Item = Result<T, Fault>>>>;

/// Yields one value for a JSON reply, and one for each event of a stream.
pub struct Response {
    values: Boxed<Value>,
    pub is_stream: bool,
}

impl Request {
    pub async fn send(&self, credentials: &Credentials) -> Result<Response, Fault> {
        let present = async || credentials.present().await.map_err(|why| Fault::NoToken(why.to_string()));
        let presented = present().await?;
        match self.attempt(&presented.headers).await {
            Err(Fault::Http { status: 401, .. }) if credentials.renew(&presented) => {
                self.attempt(&present().await?.headers).await
            }
            outcome => outcome,
        }
    }

    async fn attempt(&self, credentials: &[(String, String)]) -> Result<Response, Fault> {
        let request =
            CLIENT.with(|client| if self.body.is_some() { client.post(&self.url) } else { client.get(&self.url) });
        let request = self
            .headers
            .iter()
            .chain(credentials)
            .cloned()
            .fold(proxy::route(request, &self.url), awc::ClientRequest::insert_header);
        let sent = match &self.body {
            Some(body) => request.send_json(body).await,
            None => request.send().await,
        };
        let response = sent.map_err(|error| match error {
            // `Disconnected` is not among these: it is also what a server that reads and hangs up produces.
            SendRequestError::Connect(
                ConnectError::Io(_) | ConnectError::Resolver(_) | ConnectError::NoRecords | ConnectError::Timeout,
            )
            | SendRequestError::Url(_)
            | SendRequestError::Http(_) => Fault::NotConnected,
            _ => Fault::Broken("the connection broke"),
        })?;
        let status = response.status().as_u16();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let retry_after = retry_after(header(header::RETRY_AFTER));
        let is_stream = header(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/event-stream"));
        let bytes = response.map_err(|_| Fault::Broken("the connection broke"));
        let values =
            if is_stream { events(bounded(bytes, LARGEST_STREAM)) } else { whole(bounded(bytes, LARGEST_BODY)) };
        let mut values: Boxed<Value> = Box::pin(
            values.and_then(move |value| std::future::ready(rpc_error(&value, status).map_or(Ok(value), Err))),
        );
        if (200..300).contains(&status) {
            return Ok(Response { values, is_stream });
        }
        Err(match values.next().await {
            Some(Err(fault @ Fault::Rpc { .. })) if !matches!(status, 401 | 403 | 429) => fault,
            Some(Ok(body)) => {
                let said = body["error"].as_str().or(body["message"].as_str()).or(body["detail"].as_str());
                Fault::Http {
                    status,
                    said: said.map(|said| format!(" {}", one_line(said, 300))).unwrap_or_default(),
                    retry_after,
                }
            }
            _ => Fault::Http { status, said: String::new(), retry_after },
        })
    }
}

impl Response {
    pub async fn next(&mut self) -> Result<Option<Value>, Fault> {
        // One read can bring thousands of events, and other turns share this thread.
        tokio::task::consume_budget().await;
        self.values.try_next().await
    }

    pub async fn json(mut self) -> Result<Value, Fault> {
        self.next().await?.ok_or(Fault::Unreadable)
    }
}

fn bounded(bytes: impl Stream<Item = Result<Bytes, Fault>> + 'static, mut room: usize) -> Boxed<Bytes> {
    Box::pin(bytes.map(move |chunk| {
        let chunk = chunk?;
        room = room.checked_sub(chunk.len()).ok_or(Fault::Broken("its reply is too large"))?;
        Ok(chunk)
    }))
}

fn whole(bytes: Boxed<Bytes>) -> Boxed<Value> {
    Box::pin(stream::once(async move {
        let chunks: Vec<Bytes> = bytes.try_collect().await?;
        serde_json::from_str(&mended(&chunks.concat())).map_err(|_| Fault::Unreadable)
    }))
}

fn events(bytes: Boxed<Bytes>) -> Boxed<Value> {
    let events = SseByteStream::new(mended_lines(bytes, LARGEST_STREAM))
        .map_err(|_| Fault::Broken("its stream broke off or grew too large"));
    Box::pin(
        events.try_filter_map(|event| {
            std::future::ready(Ok(event.data.and_then(|data| serde_json::from_str(&data).ok())))
        }),
    )
}

/// JSON-RPC's form, or that of HTTP+JSON, where the code is the HTTP status and a reason says more.
fn rpc_error(value: &Value, status: u16) -> Option<Fault> {
    let error = value.get("error")?;
    let code = match error["details"][0]["reason"].as_str() {
        Some("VERSION_NOT_SUPPORTED") => code::VERSION,
        Some("TASK_NOT_CANCELABLE") => code::TASK_NOT_CANCELABLE,
        _ => error["code"].as_i64()?,
    };
    Some(Fault::Rpc { code, said: one_line(error["message"].as_str().unwrap_or("it refused"), 300), status })
}
