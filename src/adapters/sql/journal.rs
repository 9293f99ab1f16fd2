//! One agent's journal.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{
    Connection, Database,
    appending::Appending,
    columns::{EntryRow, read_entry, read_key, read_ticket, write_ticket},
    inbox::{LONGEST_TITLE, Submission},
    presence::Presence,
    rows, signed, sql,
};
use crate::{
    domain::{
        admission::NoNewTurn,
        event::Entry,
        ids::{ConversationKey, UserId},
        request::{Ticket, TurnRequest},
        text::one_line,
    },
    ports::{Admission, Due, Journal, Lease, StoreError, StoreResult},
};

const ADOPTED_AT_ONCE: i64 = 500;

/// What the agent wants done beside each entry or deletion.
#[derive(Clone, Default)]
pub struct Chores {
    /// The front agent of its team, whose usage counts this agent's.
    pub team: Arc<str>,
    /// Finished turns wait to be read for facts.
    pub extracts: bool,
    /// A rule reads `recent`.
    pub counts_recent: bool,
    pub ledger_keeps: Option<Duration>,
}

pub struct SqlJournal {
    pub(super) database: Arc<Database>,
    pub(super) agent: String,
    pub(super) presence: Presence,
    chores: Mutex<Chores>,
    /// A SQLite file has nobody to take over from but the process before.
    may_have_orphans: AtomicBool,
    /// Conversations of a take-over whose commit was not answered.
    in_doubt: Mutex<BTreeSet<i64>>,
}

impl SqlJournal {
    pub async fn open(database: Arc<Database>, agent: &str, chores: Chores) -> anyhow::Result<Self> {
        let presence = Presence::announce(database.clone(), agent).await?;
        Ok(Self::with(presence, database, agent, chores))
    }

    /// For reading beside the process that serves the agent.
    pub fn visit(database: Arc<Database>, agent: &str) -> Self {
        Self::with(Presence::unannounced(database.clone(), agent), database, agent, Chores::default())
    }

    fn with(presence: Presence, database: Arc<Database>, agent: &str, chores: Chores) -> Self {
        let (may_have_orphans, in_doubt) = (AtomicBool::new(true), Mutex::default());
        Self { database, agent: agent.to_owned(), presence, chores: chores.into(), may_have_orphans, in_doubt }
    }

    pub(super) fn chores(&self) -> Chores {
        self.chores.lock().clone()
    }

    pub fn set_chores(&self, chores: Chores) {
        *self.chores.lock() = chores;
    }

    pub async fn has(&self, key: &ConversationKey) -> StoreResult<bool> {
        let query = "SELECT id FROM conversations WHERE agent = $1 AND user_id = $2 AND session = $3";
        let lookup = sql!(query, &*self.agent, &*key.user, &*key.session).fetch_optional(&self.database);
        Ok(lookup.await?.is_some())
    }

