//! Long-term memory as turns and users meet it: recall, the three tools, and edits.

use std::{sync::Arc, time::Duration};

use futures::future::try_join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

use crate::{
    domain::{
        call::{CallError, CallResult, MemoryOperation, Reply},
        ids::UserId,
        markers::FORGOTTEN,
        memory::{
            Fact, Found, MOST_FACTS, MemoryPolicy, PINNED_TOKENS, Recall, forgetting,
            identity::{digest, names},
            needs::may_end,
            within_budget,
        },
        request::{Caller, TurnRequest},
    },
    ports::{Clock, Embedder, Embedding, Memory, NewFact, StoreError, StoreResult},
};

const MATCHES: usize = 10;
const RECENT: usize = 100;
/// A turn goes on without memory, and a search without vectors, after these.
const RECALL_WAIT: Duration = Duration::from_secs(5);
const EMBEDDING_WAIT: Duration = Duration::from_secs(2);
const EMBEDDER_REST: Duration = Duration::from_secs(5);

pub struct MemoryService {
    pub policy: MemoryPolicy,
    store: Arc<dyn Memory>,
    pub(super) embedder: Option<Arc<dyn Embedder>>,
    pub(super) turn_ended: Notify,
    pub(super) fact_changed: Notify,
    clock: Arc<dyn Clock>,
    embedder_stalled_at: Mutex<Option<Instant>>,
}

impl MemoryService {
    pub fn new(
        policy: MemoryPolicy,
        store: Arc<dyn Memory>,
        embedder: Option<Arc<dyn Embedder>>,
        clock: Arc<dyn Clock>,
    ) -> Self {
        Self {
            policy,
            store,
            embedder,
            clock,
            turn_ended: Notify::new(),
            fact_changed: Notify::new(),
            embedder_stalled_at: Mutex::default(),
        }
    }

    pub(super) fn wake_upkeep(&self) {
        self.turn_ended.notify_one();
    }

    pub async fn search(&self, user: &UserId, query: &str, limit: usize) -> StoreResult<Vec<Found>> {
        self.store.search(user, query, self.meaning(query).await, limit).await
    }

    async fn meaning(&self, query: &str) -> Option<Embedding> {
        let resting = self.embedder_stalled_at.lock().is_some_and(|at| at.elapsed() < EMBEDDER_REST);
        let embedder = self.embedder.as_ref().filter(|_| !resting)?;
        let answer = timeout(EMBEDDING_WAIT, embedder.embed(vec![query.to_owned()])).await;
        *self.embedder_stalled_at.lock() = answer.is_err().then(Instant::now);
        let vector = answer.ok().and_then(Result::ok).and_then(|mut vectors| vectors.pop());
        if vector.is_none() {
            tracing::warn!("the query got no vector in time, so this search uses keywords alone");
        }
        vector
    }

    /// The pinned facts. Then, within `tokens`, the best matches and the latest facts: "Where next?" shares no word with what answers it.
    /// Also says whether these are all of the user's facts.
    pub(super) async fn relevant(&self, user: &UserId, message: &str, tokens: usize) -> StoreResult<(Vec<Fact>, bool)> {
        let matching =
            async { if message.is_empty() { Ok(Vec::new()) } else { self.search(user, message, MATCHES).await } };
        let recent = async {
            try_join_all(self.strategies(user).await.iter().map(|name| self.store.list(user, name, None, RECENT))).await
        };
        let (pinned, matching, recent) = tokio::try_join!(self.store.pinned(user), matching, recent)?;
        // The strategies take turns, so that none crowds out another.
        let mixed = (0..RECENT).flat_map(|place| recent.iter().filter_map(move |facts| facts.get(place).cloned()));
        let others = matching.into_iter().map(|found| found.fact).chain(mixed).filter(|fact| !fact.pinned);
        let chosen = [within_budget(pinned, PINNED_TOKENS), within_budget(others, tokens)].concat();
        let is_whole = |listed: &Vec<Fact>| {
            listed.len() < RECENT && listed.iter().all(|fact| chosen.iter().any(|one| one.text == fact.text))
        };
        let is_all = recent.iter().all(is_whole);
        Ok((chosen, is_all))
    }

