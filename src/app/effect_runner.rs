//! Performs the state machine's effects through the ports.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tracing::Instrument;

use super::{Engine, Setup, background::Outcome, calling::Calling, feed::Feed, meter::Meter, model_call::ModelCaller};
use crate::{
    domain::{
        approval::Decision,
        call::{CallError, CallResult, Job, MemoryOperation},
        conversation::Conversation,
        file::FileRef,
        model::ModelRequest,
        request::{Caller, TurnRequest},
        retry::resend_after,
        rules::RECENT,
        spending::Charge,
        thread::{ContextForm, Thread},
        turn::{Effect, Signal},
    },
    ports::{Address, Listener, Payload, ToolRequest, ToolStep, discard_text},
};

pub struct EffectRunner<'a> {
    engine: &'a Arc<Engine>,
    setup: &'a Setup,
    meter: &'a Arc<Meter>,
    feed: &'a Arc<Feed>,
    request: &'a TurnRequest,
    sender: Arc<Sender>,
    /// The calls that the turn no longer waits for, until it has recorded that.
    outlasting: Mutex<HashMap<String, Outcome>>,
}

/// What a call needs, which may be for longer than its turn.
struct Sender {
    engine: Arc<Engine>,
    calling: Calling,
    feed: Arc<Feed>,
    /// For signals that come while an effect is still running.
    /// Boxed, because a channel makes room for 32 at once.
    notices: mpsc::UnboundedSender<Box<Signal>>,
}

/// A job with all that its port needs.
enum Outgoing {
    /// With the files that its text still lacks.
    Agent(Address, Payload, Vec<FileRef>),
    Tool(ToolRequest),
    Memory(MemoryOperation, String, Box<TurnRequest>),
}

impl<'a> EffectRunner<'a> {
    pub fn new(
        engine: &'a Arc<Engine>,
        setup: &'a Arc<Setup>,
        meter: &'a Arc<Meter>,
        feed: &'a Arc<Feed>,
        request: &'a TurnRequest,
        notices: mpsc::UnboundedSender<Box<Signal>>,
    ) -> Self {
        let via = request.via.iter().chain([&engine.instance]).cloned().collect();
        let calling =
            Calling { setup: setup.clone(), user: feed.key.user.clone(), request_id: request.id.clone(), via };
        let sender = Arc::new(Sender { engine: engine.clone(), calling, feed: feed.clone(), notices });
        Self { engine, setup, meter, feed, request, sender, outlasting: Mutex::default() }
    }

