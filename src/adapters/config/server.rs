//! One `[mcp.NAME]`, resolved into an endpoint.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{
    env::Env,
    mcp_json::expand,
    server_entry::{OAuthEntry, ServerEntry, WebUrl},
    settings::Settings,
};
use crate::{
    adapters::{
        credentials::Credentials,
        mcp::{Program, ServerEndpoint, Transport},
        oauth::{MachineClient, Registration},
        outbound::is_guarded,
    },
    domain::profile::is_named,
};

/// In the name of a variable, a header or an option, these say that its value is a secret.
const SECRET_WORDS: [&str; 9] = ["key", "token", "secret", "pass", "auth", "credential", "cookie", "dsn", "_pat"];
/// The transport sets these itself, so the file's are left out.
const OWN_HEADERS: [&str; 6] =
    ["host", "accept", "content-type", "content-length", "transfer-encoding", "last-event-id"];

pub struct Secrets<'a> {
    pub env: &'a Env,
    pub settings: &'a Settings,
}

impl Secrets<'_> {
    fn secret(&self, name: &str) -> Result<SecretString> {
        self.env.secret(name)?.with_context(|| format!("the variable {name} is not set"))
    }

    pub fn credentials(
        &self,
        key: Option<&str>,
        token: Option<&str>,
        iam: bool,
        has_oauth: bool,
    ) -> Result<Credentials> {
        ensure!(!(iam && token.is_some()), "a bearer token and the IAM token need the same header; choose one");
        ensure!(
            !has_oauth || !iam && token.is_none(),
            "`oauth` needs the header of the bearer or IAM token; choose one"
        );
        let account =
            || self.settings.iam.clone().context("the IAM token needs GREENNODE_CLIENT_ID and GREENNODE_CLIENT_SECRET");
        Ok(Credentials {
            api_key: key.map(|name| self.secret(name)).transpose()?,
            bearer: token.map(|name| self.secret(name)).transpose()?,
            source: iam.then(account).transpose()?.map(|iam| iam as _),
            ..Credentials::default()
        })
    }

    pub fn registration(&self, entry: OAuthEntry, url: &Url) -> Result<Registration> {
        let OAuthEntry { user, client_id, client_secret_env, private_key_env, scopes, token_url } = entry;
        let token_url = token_url.map(|url| url.0);
        ensure!([url].into_iter().chain(&token_url).all(is_guarded), "`oauth` needs https, except on loopback");
        let proofs = client_secret_env.iter().chain(&private_key_env).count();
        match user {
            true => ensure!(
                private_key_env.is_none() && token_url.is_none() && (proofs == 0 || client_id.is_some()),
                "with `user`, `oauth` takes only `scopes`, and a `client_id` with or without `client_secret_env`"
            ),
            false => ensure!(
                client_id.is_some() && proofs == 1,
                "`oauth` needs `client_id`, and either `client_secret_env` or `private_key_env`"
            ),
        }
        let pem = |name: String| {
            anyhow::Ok(
                self.env
                    .text(&name)?
                    .with_context(|| format!("the variable {name} is not set"))?
                    .replace("\\n", "\n")
                    .into(),
            )
        };
        let client_secret = client_secret_env.map(|name| self.secret(&name)).transpose()?;
        Ok(Registration {
            client_id,
            client_secret,
            private_key: private_key_env.map(pem).transpose()?,
            scopes,
            token_url,
        })
    }

    pub fn machine_client(
        &self,
        registration: Registration,
        peer: &Url,
        is_mcp: bool,
        credentials: &mut Credentials,
    ) -> Result<Arc<MachineClient>> {
        credentials.secrets.extend(registration.client_secret.clone());
        let client = Arc::new(MachineClient::new(registration, peer.clone(), is_mcp).map_err(anyhow::Error::msg)?);
        credentials.source = Some(client.clone());
        Ok(client)
    }

    /// `None` if its `url_env` is not set.
    pub fn server(&self, name: &str, mut entry: ServerEntry, folder: &Path) -> Result<Option<ServerEndpoint>> {
        let address_setting = entry.url_env.clone().unwrap_or(format!("[mcp.{name}]"));
        let named = [Some(address_setting), entry.api_key_env.clone(), entry.bearer_token_env.clone()];
        let settings = named.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        let Some(transport) = self.transport(&mut entry, folder)? else { return Ok(None) };
        let (key, token) = (entry.api_key_env.as_deref(), entry.bearer_token_env.as_deref());
        let mut credentials = self.credentials(key, token, entry.iam, entry.oauth.is_some())?;
        entry.substituted.iter().for_each(|(name, value)| note(&mut credentials, name, value));
        let mut sign_in = None;
        match &transport {
            Transport::Stdio(Program { command, env, .. }) => {
                let has_http_settings =
                    entry.oauth.is_some() || !entry.headers.is_empty() || !entry.headers_env.is_empty();
                ensure!(!has_http_settings, "`headers` and `oauth` are for a `url`; a `command` takes `env`");
                let own = env.iter().filter(|(name, _)| name != "PATH" && name != "HOME");
                own.for_each(|(name, value)| note(&mut credentials, name, value.expose_secret()));
                for (before, word) in command.iter().zip(command.iter().skip(1)) {
                    let (option, value) =
                        word.split_once('=').filter(|_| word.starts_with('-')).unwrap_or((before, word));
                    credentials.secrets.extend(secret_in(if option.starts_with('-') { option } else { "" }, value));
                }
            }
            Transport::Http(url) => {
                url.query_pairs().for_each(|(name, value)| note(&mut credentials, &name, &value));
                let as_written =
                    url.query().into_iter().flat_map(|query| query.split('&')).filter_map(|pair| pair.split_once('='));
                as_written.for_each(|(name, value)| note(&mut credentials, name, value));
                self.add_headers(&entry, &mut credentials)?;
                if let Some(oauth) = entry.oauth {
                    let (is_personal, registration) = (oauth.0.user, self.registration(oauth.0, url)?);
                    match is_personal {
                        true => sign_in = Some(registration),
                        false => drop(self.machine_client(registration, url, true, &mut credentials)?),
                    }
                }
            }
        }
        // `user_argument` cannot keep one user from another's resources.
        let offers_resources = match &entry.allow {
            Some(allowed) => allowed.iter().any(|tool| is_named(tool, "read_resource")),
            None => entry.user_argument.is_none(),
        };
        let (name, user_argument) = (name.to_owned(), entry.user_argument);
        Ok(Some(ServerEndpoint {
            name,
            transport,
            credentials,
            sign_in,
            user_argument,
            offers_resources,
            may_begin_tasks: false,
            settings,
        }))
    }

    fn transport(&self, entry: &mut ServerEntry, folder: &Path) -> Result<Option<Transport>> {
        Ok(Some(match (entry.url.take(), entry.url_env.take(), entry.command.take()) {
            (Some(WebUrl(url)), None, None) => {
                ensure!(!entry.iam || is_guarded(&url), "`url` must use https to be sent the IAM token");
                Transport::Http(url)
            }
            (None, Some(variable), None) => {
                let Some(url) = self.env.url(&variable)? else { return Ok(None) };
                entry.api_key_env.take_if(|name| !self.env.has(name));
                entry.bearer_token_env.take_if(|name| !self.env.has(name));
                entry.iam &= self.settings.iam.is_some();
                if entry.iam && !is_guarded(&url) {
                    tracing::warn!("{variable} does not use https, so it is not sent the IAM token");
                    entry.iam = false;
                }
                Transport::Http(url)
            }
            (None, None, Some(command)) if !command.is_empty() => {
                let mut env = Vec::new();
                for name in ["PATH", "HOME"].into_iter().chain(entry.env.inherited.iter().map(String::as_str)) {
                    env.extend(self.env.text(name)?.map(|value| (name.to_owned(), value.into())));
                }
                for (name, value) in &entry.env.templates {
                    env.push((name.clone(), expand(value, self.env, folder, &mut entry.substituted)?.into()));
                }
                env.extend(entry.env.values.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
                Transport::Stdio(Program { command, env, folder: entry.folder.take() })
            }
            _ => bail!("give exactly one of `url`, `url_env` and `command`, or name a server of `mcp_config`"),
        }))
    }

    fn add_headers(&self, entry: &ServerEntry, credentials: &mut Credentials) -> Result<()> {
        for (header, variable) in &entry.headers_env {
            let value = self.secret(variable)?;
            credentials.secrets.extend(secret_in("secret", value.expose_secret()));
            credentials.headers.push((header.clone(), value));
        }
        for (header, value) in &entry.headers {
            credentials.secrets.extend(secret_in(header, value));
            credentials.headers.push((header.clone(), value.as_str().into()));
        }
        let has_token = entry.oauth.is_some() || entry.iam || entry.bearer_token_env.is_some();
        for (header, value) in &credentials.headers {
            let name =
                http::HeaderName::try_from(header).with_context(|| format!("`{header}` cannot be a header's name"))?;
            http::HeaderValue::from_str(value.expose_secret())
                .with_context(|| format!("the header {header} holds a line break or another control character"))?;
            ensure!(
                !(has_token && name == "authorization"),
                "the header {header} would be replaced by the token; keep one"
            );
        }
        let is_free = |header: &str| !OWN_HEADERS.contains(&header) && !header.starts_with("mcp-");
        credentials.headers.retain(|(header, _)| is_free(&header.to_lowercase()));
        Ok(())
    }
}

/// The secret part of a value: a URL's password, or else its last word if its name says that it is one.
fn secret_in(name: &str, value: &str) -> Option<SecretString> {
    let password = Url::parse(value).ok().and_then(|url| url.password().map(SecretString::from));
    let is_secret = SECRET_WORDS.iter().any(|word| name.to_lowercase().replace("_path", "").contains(word));
    let (scheme, token) = value.split_once(' ').unwrap_or_default();
    let has_scheme = ["bearer", "basic", "token"].contains(&scheme.to_lowercase().as_str());
    password.or(is_secret.then(|| if has_scheme { token } else { value }.into()))
}

fn note(credentials: &mut Credentials, name: &str, value: &str) {
    credentials.secrets.extend(secret_in(name, value));
    credentials.settings.push(value.into());
}