    pub(super) async fn recall_for_turn(&self, user: &UserId, message: &str) -> Recall {
        let found = timeout(RECALL_WAIT, self.relevant(user, message, self.policy.recall_tokens)).await;
        let found = found.unwrap_or_else(|_| Err(StoreError::Unavailable("no answer in time".into())));
        let (facts, is_all) =
            found.inspect_err(|error| tracing::warn!(%error, "the turn goes on without memory")).unwrap_or_default();
        let pinned = facts.iter().filter(|fact| fact.pinned).map(|fact| fact.text.clone()).collect();
        Recall { facts: facts.into_iter().map(|fact| fact.text).collect(), pinned, is_all }
    }

    /// The agent file's, then any others that the user still has facts in.
    pub async fn strategies(&self, user: &UserId) -> Vec<String> {
        let mut former = self.store.strategies(user).await.unwrap_or_default();
        former.retain(|name| self.policy.strategy(name).is_none());
        self.policy.strategies.iter().map(|strategy| strategy.name.clone()).chain(former).collect()
    }

    pub fn strategy_id(&self, strategy: &str) -> String {
        self.store.strategy_id(strategy)
    }

    /// Newest first.
    pub async fn list(
        &self,
        user: &UserId,
        strategy: &str,
        after: Option<String>,
        limit: usize,
    ) -> StoreResult<Vec<Fact>> {
        self.store.list(user, strategy, after, limit).await
    }

    pub async fn all(&self, user: &UserId) -> StoreResult<Vec<Fact>> {
        let strategies = self.store.strategies(user).await?;
        Ok(try_join_all(strategies.iter().map(|strategy| self.list(user, strategy, None, 2 * MOST_FACTS)))
            .await?
            .concat())
    }

    pub async fn forget(&self, user: &UserId, id: &str) -> StoreResult<Option<Fact>> {
        self.store.forget(user, id, self.clock.now()).await
    }

    pub async fn pin(&self, user: &UserId, id: &str, pinned: bool) -> StoreResult<Option<Fact>> {
        self.store.pin(user, id, pinned).await
    }

    pub(super) async fn erase(&self, user: &UserId) -> StoreResult<()> {
        self.store.erase(user).await
    }

    /// Stores `text` as given.
    pub async fn add(&self, user: &UserId, text: &str, strategy: Option<&str>) -> StoreResult<Option<Fact>> {
        let fact = self.policy.fact(text, strategy, self.clock.now());
        self.save(user, NewFact { fact, said_at: Timestamp::MAX, replaces: Vec::new() }).await
    }

    pub async fn edit(&self, user: &UserId, id: &str, text: &str) -> StoreResult<Option<Fact>> {
        self.store.edit(user, id, &text.replace('\0', "")).await.inspect(|_| self.fact_changed.notify_one())
    }

    pub(super) async fn save(&self, user: &UserId, new: NewFact) -> StoreResult<Option<Fact>> {
        self.store.add(user, new).await.inspect(|_| self.fact_changed.notify_one())
    }

    pub(super) async fn operate(
        &self,
        user: &UserId,
        operation: MemoryOperation,
        text: &str,
        turn: &TurnRequest,
    ) -> CallResult {
        let (facts, some, none) = match operation {
            MemoryOperation::Remember => {
                (self.remember(user, text, turn).await, "Saved", "Not saved: the user had this forgotten.")
            }
            MemoryOperation::Recall => {
                (self.recall(user, text).await, "Remembered, best match first", "Nothing is remembered about that.")
            }
            MemoryOperation::Forget => (
                self.forget_named(user, text, turn.received_at).await,
                FORGOTTEN,
                "No single remembered fact matches that. Recall it, and pass its exact words.",
            ),
        };
        let facts: Vec<_> = facts
            .inspect_err(|error| tracing::warn!(%error, "a memory tool failed"))
            .map_err(|error| {
                CallError::Refused(
                    if matches!(error, StoreError::Full) { "the memory is full" } else { "the memory is unavailable" }
                        .into(),
                )
            })?
            .into_iter()
            .map(|fact| fact.text)
            .collect();
        let text = if facts.is_empty() { none.to_owned() } else { format!("{some}:\n- {}", facts.join("\n- ")) };
        Ok(Reply { facts, ..Reply::answer(text) })
    }

