//! Settings and agent files. A mistake stops the start, and says where it is and how to fix it.

mod agent;
mod agent_file;
mod env;
mod settings;
mod spelling;

pub use agent::{AgentConfig, BUILT_IN_AGENTS};
pub use env::Env;
pub use settings::{Settings, default_database, explicit_database, listen_address, mcp_keys, telemetry};
