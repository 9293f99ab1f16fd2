//! The rate limits on anonymous visitors.

use actix_web::{HttpRequest, http::StatusCode};

use super::{forwarded, problem::Problem, site::Site};
use crate::domain::{ids::UserId, visitors::is_visitor};

pub const PATH: &str = "/api/visitors";

fn address(request: &HttpRequest) -> UserId {
    let lines = request.headers().get_all("X-Forwarded-For").filter_map(|line| line.to_str().ok());
    forwarded::client(request.peer_addr().map(|peer| peer.ip()), lines)
}

fn too_fast(wait: std::time::Duration) -> Problem {
    let mut problem =
        Problem::new(StatusCode::TOO_MANY_REQUESTS, "Too many requests from visitors. Try again shortly.");
    problem.wait_seconds = wait.as_secs() + 1;
    problem
}

pub fn count_arrival(site: &Site, request: &HttpRequest) -> Result<(), Problem> {
    let Some(visitors) = &site.visitors else { return Ok(()) };
    visitors.rates.lock().arrive(&address(request), site.engine.now()).map_err(too_fast)
}

/// Whatever a visitor sends that may store something. The chat routes count their messages, and no decision.
pub fn count_request(site: &Site, request: &HttpRequest, user: &UserId) -> Result<(), Problem> {
    let path = request.match_info().as_str();
    let is_free =
        matches!(path, "/api/render" | "/invocations" | "/api/chat/stream" | PATH) || path.starts_with("/api/turns/");
    if request.method().is_safe() || is_free { Ok(()) } else { count(site, request, user) }
}

pub fn count(site: &Site, request: &HttpRequest, user: &UserId) -> Result<(), Problem> {
    let Some(visitors) = site.visitors.as_ref().filter(|_| is_visitor(user)) else { return Ok(()) };
    let length = request.headers().get("Content-Length").and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    let is_upload =
        request.match_info().as_str() == "/api/files" || length.is_some_and(|length| length > site.largest_body);
    visitors.rates.lock().ask(user, &address(request), is_upload, site.engine.now()).map_err(too_fast)
}
