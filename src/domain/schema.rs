//! Tools' JSON schemas: making one that providers take, and fitting a model's arguments to it.

use serde_json::{Map, Value, json};

const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Of the values that are coerced.
const DEEPEST: usize = 8;

/// The nearest schema that providers accept. It may allow more than `schema`, which still checks each call.
pub fn for_providers(schema: &Value) -> Value {
    let mut offered = schema.as_object().cloned().unwrap_or_default();
    let properties = all_properties(schema);
    // Only a plain object is taken at the top.
    for keyword in COMBINERS.into_iter().chain(["$ref", "enum", "const", "not"]) {
        offered.shift_remove(keyword);
    }
    let required = required(schema);
    if !required.is_empty() || offered.contains_key("required") {
        offered.insert("required".into(), required.into_iter().filter(|name| properties.contains_key(*name)).collect());
    }
    offered.insert("type".into(), "object".into());
    offered.insert("properties".into(), properties.into());
    let mut offered = offered.into();
    repair(&mut offered);
    offered
}

/// An object that has exactly these properties.
pub fn object(properties: Value) -> Value {
    let names = Value::from_iter(properties.as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
    json!({ "type": "object", "properties": properties, "required": names, "additionalProperties": false })
}

fn referred<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn listed<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema[keyword].as_array().into_iter().flatten()
}

/// The schemas that `schema` refers to or combines.
fn branches<'a>(root: &'a Value, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
    referred(root, schema).into_iter().chain(COMBINERS.into_iter().flat_map(|keyword| listed(schema, keyword)))
}

/// `schema` and all that it refers to or combines, each once.
fn alternatives<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let (mut found, mut next) = (vec![schema], 0);
    while let Some(schema) = found.get(next) {
        let fresh: Vec<_> =
            branches(root, schema).filter(|branch| !found.iter().any(|known| std::ptr::eq(*known, *branch))).collect();
        found.extend(fresh);
        next += 1;
    }
    found
}

fn all_properties(schema: &Value) -> Map<String, Value> {
    let mut properties = Map::new();
    let all = alternatives(schema, schema).into_iter().filter_map(|schema| schema["properties"].as_object());
    for (name, property) in all.flatten() {
        match properties.get_mut(name) {
            Some(earlier) if earlier != property => *earlier = json!({ "anyOf": [earlier.take(), property] }),
            _ => drop(properties.insert(name.clone(), property.clone())),
        }
    }
    properties
}

/// What every call must have, whichever branch it takes.
fn required(schema: &Value) -> Vec<&str> {
    let binding = [schema].into_iter().chain(listed(schema, "allOf"));
    let binding = binding.flat_map(|part| [Some(part), referred(schema, part)]).flatten();
    let names: indexmap::IndexSet<_> =
        binding.flat_map(|part| listed(part, "required")).filter_map(Value::as_str).collect();
    names.into_iter().collect()
}

fn allows(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || listed(schema, "type").any(|listed| listed == kind)
}

/// Gives every array its `items`.
fn repair(schema: &mut Value) {
    if *schema == true {
        *schema = json!({});
    }
    if allows(schema, "array") && !schema["items"].is_object() {
        let tuple: Vec<_> = listed(schema, "items").chain(listed(schema, "prefixItems")).cloned().collect();
        schema["items"] = if tuple.is_empty() { json!({}) } else { json!({ "anyOf": tuple }) };
        // Kept beside its copy, it would double the schema at each level.
        if let Some(keywords) = schema.as_object_mut() {
            keywords.shift_remove("prefixItems");
        }
    }
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(repair)
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(list)) => list.iter_mut().for_each(repair),
            ("items" | "additionalProperties", inner @ Value::Object(_)) => repair(inner),
            _ => {}
        }
    }
}

/// Rewrites values that mean what the schema asks for, but in another type: `"4"` for `4`. It guesses nothing.
pub fn coerce(schema: &Value, arguments: &mut Value) {
    coerce_within(schema, schema, arguments, DEEPEST);
}

