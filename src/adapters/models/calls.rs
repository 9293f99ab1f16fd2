//! Puts tool calls together from the pieces that servers stream.
//!
//! Invariant: a call whose arguments may have been lost has none, so it is never run.

use serde::Deserialize;
use serde_json::Value;

use crate::domain::content::{ToolCall, nests_within_limit};

const LONGEST_CALL_ID: usize = 128;
/// A model that has repeated a few bytes for this long, token by token, will go on until its limit.
const STUCK_BYTES: usize = 1_000;
const STUCK_PIECES: usize = 256;
const LONGEST_REFRAIN: usize = 60;

#[derive(Default, Deserialize)]
pub struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Value>,
    /// Some servers leave out the `function` around these two.
    name: Option<String>,
    arguments: Option<Value>,
}

#[derive(Default, Deserialize)]
pub struct FunctionDelta {
    name: Option<String>,
    #[serde(alias = "parameters", alias = "input", alias = "args")]
    arguments: Option<Value>,
}

impl From<FunctionDelta> for CallDelta {
    fn from(function: FunctionDelta) -> Self {
        Self { function: Some(function), ..Self::default() }
    }
}

#[derive(Default)]
struct PartialCall {
    index: u64,
    call: ToolCall,
    arguments: String,
    pieces: usize,
}

#[derive(Default)]
pub struct Calls(Vec<PartialCall>);

impl Calls {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// For an API that says where each call begins. What follows with no id or name continues it.
    pub fn open(&mut self, id: &str, name: &str) {
        self.0.push(PartialCall {
            call: ToolCall { id: id.into(), name: name.into(), ..ToolCall::default() },
            ..PartialCall::default()
        });
    }

    pub fn add_arguments(&mut self, arguments: Value) -> usize {
        self.add(CallDelta { arguments: Some(arguments), ..CallDelta::default() })
    }

    /// Returns how many bytes it took.
    pub fn add(&mut self, delta: CallDelta) -> usize {
        let (id, function) = (delta.id.unwrap_or_default(), delta.function.unwrap_or_default());
        let name = function.name.or(delta.name).unwrap_or_default();
        let latest = self.0.iter().rposition(|call| delta.index.is_none_or(|index| index == call.index));
        let by_id = self.0.iter().rposition(|open| delta.index.is_none() && !id.is_empty() && open.call.id == id);
        let place = by_id.or(latest).filter(|place| self.0[*place].is_continued_by(&id, &name)).unwrap_or_else(|| {
            self.0.push(PartialCall { index: delta.index.unwrap_or(0), ..PartialCall::default() });
            self.0.len() - 1
        });
        let fragment = match function.arguments.or(delta.arguments) {
            Some(Value::String(fragment)) => fragment,
            Some(whole) => whole.to_string(),
            None => String::new(),
        };
        let signature = delta.extra_content.as_ref().map_or(0, |extra| extra.to_string().len());
        let open = &mut self.0[place];
        open.arguments.push_str(&fragment);
        open.pieces += 1;
        if open.call.name != name {
            open.call.name.push_str(&name);
        }
        if open.call.id.is_empty() {
            open.call.id = id;
        }
        open.call.extra = delta.extra_content.or(open.call.extra.take());
        fragment.len() + name.len() + signature
    }

    pub fn is_stuck(&self) -> bool {
        let Some(call) = self.0.last().filter(|call| call.pieces % STUCK_PIECES == 0) else { return false };
        let Some(tail) = call.arguments.as_bytes().last_chunk::<STUCK_BYTES>() else { return false };
        (1..=LONGEST_REFRAIN).any(|period| tail[period..] == tail[..STUCK_BYTES - period])
    }

    /// `may_be_cut` says that the reply may have ended before the last call's arguments came.
    pub fn finish(mut self, may_be_cut: bool) -> Vec<ToolCall> {
        self.0.retain(|partial| !(partial.call.name.is_empty() && partial.arguments.is_empty()));
        let (has_strays, last) = (self.0.iter().any(|partial| partial.call.name.is_empty()), self.0.len());
        self.0
            .into_iter()
            .zip(1..)
            .map(|(partial, place)| partial.finish(has_strays || may_be_cut && place == last))
            .collect()
    }
}

