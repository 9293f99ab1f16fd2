//! Users' encrypted tokens.

use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::{
    Connection, SqlJournal,
    database::{in_time, lock_name},
    now, rows, sql,
};
use crate::{
    domain::ids::UserId,
    ports::{StoreResult, Vault},
};

/// Each lock holds a connection, and its holder needs another.
static LOCKS: Semaphore = Semaphore::const_new(4);

#[async_trait]
impl Vault for SqlJournal {
    async fn get(&self, user: &UserId, name: &str) -> StoreResult<Option<Vec<u8>>> {
        let query = rows!(
            "SELECT sealed FROM secrets WHERE agent = $1 AND user_id = $2 AND name = $3",
            &*self.agent,
            &**user,
            name
        );
        Ok(query.fetch_optional(&self.database).await?.map(|(sealed,)| sealed))
    }

    async fn put(&self, user: &UserId, name: &str, sealed: Vec<u8>, handle: Option<String>) -> StoreResult<()> {
        let upsert = "INSERT INTO secrets (agent, user_id, name, sealed, handle) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (agent, user_id, name) DO UPDATE SET sealed = $4, handle = $5";
        let putting = sql!(upsert, self.agent.clone(), user.to_string(), name.to_owned(), sealed, handle);
        putting.commit(&self.database).await.map(drop)
    }

    async fn put_until(&self, user: &UserId, name: &str, sealed: Vec<u8>, end: jiff::Timestamp) -> StoreResult<()> {
        let purging = sql!("DELETE FROM secrets WHERE agent = $1 AND expires_at < $2", self.agent.clone(), now());
        purging.commit(&self.database).await?;
        let insert = "INSERT INTO secrets (agent, user_id, name, sealed, expires_at) VALUES ($1, $2, $3, $4, $5)";
        let putting = sql!(insert, self.agent.clone(), user.to_string(), name.to_owned(), sealed, end.as_microsecond());
        putting.commit(&self.database).await.map(drop)
    }

    async fn replace(&self, user: &UserId, name: &str, sealed: Vec<u8>) -> StoreResult<()> {
        let update = "UPDATE secrets SET sealed = $4 WHERE agent = $1 AND user_id = $2 AND name = $3";
        let replacing = sql!(update, self.agent.clone(), user.to_string(), name.to_owned(), sealed);
        replacing.commit(&self.database).await.map(drop)
    }

    async fn remove(&self, user: &UserId, name: &str) -> StoreResult<()> {
        let delete = "DELETE FROM secrets WHERE agent = $1 AND user_id = $2 AND name = $3";
        let removing = sql!(delete, self.agent.clone(), user.to_string(), name.to_owned());
        removing.commit(&self.database).await.map(drop)
    }

    async fn take(&self, handle: &str) -> StoreResult<Option<(UserId, String, Vec<u8>)>> {
        let delete = "DELETE FROM secrets WHERE agent = $1 AND handle = $2 RETURNING user_id, name, sealed";
        let taking = rows!(delete, self.agent.clone(), handle.to_owned());
        let taken: Vec<(String, String, Vec<u8>)> = taking.commit_and_fetch(&self.database).await?;
        Ok(taken.into_iter().find_map(|(user, name, sealed)| Some((user.parse().ok()?, name, sealed))))
    }

    async fn lock(&self, user: &UserId, name: &str) -> StoreResult<Box<dyn Send>> {
        let Some(pool) = self.database.shared_pool() else { return Ok(Box::new(())) };
        in_time(async {
            let (permit, mut transaction) = (LOCKS.acquire().await, Connection::Postgres(pool.begin().await?));
            lock_name(&mut transaction, format!("secrets/{}/{user}/{name}", self.agent)).await?;
            Ok(Box::new((transaction, permit)) as _)
        })
        .await
    }
}
