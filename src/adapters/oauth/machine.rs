//! The client credentials grant, for a tool server or an agent.

use async_trait::async_trait;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::{Url, form_urlencoded::byte_serialize};

use super::{
    Registration, TokenCache,
    discovery::{describe, discover},
};
use crate::{
    adapters::{
        credentials::{NoToken, TokenSource},
        outbound::{AUTH_TIMEOUT, LARGEST_AUTH_REPLY, cause, client_for, may_follow, read_body},
    },
    domain::text::one_line,
};

const JWT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

pub struct MachineClient {
    registration: Registration,
    /// The tool server or agent.
    peer: Url,
    is_mcp: bool,
    /// What an agent's card names.
    named: Mutex<Option<Issuer>>,
    cache: TokenCache,
}

#[derive(Clone)]
struct Issuer {
    /// The token endpoint, or else an OpenID configuration.
    url: Url,
    is_configuration: bool,
    name: Option<String>,
    scopes: Vec<String>,
    /// It takes the secret in the form, and not as Basic.
    wants_post: bool,
}

impl Issuer {
    fn at(url: Url) -> Self {
        Self { url, is_configuration: false, name: None, scopes: Vec::new(), wants_post: false }
    }

    fn of(metadata: &Value, scopes: Vec<String>) -> Result<Self, String> {
        let url =
            metadata["token_endpoint"].as_str().and_then(|url| url.parse().ok()).ok_or("no token endpoint is named")?;
        let has = |method: &str| {
            metadata["token_endpoint_auth_methods_supported"]
                .as_array()
                .is_some_and(|all| all.iter().any(|one| one == method))
        };
        let wants_post = has("client_secret_post") && !has("client_secret_basic");
        Ok(Self { name: metadata["issuer"].as_str().map(Into::into), scopes, wants_post, ..Self::at(url) })
    }
}

impl MachineClient {
    pub fn new(registration: Registration, peer: Url, is_mcp: bool) -> Result<Self, &'static str> {
        registration.private_key.as_ref().map(signing_key).transpose()?;
        Ok(Self { registration, peer, is_mcp, named: Mutex::default(), cache: TokenCache::default() })
    }

    pub fn knows_its_issuer(&self) -> bool {
        self.registration.token_url.is_some() || self.named.lock().is_some()
    }

    /// `url` is a token endpoint, or an OpenID configuration.
    pub fn follow_card(&self, url: Url, is_configuration: bool, scopes: Vec<String>) {
        *self.named.lock() = Some(Issuer { is_configuration, scopes, ..Issuer::at(url) });
    }

    async fn issuer(&self) -> Result<Issuer, String> {
        let named = self.named.lock().clone();
        let checked = |issuer: Issuer| match may_follow(&self.peer, &issuer.url) {
            true => Ok(issuer),
            false => Err("it names a token endpoint that is not https, or is on this host; set `token_url`".to_owned()),
        };
        match (self.registration.token_url.clone(), named) {
            (Some(url), named) => {
                Ok(Issuer { scopes: named.map(|named| named.scopes).unwrap_or_default(), ..Issuer::at(url) })
            }
            (None, Some(named)) if named.is_configuration => {
                let Issuer { url, scopes, .. } = checked(named)?;
                let request = client_for(&url).map_err(|error| cause(&error))?.get(url);
                checked(Issuer::of(&exchange(request).await?.1, scopes)?)
            }
            (None, Some(named)) => checked(named),
            (None, None) if self.is_mcp => {
                let (manager, metadata) = discover(&self.peer, None).await.map_err(|error| describe(&error))?;
                let mut scopes = manager.select_initial_scopes(&[]).await;
                scopes.retain(|scope| scope != "offline_access");
                checked(Issuer::of(&json!(metadata), scopes)?)
            }
            (None, None) => Err("its card names no token endpoint for client credentials; set `token_url`".into()),
        }
    }

    async fn fetch(&self) -> Result<Value, String> {
        let issuer = self.issuer().await?;
        let mut answer = self.ask(&issuer, issuer.wants_post).await?;
        // Which of the two ways a client must use is part of its registration, which we cannot read.
        if answer.1["error"] == "invalid_client" && self.registration.client_secret.is_some() {
            answer = self.ask(&issuer, !issuer.wants_post).await?;
        }
        match answer {
            (200..300, grant) => Ok(grant),
            (status, refusal) => {
                let code = one_line(refusal["error"].as_str().unwrap_or_default(), 40);
                Err(format!("the token endpoint answered HTTP {status} {code}; check `oauth`"))
            }
        }
    }

    async fn ask(&self, issuer: &Issuer, in_form: bool) -> Result<(u16, Value), String> {
        let Registration { client_id, client_secret, private_key, scopes, .. } = &self.registration;
        let (id, scopes) =
            (client_id.clone().unwrap_or_default(), if scopes.is_empty() { &issuer.scopes } else { scopes });
        let mut request = client_for(&issuer.url).map_err(|error| cause(&error))?.post(issuer.url.clone());
        let mut form = vec![("grant_type", "client_credentials".to_owned())];
        form.extend((!scopes.is_empty()).then(|| ("scope", scopes.join(" "))));
        form.extend(self.is_mcp.then(|| ("resource", self.peer[..url::Position::AfterPath].to_owned())));
        match (private_key, client_secret.as_ref().map(ExposeSecret::expose_secret)) {
            (Some(key), _) => {
                let assertion = assertion(key, &id, issuer.name.as_deref().unwrap_or(issuer.url.as_str()))?;
                form.extend([("client_assertion_type", JWT_ASSERTION.into()), ("client_assertion", assertion)]);
            }
            (None, Some(secret)) if in_form => form.extend([("client_id", id), ("client_secret", secret.into())]),
            (None, secret) => {
                let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encoded(&id), secret.map(encoded));
            }
        }
        exchange(request.form(&form)).await
    }
}

