//! The rate limits on anonymous visitors.

use std::net::{IpAddr, SocketAddr};

use actix_web::{HttpRequest, http::StatusCode};

use super::{problem::Problem, site::Site};
use crate::domain::{ids::UserId, visitors::is_visitor};

pub const PATH: &str = "/api/visitors";

fn is_near(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_carrier_range = address.to_bits() >> 22 == 0x6440_0000 >> 22;
            address.is_loopback() || address.is_private() || address.is_link_local() || is_carrier_range
        }
        IpAddr::V6(address) => address.is_loopback() || address.is_unique_local(),
    }
}

/// The last hop outside our own network. What stands before it in the header, anyone can write.
fn address(request: &HttpRequest) -> UserId {
    let read = |hop: &str| hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|with_port| with_port.ip())).ok();
    let lines = request.headers().get_all("X-Forwarded-For").filter_map(|line| line.to_str().ok());
    let forwarded: Vec<_> = lines.flat_map(|line| line.split(',')).map(|hop| read(hop.trim())).collect();
    let peer = request.peer_addr().map(|peer| peer.ip());
    let mut hops = [peer].into_iter().chain(forwarded.into_iter().rev()).map_while(|hop| hop);
    let name = match hops.find(|hop| !is_near(*hop)).map(|hop| hop.to_canonical()) {
        // One subscriber has a whole /64.
        Some(IpAddr::V6(address)) => format!("{:x}", address.to_bits() >> 64),
        Some(address) => address.to_string(),
        None => "near".into(),
    };
    name.parse().expect("it is letters, digits and dots")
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
