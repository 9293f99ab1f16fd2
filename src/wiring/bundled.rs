//! A built-in agent with the agents and tool servers behind it.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{system::System, team::private_port};
use crate::{
    adapters::{
        cli::Bundled,
        config::{Additions, AgentConfig, Env, StandIns},
        mcp::server::{Handler, Keys},
        sql::{Database, SqlBookings},
    },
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
pub fn needs_own_tools(agent: &str, config: &AgentConfig) -> bool {
    let is_specialist = agent != FRONT && SERVERS.iter().any(|(name, ..)| *name == agent);
    is_specialist && config.models.is_empty() && config.servers.is_empty() && config.agents.is_empty()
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

impl System {
    /// A built-in agent as a team, with the tool servers that it needs running.
    pub async fn bundled(&mut self, name: &str, env: &Env, stand_ins: StandIns) -> Result<AgentConfig> {
        let mut additions = self.additions(name, env, stand_ins.clone()).await?;
        for (agent, labels) in AGENTS.into_iter().filter(|_| name == FRONT) {
            let replacement = labels.iter().find(|label| env.has(&format!("A2A_AGENT_{label}_URL")));
            let label = *replacement.unwrap_or(&labels[0]);
            additions.listed_agents.retain(|listed| listed != label);
            match replacement {
                Some(_) => additions.listed_agents.push(label.to_owned()),
                // A booking needs every detail, while a plan is only led astray by the other parts.
                None => additions.members.push((
                    label.to_owned(),
                    self.member(agent, env, stand_ins.clone()).await?,
                    agent == "restaurant",
                )),
            }
        }
        let mut config = AgentConfig::load_with(name, additions, env, &self.settings)?;
        move_to(&mut config.profile, env)?;
        Ok(config)
    }

    /// It recalls from the front agent's memory, and never writes to it.
    async fn member(&mut self, name: &str, env: &Env, stand_ins: StandIns) -> Result<AgentConfig> {
        let additions = Additions { listed_agents: Vec::new(), ..self.additions(name, env, stand_ins).await? };
        let mut config = AgentConfig::load_with(name, additions, env, &self.settings)?;
        move_to(&mut config.profile, env)?;
        if let Some(memory) = &mut config.profile.memory {
            (memory.space, memory.write) = (FRONT.to_owned(), false);
        }
        Ok(config)
    }

    /// Gives an agent memory, and starts its tool server, unless the environment says otherwise.
    async fn additions(&mut self, name: &str, env: &Env, stand_ins: StandIns) -> Result<Additions> {
        let mut additions = Additions { stand_ins, ..Additions::from_env(env)? };
        additions.memory.get_or_insert(true);
        let is_replaced = |server: &str| {
            additions.stand_ins.has_server(server) || env.has(&format!("MCP_{}_URL", server.to_uppercase()))
        };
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
