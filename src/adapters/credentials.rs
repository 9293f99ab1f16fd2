//! What we present to an agent or a tool server, and keep out of all that it says.

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};

use super::API_KEY_HEADER;

/// Blanking out anything shorter would garble ordinary words.
const SHORTEST_REDACTED: usize = 8;

#[derive(Debug, Clone, thiserror::Error)]
pub enum NoToken {
    #[error("the user has not signed in")]
    SignedOut,
    /// The text is for the operator.
    #[error("{0}")]
    Failed(String),
}

/// A bearer token that expires.
#[async_trait]
pub trait TokenSource: Send + Sync {
    async fn token(&self) -> Result<SecretString, NoToken>;
    /// The last one that was given out.
    fn latest(&self) -> Option<SecretString>;
    /// It was refused. This has no effect if another caller has renewed it already.
    fn discard(&self, refused: &SecretString);
}

#[derive(Clone, Default)]
pub struct Credentials {
    pub api_key: Option<SecretString>,
    pub bearer: Option<SecretString>,
    pub source: Option<Arc<dyn TokenSource>>,
    pub headers: Vec<(String, SecretString)>,
    /// Those that it gets in another way, such as its environment or its URL.
    pub secrets: Vec<SecretString>,
    /// Values that are probably not secret, such as a folder. Results may need them; errors do not.
    pub settings: Vec<SecretString>,
}

/// Credentials as they go into one request.
pub struct Presented {
    pub headers: Vec<(String, String)>,
    bearer: Option<SecretString>,
}

impl Credentials {
    pub async fn present(&self) -> Result<Presented, NoToken> {
        let bearer = match &self.source {
            Some(source) => Some(source.token().await?),
            None => self.bearer.clone(),
        };
        let own = self.headers.iter().map(|(name, value)| (name.clone(), value.expose_secret().to_owned()));
        let key = self.api_key.iter().map(|key| (API_KEY_HEADER.into(), key.expose_secret().to_owned()));
        let token = bearer.iter().map(|token| ("Authorization".into(), format!("Bearer {}", token.expose_secret())));
        Ok(Presented { headers: own.chain(key).chain(token).collect(), bearer })
    }

    /// After a 401. Says whether another try would present something else.
    pub fn renew(&self, refused: &Presented) -> bool {
        self.source.as_ref().zip(refused.bearer.as_ref()).map(|(source, token)| source.discard(token)).is_some()
    }

    /// Servers like to quote the key that they refuse.
    pub fn redact(&self, text: &str) -> String {
        let token = self.source.as_ref().and_then(|source| source.latest());
        blank_out(text, [&self.api_key, &self.bearer, &token].into_iter().flatten().chain(&self.secrets))
    }

    pub fn redact_error(&self, text: &str) -> String {
        blank_out(&self.redact(text), &self.settings)
    }
}

fn blank_out<'a>(text: &str, secrets: impl IntoIterator<Item = &'a SecretString>) -> String {
    let secrets = secrets.into_iter().map(ExposeSecret::expose_secret);
    let secrets = secrets.filter(|secret: &&str| secret.len() >= SHORTEST_REDACTED);
    secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
}
