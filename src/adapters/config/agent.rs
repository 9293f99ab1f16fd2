//! An agent file and the environment, resolved into a profile and the endpoints that it may call.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;

use super::{
    agent_file::AgentFile,
    env::Env,
    mcp_json,
    model::{self, ModelConfig, NO_MODEL},
    profile::profile,
    resolving::Resolver,
    server::Secrets,
    server_entry::ServerEntry,
    settings::Settings,
    team::{Seat, StandIns},
    time::webhooks,
};
use crate::{
    adapters::{
        a2a::AgentEndpoint,
        channels::Bot,
        credentials::Credentials,
        documents::{self, Folder},
        mcp::ServerEndpoint,
        models::Sampling,
        notifying::Webhook,
    },
    domain::{
        catalog::AgentGate,
        channel::Channel,
        profile::{AgentPolicy, Profile, ServerPolicy},
        thread::sha256_hex,
    },
};

pub const BUILT_IN_AGENTS: [(&str, &str); 4] = [
    ("trip-concierge", include_str!("../../../agents/trip-concierge.toml")),
    ("travel-buddy", include_str!("../../../agents/travel-buddy.toml")),
    ("restaurant", include_str!("../../../agents/restaurant.toml")),
    ("managed-restaurant", include_str!("../../../agents/managed-restaurant.toml")),
];

const HANDBOOK: Folder =
    Folder::BuiltIn("guest-handbook.md", include_str!("../../../agents/handbook/guest-handbook.md"));

#[derive(Clone)]
pub struct AgentConfig {
    pub profile: Profile,
    pub sampling: Sampling,
    pub agents: Vec<AgentEndpoint>,
    pub servers: Vec<ServerEndpoint>,
    pub documents: Option<Folder>,
    pub webhooks: Vec<Webhook>,
    pub bots: Vec<Arc<Bot>>,
    /// Its own, then its fallbacks. Empty for the offline planner.
    pub models: Vec<ModelConfig>,
    /// The agents that run in its process, by label. They are not among `agents` until they do.
    pub members: Vec<(String, AgentConfig)>,
    /// The tool servers whose `url_env` is not set.
    pub left_out: Vec<String>,
    /// Those that it was read from, its own first.
    pub files: Vec<PathBuf>,
    /// It changes when its tool servers must be connected anew.
    pub tools_digest: String,
}

/// What an agent gets beyond its file.
#[derive(Default)]
pub struct Additions {
    /// Whether it has long-term memory, if the file is not to decide.
    pub memory: Option<bool>,
    /// The labels of agents that `A2A_AGENT_` variables describe.
    pub listed_agents: Vec<String>,
    /// Each with its label, and whether it gets the user's own words.
    pub members: Vec<(String, AgentConfig, bool)>,
    pub seat: Seat,
    pub stand_ins: StandIns,
    /// It stands in for the file's server of that name.
    pub own_server: Option<OwnPeer>,
}

/// An agent or tool server that this process serves itself.
pub struct OwnPeer {
    pub name: String,
    pub url: url::Url,
    pub key: SecretString,
}

impl OwnPeer {
    pub fn as_agent(&self, label: &str) -> AgentEndpoint {
        AgentEndpoint {
            label: label.to_owned(),
            url: self.url.clone(),
            endpoint: None,
            credentials: Credentials { api_key: Some(self.key.clone()), ..Credentials::default() },
            oauth: None,
            url_setting: "its loopback port".to_owned(),
            key_setting: "its key".to_owned(),
        }
    }
}

impl Additions {
    pub fn from_env(env: &Env) -> Result<Self> {
        let labels = env.text("A2A_AGENTS")?.unwrap_or_default().split(',').map(str::trim);
        let listed_agents = labels.filter(|label| !label.is_empty()).map(str::to_owned).collect();
        Ok(Self { memory: env.switch("LONG_TERM_MEMORY")?, listed_agents, ..Self::default() })
    }
}