impl PartialCall {
    fn is_continued_by(&self, id: &str, name: &str) -> bool {
        match (id.is_empty() || self.call.id.is_empty(), id == self.call.id) {
            // Some servers give each piece an id of its own.
            _ if name.is_empty() => true,
            // A name may come in pieces too, with the id on the first alone.
            _ if id.is_empty() && !self.call.id.is_empty() && self.arguments.is_empty() => true,
            // With no ids to go by, a name after finished arguments begins the next call.
            (true, _) => {
                self.call.name.is_empty()
                    || serde_json::from_str::<Value>(&self.arguments).is_err()
                        && (name == self.call.name || !self.arguments.is_empty())
            }
            (false, same_id) => same_id,
        }
    }

    fn finish(self, may_be_lost: bool) -> ToolCall {
        let arguments = match self.arguments.trim() {
            "" | "null" => (!may_be_lost).then(|| Value::Object(Default::default())),
            written => read_arguments(written),
        };
        let is_usable =
            self.call.id.len() <= LONGEST_CALL_ID && self.call.id.bytes().all(|byte| byte.is_ascii_graphic());
        let extra = self.call.extra.filter(nests_within_limit);
        ToolCall { id: if is_usable { self.call.id } else { String::new() }, arguments, extra, ..self.call }
    }
}

/// One object. Servers may encode it twice, repeat it at the end, or send `{}` beside it.
fn read_arguments(written: &str) -> Option<Value> {
    let mut values: Vec<Value> =
        serde_json::Deserializer::from_str(written).into_iter().collect::<Result<_, _>>().ok()?;
    values.dedup();
    if values.len() > 1 {
        values.retain(|value| value.as_object().is_none_or(|fields| !fields.is_empty()));
    }
    let arguments = match <[Value; 1]>::try_from(values).ok()? {
        [Value::String(encoded)] => serde_json::from_str(&encoded).ok()?,
        [arguments] => arguments,
    };
    (arguments.is_object() && nests_within_limit(&arguments)).then_some(arguments)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    type Piece<'a> = (Option<u8>, &'a str, &'a str, &'a str);

    fn assemble(pieces: &[Piece], may_be_cut: bool) -> Vec<(String, Option<Value>)> {
        let mut calls = Calls::default();
        for (index, id, name, arguments) in pieces {
            let piece = json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } });
            calls.add(serde_json::from_value(piece).unwrap());
        }
        calls.finish(may_be_cut).into_iter().map(|call| (call.name, call.arguments)).collect()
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
            let pieces = [(first.0, first.1, "a", "{\"x\""), (first.0, "", "", ":1}"), (second.0, second.1, "b", "")];
            assert_eq!(assemble(&pieces, false), expected, "{first:?} {second:?}");
        }
    }

    #[test]
    fn a_name_may_come_in_pieces() {
        let pieces = [(Some(0), "1", "stock_", ""), (Some(0), "", "quote", ""), (Some(0), "", "", "{}")];
        assert_eq!(assemble(&pieces, false), [("stock_quote".to_owned(), Some(json!({})))]);
    }

    #[test]
    fn arguments_are_found_in_every_known_shape() {
        let whole = r#"{"x":1}"#;
        let shapes: [&[Piece]; 4] = [
            &[(Some(0), "1", "a", ""), (Some(0), "2", "", "{\"x\""), (Some(0), "3", "", ":1}")],
            &[(Some(0), "1", "a", "{}"), (Some(0), "", "", whole)],
            &[(Some(0), "1", "a", whole), (Some(0), "1", "a", whole)],
            &[(Some(0), "1", "a", r#""{\"x\":1}""#)],
        ];
        for pieces in shapes {
            assert_eq!(assemble(pieces, false), [("a".to_owned(), Some(json!({ "x": 1 })))], "{pieces:?}");
        }
    }

    #[test]
    fn broken_cut_stray_or_bottomless_arguments_are_not_kept() {
        let deep = format!("{{\"a\":{}{}}}", "[".repeat(100), "]".repeat(100));
        for (arguments, is_cut) in
            [("{\"x\":", false), ("[1]", false), ("", true), (&deep, false), (r#"{"x":1}{"x":2}"#, false)]
        {
            assert_eq!(assemble(&[(Some(0), "1", "a", arguments)], is_cut), [("a".to_owned(), None)]);
        }
        assert_eq!(assemble(&[(Some(0), "1", "a", ""), (Some(1), "", "", "{\"x\":1}")], false)[0].1, None);
    }
}
