//! rmcp's HTTP client, with our credentials and the trace context on every request.

use std::{collections::HashMap, sync::Arc};

use futures::stream::BoxStream;
use http::{HeaderName, HeaderValue};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, GetMeta},
    transport::streamable_http_client::{
        HttpStatusError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
        StreamableHttpResponseLimits,
    },
};
use sse_stream_rmcp::{Error as SseError, Sse};

use crate::adapters::outbound::Credentials;

pub const LARGEST_REPLY: usize = 4 << 20;

pub type HttpError = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub struct Authenticated {
    pub http: reqwest::Client,
    pub credentials: Credentials,
}

/// rmcp has a variant for some statuses, and only a text for the others.
pub fn status(error: &HttpError) -> Option<u16> {
    match error {
        StreamableHttpError::AuthRequired(_) => Some(401),
        StreamableHttpError::InsufficientScope(_) => Some(403),
        StreamableHttpError::HttpStatus(HttpStatusError { status, .. }) => Some(*status),
        StreamableHttpError::UnexpectedServerResponse(text) => text.strip_prefix("HTTP ")?.get(..3)?.parse().ok(),
        _ => None,
    }
}

fn header((name, value): (&str, String)) -> Option<(HeaderName, HeaderValue)> {
    name.parse().ok().zip(value.parse().ok())
}

impl Authenticated {
    async fn authenticated<T, F>(&self, headers: Headers, request: impl Fn(Headers) -> F) -> Result<T, HttpError>
    where
        F: Future<Output = Result<T, HttpError>>,
    {
        let mut may_renew = true;
        loop {
            let presented = self
                .credentials
                .present()
                .await
                .map_err(|why| std::io::Error::new(std::io::ErrorKind::NotConnected, why))?;
            let mut headers = headers.clone();
            headers.extend(presented.headers().filter_map(header));
            match request(headers).await {
                Err(error) if status(&error) == Some(401) && may_renew && self.credentials.renew(&presented) => {
                    may_renew = false
                }
                outcome => return outcome,
            }
        }
    }
}

fn trace_parent(message: &ClientJsonRpcMessage) -> Option<String> {
    let ClientJsonRpcMessage::Request(request) = message else { return None };
    let ClientRequest::CallToolRequest(call) = &request.request else { return None };
    let in_params = call.params.meta.as_ref().and_then(|meta| meta.get_traceparent());
    in_params.or(request.request.get_meta().get_traceparent()).map(str::to_owned)
}

impl StreamableHttpClient for Authenticated {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        self.post_message_with_response_limits(uri, message, session, auth, headers, Default::default()).await
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        mut headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        headers.extend(trace_parent(&message).and_then(|parent| header(("traceparent", parent))));
        let post = |headers| {
            self.http.post_message_with_response_limits(
                uri.clone(),
                message.clone(),
                session.clone(),
                None,
                headers,
                limits,
            )
        };
        self.authenticated(headers, post).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.authenticated(headers, |headers| self.http.delete_session(uri.clone(), session.clone(), None, headers))
            .await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        self.get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, LARGEST_REPLY).await
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
        largest: usize,
    ) -> Result<Events, HttpError> {
        let get = |headers| {
            self.http.get_stream_with_max_sse_event_size(
                uri.clone(),
                session.clone(),
                last_event.clone(),
                None,
                headers,
                largest,
            )
        };
        self.authenticated(headers, get).await
    }
}
