//! Requests to the Memory API, within its limits.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::{sync::Semaphore, time::sleep};
use url::Url;

use super::iam::Iam;
use crate::adapters::credentials::TokenSource;
use crate::{
    adapters::outbound::{asked_wait, cause, client_for, read_body},
    domain::{retry::backoff, thread::sha256_hex},
    ports::{StoreError, StoreResult},
};

/// The account may have ten, over all its agents, and the service's count lags.
const LISTINGS_AT_ONCE: usize = 6;
const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_REPLY: usize = 256 << 20;
pub const PAGE_SIZE: usize = 100;
/// The service lists nothing beyond offset 5,000.
pub const MOST_PAGES: usize = 50;
const STAND_IN: &str = "sha256-";

#[derive(Clone)]
pub struct MemoryEndpoint {
    pub base_url: Url,
    pub id: String,
    /// Of `user-preferences` and `trip-facts`.
    pub strategies: Option<[String; 2]>,
    pub iam: Arc<Iam>,
}

pub struct Service {
    endpoint: MemoryEndpoint,
    http: reqwest::Client,
    listings: Semaphore,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    /// Doing it twice does no harm.
    Freely,
    /// Only if it provably was not carried out.
    IfRefused,
}

pub struct Call<'a> {
    pub method: Method,
    pub path: &'a [&'a str],
    pub query: &'a [(&'a str, &'a str)],
    pub body: Option<Value>,
    pub repeat: Repeat,
}

/// The service may leave out the zone, which is UTC.
pub fn read_time(stamp: &str) -> Timestamp {
    stamp.parse().or_else(|_| format!("{stamp}Z").parse()).unwrap_or_default()
}

pub fn actor_id(user: &str) -> String {
    fitted(user, 100, "._:@-")
}

pub fn session_id(session: &str) -> String {
    fitted(session, 256, "._:@=-")
}

pub fn is_stand_in(id: &str) -> bool {
    id.starts_with(STAND_IN)
}

/// An id that the service would refuse, or that could be mistaken for a stand-in, gets one.
fn fitted(id: &str, longest: usize, marks: &str) -> String {
    let fits = id.len() <= longest && id.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter));
    if fits && !matches!(id, "." | "..") && !is_stand_in(id) {
        id.to_owned()
    } else {
        format!("{STAND_IN}{}", sha256_hex(id))
    }
}

impl Service {
    pub fn new(endpoint: MemoryEndpoint) -> reqwest::Result<Self> {
        Ok(Self { http: client_for(&endpoint.base_url)?, endpoint, listings: Semaphore::new(LISTINGS_AT_ONCE) })
    }

    pub async fn ping(&self) -> StoreResult<()> {
        let query = [("page", "1"), ("size", "1")];
        let listing = self
            .send(Call { method: Method::GET, path: &["actors"], query: &query, body: None, repeat: Repeat::Freely })
            .await?;
        listing
            .map(drop)
            .ok_or_else(|| StoreError::Unavailable("AgentBase has no such Memory; check AGENTBASE_MEMORY_ID".into()))
    }

    /// Pages count from 1.
    pub async fn page(&self, path: &[&str], page: usize, size: usize) -> StoreResult<Vec<Value>> {
        let query = [("page", &*page.to_string()), ("size", &*size.to_string())];
        let listing =
            self.send(Call { method: Method::GET, path, query: &query, body: None, repeat: Repeat::Freely }).await?;
        Ok(listing
            .and_then(|mut listing| serde_json::from_value(listing.get_mut("listData")?.take()).ok())
            .unwrap_or_default())
    }

    /// One field of every item of a listing.
    pub async fn ids(&self, path: &[&str], field: &str) -> StoreResult<Vec<String>> {
        let mut ids = Vec::new();
        for page in 1..=MOST_PAGES {
            let items = self.page(path, page, PAGE_SIZE).await?;
            ids.extend(items.iter().filter_map(|item| item[field].as_str()).map(str::to_owned));
            if items.len() < PAGE_SIZE {
                break;
            }
        }
        Ok(ids)
    }

    pub async fn delete(&self, path: &[&str]) -> StoreResult<()> {
        self.send(Call { method: Method::DELETE, path, query: &[], body: None, repeat: Repeat::Freely }).await.map(drop)
    }

    /// `None` if there is nothing at that path to read or delete.
    pub async fn send(&self, call: Call<'_>) -> StoreResult<Option<Value>> {
        let (mut attempts, mut may_renew) = (0, true);
        loop {
            let token = self.endpoint.iam.token().await.map_err(|why| StoreError::Unavailable(why.to_string()))?;
            let (problem, may_have_acted, wait) = match self.attempt(&call, token.expose_secret()).await {
                Ok((200..300, _, body)) if body.is_empty() => return Ok(Some(Value::Null)),
                Ok((200..300, _, body)) => match serde_json::from_slice(&body) {
                    Ok(value) => return Ok(Some(value)),
                    Err(_) => ("an unreadable reply".to_owned(), true, None),
                },
                Ok((404, ..)) if call.method != Method::POST => return Ok(None),
                Ok((401, ..)) if std::mem::take(&mut may_renew) => {
                    self.endpoint.iam.discard(&token);
                    continue;
                }
                Ok((status @ (429 | 500..), wait, _)) => (format!("HTTP {status}"), status != 429, wait),
                Ok((status, ..)) => {
                    return Err(StoreError::Unavailable(format!(
                        "AgentBase Memory answered HTTP {status}; check AGENTBASE_MEMORY_ID"
                    )));
                }
                Err(error) => (cause(&error), !error.is_connect(), None),
            };
            attempts += 1;
            let wait = backoff(attempts, wait).filter(|_| call.repeat == Repeat::Freely || !may_have_acted);
            sleep(wait.ok_or_else(|| StoreError::Unavailable(format!("AgentBase Memory: {problem}")))?).await;
        }
    }

    async fn attempt(&self, call: &Call<'_>, token: &str) -> reqwest::Result<(u16, Option<Duration>, Vec<u8>)> {
        let mut url = self.endpoint.base_url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["memories", &self.endpoint.id]).extend(call.path);
        }
        let mut request =
            self.http.request(call.method.clone(), url).query(call.query).bearer_auth(token).timeout(TIMEOUT);
        if let Some(body) = &call.body {
            request = request.json(body);
        }
        let lists_events = call.method == Method::GET && call.path.last() == Some(&"events");
        let _permit = if lists_events { self.listings.acquire().await.ok() } else { None };
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        let wait = asked_wait(&response);
        Ok((response.status().as_u16(), wait, read_body(response, LARGEST_REPLY).await?))
    }
}
