//! Format 1 to format 2. It works on JSON alone, so that no later change of a type can alter it.

use serde_json::{Value, json};

use super::Kind;
use crate::domain::{
    content::{Callee, Status, ToolResult},
    language::Language,
    markers::*,
};

pub fn convert(kind: Kind, value: &mut Value) {
    match kind {
        Kind::Ticket => ticket(value),
        Kind::Events => each(Some(value), event),
    }
}

fn each(list: Option<&mut Value>, change: impl FnMut(&mut Value)) {
    list.and_then(Value::as_array_mut).into_iter().flatten().for_each(change);
}

/// Damaged JSON is left for the reader to refuse.
fn at(value: &mut Value, pointer: &str, change: impl FnOnce(&mut Value)) {
    value.pointer_mut(pointer).filter(|found| !found.is_null()).map(change);
}

fn rename(value: &mut Value, from: &str, to: &str) {
    if let Some(fields) = value.as_object_mut()
        && let Some(moved) = fields.remove(from)
    {
        fields.insert(to.to_owned(), moved);
    }
}

fn parts(text: &Value) -> Vec<Value> {
    if text == "" { Vec::new() } else { vec![json!({ "text": text })] }
}

fn ticket(ticket: &mut Value) {
    let language = ticket.pointer("/request/input/message").and_then(Value::as_str).and_then(Language::detect);
    if let Some(request) = ticket.get_mut("request").and_then(Value::as_object_mut) {
        request.insert("language".into(), json!(language));
    }
    at(ticket, "/request/input/message", |message| *message = parts(message).into());
}

fn event(event: &mut Value) {
    at(event, "/started", ticket);
    at(event, "/replied", step);
    at(event, "/sent/risk", risk);
    at(event, "/snapshot", conversation);
    at(event, "/finished/outcome", |outcome| {
        let text = outcome["text"].as_str().unwrap_or_default();
        // An answer may quote a marker. Only that of a question went with the status `ok`.
        let is_plain = outcome["status"] == "ok" && !text.starts_with(INPUT_REQUIRED);
        let mut result = if is_plain { ToolResult::new(Status::Ok, text) } else { result_from_markers(text) };
        if outcome["status"] == "failed" && result.status == Status::Unknown {
            result = ToolResult::new(Status::Failed, text.trim_start_matches(TOOL_ERROR));
        }
        rename(outcome, "text", "result");
        at(outcome, "/result", |text| *text = json!(result));
    });
}

fn risk(risk: &mut Value) {
    if risk == "gated" {
        *risk = "asks_first".into();
    }
}

fn step(step: &mut Value) {
    each(step.get_mut("calls"), |call| {
        at(call, "/result", |text| *text = json!(result_from_markers(text.as_str().unwrap_or_default())));
    });
    let reasoning = step.get("reasoning").map(|reasoning| json!({ "reasoning": reasoning }));
    let calls = step["calls"].as_array().into_iter().flatten().map(|call| json!({ "call": call }));
    let content = Value::from_iter(reasoning.into_iter().chain(parts(&step["text"])).chain(calls));
    *step = json!({ "content": content, "finish": "complete" });
}

fn conversation(state: &mut Value) {
    rename(state, "doubted", "uncertain_targets");
    rename(state, "untold", "unreported_receipts");
    rename(state, "history", "exchanges");
    at(state, "/open/ticket", ticket);
    each(state.pointer_mut("/open/calls"), |call| at(call, "/sent/0", risk));
    each(state.get_mut("unsettled"), |numbered| at(numbered, "/1/sent/0", risk));
    at(state, "/exchanges", |history| {
        let mut exchanges: Vec<(Value, Vec<Value>)> = Vec::new();
        each(Some(&mut *history), |message| match (message.get("user"), exchanges.last_mut()) {
            (None, Some((_, steps))) => {
                at(message, "/assistant", step);
                steps.push(message["assistant"].clone());
            }
            (text, _) => exchanges.push((json!({ "message": parts(text.unwrap_or(&Value::Null)) }), Vec::new())),
        });
        *history = exchanges.into_iter().map(|(said, steps)| json!({ "said": said, "steps": steps })).collect();
    });
}

/// Format 1 and the Python samples kept a result as the text that the model read. `marked` gives it back.
pub fn result_from_markers(text: &str) -> ToolResult {
    let result = |status, text: &str| ToolResult::new(status, if text == NO_TEXT { "" } else { text });
    let denied =
        || text.strip_prefix(DENIED_BY_POLICY)?.strip_suffix(NOT_ALLOWED)?.strip_prefix('\'')?.strip_suffix('\'');
    if let Some(name) = denied() {
        return result(Status::Denied, "").about(Callee::Tool(name.into()));
    }
    if let Some(question) = text.strip_prefix(INPUT_REQUIRED) {
        return result(Status::Question, question);
    }
    if let Some(note) = text.strip_prefix(AWAITING_APPROVAL) {
        // The text does not say which agent.
        let from_agent = |said| result(Status::Awaiting, said).about(Callee::Agent(String::new()));
        return note.strip_prefix(AGENT_WAITS).map_or_else(|| result(Status::Awaiting, note), from_agent);
    }
    // A later receipt was written after it, which says what happened.
    if text.contains(&format!("{OUTCOME_UNKNOWN}\n")) {
        return result(Status::Ok, text);
    }
    let Some(failure) = text.strip_prefix(TOOL_ERROR) else { return result(Status::Ok, text) };
    let (status, failure) =
        failure.strip_suffix(OUTCOME_UNKNOWN).map_or((Status::Failed, failure), |why| (Status::Unknown, why));
    match failure.split_once("' failed: ").and_then(|(who, why)| Some((who.split_once(" '")?, why))) {
        Some((("tool", name), why)) => result(status, why).about(Callee::Tool(name.into())),
        Some((("agent", name), why)) => result(status, why).about(Callee::Agent(name.into())),
        _ => result(status, failure),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters::stored::read_events;

    #[test]
    fn every_result_of_format_1_keeps_its_text_and_gains_its_status() {
        let unknown =
            "TOOL_ERROR: agent 'spa' failed: timeout. OUTCOME_UNKNOWN: the request may have been carried out.";
        let denied = "DENIED_BY_POLICY: 'pay' is not allowed. Tell the user; do not retry or work around it.";
        let relayed = "AWAITING_APPROVAL: Not done yet. The system is asking the user to confirm; do not ask again. \
            The agent said:\nA table for 2";
        for (text, status, words) in [
            ("XSEA 43", Status::Ok, "XSEA 43"),
            ("(no text)", Status::Ok, ""),
            ("INPUT_REQUIRED: When?", Status::Question, "When?"),
            ("AWAITING_APPROVAL: not sent yet.", Status::Awaiting, "not sent yet."),
            (relayed, Status::Awaiting, "A table for 2"),
            (denied, Status::Denied, ""),
            ("TOOL_ERROR: tool 'book' failed: full", Status::Failed, "full"),
            ("TOOL_ERROR: there is no tool named 'x'.", Status::Failed, "there is no tool named 'x'."),
            (unknown, Status::Unknown, "timeout"),
        ] {
            let result = result_from_markers(text);
            assert_eq!((result.status, &*result.content.text(), &*marked(&result)), (status, words, text));
        }
    }

    #[test]
    fn damaged_events_are_refused_and_nothing_panics() {
        for json in [r#"[{"replied":7}]"#, r#"[{"finished":{"outcome":[]}}]"#, r#"[{"snapshot":{"history":[1]}}]"#, "7"]
        {
            assert!(read_events(1, json).is_err(), "{json}");
        }
    }
}