impl AgentConfig {
    /// `source` is a built-in name or a path.
    pub fn load(source: &str, env: &Env, settings: &Settings) -> Result<Self> {
        Self::load_with(source, Additions::from_env(env)?, env, settings)
    }

    pub fn load_with(source: &str, mut additions: Additions, env: &Env, settings: &Settings) -> Result<Self> {
        let built_in = BUILT_IN_AGENTS.into_iter().find(|(name, _)| *name == source);
        let text = match built_in {
            Some((_, text)) => text.to_owned(),
            None => std::fs::read_to_string(source).with_context(|| {
                let names = BUILT_IN_AGENTS.map(|(name, _)| name).join(", ");
                format!("`{source}` is neither a built-in agent ({names}) nor a UTF-8 file that can be read")
            })?,
        };
        let mut file: AgentFile = AgentFile::parse(&text).context(source.to_owned())?;
        let (agents, mut servers) = (std::mem::take(&mut file.agents), std::mem::take(&mut file.mcp));
        let sampling = Sampling {
            temperature: file.temperature.take().map(|value| value.0),
            max_tokens: file.max_tokens.map(NonZeroU32::get),
        };
        let folder = Path::new(source).parent().unwrap_or(Path::new(""));
        let models = match (file.model.take(), additions.seat.models.take()) {
            (Some(entry), _) => model::models(entry, env, settings).context(source.to_owned())?,
            (None, callers) if settings.lacks_model => callers.context(NO_MODEL)?,
            (None, _) => Vec::from_iter(settings.model.clone()),
        };
        let mut files = Vec::from_iter(built_in.is_none().then(|| PathBuf::from(source)));
        files.extend(file.mcp_config.iter().map(|path| folder.join(path)));
        let tools_digest = tools_digest(folder, &text, files.get(1))?;
        let phrases = file.phrases.iter().flat_map(|phrases| folder.join(phrases).read_dir()).flatten();
        files.extend(phrases.flatten().map(|entry| entry.path()));
        let stand_ins = additions.stand_ins.clone();
        let is_used = |name: &str, server: &ServerEntry| {
            !stand_ins.has_server(name) && server.url_env.iter().all(|url| env.has(url))
        };
        // Before the merge, since the other file's values come expanded.
        for (name, server) in servers.iter_mut().filter(|(name, server)| is_used(name, server)) {
            for value in server.headers.values_mut() {
                *value = mcp_json::expand(value, env, folder, &mut server.substituted)
                    .with_context(|| format!("{source}: `headers` of [mcp.{name}]"))?;
            }
        }
        if let Some(path) = file.mcp_config.take().map(|path| folder.join(path)) {
            std::fs::read_to_string(&path)
                .context("cannot read it as UTF-8")
                .and_then(|json| mcp_json::merge(&json, folder, &mut servers, |name| stand_ins.has_server(name), env))
                .with_context(|| format!("`mcp_config`: {}", path.display()))?;
        }
        let documents = match file.documents.take().map(|documents| folder.join(documents.folder)) {
            // The handbook is the fictional restaurant's, and would mislead a real one's guests.
            Some(_) if built_in.is_some() => {
                (!env.has("RESTAURANT_FILE") && !env.has("MCP_RESTAURANT_URL")).then_some(HANDBOOK)
            }
            Some(path) => {
                ensure!(path.is_dir(), "{source}: [documents]: there is no folder {}", path.display());
                ensure!(
                    !servers.keys().any(|name| **name == *documents::SERVER),
                    "{source}: [documents] needs the name of [mcp.documents]; rename that"
                );
                Some(Folder::Path(path))
            }
            None => None,
        };
        let webhooks = webhooks(std::mem::take(&mut file.webhooks), env, settings).context(source.to_owned())?;
        // Only the first agent of a team faces users, and none does in a rehearsal.
        let is_member = !additions.seat.callers.is_empty();
        if is_member {
            file.page = Default::default();
        }
        let bots = bots(&mut file, !is_member && !stand_ins.is_rehearsal, env, settings).context(source.to_owned())?;
        files.extend(file.page.logo.iter().map(|logo| folder.join(logo)));
        let mut profile =
            profile(file, folder, additions.memory, models.is_empty(), env, settings).context(source.to_owned())?;
        profile.webhooks = webhooks.iter().map(Webhook::subscription).collect();
        profile.channels = bots.iter().map(|bot| bot.channel).collect();
        let mut seat = Seat { models: Some(models.clone()), ..additions.seat };
        seat.callers.extend(Path::new(source).canonicalize().map(|real| (source.to_owned(), real)));
        let (has_documents, documents) =
            (documents.is_some(), documents.filter(|_| !stand_ins.has_server(documents::SERVER)));
        let config = Self {
            profile,
            sampling,
            agents: Vec::new(),
            servers: Vec::new(),
            documents,
            webhooks,
            bots,
            models,
            members: Vec::new(),
            left_out: Vec::new(),
            files,
            tools_digest,
        };
        let mut resolver = Resolver { env, secrets: Secrets { env, settings }, folder, seat, stand_ins, config };
        for (label, member, shares_message) in additions.members {
            let policy = AgentPolicy {
                gate: resolver.gate_of(&label, AgentGate::default())?,
                label,
                shares_message,
                ..AgentPolicy::default()
            };
            resolver
                .config
                .members
                .extend((!resolver.stand_ins.has_agent(&policy.label)).then(|| (policy.label.clone(), member)));
            resolver.config.profile.agents.push(policy);
        }
        for (label, entry) in agents {
            let names = [
                format!("`url` of [agents.{label}]"),
                entry.api_key_env.clone().unwrap_or(format!("`api_key_env` of [agents.{label}]")),
            ];
            resolver.add_agent(&label, entry, names).with_context(|| format!("{source}: [agents.{label}]"))?;
        }
        for label in &additions.listed_agents {
            resolver.add_listed_agent(label)?;
        }
        for (name, entry) in servers {
            let own = additions.own_server.take_if(|peer| peer.name == *name);
            resolver.add_server(&name, entry, own).with_context(|| format!("{source}: [mcp.{name}]"))?;
        }
        let of_documents = ServerPolicy { name: documents::SERVER.into(), ..ServerPolicy::default() };
        resolver.config.profile.servers.extend(has_documents.then_some(of_documents));
        ensure!(
            settings.has_database() || !resolver.config.has_sign_ins(),
            "{source}: `oauth = \"user\"` needs DATABASE_URL. AgentBase Memory cannot hold tokens"
        );
        resolver.config.check_names()?;
        Ok(resolver.config)
    }

