//! The addresses at which A2A callers want to be told of a task.

use jiff::Timestamp;

use super::{TaskError, Tasks};
use crate::{
    domain::{
        notice::PushTarget,
        timer::{Alarm, Queue, Timer},
    },
    ports::Timers,
};

pub const MOST_PUSHES: usize = 10;

fn timer_id(task: &str, id: &str) -> String {
    format!("push/{task}/{id}")
}

impl Tasks {
    fn timers(&self) -> Result<&dyn Timers, TaskError> {
        self.engine.ports.timers.as_deref().ok_or(TaskError::NotFound)
    }

    /// It replaces one with the same id.
    pub async fn add_push(&self, target: PushTarget) -> Result<(), TaskError> {
        let (key, task) = (self.read(&target.task).await?.last.key, target.task.clone());
        let timer = Timer { id: timer_id(&task, &target.id), at: Timestamp::MAX, alarm: Alarm::Push(target) };
        if !self.timers()?.add(&key, timer.clone(), MOST_PUSHES).await? {
            return Err(TaskError::TooManyPushes);
        }
        // Its turn may have ended just before, and the caller would then wait for ever.
        if !self.read(&task).await?.last.state.is_open() {
            let at = self.engine.now();
            self.timers()?.add(&key, Timer { at, ..timer }, MOST_PUSHES).await?;
            self.engine.wakeup(Queue::Deliveries).by(at);
        }
        Ok(())
    }

    pub async fn pushes(&self, task: &str) -> Result<Vec<PushTarget>, TaskError> {
        self.read(task).await?;
        let stored = self.timers()?.pushes(&self.user, task).await?.into_iter();
        Ok(stored
            .filter_map(|one| if let Alarm::Push(target) = one.timer.alarm { Some(target) } else { None })
            .collect())
    }

    pub async fn remove_push(&self, task: &str, id: &str) -> Result<(), TaskError> {
        self.timers()?.remove(&self.read(task).await?.last.key, &timer_id(task, id)).await?;
        Ok(())
    }
}
