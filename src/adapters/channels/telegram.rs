//! Telegram's updates and messages.

use serde_json::{Value, json};

use super::{
    arrival::{Arrival, Said, Source},
    markup::{self, Span, Style},
};
use crate::domain::{
    approval::{Approval, Decision},
    channel::Channel,
    language::Language,
    phrasebook::Phrases,
    profile::Profile,
    record::TurnRecord,
    text::{one_line, title},
};

pub const LONGEST_TEXT: usize = 4_096;
pub const UPDATES: [&str; 2] = ["message", "callback_query"];
const LONGEST_BUTTON_DATA: usize = 64;
/// Between a chat's id and that of a topic in it.
const TOPIC: char = '.';

/// `me` is what `getMe` gave.
pub fn read(update: &Value, me: &Value) -> Option<Arrival> {
    let click = update.get("callback_query");
    let message = click.unwrap_or(update).get("message")?;
    let from = &click.unwrap_or(message)["from"];
    // The anonymous administrators of a group all have one sender.
    if from["is_bot"] == true || click.is_none() && message.get("sender_chat").is_some() {
        return None;
    }
    let topic = message["message_thread_id"].as_i64().filter(|_| message["is_topic_message"] == true);
    let chat =
        message["chat"]["id"].as_i64()?.to_string() + &topic.map(|id| format!("{TOPIC}{id}")).unwrap_or_default();
    let said = match click {
        Some(click) => {
            let (answer, id) = click["data"].as_str()?.split_once(':')?;
            Said::Click { query: click["id"].as_str()?.into(), decision: Decision::new(id, answer == "y") }
        }
        None => said_in(message, me)?,
    };
    Some(Arrival {
        key: Channel::Telegram.conversation(&from["id"].as_i64()?.to_string(), &chat)?,
        delivery: update["update_id"].as_i64()?.to_string(),
        message_id: message["message_id"].as_i64().map(|id| id.to_string()),
        name: from["first_name"].as_str().map(Into::into),
        language: from["language_code"].as_str().and_then(Language::from_tag),
        said,
    })
}

fn said_in(message: &Value, me: &Value) -> Option<Said> {
    let written = message["text"].as_str().or(message["caption"].as_str());
    let mention = format!("@{}", me["username"].as_str().unwrap_or_default()).to_ascii_lowercase();
    let mut text = written.unwrap_or_default().to_owned();
    let is_whole =
        |at: &usize| !text[at + mention.len()..].starts_with(|next: char| next.is_ascii_alphanumeric() || next == '_');
    let mentioned = text.to_ascii_lowercase().find(&mention).filter(is_whole);
    mentioned.into_iter().for_each(|at| text.replace_range(at..at + mention.len(), ""));
    // In a forum, every message of a topic is a reply to its first.
    let replied = Some(&message["reply_to_message"]).filter(|first| first["forum_topic_created"].is_null());
    let is_private = message["chat"]["type"] == "private";
    let is_for_us = is_private || mentioned.is_some() || replied.is_some_and(|to| to["from"]["id"] == me["id"]);
    if !is_for_us && me["can_read_all_group_messages"] == true {
        return None;
    }
    let photo = message["photo"].as_array().and_then(|sizes| sizes.iter().max_by_key(|size| size["width"].as_u64()));
    let file = photo.or(message.get("document")).and_then(|file| {
        Some((
            file["file_name"].as_str().unwrap_or("photo.jpg").to_owned(),
            Source::Id(file["file_id"].as_str()?.into()),
        ))
    });
    let is_own = message["forward_origin"].is_null() && message["via_bot"].is_null();
    match (text.split_whitespace().next(), written.is_some() || file.is_some()) {
        (Some("/start"), _) => Some(Said::Start),
        (_, true) => Some(Said::Message { text, file, may_be_a_yes: is_for_us && is_own }),
        (_, false) => is_private.then_some(Said::Unsupported),
    }
}

/// The parameters that name a chat, or a topic in it.
pub fn to(chat: &str) -> Value {
    let (chat, topic) = chat.split_once(TOPIC).unwrap_or((chat, ""));
    let mut to = json!({ "chat_id": chat.parse::<i64>().unwrap_or(0) });
    topic.parse::<i64>().into_iter().for_each(|topic| to["message_thread_id"] = topic.into());
    to
}

