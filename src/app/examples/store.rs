//! The journal, its archive, the ledger and the job queue, in memory.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use crate::{
    domain::{
        admission::{self, NoNewTurn},
        approval::Action,
        call::Job,
        event::Entry,
        ids::{ConversationKey, UserId},
        ledger::{LedgerFilter, LedgerRecord, Stage},
        record::{SessionPlace, SessionRecord, TaskFilter, TurnFilter, TurnRecord},
        recording::{ModelCall, Recording},
        report::TurnState,
        request::{Ticket, TurnRequest},
        spending::{Grouping, Spend, UsageFilter},
    },
    ports::*,
};

/// It holds the one conversation that an example needs.
pub struct FakeStore(Mutex<State>);

pub struct State {
    pub key: ConversationKey,
    pub entries: Vec<Entry>,
    pub turns: Vec<Due>,
    pub is_down: bool,
    pub is_unreadable: bool,
    pub is_set_aside: bool,
    pub write_time: Duration,
    pub loads: usize,
    /// The limit of each `delete_idle`.
    pub cutoffs: Vec<Timestamp>,
    pub jobs: Vec<(QueuedJob, Instant)>,
    pub timers: Vec<StoredTimer>,
    pub timer_reads: usize,
    bell: Arc<Notify>,
    fence: i64,
    awaits_adoption: bool,
}

impl FakeStore {
    pub fn new(key: ConversationKey) -> Self {
        let (entries, turns, is_down, is_unreadable, is_set_aside, write_time) = Default::default();
        let (loads, cutoffs, jobs, fence, awaits_adoption) = Default::default();
        Self(Mutex::new(State {
            key,
            entries,
            turns,
            is_down,
            is_unreadable,
            is_set_aside,
            write_time,
            loads,
            cutoffs,
            jobs,
            timers: Vec::new(),
            timer_reads: 0,
            bell: Arc::default(),
            fence,
            awaits_adoption,
        }))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub fn open(&self) -> StoreResult<MutexGuard<'_, State>> {
        Some(self.state()).filter(|state| !state.is_down).ok_or(StoreError::Unavailable("it is down".into()))
    }

    pub fn lose_owner(&self) {
        let mut state = self.state();
        (state.fence, state.awaits_adoption) = (state.fence + 1, true);
        state.turns.iter_mut().for_each(|due| due.orphaned = true);
    }
}

impl State {
    fn finished(&self) -> usize {
        self.entries.iter().filter(|entry| entry.report().is_some()).count()
    }

    fn is_busy(&self) -> bool {
        self.turns.len() > self.finished()
    }

    fn lease(&mut self) -> Lease {
        self.fence += 1;
        Lease { key: self.key.clone(), conversation: 1, fence: self.fence, is_blank: self.entries.is_empty() }
    }

    fn records(&self, user: &UserId) -> Vec<TurnRecord> {
        let record = |Due { ticket, .. }: &Due| {
            let report =
                self.entries.iter().filter(|entry| entry.turn == ticket.number).find_map(Entry::report).cloned();
            let state = report.as_ref().map_or(TurnState::Working, |report| report.state);
            TurnRecord { key: self.key.clone(), ticket: ticket.clone(), state, report }
        };
        self.turns.iter().filter(|_| *user == self.key.user).map(record).collect()
    }

    fn retry_of(&self, key: &ConversationKey, request: &TurnRequest) -> Option<NoNewTurn> {
        let mut earlier = self.turns.iter().map(|due| &due.ticket.request);
        let first = earlier.find(|first| first.retry_key.is_some() && first.retry_key == request.retry_key)?;
        Some(admission::of_retry((&self.key.session, first), (&key.session, request)))
    }
}

