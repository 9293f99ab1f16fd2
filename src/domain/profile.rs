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

#[cfg(test)]
impl Profile {
    pub fn example() -> Self {
        let rules = Rules {
            model_calls: 10,
            tool_calls: 12,
            calls_per_agent: 3,
            context_tokens: 16_000,
            approval_lifetime: std::time::Duration::from_secs(900),
            typed_yes: true,
            recalls: false,
            guided: false,
            sends_approved: true,
        };
        let (description, skills, ask_user, memory, agents, servers) = Default::default();
        let (name, prompt) = ("desk".parse().unwrap(), "You are the desk.".into());
        Self { name, description, prompt, timezone: TimeZone::UTC, skills, rules, ask_user, memory, agents, servers }
    }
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
    /// It gets the user's own words with each request.
    pub shares_message: bool,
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
