//! A first step that makes the model choose a tool for each part of a message.
//!
//! Left alone, a small model hands the whole message to one specialist. Here the reply's schema has a key for each
//! part, so that none can be skipped. It offers the tools whose words fit the part, and `none`, after which the
//! model goes on with all its tools. A model may also ignore the schema and make its calls as usual.

use serde_json::{Map, Value, json};

use super::{
    catalog::{Target, ToolSpec},
    content::{ToolCall, nests_within_limit},
    report::paragraphs,
    schema::object,
};

pub const MOST_PARTS: usize = 6;
const NO_TOOL: &str = "none";

/// One request of a message, and the tools that may do it.
pub struct Part<'a> {
    pub words: &'a str,
    pub tools: Vec<&'a ToolSpec>,
}

/// `has_context` says that the parts may lean on earlier words, which no agent has heard.
pub fn schema(parts: &[Part], has_context: bool) -> Value {
    let choices = |part: &Part| {
        // A reference would point to the wrong place from inside another schema.
        let tools = part.tools.iter().filter(|tool| !tool.parameters.to_string().contains("\"$ref\""));
        let none = object(json!({ "name": { "enum": [NO_TOOL] } }));
        json!({ "anyOf": Value::from_iter(tools.map(|tool| choice(tool, has_context)).chain([none])) })
    };
    object(parts.iter().map(|part| (part.words, choices(part))).collect())
}

/// Leaves no choice but `tool`.
pub fn only(words: &str, tool: &ToolSpec) -> Value {
    object(json!({ words: choice(tool, false) }))
}

/// An agent gets the part in the user's words. The model adds only what those words may lack.
fn choice(tool: &ToolSpec, has_context: bool) -> Value {
    let mut fields = json!({ "name": { "enum": [tool.name] } });
    match tool.target {
        Target::Agent { shares_message, relays, .. } => {
            // An agent of our own kind asks for what it lacks.
            if has_context || !(shares_message || relays) {
                fields["details"] = json!({ "type": "string", "description": "What it must know besides this part." });
            }
            if tool.parameters["properties"].get("changes_something").is_some() {
                fields["changes_something"] = json!({ "type": "boolean" });
            }
        }
        _ => fields["arguments"] = tool.parameters.clone(),
    }
    object(fields)
}

/// The calls that a reply in the schema stands for.
pub fn read(reply: &str) -> Vec<ToolCall> {
    let chosen: Map<String, Value> = serde_json::from_str(reply).unwrap_or_default();
    let call = |(part, choice): (String, Value)| {
        let name = choice["name"].as_str().filter(|name| *name != NO_TOOL)?.to_owned();
        let arguments = choice.get("arguments").cloned().unwrap_or_else(|| {
            let mut arguments =
                json!({ "request": paragraphs([&part, choice["details"].as_str().unwrap_or_default()]) });
            choice.get("changes_something").into_iter().for_each(|flag| arguments["changes_something"] = flag.clone());
            arguments
        });
        let arguments = Some(arguments).filter(|arguments| arguments.is_object() && nests_within_limit(arguments));
        Some(ToolCall { name, arguments, ..ToolCall::default() })
    };
    chosen.into_iter().take(MOST_PARTS).filter_map(call).collect()
}