    /// Stores a conversation from elsewhere, unless it is here already. Its open turns wait for `claim_import`.
    pub async fn import(&self, key: &ConversationKey, tickets: Vec<Ticket>, entries: Vec<Entry>) -> StoreResult<()> {
        let (agent, key, worker) = (self.agent.clone(), key.clone(), self.presence.worker);
        let work = async move |db: &mut Connection| {
            let first = tickets.iter().find_map(|ticket| ticket.request.input.text()).unwrap_or_default();
            let at = tickets.last().map_or(0, |ticket| ticket.request.received_at.as_microsecond());
            let accepted = tickets.last().map_or(0, |ticket| signed(ticket.number));
            let finished = tickets.first().map_or(0, |ticket| signed(ticket.number) - 1);
            let create = "INSERT INTO conversations (agent, user_id, session, title, updated_at, owner, fence, accepted, finished)
                VALUES ($1, $2, $3, $4, $5, $6, 0, $7, $8) ON CONFLICT DO NOTHING RETURNING id";
            let owner = (accepted > finished).then_some(worker);
            let creating = rows!(
                create,
                &*agent,
                &*key.user,
                &*key.session,
                one_line(&first, LONGEST_TITLE),
                at,
                owner,
                accepted,
                finished
            );
            let Some::<(i64,)>((conversation,)) = creating.fetch_optional(&mut *db).await? else { return Ok(()) };
            for ticket in &tickets {
                let insert = "INSERT INTO turns (conversation, number, agent, user_id, id, task, ticket, worker, retry_key, updated_at)
                    VALUES ($1, $2, $3, $4, $5, $6, $7, 0,
                        CASE WHEN NOT EXISTS (SELECT 1 FROM turns WHERE agent = $3 AND user_id = $4 AND retry_key = $8) THEN $8 END,
                        $9) ON CONFLICT DO NOTHING";
                let TurnRequest { id, task, retry_key, received_at, .. } = ticket.request.clone();
                let (number, json, at) = (signed(ticket.number), write_ticket(ticket)?, received_at.as_microsecond());
                sql!(insert, conversation, number, &*agent, &*key.user, id, task, json, retry_key, at)
                    .execute(db)
                    .await?;
            }
            for entry in &entries {
                Appending::new(conversation, 0, &key.user, entry, Chores::default())?.run(db).await?;
            }
            Ok(())
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }

    /// Ends `wait_for_call` in this process.
    pub fn call(&self) {
        self.presence.bell.notify_one();
    }

    /// An import has fence 0 until someone runs it.
    pub async fn claim_import(&self, key: &ConversationKey) -> StoreResult<Option<Lease>> {
        self.raise_fence(key, 0).await
    }

    async fn raise_fence(&self, key: &ConversationKey, highest: i64) -> StoreResult<Option<Lease>> {
        let raise = "UPDATE conversations SET fence = fence + 1
            WHERE agent = $1 AND user_id = $2 AND session = $3 AND owner = $4 AND fence <= $5 RETURNING id, fence";
        let raising = rows!(
            raise,
            self.agent.clone(),
            key.user.to_string(),
            key.session.to_string(),
            self.presence.worker,
            highest
        );
        let raised: Option<(i64, i64)> = raising.commit_and_fetch(&self.database).await?.pop();
        Ok(raised.map(|(conversation, fence)| Lease { key: key.clone(), conversation, fence, is_blank: false }))
    }

    /// Whether an entry could be appended now.
    pub async fn holds(&self, lease: &Lease) -> StoreResult<bool> {
        let query = sql!("SELECT id FROM conversations WHERE id = $1 AND fence = $2", lease.conversation, lease.fence);
        Ok(query.fetch_optional(&self.database).await?.is_some())
    }
}

#[async_trait]
impl Journal for SqlJournal {
    async fn submit(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Admission> {
        let (agent, worker) = (self.agent.clone(), self.presence.worker);
        let submission = Submission { agent, worker, key: key.clone(), request: request.clone() };
        self.database.write(move |db| Box::pin(submission.admit(db))).await
    }

    async fn find_repeat(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Option<String>> {
        if request.retry_key.is_none() {
            return Ok(None);
        }
        let (agent, worker) = (self.agent.clone(), self.presence.worker);
        let submission = Submission { agent, worker, key: key.clone(), request: request.clone() };
        let lookup = submission.check_retry_key((&self.database).into());
        Ok(if let Some(NoNewTurn::Repeat(id)) = lookup.await? { Some(id) } else { None })
    }

    async fn load(&self, lease: &Lease) -> StoreResult<Vec<Entry>> {
        let query = "SELECT turn, seq, format, events FROM entries
            WHERE conversation = $1 AND turn >= (SELECT snapshot FROM conversations WHERE id = $1) ORDER BY turn, seq";
        let found: Vec<EntryRow> = rows!(query, lease.conversation).fetch_all(&self.database).await?;
        found.into_iter().map(read_entry).collect()
    }

    async fn next(&self, lease: &Lease) -> StoreResult<Option<Due>> {
        let query = "SELECT t.ticket, t.cancelled,
                (SELECT count(*) FROM live_workers w WHERE w.id = t.worker) + CASE WHEN t.worker = $3 THEN 1 ELSE 0 END
            FROM conversations c JOIN turns t ON t.conversation = c.id AND t.number = c.finished + 1
            WHERE c.id = $1 AND c.fence = $2";
        let lookup = rows!(query, lease.conversation, lease.fence, self.presence.worker).fetch_optional(&self.database);
        let Some::<(String, i64, i64)>((ticket, cancelled, alive)) = lookup.await? else {
            return Ok(None);
        };
        Ok(Some(Due {
            ticket: read_ticket(&ticket)?,
            cancelled: cancelled == 1,
            orphaned: alive == 0 && self.presence.may_judge_others(),
        }))
    }

    async fn append(&self, lease: &Lease, entry: &Entry) -> StoreResult<bool> {
        let appending = Appending::new(lease.conversation, lease.fence, &lease.key.user, entry, self.chores())?;
        self.database.write(move |db| Box::pin(appending.run(db))).await?.ok_or(StoreError::Fenced)
    }

    async fn adopt(&self) -> StoreResult<Vec<Lease>> {
        if !self.may_have_orphans.load(Ordering::Relaxed) || !self.presence.may_judge_others() {
            return Ok(Vec::new());
        }
        let (worker, earlier) = (self.presence.worker, self.in_doubt.lock().clone());
        let orphans = self.presence.orphans(ADOPTED_AT_ONCE).await?;
        // The query may have waited through a restart of the database.
        if !self.presence.may_judge_others() {
            return Ok(Vec::new());
        }
        let wanted: BTreeSet<_> = orphans.into_iter().chain(earlier).collect();
        if wanted.is_empty() {
            self.may_have_orphans.store(self.database.is_shared(), Ordering::Relaxed);
            return Ok(Vec::new());
        }
        self.in_doubt.lock().clone_from(&wanted);
        let work = async move |db: &mut Connection| {
            let take_over = "UPDATE conversations SET owner = $2, fence = fence + 1, unreadable = 0
                WHERE id = $1 AND (owner = $2 OR (SELECT count(*) FROM live_workers w WHERE w.id = owner) = 0) AND owner IS NOT NULL
                RETURNING id, fence, user_id, session";
            let mut taken: Vec<(i64, i64, String, String)> = Vec::new();
            for conversation in wanted {
                taken.extend(rows!(take_over, conversation, worker).fetch_optional(&mut *db).await?);
            }
            Ok(taken)
        };
        let taken = self.database.write(move |db| Box::pin(async move { work(db).await })).await?;
        self.in_doubt.lock().clear();
        let lease = |(conversation, fence, user, session)| {
            Ok(Lease { key: read_key(user, session)?, conversation, fence, is_blank: false })
        };
        taken.into_iter().map(lease).collect()
    }

    async fn reclaim(&self, key: &ConversationKey) -> StoreResult<Option<Lease>> {
        self.raise_fence(key, i64::MAX).await
    }

    async fn set_aside(&self, lease: &Lease) -> StoreResult<()> {
        let Lease { conversation, fence, .. } = *lease;
        let work = async move |db: &mut Connection| {
            let mark = "UPDATE conversations SET unreadable = 1 WHERE id = $1 AND fence = $2";
            if sql!(mark, conversation, fence).execute(db).await? > 0 {
                // Their callers are told that they failed, so no later process may carry them out.
                let cancel = "UPDATE turns SET cancelled = 1 WHERE conversation = $1 AND state IS NULL";
                sql!(cancel, conversation).execute(db).await?;
            }
            Ok(())
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }

    async fn request_cancel(&self, user: &UserId, turn: &str) -> StoreResult<()> {
        let mark = "UPDATE turns SET cancelled = 1 WHERE agent = $1 AND user_id = $2 AND id = $3 AND state IS NULL";
        let marking = sql!(mark, self.agent.clone(), user.to_string(), turn.to_owned());
        if marking.commit(&self.database).await? > 0 {
            // Should the call be lost, the slow poll finds the mark.
            let _ = self.presence.ring_all().await;
        }
        Ok(())
    }

    async fn cancel_requests(&self) -> StoreResult<Vec<(UserId, String)>> {
        let query = rows!("SELECT agent, user_id, id FROM turns WHERE cancelled = 1");
        let found: Vec<(String, String, String)> = query.fetch_all(&self.database).await?;
        let ours = found.into_iter().filter(|(agent, ..)| *agent == self.agent);
        Ok(ours.filter_map(|(_, user, id)| Some((user.try_into().ok()?, id))).collect())
    }

    async fn wait_for_call(&self) {
        self.presence.bell.notified().await;
    }

    async fn stop_adopting(&self) {
        self.presence.leave_ring().await;
    }

    async fn close(&self) {
        self.presence.withdraw().await;
    }
}
