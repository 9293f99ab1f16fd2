//! The ways in which a request to a tool server fails, and what each proves.

use std::time::Duration;

use rmcp::{
    ErrorData, ServiceError,
    model::ErrorCode,
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

use super::results::is_denial;
use crate::{
    adapters::credentials::{Credentials, NoToken},
    domain::{call::CallError, text::one_line},
};

/// Its `Display` is for the operator, once it is redacted.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// Provably, nothing was sent.
    #[error("{0}")]
    NotConnected(String),
    #[error("no answer in time")]
    NotStarted,
    #[error(transparent)]
    NoToken(NoToken),
    /// The server has forgotten our session, and so ran nothing.
    #[error("its session keeps expiring")]
    SessionGone,
    #[error("HTTP {status}{said}")]
    Status { status: u16, said: String, challenge: Option<String>, retry_after: Option<Duration> },
    #[error("{}", .0.message)]
    Rpc(ErrorData),
    #[error("{0}")]
    Broken(&'static str),
}

pub const NO_REPLY: Failure = Failure::Broken("no usable reply came");
pub const TOO_LARGE: Failure = Failure::Broken("its reply is larger than 16 MiB");

impl From<DynamicTransportError> for Failure {
    fn from(error: DynamicTransportError) -> Self {
        match error.error.downcast_ref() {
            Some(StreamableHttpError::<Self>::Client(failure)) => failure.clone(),
            _ => NO_REPLY,
        }
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Rpc(error),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::ResponseTooLarge { .. } => TOO_LARGE,
            ServiceError::ListPaginationExceeded { .. } => Self::Broken("its list has no end"),
            _ => NO_REPLY,
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::JsonRpcError(error) => Self::Rpc(error),
            _ => NO_REPLY,
        }
    }
}

impl Failure {
    /// `Some` if the server wants a token, or a better one, with its `WWW-Authenticate` header if it sent one.
    pub fn wants_token(&self) -> Option<Option<&str>> {
        match self {
            Self::NoToken(NoToken::SignedOut) => Some(None),
            Self::Status { status: 401, challenge, .. } => Some(challenge.as_deref()),
            Self::Status { status: 403, challenge: Some(challenge), .. }
                if challenge.contains("insufficient_scope") =>
            {
                Some(Some(challenge))
            }
            _ => None,
        }
    }

    pub fn for_the_model(&self, credentials: &Credentials) -> CallError {
        let said = one_line(&credentials.redact_error(&self.to_string()), 300);
        match self {
            Self::NotConnected(_) | Self::NoToken(_) => CallError::NotConnected,
            Self::NotStarted => CallError::Refused("it could not be reached in time".into()),
            Self::Status { status: 429, retry_after, .. } => CallError::Throttled(*retry_after),
            Self::Status { status: 403, .. } => CallError::Denied,
            Self::Status { .. } | Self::Rpc(_) if is_denial(&said) => CallError::Denied,
            Self::Status { status: 300..=407 | 409..500, .. } | Self::SessionGone => CallError::Refused(said),
            Self::Rpc(error) if NOTHING_RAN.contains(&error.code) => CallError::Refused(said),
            Self::Status { .. } | Self::Rpc(_) | Self::Broken(_) => CallError::Unknown(said),
        }
    }
}

const NOTHING_RAN: [ErrorCode; 6] = [
    ErrorCode::INVALID_PARAMS,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
    ErrorCode::HEADER_MISMATCH,
];