    /// Dropping the future, or stopping the turn, gives the effect up unless the user approved it.
    pub fn perform(&self, effect: Effect, state: &Conversation) -> BoxFuture<'_, Option<Signal>> {
        let is_approved = |id: &str| {
            state.open.iter().flat_map(|turn| &turn.calls).any(|call| call.id == id && call.approval.is_some())
        };
        let must_end = match &effect {
            Effect::Send { job, approved, .. } => *approved || matches!(job, Job::Decide { .. }),
            Effect::Inquire { call, .. } => is_approved(call),
            Effect::CountRecent { .. } => true,
            Effect::Recall | Effect::OpenFiles(_) | Effect::Summarise { .. } | Effect::AskModel(_) => false,
            Effect::Preview { .. } | Effect::CancelTask { .. } | Effect::KeepFollowing { .. } => false,
        };
        let work = match effect {
            Effect::Recall => self.recall().boxed(),
            Effect::OpenFiles(files) => self.engine.open_files(&self.feed.key.user, files).map(Signal::Opened).boxed(),
            Effect::Summarise { turns, request } => {
                async move { Signal::Summarised { turns, reply: self.model().ask(&request, discard_text()).await } }
                    .boxed()
            }
            Effect::AskModel(request) => self.ask_model(request).boxed(),
            Effect::CountRecent { line, job } => self.count_recent(line, job).boxed(),
            Effect::Preview { call, job } => {
                let outgoing = self.outgoing(&call, &job, false, None, state);
                async move { Signal::Previewed { result: self.sender.send(&call, &job, outgoing).await, call } }.boxed()
            }
            Effect::Send { call, job, approved } => {
                let is_errand = matches!(job, Job::Memory { .. } | Job::Decide { approve: false, .. });
                let patience = self.patience().filter(|_| !is_errand);
                let outgoing = self.outgoing(&call, &job, approved, patience, state);
                let (sender, id, sent) = (self.sender.clone(), call.clone(), job.clone());
                let outcome = async move { sender.send(&id, &sent, outgoing).await }.boxed();
                self.wait_for(call, Some(job), outcome, !is_errand).boxed()
            }
            Effect::Inquire { call, job, thread, patient } => {
                let (calling, patience) = (self.sender.calling.clone(), self.patience().filter(|_| patient));
                let outcome = async move { calling.inquire(&job, thread, patient, patience).await }.boxed();
                self.wait_for(call, None, outcome, patient).boxed()
            }
            Effect::CancelTask { .. } | Effect::KeepFollowing { .. } => {
                self.perform_after_end(effect, state);
                return async { None }.boxed();
            }
        };
        async move {
            tokio::select! {
                biased;
                _ = self.feed.stopped(), if !must_end => None,
                signal = work => Some(signal),
            }
        }
        .boxed()
    }

    /// These effects outlive their turn.
    pub fn perform_after_end(&self, effect: Effect, state: &Conversation) {
        match effect {
            Effect::CancelTask { job, thread } => {
                let calling = self.sender.calling.clone();
                self.engine.spawn(async move { calling.cancel(&job, thread).await });
            }
            Effect::KeepFollowing { call, work } => {
                let timer = state.timers().into_iter().find(|timer| timer.id == work);
                if let Some((timer, outcome)) = timer.zip(self.outlasting.lock().remove(&call)) {
                    self.engine.keep_following(self.feed.key.clone(), timer, outcome);
                }
            }
            _ => {}
        }
    }

    fn patience(&self) -> Option<Duration> {
        self.setup.profile.background.map(|policy| policy.give_up)
    }

    /// `sent` is the job, if this turn pays for it. Another agent has its own task to wait in, so its turn waits too.
    async fn wait_for(&self, call: String, sent: Option<Job>, mut outcome: Outcome, may_outlast: bool) -> Signal {
        let policy = self.setup.profile.background.filter(|_| may_outlast && self.request.caller == Caller::Person);
        let ended = match policy {
            Some(policy) => timeout(policy.after, &mut outcome).await.ok(),
            None => Some(outcome.as_mut().await),
        };
        let Some(mut result) = ended else {
            self.outlasting.lock().insert(call.clone(), outcome);
            return Signal::Outlasted { call };
        };
        sent.iter().for_each(|job| self.note_usage(job, &result));
        if let Some(reply) = result.as_mut().ok().filter(|reply| !reply.files.is_empty()) {
            Box::pin(self.engine.keep_files(&self.feed.key, reply)).await;
        }
        Signal::Returned { call, result }
    }

    pub fn note_usage(&self, job: &Job, result: &CallResult) {
        if let Some((agent, spend)) = job.agent().zip(result.as_ref().ok().and_then(|reply| reply.usage)) {
            let is_remote = self.setup.members.iter().all(|(label, _)| *label != agent.label);
            let charge = Charge { day: self.model().today(), agent: agent.name.clone(), model: String::new(), spend };
            self.meter.add_reported(spend, (is_remote && spend.calls > 0).then_some(charge));
        }
    }

    fn model(&self) -> ModelCaller<'_> {
        ModelCaller { ports: &self.engine.ports, setup: self.setup, key: &self.feed.key, meter: self.meter }
    }

    async fn recall(&self) -> Signal {
        let message = self.request.input.text().unwrap_or_default();
        Signal::Recalled(match &self.engine.memory {
            Some(memory) => memory.recall_for_turn(&self.feed.key.user, &message).await,
            None => Default::default(),
        })
    }

    async fn count_recent(&self, line: String, job: Job) -> Signal {
        let counted = self.engine.ports.ledger.count_in(&self.feed.key, &line, &job, self.engine.now() - RECENT).await;
        Signal::Recent(counted.inspect_err(|error| tracing::error!(%error, "a rule cannot read `recent`")).ok())
    }

    async fn ask_model(&self, request: Box<ModelRequest>) -> Signal {
        let feed = self.feed.clone();
        Signal::Model(self.model().ask(&request, Arc::new(move |text, append| feed.write_draft(text, append))).await)
    }

    fn outgoing(
        &self,
        call: &str,
        job: &Job,
        approved: bool,
        patience: Option<Duration>,
        state: &Conversation,
    ) -> Outgoing {
        let (agent, content) = match job {
            Job::Delegate { agent, request, .. } if approved => {
                let lines = &self.setup.profile.phrases(state.language).lines;
                (agent, Payload::Text(format!("{request}\n\n{}", lines.carry_it_out), Vec::new()))
            }
            Job::Delegate { agent, request, .. } => (agent, Payload::Text(request.clone(), Vec::new())),
            Job::Decide { agent, approval, approve, arguments } => (
                agent,
                Payload::Decision(Decision { id: approval.clone(), approve: *approve, arguments: arguments.clone() }),
            ),
            Job::Memory { operation, text } => {
                return Outgoing::Memory(*operation, text.clone(), self.request.clone().into());
            }
            Job::Tool { .. } => {
                let hold =
                    state.open.iter().flat_map(|turn| &turn.calls).find(|own| own.id == call).map(|own| &own.hold);
                let answer = hold.and_then(|hold| Some(ToolStep::Answer(hold.resume.clone()?, hold.answer.clone())));
                return Outgoing::Tool(self.sender.calling.tool_request(
                    job,
                    answer.unwrap_or(ToolStep::Start),
                    patience,
                ));
            }
        };
        let thread = state.threads.get(&agent.label).cloned().unwrap_or_else(|| {
            let policy = self.setup.profile.agents.iter().find(|policy| policy.label == agent.label);
            let form = policy.map_or(ContextForm::Uuid, |policy| policy.context);
            Thread { context: form.context_id(&self.feed.key, agent, &state.origin), task: None }
        });
        let files = if let Job::Delegate { files, .. } = job { files.clone() } else { Vec::new() };
        let keeps_approvals = state.has_cards_of(&agent.label);
        Outgoing::Agent(
            Address {
                keeps_approvals,
                language: state.language,
                patience,
                ..self.sender.calling.address(agent, thread)
            },
            content,
            files,
        )
    }
}

