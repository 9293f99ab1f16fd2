//! The agents and servers of one process, and the stores that they share.

use std::{
    net::{SocketAddr, TcpListener},
    os::unix::fs::PermissionsExt,
    sync::Arc,
};

use actix_web::dev::{Server, ServerHandle};
use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::{
    adapters::{
        SystemClock,
        a2a::A2aClient,
        agentbase::{Duties, PlatformJournal, PlatformMemory, Service},
        cli::local_url,
        config::{self, AgentConfig, Settings},
        documents::{Library, WithDocuments},
        files::FileStore,
        http::{self, Site},
        mcp::{McpClient, Patience, Transport},
        oauth::{CALLBACK_PATH, Seal, SignIns},
        offline::OfflinePlanner,
        openai::{OpenAiEmbedder, OpenAiModel, Sampling},
        sql::{Chores, Database, Location, SqlJournal, SqlMemory},
        telemetry::Telemetry,
    },
    app::{Engine, MemoryService, MemoryUpkeep, ModelGate, Ports},
    domain::profile::Profile,
    ports::{Archive, Embedder, Journal, Llm, Memory, Tools},
    specialists::restaurant::Restaurant,
};

/// Reading requests and writing frames is the smaller share of a turn.
const CORES_PER_WORKER: usize = 2;

type ModelWrapper = Box<dyn Fn(Arc<dyn Llm>) -> Arc<dyn Llm>>;

pub struct System {
    pub settings: Settings,
    /// For `eval`, which also switches the typed yes off.
    pub watch_model: Option<ModelWrapper>,
    /// Where it listens, once that is known.
    pub address: SocketAddr,
    model: Model,
    telemetry: Telemetry,
    service: Option<Arc<Service>>,
    database: Option<Arc<Database>>,
    /// A database that goes with the process.
    scratch: Option<(TempDir, Arc<Database>)>,
    /// Each after those that it calls.
    engines: Vec<Arc<Engine>>,
    pub(super) restaurant: Option<Arc<Restaurant>>,
    servers: Vec<ServerHandle>,
}

/// The process's model, which all its agents share.
#[derive(Clone)]
pub struct Model {
    /// `None` for the offline planner.
    client: Option<OpenAiModel>,
    gate: Arc<ModelGate>,
}

impl Model {
    pub fn new(settings: &Settings) -> Result<Self> {
        let client =
            settings.model.clone().map(|endpoint| OpenAiModel::new(endpoint, settings.tuning.clone())).transpose()?;
        let limit = settings.requests_per_minute.filter(|_| client.is_some());
        Ok(Self { client, gate: Arc::new(ModelGate::new(limit.map(Into::into))) })
    }

    pub fn for_agent(&self, sampling: Sampling) -> Arc<dyn Llm> {
        match &self.client {
            Some(client) => Arc::new(client.with_sampling(sampling)),
            None => Arc::new(OfflinePlanner),
        }
    }
}

pub fn embedder(settings: &Settings) -> Result<Option<Arc<dyn Embedder>>> {
    Ok(settings.embeddings.clone().map(OpenAiEmbedder::new).transpose()?.map(|embedder| Arc::new(embedder) as _))
}

pub fn patience(settings: &Settings, profile: &Profile) -> Patience {
    // The card of a question is raised a little after the question.
    Patience {
        for_the_server: settings.mcp_timeout(),
        for_the_user: profile.conduct.approval_lifetime + settings.mcp_timeout(),
    }
}

/// Where users come back to from a sign-in, if the settings allow one.
pub fn callback(settings: &Settings, address: SocketAddr) -> Result<url::Url> {
    ensure!(
        settings.secrets_key.is_some() || !matches!(settings.database, Some(Location::Postgres(_))),
        "on PostgreSQL, `oauth = \"user\"` needs SECRETS_KEY, the same on every replica; make one with `openssl rand -hex 32`"
    );
    ensure!(
        settings.public_url.is_some() || address.ip().is_loopback(),
        "`oauth = \"user\"` needs A2A_PUBLIC_URL, the address at which users' browsers reach this agent"
    );
    let base = settings.public_url.as_ref().map_or_else(|| local_url(address), ToString::to_string);
    Ok(format!("{}{CALLBACK_PATH}", base.trim_end_matches('/')).parse()?)
}

impl System {
    pub fn new(settings: Settings, telemetry: &Telemetry) -> Result<Self> {
        Self::with_model(Model::new(&settings)?, settings, telemetry)
    }

