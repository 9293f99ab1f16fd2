//! The agent file as written. Each value is checked while it is parsed, so that an error has its line.

use std::{
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
};

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::{
    doors::{BotEntry, PageEntry},
    model::ModelEntry,
    rule::RuleEntry,
    server_entry::{OAuth, ServerEntry, WebUrl},
    time::{BackgroundEntry, RemindersEntry, WebhookEntry},
};
use crate::domain::{catalog::AgentGate, ids::Name, language::Language, profile::Skill, thread::ContextForm};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentFile {
    pub name: Name,
    pub description: String,
    pub prompt: String,
    pub language: Option<LanguageCode>,
    /// A folder of files like those in `languages/`.
    pub phrases: Option<PathBuf>,
    pub timezone: Option<Zone>,
    pub temperature: Option<Temperature>,
    pub max_tokens: Option<NonZeroU32>,
    pub model: Option<ModelEntry>,
    pub typed_yes: Option<bool>,
    #[serde(default)]
    pub keep_approvals: bool,
    #[serde(default)]
    pub ask_user: bool,
    #[serde(default)]
    pub guided: bool,
    #[serde(default)]
    pub skills: Vec<Skill>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub agents: IndexMap<Name, AgentEntry>,
    #[serde(default)]
    pub mcp: IndexMap<Name, ServerEntry>,
    /// A file with `mcpServers`.
    pub mcp_config: Option<PathBuf>,
    pub documents: Option<Documents>,
    pub memory: Option<MemoryEntry>,
    pub retention: Option<Retention>,
    #[serde(default)]
    pub rules: Vec<RuleEntry>,
    pub ledger: Option<LedgerEntry>,
    pub reminders: Option<RemindersEntry>,
    pub background: Option<BackgroundEntry>,
    #[serde(default)]
    pub webhooks: Vec<WebhookEntry>,
    #[serde(default)]
    pub claims: Vec<String>,
    #[serde(default)]
    pub page: PageEntry,
    pub telegram: Option<BotEntry>,
    pub zalo: Option<BotEntry>,
}

impl AgentFile {
    /// An error quotes its line, unless that may hold a secret.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        toml::from_str(text).map_err(|error| {
            let number = error
                .span()
                .map_or(0, |span| text.as_bytes()[..span.start].iter().filter(|byte| **byte == b'\n').count());
            let line = text.lines().nth(number).unwrap_or_default().to_lowercase().replace(' ', "");
            match ["key=", "token=", "secret=", "password=", "authorization="].iter().any(|name| line.contains(name)) {
                true => anyhow::anyhow!("line {}: {}", number + 1, error.message()),
                false => error.into(),
            }
        })
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct LanguageCode(pub Language);

impl TryFrom<String> for LanguageCode {
    type Error = String;

    fn try_from(tag: String) -> Result<Self, String> {
        Language::from_tag(&tag).map(Self).ok_or(format!("must be {}", Language::CODES))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LedgerEntry {
    pub keep_days: NonZeroU16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Documents {
    pub folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retention {
    pub conversation_days: NonZeroU16,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub model_calls: Option<NonZeroU32>,
    pub tool_calls: Option<NonZeroU32>,
    pub calls_per_agent: Option<NonZeroU32>,
    pub context_tokens: Option<NonZeroU32>,
    pub message_chars: Option<NonZeroU32>,
    pub result_chars: Option<NonZeroU32>,
    pub approval_seconds: Option<NonZeroU32>,
    pub tokens_per_user_per_day: Option<std::num::NonZeroU64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentEntry {
    pub url: Option<WebUrl>,
    pub file: Option<PathBuf>,
    pub endpoint: Option<WebUrl>,
    pub api_key_env: Option<String>,
    pub bearer_token_env: Option<String>,
    #[serde(default)]
    pub iam: bool,
    #[serde(default)]
    pub approval: AgentGate,
    pub oauth: Option<OAuth>,
    pub context_ids: Option<ContextForm>,
    #[serde(default)]
    pub share_message: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MemoryEntry {
    pub space: Option<Name>,
    pub write: Option<bool>,
    pub recall_tokens: Option<u32>,
    pub trip_fact_days: Option<NonZeroU16>,
    pub strategies: Option<Vec<StrategyEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StrategyEntry {
    pub name: Name,
    #[serde(default)]
    pub holds: String,
    pub days: Option<NonZeroU16>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(pub TimeZone);

impl TryFrom<String> for Zone {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        TimeZone::get(&name).map(Self).map_err(|_| "must be an IANA time zone, such as Asia/Ho_Chi_Minh")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "f64")]
pub struct Temperature(pub f64);

impl TryFrom<f64> for Temperature {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        (0.0..=2.0).contains(&value).then_some(Self(value)).ok_or("must be from 0 to 2")
    }
}
