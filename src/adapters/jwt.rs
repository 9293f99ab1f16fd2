//! Verifying a JWT against its issuer's published keys.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::signature::{ECDSA_P521_SHA512_FIXED, UnparsedPublicKey};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, crypto, jwk::Jwk};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use crate::{
    adapters::outbound::{cause, client_for, read_body},
    domain::{
        channel::Channel, content::nests_within_limit, ids::UserId, rules::Identity, text::one_line,
        thread::sha256_hex, visitors,
    },
};

/// A withdrawn key works for about this long.
const KEYS_LIFETIME: Duration = Duration::from_secs(300);
/// However many unknown keys are presented.
const LEAST_BETWEEN_FETCHES: Duration = Duration::from_secs(2);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_KEY_SET: usize = 1 << 20;
const HASHED_USER: &str = "sub~";

/// For clocks that differ.
const LEEWAY_SECONDS: f64 = 60.0;
/// Anyone can send tokens, and must not fill the log with them.
const LEAST_BETWEEN_LINES: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
pub enum NotVerified {
    #[error("The bearer token is invalid or has expired.")]
    Invalid,
    #[error("Tokens cannot be checked now. Try again shortly.")]
    NoKeys,
}

/// The claims that name a user and their roles.
#[derive(Clone)]
pub struct ClaimNames {
    pub user: String,
    pub roles: String,
}

/// The variables that gave an issuer's keys, name and audience, for the log.
pub type Variables = [&'static str; 3];

type Keys = Arc<Vec<(Option<String>, Key)>>;

enum Key {
    Common(DecodingKey),
    /// For ES512, which jsonwebtoken lacks.
    P521(Vec<u8>),
}

struct Token<'a> {
    header: Value,
    claims: Value,
    signed: &'a str,
    signature: &'a str,
}

impl Key {
    fn read(key: Value) -> Option<Self> {
        if key["crv"] == "P-521" {
            let coordinate = |name: &str| BASE64_URL_SAFE_NO_PAD.decode(key[name].as_str()?).ok();
            return Some(Self::P521([vec![4], coordinate("x")?, coordinate("y")?].concat()));
        }
        let key = DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key).ok()?).ok()?;
        // A shared secret that is published proves nothing.
        (key.family() != AlgorithmFamily::Hmac).then_some(Self::Common(key))
    }

    fn has_signed(&self, text: &str, signature: &str, algorithm: &str) -> bool {
        match self {
            Self::Common(key) => algorithm.parse().is_ok_and(|algorithm| {
                key.family().algorithms().contains(&algorithm)
                    && crypto::verify(signature, text.as_bytes(), key, algorithm).unwrap_or(false)
            }),
            Self::P521(point) => BASE64_URL_SAFE_NO_PAD.decode(signature).is_ok_and(|signature| {
                algorithm == "ES512"
                    && UnparsedPublicKey::new(&ECDSA_P521_SHA512_FIXED, point)
                        .verify(text.as_bytes(), &signature)
                        .is_ok()
            }),
        }
    }
}

impl<'a> Token<'a> {
    fn read(token: &'a str) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let json = |part| serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        Some(Self {
            header: json(header).filter(|header| header["crit"].is_null())?,
            claims: json(claims)?,
            signed,
            signature,
        })
    }
}

fn quoted(value: &Value) -> String {
    one_line(&value.to_string(), 200)
}

