//! All that an agent file decides. A reload replaces it whole, and a turn keeps the one that it began with.

use std::sync::Arc;

use super::{Directory, Engine, ModelGate};
use crate::{
    domain::{
        profile::Profile,
        spending::{Allowance, Price},
    },
    ports::{Courier, Llm, Recorder, RemoteAgents, Tools},
};

#[derive(Clone)]
pub struct Model {
    pub name: String,
    pub llm: Arc<dyn Llm>,
    /// Shared by the agents that use the same model.
    pub gate: Arc<ModelGate>,
    pub price: Option<Price>,
}

/// They are closed when no setup has them any more.
pub struct OpenTools(pub Arc<dyn Tools>);

#[derive(Clone)]
pub struct Parts {
    pub profile: Arc<Profile>,
    /// The agent's own, then its fallbacks. Never empty.
    pub models: Vec<Model>,
    pub allowance: Allowance,
    pub agents: Arc<dyn RemoteAgents>,
    pub tools: Arc<OpenTools>,
    /// The agents of this process that it delegates to, by label. They hold its users' words too.
    pub members: Vec<(String, Arc<Engine>)>,
    /// `None` if nobody is to be notified.
    pub courier: Option<Arc<dyn Courier>>,
}

pub struct Setup {
    parts: Parts,
    pub directory: Arc<Directory>,
}

impl Setup {
    pub(super) fn start(parts: Parts, recorder: Arc<dyn Recorder>) -> Arc<Self> {
        let directory =
            Directory::start(parts.profile.clone(), parts.agents.clone(), parts.tools.0.clone(), Some(recorder));
        Arc::new(Self { parts, directory })
    }
}

impl std::ops::Deref for Setup {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.parts
    }
}

impl Drop for Setup {
    fn drop(&mut self) {
        self.directory.stop();
    }
}

impl Drop for OpenTools {
    fn drop(&mut self) {
        let tools = self.0.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { tools.close().await });
        }
    }
}

impl Engine {
    pub fn setup(&self) -> Arc<Setup> {
        self.setup.read().clone()
    }

    pub fn profile(&self) -> Arc<Profile> {
        self.setup.read().profile.clone()
    }

    /// Turns go to the new setup once it knows its tools.
    pub async fn reload(self: &Arc<Self>, parts: Parts) {
        let setup = Setup::start(parts, self.ports.recorder.clone());
        setup.directory.first_round().await;
        let retired = std::mem::replace(&mut *self.setup.write(), setup.clone());
        let mut former = self.former_members.lock();
        former.extend(retired.members.iter().cloned());
        former.retain(|earlier| setup.members.iter().all(|now| now.0 != earlier.0 || !Arc::ptr_eq(&now.1, &earlier.1)));
        self.start_chores();
    }

    pub(super) fn all_members(&self) -> Vec<(String, Arc<Self>)> {
        [self.setup().members.clone(), self.former_members.lock().clone()].concat()
    }

    /// This agent, and then each that runs or has run behind it in this process.
    pub fn team(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let (mut team, mut next) = (vec![self.clone()], 0);
        while let Some(engine) = team.get(next).cloned() {
            for (_, member) in engine.all_members() {
                if !team.iter().any(|known| Arc::ptr_eq(known, &member)) {
                    team.push(member);
                }
            }
            next += 1;
        }
        team
    }
}
