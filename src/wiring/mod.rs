//! Puts adapters and use cases together, once for each command.

mod bundled;
mod models;
mod operating;
mod rehearsing;
mod reloading;
mod system;
mod team;

use std::{net::TcpListener, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::Parser;

use self::{reloading::Reloader, system::System};
use crate::{
    adapters::{
        cli::{self, Bundled, Command, chat::Chat, local_url},
        config::{self, AgentConfig, Env, Settings, StandIns},
        event_loop, files, http,
        mcp::server::{Handler, Keys},
        sql::Database,
        telemetry::{LogLevel, Telemetry},
    },
    domain::ids::ConversationKey,
};

const OFFLINE_NOTICE: &str = "\
No model is configured, so the offline planner stands in: a few rules that route simple requests.
To connect a model, run `concierge init`, or set LLM_API_KEY, LLM_BASE_URL and LLM_MODEL in ./.env, and start again.";

pub fn main() -> ExitCode {
    match start(Command::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {}", cli::printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn start(command: Command) -> Result<bool> {
    if let Command::Decode { format } = command {
        return Ok(files::decode_for_parent(format).is_ok());
    }
    let env = Env::load()?;
    let prints_a_report =
        matches!(command, Command::Eval(_) | Command::Replay(_) | Command::Check { .. } | Command::Init(_));
    // Each streamed turn holds two sockets, and the usual limit is 1,024.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let telemetry =
        Telemetry::start(config::telemetry(&env, if prints_a_report { LogLevel::Warn } else { LogLevel::Info })?)?;
    env.warn_of_misspellings();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, run(command, env, &telemetry));
    runtime.shutdown_timeout(Duration::from_millis(200));
    telemetry.flush();
    outcome
}

/// Whether all went well.
async fn run(command: Command, env: Env, telemetry: &Telemetry) -> Result<bool> {
    event_loop::enlist();
    match command {
        Command::Up { agent } => up(&agent, &env, telemetry).await?,
        Command::Serve { agent, watch } => serve(&agent, watch, &env, telemetry).await?,
        Command::Mcp { name, stdio } => serve_tools(name, stdio, &env).await?,
        Command::Health => cli::health::probe(&local_url(config::listen_address(&env)?)).await?,
        Command::Backup { file } => operating::back_up(&file, &env).await?,
        Command::Check { agent } => return operating::check(&agent, &env, telemetry).await,
        Command::Init(answers) => return operating::init(answers, env, telemetry).await,
        Command::Eval(options) => return rehearsing::eval(options, env, telemetry).await,
        Command::Replay(options) => return rehearsing::replay(options, env, telemetry).await,
        Command::Decode { .. } => {}
        Command::Chat { message, attach, url, user, session } => {
            let url = url.map_or_else(|| anyhow::Ok(local_url(config::listen_address(&env)?).parse()?), Ok)?;
            let (key, api_key) = (ConversationKey { user, session }, env.secret("AGENT_API_KEY")?);
            let mut chat = Chat { url, key, api_key, attached: Vec::new() };
            chat.attach(&attach).await?;
            match message {
                Some(message) => chat.say(&message).await?,
                None => chat.converse().await?,
            }
        }
    }
    Ok(true)
}

fn listen(env: &Env) -> Result<TcpListener> {
    let address = config::listen_address(env)?;
    http::bind(address).with_context(|| format!("cannot listen on {address}; set another PORT or HOST"))
}

async fn up(agent: &str, env: &Env, telemetry: &Telemetry) -> Result<()> {
    let (settings, is_offline) = (Settings::for_up(env)?, !config::names_a_provider(env));
    settings.check_exposure(config::listen_address(env)?.ip())?;
    let listener = listen(env)?;
    let url = local_url(listener.local_addr()?);
    let mut system = System::new(settings, telemetry)?;
    system.address = listener.local_addr()?;
    let config = system.bundled(agent, env, StandIns::default()).await?;
    let site = system.run_team(config).await?;
    let title = if agent == bundled::FRONT { "Trip Concierge" } else { agent };
    let mut farewell = format!("\n{title} is up. Open {url}, or run `concierge chat`.");
    if site.engine.profile().rules.iter().any(|rule| rule.approver.is_some()) {
        farewell += &format!(" Approvers decide at {url}/staff.");
    }
    system
        .serve(site, listener, &if is_offline { format!("{farewell}\n\n{OFFLINE_NOTICE}") } else { farewell }, None)
        .await
}

async fn serve(agent: &str, watches: bool, env: &Env, telemetry: &Telemetry) -> Result<()> {
    let settings = Settings::read(env)?;
    settings.check_exposure(config::listen_address(env)?.ip())?;
    let mut config = AgentConfig::load(agent, env, &settings)?;
    anyhow::ensure!(!watches || !config.files.is_empty(), "--watch needs an agent file, and {agent} is built in");
    let reloader = (!config.files.is_empty()).then(|| Reloader::new(agent, &config, env, watches)).transpose()?;
    let listener = listen(env)?;
    let mut system = System::new(settings, telemetry)?;
    system.address = listener.local_addr()?;
    if bundled::needs_own_tools(agent, &config) {
        config = system.bundled(agent, env, StandIns::default()).await?;
    }
    let site = system.run_team(config).await?;
    system.serve(site, listener, "", reloader).await
}

async fn serve_tools(name: Bundled, stdio: bool, env: &Env) -> Result<()> {
    let mut opened = None;
    let database =
        async || Ok(opened.insert(Database::open(&config::database(env)?, Duration::from_secs(10)).await?).clone());
    let handler = Handler(bundled::specialist(name, env, database).await?.0);
    let stop = system::stop_signal()?;
    match stdio {
        true => tokio::select! {
            served = handler.serve_stdio() => served?,
            () = stop => {}
        },
        false => serve_tools_over_http(handler, env, stop).await?,
    }
    if let Some(database) = opened {
        database.scrub().await;
    }
    Ok(())
}

async fn serve_tools_over_http(handler: Handler, env: &Env, stop: impl Future<Output = ()>) -> Result<()> {
    let keys = Keys { accepted: config::mcp_keys(env)?, allow_anonymous: env.is_on("ALLOW_ANONYMOUS")? };
    let listener = listen(env)?;
    println!("listening on http://{}", listener.local_addr()?);
    let server = handler.serve_http(keys, listener)?;
    let handle = server.handle();
    tokio::spawn(server);
    stop.await;
    handle.stop(true).await;
    Ok(())
}
