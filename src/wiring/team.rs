//! Starting an agent with the agents that its file names, and giving running ones a changed file.
//!
//! A member is called over A2A, on a free loopback port and behind a secret made for this run.

use std::{collections::HashSet, net::TcpListener, sync::Arc};

use anyhow::{Context, Result, ensure};
use secrecy::ExposeSecret;
use uuid::Uuid;

use super::system::{System, callback, embedder, patience};
use crate::{
    adapters::{
        SystemClock,
        a2a::A2aClient,
        channels::{Bot, BotDoor},
        cli::local_url,
        config::{AgentConfig, OwnPeer},
        documents::{Library, WithDocuments},
        files::FileStore,
        http::{self, Access, Site},
        mcp::{McpClient, Transport},
        notifying::HttpCourier,
        oidc::Sessions,
        sql::{Chores, SqlJournal},
        visitors::Visitors,
    },
    app::{Engine, OpenTools, Parts, Ports},
    domain::{
        ledger::{Holder, LedgerFilter, Stage},
        profile::Profile,
        spending::{Allowance, Budget},
    },
    ports::Tools,
};

pub(super) struct Running {
    pub site: Site,
    store: Arc<SqlJournal>,
    /// How its callers reach it, if it is a member.
    peer: Option<OwnPeer>,
    tools_digest: String,
}

/// A listener, and how to reach `path` on it.
pub(super) fn private_port(name: &str, path: &str) -> Result<(TcpListener, OwnPeer)> {
    let listener = http::bind(([127, 0, 0, 1], 0).into())?;
    let url = format!("{}{path}", local_url(listener.local_addr()?)).parse()?;
    let key = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()).into();
    Ok((listener, OwnPeer { name: name.to_owned(), url, key }))
}

fn allowance(profile: &Profile, front: &Profile) -> Allowance {
    let of_team = front.conduct.tokens_per_day.map(|tokens| Budget { tokens, agent: None });
    let own = profile.conduct.tokens_per_day.map(|tokens| Budget { tokens, agent: Some(profile.name.to_string()) });
    Allowance { timezone: front.timezone.clone(), budgets: of_team.into_iter().chain(own).collect() }
}

impl System {
    /// Starts each agent of the team that is not running, and reloads the others.
    pub async fn run_team(&mut self, config: AgentConfig) -> Result<Site> {
        self.check_change(&config).await?;
        let front = config.profile.clone();
        let named: HashSet<_> = config.team().iter().map(|agent| agent.profile.name.to_string()).collect();
        self.run_members(&config).await?;
        self.run_agent(config, &front).await?;
        for (_, dropped) in
            self.running.iter_mut().filter(|(name, one)| !named.contains(*name) && !one.tools_digest.is_empty())
        {
            let (engine, parts) = (&dropped.site.engine, Parts::clone(&dropped.site.engine.setup()));
            let tools =
                Arc::new(OpenTools(Arc::new(McpClient::new(Vec::new(), patience(&self.settings, &front), None))));
            let profile =
                Arc::new(Profile { servers: Vec::new(), agents: Vec::new(), ..Profile::clone(&parts.profile) });
            engine.reload(Parts { tools, profile, members: Vec::new(), ..parts }).await;
            dropped.tools_digest.clear();
        }
        Ok(self.running[&*front.name].site.clone())
    }

    /// Each after those that it calls.
    pub(super) async fn run_members(&mut self, config: &AgentConfig) -> Result<()> {
        let mut done = HashSet::new();
        for member in
            config.team().into_iter().skip(1).rev().filter(|member| done.insert(member.profile.name.to_string()))
        {
            self.run_agent(member.clone(), &config.profile).await?;
        }
        Ok(())
    }

