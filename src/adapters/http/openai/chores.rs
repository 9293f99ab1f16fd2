//! What clients ask a model behind the user's back: a title, tags, follow-ups.
//!
//! As a turn, one would decline the open card, so it is answered here and with no model.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::request::Chat;
use crate::domain::text::{clip, one_line};

const TITLE_WORDS: usize = 6;

static WANTS_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    let asks = r"(concise|short|brief|generate|summar|\d.word)[^.?]*\btitle\b";
    let chat = r"\b(this|the|following) (conversation|chat)\b";
    Regex::new(&format!(r"(?is){asks}.*{chat}|{chat}.*{asks}")).expect("a test compiles it")
});

pub fn answer(chat: &Chat, usual_title: &str) -> Option<String> {
    let prompt = chat.message.as_ref().unwrap_or(&chat.instructions);
    let opening = clip(prompt, 400);
    // Open WebUI wraps a real question in "### Task" too, when it adds documents to it.
    let is_task =
        opening.starts_with("### Task") && (prompt.contains("<chat_history>") || opening.contains("autocomplet"));
    if !chat.history.is_empty() || !is_task && !WANTS_TITLE.is_match(opening) {
        return None;
    }
    let said = prompt.lines().find_map(|line| ["USER:", "User:"].iter().find_map(|mark| line.split_once(mark)));
    let words: Vec<_> = said.into_iter().flat_map(|(_, said)| said.split_whitespace()).take(TITLE_WORDS).collect();
    let title = if words.is_empty() { usual_title.to_owned() } else { one_line(&words.join(" "), 60) };
    let as_json = || json!({ "title": title, "tags": [], "follow_ups": [], "queries": [], "text": "" }).to_string();
    Some(if is_task && prompt.contains("JSON") { as_json() } else { title })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chore_is_told_from_what_a_user_asks() {
        for (prompt, expected) in [
            ("Give a concise title for this conversation.\n\nUser: Book a table\nAI: When?", Some("Book a table")),
            ("Read this conversation and give:\n1. Its language\n2. A concise title", Some("Desk")),
            ("### Task:\nSuggest tags.\n<chat_history>\nUSER: yes\n</chat_history>", Some("yes")),
            ("### Task:\nAnswer from the context.\n<context>…</context>\nIs there parking?", None),
            ("What is the title of the film tonight? We had a chat about it.", None),
            ("Write a short title for my talk on chat bots", None),
        ] {
            let body = json!({ "messages": [{ "role": "user", "content": prompt }] }).to_string();
            assert_eq!(answer(&Chat::read(body.as_bytes()).unwrap(), "Desk").as_deref(), expected, "{prompt}");
        }
    }
}
