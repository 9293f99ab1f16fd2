//! Errors by the protocol's codes.

use actix_web::http::StatusCode;
use serde_json::{Value, json};

use crate::{
    adapters::{a2a::model::code, http::problem::Problem},
    app::{Refusal, StoreError, TaskError},
};

pub type Outcome<T> = Result<T, A2aError>;

pub struct A2aError {
    pub code: i64,
    /// Its status is 200 unless HTTP itself must say what went wrong, as for a missing header or a limit.
    pub problem: Problem,
}

impl A2aError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, problem: Problem::new(StatusCode::OK, message) }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(code::UNSUPPORTED_OPERATION, message)
    }

    pub fn is_malformed(&self) -> bool {
        matches!(self.code, code::PARSE_ERROR | code::INVALID_REQUEST | code::METHOD_NOT_FOUND | code::INVALID_PARAMS)
    }

    /// 1.0's form of `data` and `details`.
    pub fn details(&self) -> Value {
        let reason = match self.code {
            code::TASK_NOT_FOUND => "TASK_NOT_FOUND",
            code::TASK_NOT_CANCELABLE => "TASK_NOT_CANCELABLE",
            code::NO_PUSH => "PUSH_NOTIFICATION_NOT_SUPPORTED",
            code::UNSUPPORTED_OPERATION => "UNSUPPORTED_OPERATION",
            code::CONTENT_TYPE => "CONTENT_TYPE_NOT_SUPPORTED",
            code::VERSION => "VERSION_NOT_SUPPORTED",
            code::METHOD_NOT_FOUND => "METHOD_NOT_FOUND",
            code::INVALID_PARAMS => "INVALID_PARAMS",
            code::INTERNAL => "INTERNAL_ERROR",
            _ => "INVALID_REQUEST",
        };
        let metadata: Value = self.problem.request_id.iter().map(|id| ("request_id", id.as_str())).collect();
        json!([{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org", "metadata": metadata }])
    }
}

impl From<Problem> for A2aError {
    fn from(problem: Problem) -> Self {
        let code = match problem.status.as_u16() {
            400 => code::INVALID_PARAMS,
            408 | 413 => code::INVALID_REQUEST,
            _ => code::INTERNAL,
        };
        Self { code, problem }
    }
}

impl From<StoreError> for A2aError {
    fn from(error: StoreError) -> Self {
        Problem::from(error).into()
    }
}

impl From<Refusal> for A2aError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Cycle => Self::unsupported(refusal.to_string()),
            Refusal::UnknownApproval => Self::invalid(refusal.to_string()),
            other => Problem::from(other).into(),
        }
    }
}

impl From<TaskError> for A2aError {
    fn from(error: TaskError) -> Self {
        let code = match error {
            TaskError::NotFound => code::TASK_NOT_FOUND,
            TaskError::WrongContext | TaskError::TooManyPushes => code::INVALID_PARAMS,
            TaskError::TakesNoMessage(_) => code::UNSUPPORTED_OPERATION,
            TaskError::Ended => code::TASK_NOT_CANCELABLE,
            TaskError::Refused(refusal) => return refusal.into(),
            TaskError::Store(error) => return error.into(),
        };
        Self::new(code, error.to_string())
    }
}
