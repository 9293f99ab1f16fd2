//! The offline planner: a few rules that stand in for a model, so that every other part can be seen working.
//!
//! It knows no agent or tool. It routes by their descriptions and fills arguments from their schemas.

mod arguments;
mod details;
mod facts;
mod parts;
mod plan;
mod present;
mod routing;

use async_trait::async_trait;

use crate::{
    domain::{
        history::{Message, Step},
        model::{Completion, ModelError, ModelRequest, Purpose},
        text::clip,
    },
    ports::{Llm, TextSink},
};

pub const MODEL_NAME: &str = "offline";
const LONGEST_SUMMARY: usize = 1_500;

pub struct OfflinePlanner;

#[async_trait]
impl Llm for OfflinePlanner {
    async fn complete(&self, request: &ModelRequest, _: TextSink) -> Result<Completion, ModelError> {
        let text = request.history.iter().rev().find_map(Message::user_text).unwrap_or_default();
        let step = match &request.purpose {
            Purpose::Converse(situation) => plan::next_step(&request.history, situation),
            Purpose::Extract => Step::saying(facts::extract(text)),
            Purpose::Summarise => {
                let asked: Vec<_> = text.lines().rev().filter_map(|line| line.strip_prefix("User: ")).collect();
                Step::saying(format!("The user asked, latest first: {}", clip(&asked.join(" | "), LONGEST_SUMMARY)))
            }
        };
        Ok(Completion { step, usage: None })
    }
}

/// Whether `spaced`, from `text::spaced`, holds one of the phrases that `|` separates.
fn has_any(spaced: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| spaced.contains(&format!(" {phrase} ")))
}

/// What follows the longest of the phrases that `spaced` begins with.
fn after_any<'a>(spaced: &'a str, phrases: &str) -> Option<&'a str> {
    let rests = phrases.split('|').filter_map(|phrase| spaced.strip_prefix(' ')?.strip_prefix(phrase));
    rests.filter(|rest| rest.starts_with(' ')).min_by_key(|rest| rest.len())
}
