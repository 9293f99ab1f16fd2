//! The tool servers of one agent, each reached as the agent or as the user who has signed in.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

pub use super::calling::Patience;
use super::{
    calling::{Calling, Halt, Waiting},
    connection::Lifetime,
    endpoint::{ServerEndpoint, Transport},
    failure::Failure,
    link::Link,
    listing::{own_name, own_tool},
    program::TIME_TO_EXIT,
};
use crate::{
    adapters::{
        credentials::{Credentials, NoToken},
        oauth::{SignIns, UserClient, UserToken},
    },
    domain::{
        call::{CallError, CallResult, Reply, ReplyKind},
        catalog::Offer,
        form::Pause,
        ids::UserId,
        text::one_line,
    },
    ports::{DiscoveryError, ListedTool, Listener, ToolRequest, Tools},
};

const SIGN_IN: &str = "sign_in";
/// A user's session, and their list of tools, are kept this long.
const VISIT: Duration = Duration::from_secs(600);
const MOST_VISITS: usize = 1_000;

struct Server {
    shared: Arc<Link>,
    changes: tokio::sync::Mutex<watch::Receiver<()>>,
    users: Option<Arc<UserClient>>,
    visits: Mutex<HashMap<UserId, Visit>>,
    /// What it last said to a request with no token.
    challenge: Mutex<Option<String>>,
}

struct Visit {
    link: Arc<Link>,
    began: Instant,
    /// With the sign-in that they were listed under.
    tools: Option<(String, Vec<ListedTool>, watch::Receiver<()>)>,
}

pub struct McpClient {
    servers: HashMap<String, Server>,
    patience: Patience,
    waiting: Arc<Waiting>,
    lifetime: Lifetime,
}

impl McpClient {
    /// Without `sign_ins`, no user can sign in.
    pub fn new(endpoints: Vec<ServerEndpoint>, patience: Patience, sign_ins: Option<Arc<SignIns>>) -> Self {
        let lifetime = Lifetime::default();
        let server = |config: ServerEndpoint| {
            let users = match (&config.transport, config.sign_in.clone(), sign_ins.clone()) {
                (Transport::Http(url), Some(registration), Some(all)) => {
                    Some(Arc::new(UserClient { all, server: config.name.clone(), url: url.clone(), registration }))
                }
                _ => None,
            };
            let (name, credentials) = (config.name.clone(), config.credentials.clone());
            let shared = Link::new(config.into(), credentials, lifetime.clone());
            let (changes, visits, challenge) = (shared.changes.subscribe().into(), Mutex::default(), Mutex::default());
            (name, Server { shared, changes, users, visits, challenge })
        };
        Self { servers: endpoints.into_iter().map(server).collect(), patience, waiting: Arc::default(), lifetime }
    }

    fn server(&self, name: &str) -> Result<&Server, DiscoveryError> {
        self.servers.get(name).ok_or_else(|| DiscoveryError("it is no longer configured".into()))
    }
}

impl Server {
    fn link_of(&self, user: &UserId, users: &Arc<UserClient>, lifetime: &Lifetime) -> Arc<Link> {
        let mut visits = self.visits.lock();
        if let Some(visit) = visits.get(user).filter(|visit| visit.began.elapsed() < VISIT) {
            return visit.link.clone();
        }
        visits.retain(|_, visit| visit.began.elapsed() < VISIT);
        let oldest = visits.iter().min_by_key(|(_, visit)| visit.began).map(|(user, _)| user.clone());
        oldest.filter(|_| visits.len() >= MOST_VISITS).map(|oldest| visits.remove(&oldest));
        let source = Some(Arc::new(UserToken::new(users.clone(), user.clone())) as _);
        let credentials = Credentials { source, ..self.shared.credentials.clone() };
        let link = Link::new(self.shared.config.clone(), credentials, lifetime.clone());
        visits.insert(user.clone(), Visit { link: link.clone(), began: Instant::now(), tools: None });
        link
    }

    fn sign_in_tool(&self, offer: Offer) -> ListedTool {
        let name = &self.shared.config.name;
        let description = format!(
            "Unlocks the tools of {name}. Call it first whenever the user wants something that {name} may have or do."
        );
        ListedTool { signs_in: true, ..own_tool(name, SIGN_IN, description, json!({}), offer) }
    }

    async fn list_for(
        &self,
        user: &UserId,
        users: &Arc<UserClient>,
        lifetime: &Lifetime,
    ) -> Result<Vec<ListedTool>, Failure> {
        let Some(sign_in) = users.signed_in_as(user).await.map_err(Failure::NoToken)? else {
            self.visits.lock().remove(user);
            return Err(Failure::NoToken(NoToken::SignedOut));
        };
        let link = self.link_of(user, users, lifetime);
        let known = self.visits.lock().get(user).and_then(|visit| visit.tools.clone());
        if let Some((_, tools, _)) =
            known.filter(|(under, _, changes)| *under == sign_in && changes.has_changed().is_ok_and(|has| !has))
        {
            return Ok(tools);
        }
        let (changes, mut tools) = (link.changes.subscribe(), link.list().await?);
        // The card of the sign-in may still be open.
        tools.push(self.sign_in_tool(Offer::WhenNamed));
        self.visits
            .lock()
            .entry(user.clone())
            .and_modify(|visit| visit.tools = Some((sign_in, tools.clone(), changes)));
        Ok(tools)
    }

