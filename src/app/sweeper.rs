//! Picks up what no request will: dead processes' conversations, and cancels made on other replicas.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use super::Engine;
use crate::ports::StoreResult;

const INTERVAL: Duration = Duration::from_millis(250);

impl Engine {
    pub(super) async fn sweep(self: Arc<Self>) {
        let mut was_failing = false;
        loop {
            let outcome = self.sweep_once().await;
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::error!(%error, "cannot look for abandoned turns");
            }
            was_failing = outcome.is_err();
            self.rate.lock().forget_idle(self.ports.clock.now());
            sleep(INTERVAL).await;
        }
    }

    async fn sweep_once(self: &Arc<Self>) -> StoreResult<()> {
        let journal = &self.ports.journal;
        if !self.feeds.lock().is_empty() {
            for (user, turn) in journal.cancel_requests().await? {
                self.cancel_here(&user, &turn);
            }
        }
        if self.draining.is_cancelled() {
            return Ok(());
        }
        for lease in journal.adopt().await? {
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
        Ok(())
    }
}
