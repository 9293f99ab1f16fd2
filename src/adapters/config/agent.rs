//! An agent file and the environment, resolved into a profile and the endpoints that it may call.

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use secrecy::SecretString;

use super::{
    Env, Settings,
    agent_file::{AgentEntry, AgentFile, MemoryEntry, ServerEntry, WebUrl},
};
use crate::{
    adapters::{
        a2a::AgentEndpoint,
        mcp::{ServerEndpoint, Transport},
        openai::Sampling,
        outbound::{Credentials, is_loopback},
    },
    domain::{
        memory::MemoryPolicy,
        profile::{AgentPolicy, Profile, ServerPolicy, Skill},
        thread::ContextForm,
        turn::Rules,
    },
};

pub const BUILT_IN_AGENTS: [(&str, &str); 3] = [
    ("trip-concierge", include_str!("../../../agents/trip-concierge.toml")),
    ("travel-buddy", include_str!("../../../agents/travel-buddy.toml")),
    ("restaurant", include_str!("../../../agents/restaurant.toml")),
];

#[derive(Clone)]
pub struct AgentConfig {
    pub profile: Profile,
    pub sampling: Sampling,
    pub agents: Vec<AgentEndpoint>,
    pub servers: Vec<ServerEndpoint>,
}

struct Resolver<'a> {
    env: &'a Env,
    settings: &'a Settings,
    config: AgentConfig,
}

impl AgentConfig {
    /// `source` is a built-in name or a path.
    pub fn load(source: &str, env: &Env, settings: &Settings) -> Result<Self> {
        let text = match BUILT_IN_AGENTS.into_iter().find(|(name, _)| *name == source) {
            Some((_, text)) => text.to_owned(),
            None => std::fs::read_to_string(source).with_context(|| {
                let names = BUILT_IN_AGENTS.map(|(name, _)| name).join(", ");
                format!("`{source}` is neither a built-in agent ({names}) nor a UTF-8 file that can be read")
            })?,
        };
        let mut file: AgentFile = toml::from_str(&text).context(source.to_owned())?;
        let (agents, servers) = (std::mem::take(&mut file.agents), std::mem::take(&mut file.mcp));
        let sampling = Sampling {
            temperature: file.temperature.take().map(|value| value.0),
            max_tokens: file.max_tokens.map(NonZeroU32::get),
        };
        let config = Self { profile: profile(file, env, settings)?, sampling, agents: Vec::new(), servers: Vec::new() };
        let mut resolver = Resolver { env, settings, config };
        for (label, entry) in agents {
            let names = [
                format!("`url` of [agents.{label}]"),
                entry.api_key_env.clone().unwrap_or(format!("`api_key_env` of [agents.{label}]")),
            ];
            resolver.add_agent(&label, entry, names).with_context(|| format!("{source}: [agents.{label}]"))?;
        }
        for label in
            env.text("A2A_AGENTS")?.unwrap_or_default().split(',').map(str::trim).filter(|label| !label.is_empty())
        {
            resolver.add_listed_agent(label)?;
        }
        for (name, entry) in servers {
            resolver.add_server(&name, entry).with_context(|| format!("{source}: [mcp.{name}]"))?;
        }
        Ok(resolver.config)
    }

    /// For an agent that this process serves itself.
    pub fn insert_own_agent(
        &mut self,
        place: usize,
        label: &str,
        url: url::Url,
        key: SecretString,
        shares_message: bool,
    ) {
        let credentials = Credentials { api_key: Some(key), ..Credentials::default() };
        let (label, url_setting, key_setting) =
            (label.to_owned(), "its loopback port".to_owned(), "its key".to_owned());
        self.profile.agents.insert(
            place,
            AgentPolicy { label: label.clone(), gate: Default::default(), context: ContextForm::Uuid, shares_message },
        );
        self.agents.insert(place, AgentEndpoint { label, url, endpoint: None, credentials, url_setting, key_setting });
    }
}

