//! Which agents and tools are there. It is kept fresh in the background, so a turn never waits for one that is down.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::tool_specs::{built_in_tools, tool_specs};
use crate::{
    domain::{
        call::Job,
        catalog::{Catalog, Target, ToolSpec},
        ids::{AgentRef, UserId},
        profile::{AgentPolicy, Profile, ServerPolicy},
        rules::Then,
    },
    ports::{DiscoveryError, Listing, Recorder, RemoteAgents, Tools},
};

const REFRESH: Duration = Duration::from_secs(600);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
/// Turns in the first moments after the start wait for the first round.
const WARM_UP: Duration = Duration::from_secs(2);
/// A turn tries a failed source again, and waits for that only if it last failed faster than this.
const GLANCE: Duration = Duration::from_millis(150);
const LONGEST_FIRST_ROUND: Duration = Duration::from_secs(10);
/// After this, a yes is checked against what was last known.
const REFRESH_WAIT: Duration = Duration::from_secs(5);
const READINESS_WAIT: Duration = Duration::from_secs(3);

enum Policy {
    Agent(AgentPolicy),
    Server(ServerPolicy),
}

struct Source {
    policy: Policy,
    found: Mutex<Found>,
    wake: Notify,
    /// Counts finished attempts.
    attempts: watch::Sender<u64>,
}

#[derive(Default)]
struct Found {
    /// Kept when a refresh fails.
    tools: Vec<Arc<ToolSpec>>,
    reachable: bool,
    fails_fast: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reachability {
    pub is_agent: bool,
    pub label: String,
    /// An agent's name, once its card has loaded.
    pub name: Option<String>,
    pub reachable: bool,
    pub tools: usize,
}

pub struct Directory {
    profile: Arc<Profile>,
    agents: Arc<dyn RemoteAgents>,
    tools: Arc<dyn Tools>,
    recorder: Option<Arc<dyn Recorder>>,
    stopped: CancellationToken,
    sources: Vec<Source>,
    current: RwLock<(Arc<Catalog>, Vec<Reachability>)>,
    started: Instant,
}

impl Source {
    fn label(&self) -> &str {
        match &self.policy {
            Policy::Agent(policy) => &policy.label,
            Policy::Server(policy) => &policy.name,
        }
    }

    fn serves(&self, job: &Job) -> bool {
        self.label() == job.agent().map_or(job.target(), |agent| &agent.label)
    }

    /// Asks for another attempt and waits for one to finish.
    async fn retry(&self) {
        let mut attempts = self.attempts.subscribe();
        self.wake.notify_one();
        let _ = attempts.changed().await;
    }
}

impl Directory {
    pub fn start(
        profile: Arc<Profile>,
        agents: Arc<dyn RemoteAgents>,
        tools: Arc<dyn Tools>,
        recorder: Option<Arc<dyn Recorder>>,
    ) -> Arc<Self> {
        let policies = profile
            .agents
            .iter()
            .cloned()
            .map(Policy::Agent)
            .chain(profile.servers.iter().cloned().map(Policy::Server));
        let source =
            |policy| Source { policy, found: Mutex::default(), wake: Notify::new(), attempts: watch::Sender::new(0) };
        let sources = policies.map(source).collect();
        let directory = Arc::new(Self {
            profile,
            agents,
            tools,
            recorder,
            stopped: CancellationToken::new(),
            sources,
            current: RwLock::default(),
            started: Instant::now(),
        });
        directory.rebuild();
        for index in 0..directory.sources.len() {
            tokio::spawn(directory.stopped.clone().run_until_cancelled_owned(directory.clone().keep_fresh(index)));
        }
        directory
    }

    pub(super) fn stop(&self) {
        self.stopped.cancel();
    }

    pub async fn catalog(&self) -> Arc<Catalog> {
        let catalog = self.current.read().0.clone();
        if catalog.unreachable.is_empty() {
            return catalog;
        }
        join_all(self.sources.iter().map(|source| self.glance_at(source))).await;
        self.current.read().0.clone()
    }

    /// With what this user has at the servers that each signs in to.
    pub async fn catalog_for(&self, user: &UserId) -> Arc<Catalog> {
        let mut catalog = self.catalog().await;
        let personal: Vec<_> = self.profile.servers.iter().filter(|policy| policy.is_personal).collect();
        let listings = personal.iter().map(|policy| timeout(REFRESH_WAIT, self.tools.list_for(&policy.name, user)));
        let listings = join_all(listings.collect::<Vec<_>>()).await;
        for (policy, listed) in personal.into_iter().zip(listings) {
            match listed.unwrap_or_else(|_| Err(DiscoveryError("no answer in time".into()))) {
                Ok(None) => {}
                Ok(Some(listed)) => {
                    let catalog = Arc::make_mut(&mut catalog);
                    catalog
                        .tools
                        .retain(|tool| !matches!(&tool.target, Target::Tool { server, .. } if *server == policy.name));
                    catalog.add(tool_specs(policy, &listed));
                }
                Err(problem) => {
                    tracing::warn!(source = policy.name, "{}: {problem}", policy.name);
                    Arc::make_mut(&mut catalog).unreachable.push(policy.name.clone());
                }
            }
        }
        catalog
    }

    /// Until every source has been tried once.
    pub async fn first_round(&self) {
        let tried = async |source: &Source| drop(source.attempts.subscribe().wait_for(|count| *count > 0).await);
        let _ = timeout_at(self.started + LONGEST_FIRST_ROUND, join_all(self.sources.iter().map(tried))).await;
    }