    pub fn with_model(model: Model, settings: Settings, telemetry: &Telemetry) -> Result<Self> {
        if let Some(endpoint) = &settings.model {
            tracing::info!(
                model = endpoint.model,
                endpoint = endpoint.base_url.origin().ascii_serialization(),
                "using this model"
            );
        }
        match (settings.agentbase.is_some() && settings.database.is_none(), settings.single_replica) {
            (true, false) => tracing::warn!(
                "approved actions are held back on AgentBase Memory: set DATABASE_URL, or SINGLE_REPLICA=1 if only one replica runs"
            ),
            (true, true) => tracing::warn!(
                "SINGLE_REPLICA=1 is not safe while an update runs two copies: an approved action could be sent twice. Stop this one first, or set DATABASE_URL"
            ),
            (false, _) => {}
        }
        let service = settings.agentbase.clone().map(Service::new).transpose()?.map(Arc::new);
        let (database, scratch, engines, servers) = Default::default();
        Ok(Self {
            settings,
            watch_model: None,
            address: ([127, 0, 0, 1], 0).into(),
            model,
            telemetry: telemetry.clone(),
            service,
            database,
            scratch,
            engines,
            restaurant: None,
            servers,
        })
    }

    pub async fn database(&mut self) -> Result<Arc<Database>> {
        if let Some(database) = &self.database {
            return Ok(database.clone());
        }
        let location = self.settings.database.clone().map_or_else(config::default_database, Ok)?;
        Ok(self.database.insert(Database::open(&location, self.settings.lease()).await?).clone())
    }

    async fn scratch(&mut self) -> Result<Arc<Database>> {
        if let Some((_, database)) = &self.scratch {
            return Ok(database.clone());
        }
        let folder =
            tempfile::Builder::new().prefix("concierge-").permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let database =
            Database::open(&Location::Sqlite(folder.path().join("concierge.db")), self.settings.lease()).await?;
        Ok(self.scratch.insert((folder, database)).1.clone())
    }

    /// Nothing is stored beyond the life of the process.
    pub async fn forget_everything(&mut self) -> Result<()> {
        (self.service, self.settings.agentbase, self.database) = (None, None, Some(self.scratch().await?));
        Ok(())
    }

    fn strategies(&self) -> Option<[String; 2]> {
        self.settings.agentbase.as_ref()?.strategies.clone()
    }

    async fn journal(&mut self, profile: &Profile) -> Result<(Arc<dyn Journal>, Arc<dyn Archive>, Arc<SqlJournal>)> {
        let writes_facts = profile.memory.as_ref().is_some_and(|memory| memory.write);
        let keeps_journal = self.service.is_some() && self.settings.database.is_none();
        let database = if keeps_journal { self.scratch().await? } else { self.database().await? };
        let chores = Chores {
            extracts: writes_facts && self.strategies().is_none(),
            counts_recent: profile.rules.iter().any(|rule| rule.reads_recent()),
            ledger_keeps: profile.ledger_keeps,
        };
        let local = Arc::new(SqlJournal::open(database, &profile.name, chores).await?);
        let Some(service) = self.service.clone() else { return Ok((local.clone(), local.clone(), local)) };
        let transcribes = writes_facts && self.strategies().is_some();
        let duties = Duties { keeps_journal, transcribes, is_alone: self.settings.single_replica || !keeps_journal };
        let journal = Arc::new(PlatformJournal::new(local.clone(), service, &profile.name, duties));
        Ok((journal.clone(), journal, local))
    }

    async fn memory(&mut self, profile: &Profile, ports: &Ports) -> Result<Option<Arc<MemoryService>>> {
        let Some(policy) = profile.memory.clone() else { return Ok(None) };
        if let Some((service, strategies)) = self.service.clone().zip(self.strategies()) {
            let store: Arc<dyn Memory> = Arc::new(PlatformMemory::new(service, strategies));
            return Ok(Some(Arc::new(MemoryService::new(policy, store, None, ports.clock.clone()))));
        }
        let (store, writes) =
            (Arc::new(SqlMemory { database: self.database().await?, space: policy.space.clone() }), policy.write);
        let memory =
            Arc::new(MemoryService::new(policy, store.clone(), embedder(&self.settings)?, ports.clock.clone()));
        if writes {
            MemoryUpkeep { memory: memory.clone(), index: store, ports: ports.clone() }.start();
        }
        Ok(Some(memory))
    }

