//! Brings a database's tables up to this release.
//!
//! The table of applied migrations keeps the form that sqlx gave it, so that an older release knows a newer store.

use rust_embed::Embed;
use sha2::{Digest, Sha384};

use super::{connection::Connection, database::lock_name, query::Place, rows, sql};
use crate::ports::StoreResult;

#[derive(Embed)]
#[folder = "migrations"]
struct Files;

struct Migration {
    version: i64,
    name: String,
    script: String,
}

/// In order. A file is named as `sqlite/0002_jobs.sql` is.
fn migrations(folder: &str) -> Vec<Migration> {
    let read = |path: &str| {
        let (version, name) = path.strip_prefix(folder)?.strip_suffix(".sql")?.split_once('_')?;
        let script = String::from_utf8(Files::get(path)?.data.into_owned()).ok()?;
        Some(Migration { version: version.parse().ok()?, name: name.to_owned(), script })
    };
    let mut all: Vec<_> = Files::iter().filter_map(|path| read(&path)).collect();
    all.sort_by_key(|migration| migration.version);
    all
}

/// Both databases have the same versions.
fn newest() -> i64 {
    migrations("sqlite/").last().map_or(0, |migration| migration.version)
}

async fn version(place: Place<'_>) -> StoreResult<Option<i64>> {
    rows!("SELECT max(version) FROM _sqlx_migrations").fetch_one(place).await.map(|(version,)| version)
}

/// False for an empty database, too.
pub async fn is_older(place: Place<'_>) -> bool {
    version(place).await.is_ok_and(|version| version.is_some_and(|version| version < newest()))
}

/// Returns false, and changes nothing, if a newer release has been here.
pub async fn migrate(db: &mut Connection) -> StoreResult<bool> {
    lock_name(db, "migrations".into()).await?;
    let create = "CREATE TABLE IF NOT EXISTS _sqlx_migrations (
        version BIGINT PRIMARY KEY, description TEXT NOT NULL, installed_on TIMESTAMPTZ NOT NULL DEFAULT CURRENT_TIMESTAMP,
        success BOOLEAN NOT NULL, checksum BYTEA NOT NULL, execution_time BIGINT NOT NULL)";
    sql!(create).execute(db).await?;
    let applied = version(db.into()).await?.unwrap_or(0);
    let all = migrations(if db.is_postgres() { "postgres/" } else { "sqlite/" });
    for Migration { version, name, script } in all.into_iter().filter(|migration| migration.version > applied) {
        let note = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
            VALUES ($1, $2, TRUE, $3, 0)";
        sql!(note, version, name, Sha384::digest(&script).to_vec()).execute(db).await?;
        db.run_script(script).await?;
    }
    Ok(applied <= newest())
}
