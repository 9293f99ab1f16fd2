//! Long-term memory. The database narrows to one user; ranking happens here, so both databases rank alike.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    Connection, Database,
    database::lock_name,
    fact_search::{FactSearch, raise_revision},
    now, rows, signed, sql, timestamp,
};
use crate::{
    domain::{
        ids::UserId,
        memory::{
            Fact, Found,
            forgetting::{TRACES_COMPARED, Verdict, judge},
            identity::{digest, gives_away, trace},
            needs::is_safety_need,
            outlasting,
            rank::{cosine, quantise},
            terms::terms,
        },
    },
    ports::{Embedding, Memory, MemoryIndex, NewFact, StoreError, StoreResult},
};

const LONGEST_TERMS: usize = 2_200;

type FactRow = (i64, String, String, Option<String>, i64, i64, Option<i64>, Option<i64>);

macro_rules! columns {
    () => {
        " number, text, strategy, source, relayed, created_at, expires_at, pinned "
    };
}

/// One user's facts ($1, $2) that have not expired ($3).
macro_rules! live {
    () => {
        "FROM facts WHERE space = $1 AND user_id = $2 AND (expires_at IS NULL OR expires_at > $3) "
    };
}

/// Sets `pinned` ($2) of a fact ($1).
macro_rules! pin {
    () => {
        "UPDATE facts SET pinned = $2, expires_at = CASE WHEN $2 = 0 THEN expires_at END WHERE number = $1 "
    };
}

fn read_fact((number, text, strategy, source, relayed, created_at, expires_at, pinned): FactRow) -> Fact {
    let pinned = pinned.map_or_else(|| is_safety_need(&text), |pinned| pinned == 1);
    let (created_at, expires_at) = (timestamp(created_at), expires_at.map(timestamp));
    Fact { id: format!("mem-{number}"), text, strategy, source, relayed: relayed == 1, pinned, created_at, expires_at }
}

/// An id that is not ours names no row.
fn number(id: &str) -> i64 {
    id.strip_prefix("mem-").and_then(|number| number.parse().ok()).unwrap_or(0)
}

fn stored_terms(text: &str) -> String {
    let mut terms = terms(text).join(" ");
    terms.truncate(terms.floor_char_boundary(LONGEST_TERMS));
    terms
}

pub struct SqlMemory {
    database: Arc<Database>,
    space: String,
    search: FactSearch,
}

/// Changes to one user's facts, inside a transaction.
struct Shelf {
    space: String,
    user: String,
}

impl Shelf {
    async fn lock(&self, db: &mut Connection) -> StoreResult<()> {
        lock_name(db, format!("facts/{}/{}", self.space, self.user)).await
    }

    async fn add(self, db: &mut Connection, new: NewFact) -> StoreResult<StoreResult<Option<Fact>>> {
        self.lock(db).await?;
        let NewFact { fact, said_at, replaces } = new;
        let (space, user) = (&*self.space, &*self.user);
        let forgotten =
            "SELECT trace FROM forgotten WHERE space = $1 AND user_id = $2 AND at > $3 ORDER BY at DESC LIMIT $4";
        let forgotten: Vec<(String,)> =
            rows!(forgotten, space, user, said_at.as_microsecond(), signed(TRACES_COMPARED))
                .fetch_all(&mut *db)
                .await?;
        let count = "SELECT count(*) FROM facts WHERE space = $1 AND user_id = $2";
        let (count,): (i64,) = rows!(count, space, user).fetch_one(&mut *db).await?;
        let traces: Vec<_> = forgotten.into_iter().map(|(trace,)| trace).collect();
        match judge(&fact.text, &traces, count as usize, replaces.len()) {
            Verdict::Forgotten => return Ok(Ok(None)),
            Verdict::Full => return Ok(Err(StoreError::Full)),
            Verdict::Store => {}
        }
        // A repeat renews the earlier record, and a lasting one never starts to expire.
        let insert = concat!(
            "INSERT INTO facts AS f (space, user_id, text, strategy, source, relayed, created_at, expires_at, digest, terms, pinned)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
            ON CONFLICT (space, user_id, digest) DO UPDATE SET expires_at = CASE WHEN f.expires_at IS NOT NULL THEN $8 END
            RETURNING",
            columns!()
        );
        let Fact { text, strategy, source, relayed, pinned, created_at, expires_at, .. } = fact;
        let (at, until) = (created_at.as_microsecond(), expires_at.map(|at| at.as_microsecond()));
        let (digest, terms) = (digest(&text), stored_terms(&text));
        let inserting = rows!(
            insert,
            space,
            user,
            text,
            strategy,
            source,
            i64::from(relayed),
            at,
            until,
            digest,
            terms,
            i64::from(pinned)
        );
        let stored = read_fact(inserting.fetch_one(&mut *db).await?);
        if stored.created_at != timestamp(at) {
            raise_revision(db, space, user).await?;
        }
        for id in replaces.iter().filter(|id| **id != stored.id) {
            self.remove(db, number(id), at).await?;
        }
        Ok(Ok(Some(stored)))
    }

