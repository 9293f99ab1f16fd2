//! OpenAI's Responses API, used with nothing stored at the provider.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    assembly::Assembly,
    failure,
    request::{Body, Draft, Shown, arguments_text, name_of},
};
use crate::domain::{model::ModelError, step::Usage, text::clip};

const LONGEST_CALL_ID: usize = 64;

pub fn body(draft: Draft) -> serde_json::Result<Body> {
    let Draft { request, tuning, .. } = draft;
    let mut content = json!({ "instructions": request.system, "input": input(draft) });
    if !request.tools.is_empty() {
        // Left to itself, this API makes every argument required.
        let tools = request.tools.iter().map(|tool| {
            json!({ "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false })
        });
        content["tools"] = tools.collect();
    }
    let format = |schema| json!({ "text": { "format": { "type": "json_schema", "name": "reply", "schema": schema, "strict": false } } });
    let choices = [
        ("include", Some(json!({ "include": ["reasoning.encrypted_content"] }))),
        draft.temperature(),
        ("max_tokens", draft.max_tokens().map(|tokens| json!({ "max_output_tokens": tokens }))),
        (
            "reasoning_effort",
            tuning.reasoning_effort.as_ref().map(|effort| json!({ "reasoning": { "effort": effort } })),
        ),
        ("response_format", request.reply_schema.as_ref().map(format)),
    ];
    draft.assemble(content, json!({ "store": false }), choices)
}

fn input(draft: Draft) -> Vec<Value> {
    let (mut items, mut sent) = (Vec::new(), HashSet::new());
    for (said, round) in draft.rounds() {
        items.push(json!({ "role": "user", "content": content(draft, said) }));
        for step in &round.steps {
            // An approved call repeats the reasoning of its step, and an item may not come twice.
            items.extend(draft.own_blocks(step).iter().filter(|item| sent.insert(item["id"].as_str())).cloned());
            if !step.text().is_empty() {
                let phase = if step.is_answer() { "final_answer" } else { "commentary" };
                items.push(json!({ "type": "message", "role": "assistant", "content": step.text(), "phase": phase }));
            }
            let calls = || step.content.calls().map(|call| (clip(&call.id, LONGEST_CALL_ID), call));
            items.extend(calls().map(|(id, call)| {
                json!({ "type": "function_call", "call_id": id, "name": name_of(call), "arguments": arguments_text(call) })
            }));
            items.extend(calls().map(|(id, call)| {
                json!({ "type": "function_call_output", "call_id": id, "output": content(draft, draft.result(call)) })
            }));
        }
    }
    items
}

fn content(draft: Draft, (text, pictures): Shown) -> Value {
    if pictures.is_empty() {
        return text.into();
    }
    let image = |picture| json!({ "type": "input_image", "image_url": draft.data_url(picture), "detail": "auto" });
    [json!({ "type": "input_text", "text": text })].into_iter().chain(pictures.into_iter().map(image)).collect()
}

/// Takes one event, or a whole reply.
pub fn read(assembly: &mut Assembly, event: &Value) -> Result<(), ModelError> {
    match event["type"].as_str().unwrap_or_default() {
        "response.output_text.delta" | "response.refusal.delta" => assembly.write_parts(&event["delta"]),
        "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => assembly.think(&event["delta"]),
        "response.function_call_arguments.delta" => assembly.count(&event["delta"]),
        "response.output_item.done" => take_item(assembly, &event["item"]),
        "response.completed" | "response.incomplete" | "response.failed" => return end(assembly, &event["response"]),
        "" if event["object"] == "response" => return end(assembly, event),
        _ => {}
    }
    Ok(())
}

fn take_item(assembly: &mut Assembly, item: &Value) {
    match item["type"].as_str() {
        Some("function_call") => {
            // A call that was cut off has arguments that cannot be read, so it is never run.
            let arguments = if item["status"] == "incomplete" { &json!("{") } else { &item["arguments"] };
            assembly.open_call(&item["call_id"], &item["name"]);
            assembly.add_arguments(arguments);
        }
        // The provider keeps nothing, so a bare id could not be looked up.
        Some("reasoning") if item["encrypted_content"].is_string() || item["content"][0].is_object() => {
            let mut kept = item.clone();
            kept.as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|name, value| name != "status" && !value.is_null()));
            assembly.keep_block(kept);
        }
        _ => {}
    }
}

fn end(assembly: &mut Assembly, response: &Value) -> Result<(), ModelError> {
    if response["status"] == "failed" {
        return Err(failure::in_stream(&json!({ "error": response["error"] }).to_string()));
    }
    // What came in no event of its own.
    let (lacks_text, lacks_calls) = (!assembly.has_text, !assembly.has_calls());
    let lacks_blocks = assembly.last_block().is_none();
    for item in response["output"].as_array().into_iter().flatten() {
        match item["type"].as_str() {
            Some("message") if lacks_text => assembly.write_parts(&item["content"]),
            Some("function_call") if lacks_calls => take_item(assembly, item),
            Some("reasoning") if lacks_blocks => take_item(assembly, item),
            _ => {}
        }
    }
    let count = |path| response.pointer(path).and_then(Value::as_u64).unwrap_or(0);
    assembly.usage = response["usage"].is_object().then(|| Usage {
        input: count("/usage/input_tokens"),
        cached: count("/usage/input_tokens_details/cached_tokens"),
        output: count("/usage/output_tokens"),
        ..Usage::default()
    });
    let usual = if response["status"] == "incomplete" { "length" } else { "completed" };
    let reason = response["incomplete_details"]["reason"].as_str().unwrap_or(usual);
    (assembly.finish_reason, assembly.is_done) = (Some(reason.into()), true);
    Ok(())
}
