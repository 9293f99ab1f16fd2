//! Reading the parts of a request, within limits.

use std::{str::FromStr, time::Duration};

use actix_web::{
    HttpMessage, HttpRequest,
    http::{StatusCode, header::AcceptLanguage},
    web,
};
use futures::StreamExt;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};
use utoipa::IntoParams;
use validator::Validate;

use super::{problem::Problem, site::Site};
use crate::domain::{file::LARGEST_FILE, ids::InvalidName, language::Language};

/// For a request's head, and again for its body.
pub const SLOW_CLIENT: Duration = Duration::from_secs(10);

pub const LONGEST_LIST: usize = 200;
const USUAL_PAGE: i64 = 50;
/// Room for the largest file in base64.
const LARGEST_BODY: usize = LARGEST_FILE * 3 / 2;

/// Each is held in memory several times over.
static LARGE_BODIES: Semaphore = Semaphore::const_new(2);

#[derive(Deserialize, IntoParams)]
pub struct Actor {
    /// The user. Without it, the user header or the token names them.
    pub actor: Option<String>,
}

pub fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request
        .headers()
        .get(name)
        .map(|value| value.to_str().unwrap_or("\u{fffd}").trim())
        .filter(|value| !value.is_empty())
}

pub fn parse_name<T: FromStr<Err = InvalidName>>(what: &str, text: Option<&str>) -> Result<T, Problem> {
    let text = text.ok_or_else(|| Problem::invalid(format!("Missing {what}.")))?;
    text.parse().map_err(|rule| Problem::invalid(format!("{what} {rule}.")))
}

pub fn trace_parent(request: &HttpRequest) -> Option<String> {
    header(request, "traceparent").filter(|parent| parent.len() == 55).map(str::to_owned)
}

/// The first that the engine speaks.
pub fn accept_language(request: &HttpRequest) -> Option<Language> {
    request.get_header::<AcceptLanguage>()?.ranked().iter().find_map(|wish| Language::from_tag(wish.item()?.as_str()))
}

/// For a list: 50 by default, and kept within 1 to 200.
pub fn page_size(asked: Option<i64>) -> usize {
    asked.unwrap_or(USUAL_PAGE).clamp(1, LONGEST_LIST as i64) as usize
}

/// Reads `after`.
pub fn cursor<T: FromStr>(after: &Option<String>) -> Result<Option<T>, Problem> {
    let read =
        |after: &str| after.parse().map_err(|_| Problem::invalid("after must be the `next` of the page before."));
    after.as_deref().map(read).transpose()
}

/// The first `size` items, and the `next` that leads to the rest.
pub fn page_of<T, C>(items: impl IntoIterator<Item = T>, size: usize, cursor: impl Fn(&T) -> C) -> (Vec<T>, Option<C>) {
    let mut items = items.into_iter();
    let page: Vec<_> = items.by_ref().take(size).collect();
    let next = items.next().and(page.last()).map(cursor);
    (page, next)
}

pub async fn bytes(site: &Site, body: web::Payload) -> Result<web::Bytes, Problem> {
    let read = timeout(SLOW_CLIENT, body.to_bytes_limited(site.largest_body)).await;
    read.map_err(|_| too_slow())?
        .map_err(|_| too_large(site))?
        .map_err(|_| Problem::invalid("The body could not be read."))
}

/// A body may be above `MAX_BODY_BYTES` only for the sake of a file.
pub async fn body_with_files(
    site: &Site,
    http: &HttpRequest,
    mut body: web::Payload,
) -> Result<(web::Bytes, Option<SemaphorePermit<'static>>), Problem> {
    let announced = header(http, "Content-Length").and_then(|length| length.parse().ok());
    if announced.is_some_and(|length| length > LARGEST_BODY.max(site.largest_body)) {
        let why = format!(
            "The body is too large: files may take {} MiB of it, and all else {} bytes.",
            LARGEST_FILE >> 20,
            site.largest_body
        );
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why));
    }
    let Some(length) = announced.filter(|length| (site.largest_body + 1..=LARGEST_BODY).contains(length)) else {
        return Ok((bytes(site, body).await?, None));
    };
    let (permit, mut bytes) = (LARGE_BODIES.acquire().await.ok(), Vec::with_capacity(length));
    let receiving = async {
        while let Some(Ok(chunk)) = body.next().await {
            bytes.extend_from_slice(&chunk);
        }
    };
    timeout(6 * SLOW_CLIENT, receiving).await.map_err(|_| too_slow())?;
    let has_file = [&b"\"raw\""[..], b"\"bytes\"", b";base64,"]
        .iter()
        .any(|key| bytes.windows(key.len()).any(|window| window == *key));
    if has_file { Ok((bytes.into(), permit)) } else { Err(too_large(site)) }
}

pub fn too_slow() -> Problem {
    Problem::new(StatusCode::REQUEST_TIMEOUT, "The body did not arrive in time.")
}

pub fn too_large(site: &Site) -> Problem {
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("The body is above {} bytes.", site.largest_body))
}

/// Whatever the content type: `curl -d` calls JSON a form.
pub async fn json<T: DeserializeOwned + Validate>(site: &Site, body: web::Payload) -> Result<T, Problem> {
    let bytes = bytes(site, body).await?;
    let object: serde_json::Map<_, _> = serde_json::from_slice(&bytes)
        .map_err(|error| Problem::invalid(format!("The body must be a JSON object: {error}")))?;
    let value: T = serde_json::from_value(object.into())
        .map_err(|error| Problem::invalid(format!("The body has a wrong field: {error}")))?;
    value.validate().map_err(|faults| Problem::invalid(faults.to_string()))?;
    Ok(value)
}
