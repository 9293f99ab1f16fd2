//! What the environment says about the whole process.

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;
use validator::Validate;

use super::{
    doors,
    env::Env,
    model::{self, ModelConfig, names_a_provider},
};
use crate::{
    adapters::{
        agentbase::{Iam, MemoryEndpoint},
        http::Access,
        jwt::Issuer,
        models::ModelEndpoint,
        notifying::PushHosts,
        outbound::is_guarded,
        sql::Location,
    },
    app::Capacity,
};

const GREENNODE_IAM: &str = "https://iam.api.vngcloud.vn/accounts-api/v2/auth/token";
const GREENNODE_MEMORY: &str = "https://agentbase.api.vngcloud.vn/memory";
const SHORTEST_KEY: usize = 32;

#[derive(Clone)]
pub struct Settings {
    /// `None` for the offline planner, or if it `lacks_model`.
    pub model: Option<ModelConfig>,
    /// Then each agent needs a `[model]` of its own.
    pub lacks_model: bool,
    pub embeddings: Option<ModelEndpoint>,
    pub database: Option<Location>,
    pub access: Access,
    pub public_url: Option<Url>,
    pub push_hosts: PushHosts,
    pub a2a_strict: bool,
    pub a2a_streaming: bool,
    pub a2a_user_per_context: bool,
    /// For users' tokens. `None` for a key file beside the SQLite file.
    pub secrets_key: Option<SecretString>,
    pub iam: Option<Arc<Iam>>,
    pub agentbase: Option<MemoryEndpoint>,
    pub single_replica: bool,
    pub debug_ops: bool,
    pub numbers: Numbers,
}

