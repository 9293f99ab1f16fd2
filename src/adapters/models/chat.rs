//! A request in OpenAI's chat completions format.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    dialect::Quirk,
    request::{Body, Draft, Shown, arguments_text, name_of},
};
use crate::domain::{content::ToolCall, step::Step};

#[derive(Serialize)]
struct Content<'a> {
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

/// These borrow from the conversation, since every request holds all of it.
#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Value,
    },
    Assistant {
        content: Cow<'a, str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        /// Under the names that the provider gave it.
        #[serde(flatten)]
        reasoning: BTreeMap<&'a str, Value>,
    },
    Tool {
        tool_call_id: &'a str,
        content: String,
    },
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    r#type: &'static str,
    function: Function,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Function {
    name: String,
    arguments: String,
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

fn messages(draft: Draft<'_>) -> Vec<Message<'_>> {
    let mut messages = vec![Message::System { content: &draft.request.system }];
    let provider = draft.to.provider();
    for (said, round) in draft.rounds() {
        messages.push(user(draft, said));
        for step in &round.steps {
            messages.push(assistant(draft, step, &provider));
            let mut pictures = Vec::new();
            for call in step.content.calls() {
                let (text, own) = draft.result(call);
                messages.push(Message::Tool { tool_call_id: &call.id, content: text });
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

fn user(draft: Draft, (text, pictures): Shown) -> Message<'static> {
    if pictures.is_empty() {
        return Message::User { content: text.into() };
    }
    let image = |picture| json!({ "type": "image_url", "image_url": { "url": draft.data_url(picture) } });
    let parts = [json!({ "type": "text", "text": text })].into_iter().chain(pictures.into_iter().map(image));
    Message::User { content: parts.collect() }
}

fn assistant<'a>(draft: Draft, step: &'a Step, provider: &str) -> Message<'a> {
    let is_own = step.content.reasoning().is_none_or(|reasoning| reasoning.may_go_to(provider));
    let mut tool_calls: Vec<_> = step.content.calls().map(|call| tool_call(call, is_own)).collect();
    if let Some(first) = tool_calls.first_mut().filter(|_| draft.dialect.contains(&Quirk::NeedsSignatures)) {
        let skip = || Cow::Owned(json!({ "google": { "thought_signature": "skip_thought_signature_validator" } }));
        first.extra_content.get_or_insert_with(skip);
    }
    let mut reasoning = BTreeMap::new();
    if draft.dialect.contains(&Quirk::NeedsReasoning) {
        reasoning.insert("reasoning_content", "".into());
    }
    if let Some(own) = step.content.reasoning().filter(|reasoning| is_own && !reasoning.field.is_empty()) {
        reasoning.insert(&own.field, own.text.as_str().into());
        if !own.details.is_empty() {
            reasoning.insert("reasoning_details", own.details.clone().into());
        }
    }
    Message::Assistant { content: step.text(), tool_calls, reasoning }
}

fn tool_call(call: &ToolCall, is_own: bool) -> Call<'_> {
    let function = Function { name: name_of(call), arguments: arguments_text(call) };
    let extra_content = call.extra.as_ref().filter(|_| is_own).map(Cow::Borrowed);
    Call { id: &call.id, r#type: "function", function, extra_content }
}
