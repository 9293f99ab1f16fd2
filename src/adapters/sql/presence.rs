//! How others know that this process is still serving an agent.

use std::{fs::File, sync::Arc};

use anyhow::{Context, bail};
use parking_lot::Mutex;
use sqlx::{AnyConnection, Connection};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Database, database::lock_file, rows, sql};
use crate::ports::StoreResult;

const BEATS_PER_LEASE: u32 = 4;

pub struct Presence {
    pub worker: i64,
    database: Arc<Database>,
    /// On SQLite. The system releases it when the process dies.
    _lock: Option<File>,
    reconnected_at: Arc<Mutex<Option<Instant>>>,
    heartbeat: Option<AbortOnDropHandle<()>>,
}

impl Presence {
    pub async fn announce(database: Arc<Database>, agent: &str) -> anyhow::Result<Self> {
        let worker = uuid::Uuid::new_v4().as_u64_pair().1.cast_signed();
        let reconnected_at = Arc::<Mutex<_>>::default();
        let Some(path) = &database.file else {
            let mut connection = None;
            beat(&database, &mut connection, worker).await.context("cannot register this replica in the database")?;
            sql!("DELETE FROM workers WHERE alive_until < now() - interval '1 day'").execute(&database.pool).await?;
            let cut_off = "SELECT count(*) FROM workers WHERE alive_until > clock_timestamp()
                AND alive_until < pg_postmaster_start_time() + make_interval(secs => $1)";
            let (cut_off,): (i64,) = rows!(cut_off, database.lease.as_secs_f64()).fetch_one(&database.pool).await?;
            // The database has just restarted under them.
            *reconnected_at.lock() = (cut_off > 0).then(Instant::now);
            let heartbeat = AbortOnDropHandle::new(tokio::spawn(keep_beating(
                database.clone(),
                connection,
                worker,
                reconnected_at.clone(),
            )));
            return Ok(Self { worker, database, reconnected_at, _lock: None, heartbeat: Some(heartbeat) });
        };
        let lock = lock_file(path, agent)?;
        if lock.try_lock().is_err() {
            bail!(
                "another process is already serving {agent} from {}. Stop it, give this one its own DATABASE_URL, \
                 or use PostgreSQL for replicas",
                path.display()
            );
        }
        let register = sql!("INSERT OR REPLACE INTO workers (id, agent) VALUES ($1, $2)", worker, agent.to_owned());
        database.write(move |db| Box::pin(register.execute(db))).await?;
        Ok(Self { worker, database, reconnected_at, _lock: Some(lock), heartbeat: None })
    }

    pub fn unannounced(database: Arc<Database>) -> Self {
        Self { worker: 0, database, reconnected_at: Arc::default(), _lock: None, heartbeat: None }
    }

    /// If this process lost the database, so may the others have. They get one lease to come back.
    pub fn may_judge_others(&self) -> bool {
        self.reconnected_at.lock().is_none_or(|at| at.elapsed() > self.database.lease)
    }

    /// Writes, since a full disk can still be read.
    pub async fn prove(&self) -> StoreResult<()> {
        let touch = match self.heartbeat {
            Some(_) => sql!("UPDATE workers SET backend = backend WHERE id = $1", self.worker),
            None => sql!("UPDATE workers SET beats = beats + 1 WHERE id = $1", self.worker),
        };
        self.database.write(move |db| Box::pin(touch.execute(db))).await.map(drop)
    }

    pub async fn withdraw(&self) {
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat.abort();
            let _ = sql!("DELETE FROM workers WHERE id = $1", self.worker).execute(&self.database.pool).await;
        }
    }
}

async fn keep_beating(
    database: Arc<Database>,
    mut connection: Option<AnyConnection>,
    worker: i64,
    reconnected_at: Arc<Mutex<Option<Instant>>>,
) {
    loop {
        // Timed from the start of a beat, so that a process which thaws during one beats again at once.
        let began = Instant::now();
        if connection.is_none() {
            *reconnected_at.lock() = Some(began);
        }
        let _ = timeout(database.lease, beat(&database, &mut connection, worker)).await;
        sleep_until(began + database.lease / BEATS_PER_LEASE / if connection.is_some() { 1 } else { 10 }).await;
    }
}

/// Uses a connection of its own, so that load cannot starve it. One that fails is dropped.
async fn beat(database: &Database, kept: &mut Option<AnyConnection>, worker: i64) -> sqlx::Result<()> {
    let mut connection = match kept.take() {
        Some(connection) => connection,
        None => AnyConnection::connect_with(&database.options).await?,
    };
    let statement = "INSERT INTO workers VALUES ($1, pg_backend_pid(), clock_timestamp() + make_interval(secs => $2))
        ON CONFLICT (id) DO UPDATE SET backend = excluded.backend, alive_until = excluded.alive_until";
    sql!(statement, worker, database.lease.as_secs_f64()).execute(&mut connection).await?;
    *kept = Some(connection);
    Ok(())
}
