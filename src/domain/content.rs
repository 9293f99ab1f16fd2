//! What users, models, agents and tools say, as typed parts.
//!
//! Invariant: a result is held inside its call, so no cut can part them.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    file::{FileRef, LARGEST_DATA, Link, Picture, Source},
    long_text::LongText,
    text::{clip, estimate_tokens},
};

/// What a provider adds around each message.
pub const TOKENS_PER_MESSAGE: usize = 8;
/// About what providers count for a picture of the size that we send.
pub const PICTURE_TOKENS: usize = 1_500;
/// Of foreign JSON in a part. The stored whole must stay within the 128 levels that can be read back.
const DEEPEST_JSON: usize = 64;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Content(pub Vec<Part>);

#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Text(String),
    File(FileRef),
    Call(Box<ToolCall>),
    Reasoning(Reasoning),
    /// These three are for the user and for callers. The model reads of them in the text.
    Link(Link),
    Data(Value),
    Source(Source),
    /// Only in a request to the model, and never stored.
    Picture(Picture),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// `None` when the model wrote something that is not a JSON object.
    pub arguments: Option<Value>,
    /// The provider's own data, such as a thought signature, to be sent back.
    pub extra: Option<Value>,
    pub result: Option<ToolResult>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reasoning {
    /// Who wrote it, and alone may get it back. `None` if that was not recorded.
    pub provider: Option<String>,
    /// The field that it came in, and must go back in.
    pub field: String,
    pub text: String,
    /// Signed or encrypted blocks, which go back as they came.
    pub details: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolResult {
    pub status: Status,
    /// Whom a status other than `Ok` and `Question` is about. `None` if the engine kept the call back.
    pub callee: Option<Callee>,
    pub content: Content,
    /// Set if `content` holds only its beginning.
    pub whole: Option<LongText>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok,
    /// An agent needs an answer from the user.
    Question,
    /// Nothing happens until the user says yes.
    Awaiting,
    /// It goes on in the background.
    Running,
    Denied,
    Failed,
    /// It may have been carried out.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Callee {
    Tool(String),
    Agent(String),
}

impl<T: Into<String>> From<T> for Content {
    fn from(text: T) -> Self {
        Self(Some(text.into()).filter(|text| !text.is_empty()).map(Part::Text).into_iter().collect())
    }
}

impl Content {
    pub fn text(&self) -> Cow<'_, str> {
        let mut texts = self.0.iter().filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None });
        let first = Cow::from(texts.next().map_or("", String::as_str));
        texts.fold(first, |all, text| all + "\n" + text.as_str())
    }

    /// Leaves the other parts as they are.
    pub fn set_text(&mut self, text: String) {
        self.0.retain(|part| !matches!(part, Part::Text(_)));
        self.0.splice(..0, Self::from(text).0);
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &ToolCall> {
        self.0.iter().filter_map(|part| if let Part::Call(call) = part { Some(&**call) } else { None })
    }

    pub fn calls_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut ToolCall> {
        self.0.iter_mut().filter_map(|part| if let Part::Call(call) = part { Some(&mut **call) } else { None })
    }

    pub fn files(&self) -> impl DoubleEndedIterator<Item = &FileRef> {
        self.0.iter().filter_map(|part| if let Part::File(file) = part { Some(file) } else { None })
    }

    pub fn pictures(&self) -> impl Iterator<Item = &Picture> {
        self.0.iter().filter_map(|part| if let Part::Picture(picture) = part { Some(picture) } else { None })
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.0.iter().filter_map(|part| if let Part::Source(source) = part { Some(source) } else { None })
    }

    pub fn has_calls(&self) -> bool {
        self.calls().next().is_some()
    }

    pub fn reasoning(&self) -> Option<&Reasoning> {
        self.0.iter().find_map(|part| if let Part::Reasoning(reasoning) = part { Some(reasoning) } else { None })
    }

    pub fn drop_reasoning(&mut self) {
        self.0.retain(|part| !matches!(part, Part::Reasoning(_)));
    }

    pub fn tokens(&self) -> usize {
        let of_part = |part: &Part| match part {
            Part::Text(text) | Part::Reasoning(Reasoning { text, .. }) | Part::File(FileRef { name: text, .. }) => {
                estimate_tokens(text)
            }
            Part::Picture(_) => PICTURE_TOKENS,
            Part::Link(_) | Part::Data(_) | Part::Source(_) => 0,
            Part::Call(call) => {
                2 * TOKENS_PER_MESSAGE
                    + call.arguments.as_ref().map_or(0, value_tokens)
                    + call.result.as_ref().map_or(0, |result| result.content.tokens())
            }
        };
        self.0.iter().map(of_part).sum()
    }
}

impl Part {
    /// `None` if it is too large to be passed on as data.
    pub fn data(data: &Value) -> Option<Self> {
        (nests_within_limit(data) && data.to_string().len() <= LARGEST_DATA).then(|| Self::Data(data.clone()))
    }
}

impl ToolCall {
    pub fn status(&self) -> Option<Status> {
        self.result.as_ref().map(|result| result.status)
    }
}

impl Reasoning {
    /// A provider is `host:port/model`. Older records have no port.
    pub fn may_go_to(&self, provider: &str) -> bool {
        let without_port = || {
            let (address, model) = provider.split_once('/')?;
            Some(format!("{}/{model}", address.rsplit_once(':')?.0))
        };
        self.provider.as_ref().is_none_or(|author| author == provider || without_port().as_ref() == Some(author))
    }
}

impl ToolResult {
    pub fn new(status: Status, content: impl Into<Content>) -> Self {
        Self { status, callee: None, content: content.into(), whole: None }
    }

    /// Leaves `limit` characters to be read at once, and keeps the whole.
    pub fn shortened(mut self, limit: usize) -> Self {
        let text = self.content.text();
        if clip(&text, limit).len() < text.len() {
            let whole = LongText::new(&text);
            self.content.set_text(whole.part(0, limit));
            self.whole = Some(whole);
        }
        self
    }

    /// The engine did not send the call.
    pub fn held_back(reason: impl Into<String>) -> Self {
        Self::new(Status::Failed, reason.into())
    }

    pub fn denied(callee: Callee) -> Self {
        Self::new(Status::Denied, "").about(callee)
    }

    pub fn about(self, callee: Callee) -> Self {
        Self { callee: Some(callee), ..self }
    }
}

impl Status {
    /// The callee replied, with an answer or a question.
    pub fn is_reply(self) -> bool {
        matches!(self, Self::Ok | Self::Question)
    }

    pub fn went_well(self) -> bool {
        self.is_reply() || matches!(self, Self::Awaiting | Self::Running)
    }
}

pub fn value_tokens(value: &Value) -> usize {
    match value {
        Value::String(text) => estimate_tokens(text),
        Value::Array(items) => items.iter().map(value_tokens).sum(),
        Value::Object(fields) => fields.iter().map(|(key, value)| estimate_tokens(key) + value_tokens(value)).sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 1,
    }
}

pub fn nests_within_limit(value: &Value) -> bool {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(fields) => levels > 0 && fields.values().all(|field| fits(field, levels - 1)),
            _ => true,
        }
    }
    fits(value, DEEPEST_JSON)
}