impl Sender {
    async fn send(&self, call: &str, job: &Job, outgoing: Outgoing) -> CallResult {
        let observer = &self.engine.ports.observer;
        let span = observer.call_started(&self.feed.key, job);
        let mut attempts = 0;
        let result = loop {
            attempts += 1;
            let result = self.attempt(call, &outgoing).instrument(span.clone()).await;
            match result.as_ref().err().and_then(|error| resend_after(error, attempts)) {
                Some(wait) => sleep(wait).await,
                None => break result,
            }
        };
        if result == Err(CallError::NotConnected) {
            self.calling.setup.directory.suspect(job);
        }
        observer.call_ended(&span, job, &result);
        result
    }

    async fn attempt(&self, call: &str, outgoing: &Outgoing) -> CallResult {
        match (outgoing, &self.engine.memory) {
            (Outgoing::Agent(to, Payload::Text(text, _), files), _) => {
                let mut loaded = Vec::new();
                for file in files {
                    let found = self.engine.load_file(&to.user, file).await.ok().flatten();
                    loaded
                        .push(found.ok_or_else(|| CallError::Refused(format!("the file {} cannot be read", file.id)))?);
                }
                self.calling.setup.agents.send(to, &Payload::Text(text.clone(), loaded), self.listener(call)).await
            }
            (Outgoing::Agent(to, decision, _), _) => {
                self.calling.setup.agents.send(to, decision, self.listener(call)).await
            }
            (Outgoing::Tool(request), _) => self.calling.setup.tools.0.call(request, self.listener(call)).await,
            (Outgoing::Memory(operation, text, request), Some(memory)) => {
                memory.operate(&self.feed.key.user, *operation, text, request).await
            }
            (Outgoing::Memory(..), None) => Err(CallError::Refused("it is no longer configured".into())),
        }
    }

    fn listener(&self, call: &str) -> Listener {
        let (feed, notices) = (self.feed.clone(), self.notices.clone());
        let (for_text, for_task) = (call.to_owned(), call.to_owned());
        Listener {
            text: Arc::new(move |text, append| feed.write_partial(&for_text, text, append)),
            task: Arc::new(move |thread| {
                drop(notices.send(Box::new(Signal::TaskOpened { call: for_task.clone(), thread })))
            }),
        }
    }
}
