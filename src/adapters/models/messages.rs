//! Anthropic's Messages API.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    assembly::Assembly,
    request::{Body, Draft, Shown, arguments_of, name_of},
};
use crate::domain::{content::ToolCall, step::Usage, thread::sha256_hex};

/// The API has no default.
const USUAL_MAX_TOKENS: u32 = 8_192;

pub fn body(draft: Draft) -> serde_json::Result<Body> {
    let Draft { request, tuning, .. } = draft;
    let mut content = json!({});
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        content["tools"] = tools
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }))
            .collect();
    }
    // This mark also caches the tools, which come before it.
    if let Some(mut system) = text(&request.system) {
        mark_for_cache(&mut system);
        content["system"] = json!([system]);
    }
    content["messages"] = messages(draft).into();
    let effort = tuning.reasoning_effort.as_deref().filter(|effort| *effort != "none");
    let format = |schema| json!({ "output_config": { "format": { "type": "json_schema", "schema": schema } } });
    let choices = [
        draft.temperature(),
        (
            "reasoning_effort",
            effort.map(|effort| json!({ "thinking": { "type": "adaptive" }, "output_config": { "effort": effort } })),
        ),
        ("response_format", request.reply_schema.as_ref().map(format)),
    ];
    draft.assemble(content, json!({ "max_tokens": draft.sampling.max_tokens.unwrap_or(USUAL_MAX_TOKENS) }), choices)
}

fn messages(draft: Draft) -> Vec<Value> {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut sent = HashSet::new();
    let mut add = |role, blocks: Vec<Value>, is_cached: bool| {
        match messages.last_mut() {
            _ if blocks.is_empty() => {}
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ => messages.push((role, blocks)),
        }
        messages.last_mut().and_then(|(_, blocks)| blocks.last_mut()).filter(|_| is_cached).map(mark_for_cache);
    };
    for (place, (said, round)) in draft.rounds().enumerate() {
        add("user", blocks(draft, said), false);
        for step in &round.steps {
            let uses = step.content.calls().map(|call| {
                json!({ "type": "tool_use", "id": id_of(call), "name": name_of(call), "input": arguments_of(call) })
            });
            let said: Vec<_> = text(&step.text()).into_iter().chain(uses).collect();
            // An approved call repeats the reasoning of its step, and a block is signed for its first place.
            let is_new = |block: &&Value| !said.is_empty() && sent.insert(block.to_string());
            let thoughts = draft.own_blocks(step).iter().filter(is_new).cloned().collect();
            add("assistant", [thoughts, said].concat(), false);
            add("user", step.content.calls().map(|call| result(draft, call)).collect(), false);
        }
        // The next call shares all of this request. The next turn may word the last round's notes otherwise.
        add("user", Vec::new(), place + 2 >= draft.request.rounds.len());
    }
    messages.into_iter().map(|(role, content)| json!({ "role": role, "content": content })).collect()
}

fn mark_for_cache(block: &mut Value) {
    block["cache_control"] = json!({ "type": "ephemeral" });
}

/// A blank block is refused.
fn text(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }))
}

fn blocks(draft: Draft, (said, pictures): Shown) -> Vec<Value> {
    let images = pictures.into_iter().map(|picture| {
        json!({ "type": "image", "source": { "type": "base64", "media_type": picture.media_type(), "data": draft.base64(picture) } })
    });
    text(&said).into_iter().chain(images).collect()
}

fn result(draft: Draft, call: &ToolCall) -> Value {
    json!({ "type": "tool_result", "tool_use_id": id_of(call), "content": blocks(draft, draft.result(call)) })
}

/// Another provider's id may hold characters that this one refuses.
fn id_of(call: &ToolCall) -> String {
    let is_taken = call.id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_taken { call.id.clone() } else { sha256_hex(&call.id)[..24].to_owned() }
}

/// Takes one event, or a whole reply.
pub fn read(assembly: &mut Assembly, event: &Value) {
    let delta = &event["delta"];
    match (event["type"].as_str().unwrap_or_default(), delta["type"].as_str().unwrap_or_default()) {
        ("message_start", _) => count(assembly, &event["message"]["usage"]),
        ("content_block_start", _) => open_block(assembly, &event["content_block"]),
        (_, "text_delta") => assembly.write_parts(&delta["text"]),
        (_, "input_json_delta") => assembly.add_arguments(&delta["partial_json"]),
        (_, "thinking_delta") => {
            assembly.think(&delta["thinking"]);
            extend_block(assembly, "thinking", delta);
        }
        (_, "signature_delta") => {
            assembly.count(&delta["signature"]);
            extend_block(assembly, "signature", delta);
        }
        ("message_delta", _) => end(assembly, delta, &event["usage"]),
        ("message_stop", _) => assembly.is_done = true,
        ("message", _) => {
            event["content"].as_array().into_iter().flatten().for_each(|block| open_block(assembly, block));
            end(assembly, event, &event["usage"]);
        }
        _ => {}
    }
}

fn open_block(assembly: &mut Assembly, block: &Value) {
    let field = |name: &str| block[name].as_str().unwrap_or_default();
    match field("type") {
        "text" => assembly.write_parts(&block["text"]),
        "thinking" => {
            assembly.think(&block["thinking"]);
            assembly.keep_block(
                json!({ "type": "thinking", "thinking": field("thinking"), "signature": field("signature") }),
            );
        }
        "redacted_thinking" => assembly.keep_block(json!({ "type": "redacted_thinking", "data": field("data") })),
        "tool_use" => {
            assembly.open_call(&block["id"], &block["name"]);
            // In a stream it is empty, and the real one follows in pieces.
            if block["input"].as_object().is_some_and(|input| !input.is_empty()) {
                assembly.add_arguments(&block["input"]);
            }
        }
        _ => {}
    }
}

fn extend_block(assembly: &mut Assembly, field: &str, delta: &Value) {
    if let Some(Value::String(text)) = assembly.last_block().and_then(|block| block.get_mut(field)) {
        text.push_str(delta[field].as_str().unwrap_or_default());
    }
}

fn end(assembly: &mut Assembly, stop: &Value, usage: &Value) {
    count(assembly, usage);
    assembly.finish_reason = stop["stop_reason"].as_str().map(Into::into).or(assembly.finish_reason.take());
}

/// Each count is the total so far, and `input_tokens` leaves out what the cache read or took.
fn count(assembly: &mut Assembly, usage: &Value) {
    let (known, or) = (assembly.usage.unwrap_or_default(), |name: &str, known| usage[name].as_u64().unwrap_or(known));
    let (cached, stored) =
        (or("cache_read_input_tokens", known.cached), or("cache_creation_input_tokens", known.stored));
    let fresh = or("input_tokens", known.input.saturating_sub(known.cached.saturating_add(known.stored)));
    let input = fresh.saturating_add(cached).saturating_add(stored);
    if usage.is_object() {
        assembly.usage = Some(Usage { input, cached, stored, output: or("output_tokens", known.output) });
    }
}
