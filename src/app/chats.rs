//! Answers on their way to a chat service.
//!
//! Invariant: those of one conversation leave in order, and a typed yes counts only for a card that has left.

use std::time::Duration;

use tokio::time::sleep;

use super::{Engine, delivering::CLAIM};
use crate::{
    domain::{
        ids::ConversationKey,
        notice::send_again_after,
        timer::{Alarm, Queue, Timer},
    },
    ports::{Delivered, Parcel, StoreResult, StoredTimer, Timers},
};

/// A message that has arrived stays in the outbox for a moment.
const LOOKS: usize = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// With its turn's number.
async fn first_unsent(timers: &dyn Timers, key: &ConversationKey) -> StoreResult<Option<(u64, StoredTimer)>> {
    let numbered = |stored: StoredTimer| match stored.timer.alarm {
        Alarm::Chat { turn, .. } => Some((turn, stored)),
        _ => None,
    };
    Ok(timers.unsent(key).await?.into_iter().filter_map(numbered).min_by_key(|(turn, _)| *turn))
}

impl Engine {
    /// The last turn that the user can have read, if a later one is still in the outbox.
    pub async fn last_sent(&self, key: &ConversationKey) -> StoreResult<Option<u64>> {
        let Some(timers) = &self.ports.timers else { return Ok(None) };
        let Some((first, _)) = first_unsent(&**timers, key).await? else { return Ok(None) };
        for _ in 0..LOOKS {
            sleep(BETWEEN_LOOKS).await;
            if first_unsent(&**timers, key).await?.is_none_or(|(turn, _)| turn > first) {
                return Ok(Some(first));
            }
        }
        Ok(Some(first - 1))
    }

    pub(super) async fn deliver_to_chat(&self, timers: &dyn Timers, stored: &StoredTimer) -> StoreResult<()> {
        let StoredTimer { key, timer, holder, .. } = stored;
        let Alarm::Chat { request_id, turn: number, part } = timer.alarm.clone() else { return Ok(()) };
        let (wakeup, now) = (self.wakeup(Queue::Deliveries), self.now());
        if let Some((_, ahead)) = first_unsent(timers, key).await?.filter(|(first, _)| *first < number) {
            // The one ahead rings it when it ends. The time is for when that is lost in a crash.
            let at = ahead.timer.at.max(now) + CLAIM;
            return timers.hold(stored, holder, at).await.map(|_| wakeup.by(at));
        }
        if let Some(turn) = self.ports.archive.turn(&key.user, &request_id).await? {
            let waited = now.duration_since(turn.updated_at()).unsigned_abs();
            match self.attempt(key, Parcel::Chat { turn: &turn, part }, |asked| send_again_after(waited, asked)).await {
                Ok(Delivered::Part) => {
                    let alarm = Alarm::Chat { request_id, turn: number, part: part + 1 };
                    let rest = Timer { id: timer.id.clone(), at: now, alarm };
                    return timers.add(key, rest, usize::MAX).await.map(|_| wakeup.by(now));
                }
                Err(Some(wait)) => {
                    let at = self.now() + wait;
                    return timers.hold(stored, holder, at).await.map(|_| wakeup.by(at));
                }
                Ok(Delivered::Whole) | Err(None) => {}
            }
        }
        timers.remove(key, &timer.id).await?;
        if let Some((_, next)) = first_unsent(timers, key).await? {
            timers.ring(&next.holder).await?;
            wakeup.by(now);
        }
        Ok(())
    }
}
