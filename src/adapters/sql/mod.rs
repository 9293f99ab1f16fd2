//! The stores on SQLite and PostgreSQL. Both run the same statements.

mod appending;
mod archive;
mod bookings;
mod columns;
mod connection;
mod database;
mod documents;
mod fact_search;
mod facts;
mod files;
mod heartbeat;
mod inbox;
mod jobs;
mod journal;
mod ledger;
mod maintenance;
mod migrating;
mod presence;
mod query;
mod readers;
mod recorder;
mod timers;
mod vault;
mod writer;

pub use bookings::SqlBookings;
pub use database::{Database, Location};
pub use facts::SqlMemory;
pub use files::Side;
pub use journal::{Chores, SqlJournal};
pub use maintenance::{awaits_migration, back_up};

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use self::connection::Connection;
use crate::ports::{StoreError, StoreResult};

/// A statement with its arguments bound.
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => { $crate::adapters::sql::query::Query::<()>::new($text, vec![$($argument.into()),*]) };
}

/// A query with its arguments bound, whose rows are read as tuples.
macro_rules! rows {
    ($text:expr $(, $argument:expr)* $(,)?) => { $crate::adapters::sql::query::Query::new($text, vec![$($argument.into()),*]) };
}

use {rows, sql};

fn unreadable(cause: impl ToString) -> StoreError {
    StoreError::Unreadable(cause.to_string())
}

fn unwritable(cause: impl ToString) -> StoreError {
    StoreError::Unavailable(cause.to_string())
}

fn from_json<T: DeserializeOwned>(json: &str) -> StoreResult<T> {
    serde_json::from_str(json).map_err(unreadable)
}

fn to_json(value: &impl serde::Serialize) -> StoreResult<String> {
    serde_json::to_string(value).map_err(unwritable)
}

fn timestamp(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or_default()
}

fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

/// SQL has no unsigned integers.
fn signed(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
