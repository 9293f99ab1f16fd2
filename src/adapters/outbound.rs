//! What every outgoing HTTP request has in common.

use std::time::Duration;

use futures::StreamExt;
use url::{Host, Url};

pub const USER_AGENT: &str = concat!("concierge/", env!("CARGO_PKG_VERSION"));
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a request to an authorization server.
pub const AUTH_TIMEOUT: Duration = Duration::from_secs(15);
pub const LARGEST_AUTH_REPLY: usize = 1 << 20;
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

/// A server names where we go next, so it is held to what we would take from the operator.
pub fn may_follow(from: &Url, to: &Url) -> bool {
    let is_link_local = match to.host() {
        Some(Host::Ipv4(address)) => address.is_link_local() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => {
            address.is_unicast_link_local() || address.to_ipv4().is_some() && !address.is_loopback()
        }
        _ => false,
    };
    is_guarded(to) && !is_link_local && (is_loopback(from) || !is_loopback(to))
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

/// An authorization server's reply, in the form that OAuth libraries take.
pub async fn whole_reply(response: reqwest::Response) -> reqwest::Result<http::Response<Vec<u8>>> {
    let mut reply = http::Response::new(Vec::new());
    (*reply.status_mut(), *reply.headers_mut()) = (response.status(), response.headers().clone());
    *reply.body_mut() = read_body(response, LARGEST_AUTH_REPLY).await?;
    Ok(reply)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_send_us_to_plain_http_or_to_this_host() {
        for (from, to, may) in [
            ("https://mcp.example", "https://sso.example/token", true),
            ("http://127.0.0.1:1", "http://localhost:2/token", true),
            ("https://mcp.example", "http://sso.example/token", false),
            ("https://mcp.example", "https://localhost/token", false),
            ("https://mcp.example", "https://[::ffff:127.0.0.1]/token", false),
            ("http://127.0.0.1:1", "https://169.254.1.1/token", false),
        ] {
            assert_eq!(may_follow(&from.parse().unwrap(), &to.parse().unwrap()), may, "{to}");
        }
    }
}
