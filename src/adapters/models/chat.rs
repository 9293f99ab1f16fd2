//! A request in OpenAI's chat completions format.

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    dialect::Quirk,
    request::{Body, Draft, Shown, arguments_of, name_of},
};
use crate::domain::{content::ToolCall, step::Step};

#[derive(Serialize)]
struct Content<'a> {
    messages: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

pub fn body(draft: Draft) -> serde_json::Result<Body> {
    let Draft { request, dialect, tuning, .. } = draft;
    let tools = request.tools.iter();
    let tools = tools.map(|tool| Tool::Function {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
    });
    let limit = if dialect.contains(&Quirk::RenamesMaxTokens) { "max_completion_tokens" } else { "max_tokens" };
    let without_reasoning = dialect.contains(&Quirk::ToolsNeedNoReasoning) && !request.tools.is_empty();
    let effort = if without_reasoning { Some("none") } else { tuning.reasoning_effort.as_deref() };
    let format = |schema| json!({ "response_format": { "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } } });
    let choices = [
        ("stream_options", Some(json!({ "stream_options": { "include_usage": true } }))),
        draft.temperature(),
        (limit, draft.max_tokens().map(|tokens| json!({ limit: tokens }))),
        ("reasoning_effort", effort.map(|effort| json!({ "reasoning_effort": effort }))),
        ("response_format", request.reply_schema.as_ref().map(format)),
    ];
    draft.assemble(Content { messages: messages(draft), tools: tools.collect() }, Value::Null, choices)
}

fn messages(draft: Draft) -> Vec<Value> {
    let mut messages = vec![json!({ "role": "system", "content": draft.request.system })];
    let provider = draft.to.provider();
    for (said, round) in draft.rounds() {
        messages.push(user(draft, said));
        for step in &round.steps {
            messages.push(assistant(draft, step, &provider));
            let mut pictures = Vec::new();
            for call in step.content.calls() {
                let (text, own) = draft.result(call);
                messages.push(json!({ "role": "tool", "tool_call_id": call.id, "content": text }));
                pictures.extend(own);
            }
            // A tool's message takes only text.
            if !pictures.is_empty() {
                messages
                    .push(user(draft, ("[The images of those results. The user did not send them.]".into(), pictures)));
            }
        }
    }
    messages
}

fn user(draft: Draft, (text, pictures): Shown) -> Value {
    if pictures.is_empty() {
        return json!({ "role": "user", "content": text });
    }
    let image = |picture| json!({ "type": "image_url", "image_url": { "url": draft.data_url(picture) } });
    let parts = [json!({ "type": "text", "text": text })].into_iter().chain(pictures.into_iter().map(image));
    json!({ "role": "user", "content": Value::from_iter(parts) })
}

fn assistant(draft: Draft, step: &Step, provider: &str) -> Value {
    let mut message = json!({ "role": "assistant", "content": step.text() });
    let is_own = step.content.reasoning().is_none_or(|reasoning| reasoning.may_go_to(provider));
    if let Some(first) = step.content.calls().next() {
        message["tool_calls"] = step.content.calls().map(|call| tool_call(call, is_own)).collect();
        if draft.dialect.contains(&Quirk::NeedsSignatures) && (first.extra.is_none() || !is_own) {
            message["tool_calls"][0]["extra_content"] =
                json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
        }
    }
    if draft.dialect.contains(&Quirk::NeedsReasoning) {
        message["reasoning_content"] = "".into();
    }
    if let Some(reasoning) = step.content.reasoning().filter(|reasoning| is_own && !reasoning.field.is_empty()) {
        message[&reasoning.field] = reasoning.text.as_str().into();
        if !reasoning.details.is_empty() {
            message["reasoning_details"] = reasoning.details.clone().into();
        }
    }
    message
}

fn tool_call(call: &ToolCall, is_own: bool) -> Value {
    let function = json!({ "name": name_of(call), "arguments": arguments_of(call).to_string() });
    let mut wire = json!({ "id": call.id, "type": "function", "function": function });
    if let Some(extra) = call.extra.as_ref().filter(|_| is_own) {
        wire["extra_content"] = extra.clone();
    }
    wire
}
