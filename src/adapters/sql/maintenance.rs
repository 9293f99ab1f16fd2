//! What an operator does to a store from outside: checking it and copying it.

use std::{os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use sqlx::{AnyConnection, Connection};
use tokio::time::timeout;

use super::{
    Database, Location,
    columns::{EntryRow, read_entry, read_ticket},
    database::{CONNECTION_WAIT, is_older, sqlite_options},
    rows, sql,
};
use crate::{adapters::stored::FORMAT, ports::StoreError};

/// Reading all of a large store would take minutes.
const LATEST_READ: i64 = 2_000;
const MOST_NAMED: usize = 10;

impl Database {
    /// Fails with the names of the conversations that cannot be read.
    pub async fn verify(&self) -> Result<()> {
        let suspects = "SELECT id, user_id, session, unreadable FROM conversations WHERE unreadable = 1
            OR id IN (SELECT conversation FROM entries WHERE format > $1)
            OR id IN (SELECT id FROM conversations ORDER BY updated_at DESC LIMIT $2)";
        let suspects: Vec<(i64, String, String, i64)> =
            rows!(suspects, FORMAT, LATEST_READ).fetch_all(&self.pool).await?;
        let mut problems = Vec::new();
        for (id, user, session, is_set_aside) in suspects {
            match self.read(self.read_whole(id)).await {
                Err(StoreError::Unreadable(why)) => problems.push(format!("session {session} of {user} ({why})")),
                Ok(()) if is_set_aside == 1 => {
                    problems.push(format!("session {session} of {user} (it is whole again; restart the server)"))
                }
                outcome => outcome?,
            }
        }
        let named = problems[..problems.len().min(MOST_NAMED)].join(", ");
        ensure!(
            problems.is_empty(),
            "{} of its conversations cannot be read: {named}. Upgrade, restore a backup, or delete them",
            problems.len()
        );
        if !self.is_shared() {
            let (finding,): (String,) = rows!("PRAGMA quick_check(1)").fetch_one(&self.pool).await?;
            ensure!(finding == "ok", "the file is damaged ({finding}); restore a backup");
        }
        Ok(())
    }

    async fn read_whole(&self, conversation: i64) -> sqlx::Result<()> {
        let entries = "SELECT turn, seq, format, events FROM entries WHERE conversation = $1";
        let entries: Vec<EntryRow> = rows!(entries, conversation).fetch_all(&self.pool).await?;
        entries.into_iter().try_for_each(|row| read_entry(row).map(drop))?;
        let tickets: Vec<(String,)> =
            rows!("SELECT ticket FROM turns WHERE conversation = $1", conversation).fetch_all(&self.pool).await?;
        tickets.iter().try_for_each(|(ticket,)| read_ticket(ticket).map(drop))
    }
}

/// Whether opening it would migrate it, which would break an older release that still serves from it.
pub async fn awaits_migration(location: &Location) -> bool {
    sqlx::any::install_default_drivers();
    let options = match location {
        Location::Sqlite(path) => sqlite_options(path).ok().filter(|_| path.is_file()),
        Location::Postgres(url) => url.expose_secret().parse().ok(),
    };
    let Some(options) = options else { return false };
    let Ok(Ok(mut connection)) = timeout(CONNECTION_WAIT, AnyConnection::connect_with(&options)).await else {
        return false;
    };
    is_older(&mut connection).await
}

/// Copies the store as it is at one moment. It changes nothing there, and `to` appears only when it is whole.
pub async fn back_up(location: &Location, to: &Path) -> Result<()> {
    let to = std::path::absolute(to)?;
    ensure!(!to.exists(), "{} exists already; give another name", to.display());
    let folder = to.parent().context("name a file")?;
    let copy = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o600)).tempfile_in(folder);
    let copy = copy.with_context(|| format!("cannot write in {}", folder.display()))?;
    match location {
        Location::Sqlite(path) => {
            ensure!(path.is_file(), "there is no database at {}; check DATABASE_URL", path.display());
            sqlx::any::install_default_drivers();
            let mut source = AnyConnection::connect_with(&sqlite_options(path)?).await?;
            let copying = sql!("VACUUM INTO $1", copy.path().to_str().context("the file's name is not UTF-8")?);
            copying.execute(&mut source).await.with_context(|| format!("cannot copy {}", path.display()))?;
            source.close().await?;
        }
        Location::Postgres(url) => dump(url, copy.path()).await?,
    }
    copy.as_file().sync_all()?;
    copy.persist_noclobber(&to)?;
    Ok(())
}

async fn dump(url: &SecretString, to: &Path) -> Result<()> {
    let mut url: url::Url = url.expose_secret().parse()?;
    let mut command = tokio::process::Command::new("pg_dump");
    // Other users of the machine can read a command line.
    let (secret, others): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(|(name, _)| name == "password");
    let in_url = url.password().map(|password| percent_decode_str(password).decode_utf8_lossy().into_owned());
    command.envs(
        in_url.into_iter().chain(secret.iter().map(|(_, value)| value.clone())).map(|value| ("PGPASSWORD", value)),
    );
    let _ = url.set_password(None);
    if !secret.is_empty() {
        url.query_pairs_mut().clear().extend_pairs(others);
    }
    command.args(["--format=custom", "--no-password", "--dbname", url.as_str(), "--file"]).arg(to);
    let output = command.output().await.context("cannot run pg_dump; install PostgreSQL's client programs")?;
    ensure!(output.status.success(), "pg_dump failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
