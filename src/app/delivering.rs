//! Empties the outbox.
//!
//! Invariant: a delivery is ended only after its attempt, so a crash repeats it and never loses it.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;
use tokio::{sync::Semaphore, time::sleep};
use uuid::Uuid;

use super::{Engine, timekeeping::STORE_RETRY};
use crate::{
    domain::{
        ids::ConversationKey,
        notice::deliver_again_after,
        timer::{Alarm, Queue},
    },
    ports::{DELIVERY_TIMEOUT, Delivered, Parcel, StoreResult, StoredTimer, Timers, Undelivered},
};

const CLAIMED_AT_ONCE: usize = 32;
const MOST_UNDER_WAY: usize = 256;
pub(super) const CLAIM: Duration = DELIVERY_TIMEOUT.saturating_add(Duration::from_secs(5));

impl Engine {
    pub(super) async fn keep_delivering(self: Arc<Self>, timers: Arc<dyn Timers>) {
        let places = Arc::new(Semaphore::new(MOST_UNDER_WAY));
        while let Some(due) = self.next_due(&*timers, Queue::Deliveries, CLAIMED_AT_ONCE).await {
            let claim = async |stored: StoredTimer| {
                let (place, holder) = (places.clone().acquire_owned().await, Uuid::new_v4().simple().to_string());
                if timers.hold(&stored, &holder, self.now() + CLAIM).await? {
                    let (engine, timers) = (self.clone(), timers.clone());
                    let stored = StoredTimer { holder, attempts: stored.attempts + 1, ..stored };
                    self.spawn(async move { drop((engine.deliver(&*timers, &stored).await, place)) });
                }
                StoreResult::Ok(())
            };
            if join_all(due.into_iter().map(claim)).await.iter().any(Result::is_err) {
                sleep(STORE_RETRY).await;
            }
        }
    }

    async fn deliver(&self, timers: &dyn Timers, stored: &StoredTimer) -> StoreResult<()> {
        let StoredTimer { key, timer, holder, attempts } = stored;
        let turns;
        let parcel = match &timer.alarm {
            Alarm::Webhook { to, notice } => Parcel::Webhook { to, id: &timer.id, key, notice },
            Alarm::Push(to) => {
                turns = self.for_user(self.ports.archive.task(&key.user, &to.task).await?);
                Parcel::Push { to, turns: &turns }
            }
            Alarm::Chat { .. } => return self.deliver_to_chat(timers, stored).await,
            Alarm::Cards { .. } | Alarm::Reminder(_) | Alarm::Work(_) => return Ok(()),
        };
        let spread = f64::from(Uuid::new_v4().as_bytes()[0]) / 255.0;
        let retry_in =
            self.attempt(key, parcel, |asked| deliver_again_after(*attempts, asked, spread)).await.err().flatten();
        match (retry_in.map(|wait| self.now() + wait), &timer.alarm) {
            (Some(at), _) => timers.hold(stored, holder, at).await.map(|_| self.wakeup(Queue::Deliveries).by(at)),
            (None, Alarm::Push(_)) => timers.hold(stored, holder, Timestamp::MAX).await.map(drop),
            (None, _) => timers.remove(key, &timer.id).await.map(drop),
        }
    }

    /// The error is the wait before the next try, if there is to be one.
    pub(super) async fn attempt(
        &self,
        key: &ConversationKey,
        parcel: Parcel<'_>,
        again_after: impl FnOnce(Option<Duration>) -> Option<Duration>,
    ) -> Result<Delivered, Option<Duration>> {
        let outcome = match self.setup().courier.clone() {
            Some(courier) => courier.deliver(parcel).await,
            None => Err(Undelivered::ForGood("it is no longer configured".into())),
        };
        outcome.map_err(|failure| {
            let (why, retry_in) = match failure {
                Undelivered::ForGood(why) => (why, None),
                Undelivered::ForNow(why, asked) => (why, again_after(asked)),
            };
            let next = retry_in.map_or("it is given up".into(), |wait| format!("next try in {} s", wait.as_secs()));
            tracing::warn!(
                user = &*key.user,
                session = &*key.session,
                "a notification was not delivered ({why}); {next}"
            );
            retry_in
        })
    }
}
