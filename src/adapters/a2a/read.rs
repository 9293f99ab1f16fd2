//! Reads either version, and forgives nulls, missing fields, integer enums and snake case.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};
use serde_json::Value;

use super::{
    adk,
    model::{Artifact, Event, Message, Part, STATES, State, Status, Task, TaskRef},
};

use crate::domain::file::{Link, RawFile};

/// By its camel-case name or the snake-case one. Null if absent.
pub fn field<'a>(value: &'a Value, name: &str) -> &'a Value {
    value.get(name).unwrap_or_else(|| {
        let is_same =
            |key: &str| key.bytes().filter(|byte| *byte != b'_').eq(name.bytes().map(|byte| byte.to_ascii_lowercase()));
        let snake = value.as_object().and_then(|fields| fields.iter().find(|(key, _)| is_same(key)));
        snake.map_or(&Value::Null, |(_, found)| found)
    })
}

/// 1.0 writes an absent string as an empty one.
pub fn text<'a>(value: &'a Value, name: &str) -> Option<&'a str> {
    field(value, name).as_str().filter(|text| !text.is_empty())
}

pub fn items<'a>(value: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    field(value, name).as_array().into_iter().flatten()
}

fn owned(value: &Value, name: &str) -> Option<String> {
    text(value, name).map(str::to_owned)
}

pub fn event(result: &Value) -> Option<Event> {
    let wrappers = [
        ("message", "message"),
        ("task", "task"),
        ("statusUpdate", "status-update"),
        ("artifactUpdate", "artifact-update"),
    ];
    let wrapped =
        || wrappers.into_iter().map(|(name, kind)| (kind, field(result, name))).find(|(_, body)| body.is_object());
    let (kind, body) = text(result, "kind").map(|kind| (kind, result)).or_else(wrapped).unwrap_or(("", result));
    let has = |name| !field(body, name).is_null();
    let of =
        |id| TaskRef { id: owned(body, id).unwrap_or_default(), context: owned(body, "contextId").unwrap_or_default() };
    Some(match kind {
        "message" | "" if has("parts") || kind == "message" => Event::Message(message(body)),
        "artifact-update" | "" if has("artifact") => Event::Artifact {
            of: of("taskId"),
            artifact: artifact(&body["artifact"]),
            append: body["append"] == true,
            is_last: *field(body, "lastChunk") == true,
        },
        "task" | "" if has("id") && has("status") => Event::Task(Task {
            of: of("id"),
            status: status(&body["status"]),
            artifacts: items(body, "artifacts").map(artifact).collect(),
            history: items(body, "history").map(message).collect(),
        }),
        "status-update" | "" if has("status") => Event::Status { of: of("taskId"), status: status(&body["status"]) },
        _ => return None,
    })
}

pub fn message(value: &Value) -> Message {
    let role = &value["role"];
    Message {
        id: owned(value, "messageId").unwrap_or_default(),
        from_user: role == "user" || role == "ROLE_USER" || role == 1,
        parts: message_parts(value),
        context: owned(value, "contextId"),
        task: owned(value, "taskId"),
        extensions: items(value, "extensions").filter_map(Value::as_str).map(str::to_owned).collect(),
    }
}

pub fn state(value: &Value) -> Option<State> {
    let mut states = STATES.into_iter().zip(0..);
    let named = states.find(|((_, old, new), number)| value == old || value == new || value == number);
    named
        .map(|((state, ..), _)| state)
        .or((value == "cancelled" || value == "TASK_STATE_CANCELLED").then_some(State::Canceled))
}

fn status(value: &Value) -> Status {
    Status {
        state: state(&value["state"]).unwrap_or_default(),
        message: value.get("message").filter(|message| message.is_object()).map(message),
        at: text(value, "timestamp").and_then(|at| at.parse().ok()),
    }
}

fn artifact(value: &Value) -> Artifact {
    Artifact {
        id: owned(value, "artifactId").unwrap_or_default(),
        parts: items(value, "parts").filter_map(part).collect(),
    }
}

/// Google ADK marks its user's own words when it sends a transcript with them.
fn message_parts(message: &Value) -> Vec<Part> {
    let is_own = |value: &Value| value["metadata"]["is_user_input"] == true;
    let has_marks = items(message, "parts").any(is_own);
    let read = |value| match part(value)? {
        Part::Text(text) if has_marks && !is_own(value) => Some(Part::Background(text)),
        part => Some(part),
    };
    items(message, "parts").filter_map(read).collect()
}

fn part(value: &Value) -> Option<Part> {
    if value["metadata"]["adk_thought"] == true {
        return None;
    }
    if let Some(kind @ (adk::CALL | adk::RESPONSE)) = value["metadata"]["adk_type"].as_str() {
        return Some(Part::Adk { kind: kind.into(), data: with_whole_numbers(value["data"].clone()) });
    }
    if let Some(text) = value["text"].as_str() {
        return Some(Part::Text(text.to_owned()));
    }
    if !value["data"].is_null() {
        return Some(Part::Data(with_whole_numbers(value["data"].clone())));
    }
    let (file, [name, media_type, url, bytes]) = match value["file"].is_object() {
        true => (&value["file"], ["name", "mimeType", "uri", "bytes"]),
        false => (value, ["filename", "mediaType", "url", "raw"]),
    };
    let (name, media_type) = (owned(file, name).unwrap_or_default(), owned(file, media_type));
    // Protobuf's JSON allows either alphabet, with or without padding.
    let decode = |text: &str| {
        let text = text.trim_end().trim_end_matches('=');
        BASE64_STANDARD_NO_PAD
            .decode(text)
            .or_else(|_| {
                BASE64_URL_SAFE_NO_PAD.decode(text.replace('+', "-").replace('/', "_").replace(['\r', '\n'], ""))
            })
            .ok()
    };
    match (file[bytes].as_str().map(decode), file[url].as_str()) {
        (Some(Some(bytes)), _) => {
            Some(Part::File(RawFile { name, media_type: media_type.unwrap_or_default(), bytes: bytes.into() }))
        }
        (None, None) => None,
        (_, url) => Some(Part::Link(Link { name, media_type, url: url.unwrap_or_default().into() })),
    }
}

/// Protobuf turns 42 into 42.0.
fn with_whole_numbers(value: Value) -> Value {
    match value {
        Value::Number(number) => {
            match number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15) {
                Some(whole) => (whole as i64).into(),
                None => number.into(),
            }
        }
        Value::Array(items) => items.into_iter().map(with_whole_numbers).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, with_whole_numbers(value))).collect(),
        other => other,
    }
}
