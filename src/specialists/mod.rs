//! The bundled tool servers. The engine reaches them only over MCP.

pub mod guide;
pub mod market;
pub mod restaurant;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

#[async_trait]
pub trait Specialist: Send + Sync {
    fn name(&self) -> &'static str;
    fn offers(&self) -> Vec<Offer>;
    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal>;
}

pub struct Offer {
    pub name: &'static str,
    pub description: &'static str,
    /// Other words for it, for search.
    pub keywords: String,
    pub schema: Value,
    pub writes: bool,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    Because(String),
    /// A change may or may not have been stored.
    StoreFailed,
}

impl<T: Into<String>> From<T> for Refusal {
    fn from(why: T) -> Self {
        Self::Because(why.into())
    }
}

impl Offer {
    /// A read-only tool. An argument whose name ends in `?` is optional.
    fn new(name: &'static str, description: &'static str, keywords: &str, arguments: &[(&str, &Value)]) -> Self {
        let properties: Value =
            arguments.iter().map(|(name, schema)| (name.trim_end_matches('?'), (*schema).clone())).collect();
        let required: Vec<_> = arguments.iter().map(|(name, _)| name).filter(|name| !name.ends_with('?')).collect();
        Self {
            name,
            description,
            keywords: keywords.to_owned(),
            schema: json!({ "type": "object", "properties": properties, "required": required }),
            writes: false,
        }
    }

    fn writing(self) -> Self {
        Self { writes: true, ..self }
    }
}

fn text(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}

fn integer(least: u32, most: u32) -> Value {
    json!({ "type": "integer", "minimum": least, "maximum": most })
}

/// Each choice comes with its other names, which the description gives in brackets.
fn one_of(choices: &[(&str, &str)]) -> Value {
    let described: Vec<_> = choices.iter().map(|(name, others)| format!("{name} ({others})")).collect();
    json!({ "type": "string", "enum": Value::from_iter(choices.iter().map(|(name, _)| *name)), "description": described.join(", ") })
}

fn language() -> Value {
    json!({ "type": "string", "enum": ["en", "vi"] })
}

fn read<T: DeserializeOwned>(arguments: Value) -> Result<T, Refusal> {
    serde_json::from_value(arguments).map_err(|error| format!("Invalid arguments: {error}.").into())
}

fn no_such_tool() -> Refusal {
    "There is no such tool.".into()
}
