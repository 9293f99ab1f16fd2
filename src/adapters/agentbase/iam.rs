//! GreenNode's IAM token.

use std::time::Duration;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::time::sleep;
use url::Url;

use crate::{
    adapters::{
        credentials::{NoToken, TokenSource},
        oauth::{TokenCache, claims},
        outbound::{cause, client_for, read_body},
    },
    domain::retry::backoff,
};

const TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 64 << 10;

pub struct Iam {
    url: Url,
    client_id: String,
    client_secret: SecretString,
    http: reqwest::Client,
    cache: TokenCache,
}

impl Iam {
    pub fn new(url: Url, client_id: String, client_secret: SecretString) -> reqwest::Result<Self> {
        Ok(Self { http: client_for(&url)?, url, client_id, client_secret, cache: TokenCache::default() })
    }

    async fn fetch(&self) -> Result<Value, String> {
        let unreachable = |error: reqwest::Error| {
            format!("GreenNode IAM cannot be reached ({}); check GREENNODE_IAM_URL", cause(&error))
        };
        let mut attempts = 0;
        let response = loop {
            let request =
                self.http.post(self.url.clone()).basic_auth(&self.client_id, Some(self.client_secret.expose_secret()));
            let response = request
                .form(&[("grant_type", "client_credentials")])
                .timeout(TIMEOUT)
                .send()
                .await
                .map_err(unreachable)?;
            attempts += 1;
            match (response.status().as_u16(), backoff(attempts, None)) {
                (200..300, _) => break response,
                (429 | 500.., Some(wait)) => sleep(wait).await,
                (status @ (429 | 500..), None) => return Err(format!("GreenNode IAM answered HTTP {status}")),
                (status, _) => {
                    return Err(format!(
                        "GreenNode IAM answered HTTP {status}; check GREENNODE_CLIENT_ID and GREENNODE_CLIENT_SECRET"
                    ));
                }
            }
        };
        let body = read_body(response, LARGEST_REPLY).await.map_err(unreachable)?;
        let grant = serde_json::from_slice::<Value>(&body).ok().filter(|grant| grant["access_token"].is_string());
        grant.ok_or_else(|| "GreenNode IAM sent no token".into())
    }

    /// Who the gateway's policies take this process to be.
    pub async fn identity(&self) -> Result<Value, String> {
        let claims = claims(&self.cache.get(self.fetch()).await?);
        let claim = |name: &str| claims.get(name).cloned().unwrap_or_else(|| "".into());
        Ok(
            json!({ "client_id": self.client_id, "token_sub": claim("sub"), "azp": claim("azp"), "authAccountId": claim("authAccountId") }),
        )
    }
}

#[async_trait]
impl TokenSource for Iam {
    async fn token(&self) -> Result<SecretString, NoToken> {
        self.cache.get(self.fetch()).await.map_err(NoToken::Failed)
    }

    fn latest(&self) -> Option<SecretString> {
        self.cache.latest()
    }

    fn discard(&self, refused: &SecretString) {
        self.cache.discard(refused);
    }
}
