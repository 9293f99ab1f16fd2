//! Where a model is, and which API it speaks.

use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum Api {
    #[default]
    #[serde(rename = "openai")]
    Chat,
    #[serde(rename = "openai-responses")]
    Responses,
    #[serde(rename = "anthropic")]
    Messages,
}

#[derive(Clone)]
pub struct ModelEndpoint {
    pub api: Api,
    pub base_url: Url,
    pub api_key: Option<SecretString>,
    pub model: String,
    /// The longest silence.
    pub timeout: Duration,
    /// Advice names variables. These are the keys of an agent file that stand for some of them.
    pub settings: Vec<(&'static str, &'static str)>,
}

impl ModelEndpoint {
    /// Whose reasoning it is. One gateway can serve many makers' models.
    pub fn provider(&self) -> String {
        let (name, port) = (self.base_url.host_str(), self.base_url.port_or_known_default());
        let host = format!("{}:{}", name.unwrap_or_default(), port.unwrap_or_default());
        match self.api {
            Api::Chat => format!("{host}/{}", self.model),
            api => format!("{host}/{}/{api:?}", self.model),
        }
    }
}
