//! Running a statement on either database.

use std::{fmt::Display, path::Path, time::Duration};

use futures::{FutureExt, TryStreamExt, future::BoxFuture};
use rusqlite::{
    ErrorCode, OpenFlags,
    config::DbConfig,
    types::{ToSqlOutput, Value as Cell, ValueRef},
};
use sqlx::{
    AssertSqlSafe, Either, Executor, PgConnection, Postgres, Row, Transaction, TypeInfo, ValueRef as _, postgres::PgRow,
};

use super::query::{Argument, Outcome, Statement};
use crate::ports::{StoreError, StoreResult};

pub const BUSY_WAIT: Duration = Duration::from_secs(5);
const PREPARED_STATEMENTS: usize = 128;

pub enum Connection {
    /// It blocks, so only a thread of its own uses it, and its futures are always ready.
    Sqlite(rusqlite::Connection),
    Postgres(Transaction<'static, Postgres>),
}

impl Connection {
    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub fn run(&mut self, statement: Statement) -> BoxFuture<'_, StoreResult<Outcome>> {
        match self {
            Self::Sqlite(connection) => std::future::ready(run_on_sqlite(connection, &statement)).boxed(),
            Self::Postgres(transaction) => run_on_postgres(transaction, statement).boxed(),
        }
    }

    /// Several statements that take no arguments.
    pub async fn run_script(&mut self, script: String) -> StoreResult<()> {
        match self {
            Self::Sqlite(connection) => Ok(connection.execute_batch(&script)?),
            Self::Postgres(transaction) => Ok(transaction.execute(AssertSqlSafe(script)).await.map(drop)?),
        }
    }
}

pub fn open_sqlite(path: &Path) -> rusqlite::Result<rusqlite::Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = rusqlite::Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_WAIT)?;
    connection.set_prepared_statement_cache_capacity(PREPARED_STATEMENTS);
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
    // Otherwise it plans a statement anew whenever an argument changes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(connection)
}

pub fn run_on_sqlite(connection: &rusqlite::Connection, statement: &Statement) -> StoreResult<Outcome> {
    let mut prepared = connection.prepare_cached(&statement.text)?;
    for slot in 1..=prepared.parameter_count() {
        // To SQLite, `$2` is a name, and gets the first slot if it stands first.
        let number = prepared.parameter_name(slot).and_then(|name| name[1..].parse::<usize>().ok());
        let value = match number.and_then(|number| statement.arguments.get(number - 1)) {
            Some(Argument::Integer(number)) => number.map_or(ValueRef::Null, ValueRef::Integer),
            Some(Argument::Text(text)) => text.as_deref().into(),
            Some(Argument::Bytes(bytes)) => ValueRef::Blob(bytes),
            None => return Err(StoreError::Unavailable("a statement lacks an argument".into())),
        };
        prepared.raw_bind_parameter(slot, ToSqlOutput::Borrowed(value))?;
    }
    let columns = prepared.column_count();
    let rows = prepared.raw_query().mapped(|row| (0..columns).map(|column| row.get(column)).collect());
    Ok(Outcome { rows: rows.collect::<Result<_, _>>()?, changed: connection.changes() })
}

pub async fn run_on_postgres(connection: &mut PgConnection, statement: Statement) -> StoreResult<Outcome> {
    let query = sqlx::query(AssertSqlSafe(statement.text));
    let query = statement.arguments.into_iter().fold(query, |query, argument| match argument {
        Argument::Integer(number) => query.bind(number),
        Argument::Text(text) => query.bind(text),
        Argument::Bytes(bytes) => query.bind(bytes),
    });
    let (mut results, mut outcome) = (connection.fetch_many(query), Outcome::default());
    while let Some(result) = results.try_next().await? {
        match result {
            Either::Left(done) => outcome.changed += done.rows_affected(),
            Either::Right(row) => outcome.rows.push(cells(&row)?),
        }
    }
    Ok(outcome)
}

fn cells(row: &PgRow) -> sqlx::Result<Vec<Cell>> {
    let cell = |column| {
        let raw = row.try_get_raw(column)?;
        Ok(match raw.type_info().name() {
            _ if raw.is_null() => Cell::Null,
            "INT4" | "INT8" => Cell::Integer(row.try_get_unchecked(column)?),
            "BYTEA" => Cell::Blob(row.try_get_unchecked(column)?),
            _ => Cell::Text(row.try_get(column)?),
        })
    };
    (0..row.len()).map(cell).collect()
}

pub fn damaged(sign: impl Display) -> StoreError {
    StoreError::Unreadable(format!("the database is damaged ({sign})"))
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match (&error, error.sqlite_error_code()) {
            (_, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
            | (rusqlite::Error::FromSqlConversionFailure(..) | rusqlite::Error::Utf8Error(..), _) => damaged(error),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        // data_corrupted and index_corrupted
        match error.as_database_error().and_then(|error| error.code()).as_deref() {
            Some("XX001" | "XX002") => damaged(error),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
