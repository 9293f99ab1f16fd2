//! Listing, reading, exporting and deleting what users said.

use actix_web::{HttpRequest, HttpResponse, delete, get, web};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::{
    access::{self, Principal},
    frames::Frame,
    ledger::LedgerEntry,
    memory::{Record, all_records},
    problem::{Problem, SUCCESS, Success, UNREADABLE},
    reading::{Actor, LONGEST_LIST, page_size, parse_name},
    site::{Shared, Site},
};
use crate::{
    adapters::wire::{self, Decision},
    app::{StoreError, StoreResult, Update},
    domain::{
        ids::{ConversationKey, UserId},
        ledger::LedgerFilter,
        record::{SessionRecord, TurnRecord},
    },
};

const READS_AT_ONCE: usize = 4;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((actors, sessions, history, turns, delete_session, export, erase));
}

#[derive(Serialize, ToSchema)]
struct Actors {
    actors: Vec<ActorSessions>,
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
struct Turn {
    request_id: String,
    number: u64,
    message: Option<String>,
    #[schema(value_type = Vec<Object>)]
    decisions: Vec<Decision>,
    state: &'static str,
    created_at: String,
    events: Vec<Frame>,
}

#[derive(Serialize, ToSchema)]
struct Export {
    actor: String,
    memories: Vec<Record>,
    /// The actions that the ledger keeps of deleted sessions.
    #[schema(required = false)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ledger: Vec<LedgerEntry>,
    sessions: Vec<ExportedSession>,
}

#[derive(Serialize, ToSchema)]
struct ExportedSession {
    id: String,
    title: String,
    turns: Vec<Turn>,
    /// Why it has no turns here.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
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

fn conversation(http: &HttpRequest, actor: Option<&str>, session: &str) -> Result<ConversationKey, Problem> {
    Ok(ConversationKey { user: access::user(http, actor)?, session: parse_name("session", Some(session))? })
}

/// Users and their sessions, up to 200 of each.
#[utoipa::path(responses((status = 200, description = "The users", body = Actors)))]
#[get("/api/actors")]
async fn actors(site: Shared, http: HttpRequest) -> Result<web::Json<Actors>, Problem> {
    let engine = &site.engine;
    let users = match access::principal(&http) {
        Some(Principal::Trusted) => engine.users(LONGEST_LIST).await?,
        _ => vec![access::user(&http, None)?],
    };
    let listed = stream::iter(users).map(async |user: UserId| {
        let found = engine.sessions(&user, LONGEST_LIST).await.unwrap_or_default();
        let mut ids: Vec<_> = found.iter().map(|session| session.id.to_string()).collect();
        ids.sort();
        ActorSessions { actor_id: user.to_string(), sessions: ids }
    });
    Ok(web::Json(Actors { actors: listed.buffered(READS_AT_ONCE).collect().await }))
}

/// A user's latest 200 sessions, newest first.
#[utoipa::path(params(Actor), responses((status = 200, description = "The sessions", body = Sessions)))]
#[get("/api/sessions")]
async fn sessions(site: Shared, http: HttpRequest, query: web::Query<Actor>) -> Result<web::Json<Sessions>, Problem> {
    let user = access::user(&http, query.actor.as_deref())?;
    let found = site.engine.sessions(&user, LONGEST_LIST).await?;
    let session = |found: SessionRecord| Session {
        id: found.id.to_string(),
        title: found.title,
        updated_at: found.updated_at.to_string(),
    };
    Ok(web::Json(Sessions { actor: user.to_string(), sessions: found.into_iter().map(session).collect() }))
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

fn turn((record, updates): (TurnRecord, Vec<Update>)) -> Turn {
    let request = record.ticket.request;
    Turn {
        events: updates.into_iter().map(|update| Frame::of(update, &request.id)).collect(),
        number: record.ticket.number,
        message: request.input.text().map(Into::into),
        decisions: wire::all(request.input.decisions().to_vec()),
        state: record.state.name(),
        created_at: request.received_at.to_string(),
        request_id: request.id,
    }
}

async fn read_turns(site: &Site, key: &ConversationKey, before: u64, limit: usize) -> StoreResult<Vec<Turn>> {
    Ok(site.engine.retell(key, before, limit).await?.into_iter().map(turn).collect())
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
    Ok(web::Json(Turns {
        turns: read_turns(&site, &key, query.before.unwrap_or(u64::MAX), page_size(query.limit)).await?,
    }))
}

/// Deletes a session and stops its turn. Facts stay.
#[utoipa::path(params(Actor), responses((status = 200, description = "It is gone", body = Success)))]
#[delete("/api/sessions/{session}")]
async fn delete_session(
    site: Shared,
    http: HttpRequest,
    session: web::Path<String>,
    query: web::Query<Actor>,
) -> Result<web::Json<Success>, Problem> {
    site.engine.delete_session(&conversation(&http, query.actor.as_deref(), &session)?).await?;
    Ok(SUCCESS)
}

/// Everything that is stored about a user.
#[utoipa::path(responses((status = 200, description = "The user's data", body = Export)))]
#[get("/api/actors/{actor}/export")]
async fn export(site: Shared, http: HttpRequest, actor: web::Path<String>) -> Result<HttpResponse, Problem> {
    let user = access::user(&http, Some(&actor))?;
    let listed = site.engine.sessions(&user, usize::MAX).await?;
    let filter = LedgerFilter { user: Some(user.clone()), limit: usize::MAX, ..LedgerFilter::default() };
    let kept = site.engine.ledger(&filter).await?.into_iter().filter(|record| record.session.is_none());
    let (memories, ledger) = (all_records(&site, &user).await?, kept.map(LedgerEntry::from).collect());
    let empty = json!(Export { actor: user.to_string(), memories, ledger, sessions: Vec::new() }).to_string();
    // Sessions are read one at a time, as the client takes them, into the list that ends the document.
    let (opening, closing) = empty.split_at(empty.len() - "]}".len());
    let sessions_json = stream::iter(listed).enumerate().then(move |(place, session)| {
        let (site, key) = (site.clone(), ConversationKey { user: user.clone(), session: session.id });
        async move {
            let (all, error) = match read_turns(&site, &key, u64::MAX, usize::MAX).await {
                Err(StoreError::Unreadable(_)) => (Vec::new(), Some(UNREADABLE)),
                read => (read?, None),
            };
            let exported =
                json!(ExportedSession { id: key.session.to_string(), title: session.title, turns: all, error });
            Ok::<_, Problem>(format!("{}{exported}", if place == 0 { "" } else { "," }))
        }
    });
    let pieces =
        stream::iter([Ok(opening.to_owned())]).chain(sessions_json).chain(stream::iter([Ok(closing.to_owned())]));
    Ok(HttpResponse::Ok().content_type("application/json").streaming(pieces.map_ok(web::Bytes::from)))
}

/// Erases a user's sessions and facts. An operator's erasure also leaves the ledger without them.
#[utoipa::path(responses((status = 200, description = "They are gone", body = Success)))]
#[delete("/api/actors/{actor}")]
async fn erase(site: Shared, http: HttpRequest, actor: web::Path<String>) -> Result<web::Json<Success>, Problem> {
    let staff = access::staff(&http);
    let is_by_operator = match access::principal(&http) {
        Some(Principal::Trusted) => true,
        _ => staff.is_operator() && staff.name != *actor && site.engine.profile.ledger_keeps.is_some(),
    };
    let user = match is_by_operator {
        true => parse_name("actor", Some(&actor))?,
        false => access::user(&http, Some(&actor))?,
    };
    for engine in std::iter::once(&site.engine).chain(&site.behind) {
        engine.erase_user(&user).await?;
        if is_by_operator {
            engine.anonymise(&user).await?;
        }
    }
    Ok(SUCCESS)
}
