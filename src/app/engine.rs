//! One running agent: it admits requests, and every protocol reaches turns through it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Mutex, Once, RwLock};
use tokio::{
    runtime::Handle,
    sync::{Notify, oneshot},
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use uuid::Uuid;

use super::{Cursor, Following, MemoryService, Parts, Setup, feed::Feed, timekeeping::Wakeup};
use crate::{
    domain::{
        admission::{LONGEST_QUEUE, NoNewTurn, Rates},
        cache::Cache,
        conversation::Conversation,
        ids::{ConversationKey, UserId},
        model::Cause,
        request::{Input, MOST_HOPS, Ticket, TurnRequest},
        turn::Stop,
    },
    ports::{
        Admission, Archive, Clock, Due, Files, JobQueue, Journal, Lease, Ledger, Observer, Recorder, StoreError,
        StoreResult, Timers,
    },
};

/// After the grace period, for attached turns to record that they were interrupted.
const LAST_WORDS: Duration = Duration::from_secs(1);

const RESTING_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Ports {
    /// `None` on a store that cannot hold them.
    pub files: Option<Arc<dyn Files>>,
    /// `None` on a store that cannot keep them.
    pub timers: Option<Arc<dyn Timers>>,
    pub journal: Arc<dyn Journal>,
    pub archive: Arc<dyn Archive>,
    pub jobs: Arc<dyn JobQueue>,
    pub ledger: Arc<dyn Ledger>,
    pub recorder: Arc<dyn Recorder>,
    pub clock: Arc<dyn Clock>,
    pub observer: Arc<dyn Observer>,
}

#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    pub turns_per_minute: u32,
    pub turns_in_flight: usize,
    /// How long work in the background stays with a process that has gone silent.
    pub lease: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("Too many turns for this user. Try again shortly.")]
    TooFast(Duration),
    #[error("This session already has {LONGEST_QUEUE} messages waiting.")]
    QueueFull,
    #[error("The server is busy or shutting down. Try again shortly.")]
    Busy,
    #[error("This Idempotency-Key was used with a different request.")]
    KeyReused,
    #[error("No such approval in this session.")]
    UnknownApproval,
    #[error("Delegation cycle: this request has already passed through this agent, or through more than {MOST_HOPS}.")]
    Cycle,
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Engine {
    pub(super) setup: RwLock<Arc<Setup>>,
    pub(super) ports: Ports,
    pub memory: Option<Arc<MemoryService>>,
    /// Names this agent in the trail that reveals a cycle.
    pub(super) instance: String,
    /// The turns that this process is running, by user and id.
    pub(super) feeds: Mutex<HashMap<(UserId, String), Arc<Feed>>>,
    /// Conversations whose lease we may hold with nothing running, after a store failure.
    pub(super) leases_to_reclaim: Mutex<HashSet<ConversationKey>>,
    /// Idle conversations as their last turn here left them, by the lease that would come next.
    pub(super) resting: Mutex<Cache<(i64, i64), Conversation>>,
    pub(super) rate: Mutex<Rates>,
    pub(super) draining: CancellationToken,
    /// A turn has left an action with another agent's approver.
    pub(super) action_is_held: Notify,
    /// The members that a reload has dropped. They still hold what its users said.
    pub(super) former_members: Mutex<Vec<(String, Arc<Engine>)>>,
    /// For each `Queue`.
    pub(super) wakeups: [Wakeup; 2],
    /// The work in the background that this process follows: by its id, the name that it is held under and what ends it.
    pub(super) followed: Mutex<HashMap<String, (String, CancellationToken)>>,
    pub(super) lease: Duration,
    delivers: Once,
    keeps_retention: Once,
    watches_holders: Once,
    most_in_flight: usize,
    tasks: TaskTracker,
    runtime: Handle,
}

