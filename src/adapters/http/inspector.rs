//! The flight recorder: every user's turns, and all that happened in one.

use actix_web::{HttpRequest, get, web};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::{
    access,
    cursors::TurnCursor,
    problem::Problem,
    reading::{Actor, cursor, page_of, page_size, parse_name},
    site::Shared,
};
use crate::{
    adapters::wire::{self, Usage},
    app::Inspection,
    domain::{
        markers::marked,
        model::Cause,
        record::{TurnFilter, TurnRecord},
        recording::ModelCall,
        report::{Report, TurnState},
        step::Step,
        timeline::{CallStory, Moment},
    },
};

const FOR_OPERATORS: &str = "Turns are inspected by operators.";

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((list, inspect));
}

#[derive(Deserialize, IntoParams)]
struct TurnQuery {
    actor: Option<String>,
    /// How it ended, such as `failed`.
    state: Option<String>,
    /// 50 by default, and kept within 1 to 200.
    limit: Option<i64>,
    /// The `next` of the page before.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct LatestTurns {
    turns: Vec<Heading>,
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Heading {
    request_id: String,
    user: String,
    session: String,
    number: u64,
    /// `message`, `decision`, `withdrawal`, `review`, `recheck`, `reminder` or `result`.
    kind: &'static str,
    message: Option<String>,
    #[schema(value_type = Vec<Object>)]
    attachments: Vec<wire::File>,
    state: &'static str,
    cause: Option<&'static str>,
    response: Option<String>,
    started_at: String,
    elapsed_ms: Option<i64>,
    /// Null until it ends, and for a turn from before usage was kept.
    usage: Option<Usage>,
}

#[derive(Serialize, ToSchema)]
struct InspectedTurn {
    agent: String,
    #[serde(flatten)]
    heading: Heading,
    /// Each has `at`, and the `type` `recall`, `model`, `call`, `decision` or `receipt`.
    #[schema(value_type = Vec<Object>)]
    steps: Vec<Value>,
}

impl From<TurnRecord> for Heading {
    fn from(TurnRecord { key, ticket, state, report }: TurnRecord) -> Self {
        let (request, report) = (ticket.request, report.as_ref());
        Self {
            user: key.user.to_string(),
            session: key.session.to_string(),
            number: ticket.number,
            kind: request.input.kind(),
            message: request.input.text().map(Into::into),
            attachments: wire::all(request.input.files().cloned()),
            state: state.name(),
            cause: report.and_then(|report| report.cause).map(Cause::name),
            response: report.map(Report::response),
            started_at: request.received_at.to_string(),
            elapsed_ms: report.map(|report| report.at.as_millisecond() - request.received_at.as_millisecond()),
            usage: report.and_then(|report| report.usage).map(Into::into),
            request_id: request.id,
        }
    }
}

impl From<Inspection> for InspectedTurn {
    fn from(Inspection { agent, record, timeline, mut nested }: Inspection) -> Self {
        let steps = timeline.0.into_iter().filter_map(|(at, moment)| {
            let mut step = match moment {
                Moment::Recalled(facts) => json!({ "type": "recall", "facts": facts }),
                Moment::Model(call) => model_step(*call),
                // A no that goes nowhere.
                Moment::Call(call) if call.answers.is_some() && call.sent_at.is_none() && call.result.is_none() => return None,
                Moment::Call(call) => {
                    let turns = nested.extract_if(.., |(id, _)| *id == call.id).map(|(_, turn)| turn.into()).collect();
                    call_step(*call, turns)
                }
                Moment::Decision { card, approve, by, role, reason } => {
                    json!({ "type": "decision", "card": card, "approve": approve, "by": by, "role": role, "reason": reason })
                }
                Moment::Receipt(receipt) => json!({ "type": "receipt", "receipt": wire::Receipt::from(*receipt) }),
            };
            step["at"] = at.to_string().into();
            Some(step)
        });
        Self { agent, steps: steps.collect(), heading: record.into() }
    }
}

fn model_step(call: ModelCall) -> Value {
    let reply = |step: Step| {
        let calls =
            step.content.calls().map(|call| json!({ "id": call.id, "name": call.name, "arguments": call.arguments }));
        json!({
            "text": step.text(),
            "reasoning": step.content.reasoning().map(|reasoning| &reasoning.text).filter(|text| !text.is_empty()),
            "calls": Value::from_iter(calls),
            "finish_reason": step.generation.as_ref().and_then(|generation| generation.finish_reason.as_ref()),
        })
    };
    json!({
        "type": "model",
        "purpose": call.purpose,
        "model": call.model,
        "elapsed_ms": call.elapsed_ms,
        "request": serde_json::from_str::<Value>(&call.request).ok(),
        "reply": call.reply.map(reply),
        "failure": call.failure,
        "usage": Usage::from(call.spend),
    })
}

fn call_step(call: CallStory, turns: Vec<InspectedTurn>) -> Value {
    let sent = call.job.as_ref().filter(|_| call.sent_at.is_some());
    let elapsed = |(sent, ended): (Timestamp, Timestamp)| ended.as_millisecond() - sent.as_millisecond();
    json!({
        "type": "call",
        "id": call.id,
        "name": Some(&*call.name).filter(|name| !name.is_empty()).or(call.job.as_ref().map(|job| job.name())),
        "target": call.job.as_ref().map(|job| job.target()),
        "arguments": call.arguments,
        "sent": sent.map(|job| wire::Action::from(job.action())),
        "answers": call.answers,
        "rule": call.rule,
        "cards": wire::all::<_, wire::Approval>(call.cards),
        "status": call.result.as_ref().map(|result| format!("{:?}", result.status).to_lowercase()),
        "result": call.result.as_ref().map(marked),
        "elapsed_ms": call.sent_at.zip(call.ended_at).map(elapsed),
        "turns": turns,
    })
}

/// Every user's turns, newest first.
#[utoipa::path(operation_id = "latest_turns", params(TurnQuery), responses((status = 200, description = "The turns", body = LatestTurns)))]
#[get("/api/turns")]
async fn list(
    site: Shared,
    http: HttpRequest,
    query: web::Query<TurnQuery>,
) -> Result<web::Json<LatestTurns>, Problem> {
    access::operator(&http, FOR_OPERATORS)?;
    let state = |name: &str| {
        let known = TurnState::ALL.into_iter().find(|state| !state.is_open() && state.name() == name);
        known.ok_or_else(|| {
            Problem::invalid("state must be completed, input-required, failed, cancelled or interrupted.")
        })
    };
    let size = page_size(query.limit);
    let filter = TurnFilter {
        user: query.actor.as_deref().map(|actor| parse_name("actor", Some(actor))).transpose()?,
        state: query.state.as_deref().map(state).transpose()?,
        after: cursor::<TurnCursor>(&query.after)?.map(|after| after.0),
        limit: size + 1,
    };
    let place_of = |turn: &TurnRecord| TurnCursor((turn.updated_at(), turn.ticket.request.id.clone())).to_string();
    let (turns, next) = page_of(site.engine.latest_turns(&filter).await?, size, place_of);
    Ok(web::Json(LatestTurns { turns: wire::all(turns), next }))
}

/// One turn as a timeline, with each request as the model got it.
#[utoipa::path(params(Actor), responses((status = 200, description = "The turn", body = InspectedTurn)))]
#[get("/api/turns/{request_id}/inspect")]
async fn inspect(
    site: Shared,
    http: HttpRequest,
    request_id: web::Path<String>,
    query: web::Query<Actor>,
) -> Result<web::Json<InspectedTurn>, Problem> {
    access::operator(&http, FOR_OPERATORS)?;
    let user = parse_name("actor", query.actor.as_deref())?;
    let record = site.engine.turn(&user, &request_id).await?.ok_or_else(|| Problem::not_found("turn"))?;
    Ok(web::Json(site.engine.clone().inspect(record).await?.into()))
}
