//! How others know that this process is still serving an agent, and how it finds those that are not.

use std::{fs::File, sync::Arc};

use anyhow::{Context, bail};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Database,
    database::lock_file,
    heartbeat::{CHANNEL, Heartbeat},
    rows, signed, sql,
};
use crate::ports::StoreResult;

pub struct Presence {
    pub worker: i64,
    /// Rings when there may be a cancel or a conversation to take over.
    pub bell: Arc<Notify>,
    agent: String,
    database: Arc<Database>,
    /// On SQLite. The system releases it when the process dies.
    _lock: Option<File>,
    reconnected_at: Arc<Mutex<Option<Instant>>>,
    heartbeat: Option<AbortOnDropHandle<()>>,
}

impl Presence {
    pub fn unannounced(database: Arc<Database>, agent: &str) -> Self {
        let (bell, reconnected_at) = Default::default();
        Self { worker: 0, bell, agent: agent.to_owned(), database, _lock: None, reconnected_at, heartbeat: None }
    }

    pub async fn announce(database: Arc<Database>, agent: &str) -> anyhow::Result<Self> {
        let worker = uuid::Uuid::new_v4().as_u64_pair().1.cast_signed();
        let presence = Self { worker, ..Self::unannounced(database.clone(), agent) };
        let Some(path) = &database.file else { return presence.join_replicas().await };
        let lock = lock_file(path, agent)?;
        if lock.try_lock().is_err() {
            bail!(
                "another process is already serving {agent} from {}. Stop it, give this one its own DATABASE_URL, \
                 or use PostgreSQL for replicas",
                path.display()
            );
        }
        sql!("INSERT OR REPLACE INTO workers (id, agent) VALUES ($1, $2)", worker, agent).commit(&database).await?;
        Ok(Self { _lock: Some(lock), ..presence })
    }

    async fn join_replicas(self) -> anyhow::Result<Self> {
        let heartbeat = Heartbeat {
            pool: self.database.shared_pool().context("the database has no replicas")?.clone(),
            lease: self.database.lease,
            worker: self.worker,
            agent: self.agent.clone(),
            bell: self.bell.clone(),
            reconnected_at: self.reconnected_at.clone(),
        };
        let connection = heartbeat.beat(None).await.context("cannot register this replica in the database")?;
        sql!("DELETE FROM workers WHERE alive_until < now() - interval '1 day'").commit(&self.database).await?;
        let cut_off = "SELECT count(*) FROM workers WHERE alive_until > clock_timestamp()
            AND alive_until < pg_postmaster_start_time() + $1 * interval '1 millisecond'";
        let (cut_off,): (i64,) = rows!(cut_off, signed(heartbeat.lease.as_millis())).fetch_one(&self.database).await?;
        // The database has just restarted under them.
        *self.reconnected_at.lock() = (cut_off > 0).then(Instant::now);
        // It may be here in place of one that has crashed.
        self.ring_all().await?;
        Ok(Self { heartbeat: Some(AbortOnDropHandle::new(tokio::spawn(heartbeat.keep_beating(connection)))), ..self })
    }

    /// If this process lost the database, so may the others have. They get one lease to come back.
    pub fn may_judge_others(&self) -> bool {
        self.reconnected_at.lock().is_none_or(|at| at.elapsed() > self.database.lease)
    }

    /// The agent's live workers form a ring in the order of their ids, and each looks only at the ids up to the next.
    /// So a search costs the same in any fleet, and every dead worker has one heir.
    pub async fn orphans(&self, limit: i64) -> StoreResult<Vec<i64>> {
        // A process that does not see itself alive has not yet noticed that the database restarted.
        let next = "SELECT COALESCE(
                (SELECT id FROM live_workers WHERE agent = $1 AND adopts AND id > $2 ORDER BY id LIMIT 1),
                (SELECT id FROM live_workers WHERE agent = $1 AND adopts ORDER BY id LIMIT 1))
            FROM live_workers WHERE id = $2";
        let next = rows!(next, &*self.agent, self.worker).fetch_optional(&self.database).await?;
        let Some::<(Option<i64>,)>((Some(next),)) = next else { return Ok(Vec::new()) };
        let (up_to, from_lowest_up_to) = if next > self.worker { (next, i64::MIN) } else { (i64::MAX, next) };
        let query = "SELECT id FROM (
                SELECT id, owner FROM conversations WHERE agent = $1 AND owner > $2 AND owner < $3
                UNION ALL SELECT id, owner FROM conversations WHERE agent = $1 AND owner < $4) owned
            WHERE (SELECT count(*) FROM live_workers w WHERE w.id = owned.owner) = 0 LIMIT $5";
        let found = rows!(query, &*self.agent, self.worker, up_to, from_lowest_up_to, limit);
        Ok(found.fetch_all(&self.database).await?.into_iter().map(|(id,)| id).collect())
    }

    /// Rings the bell of every process that serves the agent.
    pub async fn ring_all(&self) -> StoreResult<()> {
        if !self.database.is_shared() {
            self.bell.notify_one();
            return Ok(());
        }
        sql!("SELECT 1 FROM pg_notify($1, $2)", CHANNEL, &*self.agent).commit(&self.database).await.map(drop)
    }

    /// Writes, since a full disk can still be read.
    pub async fn prove(&self) -> StoreResult<()> {
        let touch = match self.heartbeat {
            Some(_) => sql!("UPDATE workers SET backend = backend WHERE id = $1", self.worker),
            None => sql!("UPDATE workers SET beats = beats + 1 WHERE id = $1", self.worker),
        };
        touch.commit(&self.database).await.map(drop)
    }

    /// It stays alive, and the worker before it looks after its part of the ring.
    pub async fn leave_ring(&self) {
        if self.heartbeat.is_some() {
            let _ = sql!("UPDATE workers SET adopts = false WHERE id = $1", self.worker).commit(&self.database).await;
            let _ = self.ring_all().await;
        }
    }

    pub async fn withdraw(&self) {
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat.abort();
            let _ = sql!("DELETE FROM workers WHERE id = $1", self.worker).commit(&self.database).await;
            let _ = self.ring_all().await;
        }
    }
}
