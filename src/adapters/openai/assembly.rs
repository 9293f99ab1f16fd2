//! Builds one reply from a model's chunks, forgiving the ways in which servers depart from the format.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::thinking::Answer;
use crate::domain::{
    history::{Reasoning, Step, ToolCall},
    model::{Completion, ModelError, Usage},
    text::one_line,
};

const MOST_CALLS: usize = 128;
/// Of text, reasoning and arguments together.
const LARGEST_REPLY: usize = 1 << 20;
const LONGEST_CALL_ID: usize = 128;
const OVERFLOW: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size",
    "context_window_exceeded",
    "maximum context length",
    "exceeds the available context size",
    "context size has been exceeded",
    "prompt is too long",
];

pub fn is_overflow(error: &str) -> bool {
    let error = error.to_lowercase();
    OVERFLOW.iter().any(|wording| error.contains(wording))
}

/// Rare fields are boxed, because a chunk is built and moved for every token.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    /// A server that ignores `stream` sends the whole `message`.
    #[serde(borrow)]
    message: Option<Box<Delta<'a>>>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<Text<'a>>,
    reasoning_content: Option<Box<Value>>,
    reasoning: Option<Box<Value>>,
    tool_calls: Option<Vec<CallDelta>>,
}

/// serde borrows a `Cow` only where it is a whole field.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    arguments: Option<Value>,
}

#[derive(Default)]
struct PartialCall {
    index: u64,
    call: ToolCall,
    arguments: String,
}

#[derive(Default)]
pub struct Assembly {
    pub answer: Answer,
    reasoning: Option<Reasoning>,
    calls: Vec<PartialCall>,
    usage: Option<Usage>,
    finish_reason: Option<String>,
    bytes: usize,
    pub is_done: bool,
}

