//! A statement with its arguments, and its rows as tuples.

use std::{borrow::Cow, marker::PhantomData};

use rusqlite::types::Value as Cell;

use super::{Database, connection::Connection, database::in_time};
use crate::ports::{StoreError, StoreResult};

/// PostgreSQL needs the type even of a null.
pub enum Argument {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

macro_rules! argument {
    ($($type:ty => $variant:ident),+) => {$(
        impl From<$type> for Argument {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

argument!(i64 => Integer, Option<i64> => Integer, String => Text, Option<String> => Text, Vec<u8> => Bytes);

impl From<&str> for Argument {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

pub struct Statement {
    /// `$1` stands for the first argument.
    pub text: Cow<'static, str>,
    pub arguments: Vec<Argument>,
}

#[derive(Default)]
pub struct Outcome {
    pub rows: Vec<Vec<Cell>>,
    /// By an insert, an update or a delete.
    pub changed: u64,
}

pub trait Column: Sized {
    fn read(cell: Cell) -> Option<Self>;
}

macro_rules! column {
    ($($type:ty => $variant:ident),+) => {$(
        impl Column for $type {
            fn read(cell: Cell) -> Option<Self> {
                if let Cell::$variant(value) = cell { Some(value) } else { None }
            }
        }
    )+};
}

column!(i64 => Integer, String => Text, Vec<u8> => Blob);

impl<T: Column> Column for Option<T> {
    fn read(cell: Cell) -> Option<Self> {
        if cell == Cell::Null { Some(None) } else { T::read(cell).map(Some) }
    }
}

pub trait Row: Sized {
    fn read(cells: Vec<Cell>) -> Option<Self>;
}

impl Row for () {
    fn read(_: Vec<Cell>) -> Option<Self> {
        Some(())
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Column, $($rest: Column),*> Row for ($first, $($rest),*) {
            fn read(cells: Vec<Cell>) -> Option<Self> {
                let mut cells = cells.into_iter();
                Some(($first::read(cells.next()?)?, $($rest::read(cells.next()?)?),*))
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);

/// Where a statement runs: in an open transaction, or by itself.
pub enum Place<'a> {
    Transaction(&'a mut Connection),
    Database(&'a Database),
}

impl<'a> From<&'a mut Connection> for Place<'a> {
    fn from(connection: &'a mut Connection) -> Self {
        Self::Transaction(connection)
    }
}

impl<'a> From<&'a std::sync::Arc<Database>> for Place<'a> {
    fn from(database: &'a std::sync::Arc<Database>) -> Self {
        Self::Database(database)
    }
}

impl<'a> From<&'a Database> for Place<'a> {
    fn from(database: &'a Database) -> Self {
        Self::Database(database)
    }
}

pub struct Query<T = ()>(Statement, PhantomData<fn() -> T>);

impl<T: Row> Query<T> {
    pub fn new(text: impl Into<Cow<'static, str>>, arguments: Vec<Argument>) -> Self {
        Self(Statement { text: text.into(), arguments }, PhantomData)
    }

    /// Returns how many rows it changed.
    pub async fn execute(self, connection: &mut Connection) -> StoreResult<u64> {
        Ok(connection.run(self.0).await?.changed)
    }

    /// The same as a write of its own.
    pub async fn commit(self, database: &Database) -> StoreResult<u64> {
        Ok(database.write_one(self.0).await?.changed)
    }

    /// The rows that a write of its own returns.
    pub async fn commit_and_fetch(self, database: &Database) -> StoreResult<Vec<T>> {
        read_rows(database.write_one(self.0).await?)
    }

    /// On the database itself, it may only read.
    pub async fn fetch_all(self, place: impl Into<Place<'_>>) -> StoreResult<Vec<T>> {
        read_rows(match place.into() {
            Place::Transaction(connection) => connection.run(self.0).await?,
            Place::Database(database) => in_time(database.read(self.0)).await?,
        })
    }

    /// For a read of the whole store, which takes as long as it takes.
    pub async fn scan(self, database: &Database) -> StoreResult<Vec<T>> {
        read_rows(database.read(self.0).await?)
    }

    pub async fn fetch_optional(self, place: impl Into<Place<'_>>) -> StoreResult<Option<T>> {
        Ok(self.fetch_all(place).await?.into_iter().next())
    }

    pub async fn fetch_one(self, place: impl Into<Place<'_>>) -> StoreResult<T> {
        self.fetch_optional(place).await?.ok_or_else(|| StoreError::Unavailable("a row is missing".into()))
    }
}

fn read_rows<T: Row>(outcome: Outcome) -> StoreResult<Vec<T>> {
    let rows: Option<_> = outcome.rows.into_iter().map(T::read).collect();
    rows.ok_or_else(|| super::connection::damaged("a column has the wrong type"))
}