/// In a group, it is a reply to `asked`, so that everyone sees whom it is for.
pub fn message(chat: &str, spans: &[Span], asked: Option<&str>) -> Value {
    let (mut message, mut entities, mut offset) = (to(chat), Vec::new(), 0);
    for (style, text) in spans {
        let length = text.encode_utf16().count();
        let kind = match style {
            Style::Plain => None,
            Style::Bold => Some("bold"),
            Style::Code => Some(if text.contains('\n') { "pre" } else { "code" }),
        };
        entities.extend(kind.map(|kind| json!({ "type": kind, "offset": offset, "length": length })));
        offset += length;
    }
    (message["text"], message["entities"]) = (markup::plain(spans).into(), entities.into());
    // A preview would fetch any address that a model writes.
    message["link_preview_options"] = json!({ "is_disabled": true });
    if let Some(id) = asked.and_then(|id| id.parse::<i64>().ok()).filter(|_| chat.starts_with('-')) {
        message["reply_parameters"] = json!({ "message_id": id, "allow_sending_without_reply": true });
    }
    message
}

/// With `profile`, it gets the buttons of the turn's cards.
pub fn answer(chat: &str, spans: &[Span], turn: &TurnRecord, profile: Option<&Profile>) -> Value {
    let mut message = message(chat, spans, turn.ticket.request.message_id.as_deref());
    let Some((profile, report)) = profile.zip(turn.report.as_ref().filter(|report| report.state.is_answered())) else {
        return message;
    };
    let phrases = profile.phrases(report.language);
    let cards = report.approvals.iter().zip(1..);
    let rows = cards.map(|(card, number)| buttons(card, (report.approvals.len() > 1).then_some(number), phrases));
    let rows: Vec<_> = rows.filter(|row| !row.is_empty()).collect();
    if !rows.is_empty() {
        message["reply_markup"] = json!({ "inline_keyboard": rows });
    }
    message
}

fn buttons(card: &Approval, number: Option<usize>, phrases: &Phrases) -> Vec<Value> {
    let which = number.map(|number| format!(" {number}: {}", one_line(card.name(), 30))).unwrap_or_default();
    let button = |answer: char, words: &str| {
        let (text, data) = (format!("{}{which}", words.trim_end_matches(['.', '。'])), format!("{answer}:{}", card.id));
        (data.len() <= LONGEST_BUTTON_DATA).then(|| json!({ "text": text, "callback_data": data }))
    };
    let needs_words = card.form.as_ref().is_some_and(|form| form.fields().next().is_some());
    let yes = button('y', &phrases.lines.i_approve).filter(|_| !card.is_confirmed && !needs_words);
    let no = if card.is_confirmed { title(phrases.words.withdraw()) } else { phrases.lines.i_decline.clone() };
    yes.into_iter().chain(button('n', &no)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ones_own_words_to_the_bot_can_be_a_yes() {
        let to_the_bot = json!({ "from": { "id": 1 } });
        for (mut message, reads_all, expected) in [
            (json!({ "text": "@Desk_bot yes" }), true, Some((" yes", true))),
            (json!({ "text": "yes", "reply_to_message": to_the_bot }), true, Some(("yes", true))),
            (json!({ "text": "@desk_bot2 yes" }), true, None),
            (json!({ "text": "yes" }), false, Some(("yes", false))),
            (json!({ "text": "@desk_bot yes", "forward_origin": {} }), true, Some((" yes", false))),
        ] {
            message["chat"] = json!({ "type": "group" });
            let said = said_in(
                &message,
                &json!({ "id": 1, "username": "desk_bot", "can_read_all_group_messages": reads_all }),
            );
            let said = said.as_ref().map(|said| match said {
                Said::Message { text, may_be_a_yes, .. } => (text.as_str(), *may_be_a_yes),
                _ => panic!("it is a message"),
            });
            assert_eq!(said, expected, "{message}");
        }
    }
}
