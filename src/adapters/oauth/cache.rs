//! A token that is fetched once for all callers, and kept until shortly before it expires.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::Instant;

const ASSUMED_LIFETIME: f64 = 1_500.0;

#[derive(Default)]
pub struct TokenCache {
    token: Mutex<Option<(SecretString, Instant)>>,
    /// Held during a fetch. It keeps the last failure, for those who waited on it.
    fetching: tokio::sync::Mutex<Option<(Instant, String)>>,
}

impl TokenCache {
    /// `fetch` gives a token endpoint's JSON reply, or an error for the operator.
    pub async fn get(&self, fetch: impl Future<Output = Result<Value, String>>) -> Result<SecretString, String> {
        if let Some(token) = self.usable() {
            return Ok(token);
        }
        let asked_at = Instant::now();
        let mut last_failure = self.fetching.lock().await;
        match (self.usable(), &*last_failure) {
            (Some(token), _) => Ok(token),
            (None, Some((at, failure))) if *at > asked_at => Err(failure.clone()),
            (None, _) => (fetch.await.and_then(|grant| self.keep(&grant)))
                .inspect_err(|failure| *last_failure = Some((Instant::now(), failure.clone()))),
        }
    }

    pub fn latest(&self) -> Option<SecretString> {
        self.token.lock().clone().map(|(token, _)| token)
    }

    pub fn discard(&self, refused: &SecretString) {
        if let Some((_, until)) =
            self.token.lock().as_mut().filter(|(token, _)| token.expose_secret() == refused.expose_secret())
        {
            *until = Instant::now();
        }
    }

    fn usable(&self) -> Option<SecretString> {
        self.token.lock().clone().filter(|(_, until)| Instant::now() < *until).map(|(token, _)| token)
    }

    fn keep(&self, grant: &Value) -> Result<SecretString, String> {
        let token = SecretString::from(grant["access_token"].as_str().ok_or("the token endpoint sent no token")?);
        let by_claim =
            claims(&token)["exp"].as_f64().map(|expiry| expiry - jiff::Timestamp::now().as_duration().as_secs_f64());
        let lifetime = grant["expires_in"].as_f64().or(by_claim).unwrap_or(ASSUMED_LIFETIME).clamp(0.0, 86_400.0);
        let usable = Duration::from_secs_f64((0.9 * lifetime - 60.0).max(lifetime / 2.0));
        *self.token.lock() = Some((token.clone(), Instant::now() + usable));
        Ok(token)
    }
}

/// Unverified: the token is our own.
pub fn claims(token: &SecretString) -> Value {
    let payload = token.expose_secret().split('.').nth(1).unwrap_or_default().trim_end_matches('=');
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).unwrap_or_default()).unwrap_or_default()
}
