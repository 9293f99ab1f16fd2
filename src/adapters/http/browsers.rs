//! What a browser tells of the page that sent a request, and the cookies that we give it.

use actix_cors::Cors;
use actix_web::{
    HttpRequest,
    cookie::{Cookie, SameSite, time::Duration},
};
use url::Url;

use super::{reading::header, site::Site};
use crate::adapters::outbound::is_loopback;

/// It allows no cookies, so those pages must bring a token.
pub fn cors(origins: &[String]) -> Cors {
    let open = Cors::default().allow_any_method().allow_any_header().expose_any_header().max_age(600);
    origins.iter().fold(open, |cors, origin| cors.allowed_origin(origin))
}

/// Why a page may not send this, if it may not.
pub fn objection(site: &Site, request: &HttpRequest) -> Option<&'static str> {
    let (host, origin) = (header(request, "Host").unwrap_or("localhost"), header(request, "Origin"));
    let is_listed = origin.is_some_and(|origin| site.access.origins.iter().any(|listed| listed == origin));
    // Another site's page could otherwise reach a keyless server through the user's browser.
    let is_foreign = || {
        !Url::parse(&format!("http://{host}")).is_ok_and(|url| is_loopback(&url))
            || !is_listed && request.headers().contains_key("Origin") && origin != Some(&format!("http://{host}"))
    };
    // A login proxy adds the user's token to whatever their browser sends, another site's form included.
    let is_forged =
        !request.method().is_safe() && matches!(header(request, "Sec-Fetch-Site"), Some("cross-site" | "same-site"));
    let is_unlisted = origin.is_some() && !site.access.origins.is_empty() && is_from_elsewhere(site, request);
    match () {
        () if site.access.is_local_only() && is_foreign() => {
            Some("This server has no authentication, so it answers only under its loopback address.")
        }
        () if !is_listed && (is_forged || is_unlisted) => Some("Another site's page may not send this request."),
        () => None,
    }
}

pub fn is_from_elsewhere(site: &Site, request: &HttpRequest) -> bool {
    let is_own = |origin: &str| {
        Url::parse(&site.base_url(request)).is_ok_and(|own| own.origin().ascii_serialization() == origin)
    };
    match header(request, "Sec-Fetch-Site") {
        Some(relation) => !matches!(relation, "same-origin" | "none"),
        None => header(request, "Origin").is_some_and(|origin| !is_own(origin)),
    }
}

/// Several agents may share a host. The prefix keeps a sibling domain from setting ours.
fn cookie_name(site: &Site, request: &HttpRequest, purpose: &str) -> String {
    let prefix = if site.base_url(request).starts_with("https:") { "__Host-" } else { "" };
    format!("{prefix}concierge.{}.{purpose}", site.engine.profile().name)
}

/// With no `seconds`, it removes the one that the browser has.
pub fn new_cookie(site: &Site, request: &HttpRequest, purpose: &str, value: String, seconds: u64) -> Cookie<'static> {
    let name = cookie_name(site, request, purpose);
    let cookie = Cookie::build(name.clone(), value).path("/").http_only(true).same_site(SameSite::Lax);
    cookie.secure(name.starts_with("__Host-")).max_age(Duration::seconds(seconds.cast_signed())).finish()
}

/// One by one, since another program on the host may have set one that cannot be read.
pub fn cookie(site: &Site, request: &HttpRequest, purpose: &str) -> Option<String> {
    let name = cookie_name(site, request, purpose);
    let pairs = request.headers().get_all("Cookie").flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut cookies = pairs.filter_map(|pair| Cookie::parse(str::from_utf8(pair).ok()?).ok());
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}