    pub fn has_sign_ins(&self) -> bool {
        self.servers.iter().any(|server| server.sign_in.is_some())
    }
}

fn bots(file: &mut AgentFile, faces_users: bool, env: &Env, settings: &Settings) -> Result<Vec<Arc<Bot>>> {
    ensure!(file.zalo.is_none() || file.typed_yes != Some(false), "[zalo] has no buttons, so it needs `typed_yes`");
    let entries = [(Channel::Telegram, file.telegram.take()), (Channel::Zalo, file.zalo.take())];
    let entries = entries.into_iter().filter(|_| faces_users);
    let bots = entries.filter_map(|(channel, entry)| {
        Some(entry?.bot(channel, env, settings).context(format!("[{}]", channel.name())))
    });
    bots.collect()
}

fn tools_digest(folder: &Path, agent_file: &str, mcp_config: Option<&PathBuf>) -> Result<String> {
    let file: toml::Table = toml::from_str(agent_file)?;
    let approval_seconds = file.get("limits").and_then(|limits| limits.get("approval_seconds"));
    let tables = [file.get("mcp"), file.get("documents"), file.get("background"), approval_seconds];
    Ok(sha256_hex(&format!(
        "{tables:?} {:?} {:?}",
        folder.join(".").canonicalize().ok(),
        mcp_config.and_then(|path| std::fs::read_to_string(path).ok())
    )))
}
