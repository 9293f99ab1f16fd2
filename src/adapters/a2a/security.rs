//! How an agent's card wants its callers to prove who they are.

use serde_json::Value;

use super::read::{field, items, text};
use crate::adapters::USER_HEADER;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Security {
    /// Where the API key goes: `header`, `query` or `cookie`, and under which name.
    pub key: Option<(String, String)>,
    pub takes_bearer: bool,
    pub token_url: Option<String>,
    pub openid_url: Option<String>,
    pub scopes: Vec<String>,
}

/// 1.0 wraps each scheme in a field that names its type.
pub fn read(card: &Value) -> Security {
    let mut security = Security::default();
    for (name, scheme) in field(card, "securitySchemes").as_object().into_iter().flatten() {
        let of = |wrapper: &str, kind: &str| {
            Some(field(scheme, wrapper)).filter(|own| own.is_object()).or((scheme["type"] == kind).then_some(scheme))
        };
        if let Some(key) = of("apiKeySecurityScheme", "apiKey").filter(|_| security.key.is_none()) {
            let place = text(key, "location").or(text(key, "in")).unwrap_or("header").to_lowercase();
            security.key = text(key, "name")
                .filter(|name| !name.eq_ignore_ascii_case(USER_HEADER))
                .map(|name| (place, name.to_owned()));
        }
        let http = of("httpAuthSecurityScheme", "http").and_then(|http| text(http, "scheme"));
        security.takes_bearer |= http.is_some_and(|http| http.eq_ignore_ascii_case("bearer"));
        let flow = of("oauth2SecurityScheme", "oauth2").map(|oauth| field(&oauth["flows"], "clientCredentials"));
        let token_url = flow.and_then(|flow| text(flow, "tokenUrl"));
        let openid_url =
            of("openIdConnectSecurityScheme", "openIdConnect").and_then(|openid| text(openid, "openIdConnectUrl"));
        if token_url.or(openid_url).is_some() && security.token_url.is_none() {
            (security.token_url, security.openid_url) = (token_url.map(Into::into), openid_url.map(Into::into));
            let old = items(card, "security").map(|wanted| &wanted[name]);
            let new = items(card, "securityRequirements").map(|wanted| &wanted["schemes"][name]["list"]);
            let scopes = old.chain(new).find_map(Value::as_array).into_iter().flatten();
            security.scopes = scopes.filter_map(Value::as_str).map(Into::into).collect();
        }
    }
    security
}
