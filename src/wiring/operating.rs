//! The operator's commands: `init`, `check` and `backup`.

use std::{collections::HashSet, path::Path, sync::Arc};

use anyhow::{Result, ensure};

use super::{
    bundled,
    system::{self, System},
};
use crate::{
    adapters::{
        a2a::A2aClient,
        agentbase::Service,
        cli::{
            check::{self, Checker, Verdict},
            init::{self, Answers},
        },
        config::{self, AgentConfig, Env, Settings},
        documents::{Library, WithDocuments},
        mcp::McpClient,
        sql::{self, Database, Location},
        telemetry::Telemetry,
    },
    ports::Tools,
};

pub async fn init(answers: Answers, mut env: Env, telemetry: &Telemetry) -> Result<bool> {
    let path = init::write_files(answers, &mut env)?;
    let is_ready = check(&path, &env, telemetry).await?;
    match is_ready {
        true => println!("\nRun `concierge serve {path}` for your agent, or `concierge up` for the bundled ones."),
        false => println!("\nMend that in .env, then run `concierge check {path}`."),
    }
    Ok(is_ready)
}

pub async fn check(agent: &str, env: &Env, telemetry: &Telemetry) -> Result<bool> {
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
    if settings.has_database() {
        verdicts.push(("store".into(), database(&settings).await));
    }
    if config.team().iter().any(|agent| agent.has_sign_ins()) {
        let callback = system::callback(&settings, config::listen_address(env)?);
        verdicts.push((
            "sign-in".into(),
            callback.map(|url| format!("users come back to {url}")).map_err(|error| error.to_string()),
        ));
    }
    if bundled::needs_own_tools(agent, &config) {
        verdicts.push(("model offline".into(), Ok("the offline planner, with the bundled tool server".into())));
        return Ok(check::report(&verdicts));
    }
    let mut system = System::new(Settings { agentbase: None, ..settings }, telemetry)?;
    if !config.members.is_empty() {
        system.forget_everything().await?;
        system.run_members(&config).await?;
    }
    let mut checked = HashSet::new();
    for agent in config.team().into_iter().filter(|agent| checked.insert(agent.profile.name.to_string())) {
        let prefix =
            if agent.profile.name == config.profile.name { String::new() } else { format!("{}, ", agent.profile.name) };
        let own = check_agent(&system, agent.clone()).await?;
        verdicts.extend(own.into_iter().map(|(subject, verdict)| (format!("{prefix}{subject}"), verdict)));
    }
    Ok(check::report(&verdicts))
}

async fn check_agent(system: &System, mut config: AgentConfig) -> Result<Vec<(String, Verdict)>> {
    system.connect_members(&mut config);
    let settings = &system.settings;
    let mut tools: Arc<dyn Tools> =
        Arc::new(McpClient::new(config.servers.clone(), system::patience(settings, &config.profile), None));
    if config.documents.is_some() {
        tools = Arc::new(WithDocuments::new(tools, Library::empty()));
    }
    let checker = Checker {
        models: system.models.of(&config)?,
        embedder: system::embedder(settings)?,
        agents: Arc::new(A2aClient::new(config.agents.clone(), settings.a2a_timeout(), false)),
        tools,
        user: "concierge-check".parse()?,
        settings,
        config: &config,
    };
    let verdicts = checker.run().await;
    checker.tools.close().await;
    Ok(verdicts)
}

async fn database(settings: &Settings) -> Verdict {
    let location = settings.location().map_err(|error| error.to_string())?;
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
