//! Our tie to one tool server, as the agent or as one user. It outlasts sessions, and replaces those that break.
//!
//! Invariant: a request is sent again only after its session was found gone, which means that it never ran.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rmcp::ServiceError;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::{
    connection::{Connector, Lifetime, Session},
    endpoint::{ServerEndpoint, Transport},
    failure::Failure,
    http::Http,
    listing::{misses_user_argument, offer},
    resources,
};
use crate::{
    adapters::{
        credentials::Credentials,
        outbound::{cause, client_for},
    },
    domain::text::one_line,
    ports::ListedTool,
};

/// Long enough for a stdio server that installs itself first.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const LISTING_TIMEOUT: Duration = Duration::from_secs(30);
/// After a call has timed out, a program that does not answer within this is taken to hang.
const SIGN_OF_LIFE: Duration = Duration::from_secs(2);
/// A program that ends sooner than this after its start has crashed again.
const STEADY_AFTER: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const MOST_TOOLS: usize = 10_000;

pub struct Link {
    pub config: Arc<ServerEndpoint>,
    pub credentials: Credentials,
    /// Its tools may be others now.
    pub changes: watch::Sender<()>,
    /// The tools that take `user_argument`. `None` until they are listed.
    pub personal: Mutex<Option<HashSet<String>>>,
    lifetime: Lifetime,
    kept: tokio::sync::Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    session: Option<Arc<Session>>,
    /// Of a program: when it was last started, how often it has failed since it was steady, and how.
    started: Option<Instant>,
    crashes: u32,
    last_failure: Option<Failure>,
}

impl Link {
    pub fn new(config: Arc<ServerEndpoint>, credentials: Credentials, lifetime: Lifetime) -> Arc<Self> {
        let (changes, personal, kept) = Default::default();
        Arc::new(Self { config, credentials, changes, personal, lifetime, kept })
    }

    async fn session(&self) -> Result<Arc<Session>, Failure> {
        let mut kept = self.kept.lock().await;
        if let Some(session) =
            kept.session.as_ref().filter(|session| !session.end.is_cancelled() && !session.peer.is_transport_closed())
        {
            return Ok(session.clone());
        }
        if let (Transport::Stdio(_), Some(started)) = (&self.config.transport, kept.started) {
            let has_run_well = kept.last_failure.is_none() && started.elapsed() > STEADY_AFTER;
            kept.crashes = if has_run_well { 0 } else { kept.crashes };
            let is_first = kept.crashes == 0 && kept.last_failure.is_none();
            if !is_first && started.elapsed() < Duration::from_secs(1 << kept.crashes.min(6)).min(LONGEST_BACKOFF) {
                return Err(kept.last_failure.clone().unwrap_or(Failure::NotConnected("it keeps crashing".into())));
            }
            kept.crashes += 1;
        }
        let is_replacement = kept.started.replace(Instant::now()).is_some();
        let opened = timeout(START_TIMEOUT, self.connect()).await.unwrap_or(Err(Failure::NotStarted)).map(Arc::new);
        (kept.session, kept.last_failure) = (opened.clone().ok(), opened.clone().err());
        self.changes.send_if_modified(|()| is_replacement && opened.is_ok());
        opened
    }

    async fn connect(&self) -> Result<Session, Failure> {
        let (connector, credentials) = (
            Connector { lifetime: &self.lifetime, changes: &self.changes, follows_tasks: self.config.may_begin_tasks },
            self.credentials.clone(),
        );
        match &self.config.transport {
            Transport::Stdio(program) => connector.over_stdio(program, &self.config.name, &credentials).await,
            Transport::Http(url) => {
                let client = client_for(url).map_err(|error| Failure::NotConnected(cause(&error)))?;
                connector
                    .over_http(&Http { client, url: Arc::new(url.clone().into()), credentials, is_bare: false })
                    .await
            }
        }
    }

    /// Calls that run on it go on.
    async fn discard(&self, session: &Arc<Session>) {
        self.kept.lock().await.session.take_if(|kept| Arc::ptr_eq(kept, session));
    }

    /// Gives up after `patience` if there is no session by then.
    pub async fn request<T, F>(&self, patience: Duration, request: impl Fn(Arc<Session>) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut may_reconnect = true;
        loop {
            let session = match timeout(patience, self.session()).await.unwrap_or(Err(Failure::NotStarted)) {
                Err(failure @ (Failure::Status { status: 500.., .. } | Failure::Broken(_))) => {
                    Err(Failure::NotConnected(failure.to_string()))
                }
                opened => opened,
            }?;
            let outcome = request(session.clone()).await;
            if let Err(Failure::SessionGone | Failure::Status { status: 400, .. }) = outcome {
                self.discard(&session).await;
            }
            if !(matches!(outcome, Err(Failure::SessionGone)) && std::mem::take(&mut may_reconnect)) {
                return outcome;
            }
        }
    }

    /// After a call got no answer. The next one waits for the verdict.
    pub fn check_for_hang(self: &Arc<Self>) {
        let link = self.clone();
        tokio::spawn(async move {
            let kept = link.kept.lock().await;
            let Some(session) = kept.session.as_ref().filter(|_| matches!(link.config.transport, Transport::Stdio(_)))
            else {
                return;
            };
            if timeout(SIGN_OF_LIFE, session.peer.list_tools(None)).await.is_err() {
                tracing::warn!(server = link.config.name, "{} hangs, so it is replaced", link.config.name);
                session.end.cancel();
            }
        });
    }

    pub async fn list(&self) -> Result<Vec<ListedTool>, Failure> {
        let listing = self.request(START_TIMEOUT * 2, |session| async move {
            let tools = async {
                match session.peer.list_all_tools_with_max_pages(MOST_TOOLS).await {
                    // A server may have resources and nothing else.
                    Err(ServiceError::McpError(_)) if resources::are_declared(&session) => Ok(Vec::new()),
                    listed => listed.map(|listed| listed.items),
                }
            };
            let listed =
                timeout(LISTING_TIMEOUT, async { (tools.await, resources::tool(&session, &self.config).await) }).await;
            let listed = listed.map_or(Err(Failure::NotStarted), |(tools, reader)| Ok((tools?, reader)));
            if matches!(listed, Err(Failure::NotStarted))
                || listed.is_err() && matches!(self.config.transport, Transport::Http(_))
            {
                self.discard(&session).await;
            }
            listed
        });
        let (listed, reader) = listing.await?;
        let unusable = |why: String| Err(Failure::NotConnected(why));
        let user_argument = self.config.user_argument.as_deref();
        if let Some(why) = user_argument.and_then(|name| misses_user_argument(&listed, name)) {
            *self.personal.lock() = None;
            return unusable(why);
        }
        if listed.len() > MOST_TOOLS {
            return unusable(format!("it has more than {MOST_TOOLS} tools"));
        }
        let (mut tools, mut personal) = (Vec::new(), HashSet::new());
        for tool in listed {
            let name = tool.name.to_string();
            match offer(tool, user_argument) {
                Ok((tool, takes_user)) => {
                    tools.push(tool);
                    personal.extend(takes_user.then_some(name));
                }
                Err(why) => tracing::warn!(
                    server = self.config.name,
                    tool = one_line(&name, 64),
                    "skipped a tool with a bad schema: {why}"
                ),
            }
            tokio::task::consume_budget().await;
        }
        *self.personal.lock() = Some(personal);
        tools.extend(reader);
        if tools.is_empty() { unusable("it has no tools".into()) } else { Ok(tools) }
    }
}