impl Engine {
    pub fn start(parts: Parts, ports: Ports, memory: Option<Arc<MemoryService>>, capacity: Capacity) -> Arc<Self> {
        let engine = Arc::new(Self {
            setup: RwLock::new(Setup::start(parts, ports.recorder.clone())),
            ports,
            memory,
            instance: Uuid::new_v4().simple().to_string(),
            feeds: Mutex::default(),
            leases_to_reclaim: Mutex::default(),
            resting: Mutex::new(Cache::new(RESTING_BYTES)),
            rate: Mutex::new(Rates::new(capacity.turns_per_minute)),
            draining: CancellationToken::new(),
            action_is_held: Notify::new(),
            former_members: Mutex::default(),
            wakeups: [Wakeup::new(), Wakeup::new()],
            followed: Mutex::default(),
            lease: capacity.lease,
            delivers: Once::new(),
            keeps_retention: Once::new(),
            watches_holders: Once::new(),
            most_in_flight: capacity.turns_in_flight,
            tasks: TaskTracker::new(),
            runtime: Handle::current(),
        });
        tokio::spawn(engine.clone().sweep());
        engine.ports.timers.iter().for_each(|timers| drop(tokio::spawn(engine.clone().keep_time(timers.clone()))));
        engine.start_chores();
        engine
    }

    /// Those that the present agent file needs.
    pub(super) fn start_chores(self: &Arc<Self>) {
        let profile = self.profile();
        if profile.rules.iter().any(|rule| rule.reads_recent()) || profile.retention.or(profile.ledger_keeps).is_some()
        {
            self.keeps_retention.call_once(|| drop(tokio::spawn(self.clone().keep_retention())));
        }
        if let Some(timers) = self.ports.timers.clone().filter(|_| self.setup().courier.is_some()) {
            self.delivers.call_once(|| drop(tokio::spawn(self.clone().keep_delivering(timers))));
        }
        if !profile.agents.is_empty() {
            self.watches_holders.call_once(|| drop(tokio::spawn(self.clone().watch_holders())));
        }
    }

    pub fn now(&self) -> jiff::Timestamp {
        self.ports.clock.now()
    }

    pub async fn ping_store(&self) -> StoreResult<()> {
        self.ports.archive.ping().await
    }

    /// Why the last call to the model failed, if it did and no fallback is well.
    pub fn model_failure(&self) -> Option<Cause> {
        let failures: Option<Vec<_>> = self.setup().models.iter().map(|model| model.gate.last_failure()).collect();
        failures?.first().copied()
    }

    /// Until the model's rate limit leaves room for so many requests in a row.
    pub async fn wait_for_model(&self, requests: usize) {
        self.setup().models[0].gate.wait_for_room(requests).await;
    }

    pub fn request(&self, input: Input) -> TurnRequest {
        TurnRequest::new(input, Uuid::new_v4(), self.ports.clock.now())
    }

    /// Stores the request and follows its turn. Dropping the result cancels a turn that nobody could come back for.
    pub async fn submit(self: &Arc<Self>, key: ConversationKey, request: TurnRequest) -> Result<Following, Refusal> {
        if request.via.len() > MOST_HOPS || request.via.contains(&self.instance) {
            return Err(Refusal::Cycle);
        }
        if self.draining.is_cancelled() || self.room() == 0 {
            return Err(Refusal::Busy);
        }
        if let Err(wait) = { self.rate.lock().take(&key.user, &request.input, request.received_at) } {
            let first = self.ports.journal.find_repeat(&key, &request).await?.ok_or(Refusal::TooFast(wait))?;
            return Ok(Following::new(self.clone(), key.user, first, Cursor::default()));
        }
        // In a task of its own, so that a caller who leaves now cannot strand a lease.
        let (reply, admitted) = oneshot::channel();
        self.spawn(self.clone().admit(key, request, reply));
        admitted.await.unwrap_or(Err(Refusal::Busy))
    }

