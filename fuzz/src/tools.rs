//! What a tool server sends: its JSON, its results, its schemas and its forms.

use bytes::Bytes;
use futures::{StreamExt, executor::block_on, stream};
use serde_json::Value;

use crate::{
    adapters::{
        credentials::Credentials,
        foreign_text::{mended, mended_lines},
        mcp::results,
    },
    domain::{
        form::{Field, Form},
        schema::{coerce, for_providers},
        vocabulary::Meaning,
    },
    halves,
};

/// Sound JSON keeps its meaning, and a stream is mended alike wherever its chunks are cut.
pub fn foreign_json(json: &[u8]) {
    let whole = mended(json);
    if let Ok(sound) = serde_json::from_slice::<Value>(json) {
        assert_eq!(serde_json::from_str::<Value>(&whole).unwrap(), sound);
    }
    let chunks = stream::iter(json.chunks(3).map(|chunk| Ok::<Bytes, ()>(Bytes::copy_from_slice(chunk))));
    let lines: Vec<Result<Bytes, ()>> = block_on(mended_lines(chunks, usize::MAX).collect::<Vec<_>>());
    let joined: Vec<u8> = lines.into_iter().flat_map(|line| line.unwrap().to_vec()).collect();
    assert_eq!(joined, whole.into_bytes());
}

/// The key that the server was given is in no text or name of its result.
pub fn tool_result(text: &str) {
    const KEY: &str = "sk-0123456789";
    let Ok(result) = serde_json::from_str::<Value>(text) else { return };
    let credentials = Credentials { api_key: Some(KEY.into()), ..Credentials::default() };
    let Ok(reply) = results::read(&result, &credentials, Some("read_resource")) else { return };
    assert!(!format!("{reply:?}").contains(KEY), "{reply:?}");
    assert!(reply.files.iter().all(|file| !std::str::from_utf8(&file.bytes).is_ok_and(|text| text.contains(KEY))));
}

/// Takes a schema, then arguments. Providers get a plain object, and coercion neither adds an argument nor drops one.
pub fn schema(text: &str) {
    let (schema, arguments) = halves(text);
    let Ok(schema) = serde_json::from_str::<Value>(schema) else { return };
    let offered = for_providers(&schema);
    assert!(offered["type"] == "object" && offered["properties"].is_object());
    assert!(["allOf", "anyOf", "oneOf", "$ref"].into_iter().all(|keyword| offered.get(keyword).is_none()));
    for name in offered["required"].as_array().into_iter().flatten() {
        assert!(offered["properties"].get(name.as_str().unwrap()).is_some());
    }

    let Ok(Value::Object(written)) = serde_json::from_str::<Value>(arguments) else { return };
    let mut coerced = Value::Object(written.clone());
    coerce(&schema, &mut coerced);
    let coerced = coerced.as_object().unwrap();
    assert!(coerced.keys().all(|name| written.contains_key(name)));
    assert!(written.iter().all(|(name, value)| value.is_null() || coerced.contains_key(name)));
}

/// Takes a form's schema, then what the user typed. The server gets all that it requires, in its types, and no more.
pub fn form(text: &str) {
    let (schema, message) = halves(text);
    let Ok(schema) = serde_json::from_str::<Value>(schema) else { return };
    let form = Form { schema, ..Form::default() };
    for meaning in [Meaning::Other, Meaning::Yes, Meaning::No] {
        let Some(answer) = form.read(message, meaning).and_then(|given| form.complete(&given).ok()) else { continue };
        assert!(answer.as_object().unwrap().keys().all(|name| form.fields().any(|field| field.name == name.as_str())));
        for field in form.fields() {
            match answer.get(field.name) {
                Some(value) => assert!(field.default() == Some(value) || fits(&field, value), "{value}"),
                None => assert!(!field.is_required),
            }
        }
    }
}

fn fits(field: &Field, value: &Value) -> bool {
    let choices = field.choices();
    let is_chosen = |value: &Value| choices.iter().any(|(choice, _)| value.as_str() == Some(*choice));
    match field.schema["type"].as_str() {
        Some("array") => value.as_array().is_some_and(|items| items.iter().all(is_chosen)),
        _ if !choices.is_empty() => is_chosen(value),
        Some("boolean") => value.is_boolean(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        _ => value.is_string(),
    }
}
