//! Builds one reply from a model's chunks, forgiving the ways in which servers depart from the format.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    calls::{CallDelta, Calls, FunctionDelta},
    endpoint::Api,
    failure, messages, responses,
    thinking::VisibleText,
};
use crate::domain::{
    content::{Reasoning, nests_within_limit},
    model::{Completion, Fault, ModelError},
    step::{Finish, Step, Usage},
    text::clip,
};

const MOST_CALLS: usize = 128;
const LONGEST_REASON: usize = 64;
/// Of text, reasoning and arguments together.
const LARGEST_REPLY: usize = 1 << 20;

/// Rare fields are boxed, because a chunk is built and moved for every token.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
    /// vLLM's errors have `"object": "error"` and no `error`.
    #[serde(borrow)]
    object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    /// A server that ignores `stream` sends the whole `message`.
    #[serde(borrow)]
    message: Option<Box<Delta<'a>>>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Option<String>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    /// Text, or a list of parts.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<Box<Value>>,
    reasoning_content: Option<Box<Value>>,
    reasoning: Option<Box<Value>>,
    reasoning_details: Option<Box<Value>>,
    tool_calls: Option<Vec<CallDelta>>,
    function_call: Option<Box<FunctionDelta>>,
}

impl<'a> Chunk<'a> {
    /// The JSON of its text, if reading it again would only add that text again.
    fn only_text(&self) -> Option<&'a str> {
        let Delta {
            content,
            refusal: None,
            reasoning_content: None,
            reasoning: None,
            reasoning_details: None,
            tool_calls: None,
            function_call: None,
        } = self.choices.as_ref()?.first()?.delta.as_ref()?
        else {
            return None;
        };
        content.map(RawValue::get)
    }
}

/// serde borrows a `Cow` only where it is a whole field.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default)]
pub struct Assembly {
    api: Api,
    pub answer: VisibleText,
    pub(super) has_text: bool,
    reasoning: Option<Reasoning>,
    calls: Calls,
    pub(super) usage: Option<Usage>,
    pub(super) finish_reason: Option<String>,
    bytes: usize,
    /// What stood before and after the text in the last chunk, if it brought nothing else.
    envelope: Option<(String, String)>,
    pub is_done: bool,
}

fn unreadable(error: serde_json::Error) -> ModelError {
    Fault::Other.because(format!("an unreadable chunk: {:?}", error.classify()))
}

impl Assembly {
    pub fn new(api: Api) -> Self {
        Self { api, ..Self::default() }
    }

    /// Takes one server-sent event, or a whole JSON reply.
    pub fn read(&mut self, event: Option<&str>, data: &str) -> Result<(), ModelError> {
        let data = data.trim();
        if event == Some("error") {
            return Err(failure::in_stream(data));
        }
        self.is_done |= data == "[DONE]";
        if self.is_done || data.is_empty() || data.starts_with(':') || matches!(event, Some("ping" | "keepalive")) {
            return Ok(());
        }
        let whole = || match serde_json::from_str::<Value>(data).map_err(unreadable)? {
            event if event["type"] == "error" || !event["error"].is_null() => Err(failure::in_stream(data)),
            event => Ok(event),
        };
        match self.api {
            Api::Chat => self.read_chunk(data)?,
            Api::Responses => responses::read(self, &whole()?)?,
            Api::Messages => messages::read(self, &whole()?),
        }
        self.is_done |= self.calls.is_stuck();
        if self.bytes > LARGEST_REPLY || self.calls.len() > MOST_CALLS {
            return Err(Fault::Other.because(format!("its reply is above {LARGEST_REPLY} bytes or {MOST_CALLS} calls")));
        }
        Ok(())
    }