impl Assembly {
    /// Takes one server-sent event, or a whole JSON reply.
    pub fn read(&mut self, event: Option<&str>, data: &str) -> Result<(), ModelError> {
        let data = data.trim();
        if event == Some("error") {
            return Err(failure(data));
        }
        self.is_done |= data == "[DONE]";
        if self.is_done || data.is_empty() || data.starts_with(':') || matches!(event, Some("ping" | "keepalive")) {
            return Ok(());
        }
        let chunk: Chunk = serde_json::from_str(data)
            .map_err(|error| ModelError::Failed(format!("an unreadable chunk: {:?}", error.classify())))?;
        if let Some(error) = chunk.error {
            return Err(failure(&error.to_string()));
        }
        if let Some(usage) = chunk.usage {
            let count = |name: &str| usage[name].as_u64().unwrap_or(0);
            self.usage = Some(Usage { input: count("prompt_tokens"), output: count("completion_tokens") });
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        self.finish_reason = choice.finish_reason.filter(|reason| !reason.is_empty()).or(self.finish_reason.take());
        if let Some(delta) = choice.delta.or(choice.message.map(|message| *message)) {
            self.add(delta);
        }
        if self.bytes > LARGEST_REPLY || self.calls.len() > MOST_CALLS {
            return Err(ModelError::Failed(format!("its reply is above {LARGEST_REPLY} bytes or {MOST_CALLS} calls")));
        }
        Ok(())
    }

    fn add(&mut self, delta: Delta) {
        if let Some(Text(text)) = delta.content {
            self.bytes += text.len();
            self.answer.push(&text);
        }
        let thoughts = [("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)];
        if let Some((field, text)) = thoughts.iter().find_map(|(field, text)| Some((field, text.as_ref()?.as_str()?))) {
            self.bytes += text.len();
            self.reasoning
                .get_or_insert_with(|| Reasoning { field: (*field).into(), text: String::new() })
                .text
                .push_str(text);
        }
        delta.tool_calls.into_iter().flatten().take(MOST_CALLS + 1).for_each(|call| self.add_to_call(call));
    }

    fn add_to_call(&mut self, delta: CallDelta) {
        let id = delta.id.unwrap_or_default();
        let FunctionDelta { name, arguments } = delta.function.unwrap_or_default();
        let name = name.unwrap_or_default();
        let latest = self.calls.iter().rposition(|call| delta.index.is_none_or(|index| index == call.index));
        let continues = |open: &PartialCall| match (id.is_empty() || open.call.id.is_empty(), id == open.call.id) {
            // With no ids to go by, a name after finished arguments begins the next call.
            (true, _) => {
                name.is_empty() || open.call.name.is_empty() || serde_json::from_str::<Value>(&open.arguments).is_err()
            }
            (false, same_id) => same_id,
        };
        let place = latest.filter(|place| continues(&self.calls[*place])).unwrap_or_else(|| {
            self.calls.push(PartialCall { index: delta.index.unwrap_or(0), ..PartialCall::default() });
            self.calls.len() - 1
        });
        let open = &mut self.calls[place];
        let fragment = match arguments {
            Some(Value::String(fragment)) => fragment,
            Some(whole) => whole.to_string(),
            None => String::new(),
        };
        self.bytes +=
            fragment.len() + name.len() + delta.extra_content.as_ref().map_or(0, |extra| extra.to_string().len());
        open.arguments.push_str(&fragment);
        if open.call.name != name {
            open.call.name.push_str(&name);
        }
        if !id.is_empty() {
            open.call.id = id;
        }
        open.call.extra = delta.extra_content.or(open.call.extra.take());
    }

    pub fn finish(self) -> Result<Completion, ModelError> {
        match self.finish_reason.as_deref() {
            None if !self.is_done => {
                return Err(ModelError::Unavailable { cause: "its reply broke off".into(), retry_after: None });
            }
            Some(reason) if is_overflow(reason) => return Err(ModelError::Overflow),
            Some("network_error") => {
                return Err(ModelError::Unavailable { cause: "network_error".into(), retry_after: None });
            }
            Some(reason @ ("sensitive" | "content_filter" | "error")) => {
                return Err(ModelError::Failed(format!("it stopped with `{reason}`")));
            }
            _ => {}
        }
        if self.answer.has_unparsed_call && self.calls.is_empty() {
            return Err(ModelError::UnparsedCall);
        }
        // With the output cut short, no arguments may only mean that they never came.
        let was_cut = self.finish_reason.as_deref() == Some("length");
        let last = self.calls.len();
        let calls =
            self.calls.into_iter().zip(1..).map(|(partial, place)| partial.finish(was_cut && place == last)).collect();
        let step = Step { text: self.answer.finish(), calls, reasoning: self.reasoning };
        if step.text.is_empty() && step.calls.is_empty() {
            return Err(ModelError::Empty);
        }
        Ok(Completion { step, usage: self.usage })
    }
}

impl PartialCall {
    fn finish(self, was_cut: bool) -> ToolCall {
        let written = match self.arguments.trim() {
            "" | "null" if !was_cut => "{}",
            written => written,
        };
        let arguments = serde_json::from_str(written)
            .ok()
            .filter(|arguments: &Value| arguments.is_object() && is_storable(arguments));
        let is_usable =
            self.call.id.len() <= LONGEST_CALL_ID && self.call.id.bytes().all(|byte| byte.is_ascii_graphic());
        let extra = self.call.extra.filter(is_storable);
        ToolCall { id: if is_usable { self.call.id } else { String::new() }, arguments, extra, ..self.call }
    }
}

fn is_storable(value: &Value) -> bool {
    crate::domain::event::nests_within_limit(value)
}

fn failure(error: &str) -> ModelError {
    if is_overflow(error) { ModelError::Overflow } else { ModelError::Failed(one_line(error, 500)) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn assemble(deltas: &[Value], finish_reason: Option<&str>) -> Result<Step, ModelError> {
        let mut assembly = Assembly::default();
        assembly.read(None, ": keep-alive")?;
        for delta in deltas {
            assembly.read(
                None,
                &json!({ "choices": [{ "delta": delta, "finish_reason": "" }], "usage": null }).to_string(),
            )?;
        }
        assembly.read(None, &json!({ "choices": [{ "delta": null, "finish_reason": finish_reason }] }).to_string())?;
        assembly.read(None, r#"{"choices":[],"usage":{"prompt_tokens":1}}"#)?;
        assembly.finish().map(|completion| completion.step)
    }

    fn piece(index: Option<u8>, id: &str, name: &str, arguments: &str) -> Value {
        json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] })
    }

    fn calls(deltas: &[Value], finish_reason: &str) -> Vec<(String, Option<Value>)> {
        assemble(deltas, Some(finish_reason))
            .unwrap()
            .calls
            .into_iter()
            .map(|call| (call.name, call.arguments))
            .collect()
    }

    #[test]
    fn calls_are_told_apart_by_index_id_or_name() {
        let expected = [("a".to_owned(), Some(json!({ "x": 1 }))), ("b".to_owned(), Some(json!({})))];
        for (first, second) in [
            ((None, "1"), (None, "2")),
            ((Some(0), "1"), (Some(0), "2")),
            ((Some(0), "1"), (Some(1), "1")),
            ((None, ""), (None, "")),
        ] {
            let deltas = [
                piece(first.0, first.1, "a", "{\"x\""),
                piece(first.0, "", "", ":1}"),
                piece(second.0, second.1, "b", ""),
            ];
            assert_eq!(calls(&deltas, "stop"), expected, "{first:?} {second:?}");
        }
    }

    #[test]
    fn broken_cut_or_bottomless_arguments_are_not_kept() {
        let deep = format!("{{\"a\":{}{}}}", "[".repeat(100), "]".repeat(100));
        for (arguments, finish_reason) in [("{\"x\":", "tool_calls"), ("[1]", "stop"), ("", "length"), (&deep, "stop")]
        {
            assert_eq!(calls(&[piece(Some(0), "1", "a", arguments)], finish_reason), [("a".to_owned(), None)]);
        }
    }

    #[test]
    fn reasoning_and_signatures_are_kept_apart_from_the_answer() {
        let signature = json!({ "tool_calls": [{ "index": 0, "extra_content": { "google": "sig" } }] });
        let step = assemble(
            &[json!({ "reasoning": "hm", "content": null }), piece(Some(0), "1", "a", "{}"), signature],
            Some("new"),
        )
        .unwrap();
        assert_eq!(step.reasoning, Some(Reasoning { field: "reasoning".into(), text: "hm".into() }));
        assert_eq!((step.text.as_str(), &step.calls[0].extra), ("", &Some(json!({ "google": "sig" }))));
    }

    #[test]
    fn failures_under_http_200_are_failures() {
        let hello = [json!({ "content": "Hello" })];
        assert!(matches!(assemble(&hello, None), Err(ModelError::Unavailable { .. })));
        assert!(matches!(assemble(&hello, Some("sensitive")), Err(ModelError::Failed(_))));
        assert_eq!(assemble(&hello, Some("model_context_window_exceeded")), Err(ModelError::Overflow));
        assert_eq!(assemble(&[], Some("tool_calls")), Err(ModelError::Empty));
        assert_eq!(assemble(&[json!({ "content": "<tool_call>{}" })], Some("stop")), Err(ModelError::UnparsedCall));
        assert!(Assembly::default().read(Some("error"), "oops").is_err());
        assert!(Assembly::default().read(None, r#"{"error":{"code":500}}"#).is_err());
    }
}
