//! A server's tool, as the engine offers it.

use std::sync::Arc;

use rmcp::model::Tool;
use serde_json::{Value, json};

use crate::{
    domain::{
        catalog::{ArgumentCheck, Offer},
        schema,
        text::{clip, one_line},
    },
    ports::ListedTool,
};

/// In a tool's `_meta`: other words for it, which search uses and no model reads.
pub const KEYWORDS: &str = "concierge/keywords";
const LONGEST_DESCRIPTION: usize = 4_000;
const LARGEST_SCHEMA: usize = 64 << 10;

/// With whether the tool takes `user_argument`, which is left out of its schema.
pub fn offer(tool: Tool, user_argument: Option<&str>) -> Result<(ListedTool, bool), String> {
    let mut parameters = Value::Object((*tool.input_schema).clone());
    if tool.name.is_empty() || parameters.to_string().len() > LARGEST_SCHEMA {
        return Err("it has no name, or too large a schema".into());
    }
    for (keyword, empty) in [("type", json!("object")), ("properties", json!({}))] {
        if parameters[keyword].is_null() {
            parameters[keyword] = empty;
        }
    }
    let takes_user = user_argument.is_some_and(|name| hide(&mut parameters, name));
    let listed = ListedTool {
        name: tool.name.into_owned(),
        description: clip(tool.description.as_deref().unwrap_or_default(), LONGEST_DESCRIPTION).to_owned(),
        keywords: one_line(
            tool.meta.iter().find_map(|meta| meta.get(KEYWORDS)?.as_str()).unwrap_or_default(),
            LONGEST_DESCRIPTION,
        ),
        parameters: schema::for_providers(&parameters),
        read_only: tool.annotations.and_then(|annotations| annotations.read_only_hint) == Some(true),
        check: argument_check(&parameters)?,
        offer: Offer::Always,
        signs_in: false,
    };
    Ok((listed, takes_user))
}

pub fn argument_check(schema: &Value) -> Result<ArgumentCheck, String> {
    let validator = jsonschema::validator_for(schema).map_err(|error| one_line(&error.to_string(), 200))?;
    Ok(Arc::new(move |arguments: &Value| {
        let problems =
            validator.iter_errors(arguments).take(3).map(|problem| format!("{} {problem}", problem.instance_path()));
        let problems = problems.collect::<Vec<_>>().join("; ");
        if problems.is_empty() { Ok(()) } else { Err(one_line(&problems, 500)) }
    }))
}

/// One that the adapter answers itself. It only reads, and its name begins with its server's.
pub fn own_tool(server: &str, name: &str, description: String, properties: Value, offer: Offer) -> ListedTool {
    ListedTool {
        name: own_name(server, name),
        description,
        keywords: String::new(),
        parameters: json!({ "type": "object", "properties": properties }),
        read_only: true,
        check: Arc::new(|_| Ok(())),
        offer,
        signs_in: false,
    }
}

pub fn own_name(server: &str, name: &str) -> String {
    format!("{}__{name}", clip(server, 48).replace("__", "_"))
}

/// Under a wrong name the argument would be left to the model, which could then act as any user.
pub fn misses_user_argument(tools: &[Tool], wanted: &str) -> Option<String> {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let properties = tools.iter().filter_map(|tool| tool.input_schema.get("properties")?.as_object());
    let alike: Vec<_> = properties.flat_map(|all| all.keys()).filter(|name| letters(name) == letters(wanted)).collect();
    match alike.iter().find(|name| **name != wanted) {
        Some(name) => Some(format!("`user_argument` is {wanted}, but a tool calls it {}", one_line(name, 64))),
        None => {
            (alike.is_empty() && !tools.is_empty()).then(|| format!("`user_argument` is {wanted}, which no tool takes"))
        }
    }
}

fn hide(schema: &mut Value, argument: &str) -> bool {
    if let Some(required) = schema.get_mut("required").and_then(Value::as_array_mut) {
        required.retain(|name| name != argument);
    }
    schema["properties"].as_object_mut().and_then(|properties| properties.shift_remove(argument)).is_some()
}