    fn read_chunk(&mut self, data: &str) -> Result<(), ModelError> {
        // Most servers repeat all but the text from token to token, and parsing that is most of a reply's cost.
        let inner = self.envelope.as_ref().and_then(|(head, tail)| data.strip_prefix(head)?.strip_suffix(tail));
        if let Some(Text(text)) = inner.and_then(|inner| serde_json::from_str(inner).ok()) {
            self.write(&text);
            return Ok(());
        }
        let chunk: Chunk = serde_json::from_str(data).map_err(unreadable)?;
        self.envelope = chunk.only_text().and_then(|text| {
            let start = text.as_ptr().addr().checked_sub(data.as_ptr().addr())?;
            Some((data.get(..start)?.to_owned(), data.get(start + text.len()..)?.to_owned()))
        });
        if chunk.error.is_some() || chunk.object.is_some_and(|object| object.get() == "\"error\"") {
            return Err(failure::in_stream(data));
        }
        if let Some(usage) = chunk.usage {
            let count = |name: &str| usage[name].as_u64().unwrap_or(0);
            // DeepSeek has a name of its own for them.
            let cached =
                usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(count("prompt_cache_hit_tokens"));
            self.usage =
                Some(Usage { input: count("prompt_tokens"), cached, stored: 0, output: count("completion_tokens") });
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        if let Some(error) = choice.error {
            return Err(failure::in_stream(&error.to_string()));
        }
        self.finish_reason = choice.finish_reason.filter(|reason| !reason.is_empty()).or(self.finish_reason.take());
        // A whole message after its pieces only repeats them.
        if let Some(delta) = choice.delta.or(choice.message.filter(|_| self.bytes == 0).map(|message| *message)) {
            self.add(delta);
        }
        Ok(())
    }

    fn add(&mut self, delta: Delta) {
        if let Some(content) = delta.content.map(RawValue::get) {
            match serde_json::from_str(content) {
                Ok(Text(text)) => self.write(&text),
                Err(_) => self.write_parts(&serde_json::from_str(content).unwrap_or_default()),
            }
        }
        delta.refusal.iter().for_each(|refusal| self.write_parts(refusal));
        let thoughts = [("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)];
        if let Some((field, text)) = thoughts.iter().find_map(|(field, text)| Some((field, text.as_ref()?.as_str()?))) {
            self.bytes += text.len();
            self.reasoning_in(field).text.push_str(text);
        }
        if let Some(Value::Array(details)) = delta.reasoning_details.map(|details| *details) {
            details.into_iter().filter(nests_within_limit).for_each(|detail| self.add_detail(detail));
        }
        let calls = delta.tool_calls.into_iter().flatten().chain(delta.function_call.map(|call| (*call).into()));
        self.bytes += calls.take(MOST_CALLS + 1).map(|call| self.calls.add(call)).sum::<usize>();
    }

    fn write(&mut self, text: &str) {
        self.bytes += text.len();
        self.has_text |= !text.is_empty();
        self.answer.push(text);
    }

    /// Parts of other types, such as `thinking`, are not the answer.
    pub(super) fn write_parts(&mut self, content: &Value) {
        match content {
            Value::String(text) => self.write(text),
            Value::Array(parts) => parts.iter().for_each(|part| self.write_parts(part)),
            Value::Object(_) => match content["type"].as_str() {
                None | Some("text" | "output_text") => self.write_parts(&content["text"]),
                Some("refusal") => self.write_parts(&content["refusal"]),
                Some(_) => {}
            },
            _ => {}
        }
    }

    /// Of text that is kept elsewhere, or comes again whole.
    pub(super) fn count(&mut self, text: &Value) {
        self.bytes += text.as_str().map_or(0, str::len);
    }

    pub(super) fn think(&mut self, text: &Value) {
        self.count(text);
        self.reasoning_in("").text.push_str(text.as_str().unwrap_or_default());
    }

    /// A signed or encrypted block, which goes back as it is.
    pub(super) fn keep_block(&mut self, block: Value) {
        self.bytes += block.to_string().len();
        self.reasoning_in("").details.extend(Some(block).filter(nests_within_limit));
    }

    pub(super) fn last_block(&mut self) -> Option<&mut Value> {
        self.reasoning.as_mut()?.details.last_mut()
    }

    pub(super) fn has_calls(&self) -> bool {
        self.calls.len() > 0
    }

    pub(super) fn open_call(&mut self, id: &Value, name: &Value) {
        self.count(name);
        self.calls.open(id.as_str().unwrap_or_default(), name.as_str().unwrap_or_default());
    }

    pub(super) fn add_arguments(&mut self, arguments: &Value) {
        self.bytes += self.calls.add_arguments(arguments.clone());
    }

    fn reasoning_in(&mut self, field: &str) -> &mut Reasoning {
        self.reasoning.get_or_insert_with(|| Reasoning { field: field.into(), ..Reasoning::default() })
    }

    /// OpenRouter streams one block of text in pieces, and its signature with the last.
    fn add_detail(&mut self, detail: Value) {
        self.bytes += detail.to_string().len();
        let details = &mut self.reasoning_in("reasoning").details;
        let is_text = |detail: &Value| detail["type"] == "reasoning.text";
        match details.last_mut().filter(|last| is_text(last) && is_text(&detail) && last["index"] == detail["index"]) {
            Some(last) => {
                if let (Some(Value::String(text)), Some(more)) = (last.get_mut("text"), detail["text"].as_str()) {
                    text.push_str(more);
                }
                if detail["signature"].as_str().is_some_and(|signature| !signature.is_empty()) {
                    last["signature"] = detail["signature"].clone();
                }
            }
            None => details.push(detail),
        }
    }

    /// `tools` are the names that were on offer.
    pub fn finish(self, tools: &[&str], model: &str, provider: String) -> Result<Completion, ModelError> {
        let reason = self.finish_reason.map(|reason| reason.to_lowercase());
        let stopped = |fault: Fault, reason| Err(fault.because(format!("it stopped with `{reason}`")));
        let truncated = match reason.as_deref() {
            None if !self.is_done => return Err(Fault::Unavailable.because("its reply broke off")),
            Some(reason) if failure::is_overflow(reason) => return stopped(Fault::Overflow, reason),
            Some(reason @ ("network_error" | "insufficient_system_resource" | "error" | "abort" | "aborted")) => {
                return stopped(Fault::Unavailable, reason);
            }
            Some(reason @ ("sensitive" | "content_filter" | "safety" | "refusal" | "schema_enforcement_failed")) => {
                return stopped(Fault::Refused, reason);
            }
            reason => matches!(reason, Some("length" | "max_tokens" | "max_output_tokens" | "model_length")),
        };
        let (text, has_unparsed_call) = self.answer.finish(tools);
        let calls = self.calls.finish(truncated);
        if has_unparsed_call && calls.is_empty() {
            let advice = "it wrote a tool call as text, so its server did not parse it; for llama-server pass --jinja";
            return Err(Fault::Other.because(advice));
        }
        if text.is_empty() && calls.is_empty() {
            let why =
                if truncated { "raise max_tokens, or lower LLM_REASONING_EFFORT" } else { "it had no text or call" };
            return Err(Fault::Empty.because(why));
        }
        // A call's signature is its provider's too, which only the step's reasoning can say.
        let signed = calls.iter().any(|call| call.extra.is_some()).then(Reasoning::default);
        let reasoning = self.reasoning.or(signed).map(|reasoning| Reasoning { provider: Some(provider), ..reasoning });
        let finish = if truncated { Finish::Truncated } else { Finish::Complete };
        Ok(Completion {
            step: Step { finish, ..Step::new(reasoning, text, calls) },
            model: model.to_owned(),
            usage: self.usage,
            is_blind: false,
            finish_reason: reason.map(|reason| clip(&reason, LONGEST_REASON).to_owned()),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn assemble(deltas: &[Value], finish_reason: Option<&str>) -> Result<Step, Fault> {
        let chunks =
            deltas.iter().map(|delta| json!({ "choices": [{ "delta": delta, "finish_reason": "" }], "usage": null }));
        let ending = [
            json!({ "choices": [{ "delta": null, "finish_reason": finish_reason }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 1 } }),
        ];
        let mut assembly = Assembly::default();
        assembly.read(None, ": keep-alive").unwrap();
        chunks.chain(ending).for_each(|chunk| assembly.read(None, &chunk.to_string()).unwrap());
        assembly.finish(&[], "m", "host/m".into()).map(|completion| completion.step).map_err(|error| error.fault)
    }

    #[test]
    fn text_is_read_from_parts_and_refusals() {
        let thought = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "hm" }] });
        for delta in [
            json!({ "content": [thought, { "type": "text", "text": "No\n" }, "."] }),
            json!({ "content": null, "refusal": "No\n." }),
            json!({ "content": "No\n." }),
        ] {
            assert_eq!(assemble(&[delta], Some("stop")), Ok(Step::saying("No\n.")));
        }
    }

    #[test]
    fn a_chunk_that_only_looks_like_the_one_before_is_read_in_full() {
        let deltas = [
            json!({ "content": "a" }),
            json!({ "content": "\"b\n" }),
            json!({ "content": "c", "reasoning": "h" }),
            json!({ "content": "d", "reasoning": "h" }),
            json!({ "content": "e" }),
            json!({ "content": ["f"] }),
            json!({ "content": null }),
        ];
        let step = assemble(&deltas, Some("stop")).unwrap();
        assert_eq!((&*step.text(), &*step.content.reasoning().unwrap().text), ("a\"b\ncdef", "hh"));
    }

    #[test]
    fn a_call_that_repeats_itself_without_end_is_given_up() {
        let piece = |name, arguments| json!({ "tool_calls": [{ "index": 0, "function": { "name": name, "arguments": arguments } }] });
        let deltas = [vec![piece("a", "{\"x\":\"")], vec![piece("", "la la "); 600], vec![piece("", "\"}")]].concat();
        assert_eq!(assemble(&deltas, Some("stop")).unwrap().content.calls().next().unwrap().arguments, None);
    }

    #[test]
    fn a_cut_answer_is_marked() {
        for (reason, finish) in
            [("length", Finish::Truncated), ("MAX_TOKENS", Finish::Truncated), ("eos", Finish::Complete)]
        {
            assert_eq!(assemble(&[json!({ "content": "1,5" })], Some(reason)).unwrap().finish, finish);
        }
    }

    #[test]
    fn reasoning_and_signatures_are_kept_apart_from_the_answer() {
        let call = json!({ "tool_calls": [{ "index": 0, "id": "1", "function": { "name": "a", "arguments": "{}" } }] });
        let signature = json!({ "tool_calls": [{ "index": 0, "extra_content": { "google": "sig" } }] });
        let thought = |text, signature| json!({ "reasoning": text, "reasoning_details": [{ "type": "reasoning.text", "text": text, "signature": signature }] });
        let step = assemble(&[thought("h", ""), thought("m", "s"), call, signature], Some("new")).unwrap();
        let details = vec![json!({ "type": "reasoning.text", "text": "hm", "signature": "s" })];
        let reasoning =
            Reasoning { provider: Some("host/m".into()), field: "reasoning".into(), text: "hm".into(), details };
        assert_eq!(step.content.reasoning(), Some(&reasoning));
        assert_eq!(
            (&*step.text(), &step.content.calls().next().unwrap().extra),
            ("", &Some(json!({ "google": "sig" })))
        );
    }

    #[test]
    fn failures_under_http_200_are_failures() {
        let hello = [json!({ "content": "Hello" })];
        assert_eq!(assemble(&hello, None), Err(Fault::Unavailable));
        assert_eq!(assemble(&hello, Some("sensitive")), Err(Fault::Refused));
        assert_eq!(assemble(&hello, Some("model_context_window_exceeded")), Err(Fault::Overflow));
        assert_eq!(assemble(&[], Some("tool_calls")), Err(Fault::Empty));
        assert_eq!(assemble(&[json!({ "content": "<tool_call>{}" })], Some("stop")), Err(Fault::Other));
        let fault = |event, data| Assembly::default().read(event, data).unwrap_err().fault;
        assert_eq!(fault(Some("error"), "oops"), Fault::Refused);
        assert_eq!(fault(None, r#"{"error":{"code":502}}"#), Fault::Unavailable);
    }
}
