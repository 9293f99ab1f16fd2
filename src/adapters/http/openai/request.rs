//! A request for a chat completion. The agent has its own prompt, tools and history, so little of it counts.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::Value;

use crate::domain::{
    file::{MOST_FILES, RawFile},
    retold::Retold,
};

/// Of a resent history, only the end is compared.
pub const EXCHANGES_READ: usize = 200;

pub const MARK_DIGITS: usize = 6;

#[derive(Deserialize)]
struct Body {
    messages: Vec<Message>,
    stream: Option<bool>,
    #[serde(default)]
    stream_options: Value,
    user: Option<String>,
    safety_identifier: Option<String>,
    n: Option<u32>,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    #[serde(default)]
    content: Value,
}

pub struct Chat {
    pub history: Vec<Retold>,
    /// `None` if the last is not the user's.
    pub message: Option<String>,
    pub files: Vec<RawFile>,
    pub instructions: String,
    /// The latest in its history.
    pub mark: Option<String>,
    pub user: Option<String>,
    pub streams: bool,
    pub wants_usage: bool,
}

impl Message {
    fn parts(&self) -> impl Iterator<Item = &Value> {
        self.content.as_array().into_iter().flatten()
    }

    fn text(&self) -> String {
        let parts = self.parts().filter_map(|part| part["text"].as_str());
        self.content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
    }
}

/// An address is never fetched: it would be from inside the operator's network.
fn file(part: &Value) -> Result<RawFile, String> {
    let url = part["image_url"]["url"].as_str().or(part["file"]["file_data"].as_str());
    let read = url.and_then(|url| {
        let (media_type, encoded) = url.strip_prefix("data:")?.split_once(";base64,")?;
        let name = part["file"]["filename"].as_str().map_or_else(|| media_type.replace('/', "."), Into::into);
        Some(RawFile { name, media_type: media_type.into(), bytes: BASE64_STANDARD.decode(encoded).ok()?.into() })
    });
    read.ok_or_else(|| "A part must be text, or an image or a file as a data: URL in base64.".to_owned())
}

pub fn mark_line(mark: &str) -> String {
    format!("\n\n(ref {mark})")
}

fn take_mark(answer: &mut String) -> Option<String> {
    let (rest, mark) = answer.trim_end().strip_suffix(')')?.rsplit_once("(ref ")?;
    let (kept, mark) = (rest.len(), Some(mark.to_owned()).filter(|mark| mark.len() == MARK_DIGITS)?);
    answer.truncate(kept);
    Some(mark)
}

impl Chat {
    /// The error is for the client.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let mut body: Body =
            serde_json::from_slice(bytes).map_err(|error| format!("The body is not valid: {error}"))?;
        if body.n.is_some_and(|count| count != 1) {
            return Err("n must be 1.".to_owned());
        }
        let instructions = body.messages.extract_if(.., |one| matches!(&*one.role, "system" | "developer"));
        let instructions = instructions.map(|one| one.text()).collect();
        let last = body.messages.pop_if(|last| last.role == "user");
        let files = last.iter().flat_map(Message::parts).filter(|part| part["type"] != "text");
        let files = files.take(MOST_FILES + 1).map(file).collect::<Result<Vec<_>, _>>()?;
        if files.len() > MOST_FILES {
            return Err(format!("A message may hold {MOST_FILES} files."));
        }
        let pairs = body.messages.windows(2).filter(|pair| pair[0].role == "user" && pair[1].role == "assistant");
        let history = pairs.map(|pair| Retold { message: pair[0].text(), answer: pair[1].text() });
        // A client keeps a failed request as an empty answer.
        let mut history: Vec<_> = history.filter(|retold| !retold.answer.trim().is_empty()).collect();
        history.drain(..history.len().saturating_sub(EXCHANGES_READ));
        let mark = history.iter_mut().fold(None, |earlier, retold| take_mark(&mut retold.answer).or(earlier));
        Ok(Self {
            mark,
            history,
            message: last.map(|last| last.text()),
            files,
            instructions,
            user: body.user.or(body.safety_identifier),
            streams: body.stream == Some(true),
            wants_usage: body.stream_options["include_usage"] == true,
        })
    }
}
