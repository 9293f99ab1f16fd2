//! The bodies that say only that a request was served, or why not.
//!
//! The cause of a failure goes to the log, and only its id to the client.

use actix_web::{HttpResponse, HttpResponseBuilder, ResponseError, http::StatusCode, web};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    adapters::wire::Receipt,
    app::{Refusal, ReviewError, StoreError},
    domain::{memory::MOST_FACTS, model::Cause, request::request_id, staff::MayNotDecide},
};

pub const STORE_IS_DOWN: &str = "The store is unavailable. Try again shortly.";
pub const UNREADABLE: &str = "This conversation cannot be read from the store. Start a new one, and tell the operator.";
const USUAL_WAIT_SECONDS: u64 = 2;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
    pub request_id: Option<String>,
    /// Of a turn that acted but gave no answer.
    receipts: Vec<Receipt>,
    cause: Option<&'static str>,
    pub wait_seconds: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Success {
    status: &'static str,
}

pub const SUCCESS: web::Json<Success> = web::Json(Success { status: "success" });

#[derive(Serialize, ToSchema)]
pub struct ErrorBody {
    error: String,
    /// Always `error`. Absent on `/invocations`.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_id: Option<String>,
    /// On `/invocations` only, as is `details`.
    #[serde(skip_serializing_if = "Option::is_none")]
    error_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<serde_json::Value>,
    /// Why a turn failed: `model_busy`, `model_refused_key`, `model_silent`, `model_failed`, `over_budget` or `internal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            request_id: None,
            receipts: Vec::new(),
            cause: None,
            wait_seconds: USUAL_WAIT_SECONDS,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("No such {what}."))
    }

    pub fn of_turn(status: StatusCode, message: &str, request_id: &str) -> Self {
        Self {
            request_id: Some(request_id.to_owned()),
            cause: Some(Cause::Internal.name()),
            ..Self::new(status, message)
        }
    }

    pub fn with_outcome(self, receipts: Vec<Receipt>, cause: Option<&'static str>) -> Self {
        Self { receipts, cause, ..self }
    }

    pub fn unavailable(message: &str, cause: impl std::fmt::Display) -> Self {
        Self::logged(StatusCode::SERVICE_UNAVAILABLE, message, cause)
    }

    fn logged(status: StatusCode, message: &str, cause: impl std::fmt::Display) -> Self {
        let request_id = request_id(uuid::Uuid::new_v4());
        tracing::error!(request_id, error = %cause, "a request failed");
        Self::of_turn(status, message, &request_id)
    }

    pub fn head(&self) -> HttpResponseBuilder {
        let mut head = HttpResponse::build(self.status);
        match self.status.as_u16() {
            429 | 503 => head.insert_header(("Retry-After", self.wait_seconds)),
            408 | 413 => head.force_close(),
            _ => &mut head,
        };
        if let Some(id) = &self.request_id {
            head.insert_header(("X-Request-Id", id.as_str()));
        }
        head
    }

    pub fn as_openai_error(&self) -> serde_json::Value {
        let kind = if self.status.is_server_error() { "server_error" } else { "invalid_request_error" };
        json!({ "error": { "message": self.message, "type": kind, "param": null, "code": self.cause } })
    }

    pub fn for_openai(&self) -> HttpResponse {
        self.head().json(self.as_openai_error())
    }

    /// In the shape of GreenNode's SDK.
    pub fn for_invocations(&self) -> HttpResponse {
        let (error_type, details) = match &self.request_id {
            Some(id) if self.receipts.is_empty() => ("GreenNodeRuntimeError", json!({ "request_id": id })),
            Some(id) => ("GreenNodeRuntimeError", json!({ "request_id": id, "receipts": self.receipts })),
            None => ("GreenNodeRequestError", json!({ "status_code": self.status.as_u16() })),
        };
        self.head().json(ErrorBody {
            error: self.message.clone(),
            status: None,
            request_id: None,
            error_type: Some(error_type),
            details: Some(details),
            cause: self.cause,
        })
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let (error, request_id) = (self.message.clone(), self.request_id.clone());
        self.head().json(ErrorBody {
            error,
            status: Some("error"),
            request_id,
            error_type: None,
            details: None,
            cause: self.cause,
        })
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Full => {
                Self::new(StatusCode::CONFLICT, format!("This user has {MOST_FACTS} facts already. Delete some first."))
            }
            StoreError::Unreadable(_) => Self::logged(StatusCode::CONFLICT, UNREADABLE, error),
            StoreError::Unavailable(_) | StoreError::Fenced => Self::unavailable(STORE_IS_DOWN, error),
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let message = refusal.to_string();
        let status = match refusal {
            Refusal::Store(error) => return error.into(),
            Refusal::TooFast(wait) => {
                return Self {
                    wait_seconds: (wait.as_secs() + 1).min(60),
                    ..Self::new(StatusCode::TOO_MANY_REQUESTS, message)
                };
            }
            Refusal::QueueFull => StatusCode::TOO_MANY_REQUESTS,
            Refusal::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::KeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Refusal::UnknownApproval => StatusCode::NOT_FOUND,
            Refusal::Cycle => StatusCode::LOOP_DETECTED,
        };
        Self::new(status, message)
    }
}

impl From<ReviewError> for Problem {
    fn from(error: ReviewError) -> Self {
        let message = error.to_string();
        let status = match error {
            ReviewError::Store(error) => return error.into(),
            ReviewError::Refused(refusal) => return refusal.into(),
            ReviewError::NotFound => StatusCode::NOT_FOUND,
            ReviewError::EditRefused(_) => StatusCode::BAD_REQUEST,
            ReviewError::NotTheirs(MayNotDecide::Own | MayNotDecide::OtherRole) => StatusCode::FORBIDDEN,
            ReviewError::NotTheirs(_) => StatusCode::CONFLICT,
        };
        Self::new(status, message)
    }
}
