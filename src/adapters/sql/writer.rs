//! SQLite's one writer. Writes that arrive during a commit share the next one, and its sync to disk.

use std::time::Duration;

use futures::future::BoxFuture;
use sqlx::{AnyConnection, Executor};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep_until},
};

use super::{rows, sql};
use crate::ports::{StoreError, StoreResult};

const LARGEST_BATCH: usize = 256;
/// Beyond this, writers wait their turn to join the queue.
const LONGEST_QUEUE: usize = 4_096;
const SCRUB_RETRY: Duration = Duration::from_secs(1);

/// Tells the caller how the commit went.
type Notifier = Box<dyn FnOnce(StoreResult<()>) + Send>;
/// Gives the write's own error, if it had one.
type Write = Box<dyn for<'c> FnOnce(&'c mut AnyConnection) -> BoxFuture<'c, (StoreResult<()>, Notifier)> + Send>;

pub struct Writer {
    writes: mpsc::Sender<Write>,
    scrubs: mpsc::Sender<oneshot::Sender<()>>,
}

impl Writer {
    pub fn start(mut connection: AnyConnection) -> Self {
        let (writes, mut queued) = mpsc::channel(LONGEST_QUEUE);
        let (scrubs, mut wanted) = mpsc::channel::<oneshot::Sender<()>>(LONGEST_QUEUE);
        tokio::spawn(async move {
            // The process before may have stopped with a scrub still to do.
            let (mut batch, mut waiting, mut scrub_at) = (Vec::new(), Vec::new(), Some(Instant::now() + SCRUB_RETRY));
            loop {
                tokio::select! {
                    count = queued.recv_many(&mut batch, LARGEST_BATCH) => {
                        if count == 0 {
                            break;
                        }
                        commit(&mut connection, std::mem::take(&mut batch)).await;
                        continue;
                    }
                    1.. = wanted.recv_many(&mut waiting, LONGEST_QUEUE) => {}
                    () = async { sleep_until(scrub_at.unwrap_or_else(Instant::now)).await }, if scrub_at.is_some() => {}
                }
                scrub_at = (!empty_log(&mut connection).await).then(|| Instant::now() + SCRUB_RETRY);
                waiting.clear();
            }
        });
        Self { writes, scrubs }
    }

    pub async fn write<T, W>(&self, work: W) -> StoreResult<T>
    where
        T: Send + 'static,
        W: for<'c> FnOnce(&'c mut AnyConnection) -> BoxFuture<'c, sqlx::Result<T>> + Send + 'static,
    {
        let (reply, replied) = oneshot::channel();
        let write: Write = Box::new(move |connection| {
            Box::pin(async move {
                let outcome = work(connection).await.map_err(StoreError::from);
                let status = outcome.as_ref().map(drop).map_err(Clone::clone);
                let notify: Notifier =
                    Box::new(move |committed| drop(reply.send(outcome.and_then(|value| committed.map(|()| value)))));
                (status, notify)
            })
        });
        let _ = self.writes.send(write).await;
        replied.await.unwrap_or_else(|_| Err(StoreError::Unavailable("the transaction failed".into())))
    }

    /// Returns after one try. If a reader is in the way, the writer tries again until it has gone.
    pub async fn scrub(&self) {
        let (tried, was_tried) = oneshot::channel();
        let _ = self.scrubs.send(tried).await;
        let _ = was_tried.await;
    }
}

/// Every write waits while this does, so it waits only for as long as our own readers take.
async fn empty_log(connection: &mut AnyConnection) -> bool {
    let _ = connection.execute("PRAGMA busy_timeout = 50").await;
    let outcome: sqlx::Result<(i64, i64, i64)> =
        rows!("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut *connection).await;
    let _ = connection.execute("PRAGMA busy_timeout = 5000").await;
    outcome.is_ok_and(|(busy, ..)| busy == 0)
}

async fn run(connection: &mut AnyConnection, statement: &'static str) -> StoreResult<()> {
    sql!(statement).execute(connection).await.map(drop).map_err(|error| StoreError::Unavailable(error.to_string()))
}

async fn commit(connection: &mut AnyConnection, batch: Vec<Write>) {
    let mut status = run(connection, "BEGIN IMMEDIATE").await;
    let (is_shared, mut notifiers) = (batch.len() > 1, Vec::with_capacity(batch.len()));
    for write in batch {
        if status.is_ok() && is_shared {
            status = run(connection, "SAVEPOINT write").await;
        }
        if status.is_err() {
            break;
        }
        let (outcome, notify) = write(connection).await;
        notifiers.push(notify);
        status = match outcome {
            Err(error) if is_shared => match (error, run(connection, "ROLLBACK TO write").await) {
                // After it has met a damaged page, SQLite fails every write of the transaction in the same words.
                (StoreError::Unreadable(_), _) => Err(StoreError::Unavailable("another write met damage".into())),
                (_, undone) => undone,
            },
            outcome => outcome,
        };
    }
    if status.is_ok() {
        status = run(connection, "COMMIT").await;
    }
    if let Err(error) = &status {
        tracing::debug!(%error, "a transaction failed");
        let _ = connection.execute("ROLLBACK").await;
    }
    notifiers.into_iter().for_each(|notify| notify(status.clone()));
}

#[cfg(test)]
mod tests {
    use sqlx::Connection;

    use super::*;

    #[tokio::test]
    async fn a_failing_write_is_undone_and_its_batch_is_kept() {
        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect("sqlite::memory:").await.unwrap();
        connection.execute("CREATE TABLE t (n INTEGER PRIMARY KEY)").await.unwrap();
        let writer = Writer::start(connection);
        let write = |statements: &'static str| writer.write(move |db| Box::pin(db.execute(statements)));
        let outcomes = tokio::join!(
            write("INSERT INTO t VALUES (1)"),
            write("INSERT INTO t VALUES (20); INSERT INTO t VALUES (1)"),
            write("INSERT INTO t VALUES (300)"),
        );
        assert_eq!((outcomes.0.is_ok(), outcomes.1.is_ok(), outcomes.2.is_ok()), (true, false, true));
        let sum: (i64,) = writer.write(|db| Box::pin(rows!("SELECT sum(n) FROM t").fetch_one(db))).await.unwrap();
        assert_eq!(sum.0, 301);
    }
}
