//! A tool's question to the user, and what counts as its answer.
//!
//! Invariant: an answer comes from the user's own input or from the form's defaults, never from a model.

use regex::RegexBuilder;
use serde_json::{Map, Value, json};

use super::{
    content::nests_within_limit,
    schema,
    text::{fold, one_line},
    vocabulary::Meaning,
};

/// Of its JSON.
const LARGEST_FORM: usize = 16_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Form {
    pub message: String,
    /// A JSON schema with flat `properties`. Null if only a yes is wanted.
    pub schema: Value,
    /// Where the user has to go before they answer.
    pub link: Option<String>,
    /// A write has reached its server and waits for this, so silence leaves its outcome unknown.
    pub is_under_way: bool,
}

/// A call that stopped for something that only the user can give.
#[derive(Debug, Clone, PartialEq)]
pub enum Pause {
    /// `resume` is what the adapter needs to go on.
    Question { form: Form, resume: String },
    /// Nothing ran.
    SignIn { link: String },
}

pub struct Field<'a> {
    pub name: &'a str,
    pub schema: &'a Value,
    pub is_required: bool,
}

impl Form {
    pub fn fits_on_a_card(&self) -> bool {
        let is_plain = |link: &str| {
            (link.starts_with("https://") || link.starts_with("http://"))
                && link.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>".contains(&byte))
        };
        nests_within_limit(&self.schema)
            && json!([self.message, self.schema, self.link]).to_string().len() <= LARGEST_FORM
            && self.link.as_deref().is_none_or(is_plain)
    }

    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        let required = self.schema["required"].as_array();
        self.schema["properties"].as_object().into_iter().flatten().map(move |(name, schema)| Field {
            name,
            schema,
            is_required: required.is_some_and(|required| required.iter().any(|one| one == name)),
        })
    }

    /// The field that a bare answer is for.
    pub fn sole_field(&self) -> Option<Field<'_>> {
        let is_alone = self.fields().count() == 1;
        let mut open = self.fields().filter(|field| is_alone || field.is_required && field.default().is_none());
        open.next().filter(|_| open.next().is_none())
    }

    /// The answer that a message gives, if it is one. `meaning` is `No` only for a message that says nothing else.
    pub fn read(&self, message: &str, meaning: Meaning) -> Option<Value> {
        let named = serde_json::from_str(message).unwrap_or_else(|_| self.named_values(message));
        if !named.is_empty() {
            return Some(named.into());
        }
        let Some(field) = self.sole_field() else { return meaning.is_yes().then(|| json!({})) };
        let value: Value = match meaning {
            _ if field.choice(message).is_some() => message.into(),
            Meaning::Yes | Meaning::Confirm | Meaning::No if field.kind() == "boolean" => meaning.is_yes().into(),
            Meaning::Yes | Meaning::Confirm if field.default().is_some() => return Some(json!({})),
            Meaning::No | Meaning::Withdraw => return None,
            _ if message.ends_with(['?', '？']) => return None,
            _ => message.into(),
        };
        Some(json!({ field.name: value }))
    }

    /// Reads `name: value`, by a field's name or title.
    fn named_values(&self, message: &str) -> Map<String, Value> {
        let mut found = Vec::new();
        for field in self.fields() {
            let labels = [field.name, field.title()].map(regex::escape).join("|");
            let pattern =
                RegexBuilder::new(&format!(r"(?:^|[\n,;])[\s*-]*(?:{labels})\s*[:=：]")).case_insensitive(true).build();
            found.extend(
                pattern.ok().and_then(|pattern| pattern.find(message)).map(|label| (label.range(), field.name)),
            );
        }
        found.sort_by_key(|(label, _)| label.start);
        let ends = found.iter().skip(1).map(|(label, _)| label.start).chain([message.len()]);
        let value = |((label, name), end): (&(std::ops::Range<usize>, &str), usize)| {
            Some(((*name).to_owned(), message.get(label.end..end)?.trim().trim_end_matches([',', ';']).into()))
        };
        found.iter().zip(ends).filter_map(value).collect()
    }

    /// The answer as the server is to get it: typed, with defaults, and nothing that it did not ask for.
    pub fn complete(&self, given: &Value) -> Result<Value, String> {
        let mut answer = Map::new();
        for field in self.fields() {
            let name = one_line(field.title(), 80);
            match given.get(field.name).filter(|value| !value.is_null() && *value != "") {
                Some(value) => {
                    let value = field.fit(value.clone()).map_err(|wanted| format!("{name} must be {wanted}"))?;
                    answer.insert(field.name.into(), value);
                }
                None if field.is_required && field.default().is_none() => return Err(format!("{name} is missing")),
                None => answer.extend(field.default().map(|default| (field.name.into(), default.clone()))),
            }
        }
        Ok(answer.into())
    }
}

