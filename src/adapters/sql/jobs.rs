//! The job queue.
//!
//! A user's jobs are claimed together, so that a correction is never read before what it corrects.

use std::time::Duration;

use async_trait::async_trait;

use super::{
    SqlJournal,
    columns::{read_key, read_ticket},
    now, rows, signed, sql,
};
use crate::{
    domain::ids::ConversationKey,
    ports::{JobKind, JobQueue, QueuedJob, StoreResult},
};

pub fn name(kind: JobKind) -> &'static str {
    match kind {
        JobKind::Extract => "extract",
    }
}

impl SqlJournal {
    async fn claim_for(&self, kind: JobKind, user: String) -> StoreResult<Vec<QueuedJob>> {
        let worker = self.presence.worker;
        if self.database.is_shared() {
            let claim = "UPDATE jobs SET worker = $3 WHERE agent = $1 AND user_id = $2 AND kind = $4 AND NOT EXISTS (
                    SELECT 1 FROM jobs WHERE agent = $1 AND user_id = $2 AND kind = $4 AND worker <> $3
                    AND worker IN (SELECT id FROM live_workers))
                AND (worker IS NULL OR worker NOT IN (SELECT id FROM live_workers))";
            let claiming = sql!(claim, self.agent.clone(), user.clone(), worker, name(kind));
            claiming.commit(&self.database).await?;
        }
        let query = "SELECT c.session, t.ticket, x.attempts, x.turn FROM jobs x
            JOIN conversations c ON c.id = x.conversation
            JOIN turns t ON t.agent = x.agent AND t.user_id = x.user_id AND t.id = x.turn
            WHERE x.agent = $1 AND x.user_id = $2 AND COALESCE(x.worker, $3) = $4 AND x.kind = $5
            ORDER BY x.queued_at LIMIT 1";
        let unclaimed = if self.database.is_shared() { 0 } else { worker };
        let lookup = rows!(query, &*self.agent, &*user, unclaimed, worker, name(kind)).fetch_all(&self.database);
        let (found, mut jobs): (Vec<(String, String, i64, String)>, _) = (lookup.await?, Vec::new());
        for (session, ticket, attempts, turn) in found {
            match (read_key(user.clone(), session), read_ticket(&ticket)) {
                (Ok(key), Ok(ticket)) => jobs.push(QueuedJob {
                    kind,
                    key,
                    request: ticket.request,
                    attempts: attempts.try_into().unwrap_or(u32::MAX),
                }),
                // It would be due for ever, and hold up the rest.
                _ => _ = self.end(kind, user.clone(), turn).await?,
            }
        }
        Ok(jobs)
    }

    async fn end(&self, kind: JobKind, user: String, turn: String) -> StoreResult<bool> {
        let delete = "DELETE FROM jobs WHERE agent = $1 AND user_id = $2 AND turn = $3 AND kind = $4";
        let deleting = sql!(delete, self.agent.clone(), user, turn, name(kind));
        Ok(deleting.commit(&self.database).await? > 0)
    }
}

#[async_trait]
impl JobQueue for SqlJournal {
    async fn claim(&self, kind: JobKind, users: usize) -> StoreResult<Vec<QueuedJob>> {
        let (database, worker) = (&self.database, self.presence.worker);
        let due = "SELECT user_id FROM jobs WHERE agent = $1 AND kind = $5 AND due_at <= $2
            AND (worker IS NULL OR worker = $3 OR worker NOT IN (SELECT id FROM live_workers))
            GROUP BY user_id ORDER BY min(queued_at) LIMIT $4";
        let due: Vec<(String,)> =
            rows!(due, &*self.agent, now(), worker, signed(users), name(kind)).fetch_all(database).await?;
        let claims = futures::future::try_join_all(due.into_iter().map(|(user,)| self.claim_for(kind, user))).await?;
        Ok(claims.into_iter().flatten().collect())
    }

    async fn has_untried(&self, key: &ConversationKey) -> StoreResult<bool> {
        let query = "SELECT count(*) FROM jobs x JOIN conversations c ON c.id = x.conversation
            WHERE x.agent = $1 AND x.user_id = $2 AND c.session = $3 AND x.attempts = 0";
        let counting = rows!(query, &*self.agent, &*key.user, &*key.session).fetch_one(&self.database);
        counting.await.map(|(count,): (i64,)| count > 0)
    }

    async fn settle(&self, job: &QueuedJob, retry_in: Option<Duration>) -> StoreResult<bool> {
        let (user, turn) = (job.key.user.to_string(), job.request.id.clone());
        let Some(wait) = retry_in else { return self.end(job.kind, user, turn).await };
        // The user's later jobs wait with it. A try that a newer message brought forward is not counted.
        let put_off = "UPDATE jobs SET worker = NULL, due_at = $5,
                attempts = attempts + CASE WHEN turn = $3 AND due_at <= $4 THEN 1 ELSE 0 END
            WHERE agent = $1 AND user_id = $2 AND kind = $6";
        let settling =
            sql!(put_off, self.agent.clone(), user, turn, now(), now() + signed(wait.as_micros()), name(job.kind));
        Ok(settling.commit(&self.database).await? > 0)
    }
}
