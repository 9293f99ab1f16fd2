//! Loading an agent's files again, on SIGHUP or when one changes.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};

use super::system::System;
use crate::adapters::config::{AgentConfig, Env};

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

type Stamps = Vec<(PathBuf, Option<(SystemTime, u64)>)>;

pub struct Reloader<'a> {
    source: &'a str,
    env: &'a Env,
    hangups: Signal,
    /// `None` without `--watch`.
    watched: Option<Stamps>,
    problem: Option<String>,
}

fn stamps(files: impl IntoIterator<Item = PathBuf>) -> Stamps {
    let stamp = |file: &PathBuf| file.metadata().and_then(|about| Ok((about.modified()?, about.len()))).ok();
    files.into_iter().map(|file| (file.clone(), stamp(&file))).collect()
}

fn stamps_of(config: &AgentConfig) -> Stamps {
    stamps(config.team().into_iter().flat_map(|agent| agent.files.clone()))
}

impl<'a> Reloader<'a> {
    pub fn new(source: &'a str, config: &AgentConfig, env: &'a Env, watches: bool) -> Result<Self> {
        let watched = watches.then(|| stamps_of(config));
        Ok(Self { source, env, hangups: signal(SignalKind::hangup())?, watched, problem: None })
    }

    pub async fn keep_loading(mut self, system: &mut System) {
        loop {
            tokio::select! {
                _ = self.hangups.recv() => self.problem = None,
                () = Self::changed(&mut self.watched, self.problem.is_some()) => {}
            }
            let problem = self.reload(system).await.err().map(|error| format!("{error:#}"));
            match &problem {
                None => tracing::info!("reloaded {}", self.source),
                Some(why) if problem != self.problem => {
                    tracing::error!("not reloaded, so the earlier files keep serving: {why}")
                }
                Some(_) => {}
            }
            self.problem = problem;
        }
    }

    /// A broken team is tried at every look, since it may lack a file that is not watched yet.
    async fn changed(watched: &mut Option<Stamps>, is_broken: bool) {
        let Some(known) = watched else { return std::future::pending().await };
        let mut has_changed = is_broken;
        loop {
            sleep(BETWEEN_LOOKS).await;
            let now = stamps(known.iter().map(|(file, _)| file.clone()));
            // An editor may write in several steps, and half a file may be valid and lack its rules.
            if now == *known && has_changed {
                return;
            }
            has_changed |= now != *known;
            *known = now;
        }
    }

    async fn reload(&mut self, system: &mut System) -> Result<()> {
        loop {
            let config = AgentConfig::load(self.source, self.env, &system.settings)?;
            // A file that was written meanwhile, or is new to the team, must settle first.
            let now = stamps_of(&config);
            match self.watched.as_mut().filter(|known| **known != now) {
                Some(known) => *known = now,
                None => return system.run_team(config).await.map(drop),
            }
            Self::changed(&mut self.watched, true).await;
        }
    }
}
