//! The agents that a file names with `file`, which run in its process.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Additions, AgentConfig, Env, Settings, model::ModelConfig};
use crate::domain::request::MOST_HOPS;

/// Where an agent stands in its team.
#[derive(Clone, Default)]
pub struct Seat {
    /// The files that lead to it, each as it was written and as it really is.
    pub(super) callers: Vec<(String, PathBuf)>,
    /// For when it has no model of its own and the environment names none.
    pub(super) models: Option<Vec<ModelConfig>>,
}

/// The agents and tool servers that a rehearsal answers for. They need no address or key.
#[derive(Clone, Default)]
pub struct StandIns {
    pub is_rehearsal: bool,
    pub all: bool,
    pub servers: Vec<String>,
    pub agents: Vec<String>,
}

impl StandIns {
    pub fn has_server(&self, name: &str) -> bool {
        self.all || self.servers.iter().any(|own| own == name)
    }

    pub fn has_agent(&self, label: &str) -> bool {
        self.all || self.agents.iter().any(|own| own == label)
    }
}

pub(super) fn load_member(
    path: &Path,
    seat: Seat,
    stand_ins: StandIns,
    env: &Env,
    settings: &Settings,
) -> Result<AgentConfig> {
    let written = path.display().to_string();
    let real = path.canonicalize().with_context(|| format!("cannot read {written}"))?;
    if let Some(first) = seat.callers.iter().position(|(_, caller)| *caller == real) {
        let circle: Vec<_> = seat.callers[first..].iter().map(|(name, _)| name.as_str()).collect();
        bail!("these files name each other in a cycle: {} → {written}", circle.join(" → "));
    }
    ensure!(seat.callers.len() <= MOST_HOPS, "a team may be {MOST_HOPS} agents deep at most");
    // A bare name could be taken for a built-in agent's.
    let source = if written.contains(['/', '.']) { written } else { format!("./{written}") };
    AgentConfig::load_with(&source, Additions { seat, stand_ins, ..Additions::default() }, env, settings)
}

impl AgentConfig {
    /// Itself, and then each agent that runs in its process, once for each mention.
    pub fn team(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.members.iter().flat_map(|(_, member)| member.team())).collect()
    }

    pub fn change_team(&mut self, change: &impl Fn(&mut Self)) {
        change(self);
        self.members.iter_mut().for_each(|(_, member)| member.change_team(change));
    }

    /// The store keeps agents apart by name.
    pub(super) fn check_names(&self) -> Result<()> {
        let team = self.team();
        let file = |config: &Self| config.files.first().map(|file| file.canonicalize().unwrap_or(file.clone()));
        for (place, one) in team.iter().enumerate() {
            if let Some(other) =
                team[..place].iter().find(|other| other.profile.name == one.profile.name && file(other) != file(one))
            {
                let [first, second] = [other, one].map(|config| file(config).unwrap_or_default().display().to_string());
                bail!("{first} and {second} both have the name `{}`; rename one", one.profile.name);
            }
        }
        Ok(())
    }
}
