//! From the `[agents]` and `[mcp]` entries of an agent file to policies and endpoints.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::{
    agent::{AgentConfig, OwnPeer},
    agent_file::AgentEntry,
    env::Env,
    server::Secrets,
    server_entry::{ServerEntry, WebUrl},
    team::{Seat, StandIns, load_member},
};
use crate::{
    adapters::{
        a2a::AgentEndpoint,
        credentials::Credentials,
        mcp::{Program, ServerEndpoint, Transport},
    },
    domain::{
        catalog::AgentGate,
        profile::{AgentPolicy, ServerPolicy},
        thread::{ContextForm, sha256_hex},
    },
};

pub(super) struct Resolver<'a> {
    pub env: &'a Env,
    pub secrets: Secrets<'a>,
    pub folder: &'a Path,
    /// That of its members.
    pub seat: Seat,
    pub stand_ins: StandIns,
    pub config: AgentConfig,
}

impl Resolver<'_> {
    /// The variable overrules the agent file.
    pub fn gate_of(&self, label: &str, in_file: AgentGate) -> Result<AgentGate> {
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
        let member = load_member(file, self.seat.clone(), self.stand_ins.clone(), self.env, self.secrets.settings)?;
        let address = sha256_hex(&member.profile.name);
        self.config.members.push((policy.label.clone(), member));
        self.config.profile.agents.push(AgentPolicy { address, ..policy });
        Ok(())
    }

    pub fn add_listed_agent(&mut self, label: &str) -> Result<()> {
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

    pub fn add_agent(&mut self, label: &str, entry: AgentEntry, [url_setting, key_setting]: [String; 2]) -> Result<()> {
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

    pub fn add_server(&mut self, name: &str, entry: ServerEntry, own: Option<OwnPeer>) -> Result<()> {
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