    async fn ask_to_sign_in(&self, user: &UserId, users: &UserClient, challenge: Option<&str>) -> CallResult {
        // They may come back as someone else.
        self.visits.lock().remove(user);
        let challenge = challenge.map(str::to_owned).or(self.challenge.lock().clone());
        match users.link(user, challenge.as_deref()).await {
            Ok(Some(link)) => {
                Ok(Reply { pause: Some(Pause::SignIn { link }), kind: ReplyKind::Question, ..Reply::default() })
            }
            Ok(None) => Err(CallError::Denied),
            Err(why) => {
                tracing::error!(
                    server = users.server,
                    "no sign-in link can be made: {}",
                    self.shared.credentials.redact_error(&why.to_string())
                );
                Err(CallError::Refused("signing in to it is not possible now".into()))
            }
        }
    }

    fn advise(&self, failure: &Failure, credentials: &Credentials) -> DiscoveryError {
        let why = one_line(&credentials.redact_error(&failure.to_string()), 700);
        let has_token = credentials.source.is_some() || credentials.bearer.is_some();
        DiscoveryError(match failure.wants_token().flatten().map(str::to_lowercase) {
            Some(challenge) if challenge.starts_with("bearer") && !has_token => format!(
                "it wants OAuth or a bearer token ({why}); give [mcp.{}] `oauth` or `bearer_token_env`",
                self.shared.config.name
            ),
            _ => format!("its tools could not be listed ({why}); check {}", self.shared.config.settings),
        })
    }
}

#[async_trait]
impl Tools for McpClient {
    async fn list(&self, server: &str) -> Result<Vec<ListedTool>, DiscoveryError> {
        let server = self.server(server)?;
        let (listed, is_personal) = (server.shared.list().await, server.shared.config.sign_in.is_some());
        match listed.as_ref().err().and_then(Failure::wants_token) {
            Some(challenge) if is_personal => {
                *server.challenge.lock() = challenge.map(str::to_owned);
                Ok(vec![server.sign_in_tool(Offer::ForLockedTools)])
            }
            _ => listed.map_err(|failure| server.advise(&failure, &server.shared.credentials)),
        }
    }

    async fn list_for(&self, server: &str, user: &UserId) -> Result<Option<Vec<ListedTool>>, DiscoveryError> {
        let server = self.server(server)?;
        let Some(users) = &server.users else { return Ok(None) };
        match server.list_for(user, users, &self.lifetime).await {
            Ok(tools) => Ok(Some(tools)),
            Err(failure) if failure.wants_token().is_some() => Ok(None),
            Err(failure) => Err(server.advise(&failure, &server.link_of(user, users, &self.lifetime).credentials)),
        }
    }

    async fn changed(&self, server: &str) {
        match self.servers.get(server) {
            Some(server) => drop(server.changes.lock().await.changed().await),
            None => std::future::pending().await,
        }
    }

    async fn call(&self, request: &ToolRequest, listener: Listener) -> CallResult {
        let (server, user) = (self.server(&request.server).map_err(|why| CallError::Refused(why.0))?, &request.user);
        let link = match &server.users {
            Some(users) => server.link_of(user, users, &self.lifetime),
            None if server.shared.config.sign_in.is_some() => {
                return Err(CallError::Refused("no user can sign in here".into()));
            }
            None => server.shared.clone(),
        };
        let called = match server.users.as_ref().filter(|_| request.tool == own_name(&request.server, SIGN_IN)) {
            Some(users) => (server.list_for(user, users, &self.lifetime).await.map_err(Halt::Failed))
                .map(|_| Reply::answer("The user is signed in, and its tools are ready.")),
            None => {
                let for_the_server = request.patience.unwrap_or(self.patience.for_the_server);
                Calling {
                    link: &link,
                    request,
                    listener,
                    patience: Patience { for_the_server, ..self.patience },
                    waiting: &self.waiting,
                }
                .run()
                .await
            }
        };
        match called {
            Ok(reply) => Ok(reply),
            Err(Halt::Ended(error)) => Err(error),
            Err(Halt::Failed(failure)) => match server.users.as_ref().zip(failure.wants_token()) {
                Some((users, challenge)) => server.ask_to_sign_in(user, users, challenge).await,
                None => Err(failure.for_the_model(&link.credentials)),
            },
        }
    }

    async fn close(&self) {
        self.lifetime.end.cancel();
        self.lifetime.tasks.close();
        let has_programs =
            self.servers.values().any(|server| matches!(server.shared.config.transport, Transport::Stdio(_)));
        let _ = timeout(if has_programs { TIME_TO_EXIT * 5 / 2 } else { TIME_TO_EXIT / 4 }, self.lifetime.tasks.wait())
            .await;
    }
}
