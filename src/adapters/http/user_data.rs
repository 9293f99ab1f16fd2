//! Exporting and deleting what this process holds about a user: in its agent, the agents behind it and the restaurant.

use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse, delete, get, web};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    access::{self, Principal},
    conversations::{Turn, conversation, read_turns},
    ledger::LedgerEntry,
    memory::{Record, all_records},
    problem::{Problem, STORE_IS_DOWN, SUCCESS, Success, UNREADABLE},
    reading::{Actor, parse_name},
    reminders::Reminder,
    site::Shared,
};
use crate::{
    adapters::wire,
    app::{Engine, StoreError},
    domain::{
        file::FileRef,
        ids::{ConversationKey, UserId},
        ledger::LedgerFilter,
        record::SessionRecord,
    },
    specialists::Refusal,
};

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((delete_session, export, erase));
}

#[derive(Serialize, ToSchema)]
struct Export {
    actor: String,
    memories: Vec<Record>,
    /// The actions that the ledger keeps of deleted sessions.
    #[schema(required = false)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ledger: Vec<LedgerEntry>,
    #[schema(required = false)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reminders: Vec<Reminder>,
    /// With the bundled restaurant.
    #[schema(value_type = Option<Vec<Object>>)]
    #[serde(skip_serializing_if = "Option::is_none")]
    bookings: Option<Vec<Value>>,
    /// Those of the agents that run behind this one, in its process.
    #[schema(required = false)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    agent_sessions: Vec<ExportedSession>,
    /// Each has `id`, `name`, `media_type`, `bytes` and `base64`.
    #[schema(required = false, value_type = Vec<Object>)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<Value>,
    sessions: Vec<ExportedSession>,
}

#[derive(Serialize, ToSchema)]
struct ExportedSession {
    /// Only in `agent_sessions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    id: String,
    title: String,
    turns: Vec<Turn>,
    /// Why it has no turns here.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
}

fn no_bookings(_: Refusal) -> Problem {
    Problem::unavailable(STORE_IS_DOWN, "cannot reach the bookings")
}

/// Deletes a session and stops its turn. Facts and bookings stay.
#[utoipa::path(params(Actor), responses((status = 200, description = "It is gone", body = Success)))]
#[delete("/api/sessions/{session}")]
async fn delete_session(
    site: Shared,
    http: HttpRequest,
    session: web::Path<String>,
    query: web::Query<Actor>,
) -> Result<web::Json<Success>, Problem> {
    let key = conversation(&http, query.actor.as_deref(), &session)?;
    // The copies are found through the session, and it goes first so that its turn writes no more.
    let holders = site.engine.copies(key).await?;
    // In a task of its own, so that a client that leaves cannot stop it half way.
    let deleting = actix_web::rt::spawn(async move {
        stream::iter(holders).then(async |(engine, key)| engine.delete_session(&key).await).try_collect::<()>().await
    });
    deleting.await.map_err(|error| Problem::unavailable(STORE_IS_DOWN, error))??;
    Ok(SUCCESS)
}

/// The items of a JSON list. Sessions are read one at a time, as the client takes them.
fn sessions_json(
    user: UserId,
    listed: Vec<(Arc<Engine>, SessionRecord)>,
    names_agent: bool,
    is_for_guest: bool,
) -> impl Stream<Item = Result<String, Problem>> {
    stream::iter(listed).enumerate().then(move |(place, (engine, SessionRecord { id, title, .. }))| {
        let key = ConversationKey { user: user.clone(), session: id };
        async move {
            let (turns, error) = match read_turns(&engine, &key, u64::MAX, usize::MAX, is_for_guest).await {
                Err(StoreError::Unreadable(_)) => (Vec::new(), Some(UNREADABLE)),
                read => (read?, None),
            };
            let agent = names_agent.then(|| engine.profile().name.to_string());
            let exported = json!(ExportedSession { agent, id: key.session.to_string(), title, turns, error });
            Ok(format!("{}{exported}", if place == 0 { "" } else { "," }))
        }
    })
}

