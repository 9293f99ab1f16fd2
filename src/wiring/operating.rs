//! The operator's commands: `init`, `check`, `backup` and `eval`.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::{
    bundled,
    system::{self, Model, System},
};
use crate::{
    adapters::{
        a2a::A2aClient,
        agentbase::Service,
        cli::{
            check::{self, Checker, Verdict},
            eval::{self, Notes, Watcher},
            init::{self, Answers},
        },
        config::{self, AgentConfig, BUILT_IN_AGENTS, Env, Settings},
        documents::{Library, WithDocuments},
        mcp::McpClient,
        sql::{self, Database, Location},
        telemetry::Telemetry,
    },
    app::Engine,
    domain::{
        catalog::{AgentGate, ToolGate},
        rules::Then,
    },
    ports::Tools,
};

pub async fn init(answers: Answers, mut env: Env) -> Result<bool> {
    let path = init::write_files(answers, &mut env)?;
    let is_ready = check(&path, &env).await?;
    match is_ready {
        true => println!("\nRun `concierge serve {path}` for your agent, or `concierge up` for the bundled ones."),
        false => println!("\nMend that in .env, then run `concierge check {path}`."),
    }
    Ok(is_ready)
}

pub async fn check(agent: &str, env: &Env) -> Result<bool> {
    let settings = Settings::read(env)?;
    let config = AgentConfig::load(agent, env, &settings)?;
    let exposure = settings.check_exposure(config::listen_address(env)?.ip());
    let mut verdicts = vec![(
        "configuration".to_owned(),
        exposure.map(|()| config.profile.name.to_string()).map_err(|error| error.to_string()),
    )];
    if env.has(bundled::RESTAURANT_FILE) {
        let venue = bundled::venue(env).map(|venue| venue.name.clone());
        verdicts.push(("restaurant file".into(), venue.map_err(|error| format!("{error:#}"))));
    }
    if let Some(endpoint) = settings.agentbase.clone() {
        let pinged = Service::new(endpoint)?.ping().await;
        verdicts.push(("store".into(), pinged.map(|()| "AgentBase Memory".into()).map_err(|error| error.to_string())));
    }
    if settings.agentbase.is_none() || settings.database.is_some() {
        verdicts.push(("store".into(), database(&settings).await));
    }
    if config.has_sign_ins() {
        let callback = system::callback(&settings, config::listen_address(env)?);
        verdicts.push((
            "sign-in".into(),
            callback.map(|url| format!("users come back to {url}")).map_err(|error| error.to_string()),
        ));
    }
    let mut tools: Arc<dyn Tools> =
        Arc::new(McpClient::new(config.servers.clone(), system::patience(&settings, &config.profile), None));
    if config.documents.is_some() {
        tools = Arc::new(WithDocuments::new(tools, Library::empty()));
    }
    let checker = Checker {
        llm: Model::new(&settings)?.for_agent(config.sampling),
        embedder: system::embedder(&settings)?,
        agents: Arc::new(A2aClient::new(config.agents.clone(), settings.a2a_timeout(), false)),
        tools,
        user: "concierge-check".parse()?,
        settings: &settings,
        config: &config,
    };
    match bundled::needs_own_tools(agent, &config, &settings) {
        true => verdicts.push(("model offline".into(), Ok("the offline planner, with the bundled tool server".into()))),
        false => verdicts.extend(checker.run().await),
    }
    checker.tools.close().await;
    Ok(check::report(&verdicts))
}

async fn database(settings: &Settings) -> Verdict {
    let location =
        settings.database.clone().map_or_else(config::default_database, Ok).map_err(|error| error.to_string())?;
    let name = match &location {
        Location::Sqlite(path) => format!("SQLite at {}", path.display()),
        Location::Postgres(_) => "PostgreSQL".to_owned(),
    };
    if sql::awaits_migration(&location).await {
        return Ok(format!("{name}, from an older release; the next start migrates it, so stop that release first"));
    }
    let verified = async { Database::open(&location, settings.lease()).await?.verify().await };
    verified.await.map(|()| name).map_err(|error| format!("{error:#}"))
}

pub async fn back_up(file: &Path, env: &Env) -> Result<()> {
    ensure!(
        env.has("DATABASE_URL") || !env.has("AGENTBASE_MEMORY_ID"),
        "AgentBase Memory cannot be copied; a backup needs the conversations in a database, which DATABASE_URL names"
    );
    sql::back_up(&config::database(env)?, file).await?;
    println!("The store was copied to {}.", file.display());
    Ok(())
}

pub async fn eval(
    paths: &[PathBuf],
    agent: Option<&str>,
    runs: u32,
    mut env: Env,
    telemetry: &Telemetry,
) -> Result<bool> {
    let scenarios = eval::load(paths)?;
    env.unset(|name| name.starts_with("AGENTBASE_") || name.starts_with("MEMORY_STRATEGY_") || name == "DATABASE_URL");
    if agent.is_none() {
        env.unset(|name| name.starts_with("A2A_AGENT") || name.starts_with("MCP_"));
        env.unset(|name| name == "LONG_TERM_MEMORY" || name == bundled::RESTAURANT_FILE);
    }
    let notes = Arc::new(Mutex::new(Notes::default()));
    let mut systems: HashMap<String, (System, Arc<Engine>)> = HashMap::new();
    let (mut cases, mut settings) = (Vec::new(), Settings::read(&env)?);
    settings.numbers.turns_per_minute = 1_000_000;
    let model = Model::new(&settings)?;
    for scenario in scenarios {
        let name = agent.or(scenario.agent.as_deref()).unwrap_or("trip-concierge").to_owned();
        if !systems.contains_key(&name) {
            let mut system = System::with_model(model.clone(), settings.clone(), telemetry)?;
            let notes = notes.clone();
            system.watch_model = Some(Box::new(move |model| Arc::new(Watcher { model, notes: notes.clone() })));
            let engine = start_for_eval(&mut system, &name, agent.is_some(), &env).await?;
            systems.insert(name.clone(), (system, engine));
        }
        cases.push((scenario, systems[&name].1.clone()));
    }
    eval::run(&cases, runs, &notes).await
}

async fn start_for_eval(system: &mut System, name: &str, is_real: bool, env: &Env) -> Result<Arc<Engine>> {
    system.forget_everything().await?;
    if !is_real {
        ensure!(
            BUILT_IN_AGENTS.iter().any(|(built_in, _)| *built_in == name),
            "a scenario names the agent `{name}`, which is not built in; pass --agent"
        );
        return Ok(system.start_bundled(name, env).await?.engine);
    }
    let mut config = AgentConfig::load(name, env, &system.settings)?;
    // A write that the agent file lets through without a yes is held here too.
    config.profile.rules.retain(|rule| rule.then != Then::Allow);
    for server in config.profile.servers.iter_mut().filter(|server| server.gate == ToolGate::Never) {
        server.gate = ToolGate::Writes;
    }
    for agent in config.profile.agents.iter_mut().filter(|agent| agent.gate == AgentGate::Never) {
        agent.gate = AgentGate::Declared;
    }
    Ok(system.start_agent(config).await?.engine)
}
