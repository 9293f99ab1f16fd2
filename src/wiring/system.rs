//! The agents and servers of one process, and the stores that they share.

use std::{
    net::{SocketAddr, TcpListener},
    os::unix::fs::PermissionsExt,
    sync::Arc,
};

use actix_web::dev::{Server, ServerHandle};
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::{models::Models, reloading::Reloader, team::Running};
use crate::{
    adapters::{
        agentbase::{Duties, PlatformJournal, PlatformMemory, Service},
        cli::{eval::Rehearsal, local_url},
        config::Settings,
        http::{self, Site},
        mcp::Patience,
        models::OpenAiEmbedder,
        oauth::{CALLBACK_PATH, SignIns},
        seal::Seal,
        sql::{Chores, Database, Location, SqlJournal, SqlMemory},
        telemetry::Telemetry,
    },
    app::{Engine, MemoryService, MemoryUpkeep, Parts, Ports},
    domain::profile::Profile,
    ports::{Archive, Embedder, Journal},
    specialists::restaurant::Restaurant,
};

/// A worker runs the turns that it takes. The other cores are for the store, and for work that blocks.
const CORES_PER_WORKER: usize = 2;

pub struct System {
    pub settings: Settings,
    /// For `eval` and `replay`.
    pub rehearsal: Option<Arc<Rehearsal>>,
    /// Where it listens, once that is known.
    pub address: SocketAddr,
    pub(super) models: Models,
    pub(super) telemetry: Telemetry,
    service: Option<Arc<Service>>,
    database: Option<Arc<Database>>,
    /// A database that goes with the process.
    scratch: Option<(TempDir, Arc<Database>)>,
    /// By name. One that a reload has dropped stays, so that its turns can end.
    pub(super) running: IndexMap<String, Running>,
    pub(super) all_sign_ins: Arc<Mutex<Vec<Arc<SignIns>>>>,
    pub(super) restaurant: Option<Arc<Restaurant>>,
    servers: Vec<ServerHandle>,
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
        settings.can_seal(),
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
        let (database, scratch, running, servers) = Default::default();
        Ok(Self {
            settings,
            rehearsal: None,
            address: ([127, 0, 0, 1], 0).into(),
            models: Models::default(),
            telemetry: telemetry.clone(),
            service,
            database,
            scratch,
            running,
            all_sign_ins: Arc::default(),
            restaurant: None,
            servers,
        })
    }

    pub async fn database(&mut self) -> Result<Arc<Database>> {
        if let Some(database) = &self.database {
            return Ok(database.clone());
        }
        let location = self.settings.location()?;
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

    pub(super) async fn journal(
        &mut self,
        profile: &Profile,
        chores: Chores,
    ) -> Result<(Arc<dyn Journal>, Arc<dyn Archive>, Arc<SqlJournal>)> {
        let writes_facts = profile.memory.as_ref().is_some_and(|memory| memory.write);
        let keeps_journal = self.service.is_some() && self.settings.database.is_none();
        let database = if keeps_journal { self.scratch().await? } else { self.database().await? };
        let local = Arc::new(SqlJournal::open(database, &profile.name, chores).await?);
        let Some(service) = self.service.clone() else { return Ok((local.clone(), local.clone(), local)) };
        let transcribes = writes_facts && self.strategies().is_some();
        let duties = Duties { keeps_journal, transcribes, is_alone: self.settings.single_replica || !keeps_journal };
        let journal = Arc::new(PlatformJournal::new(local.clone(), service, &profile.name, duties));
        Ok((journal.clone(), journal, local))
    }

    /// Whether this process reads the agent's messages for facts.
    pub(super) fn extracts(&self, profile: &Profile) -> bool {
        profile.memory.as_ref().is_some_and(|memory| memory.write)
            && self.strategies().is_none()
            && self.rehearsal.as_ref().is_none_or(|rehearsal| rehearsal.extracts)
    }

    /// With its memory.
    pub(super) async fn start_engine(&mut self, parts: Parts, ports: Ports) -> Result<Arc<Engine>> {
        let (clock, capacity, extracts) =
            (ports.clock.clone(), self.settings.numbers.capacity(), self.extracts(&parts.profile));
        let Some(policy) = parts.profile.memory.clone() else { return Ok(Engine::start(parts, ports, None, capacity)) };
        if let Some((service, strategies)) = self.service.clone().zip(self.strategies()) {
            let memory = MemoryService::new(policy, Arc::new(PlatformMemory::new(service, strategies)), None, clock);
            return Ok(Engine::start(parts, ports, Some(memory.into()), capacity));
        }
        let index = Arc::new(SqlMemory::new(self.database().await?, policy.space.clone()));
        let memory = Arc::new(MemoryService::new(policy, index.clone(), embedder(&self.settings)?, clock));
        let engine = Engine::start(parts, ports, Some(memory.clone()), capacity);
        if extracts {
            MemoryUpkeep { memory, index, engine: engine.clone() }.start();
        }
        Ok(engine)
    }

    pub(super) async fn seal(&mut self) -> Result<Seal> {
        let Some(key) = &self.settings.secrets_key else {
            let file = self.database().await?.file.clone();
            return Seal::from_file(&file.context("SECRETS_KEY must be set")?.with_added_extension("key"));
        };
        Ok(Seal::new(key))
    }

    pub(super) async fn sign_ins(&mut self, profile: &Profile, vault: Arc<SqlJournal>) -> Result<Arc<SignIns>> {
        let callback = callback(&self.settings, self.address)?;
        let seal = self.seal().await?;
        let sign_ins = Arc::new(SignIns { vault, seal, callback, agent: profile.name.to_string() });
        let mut all = self.all_sign_ins.lock();
        all.retain(|earlier| earlier.agent != sign_ins.agent);
        all.push(sign_ins.clone());
        Ok(sign_ins)
    }

    pub fn keep(&mut self, server: Server) {
        self.servers.push(server.handle());
        tokio::spawn(server);
    }

    /// Until a signal says to stop.
    pub async fn serve(
        mut self,
        site: Site,
        listener: TcpListener,
        greeting: &str,
        reloader: Option<Reloader<'_>>,
    ) -> Result<()> {
        let (stop, address) = (stop_signal()?, listener.local_addr()?);
        let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(CORES_PER_WORKER));
        let front = site.engine.clone();
        let (doors, public_url) = (site.doors.clone(), site.public_url.clone());
        self.keep(http::serve(site, listener, workers)?);
        doors.into_iter().for_each(|door| drop(tokio::spawn(door.open(public_url.clone()))));
        println!("{}", format!("listening on http://{address}\n{greeting}").trim_end());
        match reloader {
            Some(reloader) => tokio::select! {
                () = stop => {}
                () = reloader.keep_loading(&mut self) => {}
            },
            None => stop.await,
        }
        tracing::info!("stopping; running turns may finish");
        let deadline = tokio::time::Instant::now() + self.settings.grace();
        // Each before those that it calls.
        let members =
            self.running.values().rev().map(|one| &one.site.engine).filter(|engine| !Arc::ptr_eq(engine, &front));
        for engine in [&front].into_iter().chain(members) {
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
