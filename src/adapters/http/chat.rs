//! Starting, following and cancelling turns.

use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, get, http::StatusCode, post, web};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};
use validator::Validate;

use super::{
    access,
    frames::{FinalReply, Frame},
    problem::Problem,
    reading::{self, Actor, header, parse_name},
    site::{Shared, Site},
    sse::{self, Frames},
    visitors,
};
use crate::{
    adapters::{
        SESSION_HEADER,
        wire::{self, Decision},
    },
    app::{Cursor, Following, Update},
    domain::{
        ids::ConversationKey,
        language::Language,
        request::{Input, TurnRequest},
        schedule,
    },
};

pub const LONGEST_WAIT: Duration = Duration::from_secs(600);
const LONGEST_RETRY_KEY: usize = 255;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service(invoke).service(stream).service(events).service(cancel);
}

#[derive(Deserialize, Validate, ToSchema)]
pub struct ChatBody {
    /// Up to 4,000 characters, unless the agent file sets `message_chars`. It may be empty beside `attachments`.
    message: Option<String>,
    /// Ids from `POST /api/files`.
    #[validate(length(max = 10, message = "must hold at most 10 files"))]
    attachments: Option<Vec<String>>,
    /// Read if `message` is absent.
    input: Option<String>,
    /// In place of a message. Each has `id` and `approve`, and `arguments` to edit the action.
    #[schema(value_type = Option<Vec<Object>>)]
    #[validate(length(min = 1, max = 32, message = "must hold 1 to 32 items"))]
    decisions: Option<Vec<Decision>>,
    /// The turn outlives the connection, and resumes after a restart.
    detach: Option<bool>,
    /// A message that is neither a yes nor a no leaves the open approvals as they are.
    keep_approvals: Option<bool>,
    /// Of the engine's own lines, such as `fr`. One that it lacks is passed over.
    language: Option<String>,
    /// The user's own, as an IANA name, for reminders. One that is not known is passed over.
    timezone: Option<String>,
    /// `whoami`, with `DEBUG_OPS=1`.
    op: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it only describes headers")]
struct ChatHeaders {
    #[param(rename = "X-GreenNode-AgentBase-User-Id", pattern = "^[A-Za-z0-9._:@+=~-]{1,128}$")]
    user: String,
    #[param(rename = "X-GreenNode-AgentBase-Session-Id", pattern = "^[A-Za-z0-9._:@+=~-]{1,128}$")]
    session: String,
    /// The same key joins or replays the same turn.
    #[param(rename = "Idempotency-Key")]
    retry_key: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Reply {
    status: &'static str,
    agent: String,
    timestamp: String,
    #[serde(flatten)]
    answer: FinalReply,
}

#[derive(Serialize, ToSchema)]
pub struct Accepted {
    status: &'static str,
    request_id: String,
}

fn accepted(request_id: &str) -> HttpResponse {
    HttpResponse::Accepted()
        .insert_header(("X-Request-Id", request_id))
        .json(Accepted { status: "accepted", request_id: request_id.to_owned() })
}

async fn start(site: &Site, http: &HttpRequest, body: ChatBody) -> Result<Following, Problem> {
    let key = ConversationKey {
        user: access::user(http, None)?,
        session: parse_name(SESSION_HEADER, header(http, SESSION_HEADER))?,
    };
    if body.decisions.is_none() {
        visitors::count(site, http, &key.user)?;
    }
    let mut files = Vec::new();
    for id in body.attachments.into_iter().flatten().collect::<indexmap::IndexSet<_>>() {
        files.push(site.file(&key.user, &id).await?);
    }
    let input = match (body.message.or(body.input), body.decisions) {
        (None, Some(_)) if !files.is_empty() => {
            return Err(Problem::invalid("Attachments go with a message, not with decisions."));
        }
        (Some(_), Some(_)) => return Err(Problem::invalid("Send a message or decisions, not both.")),
        (None, Some(decisions)) => Input::Decisions(wire::all(decisions)),
        (message, None) => {
            Input::message(&message.unwrap_or_default(), files, site.engine.profile().conduct.message_chars)
                .map_err(|error| Problem::invalid(error.to_string()))?
        }
    };

    let retry_key = header(http, "Idempotency-Key");
    if retry_key.is_some_and(|key| key.len() > LONGEST_RETRY_KEY || !key.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(Problem::invalid(format!(
            "Idempotency-Key must be 1 to {LONGEST_RETRY_KEY} visible ASCII characters."
        )));
    }
    let request = access::turn_request(site, http, input);
    let request = TurnRequest {
        language: body.language.as_deref().and_then(Language::from_tag).or(request.language),
        keep_approvals: body.keep_approvals,
        timezone: body
            .timezone
            .filter(|name| site.engine.profile().reminders.is_some() && schedule::zone(name).is_ok()),
        detached: body.detach == Some(true),
        retry_key: retry_key.map(str::to_owned),
        ..request
    };
    Ok(site.engine.submit(key, request).await?)
}

/// Answers a message, or carries out decisions.
#[utoipa::path(params(ChatHeaders), request_body = ChatBody, responses(
    (status = 200, description = "The answer", body = Reply),
    (status = 202, description = "A detached turn was accepted", body = Accepted),
))]
#[post("/invocations")]
async fn invoke(site: Shared, http: HttpRequest, body: web::Payload) -> HttpResponse {
    answer(&site, &http, body).await.unwrap_or_else(|problem| problem.for_invocations())
}