    /// Before anything is changed, so that a team is reloaded whole or not at all.
    async fn check_change(&self, config: &AgentConfig) -> Result<()> {
        let keeps_its_name =
            self.running.is_empty() || self.running.get(&*config.profile.name).is_some_and(|one| one.peer.is_none());
        ensure!(keeps_its_name, "a new `name` needs a restart");
        for agent in config.team() {
            let name = &agent.profile.name;
            if agent.has_sign_ins() {
                callback(&self.settings, self.address)?;
            }
            let Some(Running { site, .. }) = self.running.get(&**name) else { continue };
            let held = LedgerFilter { held_elsewhere: true, limit: usize::MAX, ..LedgerFilter::default() };
            for record in site.engine.ledger(&held).await? {
                if let Stage::Waiting { holder: Some(Holder { label, .. }), .. } = record.line.stage {
                    ensure!(
                        agent.profile.agents.iter().any(|own| own.label == label),
                        "{name}: an action waits for an approver at [agents.{label}], so that must stay until it is decided"
                    );
                }
            }
            let has_same_memory =
                format!("{:?}", site.engine.profile().memory) == format!("{:?}", agent.profile.memory);
            ensure!(has_same_memory, "{name}: a change of [memory] needs a restart");
            let secrets = |bot: &Bot| (bot.secret().expose_secret().to_owned(), bot.polls);
            let has_same_bots =
                site.doors.iter().map(|door| secrets(&door.bot)).eq(agent.bots.iter().map(|bot| secrets(bot)));
            ensure!(has_same_bots, "{name}: a change of [telegram] or [zalo] needs a restart");
            ensure!(
                site.visitors.is_some() == agent.profile.page.takes_visitors,
                "{name}: a change of `visitors` needs a restart"
            );
        }
        Ok(())
    }

    /// Its members must be running.
    pub(super) fn connect_members(&self, config: &mut AgentConfig) -> Vec<(String, Arc<Engine>)> {
        let mut members = Vec::new();
        for (label, member) in std::mem::take(&mut config.members) {
            let running = &self.running[&*member.profile.name];
            config.agents.extend(running.peer.as_ref().map(|peer| peer.as_agent(&label)));
            members.push((label, running.site.engine.clone()));
        }
        members
    }

    async fn run_agent(&mut self, mut config: AgentConfig, front: &Profile) -> Result<()> {
        let (name, members) = (config.profile.name.to_string(), self.connect_members(&mut config));
        let chores = Chores {
            team: Arc::from(&*front.name),
            extracts: self.extracts(&config.profile),
            counts_recent: config.profile.rules.iter().any(|rule| rule.reads_recent()),
            ledger_keeps: config.profile.ledger_keeps,
        };
        let Some(running) = self.running.get(&name) else { return self.start(config, members, chores, front).await };
        // Open sessions, and the questions that wait in them, outlive a change to anything else.
        let (engine, store) = (running.site.engine.clone(), running.store.clone());
        let tools = match running.tools_digest == config.tools_digest {
            true => engine.setup().tools.clone(),
            false => self.tools(&config, &store).await?,
        };
        let parts = self.parts(&config, tools, members, front)?;
        store.set_chores(chores);
        engine.reload(parts).await;
        self.running[&name].tools_digest = config.tools_digest;
        Ok(())
    }

    async fn tools(&mut self, config: &AgentConfig, store: &Arc<SqlJournal>) -> Result<Arc<OpenTools>> {
        let sign_ins =
            if config.has_sign_ins() { Some(self.sign_ins(&config.profile, store.clone()).await?) } else { None };
        let mut tools: Arc<dyn Tools> =
            Arc::new(McpClient::new(config.servers.clone(), patience(&self.settings, &config.profile), sign_ins));
        if let Some(folder) = config.documents.clone() {
            tools =
                Arc::new(WithDocuments::new(tools, Library::start(folder, store.clone(), embedder(&self.settings)?)));
        }
        if let Some(rehearsal) = &self.rehearsal {
            tools = rehearsal.around_tools(tools, &config.profile);
        }
        Ok(Arc::new(OpenTools(tools)))
    }

