//! Opening a database, and reading and writing it.

use std::{
    fs::{File, OpenOptions, Permissions},
    io::ErrorKind,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use futures::future::BoxFuture;
use secrecy::{ExposeSecret, SecretString};
use sqlx::{
    ConnectOptions, Connection as _, Executor, PgConnection, PgPool, Row,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::timeout;

use super::{
    connection::{Connection, open_sqlite, run_on_postgres},
    migrating::{is_older, migrate},
    query::{Outcome, Statement},
    readers::Readers,
    sql,
    writer::Writer,
};
use crate::ports::{StoreError, StoreResult};

const POSTGRES_CONNECTIONS: u32 = 10;
pub(super) const CONNECTION_WAIT: Duration = Duration::from_secs(5);
const LONGEST_OPERATION: Duration = Duration::from_secs(30);
/// `secure_delete` overwrites what a user erases.
const PRAGMAS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; \
    PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216";

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(SecretString),
}

enum Backend {
    /// It has no writer if it was opened to read.
    Sqlite(Arc<Readers>, Option<Writer>),
    Postgres(PgPool),
}

pub struct Database {
    backend: Backend,
    /// How long a frozen replica keeps its conversations.
    pub(super) lease: Duration,
    /// `None` on PostgreSQL.
    pub file: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("its tables are of a later version")]
struct FromNewerRelease;

/// What to do about an error at the start, if it is one that we know.
fn advice(error: &anyhow::Error) -> Option<&'static str> {
    error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(StoreError::Unreadable(_)) => Some("it is damaged, or is not a database; restore a backup"),
        _ if cause.is::<FromNewerRelease>() => {
            Some("a newer release has written to it; run that release, or restore a backup")
        }
        _ if cause.to_string().contains("unsupported startup parameter") => {
            Some("in PgBouncer, set ignore_startup_parameters = extra_float_digits and pool_mode = session")
        }
        _ => None,
    })
}

impl Database {
    pub async fn open(location: &Location, lease: Duration) -> anyhow::Result<Arc<Self>> {
        let (opened, what, usual) = match location {
            Location::Sqlite(path) => (
                Self::sqlite(path, lease).await,
                format!("cannot open {}", path.display()),
                "set DATABASE_URL to a file in a folder that you may write to",
            ),
            Location::Postgres(url) => (
                Self::postgres(url, lease).await,
                "cannot use the PostgreSQL database".to_owned(),
                "check DATABASE_URL and that the server is running",
            ),
        };
        opened.map(Arc::new).map_err(|error| {
            let advice = advice(&error).unwrap_or(usual);
            error.context(format!("{what}; {advice}"))
        })
    }

    /// The database itself refuses every write through it.
    pub fn open_to_read(location: &Location) -> anyhow::Result<Arc<Self>> {
        let (backend, file) = match location {
            Location::Sqlite(path) => {
                ensure!(path.is_file(), "there is no database at {}; check DATABASE_URL", path.display());
                (Backend::Sqlite(Readers::new(path.clone()), None), Some(path.clone()))
            }
            Location::Postgres(url) => {
                (Backend::Postgres(pool(options(url)?, "SET default_transaction_read_only = on".into())), None)
            }
        };
        Ok(Arc::new(Self { backend, lease: Duration::ZERO, file }))
    }

