//! Waits for the timers, and starts the turns that they are for.
//!
//! Invariant: a timer is ended or moved on in the transaction that queues its turn.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use uuid::Uuid;

use super::Engine;
use crate::{
    domain::{
        request::TurnRequest,
        timer::{Alarm, Queue, Timer, TimerChange},
    },
    ports::{Admission, StoreError, StoreResult, StoredTimer, Timers},
};

const FIRED_AT_ONCE: usize = 128;
/// The wall clock can jump, or the machine sleep, so it is read this often. The store is not.
const GLANCE: Duration = Duration::from_secs(1);
pub(super) const STORE_RETRY: Duration = Duration::from_secs(1);
const WHEN_QUEUE_IS_FULL: Duration = Duration::from_secs(1);
const WHEN_UNREADABLE: Duration = Duration::from_secs(600);

/// When the first timer of a queue is due, as far as this process knows.
pub(super) struct Wakeup(watch::Sender<Timestamp>);

impl Wakeup {
    pub fn new() -> Self {
        Self(watch::Sender::new(Timestamp::MIN))
    }

    pub fn by(&self, at: Timestamp) {
        self.0.send_if_modified(|first| at < *first && std::mem::replace(first, at) != at);
    }
}

impl Engine {
    pub(super) fn wakeup(&self, queue: Queue) -> &Wakeup {
        &self.wakeups[queue as usize]
    }

    /// After an entry with these is on disk.
    pub(super) fn note_timers(&self, changes: &[TimerChange]) {
        for change in changes {
            match change {
                TimerChange::Set(timer) => self.wakeup(timer.alarm.queue()).by(timer.at),
                TimerChange::Push(_) => self.wakeup(Queue::Deliveries).by(Timestamp::MIN),
                TimerChange::Clear(id) => self.followed.lock().remove(id).into_iter().for_each(|(_, end)| end.cancel()),
                TimerChange::CancelReminder(_) => {}
            }
        }
    }

    /// Waits until some are due. `None` once the server stops.
    pub(super) async fn next_due(&self, timers: &dyn Timers, queue: Queue, limit: usize) -> Option<Vec<StoredTimer>> {
        let (wakeup, mut was_failing) = (self.wakeup(queue), false);
        loop {
            self.draining.run_until_cancelled(self.sleep_until_due(wakeup, timers.poll())).await?;
            // Before the query, so that a timer which is set meanwhile is not overlooked.
            wakeup.0.send_replace(Timestamp::MAX);
            match timers.due(queue, self.now(), limit).await {
                Ok((due, next)) if due.is_empty() => next.into_iter().for_each(|at| wakeup.by(at)),
                Ok((due, _)) => {
                    wakeup.by(Timestamp::MIN);
                    return Some(due);
                }
                Err(error) => {
                    if !std::mem::replace(&mut was_failing, true) {
                        tracing::error!(%error, "cannot read the timers");
                    }
                    wakeup.by(Timestamp::MIN);
                    sleep(STORE_RETRY).await;
                }
            }
        }
    }

    async fn sleep_until_due(&self, wakeup: &Wakeup, poll: Option<Duration>) {
        let (mut first, began) = (wakeup.0.subscribe(), Instant::now());
        loop {
            let (at, now) = (*first.borrow_and_update(), self.now());
            let until_poll = poll.map_or(Duration::MAX, |poll| poll.saturating_sub(began.elapsed()));
            if at <= now || until_poll.is_zero() {
                return;
            }
            let until_due =
                if at == Timestamp::MAX { Duration::MAX } else { GLANCE.min(at.duration_since(now).unsigned_abs()) };
            let _ = timeout(until_due.min(until_poll), first.changed()).await;
        }
    }

    pub(super) async fn keep_time(self: Arc<Self>, timers: Arc<dyn Timers>) {
        while let Some(mut due) = self.next_due(&*timers, Queue::Turns, FIRED_AT_ONCE).await {
            due.truncate(self.room());
            let outcomes = join_all(due.into_iter().map(|stored| self.ring(&timers, stored))).await;
            if outcomes.is_empty() || outcomes.iter().any(Result::is_err) {
                sleep(STORE_RETRY).await;
            }
        }
    }

    async fn ring(self: &Arc<Self>, timers: &Arc<dyn Timers>, stored: StoredTimer) -> StoreResult<()> {
        if let Alarm::Work(work) = stored.timer.alarm.clone() {
            return self.pick_up(timers, stored, work).await;
        }
        let Some((request, next)) = stored.timer.ring(Uuid::new_v4(), self.now()) else { return Ok(()) };
        if let Some(wait) = self.fire(&**timers, &stored, request, next).await? {
            timers.hold(&stored, &stored.holder, self.now() + wait).await?;
        }
        Ok(())
    }

    /// Gives the time to wait, if its conversation takes no turn now.
    pub(super) async fn fire(
        self: &Arc<Self>,
        timers: &dyn Timers,
        stored: &StoredTimer,
        request: TurnRequest,
        next: Option<Timer>,
    ) -> StoreResult<Option<Duration>> {
        match timers.fire(stored, &TurnRequest { detached: true, ..request }, next).await {
            Ok(Some(Admission::Queued(ticket, Some(lease)))) => {
                let first = self.first_of(&lease, *ticket);
                self.spawn(self.clone().run(lease, Some(first)));
                Ok(None)
            }
            Ok(None | Some(Admission::Queued(_, None))) => Ok(None),
            Ok(Some(Admission::NotQueued(_))) => Ok(Some(WHEN_QUEUE_IS_FULL)),
            Err(StoreError::Unreadable(_)) => Ok(Some(WHEN_UNREADABLE)),
            Err(error) => {
                // The write may have gone through all the same.
                self.leases_to_reclaim.lock().insert(stored.key.clone());
                Err(error)
            }
        }
    }
}
