//! The fake store's timers.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::store::{FakeStore, State};
use crate::{
    domain::{
        ids::{ConversationKey, UserId},
        request::TurnRequest,
        timer::{Alarm, Queue, Timer, TimerChange},
    },
    ports::*,
};

impl State {
    pub fn change_timers(&mut self, change: &TimerChange) {
        match change {
            TimerChange::Set(timer) => {
                self.timers.retain(|stored| stored.timer.id != timer.id);
                let (key, timer) = (self.key.clone(), (**timer).clone());
                self.timers.push(StoredTimer { key, timer, holder: String::new(), attempts: 0 });
            }
            TimerChange::Clear(id) | TimerChange::CancelReminder(id) => self.timers.retain(|one| one.timer.id != *id),
            TimerChange::Push(_) => unimplemented!("no example asks for a push"),
        }
    }

    fn unchanged(&mut self, read: &StoredTimer) -> Option<&mut StoredTimer> {
        let found = self.timers.iter_mut().find(|stored| stored.timer.id == read.timer.id)?;
        (found.holder == read.holder && (!read.holder.is_empty() || found.timer.at == read.timer.at)).then_some(found)
    }
}

#[async_trait]
impl Timers for FakeStore {
    fn poll(&self) -> Option<Duration> {
        None
    }

    async fn due(&self, queue: Queue, now: Timestamp, _: usize) -> StoreResult<(Vec<StoredTimer>, Option<Timestamp>)> {
        let mut state = self.open()?;
        state.timer_reads += 1;
        let own = state.timers.iter().filter(|stored| stored.timer.alarm.queue() == queue).cloned();
        let (due, later): (Vec<_>, Vec<_>) = own.partition(|stored| stored.timer.at <= now);
        Ok((due, later.iter().map(|stored| stored.timer.at).min()))
    }

    async fn hold(&self, read: &StoredTimer, holder: &str, until: Timestamp) -> StoreResult<bool> {
        let mut state = self.open()?;
        let Some(stored) = state.unchanged(read) else { return Ok(false) };
        stored.attempts += usize::from(stored.holder != holder);
        (stored.holder, stored.timer.at) = (holder.to_owned(), until);
        Ok(true)
    }

    async fn fire(
        &self,
        read: &StoredTimer,
        request: &TurnRequest,
        next: Option<Timer>,
    ) -> StoreResult<Option<Admission>> {
        if self.open()?.unchanged(read).is_none() {
            return Ok(None);
        }
        self.state().change_timers(&next.map_or(TimerChange::Clear(read.timer.id.clone()), Into::into));
        self.submit(&read.key, request).await.map(Some)
    }

    async fn ring(&self, holder: &str) -> StoreResult<bool> {
        let mut state = self.open()?;
        let Some(stored) = state.timers.iter_mut().find(|stored| stored.holder == holder && !holder.is_empty()) else {
            return Ok(false);
        };
        (stored.holder, stored.timer.at) = (String::new(), Timestamp::UNIX_EPOCH);
        Ok(true)
    }

    async fn add(&self, _: &ConversationKey, timer: Timer, _: usize) -> StoreResult<bool> {
        self.open()?.change_timers(&timer.into());
        Ok(true)
    }

    async fn remove(&self, _: &ConversationKey, id: &str) -> StoreResult<bool> {
        Ok(self.open()?.timers.extract_if(.., |stored| stored.timer.id == id).count() > 0)
    }

    async fn upcoming(&self, _: &UserId) -> StoreResult<Vec<StoredTimer>> {
        Ok(self.open()?.timers.iter().filter(|stored| stored.timer.alarm.count() > 0).cloned().collect())
    }

    async fn unsent(&self, _: &ConversationKey) -> StoreResult<Vec<StoredTimer>> {
        Ok(self
            .open()?
            .timers
            .iter()
            .filter(|stored| matches!(stored.timer.alarm, Alarm::Chat { .. }))
            .cloned()
            .collect())
    }

    async fn pushes(&self, _: &UserId, _: &str) -> StoreResult<Vec<StoredTimer>> {
        unimplemented!("no example asks for a push")
    }
}
