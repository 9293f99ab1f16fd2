//! Settings and agent files. A mistake stops the start, and says where it is and how to fix it.

mod agent;
mod agent_file;
mod condition;
mod doors;
mod env;
mod mcp_json;
pub mod model;
mod profile;
mod resolving;
mod rule;
mod server;
mod server_entry;
mod settings;
mod spelling;
mod team;
mod telemetry;
mod time;

pub use agent::{Additions, AgentConfig, BUILT_IN_AGENTS, OwnPeer};
pub use env::{Env, web_url};
pub use model::{ModelConfig, names_a_provider};
pub use settings::{Settings, database, listen_address, mcp_keys};
pub use team::StandIns;
pub use telemetry::telemetry;
