//! One agent's journal.
//!
//! Invariant: an entry is written only while its writer's fence is the conversation's, checked under a lock.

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
use sqlx::AnyConnection;

use super::{
    Database, from_json,
    inbox::{LONGEST_TITLE, Submission},
    presence::Presence,
    rows, signed, sql, to_json,
};
use crate::{
    domain::{
        event::{Entry, Event, FORMAT_VERSION},
        ids::{ConversationKey, UserId},
        request::{Ticket, TurnRequest},
        text::one_line,
    },
    ports::{Admission, Due, Extraction, Journal, Lease, StoreError, StoreResult},
};

const ADOPTED_AT_ONCE: i64 = 500;

pub struct SqlJournal {
    pub(super) database: Arc<Database>,
    pub(super) agent: String,
    pub(super) presence: Presence,
    /// Finished turns wait to be read for facts.
    extracts: bool,
    /// A SQLite file has nobody to take over from but the process before.
    may_have_orphans: AtomicBool,
    /// Conversations of a take-over whose commit was not answered.
    in_doubt: Mutex<BTreeSet<i64>>,
}

/// A row of `entries`: turn, seq, format and events.
pub(super) type EntryRow = (i64, i64, i64, String);

pub(super) fn read_entry((turn, seq, format, events): EntryRow) -> sqlx::Result<Entry> {
    if format > FORMAT_VERSION {
        return Err(sqlx::Error::decode(format!("a newer release wrote this conversation, in format {format}")));
    }
    Ok(Entry { turn: turn.cast_unsigned(), seq: seq.cast_unsigned(), events: from_json(&events)? })
}

pub(super) fn read_key(user: String, session: String) -> sqlx::Result<ConversationKey> {
    let (user, session) = (user.try_into(), session.try_into());
    Ok(ConversationKey { user: user.map_err(sqlx::Error::decode)?, session: session.map_err(sqlx::Error::decode)? })
}

impl SqlJournal {
    pub async fn open(database: Arc<Database>, agent: &str, extracts: bool) -> anyhow::Result<Self> {
        let presence = Presence::announce(database.clone(), agent).await?;
        Ok(Self {
            database,
            agent: agent.to_owned(),
            presence,
            extracts,
            may_have_orphans: AtomicBool::new(true),
            in_doubt: Mutex::default(),
        })
    }

    pub async fn has(&self, key: &ConversationKey) -> StoreResult<bool> {
        let query = "SELECT id FROM conversations WHERE agent = $1 AND user_id = $2 AND session = $3";
        let lookup = sql!(query, &*self.agent, &*key.user, &*key.session).fetch_optional(&self.database.pool);
        Ok(self.database.read(lookup).await?.is_some())
    }

    /// Stores a conversation from elsewhere, unless it is here already. Its open turns wait for `claim_import`.
    pub async fn import(&self, key: &ConversationKey, tickets: Vec<Ticket>, entries: Vec<Entry>) -> StoreResult<()> {
        let (agent, key, worker) = (self.agent.clone(), key.clone(), self.presence.worker);
        let work = async move |db: &mut AnyConnection| {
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
                one_line(first, LONGEST_TITLE),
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
                let (number, json, at) = (signed(ticket.number), to_json(ticket)?, received_at.as_microsecond());
                sql!(insert, conversation, number, &*agent, &*key.user, id, task, json, retry_key, at)
                    .execute(&mut *db)
                    .await?;
            }
            for entry in &entries {
                Appending::new(conversation, 0, entry, false)?.run(db).await?;
            }
            Ok(())
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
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
        let raised: Option<(i64, i64)> = self.database.write(move |db| Box::pin(raising.fetch_optional(db))).await?;
        Ok(raised.map(|(conversation, fence)| Lease { key: key.clone(), conversation, fence }))
    }

    /// Whether an entry could be appended now.
    pub async fn holds(&self, lease: &Lease) -> StoreResult<bool> {
        let query = sql!("SELECT id FROM conversations WHERE id = $1 AND fence = $2", lease.conversation, lease.fence);
        Ok(self.database.read(query.fetch_optional(&self.database.pool)).await?.is_some())
    }
}