    async fn edit(self, db: &mut Connection, number: i64, text: String) -> StoreResult<Option<Fact>> {
        self.lock(db).await?;
        let (space, user) = (&*self.space, &*self.user);
        let before = rows!(concat!("SELECT", columns!(), live!(), "AND number = $4"), space, user, now(), number);
        let Some(before) = before.fetch_optional(&mut *db).await?.map(read_fact) else { return Ok(None) };
        self.bury(db, &before.text, now()).await?;
        let pinned = before.pinned || is_safety_need(&text) && !is_safety_need(&before.text);
        let until =
            before.expires_at.filter(|_| !pinned).map(|at| outlasting(&text, Timestamp::now(), at).as_microsecond());
        let twin = "DELETE FROM facts WHERE space = $1 AND user_id = $2 AND digest = $3 AND number <> $4";
        sql!(twin, space, user, digest(&text), number).execute(db).await?;
        let update = concat!(
            "UPDATE facts SET text = $2, digest = $3, terms = $4, source = NULL, relayed = 0, vector = NULL, vector_model = '',
            pinned = $5, expires_at = $6 WHERE number = $1 RETURNING",
            columns!()
        );
        let updating = rows!(update, number, &*text, digest(&text), stored_terms(&text), i64::from(pinned), until);
        Ok(Some(read_fact(updating.fetch_one(db).await?)))
    }

    async fn remove(&self, db: &mut Connection, number: i64, at: i64) -> StoreResult<Option<Fact>> {
        let delete =
            concat!("DELETE FROM facts WHERE space = $1 AND user_id = $2 AND number = $3 RETURNING", columns!());
        let removed = rows!(delete, &*self.space, &*self.user, number).fetch_optional(&mut *db).await?.map(read_fact);
        if let Some(fact) = &removed {
            self.bury(db, &fact.text, at).await?;
        }
        Ok(removed)
    }

    /// Leaves a trace of `text`, and takes its words out of the other facts' sources.
    async fn bury(&self, db: &mut Connection, text: &str, at: i64) -> StoreResult<()> {
        let (space, user) = (&*self.space, &*self.user);
        raise_revision(db, space, user).await?;
        sql!("INSERT INTO forgotten VALUES ($1, $2, $3, $4)", space, user, at, trace(text)).execute(db).await?;
        let sourced = "SELECT number, source, text FROM facts WHERE space = $1 AND user_id = $2 AND source <> text";
        let sourced: Vec<(i64, String, String)> = rows!(sourced, space, user).fetch_all(&mut *db).await?;
        for (number, ..) in sourced.iter().filter(|(_, source, fact)| gives_away(source, fact, text)) {
            sql!("UPDATE facts SET source = NULL WHERE number = $1", *number).execute(db).await?;
        }
        Ok(())
    }

    async fn clear(self, db: &mut Connection) -> StoreResult<()> {
        self.lock(db).await?;
        for delete in [
            "DELETE FROM facts WHERE space = $1 AND user_id = $2",
            "DELETE FROM forgotten WHERE space = $1 AND user_id = $2",
        ] {
            sql!(delete, &*self.space, &*self.user).execute(db).await?;
        }
        raise_revision(db, &self.space, &self.user).await
    }
}

