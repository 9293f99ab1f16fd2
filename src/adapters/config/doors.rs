//! `[page]`, `[telegram]` and `[zalo]` as written, and the variables for sign-in and other sites.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::{
    env::{Env, web_url},
    settings::{Settings, guarded_url},
};
use crate::{
    adapters::{
        channels::Bot,
        jwt::ClaimNames,
        oidc::{Provider, Registration},
    },
    domain::{
        channel::Channel,
        page::{Logo, Page},
        text::one_line,
    },
};

const LARGEST_LOGO: usize = 1 << 20;
const LONGEST_TITLE: usize = 80;
const TELEGRAM_API: &str = "https://api.telegram.org";
const ZALO_API: &str = "https://bot-api.zaloplatforms.com";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PageEntry {
    title: Option<String>,
    pub logo: Option<PathBuf>,
    color: Option<String>,
    guest: bool,
    visitors: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BotEntry {
    token_env: String,
    polling: Option<bool>,
}

impl PageEntry {
    pub fn page(self, folder: &Path, settings: &Settings) -> Result<Page> {
        let title = self.title.map(|title| one_line(&title, usize::MAX));
        let fits = |title: &String| (1..=LONGEST_TITLE).contains(&title.chars().count());
        ensure!(title.iter().all(fits), "`title` must be 1 to {LONGEST_TITLE} characters");
        ensure!(
            self.guest || !self.visitors,
            "`visitors` needs `guest = true`, or anyone could read what the tools return"
        );
        ensure!(
            !self.guest || settings.access.is_required() || !settings.access.allow_anonymous,
            "with ALLOW_ANONYMOUS=1 every guest would be an operator; set AGENT_API_KEY or OIDC_ISSUER in its place"
        );
        ensure!(settings.has_database() || !self.visitors, "`visitors` needs DATABASE_URL");
        ensure!(
            !self.visitors || settings.can_seal(),
            "on PostgreSQL, `visitors` needs SECRETS_KEY, the same on every replica; make one with `openssl rand -hex 32`"
        );
        Ok(Page {
            title,
            color: self.color.map(|written| color(&written).context("`color` must be like #0a7d6c")).transpose()?,
            logo: self.logo.map(|path| logo(&folder.join(path))).transpose().context("`logo`")?,
            is_for_guests: self.guest,
            takes_visitors: self.visitors,
        })
    }
}

fn color(written: &str) -> Option<String> {
    let digits =
        written.trim().strip_prefix('#').filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    let times = [3, 6].contains(&digits.len()).then(|| 6 / digits.len())?;
    Some(digits.chars().fold("#".to_owned(), |all, digit| all + &digit.to_string().repeat(times)))
}

fn logo(path: &Path) -> Result<Logo> {
    let media_type = match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "webp" => "image/webp",
        _ => bail!("it must be an SVG, PNG, JPEG or WebP file"),
    };
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= LARGEST_LOGO, "{} is larger than 1 MiB", path.display());
    Ok(Logo { media_type, bytes: bytes.into() })
}

impl BotEntry {
    pub fn bot(self, channel: Channel, env: &Env, settings: &Settings) -> Result<Arc<Bot>> {
        ensure!(
            settings.has_database(),
            "it needs DATABASE_URL. AgentBase Memory cannot keep an answer until it is delivered"
        );
        ensure!(
            channel == Channel::Telegram || self.polling != Some(true),
            "Zalo's polling can lose messages, so it is not offered"
        );
        ensure!(
            settings.public_url.is_some() || channel == Channel::Telegram && self.polling != Some(false),
            "its webhook needs A2A_PUBLIC_URL, the https address of this agent"
        );
        let token = env.secret(&self.token_env)?.with_context(|| format!("{} must be set", self.token_env))?;
        let is_plain =
            token.expose_secret().bytes().all(|byte| byte.is_ascii_alphanumeric() || b":_-.".contains(&byte));
        ensure!(is_plain, "{} must be the bot's token alone, such as 123456:abc-xyz", self.token_env);
        let (variable, usual) = match channel {
            Channel::Telegram => ("TELEGRAM_API_URL", TELEGRAM_API),
            Channel::Zalo => ("ZALO_API_URL", ZALO_API),
        };
        Ok(Arc::new(Bot::new(channel, guarded_url(env, variable)?.unwrap_or(usual.parse()?), token, self.polling)?))
    }
}

pub fn claim_names(env: &Env) -> Result<ClaimNames> {
    let (user, roles) =
        (env.text("AUTH_USER_CLAIM")?.unwrap_or("sub"), env.text("AUTH_ROLES_CLAIM")?.unwrap_or("roles"));
    Ok(ClaimNames { user: user.into(), roles: roles.into() })
}

pub fn provider(env: &Env) -> Result<Option<Arc<Provider>>> {
    let client_secret = env.secret("OIDC_CLIENT_SECRET")?;
    let (issuer, client_id) = match (guarded_url(env, "OIDC_ISSUER")?, env.text("OIDC_CLIENT_ID")?) {
        (Some(issuer), Some(id)) => (issuer, id.to_owned()),
        (None, None) if client_secret.is_none() => return Ok(None),
        _ => bail!("a sign-in needs both OIDC_ISSUER and OIDC_CLIENT_ID"),
    };
    let scopes =
        env.text("OIDC_SCOPES")?.map(|list| list.replace(',', " ").split_whitespace().map(Into::into).collect());
    Ok(Some(Arc::new(Provider::new(Registration {
        issuer,
        client_id,
        client_secret,
        scopes,
        claims: claim_names(env)?,
    }))))
}

/// As browsers write them.
pub fn allowed_origins(env: &Env) -> Result<Vec<String>> {
    let origin = |written: &str| {
        let url = web_url(written).ok().filter(|url| url.path() == "/" && url.query().or(url.fragment()).is_none());
        let is_plain =
            |origin: &String| origin.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-_[]".contains(&byte));
        (url.map(|url| url.origin().ascii_serialization()).filter(is_plain)).with_context(|| {
            format!("ALLOWED_ORIGINS: `{written}` must be like https://www.example.com, with no path or *")
        })
    };
    env.text("ALLOWED_ORIGINS")?
        .unwrap_or_default()
        .split([',', ' '])
        .filter(|one| !one.is_empty())
        .map(origin)
        .collect()
}
