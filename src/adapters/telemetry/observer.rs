//! Spans by the GenAI conventions, with the attributes that Langfuse reads, and the counts beside them.

use std::{collections::HashMap, sync::Arc};

use opentelemetry::{propagation::TextMapPropagator, trace::Status};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use serde_json::{Value, json};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{Metrics, metrics::Labels};
use crate::{
    domain::{
        approval::Action,
        call::{CallError, CallResult, Job, ReplyKind},
        content::ToolCall,
        ids::ConversationKey,
        markers::marked,
        model::{Completion, ModelError, ModelRequest},
        report::{Report, TurnState},
        request::{Input, TurnRequest},
        step::Step,
        text::truncate,
    },
    ports::Observer,
};

const LONGEST_CONTENT: usize = 32_000;

pub struct AgentObserver {
    pub agent: String,
    pub model: String,
    pub provider: &'static str,
    pub metrics: Arc<Metrics>,
    pub traces: bool,
    pub with_content: bool,
}

#[derive(Clone, Copy)]
enum Operation {
    InvokeAgent,
    Chat,
    ExecuteTool,
}

impl Operation {
    /// Its name, the attribute of its subject, and its type in Langfuse.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::InvokeAgent => ["invoke_agent", "gen_ai.agent.name", "agent"],
            Self::Chat => ["chat", "gen_ai.request.model", "generation"],
            Self::ExecuteTool => ["execute_tool", "gen_ai.tool.name", "tool"],
        }
    }
}

