//! Finding the authorization server of an MCP server.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};
use url::{Host, Url};

use crate::{
    adapters::outbound::{cause, client_for, is_guarded, is_loopback, read_body},
    domain::text::one_line,
};

pub const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(15);
pub const LARGEST_REPLY: usize = 1 << 20;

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

/// Our own HTTP rules for rmcp's requests: its proxy settings, `User-Agent` and no redirects.
struct Outbound(Url);

impl OAuthHttpClient for Outbound {
    fn execute(&self, operation: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(operation.request)?;
            if !may_follow(&self.0, request.url()) {
                return Err("the server names an address that is not https, or is on this host".into());
            }
            *request.timeout_mut() = Some(TIMEOUT);
            let response = client_for(request.url())?.execute(request).await.map_err(|error| cause(&error))?;
            let mut reply = http::Response::new(Vec::new());
            (*reply.status_mut(), *reply.headers_mut()) = (response.status(), response.headers().clone());
            *reply.body_mut() = read_body(response, LARGEST_REPLY).await?;
            Ok(reply)
        })
    }
}

/// `challenge` is the `WWW-Authenticate` header of a refusal.
pub async fn discover(
    server: &Url,
    challenge: Option<&str>,
) -> Result<(AuthorizationManager, AuthorizationMetadata), AuthError> {
    let mut server = server.clone();
    // It may hold a key, and the resource's name goes into the user's link.
    server.set_query(None);
    let mut manager =
        AuthorizationManager::new_with_oauth_http_client(server.clone(), Arc::new(Outbound(server))).await?;
    // Servers of the first revision publish none.
    manager.set_allow_missing_issuer(true);
    let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
    manager.set_metadata(metadata.clone());
    Ok((manager, metadata))
}

/// For the operator.
pub fn describe(error: &AuthError) -> String {
    let deepest = std::error::Error::source(error).map(|source| format!(": {}", cause(source)));
    one_line(&format!("{error}{}", deepest.unwrap_or_default()), 400)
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
