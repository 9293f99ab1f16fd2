use tracing::Span;

use crate::domain::{
    call::{CallResult, Job},
    ids::ConversationKey,
    model::{Completion, ModelError, ModelRequest},
    report::Report,
    request::TurnRequest,
};

/// Traces and metrics. Work runs inside the span that its `_started` method returns.
pub trait Observer: Send + Sync {
    fn turn_started(&self, key: &ConversationKey, request: &TurnRequest) -> Span;
    /// `report` is `None` if the turn was left to another process.
    fn turn_ended(&self, span: &Span, request: &TurnRequest, report: Option<&Report>);
    fn model_started(&self, key: &ConversationKey, request: &ModelRequest) -> Span;
    fn model_ended(&self, span: &Span, result: &Result<Completion, ModelError>);
    fn call_started(&self, key: &ConversationKey, job: &Job) -> Span;
    fn call_ended(&self, span: &Span, job: &Job, result: &CallResult);
}