fn coerce_within(root: &Value, schema: &Value, value: &mut Value, depth: usize) {
    let options = alternatives(root, schema);
    let allowed = |kind: &str| options.iter().any(|option| allows(option, kind));
    let choices = || options.iter().flat_map(|option| listed(option, "enum"));
    let meant = match &*value {
        Value::String(text) if allowed("string") || choices().any(Value::is_string) => {
            let is_same =
                |choice: &&Value| choice.as_str().is_some_and(|choice| choice.eq_ignore_ascii_case(text.trim()));
            choices().find(|choice| *choice == value).or(choices().find(is_same)).cloned()
        }
        Value::String(text) => {
            let text = if ["True", "False"].contains(&text.as_str()) { text.to_lowercase() } else { text.clone() };
            serde_json::from_str(&text)
                .ok()
                .filter(|parsed| is_lossless(parsed, &text) && allowed(kind_of(parsed, allowed("integer"))))
        }
        Value::Number(number) if !number.is_f64() && allowed("string") && !allowed("integer") && !allowed("number") => {
            Some(number.to_string().into())
        }
        _ => None,
    };
    meant.into_iter().for_each(|meant| *value = meant);
    let Some(depth) = depth.checked_sub(1) else { return };
    match value {
        Value::Array(items) => {
            let Some(of_item) = options.iter().find_map(|option| option.get("items")) else { return };
            items.iter_mut().for_each(|item| coerce_within(root, of_item, item, depth));
        }
        Value::Object(fields) => fields.retain(|name, field| {
            let Some(property) = options.iter().find_map(|option| option["properties"].get(name)) else { return true };
            coerce_within(root, property, field, depth);
            // Models write null for an argument that they mean to leave out.
            !field.is_null() || alternatives(root, property).iter().any(|option| allows(option, "null"))
        }),
        _ => {}
    }
}

/// "1.500" may be a thousand and a half, and twenty digits do not fit in a number.
fn is_lossless(parsed: &Value, text: &str) -> bool {
    let has_thousands = text.split_once('.').is_some_and(|(_, fraction)| fraction.trim().len() == 3);
    !parsed.is_f64() || !has_thousands && text.len() <= 15
}

fn kind_of(value: &Value, takes_integers: bool) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if takes_integers && !number.is_f64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_schema_is_offered_as_it_is() {
        let plain = json!({ "type": "object", "properties": { "items": { "type": "string" } }, "required": ["items"] });
        assert_eq!(for_providers(&plain).to_string(), plain.to_string());
    }

    #[test]
    fn arrays_get_items_and_the_top_becomes_one_object() {
        let schema = json!({
            "anyOf": [{ "properties": { "id": { "type": "integer" } }, "required": ["id"] }, { "$ref": "#/$defs/tags" }],
            "$defs": { "tags": { "properties": { "tags": { "type": ["array", "null"] } }, "anyOf": [{ "$ref": "#" }] } },
        });
        let offered = for_providers(&schema);
        let properties = json!({ "id": { "type": "integer" }, "tags": { "type": ["array", "null"], "items": {} } });
        assert_eq!((&offered["type"], &offered["properties"]), (&json!("object"), &properties));
        assert!(offered.get("anyOf").is_none() && offered.get("required").is_none());
    }

    #[test]
    fn nested_tuples_do_not_multiply() {
        let (mut written, mut offered) = (json!({ "type": "string" }), json!({ "type": "string" }));
        for _ in 0..12 {
            written = json!({ "type": "array", "prefixItems": [written] });
            offered = json!({ "type": "array", "items": { "anyOf": [offered] } });
        }
        assert_eq!(for_providers(&json!({ "properties": { "a": written } }))["properties"]["a"], offered);
    }

    #[test]
    fn only_what_loses_nothing_is_coerced() {
        let optional = |kind| json!({ "anyOf": [{ "type": kind }, { "type": "null" }] });
        for (property, given, expected) in [
            (json!({ "type": "integer" }), json!("4"), json!(4)),
            (optional("integer"), json!("4"), json!(4)),
            (json!({ "type": "integer" }), json!("4.5"), json!("4.5")),
            (json!({ "type": "integer" }), json!("four"), json!("four")),
            (json!({ "type": "number" }), json!("19.90"), json!(19.9)),
            (json!({ "type": "number" }), json!("1.500"), json!("1.500")),
            (json!({ "type": "boolean" }), json!("True"), json!(true)),
            (json!({ "type": "string" }), json!(12), json!("12")),
            (json!({ "type": "string" }), json!("007"), json!("007")),
            (json!({ "enum": ["tourism"] }), json!("Tourism"), json!("tourism")),
            (json!({ "type": "array", "items": { "type": "integer" } }), json!("[\"1\", 2]"), json!([1, 2])),
            (optional("string"), json!(null), json!(null)),
        ] {
            let mut arguments = json!({ "a": given, "unset": null });
            coerce(&json!({ "properties": { "a": property, "unset": { "type": "string" } } }), &mut arguments);
            assert_eq!(arguments, json!({ "a": expected }));
        }
    }
}
