//! A built-in agent with everything behind it, on free loopback ports and behind a secret made for this run.

use std::{net::TcpListener, sync::Arc};

use anyhow::Result;
use uuid::Uuid;

use super::system::System;
use crate::{
    adapters::{
        cli::{Bundled, local_url},
        config::{Additions, AgentConfig, Env, OwnPeer},
        http::{self, Access, Site},
        mcp::server::{Handler, Keys},
        sql::{Database, SqlBookings},
    },
    specialists::{Specialist, guide::Guide, market::Market, restaurant::Restaurant},
};

pub const FRONT: &str = "trip-concierge";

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

pub async fn specialist(
    name: Bundled,
    database: impl AsyncFnOnce() -> Result<Arc<Database>>,
) -> Result<Arc<dyn Specialist>> {
    Ok(match name {
        Bundled::Restaurant => Arc::new(Restaurant(Box::new(SqlBookings(database().await?)))),
        Bundled::Guide => Arc::new(Guide),
        Bundled::Market => Arc::new(Market),
    })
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
        let (mut additions, earlier) = (self.additions(name, env).await?, self.engines.len());
        for (agent, labels) in AGENTS.into_iter().filter(|_| name == FRONT) {
            let replacement = labels.iter().find(|label| env.has(&format!("A2A_AGENT_{label}_URL")));
            let label = *replacement.unwrap_or(&labels[0]);
            additions.listed_agents.retain(|listed| listed != label);
            match replacement {
                Some(_) => additions.listed_agents.push(label.to_owned()),
                // A booking needs every detail, while a plan is only led astray by the other parts.
                None => additions.own_agents.push((self.start_behind(agent, label, env).await?, agent == "restaurant")),
            }
        }
        let config = AgentConfig::load_with(name, additions, env, &self.settings)?;
        let behind = self.engines[earlier..].to_vec();
        Ok(Site { behind, ..self.start_agent(config).await? })
    }

    /// It recalls from the front agent's memory, and never writes to it.
    async fn start_behind(&mut self, name: &str, label: &str, env: &Env) -> Result<OwnPeer> {
        let additions = Additions { listed_agents: Vec::new(), ..self.additions(name, env).await? };
        let mut config = AgentConfig::load_with(name, additions, env, &self.settings)?;
        if let Some(memory) = &mut config.profile.memory {
            (memory.space, memory.write) = (FRONT.to_owned(), false);
        }
        let (listener, peer) = private_port(label, "")?;
        let access = Access { api_key: Some(peer.key.clone()), issuer: None, allow_anonymous: false };
        let site = Site { access, public_url: None, ..self.start_agent(config).await? };
        self.keep(http::serve(site, listener, 1)?);
        Ok(peer)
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
            let handler = Handler(specialist(bundled, async || self.database().await).await?);
            self.keep(handler.serve_http(Keys { accepted: vec![peer.key.clone()], allow_anonymous: false }, listener)?);
            additions.own_server = Some(peer);
        }
        Ok(additions)
    }
}