/// An entry, and what the other tables must learn from it.
struct Appending {
    conversation: i64,
    fence: i64,
    turn: i64,
    seq: i64,
    events: String,
    asked: Vec<String>,
    has_snapshot: bool,
    /// The state and time of the turn's end.
    end: Option<(&'static str, i64)>,
    extracts: bool,
}

impl Appending {
    fn new(conversation: i64, fence: i64, entry: &Entry, extracts: bool) -> sqlx::Result<Self> {
        let asked = entry.events.iter().filter_map(|event| match event {
            Event::Asked(pending) => Some(pending.approval.id.clone()),
            _ => None,
        });
        Ok(Self {
            conversation,
            fence,
            turn: signed(entry.turn),
            seq: signed(entry.seq),
            events: to_json(&entry.events)?,
            asked: asked.collect(),
            has_snapshot: entry.has_snapshot(),
            end: entry.report().map(|report| (report.state.name(), report.at.as_microsecond())),
            extracts,
        })
    }

    /// Whether the lease is still held, or `None` if it was lost before the entry was written.
    async fn run(mut self, db: &mut AnyConnection) -> sqlx::Result<Option<bool>> {
        macro_rules! insert {
            ($lock:literal) => {
                concat!(
                    "INSERT INTO entries SELECT id, $2, $3, fence, $5, $6 FROM conversations WHERE id = $1 AND fence = $4",
                    $lock,
                    " ON CONFLICT DO NOTHING"
                )
            };
        }
        let insert = if db.backend_name() == "SQLite" { insert!("") } else { insert!(" FOR UPDATE") };
        let Self { conversation, fence, turn, seq, .. } = self;
        let inserting = sql!(insert, conversation, turn, seq, fence, FORMAT_VERSION, std::mem::take(&mut self.events));
        if inserting.execute(&mut *db).await?.rows_affected() == 0 {
            return self.earlier_attempt(db).await;
        }
        for approval in &self.asked {
            let index = "INSERT INTO approvals (conversation, id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            sql!(index, conversation, &**approval).execute(&mut *db).await?;
        }
        if self.has_snapshot {
            sql!("UPDATE conversations SET snapshot = $2 WHERE id = $1", conversation, turn).execute(&mut *db).await?;
        }
        let Some((state, at)) = self.end else { return Ok(Some(true)) };
        let end = "UPDATE turns SET state = $3, last_seq = $4, updated_at = $5, cancelled = 0 WHERE conversation = $1 AND number = $2";
        sql!(end, conversation, turn, state, seq, at).execute(&mut *db).await?;
        if self.extracts {
            let queue = "INSERT INTO extractions (conversation, turn, agent, user_id, said_at)
                SELECT conversation, id, agent, user_id, updated_at FROM turns WHERE conversation = $1 AND number = $2";
            sql!(queue, conversation, turn).execute(&mut *db).await?;
        }
        let release = "UPDATE conversations SET finished = $2, owner = CASE WHEN accepted > $2 THEN owner END
            WHERE id = $1 RETURNING accepted";
        let (accepted,): (i64,) = rows!(release, conversation, turn).fetch_one(db).await?;
        Ok(Some(accepted > turn))
    }

