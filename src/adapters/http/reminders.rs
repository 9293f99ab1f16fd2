//! A user's reminders, and their actions that wait for a time.

use actix_web::{HttpRequest, delete, get, http::StatusCode, post, web};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use validator::Validate;

use super::{
    access,
    conversations::conversation,
    problem::{Problem, SUCCESS, Success},
    reading::{self, Actor},
    site::Shared,
};
use crate::{
    adapters::wire,
    app::{ReminderError, Upcoming},
    domain::{ids::SessionId, reminder},
};

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((list, add, cancel));
}

#[derive(Serialize, ToSchema)]
pub struct Reminders {
    pub reminders: Vec<Reminder>,
    /// The approved actions that wait for their `send_at`.
    actions: Vec<ScheduledAction>,
}

#[derive(Serialize, ToSchema)]
pub struct Reminder {
    id: String,
    session: String,
    message: String,
    /// When it comes next.
    at: String,
    cron: Option<String>,
    timezone: String,
}

#[derive(Serialize, ToSchema)]
struct ScheduledAction {
    session: String,
    #[serde(flatten)]
    #[schema(value_type = Object)]
    approval: wire::Approval,
}

/// A misspelt `timezone` would move it by hours, so no other field is taken.
#[derive(Serialize, Deserialize, Validate, ToSchema)]
#[serde(deny_unknown_fields)]
struct Wish {
    session: String,
    /// Up to 1,000 characters.
    message: String,
    /// An instant, or a date and time in `timezone`.
    at: Option<String>,
    /// In place of `at`: minute, hour, day, month and weekday, in `timezone`.
    cron: Option<String>,
    /// An IANA name. By default, the agent's.
    timezone: Option<String>,
}

impl From<(SessionId, reminder::Reminder)> for Reminder {
    fn from((session, reminder): (SessionId, reminder::Reminder)) -> Self {
        let reminder::Reminder { id, message, due, cron, timezone, .. } = reminder;
        Self { id, session: session.to_string(), message, at: due.to_string(), cron, timezone }
    }
}

impl From<Upcoming> for Reminders {
    fn from(Upcoming { reminders, actions }: Upcoming) -> Self {
        let actions = actions.into_iter();
        let actions =
            actions.map(|(session, action)| ScheduledAction { session: session.to_string(), approval: action.into() });
        Self { reminders: wire::all(reminders), actions: actions.collect() }
    }
}

impl From<ReminderError> for Problem {
    fn from(error: ReminderError) -> Self {
        let message = error.to_string();
        let status = match error {
            ReminderError::Store(error) => return error.into(),
            ReminderError::Refused(refusal) => return refusal.into(),
            ReminderError::Off | ReminderError::NotFound => StatusCode::NOT_FOUND,
            ReminderError::Invalid(_) => StatusCode::BAD_REQUEST,
            ReminderError::TooMany(_) | ReminderError::TooLate => StatusCode::CONFLICT,
        };
        Self::new(status, message)
    }
}

/// All of them, earliest first.
#[utoipa::path(operation_id = "reminders", params(Actor), responses((status = 200, description = "What is to come", body = Reminders)))]
#[get("/api/reminders")]
async fn list(site: Shared, http: HttpRequest, query: web::Query<Actor>) -> Result<web::Json<Reminders>, Problem> {
    Ok(web::Json(site.engine.upcoming(&access::user(&http, query.actor.as_deref())?).await?.into()))
}

/// Sets a reminder. With an `Idempotency-Key`, a repeat gives the same one.
#[utoipa::path(operation_id = "add_reminder", params(Actor), request_body = Wish, responses((status = 200, description = "It is set", body = Reminder)))]
#[post("/api/reminders")]
async fn add(
    site: Shared,
    http: HttpRequest,
    query: web::Query<Actor>,
    body: web::Payload,
) -> Result<web::Json<Reminder>, Problem> {
    let wish: Wish = reading::json(&site, body).await?;
    let key = conversation(&http, query.actor.as_deref(), &wish.session)?;
    let (identity, retry_key) =
        (access::identity(&http, &site.engine.profile()), reading::header(&http, "Idempotency-Key"));
    let reminder = site.engine.remind(&key, &json!(wish), identity, retry_key).await?;
    Ok(web::Json((key.session, reminder).into()))
}

/// Cancels a reminder, or withdraws a scheduled action.
#[utoipa::path(operation_id = "cancel_reminder", params(Actor), responses((status = 200, description = "It is gone", body = Success)))]
#[delete("/api/reminders/{id}")]
async fn cancel(
    site: Shared,
    http: HttpRequest,
    id: web::Path<String>,
    query: web::Query<Actor>,
) -> Result<web::Json<Success>, Problem> {
    site.engine.cancel_upcoming(&access::user(&http, query.actor.as_deref())?, &id).await?;
    Ok(SUCCESS)
}
