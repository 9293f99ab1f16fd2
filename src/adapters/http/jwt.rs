//! Verifying a JWT against its issuer's published keys.

use std::{sync::Arc, time::Duration};

use actix_web::http::StatusCode;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, decode, decode_header, jwk::Jwk};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use super::problem::Problem;
use crate::{
    adapters::outbound::{cause, client_for, read_body},
    domain::{content::nests_within_limit, ids::UserId, rules::Identity, thread::sha256_hex},
};

/// A withdrawn key works for about this long.
const KEYS_LIFETIME: Duration = Duration::from_secs(300);
/// However many unknown keys are presented.
const LEAST_BETWEEN_FETCHES: Duration = Duration::from_secs(2);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_KEY_SET: usize = 1 << 20;
const HASHED_USER: &str = "sub~";

type Keys = Arc<Vec<(Option<String>, DecodingKey)>>;

pub struct Issuer {
    keys_url: Url,
    name: String,
    audience: String,
    user_claim: String,
    roles_claim: String,
    http: reqwest::Client,
    keys: Mutex<Option<(Keys, Instant)>>,
    /// Held during a fetch.
    last_attempt: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Issuer {
    /// `claims` names those of the user and of their roles.
    pub fn new(keys_url: Url, name: &str, audience: &str, claims: [&str; 2]) -> reqwest::Result<Self> {
        let (name, audience, [user_claim, roles_claim]) =
            (name.to_owned(), audience.to_owned(), claims.map(str::to_owned));
        Ok(Self {
            http: client_for(&keys_url)?,
            keys_url,
            name,
            audience,
            user_claim,
            roles_claim,
            keys: Mutex::default(),
            last_attempt: Default::default(),
        })
    }

    pub(super) async fn verify(&self, token: &str) -> Result<(UserId, Identity), Problem> {
        let refused = || Problem::new(StatusCode::UNAUTHORIZED, "The bearer token is invalid or has expired.");
        let header = decode_header(token).map_err(|_| refused())?;
        let keys = self.keys_for(&header.kid).await;
        let keys = keys.ok_or_else(|| {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, "Tokens cannot be checked now. Try again shortly.")
        })?;
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[&self.name]);
        rules.set_audience(&[&self.audience]);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.validate_nbf = true;
        let mut candidates = keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        let claims =
            candidates.find_map(|(_, key)| decode::<Value>(token, key, &rules).ok()).ok_or_else(refused)?.claims;
        let user = claims[&self.user_claim].as_str().and_then(user_id).ok_or_else(refused)?;
        let roles = roles(&claims, &self.roles_claim);
        let claims = claims.as_object().filter(|_| nests_within_limit(&claims)).cloned().unwrap_or_default();
        Ok((user, Identity { roles, claims }))
    }

    async fn keys_for(&self, id: &Option<String>) -> Option<Keys> {
        let known = self.keys.lock().clone();
        let turn_to_fetch = match known.filter(|(keys, _)| id.is_none() || keys.iter().any(|(known, _)| known == id)) {
            Some((keys, fetched_at)) if fetched_at.elapsed() < KEYS_LIFETIME => return Some(keys),
            // One caller refreshes, and the others go on with what is known.
            Some(_) => self.last_attempt.try_lock().ok(),
            None => Some(self.last_attempt.lock().await),
        };
        if let Some(mut last_attempt) =
            turn_to_fetch.filter(|last| last.is_none_or(|at| at.elapsed() >= LEAST_BETWEEN_FETCHES))
        {
            if let Err(problem) = self.fetch_keys().await {
                tracing::warn!("{problem}");
            }
            *last_attempt = Some(Instant::now());
        }
        self.keys.lock().as_ref().map(|(keys, _)| keys.clone())
    }

    /// Returns how many keys there are. The error is for the operator.
    pub async fn fetch_keys(&self) -> Result<usize, String> {
        let fetching = async {
            let response = self.http.get(self.keys_url.clone()).timeout(FETCH_TIMEOUT).send().await?;
            read_body(response.error_for_status()?, LARGEST_KEY_SET).await
        };
        let body = fetching.await.map_err(|error| {
            format!("the signing keys cannot be fetched ({}); check AUTH_JWKS_URL", cause(&error.without_url()))
        })?;
        let listed = serde_json::from_slice::<KeySet>(&body).map(|set| set.keys).unwrap_or_default();
        let read = |key| {
            serde_json::from_value::<Jwk>(key)
                .ok()
                .and_then(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)))
        };
        // A shared secret that is published proves nothing.
        let keys: Vec<_> =
            listed.into_iter().filter_map(read).filter(|(_, key)| key.family() != AlgorithmFamily::Hmac).collect();
        let count = Some(keys.len()).filter(|count| *count > 0).ok_or("AUTH_JWKS_URL holds no public signing key")?;
        *self.keys.lock() = Some((Arc::new(keys), Instant::now()));
        Ok(count)
    }
}

/// `path` may itself hold dots, as a claim that is named by a URL does.
fn roles(claims: &Value, path: &str) -> Vec<String> {
    match claims.get(path).unwrap_or_else(|| path.split('.').fold(claims, |value, name| &value[name])) {
        Value::Array(items) => items.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        Value::String(role) => vec![role.clone()],
        _ => Vec::new(),
    }
}

/// A subject outside the alphabet of ids, such as `auth0|5f7c`, is known by its hash.
fn user_id(subject: &str) -> Option<UserId> {
    let plain = subject.parse().ok().filter(|_| !subject.starts_with(HASHED_USER));
    plain
        .or_else(|| format!("{HASHED_USER}{}", &sha256_hex(subject)[..40]).parse().ok().filter(|_| !subject.is_empty()))
}