    /// A commit can succeed and its answer be lost.
    async fn earlier_attempt(&self, db: &mut AnyConnection) -> sqlx::Result<Option<bool>> {
        let query = "SELECT c.fence, c.owner FROM entries e JOIN conversations c ON c.id = e.conversation
            WHERE e.conversation = $1 AND e.turn = $2 AND e.seq = $3 AND e.fence = $4";
        let found: Option<(i64, Option<i64>)> =
            rows!(query, self.conversation, self.turn, self.seq, self.fence).fetch_optional(db).await?;
        Ok(found
            .map(|(fence, owner)| fence == self.fence && owner.is_some())
            .filter(|held| *held || self.end.is_some()))
    }
}

#[async_trait]
impl Journal for SqlJournal {
    async fn submit(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Admission> {
        let (agent, worker) = (self.agent.clone(), self.presence.worker);
        let submission = Submission { agent, worker, key: key.clone(), request: request.clone() };
        self.database.write(move |db| Box::pin(submission.admit(db))).await
    }

    async fn load(&self, lease: &Lease) -> StoreResult<Vec<Entry>> {
        let query = "SELECT turn, seq, format, events FROM entries
            WHERE conversation = $1 AND turn >= (SELECT snapshot FROM conversations WHERE id = $1) ORDER BY turn, seq";
        let found: Vec<EntryRow> =
            self.database.read(rows!(query, lease.conversation).fetch_all(&self.database.pool)).await?;
        Ok(found.into_iter().map(read_entry).collect::<sqlx::Result<_>>()?)
    }

    async fn next(&self, lease: &Lease) -> StoreResult<Option<Due>> {
        let query = "SELECT t.ticket, t.cancelled,
                (SELECT count(*) FROM live_workers w WHERE w.id = t.worker) + CASE WHEN t.worker = $3 THEN 1 ELSE 0 END
            FROM conversations c JOIN turns t ON t.conversation = c.id AND t.number = c.finished + 1
            WHERE c.id = $1 AND c.fence = $2";
        let lookup =
            rows!(query, lease.conversation, lease.fence, self.presence.worker).fetch_optional(&self.database.pool);
        let Some::<(String, i64, i64)>((ticket, cancelled, alive)) = self.database.read(lookup).await? else {
            return Ok(None);
        };
        Ok(Some(Due { ticket: from_json(&ticket)?, cancelled: cancelled == 1, orphaned: alive == 0 }))
    }

    async fn append(&self, lease: &Lease, entry: &Entry) -> StoreResult<bool> {
        let appending = Appending::new(lease.conversation, lease.fence, entry, self.extracts)?;
        self.database.write(move |db| Box::pin(appending.run(db))).await?.ok_or(StoreError::Fenced)
    }

    async fn adopt(&self) -> StoreResult<Vec<Lease>> {
        if !self.may_have_orphans.load(Ordering::Relaxed) {
            return Ok(Vec::new());
        }
        let (agent, worker, earlier) = (self.agent.clone(), self.presence.worker, self.in_doubt.lock().clone());
        // It steps from owner to owner in the index, so its cost does not grow with the turns in flight.
        let query = "WITH RECURSIVE owners (id) AS (
                SELECT min(owner) FROM conversations WHERE agent = $1 AND owner IS NOT NULL
                UNION ALL SELECT (SELECT min(owner) FROM conversations WHERE agent = $1 AND owner > owners.id)
                FROM owners WHERE id IS NOT NULL)
            SELECT id FROM conversations WHERE agent = $1 AND owner IS NOT NULL
                AND owner IN (SELECT id FROM owners WHERE id <> $2 AND id NOT IN (SELECT id FROM live_workers)) LIMIT $3";
        let orphans: Vec<(i64,)> =
            self.database.read(rows!(query, agent, worker, ADOPTED_AT_ONCE).fetch_all(&self.database.pool)).await?;
        let wanted: BTreeSet<_> = orphans.into_iter().map(|(id,)| id).chain(earlier).collect();
        if wanted.is_empty() {
            self.may_have_orphans.store(self.database.is_shared(), Ordering::Relaxed);
            return Ok(Vec::new());
        }
        self.in_doubt.lock().clone_from(&wanted);
        let work = async move |db: &mut AnyConnection| {
            let take_over = "UPDATE conversations SET owner = $2, fence = fence + 1
                WHERE id = $1 AND (owner = $2 OR owner NOT IN (SELECT id FROM live_workers)) AND owner IS NOT NULL
                RETURNING id, fence, user_id, session";
            let mut taken: Vec<(i64, i64, String, String)> = Vec::new();
            for conversation in wanted {
                taken.extend(rows!(take_over, conversation, worker).fetch_optional(&mut *db).await?);
            }
            Ok(taken)
        };
        let taken = self.database.write(move |db| Box::pin(async move { work(db).await })).await?;
        self.in_doubt.lock().clear();
        let lease =
            |(conversation, fence, user, session)| Ok(Lease { key: read_key(user, session)?, conversation, fence });
        taken.into_iter().map(lease).collect()
    }

    async fn reclaim(&self, key: &ConversationKey) -> StoreResult<Option<Lease>> {
        self.raise_fence(key, i64::MAX).await
    }

    async fn request_cancel(&self, user: &UserId, turn: &str) -> StoreResult<()> {
        let mark = "UPDATE turns SET cancelled = 1 WHERE agent = $1 AND user_id = $2 AND id = $3 AND state IS NULL";
        let marking = sql!(mark, self.agent.clone(), user.to_string(), turn.to_owned());
        self.database.write(move |db| Box::pin(marking.execute(db))).await.map(drop)
    }

    async fn cancel_requests(&self) -> StoreResult<Vec<(UserId, String)>> {
        let query = rows!("SELECT agent, user_id, id FROM turns WHERE cancelled = 1");
        let found: Vec<(String, String, String)> = self.database.read(query.fetch_all(&self.database.pool)).await?;
        let ours = found.into_iter().filter(|(agent, ..)| *agent == self.agent);
        Ok(ours.filter_map(|(_, user, id)| Some((user.try_into().ok()?, id))).collect())
    }

    async fn claim_extractions(&self, limit: usize) -> StoreResult<Vec<Extraction>> {
        self.claim(limit).await
    }

    async fn settle_extraction(&self, job: &Extraction, retry_in: Option<Duration>) -> StoreResult<bool> {
        self.settle(job, retry_in).await
    }

    async fn close(&self) {
        self.presence.withdraw().await;
    }
}
