//! Finding the authorization server of an MCP server.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};
use url::Url;

use crate::{
    adapters::outbound::{AUTH_TIMEOUT, cause, client_for, may_follow, whole_reply},
    domain::text::one_line,
};

/// Our own HTTP rules for rmcp's requests: its proxy settings, `User-Agent` and no redirects.
struct Outbound(Url);

impl OAuthHttpClient for Outbound {
    fn execute(&self, operation: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(operation.request)?;
            if !may_follow(&self.0, request.url()) {
                return Err("the server names an address that is not https, or is on this host".into());
            }
            *request.timeout_mut() = Some(AUTH_TIMEOUT);
            let response = client_for(request.url())?.execute(request).await.map_err(|error| cause(&error))?;
            Ok(whole_reply(response).await?)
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
