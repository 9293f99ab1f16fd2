//! What arrives at the doors for other clients.

use std::net::IpAddr;

use serde_json::{Value, json};

use crate::{
    adapters::{
        channels::{arrival::Said, telegram, zalo},
        http::{
            forwarded::client,
            openai::request::{Chat, EXCHANGES_READ, MARK_DIGITS, mark_line},
        },
    },
    domain::{channel::Channel, file::MOST_FILES},
};

/// A request stays within its limits. Whatever an answer says, our own mark is read, and only it is taken off.
pub fn openai_request(text: &str) {
    if let Ok(chat) = Chat::read(text.as_bytes()) {
        assert!(chat.history.len() <= EXCHANGES_READ && chat.files.len() <= MOST_FILES);
        assert!(chat.mark.is_none_or(|mark| mark.len() == MARK_DIGITS));
    }
    let answer = format!("{text}{}", mark_line("0a1b2c"));
    let body = json!({ "messages": [{ "role": "user", "content": "hi" }, { "role": "assistant", "content": answer }] });
    let chat = Chat::read(body.to_string().as_bytes()).unwrap();
    assert_eq!(chat.mark.as_deref(), Some("0a1b2c"));
    assert_eq!(chat.history[0].answer.trim_end(), text.trim_end());
}

/// An update stays in its service's conversations. Only the yes button, or a person's own words, can be a yes.
pub fn chat_update(bytes: &[u8]) {
    let Ok(update) = serde_json::from_slice::<Value>(bytes) else { return };
    if let Some(arrival) = zalo::read(&update) {
        assert!(Channel::Zalo.chat_of(&arrival.key).is_some());
    }
    let me = json!({ "id": 1, "username": "desk_bot", "can_read_all_group_messages": true });
    let Some(arrival) = telegram::read(&update, &me) else { return };
    assert!(Channel::Telegram.chat_of(&arrival.key).is_some());
    let message = &update["message"];
    match arrival.said {
        Said::Click { decision, .. } => {
            let data = update["callback_query"]["data"].as_str().unwrap();
            assert_eq!(decision.approve, data == format!("y:{}", decision.id));
        }
        Said::Message { may_be_a_yes: true, .. } => {
            assert!(message["from"]["is_bot"] != true);
            assert!(message["forward_origin"].is_null() && message["via_bot"].is_null());
        }
        _ => {}
    }
}

/// Any header names someone, and nothing that a client writes before our proxy's entry changes whom.
pub fn forwarded_for(text: &str) {
    let (proxy, stranger) = (Some(IpAddr::from([10, 0, 0, 1])), Some(IpAddr::from([192, 0, 2, 7])));
    assert!(!client(proxy, text.lines()).is_empty());

    let appended = format!("{text}, 192.0.2.7, 10.0.0.2");
    assert_eq!(&*client(proxy, appended.lines()), "192.0.2.7");
    assert_eq!(&*client(stranger, text.lines()), "192.0.2.7");
}
