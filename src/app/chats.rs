//! Answers on their way to a chat service.
//!
//! Invariant: those of one conversation leave in order, and a typed yes counts only for a card that has left.

use std::time::Duration;

use jiff::Timestamp;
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

/// Earliest first, each with its turn's number. One that was given up stays, with no time, until a later one has left.
async fn unsent(timers: &dyn Timers, key: &ConversationKey) -> StoreResult<Vec<(u64, StoredTimer)>> {
    let numbered = |stored: StoredTimer| match stored.timer.alarm {
        Alarm::Chat { turn, .. } => Some((turn, stored)),
        _ => None,
    };
    let mut all: Vec<_> = timers.unsent(key).await?.into_iter().filter_map(numbered).collect();
    all.sort_by_key(|(turn, _)| *turn);
    Ok(all)
}

fn is_given_up((_, stored): &(u64, StoredTimer)) -> bool {
    stored.timer.at.as_second() == Timestamp::MAX.as_second()
}

impl Engine {
    /// The last turn that the user can have read, if a later one is still in the outbox.
    pub async fn last_sent(&self, key: &ConversationKey) -> StoreResult<Option<u64>> {
        let Some(timers) = &self.ports.timers else { return Ok(None) };
        let Some(&(first, _)) = unsent(&**timers, key).await?.first() else { return Ok(None) };
        for _ in 0..LOOKS {
            sleep(BETWEEN_LOOKS).await;
            if unsent(&**timers, key).await?.iter().all(|(turn, _)| *turn > first) {
                return Ok(Some(first));
            }
        }
        Ok(Some(first - 1))
    }

    pub(super) async fn deliver_to_chat(&self, timers: &dyn Timers, stored: &StoredTimer) -> StoreResult<()> {
        let StoredTimer { key, timer, holder, .. } = stored;
        let Alarm::Chat { request_id, turn: number, part } = timer.alarm.clone() else { return Ok(()) };
        let (wakeup, now) = (self.wakeup(Queue::Deliveries), self.now());
        let (lost, waiting): (Vec<_>, Vec<_>) = unsent(timers, key).await?.into_iter().partition(is_given_up);
        if let Some((_, ahead)) = waiting.first().filter(|(first, _)| *first < number) {
            // The one ahead rings it when it ends. The time is for when that is lost in a crash.
            let at = ahead.timer.at.max(now) + CLAIM;
            return timers.hold(stored, holder, at).await.map(|_| wakeup.by(at));
        }
        let mut is_first_lost = false;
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
                // An answer shows every open card again.
                Ok(Delivered::Whole) => {
                    for (_, earlier) in lost.iter().filter(|_| turn.state.is_answered()) {
                        timers.remove(key, &earlier.timer.id).await?;
                    }
                }
                Err(None) => is_first_lost = lost.is_empty(),
            }
        }
        if is_first_lost {
            timers.hold(stored, holder, Timestamp::MAX).await?
        } else {
            timers.remove(key, &timer.id).await?
        };
        if let Some((_, next)) = unsent(timers, key).await?.iter().find(|one| !is_given_up(one)) {
            timers.ring(&next.holder).await?;
            wakeup.by(now);
        }
        Ok(())
    }
}
