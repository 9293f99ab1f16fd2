//! The HTTP under rmcp's streamable transport.
//!
//! rmcp's own client drops the status of a JSON-RPC error, which says whether a call ran, and refuses broken Unicode.

use std::{collections::HashMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use http::{HeaderName, HeaderValue, Method};
use parking_lot::Mutex;
use reqwest::Response;
use rmcp::{
    model::{ClientJsonRpcMessage, ErrorCode},
    transport::streamable_http_client::{StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse},
};
use serde_json::{Value, json};
use sse_stream_rmcp::{Error as SseError, Sse, SseStream};
use url::Url;

use super::{
    endpoint::LARGEST_REPLY,
    failure::{Failure, NO_REPLY, TOO_LARGE},
};
use crate::adapters::{
    credentials::Credentials,
    foreign_text::{mended, mended_lines},
    outbound::{asked_wait, cause, read_body},
};

const MOST_REDIRECTS: usize = 3;
const SESSION_ID: &str = "mcp-session-id";

type HttpError = StreamableHttpError<Failure>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub struct Http {
    pub client: reqwest::Client,
    /// It follows redirects.
    pub url: Arc<Mutex<Url>>,
    pub credentials: Credentials,
    /// With no handshake, no revision was agreed, so none is named.
    pub is_bare: bool,
}

fn header(response: &Response, name: &str) -> Option<String> {
    response.headers().get(name)?.to_str().ok().map(str::to_owned)
}

fn is_stream(response: &Response) -> bool {
    header(response, "content-type").is_some_and(|kind| kind.to_lowercase().starts_with("text/event-stream"))
}

fn events(response: Response) -> Events {
    let mut in_event = 0;
    let lines = mended_lines(response.bytes_stream().map_err(std::io::Error::other), LARGEST_REPLY).map(move |lines| {
        let lines = lines?;
        let ends_event = lines.split_inclusive(|byte| *byte == b'\n').any(|line| line.trim_ascii().is_empty());
        in_event = if ends_event { 0 } else { in_event + lines.len() };
        if in_event > LARGEST_REPLY { Err(std::io::Error::other(TOO_LARGE)) } else { Ok(lines) }
    });
    SseStream::from_bytes_stream(lines).boxed()
}

async fn json_body(response: Response) -> Result<Value, Failure> {
    match read_body(response, LARGEST_REPLY).await.map_err(|_| NO_REPLY)? {
        body if body.len() > LARGEST_REPLY => Err(TOO_LARGE),
        body => serde_json::from_str(&mended(&body)).map_err(|_| NO_REPLY),
    }
}

/// With the JSON of its body, or null.
async fn refusal(response: Response) -> (Failure, Value) {
    let (status, challenge) = (response.status().as_u16(), header(&response, "www-authenticate"));
    let retry_after = asked_wait(&response);
    let body = if status == 429 { Value::Null } else { json_body(response).await.unwrap_or_default() };
    let said = match body["error"]["message"].as_str() {
        _ if (300..400).contains(&status) => ": a redirect that leaves its origin, or has no end".into(),
        said => said.map(|said| format!(": {said}")).unwrap_or_default(),
    };
    (Failure::Status { status, said, challenge, retry_after }, body)
}

impl Http {
    /// Sends again only after a 401 or a redirect, which say that nothing ran.
    async fn send(
        &self,
        method: Method,
        mut headers: Headers,
        session: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Response, Failure> {
        headers.retain(|name, _| !(self.is_bare && name.as_str().starts_with("mcp-")));
        let (mut may_renew, mut redirects) = (true, 0);
        loop {
            let (presented, url) =
                (self.credentials.present().await.map_err(Failure::NoToken)?, self.url.lock().clone());
            let parent = body.and_then(|body| body["params"]["_meta"]["traceparent"].as_str());
            let ours = [
                ("accept", Some("application/json, text/event-stream")),
                (SESSION_ID, session),
                ("traceparent", parent),
            ];
            let ours = ours.into_iter().filter_map(|(name, value)| Some((name, value?)));
            let named = presented.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(ours);
            headers.extend(named.filter_map(|(name, value)| name.parse().ok().zip(value.parse().ok())));
            let request =
                self.client.request(method.clone(), url.clone()).headers(headers.clone().into_iter().collect());
            let response = match body {
                Some(body) => request.json(body).send().await,
                None => request.send().await,
            };
            let response = response
                .map_err(|error| if error.is_connect() { Failure::NotConnected(cause(&error)) } else { NO_REPLY })?;
            let target = header(&response, "location").and_then(|to| url.join(&to).ok());
            let target = target.filter(|to| to.origin() == url.origin() && redirects < MOST_REDIRECTS);
            // A server may answer 301 or 302 after it has acted.
            let is_call = body.is_some_and(|body| body["method"] == "tools/call");
            match (response.status().as_u16(), target) {
                (401, _) if std::mem::take(&mut may_renew) && self.credentials.renew(&presented) => {}
                (301..=303, _) if is_call => return Err(NO_REPLY),
                (301 | 302 | 307 | 308, Some(mut target)) => {
                    if target.query().is_none() {
                        target.set_query(url.query());
                    }
                    (*self.url.lock(), redirects) = (target, redirects + 1);
                }
                _ => return Ok(response),
            }
        }
    }

    /// Of the transport that MCP had before 2025.
    pub async fn is_old_sse(&self) -> bool {
        self.send(Method::GET, Headers::new(), None, None).await.is_ok_and(|response| is_stream(&response))
    }

    async fn post(
        &self,
        message: &Value,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let response = self.send(Method::POST, headers, session, Some(message)).await?;
        let (status, new_session) = (response.status().as_u16(), header(&response, SESSION_ID));
        let is_request = message["method"].is_string() && !message["id"].is_null();
        let mut reply = match status {
            200..300 if !is_request => return Ok(StreamableHttpPostResponse::Accepted),
            202 => return Err(NO_REPLY),
            200..300 if is_stream(&response) => {
                return Ok(StreamableHttpPostResponse::Sse(events(response), new_session));
            }
            200..300 => json_body(response).await?,
            404 if session.is_some() => return Err(Failure::SessionGone),
            _ => match refusal(response).await {
                // The official servers answer 400 to a session from before their restart.
                (failure, body)
                    if status == 400
                        && session.is_some()
                        && (body["id"].is_null() || failure.to_string().to_lowercase().contains("session")) =>
                {
                    return Err(Failure::SessionGone);
                }
                // An older server may turn the probe down in any way.
                (_, body) if message["method"] == "server/discover" && !matches!(status, 300..=399 | 401 | 429) => {
                    let unknown = json!({ "code": ErrorCode::METHOD_NOT_FOUND, "message": "not understood" });
                    json!({ "error": body.get("error").filter(|error| error["code"].is_i64() && error["message"].is_string()).unwrap_or(&unknown) })
                }
                (failure, _) => return Err(failure),
            },
        };
        // It can answer nothing else, and under a null id it would be waited for in vain.
        reply
            .as_object_mut()
            .ok_or(NO_REPLY)?
            .extend([("id".into(), message["id"].clone()), ("jsonrpc".into(), "2.0".into())]);
        Ok(StreamableHttpPostResponse::Json(serde_json::from_value(reply).map_err(|_| NO_REPLY)?, new_session))
    }
}

impl StreamableHttpClient for Http {
    type Error = Failure;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        self.post(&serde_json::to_value(message)?, session.as_deref(), headers).await.map_err(HttpError::Client)
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.send(Method::DELETE, headers, Some(&session), None).await.map(drop).map_err(HttpError::Client)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        mut headers: Headers,
    ) -> Result<Events, HttpError> {
        headers.extend(last_event.and_then(|id| Some((HeaderName::from_static("last-event-id"), id.parse().ok()?))));
        let response = self.send(Method::GET, headers, session.as_deref(), None).await.map_err(HttpError::Client)?;
        match response.status().as_u16() {
            200 if is_stream(&response) => Ok(events(response)),
            400 | 404 if session.is_some() => Err(HttpError::SessionExpired),
            200..500 => Err(HttpError::ServerDoesNotSupportSse),
            _ => Err(HttpError::Client(NO_REPLY)),
        }
    }
}