/// The items of a JSON list, a chunk at a time.
fn files_json(site: Shared, user: UserId, files: Vec<FileRef>) -> impl Stream<Item = Result<String, Problem>> {
    stream::iter(files).enumerate().flat_map(move |(place, file)| {
        let chunks = stream::iter(site.files.as_ref().map(|store| store.chunks(&user, &file.id, false))).flatten();
        let about = json!(wire::File::from(file)).to_string();
        let opening = format!(r#"{}{},"base64":""#, if place == 0 { "" } else { "," }, &about[..about.len() - 1]);
        let content = chunks.map_ok(|chunk| BASE64_STANDARD.encode(chunk)).map_err(Problem::from);
        stream::iter([Ok(opening)]).chain(content).chain(stream::iter([Ok(r#""}"#.to_owned())]))
    })
}

/// Everything that is stored about a user. A guest's own holds what they said and were told.
#[utoipa::path(responses((status = 200, description = "The user's data", body = Export)))]
#[get("/api/actors/{actor}/export")]
async fn export(site: Shared, http: HttpRequest, actor: web::Path<String>) -> Result<HttpResponse, Problem> {
    let is_guest = access::is_guest(&site, &http);
    let user = match site.engine.profile().page.is_for_guests && !is_guest {
        true => parse_name("actor", Some(&actor))?,
        false => access::user(&http, Some(&actor))?,
    };
    let list = async |engine: &Arc<Engine>| {
        let sessions = engine.sessions(&user, "", None, usize::MAX).await?;
        Ok::<Vec<_>, Problem>(sessions.into_iter().map(|session| (engine.clone(), session)).collect())
    };
    let own = list(&site.engine).await?;
    let behind: Vec<_> =
        stream::iter(site.engine.team().iter().skip(1).filter(|_| !is_guest)).then(list).try_concat().await?;
    let filter =
        LedgerFilter { user: Some(user.clone()), limit: usize::MAX, oldest_first: true, ..LedgerFilter::default() };
    let kept = site.engine.team_ledger(&filter).await?.into_iter().filter(|record| record.session.is_none());
    let kept = kept.map(|mut record| {
        record.line.rule.take_if(|_| is_guest);
        record
    });
    let (memories, ledger) = (all_records(&site, &user).await?, kept.map(LedgerEntry::from).collect());
    let bookings = match &site.restaurant {
        Some(restaurant) => Some(restaurant.export(&user).await.map_err(no_bookings)?),
        None => None,
    };
    let mut reminders = Vec::new();
    for engine in site.engine.team() {
        reminders.extend(engine.upcoming(&user).await?.reminders.into_iter().map(Reminder::from));
    }
    let stored = match &site.files {
        Some(files) => files.all(&user).await?,
        None => Vec::new(),
    };
    let (agent_sessions, files, sessions) = Default::default();
    let empty = json!(Export {
        actor: user.to_string(),
        memories,
        ledger,
        reminders,
        bookings,
        agent_sessions,
        files,
        sessions
    })
    .to_string();
    let (opening, closing) = empty.split_at(empty.len() - "]}".len());
    let text = |text: &str| stream::iter([Ok(text.to_owned())]);
    let pieces = text(opening)
        .chain(sessions_json(user.clone(), own, false, is_guest))
        .chain(text(if behind.is_empty() { "" } else { r#"],"agent_sessions":["# }))
        .chain(sessions_json(user.clone(), behind, true, is_guest))
        .chain(text(if stored.is_empty() { "" } else { r#"],"files":["# }))
        .chain(files_json(site.clone(), user, stored))
        .chain(text(closing));
    Ok(HttpResponse::Ok().content_type("application/json").streaming(pieces.map_ok(web::Bytes::from)))
}

/// Erases a user's sessions, facts and bookings. An operator's erasure also leaves the ledger without them.
#[utoipa::path(responses((status = 200, description = "They are gone", body = Success)))]
#[delete("/api/actors/{actor}")]
async fn erase(site: Shared, http: HttpRequest, actor: web::Path<String>) -> Result<web::Json<Success>, Problem> {
    let staff = access::staff(&http);
    let is_by_operator = match access::principal(&http) {
        Some(Principal::Trusted) => true,
        _ => staff.is_operator() && staff.name != *actor && site.engine.profile().ledger_keeps.is_some(),
    };
    let user = match is_by_operator {
        true => parse_name("actor", Some(&actor))?,
        false => access::user(&http, Some(&actor))?,
    };
    for engine in site.engine.team() {
        engine.erase_user(&user).await?;
        if is_by_operator {
            engine.anonymise(&user).await?;
        }
    }
    if let Some(restaurant) = &site.restaurant {
        restaurant.erase(&user).await.map_err(no_bookings)?;
    }
    Ok(SUCCESS)
}
