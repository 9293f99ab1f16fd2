//! Who may call, and as whom.
//!
//! Invariant: a route is closed unless `is_public` names it.

use std::sync::Arc;

use actix_web::{
    HttpMessage, HttpRequest, ResponseError,
    body::{BoxBody, MessageBody},
    dev::{ServiceRequest, ServiceResponse},
    http::{
        StatusCode,
        header::{self, HeaderName, HeaderValue},
    },
    middleware::Next,
};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::Url;

use super::{
    problem::Problem,
    reading::{header, parse_name},
    site::{Access, Shared},
};
use crate::{
    adapters::{
        API_KEY_HEADER, USER_HEADER,
        a2a::{CARD_PATH, PUSH_PATH},
        oauth::CALLBACK_PATH,
        outbound::is_loopback,
    },
    domain::{
        ids::UserId,
        profile::Profile,
        rules::Identity,
        staff::{OPERATOR, Staff},
    },
};

#[derive(Clone)]
pub enum Principal {
    /// May name any user.
    Trusted,
    User(UserId, Arc<Identity>),
}

/// In a time that tells nothing about the key, its length included.
pub fn matches_key(presented: &str, key: &SecretString) -> bool {
    Sha256::digest(presented).ct_eq(&Sha256::digest(key.expose_secret())).into()
}

impl Access {
    async fn identify(&self, request: &HttpRequest) -> Result<Principal, Problem> {
        let authorization = header(request, "Authorization").and_then(|value| value.split_once(' '));
        let token =
            authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let refuse = |message| Err(Problem::new(StatusCode::UNAUTHORIZED, message));
        match (&self.issuer, token, &self.api_key) {
            // Prometheus sends its credentials this way.
            (_, Some(token), Some(key)) if request.path() == "/metrics" && matches_key(token, key) => {
                Ok(Principal::Trusted)
            }
            (Some(issuer), Some(token), _) => {
                issuer.verify(token).await.map(|(user, identity)| Principal::User(user, identity.into()))
            }
            (None, _, None) => Ok(Principal::Trusted),
            (_, _, Some(key))
                if header(request, API_KEY_HEADER).is_some_and(|presented| matches_key(presented, key)) =>
            {
                Ok(Principal::Trusted)
            }
            (None, ..) => refuse("Missing or wrong X-API-Key."),
            (Some(_), ..) => refuse("A bearer token is required."),
        }
    }
}

fn is_public(path: &str) -> bool {
    matches!(path, "/" | "/staff" | "/health" | "/api/info" | "/openapi.json" | CALLBACK_PATH)
        || path.starts_with("/assets/")
        || path.starts_with(PUSH_PATH)
        || path.trim_start_matches("/a2a/v1") == CARD_PATH
}

/// Another site's page could otherwise reach a keyless server through the user's browser.
fn is_foreign(request: &HttpRequest) -> bool {
    let host = header(request, "Host").unwrap_or("localhost");
    let is_local = Url::parse(&format!("http://{host}")).is_ok_and(|url| is_loopback(&url));
    let origin = request.headers().get(header::ORIGIN);
    !is_local || origin.is_some_and(|origin| origin.as_bytes().strip_prefix(b"http://") != Some(host.as_bytes()))
}

/// A login proxy adds the user's token to whatever their browser sends, another site's form included.
fn is_forged(request: &HttpRequest) -> bool {
    !request.method().is_safe() && matches!(header(request, "Sec-Fetch-Site"), Some("cross-site" | "same-site"))
}

pub async fn guard(
    site: Shared,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let refusal = if site.access.is_local_only() && is_foreign(request.request()) {
        Some(Problem::new(
            StatusCode::FORBIDDEN,
            "This server has no authentication, so it answers only under its loopback address.",
        ))
    } else if is_forged(request.request()) {
        Some(Problem::new(StatusCode::FORBIDDEN, "Another site's page may not send this request."))
    } else {
        let principal = site.access.identify(request.request()).await;
        principal
            .map(|principal| request.extensions_mut().insert(principal))
            .err()
            .filter(|_| !is_public(request.path()))
    };
    let mut response = match refusal {
        Some(problem) => request.into_response(problem.error_response()),
        None => next.call(request).await?.map_into_boxed_body(),
    };
    if response.status().as_u16() >= 400 {
        site.metrics.count_refusal(&site.engine.profile().name, response.status().as_u16());
    }
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no"));
    if !headers.contains_key(header::CACHE_CONTROL) {
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    Ok(response)
}

/// `None` for a stranger on a public route.
pub fn principal(request: &HttpRequest) -> Option<Principal> {
    request.extensions().get().cloned()
}

/// The user that a request is for. `named` is the `actor` in its path or query.
pub fn user(request: &HttpRequest, named: Option<&str>) -> Result<UserId, Problem> {
    match (principal(request), named) {
        (Some(Principal::User(user, _)), named) if named.is_none_or(|named| named == &*user) => Ok(user),
        (Some(Principal::Trusted), Some(named)) => parse_name("actor", Some(named)),
        (Some(Principal::Trusted), None) => parse_name(USER_HEADER, header(request, USER_HEADER)),
        _ => Err(Problem::new(StatusCode::FORBIDDEN, "Your token is for another user.")),
    }
}

/// What the rules may know of the caller. With no rules, nothing of a token is stored.
pub fn identity(request: &HttpRequest, profile: &Profile) -> Identity {
    match principal(request) {
        Some(Principal::User(_, identity)) if !profile.rules.is_empty() => Identity::clone(&identity),
        _ => Identity::default(),
    }
}

pub fn operator(request: &HttpRequest, refusal: &str) -> Result<(), Problem> {
    staff(request).is_operator().then_some(()).ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, refusal))
}

/// The caller as a member of staff. The holder of the key may give their name in the user header.
pub fn staff(request: &HttpRequest) -> Staff {
    match principal(request) {
        Some(Principal::User(user, identity)) => Staff { name: user.to_string(), roles: identity.roles.clone() },
        Some(Principal::Trusted) => {
            let name = user(request, None).map_or(OPERATOR.into(), |user| user.to_string());
            Staff { name, roles: vec![OPERATOR.into()] }
        }
        None => Staff { name: String::new(), roles: Vec::new() },
    }
}
