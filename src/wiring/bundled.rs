//! A built-in agent with everything behind it, on free loopback ports and behind a secret made for this run.

use std::{net::TcpListener, sync::Arc};

use anyhow::Result;
use uuid::Uuid;

use super::System;
use crate::{
    adapters::{
        cli::{Bundled, local_url},
        config::{AgentConfig, Env},
        http::{self, Access, Site},
        mcp::server::{Handler, Keys},
        sql::{Database, SqlBookings},
    },
    specialists::{Specialist, guide::Guide, market::Market, restaurant::Restaurant},
};

const FRONT: &str = "trip-concierge";

/// Each agent's tool server, by its name in the agent file.
const SERVERS: [(&str, &str, Bundled); 3] = [
    (FRONT, "stock", Bundled::Market),
    ("travel-buddy", "guide", Bundled::Guide),
    ("restaurant", "restaurant", Bundled::Restaurant),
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

/// A listener, its URL, and a key for it.
fn private_port() -> Result<(TcpListener, String, String)> {
    let listener = http::bind(([127, 0, 0, 1], 0).into())?;
    let url = local_url(listener.local_addr()?);
    Ok((listener, url, format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())))
}

impl System {
    pub async fn start_bundled(&mut self, name: &str, mut env: Env) -> Result<Site> {
        if !env.has("LONG_TERM_MEMORY") {
            env.set("LONG_TERM_MEMORY", "1");
        }
        let (mut own, earlier) = (Vec::new(), self.engines.len());
        let mut labels: Vec<_> =
            env.text("A2A_AGENTS")?.unwrap_or_default().split(',').map(|label| label.trim().to_owned()).collect();
        for (agent, its_labels) in AGENTS.into_iter().filter(|_| name == FRONT) {
            let replacement = its_labels.iter().find(|label| env.has(&format!("A2A_AGENT_{label}_URL")));
            let label = *replacement.unwrap_or(&its_labels[0]);
            labels.retain(|listed| listed != label);
            match replacement {
                Some(_) => labels.push(label.to_owned()),
                None => own.push((label, self.start_behind(agent, env.clone()).await?)),
            }
        }
        env.set("A2A_AGENTS", labels.join(","));
        let mut config = self.with_tool_server(name, env).await?;
        for (place, (label, (url, key))) in own.into_iter().enumerate() {
            // A booking needs every detail, while a plan is only led astray by the other parts.
            config.insert_own_agent(place, label, url.parse()?, key.into(), label == "RESTAURANT");
        }
        let behind = self.engines[earlier..].to_vec();
        Ok(Site { behind, ..self.start_agent(config).await? })
    }

    /// Returns its URL and key. It recalls from the front agent's memory, and never writes to it.
    async fn start_behind(&mut self, name: &str, mut env: Env) -> Result<(String, String)> {
        env.unset(|variable| variable == "A2A_AGENTS");
        let mut config = self.with_tool_server(name, env).await?;
        if let Some(memory) = &mut config.profile.memory {
            (memory.space, memory.write) = (FRONT.to_owned(), false);
        }
        let (listener, url, key) = private_port()?;
        let access = Access { api_key: Some(key.clone().into()), issuer: None, allow_anonymous: false };
        let site = Site { access, public_url: None, ..self.start_agent(config).await? };
        self.keep(http::serve(site, listener, 1)?);
        Ok((url, key))
    }

    /// Loads an agent, first starting its tool server unless the environment names one.
    async fn with_tool_server(&mut self, name: &str, mut env: Env) -> Result<AgentConfig> {
        let variable = |server: &str, part| format!("MCP_{}_{part}", server.to_uppercase());
        let wanted =
            SERVERS.into_iter().find(|(agent, server, _)| *agent == name && !env.has(&variable(server, "URL")));
        let Some((_, server, bundled)) = wanted else { return AgentConfig::load(name, &env, &self.settings) };
        let (listener, url, key) = private_port()?;
        let handler = Handler(specialist(bundled, async || self.database().await).await?);
        self.keep(handler.serve_http(Keys { accepted: vec![key.clone().into()], allow_anonymous: false }, listener)?);
        env.set(&variable(server, "URL"), format!("{url}/mcp"));
        env.set(&variable(server, "API_KEY"), key);
        let mut config = AgentConfig::load(name, &env, &self.settings)?;
        config
            .servers
            .iter_mut()
            .filter(|endpoint| endpoint.name == server)
            .for_each(|endpoint| endpoint.credentials.iam = None);
        Ok(config)
    }
}
