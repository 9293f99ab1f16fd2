//! What a model's server sends.

use serde_json::Value;

use crate::{
    adapters::models::{assembly::Assembly, calls::Calls, endpoint::Api, failure, thinking::VisibleText},
    domain::{
        self,
        content::nests_within_limit,
        memory::{Fact, LONGEST_SAVED_FACT},
        model::Fault,
        step::Step,
        text::spaced,
    },
    halves,
    stores::assert_storable,
};

pub fn stream(text: &str) {
    [Api::Chat, Api::Responses, Api::Messages].into_iter().for_each(|api| stream_of(text, api));
}

fn stream_of(text: &str, api: Api) {
    let (mut assembly, mut shown) = (Assembly::new(api), String::new());
    for line in text.lines() {
        if assembly.read(None, line).is_err() {
            return;
        }
        if let Some((news, append)) = assembly.answer.news() {
            shown = if append { shown + news } else { news.to_owned() };
        }
    }
    if let Ok(completion) = assembly.finish(&[], "model", "provider".into()) {
        assert!(completion.step.text().starts_with(&shown));
        assert_storable(completion.step);
    }
}

fn letters(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(|_: char| true)
}

/// The answer is the same wherever the chunks are cut, and holds nothing of a thought.
pub fn thinking(text: &str) {
    let (answer, shown) = visible(letters(text), &[]);
    assert!(answer.0.starts_with(&shown), "the user saw words that the answer lacks");
    assert_eq!(answer, visible([text], &[]).0);
    assert_eq!(visible(letters(text), &["book"]).0, visible([text], &["book"]).0);

    if !text.contains("</think>") {
        let (answer, shown) = visible(["<think>", text, "</think>", "Yes."], &[]);
        assert_eq!((answer.0.as_str(), answer.1, shown.as_str()), ("Yes.", false, "Yes."));
    }
}

/// The finished answer, and what the user saw while it was written.
fn visible<'a>(chunks: impl IntoIterator<Item = &'a str>, tools: &[&str]) -> ((String, bool), String) {
    let (mut answer, mut shown) = (VisibleText::default(), String::new());
    for chunk in chunks {
        answer.push(chunk);
        if let Some((news, append)) = answer.news() {
            shown = if append { shown + news } else { news.to_owned() };
        }
    }
    (answer.finish(tools), shown)
}

/// An object arrives as it was written, and one that was cut off does not arrive.
pub fn call_arguments(text: &str) {
    let read = arguments(letters(text), false);
    assert_eq!(read, arguments([text], false));
    assert!(read.iter().all(|read| read.is_object() && nests_within_limit(read)));

    let written = serde_json::from_str::<Value>(text).ok();
    if let Some(written) = written.filter(|written| written.is_object() && nests_within_limit(written)) {
        assert_eq!(read, Some(written));
        assert_eq!(arguments(text.trim_end().strip_suffix('}'), true), None);
    }
}

fn arguments<'a>(pieces: impl IntoIterator<Item = &'a str>, may_be_cut: bool) -> Option<Value> {
    let mut calls = Calls::default();
    calls.open("1", "book");
    for piece in pieces {
        calls.add_arguments(Value::from(piece));
    }
    let mut calls = calls.finish(may_be_cut);
    assert_eq!(calls.len(), 1);
    calls.remove(0).arguments
}

/// No wording turns a refused key into something to try again, or adds a line to the log.
pub fn error(text: &str) {
    assert_eq!(failure::of_status(401, text, None).fault, Fault::RefusedKey);
    let by_status = [400, 403, 404, 429, 500, 503].map(|status| failure::of_status(status, text, None));
    for error in by_status.into_iter().chain([failure::in_stream(text)]) {
        assert!(error.detail.chars().count() <= 1_200 && !error.detail.contains(char::is_control));
    }
}

/// A guided model's choice of a tool for each part of a message.
pub fn split(text: &str) {
    let calls = domain::split::read(text);
    assert!(calls.len() <= domain::split::MOST_PARTS);
    assert!(calls.iter().all(|call| call.name != "none" && call.arguments.iter().all(Value::is_object)));
    assert_storable(Step::new(None, "", calls));
}

/// Takes a message, then the model's reply. Each fact must quote the message, and replace only what is known.
pub fn extraction(text: &str) {
    let (message, reply) = halves(text);
    let known = [Fact { id: "k1".to_owned(), text: "I work days.".to_owned(), ..Fact::default() }];
    for fact in domain::extraction::read(reply, message, &known).unwrap_or_default() {
        assert!(spaced(message).contains(spaced(&fact.quote).trim()), "{fact:?}");
        assert!((1..=LONGEST_SAVED_FACT).contains(&fact.text.trim().chars().count()), "{fact:?}");
        assert!(fact.replaces.iter().flatten().all(|id| id == "k1"), "{fact:?}");
    }
}
