//! Conversations in the Memory service, with a SQL journal in front as their index.
//!
//! Invariant: where the service keeps the journal, it has an entry before the index does.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Weak},
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::RwLock;

use super::{
    service::{Call, MOST_PAGES, PAGE_SIZE, Repeat, Service, actor_id, is_stand_in, session_id},
    session::{Content, Events, Record},
};
use crate::{
    adapters::sql::SqlJournal,
    domain::{
        admission::NoNewTurn,
        event::Entry,
        ids::{ConversationKey, UserId},
        record::{SessionPlace, SessionRecord, TaskFilter, TurnFilter, TurnRecord},
        request::TurnRequest,
        text::clip,
    },
    ports::{Admission, Archive, Due, Journal, Lease, StoreError, StoreResult},
};

/// Enough of the newest events to hold another replica's last entry.
const GLANCE: usize = 10;
const REQUESTS_AT_ONCE: usize = 4;
const LONGEST_MESSAGE: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Duties {
    /// False when a database keeps it, and the service only holds older conversations.
    pub keeps_journal: bool,
    /// Posts the user's and the agent's words, which the service extracts facts from.
    pub transcribes: bool,
    pub is_alone: bool,
}

pub struct PlatformJournal {
    index: Arc<SqlJournal>,
    service: Arc<Service>,
    agent: String,
    duties: Duties,
    writer: String,
    /// Imported, perhaps with a turn that a dead process left open.
    imported: Mutex<Vec<ConversationKey>>,
    /// Deleting holds a user's alone, so that no write or import in flight brings anything back.
    locks: Mutex<HashMap<UserId, Weak<RwLock<()>>>>,
}

impl PlatformJournal {
    pub fn new(index: Arc<SqlJournal>, service: Arc<Service>, agent: &str, duties: Duties) -> Self {
        Self {
            index,
            service,
            agent: agent.to_owned(),
            duties,
            writer: uuid::Uuid::new_v4().to_string(),
            imported: Mutex::default(),
            locks: Mutex::default(),
        }
    }

    fn lock(&self, user: &UserId) -> Arc<RwLock<()>> {
        let mut locks = self.locks.lock();
        locks.get(user).and_then(Weak::upgrade).unwrap_or_else(|| {
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = Arc::default();
            locks.insert(user.clone(), Arc::downgrade(&lock));
            lock
        })
    }

    fn take_up(&self, key: ConversationKey) {
        self.imported.lock().push(key);
        self.index.call();
    }

    async fn post(&self, key: &ConversationKey, payload: Value, repeat: Repeat) -> StoreResult<()> {
        let path = ["actors", &actor_id(&key.user), "sessions", &session_id(&key.session), "events"];
        self.service
            .send(Call {
                method: Method::POST,
                path: &path,
                query: &[],
                body: Some(json!({ "payload": payload })),
                repeat,
            })
            .await
            .map(drop)
    }

    /// A record that is stored twice is read once.
    async fn record(&self, key: &ConversationKey, content: Content) -> StoreResult<()> {
        self.post(key, Record::payload(&self.agent, key, &self.writer, content), Repeat::Freely).await
    }

    async fn transcribe(&self, key: &ConversationKey, entry: &Entry) -> StoreResult<()> {
        let Some(report) = entry.report().filter(|report| report.state.is_answered()) else { return Ok(()) };
        let Some(turn) = self.index.turns(key, entry.turn + 1, 1).await?.pop() else { return Ok(()) };
        for said in (TurnRecord { report: Some(report.clone()), ..turn }).utterances() {
            let payload =
                json!({ "type": "conversational", "role": said.role(), "message": clip(&said.text, LONGEST_MESSAGE) });
            self.post(key, payload, Repeat::IfRefused).await?;
        }
        Ok(())
    }

