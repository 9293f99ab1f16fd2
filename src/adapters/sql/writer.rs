//! SQLite's one writer. Writes that arrive during a commit share the next one, and its sync to disk.

use futures::future::BoxFuture;
use sqlx::{AnyConnection, Executor};
use tokio::sync::{mpsc, oneshot};

use super::sql;
use crate::ports::{StoreError, StoreResult};

const LARGEST_BATCH: usize = 256;
/// Beyond this, writers wait their turn to join the queue.
const LONGEST_QUEUE: usize = 4_096;

/// Tells the caller how the commit went.
type Answer = Box<dyn FnOnce(StoreResult<()>) + Send>;
type Write = Box<dyn for<'c> FnOnce(&'c mut AnyConnection) -> BoxFuture<'c, (StoreResult<()>, Answer)> + Send>;

pub struct Writer(mpsc::Sender<Write>);

impl Writer {
    pub fn start(mut connection: AnyConnection) -> Self {
        let (queue, mut queued) = mpsc::channel(LONGEST_QUEUE);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while queued.recv_many(&mut batch, LARGEST_BATCH).await > 0 {
                commit(&mut connection, std::mem::take(&mut batch)).await;
            }
        });
        Self(queue)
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
                let answer: Answer = Box::new(move |committed| drop(reply.send(committed.and(outcome))));
                (status, answer)
            })
        });
        let _ = self.0.send(write).await;
        replied.await.unwrap_or_else(|_| Err(StoreError::Unavailable("the transaction failed".into())))
    }
}

async fn commit(connection: &mut AnyConnection, batch: Vec<Write>) {
    let mut status = sql!("BEGIN IMMEDIATE").execute(&mut *connection).await.map(drop).map_err(StoreError::from);
    let mut answers = Vec::with_capacity(batch.len());
    for write in batch {
        if status.is_err() {
            break;
        }
        let (outcome, answer) = write(connection).await;
        status = outcome;
        answers.push(answer);
    }
    if status.is_ok() {
        status = sql!("COMMIT").execute(&mut *connection).await.map(drop).map_err(StoreError::from);
    }
    if let Err(error) = &status {
        tracing::debug!(%error, "a transaction failed");
        let _ = connection.execute("ROLLBACK").await;
    }
    answers.into_iter().for_each(|answer| answer(status.clone()));
}