    async fn admit(
        self: Arc<Self>,
        key: ConversationKey,
        request: TurnRequest,
        reply: oneshot::Sender<Result<Following, Refusal>>,
    ) {
        let follow = |id: String| Following::new(self.clone(), key.user.clone(), id, Cursor::default());
        let mut work = None;
        let outcome = match self.ports.journal.submit(&key, &request).await {
            Ok(Admission::Queued(ticket, lease)) => {
                work = lease.map(|lease| (self.first_of(&lease, *ticket), lease));
                Ok(follow(request.id).cancel_on_drop(!request.detached && request.retry_key.is_none()))
            }
            Ok(Admission::NotQueued(NoNewTurn::Repeat(id))) => Ok(follow(id)),
            Ok(Admission::NotQueued(NoNewTurn::KeyReused)) => Err(Refusal::KeyReused),
            Ok(Admission::NotQueued(NoNewTurn::UnknownApproval)) => Err(Refusal::UnknownApproval),
            Ok(Admission::NotQueued(NoNewTurn::QueueFull)) => Err(Refusal::QueueFull),
            Err(error @ StoreError::Unreadable(_)) => Err(error.into()),
            Err(error) => {
                // The write may have gone through all the same. Callers are many, so the set is bounded here.
                let mut leases_to_reclaim = self.leases_to_reclaim.lock();
                if leases_to_reclaim.len() < 10 * self.most_in_flight {
                    leases_to_reclaim.insert(key);
                }
                Err(error.into())
            }
        };
        drop(reply.send(outcome));
        if let Some((first, lease)) = work {
            self.run(lease, Some(first)).await;
        }
    }

    /// How many more turns may run.
    pub(super) fn room(&self) -> usize {
        self.most_in_flight.saturating_sub(self.tasks.len())
    }

    /// A turn that was admitted together with its lease.
    pub(super) fn first_of(&self, lease: &Lease, ticket: Ticket) -> (Due, Arc<Feed>) {
        let feed = self.open_feed(&lease.key, &ticket.request);
        (Due { ticket, cancelled: false, orphaned: false }, feed)
    }

    /// `None` if this user has no such turn.
    pub async fn follow(self: &Arc<Self>, user: &UserId, id: &str, from: Cursor) -> StoreResult<Option<Following>> {
        let known = self.feed(user, id).is_some() || self.ports.archive.turn(user, id).await?.is_some();
        Ok(known.then(|| Following::new(self.clone(), user.clone(), id.to_owned(), from)))
    }

    /// Reaches the turn on whichever replica runs it.
    pub async fn cancel(&self, user: &UserId, id: &str) -> StoreResult<()> {
        self.ports.journal.request_cancel(user, id).await?;
        self.cancel_here(user, id);
        Ok(())
    }

    pub(super) fn cancel_here(&self, user: &UserId, id: &str) -> bool {
        self.feed(user, id).inspect(|feed| feed.stop(Stop::Cancelled)).is_some()
    }

    /// Stops taking turns and lets running ones finish. Detached turns that do not are left for the next process.
    pub async fn shut_down(&self, grace: Duration) {
        self.draining.cancel();
        self.tasks.close();
        let leaving = timeout(LAST_WORDS, self.ports.journal.stop_adopting());
        if tokio::join!(timeout(grace, self.tasks.wait()), leaving).0.is_err() {
            self.stop_where(Stop::Interrupted, |feed| !feed.detached);
            let _ = timeout(LAST_WORDS, self.tasks.wait()).await;
        }
        let _ = timeout(LAST_WORDS, self.ports.journal.close()).await;
        self.setup().tools.0.close().await;
    }

    pub fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    pub(super) fn stop_where(&self, stop: Stop, chosen: impl Fn(&Feed) -> bool) {
        self.feeds.lock().values().filter(|feed| chosen(feed)).for_each(|feed| feed.stop(stop));
    }

    /// On the caller's thread, if that still runs tasks.
    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(work, Handle::try_current().as_ref().unwrap_or(&self.runtime));
    }

    pub(super) fn feed(&self, user: &UserId, id: &str) -> Option<Arc<Feed>> {
        self.feeds.lock().get(&(user.clone(), id.to_owned())).cloned()
    }

    pub(super) fn open_feed(&self, key: &ConversationKey, request: &TurnRequest) -> Arc<Feed> {
        let feed = Arc::new(Feed::new(key.clone(), request));
        self.feeds.lock().insert((key.user.clone(), request.id.clone()), feed.clone());
        feed
    }

    pub(super) fn close_feed(&self, feed: &Arc<Feed>) {
        let (mut feeds, slot) = (self.feeds.lock(), (feed.key.user.clone(), feed.id.clone()));
        // After a take-over and a take-back, the slot belongs to a newer run of the same turn.
        if feeds.get(&slot).is_some_and(|current| Arc::ptr_eq(current, feed)) {
            feeds.remove(&slot);
        }
        feed.close();
    }
}