async fn answer(site: &Site, http: &HttpRequest, body: web::Payload) -> Result<HttpResponse, Problem> {
    let body: ChatBody = reading::json(site, body).await?;
    match body.op.as_deref() {
        Some("whoami") => return whoami(site).await,
        Some(_) => return Err(Problem::invalid("The only op is whoami.")),
        None => {}
    }
    let detached = body.detach == Some(true);
    let mut following = start(site, http, body).await?;
    let id = following.id.clone();
    if detached {
        return Ok(accepted(&id));
    }
    let too_slow = |_| {
        Problem::of_turn(StatusCode::INTERNAL_SERVER_ERROR, "The turn took too long. Stream it, or detach it.", &id)
    };
    let outcome = timeout(LONGEST_WAIT, following.outcome()).await.map_err(too_slow)?;
    let is_unreadable = outcome == Update::Unreadable;
    let (error, state, receipts, cause) = match Frame::of(outcome, &id) {
        Frame::Done(answer) => {
            let profile = &site.engine.profile();
            let now = site.engine.now().to_zoned_datetime(profile.timezone.clone());
            let timestamp = now.strftime("%Y-%m-%dT%H:%M:%S%.6f%:z").to_string();
            let reply = Reply { status: "success", agent: profile.name.to_string(), timestamp, answer: *answer };
            return Ok(HttpResponse::Ok().insert_header(("X-Request-Id", id)).json(reply));
        }
        Frame::Error { error, state, receipts, cause, .. } => (error, state, receipts, cause),
        _ => ("The turn did not end.", "failed", Vec::new(), None),
    };
    let status = match state {
        _ if is_unreadable => StatusCode::CONFLICT,
        _ if cause == Some(crate::domain::model::Cause::OverBudget.name()) => {
            let now = site.engine.now().to_zoned_datetime(site.engine.setup().allowance.timezone.clone());
            let mut problem = Problem::of_turn(StatusCode::TOO_MANY_REQUESTS, error, &id).with_outcome(receipts, cause);
            problem.wait_seconds =
                now.end_of_day().map_or(0, |end| end.duration_since(&now).as_secs().unsigned_abs()) + 1;
            return Err(problem);
        }
        "cancelled" => StatusCode::CONFLICT,
        "unavailable" => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    Err(Problem::of_turn(status, error, &id).with_outcome(receipts, cause))
}

async fn whoami(site: &Site) -> Result<HttpResponse, Problem> {
    let iam = site.iam.as_ref().filter(|_| site.debug_ops);
    let iam =
        iam.ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "whoami needs DEBUG_OPS=1 and GreenNode credentials."))?;
    let mut identity =
        iam.identity().await.map_err(|cause| Problem::unavailable("The IAM token could not be fetched.", cause))?;
    (identity["status"], identity["agent"]) = (json!("success"), json!(site.engine.profile().name));
    Ok(HttpResponse::Ok().json(identity))
}

/// The same as `/invocations`, as server-sent events.
#[utoipa::path(params(ChatHeaders), request_body = ChatBody, responses(
    (status = 200, description = "One frame in each event", body = Frame, content_type = "text/event-stream"),
))]
#[post("/api/chat/stream")]
async fn stream(site: Shared, http: HttpRequest, body: web::Payload) -> Result<HttpResponse, Problem> {
    let body: ChatBody = reading::json(&site, body).await?;
    let detached = body.detach == Some(true);
    let following = start(&site, &http, body).await?;
    if detached {
        return Ok(resumable(&site, following, true));
    }
    Ok(sse::respond(Frames::default(), following, async |frames, id, _, update| {
        Some(Frame::of(update, id)).filter(Frame::is_known_to_samples).inspect(|frame| frames.push(None, frame));
    }))
}

fn resumable(site: &Site, following: Following, from_start: bool) -> HttpResponse {
    let mut opening = Frames::default();
    if from_start {
        opening.push(Some(Cursor::default()), &Frame::Turn { request_id: following.id.clone() });
    }
    let is_for_guest = site.engine.profile().page.is_for_guests;
    sse::respond(opening, following, async move |frames, id, cursor, update| {
        if let Some(update) = update.for_page(is_for_guest) {
            frames.push(Some(cursor), &Frame::of(update, id));
        }
    })
}

/// Follows a turn from its start, or from `Last-Event-ID`.
#[utoipa::path(params(Actor), responses(
    (status = 200, description = "One frame in each event", body = Frame, content_type = "text/event-stream"),
))]
#[get("/api/turns/{request_id}/events")]
async fn events(
    site: Shared,
    http: HttpRequest,
    id: web::Path<String>,
    query: web::Query<Actor>,
) -> Result<HttpResponse, Problem> {
    let user = access::user(&http, query.actor.as_deref())?;
    let from = header(&http, "Last-Event-ID").map(str::parse::<Cursor>).transpose();
    let from = from.map_err(|_| Problem::invalid("Last-Event-ID must be the id of an event of this turn."))?;
    let following = site.engine.follow(&user, &id, from.unwrap_or_default()).await?;
    Ok(resumable(&site, following.ok_or_else(|| Problem::not_found("turn"))?, from.is_none()))
}

/// Cancels a turn. An approved action that is under way runs to its end.
#[utoipa::path(params(Actor), responses((status = 202, description = "The turn is stopping, or has ended", body = Accepted)))]
#[post("/api/turns/{request_id}/cancel")]
async fn cancel(
    site: Shared,
    http: HttpRequest,
    id: web::Path<String>,
    query: web::Query<Actor>,
) -> Result<HttpResponse, Problem> {
    let user = access::user(&http, query.actor.as_deref())?;
    site.engine.turn(&user, &id).await?.ok_or_else(|| Problem::not_found("turn"))?;
    site.engine.cancel(&user, &id).await?;
    Ok(accepted(&id))
}