    fn parts(
        &self,
        config: &AgentConfig,
        tools: Arc<OpenTools>,
        members: Vec<(String, Arc<Engine>)>,
        front: &Profile,
    ) -> Result<Parts> {
        let settings = &self.settings;
        let mut agents = A2aClient::new(config.agents.clone(), settings.a2a_timeout(), settings.a2a_streaming);
        agents.public_url = settings.public_url.clone().filter(|_| config.profile.name == front.name);
        let profile = Arc::new(config.profile.clone());
        let notifies = profile.pushes || !config.webhooks.is_empty() || !config.bots.is_empty();
        let courier = notifies.then(|| HttpCourier {
            profile: profile.clone(),
            bots: config.bots.clone(),
            webhooks: config.webhooks.clone(),
            push_hosts: settings.push_hosts.clone(),
            clients: Default::default(),
        });
        let mut parts = Parts {
            profile,
            models: self.models.of(config)?,
            allowance: allowance(&config.profile, front),
            agents: Arc::new(agents),
            courier: courier.map(|courier| Arc::new(courier) as _),
            tools,
            members,
        };
        self.rehearsal.iter().for_each(|rehearsal| rehearsal.around(&mut parts));
        Ok(parts)
    }

    async fn start(
        &mut self,
        config: AgentConfig,
        members: Vec<(String, Arc<Engine>)>,
        chores: Chores,
        front: &Profile,
    ) -> Result<()> {
        let profile = &config.profile;
        let (journal, archive, store) = self.journal(profile, chores).await?;
        let tools = self.tools(&config, &store).await?;
        let parts = self.parts(&config, tools, members, front)?;
        let has_database = self.settings.has_database();
        let files = has_database.then(|| Arc::new(FileStore(store.clone())));
        let rehearsal = self.rehearsal.as_ref();
        let api = config.models.first().map(|model| model.endpoint.api).unwrap_or_default();
        let ports = Ports {
            files: rehearsal.and_then(|rehearsal| rehearsal.files.clone()).or(files.clone().map(|files| files as _)),
            // A rehearsal must tell nobody, and its clock is its own.
            timers: (has_database && rehearsal.is_none()).then(|| store.clone() as _),
            journal,
            archive,
            jobs: store.clone(),
            ledger: store.clone(),
            recorder: store.clone(),
            clock: rehearsal.map_or(Arc::new(SystemClock) as _, |rehearsal| rehearsal.clock.clone() as _),
            observer: self.telemetry.observer(&profile.name, &parts.models[0].name, api),
        };
        let engine = self.start_engine(parts, ports).await?;
        let visitors = match profile.page.takes_visitors {
            true => Some(Arc::new(Visitors::new(self.seal().await.context("[page] `visitors`")?, &profile.name))),
            false => None,
        };
        let settings = &self.settings;
        let door = |bot: &Arc<Bot>| {
            Some(Arc::new(BotDoor { bot: bot.clone(), engine: engine.clone(), files: files.clone()? }))
        };
        let site = Site {
            doors: config.bots.iter().filter_map(door).collect(),
            sessions: settings.access.provider.clone().map(|provider| Arc::new(Sessions::new(provider, store.clone()))),
            visitors,
            engine,
            restaurant: self.restaurant.clone(),
            access: settings.access.clone(),
            metrics: self.telemetry.metrics.clone(),
            largest_body: settings.numbers.max_body_bytes as usize,
            public_url: settings.public_url.clone(),
            push_hosts: settings.push_hosts.clone(),
            a2a_strict: settings.a2a_strict,
            a2a_user_per_context: settings.a2a_user_per_context,
            sign_ins: self.all_sign_ins.clone(),
            memory_id: settings.agentbase.as_ref().map(|memory| memory.id.clone()),
            gateway: config.servers.iter().find_map(|server| match &server.transport {
                Transport::Http(url) => Some(url.origin().ascii_serialization()),
                Transport::Stdio(_) => None,
            }),
            debug_ops: settings.debug_ops,
            has_ledger: has_database,
            files,
            iam: settings.iam.clone(),
            started_at: jiff::Timestamp::now(),
        };
        let peer = (profile.name != front.name).then(|| self.serve_member(site.clone())).transpose()?;
        self.running.insert(profile.name.to_string(), Running { site, store, peer, tools_digest: config.tools_digest });
        Ok(())
    }

    fn serve_member(&mut self, site: Site) -> Result<OwnPeer> {
        let (listener, peer) = private_port(&site.engine.profile().name, "")?;
        let access = Access { api_key: Some(peer.key.clone()), ..Access::default() };
        self.keep(http::serve(
            Site { access, sessions: None, public_url: None, push_hosts: Default::default(), ..site },
            listener,
            1,
        )?);
        Ok(peer)
    }
}
