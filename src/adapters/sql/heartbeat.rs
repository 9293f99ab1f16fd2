//! A replica's own connection to PostgreSQL. It shows that the replica lives, and hears the others' calls.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use sqlx::{
    Executor, PgPool,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until, timeout, timeout_at},
};

use super::database::CONNECTION_WAIT;

/// A notification on it names the agent whose replicas have something to look at.
pub const CHANNEL: &str = "concierge";
const BEATS_PER_LEASE: u32 = 4;
/// The view `live_workers` tries this lock.
const HOLD_LOCK: &str = "SELECT pg_advisory_lock(1668247139, pg_backend_pid())";

pub struct Heartbeat {
    /// Only its address is used, so that load cannot starve the heartbeat.
    pub pool: PgPool,
    pub lease: Duration,
    pub worker: i64,
    pub agent: String,
    pub bell: Arc<Notify>,
    pub reconnected_at: Arc<Mutex<Option<Instant>>>,
}

impl Heartbeat {
    /// Beats on `kept`, or on a new connection, and gives that back.
    pub async fn beat(&self, kept: Option<PgListener>) -> sqlx::Result<PgListener> {
        let mut connection = match kept {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let upsert =
            "INSERT INTO workers VALUES ($1, pg_backend_pid(), clock_timestamp() + make_interval(secs => $2), $3)
            ON CONFLICT (id) DO UPDATE SET backend = excluded.backend, alive_until = excluded.alive_until";
        let beating = sqlx::query(upsert).bind(self.worker).bind(self.lease.as_secs_f64()).bind(&self.agent);
        connection.execute(beating).await?;
        Ok(connection)
    }

    async fn connect(&self) -> sqlx::Result<PgListener> {
        let own = PgPoolOptions::new().max_connections(1).acquire_timeout(CONNECTION_WAIT);
        let own = own.connect_lazy_with((*self.pool.connect_options()).clone());
        let mut connection = PgListener::connect_with(&own).await?;
        // A connection made behind our back would hold no lock.
        connection.eager_reconnect(false);
        connection.execute(HOLD_LOCK).await?;
        connection.listen(CHANNEL).await?;
        Ok(connection)
    }

    pub async fn keep_beating(self, first: PgListener) {
        let (mut connection, mut began, pause) = (Some(first), Instant::now(), self.lease / BEATS_PER_LEASE);
        loop {
            if let Some(open) = &mut connection
                && timeout_at(began + pause, self.listen(open)).await.is_ok()
            {
                connection = None;
            }
            sleep_until(began + pause / 10).await;
            // Timed from the start of a beat, so that a process which thaws during one beats again at once.
            began = Instant::now();
            if connection.is_none() {
                *self.reconnected_at.lock() = Some(began);
            }
            connection = timeout(self.lease, self.beat(connection)).await.ok().and_then(Result::ok);
        }
    }

    /// Until the connection is lost.
    async fn listen(&self, connection: &mut PgListener) {
        while let Ok(Some(call)) = connection.try_recv().await {
            if call.payload() == self.agent {
                self.bell.notify_one();
            }
        }
    }
}
