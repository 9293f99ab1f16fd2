//! The ledger, as JSON and as CSV.

use actix_web::{HttpRequest, HttpResponse, get, http::StatusCode, web};
use futures::{StreamExt, stream};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::{
    access,
    problem::Problem,
    reading::{LONGEST_LIST, page_of, page_size, parse_name},
    site::{Shared, Site},
};
use crate::{
    adapters::wire::Action,
    domain::{
        approval::{TIME, USER},
        ledger::{Decided, LedgerFilter, LedgerRecord, Stage},
    },
};

const COLUMNS: [&str; 17] = [
    "id",
    "asked_at",
    "user",
    "session",
    "message",
    "target",
    "action",
    "proposed",
    "rule",
    "status",
    "waiting_for",
    "decided_by",
    "decided_at",
    "reason",
    "decisions",
    "result",
    "updated_at",
];

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service(list);
}

#[derive(Deserialize, IntoParams)]
struct LedgerQuery {
    actor: Option<String>,
    status: Option<String>,
    /// A tool's name, or an agent's.
    tool: Option<String>,
    /// Who decided last.
    decided_by: Option<String>,
    /// Asked at or after this instant, or from the start of this day in the agent's time zone.
    since: Option<String>,
    /// Asked before this instant, or up to the end of this day.
    until: Option<String>,
    /// 50 by default, and kept within 1 to 200.
    limit: Option<i64>,
    /// The `next` of the page before.
    after: Option<i64>,
    /// `csv` gives all that match.
    format: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Entries {
    entries: Vec<LedgerEntry>,
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct LedgerEntry {
    id: String,
    /// Null once an operator has erased them.
    user: Option<String>,
    session: Option<String>,
    /// The user's words that led to it.
    message: String,
    target: String,
    #[schema(value_type = Object)]
    action: Action,
    /// What it was before an edit.
    #[schema(value_type = Option<Object>)]
    #[serde(skip_serializing_if = "Option::is_none")]
    proposed: Option<Action>,
    /// The action in its tool server's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
    rule: Option<String>,
    /// `waiting`, `approved`, `scheduled`, `sending`, `denied`, or that of its receipt.
    status: &'static str,
    waiting_for: Option<String>,
    expires_at: Option<String>,
    /// The time on its card, if it was for later.
    #[serde(skip_serializing_if = "Option::is_none")]
    send_at: Option<String>,
    may_repeat: bool,
    /// These three are of the last of `decisions`.
    decided_by: Option<String>,
    decided_at: Option<String>,
    reason: Option<String>,
    decisions: Vec<LedgerDecision>,
    result: String,
    asked_at: String,
    updated_at: String,
}

#[derive(Serialize, ToSchema)]
struct LedgerDecision {
    by: String,
    role: Option<String>,
    approve: bool,
    reason: Option<String>,
    at: String,
}

impl From<LedgerRecord> for LedgerEntry {
    fn from(LedgerRecord { user, session, line, .. }: LedgerRecord) -> Self {
        let (waiting_for, expires_at) = match &line.stage {
            Stage::Waiting { role, expires_at, holder } => (
                Some(role.as_deref().unwrap_or(if holder.is_some() { TIME } else { USER }).to_owned()),
                Some(expires_at.to_string()),
            ),
            _ => (None, None),
        };
        let last = line.decisions.last().cloned();
        let decision = |Decided { by, role, approve, reason, at }| LedgerDecision {
            by,
            role,
            approve,
            reason,
            at: at.to_string(),
        };
        Self {
            id: line.id,
            user: user.map(|user| user.to_string()),
            session: session.map(|session| session.to_string()),
            message: line.message,
            summary: line.summary,
            target: line.target,
            action: line.action.into(),
            proposed: line.proposed.map(Into::into),
            rule: line.rule,
            status: line.stage.name(),
            waiting_for,
            expires_at,
            send_at: line.send_at.map(|at| at.to_string()),
            may_repeat: line.may_repeat,
            decided_by: last.as_ref().map(|last| last.by.clone()),
            decided_at: last.as_ref().map(|last| last.at.to_string()),
            reason: last.and_then(|last| last.reason),
            decisions: line.decisions.into_iter().map(decision).collect(),
            result: line.result,
            asked_at: line.asked_at.to_string(),
            updated_at: line.updated_at.to_string(),
        }
    }
}

/// The records, and what `after` must be for more.
pub async fn page(site: &Site, filter: LedgerFilter) -> Result<(Vec<LedgerRecord>, Option<i64>), Problem> {
    if !site.has_ledger {
        return Err(Problem::new(
            StatusCode::CONFLICT,
            "AgentBase Memory cannot hold a ledger. It needs DATABASE_URL.",
        ));
    }
    let size = filter.limit;
    let records = site.engine.team_ledger(&LedgerFilter { limit: size + 1, ..filter }).await?;
    Ok(page_of(records, size, |record| record.number))
}

impl LedgerQuery {
    fn filter(&self, zone: &TimeZone) -> Result<LedgerFilter, Problem> {
        let given =
            |text: &Option<String>| text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
        let status = given(&self.status);
        if status.as_deref().is_some_and(|status| !Stage::NAMES.contains(&status)) {
            return Err(Problem::invalid(format!("status must be one of {}.", Stage::NAMES.join(", "))));
        }
        let instant = |name: &str, text: &Option<String>, days_on: i64| {
            let read = |text: String| {
                let of_day = || text.parse::<Date>().ok().filter(|_| text.len() == "2026-12-31".len());
                let start = || {
                    of_day()?.checked_add(jiff::Span::new().days(days_on)).ok()?.to_zoned_datetime(zone.clone()).ok()
                };
                let at = text.parse::<Timestamp>().ok().or_else(|| start().map(|start| start.timestamp()));
                at.ok_or_else(|| Problem::invalid(format!("{name} must be like 2026-12-31 or 2026-12-31T09:00:00Z.")))
            };
            given(text).map(read).transpose()
        };
        Ok(LedgerFilter {
            user: given(&self.actor).map(|actor| parse_name("actor", Some(&actor))).transpose()?,
            status,
            tool: given(&self.tool),
            decided_by: given(&self.decided_by),
            since: instant("since", &self.since, 0)?,
            until: instant("until", &self.until, 1)?,
            after: self.after,
            limit: page_size(self.limit),
            ..LedgerFilter::default()
        })
    }
}

/// Every action, newest first. For operators.
#[utoipa::path(operation_id = "ledger", params(LedgerQuery), responses((status = 200, description = "The actions", content((Entries = "application/json"), (String = "text/csv")))))]
#[get("/api/ledger")]
async fn list(site: Shared, http: HttpRequest, query: web::Query<LedgerQuery>) -> Result<HttpResponse, Problem> {
    access::operator(&http, "The ledger is for operators.")?;
    let filter = query.filter(&site.engine.profile().timezone)?;
    match query.format.as_deref() {
        Some("csv") => as_csv(site, LedgerFilter { limit: LONGEST_LIST, ..filter }).await,
        Some("json") | None => {
            let (records, next) = page(&site, filter).await?;
            let entries = records.into_iter().map(Into::into).collect();
            Ok(HttpResponse::Ok().json(Entries { entries, next: next.map(|next| next.to_string()) }))
        }
        Some(_) => Err(Problem::invalid("format must be json or csv.")),
    }
}

/// Pages are read as the client takes them.
async fn as_csv(site: Shared, filter: LedgerFilter) -> Result<HttpResponse, Problem> {
    let (first, next) = page(&site, filter.clone()).await?;
    let later = stream::try_unfold(next, move |after| {
        let (site, filter) = (site.clone(), LedgerFilter { after, ..filter.clone() });
        async move {
            if after.is_none() {
                return Ok::<_, Problem>(None);
            }
            let (records, next) = page(&site, filter).await?;
            Ok(Some((csv_of(records.into_iter().map(row)), next)))
        }
    });
    let opening = csv_of([COLUMNS.map(str::to_owned)].into_iter().chain(first.into_iter().map(row)));
    Ok(HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header(("Content-Disposition", "attachment; filename=\"ledger.csv\""))
        .streaming(stream::iter([Ok(opening)]).chain(later)))
}

fn row(record: LedgerRecord) -> [String; COLUMNS.len()] {
    let entry = json!(LedgerEntry::from(record));
    COLUMNS.map(|column| match &entry[column] {
        Value::Null => String::new(),
        // A spreadsheet runs a cell that begins like a formula.
        Value::String(text)
            if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
                || text.starts_with(['\t', '\r', '\n']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    })
}

/// Every cell is quoted, since some spreadsheets split at a semicolon.
fn csv_of(rows: impl Iterator<Item = [String; COLUMNS.len()]>) -> web::Bytes {
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    rows.for_each(|row| writer.write_record(row).expect("the rows are alike, and go to memory"));
    writer.into_inner().unwrap_or_default().into()
}
