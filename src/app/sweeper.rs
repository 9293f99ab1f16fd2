//! Picks up what no request will: dead processes' conversations, and cancels made on other replicas.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::Engine;
use crate::ports::StoreResult;

/// Behind the journal's calls, for crashes, which make none. A short lease shortens it.
const SLOW_POLL: Duration = Duration::from_millis(2_500);
const RETRY: Duration = Duration::from_millis(250);
/// Between two sweeps, however many calls come.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);

impl Engine {
    pub(super) async fn sweep(self: Arc<Self>) {
        let mut was_failing = false;
        loop {
            let outcome = self.sweep_once().await;
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::error!(%error, "cannot look for abandoned turns");
            }
            was_failing = outcome.is_err();
            self.rate.lock().forget_idle(self.now());
            self.resting.lock().trim(self.now());
            let pause = match outcome {
                // One search finds only so many.
                Ok(1..) => Duration::ZERO,
                Ok(0) if self.leases_to_reclaim.lock().is_empty() => SLOW_POLL.min(self.lease / 4),
                _ => RETRY,
            };
            sleep(SHORTEST_PAUSE).await;
            let _ = timeout(pause, self.ports.journal.wait_for_call()).await;
        }
    }

    /// Returns how many conversations it took over.
    async fn sweep_once(self: &Arc<Self>) -> StoreResult<usize> {
        let journal = &self.ports.journal;
        if !self.feeds.lock().is_empty() {
            for (user, turn) in journal.cancel_requests().await? {
                self.cancel_here(&user, &turn);
            }
        }
        if self.draining.is_cancelled() {
            return Ok(0);
        }
        let adopted = journal.adopt().await?;
        let count = adopted.len();
        for lease in adopted {
            self.spawn(self.clone().run(lease, None));
        }
        let leases_to_reclaim: Vec<_> = self.leases_to_reclaim.lock().iter().cloned().collect();
        for key in leases_to_reclaim {
            if self.feeds.lock().values().any(|feed| feed.key == key) {
                continue;
            }
            self.leases_to_reclaim.lock().remove(&key);
            let lease =
                journal.reclaim(&key).await.inspect_err(|_| _ = self.leases_to_reclaim.lock().insert(key.clone()))?;
            lease.into_iter().for_each(|lease| self.spawn(self.clone().run(lease, None)));
        }
        Ok(count)
    }
}
