//! A user's view of what is remembered about them.

use actix_web::{HttpRequest, delete, get, http::StatusCode, patch, post, web};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use validator::{Validate, ValidationError};

use super::{
    access,
    problem::{Problem, SUCCESS, Success},
    reading::{self, Actor},
    site::{Shared, Site},
};
use crate::{
    adapters::wire,
    app::{MemoryService, StoreResult},
    domain::{
        ids::UserId,
        memory::{Fact, LONGEST_FACT},
        request::LONGEST_MESSAGE,
        text::clip,
    },
};

const LONGEST_LIST: usize = 100;
const USUAL_MATCHES: usize = 10;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((list, add, edit, forget));
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    id: String,
    memory: String,
    strategy: String,
    /// The user's words that it came from.
    source: Option<String>,
    /// Those words came through another agent.
    relayed: bool,
    /// It goes with every turn.
    pinned: bool,
    created_at: String,
    expires_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f32>,
}

#[derive(Serialize, ToSchema)]
struct Group {
    strategy_id: String,
    strategy: String,
    records: Vec<Record>,
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Listing {
    Groups { actor: String, groups: Vec<Group> },
    Matches { records: Vec<Record>, next: Option<String> },
}

#[derive(Deserialize, IntoParams)]
struct Search {
    actor: Option<String>,
    /// With it, the reply is the best matches and not the groups.
    q: Option<String>,
    /// Only this group.
    strategy: Option<String>,
    /// 10 matches or 100 of each group by default, and kept within 1 to 100.
    limit: Option<i64>,
    /// The `next` of the page before. That of a group needs its `strategy`.
    after: Option<String>,
}

#[derive(Deserialize, Validate, ToSchema)]
struct FactBody {
    #[validate(custom(function = "is_a_fact"))]
    memory: String,
    /// One of the agent file's, by default its first.
    strategy: Option<String>,
    /// By default, whether its words tell of an allergy, a diet, health or an access need.
    pinned: Option<bool>,
}

#[derive(Deserialize, Validate, ToSchema)]
struct FactChange {
    #[validate(custom(function = "is_a_fact"))]
    memory: Option<String>,
    pinned: Option<bool>,
}

fn is_a_fact(text: &str) -> Result<(), ValidationError> {
    let fits = text.chars().count() <= LONGEST_FACT && !text.replace('\0', "").trim().is_empty();
    fits.then_some(()).ok_or_else(|| {
        ValidationError::new("length").with_message(format!("must be 1 to {LONGEST_FACT} characters").into())
    })
}

impl From<Fact> for Record {
    fn from(Fact { id, text, strategy, source, relayed, pinned, created_at, expires_at }: Fact) -> Self {
        let (created_at, expires_at) = (created_at.to_string(), expires_at.map(|at| at.to_string()));
        Self { id, memory: text, strategy, source, relayed, pinned, created_at, expires_at, score: None }
    }
}

pub async fn all_records(site: &Site, user: &UserId) -> StoreResult<Vec<Record>> {
    let (mut spaces, mut records) = (std::collections::HashSet::new(), Vec::new());
    for memory in site.engine.team().into_iter().filter_map(|engine| engine.memory.clone()) {
        if spaces.insert(memory.policy.space.clone()) {
            records.extend(memory.all(user).await?.into_iter().map(Record::from));
        }
    }
    Ok(records)
}

fn memory(site: &Site) -> Result<&MemoryService, Problem> {
    site.engine.memory.as_deref().ok_or_else(|| Problem::not_found("memory: this agent has long-term memory off"))
}

fn found(fact: Option<Fact>) -> Result<web::Json<Record>, Problem> {
    fact.map(|fact| web::Json(fact.into())).ok_or_else(|| Problem::not_found("fact"))
}

async fn with_pin(memory: &MemoryService, user: &UserId, id: &str, pinned: bool) -> Result<web::Json<Record>, Problem> {
    let record = found(memory.pin(user, id, pinned).await?)?;
    let cannot = "AgentBase Memory cannot keep a pin; a fact's words decide. Pinning needs facts in DATABASE_URL.";
    if record.pinned == pinned { Ok(record) } else { Err(Problem::new(StatusCode::CONFLICT, cannot)) }
}

impl Search {
    fn limit(&self, usual: usize) -> usize {
        self.limit.map_or(usual, |limit| limit.clamp(1, LONGEST_LIST as i64) as usize)
    }

