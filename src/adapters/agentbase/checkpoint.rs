//! Reading the LangGraph checkpoints that the Python samples stored.

use base64::{Engine, prelude::BASE64_STANDARD};
use rmpv::{Value as Packed, decode::read_value_with_max_depth};
use serde_json::Value;

use crate::{
    adapters::stored::result_from_markers,
    domain::{
        content::{Status, ToolCall, ToolResult},
        step::Step,
    },
};

/// LangGraph's MessagePack extension for a Pydantic object.
const PYDANTIC_OBJECT: i8 = 5;
/// rmpv counts two for each level of nesting.
const DEEPEST: usize = 100;

#[derive(Debug, Default, PartialEq)]
pub struct Transcript {
    pub summary: Option<String>,
    /// What is left of a turn that the summary cut in two.
    pub cut_turn: Vec<Step>,
    /// Each message of the user's, with what followed it.
    pub turns: Vec<(String, Vec<Step>)>,
}

/// The history in the latest checkpoint among `events`. `None` if its parts are missing or in an unknown encoding.
pub fn read(events: &[Value]) -> Option<Transcript> {
    let of_type = |kind: &'static str| {
        events.iter().filter(move |event| {
            event["event_type"] == kind && event["checkpoint_ns"].as_str().unwrap_or_default().is_empty()
        })
    };
    let checkpoint = of_type("checkpoint").max_by_key(|event| event["checkpoint_id"].as_str())?;
    let version = plain(unpack(&checkpoint["checkpoint_data"])?)["channel_versions"]["messages"].clone();
    let channel =
        of_type("channel_data").find(|event| event["channel"] == "messages" && event["version"] == version)?;
    let mut transcript = Transcript::default();
    for item in unpack(&channel["value"])?.as_array()? {
        let Packed::Ext(PYDANTIC_OBJECT, bytes) = item else { return None };
        transcript.add(plain(read_value_with_max_depth(&mut bytes.as_slice(), DEEPEST).ok()?).get(2)?);
    }
    Some(transcript)
}

fn unpack(typed: &Value) -> Option<Packed> {
    let bytes = BASE64_STANDARD.decode(typed["data"].as_str().filter(|_| typed["type"] == "msgpack")?).ok()?;
    read_value_with_max_depth(&mut bytes.as_slice(), DEEPEST).ok()
}

fn plain(packed: Packed) -> Value {
    match packed {
        Packed::Boolean(flag) => flag.into(),
        Packed::Integer(number) => number.as_i64().into(),
        Packed::F32(number) => number.into(),
        Packed::F64(number) => number.into(),
        Packed::String(text) => text.into_str().into(),
        Packed::Array(items) => items.into_iter().map(plain).collect(),
        Packed::Map(fields) => {
            fields.into_iter().filter_map(|(name, value)| Some((name.as_str()?.to_owned(), plain(value)))).collect()
        }
        Packed::Nil | Packed::Binary(_) | Packed::Ext(..) => Value::Null,
    }
}

impl Transcript {
    pub fn latest_steps(&mut self) -> &mut Vec<Step> {
        self.turns.last_mut().map_or(&mut self.cut_turn, |(_, steps)| steps)
    }

    fn add(&mut self, fields: &Value) {
        let text = match &fields["content"] {
            Value::Array(blocks) => {
                blocks.iter().filter_map(|block| block.as_str().or(block["text"].as_str())).collect()
            }
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        match fields["type"].as_str() {
            Some("human") if fields["additional_kwargs"]["lc_source"] == "summarization" => self.summary = Some(text),
            Some("human") => self.turns.push((text, Vec::new())),
            Some("ai") => {
                let calls = fields["tool_calls"].as_array().into_iter().flatten().map(call).collect();
                self.latest_steps().push(Step::new(None, text, calls));
            }
            Some("tool") => {
                let Some(step) = self.latest_steps().last_mut() else { return };
                if let Some(call) = step.content.calls_mut().find(|call| fields["tool_call_id"] == call.id) {
                    call.result = Some(result_from_markers(&text));
                }
            }
            _ => {}
        }
    }
}

/// A cancelled turn was saved with its calls unanswered.
fn call(fields: &Value) -> ToolCall {
    let text = |name: &str| fields[name].as_str().unwrap_or_default().to_owned();
    ToolCall {
        id: text("id"),
        name: text("name"),
        arguments: Some(fields["args"].clone()).filter(Value::is_object),
        extra: None,
        result: Some(ToolResult::new(Status::Unknown, "the turn was cancelled")),
    }
}
