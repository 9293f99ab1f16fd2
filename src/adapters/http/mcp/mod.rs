//! The agent as a tool, for MCP hosts.

mod tool;
mod wording;

use std::{sync::Arc, time::Duration};

use actix_web::{
    HttpRequest, HttpResponse, ResponseError,
    body::{BoxBody, MessageBody},
    dev::{ServiceRequest, ServiceResponse},
    http::{
        StatusCode,
        header::{HeaderName, HeaderValue},
    },
    middleware::{Next, from_fn},
    web,
};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp_actix_web::transport::StreamableHttpService;
use serde_json::json;
use uuid::Uuid;

use self::tool::{Agent, Asker};
use super::{
    access::{self, MCP_PATH, RESOURCE_PATH},
    problem::Problem,
    reading::{self, header},
    site::Shared,
};
use crate::domain::{ids::UserId, thread::sha256_hex};

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
/// Of hosts that speak a revision with sessions, in one process.
const MOST_SESSIONS: usize = 10_000;
const LONGEST_IDLE: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Door {
    site: Shared,
    sessions: Arc<LocalSessionManager>,
    secret: Uuid,
}

impl Door {
    pub fn new(site: Shared) -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(LONGEST_IDLE);
        Self { site, sessions: sessions.into(), secret: Uuid::new_v4() }
    }

    pub fn routes(&self, routes: &mut web::ServiceConfig) {
        let (agent, site) = (Agent(self.site.clone().into_inner()), self.site.clone());
        let service = StreamableHttpService::builder()
            .service_factory(Arc::new(move || Ok(agent.clone())))
            .session_manager(self.sessions.clone())
            .max_request_body_bytes(self.site.largest_body)
            // The server's own guard has checked the host and the origin.
            .allowed_hosts(Vec::new())
            .on_request_fn(move |http, extensions| {
                if let Ok(user) = access::client_user(&site, http, None) {
                    extensions.insert(Asker {
                        user,
                        identity: access::identity(http, &site.engine.profile()),
                        language: reading::accept_language(http),
                        base_url: site.base_url(http),
                    });
                }
            })
            .build();
        let scope = web::scope(MCP_PATH).app_data(web::Data::new(self.clone())).wrap(from_fn(bind_session));
        routes.service(scope.service(service.scope()));
        routes.route(&format!("{RESOURCE_PATH}{MCP_PATH}"), web::get().to(resource));
    }

    fn bound(&self, session: &str, user: &UserId) -> String {
        format!("{session}.{}", &sha256_hex(&format!("{} {session} {user}", self.secret))[..32])
    }
}

/// Tells a host where its user gets a token.
async fn resource(site: Shared, http: HttpRequest) -> Result<HttpResponse, Problem> {
    let issuer = site.access.issuer.as_ref().ok_or_else(|| Problem::not_found("route"))?;
    let servers: Vec<_> = issuer.name.split(',').map(str::trim).collect();
    Ok(HttpResponse::Ok()
        .json(json!({ "resource": format!("{}{MCP_PATH}", site.base_url(&http)), "authorization_servers": servers })))
}

/// A session's id holds a mark of its user, so that nobody else can read its questions or answer them.
async fn bind_session(
    door: web::Data<Door>,
    mut request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let user = match access::client_user(&door.site, request.request(), None) {
        Ok(user) => user,
        Err(problem) => return Ok(request.into_response(problem.error_response())),
    };
    if let Some(presented) = header(request.request(), SESSION.as_str()).map(str::to_owned) {
        let session = presented.split_once('.').map_or("", |(session, _)| session);
        if !access::matches_key(&presented, &door.bound(session, &user).into()) {
            return Ok(request.into_response(Problem::not_found("session").error_response()));
        }
        request.headers_mut().insert(SESSION, HeaderValue::try_from(session)?);
    } else if !request.headers().contains_key("mcp-method")
        && door.sessions.sessions.read().await.len() >= MOST_SESSIONS
    {
        let full = Problem::new(StatusCode::SERVICE_UNAVAILABLE, "Too many MCP sessions are open. Try again later.");
        return Ok(request.into_response(full.error_response()));
    }
    let mut response = next.call(request).await?.map_into_boxed_body();
    // The official Python client takes rmcp's 202 for a failure.
    if response.request().method() == "DELETE" && response.status() == StatusCode::ACCEPTED {
        *response.response_mut().status_mut() = StatusCode::NO_CONTENT;
    }
    if let Some(session) = response.headers().get(SESSION).and_then(|session| session.to_str().ok()) {
        let bound = HeaderValue::try_from(door.bound(session, &user))?;
        response.headers_mut().insert(SESSION, bound);
    }
    Ok(response)
}
