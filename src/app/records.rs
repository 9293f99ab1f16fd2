//! Reading what users said and were told, and removing it when it is old.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use super::{Engine, Update, UpdateProjector};
use crate::{
    domain::{
        ids::{ConversationKey, UserId},
        record::{SessionRecord, TurnRecord},
    },
    ports::StoreResult,
};

const READS_AT_ONCE: usize = 4;
const RETENTION_INTERVAL: Duration = Duration::from_secs(3_600);

impl Engine {
    pub async fn users(&self, limit: usize) -> StoreResult<Vec<UserId>> {
        self.ports.archive.users(limit).await
    }

    /// Newest first.
    pub async fn sessions(&self, user: &UserId, limit: usize) -> StoreResult<Vec<SessionRecord>> {
        self.ports.archive.sessions(user, limit).await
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

    pub(super) async fn keep_retention(self: Arc<Self>) {
        loop {
            if let Err(error) = self.delete_old().await {
                tracing::warn!(%error, "cannot delete what is too old");
            }
            sleep(RETENTION_INTERVAL).await;
        }
    }

    async fn delete_old(&self) -> StoreResult<()> {
        if let Some(kept_for) = self.profile.retention {
            let now = self.ports.clock.now();
            let conversations = self.ports.archive.delete_idle(now - kept_for, now).await?.len();
            if conversations > 0 {
                tracing::info!(conversations, "deleted what [retention] no longer keeps");
            }
        }
        self.ports.ledger.purge().await
    }
}