impl SqlMemory {
    pub fn new(database: Arc<Database>, space: String) -> Self {
        Self { database, space, search: FactSearch::new() }
    }

    fn shelf(&self, user: &UserId) -> Shelf {
        Shelf { space: self.space.clone(), user: user.to_string() }
    }

    /// Gives back `outcome` once the text that it removed has left the disk and the index too.
    async fn scrubbed<T>(&self, user: &UserId, outcome: StoreResult<T>) -> StoreResult<T> {
        self.search.evict(user);
        self.database.scrub().await;
        outcome
    }

    async fn cosines(&self, user: &UserId, meaning: Option<Embedding>) -> StoreResult<HashMap<i64, f32>> {
        let Some(Embedding { model, values }) = meaning else { return Ok(HashMap::new()) };
        let query = "SELECT number, vector FROM facts WHERE space = $1 AND user_id = $2 AND vector_model = $3";
        let found: Vec<(i64, Vec<u8>)> = rows!(query, &*self.space, &**user, model).fetch_all(&self.database).await?;
        let asked = quantise(&values);
        Ok(found.into_iter().filter_map(|(number, vector)| Some((number, cosine(&asked, &vector)?))).collect())
    }
}

#[async_trait]
impl Memory for SqlMemory {
    fn strategy_id(&self, strategy: &str) -> String {
        strategy.to_owned()
    }

    async fn search(
        &self,
        user: &UserId,
        query: &str,
        meaning: Option<Embedding>,
        limit: usize,
    ) -> StoreResult<Vec<Found>> {
        let (database, cosines) = (&self.database, self.cosines(user, meaning).await?);
        let best = self.search.best(database, (&self.space, user), query, &cosines, limit).await?;
        if best.is_empty() {
            return Ok(Vec::new());
        }

        let numbers = best.iter().map(|(number, _)| number.to_string()).collect::<Vec<_>>().join(",");
        let chosen = if self.database.is_shared() {
            rows!(
                concat!("SELECT", columns!(), "FROM facts WHERE number = ANY($1::text::bigint[])"),
                format!("{{{numbers}}}")
            )
        } else {
            rows!(
                concat!("SELECT", columns!(), "FROM facts WHERE number IN (SELECT value FROM json_each($1))"),
                format!("[{numbers}]")
            )
        };
        let chosen: Vec<FactRow> = chosen.fetch_all(database).await?;
        let mut chosen: HashMap<_, _> = chosen.into_iter().map(|row| (row.0, read_fact(row))).collect();
        Ok(best
            .into_iter()
            .filter_map(|(number, score)| Some(Found { fact: chosen.remove(&number)?, score }))
            .collect())
    }

    async fn strategies(&self, user: &UserId) -> StoreResult<Vec<String>> {
        // It steps from name to name in the index, so its cost does not grow with the facts.
        let query = concat!(
            "WITH RECURSIVE names (name) AS (SELECT (SELECT strategy ",
            live!(),
            "ORDER BY strategy LIMIT 1)
                UNION ALL SELECT (SELECT strategy ",
            live!(),
            "AND strategy > name ORDER BY strategy LIMIT 1)
                FROM names WHERE name IS NOT NULL)
            SELECT name FROM names WHERE name IS NOT NULL ORDER BY name DESC"
        );
        let query = rows!(query, &*self.space, &**user, now());
        let found: Vec<(String,)> = query.fetch_all(&self.database).await?;
        Ok(found.into_iter().map(|(strategy,)| strategy).collect())
    }

    async fn list(&self, user: &UserId, strategy: &str, after: Option<String>, limit: usize) -> StoreResult<Vec<Fact>> {
        let query =
            concat!("SELECT", columns!(), live!(), "AND strategy = $4 AND number < $5 ORDER BY number DESC LIMIT $6");
        let below = after.as_deref().map_or(i64::MAX, number);
        let lookup = rows!(query, &*self.space, &**user, now(), strategy, below, signed(limit));
        Ok(lookup.fetch_all(&self.database).await?.into_iter().map(read_fact).collect())
    }

