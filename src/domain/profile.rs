//! Who an agent is and whom it may call, without addresses or secrets.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{
    catalog::{AgentGate, ToolGate, bare_name},
    ids::Name,
    memory::MemoryPolicy,
    thread::ContextForm,
    turn::Rules,
};

#[derive(Debug, Clone)]
pub struct Profile {
    pub name: Name,
    pub description: String,
    pub prompt: String,
    pub timezone: TimeZone,
    pub skills: Vec<Skill>,
    pub rules: Rules,
    pub ask_user: bool,
    pub memory: Option<MemoryPolicy>,
    pub agents: Vec<AgentPolicy>,
    pub servers: Vec<ServerPolicy>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Skill {
    pub id: String,
    pub name: String,
    pub description: String,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub examples: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct AgentPolicy {
    pub label: String,
    pub gate: AgentGate,
    pub context: ContextForm,
}

#[derive(Debug, Clone, Default)]
pub struct ServerPolicy {
    pub name: String,
    pub gate: ToolGate,
    pub allow: Option<Vec<String>>,
    pub read_only: Vec<String>,
    pub user_argument: Option<String>,
}

impl ServerPolicy {
    pub fn allows(&self, tool: &str) -> bool {
        self.allow.as_ref().is_none_or(|allowed| names(allowed, tool))
    }

    pub fn calls_read_only(&self, tool: &str) -> bool {
        names(&self.read_only, tool)
    }
}

fn names(list: &[String], tool: &str) -> bool {
    list.iter().any(|entry| entry == tool || entry == bare_name(tool) || bare_name(entry) == tool)
}
