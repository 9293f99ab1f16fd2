//! An agent file and the environment, resolved into a profile and the endpoints that it may call.

use std::{num::NonZeroU32, path::Path};

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;

use super::{
    agent_file::{AgentEntry, AgentFile, ServerEntry, WebUrl},
    env::Env,
    mcp_json,
    profile::profile,
    server::Secrets,
    settings::Settings,
};
use crate::{
    adapters::{
        a2a::AgentEndpoint,
        credentials::Credentials,
        documents::{self, Folder},
        mcp::{ServerEndpoint, Transport},
        openai::Sampling,
    },
    domain::{
        catalog::AgentGate,
        profile::{AgentPolicy, Profile, ServerPolicy},
        thread::{ContextForm, sha256_hex},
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
}

/// What an agent gets beyond its file.
pub struct Additions {
    /// Whether it has long-term memory, if the file is not to decide.
    pub memory: Option<bool>,
    /// The labels of agents that `A2A_AGENT_` variables describe.
    pub listed_agents: Vec<String>,
    /// Each with whether it gets the user's own words.
    pub own_agents: Vec<(OwnPeer, bool)>,
    /// It stands in for the file's server of that name.
    pub own_server: Option<OwnPeer>,
}

/// An agent or tool server that this process serves itself.
pub struct OwnPeer {
    pub name: String,
    pub url: url::Url,
    pub key: SecretString,
}

impl Additions {
    pub fn from_env(env: &Env) -> Result<Self> {
        let labels = env.text("A2A_AGENTS")?.unwrap_or_default().split(',').map(str::trim);
        let listed_agents = labels.filter(|label| !label.is_empty()).map(str::to_owned).collect();
        Ok(Self { memory: env.switch("LONG_TERM_MEMORY")?, listed_agents, own_agents: Vec::new(), own_server: None })
    }
}

struct Resolver<'a> {
    env: &'a Env,
    secrets: Secrets<'a>,
    folder: &'a Path,
    config: AgentConfig,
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
        let mut file: AgentFile = toml::from_str(&text).context(source.to_owned())?;
        let (agents, mut servers) = (std::mem::take(&mut file.agents), std::mem::take(&mut file.mcp));
        let sampling = Sampling {
            temperature: file.temperature.take().map(|value| value.0),
            max_tokens: file.max_tokens.map(NonZeroU32::get),
        };
        let folder = Path::new(source).parent().unwrap_or(Path::new(""));
        // Before the merge, since the other file's values come expanded.
        for (name, server) in servers.iter_mut().filter(|(_, server)| server.url_env.iter().all(|url| env.has(url))) {
            for value in server.headers.values_mut() {
                *value = mcp_json::expand(value, env, folder, &mut server.substituted)
                    .with_context(|| format!("{source}: `headers` of [mcp.{name}]"))?;
            }
        }
        if let Some(path) = file.mcp_config.take().map(|path| folder.join(path)) {
            mcp_json::merge(&path, folder, &mut servers, env)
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
        let profile = profile(file, folder, additions.memory, env, settings).context(source.to_owned())?;
        let config = Self { profile, sampling, agents: Vec::new(), servers: Vec::new(), documents };
        let mut resolver = Resolver { env, secrets: Secrets { env, settings }, folder, config };
        for (peer, shares_message) in additions.own_agents {
            resolver.add_own_agent(peer, shares_message)?;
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
        resolver.config.profile.servers.extend(resolver.config.documents.is_some().then_some(of_documents));
        let has_database = settings.agentbase.is_none() || settings.database.is_some();
        ensure!(
            has_database || !resolver.config.has_sign_ins(),
            "{source}: `oauth = \"user\"` needs DATABASE_URL. AgentBase Memory cannot hold tokens"
        );
        Ok(resolver.config)
    }

    pub fn has_sign_ins(&self) -> bool {
        self.servers.iter().any(|server| server.sign_in.is_some())
    }
}

impl Resolver<'_> {
    /// The variable overrules the agent file.
    fn gate_of(&self, label: &str, in_file: AgentGate) -> Result<AgentGate> {
        Ok(self
            .env
            .choice(&format!("A2A_AGENT_{}_APPROVAL", label.to_uppercase().replace('-', "_")))?
            .unwrap_or(in_file))
    }

    /// Its port changes with each start, so it has no address to compare.
    fn add_own_agent(&mut self, OwnPeer { name: label, url, key }: OwnPeer, shares_message: bool) -> Result<()> {
        let gate = self.gate_of(&label, AgentGate::default())?;
        let policy = AgentPolicy { label: label.clone(), gate, shares_message, ..AgentPolicy::default() };
        let credentials = Credentials { api_key: Some(key), ..Credentials::default() };
        let (url_setting, key_setting) = ("its loopback port".to_owned(), "its key".to_owned());
        self.config.profile.agents.push(policy);
        self.config.agents.push(AgentEndpoint {
            label,
            url,
            endpoint: None,
            credentials,
            oauth: None,
            url_setting,
            key_setting,
        });
        Ok(())
    }

    fn add_listed_agent(&mut self, label: &str) -> Result<()> {
        let is_label = label.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        ensure!(is_label, "A2A_AGENTS must be labels of capital letters, digits and _, separated by commas");
        let env = self.env;
        let [url, endpoint, key, token] =
            ["URL", "ENDPOINT", "API_KEY", "BEARER_TOKEN"].map(|part| format!("A2A_AGENT_{label}_{part}"));
        let entry = AgentEntry {
            url: WebUrl(env.url(&url)?.with_context(|| format!("{url} must be set, since A2A_AGENTS names {label}"))?),
            endpoint: env.url(&endpoint)?.map(WebUrl),
            api_key_env: env.has(&key).then(|| key.clone()),
            bearer_token_env: env.has(&token).then_some(token),
            iam: env.is_on("A2A_IAM_AUTH")?,
            approval: AgentGate::default(),
            oauth: None,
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
        let (key, token) = (entry.api_key_env.as_deref(), entry.bearer_token_env.as_deref());
        let mut credentials = self.secrets.credentials(key, token, entry.iam, entry.oauth.is_some())?;
        let oauth = entry.oauth.map(|oauth| {
            ensure!(!oauth.0.user, "users can sign in only to tool servers; an agent takes client credentials");
            let registration = self.secrets.registration(oauth.0, endpoint.as_ref().unwrap_or(&url))?;
            self.secrets.machine_client(registration, &url, false, &mut credentials)
        });
        let oauth = oauth.transpose()?;
        let context = entry.context_ids.or(self.env.choice("A2A_CONTEXT_IDS")?).unwrap_or(ContextForm::Uuid);
        let policy = AgentPolicy {
            label: label.to_owned(),
            address: sha256_hex(&format!("{url} {}", endpoint.as_ref().map_or("", url::Url::as_str))),
            gate: self.gate_of(label, entry.approval)?,
            context,
            shares_message: entry.share_message,
        };
        self.config.profile.agents.push(policy);
        self.config.agents.push(AgentEndpoint {
            label: label.to_owned(),
            url,
            endpoint,
            credentials,
            oauth,
            url_setting,
            key_setting,
        });
        Ok(())
    }

    fn add_server(&mut self, name: &str, entry: ServerEntry, own: Option<OwnPeer>) -> Result<()> {
        let is_own = own.is_some();
        let mut policy = ServerPolicy {
            name: name.to_owned(),
            address: String::new(),
            gate: entry.approval,
            allow: entry.allow.clone(),
            read_only: entry.read_only.clone(),
            user_argument: entry.user_argument.clone(),
            checks: entry.check.clone().into_iter().collect(),
            is_personal: entry.oauth.as_ref().is_some_and(|oauth| oauth.0.user),
        };
        let endpoint = match own {
            Some(OwnPeer { name, url, key }) => Some(ServerEndpoint {
                name,
                transport: Transport::Http(url),
                credentials: Credentials { api_key: Some(key), ..Credentials::default() },
                sign_in: None,
                user_argument: entry.user_argument,
                offers_resources: false,
                settings: "its loopback port".to_owned(),
            }),
            None => self.secrets.server(name, entry, self.folder)?,
        };
        match endpoint.as_ref().filter(|_| !is_own).map(|endpoint| &endpoint.transport) {
            Some(Transport::Http(url)) => policy.address = sha256_hex(url.as_str()),
            Some(Transport::Stdio(program)) => policy.address = sha256_hex(&program.command.join("\0")),
            None => {}
        }
        self.config.profile.servers.extend(endpoint.is_some().then_some(policy));
        self.config.servers.extend(endpoint);
        Ok(())
    }
}
