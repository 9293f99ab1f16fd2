//! Filling a tool's arguments from a request, by each argument's name and type.

use serde_json::{Map, Value};

use super::speech::pick;
use super::{details, facts};
use crate::domain::{
    catalog::ToolSpec,
    dates,
    model::Situation,
    text::{clip, has_any, spaced, words},
};

const LONGEST_NOTE: usize = 400;

pub struct Source<'a> {
    pub request: &'a str,
    /// What the user has said about themselves, now or before.
    pub known: &'a [String],
    pub situation: &'a Situation,
}

impl Source<'_> {
    /// Adds to `arguments` what the request says, and returns the names of the required ones that are still missing.
    pub fn fill(&self, tool: &ToolSpec, arguments: &mut Map<String, Value>) -> Vec<String> {
        for (name, schema) in tool.parameters["properties"].as_object().into_iter().flatten() {
            let role = spaced(name);
            let value = self
                .stated(&role, schema)
                .or_else(|| arguments.get(name).cloned())
                .or_else(|| self.assumed(&role, schema));
            arguments.extend(value.map(|value| (name.clone(), value)));
        }
        let required = tool.parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        required.filter(|name| !arguments.contains_key(*name)).map(|name| name.replace('_', " ")).collect()
    }

    fn stated(&self, role: &str, schema: &Value) -> Option<Value> {
        let text = self.request;
        let is = |names| has_any(role, names);
        let token = |fits: fn(&str) -> bool| {
            text.split_whitespace()
                .map(|word| word.trim_matches(|mark: char| !mark.is_alphanumeric()))
                .rfind(|word| fits(word))
        };
        Some(match () {
            () if is("language") => pick(self.situation.language, "en", "vi").into(),
            () if schema["enum"].is_array() => choice(schema, text)?,
            () if is("date") => dates::date(text, self.situation.now.date())?.to_string().into(),
            () if is("time") => dates::time(text)?.strftime("%H:%M").to_string().into(),
            () if is("party|guests|people") => details::party(text)?.into(),
            () if is("days|nights") => details::days(text)?.into(),
            () if is("limit|count") => details::top(text)?.into(),
            () if is("customer|name") => details::name(text)?.into(),
            () if is("symbol|ticker") => {
                token(|word| (2..=10).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase()))?
                    .into()
            }
            () if is("id") => token(|word| {
                word.len() > 5
                    && word.contains('-')
                    && word.starts_with(char::is_alphabetic)
                    && words(word).count() == 2
            })?
            .into(),
            () if is("query|request|question|text|prompt") => text.into(),
            () => return None,
        })
    }

    fn assumed(&self, role: &str, schema: &Value) -> Option<Value> {
        if has_any(role, "customer|name") {
            return Some(
                self.known
                    .iter()
                    .find_map(|fact| details::name(fact))
                    .unwrap_or_else(|| clip(&self.situation.user, 80).to_owned())
                    .into(),
            );
        }
        if has_any(role, "notes|note") {
            let needs: Vec<_> = self.known.iter().filter(|fact| facts::is_need(fact)).map(String::as_str).collect();
            return (!needs.is_empty()).then(|| clip(&needs.join("; "), LONGEST_NOTE).into());
        }
        self.known.iter().filter(|fact| !facts::is_negative(fact)).find_map(|fact| choice(schema, fact))
    }
}

/// A choice is named by itself, or by the words in brackets after it in the argument's description.
fn choice(schema: &Value, text: &str) -> Option<Value> {
    let (text, description) = (spaced(text), schema["description"].as_str().unwrap_or_default());
    let mention = |option: &Value| {
        let option = option.as_str()?;
        let aliases = description
            .split_once(&format!("{option} ("))
            .and_then(|(_, rest)| rest.split_once(')'))
            .map_or("", |(aliases, _)| aliases);
        let names = aliases.split(',').chain([option]).map(spaced).filter(|name| name.len() > 1);
        names.filter_map(|name| text.rfind(&name)).max()
    };
    schema["enum"]
        .as_array()?
        .iter()
        .filter_map(|option| Some((mention(option)?, option)))
        .max_by_key(|(place, _)| *place)
        .map(|(_, option)| option.clone())
}
