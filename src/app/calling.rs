//! Asking about a remote task, or cancelling it, whether an agent or a tool server runs it.

use std::{sync::Arc, time::Duration};

use super::{Engine, Setup};
use crate::{
    domain::{
        call::{CallResult, Job},
        ids::{AgentRef, UserId},
        thread::Thread,
        timer::Work,
    },
    ports::{Address, Listener, StoredTimer, ToolRequest, ToolStep},
};

/// For whom calls are made.
#[derive(Clone)]
pub(super) struct Calling {
    pub setup: Arc<Setup>,
    pub user: UserId,
    pub request_id: String,
    pub via: Vec<String>,
}

impl Calling {
    pub fn outside_a_turn(engine: &Engine, stored: &StoredTimer) -> Self {
        Self {
            setup: engine.setup(),
            user: stored.key.user.clone(),
            request_id: stored.timer.id.clone(),
            via: Vec::new(),
        }
    }

    pub fn address(&self, agent: &AgentRef, thread: Thread) -> Address {
        let to = Address::new(agent.label.clone(), self.user.clone(), thread, self.request_id.clone());
        Address { via: self.via.clone(), ..to }
    }

    pub fn tool_request(&self, job: &Job, step: ToolStep, patience: Option<Duration>) -> ToolRequest {
        let (server, tool) = (job.target().to_owned(), job.name().to_owned());
        ToolRequest { server, tool, arguments: job.action().arguments(), user: self.user.clone(), step, patience }
    }

    /// If it is still running, waits only when `patient`.
    pub async fn inquire(&self, job: &Job, thread: Thread, patient: bool, patience: Option<Duration>) -> CallResult {
        if let Some(agent) = job.agent() {
            return self.setup.agents.inquire(&Address { patience, ..self.address(agent, thread) }, patient).await;
        }
        let patience = if patient { patience } else { Some(Duration::ZERO) };
        let request = self.tool_request(job, ToolStep::Follow(thread.task.unwrap_or_default()), patience);
        self.setup.tools.0.call(&request, Listener::default()).await
    }

    pub async fn cancel(&self, job: &Job, thread: Thread) {
        if let Some(agent) = job.agent() {
            return self.setup.agents.cancel(&self.address(agent, thread)).await;
        }
        let request = self.tool_request(job, ToolStep::Cancel(thread.task.unwrap_or_default()), None);
        let _ = self.setup.tools.0.call(&request, Listener::default()).await;
    }

    pub async fn ask_for_push(&self, work: &Work, token: &str) {
        if let (Job::Delegate { agent, .. }, Some(thread)) = (&work.job, work.thread.clone()) {
            self.setup.agents.ask_for_push(&self.address(agent, thread), token).await;
        }
    }
}