impl AgentObserver {
    fn labels<const N: usize>(&self, more: [(&'static str, &str); N]) -> Labels {
        [("agent", self.agent.as_str())].into_iter().chain(more).map(|(name, value)| (name, value.to_owned())).collect()
    }

    fn describe(&self, span: &Span, operation: Operation, subject: &str, key: &ConversationKey) {
        let [name, subject_attribute, kind] = operation.names();
        span.set_attribute("gen_ai.operation.name", name);
        span.set_attribute(subject_attribute, subject.to_owned());
        span.set_attribute("langfuse.observation.type", kind);
        span.set_attribute("user.id", key.user.to_string());
        span.set_attribute("session.id", key.session.to_string());
        span.set_attribute("gen_ai.conversation.id", key.session.to_string());
    }

    fn step(&self, operation: Operation, subject: &str, key: &ConversationKey) -> Span {
        if !self.traces {
            return Span::none();
        }
        let span = tracing::info_span!(
            "step",
            otel.name = format!("{} {subject}", operation.names()[0]),
            otel.kind = "client"
        );
        self.describe(&span, operation, subject, key);
        span
    }

    /// `side` is `input` or `output`.
    fn show(&self, span: &Span, side: &str, content: impl FnOnce() -> String) {
        if self.traces && self.with_content {
            span.set_attribute(format!("{side}.value"), truncate(&content(), LONGEST_CONTENT));
        }
    }

    /// With the kind of failure only: its text may quote content.
    fn fail(&self, span: &Span, kind: &'static str) {
        if self.traces {
            span.set_attribute("error.type", kind);
            span.set_status(Status::error(kind));
        }
    }
}

fn shown(step: &Step) -> Value {
    let call = |call: &ToolCall| json!({ "id": call.id, "name": call.name, "arguments": call.arguments, "result": call.result.as_ref().map(marked) });
    let mut shown = json!({ "text": step.text(), "calls": Value::from_iter(step.content.calls().map(call)) });
    if let Some(reasoning) = step.content.reasoning() {
        shown["reasoning"] = json!({ "field": reasoning.field, "text": reasoning.text });
    }
    shown
}

impl Observer for AgentObserver {
    fn turn_started(&self, key: &ConversationKey, request: &TurnRequest) -> Span {
        self.metrics.turns_in_flight.get_or_create(&self.labels([])).inc();
        let name = self.traces.then(|| format!("invoke_agent {}", self.agent));
        let span =
            tracing::error_span!(parent: None, "turn", request_id = request.id, agent = self.agent, otel.name = name);
        if self.traces {
            let carrier: HashMap<_, _> =
                request.trace_parent.iter().map(|parent| ("traceparent".to_owned(), parent.clone())).collect();
            let _ = span.set_parent(
                TraceContextPropagator::new().extract_with_context(&opentelemetry::Context::new(), &carrier),
            );
            self.describe(&span, Operation::InvokeAgent, &self.agent, key);
        }
        self.show(&span, "input", || match &request.input {
            Input::Message(content) => content.text().into_owned(),
            Input::Decisions(decisions) => {
                let decisions =
                    decisions.iter().map(|decision| json!({ "id": decision.id, "approve": decision.approve }));
                json!({ "decisions": Value::from_iter(decisions) }).to_string()
            }
            Input::Withdrawal => json!("withdrawal").to_string(),
            Input::Review(review) => {
                json!({ "review": { "id": review.decision.id, "approve": review.decision.approve } }).to_string()
            }
            Input::Reminder(occurrence) => json!({ "reminder": occurrence.message }).to_string(),
            Input::Result(late) => json!({ "result": late.id }).to_string(),
            Input::Recheck(recheck) => json!({ "recheck": recheck.id }).to_string(),
        });
        span
    }

    fn turn_ended(&self, span: &Span, request: &TurnRequest, report: Option<&Report>) {
        self.metrics.turns_in_flight.get_or_create(&self.labels([])).dec();
        let Some(report) = report else { return self.fail(span, "handed_over") };
        let elapsed = report.at.duration_since(request.received_at);
        self.metrics.turns.get_or_create(&self.labels([("state", report.state.name())])).inc();
        self.metrics.turn_seconds.get_or_create(&self.labels([])).observe(elapsed.as_secs_f64());
        span.in_scope(|| {
            tracing::info!(state = report.state.name(), elapsed_ms = elapsed.as_millis() as i64, "turn ended")
        });
        self.show(span, "output", || report.response());
        if matches!(report.state, TurnState::Failed | TurnState::Interrupted) {
            self.fail(span, report.state.name());
        }
    }

    fn model_started(&self, key: &ConversationKey, request: &ModelRequest) -> Span {
        let span = self.step(Operation::Chat, &self.model, key);
        // The conventions name the API that is spoken, whoever serves it.
        span.set_attribute("gen_ai.provider.name", self.provider);
        self.show(&span, "input", || {
            let messages = request.rounds.iter().flat_map(|round| {
                let steps = round.steps.iter().map(|step| json!({ "assistant": shown(step) }));
                [json!({ "user": round.message.text() })].into_iter().chain(steps)
            });
            let (notes, messages) = (request.rounds.iter().map(|round| &*round.notes), Value::from_iter(messages));
            json!({ "system": request.system, "summary": request.summary, "notes": Value::from_iter(notes), "messages": messages }).to_string()
        });
        span
    }

    fn model_ended(&self, span: &Span, result: &Result<Completion, ModelError>) {
        self.metrics
            .model_calls
            .get_or_create(&self.labels([("status", if result.is_ok() { "ok" } else { "failed" })]))
            .inc();
        let Ok(completion) = result else { return self.fail(span, "model_error") };
        self.show(span, "output", || shown(&completion.step).to_string());
        for (kind, count) in
            completion.usage.iter().flat_map(|usage| [("input", usage.input), ("output", usage.output)])
        {
            self.metrics.model_tokens.get_or_create(&self.labels([("kind", kind)])).inc_by(count);
            if self.traces {
                span.set_attribute(format!("gen_ai.usage.{kind}_tokens"), count.cast_signed());
            }
        }
    }

    fn call_started(&self, key: &ConversationKey, job: &Job) -> Span {
        if !self.traces {
            return Span::none();
        }
        let (span, input) = match job.action() {
            Action::Request { request, .. } => (self.step(Operation::InvokeAgent, job.target(), key), request),
            Action::Tool { tool, arguments } => (self.step(Operation::ExecuteTool, &tool, key), arguments.to_string()),
        };
        self.show(&span, "input", || input);
        span
    }

    fn call_ended(&self, span: &Span, job: &Job, result: &CallResult) {
        let status = match result.as_ref().map(|reply| reply.kind) {
            Ok(ReplyKind::Answer | ReplyKind::Question) => "ok",
            Ok(ReplyKind::Stopped) | Err(CallError::Unknown(_)) => "unknown",
            Ok(ReplyKind::Failure) | Err(_) => "failed",
        };
        self.metrics.calls.get_or_create(&self.labels([("target", job.target()), ("status", status)])).inc();
        self.show(span, "output", || {
            result.as_ref().map_or_else(ToString::to_string, |reply| reply.content.text().into_owned())
        });
        if status != "ok" {
            self.fail(span, status);
        }
        if let Err(error) = result {
            tracing::warn!(callee = job.target(), %error, "a call failed");
        }
    }
}
