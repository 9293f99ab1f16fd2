//! Connections, migrations and transactions.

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
    AnyConnection, AnyPool, ConnectOptions, Connection, Executor, Row,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::MigrateError,
};
use tokio::time::timeout;

use super::{rows, sql, writer::Writer};
use crate::ports::{StoreError, StoreResult};

const SQLITE_READERS: u32 = 4;
const POSTGRES_CONNECTIONS: u32 = 10;
pub(super) const CONNECTION_WAIT: Duration = Duration::from_secs(5);
const LONGEST_OPERATION: Duration = Duration::from_secs(30);
/// `secure_delete` overwrites what a user erases.
const PRAGMAS: &str = "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; \
    PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216";

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(SecretString),
}

pub struct Database {
    pub(super) pool: AnyPool,
    pub(super) options: AnyConnectOptions,
    /// How long a frozen replica keeps its conversations.
    pub(super) lease: Duration,
    /// `None` on PostgreSQL.
    pub file: Option<PathBuf>,
    writer: Option<Writer>,
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match &error {
            sqlx::Error::Decode(cause) => Self::Unreadable(cause.to_string()),
            _ if is_damage(&error) || matches!(error, sqlx::Error::ColumnDecode { .. }) => {
                Self::Unreadable(format!("the database is damaged ({error})"))
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

/// SQLite's CORRUPT, CORRUPT_INDEX and NOTADB, and PostgreSQL's data_corrupted and index_corrupted.
fn is_damage(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    matches!(code.as_deref(), Some("11" | "779" | "26" | "XX001" | "XX002"))
}

/// What to do about an error at the start, if it is one that we know.
fn advice(error: &anyhow::Error) -> Option<&'static str> {
    error.chain().find_map(|cause| match (cause.downcast_ref(), cause.downcast_ref()) {
        (Some(MigrateError::VersionMissing(_)), _) => {
            Some("a newer release has written to it; run that release, or restore a backup")
        }
        (_, Some(error)) if is_damage(error) => Some("it is damaged, or is not a database; restore a backup"),
        _ if cause.to_string().contains("unsupported startup parameter") => {
            Some("in PgBouncer, set ignore_startup_parameters = extra_float_digits and pool_mode = session")
        }
        _ => None,
    })
}

impl Database {
    pub async fn open(location: &Location, lease: Duration) -> anyhow::Result<Arc<Self>> {
        sqlx::any::install_default_drivers();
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
        sqlx::any::install_default_drivers();
        let (options, file, only_read) = match location {
            Location::Sqlite(path) => {
                ensure!(path.is_file(), "there is no database at {}; check DATABASE_URL", path.display());
                (sqlite_options(path)?, Some(path.clone()), "PRAGMA query_only = ON")
            }
            Location::Postgres(url) => {
                let options = url.expose_secret().parse::<AnyConnectOptions>()?.disable_statement_logging();
                (options, None, "SET default_transaction_read_only = on")
            }
        };
        let pool = pool(SQLITE_READERS)
            .after_connect(move |connection, _| Box::pin(async move { connection.execute(only_read).await.map(drop) }));
        Ok(Arc::new(Self {
            pool: pool.connect_lazy_with(options.clone()),
            options,
            lease: Duration::ZERO,
            file,
            writer: None,
        }))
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
        let options = sqlite_options(&path)?;
        // Two processes that start together must not both migrate.
        let turn_to_migrate = lock_file(&path, "migration")?;
        turn_to_migrate.lock()?;
        let mut connection = AnyConnection::connect_with(&options).await?;
        connection.execute("PRAGMA journal_mode = WAL").await?;
        connection.execute(PRAGMAS).await?;
        if is_older(&mut connection).await {
            // The first release made them readable by all.
            for suffix in ["", "-wal", "-shm"] {
                let _ = std::fs::set_permissions(format!("{}{suffix}", path.display()), Permissions::from_mode(0o600));
            }
        }
        sqlx::migrate!("migrations/sqlite").run(&mut connection).await?;
        let pool = pool(SQLITE_READERS).connect_lazy_with(options.clone());
        Ok(Self { pool, options, lease, file: Some(path), writer: Some(Writer::start(connection)) })
    }

    async fn postgres(url: &SecretString, lease: Duration) -> anyhow::Result<Self> {
        let options = url.expose_secret().parse::<AnyConnectOptions>()?.disable_statement_logging();
        let mut connection = timeout(CONNECTION_WAIT, AnyConnection::connect_with(&options)).await??;
        let mut second = timeout(CONNECTION_WAIT, AnyConnection::connect_with(&options)).await??;
        // Leases and migrations need a session of their own, and such a pooler hands both the same one.
        ensure!(
            backend(&mut connection).await? != backend(&mut second).await?,
            "its pooler shares sessions between connections; in PgBouncer, set pool_mode = session"
        );
        second.close().await?;
        sqlx::migrate!("migrations/postgres").run(&mut connection).await?;
        connection.close().await?;
        // A replica that freezes inside a transaction must not keep its locks for longer than its leases.
        let pool = pool(POSTGRES_CONNECTIONS).after_connect(move |connection, _| {
            let limit = "SELECT set_config('idle_in_transaction_session_timeout', $1, false)";
            Box::pin(async move { sql!(limit, lease.as_millis().to_string()).execute(connection).await.map(drop) })
        });
        Ok(Self { pool: pool.connect_lazy_with(options.clone()), options, lease, file: None, writer: None })
    }

    pub(super) fn is_shared(&self) -> bool {
        self.file.is_none()
    }

    /// Runs `work` in a transaction, which is on disk when this returns.
    pub(super) async fn write<T, W>(&self, work: W) -> StoreResult<T>
    where
        T: Send + 'static,
        W: for<'c> FnOnce(&'c mut AnyConnection) -> BoxFuture<'c, sqlx::Result<T>> + Send + 'static,
    {
        if let Some(writer) = &self.writer {
            return writer.write(work).await;
        }
        self.read(async {
            let mut transaction = self.pool.begin().await?;
            let outcome = work(&mut transaction).await?;
            transaction.commit().await.map(|()| outcome)
        })
        .await
    }

    pub(super) async fn read<T>(&self, query: impl Future<Output = sqlx::Result<T>>) -> StoreResult<T> {
        let answer = timeout(LONGEST_OPERATION, query).await;
        Ok(answer.map_err(|_| StoreError::Unavailable("no answer in time".into()))??)
    }

    /// Moves SQLite's log into the main file and empties it, since it may still hold erased text.
    pub async fn scrub(&self) {
        if let Some(writer) = &self.writer {
            writer.scrub().await;
        }
    }
}

/// False for an empty database, too.
pub(super) async fn is_older(connection: &mut AnyConnection) -> bool {
    let applied: sqlx::Result<(i64,)> = rows!("SELECT max(version) FROM _sqlx_migrations").fetch_one(connection).await;
    applied.is_ok_and(|(applied,)| sqlx::migrate!("migrations/sqlite").version_exists(applied + 1))
}

async fn backend(connection: &mut AnyConnection) -> sqlx::Result<i32> {
    connection.fetch_one("SELECT pg_backend_pid()").await?.try_get(0)
}

pub(super) fn sqlite_options(path: &Path) -> anyhow::Result<AnyConnectOptions> {
    let url = url::Url::from_file_path(std::path::absolute(path)?).ok().context("it is not a file")?;
    Ok(format!("sqlite://{}?mode=rwc", url.path()).parse::<AnyConnectOptions>()?.disable_statement_logging())
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}

fn pool(connections: u32) -> AnyPoolOptions {
    // Only a connection that has been idle is tested: under load, the extra round trip would double the cost.
    AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(CONNECTION_WAIT)
        .test_before_acquire(false)
        .before_acquire(|connection, usage| {
            Box::pin(async move { Ok(usage.idle_for < Duration::from_millis(100) || connection.ping().await.is_ok()) })
        })
}

pub(super) fn lock_file(database: &Path, name: &str) -> std::io::Result<File> {
    private().create(true).truncate(false).open(database.with_added_extension(format!("{name}.lock")))
}

/// Makes transactions that name the same thing take turns. On SQLite they all do already.
pub(super) async fn lock_name(connection: &mut AnyConnection, name: String) -> sqlx::Result<()> {
    if connection.backend_name() != "SQLite" {
        sql!("SELECT 1 FROM pg_advisory_xact_lock(hashtextextended($1, 0))", name).execute(connection).await?;
    }
    Ok(())
}
