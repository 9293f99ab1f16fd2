//! A user's own account at a tool server: the link that they sign in through, and the tokens that come of it.
//!
//! Invariant: a token is read only under its own user, and only for the address that it was issued for.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore,
    InMemoryStateStore, OAuthClientConfig, StateStore, StoredAuthorizationState, StoredCredentials,
    WWWAuthenticateParams,
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use url::Url;

use super::{
    Registration,
    discovery::{describe, discover},
};
use crate::{
    adapters::{
        credentials::{NoToken, TokenSource},
        outbound::{is_loopback, may_follow},
        seal::Seal,
    },
    domain::{ids::UserId, thread::sha256_hex},
    ports::{StoreError, Vault},
};

pub const CALLBACK_PATH: &str = "/oauth/callback";
const LINK_SECONDS: i64 = 15 * 60;
/// A token is renewed this long before it expires, or half way if it lives less.
const MARGIN_SECONDS: u64 = 30;

/// What the sign-ins of one agent share.
pub struct SignIns {
    pub vault: Arc<dyn Vault>,
    pub seal: Seal,
    pub callback: Url,
    pub agent: String,
}

/// Those at one tool server.
pub struct UserClient {
    pub all: Arc<SignIns>,
    pub server: String,
    pub url: Url,
    pub registration: Registration,
}

/// What the authorization server sends the browser back with.
#[derive(Clone, Deserialize)]
pub struct Callback {
    pub state: String,
    pub code: Option<String>,
    pub iss: Option<String>,
}

/// Where a grant comes from, and who we are there.
#[derive(Clone, Serialize, Deserialize)]
struct Origin {
    server: Url,
    challenge: Option<String>,
    metadata: AuthorizationMetadata,
    client_id: String,
    client_secret: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    origin: Origin,
    link: String,
    state: StoredAuthorizationState,
}

#[derive(Serialize, Deserialize)]
struct Grant {
    origin: Origin,
    tokens: StoredCredentials,
}

impl From<StoreError> for NoToken {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<AuthError> for NoToken {
    fn from(error: AuthError) -> Self {
        Self::Failed(describe(&error))
    }
}

impl Attempt {
    fn age(&self) -> i64 {
        Timestamp::now().as_second() - self.state.created_at.cast_signed()
    }
}

impl Grant {
    /// With whether it is about to expire.
    fn access_token(&self) -> (SecretString, bool) {
        let (reply, now) = (json!(self.tokens.token_response), Timestamp::now().as_second().cast_unsigned());
        let lifetime = reply["expires_in"].as_u64().zip(self.tokens.token_received_at);
        let is_stale = lifetime
            .is_some_and(|(seconds, since)| now + MARGIN_SECONDS.min(seconds / 2) >= since.saturating_add(seconds));
        (reply["access_token"].as_str().unwrap_or_default().into(), is_stale)
    }
}

impl SignIns {
    async fn load<T: DeserializeOwned>(&self, user: &UserId, name: &str) -> Result<Option<T>, NoToken> {
        Ok(self.vault.get(user, name).await?.and_then(|sealed| self.open(user, name, sealed)))
    }

    fn open<T: DeserializeOwned>(&self, user: &UserId, name: &str, sealed: Vec<u8>) -> Option<T> {
        let opened = self.seal.open(&format!("{}/{user}/{name}", self.agent), sealed);
        if opened.is_none() {
            tracing::warn!("a user must sign in again: their token was stored under another SECRETS_KEY");
        }
        opened
    }

    fn close(&self, user: &UserId, name: &str, value: &impl Serialize) -> Result<Vec<u8>, NoToken> {
        let sealed = self.seal.close(&format!("{}/{user}/{name}", self.agent), value);
        sealed.ok_or_else(|| NoToken::Failed("a token cannot be encrypted".into()))
    }

    /// Set up as when the link was made, whatever the server says now. Its tokens go into the store beside it.
    async fn manager(&self, origin: &Origin) -> Result<(AuthorizationManager, InMemoryCredentialStore), AuthError> {
        let (mut manager, _) = discover(&origin.server, origin.challenge.as_deref()).await?;
        let (mut client, store) =
            (OAuthClientConfig::new(&origin.client_id, self.callback.as_str()), InMemoryCredentialStore::new());
        client.client_secret.clone_from(&origin.client_secret);
        manager.set_metadata(origin.metadata.clone());
        manager.set_credential_store(store.clone());
        manager.configure_client(client)?;
        Ok((manager, store))
    }

