//! Follows the calls that have outlasted their turns, without their conversations' leases.
//!
//! The follower keeps putting the work's timer off. If it stops, the timer rings, and any process picks the work up.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Engine, calling::Calling, timekeeping::STORE_RETRY};
use crate::{
    domain::{
        call::{CallError, CallResult},
        ids::ConversationKey,
        request::{Input, LateResult},
        timer::{Alarm, Queue, Timer, Work},
    },
    ports::{StoreResult, StoredTimer, Timers},
};

const BEATS_PER_LEASE: u32 = 4;
/// A task that has ended while nobody looked still gets one look.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

pub(super) type Outcome = BoxFuture<'static, CallResult>;

impl Engine {
    /// For the process that sent the call, once its timer is stored.
    pub(super) fn keep_following(self: &Arc<Self>, key: ConversationKey, timer: Timer, outcome: Outcome) {
        if let Some(timers) = self.ports.timers.clone() {
            self.start_following(timers, StoredTimer { key, timer, holder: String::new(), attempts: 0 }, outcome);
        }
    }

    pub(super) async fn pick_up(
        self: &Arc<Self>,
        timers: &Arc<dyn Timers>,
        stored: StoredTimer,
        work: Work,
    ) -> StoreResult<()> {
        // After a jump of the clock, it may ring though it is followed here.
        let is_followed =
            self.followed.lock().get(&stored.timer.id).is_some_and(|(holder, _)| *holder == stored.holder);
        let holder = if is_followed { stored.holder.clone() } else { Uuid::new_v4().simple().to_string() };
        if !timers.hold(&stored, &holder, self.now() + self.lease).await? || is_followed {
            return Ok(());
        }
        let calling = Calling::outside_a_turn(self, &stored);
        let give_up = calling.setup.profile.background.map(|policy| policy.give_up).unwrap_or_default();
        let patience = give_up.saturating_sub(self.now().duration_since(work.since).unsigned_abs()).max(LEAST_PATIENCE);
        let outcome = async move {
            match work.thread {
                Some(thread) => calling.inquire(&work.job, thread, true, Some(patience)).await,
                None => Err(CallError::Unknown("the server restarted while it ran".into())),
            }
        };
        self.start_following(timers.clone(), StoredTimer { holder, ..stored }, outcome.boxed());
        Ok(())
    }

    /// An agent says that the task which `token` was given for has news.
    pub async fn take_push(&self, token: &str) -> StoreResult<()> {
        let Some(timers) = self.ports.timers.as_ref().filter(|_| Uuid::try_parse(token).is_ok()) else { return Ok(()) };
        if timers.ring(token).await? {
            self.wakeup(Queue::Turns).by(self.now());
        }
        Ok(())
    }

    fn start_following(self: &Arc<Self>, timers: Arc<dyn Timers>, mut stored: StoredTimer, outcome: Outcome) {
        let (engine, end, holder) = (self.clone(), CancellationToken::new(), Uuid::new_v4().simple().to_string());
        if let Some((_, earlier)) = self.followed.lock().insert(stored.timer.id.clone(), (holder.clone(), end.clone()))
        {
            earlier.cancel();
        }
        self.spawn(async move {
            while timers.hold(&stored, &holder, engine.now() + engine.lease).await.is_err() {
                sleep(STORE_RETRY).await;
            }
            stored.holder = holder;
            // Outside the race, since a turn that is queued must also be run.
            if let Some(result) = engine.wait_for(&*timers, &stored, outcome, end).await {
                engine.bring_result(&*timers, &stored, result).await;
            }
            engine.followed.lock().retain(|_, (holder, _)| *holder != stored.holder);
        });
    }

    async fn wait_for(
        self: &Arc<Self>,
        timers: &dyn Timers,
        stored: &StoredTimer,
        outcome: Outcome,
        end: CancellationToken,
    ) -> Option<CallResult> {
        let Alarm::Work(work) = &stored.timer.alarm else { return None };
        let calling = Calling::outside_a_turn(self, stored);
        let holding =
            async { tokio::join!(self.keep_holding(timers, stored), calling.ask_for_push(work, &stored.holder)) };
        tokio::select! {
            result = outcome => return Some(result),
            _ = holding => {}
            () = end.cancelled() => {}
            // Another process can go on at once. A call with no task gets the time of the shutdown to end.
            () = self.draining.cancelled(), if work.thread.is_some() => drop(timers.ring(&stored.holder).await),
        }
        None
    }

    /// Until the work is stopped, or another process has it.
    async fn keep_holding(&self, timers: &dyn Timers, stored: &StoredTimer) {
        while !matches!(timers.hold(stored, &stored.holder, self.now() + self.lease).await, Ok(false)) {
            sleep(self.lease / BEATS_PER_LEASE).await;
        }
    }

    async fn bring_result(self: &Arc<Self>, timers: &dyn Timers, stored: &StoredTimer, mut result: CallResult) {
        if let Ok(reply) = &mut result {
            self.keep_files(&stored.key, reply).await;
        }
        let input = Input::Result(Box::new(LateResult { id: stored.timer.id.clone(), result }));
        while !matches!(self.fire(timers, stored, self.request(input.clone()), None).await, Ok(None)) {
            let _ = timers.hold(stored, &stored.holder, self.now() + self.lease).await;
            sleep(STORE_RETRY).await;
        }
    }
}