    async fn read(&self, actor: &str, session: &str, pages: usize, size: usize) -> StoreResult<Events> {
        let mut events = Events::default();
        for page in 1..=pages {
            let listed = self.service.page(&["actors", actor, "sessions", session, "events"], page, size).await?;
            listed.iter().try_for_each(|event| events.add(event))?;
            if listed.len() < size || events.is_complete() {
                break;
            }
        }
        Ok(events)
    }

    /// Reads a session in, unless the index has it as it stands.
    async fn refresh(&self, key: &ConversationKey) -> StoreResult<()> {
        if !self.index.has(key).await? {
            return self.import(key, None).await;
        }
        if !self.duties.keeps_journal {
            return Ok(());
        }
        let newest = self.read(&actor_id(&key.user), &session_id(&key.session), 1, GLANCE).await?.records;
        let foreign = newest.iter().filter_map(|(_, record)| match &record.content {
            Content::Entry(entry) if record.agent == self.agent && record.writer != self.writer => {
                Some((entry.turn, entry.seq))
            }
            _ => None,
        });
        match foreign.max() {
            Some(place) if self.lacks(key, place).await? => self.import(key, Some(place)).await,
            _ => Ok(()),
        }
    }

    async fn lacks(&self, key: &ConversationKey, (turn, seq): (u64, u64)) -> StoreResult<bool> {
        Ok(self.index.entries(key, turn, seq).await?.is_empty())
    }

    /// `missing` is an entry that the index's copy lacks.
    async fn import(&self, key: &ConversationKey, missing: Option<(u64, u64)>) -> StoreResult<()> {
        let _shared = self.lock(&key.user).read_owned().await;
        let events = self.read(&actor_id(&key.user), &session_id(&key.session), MOST_PAGES, PAGE_SIZE).await?;
        let (tickets, entries) = events.into_journal(&self.agent, key);
        if let Some(place) = missing
            && self.lacks(key, place).await?
        {
            self.index.delete_session(key).await?;
        }
        if tickets.is_empty() && entries.is_empty() {
            return Ok(());
        }
        self.index.import(key, tickets, entries).await?;
        // Among replicas, an open turn may well be running elsewhere. It is taken over only for a new message.
        if self.duties.is_alone {
            self.take_up(key.clone());
        }
        Ok(())
    }

    /// Reads in those of an actor's sessions that the index lacks. Returns the ids of those that cannot be read.
    async fn import_actor(&self, actor: &str, user: Option<&UserId>) -> StoreResult<Vec<String>> {
        let sessions = self.service.ids(&["actors", actor, "sessions"], "sessionId").await?;
        let import = |session: String| async move {
            let plain = user.cloned().zip(session.parse().ok().filter(|_| !is_stand_in(&session)));
            let named = match plain {
                Some(named) => Some(named),
                None => self
                    .read(actor, &session, 1, GLANCE)
                    .await?
                    .records
                    .pop()
                    .map(|(_, record)| (record.user, record.session)),
            };
            match named.map(|(user, session)| ConversationKey { user, session }) {
                Some(key) if !self.index.has(&key).await? => self.import(&key, None).await,
                _ => Ok(()),
            }
        };
        let try_import = |session: String| {
            let importing = import(session.clone());
            async move {
                match importing.await {
                    Err(StoreError::Unreadable(_)) => Ok(vec![session]),
                    outcome => outcome.map(|()| Vec::new()),
                }
            }
        };
        stream::iter(sessions).map(try_import).buffer_unordered(REQUESTS_AT_ONCE).try_concat().await
    }

    async fn import_user(&self, user: &UserId) -> StoreResult<()> {
        if self.duties.keeps_journal { self.import_actor(&actor_id(user), Some(user)).await.map(drop) } else { Ok(()) }
    }

    async fn delete_events(&self, actor: &str, session: &str) -> StoreResult<()> {
        let path = ["actors", actor, "sessions", session, "events"];
        loop {
            let ids = self.service.ids(&path, "id").await?;
            let is_all = ids.len() < MOST_PAGES * PAGE_SIZE;
            // Oldest first and one at a time: what a failure leaves must not end at a question that has been answered.
            for id in ids.iter().rev() {
                self.service.delete(&[path.as_slice(), &[id.as_str()]].concat()).await?;
            }
            if is_all {
                return Ok(());
            }
        }
    }
}

