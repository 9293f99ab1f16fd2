//! The agent file as written. Each value is checked while it is parsed, so that an error has its line.

use std::{
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
};

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use serde::Deserialize;
use url::Url;

use super::{
    doors::{BotEntry, PageEntry},
    env::web_url,
    model::ModelEntry,
    rule::RuleEntry,
    time::{BackgroundEntry, RemindersEntry, WebhookEntry},
};
use crate::domain::{
    catalog::{AgentGate, ToolGate},
    ids::Name,
    language::Language,
    profile::Skill,
    thread::ContextForm,
};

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
pub struct ServerEntry {
    pub url: Option<WebUrl>,
    pub url_env: Option<String>,
    pub command: Option<Vec<String>>,
    #[serde(default)]
    pub env: EnvEntry,
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    #[serde(default)]
    pub headers_env: IndexMap<String, String>,
    pub oauth: Option<OAuth>,
    pub api_key_env: Option<String>,
    pub bearer_token_env: Option<String>,
    #[serde(default)]
    pub iam: bool,
    pub allow: Option<Vec<String>>,
    #[serde(default)]
    pub approval: ToolGate,
    #[serde(default)]
    pub read_only: Vec<String>,
    pub user_argument: Option<String>,
    #[serde(default)]
    pub check: IndexMap<String, String>,
    /// Where a `command` of `mcp_config` runs.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
    /// The variables that were put in for `${NAME}`.
    #[serde(skip)]
    pub substituted: Vec<(String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct EnvEntry {
    pub inherited: Vec<String>,
    /// These may hold `${NAME}`.
    pub templates: IndexMap<String, String>,
    /// From `mcp_config`.
    pub values: IndexMap<String, String>,
}

impl TryFrom<toml::Value> for EnvEntry {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let read = match value.is_array() {
            true => value.try_into().map(|inherited| Self { inherited, ..Self::default() }),
            false => value.try_into().map(|templates| Self { templates, ..Self::default() }),
        };
        read.map_err(|_| "must be a list of variables' names, or a table of text values")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct OAuth(pub OAuthEntry);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthEntry {
    pub user: bool,
    pub client_id: Option<String>,
    pub client_secret_env: Option<String>,
    pub private_key_env: Option<String>,
    pub scopes: Vec<String>,
    pub token_url: Option<WebUrl>,
}

impl TryFrom<toml::Value> for OAuth {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::Table(table) => {
                table.try_into().map(Self).map_err(|error: toml::de::Error| error.to_string().trim().into())
            }
            _ if value.as_str() == Some("user") => Ok(Self(OAuthEntry { user: true, ..OAuthEntry::default() })),
            _ => Err("must be \"user\", or a table with `client_id` and `client_secret_env`".into()),
        }
    }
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
pub struct WebUrl(pub Url);

impl TryFrom<String> for WebUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        web_url(&text).map(Self)
    }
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