/// Each field is the variable of that name in capitals.
macro_rules! numbers {
    ($($name:ident: $default:expr, $least:literal ..= $most:literal;)*) => {
        #[derive(Clone, Copy, Validate)]
        pub struct Numbers {
            $(#[validate(range(min = $least, max = $most))] pub $name: u32,)*
        }

        impl Numbers {
            fn read(env: &Env) -> Result<Self> {
                let numbers = Self { $($name: number(env, &stringify!($name).to_uppercase())?.unwrap_or($default),)* };
                let faults = numbers.validate().err().unwrap_or_default();
                $(ensure!(
                    !faults.errors().contains_key(stringify!($name)),
                    "{} must be from {} to {}", stringify!($name).to_uppercase(), $least, $most
                );)*
                Ok(numbers)
            }
        }
    };
}

/// The samples take a fraction of a second in a timeout. It is rounded up.
fn number(env: &Env, name: &str) -> Result<Option<u32>> {
    match env.parsed::<f64>(name, "a number")? {
        Some(seconds) if name.ends_with("_SECONDS") && seconds >= 0.0 => Ok(Some(seconds.ceil() as u32)),
        _ => env.parsed(name, "a whole number"),
    }
}

numbers! {
    llm_timeout_seconds: 60, 1..=3_600;
    a2a_timeout_seconds: 90, 1..=600;
    mcp_timeout_seconds: 120, 1..=3_600;
    shutdown_grace_seconds: 25, 0..=3_600;
    lease_seconds: 10, 1..=3_600;
    turns_per_minute: 120, 1..=1_000_000_000;
    max_turns_in_flight: 10_000, 1..=1_000_000;
    max_body_bytes: 1_048_576, 1_024..=1_000_000_000;
}

impl Numbers {
    pub fn capacity(self) -> Capacity {
        Capacity {
            turns_per_minute: self.turns_per_minute,
            turns_in_flight: self.max_turns_in_flight as usize,
            lease: Self::seconds(self.lease_seconds),
        }
    }

    pub fn seconds(count: u32) -> Duration {
        Duration::from_secs(count.into())
    }
}

impl Settings {
    pub fn read(env: &Env) -> Result<Self> {
        Self::with_model(env, true)
    }

    /// With no provider named, the offline planner stands in. Specialists stream unless told not to.
    pub fn for_up(env: &Env) -> Result<Self> {
        let a2a_streaming = env.switch("A2A_STREAMING")?.unwrap_or(true);
        Ok(Self { a2a_streaming, ..Self::with_model(env, false)? })
    }

    fn with_model(env: &Env, needs_model: bool) -> Result<Self> {
        let numbers = Numbers::read(env)?;
        let timeout = Numbers::seconds(numbers.llm_timeout_seconds);
        let (iam, tuning) = (iam(env)?, model::tuning(env)?);
        let requests_per_minute = env.parsed("LLM_REQUESTS_PER_MINUTE", "a whole number above 0")?;
        let settings = Self {
            model: model::endpoint(env, timeout)?.map(|endpoint| ModelConfig {
                endpoint,
                tuning,
                requests_per_minute,
                price: None,
            }),
            lacks_model: needs_model && !names_a_provider(env) && env.text("LLM_MODEL")? != Some("offline"),
            embeddings: model::embeddings(env, timeout)?,
            database: explicit_database(env)?,
            access: Access {
                api_key: env.secret("AGENT_API_KEY")?,
                issuer: issuer(env)?,
                provider: doors::provider(env)?,
                origins: doors::allowed_origins(env)?,
                allow_anonymous: env.is_on("ALLOW_ANONYMOUS")?,
            },
            public_url: env.url("A2A_PUBLIC_URL")?,
            push_hosts: PushHosts::read(env.text("PUSH_ALLOWED_HOSTS")?.unwrap_or_default())
                .context("PUSH_ALLOWED_HOSTS")?,
            a2a_strict: env.is_on("A2A_STRICT")?,
            a2a_streaming: env.is_on("A2A_STREAMING")?,
            a2a_user_per_context: env.is_on("A2A_USER_PER_CONTEXT")?,
            secrets_key: secrets_key(env)?,
            agentbase: agentbase(env, iam.as_ref())?,
            iam,
            single_replica: env.is_on("SINGLE_REPLICA")?,
            debug_ops: env.is_on("DEBUG_OPS")?,
            numbers,
        };
        ensure!(
            settings.has_database() || settings.push_hosts.is_empty(),
            "PUSH_ALLOWED_HOSTS needs DATABASE_URL. AgentBase Memory cannot keep a push until it is delivered"
        );
        ensure!(
            settings.has_database() || settings.access.provider.is_none(),
            "OIDC_ISSUER needs DATABASE_URL. AgentBase Memory cannot keep a session"
        );
        Ok(settings)
    }

    /// False on AgentBase Memory alone.
    pub fn has_database(&self) -> bool {
        self.agentbase.is_none() || self.database.is_some()
    }

    /// The one that `DATABASE_URL` names, or else this user's.
    pub fn location(&self) -> Result<Location> {
        self.database.clone().map_or_else(default_database, Ok)
    }

    /// SQLite has a key file beside it. Replicas must be given one key.
    pub fn can_seal(&self) -> bool {
        self.secrets_key.is_some() || !matches!(self.database, Some(Location::Postgres(_)))
    }

    pub fn lease(&self) -> Duration {
        Numbers::seconds(self.numbers.lease_seconds)
    }

    pub fn a2a_timeout(&self) -> Duration {
        Numbers::seconds(self.numbers.a2a_timeout_seconds)
    }

    pub fn mcp_timeout(&self) -> Duration {
        Numbers::seconds(self.numbers.mcp_timeout_seconds)
    }

    pub fn grace(&self) -> Duration {
        Numbers::seconds(self.numbers.shutdown_grace_seconds)
    }

    pub fn check_exposure(&self, host: IpAddr) -> Result<()> {
        ensure!(
            host.is_loopback() || !self.access.is_local_only(),
            "HOST={host} would let anyone use this agent. Set AGENT_API_KEY, OIDC_ISSUER or AUTH_JWKS_URL, or ALLOW_ANONYMOUS=1 to accept that"
        );
        ensure!(
            host.is_loopback() || self.access.provider.is_none() || self.public_url.is_some(),
            "OIDC_ISSUER needs A2A_PUBLIC_URL, the address at which browsers reach this agent"
        );
        Ok(())
    }
}

pub fn listen_address(env: &Env) -> Result<std::net::SocketAddr> {
    let host = if env.text("HOST")? == Some("localhost") {
        None
    } else {
        env.parsed("HOST", "an IP address, such as 127.0.0.1 or 0.0.0.0")?
    };
    Ok((host.unwrap_or(IpAddr::from([127, 0, 0, 1])), env.parsed("PORT", "a number from 0 to 65535")?.unwrap_or(8080))
        .into())
}

/// The one that `DATABASE_URL` names, or else this user's.
pub fn database(env: &Env) -> Result<Location> {
    explicit_database(env)?.map_or_else(default_database, Ok)
}

fn explicit_database(env: &Env) -> Result<Option<Location>> {
    let Some(url) = env.text("DATABASE_URL")? else { return Ok(None) };
    match url.split_once("://") {
        Some(("sqlite", path)) if !path.is_empty() && !path.contains('?') && path != ":memory:" => {
            Ok(Some(Location::Sqlite(path.into())))
        }
        Some(("postgres" | "postgresql", _)) => Ok(Some(Location::Postgres(url.into()))),
        _ => bail!("DATABASE_URL must be sqlite://PATH, with no options, or postgres://…"),
    }
}

fn default_database() -> Result<Location> {
    let folder = dirs::data_dir().context("this user has no data folder; set DATABASE_URL")?;
    Ok(Location::Sqlite(folder.join("concierge").join("concierge.db")))
}

/// For an address that is sent credentials, or trusted for them.
pub(super) fn guarded_url(env: &Env, name: &str) -> Result<Option<Url>> {
    let url = env.url(name)?;
    ensure!(url.as_ref().is_none_or(is_guarded), "{name} must use https, except on loopback");
    Ok(url)
}

fn issuer(env: &Env) -> Result<Option<Arc<Issuer>>> {
    let names = ["AUTH_JWKS_URL", "AUTH_ISSUER", "AUTH_AUDIENCE"];
    match (guarded_url(env, names[0])?, env.text(names[1])?, env.text(names[2])?) {
        (Some(keys), Some(issuer), Some(audience)) => {
            Ok(Some(Arc::new(Issuer::new(keys, issuer, audience, doors::claim_names(env)?, names)?)))
        }
        (None, None, None) => Ok(None),
        _ => bail!(
            "{} must be set too: JWTs need all three AUTH_ settings",
            names.into_iter().filter(|name| !env.has(name)).collect::<Vec<_>>().join(" and ")
        ),
    }
}

#[derive(Deserialize)]
struct ServiceAccount {
    client_id: String,
    client_secret: SecretString,
}

fn iam(env: &Env) -> Result<Option<Arc<Iam>>> {
    let account = match (env.text("GREENNODE_CLIENT_ID")?, env.secret("GREENNODE_CLIENT_SECRET")?) {
        (Some(id), Some(client_secret)) => ServiceAccount { client_id: id.to_owned(), client_secret },
        (None, None) => {
            let Ok(text) = std::fs::read_to_string(".greennode.json") else { return Ok(None) };
            let account = serde_json::from_str(text.trim_start_matches('\u{feff}'));
            account.map_err(|_| anyhow!(".greennode.json must be JSON with client_id and client_secret"))?
        }
        _ => bail!("set both GREENNODE_CLIENT_ID and GREENNODE_CLIENT_SECRET, or neither"),
    };
    let url = guarded_url(env, "GREENNODE_IAM_URL")?.unwrap_or(GREENNODE_IAM.parse()?);
    Ok(Some(Arc::new(Iam::new(url, account.client_id, account.client_secret)?)))
}

fn agentbase(env: &Env, iam: Option<&Arc<Iam>>) -> Result<Option<MemoryEndpoint>> {
    let strategies = match (env.text("MEMORY_STRATEGY_PREF_ID")?, env.text("MEMORY_STRATEGY_FACTS_ID")?) {
        (Some(preferences), Some(facts)) => Some([preferences.to_owned(), facts.to_owned()]),
        (None, None) => None,
        _ => bail!("set both MEMORY_STRATEGY_PREF_ID and MEMORY_STRATEGY_FACTS_ID, or neither"),
    };
    let Some(id) = env.text("AGENTBASE_MEMORY_ID")? else {
        ensure!(strategies.is_none(), "the MEMORY_STRATEGY_ ids need AGENTBASE_MEMORY_ID");
        return Ok(None);
    };
    let iam = iam.cloned().context("AGENTBASE_MEMORY_ID needs GREENNODE_CLIENT_ID and GREENNODE_CLIENT_SECRET")?;
    let base_url = guarded_url(env, "AGENTBASE_MEMORY_URL")?.unwrap_or(GREENNODE_MEMORY.parse()?);
    Ok(Some(MemoryEndpoint { base_url, id: id.to_owned(), strategies, iam }))
}

fn secrets_key(env: &Env) -> Result<Option<SecretString>> {
    let key = env.secret("SECRETS_KEY")?;
    let is_long = key.iter().all(|key| key.expose_secret().len() >= SHORTEST_KEY);
    ensure!(is_long, "SECRETS_KEY needs {SHORTEST_KEY} characters or more; make one with `openssl rand -hex 32`");
    Ok(key)
}

pub fn mcp_keys(env: &Env) -> Result<Vec<SecretString>> {
    let list = env.secret("MCP_API_KEYS")?.unwrap_or_default();
    let keys: Vec<_> = list.expose_secret().split(',').map(str::trim).filter(|key| !key.is_empty()).collect();
    ensure!(
        keys.iter().all(|key| key.len() >= SHORTEST_KEY),
        "each key in MCP_API_KEYS needs {SHORTEST_KEY} characters or more"
    );
    Ok(keys.into_iter().map(SecretString::from).collect())
}
