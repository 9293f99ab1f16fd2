//! The approvers' inbox.

use actix_web::{HttpRequest, get, http::StatusCode, post, web};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use validator::Validate;

use super::{
    access,
    ledger::{LedgerEntry, page},
    problem::Problem,
    reading,
    site::{Shared, Site},
};
use crate::{
    adapters::wire,
    domain::{approval::Decision, ledger::LedgerFilter, staff::Staff},
};

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((list, decide));
}

#[derive(Deserialize, IntoParams)]
struct Paging {
    /// 50 by default, and kept within 1 to 200.
    limit: Option<i64>,
    /// The `next` of the page before.
    after: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Approvals {
    approvals: Vec<Waiting>,
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Waiting {
    #[serde(flatten)]
    entry: LedgerEntry,
    may_decide: bool,
}

/// A misspelt `arguments` would approve the action unedited, so no other field is taken.
#[derive(Deserialize, Validate, ToSchema)]
#[serde(deny_unknown_fields)]
struct Verdict {
    approve: bool,
    /// The user is told it.
    #[validate(length(max = 1000, message = "must have at most 1,000 characters"))]
    reason: Option<String>,
    /// In place of the action's own.
    #[schema(value_type = Option<Object>)]
    #[serde(default, deserialize_with = "wire::edit")]
    arguments: Option<Value>,
}

fn approver(site: &Site, http: &HttpRequest) -> Result<Staff, Problem> {
    let staff = access::staff(http);
    let is_approver = staff.is_operator() || !site.engine.approver_roles(&staff).is_empty();
    is_approver
        .then_some(staff)
        .ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "Your token has no role that decides anything here."))
}

/// What waits for the caller's roles, oldest first. An operator sees all that waits.
#[utoipa::path(operation_id = "approvals", params(Paging), responses((status = 200, description = "The actions", body = Approvals)))]
#[get("/api/approvals")]
async fn list(site: Shared, http: HttpRequest, query: web::Query<Paging>) -> Result<web::Json<Approvals>, Problem> {
    let staff = approver(&site, &http)?;
    let filter = LedgerFilter {
        status: Some("waiting".into()),
        roles: if staff.is_operator() { Vec::new() } else { site.engine.approver_roles(&staff) },
        with_held: !site.engine.setup().members.is_empty(),
        oldest_first: true,
        after: query.after,
        limit: reading::page_size(query.limit),
        ..LedgerFilter::default()
    };
    let (records, next) = page(&site, filter).await?;
    let waiting = |record| Waiting { may_decide: site.engine.may_decide(&staff, &record), entry: record.into() };
    Ok(web::Json(Approvals {
        approvals: records.into_iter().map(waiting).collect(),
        next: next.map(|next| next.to_string()),
    }))
}

/// Approves, edits or refuses an action that waits for one of the caller's roles.
#[utoipa::path(request_body = Verdict, responses((status = 200, description = "The action as it now stands", body = LedgerEntry)))]
#[post("/api/approvals/{id}")]
async fn decide(
    site: Shared,
    http: HttpRequest,
    id: web::Path<String>,
    body: web::Payload,
) -> Result<web::Json<LedgerEntry>, Problem> {
    let staff = approver(&site, &http)?;
    let Verdict { approve, reason, arguments } = reading::json(&site, body).await?;
    let reason = reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    let decision = Decision { id: id.into_inner(), approve, arguments };
    Ok(web::Json(site.engine.review(&staff, decision, reason).await?.into()))
}