async fn exchange(request: reqwest::RequestBuilder) -> Result<(u16, Value), String> {
    let unreachable = |error: reqwest::Error| format!("its authorization server cannot be reached ({})", cause(&error));
    let response =
        request.header("Accept", "application/json").timeout(AUTH_TIMEOUT).send().await.map_err(unreachable)?;
    let status = response.status().as_u16();
    let body = read_body(response, LARGEST_AUTH_REPLY).await.map_err(unreachable)?;
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}

fn signing_key(pem: &SecretString) -> Result<(Algorithm, EncodingKey), &'static str> {
    let pem = pem.expose_secret().as_bytes();
    let elliptic = EncodingKey::from_ec_pem(pem).map(|key| (Algorithm::ES256, key));
    let key = elliptic.or_else(|_| EncodingKey::from_rsa_pem(pem).map(|key| (Algorithm::RS256, key)));
    key.map_err(|_| "the private key must be RSA or P-256, in PKCS #8 PEM")
}

/// RFC 7523.
fn assertion(key: &SecretString, client: &str, audience: &str) -> Result<String, String> {
    let ((algorithm, key), now) = (signing_key(key)?, jiff::Timestamp::now().as_second());
    let id = uuid::Uuid::new_v4().to_string();
    let claims = json!({ "iss": client, "sub": client, "aud": audience, "iat": now, "exp": now + 60, "jti": id });
    jsonwebtoken::encode(&Header::new(algorithm), &claims, &key).map_err(|_| "the private key cannot sign".into())
}

#[async_trait]
impl TokenSource for MachineClient {
    async fn token(&self) -> Result<SecretString, NoToken> {
        self.cache.get(self.fetch()).await.map_err(|why| NoToken::Failed(format!("no OAuth token: {why}")))
    }

    fn latest(&self) -> Option<SecretString> {
        self.cache.latest()
    }

    fn discard(&self, refused: &SecretString) {
        self.cache.discard(refused);
    }
}
