//! Long-term memory in the service, which extracts and ranks by itself.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use futures::future::try_join_all;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use super::service::{Call, Repeat, Service, actor_id, read_time};
use crate::{
    domain::{
        ids::UserId,
        memory::{Fact, Found, identity::digest, needs::is_safety_need},
        text::clip,
    },
    ports::{Embedding, Memory, NewFact, StoreError, StoreResult},
};

/// The names of the two whose ids are configured.
pub const STRATEGIES: [&str; 2] = ["user-preferences", "trip-facts"];
/// The service has no paging for records.
const LONGEST_LIST: usize = 200;
const FEWEST_MATCHES: usize = 5;
const LONGEST_QUERY: usize = 1_000;
const LEAST_SCORE: f32 = 0.3;
const MATCHES_KEPT: usize = 2_000;
const MOST_ERASING_ROUNDS: usize = 500;

pub struct PlatformMemory {
    service: Arc<Service>,
    strategies: [String; 2],
    /// The latest search results, and whose they are. A listing does not reach every record.
    matches: Mutex<VecDeque<(UserId, Fact)>>,
}

fn read_records(records: Option<Value>, strategy: &str) -> Vec<Found> {
    let found = |record: &Value| {
        let stamp = record["created_at"].as_str().or(record["createdAt"].as_str()).unwrap_or_default();
        let created_at = read_time(stamp);
        let text = record["memory"].as_str()?;
        let fact = Fact {
            id: record["id"].as_str()?.into(),
            text: text.into(),
            pinned: is_safety_need(text),
            strategy: strategy.into(),
            created_at,
            ..Fact::default()
        };
        Some(Found { fact, score: record["score"].as_f64().unwrap_or(0.0) as f32 })
    };
    records.iter().filter_map(Value::as_array).flatten().filter_map(found).collect()
}

impl PlatformMemory {
    pub fn new(service: Arc<Service>, strategies: [String; 2]) -> Self {
        Self { service, strategies, matches: Mutex::default() }
    }

    fn namespace(&self, user: &UserId, strategy: &str) -> String {
        format!("/strategies/{}/actors/{}", self.strategy_id(strategy), actor_id(user))
    }

    async fn post(
        &self,
        action: &str,
        user: &UserId,
        strategy: &str,
        body: Value,
        repeat: Repeat,
    ) -> StoreResult<Option<Value>> {
        let query = [("namespace", &*self.namespace(user, strategy))];
        self.service.send(Call { method: Method::POST, path: &[action], query: &query, body: Some(body), repeat }).await
    }

    async fn all(&self, user: &UserId) -> StoreResult<Vec<Fact>> {
        Ok(try_join_all(STRATEGIES.map(|strategy| self.list(user, strategy, None, LONGEST_LIST))).await?.concat())
    }

    /// The service deletes by id alone, so a record is first found among the user's own.
    async fn own(&self, user: &UserId, id: &str) -> StoreResult<Option<Fact>> {
        let listed = self.all(user).await?.into_iter().find(|fact| fact.id == id);
        let matched = || {
            self.matches
                .lock()
                .iter()
                .find(|(owner, fact)| owner == user && fact.id == id)
                .map(|(_, fact)| fact.clone())
        };
        Ok(listed.or_else(matched))
    }

    async fn insert(&self, user: &UserId, strategy: &str, text: &str) -> StoreResult<Fact> {
        self.post(
            "memory-records:insert-directly",
            user,
            strategy,
            json!({ "memoryRecords": [text] }),
            Repeat::IfRefused,
        )
        .await?;
        // The service does not say what id it gave.
        let listed = self.list(user, strategy, None, LONGEST_LIST).await?.into_iter().find(|fact| fact.text == text);
        Ok(listed.unwrap_or_else(|| Fact {
            text: text.to_owned(),
            strategy: strategy.into(),
            created_at: jiff::Timestamp::now(),
            ..Fact::default()
        }))
    }

    async fn delete(&self, fact: &Fact) -> StoreResult<()> {
        self.service.delete(&["memory-records", &fact.id]).await?;
        self.matches.lock().retain(|(_, matched)| matched.id != fact.id);
        Ok(())
    }
}

