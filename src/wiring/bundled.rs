//! A built-in agent with everything behind it, on free loopback ports and behind a secret made for this run.

use std::{net::TcpListener, sync::Arc};

use anyhow::{Context, Result};
use uuid::Uuid;

use super::system::System;
use crate::{
    adapters::{
        cli::{Bundled, local_url},
        config::{Additions, AgentConfig, Env, OwnPeer, Settings},
        http::{self, Access, Site},
        mcp::server::{Handler, Keys},
        sql::{Database, SqlBookings},
    },
    app::Engine,
    domain::profile::Profile,
    specialists::{
        Specialist,
        guide::Guide,
        market::Market,
        restaurant::{Restaurant, Venue},
    },
};

pub const FRONT: &str = "trip-concierge";
pub const RESTAURANT_FILE: &str = "RESTAURANT_FILE";

/// Each agent's tool server, by its name in the agent file.
const SERVERS: [(&str, &str, Bundled); 4] = [
    (FRONT, "stock", Bundled::Market),
    ("travel-buddy", "guide", Bundled::Guide),
    ("restaurant", "restaurant", Bundled::Restaurant),
    ("managed-restaurant", "restaurant", Bundled::Restaurant),
];

/// The agents behind the front one, each with the labels under which the environment can replace it.
const AGENTS: [(&str, &[&str]); 2] =
    [("travel-buddy", &["TRAVEL_BUDDY"]), ("restaurant", &["RESTAURANT", "ZALO_RESTAURANT"])];

/// The restaurant is also returned as itself, since it holds users' data.
pub async fn specialist(
    name: Bundled,
    env: &Env,
    database: impl AsyncFnOnce() -> Result<Arc<Database>>,
) -> Result<(Arc<dyn Specialist>, Option<Arc<Restaurant>>)> {
    Ok(match name {
        Bundled::Restaurant => {
            let restaurant =
                Arc::new(Restaurant { venue: venue(env)?, bookings: Box::new(SqlBookings(database().await?)) });
            (restaurant.clone(), Some(restaurant))
        }
        Bundled::Guide => (Arc::new(Guide), None),
        Bundled::Market => (Arc::new(Market), None),
    })
}

pub fn venue(env: &Env) -> Result<Arc<Venue>> {
    let Some(path) = env.text(RESTAURANT_FILE)? else { return Ok(Venue::built_in()) };
    let text =
        std::fs::read_to_string(path).with_context(|| format!("{RESTAURANT_FILE}: cannot read {path} as UTF-8"))?;
    Ok(Arc::new(toml::from_str(&text).context(path.to_owned())?))
}

/// Served alone, a built-in specialist on the offline planner could answer nothing.
pub fn needs_own_tools(agent: &str, config: &AgentConfig, settings: &Settings) -> bool {
    let is_specialist = agent != FRONT && SERVERS.iter().any(|(name, ..)| *name == agent);
    is_specialist && settings.model.is_none() && config.servers.is_empty() && config.agents.is_empty()
}

/// The built-in agents speak of the built-in restaurant, and keep its time.
fn move_to(profile: &mut Profile, env: &Env) -> Result<()> {
    let (usual, venue) = (Venue::built_in(), venue(env)?);
    let skills = profile.skills.iter_mut().flat_map(|skill| &mut skill.examples);
    for text in [&mut profile.description, &mut profile.prompt].into_iter().chain(skills) {
        *text = text.replace(&usual.name, &venue.name);
    }
    profile.timezone = venue.timezone.clone();
    Ok(())
}

/// A listener, and how to reach `path` on it.
fn private_port(name: &str, path: &str) -> Result<(TcpListener, OwnPeer)> {
    let listener = http::bind(([127, 0, 0, 1], 0).into())?;
    let url = format!("{}{path}", local_url(listener.local_addr()?)).parse()?;
    let key = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()).into();
    Ok((listener, OwnPeer { name: name.to_owned(), url, key }))
}

impl System {
    pub async fn start_bundled(&mut self, name: &str, env: &Env) -> Result<Site> {
        let (mut additions, mut behind) = (self.additions(name, env).await?, Vec::new());
        for (agent, labels) in AGENTS.into_iter().filter(|_| name == FRONT) {
            let replacement = labels.iter().find(|label| env.has(&format!("A2A_AGENT_{label}_URL")));
            let label = *replacement.unwrap_or(&labels[0]);
            additions.listed_agents.retain(|listed| listed != label);
            match replacement {
                Some(_) => additions.listed_agents.push(label.to_owned()),
                None => {
                    let (peer, engine) = self.start_behind(agent, label, env).await?;
                    behind.push((label.to_owned(), engine));
                    // A booking needs every detail, while a plan is only led astray by the other parts.
                    additions.own_agents.push((peer, agent == "restaurant"));
                }
            }
        }
        let mut config = AgentConfig::load_with(name, additions, env, &self.settings)?;
        move_to(&mut config.profile, env)?;
        Ok(Site { behind, ..self.start_agent(config).await? })
    }

    /// It recalls from the front agent's memory, and never writes to it.
    async fn start_behind(&mut self, name: &str, label: &str, env: &Env) -> Result<(OwnPeer, Arc<Engine>)> {
        let additions = Additions { listed_agents: Vec::new(), ..self.additions(name, env).await? };
        let mut config = AgentConfig::load_with(name, additions, env, &self.settings)?;
        move_to(&mut config.profile, env)?;
        if let Some(memory) = &mut config.profile.memory {
            (memory.space, memory.write) = (FRONT.to_owned(), false);
        }
        let (listener, peer) = private_port(label, "")?;
        let access = Access { api_key: Some(peer.key.clone()), issuer: None, allow_anonymous: false };
        let site = Site { access, public_url: None, ..self.start_agent(config).await? };
        let engine = site.engine.clone();
        self.keep(http::serve(site, listener, 1)?);
        Ok((peer, engine))
    }

    /// Gives an agent memory, and starts its tool server, unless the environment says otherwise.
    async fn additions(&mut self, name: &str, env: &Env) -> Result<Additions> {
        let mut additions = Additions::from_env(env)?;
        additions.memory.get_or_insert(true);
        let is_replaced = |server: &str| env.has(&format!("MCP_{}_URL", server.to_uppercase()));
        if let Some((_, server, bundled)) =
            SERVERS.into_iter().find(|(agent, server, _)| *agent == name && !is_replaced(server))
        {
            let (listener, peer) = private_port(server, "/mcp")?;
            let (specialist, restaurant) = specialist(bundled, env, async || self.database().await).await?;
            self.restaurant = restaurant.or(self.restaurant.take());
            let handler = Handler(specialist);
            self.keep(handler.serve_http(Keys { accepted: vec![peer.key.clone()], allow_anonymous: false }, listener)?);
            additions.own_server = Some(peer);
        }
        Ok(additions)
    }
}
