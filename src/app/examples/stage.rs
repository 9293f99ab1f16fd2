use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep};
use tracing::Span;

use super::{
    peers::{FakeModel, FakePeers, calling},
    store::FakeStore,
};
use crate::{
    app::{Capacity, Engine, Following, MemoryService, Model, ModelGate, OpenTools, Parts, Ports, Refusal, Update},
    domain::{
        approval::{Decision, ReceiptStatus},
        call::{CallResult, Job},
        ids::ConversationKey,
        model::{Completion, Fault, ModelError, ModelRequest},
        profile::{AgentPolicy, Profile, ServerPolicy},
        report::Report,
        request::{Input, TurnRequest},
        spending::{Allowance, Budget},
        step::Step,
    },
    ports::{Clock, Observer},
};

pub const CAPACITY: Capacity = Capacity { turns_per_minute: 5, turns_in_flight: 10, lease: Duration::from_secs(10) };

/// Alice's conversation with an agent that has the tools `look` and `book`, and the plain agent `spa`.
pub struct Stage {
    pub engine: Arc<Engine>,
    pub key: ConversationKey,
    pub store: Arc<FakeStore>,
    pub model: Arc<FakeModel>,
    pub peers: Arc<FakePeers>,
    pub ports: Ports,
}

impl Stage {
    pub fn new() -> Self {
        Self::with(|_, _| None)
    }

    /// `prepare` may change the profile, and gives the agent its memory.
    pub fn with(prepare: impl FnOnce(&mut Profile, &Ports) -> Option<Arc<MemoryService>>) -> Self {
        let key = ConversationKey { user: "alice".parse().unwrap(), session: "s1".parse().unwrap() };
        let store = Arc::new(FakeStore::new(key.clone()));
        let (model, peers) = (Arc::new(FakeModel::default()), Arc::new(FakePeers::default()));
        let ports = Ports {
            files: None,
            timers: Some(store.clone()),
            journal: store.clone(),
            archive: store.clone(),
            jobs: store.clone(),
            ledger: store.clone(),
            recorder: store.clone(),
            clock: Arc::new(PausedClock(Instant::now())),
            observer: Arc::new(Unobserved),
        };
        let spa = AgentPolicy { label: "SPA".into(), ..AgentPolicy::default() };
        let tables = ServerPolicy { name: "tables".into(), ..ServerPolicy::default() };
        let mut profile = Profile { agents: vec![spa], servers: vec![tables], ..Profile::example() };
        let memory = prepare(&mut profile, &ports);
        let budgets = Vec::from_iter(profile.conduct.tokens_per_day.map(|tokens| Budget { tokens, agent: None }));
        let parts = Parts {
            allowance: Allowance { timezone: profile.timezone.clone(), budgets },
            profile: profile.into(),
            models: vec![named("first", model.clone())],
            agents: peers.clone(),
            tools: Arc::new(OpenTools(peers.clone())),
            members: Vec::new(),
            courier: Some(peers.clone()),
        };
        Self { engine: Engine::start(parts, ports.clone(), memory, CAPACITY), key, store, model, peers, ports }
    }

    /// Another process on the same store.
    pub fn replica(&self) -> Arc<Engine> {
        Engine::start(self.parts(), self.ports.clone(), None, CAPACITY)
    }

    pub fn parts(&self) -> Parts {
        Parts::clone(&self.engine.setup())
    }

    /// What the dead process still does is fenced out.
    pub fn crash_and_restart(&mut self) {
        self.engine.draining.cancel();
        self.store.lose_owner();
        self.engine = self.replica();
    }

    pub fn model_will(&self, replies: impl IntoIterator<Item = Result<Step, Fault>>) {
        self.model.replies.lock().extend(replies);
    }

    pub fn calls_take(&self, seconds: u64) {
        *self.peers.call_time.lock() = Duration::from_secs(seconds);
    }

    pub fn heard(&self) -> Vec<String> {
        self.peers.heard.lock().clone()
    }

    pub async fn submit(&self, input: Input, change: impl FnOnce(&mut TurnRequest)) -> Result<Following, Refusal> {
        let mut request = self.engine.request(input);
        change(&mut request);
        self.engine.submit(self.key.clone(), request).await
    }

    pub async fn say(&self, text: &str) -> Following {
        self.submit(Input::Message(text.into()), |_| {}).await.unwrap()
    }

    pub async fn say_detached(&self, text: &str) -> String {
        self.submit(Input::Message(text.into()), |request| request.detached = true).await.unwrap().id.clone()
    }

    /// Raises a card for `book`, and returns the yes to it.
    pub async fn raise_card(&self) -> Input {
        self.model_will([calling("book", json!({}))]);
        let id = ended(self.say("Please book a table").await).await.approvals.remove(0).id;
        Input::Decisions(vec![Decision::new(id, true)])
    }

    /// Of every turn that has ended.
    pub fn reports(&self) -> Vec<Report> {
        self.store.state().entries.iter().filter_map(|entry| entry.report().cloned()).collect()
    }

    /// The end of a turn, as someone who comes back for it is told.
    pub async fn report(&self, id: &str) -> Report {
        ended(self.engine.follow(&self.key.user, id, Default::default()).await.unwrap().unwrap()).await
    }
}

pub fn named(name: &str, llm: Arc<FakeModel>) -> Model {
    Model { name: name.into(), llm, gate: Arc::new(ModelGate::new(None)), price: None }
}

pub async fn ended(mut following: Following) -> Report {
    match following.outcome().await {
        Update::Ended(report) => *report,
        other => panic!("the turn did not end: {other:?}"),
    }
}

pub fn statuses(report: &Report) -> Vec<ReceiptStatus> {
    report.receipts.iter().map(|receipt| receipt.status).collect()
}

pub async fn pass(seconds: f32) {
    sleep(Duration::from_secs_f32(seconds)).await;
}

/// It starts at the epoch, and moves with tokio's time.
struct PausedClock(Instant);

impl Clock for PausedClock {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.0.elapsed()
    }
}

struct Unobserved;

impl Observer for Unobserved {
    fn turn_started(&self, _: &ConversationKey, _: &TurnRequest) -> Span {
        Span::none()
    }

    fn turn_ended(&self, _: &Span, _: &TurnRequest, _: Option<&Report>) {}

    fn model_started(&self, _: &ConversationKey, _: &ModelRequest) -> Span {
        Span::none()
    }

    fn model_ended(&self, _: &Span, _: &Result<Completion, ModelError>) {}

    fn call_started(&self, _: &ConversationKey, _: &Job) -> Span {
        Span::none()
    }

    fn call_ended(&self, _: &Span, _: &Job, _: &CallResult) {}
}
