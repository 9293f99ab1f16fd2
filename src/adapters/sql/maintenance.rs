//! What an operator does to a store from outside: checking it and copying it.

use std::{os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};

use super::{
    Database, Location,
    columns::{EntryRow, read_entry, read_ticket},
    connection::open_sqlite,
    migrating::is_older,
    rows,
};
use crate::{
    adapters::stored::FORMAT,
    ports::{StoreError, StoreResult},
};

/// Reading all of a large store would take minutes.
const LATEST_READ: i64 = 2_000;
const MOST_NAMED: usize = 10;

impl Database {
    /// Fails with the names of the conversations that cannot be read.
    pub async fn verify(&self) -> Result<()> {
        let suspects = "SELECT id, user_id, session, unreadable FROM conversations WHERE unreadable = 1
            OR id IN (SELECT conversation FROM entries WHERE format > $1)
            OR id IN (SELECT id FROM conversations ORDER BY updated_at DESC LIMIT $2)";
        let suspects: Vec<(i64, String, String, i64)> = rows!(suspects, FORMAT, LATEST_READ).scan(self).await?;
        let mut problems = Vec::new();
        for (id, user, session, is_set_aside) in suspects {
            match self.read_whole(id).await {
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
            let (finding,): (String,) = rows!("PRAGMA quick_check(1)").scan(self).await?.pop().unwrap_or_default();
            ensure!(finding == "ok", "the file is damaged ({finding}); restore a backup");
        }
        Ok(())
    }

    async fn read_whole(&self, conversation: i64) -> StoreResult<()> {
        let entries = "SELECT turn, seq, format, events FROM entries WHERE conversation = $1";
        let entries: Vec<EntryRow> = rows!(entries, conversation).fetch_all(self).await?;
        entries.into_iter().try_for_each(|row| read_entry(row).map(drop))?;
        let tickets: Vec<(String,)> =
            rows!("SELECT ticket FROM turns WHERE conversation = $1", conversation).fetch_all(self).await?;
        tickets.iter().try_for_each(|(ticket,)| read_ticket(ticket).map(drop))
    }
}

/// Whether opening it would migrate it, which would break an older release that still serves from it.
pub async fn awaits_migration(location: &Location) -> bool {
    let Ok(database) = Database::open_to_read(location) else { return false };
    is_older((&database).into()).await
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
            let to = copy.path().to_str().context("the file's name is not UTF-8")?;
            let copied = open_sqlite(path).and_then(|source| source.execute("VACUUM INTO ?1", [to]));
            copied.with_context(|| format!("cannot copy {}", path.display()))?;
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