impl Field<'_> {
    pub fn title(&self) -> &str {
        self.schema["title"].as_str().filter(|title| !title.is_empty()).unwrap_or(self.name)
    }

    pub fn default(&self) -> Option<&Value> {
        self.schema.get("default").filter(|default| !default.is_null())
    }

    fn kind(&self) -> &str {
        self.schema["type"].as_str().unwrap_or("string")
    }

    /// Each value that may be chosen, with what it is called.
    pub fn choices(&self) -> Vec<(&str, &str)> {
        let of = self.schema.get("items").unwrap_or(self.schema);
        let listed = |keyword: &str| of[keyword].as_array().into_iter().flatten();
        let plain = listed("enum").enumerate().map(|(place, value)| (value, &of["enumNames"][place]));
        let titled = listed("oneOf").chain(listed("anyOf")).map(|choice| (&choice["const"], &choice["title"]));
        let named =
            plain.chain(titled).filter_map(|(value, title)| value.as_str().zip(title.as_str().or(value.as_str())));
        named.collect()
    }

    fn choice(&self, text: &str) -> Option<&str> {
        let (choices, folded) = (self.choices(), fold(text.trim().trim_end_matches(['.', '!'])));
        let exact = choices.iter().find(|(value, _)| *value == text);
        let alike = choices.iter().find(|(value, title)| fold(value) == folded || fold(title) == folded);
        exact.or(alike).map(|(value, _)| *value)
    }

    /// The error says what is wanted.
    fn fit(&self, value: Value) -> Result<Value, String> {
        let mut holder = json!({ "value": value });
        schema::coerce(&json!({ "properties": { "value": self.schema } }), &mut holder);
        let choices = self.choices();
        let chosen = |text: Option<&str>| {
            let titles = || choices.iter().map(|(_, title)| one_line(title, 80)).collect::<Vec<_>>().join(", ");
            text.and_then(|text| self.choice(text)).map(Value::from).ok_or_else(|| format!("among {}", titles()))
        };
        let (value, size, bounds, unit) = match (self.kind(), holder["value"].take()) {
            ("array", value) => {
                let items: Vec<_> = match &value {
                    Value::Array(items) => items.iter().map(|item| chosen(item.as_str())).collect(),
                    other => other.as_str().unwrap_or_default().split(',').map(|item| chosen(Some(item))).collect(),
                };
                let count = items.len() as f64;
                (items.into_iter().collect::<Result<_, _>>()?, count, ["minItems", "maxItems"], " choices")
            }
            (_, value) if !choices.is_empty() => return chosen(value.as_str()),
            ("boolean", value) => {
                return match value.as_str().map(fold).as_deref() {
                    _ if value.is_boolean() => Ok(value),
                    Some(word @ ("yes" | "no")) => Ok((word == "yes").into()),
                    _ => Err("yes or no".into()),
                };
            }
            ("integer", value) if !value.is_i64() => return Err("a whole number".into()),
            ("integer" | "number", value) => {
                let size = value.as_f64().ok_or("a number")?;
                (value, size, ["minimum", "maximum"], "")
            }
            (_, value) => {
                let length = value.as_str().ok_or("text")?.chars().count() as f64;
                (value, length, ["minLength", "maxLength"], " characters")
            }
        };
        match bounds.map(|bound| self.schema[bound].as_f64()) {
            [Some(least), _] if size < least => Err(format!("at least {least}{unit}")),
            [_, Some(most)] if size > most => Err(format!("at most {most}{unit}")),
            _ => Ok(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(properties: Value, required: &[&str]) -> Form {
        Form { schema: json!({ "properties": properties, "required": required }), ..Form::default() }
    }

    fn typed(form: &Form, message: &str, meaning: Meaning) -> Option<Result<Value, String>> {
        form.read(message, meaning).map(|answer| form.complete(&answer))
    }

    #[test]
    fn a_bare_message_answers_the_one_open_field() {
        let floor = json!({ "type": "integer", "minimum": 1, "maximum": 9 });
        let view = json!({ "type": "string", "oneOf": [{ "const": "v1", "title": "Biển" }, { "const": "no" }] });
        for (field, message, meaning, answer) in [
            (&floor, "3", Meaning::Other, Some(Ok(json!(3)))),
            (&floor, "12", Meaning::Other, Some(Err("a must be at most 9"))),
            (&floor, "the top", Meaning::Other, Some(Err("a must be a whole number"))),
            (&floor, "no", Meaning::No, None),
            (&view, "bien.", Meaning::Other, Some(Ok(json!("v1")))),
            (&view, "No", Meaning::No, Some(Ok(json!("no")))),
            (&view, "garden", Meaning::Other, Some(Err("a must be among Biển, no"))),
            (&json!({ "type": "boolean" }), "Ừ", Meaning::Yes, Some(Ok(json!(true)))),
            (&json!({ "type": "boolean", "default": true }), "no", Meaning::No, Some(Ok(json!(false)))),
            (&json!({ "type": "string" }), "007", Meaning::Other, Some(Ok(json!("007")))),
            (&json!({ "type": "string" }), "Why do you ask?", Meaning::Other, None),
            (&json!({ "type": "string", "default": "x" }), "ok", Meaning::Yes, Some(Ok(json!("x")))),
        ] {
            let expected = answer.map(|answer| answer.map(|value| json!({ "a": value })).map_err(str::to_owned));
            assert_eq!(typed(&form(json!({ "a": field }), &["a"]), message, meaning), expected, "{message}");
        }
    }

    #[test]
    fn several_fields_are_named_and_defaults_fill_the_rest() {
        let fields = json!({
            "name": { "type": "string", "title": "Full name" },
            "nights": { "type": "integer" },
            "extras": { "type": "array", "items": { "enum": ["cot", "spa"] } },
            "quiet": { "type": "boolean", "default": true },
        });
        let form = form(fields, &["name", "nights"]);
        let whole = json!({ "name": "Lê, An", "nights": 2, "extras": ["cot", "spa"], "quiet": true });
        for message in ["Full name: Lê, An\nnights: 2\nextras: cot, Spa", "nights=2, extras: cot,spa; name: Lê, An"] {
            assert_eq!(typed(&form, message, Meaning::Other), Some(Ok(whole.clone())), "{message}");
        }
        assert_eq!(typed(&form, "yes", Meaning::Yes), Some(Err("Full name is missing".into())));
        assert_eq!(typed(&form, "Two nights", Meaning::Other), None);
        assert_eq!(form.complete(&json!({ "name": "An", "nights": "2", "admin": true })).unwrap().get("admin"), None);
    }

    #[test]
    fn a_link_is_a_plain_web_address() {
        for (link, fits) in
            [("https://a.example/?b=c", true), ("javascript:alert(1)", false), ("https://a> **b**", false)]
        {
            assert_eq!(Form { link: Some(link.into()), ..Form::default() }.fits_on_a_card(), fits, "{link}");
        }
    }
}
