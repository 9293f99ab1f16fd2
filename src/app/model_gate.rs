//! Paces all the calls to one model, and remembers how the last one went.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use crate::domain::{
    model::{Cause, Fault, ModelError},
    retry::MODEL_PATIENCE,
};

/// A minute, and a little for the provider's clock and the network.
const WINDOW: Duration = Duration::from_secs(61);
/// For how long after a wait requests count as scarce.
const SCARCITY: Duration = Duration::from_secs(120);
/// While they are scarce, background work waits for this long a lull among users.
const LULL: Duration = Duration::from_secs(5);
const REST: Duration = Duration::from_secs(60);
const LONGEST_YIELD: Duration = Duration::from_secs(300);

pub struct ModelGate {
    per_minute: Option<usize>,
    state: Mutex<State>,
    /// Until when users wait.
    busy_until: watch::Sender<Option<Instant>>,
}

#[derive(Default)]
struct State {
    /// By the provider's `Retry-After`.
    paused_until: Option<Instant>,
    /// When each request of the last minute left, if there is a limit.
    sent: VecDeque<Instant>,
    last_user_at: Option<Instant>,
    last_failure: Option<(Cause, Instant)>,
}

impl ModelGate {
    pub fn new(per_minute: Option<usize>) -> Self {
        Self { per_minute, state: Mutex::default(), busy_until: watch::Sender::default() }
    }

    /// Why the last call failed, if it did.
    pub fn last_failure(&self) -> Option<Cause> {
        self.state.lock().last_failure.map(|(cause, _)| cause)
    }

    /// It has just failed, so an agent that has another model asks that.
    pub(super) fn is_resting(&self) -> bool {
        self.state.lock().last_failure.is_some_and(|(_, at)| at.elapsed() < REST)
    }

    pub(super) fn watch(&self) -> watch::Receiver<Option<Instant>> {
        self.busy_until.subscribe()
    }

    /// Waits until a call for a user may leave. Fails at once if that would be after `deadline`.
    pub(super) async fn admit(&self, deadline: Instant) -> Result<(), ModelError> {
        while let Some(free_at) = self.take_place(true) {
            if free_at > deadline {
                return Err(Fault::Busy(Some(free_at - Instant::now())).because("its limit of requests is used up"));
            }
            self.busy_until.send_if_modified(|until| until.replace(free_at) != Some(free_at));
            sleep_until(free_at).await;
        }
        Ok(())
    }

    /// Waits until a call that nobody waits for takes no user's place.
    pub(super) async fn admit_in_background(&self) {
        let began = Instant::now();
        while began.elapsed() < LONGEST_YIELD && self.is_needed_by_users() || self.take_place(false).is_some() {
            sleep(LULL / 10).await;
        }
    }

    /// Waits until `requests` can leave in a row, or as many as the limit allows.
    pub async fn wait_for_room(&self, requests: usize) {
        while let Some(free_at) = { self.free_at(&mut self.state.lock(), requests) } {
            sleep_until(free_at).await;
        }
    }

    fn is_needed_by_users(&self) -> bool {
        let mut state = self.state.lock();
        let is_half_used = self.per_minute.is_some_and(|limit| self.free_at(&mut state, limit / 2 + 1).is_some());
        let is_scarce = is_half_used || state.paused_until.is_some_and(|until| until.elapsed() < SCARCITY);
        is_scarce && state.last_user_at.is_some_and(|at| at.elapsed() < LULL)
    }

    /// Takes a place, or says when there may be one.
    fn take_place(&self, for_user: bool) -> Option<Instant> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let free_at = self.free_at(&mut state, 1);
        if for_user {
            state.last_user_at = state.last_user_at.max(free_at.or(Some(now)));
        }
        if free_at.is_none() && self.per_minute.is_some() {
            state.sent.push_back(now);
        }
        free_at
    }

    fn free_at(&self, state: &mut State, requests: usize) -> Option<Instant> {
        let now = Instant::now();
        while state.sent.pop_front_if(|at| *at + WINDOW <= now).is_some() {}
        let in_the_way =
            self.per_minute.and_then(|limit| (state.sent.len() + requests.min(limit)).checked_sub(limit + 1));
        in_the_way.map(|place| state.sent[place] + WINDOW).max(state.paused_until).filter(|at| *at > now)
    }

    pub(super) fn note(&self, fault: Option<Fault>) {
        let mut state = self.state.lock();
        // A longer wait fails its own call. Others find out for themselves, in case it was meant for one alone.
        if let Some(Fault::Busy(Some(wait))) = fault
            && wait <= MODEL_PATIENCE
        {
            state.paused_until = state.paused_until.max(Some(Instant::now() + wait));
        }
        if fault.is_none_or(Fault::lies_with_the_model) {
            state.last_failure = fault.map(|fault| (fault.cause(), Instant::now()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    async fn seconds_for(work: impl Future) -> u64 {
        let began = Instant::now();
        work.await;
        began.elapsed().as_secs()
    }

    async fn admit(gate: &ModelGate) {
        gate.admit(Instant::now() + MODEL_PATIENCE).await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn one_pause_holds_every_caller_and_users_go_first() {
        let gate = ModelGate::new(None);
        gate.note(Some(Fault::Busy(Some(41 * SECOND))));
        let waits =
            tokio::join!(seconds_for(admit(&gate)), seconds_for(admit(&gate)), seconds_for(gate.admit_in_background()));
        assert_eq!((waits, gate.last_failure()), ((41, 41, 46), Some(Cause::ModelBusy)));
        gate.note(None);
        assert_eq!(gate.last_failure(), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_limit_is_kept_and_a_hopeless_wait_is_not_begun() {
        let gate = ModelGate::new(Some(2));
        assert_eq!([seconds_for(admit(&gate)).await, seconds_for(admit(&gate)).await], [0, 0]);
        assert!(gate.admit(Instant::now() + SECOND).await.is_err());
        assert_eq!(seconds_for(admit(&gate)).await, 61);
        assert_eq!(seconds_for(gate.wait_for_room(5)).await, 61);
    }
}