    /// Gives the user and the server. `SignedOut` if the link is unknown, used, old or was turned down.
    pub async fn finish(&self, Callback { state, code, iss }: Callback) -> Result<(UserId, String), NoToken> {
        let (user, name, sealed) = self.vault.take(&sha256_hex(&state)).await?.ok_or(NoToken::SignedOut)?;
        let attempt = self.open::<Attempt>(&user, &name, sealed).filter(|attempt| attempt.age() <= LINK_SECONDS);
        let (attempt, code) = attempt.zip(code).ok_or(NoToken::SignedOut)?;
        let ((mut manager, store), states) = (self.manager(&attempt.origin).await?, InMemoryStateStore::new());
        states.save(&state, attempt.state).await?;
        manager.set_state_store(states);
        manager.exchange_code_for_token_with_issuer(&code, &state, iss.as_deref()).await?;
        let grant = Grant { origin: attempt.origin, tokens: store.load().await?.ok_or(NoToken::SignedOut)? };
        let server = name.trim_start_matches("link/").to_owned();
        let name = format!("grant/{server}");
        self.vault.put(&user, &name, self.close(&user, &name, &grant)?, None).await?;
        Ok((user, server))
    }
}

impl UserClient {
    fn name(&self, kind: &str) -> String {
        format!("{kind}/{}", self.server)
    }

    async fn grant(&self, user: &UserId) -> Result<Option<Grant>, NoToken> {
        Ok(self.all.load::<Grant>(user, &self.name("grant")).await?.filter(|grant| grant.origin.server == self.url))
    }

    /// It changes with each sign-in and renewal. `None` if they have not signed in.
    pub async fn signed_in_as(&self, user: &UserId) -> Result<Option<String>, NoToken> {
        Ok(self.grant(user).await?.map(|grant| sha256_hex(grant.access_token().0.expose_secret())))
    }

    /// `None` if `challenge` wants more rights, but none that they have not granted already.
    pub async fn link(&self, user: &UserId, challenge: Option<&str>) -> Result<Option<String>, NoToken> {
        let (all, name) = (&self.all, self.name("link"));
        let wanted = challenge.map(|challenge| WWWAuthenticateParams::parse(challenge, &self.url));
        let grant = self.grant(user).await?;
        let granted = grant.as_ref().map(|grant| grant.tokens.granted_scopes.clone()).unwrap_or_default();
        let needed = wanted.iter().filter_map(|wanted| wanted.scope.as_deref()).flat_map(str::split_whitespace);
        let lacking: Vec<_> = needed.map(str::to_owned).filter(|scope| !granted.contains(scope)).collect();
        let wants_more = wanted.is_some_and(|wanted| wanted.is_insufficient_scope());
        if wants_more && lacking.is_empty() {
            return Ok(None);
        }
        let is_good = |attempt: &Attempt| {
            attempt.age() < LINK_SECONDS / 3
                && attempt.origin.server == self.url
                && attempt.origin.challenge.as_deref() == challenge
        };
        if let Some(attempt) = all.load(user, &name).await?.filter(is_good) {
            return Ok(Some(attempt.link));
        }

        let (mut manager, metadata) = discover(&self.url, challenge).await?;
        let mut scopes = manager.select_initial_scopes(&[]).await;
        if !self.registration.scopes.is_empty() {
            // Without it there is no refresh token.
            let lasting = metadata.scopes_supported.iter().flatten().filter(|scope| *scope == "offline_access");
            scopes = self.registration.scopes.iter().chain(lasting).cloned().collect();
        }
        let more = granted.into_iter().chain(lacking).filter(|_| wants_more);
        let scopes: indexmap::IndexSet<_> = scopes.into_iter().chain(more).collect();
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let mut client =
            OAuthClientConfig::new(self.registration.client_id.clone().unwrap_or_default(), all.callback.as_str())
                .with_application_type(if is_loopback(&all.callback) { "native" } else { "web" });
        client.client_secret = self.registration.client_secret.as_ref().map(|secret| secret.expose_secret().into());
        manager.configure_client(client.clone())?;
        if self.registration.client_id.is_none() {
            client = manager.register_client(&all.agent, all.callback.as_str(), &scopes).await?;
        }
        let states = InMemoryStateStore::new();
        manager.set_state_store(states.clone());
        let link =
            Url::parse(&manager.get_authorization_url(&scopes).await?).ok().filter(|link| may_follow(&self.url, link));
        let mut link = link.ok_or_else(|| NoToken::Failed("its sign-in page is not https".into()))?;
        // OpenID Connect gives a refresh token only with this.
        if scopes.contains(&"offline_access") {
            link.query_pairs_mut().append_pair("prompt", "consent");
        }
        let handle = link.query_pairs().find(|(name, _)| name == "state").unwrap_or_default().1.into_owned();
        let state = states.load(&handle).await?.ok_or(NoToken::SignedOut)?;
        let OAuthClientConfig { client_id, client_secret, .. } = client;
        let origin = Origin {
            server: self.url.clone(),
            challenge: challenge.map(Into::into),
            metadata,
            client_id,
            client_secret,
        };
        let attempt = Attempt { origin, link: link.into(), state };
        all.vault.put(user, &name, all.close(user, &name, &attempt)?, Some(sha256_hex(&handle))).await?;
        Ok(Some(attempt.link))
    }

