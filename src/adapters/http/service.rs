//! What the server says about itself.

use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, get, web};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::timeout;
use utoipa::ToSchema;

use super::{
    access::{self, Principal},
    problem::Problem,
    site::Shared,
};
use crate::{
    app::Reachability,
    domain::{ids::UserId, page::Page, visitors::is_visitor},
};

/// The claims that a person is shown by, best first.
const NAMES: [&str; 3] = ["name", "preferred_username", "email"];
const STORE_WAIT: Duration = Duration::from_secs(15);

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((health, ready, info, metrics));
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
    time_of_last_update: i64,
}

#[derive(Serialize, ToSchema)]
struct Readiness {
    /// `ok` or `degraded`.
    status: &'static str,
    #[schema(value_type = Object)]
    checks: Value,
}

#[derive(Serialize, ToSchema)]
struct Info {
    agent: String,
    auth_required: bool,
    /// An authorised caller also gets the model, the agents, the tool servers and the skills.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    details: Value,
}

/// The process is alive.
#[utoipa::path(security(()), responses((status = 200, description = "Alive", body = Health)))]
#[get("/health")]
async fn health(site: Shared) -> web::Json<Health> {
    web::Json(Health { status: "Healthy", time_of_last_update: site.started_at.as_second() })
}

/// Tries the store, each agent and each tool server. It spends no tokens.
#[utoipa::path(responses(
    (status = 200, description = "All is reachable", body = Readiness),
    (status = 503, description = "Something is not", body = Readiness),
))]
#[get("/ready")]
async fn ready(site: Shared, http: HttpRequest) -> HttpResponse {
    let engine = &site.engine;
    let setup = engine.setup();
    let (store, sources) = tokio::join!(timeout(STORE_WAIT, engine.ping_store()), setup.directory.probe());
    let memory = match store {
        Ok(Ok(())) => json!({ "ok": true }),
        Ok(Err(error)) => {
            tracing::error!(%error, "the readiness check failed");
            json!({ "ok": false, "error": "unavailable" })
        }
        Err(_) => json!({ "ok": false, "error": "timeout" }),
    };
    let (agents, servers): (Vec<_>, Vec<_>) = sources.into_iter().partition(|source| source.is_agent);
    let (up, down): (Vec<Reachability>, Vec<_>) = agents.into_iter().partition(|agent| agent.reachable);
    let (available, unavailable): (Vec<_>, Vec<_>) =
        (up.iter().map(|agent| &agent.name).collect(), down.iter().map(|agent| &agent.label).collect());
    let tool_count: usize = servers.iter().filter(|server| server.reachable).map(|server| server.tools).sum();
    let tools = json!({ "ok": servers.iter().all(|server| server.reachable), "tools": tool_count });
    let mut llm = json!({ "ok": true, "model": site.model() });
    if let Some(cause) = engine.model_failure() {
        (llm["ok"], llm["error"]) = (json!(false), json!(cause.name()));
    }
    // One sample calls its tool check `mcp`, and the other `gateway`.
    let checks = json!({
        "memory": memory,
        "llm": llm,
        "mcp": tools,
        "gateway": tools,
        "agents": { "ok": down.is_empty(), "available": available, "unavailable": unavailable },
    });
    // The model is left out: a replica that got no traffic could never see it recover.
    let is_well = ["memory", "mcp", "agents"].into_iter().all(|name| checks[name]["ok"] == true);
    let checks = if access::is_guest(&site, &http) { json!({}) } else { checks };
    if is_well && !engine.is_draining() {
        HttpResponse::Ok().json(Readiness { status: "ok", checks })
    } else {
        HttpResponse::ServiceUnavailable()
            .insert_header(("Retry-After", 5))
            .json(Readiness { status: "degraded", checks })
    }
}

/// How the caller was let in, as whom, and the name to show.
fn caller(principal: Principal, site: &Shared, http: &HttpRequest) -> (&'static str, Option<UserId>, Option<String>) {
    match principal {
        Principal::User(user, _) if is_visitor(&user) => ("visitor", Some(user), None),
        Principal::User(user, identity) => {
            let name = NAMES.iter().find_map(|claim| identity.claims.get(*claim)?.as_str().map(str::to_owned));
            (if http.headers().contains_key("Authorization") { "jwt" } else { "session" }, Some(user), name)
        }
        Principal::Trusted => (if site.access.is_required() { "key" } else { "none" }, None, None),
    }
}

/// Which agent this is.
#[utoipa::path(security((), ("apiKey" = []), ("bearer" = [])), responses((status = 200, description = "The agent", body = Info)))]
#[get("/api/info")]
async fn info(site: Shared, http: HttpRequest) -> web::Json<Info> {
    let profile = &site.engine.profile();
    let mut details = access::principal(&http).map_or(json!({}), |principal| {
        let (agents, servers): (Vec<_>, Vec<_>) = site.engine.setup().directory.known().into_iter().partition(|source| source.is_agent);
        let (auth, user, name) = caller(principal, &site, &http);
        let staff = access::staff(&http);
        json!({
            "description": profile.description,
            "auth": auth,
            "user": user,
            "name": name,
            "operator": staff.is_operator(),
            "approver_roles": site.engine.approver_roles(&staff),
            "ledger_days": profile.ledger_keeps.map(|keeps| keeps.as_secs() / 86_400),
            "llm_model": site.model(),
            "llm_error": site.engine.model_failure().map(|cause| cause.name()),
            "bookings": site.restaurant.is_some(),
            "offline": site.model() == crate::adapters::offline::MODEL_NAME,
            "files": site.files.is_some(),
            "reminders": profile.reminders.is_some(),
            "timers": site.engine.keeps_time(),
            "message_chars": profile.conduct.message_chars,
            "memory": profile.memory.is_some(),
            "memory_id": site.memory_id,
            "gateway": site.gateway,
            "agents": Value::from_iter(agents.iter().map(|agent| json!({ "label": agent.label, "name": agent.name, "reachable": agent.reachable }))),
            "servers": Value::from_iter(servers.iter().map(|server| json!({ "name": server.label, "reachable": server.reachable, "tools": server.tools }))),
            "skills": Value::from_iter(profile.skills.iter().map(|skill| json!({ "name": skill.name, "examples": skill.examples }))),
        })
    });
    if access::is_guest(&site, &http) && details.get("auth").is_some() {
        ["llm_model", "llm_error", "memory_id", "gateway"].into_iter().for_each(|name| details[name] = Value::Null);
        (details["agents"], details["servers"]) = (json!([]), json!([]));
    }
    let Page { title, color, logo, is_for_guests: guest, takes_visitors: visitors } = &profile.page;
    if title.is_some() || color.is_some() || logo.is_some() || *guest {
        details["page"] =
            json!({ "title": title, "color": color, "logo": logo.is_some(), "guest": guest, "visitors": visitors });
    }
    if site.sessions.is_some() {
        details["sign_in"] = true.into();
    }
    if site.access.issuer.is_some() && site.access.api_key.is_none() {
        details["takes_key"] = false.into();
    }
    web::Json(Info { agent: profile.name.to_string(), auth_required: site.access.is_required(), details })
}

/// Prometheus metrics.
#[utoipa::path(responses((status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
#[get("/metrics")]
async fn metrics(site: Shared, http: HttpRequest) -> Result<HttpResponse, Problem> {
    if site.engine.profile().page.is_for_guests {
        access::operator(&http, "Only an operator may read the metrics.")?;
    }
    let text = site.metrics.render(crate::adapters::event_loop::task_count());
    Ok(HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text))
}