#[async_trait]
impl Journal for FakeStore {
    async fn submit(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Admission> {
        let mut state = self.open()?;
        if let Some(verdict) = state.retry_of(key, request) {
            return Ok(Admission::NotQueued(verdict));
        }
        let ticket = Ticket::new(state.turns.len() as u64 + 1, state.finished() as u64, request.clone());
        let lease = (!state.is_busy()).then(|| state.lease());
        state.turns.push(Due { ticket: ticket.clone(), cancelled: false, orphaned: false });
        Ok(Admission::Queued(ticket.into(), lease))
    }

    async fn find_repeat(&self, key: &ConversationKey, request: &TurnRequest) -> StoreResult<Option<String>> {
        Ok(if let Some(NoNewTurn::Repeat(id)) = self.open()?.retry_of(key, request) { Some(id) } else { None })
    }

    async fn load(&self, _: &Lease) -> StoreResult<Vec<Entry>> {
        let mut state = self.open()?;
        state.loads += 1;
        if state.is_unreadable {
            Err(StoreError::Unreadable("it is damaged".into()))
        } else {
            Ok(state.entries.clone())
        }
    }

    async fn next(&self, _: &Lease) -> StoreResult<Option<Due>> {
        self.open().map(|state| state.turns.get(state.finished()).cloned())
    }

    async fn append(&self, lease: &Lease, entry: &Entry) -> StoreResult<bool> {
        let write_time = self.state().write_time;
        sleep(write_time).await;
        let mut state = self.open()?;
        if lease.fence != state.fence {
            return Err(StoreError::Fenced);
        }
        state.entries.push(entry.clone());
        entry.timers.iter().for_each(|change| state.change_timers(change));
        if entry.report().is_some() {
            let request = state.turns[entry.turn as usize - 1].ticket.request.clone();
            state.jobs.push((
                QueuedJob { kind: JobKind::Extract, key: lease.key.clone(), request, attempts: 0 },
                Instant::now(),
            ));
        }
        Ok(state.is_busy())
    }

    async fn adopt(&self) -> StoreResult<Vec<Lease>> {
        let mut state = self.open()?;
        Ok(Vec::from_iter(std::mem::take(&mut state.awaits_adoption).then(|| state.lease())))
    }

    async fn reclaim(&self, _: &ConversationKey) -> StoreResult<Option<Lease>> {
        self.open().map(|mut state| state.is_busy().then(|| state.lease()))
    }

    async fn set_aside(&self, _: &Lease) -> StoreResult<()> {
        self.open().map(|mut state| state.is_set_aside = true)
    }

    async fn request_cancel(&self, _: &UserId, turn: &str) -> StoreResult<()> {
        self.open()?.turns.iter_mut().for_each(|due| due.cancelled |= due.ticket.request.id == turn);
        self.state().bell.notify_waiters();
        Ok(())
    }

    async fn cancel_requests(&self) -> StoreResult<Vec<(UserId, String)>> {
        let state = self.open()?;
        let cancelled = state.turns.iter().filter(|due| due.cancelled);
        Ok(cancelled.map(|due| (state.key.user.clone(), due.ticket.request.id.clone())).collect())
    }

    async fn wait_for_call(&self) {
        let bell = self.state().bell.clone();
        bell.notified().await;
    }

    async fn stop_adopting(&self) {}

    async fn close(&self) {}
}

#[async_trait]
impl Archive for FakeStore {
    async fn ping(&self) -> StoreResult<()> {
        self.open().map(drop)
    }

    async fn turn(&self, user: &UserId, id: &str) -> StoreResult<Option<TurnRecord>> {
        Ok(self.open()?.records(user).into_iter().find(|turn| turn.ticket.request.id == id))
    }

    async fn entries(&self, _: &ConversationKey, turn: u64, seq: u64) -> StoreResult<Vec<Entry>> {
        let state = self.open()?;
        if state.is_set_aside {
            return Err(StoreError::Unreadable("it was set aside".into()));
        }
        Ok(state.entries.iter().filter(|entry| entry.turn == turn && entry.seq >= seq).cloned().collect())
    }

    async fn turns(&self, key: &ConversationKey, before: u64, limit: usize) -> StoreResult<Vec<TurnRecord>> {
        let mut turns = self.open()?.records(&key.user);
        turns.retain(|turn| turn.ticket.number < before);
        Ok(turns.split_off(turns.len().saturating_sub(limit)))
    }

    async fn latest(&self, _: &TurnFilter) -> StoreResult<Vec<TurnRecord>> {
        unimplemented!("no example lists all users' turns")
    }

    async fn task(&self, user: &UserId, id: &str) -> StoreResult<Vec<TurnRecord>> {
        Ok(self.open()?.records(user).into_iter().filter(|turn| turn.ticket.request.task == id).collect())
    }

    async fn tasks(&self, _: &UserId, _: &TaskFilter) -> StoreResult<(Vec<TurnRecord>, u64)> {
        unreachable!("no use case has a rule about listing")
    }

    async fn sessions(&self, _: &UserId, _: Option<SessionPlace>, _: usize) -> StoreResult<Vec<SessionRecord>> {
        unreachable!("no use case has a rule about listing")
    }

    async fn users(&self, _: Option<UserId>, _: usize) -> StoreResult<Vec<UserId>> {
        unreachable!("no use case has a rule about listing")
    }

