//! A model request in the chat completions format.

use serde::Serialize;
use serde_json::{Value, json};

use super::Sampling;
use crate::domain::{
    history::{Message, Step, ToolCall},
    model::{ModelRequest, Purpose},
};

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    messages: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    stream: bool,
    stream_options: Value,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

pub fn body<'a>(model: &'a str, sampling: Sampling, request: &'a ModelRequest) -> Body<'a> {
    let mut messages = vec![json!({ "role": "system", "content": request.system })];
    // Many chat templates insist that roles alternate, so the summary shares the first user message.
    let mut summary =
        request.summary.as_ref().map(|summary| format!("Summary of the conversation so far:\n{summary}\n\n---\n\n"));
    for message in &request.history {
        match message {
            Message::User(text) => {
                messages.push(json!({ "role": "user", "content": summary.take().unwrap_or_default() + text }))
            }
            Message::Assistant(step) => {
                messages.push(assistant(step));
                messages.extend(
                    step.calls
                        .iter()
                        .map(|call| json!({ "role": "tool", "tool_call_id": call.id, "content": call.result })),
                );
            }
        }
    }
    let tools = match &request.purpose {
        Purpose::Converse(situation) => {
            let offered = situation.catalog.offered();
            offered
                .map(|tool| Tool::Function {
                    name: &tool.name,
                    description: &tool.description,
                    parameters: &tool.parameters,
                })
                .collect()
        }
        Purpose::Summarise | Purpose::Extract => Vec::new(),
    };
    let Sampling { temperature, max_tokens } = sampling;
    Body {
        model,
        messages,
        tools,
        temperature,
        max_tokens,
        stream: true,
        stream_options: json!({ "include_usage": true }),
    }
}

fn assistant(step: &Step) -> Value {
    let mut message = json!({ "role": "assistant", "content": step.text });
    if !step.calls.is_empty() {
        message["tool_calls"] = step.calls.iter().map(tool_call).collect();
    }
    if let Some(reasoning) = &step.reasoning {
        message[&reasoning.field] = reasoning.text.as_str().into();
    }
    message
}

fn tool_call(call: &ToolCall) -> Value {
    // Servers answer 500 to a history that holds broken JSON, and 400 to an odd name.
    let arguments = call.arguments.as_ref().map_or_else(|| "{}".to_owned(), Value::to_string);
    let name = Some(crate::domain::catalog::tool_name(&call.name)).filter(|name| !name.is_empty());
    let function = json!({ "name": name.as_deref().unwrap_or("unnamed"), "arguments": arguments });
    let mut wire = json!({ "id": call.id, "type": "function", "function": function });
    if let Some(extra) = &call.extra {
        wire["extra_content"] = extra.clone();
    }
    wire
}