    async fn remember(&self, user: &UserId, text: &str, turn: &TurnRequest) -> StoreResult<Vec<Fact>> {
        let message = turn.input.text().unwrap_or_default();
        let fact = Fact {
            source: Some(message.to_string()),
            relayed: turn.caller != Caller::Person,
            ..self.policy.fact(text, None, turn.received_at)
        };
        let said_at = forgetting::said_at(text, &message, turn.received_at);
        Ok(self.save(user, NewFact { fact, said_at, replaces: Vec::new() }).await?.into_iter().collect())
    }

    async fn recall(&self, user: &UserId, query: &str) -> StoreResult<Vec<Fact>> {
        let matching = self.search(user, query, MATCHES).await?;
        if matching.is_empty() {
            return Ok(self.relevant(user, "", self.policy.recall_tokens).await?.0);
        }
        Ok(matching.into_iter().map(|found| found.fact).collect())
    }

    async fn forget_named(&self, user: &UserId, text: &str, at: Timestamp) -> StoreResult<Vec<Fact>> {
        let candidates = self.store.search(user, text, None, MATCHES).await?;
        let exact = candidates.iter().find(|found| digest(&found.fact.text) == digest(text));
        let is_named = |found: &&Found| names(text, &found.fact.text) && may_end(&found.fact.text, text);
        let named: Vec<_> = candidates.iter().filter(is_named).collect();
        // Words that fit several facts delete none.
        let Some(found) = exact.or(named.first().copied().filter(|_| named.len() == 1)) else {
            return Ok(Vec::new());
        };
        Ok(self.store.forget(user, &found.fact.id, at).await?.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        domain::model::Fault,
        ports::{MockClock, MockEmbedder, MockMemory},
    };

    fn memory_service(store: MockMemory, embedder: MockEmbedder, recall_tokens: usize) -> MemoryService {
        let policy = MemoryPolicy { recall_tokens, ..MemoryPolicy::example() };
        MemoryService::new(policy, Arc::new(store), Some(Arc::new(embedder)), Arc::new(MockClock::new()))
    }

    fn fact(text: &str) -> Fact {
        Fact { text: text.into(), ..Fact::default() }
    }

    #[tokio::test]
    async fn recall_has_the_pinned_facts_beyond_its_budget_then_matches_and_survives_a_dead_embedder() {
        let (mut store, mut embedder) = (MockMemory::new(), MockEmbedder::new());
        embedder.expect_embed().returning(|_| Err(Fault::Unavailable.because("down")));
        store
            .expect_search()
            .withf(|_, _, meaning, _| meaning.is_none())
            .returning(|_, _, _, _| Ok(vec![Found { fact: fact("beach"), score: 1.0 }]));
        store.expect_strategies().returning(|_| Ok(vec!["former".into()]));
        let allergy = "allergic to nuts ".repeat(10);
        store.expect_pinned().return_const(Ok(vec![Fact { pinned: true, ..fact(&allergy) }]));
        store.expect_list().returning(|_, strategy, _, _| {
            Ok(if strategy == "former" { vec![fact("vegan")] } else { vec![fact(&"long ".repeat(50)), fact("beach")] })
        });

        let recalled = memory_service(store, embedder, 10).recall_for_turn(&"alice".parse().unwrap(), "sea?").await;
        let facts = vec![allergy.clone(), "beach".into(), "vegan".into()];
        assert_eq!(recalled, Recall { facts, pinned: vec![allergy], is_all: false });
    }
}