fn profile(file: AgentFile, env: &Env, settings: &Settings) -> Result<Profile> {
    let AgentFile { name, description, prompt, timezone, typed_yes, ask_user, mut skills, limits, memory, .. } = file;
    let memory = match env.switch("LONG_TERM_MEMORY")? {
        Some(wanted) => wanted.then(|| memory.unwrap_or_default()),
        None => memory,
    };
    let memory = memory.map(|MemoryEntry { space, write, recall_tokens, trip_fact_days }| MemoryPolicy {
        space: space.as_ref().unwrap_or(&name).to_string(),
        write: write.unwrap_or(true),
        recall_tokens: recall_tokens.unwrap_or(500) as usize,
        trip_fact_lifetime: Duration::from_secs(86_400 * trip_fact_days.map_or(30, |days| u64::from(days.get()))),
    });
    let or = |limit: Option<NonZeroU32>, default| limit.map_or(default, |limit| limit.get() as usize);
    let from_env = |name| env.parsed(name, "a whole number above 0");
    let rules = Rules {
        model_calls: or(limits.model_calls, 10),
        tool_calls: or(limits.tool_calls, 12),
        calls_per_agent: or(limits.calls_per_agent, 3),
        context_tokens: or(from_env("CONTEXT_TOKENS")?.or(limits.context_tokens), 16_000),
        approval_lifetime: Duration::from_secs(
            or(from_env("APPROVAL_TTL_SECONDS")?.or(limits.approval_seconds), 900) as u64
        ),
        typed_yes: typed_yes.unwrap_or(true),
        recalls: memory.is_some(),
        // The offline planner does all of that by itself.
        guided: file.guided && settings.model.is_some(),
        sends_approved: settings.agentbase.is_none() || settings.database.is_some() || settings.single_replica,
    };
    if skills.is_empty() {
        let (id, tags) = (name.to_string(), vec![name.to_string()]);
        skills.push(Skill { name: id.clone(), id, description: description.clone(), tags, examples: Vec::new() });
    }
    let timezone = timezone.map_or_else(|| TimeZone::get("Asia/Ho_Chi_Minh"), |zone| Ok(zone.0))?;
    Ok(Profile {
        name,
        description,
        prompt,
        timezone,
        skills,
        rules,
        ask_user,
        memory,
        agents: Vec::new(),
        servers: Vec::new(),
    })
}

