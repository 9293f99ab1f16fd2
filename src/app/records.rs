//! Reading what users said and were told, and removing it when it is old.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use super::{Engine, Update, UpdateProjector};
use crate::{
    domain::{
        ids::{ConversationKey, UserId},
        record::{SessionPlace, SessionRecord, TurnRecord},
        text::is_found,
    },
    ports::StoreResult,
};

const READS_AT_ONCE: usize = 4;
const SEARCHED_AT_ONCE: usize = 2_000;
const RETENTION_INTERVAL: Duration = Duration::from_secs(3_600);

impl Engine {
    /// Those whose id holds `words`.
    pub async fn users(&self, words: &str, after: Option<UserId>, limit: usize) -> StoreResult<Vec<UserId>> {
        let read = async |last: Option<UserId>, size| self.ports.archive.users(last.or(after.clone()), size).await;
        search(read, |user| user, words, limit).await
    }

    /// Those whose title holds `words`, newest first.
    pub async fn sessions(
        &self,
        user: &UserId,
        words: &str,
        after: Option<SessionPlace>,
        limit: usize,
    ) -> StoreResult<Vec<SessionRecord>> {
        let read = async |last: Option<SessionRecord>, size| {
            self.ports.archive.sessions(user, last.map(|last| last.place()).or(after.clone()), size).await
        };
        search(read, |session| &session.title, words, limit).await
    }

    pub async fn turn(&self, user: &UserId, id: &str) -> StoreResult<Option<TurnRecord>> {
        self.ports.archive.turn(user, id).await
    }

    /// The last `limit` turns numbered below `before`, oldest first.
    pub async fn turns(&self, key: &ConversationKey, before: u64, limit: usize) -> StoreResult<Vec<TurnRecord>> {
        self.ports.archive.turns(key, before, limit).await
    }

    /// The same, each with all that a follower was told.
    pub async fn retell(
        &self,
        key: &ConversationKey,
        before: u64,
        limit: usize,
    ) -> StoreResult<Vec<(TurnRecord, Vec<Update>)>> {
        let retell = async |record: TurnRecord| {
            let entries = self.ports.archive.entries(key, record.ticket.number, 0).await?;
            Ok((record, UpdateProjector::retell(entries.into_iter().flat_map(|entry| entry.events))))
        };
        stream::iter(self.turns(key, before, limit).await?).map(retell).buffered(READS_AT_ONCE).try_collect().await
    }

    /// As their user may see them.
    pub(super) fn for_user(&self, mut turns: Vec<TurnRecord>) -> Vec<TurnRecord> {
        if self.profile().page.is_for_guests {
            turns.iter_mut().filter_map(|turn| turn.report.as_mut()).for_each(|report| report.hide_workings());
        }
        turns
    }

    pub(super) async fn keep_retention(self: Arc<Self>) {
        loop {
            if let Err(error) = self.delete_old().await {
                tracing::warn!(%error, "cannot delete what is too old");
            }
            sleep(RETENTION_INTERVAL).await;
        }
    }

    async fn delete_old(&self) -> StoreResult<()> {
        if let Some(kept_for) = self.profile().retention {
            let now = self.ports.clock.now();
            let conversations = self.ports.archive.delete_idle(now - kept_for, now).await?.len();
            if conversations > 0 {
                tracing::info!(conversations, "deleted what [retention] no longer keeps");
            }
        }
        self.ports.ledger.purge().await
    }
}

/// Filters a list that `read` gives in pages, since neither database compares without accents.
async fn search<T: Clone>(
    read: impl AsyncFn(Option<T>, usize) -> StoreResult<Vec<T>>,
    text_of: impl Fn(&T) -> &str,
    words: &str,
    limit: usize,
) -> StoreResult<Vec<T>> {
    let size = if words.trim().is_empty() { limit } else { SEARCHED_AT_ONCE };
    let (mut found, mut last) = (Vec::new(), None);
    loop {
        let page = read(last, size).await?;
        last = page.last().filter(|_| page.len() == size).cloned();
        found.extend(page.into_iter().filter(|item| is_found(words, text_of(item))));
        if last.is_none() || found.len() >= limit {
            found.truncate(limit);
            return Ok(found);
        }
    }
}
