//! The offline planner: a few rules that stand in for a model, so that every other part can be seen working.
//!
//! It knows no agent or tool. It routes by their descriptions and fills arguments from their schemas.
//!
//! Invariant: it proposes a change only if it has accounted for every word of the request.

mod arguments;
mod choosing;
mod details;
mod draft;
mod extraction;
mod facts;
mod labels;
mod parts;
mod plan;
mod present;
mod results;

use async_trait::async_trait;

use crate::{
    domain::{
        model::{Completion, ModelError, ModelRequest, Purpose},
        step::Step,
        text::clip,
    },
    ports::{Llm, RequestSink, TextSink},
};

pub const MODEL_NAME: &str = "offline";
const LONGEST_SUMMARY: usize = 1_500;

pub struct OfflinePlanner;

#[async_trait]
impl Llm for OfflinePlanner {
    async fn complete(&self, request: &ModelRequest, _: TextSink, _: RequestSink) -> Result<Completion, ModelError> {
        let text = request.rounds.last().map(|round| round.message.text()).unwrap_or_default();
        let step = match &request.purpose {
            Purpose::Converse(situation) => {
                let mut step = plan::next_step(&request.rounds, situation);
                if step.is_answer() && request.rounds.last().is_some_and(|round| round.message.files().next().is_some())
                {
                    let limit = situation.language.pick(
                        "I need a language model to read files, so I left yours out.",
                        "Mình cần một mô hình ngôn ngữ để đọc tệp, nên đã bỏ qua tệp của bạn.",
                    );
                    step = Step::saying(format!("{limit}\n\n{}", step.text()));
                }
                step
            }
            Purpose::Extract => Step::saying(extraction::extract(&text)),
            Purpose::Summarise => {
                let asked: Vec<_> = text.lines().rev().filter_map(|line| line.strip_prefix("User: ")).collect();
                Step::saying(format!("The user asked, latest first: {}", clip(&asked.join(" | "), LONGEST_SUMMARY)))
            }
        };
        Ok(Completion { step, model: MODEL_NAME.into(), is_blind: true, ..Completion::default() })
    }
}
