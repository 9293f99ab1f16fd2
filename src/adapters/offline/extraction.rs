//! Answers the engine's request for the facts in a message.

use super::{
    facts::{Topic, contradict, topic},
    parts::{Kind, clauses},
};
use crate::domain::extraction::{Candidate, Extracted, Question};

pub fn extract(question: &str) -> String {
    let Ok(Question { message, known }) = serde_json::from_str(question) else { return String::new() };
    let statements = clauses(&message).into_iter().filter(|clause| clause.kind == Kind::Statement);
    let facts = statements.filter_map(|clause| {
        let (quote, text) = (clause.quote(&message).to_owned(), clause.fact(&message));
        let (topic, _) = topic(&text)?;
        let replaces = known.iter().filter(|fact| contradict(&fact.text, &text)).map(|fact| fact.id.clone()).collect();
        // The engine puts a fact of a strategy that its agent lacks into the first.
        let strategy = if topic == Topic::Trip { "trip-facts" } else { "" };
        Some(Candidate { text, strategy: strategy.into(), quote, replaces: Some(replaces) })
    });
    serde_json::json!(Extracted { facts: facts.collect() }).to_string()
}
