//! Who an agent is and whom it may call, without addresses or secrets.

use std::{sync::Arc, time::Duration};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{
    call::Job,
    catalog::{AgentGate, ToolGate, bare_name},
    channel::Channel,
    ids::Name,
    language::Language,
    memory::MemoryPolicy,
    notice::Subscription,
    page::Page,
    phrasebook::{Phrasebook, Phrases},
    reminder::ReminderPolicy,
    rules::{Identity, Rule},
    thread::ContextForm,
};

#[derive(Debug, Clone)]
pub struct Profile {
    pub name: Name,
    pub description: String,
    pub prompt: String,
    pub timezone: TimeZone,
    /// For a user whose own cannot be told.
    pub language: Language,
    pub phrasebook: Phrasebook,
    pub rules: Vec<Arc<Rule>>,
    /// How long the ledger keeps an action after its conversation is deleted.
    pub ledger_keeps: Option<Duration>,
    /// How long an idle conversation is kept. `None` for ever.
    pub retention: Option<Duration>,
    pub skills: Vec<Skill>,
    pub conduct: Conduct,
    pub ask_user: bool,
    pub memory: Option<MemoryPolicy>,
    pub agents: Vec<AgentPolicy>,
    pub servers: Vec<ServerPolicy>,
    pub reminders: Option<ReminderPolicy>,
    pub background: Option<BackgroundPolicy>,
    pub webhooks: Vec<Subscription>,
    /// A2A callers may ask for pushes.
    pub pushes: bool,
    pub page: Page,
    pub channels: Vec<Channel>,
    /// Those of a user's token that the model is told.
    pub claims: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct BackgroundPolicy {
    /// How long a turn waits for a call.
    pub after: Duration,
    /// How long anyone does.
    pub give_up: Duration,
    /// A process that follows a call says so again within this time.
    pub lease: Duration,
}

#[derive(Debug, Clone)]
pub struct Conduct {
    pub model_calls: usize,
    pub tool_calls: usize,
    pub calls_per_agent: usize,
    pub context_tokens: usize,
    pub message_chars: usize,
    /// How much of a result the model reads at once.
    pub result_chars: usize,
    /// For one user.
    pub tokens_per_day: Option<u64>,
    pub approval_lifetime: Duration,
    pub typed_yes: bool,
    /// A message that is neither a yes nor a no leaves the cards open.
    pub keep_approvals: bool,
    pub recalls: bool,
    /// The engine does what small models do badly: it splits requests, corrects dates and keeps dropped answers.
    pub guided: bool,
    /// False on a store that cannot keep two replicas from both sending.
    pub sends_approved: bool,
}

impl Profile {
    pub fn title(&self) -> String {
        self.page.title.clone().unwrap_or_else(|| super::text::title(&self.name))
    }

    /// In `language`, or else in the agent's own.
    pub fn phrases(&self, language: Option<Language>) -> &Phrases {
        self.phrasebook.of(language.unwrap_or(self.language))
    }

    /// What is stored with a turn: all of it for rules to read, and otherwise only what the model is told.
    pub fn needed_of(&self, mut identity: Identity) -> Identity {
        if self.rules.is_empty() {
            identity.roles.clear();
            identity.claims.retain(|name, _| self.claims.contains(name));
        }
        identity
    }

    /// That of the agent or server that `job` goes to.
    pub fn address_of(&self, job: &Job) -> Option<&str> {
        match (job.agent(), job) {
            (Some(agent), _) => Some(&self.agents.iter().find(|policy| policy.label == agent.label)?.address),
            (None, Job::Tool { server, .. }) => {
                Some(&self.servers.iter().find(|policy| policy.name == *server)?.address)
            }
            (None, _) => None,
        }
    }

    #[cfg(test)]
    pub fn example() -> Self {
        let conduct = Conduct {
            model_calls: 10,
            tool_calls: 12,
            calls_per_agent: 3,
            context_tokens: 16_000,
            message_chars: 4_000,
            result_chars: 8_000,
            tokens_per_day: None,
            approval_lifetime: Duration::from_secs(900),
            typed_yes: true,
            keep_approvals: false,
            recalls: false,
            guided: false,
            sends_approved: true,
        };
        let (description, language, retention, skills, ask_user, memory, agents, servers) = Default::default();
        let (name, prompt) = ("desk".parse().unwrap(), "You are the desk.".into());
        Self {
            name,
            description,
            prompt,
            timezone: TimeZone::UTC,
            language,
            retention,
            skills,
            conduct,
            phrasebook: Phrasebook::built_in().clone(),
            rules: Vec::new(),
            ledger_keeps: None,
            reminders: None,
            background: None,
            webhooks: Vec::new(),
            pushes: false,
            page: Page::default(),
            channels: Vec::new(),
            claims: Vec::new(),
            ask_user,
            memory,
            agents,
            servers,
        }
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

#[derive(Debug, Clone, Default)]
pub struct AgentPolicy {
    pub label: String,
    /// A hash of where it is, so that a yes cannot follow it elsewhere.
    pub address: String,
    pub gate: AgentGate,
    pub context: ContextForm,
    /// It gets the user's own words with each request.
    pub shares_message: bool,
}

#[derive(Debug, Clone, Default)]
pub struct ServerPolicy {
    pub name: String,
    /// As for an agent.
    pub address: String,
    pub gate: ToolGate,
    pub allow: Option<Vec<String>>,
    pub read_only: Vec<String>,
    pub user_argument: Option<String>,
    /// Tools, each with the read-only one that is asked first.
    pub checks: Vec<(String, String)>,
    /// Each user signs in to it, and may have tools of their own.
    pub is_personal: bool,
}

impl ServerPolicy {
    pub fn allows(&self, tool: &str) -> bool {
        self.allow.as_ref().is_none_or(|allowed| names(allowed, tool))
    }

    pub fn calls_read_only(&self, tool: &str) -> bool {
        names(&self.read_only, tool)
    }

    pub fn check_for(&self, tool: &str) -> Option<&str> {
        self.checks.iter().find(|(checked, _)| is_named(checked, tool)).map(|(_, check)| check.as_str())
    }

    pub fn is_check(&self, tool: &str) -> bool {
        self.checks.iter().any(|(_, check)| is_named(check, tool))
    }
}

fn names(list: &[String], tool: &str) -> bool {
    list.iter().any(|entry| is_named(entry, tool))
}

/// Whether an agent file's `entry` means the `tool` that a server lists.
pub fn is_named(entry: &str, tool: &str) -> bool {
    entry == tool || entry == bare_name(tool) || bare_name(entry) == tool
}
