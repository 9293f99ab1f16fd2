//! GreenNode's IAM token: fetched once for all callers, and kept until shortly before it expires.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use url::Url;

use crate::{
    adapters::outbound::{cause, client_for, read_body},
    domain::retry::backoff,
};

const TIMEOUT: Duration = Duration::from_secs(30);
const ASSUMED_LIFETIME: f64 = 1_500.0;
const LARGEST_REPLY: usize = 64 << 10;

pub struct Iam {
    url: Url,
    client_id: String,
    client_secret: SecretString,
    http: reqwest::Client,
    token: Mutex<Option<(SecretString, Instant)>>,
    /// Held during a fetch. It keeps the last failure, for those who waited on it.
    fetching: tokio::sync::Mutex<Option<(Instant, String)>>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: SecretString,
    expires_in: Option<f64>,
}

impl Iam {
    pub fn new(url: Url, client_id: String, client_secret: SecretString) -> reqwest::Result<Self> {
        Ok(Self {
            http: client_for(&url)?,
            url,
            client_id,
            client_secret,
            token: Mutex::default(),
            fetching: Default::default(),
        })
    }

    /// The error is for the operator.
    pub async fn token(&self) -> Result<SecretString, String> {
        if let Some(token) = self.cached() {
            return Ok(token);
        }
        let asked_at = Instant::now();
        let mut last_failure = self.fetching.lock().await;
        match (self.cached(), &*last_failure) {
            (Some(token), _) => Ok(token),
            (None, Some((at, failure))) if *at > asked_at => Err(failure.clone()),
            (None, _) => {
                self.fetch().await.inspect_err(|failure| *last_failure = Some((Instant::now(), failure.clone())))
            }
        }
    }

    pub fn cached(&self) -> Option<SecretString> {
        self.token.lock().clone().filter(|(_, until)| Instant::now() < *until).map(|(token, _)| token)
    }

    /// Has no effect if another caller has renewed the token already.
    pub fn discard(&self, refused: &SecretString) {
        self.token.lock().take_if(|(token, _)| token.expose_secret() == refused.expose_secret());
    }

    async fn fetch(&self) -> Result<SecretString, String> {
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
        let Grant { access_token, expires_in } =
            serde_json::from_slice(&body).map_err(|_| "GreenNode IAM sent no token")?;
        let by_claim = claims(&access_token)["exp"]
            .as_f64()
            .map(|expiry| expiry - jiff::Timestamp::now().as_duration().as_secs_f64());
        let lifetime = expires_in.or(by_claim).unwrap_or(ASSUMED_LIFETIME).clamp(0.0, 86_400.0);
        let usable = Duration::from_secs_f64((0.9 * lifetime - 60.0).max(lifetime / 2.0));
        *self.token.lock() = Some((access_token.clone(), Instant::now() + usable));
        Ok(access_token)
    }

    /// Who the gateway's policies take this process to be.
    pub async fn identity(&self) -> Result<Value, String> {
        let claims = claims(&self.token().await?);
        let claim = |name: &str| claims.get(name).cloned().unwrap_or_else(|| "".into());
        Ok(
            json!({ "client_id": self.client_id, "token_sub": claim("sub"), "azp": claim("azp"), "authAccountId": claim("authAccountId") }),
        )
    }
}

/// Unverified: the token is our own.
fn claims(token: &SecretString) -> Value {
    let payload = token.expose_secret().split('.').nth(1).unwrap_or_default().trim_end_matches('=');
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).unwrap_or_default()).unwrap_or_default()
}
