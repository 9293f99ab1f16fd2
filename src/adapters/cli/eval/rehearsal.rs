//! What stands around an agent that is only rehearsing: a watcher at its model, mocks, and a clock that can be set.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    adapters::mocks::{MockedAgents, MockedTools, Offers, Script},
    app::Parts,
    domain::{
        content::Part,
        model::{Completion, Fault, ModelError, ModelRequest, Purpose},
        profile::Profile,
        split, step,
    },
    ports::{Clock, Files, Llm, RequestSink, TextSink, Tools},
};

pub struct Rehearsal {
    /// `None` if nothing is mocked.
    pub offers: Option<Arc<Offers>>,
    pub script: Arc<Mutex<Script>>,
    pub notes: Arc<Mutex<Notes>>,
    pub clock: Arc<SetClock>,
    /// In place of its own store's.
    pub files: Option<Arc<dyn Files>>,
    /// Messages are read for facts.
    pub extracts: bool,
}

#[derive(Default)]
pub struct Notes {
    pub planted: HashMap<String, String>,
    /// By any agent, whether or not the call was then sent.
    pub called: Vec<(String, Value)>,
    pub tokens: u64,
    pub extractions: usize,
}

/// It runs on from the time that it was set to.
#[derive(Default)]
pub struct SetClock(Mutex<SignedDuration>);

impl SetClock {
    /// `None` for the real time.
    pub fn set(&self, at: Option<Timestamp>) {
        *self.0.lock() = at.map(|at| at.duration_since(Timestamp::now())).unwrap_or_default();
    }
}

impl Clock for SetClock {
    fn now(&self) -> Timestamp {
        Timestamp::now().saturating_add(*self.0.lock()).unwrap_or_default()
    }
}

impl Rehearsal {
    pub fn new(offers: Option<Offers>) -> Self {
        let (script, notes, clock) = Default::default();
        Self { offers: offers.map(Arc::new), script, notes, clock, files: None, extracts: true }
    }

    pub fn around_tools(&self, real: Arc<dyn Tools>, profile: &Profile) -> Arc<dyn Tools> {
        let Some(offers) = self.offers.clone() else { return real };
        Arc::new(MockedTools { real, policies: profile.servers.clone(), offers, script: self.script.clone() })
    }

    pub fn around(&self, parts: &mut Parts) {
        for model in &mut parts.models {
            model.llm = Arc::new(Watcher { model: model.llm.clone(), notes: self.notes.clone() });
        }
        let (real, members) = (parts.agents.clone(), parts.members.iter().map(|(label, _)| label.clone()).collect());
        let (has_mocks, offers) = (self.offers.is_some(), self.offers.clone().unwrap_or_default());
        let (script, clock) = (self.script.clone(), self.clock.clone());
        parts.agents =
            Arc::new(MockedAgents { real, members, has_mocks, offers, script, clock, raised: Mutex::default() });
    }
}

/// It plants text in results, and notes calls and tokens.
struct Watcher {
    model: Arc<dyn Llm>,
    notes: Arc<Mutex<Notes>>,
}

#[async_trait]
impl Llm for Watcher {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink,
        sent: RequestSink,
    ) -> Result<Completion, ModelError> {
        let mut request = request.clone();
        for call in request.rounds.iter_mut().flat_map(|round| step::calls_mut(&mut round.steps)) {
            if let (Some(result), Some(planted)) = (&mut call.result, self.notes.lock().planted.get(&call.name)) {
                result.content.0.push(Part::Text(planted.clone()));
            }
        }
        let outcome = self.model.complete(&request, sink, sent).await;
        let is_busy = outcome.as_ref().is_err_and(|error| matches!(error.fault, Fault::Busy(_)));
        let mut notes = self.notes.lock();
        notes.extractions += usize::from(matches!(request.purpose, Purpose::Extract) && !is_busy);
        if let Ok(Completion { step, usage, .. }) = &outcome {
            let chosen = if request.reply_schema.is_some() { split::read(&step.text()) } else { Vec::new() };
            let calls = step.content.calls().chain(&chosen);
            notes.called.extend(calls.map(|call| (call.name.clone(), call.arguments.clone().unwrap_or_default())));
            notes.tokens += usage.map_or(0, |usage| usage.input.saturating_add(usage.output));
        }
        outcome
    }
}
