//! Sessions in the store, so that any replica knows them and a sign-out or an erasure holds on all.
//!
//! Invariant: a session is encrypted with a key that only its cookie holds.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use jiff::Timestamp;
use oauth2::CsrfToken;
use parking_lot::Mutex;
use url::Url;

use super::provider::{Attempt, Grant, Provider, SignInError};
use crate::{
    adapters::seal::Seal,
    domain::{ids::UserId, rules::Identity, thread::sha256_hex},
    ports::Vault,
};

pub const LONGEST_SESSION: Duration = Duration::from_hours(30 * 24);

pub struct Sessions {
    pub provider: Arc<Provider>,
    vault: Arc<dyn Vault>,
    renewing: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

/// What a cookie leads to.
struct Session {
    user: UserId,
    name: String,
    seal: Seal,
}

fn ended() -> SignInError {
    SignInError::Refused("the session has ended".into())
}

impl Session {
    fn of(cookie: &str) -> Result<Self, SignInError> {
        let (user, secret) = cookie.rsplit_once('.').ok_or_else(ended)?;
        // The seal's key is the hash of the secret alone, so the name must be another.
        let name = format!("session/{}", sha256_hex(&format!("name of {secret}")));
        Ok(Self { user: user.parse().map_err(|_| ended())?, name, seal: Seal::new(&secret.into()) })
    }

    fn close(&self, grant: &Grant, end: Timestamp) -> Result<Vec<u8>, SignInError> {
        self.seal.close(&self.user, &(grant, end)).ok_or(SignInError::Unavailable("it cannot be encrypted".into()))
    }
}

impl Sessions {
    pub fn new(provider: Arc<Provider>, vault: Arc<dyn Vault>) -> Self {
        Self { provider, vault, renewing: Mutex::default() }
    }

    /// Gives the cookie's value, or `None` if the sign-in must be begun once more.
    pub async fn open(&self, callback: Url, attempt: Attempt, code: String) -> Result<Option<String>, SignInError> {
        let Some(grant) = self.provider.finish(callback, attempt, code).await? else { return Ok(None) };
        let (user, _) = self.provider.identify(&grant).await?;
        let cookie = format!("{user}.{}", CsrfToken::new_random_len(32).secret());
        let (session, end) = (Session::of(&cookie)?, Timestamp::now() + LONGEST_SESSION);
        self.vault.put_until(&user, &session.name, session.close(&grant, end)?, end).await?;
        Ok(Some(cookie))
    }

    async fn load(&self, session: &Session) -> Result<(Grant, Timestamp), SignInError> {
        let sealed = self.vault.get(&session.user, &session.name).await?;
        let opened = sealed.and_then(|sealed| session.seal.open::<(Grant, Timestamp)>(&session.user, sealed));
        opened.filter(|(_, end)| Timestamp::now() < *end).ok_or_else(ended)
    }

    pub async fn identify(self: &Arc<Self>, cookie: &str) -> Result<(UserId, Identity), SignInError> {
        let session = Session::of(cookie)?;
        let (mut grant, _) = self.load(&session).await?;
        if grant.good_until <= Timestamp::now() {
            // In a task of its own, so that a browser that leaves cannot lose the new refresh token.
            let renewal = tokio::spawn(self.clone().renew(session));
            grant = renewal.await.map_err(|_| SignInError::Unavailable("the renewal broke off".into()))??;
        }
        self.provider.identify(&grant).await
    }

    /// One at a time on all replicas, since a refresh token that is used twice is taken for stolen.
    async fn renew(self: Arc<Self>, session: Session) -> Result<Grant, SignInError> {
        let turn = self.turn_to_renew(&session);
        let _alone = (turn.lock().await, self.vault.lock(&session.user, &session.name).await?);
        let (grant, end) = self.load(&session).await?;
        if grant.good_until > Timestamp::now() {
            return Ok(grant);
        }
        let renewed = self.provider.renew(grant).await;
        match &renewed {
            Ok(grant) => self.vault.replace(&session.user, &session.name, session.close(grant, end)?).await?,
            Err(SignInError::Refused(_)) => self.vault.remove(&session.user, &session.name).await?,
            Err(SignInError::Unavailable(_) | SignInError::WrongClient) => {}
        }
        renewed
    }

    fn turn_to_renew(&self, session: &Session) -> Arc<tokio::sync::Mutex<()>> {
        let mut all = self.renewing.lock();
        all.retain(|_, turn| turn.strong_count() > 0);
        let turn = all.get(&session.name).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(session.name.clone(), Arc::downgrade(&turn));
        turn
    }

    /// Gives the provider's page for signing out there too.
    pub async fn close(&self, cookie: &str, back_to: &str) -> Result<Option<Url>, SignInError> {
        let session = Session::of(cookie)?;
        let (grant, _) = self.load(&session).await?;
        self.vault.remove(&session.user, &session.name).await?;
        Ok(self.provider.sign_out_page(&grant, back_to).await)
    }
}
