//! SQLite's one writer, on a thread of its own. Writes that arrive during a commit share the next one, and its sync.

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

use futures::{executor::block_on, future::BoxFuture};
use tokio::sync::{Semaphore, oneshot};

use super::{
    connection::{BUSY_WAIT, Connection},
    rows, sql,
};
use crate::ports::{StoreError, StoreResult};

const LARGEST_BATCH: usize = 256;
/// Beyond this, writers wait their turn to join the queue.
const LONGEST_QUEUE: usize = 4_096;
const SCRUB_RETRY: Duration = Duration::from_secs(1);

/// Tells the caller how the commit went.
type Notifier = Box<dyn FnOnce(StoreResult<()>) + Send>;
/// Gives the write's own error, if it had one.
type Write = Box<dyn FnOnce(&mut Connection) -> (StoreResult<()>, Notifier) + Send>;

enum Request {
    Write(Write),
    /// The sender is dropped after one try.
    Scrub(oneshot::Sender<()>),
}

pub struct Writer {
    requests: mpsc::Sender<Request>,
    room: Semaphore,
}

impl Writer {
    pub fn start(connection: rusqlite::Connection) -> std::io::Result<Self> {
        let (requests, queued) = mpsc::channel();
        std::thread::Builder::new().name("sqlite".into()).spawn(|| serve(Connection::Sqlite(connection), queued))?;
        Ok(Self { requests, room: Semaphore::new(LONGEST_QUEUE) })
    }

    pub async fn write<T, W>(&self, work: W) -> StoreResult<T>
    where
        T: Send + 'static,
        W: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, StoreResult<T>> + Send + 'static,
    {
        let (reply, replied) = oneshot::channel();
        let write: Write = Box::new(move |connection| {
            let outcome = block_on(work(connection));
            let status = outcome.as_ref().map(drop).map_err(Clone::clone);
            (status, Box::new(move |committed| drop(reply.send(outcome.and_then(|value| committed.map(|()| value))))))
        });
        let _place = self.room.acquire().await;
        let _ = self.requests.send(Request::Write(write));
        replied.await.unwrap_or_else(|_| Err(StoreError::Unavailable("the transaction failed".into())))
    }

    /// Returns after one try. If a reader is in the way, the writer tries again until it has gone.
    pub async fn scrub(&self) {
        let (tried, was_tried) = oneshot::channel();
        let _place = self.room.acquire().await;
        let _ = self.requests.send(Request::Scrub(tried));
        let _ = was_tried.await;
    }
}

fn serve(mut connection: Connection, queued: Receiver<Request>) {
    // The process before may have stopped with a scrub still to do.
    let mut scrub_at = Some(Instant::now() + SCRUB_RETRY);
    loop {
        let first = match queued.recv_timeout(scrub_at.map_or(Duration::MAX, |at| at - Instant::now())) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        let (mut batch, mut scrubs) = (Vec::new(), Vec::new());
        for request in first.into_iter().chain(queued.try_iter()).take(LARGEST_BATCH) {
            match request {
                Request::Write(write) => batch.push(write),
                Request::Scrub(tried) => scrubs.push(tried),
            }
        }
        if !batch.is_empty() {
            commit(&mut connection, batch);
        }
        if !scrubs.is_empty() || scrub_at.is_some_and(|at| at <= Instant::now()) {
            scrub_at = (!empty_log(&mut connection)).then(|| Instant::now() + SCRUB_RETRY);
        }
    }
}

/// Every write waits while this does, so it waits only for as long as our own readers take.
fn empty_log(connection: &mut Connection) -> bool {
    let _ = block_on(connection.run_script("PRAGMA busy_timeout = 50".into()));
    let outcome = block_on(rows!("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut *connection));
    let _ = block_on(connection.run_script(format!("PRAGMA busy_timeout = {}", BUSY_WAIT.as_millis())));
    outcome.is_ok_and(|(busy,): (i64,)| busy == 0)
}

fn run(connection: &mut Connection, statement: &'static str) -> StoreResult<()> {
    block_on(sql!(statement).execute(connection)).map(drop).map_err(|error| match error {
        StoreError::Unreadable(why) => StoreError::Unavailable(why),
        error => error,
    })
}

fn commit(connection: &mut Connection, batch: Vec<Write>) {
    let mut status = run(connection, "BEGIN IMMEDIATE");
    let (is_shared, mut notifiers) = (batch.len() > 1, Vec::with_capacity(batch.len()));
    for write in batch {
        if status.is_ok() && is_shared {
            status = run(connection, "SAVEPOINT write");
        }
        if status.is_err() {
            break;
        }
        let (outcome, notify) = write(connection);
        notifiers.push(notify);
        status = match outcome {
            Ok(()) if is_shared => run(connection, "RELEASE write"),
            Err(error) if is_shared => match (error, run(connection, "ROLLBACK TO write")) {
                // After it has met a damaged page, SQLite fails every write of the transaction in the same words.
                (StoreError::Unreadable(_), _) => Err(StoreError::Unavailable("another write met damage".into())),
                (_, undone) => undone,
            },
            outcome => outcome,
        };
    }
    if status.is_ok() {
        status = run(connection, "COMMIT");
    }
    if let Err(error) = &status {
        tracing::debug!(%error, "a transaction failed");
        let _ = run(connection, "ROLLBACK");
    }
    notifiers.into_iter().for_each(|notify| notify(status.clone()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failing_write_is_undone_and_its_batch_is_kept() {
        let mut connection = Connection::Sqlite(rusqlite::Connection::open_in_memory().unwrap());
        run(&mut connection, "CREATE TABLE t (n INTEGER PRIMARY KEY)").unwrap();
        let (tell, told) = mpsc::channel();
        let write = |statements: &'static str| -> Write {
            let tell = tell.clone();
            Box::new(move |db| {
                let outcome = block_on(db.run_script(statements.into()));
                (outcome.clone(), Box::new(move |committed| tell.send(outcome.and(committed).is_ok()).unwrap()))
            })
        };
        let batch = [
            "INSERT INTO t VALUES (1)",
            "INSERT INTO t VALUES (20); INSERT INTO t VALUES (1)",
            "INSERT INTO t VALUES (300)",
        ];
        commit(&mut connection, batch.map(write).into());
        assert_eq!(Vec::from_iter(told.try_iter()), [true, false, true]);
        let sum: (i64,) = block_on(rows!("SELECT sum(n) FROM t").fetch_one(&mut connection)).unwrap();
        assert_eq!(sum.0, 301);
    }
}
