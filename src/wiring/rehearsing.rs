//! The commands that run an agent on a store that goes with the process: `eval` and `replay`.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, bail, ensure};

use super::{bundled, models::Models, system::System};
use crate::{
    adapters::{
        cli::{
            eval::{self, Case, Rehearsal},
            replay,
        },
        config::{self, Additions, AgentConfig, BUILT_IN_AGENTS, Env, Settings, StandIns},
        files::FileStore,
        sql::{self, Database, SqlJournal},
        telemetry::Telemetry,
    },
    domain::{
        catalog::{AgentGate, ToolGate},
        rules::Then,
    },
};

fn is_built_in(agent: &str) -> bool {
    BUILT_IN_AGENTS.iter().any(|(name, _)| *name == agent)
}

fn without_a_store(env: &mut Env) -> Result<Settings> {
    env.unset(|name| name.starts_with("AGENTBASE_") || name.starts_with("MEMORY_STRATEGY_") || name == "DATABASE_URL");
    let mut settings = Settings::read(env)?;
    settings.numbers.turns_per_minute = 1_000_000;
    Ok(settings)
}

impl System {
    async fn for_rehearsal(rehearsal: Arc<Rehearsal>, settings: Settings, telemetry: &Telemetry) -> Result<Self> {
        let mut system = Self::new(settings, telemetry)?;
        system.rehearsal = Some(rehearsal);
        system.forget_everything().await?;
        Ok(system)
    }

    async fn load(&mut self, agent: &str, is_bundled: bool, stand_ins: StandIns, env: &Env) -> Result<AgentConfig> {
        match is_bundled {
            true => self.bundled(agent, env, stand_ins).await,
            false => {
                AgentConfig::load_with(agent, Additions { stand_ins, ..Additions::from_env(env)? }, env, &self.settings)
            }
        }
    }
}

/// With no mocks to take a write, none may leave: not after a typed yes, and not one that needs no yes.
fn hold_every_write(config: &mut AgentConfig) {
    let profile = &mut config.profile;
    profile.conduct.typed_yes = false;
    profile.rules.retain(|rule| rule.then != Then::Allow);
    for server in profile.servers.iter_mut().filter(|server| server.gate == ToolGate::Never) {
        server.gate = ToolGate::Writes;
    }
    for agent in profile.agents.iter_mut().filter(|agent| agent.gate == AgentGate::Never) {
        agent.gate = AgentGate::Declared;
    }
}

pub async fn eval(options: eval::Options, mut env: Env, telemetry: &Telemetry) -> Result<bool> {
    let scenarios = eval::load(&options.paths)?;
    if options.agent.is_none() {
        env.unset(|name| name.starts_with("A2A_AGENT") || name.starts_with("MCP_"));
        env.unset(|name| name == "LONG_TERM_MEMORY" || name == bundled::RESTAURANT_FILE);
    }
    let (settings, models) = (without_a_store(&mut env)?, Models::default());
    let (mut systems, mut shared, mut cases) = (Vec::new(), HashMap::<_, Case>::new(), Vec::new());
    for scenario in scenarios {
        let name = options.agent.as_deref().or(scenario.agent.as_deref()).unwrap_or(bundled::FRONT).to_owned();
        ensure!(
            options.agent.is_some() || is_built_in(&name),
            "a scenario names the agent `{name}`, which is not built in; pass --agent"
        );
        // Scenarios that bring no tools of their own share a system.
        let offers = scenario.is_mocked().then(|| scenario.offers());
        let kind =
            offers.as_ref().is_none_or(|offers| offers.names().is_empty()).then(|| (name.clone(), offers.is_some()));
        if let Some(case) = kind.as_ref().and_then(|kind| shared.get(kind)) {
            cases.push((scenario, case.clone()));
            continue;
        }
        let stand_ins = StandIns {
            is_rehearsal: true,
            all: false,
            servers: scenario.tools.keys().cloned().collect(),
            agents: scenario.agents.keys().cloned().collect(),
        };
        let rehearsal = Arc::new(Rehearsal::new(offers));
        let mut system = System::for_rehearsal(rehearsal.clone(), settings.clone(), telemetry).await?;
        system.models = models.clone();
        let mut config = system.load(&name, options.agent.is_none(), stand_ins, &env).await?;
        if !scenario.is_mocked() {
            config.change_team(&hold_every_write);
        }
        let profiles = || config.team().into_iter().map(|agent| &agent.profile);
        let sources = || {
            profiles().flat_map(|one| {
                one.servers.iter().map(|server| &server.name).chain(one.agents.iter().map(|agent| &agent.label))
            })
        };
        if let Some(stray) = scenario.offers().names().iter().find(|name| !sources().any(|source| source == *name)) {
            bail!("the scenario “{}” stands in for {stray}, which is no tool server or agent of {name}", scenario.name);
        }
        // A built-in agent needs only one of its servers.
        let of_files =
            config.team().into_iter().filter(|agent| !agent.files.is_empty() || agent.profile.servers.is_empty());
        let left_out = of_files.flat_map(|agent| agent.left_out.clone()).collect();
        let case = Case { engine: system.run_team(config).await?.engine, rehearsal, left_out };
        shared.extend(kind.map(|kind| (kind, case.clone())));
        systems.push(system);
        cases.push((scenario, case));
    }
    eval::run(&cases, &options).await
}

/// The agent is built with no address of any tool or agent, and the store is opened only to read.
pub async fn replay(options: replay::Options, mut env: Env, telemetry: &Telemetry) -> Result<bool> {
    ensure!(
        env.has("DATABASE_URL") || !env.has("AGENTBASE_MEMORY_ID"),
        "a replay needs the conversations in a database, which DATABASE_URL names"
    );
    let location = config::database(&env)?;
    ensure!(
        !sql::awaits_migration(&location).await,
        "the store is from an older release, and a replay changes nothing; start the server on it once"
    );
    let (database, settings) = (Database::open_to_read(&location)?, without_a_store(&mut env)?);
    let mut system = System::new(settings, telemetry)?;
    system.forget_everything().await?;
    let stand_ins = StandIns { is_rehearsal: true, all: true, ..StandIns::default() };
    let mut config = system.load(&options.agent, is_built_in(&options.agent), stand_ins, &env).await?;
    let name = options.from.as_ref().unwrap_or(&config.profile.name).to_string();
    let store = Arc::new(SqlJournal::visit(database, &name));
    let stories =
        replay::read(&*store, &*store, &options).await.with_context(|| format!("the conversations of {name}"))?;
    let offers = replay::offers(store.listings().await?, &stories, &config.profile);
    let sources = config
        .profile
        .agents
        .iter()
        .map(|agent| &agent.label)
        .chain(config.profile.servers.iter().map(|server| &server.name));
    for source in sources.filter(|source| !config.files.is_empty() && !offers.names().contains(source)) {
        eprintln!("Nothing is stored of what {source} offers, so the model is not given it.");
    }
    config.profile.agents.retain(|agent| offers.agents.contains_key(&agent.label));
    config.profile.servers.retain(|server| offers.tools.contains_key(&server.name));
    let rehearsal =
        Rehearsal { files: Some(Arc::new(FileStore(store))), extracts: false, ..Rehearsal::new(Some(offers.clone())) };
    let rehearsal = system.rehearsal.insert(Arc::new(rehearsal)).clone();
    let case = Case { engine: system.run_team(config).await?.engine, rehearsal, left_out: Vec::new() };
    replay::run(&case, stories, offers, &options, is_built_in(&options.agent)).await
}
