//! A model request in the chat completions format.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    dialect::{Dialect, Quirk},
    endpoint::ModelEndpoint,
};
use crate::domain::{
    catalog::{ToolSpec, tool_name},
    content::ToolCall,
    file::Picture,
    markers::{marked, unseen},
    model::ModelRequest,
    step::Step,
};

#[derive(Debug, Clone, Copy, Default)]
pub struct Sampling {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
}

/// What the operator wants in every request.
#[derive(Debug, Clone, Default)]
pub struct Tuning {
    pub reasoning_effort: Option<String>,
    /// A null removes its field.
    pub extra_body: Map<String, Value>,
}

#[derive(Serialize)]
pub struct Body {
    messages: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_functions")]
    pub tools: Vec<Arc<ToolSpec>>,
    #[serde(flatten)]
    pub parameters: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

fn as_functions<S: serde::Serializer>(tools: &[Arc<ToolSpec>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(tools.iter().map(|tool| Tool::Function {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
    }))
}

pub fn body(
    to: &ModelEndpoint,
    sampling: Sampling,
    tuning: &Tuning,
    dialect: &Dialect,
    request: &ModelRequest,
) -> Body {
    let tools = request.tools.clone();
    let is_renamed = dialect.contains(&Quirk::RenamesMaxTokens);
    let without_reasoning = dialect.contains(&Quirk::ToolsNeedNoReasoning) && !tools.is_empty();
    let schema = |schema| json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } });
    let wanted = [
        ("model", json!(to.model)),
        ("stream", json!(true)),
        ("stream_options", json!({ "include_usage": true })),
        ("temperature", json!(sampling.temperature)),
        // Some servers count the room for the reply against the context.
        (
            if is_renamed { "max_completion_tokens" } else { "max_tokens" },
            json!(sampling.max_tokens.filter(|_| !request.is_reduced)),
        ),
        ("reasoning_effort", if without_reasoning { json!("none") } else { json!(tuning.reasoning_effort) }),
        ("response_format", json!(request.reply_schema.as_ref().map(schema))),
    ];
    let taken = wanted.into_iter().filter(|(name, value)| !value.is_null() && !dialect.contains(&Quirk::Refuses(name)));
    let mut parameters = taken.map(|(name, value)| (name.to_owned(), value)).collect();
    merge(&mut parameters, &tuning.extra_body);
    Body { messages: messages(request, &to.provider(), dialect), tools, parameters }
}

/// As a JSON merge patch (RFC 7396) does.
fn merge(fields: &mut Map<String, Value>, patch: &Map<String, Value>) {
    for (name, value) in patch {
        match (fields.get_mut(name), value) {
            (_, Value::Null) => drop(fields.shift_remove(name)),
            (Some(Value::Object(inner)), Value::Object(patch)) => merge(inner, patch),
            _ => drop(fields.insert(name.clone(), value.clone())),
        }
    }
}

fn messages(request: &ModelRequest, provider: &str, dialect: &Dialect) -> Vec<Value> {
    let mut messages = vec![json!({ "role": "system", "content": request.system })];
    // Many chat templates insist that roles alternate, so the summary shares the first user message.
    let mut summary =
        request.summary.as_ref().map(|text| format!("Summary of the conversation so far:\n{text}\n\n---\n\n"));
    for round in &request.rounds {
        let gap = if round.notes.is_empty() { "" } else { "\n\n" };
        let content = format!("{}{}{gap}{}", summary.take().unwrap_or_default(), round.message.text(), round.notes);
        let sees = !dialect.contains(&Quirk::TakesNoImages);
        messages.push(user(content, round.message.pictures().collect(), sees));
        for step in &round.steps {
            messages.push(assistant(step, provider, dialect));
            let mut pictures = Vec::new();
            for call in step.content.calls() {
                let own: Vec<_> = call.result.iter().flat_map(|result| result.content.pictures()).collect();
                let content =
                    call.result.as_ref().map(|result| marked(result) + &unseen(if sees { &[] } else { &own }));
                messages.push(json!({ "role": "tool", "tool_call_id": call.id, "content": content }));
                pictures.extend(own.into_iter().filter(|_| sees));
            }
            // A tool's message takes only text.
            if !pictures.is_empty() {
                messages.push(user(
                    "[The images of those results. The user did not send them.]".into(),
                    pictures,
                    true,
                ));
            }
        }
    }
    messages
}

fn user(text: String, pictures: Vec<&Picture>, sees: bool) -> Value {
    if pictures.is_empty() || !sees {
        return json!({ "role": "user", "content": text + &unseen(&pictures) });
    }
    let image = |picture: &Picture| {
        let url = format!("data:{};base64,{}", picture.media_type(), BASE64_STANDARD.encode(&picture.bytes));
        json!({ "type": "image_url", "image_url": { "url": url } })
    };
    let parts = [json!({ "type": "text", "text": text })].into_iter().chain(pictures.into_iter().map(image));
    json!({ "role": "user", "content": Value::from_iter(parts) })
}

fn assistant(step: &Step, provider: &str, dialect: &Dialect) -> Value {
    let mut message = json!({ "role": "assistant", "content": step.text() });
    if let Some(first) = step.content.calls().next() {
        message["tool_calls"] = step.content.calls().map(tool_call).collect();
        if dialect.contains(&Quirk::NeedsSignatures) && first.extra.is_none() {
            message["tool_calls"][0]["extra_content"] =
                json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
        }
    }
    if dialect.contains(&Quirk::NeedsReasoning) {
        message["reasoning_content"] = "".into();
    }
    if let Some(reasoning) = step.content.reasoning().filter(|reasoning| reasoning.may_go_to(provider)) {
        message[&reasoning.field] = reasoning.text.as_str().into();
        if !reasoning.details.is_empty() {
            message["reasoning_details"] = reasoning.details.clone().into();
        }
    }
    message
}

fn tool_call(call: &ToolCall) -> Value {
    // Servers answer 500 to a history that holds broken JSON, and 400 to an odd name.
    let arguments = call.arguments.as_ref().map_or_else(|| "{}".to_owned(), Value::to_string);
    let name = Some(tool_name(&call.name)).filter(|name| !name.is_empty());
    let function = json!({ "name": name.as_deref().unwrap_or("unnamed"), "arguments": arguments });
    let mut wire = json!({ "id": call.id, "type": "function", "function": function });
    if let Some(extra) = &call.extra {
        wire["extra_content"] = extra.clone();
    }
    wire
}
