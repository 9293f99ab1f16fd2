//! Zalo's messages, as its Bot Platform's manual has them.

use serde_json::{Value, json};

use super::arrival::{Arrival, Said, Source};
use crate::domain::channel::Channel;

pub const LONGEST_TEXT: usize = 2_000;

pub fn read(body: &Value) -> Option<Arrival> {
    let event = body.get("result").unwrap_or(body);
    let message = Some(&event["message"]).filter(|message| message["from"]["is_bot"] != true)?;
    let text = message["text"].as_str().or(message["caption"].as_str());
    let photo = message["photo"].as_str().or(message["photo_url"].as_str());
    let said = match (text, photo) {
        (None, None) => Said::Unsupported,
        _ => Said::Message {
            text: text.unwrap_or_default().into(),
            file: photo.map(|url| ("photo.jpg".into(), Source::Url(url.into()))),
            may_be_a_yes: true,
        },
    };
    Some(Arrival {
        key: Channel::Zalo.conversation(message["from"]["id"].as_str()?, message["chat"]["id"].as_str()?)?,
        delivery: message["message_id"].as_str()?.into(),
        message_id: None,
        name: message["from"]["display_name"].as_str().map(Into::into),
        language: None,
        said,
    })
}

pub fn message(chat: &str, text: &str) -> Value {
    json!({ "chat_id": chat, "text": text })
}
