//! What every outgoing HTTP request has in common.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use super::{API_KEY_HEADER, agentbase::Iam};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below the 5 s of common servers, so that a request never meets a connection that is closing.
pub const KEEP_ALIVE: Duration = Duration::from_secs(4);
/// An idle connection keeps its buffers, which a fast reply grows to tens of kilobytes.
const MOST_IDLE_CONNECTIONS: usize = 256;
/// Blanking out anything shorter would garble ordinary words.
const SHORTEST_REDACTED: usize = 8;

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A client for one destination. It follows no redirect, so credentials stay there.
pub fn client_for(url: &Url) -> reqwest::Result<reqwest::Client> {
    let mut client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(MOST_IDLE_CONNECTIONS)
        .pool_idle_timeout(KEEP_ALIVE);
    if is_loopback(url) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    client.build()
}

/// The body, or its first `limit` bytes and a little more.
pub async fn read_body(response: reqwest::Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let (mut body, mut chunks) = (Vec::new(), response.bytes_stream());
    while body.len() <= limit
        && let Some(chunk) = chunks.next().await
    {
        body.extend_from_slice(&chunk?);
    }
    Ok(body)
}

/// The innermost cause, which names no address.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

/// Seconds, or a date.
pub fn retry_after(header: Option<&str>) -> Option<Duration> {
    let header = header?.trim();
    let until = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok();
    let seconds =
        header.parse().ok().or_else(|| Some(until()?.duration_since(jiff::Timestamp::now()).as_secs_f64()))?;
    Duration::try_from_secs_f64(f64::max(seconds, 0.0)).ok()
}

#[derive(Clone, Default)]
pub struct Credentials {
    pub api_key: Option<SecretString>,
    pub bearer: Option<SecretString>,
    pub iam: Option<Arc<Iam>>,
}

/// Credentials as they go into one request.
pub struct Presented {
    api_key: Option<SecretString>,
    pub bearer: Option<SecretString>,
}

impl Credentials {
    pub async fn present(&self) -> Result<Presented, String> {
        let bearer = match &self.iam {
            Some(iam) => Some(iam.token().await?),
            None => self.bearer.clone(),
        };
        Ok(Presented { api_key: self.api_key.clone(), bearer })
    }

    /// After a 401. Says whether another try would present something else.
    pub fn renew(&self, refused: &Presented) -> bool {
        self.iam.as_ref().zip(refused.bearer.as_ref()).map(|(iam, token)| iam.discard(token)).is_some()
    }

    /// Servers like to quote the key that they refuse.
    pub fn redact(&self, text: &str) -> String {
        let token = self.iam.as_ref().and_then(|iam| iam.cached());
        let secrets = [&self.api_key, &self.bearer, &token].into_iter().flatten().map(ExposeSecret::expose_secret);
        let secrets = secrets.filter(|secret: &&str| secret.len() >= SHORTEST_REDACTED);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }
}

impl Presented {
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, String)> {
        let key = self.api_key.iter().map(|key| (API_KEY_HEADER, key.expose_secret().to_owned()));
        key.chain(self.bearer.iter().map(|token| ("Authorization", format!("Bearer {}", token.expose_secret()))))
    }
}