    async fn sqlite(path: &Path, lease: Duration) -> anyhow::Result<Self> {
        let path = std::path::absolute(path)?;
        std::fs::create_dir_all(path.parent().context("it is not a file")?)?;
        // SQLite gives its other files the mode of this one.
        match private().create_new(true).open(&path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        // The lock files must be the same through every link to the database.
        let path = path.canonicalize().unwrap_or(path);
        // Two processes that start together must not both migrate.
        let turn_to_migrate = lock_file(&path, "migration")?;
        turn_to_migrate.lock()?;
        let connection = open_sqlite(&path).map_err(StoreError::from)?;
        connection.execute_batch(PRAGMAS).map_err(StoreError::from)?;
        let backend = Backend::Sqlite(Readers::new(path.clone()), Some(Writer::start(connection)?));
        let database = Self { backend, lease, file: Some(path.clone()) };
        if is_older((&database).into()).await {
            // The first release made them readable by all.
            for suffix in ["", "-wal", "-shm"] {
                let _ = std::fs::set_permissions(format!("{}{suffix}", path.display()), Permissions::from_mode(0o600));
            }
        }
        ensure!(database.write(|db| Box::pin(migrate(db))).await?, FromNewerRelease);
        Ok(database)
    }

    async fn postgres(url: &SecretString, lease: Duration) -> anyhow::Result<Self> {
        let options = options(url)?;
        let mut first = timeout(CONNECTION_WAIT, options.connect()).await??;
        let mut second = timeout(CONNECTION_WAIT, options.connect()).await??;
        // A replica's heartbeat needs a session of its own, and such a pooler hands both the same one.
        ensure!(
            backend(&mut first).await? != backend(&mut second).await?,
            "its pooler shares sessions between connections; in PgBouncer, set pool_mode = session"
        );
        tokio::try_join!(first.close(), second.close())?;
        // A replica that freezes inside a transaction must not keep its locks for longer than its leases.
        let pool = pool(options, format!("SET idle_in_transaction_session_timeout = {}", lease.as_millis()));
        // With no time limit, since a migration may rewrite a large table.
        ensure!(transact(&pool, |db| Box::pin(migrate(db))).await?, FromNewerRelease);
        Ok(Self { backend: Backend::Postgres(pool), lease, file: None })
    }

    /// `None` on SQLite.
    pub(super) fn shared_pool(&self) -> Option<&PgPool> {
        if let Backend::Postgres(pool) = &self.backend { Some(pool) } else { None }
    }

    pub(super) fn is_shared(&self) -> bool {
        self.shared_pool().is_some()
    }

    /// Runs `work` in a transaction, which is on disk when this returns.
    pub(super) async fn write<T, W>(&self, work: W) -> StoreResult<T>
    where
        T: Send + 'static,
        W: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, StoreResult<T>> + Send + 'static,
    {
        match &self.backend {
            Backend::Sqlite(_, Some(writer)) => writer.write(work).await,
            Backend::Sqlite(_, None) => Err(StoreError::Unavailable("it was opened to read".into())),
            Backend::Postgres(pool) => Box::pin(in_time(transact(pool, work))).await,
        }
    }

    pub(super) fn write_one(&self, statement: Statement) -> BoxFuture<'_, StoreResult<Outcome>> {
        Box::pin(self.write(|db| db.run(statement)))
    }

    /// With no time limit.
    pub(super) fn read(&self, statement: Statement) -> BoxFuture<'_, StoreResult<Outcome>> {
        match &self.backend {
            Backend::Sqlite(readers, _) => Box::pin(readers.clone().read(statement)),
            Backend::Postgres(pool) => {
                Box::pin(async { run_on_postgres(&mut *pool.acquire().await?, statement).await })
            }
        }
    }

    /// Moves SQLite's log into the main file and empties it, since it may still hold erased text.
    pub async fn scrub(&self) {
        if let Backend::Sqlite(_, Some(writer)) = &self.backend {
            writer.scrub().await;
        }
    }
}

pub(super) async fn in_time<T>(operation: impl Future<Output = StoreResult<T>>) -> StoreResult<T> {
    timeout(LONGEST_OPERATION, operation).await.map_err(|_| StoreError::Unavailable("no answer in time".into()))?
}

async fn transact<T>(
    pool: &PgPool,
    work: impl for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, StoreResult<T>>,
) -> StoreResult<T> {
    let mut connection = Connection::Postgres(pool.begin().await?);
    let outcome = work(&mut connection).await?;
    if let Connection::Postgres(transaction) = connection {
        transaction.commit().await?;
    }
    Ok(outcome)
}

async fn backend(connection: &mut PgConnection) -> sqlx::Result<i32> {
    connection.fetch_one("SELECT pg_backend_pid()").await?.try_get(0)
}

fn options(url: &SecretString) -> sqlx::Result<PgConnectOptions> {
    Ok(url.expose_secret().parse::<PgConnectOptions>()?.disable_statement_logging())
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}

/// `setting` runs on each new connection.
fn pool(options: PgConnectOptions, setting: String) -> PgPool {
    // Only a connection that has been idle is tested: under load, the extra round trip would double the cost.
    PgPoolOptions::new()
        .max_connections(POSTGRES_CONNECTIONS)
        .acquire_timeout(CONNECTION_WAIT)
        .test_before_acquire(false)
        .before_acquire(|connection, usage| {
            Box::pin(async move { Ok(usage.idle_for < Duration::from_millis(100) || connection.ping().await.is_ok()) })
        })
        .after_connect(move |connection, _| {
            let setting = sqlx::AssertSqlSafe(setting.clone());
            Box::pin(async move { connection.execute(setting).await.map(drop) })
        })
        .connect_lazy_with(options)
}

pub(super) fn lock_file(database: &Path, name: &str) -> std::io::Result<File> {
    private().create(true).truncate(false).open(database.with_added_extension(format!("{name}.lock")))
}

/// Makes transactions that name the same thing take turns. On SQLite they all do already.
pub(super) async fn lock_name(connection: &mut Connection, name: String) -> StoreResult<()> {
    if connection.is_postgres() {
        sql!("SELECT 1 FROM pg_advisory_xact_lock(hashtextextended($1, 0))", name).execute(connection).await?;
    }
    Ok(())
}
