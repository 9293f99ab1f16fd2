//! A user's view of what is remembered about them.

use actix_web::{HttpRequest, delete, get, patch, post, web};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use validator::{Validate, ValidationError};

use super::{
    Shared, Site, access,
    conversations::{SUCCESS, Success},
    problem::Problem,
    reading::{self, Actor},
};
use crate::{
    app::Recollection,
    domain::{
        ids::UserId,
        memory::{Fact, LONGEST_FACT, MOST_FACTS, Strategy},
        request::LONGEST_MESSAGE,
        text::clip,
    },
    ports::StoreResult,
};

const LONGEST_LIST: usize = 100;
const USUAL_MATCHES: i64 = 10;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((list, add, edit, forget));
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    id: String,
    memory: String,
    strategy: &'static str,
    /// The user's words that it came from.
    source: Option<String>,
    /// Those words came through another agent.
    relayed: bool,
    created_at: String,
    expires_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f32>,
}

#[derive(Serialize, ToSchema)]
struct Group {
    strategy_id: String,
    strategy: &'static str,
    records: Vec<Record>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Listing {
    Groups { actor: String, groups: Vec<Group> },
    Matches { records: Vec<Record> },
}

#[derive(Deserialize, IntoParams)]
struct Search {
    actor: Option<String>,
    /// With it, the reply is the best matches and not the groups.
    q: Option<String>,
    /// 10 by default, and kept within 1 to 100.
    limit: Option<i64>,
}

#[derive(Deserialize, Validate, ToSchema)]
struct FactBody {
    #[validate(custom(function = "is_a_fact"))]
    memory: String,
    /// `user-preferences` (the default) or `trip-facts`. An edit keeps the record's.
    #[schema(value_type = Option<String>)]
    strategy: Option<Strategy>,
}

fn is_a_fact(text: &str) -> Result<(), ValidationError> {
    let fits = text.chars().count() <= LONGEST_FACT && !text.replace('\0', "").trim().is_empty();
    fits.then_some(()).ok_or_else(|| {
        ValidationError::new("length").with_message(format!("must be 1 to {LONGEST_FACT} characters").into())
    })
}

impl From<Fact> for Record {
    fn from(Fact { id, text, strategy, source, relayed, created_at, expires_at }: Fact) -> Self {
        let (created_at, expires_at) = (created_at.to_string(), expires_at.map(|at| at.to_string()));
        Self { id, memory: text, strategy: strategy.name(), source, relayed, created_at, expires_at, score: None }
    }
}

pub async fn all_records(site: &Site, user: &UserId) -> StoreResult<Vec<Record>> {
    let mut records = Vec::new();
    for (memory, strategy) in
        site.engine.memory.iter().flat_map(|memory| Strategy::ALL.map(|strategy| (memory, strategy)))
    {
        records.extend(memory.store.list(user, strategy, 2 * MOST_FACTS).await?.into_iter().map(Record::from));
    }
    Ok(records)
}

fn memory(site: &Site) -> Result<&Recollection, Problem> {
    site.engine.memory.as_deref().ok_or_else(|| Problem::not_found("memory: this agent has long-term memory off"))
}

fn found(fact: Option<Fact>) -> Result<web::Json<Record>, Problem> {
    fact.map(|fact| web::Json(fact.into())).ok_or_else(|| Problem::not_found("fact"))
}

async fn group(memory: &Recollection, user: &UserId, strategy: Strategy) -> Group {
    let facts = memory
        .store
        .list(user, strategy, LONGEST_LIST)
        .await
        .inspect_err(|error| tracing::error!(%error, "cannot list facts"));
    let error = facts.is_err().then_some("These facts could not be read.");
    let records = facts.unwrap_or_default().into_iter().map(Record::from).collect();
    Group { strategy_id: memory.store.strategy_id(strategy), strategy: strategy.name(), records, error }
}

/// The newest 100 facts of each strategy, or the best matches for `q`.
#[utoipa::path(params(Search), responses((status = 200, description = "The facts", body = Listing)))]
#[get("/api/memory")]
async fn list(site: Shared, http: HttpRequest, query: web::Query<Search>) -> Result<web::Json<Listing>, Problem> {
    let user = access::user(&http, query.actor.as_deref())?;
    let limit = query.limit.unwrap_or(USUAL_MATCHES).clamp(1, LONGEST_LIST as i64) as usize;
    Ok(web::Json(match (&query.q, &site.engine.memory) {
        (Some(words), Some(memory)) if !words.trim().is_empty() => {
            let matches = memory.search(&user, clip(words, LONGEST_MESSAGE), limit).await?.into_iter();
            Listing::Matches {
                records: matches.map(|found| Record { score: Some(found.score), ..found.fact.into() }).collect(),
            }
        }
        (Some(_), _) => Listing::Matches { records: Vec::new() },
        (None, memory) => {
            let groups = memory.iter().flat_map(|memory| Strategy::ALL.map(|strategy| group(memory, &user, strategy)));
            Listing::Groups { groups: futures::future::join_all(groups).await, actor: user.to_string() }
        }
    }))
}

/// Stores a fact as given. A repeat returns the existing record.
#[utoipa::path(params(Actor), request_body = FactBody, responses((status = 200, description = "The record", body = Record)))]
#[post("/api/memory")]
async fn add(
    site: Shared,
    http: HttpRequest,
    query: web::Query<Actor>,
    body: web::Payload,
) -> Result<web::Json<Record>, Problem> {
    let (user, body) = (access::user(&http, query.actor.as_deref())?, reading::json::<FactBody>(&site, body).await?);
    found(memory(&site)?.add(&user, &body.memory, body.strategy.unwrap_or_default()).await?)
}

/// Replaces a fact's text.
#[utoipa::path(params(Actor), request_body = FactBody, responses((status = 200, description = "The record", body = Record)))]
#[patch("/api/memory/{id}")]
async fn edit(
    site: Shared,
    http: HttpRequest,
    id: web::Path<String>,
    query: web::Query<Actor>,
    body: web::Payload,
) -> Result<web::Json<Record>, Problem> {
    let (user, body) = (access::user(&http, query.actor.as_deref())?, reading::json::<FactBody>(&site, body).await?);
    found(memory(&site)?.edit(&user, &id, &body.memory).await?)
}

/// Forgets a fact.
#[utoipa::path(params(Actor), responses((status = 200, description = "It is gone", body = Success)))]
#[delete("/api/memory/{id}")]
async fn forget(
    site: Shared,
    http: HttpRequest,
    id: web::Path<String>,
    query: web::Query<Actor>,
) -> Result<web::Json<Success>, Problem> {
    let user = access::user(&http, query.actor.as_deref())?;
    found(memory(&site)?.store.forget(&user, &id).await?).map(|_| SUCCESS)
}