    async fn pinned(&self, user: &UserId) -> StoreResult<Vec<Fact>> {
        let query = concat!("SELECT", columns!(), live!(), "AND COALESCE(pinned, 1) = 1");
        let mut found: Vec<FactRow> = rows!(query, &*self.space, &**user, now()).fetch_all(&self.database).await?;
        found.sort_by_key(|row| -row.0);
        // An older release's facts are judged once.
        let unjudged = found.iter().filter(|row| row.7.is_none());
        let verdicts: Vec<_> = unjudged.map(|row| (row.0, i64::from(is_safety_need(&row.1)))).collect();
        if !verdicts.is_empty() {
            let work = async move |db: &mut Connection| {
                for (number, pinned) in verdicts {
                    sql!(concat!(pin!(), "AND pinned IS NULL"), number, pinned).execute(db).await?;
                }
                Ok(())
            };
            self.database.write(move |db| Box::pin(async move { work(db).await })).await?;
        }
        Ok(found.into_iter().map(read_fact).filter(|fact| fact.pinned).collect())
    }

    async fn pin(&self, user: &UserId, id: &str, pinned: bool) -> StoreResult<Option<Fact>> {
        let update =
            concat!(pin!(), "AND space = $3 AND user_id = $4 AND COALESCE(expires_at, $5) >= $5 RETURNING", columns!());
        let pinning = rows!(update, number(id), i64::from(pinned), self.space.clone(), user.to_string(), now());
        Ok(pinning.commit_and_fetch(&self.database).await?.pop().map(read_fact))
    }

    async fn add(&self, user: &UserId, new: NewFact) -> StoreResult<Option<Fact>> {
        let (shelf, replaces) = (self.shelf(user), !new.replaces.is_empty());
        let added = self.database.write(move |db| Box::pin(shelf.add(db, new))).await?;
        if replaces { self.scrubbed(user, added).await } else { added }
    }

    async fn edit(&self, user: &UserId, id: &str, text: &str) -> StoreResult<Option<Fact>> {
        let (shelf, number, text) = (self.shelf(user), number(id), text.to_owned());
        self.scrubbed(user, self.database.write(move |db| Box::pin(shelf.edit(db, number, text))).await).await
    }

    async fn forget(&self, user: &UserId, id: &str, at: Timestamp) -> StoreResult<Option<Fact>> {
        let (shelf, number) = (self.shelf(user), number(id));
        let work = async move |db: &mut Connection| {
            shelf.lock(db).await?;
            shelf.remove(db, number, at.as_microsecond()).await
        };
        self.scrubbed(user, self.database.write(move |db| Box::pin(async move { work(db).await })).await).await
    }

    async fn erase(&self, user: &UserId) -> StoreResult<()> {
        let shelf = self.shelf(user);
        self.scrubbed(user, self.database.write(move |db| Box::pin(shelf.clear(db))).await).await
    }
}

#[async_trait]
impl MemoryIndex for SqlMemory {
    async fn unembedded(&self, model: &str, limit: usize) -> StoreResult<Vec<Fact>> {
        // Two ranges, since no index helps with `<>`.
        let query = concat!(
            "SELECT",
            columns!(),
            "FROM facts WHERE space = $1 AND vector_model < $2 UNION ALL ",
            "SELECT",
            columns!(),
            "FROM facts WHERE space = $1 AND vector_model > $2 LIMIT $3"
        );
        let lookup = rows!(query, &*self.space, model, signed(limit)).fetch_all(&self.database);
        Ok(lookup.await?.into_iter().map(read_fact).collect())
    }

    async fn set_vectors(&self, vectors: Vec<(Fact, Embedding)>) -> StoreResult<()> {
        let work = async move |db: &mut Connection| {
            for (fact, Embedding { model, values }) in vectors {
                let update = "UPDATE facts SET vector = $3, vector_model = $4 WHERE number = $1 AND text = $2";
                sql!(update, number(&fact.id), fact.text, quantise(&values), model).execute(db).await?;
            }
            Ok(())
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }

    async fn purge_expired(&self) -> StoreResult<()> {
        self.search.trim();
        let purging = sql!("DELETE FROM facts WHERE expires_at <= $1", now());
        if purging.commit(&self.database).await? > 0 {
            self.database.scrub().await;
        }
        Ok(())
    }
}