    /// One at a time on all replicas, since a refresh token that is used twice is taken for stolen.
    async fn renew(&self, user: &UserId, old: &SecretString) -> Result<SecretString, NoToken> {
        let (all, name) = (&self.all, self.name("grant"));
        let _alone = all.vault.lock(user, &name).await?;
        let mut grant = self.grant(user).await?.ok_or(NoToken::SignedOut)?;
        if grant.access_token().0.expose_secret() == old.expose_secret() {
            let (manager, store) = all.manager(&grant.origin).await?;
            store.save(grant.tokens).await?;
            match manager.refresh_token().await {
                Ok(_) => grant.tokens = store.load().await?.ok_or(NoToken::SignedOut)?,
                Err(error) if is_final(&error) => {
                    all.vault.remove(user, &name).await?;
                    return Err(NoToken::SignedOut);
                }
                Err(error) => return Err(error.into()),
            }
            all.vault.replace(user, &name, all.close(user, &name, &grant)?).await?;
        }
        Ok(grant.access_token().0)
    }
}

/// Only a new sign-in helps: there is no refresh token, or it or our registration is gone.
fn is_final(error: &AuthError) -> bool {
    matches!(error, AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_))
        || error.to_string().contains("invalid_client")
}

/// It is read from the store for each request, so that an erasure holds at once on every replica.
pub struct UserToken {
    client: Arc<UserClient>,
    user: UserId,
    /// With whether the server has refused it.
    latest: Mutex<Option<(SecretString, bool)>>,
    renewing: Arc<tokio::sync::Mutex<()>>,
}

impl UserToken {
    pub fn new(client: Arc<UserClient>, user: UserId) -> Self {
        Self { client, user, latest: Mutex::default(), renewing: Arc::default() }
    }
}

#[async_trait]
impl TokenSource for UserToken {
    async fn token(&self) -> Result<SecretString, NoToken> {
        let (mut token, is_stale) = self.client.grant(&self.user).await?.ok_or(NoToken::SignedOut)?.access_token();
        let latest = self.latest.lock().clone();
        if is_stale
            || latest.is_some_and(|(latest, refused)| refused && latest.expose_secret() == token.expose_secret())
        {
            let (client, user, renewing) = (self.client.clone(), self.user.clone(), self.renewing.clone());
            // In a task of its own, so that a caller who gives up cannot lose the new refresh token.
            let renewal = tokio::spawn(async move {
                let _alone = renewing.lock().await;
                client.renew(&user, &token).await
            });
            token = renewal.await.map_err(|_| NoToken::Failed("the renewal broke off".into()))??;
        }
        *self.latest.lock() = Some((token.clone(), false));
        Ok(token)
    }

    fn latest(&self) -> Option<SecretString> {
        self.latest.lock().clone().map(|(token, _)| token)
    }

    fn discard(&self, refused: &SecretString) {
        *self.latest.lock() = Some((refused.clone(), true));
    }
}