impl Resolver<'_> {
    fn add_listed_agent(&mut self, label: &str) -> Result<()> {
        let is_label = label.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        ensure!(is_label, "A2A_AGENTS must be labels of capital letters, digits and _, separated by commas");
        let env = self.env;
        let [url, endpoint, key, token, approval] =
            ["URL", "ENDPOINT", "API_KEY", "BEARER_TOKEN", "APPROVAL"].map(|part| format!("A2A_AGENT_{label}_{part}"));
        let entry = AgentEntry {
            url: WebUrl(env.url(&url)?.with_context(|| format!("{url} must be set, since A2A_AGENTS names {label}"))?),
            endpoint: env.url(&endpoint)?.map(WebUrl),
            api_key_env: env.has(&key).then(|| key.clone()),
            bearer_token_env: env.has(&token).then_some(token),
            iam: env.is_on("A2A_IAM_AUTH")?,
            approval: env.choice(&approval)?.unwrap_or_default(),
            context_ids: Some(env.choice("A2A_CONTEXT_IDS")?.unwrap_or(ContextForm::Session)),
            share_message: false,
        };
        self.add_agent(label, entry, [url, key])
    }

    fn add_agent(&mut self, label: &str, entry: AgentEntry, [url_setting, key_setting]: [String; 2]) -> Result<()> {
        let (url, endpoint) = (entry.url.0, entry.endpoint.map(|endpoint| endpoint.0));
        ensure!(url.query().or(url.fragment()).is_none(), "{url_setting} must have no query or fragment");
        ensure!(
            self.config.agents.iter().all(|agent| agent.label != label),
            "two agents have the label {label}; check A2A_AGENTS"
        );
        let is_encrypted = [Some(&url), endpoint.as_ref()].into_iter().flatten().all(|url| url.scheme() == "https");
        ensure!(
            is_encrypted || !entry.iam,
            "{url_setting} must use https to be sent the IAM token (A2A_IAM_AUTH, or `iam`)"
        );
        let credentials =
            self.credentials(entry.api_key_env.as_deref(), entry.bearer_token_env.as_deref(), entry.iam)?;
        let context = entry.context_ids.or(self.env.choice("A2A_CONTEXT_IDS")?).unwrap_or(ContextForm::Uuid);
        self.config.profile.agents.push(AgentPolicy {
            label: label.to_owned(),
            gate: entry.approval,
            context,
            shares_message: entry.share_message,
        });
        self.config.agents.push(AgentEndpoint {
            label: label.to_owned(),
            url,
            endpoint,
            credentials,
            url_setting,
            key_setting,
        });
        Ok(())
    }

    fn add_server(&mut self, name: &str, entry: ServerEntry) -> Result<()> {
        let ServerEntry { mut api_key_env, mut bearer_token_env, mut iam, user_argument, .. } = entry;
        let address_setting = entry.url_env.clone().unwrap_or(format!("[mcp.{name}]"));
        let settings = [Some(address_setting.clone()), api_key_env.clone(), bearer_token_env.clone()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" and ");
        let may_get_token = |url: &url::Url| url.scheme() == "https" || is_loopback(url);
        let transport = match (entry.url, entry.url_env, entry.command) {
            (Some(WebUrl(url)), None, None) => {
                ensure!(!iam || may_get_token(&url), "`url` must use https to be sent the IAM token");
                Transport::Http(url)
            }
            (None, Some(variable), None) => {
                let Some(url) = self.env.url(&variable)? else { return Ok(()) };
                api_key_env.take_if(|name| !self.env.has(name));
                bearer_token_env.take_if(|name| !self.env.has(name));
                iam &= self.settings.iam.is_some();
                if iam && !may_get_token(&url) {
                    tracing::warn!("{variable} does not use https, so it is not sent the IAM token");
                    iam = false;
                }
                Transport::Http(url)
            }
            (None, None, Some(command)) if !command.is_empty() => {
                Transport::Stdio { command, env: self.inherited(&entry.env)? }
            }
            _ => bail!("give exactly one of `url`, `url_env` and `command`"),
        };
        let credentials = self.credentials(api_key_env.as_deref(), bearer_token_env.as_deref(), iam)?;
        let (name, gate, allow, read_only) = (name.to_owned(), entry.approval, entry.allow, entry.read_only);
        self.config.profile.servers.push(ServerPolicy {
            name: name.clone(),
            gate,
            allow,
            read_only,
            user_argument: user_argument.clone(),
        });
        self.config.servers.push(ServerEndpoint { name, transport, credentials, user_argument, settings });
        Ok(())
    }

    fn inherited(&self, named: &[String]) -> Result<Vec<(String, SecretString)>> {
        let mut inherited = Vec::new();
        for name in ["PATH", "HOME"].into_iter().chain(named.iter().map(String::as_str)) {
            inherited.extend(self.env.text(name)?.map(|value| (name.to_owned(), value.into())));
        }
        Ok(inherited)
    }

    fn credentials(&self, key: Option<&str>, token: Option<&str>, iam: bool) -> Result<Credentials> {
        ensure!(!(iam && token.is_some()), "a bearer token and the IAM token need the same header; choose one");
        let secret = |name: &str| self.env.secret(name)?.with_context(|| format!("the variable {name} is not set"));
        let account =
            || self.settings.iam.clone().context("the IAM token needs GREENNODE_CLIENT_ID and GREENNODE_CLIENT_SECRET");
        Ok(Credentials {
            api_key: key.map(secret).transpose()?,
            bearer: token.map(secret).transpose()?,
            iam: iam.then(account).transpose()?,
        })
    }
}