    async fn glance_at(&self, source: &Source) {
        let mut attempts = source.attempts.subscribe();
        if *attempts.borrow() == 0 {
            let _ = timeout_at(self.started + WARM_UP, attempts.changed()).await;
            return;
        }
        let Found { reachable, fails_fast, .. } = *source.found.lock();
        if !reachable {
            let _ = timeout(if fails_fast { GLANCE } else { Duration::ZERO }, source.retry()).await;
        }
    }

    /// A rule here or further along the chain may let a request write with no card.
    pub fn acts_unasked(&self) -> bool {
        self.profile.rules.iter().any(|rule| rule.then == Then::Allow)
            || self.current.read().0.tools.iter().any(|tool| tool.acts_unasked)
    }

    pub fn known(&self) -> Vec<Reachability> {
        self.current.read().1.clone()
    }

    /// Tries every source now. One that is slow to answer counts as down.
    pub async fn probe(&self) -> Vec<Reachability> {
        let answered = join_all(self.sources.iter().map(|source| timeout(READINESS_WAIT, source.retry()))).await;
        let verdict = |(known, answered): (Reachability, Result<(), _>)| Reachability {
            reachable: known.reachable && answered.is_ok(),
            ..known
        };
        self.known().into_iter().zip(answered).map(verdict).collect()
    }

    /// A call could not connect, so its source is looked at again.
    pub fn suspect(&self, job: &Job) {
        self.sources.iter().filter(|source| source.serves(job)).for_each(|source| source.wake.notify_one());
    }

    /// Looks again at the sources that `jobs` go to.
    pub async fn refresh(&self, jobs: &[&Job]) {
        let sources = self.sources.iter().filter(|source| jobs.iter().any(|job| source.serves(job)));
        let _ = timeout(REFRESH_WAIT, join_all(sources.map(Source::retry))).await;
    }

    async fn keep_fresh(self: Arc<Self>, index: usize) {
        let source = &self.sources[index];
        let (mut retry, mut last_problem) = (FIRST_RETRY, None);
        loop {
            let began = Instant::now();
            let outcome = self.look_up(&source.policy).await;
            let problem = outcome.as_ref().err().map(ToString::to_string);
            if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
                tracing::warn!(source = source.label(), "{}: {problem}", source.label());
            }
            {
                let mut found = source.found.lock();
                (found.reachable, found.fails_fast) = (outcome.is_ok(), began.elapsed() < GLANCE);
                outcome.into_iter().for_each(|tools| found.tools = tools);
            }
            self.rebuild();
            source.attempts.send_modify(|count| *count += 1);

            let wait = if problem.is_some() { retry } else { REFRESH };
            retry = if problem.is_some() { (retry * 2).min(SLOWEST_RETRY) } else { FIRST_RETRY };
            last_problem = problem;
            // However many turns ask, a source is tried at most twenty times a second.
            sleep(GLANCE / 3).await;
            tokio::select! {
                _ = timeout(wait, source.wake.notified()) => {}
                () = self.tools.changed(source.label()), if matches!(source.policy, Policy::Server(_)) => {}
            }
        }
    }

    async fn look_up(&self, policy: &Policy) -> Result<Vec<Arc<ToolSpec>>, DiscoveryError> {
        match policy {
            Policy::Agent(policy) => {
                let card = self.agents.discover(&policy.label).await?;
                self.keep(&policy.label, Listing::Agent(card.clone()));
                let agent = AgentRef { label: policy.label.clone(), name: card.name };
                let spec = ToolSpec::agent(agent, &card.description, policy.gate, card.relays, policy.shares_message);
                Ok(vec![ToolSpec { keywords: card.keywords, acts_unasked: card.acts_unasked, ..spec }.into()])
            }
            Policy::Server(policy) => {
                let listed = self.tools.list(&policy.name).await?;
                let specs = tool_specs(policy, &listed);
                self.keep(&policy.name, Listing::Tools(listed));
                Ok(specs)
            }
        }
    }

    /// No turn waits for it, and the next look repeats it if it fails.
    fn keep(&self, source: &str, listing: Listing) {
        if let Some((recorder, source)) = self.recorder.clone().zip(Some(source.to_owned())) {
            tokio::spawn(async move { recorder.keep_listing(&source, listing).await });
        }
    }

    fn rebuild(&self) {
        let mut current = self.current.write();
        let mut catalog = Catalog {
            tools: built_in_tools(&self.profile).into_iter().map(Arc::new).collect(),
            unreachable: Vec::new(),
        };
        let mut known = Vec::new();
        for (index, source) in self.sources.iter().enumerate() {
            let found = source.found.lock();
            let is_agent = matches!(source.policy, Policy::Agent(_));
            let before = catalog.offered().count();
            let refused = catalog.add(found.tools.iter().cloned());
            let name = found.tools.first().filter(|_| is_agent).map(|tool| tool.name.clone());
            let clashes = is_agent && refused > 0;
            let entry = Reachability {
                is_agent,
                label: source.label().to_owned(),
                name: name.clone(),
                reachable: found.reachable && !clashes,
                tools: catalog.offered().count() - before,
            };
            if clashes && current.1.get(index) != Some(&entry) {
                tracing::warn!(
                    "{}: skipped, another agent or a built-in tool already uses the name {:?}",
                    entry.label,
                    found.tools[0].name
                );
            }
            if !entry.reachable {
                catalog.unreachable.push(name.filter(|_| !clashes).unwrap_or_else(|| entry.label.clone()));
            }
            known.push(entry);
        }
        let is_whole = catalog.unreachable.is_empty() && !catalog.has_locked_tools();
        for rule in self.profile.rules.iter().filter(|_| is_whole && known != current.1) {
            if let Some(mistake) = rule.mistake(&catalog) {
                tracing::error!("{}: {mistake}; `concierge check` lists every such mistake", rule.label());
            }
        }
        *current = (Arc::new(catalog), known);
    }
}
