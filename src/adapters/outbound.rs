//! What every outgoing HTTP request has in common.

use std::time::Duration;

use futures::StreamExt;
use url::{Host, Url};

pub const USER_AGENT: &str = concat!("concierge/", env!("CARGO_PKG_VERSION"));
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below the 5 s of common servers, so that a request never meets a connection that is closing.
pub const KEEP_ALIVE: Duration = Duration::from_secs(4);
/// An idle connection keeps its buffers, which a fast reply grows to tens of kilobytes.
const MOST_IDLE_CONNECTIONS: usize = 256;

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// It may be sent credentials, or be trusted for them.
pub fn is_guarded(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

/// A client for one destination. It follows no redirect, so credentials stay there.
pub fn client_for(url: &Url) -> reqwest::Result<reqwest::Client> {
    let mut client = reqwest::Client::builder()
        .user_agent(USER_AGENT)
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

/// The wait that `response` asks for.
pub fn asked_wait(response: &reqwest::Response) -> Option<Duration> {
    retry_after(response.headers().get("Retry-After").and_then(|value| value.to_str().ok()))
}

/// Seconds, or a date.
pub fn retry_after(header: Option<&str>) -> Option<Duration> {
    let header = header?.trim();
    let until = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok();
    let seconds =
        header.parse().ok().or_else(|| Some(until()?.duration_since(jiff::Timestamp::now()).as_secs_f64()))?;
    Duration::try_from_secs_f64(f64::max(seconds, 0.0)).ok()
}