    async fn delete_session(&self, _: &ConversationKey) -> StoreResult<()> {
        let mut state = self.open()?;
        (state.entries, state.turns, state.jobs, state.fence) = (Vec::new(), Vec::new(), Vec::new(), state.fence + 1);
        Ok(())
    }

    async fn delete_idle(&self, before: Timestamp, _: Timestamp) -> StoreResult<Vec<ConversationKey>> {
        self.open()?.cutoffs.push(before);
        Ok(Vec::new())
    }

    async fn delete_user(&self, _: &UserId) -> StoreResult<()> {
        let key = self.state().key.clone();
        self.delete_session(&key).await
    }
}

#[async_trait]
impl JobQueue for FakeStore {
    async fn claim(&self, _: JobKind, _: usize) -> StoreResult<Vec<QueuedJob>> {
        Ok(self.open()?.jobs.iter().filter(|(_, due)| *due <= Instant::now()).map(|(job, _)| job.clone()).collect())
    }

    async fn has_untried(&self, _: &ConversationKey) -> StoreResult<bool> {
        Ok(self.open()?.jobs.first().is_some_and(|(job, _)| job.attempts == 0))
    }

    async fn settle(&self, job: &QueuedJob, retry_in: Option<Duration>) -> StoreResult<bool> {
        let jobs = &mut self.open()?.jobs;
        let Some(place) = jobs.iter().position(|(queued, _)| queued.request.id == job.request.id) else {
            return Ok(false);
        };
        match retry_in {
            Some(wait) => {
                jobs[place].0.attempts += 1;
                jobs.iter_mut().for_each(|(_, due)| *due = Instant::now() + wait);
            }
            None => drop(jobs.remove(place)),
        }
        Ok(true)
    }
}

#[async_trait]
impl Ledger for FakeStore {
    async fn records(&self, filter: &LedgerFilter, now: Timestamp) -> StoreResult<Vec<LedgerRecord>> {
        let (state, mut records) = (self.open()?, Vec::<LedgerRecord>::new());
        for line in state.entries.iter().flat_map(|entry| entry.lines.clone()) {
            let (user, session) = (Some(state.key.user.clone()), Some(state.key.session.clone()));
            match records.iter_mut().find(|record| record.line.id == line.id) {
                Some(record) => record.line = line.after(record.line.clone()).seen_at(now),
                None => records.push(LedgerRecord { number: 0, user, session, line: line.seen_at(now) }),
            }
        }
        records.retain(|LedgerRecord { line, .. }| {
            filter.after.is_none()
                && filter.id.as_ref().is_none_or(|id| *id == line.id)
                && (!filter.held_elsewhere || matches!(line.stage, Stage::Waiting { holder: Some(_), .. }))
        });
        Ok(records)
    }

    async fn count_in(&self, _: &ConversationKey, _: &str, _: &Job, _: Timestamp) -> StoreResult<Vec<Action>> {
        unreachable!("counting is the store's own work")
    }

    async fn uncertain_targets(&self, _: &UserId, _: Timestamp) -> StoreResult<Vec<String>> {
        self.open().map(|_| Vec::new())
    }

    async fn anonymise(&self, _: &UserId) -> StoreResult<()> {
        unreachable!("no use case has a rule about it")
    }

    async fn purge(&self) -> StoreResult<()> {
        self.open().map(drop)
    }
}

#[async_trait]
impl Recorder for FakeStore {
    async fn add(&self, _: &ConversationKey, _: &str, _: Recording) -> StoreResult<()> {
        self.open().map(drop)
    }

    async fn model_calls(&self, _: &ConversationKey, turn: u64) -> StoreResult<Vec<ModelCall>> {
        Ok(self
            .open()?
            .entries
            .iter()
            .filter(|entry| entry.turn == turn)
            .flat_map(|entry| entry.recording.calls.clone())
            .collect())
    }

    async fn tokens_on(&self, _: &UserId, day: jiff::civil::Date) -> StoreResult<Vec<(String, u64)>> {
        let state = self.open()?;
        let charges =
            state.entries.iter().flat_map(|entry| &entry.recording.charges).filter(|charge| charge.day == day);
        Ok(charges.map(|charge| (charge.agent.clone(), charge.spend.tokens())).collect())
    }

    async fn usage(&self, _: &UsageFilter, _: Grouping, _: usize) -> StoreResult<Vec<(String, Spend)>> {
        unimplemented!("no example sums usage")
    }

    async fn keep_listing(&self, _: &str, _: Listing) -> StoreResult<()> {
        Ok(())
    }
}