#[async_trait]
impl Journal for PlatformJournal {
    async fn submit(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Admission> {
        self.refresh(key).await?;
        let _shared = self.lock(&key.user).read_owned().await;
        let admission = self.index.submit(key, request).await?;
        if let Admission::Queued(ticket, lease) = &admission {
            // An attached turn that starts at once records its ticket in its first entry.
            if self.duties.keeps_journal && (request.detached || lease.is_none()) {
                self.record(key, Content::Queued(ticket.clone())).await?;
            }
        }
        // The turn that this request waits for may be one that a dead replica left open.
        if matches!(admission, Admission::Queued(_, None) | Admission::NotQueued(NoNewTurn::Repeat(_))) {
            self.take_up(key.clone());
        }
        Ok(admission)
    }

    async fn find_repeat(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Option<String>> {
        self.index.find_repeat(key, request).await
    }

    async fn load(&self, lease: &Lease) -> StoreResult<Vec<Entry>> {
        self.index.load(lease).await
    }

    async fn next(&self, lease: &Lease) -> StoreResult<Option<Due>> {
        self.index.next(lease).await
    }

    async fn append(&self, lease: &Lease, entry: &Entry) -> StoreResult<bool> {
        let _shared = self.lock(&lease.key.user).read_owned().await;
        if self.duties.keeps_journal {
            self.index.holds(lease).await?.then_some(()).ok_or(StoreError::Fenced)?;
            self.record(&lease.key, Content::Entry(entry.clone())).await?;
        }
        let is_held = self.index.append(lease, entry).await?;
        if self.duties.transcribes
            && let Err(error) = self.transcribe(&lease.key, entry).await
        {
            tracing::warn!(%error, "the service did not get this turn's words, so it extracts no facts from them");
        }
        Ok(is_held)
    }

    async fn adopt(&self) -> StoreResult<Vec<Lease>> {
        let mut leases = self.index.adopt().await?;
        let imported = std::mem::take(&mut *self.imported.lock());
        for key in imported {
            leases.extend(self.index.claim_import(&key).await?);
        }
        Ok(leases)
    }

    async fn reclaim(&self, key: &ConversationKey) -> StoreResult<Option<Lease>> {
        self.index.reclaim(key).await
    }

    async fn set_aside(&self, lease: &Lease) -> StoreResult<()> {
        self.index.set_aside(lease).await
    }

    async fn request_cancel(&self, user: &UserId, turn: &str) -> StoreResult<()> {
        self.index.request_cancel(user, turn).await?;
        let cancelled = self.index.turn(user, turn).await?;
        cancelled.into_iter().for_each(|turn| self.take_up(turn.key));
        Ok(())
    }

    async fn cancel_requests(&self) -> StoreResult<Vec<(UserId, String)>> {
        self.index.cancel_requests().await
    }

    async fn wait_for_call(&self) {
        self.index.wait_for_call().await;
    }

    async fn stop_adopting(&self) {
        self.index.stop_adopting().await;
    }

    async fn close(&self) {
        self.index.close().await;
    }
}

#[async_trait]
impl Archive for PlatformJournal {
    async fn ping(&self) -> StoreResult<()> {
        tokio::try_join!(self.index.ping(), self.service.ping()).map(drop)
    }

    async fn turn(&self, user: &UserId, id: &str) -> StoreResult<Option<TurnRecord>> {
        if let Some(turn) = self.index.turn(user, id).await? {
            return Ok(Some(turn));
        }
        self.import_user(user).await?;
        self.index.turn(user, id).await
    }

    async fn entries(&self, key: &ConversationKey, turn: u64, seq: u64) -> StoreResult<Vec<Entry>> {
        self.index.entries(key, turn, seq).await
    }

    async fn turns(&self, key: &ConversationKey, before: u64, limit: usize) -> StoreResult<Vec<TurnRecord>> {
        self.refresh(key).await?;
        self.index.turns(key, before, limit).await
    }

    async fn latest(&self, filter: &TurnFilter) -> StoreResult<Vec<TurnRecord>> {
        self.index.latest(filter).await
    }

    async fn task(&self, user: &UserId, id: &str) -> StoreResult<Vec<TurnRecord>> {
        if self.index.task(user, id).await?.is_empty() {
            self.import_user(user).await?;
        }
        self.index.task(user, id).await
    }

    async fn tasks(&self, user: &UserId, filter: &TaskFilter) -> StoreResult<(Vec<TurnRecord>, u64)> {
        self.import_user(user).await?;
        self.index.tasks(user, filter).await
    }

    async fn sessions(
        &self,
        user: &UserId,
        after: Option<SessionPlace>,
        limit: usize,
    ) -> StoreResult<Vec<SessionRecord>> {
        let mut unreadable = self.import_actor(&actor_id(user), Some(user)).await?;
        unreadable.sort_by(|one, other| other.cmp(one));
        // They say so when they are opened or exported.
        let record = |id: String| {
            Some(SessionRecord { id: id.try_into().ok()?, title: String::new(), updated_at: Timestamp::UNIX_EPOCH })
        };
        let is_later = |record: &SessionRecord| after.as_ref().is_none_or(|after| record.place() < *after);
        let readable = self.index.sessions(user, after.clone(), limit).await?;
        Ok(readable.into_iter().chain(unreadable.into_iter().filter_map(record).filter(is_later)).take(limit).collect())
    }

    async fn users(&self, after: Option<UserId>, limit: usize) -> StoreResult<Vec<UserId>> {
        // The service lists in no promised order, and a stand-in's user is known only once it is read.
        let actors = self.service.ids(&["actors"], "actorId").await?.into_iter();
        let (stand_ins, named): (BTreeSet<_>, _) = actors.partition(|actor| is_stand_in(actor));
        let later = named.into_iter().filter(|actor| after.as_deref().is_none_or(|after| actor.as_str() > after));
        let actors: Vec<_> = later.take(limit).chain(stand_ins).collect();
        // A user whose sessions cannot be read is still listed.
        let import = |actor: String| async move {
            let user: Option<UserId> = actor.parse().ok().filter(|_| !is_stand_in(&actor));
            self.import_actor(&actor, user.as_ref()).await.err().and(user)
        };
        let unread: Vec<_> = stream::iter(actors).map(import).buffer_unordered(REQUESTS_AT_ONCE).collect().await;
        let users: BTreeSet<_> =
            self.index.users(after, limit).await?.into_iter().chain(unread.into_iter().flatten()).collect();
        Ok(users.into_iter().take(limit).collect())
    }

    /// The index goes first, which fences out a running turn.
    async fn delete_session(&self, key: &ConversationKey) -> StoreResult<()> {
        let _alone = self.lock(&key.user).write_owned().await;
        self.index.delete_session(key).await?;
        self.delete_events(&actor_id(&key.user), &session_id(&key.session)).await
    }

    /// Older copies in the service go too, or they would be read in again.
    async fn delete_idle(&self, before: Timestamp, now: Timestamp) -> StoreResult<Vec<ConversationKey>> {
        let deleted = self.index.delete_idle(before, now).await?;
        for key in &deleted {
            self.delete_events(&actor_id(&key.user), &session_id(&key.session)).await?;
        }
        Ok(deleted)
    }

    async fn delete_user(&self, user: &UserId) -> StoreResult<()> {
        let _alone = self.lock(user).write_owned().await;
        self.index.delete_user(user).await?;
        let actor = actor_id(user);
        let sessions = self.service.ids(&["actors", &actor, "sessions"], "sessionId").await?;
        let actor = &actor;
        let delete = |session: String| async move { self.delete_events(actor, &session).await };
        stream::iter(sessions).map(delete).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await
    }
}
