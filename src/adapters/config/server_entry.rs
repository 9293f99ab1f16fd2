//! A tool server as it is written, in the agent file or in `mcp_config`.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;
use url::Url;

use super::env::web_url;
use crate::domain::catalog::ToolGate;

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

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct WebUrl(pub Url);

impl TryFrom<String> for WebUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        web_url(&text).map(Self)
    }
}
