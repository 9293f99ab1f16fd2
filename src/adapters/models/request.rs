//! What the requests of all three APIs share.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::{
    chat,
    dialect::{Dialect, Quirk},
    endpoint::{Api, ModelEndpoint},
    messages, responses,
};
use crate::domain::{
    catalog::tool_name,
    content::{Reasoning, ToolCall},
    file::Picture,
    markers::{marked, unseen},
    model::{ModelRequest, Round},
    step::Step,
};

#[derive(Debug, Clone, Copy, Default)]
pub struct Sampling {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
}

/// What the operator wants in every request.
#[derive(Debug, Clone, Default)]
pub struct Tuning {
    pub reasoning_effort: Option<String>,
    /// A null removes its field.
    pub extra_body: Map<String, Value>,
}

/// All that decides how one request is written.
#[derive(Clone, Copy)]
pub struct Draft<'a> {
    pub to: &'a ModelEndpoint,
    pub sampling: Sampling,
    pub tuning: &'a Tuning,
    pub dialect: &'a Dialect,
    pub request: &'a ModelRequest,
    /// A record of the request names each picture in place of its bytes.
    pub is_for_record: bool,
}

/// A parameter that a provider may refuse: its name in `Dialect`, and its fields if it is wanted.
pub type Choice = (&'static str, Option<Value>);

pub struct Body {
    pub json: Box<RawValue>,
    /// The choices that it holds.
    pub chosen: Vec<&'static str>,
}

/// A text with the pictures that the model gets beside it.
pub type Shown<'a> = (String, Vec<&'a Picture>);

impl<'a> Draft<'a> {
    pub fn body(self) -> serde_json::Result<Body> {
        match self.to.api {
            Api::Chat => chat::body(self),
            Api::Responses => responses::body(self),
            Api::Messages => messages::body(self),
        }
    }

    /// `parameters` are those that cannot be done without.
    pub fn assemble(
        self,
        content: impl Serialize,
        parameters: Value,
        choices: impl IntoIterator<Item = Choice>,
    ) -> serde_json::Result<Body> {
        #[derive(Serialize)]
        struct Whole<T> {
            #[serde(flatten)]
            content: T,
            #[serde(flatten)]
            parameters: Map<String, Value>,
        }
        let (mut fields, mut chosen) = (Map::new(), Vec::new());
        let mut add = |patch: &Value| patch.as_object().into_iter().for_each(|patch| merge(&mut fields, patch));
        add(&json!({ "model": self.to.model, "stream": true }));
        add(&parameters);
        for (name, patch) in choices.into_iter().filter(|(name, _)| !self.dialect.contains(&Quirk::Refuses(name))) {
            chosen.extend(patch.inspect(&mut add).map(|_| name));
        }
        merge(&mut fields, &self.tuning.extra_body);
        chosen.retain(|name| !self.tuning.extra_body.contains_key(*name));
        Ok(Body { json: serde_json::value::to_raw_value(&Whole { content, parameters: fields })?, chosen })
    }

    /// Some servers count the room for the reply against the context.
    pub fn max_tokens(self) -> Option<u32> {
        self.sampling.max_tokens.filter(|_| !self.request.is_reduced)
    }

    pub fn temperature(self) -> Choice {
        ("temperature", self.sampling.temperature.map(|temperature| json!({ "temperature": temperature })))
    }

    /// Each with its user's message. Many chat templates insist that roles alternate, so the summary shares the first.
    pub fn rounds(self) -> impl Iterator<Item = (Shown<'a>, &'a Round)> {
        let summary = self.request.summary.as_ref();
        let mut summary = summary.map(|text| format!("Summary of the conversation so far:\n{text}\n\n---\n\n"));
        self.request.rounds.iter().map(move |round| {
            let gap = if round.notes.is_empty() { "" } else { "\n\n" };
            let text = [&summary.take().unwrap_or_default(), &*round.message.text(), gap, &round.notes].concat();
            (self.shown(text, round.message.pictures().collect()), round)
        })
    }

    pub fn result(self, call: &'a ToolCall) -> Shown<'a> {
        let Some(result) = &call.result else { return Shown::default() };
        self.shown(marked(result), result.content.pictures().collect())
    }

    fn shown(self, text: String, pictures: Vec<&'a Picture>) -> Shown<'a> {
        match self.dialect.contains(&Quirk::TakesNoImages) {
            true => (text + &unseen(&pictures), Vec::new()),
            false => (text, pictures),
        }
    }

    pub fn base64(self, picture: &Picture) -> String {
        match self.is_for_record {
            true => format!("[an image of {} bytes]", picture.bytes.len()),
            false => BASE64_STANDARD.encode(&picture.bytes),
        }
    }

    pub fn data_url(self, picture: &Picture) -> String {
        format!("data:{};base64,{}", picture.media_type(), self.base64(picture))
    }

    /// The signed or encrypted blocks of a step, if this provider wrote them.
    pub fn own_blocks(self, step: &'a Step) -> &'a [Value] {
        let is_own = |reasoning: &&Reasoning| {
            reasoning.provider == Some(self.to.provider()) && !self.dialect.contains(&Quirk::RefusesBlocks)
        };
        step.content.reasoning().filter(is_own).map_or(&[], |reasoning| &reasoning.details)
    }
}

/// Servers answer 400 to an odd name in the history.
pub fn name_of(call: &ToolCall) -> String {
    Some(tool_name(&call.name)).filter(|name| !name.is_empty()).unwrap_or_else(|| "unnamed".into())
}

/// Servers answer 500 to a history that holds broken JSON.
pub fn arguments_of(call: &ToolCall) -> Cow<'_, Value> {
    call.arguments.as_ref().map_or_else(|| Cow::Owned(json!({})), Cow::Borrowed)
}

pub fn arguments_text(call: &ToolCall) -> String {
    serde_json::to_string(&arguments_of(call)).unwrap_or_default()
}

/// As a JSON merge patch (RFC 7396) does.
fn merge(fields: &mut Map<String, Value>, patch: &Map<String, Value>) {
    for (name, value) in patch {
        match (fields.get_mut(name), value) {
            (_, Value::Null) => drop(fields.shift_remove(name)),
            (Some(Value::Object(inner)), Value::Object(patch)) => merge(inner, patch),
            _ => drop(fields.insert(name.clone(), value.clone())),
        }
    }
}
