//! Who may call, and as whom.
//!
//! Invariant: a route is closed unless `admit` names it.

use std::sync::Arc;

use actix_web::{
    HttpMessage, HttpRequest, HttpResponse, ResponseError,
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

use super::{
    browsers,
    problem::Problem,
    reading::{accept_language, header, parse_name, trace_parent},
    site::{Shared, Site},
    visitors,
};
use crate::{
    adapters::{
        API_KEY_HEADER, USER_HEADER,
        a2a::{CARD_PATH, PUSH_PATH},
        channels::WEBHOOK_PATH,
        jwt::NotVerified,
        oauth::CALLBACK_PATH,
        oidc::SignInError,
        visitors::TOKEN_PREFIX,
    },
    domain::{
        ids::UserId,
        profile::Profile,
        request::{Input, TurnRequest},
        rules::Identity,
        staff::{OPERATOR, Staff},
    },
};

pub const MCP_PATH: &str = "/mcp";
pub const OPENAI_PATH: &str = "/v1/";
pub const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource";
pub const SESSION_COOKIE: &str = "session";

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

/// The routes of clients that can send a key only as a bearer token.
fn takes_key_as_token(path: &str) -> bool {
    matches!(path, "/metrics" | MCP_PATH) || path.starts_with(OPENAI_PATH)
}

fn unknown(message: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, message)
}

impl From<NotVerified> for Problem {
    fn from(error: NotVerified) -> Self {
        let is_ours = matches!(error, NotVerified::NoKeys);
        Self::new(if is_ours { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::UNAUTHORIZED }, error.to_string())
    }
}

impl From<SignInError> for Problem {
    fn from(error: SignInError) -> Self {
        match error {
            SignInError::Refused(_) => unknown("Sign in again."),
            why => Self::unavailable("Sign-ins cannot be checked now. Try again shortly.", why),
        }
    }
}

impl Site {
    async fn identify(&self, request: &HttpRequest) -> Result<Principal, Problem> {
        let authorization = header(request, "Authorization").and_then(|value| value.split_once(' '));
        let token =
            authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let is_key = |presented: Option<&str>| {
            presented.zip(self.access.api_key.as_ref()).is_some_and(|(one, key)| matches_key(one, key))
        };
        let as_user = |(user, identity): (UserId, Identity)| Principal::User(user, identity.into());
        if let Some((visitors, token)) =
            self.visitors.as_ref().zip(token.filter(|token| token.starts_with(TOKEN_PREFIX)))
        {
            let user = visitors.user_of(token).ok_or(NotVerified::Invalid)?;
            return Ok(as_user((user, Identity::default())));
        }
        match (&self.access.issuer, token, &self.sessions) {
            _ if takes_key_as_token(request.path()) && is_key(token) => Ok(Principal::Trusted),
            (Some(issuer), Some(token), _) => Ok(as_user(issuer.verify(token).await?)),
            _ if !self.access.is_required() || is_key(header(request, API_KEY_HEADER)) => Ok(Principal::Trusted),
            (_, None, Some(sessions)) => {
                let cookie = browsers::cookie(self, request, SESSION_COOKIE);
                let cookie = cookie.filter(|_| !browsers::is_from_elsewhere(self, request));
                Ok(as_user(sessions.identify(&cookie.ok_or_else(|| unknown("Sign in first."))?).await?))
            }
            (None, ..) if self.access.api_key.is_none() => {
                Err(unknown("This agent takes no bearer token. Sign in on its page."))
            }
            (None, ..) if takes_key_as_token(request.path()) && token.is_some() => Err(unknown("The key is wrong.")),
            (None, ..) => Err(unknown("Missing or wrong X-API-Key.")),
            (Some(_), ..) => Err(unknown("A bearer token is required.")),
        }
    }

    async fn admit(&self, request: &HttpRequest) -> Result<(), Problem> {
        if let Some(why) = browsers::objection(self, request).filter(|_| !request.path().starts_with(WEBHOOK_PATH)) {
            return Err(Problem::new(StatusCode::FORBIDDEN, why));
        }
        if is_public(request.path()) {
            return Ok(());
        }
        match self.identify(request).await {
            Ok(principal) => {
                if let Principal::User(user, _) = &principal {
                    visitors::count_request(self, request, user)?;
                }
                request.extensions_mut().insert(principal);
                Ok(())
            }
            Err(problem) if self.sessions.is_some() && problem.status.is_server_error() => Err(problem),
            Err(_) if matches!(request.path(), "/api/info" | visitors::PATH) => Ok(()),
            Err(problem) => Err(problem),
        }
    }
}

/// They are the same for everyone, or have a secret of their own.
fn is_public(path: &str) -> bool {
    matches!(path, "/" | "/staff" | "/health" | "/openapi.json" | "/widget.js" | "/logo" | CALLBACK_PATH)
        || ["/assets/", "/auth/", PUSH_PATH, WEBHOOK_PATH, RESOURCE_PATH].iter().any(|start| path.starts_with(start))
        || path.trim_start_matches("/a2a/v1") == CARD_PATH
}

fn refuse(site: &Site, request: &HttpRequest, problem: &Problem) -> HttpResponse {
    let mut response =
        if request.path().starts_with(OPENAI_PATH) { problem.for_openai() } else { problem.error_response() };
    if request.path() == MCP_PATH && problem.status == StatusCode::UNAUTHORIZED && site.access.issuer.is_some() {
        let challenge = format!("Bearer resource_metadata=\"{}{RESOURCE_PATH}{MCP_PATH}\"", site.base_url(request));
        HeaderValue::try_from(challenge)
            .map(|value| response.headers_mut().insert(header::WWW_AUTHENTICATE, value))
            .ok();
    }
    response
}

pub async fn guard(
    site: Shared,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let mut response = match site.admit(request.request()).await {
        Err(problem) => {
            let refusal = refuse(&site, request.request(), &problem);
            request.into_response(refusal)
        }
        Ok(()) => next.call(request).await?.map_into_boxed_body(),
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

/// What the rules and the model may know of the caller. Nothing else of a token is stored.
pub fn identity(request: &HttpRequest, profile: &Profile) -> Identity {
    match principal(request) {
        Some(Principal::User(_, identity)) => profile.needed_of(Identity::clone(&identity)),
        _ => Identity::default(),
    }
}

/// A turn's request, with what every door reads from the headers.
pub fn turn_request(site: &Site, request: &HttpRequest, input: Input) -> TurnRequest {
    TurnRequest {
        accept_language: accept_language(request),
        identity: identity(request, &site.engine.profile()),
        trace_parent: trace_parent(request),
        ..site.engine.request(input)
    }
}

/// For clients that have their own ways to name a user. On a keyless laptop it is that of `concierge chat` by default.
pub fn client_user(site: &Site, request: &HttpRequest, named: Option<&str>) -> Result<UserId, Problem> {
    match (principal(request), header(request, USER_HEADER).or(named)) {
        (Some(Principal::Trusted), Some(named)) => parse_name("The user", Some(named)),
        (Some(Principal::Trusted), None) if site.access.is_local_only() => parse_name("", Some("me")),
        _ => user(request, None),
    }
}

/// They get no internal names.
pub fn is_guest(site: &Site, request: &HttpRequest) -> bool {
    site.engine.profile().page.is_for_guests && !staff(request).is_operator()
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
