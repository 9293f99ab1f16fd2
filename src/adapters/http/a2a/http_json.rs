//! 1.0's HTTP+JSON binding.

use std::collections::HashMap;

use actix_web::{HttpRequest, HttpResponse, http::StatusCode, web};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::{
    error::{A2aError, Outcome},
    handler::{A2aHandler, Response, check_content_type},
};
use crate::adapters::{
    a2a::model::{Method, Version, code},
    http::{reading, site::Shared},
};

pub async fn handle(site: Shared, http: HttpRequest, path: web::Path<String>, body: web::Payload) -> HttpResponse {
    match serve(&site, &http, &path, body).await {
        Ok(Response::Json(result)) => HttpResponse::Ok().json(result),
        Ok(Response::Stream(stream)) => stream.respond(|event| Version::V1.event(event)),
        Err(error) => refuse(error),
    }
}

async fn serve(site: &Shared, http: &HttpRequest, path: &str, body: web::Payload) -> Outcome<Response> {
    let (body, _room) = reading::body_with_files(site, http, body).await?;
    let (method, id) =
        route(http.method().as_str(), path).ok_or_else(|| A2aError::new(code::METHOD_NOT_FOUND, "No such route."))?;
    check_content_type(http, Version::V1)?;
    let mut params: Map<String, Value> = if body.is_empty() {
        let query = web::Query::<HashMap<String, String>>::from_query(http.query_string()).map(web::Query::into_inner);
        query.unwrap_or_default().into_iter().map(|(name, value)| (name, value.into())).collect()
    } else {
        serde_json::from_slice(&body)
            .map_err(|_| A2aError::new(code::PARSE_ERROR, "The body must be a JSON object."))?
    };
    match path.split('/').collect::<Vec<_>>()[..] {
        [_, _, "pushNotificationConfigs", ref own @ ..] => {
            params.insert("taskId".into(), id.into());
            params.extend(own.first().map(|own| ("id".into(), percent_decode_str(own).decode_utf8_lossy().into())));
        }
        _ => drop(params.insert("id".into(), id.into())),
    }
    let params = params.into();
    A2aHandler::open(site, http, Version::V1, &params)?.serve(method, &params).await
}

/// The operation, and the id of its task.
fn route<'a>(verb: &str, path: &'a str) -> Option<(Method, &'a str)> {
    let segments: Vec<_> = path.split('/').collect();
    Some(match (verb, segments.as_slice()) {
        ("POST", ["message:send"]) => (Method::Send, ""),
        ("POST", ["message:stream"]) => (Method::Stream, ""),
        ("GET", ["extendedAgentCard"]) => (Method::ExtendedCard, ""),
        ("GET", ["tasks"]) => (Method::List, ""),
        ("POST", ["tasks", id, "pushNotificationConfigs"]) => (Method::SetPush, *id),
        ("GET", ["tasks", id, "pushNotificationConfigs"]) => (Method::ListPushes, *id),
        ("DELETE", ["tasks", id, "pushNotificationConfigs", _]) => (Method::DeletePush, *id),
        (_, ["tasks", id, "pushNotificationConfigs", ..]) => (Method::GetPush, *id),
        (_, ["tasks", target]) => match (verb, target.rsplit_once(':')) {
            ("POST", Some((id, "cancel"))) => (Method::Cancel, id),
            ("GET" | "POST", Some((id, "subscribe"))) => (Method::Subscribe, id),
            ("GET", _) => (Method::Get, *target),
            _ => return None,
        },
        _ => return None,
    })
}

fn refuse(mut error: A2aError) -> HttpResponse {
    if error.problem.status == StatusCode::OK {
        error.problem.status = match error.code {
            code::TASK_NOT_FOUND | code::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
            code::CONTENT_TYPE => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            _ => StatusCode::BAD_REQUEST,
        };
    }
    let status = match (error.problem.status.as_u16(), error.code) {
        (404, _) => "NOT_FOUND",
        (413 | 429, _) => "RESOURCE_EXHAUSTED",
        (503, _) => "UNAVAILABLE",
        (500.., _) => "INTERNAL",
        (_, code::TASK_NOT_CANCELABLE | code::NO_PUSH | code::UNSUPPORTED_OPERATION | code::VERSION) => {
            "FAILED_PRECONDITION"
        }
        _ => "INVALID_ARGUMENT",
    };
    let body = json!({ "code": error.problem.status.as_u16(), "status": status, "message": error.problem.message, "details": error.details() });
    error.problem.head().json(json!({ "error": body }))
}