#[async_trait]
impl Memory for PlatformMemory {
    fn strategy_id(&self, strategy: &str) -> String {
        self.strategies[usize::from(strategy == STRATEGIES[1])].clone()
    }

    async fn strategies(&self, _: &UserId) -> StoreResult<Vec<String>> {
        Ok(STRATEGIES.map(Into::into).into())
    }

    async fn search(&self, user: &UserId, query: &str, _: Option<Embedding>, limit: usize) -> StoreResult<Vec<Found>> {
        let body = json!({ "query": clip(query, LONGEST_QUERY), "limit": limit.clamp(FEWEST_MATCHES, LONGEST_LIST), "scoreThreshold": LEAST_SCORE });
        let searches =
            STRATEGIES.map(|strategy| self.post("memory-records:search", user, strategy, body.clone(), Repeat::Freely));
        let answers = try_join_all(searches).await?.into_iter().zip(STRATEGIES);
        let mut found: Vec<_> = answers.flat_map(|(records, strategy)| read_records(records, strategy)).collect();
        found.sort_by(|one, other| other.score.total_cmp(&one.score));
        found.truncate(limit);
        let mut matches = self.matches.lock();
        found.iter().for_each(|found| matches.push_front((user.clone(), found.fact.clone())));
        matches.truncate(MATCHES_KEPT);
        Ok(found)
    }

    async fn list(&self, user: &UserId, strategy: &str, after: Option<String>, limit: usize) -> StoreResult<Vec<Fact>> {
        // The order of a listing is not promised, so the newest are picked here.
        let query = [("namespace", &*self.namespace(user, strategy)), ("limit", &*LONGEST_LIST.to_string())];
        let records = self
            .service
            .send(Call {
                method: Method::GET,
                path: &["memory-records"],
                query: &query,
                body: None,
                repeat: Repeat::Freely,
            })
            .await?;
        let mut facts: Vec<_> = read_records(records, strategy).into_iter().map(|found| found.fact).collect();
        facts.sort_by_key(|fact| std::cmp::Reverse(fact.created_at));
        let start = after.map_or(0, |id| facts.iter().position(|fact| fact.id == id).map_or(facts.len(), |at| at + 1));
        Ok(facts.into_iter().skip(start).take(limit).collect())
    }

    async fn pinned(&self, user: &UserId) -> StoreResult<Vec<Fact>> {
        Ok(self.all(user).await?.into_iter().filter(|fact| fact.pinned).collect())
    }

    /// A record has no place for the user's choice, so its words decide.
    async fn pin(&self, user: &UserId, id: &str, _: bool) -> StoreResult<Option<Fact>> {
        self.own(user, id).await
    }

    async fn add(&self, user: &UserId, NewFact { fact, .. }: NewFact) -> StoreResult<Option<Fact>> {
        match self.all(user).await?.into_iter().find(|known| digest(&known.text) == digest(&fact.text)) {
            Some(known) => Ok(Some(known)),
            None => self.insert(user, &fact.strategy, &fact.text).await.map(Some),
        }
    }

    /// Records cannot be changed, so the new text gets a new id.
    async fn edit(&self, user: &UserId, id: &str, text: &str) -> StoreResult<Option<Fact>> {
        match self.own(user, id).await? {
            Some(old) if old.text != text => {
                let new = self.insert(user, &old.strategy, text).await?;
                self.delete(&old).await.map(|()| Some(new))
            }
            unchanged => Ok(unchanged),
        }
    }

    async fn forget(&self, user: &UserId, id: &str, _: jiff::Timestamp) -> StoreResult<Option<Fact>> {
        let Some(fact) = self.own(user, id).await? else { return Ok(None) };
        self.delete(&fact).await.map(|()| Some(fact))
    }

    async fn erase(&self, user: &UserId) -> StoreResult<()> {
        for _ in 0..MOST_ERASING_ROUNDS {
            let facts = self.all(user).await?;
            for fact in &facts {
                self.delete(fact).await?;
            }
            if facts.len() < LONGEST_LIST {
                return Ok(());
            }
        }
        Err(StoreError::Unavailable("the service still lists records that were deleted".into()))
    }
}