    async fn sign_ins(&mut self, profile: &Profile, vault: Arc<SqlJournal>) -> Result<Arc<SignIns>> {
        let callback = callback(&self.settings, self.address)?;
        let seal = match self.settings.secrets_key.clone() {
            Some(key) => Seal::new(&key),
            None => {
                Seal::from_file(&self.database().await?.file.clone().unwrap_or_default().with_added_extension("key"))?
            }
        };
        Ok(Arc::new(SignIns { vault, seal, callback, agent: profile.name.to_string() }))
    }

    pub async fn start_agent(&mut self, config: AgentConfig) -> Result<Site> {
        let has_sign_ins = config.has_sign_ins();
        let AgentConfig { mut profile, sampling, agents, servers, documents } = config;
        let mut llm = self.model.for_agent(sampling);
        if let Some(watch) = &self.watch_model {
            llm = watch(llm);
            profile.conduct.typed_yes = false;
        }
        let gateway = servers.iter().find_map(|server| match &server.transport {
            Transport::Http(url) => Some(url.origin().ascii_serialization()),
            Transport::Stdio(_) => None,
        });
        let (journal, archive, local) = self.journal(&profile).await?;
        let sign_ins = if has_sign_ins { Some(self.sign_ins(&profile, local.clone()).await?) } else { None };
        let mut tools: Arc<dyn Tools> =
            Arc::new(McpClient::new(servers, patience(&self.settings, &profile), sign_ins.clone()));
        if let Some(folder) = documents {
            tools =
                Arc::new(WithDocuments::new(tools, Library::start(folder, local.clone(), embedder(&self.settings)?)));
        }
        let has_database = self.settings.agentbase.is_none() || self.settings.database.is_some();
        let files = has_database.then(|| Arc::new(FileStore(local.clone())));
        let ports = Ports {
            llm,
            model_gate: self.model.gate.clone(),
            agents: Arc::new(A2aClient::new(agents, self.settings.a2a_timeout(), self.settings.a2a_streaming)),
            tools,
            files: files.clone().map(|files| files as _),
            journal,
            archive,
            jobs: local.clone(),
            ledger: local,
            clock: Arc::new(SystemClock),
            observer: self.telemetry.observer(&profile.name, self.settings.model_name()),
        };
        let memory = self.memory(&profile, &ports).await?;
        let settings = &self.settings;
        let engine = Engine::start(Arc::new(profile), ports, memory, settings.numbers.capacity());
        self.engines.push(engine.clone());
        Ok(Site {
            engine,
            behind: Vec::new(),
            restaurant: self.restaurant.clone(),
            access: settings.access.clone(),
            metrics: self.telemetry.metrics.clone(),
            largest_body: settings.numbers.max_body_bytes as usize,
            public_url: settings.public_url.clone(),
            a2a_strict: settings.a2a_strict,
            a2a_user_per_context: settings.a2a_user_per_context,
            sign_ins,
            model: settings.model_name().to_owned(),
            memory_id: settings.agentbase.as_ref().map(|memory| memory.id.clone()),
            gateway,
            debug_ops: settings.debug_ops,
            has_ledger: has_database,
            files,
            iam: settings.iam.clone(),
            started_at: jiff::Timestamp::now(),
        })
    }

    pub fn keep(&mut self, server: Server) {
        self.servers.push(server.handle());
        tokio::spawn(server);
    }

    /// Until a signal says to stop.
    pub async fn serve(mut self, site: Site, listener: TcpListener, greeting: &str) -> Result<()> {
        let (stop, address) = (stop_signal()?, listener.local_addr()?);
        let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(CORES_PER_WORKER));
        self.keep(http::serve(site, listener, workers)?);
        println!("{}", format!("listening on http://{address}\n{greeting}").trim_end());
        stop.await;
        tracing::info!("stopping; running turns may finish");
        let deadline = tokio::time::Instant::now() + self.settings.grace();
        for engine in self.engines.iter().rev() {
            engine.shut_down(deadline.saturating_duration_since(tokio::time::Instant::now())).await;
        }
        futures::future::join_all(self.servers.iter().map(|server| server.stop(true))).await;
        // So that the main file is whole by itself.
        if let Some(database) = &self.database {
            database.scrub().await;
        }
        Ok(())
    }
}

/// Listens from the moment it is called, so that an early signal is not lost.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
