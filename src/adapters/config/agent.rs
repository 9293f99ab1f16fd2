//! An agent file and the environment, resolved into a profile and the endpoints that it may call.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::{
    agent_file::{AgentEntry, AgentFile},
    env::Env,
    mcp_json,
    model::{self, ModelConfig, NO_MODEL},
    profile::profile,
    server::Secrets,
    server_entry::{ServerEntry, WebUrl},
    settings::Settings,
    team::{Place, StandIns, load_member},
    time::webhooks,
};
use crate::{
    adapters::{
        a2a::AgentEndpoint,
        channels::Bot,
        credentials::Credentials,
        documents::{self, Folder},
        mcp::{Program, ServerEndpoint, Transport},
        models::Sampling,
        notifying::Webhook,
    },
    domain::{
        catalog::AgentGate,
        channel::Channel,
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
    pub place: Place,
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

struct Resolver<'a> {
    env: &'a Env,
    secrets: Secrets<'a>,
    folder: &'a Path,
    /// That of its members.
    place: Place,
    stand_ins: StandIns,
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
        let mut file: AgentFile = AgentFile::parse(&text).context(source.to_owned())?;
        let (agents, mut servers) = (std::mem::take(&mut file.agents), std::mem::take(&mut file.mcp));
        let sampling = Sampling {
            temperature: file.temperature.take().map(|value| value.0),
            max_tokens: file.max_tokens.map(NonZeroU32::get),
        };
        let folder = Path::new(source).parent().unwrap_or(Path::new(""));
        let models = match (file.model.take(), additions.place.models.take()) {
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
        let bots = doors(&mut file, &additions, env, settings).context(source.to_owned())?;
        files.extend(file.page.logo.iter().map(|logo| folder.join(logo)));
        let mut profile =
            profile(file, folder, additions.memory, models.is_empty(), env, settings).context(source.to_owned())?;
        profile.webhooks = webhooks.iter().map(Webhook::subscription).collect();
        profile.channels = bots.iter().map(|bot| bot.channel).collect();
        let mut place = Place { models: Some(models.clone()), ..additions.place };
        place.callers.extend(Path::new(source).canonicalize().map(|real| (source.to_owned(), real)));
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
        let mut resolver = Resolver { env, secrets: Secrets { env, settings }, folder, place, stand_ins, config };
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

/// Only the first agent of a team faces users, and none does in a rehearsal.
fn doors(file: &mut AgentFile, additions: &Additions, env: &Env, settings: &Settings) -> Result<Vec<Arc<Bot>>> {
    let is_member = !additions.place.callers.is_empty();
    if is_member {
        file.page = Default::default();
    }
    ensure!(file.zalo.is_none() || file.typed_yes != Some(false), "[zalo] has no buttons, so it needs `typed_yes`");
    let entries = [(Channel::Telegram, file.telegram.take()), (Channel::Zalo, file.zalo.take())];
    let entries = entries.into_iter().filter(|_| !is_member && !additions.stand_ins.is_rehearsal);
    let bots = entries.filter_map(|(channel, entry)| {
        Some(entry?.bot(channel, env, settings).context(format!("[{}]", channel.name())))
    });
    bots.collect()
}

/// All that says where a call ends up, but for secrets, so that a card outlives a new key.
fn address_of(server: &ServerEndpoint) -> String {
    let pair = |(name, value): &(String, SecretString)| format!("{name}={}", value.expose_secret());
    let (place, settings): (_, Vec<_>) = match &server.transport {
        Transport::Http(url) => (url.to_string(), server.credentials.headers.iter().map(pair).collect()),
        Transport::Stdio(Program { command, env, folder }) => {
            let own = env.iter().filter(|(name, _)| name != "PATH" && name != "HOME");
            (
                command.join("\0"),
                own.map(pair).chain(folder.iter().map(|folder| folder.display().to_string())).collect(),
            )
        }
    };
    sha256_hex(&(place + &server.credentials.redact(&settings.join("\0"))))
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

impl Resolver<'_> {
    /// The variable overrules the agent file.
    fn gate_of(&self, label: &str, in_file: AgentGate) -> Result<AgentGate> {
        Ok(self
            .env
            .choice(&format!("A2A_AGENT_{}_APPROVAL", label.to_uppercase().replace('-', "_")))?
            .unwrap_or(in_file))
    }

    /// Its port changes with each start, so a card is held to its name.
    fn add_member(&mut self, policy: AgentPolicy, file: &Path, entry: &AgentEntry) -> Result<()> {
        let has_keys =
            entry.api_key_env.is_some() || entry.bearer_token_env.is_some() || entry.iam || entry.oauth.is_some();
        let has_address = entry.endpoint.is_some() || entry.context_ids.is_some();
        ensure!(!has_keys && !has_address, "with `file` it takes only `approval` and `share_message`");
        let member = load_member(file, self.place.clone(), self.stand_ins.clone(), self.env, self.secrets.settings)?;
        let address = sha256_hex(&member.profile.name);
        self.config.members.push((policy.label.clone(), member));
        self.config.profile.agents.push(AgentPolicy { address, ..policy });
        Ok(())
    }

    fn add_listed_agent(&mut self, label: &str) -> Result<()> {
        let is_label = label.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        ensure!(is_label, "A2A_AGENTS must be labels of capital letters, digits and _, separated by commas");
        let env = self.env;
        let [url, endpoint, key, token] =
            ["URL", "ENDPOINT", "API_KEY", "BEARER_TOKEN"].map(|part| format!("A2A_AGENT_{label}_{part}"));
        let entry = AgentEntry {
            url: Some(WebUrl(
                env.url(&url)?.with_context(|| format!("{url} must be set, since A2A_AGENTS names {label}"))?,
            )),
            file: None,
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
        ensure!(
            self.config.profile.agents.iter().all(|agent| agent.label != label),
            "two agents have the label {label}; check A2A_AGENTS"
        );
        let (gate, shares_message) = (self.gate_of(label, entry.approval)?, entry.share_message);
        let policy = AgentPolicy { label: label.to_owned(), gate, shares_message, ..AgentPolicy::default() };
        let url = match (&entry.url, &entry.file) {
            (Some(_), Some(_)) | (None, None) => bail!("give either `url` or `file`"),
            _ if self.stand_ins.has_agent(label) => {
                self.config.profile.agents.push(AgentPolicy { address: "a stand-in".into(), ..policy });
                return Ok(());
            }
            (None, Some(file)) => return self.add_member(policy, &self.folder.join(file), &entry),
            (Some(WebUrl(url)), None) => url.clone(),
        };
        let endpoint = entry.endpoint.map(|endpoint| endpoint.0);
        ensure!(url.query().or(url.fragment()).is_none(), "{url_setting} must have no query or fragment");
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
        let address = sha256_hex(&format!("{url} {}", endpoint.as_ref().map_or("", url::Url::as_str)));
        self.config.profile.agents.push(AgentPolicy { address, context, ..policy });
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
        if self.stand_ins.has_server(name) {
            self.config.profile.servers.push(ServerPolicy { is_personal: false, ..policy });
            return Ok(());
        }
        let endpoint = match own {
            Some(OwnPeer { name, url, key }) => Some(ServerEndpoint {
                name,
                transport: Transport::Http(url),
                credentials: Credentials { api_key: Some(key), ..Credentials::default() },
                sign_in: None,
                user_argument: entry.user_argument,
                offers_resources: false,
                may_begin_tasks: false,
                settings: "its loopback port".to_owned(),
            }),
            None => self.secrets.server(name, entry, self.folder)?,
        };
        policy.address = endpoint.as_ref().filter(|_| !is_own).map(address_of).unwrap_or_default();
        self.config.profile.servers.extend(endpoint.is_some().then_some(policy));
        self.config.left_out.extend(endpoint.is_none().then(|| name.to_owned()));
        let may_begin_tasks = self.config.profile.background.is_some();
        self.config.servers.extend(endpoint.map(|endpoint| ServerEndpoint { may_begin_tasks, ..endpoint }));
        Ok(())
    }
}
