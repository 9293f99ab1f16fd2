//! The stores on SQLite and PostgreSQL. Both run the same statements.

mod appending;
mod archive;
mod bookings;
mod columns;
mod database;
mod documents;
mod facts;
mod files;
mod inbox;
mod jobs;
mod journal;
mod ledger;
mod maintenance;
mod presence;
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

/// A statement with its arguments bound.
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => { sqlx::query::<sqlx::Any>($text)$(.bind($argument))* };
}

/// A query with its arguments bound, whose rows are read as tuples.
macro_rules! rows {
    ($text:expr $(, $argument:expr)* $(,)?) => { sqlx::query_as::<sqlx::Any, _>($text)$(.bind($argument))* };
}

use {rows, sql};

fn from_json<T: DeserializeOwned>(json: &str) -> sqlx::Result<T> {
    serde_json::from_str(json).map_err(sqlx::Error::decode)
}

fn to_json(value: &impl serde::Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(sqlx::Error::decode)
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