pub struct Issuer {
    keys_url: Url,
    pub name: String,
    audience: String,
    claims: ClaimNames,
    variables: Variables,
    http: reqwest::Client,
    keys: Mutex<Option<(Keys, Instant)>>,
    last_logged: Mutex<Option<Instant>>,
    /// Held during a fetch.
    last_attempt: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Issuer {
    pub fn new(
        keys_url: Url,
        name: &str,
        audience: &str,
        claims: ClaimNames,
        variables: Variables,
    ) -> reqwest::Result<Self> {
        let (name, audience) = (name.to_owned(), audience.to_owned());
        Ok(Self {
            http: client_for(&keys_url)?,
            keys_url,
            name,
            audience,
            claims,
            variables,
            keys: Mutex::default(),
            last_logged: Mutex::default(),
            last_attempt: Default::default(),
        })
    }

    pub async fn verify(&self, token: &str) -> Result<(UserId, Identity), NotVerified> {
        self.identify(&self.claims_of(token).await?)
    }

    fn refuse(&self, why: &str) -> NotVerified {
        let mut last_logged = self.last_logged.lock();
        if last_logged.is_none_or(|at| at.elapsed() >= LEAST_BETWEEN_LINES) {
            *last_logged = Some(Instant::now());
            tracing::warn!("a bearer token was refused: {why}");
        }
        NotVerified::Invalid
    }

    pub async fn claims_of(&self, token: &str) -> Result<Value, NotVerified> {
        let refused = |why: String| self.refuse(&why);
        let Token { header, claims, signed, signature } =
            Token::read(token).ok_or_else(|| refused("it is not a JWT".into()))?;
        let id = header["kid"].as_str().map(str::to_owned);
        let keys = self.keys_for(&id).await.ok_or(NotVerified::NoKeys)?;
        let mut candidates = keys.iter().filter(|(known, _)| id.is_none() || *known == id);
        if !candidates.any(|(_, key)| key.has_signed(signed, signature, header["alg"].as_str().unwrap_or_default())) {
            return Err(refused(format!(
                "no key of {} signed it (kid {}, alg {})",
                self.variables[0],
                quoted(&header["kid"]),
                quoted(&header["alg"])
            )));
        }
        self.check(&claims, jiff::Timestamp::now().as_second() as f64).map_err(refused)?;
        Ok(claims)
    }

    pub fn identify(&self, claims: &Value) -> Result<(UserId, Identity), NotVerified> {
        let user = claims[&self.claims.user].as_str().and_then(user_id);
        let user =
            user.ok_or_else(|| self.refuse(&format!("it has no `{}`; check AUTH_USER_CLAIM", self.claims.user)))?;
        let roles = roles(claims, &self.claims.roles);
        let claims = claims.as_object().filter(|_| nests_within_limit(claims)).cloned().unwrap_or_default();
        Ok((user, Identity { roles, claims }))
    }

    /// The error is for the operator.
    fn check(&self, claims: &Value, now: f64) -> Result<(), String> {
        let is_among = |claim: &Value, allowed: &str| {
            let named = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
            named.iter().any(|name| name == allowed || allowed.split(',').any(|one| name == one.trim()))
        };
        // Google writes its name with the scheme and without.
        let is_google =
            |name: Option<&str>| matches!(name, Some("accounts.google.com" | "https://accounts.google.com"));
        // Cognito's access tokens name the client in place of an audience.
        let audience = if claims["aud"].is_null() && claims["token_use"] == "access" {
            &claims["client_id"]
        } else {
            &claims["aud"]
        };
        match () {
            () if !claims["exp"].as_f64().is_some_and(|end| end + LEEWAY_SECONDS >= now) => {
                Err("it has expired, or has no `exp`".into())
            }
            () if claims
                .get("nbf")
                .is_some_and(|start| !start.as_f64().is_some_and(|start| start - LEEWAY_SECONDS <= now)) =>
            {
                Err("it is not valid yet".into())
            }
            () if !(is_among(&claims["iss"], &self.name)
                || is_google(Some(&self.name)) && is_google(claims["iss"].as_str())) =>
            {
                Err(format!("its issuer {} is not {}", quoted(&claims["iss"]), self.variables[1]))
            }
            () if !is_among(audience, &self.audience) => {
                Err(format!("its audience {} is not {}", quoted(audience), self.variables[2]))
            }
            () => Ok(()),
        }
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
            format!("the signing keys cannot be fetched ({}); check {}", cause(&error.without_url()), self.variables[0])
        })?;
        let listed = serde_json::from_slice::<KeySet>(&body).map(|set| set.keys).unwrap_or_default();
        let read = |key: Value| Some((key["kid"].as_str().map(str::to_owned), Key::read(key)?));
        let keys: Vec<_> = listed.into_iter().filter_map(read).collect();
        let count = Some(keys.len())
            .filter(|count| *count > 0)
            .ok_or_else(|| format!("{} holds no public signing key", self.variables[0]))?;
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

/// A subject outside the alphabet of ids, such as `auth0|5f7c`, or like the ids of another door, is known by its hash.
fn user_id(subject: &str) -> Option<UserId> {
    let is_taken = [HASHED_USER, visitors::PREFIX].iter().any(|prefix| subject.starts_with(prefix))
        || Channel::ALL.iter().any(|channel| channel.own_id(subject).is_some());
    let plain = subject.parse().ok().filter(|_| !is_taken);
    plain
        .or_else(|| format!("{HASHED_USER}{}", &sha256_hex(subject)[..40]).parse().ok().filter(|_| !subject.is_empty()))
}
