//! Where a browser gets its identity: by signing in, or as a visitor.

use actix_web::{HttpRequest, HttpResponse, get, http::StatusCode, post, web};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;
use utoipa::ToSchema;

use super::{
    access::{self, Principal, SESSION_COOKIE},
    browsers::{self, new_cookie},
    plain_page::plain_page,
    problem::Problem,
    site::{Shared, Site},
    visitors,
};
use crate::{
    adapters::{
        oidc::{Attempt, LONGEST_SESSION, Sessions, SignInError},
        visitors::Visitors,
    },
    domain::{text::one_line, thread::sha256_hex, visitors::is_visitor},
};

const SIGNED_OUT_COOKIE: &str = "signed-out";
const ATTEMPT_SECONDS: u64 = 15 * 60;
/// It goes into a cookie.
const LONGEST_PLACE: usize = 1_000;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((login, callback, logout, visit));
}

#[derive(Deserialize)]
struct Login {
    /// The page to come back to, under the agent's own address.
    #[serde(default)]
    next: String,
}

#[derive(Deserialize)]
struct Callback {
    #[serde(default)]
    state: String,
    code: Option<String>,
    error: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Visitor {
    user: String,
    /// A bearer token, good for 30 days.
    token: String,
}

fn sessions(site: &Site) -> Result<&Sessions, Problem> {
    site.sessions.as_deref().ok_or_else(|| Problem::not_found("route"))
}

/// Whatever `path` holds, the address is ours.
fn own(site: &Site, http: &HttpRequest, path: &str) -> Result<Url, Problem> {
    let home: Url =
        format!("{}/", site.base_url(http)).parse().map_err(|_| Problem::invalid("The Host header is not valid."))?;
    Ok(home
        .join(path.trim_start_matches('/'))
        .ok()
        .filter(|url| url.as_str().starts_with(home.as_str()))
        .unwrap_or(home))
}

/// Each tab has its own.
fn attempt_cookie(state: &str) -> String {
    format!("attempt-{}", &sha256_hex(state)[..12])
}

fn failed(error: &SignInError, back_to: &Url) -> HttpResponse {
    tracing::warn!("a sign-in failed: {error}");
    let (status, advice) = match error {
        SignInError::Refused(_) => (StatusCode::FORBIDDEN, "The sign-in was declined, or took too long."),
        SignInError::Unavailable(_) | SignInError::WrongClient => {
            (StatusCode::BAD_GATEWAY, "It failed, and the cause is in the agent's log.")
        }
    };
    plain_page(status, "Not signed in", advice, Some(back_to.as_str()))
}

#[get("/auth/login")]
async fn login(site: Shared, http: HttpRequest, query: web::Query<Login>) -> Result<HttpResponse, Problem> {
    let next = if query.next.len() <= LONGEST_PLACE { query.next.as_str() } else { "" };
    // The provider's own session may outlive a sign-out, and would let the next person in as the last.
    begin(&site, &http, next, browsers::cookie(&site, &http, SIGNED_OUT_COOKIE).is_some()).await
}

async fn begin(site: &Site, http: &HttpRequest, next: &str, must_log_in: bool) -> Result<HttpResponse, Problem> {
    Ok(match sessions(site)?.provider.begin(own(site, http, "auth/callback")?, must_log_in).await {
        Err(error) => failed(&error, &own(site, http, next)?),
        Ok((link, attempt)) => {
            let kept = BASE64_URL_SAFE_NO_PAD.encode(json!((&attempt, next)).to_string());
            let cookie = new_cookie(site, http, &attempt_cookie(&attempt.state), kept, ATTEMPT_SECONDS);
            HttpResponse::SeeOther().insert_header(("Location", link.as_str())).cookie(cookie).finish()
        }
    })
}

#[get("/auth/callback")]
async fn callback(site: Shared, http: HttpRequest, query: web::Query<Callback>) -> Result<HttpResponse, Problem> {
    let Callback { state, code, error } = query.0;
    let kept = browsers::cookie(&site, &http, &attempt_cookie(&state))
        .and_then(|kept| BASE64_URL_SAFE_NO_PAD.decode(kept).ok());
    let kept = kept.and_then(|kept| serde_json::from_slice::<(Attempt, String)>(&kept).ok());
    let (attempt, place) = kept.filter(|(attempt, _)| attempt.state == state).unzip();
    let (sessions, next) = (sessions(&site)?, own(&site, &http, place.as_deref().unwrap_or_default())?);
    let Some(attempt) = attempt else {
        let advice = "This browser did not begin the sign-in, or it took too long.";
        return Ok(plain_page(StatusCode::BAD_REQUEST, "Not signed in", advice, Some(next.as_str())));
    };
    let opened = match code {
        Some(code) => sessions.open(own(&site, &http, "auth/callback")?, attempt, code).await,
        None => Err(SignInError::Refused(one_line(&error.unwrap_or_default(), 200))),
    };
    Ok(match opened {
        Err(error) => failed(&error, &next),
        Ok(None) => begin(&site, &http, &place.unwrap_or_default(), false).await?,
        Ok(Some(value)) => HttpResponse::SeeOther()
            .insert_header(("Location", next.as_str()))
            .cookie(new_cookie(&site, &http, &attempt_cookie(&state), String::new(), 0))
            .cookie(new_cookie(&site, &http, SIGNED_OUT_COOKIE, String::new(), 0))
            .cookie(new_cookie(&site, &http, SESSION_COOKIE, value, LONGEST_SESSION.as_secs()))
            .finish(),
    })
}

/// Its `url` is where the browser ends the provider's own session, or null.
#[post("/auth/logout")]
async fn logout(site: Shared, http: HttpRequest) -> Result<HttpResponse, Problem> {
    if browsers::is_from_elsewhere(&site, &http) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "Another site's page may not send this request."));
    }
    let cookie = browsers::cookie(&site, &http, SESSION_COOKIE).unwrap_or_default();
    let url = match sessions(&site)?.close(&cookie, own(&site, &http, "")?.as_str()).await {
        Err(SignInError::Refused(_)) => None,
        closed => closed?,
    };
    Ok(HttpResponse::Ok()
        .cookie(new_cookie(&site, &http, SIGNED_OUT_COOKIE, "1".into(), LONGEST_SESSION.as_secs()))
        .cookie(new_cookie(&site, &http, SESSION_COOKIE, String::new(), 0))
        .json(json!({ "url": url })))
}

/// Gives an anonymous visitor an identity. With their token, it gives a fresh one for the same user.
#[utoipa::path(security(()), responses((status = 200, description = "The identity", body = Visitor)))]
#[post("/api/visitors")]
async fn visit(site: Shared, http: HttpRequest) -> Result<web::Json<Visitor>, Problem> {
    let off =
        || Problem::new(StatusCode::NOT_FOUND, "This agent takes no visitors. Its [page] needs `visitors = true`.");
    let all = site.visitors.as_ref().ok_or_else(off)?;
    let user = match access::principal(&http) {
        Some(Principal::User(user, _)) if is_visitor(&user) => user,
        _ => visitors::count_arrival(&site, &http).map(|()| Visitors::new_user())?,
    };
    let token =
        all.token_for(&user).ok_or_else(|| Problem::unavailable("Try again shortly.", "a token cannot be sealed"))?;
    Ok(web::Json(Visitor { user: user.to_string(), token }))
}
