//! Listing and reading what users said.

use actix_web::{HttpRequest, get, web};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    access::{self, Principal},
    cursors::SessionCursor,
    frames::Frame,
    problem::Problem,
    reading::{LONGEST_LIST, cursor, page_of, page_size, parse_name},
    site::Shared,
};
use crate::{
    adapters::wire::{self, Decision},
    app::{Engine, StoreResult, Update},
    domain::{
        ids::{ConversationKey, UserId},
        record::{SessionRecord, TurnRecord},
        text::is_found,
    },
};

const READS_AT_ONCE: usize = 4;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((actors, sessions, history, turns));
}

#[derive(Serialize, ToSchema)]
struct Actors {
    actors: Vec<ActorSessions>,
    /// Absent on the last page, as the samples have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ActorSessions {
    actor_id: String,
    sessions: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Sessions {
    actor: String,
    sessions: Vec<Session>,
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Session {
    id: String,
    title: String,
    updated_at: String,
}

#[derive(Serialize, ToSchema)]
struct History {
    actor: String,
    session: String,
    events: Vec<Said>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Said {
    role: &'static str,
    message: String,
    created_at: String,
}

#[derive(Serialize, ToSchema)]
struct Turns {
    turns: Vec<Turn>,
}

#[derive(Serialize, ToSchema)]
pub struct Turn {
    request_id: String,
    number: u64,
    /// What began it, if its user did not: `review`, `recheck`, `reminder` or `result`.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
    message: Option<String>,
    #[schema(required = false, value_type = Vec<Object>)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<wire::File>,
    #[schema(value_type = Vec<Object>)]
    decisions: Vec<Decision>,
    state: &'static str,
    created_at: String,
    events: Vec<Frame>,
}

#[derive(Deserialize, IntoParams)]
struct ListQuery {
    actor: Option<String>,
    /// Words that each session's title, or each user's id, must hold.
    #[serde(default)]
    q: String,
    /// 200 by default, and kept within 1 to 200.
    limit: Option<i64>,
    /// The `next` of the page before.
    after: Option<String>,
}

#[derive(Deserialize, IntoParams)]
struct HistoryQuery {
    actor: Option<String>,
    session: String,
    /// 50 by default, and kept within 1 to 200.
    limit: Option<i64>,
}

#[derive(Deserialize, IntoParams)]
struct TurnsQuery {
    actor: Option<String>,
    /// 50 by default, and kept within 1 to 200.
    limit: Option<i64>,
    /// Only turns with a lower number.
    before: Option<u64>,
}

pub fn conversation(http: &HttpRequest, actor: Option<&str>, session: &str) -> Result<ConversationKey, Problem> {
    Ok(ConversationKey { user: access::user(http, actor)?, session: parse_name("session", Some(session))? })
}

impl ListQuery {
    fn size(&self) -> usize {
        page_size(self.limit.or(Some(LONGEST_LIST as i64)))
    }
}

/// Users by id, each with their latest 200 sessions.
#[utoipa::path(params(ListQuery), responses((status = 200, description = "The users", body = Actors)))]
#[get("/api/actors")]
async fn actors(site: Shared, http: HttpRequest, query: web::Query<ListQuery>) -> Result<web::Json<Actors>, Problem> {
    let (engine, after) = (&site.engine, cursor::<UserId>(&query.after)?);
    let users = match access::principal(&http) {
        Some(Principal::Trusted) => engine.users(&query.q, after, query.size() + 1).await?,
        _ => {
            Vec::from_iter(Some(access::user(&http, None)?).filter(|user| after.is_none() && is_found(&query.q, user)))
        }
    };
    let (users, next) = page_of(users, query.size(), UserId::to_string);
    let listed = stream::iter(users).map(async |user: UserId| {
        let found = engine.sessions(&user, "", None, LONGEST_LIST).await.unwrap_or_default();
        let mut ids: Vec<_> = found.iter().map(|session| session.id.to_string()).collect();
        ids.sort();
        ActorSessions { actor_id: user.to_string(), sessions: ids }
    });
    Ok(web::Json(Actors { actors: listed.buffered(READS_AT_ONCE).collect().await, next }))
}

/// A user's sessions, newest first.
#[utoipa::path(params(ListQuery), responses((status = 200, description = "The sessions", body = Sessions)))]
#[get("/api/sessions")]
async fn sessions(
    site: Shared,
    http: HttpRequest,
    query: web::Query<ListQuery>,
) -> Result<web::Json<Sessions>, Problem> {
    let (user, after) = (access::user(&http, query.actor.as_deref())?, cursor::<SessionCursor>(&query.after)?);
    let found = site.engine.sessions(&user, &query.q, after.map(|place| place.0), query.size() + 1).await?;
    let (found, next) = page_of(found, query.size(), |last| SessionCursor(last.place()).to_string());
    let session = |found: SessionRecord| Session {
        id: found.id.to_string(),
        title: found.title,
        updated_at: found.updated_at.to_string(),
    };
    Ok(web::Json(Sessions { actor: user.to_string(), sessions: found.into_iter().map(session).collect(), next }))
}

/// A session's last messages, oldest first.
#[utoipa::path(params(HistoryQuery), responses((status = 200, description = "The messages", body = History)))]
#[get("/api/history")]
async fn history(
    site: Shared,
    http: HttpRequest,
    query: web::Query<HistoryQuery>,
) -> Result<web::Json<History>, Problem> {
    let (key, limit) = (conversation(&http, query.actor.as_deref(), &query.session)?, page_size(query.limit));
    let found = site.engine.turns(&key, u64::MAX, limit).await?;
    let said = found.iter().flat_map(TurnRecord::utterances);
    let mut events: Vec<_> =
        said.map(|said| Said { role: said.role(), created_at: said.at.to_string(), message: said.text }).collect();
    events.drain(..events.len().saturating_sub(limit));
    Ok(web::Json(History { actor: key.user.to_string(), session: key.session.to_string(), events }))
}

fn turn(record: TurnRecord, updates: impl Iterator<Item = Update>) -> Turn {
    let request = record.ticket.request;
    Turn {
        events: updates.map(|update| Frame::of(update, &request.id)).collect(),
        number: record.ticket.number,
        cause: (!request.input.is_from_user()).then(|| request.input.kind()),
        message: request.input.text().map(Into::into),
        attachments: wire::all(request.input.files().cloned()),
        decisions: wire::all(request.input.decisions().to_vec()),
        state: record.state.name(),
        created_at: request.received_at.to_string(),
        request_id: request.id,
    }
}

pub async fn read_turns(
    engine: &Engine,
    key: &ConversationKey,
    before: u64,
    limit: usize,
    is_for_guest: bool,
) -> StoreResult<Vec<Turn>> {
    let shown = |update: Update| update.for_page(is_for_guest);
    let retold = engine.retell(key, before, limit).await?.into_iter();
    Ok(retold.map(|(record, updates)| turn(record, updates.into_iter().filter_map(shown))).collect())
}

/// A session's last turns with their steps, oldest first.
#[utoipa::path(params(TurnsQuery), responses((status = 200, description = "The turns", body = Turns)))]
#[get("/api/sessions/{session}/turns")]
async fn turns(
    site: Shared,
    http: HttpRequest,
    session: web::Path<String>,
    query: web::Query<TurnsQuery>,
) -> Result<web::Json<Turns>, Problem> {
    let key = conversation(&http, query.actor.as_deref(), &session)?;
    let (before, is_for_guest) = (query.before.unwrap_or(u64::MAX), site.engine.profile().page.is_for_guests);
    Ok(web::Json(Turns { turns: read_turns(&site.engine, &key, before, page_size(query.limit), is_for_guest).await? }))
}
