//! SQLite's readers. Each read runs on a thread that may block.

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{
    connection::{open_sqlite, run_on_sqlite},
    query::{Outcome, Statement},
};
use crate::ports::{StoreError, StoreResult};

const AT_ONCE: usize = 4;

pub struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<rusqlite::Connection>>,
    turns: Arc<Semaphore>,
}

impl Readers {
    pub fn new(path: PathBuf) -> Arc<Self> {
        Arc::new(Self { path, idle: Mutex::default(), turns: Semaphore::new(AT_ONCE).into() })
    }

    pub async fn read(self: Arc<Self>, statement: Statement) -> StoreResult<Outcome> {
        let turn = self.turns.clone().acquire_owned().await;
        let reading = tokio::task::spawn_blocking(move || {
            let idle = self.idle.lock().pop();
            let connection = idle.map_or_else(|| self.open(), Ok)?;
            let outcome = run_on_sqlite(&connection, &statement);
            self.idle.lock().push(connection);
            drop(turn);
            outcome
        });
        reading.await.map_err(|error| StoreError::Unavailable(error.to_string()))?
    }

    fn open(&self) -> rusqlite::Result<rusqlite::Connection> {
        let connection = open_sqlite(&self.path)?;
        connection.execute_batch("PRAGMA query_only = ON").map(|()| connection)
    }
}
