//! Sits between the agents and the model: it plants text in results, and notes calls and tokens.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    domain::{
        content::Part,
        model::{Completion, Fault, ModelError, ModelRequest, Purpose},
        split, step,
    },
    ports::{Llm, TextSink},
};

#[derive(Default)]
pub struct Notes {
    pub planted: HashMap<String, String>,
    /// By any agent, whether or not the call was then sent.
    pub called: Vec<String>,
    pub tokens: u64,
    pub extractions: usize,
}

pub struct Watcher {
    pub model: Arc<dyn Llm>,
    pub notes: Arc<Mutex<Notes>>,
}

#[async_trait]
impl Llm for Watcher {
    async fn complete(&self, request: &ModelRequest, sink: TextSink) -> Result<Completion, ModelError> {
        let mut request = request.clone();
        for call in request.rounds.iter_mut().flat_map(|round| step::calls_mut(&mut round.steps)) {
            if let (Some(result), Some(planted)) = (&mut call.result, self.notes.lock().planted.get(&call.name)) {
                result.content.0.push(Part::Text(planted.clone()));
            }
        }
        let outcome = self.model.complete(&request, sink).await;
        let is_busy = outcome.as_ref().is_err_and(|error| matches!(error.fault, Fault::Busy(_)));
        let mut notes = self.notes.lock();
        notes.extractions += usize::from(matches!(request.purpose, Purpose::Extract) && !is_busy);
        if let Ok(Completion { step, usage, .. }) = &outcome {
            let chosen = if request.reply_schema.is_some() { split::read(&step.text()) } else { Vec::new() };
            notes.called.extend(step.content.calls().chain(&chosen).map(|call| call.name.clone()));
            notes.tokens += usage.map_or(0, |usage| usage.input + usage.output);
        }
        outcome
    }
}
