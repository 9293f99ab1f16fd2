//! Ranks a user's facts on an index in memory, which each search first brings up to date.
//!
//! Invariant: a write that does more to a user's facts than add one raises their revision.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{Connection, Database, now, rows, sql};
use crate::{
    domain::{cache::Cache, memory::fact_index::FactIndex},
    ports::StoreResult,
};

const CACHED_BYTES: usize = 32 << 20;

/// Users share 65,536 counters, so that none names a user or has to go with one.
fn counter(space: &str, user: &str) -> i64 {
    let hash = Sha256::digest(format!("{space}/{user}"));
    u16::from_be_bytes([hash[0], hash[1]]).into()
}

pub async fn raise_revision(db: &mut Connection, space: &str, user: &str) -> StoreResult<()> {
    let raise = "INSERT INTO fact_revisions VALUES ($1, 1)
        ON CONFLICT (counter) DO UPDATE SET revision = fact_revisions.revision + 1";
    sql!(raise, counter(space, user)).execute(db).await.map(drop)
}

struct Facts {
    revision: i64,
    first_expiry: i64,
    /// Ascending, one for each place of the index.
    numbers: Vec<i64>,
    index: FactIndex,
}

impl Facts {
    fn last(&self) -> i64 {
        self.numbers.last().copied().unwrap_or(0)
    }
}

pub struct FactSearch(Mutex<Cache<String, Arc<Mutex<Facts>>>>);

impl FactSearch {
    pub fn new() -> Self {
        Self(Mutex::new(Cache::new(CACHED_BYTES)))
    }

    pub fn trim(&self) {
        self.0.lock().trim(Timestamp::now());
    }

    pub fn evict(&self, user: &str) {
        self.0.lock().take(&user.to_owned());
    }

    /// The numbers of the best facts, with their scores.
    pub async fn best(
        &self,
        database: &Database,
        (space, user): (&str, &str),
        query: &str,
        cosines: &HashMap<i64, f32>,
        limit: usize,
    ) -> StoreResult<Vec<(i64, f32)>> {
        // Before the facts, so that a change between the two reads shows at the next search.
        let revision = rows!("SELECT revision FROM fact_revisions WHERE counter = $1", counter(space, user));
        let (revision,): (i64,) = revision.fetch_optional(database).await?.unwrap_or_default();
        let cached = self.0.lock().get(&user.to_owned()).cloned();
        let is_valid = |facts: &Facts| facts.revision == revision && facts.first_expiry > now();
        let shared = cached.filter(|facts| is_valid(&facts.lock())).unwrap_or_else(|| {
            self.evict(user);
            let empty = Facts { revision, first_expiry: i64::MAX, numbers: Vec::new(), index: FactIndex::default() };
            Arc::new(Mutex::new(empty))
        });
        // A user's facts are added under a lock, so their numbers rise in the order of the commits.
        let newer = "SELECT number, terms, expires_at FROM facts WHERE space = $1 AND user_id = $2 AND number > $3
            AND (expires_at IS NULL OR expires_at > $4) ORDER BY number";
        let last = shared.lock().last();
        let newer: Vec<(i64, String, Option<i64>)> = rows!(newer, space, user, last, now()).fetch_all(database).await?;

        let mut facts = shared.lock();
        for (number, terms, expires_at) in newer {
            // Another search may have added it meanwhile.
            if number > facts.last() {
                facts.first_expiry = facts.first_expiry.min(expires_at.unwrap_or(i64::MAX));
                facts.numbers.push(number);
                facts.index.push(&terms);
            }
        }
        if !facts.numbers.is_empty() {
            self.0.lock().put(user.to_owned(), shared.clone(), facts.index.rough_bytes(), Timestamp::now());
        }
        let with_vectors = if cosines.is_empty() { &[][..] } else { &facts.numbers };
        let cosines: Vec<_> = with_vectors.iter().map(|number| cosines.get(number).copied()).collect();
        let ranked = facts.index.search(query, &cosines, limit);
        Ok(ranked.into_iter().map(|(place, score)| (facts.numbers[place], score)).collect())
    }
}
