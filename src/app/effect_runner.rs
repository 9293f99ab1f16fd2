//! Performs the state machine's effects through the ports.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use tokio::{sync::mpsc, time::sleep};
use tracing::Instrument;

use super::{Engine, Setup, feed::Feed, meter::Meter, model_call::ModelCaller};
use crate::{
    domain::{
        approval::Decision,
        call::{CallError, CallResult, Job, MemoryOperation},
        conversation::Conversation,
        file::FileRef,
        ids::AgentRef,
        model::ModelRequest,
        request::TurnRequest,
        retry::resend_after,
        rules::RECENT,
        spending::Charge,
        thread::{ContextForm, Thread},
        turn::{Effect, Signal},
    },
    ports::{Address, Listener, Payload, ToolRequest, discard_text},
};

pub struct EffectRunner<'a> {
    pub engine: &'a Arc<Engine>,
    pub setup: &'a Setup,
    pub meter: &'a Arc<Meter>,
    pub feed: &'a Arc<Feed>,
    pub request: &'a TurnRequest,
    /// For signals that come while an effect is still running.
    /// Boxed, because a channel makes room for 32 at once.
    pub notices: mpsc::UnboundedSender<Box<Signal>>,
}

/// A job with all that its port needs.
enum Outgoing {
    /// With the files that its text still lacks.
    Agent(Address, Payload, Vec<FileRef>),
    Tool(ToolRequest),
    Memory(MemoryOperation, String),
}

impl EffectRunner<'_> {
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
            Effect::Preview { .. } | Effect::CancelTask { .. } => false,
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
                let outgoing = self.outgoing(&call, &job, false, state);
                async move { Signal::Previewed { result: self.send(&call, &job, outgoing).await, call } }.boxed()
            }
            Effect::Send { call, job, approved } => {
                let outgoing = self.outgoing(&call, &job, approved, state);
                async move { self.returned(self.send(&call, &job, outgoing).await, call).await }.boxed()
            }
            Effect::Inquire { call, agent, thread, patient } => {
                let to = self.address(&agent, thread);
                async move { self.returned(self.setup.agents.inquire(&to, patient).await, call).await }.boxed()
            }
            Effect::CancelTask { .. } => {
                self.perform_after_end(effect);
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

    /// Cancelling a remote task is the one effect that outlives its turn.
    pub fn perform_after_end(&self, effect: Effect) {
        if let Effect::CancelTask { agent, thread } = effect {
            let (agents, to) = (self.setup.agents.clone(), self.address(&agent, thread));
            self.engine.spawn(async move { agents.cancel(&to).await });
        }
    }

    async fn returned(&self, mut result: CallResult, call: String) -> Signal {
        if let Some(reply) = result.as_mut().ok().filter(|reply| !reply.files.is_empty()) {
            Box::pin(self.engine.keep_files(&self.feed.key, reply)).await;
        }
        Signal::Returned { call, result }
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

    fn address(&self, agent: &AgentRef, thread: Thread) -> Address {
        let via = self.request.via.iter().chain([&self.engine.instance]).cloned().collect();
        Address {
            label: agent.label.clone(),
            user: self.feed.key.user.clone(),
            thread,
            request_id: self.request.id.clone(),
            via,
            keeps_approvals: false,
            language: None,
        }
    }

    fn outgoing(&self, call: &str, job: &Job, approved: bool, state: &Conversation) -> Outgoing {
        let (agent, content) = match job {
            Job::Delegate { agent, request, .. } if approved => {
                let profile = &self.setup.profile;
                let lines = &profile.phrasebook.of(state.language.unwrap_or(profile.language)).lines;
                (agent, Payload::Text(format!("{request}\n\n{}", lines.carry_it_out), Vec::new()))
            }
            Job::Delegate { agent, request, .. } => (agent, Payload::Text(request.clone(), Vec::new())),
            Job::Decide { agent, approval, approve, arguments } => (
                agent,
                Payload::Decision(Decision { id: approval.clone(), approve: *approve, arguments: arguments.clone() }),
            ),
            Job::Memory { operation, text } => return Outgoing::Memory(*operation, text.clone()),
            Job::Tool { server, tool, arguments } => {
                let hold =
                    state.open.iter().flat_map(|turn| &turn.calls).find(|own| own.id == call).map(|own| &own.hold);
                return Outgoing::Tool(ToolRequest {
                    server: server.clone(),
                    tool: tool.clone(),
                    arguments: arguments.clone(),
                    user: self.feed.key.user.clone(),
                    resumes: hold.and_then(|hold| Some((hold.resume.clone()?, hold.answer.clone()))),
                });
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
            Address { keeps_approvals, language: state.language, ..self.address(agent, thread) },
            content,
            files,
        )
    }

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
            self.setup.directory.suspect(job);
        }
        if let Some((agent, spend)) = job.agent().zip(result.as_ref().ok().and_then(|reply| reply.usage)) {
            let is_remote = self.setup.members.iter().all(|(label, _)| *label != agent.label);
            let charge = Charge { day: self.model().today(), agent: agent.name.clone(), model: String::new(), spend };
            self.meter.add_reported(spend, (is_remote && spend.calls > 0).then_some(charge));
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
                self.setup.agents.send(to, &Payload::Text(text.clone(), loaded), self.listener(call)).await
            }
            (Outgoing::Agent(to, decision, _), _) => self.setup.agents.send(to, decision, self.listener(call)).await,
            (Outgoing::Tool(request), _) => self.setup.tools.0.call(request, self.listener(call).text).await,
            (Outgoing::Memory(operation, text), Some(memory)) => {
                memory.operate(&self.feed.key.user, *operation, text, self.request).await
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