    async fn group(&self, memory: &MemoryService, user: &UserId, strategy: String) -> Group {
        let limit = self.limit(LONGEST_LIST);
        let facts = memory.list(user, &strategy, self.after.clone(), limit + 1).await;
        let error = facts.as_ref().inspect_err(|error| tracing::error!(%error, "cannot list facts")).is_err();
        let (facts, next) = reading::page_of(facts.unwrap_or_default(), limit, |fact| fact.id.clone());
        let (records, error) = (wire::all(facts), error.then_some("These facts could not be read."));
        Group { strategy_id: memory.strategy_id(&strategy), strategy, records, next, error }
    }

    async fn matches(&self, memory: &MemoryService, user: &UserId, words: &str) -> Result<Listing, Problem> {
        let (skipped, limit) = (reading::cursor::<u16>(&self.after)?.map_or(0, usize::from), self.limit(USUAL_MATCHES));
        let found = memory.search(user, clip(words, LONGEST_MESSAGE), skipped + limit + 1).await?;
        let records =
            found.into_iter().skip(skipped).map(|found| Record { score: Some(found.score), ..found.fact.into() });
        let (records, next) = reading::page_of(records, limit, |_| (skipped + limit).to_string());
        Ok(Listing::Matches { records, next })
    }
}

/// The newest facts of each strategy, or the best matches for `q`.
#[utoipa::path(params(Search), responses((status = 200, description = "The facts", body = Listing)))]
#[get("/api/memory")]
async fn list(site: Shared, http: HttpRequest, query: web::Query<Search>) -> Result<web::Json<Listing>, Problem> {
    let user = access::user(&http, query.actor.as_deref())?;
    Ok(web::Json(match (&query.q, &site.engine.memory) {
        (Some(words), Some(memory)) if !words.trim().is_empty() => query.matches(memory, &user, words).await?,
        (Some(_), _) => Listing::Matches { records: Vec::new(), next: None },
        (None, _) if query.after.is_some() && query.strategy.is_none() => {
            return Err(Problem::invalid("after needs the strategy of the group that gave it."));
        }
        (None, None) => Listing::Groups { groups: Vec::new(), actor: user.to_string() },
        (None, Some(memory)) => {
            let mut strategies = memory.strategies(&user).await;
            strategies.retain(|name| query.strategy.as_ref().is_none_or(|wanted| wanted == name));
            let groups = strategies.into_iter().map(|strategy| query.group(memory, &user, strategy));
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
    let memory = memory(&site)?;
    if body.strategy.as_ref().is_some_and(|name| memory.policy.strategy(name).is_none()) {
        let names: Vec<_> = memory.policy.strategies.iter().map(|strategy| strategy.name.as_str()).collect();
        return Err(Problem::invalid(format!("strategy must be one of {}.", names.join(", "))));
    }
    let record = found(memory.add(&user, &body.memory, body.strategy.as_deref()).await?)?;
    match body.pinned {
        Some(pinned) => with_pin(memory, &user, &record.id, pinned).await,
        None => Ok(record),
    }
}

/// Replaces a fact's text, or pins or unpins it.
#[utoipa::path(params(Actor), request_body = FactChange, responses((status = 200, description = "The record", body = Record)))]
#[patch("/api/memory/{id}")]
async fn edit(
    site: Shared,
    http: HttpRequest,
    id: web::Path<String>,
    query: web::Query<Actor>,
    body: web::Payload,
) -> Result<web::Json<Record>, Problem> {
    let (user, body) = (access::user(&http, query.actor.as_deref())?, reading::json::<FactChange>(&site, body).await?);
    let memory = memory(&site)?;
    let edited = match &body.memory {
        Some(text) => Some(found(memory.edit(&user, &id, text).await?)?),
        None => None,
    };
    match (body.pinned, edited) {
        (Some(pinned), edited) => {
            with_pin(memory, &user, edited.as_ref().map_or(&*id, |record| &record.id), pinned).await
        }
        (None, edited) => edited.ok_or_else(|| Problem::invalid("Give `memory`, `pinned` or both.")),
    }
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
    found(memory(&site)?.forget(&user, &id).await?).map(|_| SUCCESS)
}
