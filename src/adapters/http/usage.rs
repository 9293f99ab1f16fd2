//! Tokens and cost.

use actix_web::{HttpRequest, get, web};
use jiff::{ToSpan, civil::Date};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    access,
    problem::Problem,
    reading::{LONGEST_LIST, parse_name},
    site::Shared,
};
use crate::{
    adapters::wire::Usage,
    domain::spending::{Grouping, Spend, UsageFilter},
};

const USUAL_DAYS: i64 = 30;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service(report);
}

#[derive(Deserialize, IntoParams)]
struct UsageQuery {
    actor: Option<String>,
    /// The first day, in the agent's time zone. By default, 30 days are counted.
    since: Option<String>,
    /// The last day. By default, today.
    until: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct UsageReport {
    since: String,
    until: String,
    total: Usage,
    /// Oldest first, without those that had no call.
    days: Vec<Share>,
    /// The 200 with the most tokens. Erased users share the empty name.
    users: Vec<Share>,
    agents: Vec<Share>,
    /// What agents in other processes report has the empty name.
    models: Vec<Share>,
}

#[derive(Serialize, ToSchema)]
struct Share {
    name: String,
    #[serde(flatten)]
    usage: Usage,
}

fn day(name: &str, text: &Option<String>) -> Result<Option<Date>, Problem> {
    text.as_deref()
        .map(str::parse)
        .transpose()
        .map_err(|_| Problem::invalid(format!("{name} must be a day, such as 2027-01-31.")))
}

/// Tokens, cache hits and cost, of this agent and of its team.
#[utoipa::path(operation_id = "usage", params(UsageQuery), responses((status = 200, description = "The sums", body = UsageReport)))]
#[get("/api/usage")]
async fn report(
    site: Shared,
    http: HttpRequest,
    query: web::Query<UsageQuery>,
) -> Result<web::Json<UsageReport>, Problem> {
    access::operator(&http, "Usage is for operators.")?;
    let today = site.engine.now().to_zoned_datetime(site.engine.profile().timezone.clone()).date();
    let last_day = day("until", &query.until)?.unwrap_or(today);
    let first_day = day("since", &query.since)?.unwrap_or(last_day.saturating_sub((USUAL_DAYS - 1).days()));
    if first_day > last_day {
        return Err(Problem::invalid("since must not be after until."));
    }
    let user = query.actor.as_deref().map(|actor| parse_name("actor", Some(actor))).transpose()?;
    let filter = UsageFilter { first_day, last_day, user };
    let shares = |sums: Vec<(String, Spend)>| {
        sums.into_iter().map(|(name, spend)| Share { name, usage: spend.into() }).collect()
    };
    let mut days = site.engine.usage(&filter, Grouping::Day, usize::MAX).await?;
    days.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(web::Json(UsageReport {
        since: first_day.to_string(),
        until: last_day.to_string(),
        total: days.iter().map(|(_, spend)| *spend).sum::<Spend>().into(),
        days: shares(days),
        users: shares(site.engine.usage(&filter, Grouping::User, LONGEST_LIST).await?),
        agents: shares(site.engine.usage(&filter, Grouping::Agent, LONGEST_LIST).await?),
        models: shares(site.engine.usage(&filter, Grouping::Model, LONGEST_LIST).await?),
    }))
}
