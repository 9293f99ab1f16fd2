//! JSON in a scenario file.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// Written as a table, or as JSON in a string, since TOML has no null.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Json(pub Value);

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.to_string())
    }
}

impl TryFrom<toml::Value> for Json {
    type Error = String;

    fn try_from(written: toml::Value) -> Result<Self, String> {
        let value = match written {
            toml::Value::String(text) => {
                serde_json::from_str(&text).map_err(|error| format!("is not JSON: {error}"))?
            }
            table => plain(table),
        };
        value.is_object().then_some(Self(value)).ok_or("must be a table, or a JSON object in a string".into())
    }
}

/// A date without quotes is meant as text.
fn plain(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(plain).collect(),
        toml::Value::Table(fields) => fields.into_iter().map(|(name, value)| (name, plain(value))).collect(),
        other => serde_json::json!(other),
    }
}

/// Equal, but for `80.0` and `80`.
pub fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| same(a, b)))
        }
        _ => one == other,
    }
}
