//! The JSON-RPC binding. The method's name says which version is spoken.

use actix_web::{HttpRequest, HttpResponse, http::StatusCode, web};
use serde_json::{Value, json};

use super::{
    error::{A2aError, Outcome},
    handler::{A2aHandler, Response, check_content_type},
};
use crate::adapters::{
    a2a::{
        VERSION_HEADER,
        model::{Method, Version, code},
        write::without_nulls,
    },
    http::{reading, site::Shared, sse},
};

/// What is known of the request so far, for wording a reply.
struct Envelope {
    id: Value,
    version: Version,
    streams: bool,
}

pub async fn handle(site: Shared, http: HttpRequest, body: web::Payload) -> HttpResponse {
    let version = reading::header(&http, VERSION_HEADER).and_then(Version::parse).unwrap_or(Version::V0_3);
    let mut envelope = Envelope { id: Value::Null, version, streams: false };
    match envelope.serve(&site, &http, body).await {
        Ok(Response::Json(result)) => HttpResponse::Ok().json(envelope.wrap("result", result)),
        Ok(Response::Stream(stream)) => {
            stream.respond(move |event| envelope.wrap("result", envelope.version.event(event)))
        }
        Err(error) => envelope.refuse(error, site.a2a_strict),
    }
}

impl Envelope {
    async fn serve(&mut self, site: &Shared, http: &HttpRequest, body: web::Payload) -> Outcome<Response> {
        let (body, _room) = reading::body_with_files(site, http, body).await?;
        check_content_type(http, self.version)?;
        let request: Value =
            serde_json::from_slice(&body).map_err(|_| A2aError::new(code::PARSE_ERROR, "The body is not JSON."))?;
        let malformed = || A2aError::new(code::INVALID_REQUEST, "The body must be a JSON-RPC 2.0 request.");
        if !request.is_object() {
            return Err(malformed());
        }
        let has_usable_id = matches!(request["id"], Value::Null | Value::String(_) | Value::Number(_));
        self.id = if has_usable_id { request["id"].clone() } else { Value::Null };
        let named = request["method"].as_str().and_then(Method::parse);
        self.version = named.map_or(self.version, |(_, version)| version);
        // The samples check none of this.
        let is_strict = site.a2a_strict || self.version == Version::V1;
        if is_strict && !(has_usable_id && request["jsonrpc"] == "2.0" && request["method"].is_string()) {
            return Err(malformed());
        }
        let (method, version) = named.ok_or_else(|| A2aError::new(code::METHOD_NOT_FOUND, "Method not found."))?;
        self.streams = matches!(method, Method::Stream | Method::Subscribe);
        A2aHandler::open(site, http, version, &request["params"])?.serve(method, &request["params"]).await
    }

    fn wrap(&self, name: &str, content: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.id, name: content })
    }

    fn refuse(&self, mut error: A2aError, is_strict: bool) -> HttpResponse {
        if self.version == Version::V0_3 && !is_strict && error.is_malformed() && error.problem.status == StatusCode::OK
        {
            error.problem.status = StatusCode::BAD_REQUEST;
        }
        let data = self
            .version
            .pick(json!(error.problem.request_id.as_ref().map(|id| json!({ "request_id": id }))), error.details());
        let body = self.wrap(
            "error",
            without_nulls(json!({ "code": error.code, "message": error.problem.message, "data": data })),
        );
        // The official 0.3 client reads an error to a streaming call only from an event.
        if self.version == Version::V0_3 && self.streams && error.problem.status == StatusCode::OK {
            return HttpResponse::Ok().content_type(sse::CONTENT_TYPE).body(format!("data: {body}\n\n"));
        }
        error.problem.head().json(body)
    }
}
